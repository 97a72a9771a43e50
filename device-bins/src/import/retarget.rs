//! Makes of a checked module what clang would have made for the target.

use super::amdgpu;
use super::text::{self, Head, KERNEL_CONVENTIONS};
use crate::target::TargetKind;
use crate::{Job, Optimization};

/// They describe another processor, or keep a function from being inlined and simplified.
const FOREIGN_ATTRIBUTES: [&str; 5] =
    [r#""target-cpu"="#, r#""target-features"="#, r#""tune-cpu"="#, "optnone", "ssp"];

pub(super) fn fit(job: &Job, module: &str, is_native: bool) -> String {
    let kernel = match job.target.0 {
        TargetKind::Nvidia(_) => "ptx_kernel",
        TargetKind::Amd(_) => "amdgpu_kernel",
        TargetKind::Cpu | TargetKind::Vulkan => "spir_kernel",
    };
    let fit_line = |line: &str| match Head::parse(line) {
        Some(head) => fit_head(head, kernel),
        None if line.starts_with('!') => fit_debug_information(job, line),
        None if is_native => line.into(),
        None if line.starts_with("attributes #") => fit_attributes(line),
        None => without_scope(line),
    };
    let module = text::replace(module, " spir_func ", " ");
    let module: String = module.lines().map(|line| fit_line(line) + "\n").collect();
    match job.target.0 {
        TargetKind::Amd(_) if !is_native => amdgpu::fit(&module),
        _ => module,
    }
}

fn fit_head<'a>(mut head: Head<'a>, kernel: &'a str) -> String {
    for word in head.before.iter_mut().filter(|word| KERNEL_CONVENTIONS.contains(word)) {
        *word = kernel;
    }
    // Any function may reach a barrier. LLVM takes the mark off those that do not.
    if head.symbol.is_defined {
        head.add_attributes("convergent nounwind");
    }
    head.print()
}

fn fit_attributes(line: &str) -> String {
    let Some((start, list)) = line.split_once('{') else { return line.into() };
    let mut attributes = text::words(list);
    attributes.retain(|it| !FOREIGN_ATTRIBUTES.iter().any(|foreign| it.starts_with(foreign)));
    // A group must not be empty.
    format!("{start}{{ nounwind {} }}", attributes.join(" "))
}

/// Each GPU has its own names for scopes. The default, the whole system, covers them all.
fn without_scope(line: &str) -> String {
    let code = text::masked(line);
    let scope = code.find(" syncscope(").and_then(|at| Some(at..at + code[at..].find(')')? + 1));
    text::splice(line, scope.map(|scope| (scope, "")))
}

/// As for C, the options decide how much of it there is.
fn fit_debug_information(job: &Job, line: &str) -> String {
    let kind = match (job.target.0, job.options.debug) {
        (TargetKind::Vulkan, _) | (_, false) => "NoDebug",
        (TargetKind::Nvidia(_), _) if job.options.optimization != Optimization::O0 => {
            "DebugDirectivesOnly"
        }
        _ => return line.into(),
    };
    ["FullDebug", "LineTablesOnly", "DebugDirectivesOnly"].iter().fold(
        line.into(),
        |line, given| {
            text::replace(
                &line,
                &format!("emissionKind: {given}"),
                &format!("emissionKind: {kind}"),
            )
        },
    )
}
