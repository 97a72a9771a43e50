//! Gives failing asserts their way to the launch's `AssertSink`.
//!
//! The contract with the CUDA plugin: in a module that defines [`ASSERT_SYMBOL`], every kernel
//! takes the 16-byte sink as an extra, last parameter. A module with no live assert has neither.
//!
//! C cannot name that parameter, so `__offload_assert_sink.h` reads it with a made-up instruction,
//! [`MARKER`], which is replaced here. A kernel loads the parameter itself. Other functions cannot,
//! so a kernel that may call one that asserts first copies the sink to shared memory. Every
//! work-item stores the same value and reads after its own store, so no barrier is needed.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use offload_cuda_image::ASSERT_SYMBOL;
use offload_plugin_sdk::assert_log::AssertSink;

use super::listing::{Function, Listing, lines, words};

const SINK_BYTES: usize = size_of::<AssertSink>();
/// `MARKER %rd1, 8;` loads the sink's eight bytes at offset 8.
const MARKER: &str = "__offload_read_sink";
const RELAY: &str = "__offload_assert_relay";

pub(super) fn connect(listing: &Listing) -> String {
    let asserting = |function: &Function| words(listing.body(function)).any(|word| word == MARKER);
    if !listing.functions.iter().any(asserting) {
        return listing.text.to_owned();
    }
    let relayed = need_relay(listing);

    let mut declarations = format!(".visible .global .align 4 .u32 {ASSERT_SYMBOL} = 1;\n");
    if !relayed.is_empty() {
        declarations += &format!(".shared .align 8 .b8 {RELAY}[{SINK_BYTES}];\n");
    }
    let first = listing.functions[0].start;
    let mut edits = vec![(first..first, declarations)];

    for function in &listing.functions {
        let sink = format!("{}_param_assert_sink", function.name);
        if function.is_kernel {
            edits.push(append_parameter(listing.text, function, &sink));
        }
        let Some(body) = &function.body else { continue };
        if function.is_kernel && relayed.contains(function.name) {
            let at = first_statement(listing.text, body);
            edits.push((at..at, copy_to_relay(&sink)));
        }
        let (space, source) =
            if function.is_kernel { ("param", &*sink) } else { ("shared", RELAY) };
        for (at, line) in lines(&listing.text[..body.end], body.start) {
            if let [MARKER, register, offset] = words(line).collect::<Vec<_>>()[..] {
                let load = format!("\tld.{space}.b64 \t{register}, [{source}+{offset}];\n");
                edits.push((at..at + line.len(), load));
            }
        }
    }

    let mut ptx = String::new();
    let mut copied = 0;
    for (range, replacement) in edits {
        ptx += &listing.text[copied..range.start];
        ptx += &replacement;
        copied = range.end;
    }
    ptx + &listing.text[copied..]
}

/// The functions that read the relay, and all that may call them, kernels included.
fn need_relay<'a>(listing: &Listing<'a>) -> HashSet<&'a str> {
    /// Stands in a body that calls through a pointer, which may lead anywhere.
    const INDIRECT_CALL: &str = "callprototype";

    let mut users: HashMap<&str, Vec<&Function>> = HashMap::new();
    for function in &listing.functions {
        for word in words(listing.body(function)).collect::<HashSet<_>>() {
            users.entry(word).or_default().push(function);
        }
    }
    let users_of = |word| users.get(word).into_iter().flatten().copied();

    let mut pending: Vec<_> = users_of(MARKER).filter(|function| !function.is_kernel).collect();
    if !pending.is_empty() {
        pending.extend(users_of(INDIRECT_CALL));
    }
    let mut found = HashSet::new();
    while let Some(function) = pending.pop() {
        if found.insert(function.name) {
            pending.extend(users_of(function.name));
            pending.extend(listing.aliases_of(function.name).flat_map(users_of));
        }
    }
    found
}

fn append_parameter(text: &str, kernel: &Function, sink: &str) -> (Range<usize>, String) {
    let existing = text[kernel.parameters.clone()].trim_end();
    let comma = if existing.is_empty() { "" } else { "," };
    let tail = kernel.parameters.start + existing.len()..kernel.parameters.end;
    (tail, format!("{comma}\n\t.param .align 8 .b8 {sink}[{SINK_BYTES}]\n"))
}

/// The start of the first line after the declarations that open a body.
fn first_statement(text: &str, body: &Range<usize>) -> usize {
    let is_declaration = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('.');
    lines(&text[..body.end], body.start)
        .find(|(_, line)| !is_declaration(line))
        .map_or(body.end, |(at, _)| at)
}

fn copy_to_relay(sink: &str) -> String {
    let copy = |offset| {
        format!(
            "\tld.param.b64 \t%sink, [{sink}+{offset}];\n\
             \tst.shared.b64 \t[{RELAY}+{offset}], %sink;\n"
        )
    };
    format!("\t{{\n\t.reg .b64 \t%sink;\n{}{}\t}}\n", copy(0), copy(8))
}
