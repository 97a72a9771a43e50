//! Lets a kernel be called like any function. LLVM does not, so callers get a copy that is no kernel.

use super::marks::Marked;
use crate::import::text::{self, Head, KERNEL_CONVENTIONS};

pub(super) fn redirect(module: String, marked: &Marked) -> Result<String, String> {
    let is_kernel = |head: &Head| {
        head.is_kernel() || marked.get(head.symbol.name).is_some_and(|marks| marks.is_plain_kernel)
    };
    let kernels: Vec<_> = module.lines().filter_map(Head::parse).filter(is_kernel).collect();
    let is_called = |head: &&Head| module.lines().any(|line| calls(line, head.symbol.name));
    let called: Vec<_> = kernels.iter().filter(is_called).map(|head| &head.symbol).collect();
    if let Some(absent) = called.iter().find(|symbol| !symbol.is_defined) {
        return Err(format!("kernel '{}' is called, so this source must define it", absent.name));
    }
    let copy_name = |number| format!("offload_called_kernel_{number}");

    let mut text = module.clone();
    for (number, kernel) in called.iter().enumerate() {
        let is_elsewhere =
            |line: &&str| Head::parse(line).is_none_or(|it| it.symbol.name != kernel.name);
        let mut lines = module.lines().skip_while(is_elsewhere);
        let Some(head) = lines.next().and_then(Head::parse) else { continue };
        let parameters: Vec<_> = head.parameters.iter().map(|it| it.0.join(" ")).collect();
        let (name, parameters) = (copy_name(number), parameters.join(", "));
        let attributes = head.after.iter().find(|word| word.starts_with('#')).unwrap_or(&"");
        text += &format!("\ndefine internal void @{name}({parameters}) {attributes} {{\n");
        text.extend(lines.take_while(|&line| line != "}").filter_map(without_debug_information));
        text += "}\n";
    }
    let redirected = |line: &str| match called.iter().position(|it| calls(line, it.name)) {
        None => format!("{line}\n"),
        Some(number) => {
            let line = line.replacen(
                &format!("@{}(", called[number].name),
                &format!("@{}(", copy_name(number)),
                1,
            );
            let conventions = KERNEL_CONVENTIONS.iter().chain(&["spir_func"]);
            conventions.fold(line, |line, it| text::replace(&line, &format!(" {it} "), " ")) + "\n"
        }
    };
    Ok(text.lines().map(redirected).collect())
}

fn calls(line: &str, name: &str) -> bool {
    let callee = line.strip_prefix("  ").and_then(|line| line.split_once(" void @"));
    callee.and_then(|(_, rest)| rest.strip_prefix(name)).is_some_and(|rest| rest.starts_with('('))
}

/// It belongs to the original alone.
fn without_debug_information(line: &str) -> Option<String> {
    if line.trim_start().starts_with("#dbg_") {
        return None;
    }
    let Some((before, place)) = line.split_once(", !dbg !") else {
        return Some(format!("{line}\n"));
    };
    Some([before, place.trim_start_matches(|c: char| c.is_ascii_digit()), "\n"].concat())
}
