//! Slang for the instructions that are no branches.

use std::ops::Range;

use offload_vulkan_image::hidden;

use super::data::undefined;
use super::function::Writer;
use super::ir::{Access, Displacement, Instruction, Op, Operand, Result, Scalar, Type, Value};
use super::memory::{Pointer, Source};
use super::{print, scalar};

/// The functions of prelude.slang that C may call start with this.
const PRELUDE_PREFIX: &str = "__offload_vk_";
/// So do those of <math.h> that are no single instruction.
const MATH_PREFIX: &str = "__offload_math_";
/// Those that Vulkan has, for `float` only.
#[rustfmt::skip]
const MATH: &[&str] = &[
    "acos", "asin", "atan", "cos", "cosh", "exp", "exp2", "log", "log10", "log2", "rsqrt", "sin",
    "tan",
];
/// Those that it has for a part of C's domain. The prelude does the rest.
const PARTIAL_MATH: &[&str] = &["acosh", "asinh", "atan2", "atanh", "pow", "sinh", "tanh"];
/// Intrinsics that only inform the optimiser.
const HINTS: &[&str] =
    &["lifetime.", "assume", "experimental.noalias", "sideeffect", "invariant.", "prefetch"];

impl Writer<'_, '_> {
    pub fn scalars(&mut self, operand: &Operand) -> Result<Vec<String>> {
        Ok(match &operand.value {
            Value::Local(name) => self.locals[name].clone(),
            Value::Global(name) => vec![self.entry.address_of(name)?],
            Value::Bits(bits) => vec![operand.ty.scalar().constant(*bits)],
            Value::Zero => {
                operand.ty.leaves()?.iter().map(|leaf| leaf.scalar.constant(0)).collect()
            }
            Value::Bytes(bytes) => bytes.iter().map(|byte| format!("{byte}u")).collect(),
            Value::Aggregate(parts) => self.all_scalars(parts)?.concat(),
            Value::Expression(expression) => self.evaluate(expression)?,
        })
    }

    pub fn scalar(&mut self, operand: &Operand) -> Result<String> {
        self.scalars(operand)?.pop().ok_or_else(|| "uses an empty value as a number".into())
    }

    fn all_scalars(&mut self, operands: &[Operand]) -> Result<Vec<Vec<String>>> {
        operands.iter().map(|operand| self.scalars(operand)).collect()
    }

    fn pointer(&mut self, operand: &Operand, align: u64, is_volatile: bool) -> Result<Pointer> {
        Ok(Pointer {
            address: self.scalar(operand)?,
            spaces: self.spaces.of(operand),
            align,
            is_volatile,
        })
    }

    /// Writes an instruction's effects, and returns expressions for its scalars.
    pub fn evaluate(&mut self, instruction: &Instruction) -> Result<Vec<String>> {
        let Instruction { op, ty, operands, .. } = instruction;
        match op {
            Op::Call(name) => return self.call(name, instruction),
            Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => {
                return self.access(instruction, *access);
            }
            _ => {}
        }
        let mut values = self.all_scalars(operands)?;
        let first = operands.first().map_or(&Type::Void, |operand| &operand.ty);
        let (from, to) = (first.scalar(), ty.scalar());
        Ok(match op {
            Op::Arithmetic(opcode) => lanes(&values, |x| scalar::arithmetic(opcode, to, x))?,
            Op::Compare(predicate) => lanes(&values, |x| {
                Ok(format!("uint({})", scalar::compare(predicate, from, x[0], x[1])))
            })?,
            Op::Cast(opcode) if opcode == "bitcast" => {
                let words = scalar::pack(&first.leaves()?, &values[0], ty.stored_size());
                scalar::unpack(&ty.leaves()?, &words, 0)
            }
            Op::Cast(opcode) => lanes(&values, |x| Ok(scalar::cast(opcode, from, to, x[0])))?,
            Op::Select => {
                lanes(&values, |x| Ok(format!("select({} != 0, {}, {})", x[0], x[1], x[2])))?
            }
            Op::ElementPointer(stepped) => {
                let Displacement { constant, indices } =
                    Displacement::new(stepped, &operands[1..])?;
                let mut sum = format!("{} + {}ull", values[0][0], constant as u64);
                for (index, stride) in indices {
                    let value = self.scalar(index)?;
                    let index = scalar::cast("sext", index.ty.scalar(), Scalar::Int(64), &value);
                    sum += &format!(" + {index} * {stride}ull");
                }
                vec![format!("({sum})")]
            }
            Op::Alloca { size, align } => vec![self.entry.allocate_private(*size, *align)?],
            Op::Fence => {
                self.entry.line("fence();");
                Vec::new()
            }
            Op::ExtractValue(path) => values[0].drain(scalars_at(first, path)?).collect(),
            Op::InsertValue(path) => {
                let part = values.swap_remove(1);
                values[0].splice(scalars_at(first, path)?, part);
                values.swap_remove(0)
            }
            Op::ExtractElement => {
                let pick =
                    |other, (at, x)| format!("select({} == {at}, {x}, {other})", values[1][0]);
                let known =
                    operands[1].integer().and_then(|at| values[0].get(at as usize).cloned());
                vec![
                    known
                        .unwrap_or_else(|| values[0].iter().enumerate().fold(to.constant(0), pick)),
                ]
            }
            Op::InsertElement => {
                let put =
                    |(at, x)| format!("select({} == {at}, {}, {x})", values[2][0], values[1][0]);
                values[0].iter().enumerate().map(put).collect()
            }
            Op::Shuffle => {
                let both = values[..2].concat();
                let pick = |at: Option<i64>| both[at.unwrap_or(0) as usize].clone();
                match &operands[2].value {
                    Value::Aggregate(mask) => mask.iter().map(|at| pick(at.integer())).collect(),
                    _ => ty.parts().map(|_| pick(None)).collect(),
                }
            }
            _ => values.swap_remove(0),
        })
    }

    fn access(&mut self, instruction: &Instruction, access: Access) -> Result<Vec<String>> {
        let Instruction { op, ty, operands, .. } = instruction;
        let at = self.pointer(&operands[0], access.align, access.is_volatile)?;
        let accessed = operands.get(1).map_or(ty, |operand| &operand.ty);
        let (leaves, size) = (accessed.leaves()?, accessed.stored_size());
        let values = self.all_scalars(&operands[1..])?.concat();
        let operation = match op {
            Op::Atomic(operation, _) => operation,
            Op::Load(_) if access.is_atomic => "load",
            Op::Store(_) if access.is_atomic => "xchg",
            Op::Load(_) => return Ok(scalar::unpack(&leaves, &self.entry.read(&at, size)?, 0)),
            _ => {
                self.entry.write(&at, size, &scalar::pack(&leaves, &values, size))?;
                return Ok(Vec::new());
            }
        };
        if leaves.len() != 1 || access.align < size {
            return Err("has an atomic on a vector, or one that is not aligned".into());
        }
        let values: Vec<_> = values.iter().map(String::as_str).collect();
        let old = self.entry.atomic(operation, access, &at, accessed.scalar(), &values)?;
        let succeeded = (operation == "cmpxchg").then(|| format!("uint({old} == {})", values[0]));
        Ok([old].into_iter().chain(succeeded).collect())
    }

    fn call(&mut self, name: &str, instruction: &Instruction) -> Result<Vec<String>> {
        if let Some(intrinsic) = name.strip_prefix("llvm.") {
            return self.intrinsic(intrinsic, instruction);
        }
        if print::is_print(name) && !self.module.defines_function(name) {
            return Ok(vec![self.print(name, &instruction.operands)?]);
        }
        self.ensure_built_in(name)?;
        let arguments = self.all_scalars(&instruction.operands)?.concat().join(", ");
        if let Some(function) = name.strip_prefix(MATH_PREFIX) {
            return match function.strip_suffix("_f32") {
                Some(function) if PARTIAL_MATH.contains(&function) => {
                    Ok(vec![format!("whole_{function}({arguments})")])
                }
                Some(function) if MATH.contains(&function) => {
                    Ok(vec![format!("{function}({arguments})")])
                }
                Some(function) => Err(format!("calls {function}f, which Vulkan lacks")),
                None => Err(format!("calls {function} for a double, which Vulkan lacks")),
            };
        }
        match name.trim_start_matches(PRELUDE_PREFIX) {
            "exit" => self.entry.line("return;"),
            "fail" => {
                let [log, ticket] =
                    [hidden::ASSERT_LOG, hidden::ASSERT_TICKET].map(|name| self.entry.hidden(name));
                self.entry.line(format!("report({log}, {ticket}, {arguments});"));
            }
            _ if instruction.ty == Type::Void => self.entry.line(format!("{name}({arguments});")),
            _ => return Ok(vec![format!("{name}({arguments})")]),
        }
        Ok(Vec::new())
    }

    /// Whatever else is still called could not be inlined.
    fn ensure_built_in(&self, name: &str) -> Result<()> {
        let is_identifier = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        match name {
            _ if self.module.defines_function(name) => Err(format!(
                "calls '{name}', which is recursive or variadic; Vulkan has no such calls"
            )),
            _ if is_identifier
                && (name.starts_with(PRELUDE_PREFIX) || name.starts_with(MATH_PREFIX)) =>
            {
                Ok(())
            }
            "__cxa_atexit" | "atexit" => {
                Err("has a global object with a destructor, which Vulkan kernels cannot have"
                    .into())
            }
            _ => Err(undefined(name)),
        }
    }

    fn intrinsic(&mut self, full_name: &str, instruction: &Instruction) -> Result<Vec<String>> {
        let Instruction { ty, operands, .. } = instruction;
        if HINTS.iter().any(|hint| full_name.starts_with(hint)) {
            return Ok(Vec::new());
        }
        // The names of the types follow: i32, v4f32, p0 and so on.
        let words =
            full_name.split('.').take_while(|word| !word.contains(|c: char| c.is_ascii_digit()));
        let name = words.collect::<Vec<_>>().join(".");
        if let (Some(kind), [to, from, size, is_volatile]) =
            (name.strip_prefix("mem"), &operands[..])
        {
            let is_volatile = is_volatile.integer() != Some(0);
            let source = match kind.trim_end_matches(".inline") {
                "set" => Source::Byte(self.scalar(from)?),
                kind => {
                    let from = self.pointer(from, from.align, is_volatile)?;
                    Source::Memory { from, may_overlap: kind == "move" }
                }
            };
            let (to, bytes) = (self.pointer(to, to.align, is_volatile)?, self.scalar(size)?);
            self.entry.write_block(&to, &source, &bytes, size.integer().map(|size| size as u64))?;
            return Ok(Vec::new());
        }
        let unsupported = || format!("needs llvm.{full_name}, which Vulkan lacks");
        let from = operands.first().ok_or_else(unsupported)?.ty.scalar();
        let results = lanes(&self.all_scalars(operands)?, |x| {
            scalar::intrinsic(&name, from, ty.scalar(), x).ok_or_else(unsupported)
        })?;
        // Several results make a struct of vectors.
        let column =
            |column: usize| results.iter().map(move |lane: &Vec<String>| lane[column].clone());
        Ok((0..results[0].len()).flat_map(column).collect())
    }
}

/// Applies an operation to each lane. An operand with one scalar counts for all lanes.
fn lanes<T>(operands: &[Vec<String>], operation: impl Fn(&[&str]) -> Result<T>) -> Result<Vec<T>> {
    let lane = |lane: usize| -> Vec<_> {
        operands.iter().map(|scalars| scalars.get(lane).unwrap_or(&scalars[0]).as_str()).collect()
    };
    let count = operands.iter().map(Vec::len).max().unwrap_or(0);
    (0..count).map(|index| operation(&lane(index))).collect()
}

/// Where the part at the end of a path of indices lies among a value's scalars.
fn scalars_at(mut ty: &Type, path: &[u64]) -> Result<Range<usize>> {
    let mut start = 0;
    for &index in path {
        for (_, earlier) in ty.parts().take(index as usize) {
            start += earlier.leaves()?.len();
        }
        ty = ty.part(index).ok_or("reads past the end of a struct")?.1;
    }
    Ok(start..start + ty.leaves()?.len())
}
