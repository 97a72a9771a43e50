//! What C says of a program and SPIR-V cannot: real parameter lists, and globals with initial values.
//!
//! It travels as JSON in `OpSourceExtension` instructions, which mean nothing to a driver. Each
//! holds `offload`, the format's version, a space and the next piece of the text.

use std::collections::HashMap;

use offload_plugin_sdk::image::check_name;
use offload_plugin_sdk::{Parameter, Result, ensure, error};
use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::Op;
use serde::{Deserialize, Serialize};

use crate::module::{HEADER_WORDS, Module, instructions, is, malformed};
use crate::{Kernel, MAX_ARGUMENTS};

const TAG: &str = "offload";
const VERSION: &str = "2";
/// Version 1 has no launch bounds.
const READABLE_VERSIONS: [&str; 2] = ["1", VERSION];
/// SPIR-V promises strings of 65,535 characters.
const PIECE: usize = 60_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub kernels: Vec<Signature>,
    pub data: Data,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Signature {
    pub name: String,
    /// The offset and size of each.
    pub parameters: Vec<(u32, u32)>,
    /// Where the argument buffer holds pointers.
    pub pointers: Vec<u32>,
    /// All kernels have one array of shared memory, sized like dynamic shared memory, and this
    /// many bytes of it come first. A multiple of 4.
    pub static_shared: u32,
    pub has_dynamic_shared: bool,
    /// The launch bounds, in work-items.
    pub max_group_size: Option<u32>,
}

/// The block of device memory that holds a program's globals.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Data {
    pub size: u64,
    /// The first bytes. The rest is zero.
    #[serde(with = "hex")]
    pub initial: Vec<u8>,
    /// The offsets of the 64-bit numbers in `initial` to which the block's address is added.
    pub relocations: Vec<u64>,
    pub globals: Vec<Global>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Global {
    pub name: String,
    pub offset: u64,
    pub size: u64,
}

impl Manifest {
    pub(crate) fn find(module: &Module) -> Result<Option<Self>> {
        let mut json = String::new();
        for note in module.all(Op::SourceExtension) {
            let note = note.operands[0].unwrap_literal_string();
            if let Some((version, piece)) = note.strip_prefix(TAG).and_then(|n| n.split_once(' ')) {
                ensure!(
                    READABLE_VERSIONS.contains(&version),
                    INVALID_BINARY,
                    "the SPIR-V module has a manifest of version {version}, not {VERSION}; build it \
                     with this runtime's `offload cc`"
                );
                json.push_str(piece);
            }
        }
        let parse =
            |json| serde_json::from_str(json).map_err(|e| malformed(format!("manifest: {e}")));
        (!json.is_empty()).then(|| parse(&json)).transpose()
    }

    pub(crate) fn apply(self, kernels: &mut [Kernel]) -> Result<Data> {
        let Self { kernels: signatures, data } = self;
        let fits =
            |offset: u64, size, whole| offset.checked_add(size).is_some_and(|end| end <= whole);
        let initial = data.initial.len() as u64;
        if initial > data.size
            || !data.relocations.iter().all(|&offset| fits(offset, 8, initial))
            || !data
                .globals
                .iter()
                .all(|g| fits(g.offset, g.size, data.size) && !g.name.contains('\0'))
        {
            return Err(malformed("its manifest has a global outside the program's data"));
        }
        // Every other name has to fit into one instruction.
        data.globals.iter().try_for_each(|global| check_name(global.name.as_bytes()))?;
        let signatures: HashMap<_, _> = signatures.iter().map(|s| (s.name.as_str(), s)).collect();
        for kernel in kernels {
            let Some(signature) = signatures.get(kernel.name.as_str()) else {
                return Err(malformed(format!("its manifest lacks kernel '{}'", kernel.name)));
            };
            let parameter = |&(offset, size)| Parameter { offset: offset as _, size: size as _ };
            let parameters: Vec<_> = signature.parameters.iter().map(parameter).collect();
            if !signature.static_shared.is_multiple_of(4)
                || signature.max_group_size == Some(0)
                || !parameters.is_sorted_by_key(|parameter| parameter.end())
            {
                return Err(malformed(format!(
                    "kernel '{}' has impossible parameters",
                    kernel.name
                )));
            }
            ensure!(
                parameters.last().is_none_or(|last| last.end() <= MAX_ARGUMENTS),
                INVALID_BINARY,
                "the parameters of kernel '{}' exceed {MAX_ARGUMENTS} bytes",
                kernel.name
            );
            kernel.parameters = Some(parameters);
            kernel.shared_prefix = signature.static_shared;
            kernel.static_shared = signature.static_shared.into();
            kernel.max_group_size = signature.max_group_size;
            kernel.has_dynamic_shared = signature.has_dynamic_shared;
            kernel.pointers = signature.pointers.iter().map(|&offset| offset as usize).collect();
        }
        Ok(data)
    }
}

/// Adds a manifest to a module, and renames its entry points, as `rename` says, to match.
pub fn amend(
    bytes: &[u8],
    manifest: &Manifest,
    rename: impl Fn(&str) -> String,
) -> Result<Vec<u8>> {
    let module = Module::parse(bytes)?;
    let json = serde_json::to_string(manifest).map_err(|e| error!(INVALID_BINARY, "{e}"))?;
    let mut json = json.as_str();
    let mut entries = module.all(Op::EntryPoint).cloned();
    let code = module.without_sources()?;
    let mut words = code[..HEADER_WORDS].to_vec();
    let preamble = [
        Op::Capability,
        Op::Extension,
        Op::ExtInstImport,
        Op::MemoryModel,
        Op::EntryPoint,
        Op::ExecutionMode,
        Op::ExecutionModeId,
    ];
    for instruction in instructions(&code) {
        while !json.is_empty() && !preamble.iter().any(|&op| is(instruction, op)) {
            let piece;
            (piece, json) = json.split_at(json.floor_char_boundary(PIECE));
            let note = vec![Operand::LiteralString(format!("{TAG}{VERSION} {piece}"))];
            Instruction::new(Op::SourceExtension, None, None, note).assemble_into(&mut words);
        }
        if is(instruction, Op::EntryPoint)
            && let Some(mut entry) = entries.next()
        {
            let name = rename(entry.operands[2].unwrap_literal_string());
            ensure!(name.len() <= PIECE, INVALID_BINARY, "a kernel's name exceeds {PIECE} bytes");
            entry.operands[2] = Operand::LiteralString(name);
            entry.assemble_into(&mut words);
        } else {
            words.extend(instruction);
        }
    }
    Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
}
