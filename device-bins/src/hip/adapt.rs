//! Makes of clang's IR for HIP's device side a module that follows the conventions for LLVM IR.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::{Purpose, arithmetic, volatile};
use crate::front::symbols::Symbol;
use crate::import::text::{self, Head};
use crate::target::TargetKind;
use crate::{Target, gpu, ir};

/// They list what the host may look up, and what the source has marked as used.
const LISTS: [&str; 2] = ["llvm.compiler.used", "llvm.used"];

/// The symbol of `warpSize` for Vulkan.
const LANES: &str = "__hip_lanes";

/// The error is a whole sentence.
pub(super) fn adapt(module: &str, target: Target, purpose: Purpose) -> Result<String, String> {
    let module = with_final_names(module);
    let items: Vec<_> = ir::items(&module).filter(|item| !item.starts_with('$')).collect();
    let is_list = |item: &&&str| symbol_of(item).is_some_and(|it| LISTS.contains(&it.name));
    let listed: HashSet<_> = items.iter().filter(is_list).flat_map(|item| names_in(item)).collect();
    let is_root = |item: &str, symbol: &Symbol| {
        let is_offered = symbol.is_defined && !symbol.is_local() && !symbol.has("linkonce_odr");
        match Head::parse(first_line(item)) {
            Some(head) => is_offered && (head.is_kernel() || purpose.is_relocatable),
            None => {
                (is_offered || listed.contains(symbol.name)) && !is_needless(symbol.name, purpose)
            }
        }
    };
    let live = reached(&items, is_root);

    let is_shared = |symbol: Symbol| symbol.has("addrspace(3)") && live.contains(symbol.name);
    let lanes_may_part = matches!(target.0, TargetKind::Cpu | TargetKind::Nvidia(_))
        && (purpose.is_relocatable || items.iter().filter_map(|it| symbol_of(it)).any(is_shared));

    let (mut adapted, mut has_meetings) = (String::with_capacity(module.len()), false);
    for item in items {
        let Some(symbol) = symbol_of(item) else {
            adapted += &fit_attributes(item, target);
            continue;
        };
        if !live.contains(symbol.name) {
            continue;
        }
        if symbol.name == LANES {
            adapted += "declare i32 @__gpu_num_lanes() nounwind willreturn memory(none)\n";
            continue;
        }
        let (line, body) = item.split_at(first_line(item).len());
        if !purpose.is_relocatable {
            check_defined(&symbol, line)?;
        }
        adapted += &match Head::parse(line) {
            Some(head) => fit_function(head, purpose),
            None => fit_variable(line, &symbol, listed.contains(symbol.name)),
        };
        let mut body = with_own_lanes(body);
        if lanes_may_part && let Some(changed) = volatile::with_meetings(&body) {
            (body, has_meetings) = (changed.into(), true);
        }
        adapted += &match target.0 {
            TargetKind::Cpu | TargetKind::Vulkan => arithmetic::as_on_gpus(&body).into(),
            TargetKind::Nvidia(_) | TargetKind::Amd(_) => body,
        };
    }
    let is_missing = |(name, _): &(&str, &str)| has_meetings && !live.contains(name);
    adapted.extend(volatile::NEEDED.into_iter().filter(is_missing).map(|it| it.1));
    let adapted = without_dots(&adapted);
    Ok(match target.0 {
        // Constant memory is like any other there.
        TargetKind::Cpu | TargetKind::Vulkan => {
            text::replace(&adapted, " addrspace(4)", " addrspace(1)")
        }
        TargetKind::Nvidia(_) | TargetKind::Amd(_) => adapted,
    })
}

/// With `-fgpu-rdc`, clang renames a static variable once host code has named it. Kernels that came
/// earlier in the source are left with a declaration under the first name.
fn with_final_names(module: &str) -> Cow<'_, str> {
    let variables = module.lines().filter(|line| line.starts_with('@'));
    let renamed: HashMap<_, _> = variables
        .filter_map(Symbol::parse)
        .filter_map(|symbol| Some((symbol.name.split_once(".static.")?.0, symbol.name)))
        .collect();
    if renamed.is_empty() {
        return module.into();
    }
    let is_stale = |item: &&str| symbol_of(item).is_some_and(|it| renamed.contains_key(it.name));
    let kept: String = ir::items(module).filter(|item| !is_stale(item)).collect();
    let rename = |at: Range<usize>| Some((at.clone(), renamed.get(&kept[at])?.to_string()));
    text::splice(&kept, text::globals(&kept).into_iter().filter_map(rename)).into()
}

fn first_line(item: &str) -> &str {
    item.lines().next().unwrap_or_default()
}

fn symbol_of(item: &str) -> Option<Symbol<'_>> {
    Symbol::parse(first_line(item))
}

fn names_in(item: &str) -> impl Iterator<Item = &str> {
    let lines = item.lines().filter(|line| line.contains('@'));
    lines.flat_map(|line| text::globals(line).into_iter().map(move |name| &line[name]))
}

/// The marks for ROCm's linker, and the initial value of a managed variable if the host has it.
fn is_needless(name: &str, purpose: Purpose) -> bool {
    LISTS.contains(&name)
        || name.starts_with("__hip_cuid_")
        || name == "__clang_gpu_used_external"
        || name.ends_with(".managed") && !purpose.is_module
}

/// Headers define much that a source never uses, and that some target may be unable to build.
fn reached<'a>(items: &[&'a str], is_root: impl Fn(&str, &Symbol) -> bool) -> HashSet<&'a str> {
    let (mut definitions, mut pending) = (HashMap::new(), Vec::new());
    for &item in items {
        match symbol_of(item) {
            Some(symbol) => {
                pending.extend(is_root(item, &symbol).then_some(symbol.name));
                definitions.insert(symbol.name, item);
            }
            None if item.starts_with('!') => pending.extend(names_in(item)),
            None => {}
        }
    }
    let mut live = HashSet::new();
    while let Some(name) = pending.pop() {
        if live.insert(name) {
            pending.extend(definitions.get(name).into_iter().flat_map(|item| names_in(item)));
        }
    }
    live
}

/// A function with a name of C may be the dialect's, which is for the next step to tell.
fn check_defined(symbol: &Symbol, line: &str) -> Result<(), String> {
    let is_own = match line.starts_with('@') {
        true => !symbol.has("addrspace(3)") && !symbol.name.starts_with("__"),
        false => symbol.name.starts_with("_Z"),
    };
    if symbol.is_defined || !is_own {
        return Ok(());
    }
    Err(format!(
        "device code uses '{}', which this source does not define; if another one does, build \
         and link both with -fgpu-rdc",
        symbol.name
    ))
}

/// LLVM inlines only between functions that agree on most of these, and the CPU's entries have none.
fn fit_attributes(item: &str, target: Target) -> Cow<'_, str> {
    const FOR_A_GPU: [&str; 3] = [r#""no-builtin"#, r#""denormal-fp-math"#, r#""frame-pointer""#];
    if target != Target::HOST || !item.starts_with("attributes #") {
        return item.into();
    }
    let words = item.split(' ').filter(|word| !FOR_A_GPU.iter().any(|it| word.starts_with(it)));
    words.collect::<Vec<_>>().join(" ").into()
}

fn fit_function(mut head: Head, purpose: Purpose) -> String {
    head.after.retain(|word| !word.starts_with("comdat"));
    if purpose.is_relocatable { head.print() } else { gpu::make_private(&head.print()) }
}

fn fit_variable(line: &str, symbol: &Symbol, is_listed: bool) -> String {
    let mut parts = text::items(line);
    parts.retain(|part| !part.starts_with("comdat"));
    if !symbol.is_defined && symbol.has("addrspace(3)") {
        // Programs declare dynamic shared memory as bytes, and keep any type there.
        let is_small =
            |part: &&mut &str| matches!(**part, "align 1" | "align 2" | "align 4" | "align 8");
        parts.iter_mut().filter(is_small).for_each(|part| *part = "align 16");
    }
    // The host writes `__constant__` variables.
    let (from, to) = (" externally_initialized constant ", " externally_initialized global ");
    let line = text::replace(&parts.join(", "), from, to);
    if is_listed { text::replace(&line, " linkonce_odr ", " weak_odr ") } else { line }
}

/// Gives a function's body a local variable in place of `warpSize`, where that is no constant.
fn with_own_lanes(body: &str) -> Cow<'_, str> {
    if !body.contains(LANES) {
        return body.into();
    }
    let mut body = body.to_owned();
    for space in [1, 4] {
        let global = format!("addrspacecast (ptr addrspace({space}) @{LANES} to ptr)");
        body = text::replace(&body, &global, "%hip.lanes");
    }
    // The first instruction may follow a label.
    let start = body.find("\n  ").unwrap_or(0);
    let place = first_place(&body);
    let own = format!(
        "\n  %hip.lanes = alloca i32\n  %hip.count = call i32 @__gpu_num_lanes(){place}\n  \
         store i32 %hip.count, ptr %hip.lanes"
    );
    body.insert_str(start, &own);
    body.into()
}

/// The first place in the source that some instructions name, if they have debug information. A
/// call that may be inlined then needs one.
pub(super) fn first_place(instructions: &str) -> String {
    instructions.split_once(", !dbg !").map_or(String::new(), |(_, rest)| {
        format!(", !dbg !{}", rest.split([',', '\n']).next().unwrap_or_default())
    })
}

/// clang exports initial values, and with `-fgpu-rdc` static names, in a way that PTX cannot spell.
/// The runtime library makes the same change to the names that it is told.
fn without_dots(module: &str) -> String {
    let has_dot =
        |name: &&str| [".static.", ".intern.", ".managed"].iter().any(|it| name.contains(it));
    let names = text::globals(module).into_iter();
    let rename = |at: Range<usize>| {
        Some(&module[at.clone()])
            .filter(has_dot)
            .map(|name| (at, name.replace(".managed", "__hip_managed").replace('.', "_")))
    };
    text::splice(module, names.filter_map(rename))
}
