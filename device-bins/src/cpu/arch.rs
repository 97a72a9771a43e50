//! Everything in the CPU build that depends on the architecture, beside include/cpu/offload/arch.h.

use std::collections::{BTreeSet, HashSet};

use crate::Options;

pub const NAME: &str = "x86_64";

/// An instruction set that images are built for.
pub struct Level {
    pub number: u8,
    pub flags: &'static [&'static str],
}

pub const LEVELS: [Level; 3] = [
    Level { number: 1, flags: &["-march=x86-64"] },
    Level { number: 3, flags: &["-march=x86-64-v3"] },
    Level { number: 4, flags: &["-march=x86-64-v4", "-mprefer-vector-width=512"] },
];

/// Those of [`LEVELS`] that the user wants.
pub fn levels(options: &Options) -> impl Iterator<Item = &'static Level> {
    LEVELS.iter().filter(|level| options.cpu.is_none_or(|cpu| cpu.level() == level.number))
}

/// Work-items switch stacks, which a shadow stack would forbid.
pub const FLAGS: [&str; 2] = ["-fcf-protection=none", "-ftls-model=local-exec"];

/// Whether the address that follows this code is the target of a call or a jump.
pub fn ends_in_branch(code: &[u8]) -> bool {
    matches!(code, [.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f] | [.., 0xff, 0x15 | 0x25])
}

/// Moves all thread-local variables to group memory, which starts at GS. Those that a program
/// only declares are its names for dynamic shared memory, and go together at the end of the last file.
pub fn use_group_memory(files: Vec<String>) -> Vec<String> {
    let (mut outputs, mut dynamic, mut exported) = (Vec::new(), BTreeSet::new(), HashSet::new());
    for assembly in &files {
        let mut output = String::with_capacity(assembly.len());
        let (mut used, mut defined, mut global) = (HashSet::new(), HashSet::new(), HashSet::new());
        for line in assembly.lines() {
            if !line.starts_with(char::is_whitespace) {
                defined.extend(line.split_once(':').map(|(label, _)| label));
            }
            let statement = line.trim_start();
            if statement.starts_with(".str") || statement.starts_with(".asci") {
                output += line;
            } else {
                let line = line.split(" # ").next().unwrap_or(line);
                if let [".globl" | ".weak", name] =
                    line.split_whitespace().take(2).collect::<Vec<_>>()[..]
                {
                    global.insert(name);
                }
                used.extend(symbols_before(line, "@tpoff").chain(symbols_before(line, "@TPOFF")));
                output += &move_to_gs(line);
            }
            output.push('\n');
        }
        dynamic.extend(used.difference(&defined).copied());
        exported.extend(defined.intersection(&global).copied());
        outputs.push(output);
    }
    if let Some(last) = outputs.last_mut() {
        *last += ".section .tbss.__offload_dynamic_shared, \"awT\", @nobits\n.balign 1024\n";
        for name in dynamic.into_iter().filter(|name| !exported.contains(name)) {
            *last += &format!(".globl {name}\n.hidden {name}\n{name}:\n");
        }
        *last += ".zero 1\n";
    }
    outputs
}

fn symbols_before<'a>(line: &'a str, suffix: &str) -> impl Iterator<Item = &'a str> {
    line.match_indices(suffix).filter_map(|(end, _)| {
        let symbol = line[..end].rsplit([' ', '\t', ':', ',', '+', '-', '(']).next()?;
        Some(symbol.trim_start_matches('$'))
    })
}

fn move_to_gs(line: &str) -> String {
    let line = line.replace("%fs:0,", "%gs:-8,").replace("%fs:", "%gs:");
    line.replace("@tpoff", "@dtpoff").replace("@TPOFF", "@dtpoff")
}
