//! Gives the CPU and Vulkan the behaviour of AMD's and NVIDIA's instructions in two cases that C++
//! leaves undefined and kernels count on: a division by zero goes on, and a conversion to an
//! integer clamps.

use std::fmt::Write;

/// `body` is that of a function, before any optimisation.
pub(super) fn as_on_gpus(body: &str) -> String {
    let mut changed = String::with_capacity(body.len());
    for (number, line) in body.split_inclusive('\n').enumerate() {
        let own = format!("%hip.{number}");
        let words: Vec<_> = line.split([' ', ',', '\n']).filter(|it| !it.is_empty()).collect();
        match words[..] {
            [result, "=", op @ ("sdiv" | "udiv" | "srem" | "urem"), ty, a, b, ..]
                if ty.starts_with('i') && b.starts_with('%') =>
            {
                let _ = write!(
                    changed,
                    "  {own}.zero = icmp eq {ty} {b}, 0\n  \
                       {own} = select i1 {own}.zero, {ty} 1, {ty} {b}\n  \
                       {result} = {op} {ty} {a}, {own}{}",
                    metadata(line)
                );
            }
            [
                result,
                "=",
                op @ ("fptosi" | "fptoui"),
                from @ ("float" | "double"),
                x,
                "to",
                to @ ("i32" | "i64"),
                ..,
            ] => {
                let bits = if to == "i32" { 32 } else { 64 };
                let (least, end) = match op {
                    "fptosi" => (-1 << (bits - 1), 1_i128 << (bits - 1)),
                    _ => (0, 1 << bits),
                };
                // IR spells an integer with a sign, and either kind of float as a double's bits.
                let most = if op == "fptosi" { end - 1 } else { -1 };
                let [low, high] =
                    [least, end].map(|it| format!("0x{:016X}", (it as f64).to_bits()));
                // LLVM's own saturating conversion would take a vector apart.
                let _ = write!(
                    changed,
                    "  {own} = {op} {from} {x} to {to}\n  \
                       {own}.low = fcmp olt {from} {x}, {low}\n  \
                       {own}.high = fcmp oge {from} {x}, {high}\n  \
                       {own}.nan = fcmp uno {from} {x}, {x}\n  \
                       {own}.raised = select i1 {own}.low, {to} {least}, {to} {own}\n  \
                       {own}.clamped = select i1 {own}.high, {to} {most}, {to} {own}.raised\n  \
                       {result} = select i1 {own}.nan, {to} 0, {to} {own}.clamped{}",
                    metadata(line)
                );
            }
            _ => changed += line,
        }
    }
    changed
}

/// What follows an instruction's operands, with the end of the line.
fn metadata(line: &str) -> &str {
    line.find(", !").map_or("\n", |at| &line[at..])
}
