//! Makes `__gpu_lane_mask` tell which lanes took the same path.
//!
//! Lanes run one after another, so they have to be told where to wait for each other. A lane's place
//! is the list of its return addresses, and the scheduler resumes those at the lowest place together.
//! In unoptimised code, addresses rise along every path but for the jumps back in loops. So a lane
//! also waits at the head of a loop, with the loop's end for its place.

use std::collections::{HashMap, HashSet};

use crate::cpu::compiler::Family;
use crate::cpu::dialect::LANE_MASK;

/// The compiler calls this in each block, which leaves places where registers are free for a call.
const HOOK: &str = "__sanitizer_cov_trace_pc";

pub fn flags(family: Family) -> [&'static str; 4] {
    let hooks = match family {
        Family::Gcc => "-fsanitize-coverage=trace-pc",
        _ => "-fsanitize-coverage=bb,no-prune,trace-pc",
    };
    ["-O0", "-fno-omit-frame-pointer", "-D__OFFLOAD_TRACKS_PLACES=1", hooks]
}

/// Keeps the hooks at the heads of the loops that may ask for the mask, and removes the others.
pub fn mark_loops(files: &mut [String]) {
    let asking: HashSet<String> = functions_that_ask(files).into_iter().map(String::from).collect();
    for file in files {
        let lines: Vec<_> = file.lines().collect();
        // The line of each loop's label, and that of the last jump back to it.
        let (mut labels, mut loops, mut function) = (HashMap::new(), HashMap::new(), "");
        for (number, line) in lines.iter().enumerate() {
            labels.extend(label(line).filter(|it| it.starts_with(".L")).map(|it| (it, number)));
            let head = operand(line, "j").and_then(|target| labels.get(target));
            function = function_label(line).unwrap_or(function);
            // The loops of entry.h are no work-item's own.
            let is_own = !(function.contains("__offload_") && function.contains("_runs_"));
            loops.extend(head.filter(|_| is_own).map(|&head| (head, number)));
        }
        let asks = |line: &&str| {
            operand(line, "call").is_some_and(|it| it.starts_with('*') || asking.contains(it))
        };
        loops.retain(|&head, end| lines[head..*end].iter().any(asks));

        let ends: HashSet<_> = loops.values().collect();
        let (mut text, mut awaited) = (String::new(), None);
        for (number, line) in lines.iter().enumerate() {
            awaited = awaited.max(loops.get(&number));
            if operand(line, "call") != Some(HOOK) {
                text.extend([line, "\n"]);
            } else if let Some(end) = awaited.take() {
                text +=
                    &format!("\tleaq\t.Lloop_end{end}(%rip), %rdi\n\tcall\t__offload_next_round\n");
            }
            if ends.contains(&number) {
                text += &format!(".Lloop_end{number}:\n");
            }
        }
        *file = text;
    }
}

fn functions_that_ask(files: &[String]) -> HashSet<&str> {
    let mut callers = HashMap::<_, Vec<_>>::new();
    let mut function = "";
    for line in files.iter().flat_map(|file| file.lines()) {
        function = function_label(line).unwrap_or(function);
        if let Some(callee) = operand(line, "call") {
            callers
                .entry(if callee.starts_with('*') { LANE_MASK } else { callee })
                .or_default()
                .push(function);
        }
        // Constructors and destructors have several names.
        if let Some((alias, real)) =
            line.trim().strip_prefix(".set").and_then(|it| it.split_once(','))
        {
            callers.entry(real.trim()).or_default().push(alias.trim());
        }
    }
    let (mut found, mut pending) = (HashSet::from([LANE_MASK]), vec![LANE_MASK]);
    while let Some(name) = pending.pop() {
        pending.extend(
            callers.get(name).into_iter().flatten().filter(|&&caller| found.insert(caller)),
        );
    }
    found
}

fn function_label(line: &str) -> Option<&str> {
    label(line).filter(|name| !name.starts_with(".L"))
}

fn label(line: &str) -> Option<&str> {
    line.strip_suffix(':').filter(|name| !name.contains(char::is_whitespace))
}

/// The target of an instruction whose name starts so.
fn operand<'a>(line: &'a str, instruction: &str) -> Option<&'a str> {
    let mut words = line.strip_prefix('\t')?.split_whitespace();
    words.next().filter(|name| name.starts_with(instruction))?;
    words.next()?.split('@').next()
}
