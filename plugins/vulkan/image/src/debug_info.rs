//! Source-level debug information that refers ahead, as that of a type which points to itself does.
//!
//! It needs an extension that only recent drivers have. It is non-semantic, which means that a module
//! does the same without it, so it is taken out.

use std::collections::HashSet;

use rspirv::spirv::Op;

use crate::module::{HEADER_WORDS, instructions, is};

const RELAXED: &str = "SPV_KHR_relaxed_extended_instruction\0";
const NON_SEMANTIC: &str = "SPV_KHR_non_semantic_info\0";

/// The instructions' lengths are sound.
pub fn drop_if_relaxed(words: &mut Vec<u32>) {
    if !instructions(words).any(|it| declares(it, RELAXED)) {
        return;
    }
    let is_set = |it: &&[u32]| is(it, Op::ExtInstImport) && has_text(it, 2, "NonSemantic.");
    let sets: HashSet<_> = instructions(words).filter(is_set).map(|it| it[1]).collect();
    let is_of_set = |it: &[u32]| {
        (is(it, Op::ExtInst) || is(it, Op::ExtInstWithForwardRefsKHR))
            && it.get(3).is_some_and(|set| sets.contains(set))
    };
    let results = instructions(words).filter(|it| is_of_set(it)).map(|it| it[2]);
    let ids: HashSet<_> = results.chain(sets.iter().copied()).collect();
    let is_dropped = |it: &[u32]| {
        let is_about_id = [Op::ExtInstImport, Op::Name, Op::Decorate].iter().any(|&op| is(it, op));
        is_of_set(it)
            || is_about_id && it.get(1).is_some_and(|id| ids.contains(id))
            || declares(it, RELAXED)
            || declares(it, NON_SEMANTIC)
    };

    let (mut from, mut to) = (HEADER_WORDS, HEADER_WORDS);
    while let Some(first) = words.get(from) {
        let instruction = from..from + (first >> 16) as usize;
        from = instruction.end;
        if !is_dropped(&words[instruction.clone()]) {
            words.copy_within(instruction.clone(), to);
            to += instruction.len();
        }
    }
    words.truncate(to);
}

fn declares(instruction: &[u32], extension: &str) -> bool {
    is(instruction, Op::Extension) && has_text(instruction, 1, extension)
}

/// Whether the text at this word starts with `start`.
fn has_text(instruction: &[u32], word: usize, start: &str) -> bool {
    let bytes = instruction.iter().skip(word).flat_map(|word| word.to_le_bytes());
    bytes.take(start.len()).eq(start.bytes())
}
