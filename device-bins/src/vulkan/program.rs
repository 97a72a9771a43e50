//! Translates a whole program from LLVM's IR into Slang, and describes it in a manifest.

use std::cmp::Reverse;

use offload_vulkan_image::{
    CONSTRUCTOR, DESTRUCTOR, MAX_ARGUMENTS, Manifest, RESERVED_PREFIX, Signature, hidden,
};

use super::data::Globals;
use super::entry::Entry;
use super::function::{self, Argument};
use super::ir::{Module, Operand, Parameter, Result, Scalar, Type, Types, Value};
use super::memory::{Pointer, Source};
use super::spaces::Space;
use super::{print, scalar};

const PRELUDE: &str = include_str!("../../include/vulkan/prelude.slang");

/// The push constants that every device has, less the hidden ones for globals and asserts.
const MAX_PUSHED: u64 = 128 - 3 * 8;

/// The entry point of the manifest's nth kernel is called [`Entry::name`] of n. The error is a whole
/// sentence.
pub fn translate(ir: &str) -> Result<(String, Manifest)> {
    let module = Module::parse(ir, Types::Vulkan)?;
    let (globals, data) = Globals::lay_out(&module)?;
    let (mut text, mut kernels) = ([PRELUDE, print::LIBRARY].concat(), Vec::new());
    for name in &module.kernels {
        let mut entry = Entry::new(&globals, kernels.len());
        let in_kernel = |cause| format!("kernel '{name}' {cause}");
        let mut signature = write_kernel(&mut entry, &module, name).map_err(in_kernel)?;
        text += &entry.finish(&mut signature).map_err(in_kernel)?;
        kernels.push(signature);
    }

    let constructors = listed(&module, "llvm.global_ctors");
    let mut destructors = listed(&module, "llvm.global_dtors");
    destructors.reverse();
    destructors.sort_by_key(|&(priority, _)| Reverse(priority));
    // A module needs an entry point even if it has only globals.
    let placeholder = format!("{RESERVED_PREFIX}nothing");
    for (name, functions) in
        [(CONSTRUCTOR, constructors), (DESTRUCTOR, destructors), (&placeholder, vec![])]
    {
        if functions.is_empty() && (name != placeholder || !kernels.is_empty()) {
            continue;
        }
        let mut entry = Entry::new(&globals, kernels.len());
        for (_, name) in functions {
            let written = module
                .function(name)
                .map(print::without_doubles)
                .and_then(|function| function::write(&mut entry, &module, &function, Vec::new()));
            written.map_err(|cause| format!("constructor or destructor '{name}' {cause}"))?;
        }
        let mut signature = Signature { name: name.into(), ..Signature::default() };
        text += &entry
            .finish(&mut signature)
            .map_err(|cause| format!("a constructor or destructor {cause}"))?;
        kernels.push(signature);
    }
    Ok((text, Manifest { kernels, data }))
}

/// The priorities and names in a list of constructors or destructors, by rising priority.
fn listed<'a>(module: &'a Module<'_>, list: &str) -> Vec<(i64, &'a str)> {
    let parts = |operand: &'a Operand| match &operand.value {
        Value::Aggregate(parts) => &parts[..],
        _ => &[],
    };
    let item = |item| match parts(item) {
        [priority, Operand { value: Value::Global(name), .. }, ..] => {
            Some((priority.integer()?, name.as_str()))
        }
        _ => None,
    };
    let lists = module.variables.iter().filter(|variable| variable.name == list);
    let mut items: Vec<_> =
        lists.flat_map(|list| &list.initial).flat_map(parts).filter_map(item).collect();
    items.sort_by_key(|&(priority, _)| priority);
    items
}

fn write_kernel<'a>(
    entry: &mut Entry<'a>,
    module: &'a Module<'a>,
    name: &str,
) -> Result<Signature> {
    let mut function = print::without_doubles(module.function(name)?);
    let (mut signature, mut end) = (Signature { name: name.into(), ..Signature::default() }, 0u64);
    for Parameter { ty, align, .. } in &function.parameters {
        let offset = end.next_multiple_of(*align);
        end = offset + ty.size();
        if end > MAX_ARGUMENTS as u64 {
            return Err(format!("has more than {MAX_ARGUMENTS} bytes of parameters"));
        }
        signature.parameters.push((offset as u32, ty.size() as u32));
        ty.visit_leaves(8 * offset, &mut |bit, leaf| {
            signature
                .pointers
                .extend(matches!(leaf, Type::Pointer { .. }).then_some(bit as u32 / 8));
        });
    }
    // The ring for printf is one more hidden constant.
    let is_pushed = end <= MAX_PUSHED - if print::prints(&function) { 8 } else { 0 };
    if is_pushed {
        // An even number, so that the hidden ones are aligned.
        entry.argument_words = 2 * end.div_ceil(8) as usize;
    }
    let mut arguments = Vec::new();
    for (parameter, &(offset, _)) in function.parameters.iter().zip(&signature.parameters) {
        let fetch = if is_pushed { pushed_argument } else { buffered_argument };
        arguments.push(fetch(entry, parameter, offset.into())?);
    }
    super::rounds::rewrite_if_needed(&mut function, entry)?;
    function::write(entry, module, &function, arguments)?;
    Ok(signature)
}

fn pushed_argument(entry: &mut Entry<'_>, parameter: &Parameter, offset: u64) -> Result<Argument> {
    let words: Vec<_> = (0..entry.argument_words).map(|word| format!("word{word}")).collect();
    if !parameter.is_in_memory {
        return Ok(in_variables(
            entry,
            parameter,
            scalar::unpack(&parameter.ty.leaves()?, &words, 8 * offset),
        ));
    }
    // As bytes, since the type of a union tells of one member only.
    let size = parameter.ty.size();
    let bytes = Type::Array(size, Type::Scalar(Scalar::Int(8)).into()).leaves()?;
    let own_words = match offset % 4 {
        0 => words[offset as usize / 4..].to_vec(),
        _ => scalar::pack(&bytes, &scalar::unpack(&bytes, &words, 8 * offset), size),
    };
    let copy = private_copy(entry, parameter)?;
    entry.write(&copy, size.next_multiple_of(4), &own_words)?;
    Ok((parameter.name.clone(), vec![copy.address], Space::Private))
}

fn buffered_argument(
    entry: &mut Entry<'_>,
    parameter: &Parameter,
    offset: u64,
) -> Result<Argument> {
    let address = format!("({} + {offset}ull)", entry.hidden(hidden::ARGUMENTS));
    let from = Pointer {
        address,
        spaces: vec![Space::Device],
        align: parameter.align,
        is_volatile: false,
    };
    if !parameter.is_in_memory {
        let words = entry.read(&from, parameter.ty.stored_size())?;
        return Ok(in_variables(
            entry,
            parameter,
            scalar::unpack(&parameter.ty.leaves()?, &words, 0),
        ));
    }
    if parameter.is_read_only {
        return Ok((parameter.name.clone(), vec![from.address], Space::Device));
    }
    let (copy, size) = (private_copy(entry, parameter)?, parameter.ty.size());
    entry.write_block(
        &copy,
        &Source::Memory { from, may_overlap: false },
        &size.to_string(),
        Some(size),
    )?;
    Ok((parameter.name.clone(), vec![copy.address], Space::Private))
}

fn in_variables(entry: &mut Entry<'_>, parameter: &Parameter, scalars: Vec<String>) -> Argument {
    let scalars = scalars.iter().map(|scalar| entry.temporary("let", scalar)).collect();
    (parameter.name.clone(), scalars, Space::Device)
}

fn private_copy(entry: &mut Entry<'_>, parameter: &Parameter) -> Result<Pointer> {
    let address =
        entry.allocate_private(parameter.ty.size().next_multiple_of(4), parameter.align)?;
    Ok(Pointer { address, spaces: vec![Space::Private], align: 4, is_volatile: false })
}
