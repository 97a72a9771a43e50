//! Aligns a kernel's `__int128` parameters to 16 bytes, as a C struct does. The back end would give
//! them 8, unless they are passed as memory with an alignment of its own.

use crate::import::text::Head;
use crate::ir;

pub fn align(module: &str) -> String {
    ir::items(module).map(|item| align_in_kernel(item).unwrap_or_else(|| item.into())).collect()
}

fn align_in_kernel(function: &str) -> Option<String> {
    let (line, body) = function.split_once('\n')?;
    let mut head = Head::parse(line).filter(|it| it.is_kernel() && line.contains("i128"))?;
    let places: Vec<_> =
        (0..head.parameters.len()).map(|at| format!("%offload.wide.{at}")).collect();
    let mut body = body.to_owned();
    for (parameter, place) in head.parameters.iter_mut().zip(&places) {
        let ["i128", .., name] = parameter.0[..] else { continue };
        // Unoptimised code only stores it, with C's alignment: `_BitInt(128)` has 8 on the host too.
        let store = format!("  store i128 {name}, ");
        let Some(at) = body.find(&store) else { continue };
        if body[at..].lines().next()?.contains(", align 16") {
            // A numbered name stays the parameter's, since the numbers must have no gaps.
            let load = format!("  {place} = load i128, ptr addrspace(4) {name}, align 16\n");
            body.replace_range(at..at + store.len(), &format!("{load}  store i128 {place}, "));
            parameter.0 = vec!["ptr addrspace(4) byref(i128) align 16", name];
        }
    }
    Some(format!("{}\n{body}", head.print()))
}
