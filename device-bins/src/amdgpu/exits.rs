//! Makes `__gpu_exit` end one work-item. The instruction ends a whole wavefront, and a single lane
//! can only return from its kernel. So all that leads to an exit is inlined, and the exit becomes a
//! return. One that is reached through recursion or a pointer is refused.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::Error;
use crate::front::Front;
use crate::front::symbols::{self, Symbol, split_name};
use crate::gpu::marks::with_attributes;
use crate::import::text::globals;

const EXIT: &str = "__offload_end_item";
/// The launch has failed anyway, and inlining this would cost every kernel that asserts.
const ASSERT: &str = "__offload_assert_fail";

pub fn lower(front: &Front, mut module: String) -> Result<String, Error> {
    let exiting = functions_that_exit(&module);
    // The first is the exit itself, and the second the header's function around it.
    if exiting.len() > 2 {
        let inlined = |line: &str| match callee(line) {
            Some(name) if name != EXIT && exiting.contains(name) && line.contains(" #") => {
                with_attributes(line, ["alwaysinline".into()]) + "\n"
            }
            _ => format!("{line}\n"),
        };
        module =
            front.optimize(&module.lines().map(inlined).collect::<String>(), &["-O0".into()])?;
    }

    if let Some(name) = exit_out_of_line(&module) {
        return Err(front.job.failed(format!(
            "{}: '{name}' may call __gpu_exit, but is recursive or called through a pointer; there an \
             AMD GPU can only end a whole wavefront, so return to the kernel and exit in that",
            front.job.name()
        )));
    }

    let (mut text, mut is_in_kernel) = (String::new(), false);
    for (number, line) in module.lines().enumerate() {
        match Symbol::parse(line) {
            Some(symbol) if symbol.name == EXIT => continue,
            Some(symbol) => is_in_kernel = symbol.has("amdgpu_kernel"),
            None => {}
        }
        text += &match callee(line) {
            Some(EXIT) if is_in_kernel => format!("  ret void\noffload.exited.{number}:\n"),
            Some(EXIT) => line.replacen(EXIT, "llvm.amdgcn.endpgm", 1) + "\n",
            _ => format!("{line}\n"),
        };
    }
    Ok(text)
}

/// A function that may exit, and that is still called from a kernel or has its address taken.
fn exit_out_of_line(module: &str) -> Option<&str> {
    let (exiting, mut is_in_kernel) = (functions_that_exit(module), false);
    let kernels = symbols::of(module).filter(|it| it.has("amdgpu_kernel"));
    let kernels: HashSet<_> = kernels.map(|it| it.name).collect();
    let is_helper = |name: &str| name != EXIT && exiting.contains(name) && !kernels.contains(name);
    module.lines().find_map(|line| {
        let symbol = Symbol::parse(line);
        is_in_kernel = symbol.as_ref().map_or(is_in_kernel, |it| kernels.contains(it.name));
        // These lists keep functions, or name constructors, which run as one work-item.
        if symbol.as_ref().is_some_and(|it| it.name.starts_with("llvm.")) {
            return None;
        }
        let is_live = |at: &Range<usize>| match line[at.end..].starts_with('(') {
            true => is_in_kernel,
            false => !line.starts_with('!'),
        };
        globals(line).into_iter().filter(is_live).map(|at| &line[at]).find(|name| is_helper(name))
    })
}

fn functions_that_exit(module: &str) -> HashSet<&str> {
    let (mut callers, mut function) = (HashMap::<_, Vec<_>>::new(), "");
    for line in module.lines() {
        function = Symbol::parse(line).map_or(function, |symbol| symbol.name);
        if let Some(callee) = callee(line).filter(|_| !function.starts_with(ASSERT)) {
            callers.entry(callee).or_default().push(function);
        }
    }
    let (mut found, mut unvisited) = (HashSet::new(), vec![EXIT]);
    while let Some(function) = unvisited.pop() {
        if found.insert(function) {
            unvisited.extend(callers.remove(function).into_iter().flatten());
        }
    }
    found
}

fn callee(line: &str) -> Option<&str> {
    let (start, rest) = line.split_once(" @")?;
    let (name, rest) = split_name(rest)?;
    (line.starts_with("  ") && start.contains(" call ") && rest.starts_with('(')).then_some(name)
}
