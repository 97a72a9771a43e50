//! What portable IR needs on AMD GPUs, where the stack has an address space of its own.

use super::text::{self, Head, Parameter};

pub(super) fn fit(module: &str) -> String {
    let mut output = String::new();
    let mut allocas = 0;
    for line in module.lines() {
        let code = text::masked(line);
        output += &match (Head::parse(line), code.find(" = alloca ")) {
            (Some(head), _) if head.symbol.is_defined && passes_by_value(&head) => wrap(&head),
            (None, Some(at)) => {
                allocas += 1;
                let mut items = text::items(&line[at + " = ".len()..]);
                items.retain(|item| !item.starts_with('!'));
                private(line[..at].trim(), &items.join(", "), allocas)
            }
            // These take an alloca itself, and no cast of one.
            (None, _) if code.contains(" @llvm.lifetime.") => continue,
            _ if code.contains(" byval(") => by_reference(line, &code),
            _ => line.into(),
        };
        output.push('\n');
    }
    output
        + "declare void @llvm.memcpy.offload.p0(ptr, ptr, i64, i1)\n\
              declare void @llvm.memcpy.offload.p4(ptr, ptr addrspace(4), i64, i1)\n"
}

fn passes_by_value(head: &Head) -> bool {
    head.parameters.iter().any(|parameter| parameter.byval().is_some())
}

/// Defines `name` as a generic pointer to what `alloca` allocates.
fn private(name: &str, alloca: &str, number: usize) -> String {
    format!(
        "  %__offload_private{number} = {alloca}, addrspace(5)\n  \
         {name} = addrspacecast ptr addrspace(5) %__offload_private{number} to ptr"
    )
}

/// The callee makes the copy, so a call passes a plain pointer, which may be into its own frame.
fn by_reference(line: &str, code: &str) -> String {
    let attribute =
        |(at, _)| (at..at + 1 + text::words(&line[at..])[0].trim_end_matches(',').len(), "");
    let line = text::splice(line, code.match_indices(" byval(").map(attribute));
    text::replace(&text::replace(&line, " tail call ", " call "), " musttail call ", " call ")
}

/// Gives a function that copies the `byval` parameters and calls the body, and then the body's new
/// first line. A kernel finds them in constant memory.
fn wrap(head: &Head) -> String {
    let (mut outer, mut inner, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
    let mut copies = String::new();
    for (number, parameter) in head.parameters.iter().enumerate() {
        let Parameter(words) = parameter;
        let (name, described) = words.split_last().expect("a parameter has a type and a name");
        inner.push(format!("{} {name}", parameter.ty()));
        arguments.push(format!("{} %value{number}", parameter.ty()));
        let Some(ty) = parameter.byval() else {
            outer.push(format!("{} %value{number}", described.join(" ")));
            continue;
        };
        let align = parameter.align().map_or(String::new(), |align| format!(" align {align}"));
        let (pointer, space, passing) = match head.is_kernel() {
            true => ("ptr addrspace(4)", 4, format!(" byref({ty})")),
            false => ("ptr", 0, String::new()),
        };
        outer.push(format!("{pointer}{passing}{align} %given{number}"));
        let alloca = format!("alloca {ty}{}{align}", if align.is_empty() { "" } else { "," });
        copies += &private(&format!("%value{number}"), &alloca, number);
        copies += &format!(
            "\n  call void @llvm.memcpy.offload.p{space}(ptr %value{number}, {pointer} %given{number}, \
             i64 {}, i1 false)\n",
            text::size_of(ty)
        );
    }

    // Debug information describes the body, and the rest describes the symbol.
    let mut after = head.after.clone();
    let debug = after.iter().position(|word| *word == "!dbg");
    let debug =
        debug.map_or(String::new(), |at| after.drain(at..at + 2).collect::<Vec<_>>().join(" "));
    let attributes = after.iter().find(|word| word.starts_with('#')).unwrap_or(&"");
    let (name, result) = (head.symbol.name, head.result());
    let body = format!("@\"__offload_body.{}\"", name.trim_matches('"'));
    let (assignment, returned) =
        if result == "void" { ("", "") } else { ("%result = ", " %result") };
    format!(
        "{} @{name}({}) {} {{\n{copies}  {assignment}call {result} {body}({}) alwaysinline\n  \
         ret {result}{returned}\n}}\n\
         define internal {result} {body}({}) convergent nounwind {attributes} {debug} {{",
        head.before.join(" "),
        outer.join(", "),
        after.join(" "),
        arguments.join(", "),
        inner.join(", "),
    )
}
