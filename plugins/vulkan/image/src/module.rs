//! Splits a module into instructions and checks its structure: whatever can be told without the
//! rules of each instruction's types.

use std::collections::{HashMap, HashSet};

use offload_plugin_sdk::image::check_alone;
use offload_plugin_sdk::{Error, Result, bail, ensure, error};
use rspirv::binary::{Consumer, ParseAction};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::spirv::{
    AddressingModel, Capability, Decoration, MAGIC_NUMBER, MemoryModel, Op, StorageClass, Word,
};

use crate::debug_info;

pub const HEADER_WORDS: usize = 5;
/// SPIR-V's own limit.
const MAX_BOUND: u32 = 4_194_303;
const MAX_BYTES: usize = 256 << 20;

pub struct Module {
    pub words: Vec<u32>,
    pub version: (u8, u8),
    pub capabilities: Vec<Capability>,
    pub extensions: Vec<String>,
    /// Everything before the first function.
    pub declarations: Vec<Instruction>,
    definitions: HashMap<Word, usize>,
    /// By target and member.
    decorations: HashMap<(Word, Option<u32>, Decoration), Option<Operand>>,
    member_names: HashMap<(Word, u32), String>,
}

pub fn malformed(reason: impl std::fmt::Display) -> Error {
    error!(INVALID_BINARY, "the SPIR-V module is malformed: {reason}")
}

impl Module {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut words = split_words(bytes)?;
        let [_, minor, major, _] = words[1].to_le_bytes();
        ensure!(
            major == 1 && minor <= 6,
            INVALID_BINARY,
            "the module is SPIR-V {major}.{minor}; versions 1.0 to 1.6 are known"
        );
        // The magic number is no instruction, so a module ends where one would start with it.
        let own = instructions(&words).take_while(|instruction| instruction[0] != MAGIC_NUMBER);
        let end = HEADER_WORDS + own.map(<[u32]>::len).sum::<usize>();
        check_alone("SPIR-V module", bytes, 4 * end)?;
        check_lengths(&words)?;
        debug_info::drop_if_relaxed(&mut words);
        ensure_room_to_parse(&words)?;
        let mut all = parse_instructions(&words)?;

        let operands =
            |op| all.iter().filter(move |i| i.class.opcode == op).map(|i| &i.operands[0]);
        let capabilities: Vec<_> =
            operands(Op::Capability).map(Operand::unwrap_capability).collect();
        let extensions = operands(Op::Extension).map(|name| name.unwrap_literal_string().into());
        let extensions = extensions.collect();
        check_dialect(&all, &capabilities)?;
        check_functions(&all)?;
        check_ids(&all, words[3])?;
        check_declared(&all, &implied_by(&capabilities))?;

        all.truncate(all.iter().take_while(|i| i.class.opcode != Op::Function).count());
        let mut module = Self {
            words,
            version: (major, minor),
            capabilities,
            extensions,
            declarations: all,
            definitions: HashMap::new(),
            decorations: HashMap::new(),
            member_names: HashMap::new(),
        };
        module.index();
        Ok(module)
    }

    fn index(&mut self) {
        use Operand::{Decoration, IdRef, LiteralBit32, LiteralString};
        for (index, instruction) in self.declarations.iter().enumerate() {
            self.definitions.extend(instruction.result_id.map(|id| (id, index)));
            match (instruction.class.opcode, &instruction.operands[..]) {
                (Op::Decorate, [IdRef(id), Decoration(kind), value @ ..]) => {
                    self.decorations.insert((*id, None, *kind), value.first().cloned());
                }
                (
                    Op::MemberDecorate,
                    [IdRef(id), LiteralBit32(at), Decoration(kind), value @ ..],
                ) => {
                    self.decorations.insert((*id, Some(*at), *kind), value.first().cloned());
                }
                (Op::MemberName, [IdRef(id), LiteralBit32(at), LiteralString(name)]) => {
                    self.member_names.insert((*id, *at), name.clone());
                }
                _ => {}
            }
        }
    }

    pub fn all(&self, op: Op) -> impl Iterator<Item = &Instruction> {
        self.declarations.iter().filter(move |instruction| instruction.class.opcode == op)
    }

    /// The declaration of `id`, if it is an `op`.
    pub fn get(&self, id: Word, op: Op) -> Option<&Instruction> {
        Some(&self.declarations[*self.definitions.get(&id)?]).filter(|i| i.class.opcode == op)
    }

    /// The first operand of a decoration, if it has one.
    pub fn decoration(&self, id: Word, member: Option<u32>, kind: Decoration) -> Option<&Operand> {
        self.decorations.get(&(id, member, kind))?.as_ref()
    }

    pub fn has(&self, id: Word, member: Option<u32>, kind: Decoration) -> bool {
        self.decorations.contains_key(&(id, member, kind))
    }

    pub fn number(&self, id: Word, member: Option<u32>, kind: Decoration) -> Option<u32> {
        self.decoration(id, member, kind).map(Operand::unwrap_literal_bit32)
    }

    pub fn member_name(&self, structure: Word, member: u32) -> Option<&str> {
        self.member_names.get(&(structure, member)).map(String::as_str)
    }

    /// The type that a pointer type points to.
    pub fn pointee(&self, pointer: Word) -> Option<Word> {
        self.get(pointer, Op::TypePointer)?.operands[1].id_ref_any()
    }

    /// Older drivers and layers refuse a source language that they do not know, such as Slang.
    pub fn without_sources(&self) -> Result<Vec<u32>> {
        let sources = [Op::Source, Op::SourceContinued, Op::SourceExtension];
        let kept =
            instructions(&self.words).filter(|words| !sources.iter().any(|&op| is(words, op)));
        // With room for the few instructions that the plugin adds.
        let mut code = room_for(self.words.len() + self.words.len() / 8)?;
        code.extend(self.words[..HEADER_WORDS].iter().chain(kept.flatten()));
        Ok(code)
    }
}

/// The words of each instruction, as far as their lengths are sound.
pub fn instructions(words: &[u32]) -> impl Iterator<Item = &[u32]> {
    let mut rest = &words[HEADER_WORDS..];
    std::iter::from_fn(move || {
        let length = (rest.first()? >> 16) as usize;
        rest.split_off(..length).filter(|_| length > 0)
    })
}

pub fn is(instruction: &[u32], op: Op) -> bool {
    instruction[0] & 0xffff == op as u32
}

fn split_words(bytes: &[u8]) -> Result<Vec<u32>> {
    let size = bytes.len();
    ensure!(crate::Image::is_spirv(bytes), INVALID_BINARY, "the image is not SPIR-V");
    ensure!(
        size <= MAX_BYTES,
        INVALID_BINARY,
        "the SPIR-V module has {size} bytes; the limit is {MAX_BYTES}"
    );
    let (words, rest) = bytes.as_chunks();
    ensure!(
        rest.is_empty() && words.len() > HEADER_WORDS,
        INVALID_BINARY,
        "the SPIR-V module is cut short: it has {size} bytes"
    );
    let is_little = u32::from_le_bytes(words[0]) == MAGIC_NUMBER;
    let decode = if is_little { u32::from_le_bytes } else { u32::from_be_bytes };
    let mut decoded = room_for(words.len())?;
    decoded.extend(words.iter().copied().map(decode));
    Ok(decoded)
}

fn room_for(words: usize) -> Result<Vec<u32>> {
    let mut room = Vec::new();
    room.try_reserve_exact(words).map_err(|_| {
        error!(
            OUT_OF_RESOURCES,
            "there are no {} bytes of memory to read the SPIR-V module",
            4 * words
        )
    })?;
    Ok(room)
}

/// The parser aborts if it runs out of memory, so this asks beforehand for what it may take.
fn ensure_room_to_parse(words: &[u32]) -> Result<()> {
    let texts = [Op::String, Op::Source, Op::SourceContinued];
    let need = |instruction: &[u32]| match texts.iter().any(|&op| is(instruction, op)) {
        true => 64 + 5 * instruction.len(),
        false => 64 + 16 * instruction.len(),
    };
    room_for(instructions(words).map(need).sum()).map(|room| drop(std::hint::black_box(room)))
}

/// The parser panics on what this refuses.
fn check_lengths(words: &[u32]) -> Result<()> {
    let mut end = HEADER_WORDS;
    for instruction in instructions(words) {
        let no_operations = [Op::Constant, Op::SpecConstant, Op::SpecConstantOp, Op::Switch];
        if is(instruction, Op::SpecConstantOp)
            && let Some(&operation) = instruction.get(3)
            && no_operations.iter().any(|&op| op as u32 == operation)
        {
            return Err(malformed(format!("the constant at word {end} has no valid operation")));
        }
        end += instruction.len();
    }
    match words.get(end).map(|word| word >> 16) {
        None => Ok(()),
        Some(0) => Err(malformed(format!("the instruction at word {end} has no length"))),
        Some(_) => {
            bail!(INVALID_BINARY, "the SPIR-V module is cut short in the instruction at word {end}")
        }
    }
}

/// Of the indices that end a constant's operation, as in GLSL's `gl_WorkGroupSize.xy`, the parser
/// takes only one. So it does not get to see the others.
fn parse_instructions(words: &[u32]) -> Result<Vec<Instruction>> {
    fn split_indices(instruction: &[u32]) -> (&[u32], &[u32]) {
        let lengths = [(Op::CompositeExtract, 6), (Op::CompositeInsert, 7), (Op::VectorShuffle, 7)];
        let operation = instruction.get(3).filter(|_| is(instruction, Op::SpecConstantOp));
        let found = lengths.into_iter().find(|&(op, _)| operation == Some(&(op as u32)));
        let halves = found.and_then(|(_, length)| instruction.split_at_checked(length));
        halves.unwrap_or((instruction, &[]))
    }
    let mut shortened = words[..HEADER_WORDS].to_vec();
    for (head, _) in instructions(words).map(split_indices) {
        shortened.push((head.len() as u32) << 16 | head[0] & 0xffff);
        shortened.extend(&head[1..]);
    }
    let mut all = Collector(Vec::new());
    rspirv::binary::parse_words(&shortened, &mut all).map_err(malformed)?;
    for (parsed, (_, indices)) in all.0.iter_mut().zip(instructions(words).map(split_indices)) {
        parsed.operands.extend(indices.iter().copied().map(Operand::LiteralBit32));
    }
    Ok(all.0)
}

fn check_dialect(all: &[Instruction], capabilities: &[Capability]) -> Result<()> {
    let model = all.iter().find(|i| i.class.opcode == Op::MemoryModel).map(|model| {
        (model.operands[0].unwrap_addressing_model(), model.operands[1].unwrap_memory_model())
    });
    let Some((addressing, memory)) = model else {
        bail!(INVALID_BINARY, "the SPIR-V module is cut short: it has no memory model");
    };
    ensure!(
        !capabilities.contains(&Capability::Kernel)
            && memory != MemoryModel::OpenCL
            && matches!(
                addressing,
                AddressingModel::Logical | AddressingModel::PhysicalStorageBuffer64
            ),
        INVALID_BINARY,
        "the module is OpenCL-style SPIR-V, which Vulkan cannot run; build the source with \
         `offload cc --target vulkan`"
    );
    for import in all.iter().filter(|i| i.class.opcode == Op::ExtInstImport) {
        let set = import.operands[0].unwrap_literal_string();
        ensure!(
            set == "GLSL.std.450" || set.starts_with("NonSemantic."),
            INVALID_BINARY,
            "the SPIR-V module imports the unsupported instruction set {set:?}"
        );
    }
    Ok(())
}

/// Functions are made of blocks, and each block ends in a terminator.
fn check_functions(all: &[Instruction]) -> Result<()> {
    #[derive(Clone, Copy, PartialEq)]
    enum Place {
        Declarations,
        FunctionStart,
        Block,
        AfterBlock,
        AfterFunction,
    }
    use Place::*;
    let mut place = Declarations;
    for instruction in all {
        let op = instruction.class.opcode;
        let ends_block = rspirv::grammar::reflect::is_block_terminator(op);
        place = match (place, op) {
            (_, Op::Line | Op::NoLine) | (AfterFunction, Op::ExtInst) => place,
            (Declarations | AfterFunction, Op::Function) => FunctionStart,
            (FunctionStart, Op::FunctionParameter) => FunctionStart,
            (FunctionStart | AfterBlock, Op::Label) => Block,
            (AfterBlock, Op::FunctionEnd) => AfterFunction,
            (Block, _) if ends_block => AfterBlock,
            (Declarations | Block, _)
                if !ends_block && !matches!(op, Op::Function | Op::Label | Op::FunctionEnd) =>
            {
                place
            }
            _ => return Err(malformed(format!("an Op{op:?} is out of place"))),
        };
    }
    ensure!(
        place == AfterFunction,
        INVALID_BINARY,
        "the SPIR-V module is cut short: it does not end with a whole function"
    );
    Ok(())
}

fn check_ids(all: &[Instruction], bound: u32) -> Result<()> {
    if bound > MAX_BOUND {
        return Err(malformed(format!("its ids go up to {bound}; the limit is {MAX_BOUND}")));
    }
    let mut defined = HashSet::new();
    for id in all.iter().filter_map(|instruction| instruction.result_id) {
        if id == 0 || id >= bound || !defined.insert(id) {
            return Err(malformed(format!("%{id} is defined twice, or is out of bounds")));
        }
    }
    for instruction in all {
        let operands = instruction.operands.iter().filter_map(Operand::id_ref_any);
        if let Some(id) = operands.chain(instruction.result_type).find(|id| !defined.contains(id)) {
            bail!(
                INVALID_BINARY,
                "the SPIR-V module is cut short or malformed: an Op{:?} uses %{id}, which nothing \
                 defines",
                instruction.class.opcode
            );
        }
    }
    Ok(())
}

fn implied_by(declared: &[Capability]) -> Vec<Capability> {
    let mut implied = declared.to_vec();
    implied.sort_unstable();
    implied.dedup();
    let mut next = 0;
    while let Some(&capability) = implied.get(next) {
        let more = Operand::Capability(capability).required_capabilities();
        implied.extend(more.into_iter().filter(|more| !implied.contains(more)).collect::<Vec<_>>());
        next += 1;
    }
    implied
}

/// A device is checked against the declared capabilities, so they must cover what is used.
fn check_declared(all: &[Instruction], implied: &[Capability]) -> Result<()> {
    use Capability as C;
    for instruction in all {
        let op = instruction.class.opcode;
        let any_of: &[C] = match (op, instruction.operands.first()) {
            (Op::MemoryModel, _) => &[C::Shader],
            (Op::TypeInt, Some(Operand::LiteralBit32(8))) => {
                &[C::Int8, C::StorageBuffer8BitAccess, C::StoragePushConstant8]
            }
            (Op::TypeInt, Some(Operand::LiteralBit32(16))) => {
                &[C::Int16, C::StorageBuffer16BitAccess, C::StoragePushConstant16]
            }
            (Op::TypeInt, Some(Operand::LiteralBit32(64))) => &[C::Int64],
            (Op::TypeFloat, Some(Operand::LiteralBit32(16))) => {
                &[C::Float16, C::StorageBuffer16BitAccess, C::StoragePushConstant16]
            }
            (Op::TypeFloat, Some(Operand::LiteralBit32(64))) => &[C::Float64],
            (Op::TypePointer, Some(Operand::StorageClass(StorageClass::PhysicalStorageBuffer))) => {
                &[C::PhysicalStorageBufferAddresses]
            }
            _ => instruction.class.capabilities,
        };
        ensure!(
            any_of.is_empty() || any_of.iter().any(|capability| implied.contains(capability)),
            INVALID_BINARY,
            "the SPIR-V module has an Op{op:?} without the capability that it needs: one of {any_of:?}"
        );
    }
    Ok(())
}

/// The parser's own consumer does not know `OpExecutionModeId`.
struct Collector(Vec<Instruction>);

impl Consumer for Collector {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        self.0.push(instruction);
        ParseAction::Continue
    }
}
