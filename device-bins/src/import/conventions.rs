//! Refuses what a back end would crash on, or would silently give another meaning.

use std::collections::HashSet;

use super::text::{self, Head};
use crate::Target;
use crate::front::symbols::Symbol;
use crate::target::TargetKind;

/// Generic, global and shared memory have these numbers on every GPU.
const ADDRESS_SPACES: [&str; 3] = ["0", "1", "3"];

/// What follows `llvm.` in the names of one architecture's intrinsics.
const ARCHITECTURES: [&str; 11] =
    ["aarch64", "amdgcn", "arm", "dx", "nvvm", "ppc", "r600", "riscv", "spv", "wasm", "x86"];

const KERNEL_PARAMETERS: [&str; 10] =
    ["i1", "i8", "i16", "i32", "i64", "half", "float", "double", "ptr", "ptr addrspace(1)"];

const ZEROS: [&str; 7] =
    ["undef", "poison", "zeroinitializer", "0", "0.000000e+00", "false", "null"];

type Checked = Result<(), String>;

/// The error is a sentence about the module.
pub(super) fn check(module: &str, target: Target, is_native: bool) -> Checked {
    let heads = || module.lines().filter_map(Head::parse);
    let kernels: HashSet<_> = heads().filter(Head::is_kernel).map(|it| it.symbol.name).collect();
    let mut owner = "the module".to_owned();
    for line in module.lines() {
        let symbol = Symbol::parse(line);
        if let Some(symbol) = &symbol {
            owner = format!("@{}", symbol.name);
        } else if line == "}" {
            owner = "the module".into();
        }
        let checked = match (Head::parse(line), symbol) {
            (Some(head), _) => check_function(&head, target, is_native),
            (None, Some(variable)) => check_variable(&variable, line),
            (None, None) => check_calls(line, &kernels),
        };
        checked
            .and_then(
                |()| if is_native { check_processor(line, target) } else { check_portable(line) },
            )
            .map_err(|cause| format!("{owner} {cause}"))?;
    }
    Ok(())
}

fn check_function(head: &Head, target: Target, is_native: bool) -> Checked {
    if !head.symbol.is_defined {
        return check_intrinsic(head.symbol.name, target);
    }
    check_name(&head.symbol)?;
    if head.after.contains(&"personality") {
        return Err("handles exceptions, which kernels do not have".into());
    } else if head.is_kernel() && head.symbol.is_local() {
        return Err("is a kernel with local linkage, which no launch could name".into());
    } else if is_native {
        return Ok(());
    } else if head.is_variadic() {
        return Err("is variadic, and each device has its own kind of va_list".into());
    }
    let mut types = head.parameters.iter().map(text::Parameter::ty);
    match types.find(|ty| head.is_kernel() && !KERNEL_PARAMETERS.contains(&&**ty)) {
        Some(ty) => Err(format!(
            "has a parameter of type {ty}; a kernel takes scalars of up to 64 bits, pointers to \
             global memory, and anything else as `ptr byval(TYPE)`"
        )),
        None => Ok(()),
    }
}

fn check_intrinsic(name: &str, target: Target) -> Checked {
    let own = match target.0 {
        TargetKind::Nvidia(_) => "nvvm",
        TargetKind::Amd(_) => "amdgcn",
        TargetKind::Cpu | TargetKind::Vulkan => "",
    };
    match name.strip_prefix("llvm.").and_then(|rest| rest.split('.').next()) {
        Some(architecture) if architecture != own && ARCHITECTURES.contains(&architecture) => {
            Err(format!(
                "is an intrinsic that {target} lacks; the dialect's functions, such as \
                 @__gpu_thread_id_x, work on every target"
            ))
        }
        _ => Ok(()),
    }
}

/// PTX has no way to spell any other name.
fn check_name(symbol: &Symbol) -> Checked {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$');
    let is_identifier =
        symbol.name.chars().all(is_plain) && !symbol.name.starts_with(|c: char| c.is_numeric());
    if is_identifier || symbol.is_local() || symbol.name.starts_with("llvm.") {
        return Ok(());
    }
    Err("is exported, so its name has to be an identifier of C; rename it or make it internal"
        .into())
}

fn check_variable(variable: &Symbol, line: &str) -> Checked {
    check_name(variable)?;
    let words = text::words(text::items(line)[0]);
    if words.iter().any(|word| word.starts_with("thread_local")) {
        return Err("is thread_local, which devices do not have".into());
    }
    let is_zero = words.last().is_some_and(|value| ZEROS.contains(value));
    if variable.has("addrspace(3)") && variable.is_defined && !is_zero {
        return Err("is in shared memory, which cannot have an initial value; give it undef".into());
    }
    Ok(())
}

fn check_calls(line: &str, kernels: &HashSet<&str>) -> Checked {
    let callees = text::globals(line).into_iter().filter(|name| line[name.end..].starts_with('('));
    match callees.map(|name| &line[name]).find(|name| kernels.contains(name)) {
        Some(kernel) => Err(format!("calls the kernel @{kernel}, which only a launch can start")),
        None => Ok(()),
    }
}

fn check_portable(line: &str) -> Checked {
    const NATIVE: &str = "only in IR whose triple is that of the GPU being built for";
    let code = text::masked(line);
    let mut spaces = code.split("addrspace(").skip(1).filter_map(|rest| rest.split(')').next());
    if let Some(space) = spaces.find(|space| !ADDRESS_SPACES.contains(space)) {
        return Err(format!(
            "uses address space {space}; spaces other than 0, 1 (global) and 3 (shared) work {NATIVE}"
        ));
    } else if code.contains(" asm ") {
        return Err(format!("has inline assembly, which works {NATIVE}"));
    }
    Ok(())
}

/// A function's own attribute would win over the target, and put foreign code in the image.
fn check_processor(line: &str, target: Target) -> Checked {
    let attributes = line.strip_prefix("attributes #").unwrap_or_default();
    let named = attributes.split_once(r#""target-cpu"=""#).and_then(|(_, it)| it.split('"').next());
    match (target.0, named) {
        (TargetKind::Amd(gfx), Some(named)) if named != gfx.processor() => {
            Err(format!("was made for {named}, not for {}", gfx.processor()))
        }
        _ => Ok(()),
    }
}
