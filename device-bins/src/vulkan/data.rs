//! Lays a program's variables out in one block of device memory.

use std::collections::HashMap;

use offload_plugin_sdk::image::{CONST_PREFIX, is_internal};
use offload_vulkan_image::{Data, Global};

use super::ir::{Displacement, Module, Op, Operand, Result, Value, Variable};

/// What the block is aligned to.
const MAX_ALIGN: u64 = 256;
/// Texts are read by words.
const MIN_ALIGN: u64 = 4;
const MAX_INITIAL: u64 = 64 << 20;

pub struct Globals<'a> {
    offsets: HashMap<&'a str, u64>,
    shared: HashMap<&'a str, &'a Variable>,
    /// Sorted.
    functions: Vec<&'a str>,
}

/// What a name stands for.
pub enum Address<'a> {
    /// An offset in the block.
    Data(u64),
    Shared(&'a Variable),
    /// Functions cannot be called by address, but a table of virtual ones is stored all the same.
    Function(u64),
}

impl<'a> Globals<'a> {
    /// The error is a whole sentence.
    pub fn lay_out(module: &'a Module<'_>) -> Result<(Self, Data)> {
        if let Some(Variable { name, .. }) = module.variables.iter().find(|it| it.is_thread_local) {
            return Err(format!(
                "global '{name}' is thread-local, which Vulkan kernels cannot have"
            ));
        }
        let all = module.variables.iter().filter(|variable| !variable.name.starts_with("llvm."));
        let (shared, mut stored): (Vec<_>, Vec<_>) = all.partition(|variable| variable.is_shared);
        stored.retain(|variable| variable.initial.is_some());
        let is_zero =
            |v: &Variable| v.initial.as_ref().is_some_and(|i| matches!(i.value, Value::Zero));
        stored.sort_by_key(|variable| is_zero(variable));

        let mut globals = Self {
            offsets: HashMap::new(),
            shared: shared.into_iter().map(|variable| (variable.name.as_str(), variable)).collect(),
            functions: module.function_names().collect(),
        };
        globals.functions.sort_unstable();
        let (mut data, mut initial_size) = (Data::default(), 0);
        for variable in &stored {
            let (name, size) = (&variable.name, variable.ty.size());
            if variable.align > MAX_ALIGN {
                return Err(format!("global '{name}' is aligned to more than {MAX_ALIGN} bytes"));
            }
            let offset = data.size.next_multiple_of(variable.align);
            globals.offsets.insert(name, offset);
            data.size = (offset + size.max(1)).next_multiple_of(MIN_ALIGN);
            if !is_zero(variable) {
                initial_size = data.size;
            }
            if variable.is_exported && (!is_internal(name) || name.starts_with(CONST_PREFIX)) {
                data.globals.push(Global { name: name.clone(), offset, size });
            }
        }
        if initial_size > MAX_INITIAL {
            return Err(format!("the globals' initial values take more than {MAX_INITIAL} bytes"));
        }
        data.initial.resize(initial_size as usize, 0);
        for Variable { name, initial, .. } in stored {
            let offset = globals.offsets[name.as_str()];
            let written =
                initial.iter().try_for_each(|value| globals.write(&mut data, offset, value));
            written.map_err(|cause| format!("global '{name}' {cause}"))?;
        }
        Ok((globals, data))
    }

    pub fn shared(&self, name: &str) -> Option<&'a Variable> {
        self.shared.get(name).copied()
    }

    pub fn address(&self, name: &str) -> Result<Address<'a>> {
        let data = self.offsets.get(name).copied().map(Address::Data);
        let function =
            || Some(Address::Function(1 + self.functions.binary_search(&name).ok()? as u64));
        let address = data.or_else(|| self.shared(name).map(Address::Shared)).or_else(function);
        address.ok_or_else(|| undefined(name))
    }

    fn write(&self, data: &mut Data, offset: u64, constant: &Operand) -> Result<()> {
        let mut put =
            |bytes: &[u8]| data.initial[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        match &constant.value {
            Value::Zero => {}
            Value::Bytes(bytes) => put(bytes),
            Value::Aggregate(values) => {
                for ((bit, _), value) in constant.ty.parts().zip(values) {
                    if bit % 8 != 0 {
                        return Err("is a vector of single bits".into());
                    }
                    self.write(data, offset + bit / 8, value)?;
                }
            }
            _ => {
                let (value, is_relative) = self.evaluate(constant)?;
                put(&value.to_le_bytes()[..constant.ty.stored_size() as usize]);
                data.relocations.extend(is_relative.then_some(offset));
            }
        }
        Ok(())
    }

    /// A number, and whether the block's address has to be added to it.
    fn evaluate(&self, constant: &Operand) -> Result<(u64, bool)> {
        let not_constant =
            || Err("has an initial value that Vulkan cannot know at load time".into());
        match &constant.value {
            Value::Zero => Ok((0, false)),
            Value::Bits(bits) => Ok((*bits, false)),
            Value::Global(name) => match self.address(name)? {
                Address::Data(offset) => Ok((offset, true)),
                Address::Function(number) => Ok((number, false)),
                Address::Shared(_) => not_constant(),
            },
            Value::Expression(expression) if constant.ty.stored_size() == 8 => {
                let (base, is_relative) = self.evaluate(&expression.operands[0])?;
                let added = match (&expression.op, &expression.operands[1..]) {
                    (Op::Cast(_), _) => Some(0),
                    (Op::ElementPointer(ty), indices) => Some(Displacement::new(ty, indices)?)
                        .filter(|sum| sum.indices.is_empty())
                        .map(|sum| sum.constant),
                    (Op::Arithmetic(opcode), [other]) if opcode == "add" => other.integer(),
                    _ => None,
                };
                added.map_or_else(not_constant, |n| Ok((base.wrapping_add_signed(n), is_relative)))
            }
            _ => not_constant(),
        }
    }
}

pub fn undefined(name: &str) -> String {
    format!(
        "uses '{name}', which is not defined; the sources are a whole program, and nothing else is linked"
    )
}
