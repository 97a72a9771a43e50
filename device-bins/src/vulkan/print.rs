//! Slang for calls of `printf`. print.slang does the work on the device.

use offload_vulkan_image::hidden;

use super::function::Writer;
use super::ir::{Function, Instruction, Op, Operand, Result, Scalar, Type, Value};
use super::spaces::Space;

pub const LIBRARY: &str = include_str!("../../include/vulkan/print.slang");

const DOUBLE: Type = Type::Scalar(Scalar::Float(64));
const BITS: Type = Type::Scalar(Scalar::Int(64));
const SIGN: u64 = 1 << 63;

/// The optimiser makes the other two of simple calls of `printf`.
pub fn is_print(name: &str) -> bool {
    matches!(name, "printf" | "puts" | "putchar")
}

pub fn prints(function: &Function) -> bool {
    instructions(function).any(|it| matches!(&it.op, Op::Call(name) if is_print(name)))
}

fn instructions(function: &Function) -> impl Iterator<Item = &Instruction> {
    function.blocks.iter().flat_map(|block| &block.instructions)
}

impl Writer<'_, '_> {
    /// Writes a call, and returns its result.
    pub fn print(&mut self, name: &str, operands: &[Operand]) -> Result<String> {
        let format = (name != "printf").then(|| format!("{}_FORMAT", name.to_uppercase()));
        let mut values = Vec::from_iter(format);
        let (mut has_pointers, mut may_be_private) = (false, false);
        for operand in operands {
            match operand.ty {
                Type::Scalar(_) => {}
                Type::Pointer { .. } => {
                    has_pointers |= !values.is_empty();
                    may_be_private |= self.spaces.of(operand).contains(&Space::Private);
                }
                _ => return Err(format!("passes {name} a value that is no number or pointer")),
            }
            let bits = operand.ty.scalar().bits_of(&self.scalar(operand)?);
            values.push(format!("uint64_t({bits})"));
        }
        if values.is_empty() {
            return Err("calls printf without a format".into());
        }
        let list = self.entry.fresh_name("values");
        self.entry.line(format!("uint64_t {list}[{}] = {{{}}};", values.len(), values.join(", ")));
        // Indexing the real array would keep all of it out of registers.
        let private = match may_be_private {
            true => "private_words".into(),
            false => self.entry.temporary("uint[1]", "{0}"),
        };
        let ring = self.entry.hidden(hidden::PRINT_RING);
        Ok(self
            .entry
            .temporary("uint", format!("print({ring}, {list}, {has_pointers}, {private})")))
    }
}

/// C passes `printf` a float as a double, which not every device has. So if a function computes
/// nothing with its doubles, this makes them integers with the same bits.
pub fn without_doubles(mut function: Function) -> Function {
    let has_double = |it: &&Instruction| {
        let mut types = it.operands.iter().map(|operand| &operand.ty).chain([&it.ty]);
        types.any(|ty| *ty == DOUBLE)
    };
    if prints(&function)
        && function.parameters.iter().all(|it| it.is_in_memory || it.ty != DOUBLE)
        && instructions(&function).filter(has_double).all(|it| with_integers(it).is_some())
    {
        for instruction in function.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
            if has_double(&&*instruction) {
                *instruction = with_integers(instruction).expect("all were tried");
            }
        }
    }
    function
}

/// Besides the conversion itself, it knows what the optimiser moves across one.
fn with_integers(instruction: &Instruction) -> Option<Instruction> {
    let mut new = instruction.clone();
    for ty in new.operands.iter_mut().map(|operand| &mut operand.ty).chain([&mut new.ty]) {
        if *ty == DOUBLE {
            *ty = BITS;
        }
    }
    let mut mask = |opcode: &str, bits| {
        new.operands.push(Operand::new(BITS, Value::Bits(bits)));
        Op::Arithmetic(opcode.into())
    };
    new.op = match &instruction.op {
        Op::Phi(_) | Op::Select | Op::Freeze | Op::Load(_) | Op::Store(_) => return Some(new),
        Op::Call(name) if is_print(name) => return Some(new),
        Op::Call(name) if name == "llvm.fabs.f64" => mask("and", !SIGN),
        Op::Arithmetic(opcode) if opcode == "fneg" => mask("xor", SIGN),
        Op::Cast(opcode) => {
            let (source, widening, wide) = match opcode.as_str() {
                "fpext" => ("float", "fpext", Type::Scalar(Scalar::Float(32))),
                "uitofp" => ("unsigned", "zext", BITS),
                "sitofp" => ("signed", "sext", BITS),
                _ => return None,
            };
            if new.operands[0].ty != wide {
                let (op, operands) = (Op::Cast(widening.into()), new.operands);
                let widened = Instruction { ty: wide.clone(), op, operands, ..instruction.clone() };
                new.operands = vec![Operand::new(wide, Value::Expression(widened.into()))];
            }
            Op::Call(format!("__offload_vk_double_of_{source}"))
        }
        _ => return None,
    };
    Some(new)
}
