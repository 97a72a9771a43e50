//! Makes of portable IR what C becomes on the CPU: one address space, thread-local variables for
//! shared memory, and for each kernel an outline and a function that takes a buffer of arguments.

use std::collections::HashMap;

use crate::cpu::outline;
use crate::front::symbols::{self, Symbol};
use crate::import;
use crate::import::text::{self, Head};
use crate::ir::{Module, Result, Types};

const SHARED: &str = "addrspace(3)";

/// `number` is the source's. The error is a whole sentence.
pub fn fit(module: &str, number: usize) -> Result<String> {
    let module = with_plain_shared_names(module, number);
    let types: String = module.split_inclusive('\n').filter(|it| it.starts_with('%')).collect();
    let (mut fitted, mut kernels) = (String::new(), String::new());
    let bounds = import::launch_bounds(&module);
    for line in module.lines() {
        fitted += &match (Head::parse(line), Symbol::parse(line)) {
            (Some(head), _) if head.symbol.is_defined => {
                let most_items = bounds.get(head.symbol.name).copied();
                fit_function(head, most_items, &types, &mut kernels)?
            }
            (Some(_), _) => text::replace(line, " spir_kernel ", " "),
            (None, Some(variable)) if variable.has(SHARED) => thread_local(line),
            _ => line.into(),
        };
        fitted.push('\n');
    }
    if !kernels.is_empty() {
        fitted += &format!("{kernels}declare void @{}(ptr)\n", outline::LINK);
    }
    let edits = [(" addrspace(1)", ""), (" addrspace(3)", ""), (" addrspacecast ", " bitcast ")];
    Ok(edits.iter().fold(fitted, |module, (from, to)| text::replace(&module, from, to)))
}

/// They are found by name in the assembly.
fn with_plain_shared_names(module: &str, number: usize) -> String {
    let own = symbols::of(module).filter(|it| it.has(SHARED) && it.is_local()).enumerate();
    let names: HashMap<_, _> =
        own.map(|(at, it)| (it.name, format!("__offload_shared{number}_{at}"))).collect();
    let uses = text::globals(module).into_iter();
    text::splice(module, uses.filter_map(|name| Some((name.clone(), names.get(&module[name])?))))
}

fn thread_local(line: &str) -> String {
    let (qualifiers, rest) = line.split_once(SHARED).expect("it is in shared memory");
    let words = text::words(qualifiers).into_iter().filter(|it| !it.ends_with("unnamed_addr"));
    let words: Vec<_> = words.map(|it| if it == "private" { "internal" } else { it }).collect();
    format!("{} thread_local(localexec){rest}", words.join(" "))
}

/// Gives a definition's new first line. A kernel becomes a private body, and adds to `kernels`.
fn fit_function(
    mut head: Head,
    most_items: Option<u32>,
    types: &str,
    kernels: &mut String,
) -> Result<String> {
    // Work-items may have small stacks, whose guard pages must not be stepped over.
    head.add_attributes(r#"uwtable "probe-stack"="inline-asm""#);
    if !head.is_kernel() {
        return Ok(head.print());
    }
    let name = head.symbol.name;
    *kernels +=
        &entry(&head, most_items, types).map_err(|cause| format!("kernel '{name}' {cause}"))?;
    head.before = vec!["define", "internal", "void"];
    head.after.retain(|word| !word.starts_with("comdat"));
    Ok(head.print().replacen('@', "@__offload_body.", 1))
}

/// What entry.h has around a kernel in C.
fn entry(kernel: &Head, most_items: Option<u32>, types: &str) -> Result<String> {
    let name = kernel.symbol.name;
    // The body may hold more than the reader of IR knows.
    let empty = format!("{types}{}\n  ret void\n}}\n", kernel.print());
    let layouts = Module::parse(&empty, Types::All)?.function(name)?.parameters;

    let (mut loads, mut arguments, mut places) = (String::new(), Vec::new(), Vec::new());
    let (mut end, mut alignment) = (0u64, 1);
    for (at, (parameter, layout)) in kernel.parameters.iter().zip(&layouts).enumerate() {
        let (ty, align, offset) =
            (parameter.ty(), layout.align, end.next_multiple_of(layout.align));
        (end, alignment) = (offset + layout.ty.size(), alignment.max(align));
        places.extend([offset, layout.ty.size()]);
        loads += &format!("  %at{at} = getelementptr i8, ptr %arguments, i64 {offset}\n");
        arguments.push(match parameter.byval() {
            Some(whole) => format!("ptr byval({whole}) align {align} %at{at}"),
            None => {
                loads += &format!("  %value{at} = load {ty}, ptr %at{at}, align {align}\n");
                format!("{ty} %value{at}")
            }
        });
    }
    // The definition's number matters only to gcc's builds.
    let words = [0, most_items.map_or(0, u64::from), alignment, layouts.len() as u64]
        .into_iter()
        .chain(places);
    let words: Vec<_> = words.map(|word| format!("i64 {word}")).collect();
    let array = format!("[{} x i64]", words.len());
    let (described, link) = (outline::VARIABLE, outline::LINK);
    let linkage = if kernel.symbol.is_sole_definition() { "" } else { "weak_odr" };
    Ok(format!(
        "@{described}.{name} = internal constant {{ ptr, {array} }} \
         {{ ptr @__offload_call.{name}, {array} [{}] }}
define internal void @__offload_call.{name}(ptr %arguments) convergent nounwind uwtable \
         \"probe-stack\"=\"inline-asm\" {{
{loads}  call void @__offload_body.{name}({}) alwaysinline
  ret void
}}
define {linkage} hidden void @{name}() nounwind {{
  call void @{link}(ptr @{described}.{name})
  ret void
}}
",
        words.join(", "),
        arguments.join(", "),
    ))
}
