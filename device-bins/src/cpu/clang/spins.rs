//! Lets a work-item that spins on memory give the others of its group a turn.
//!
//! A loop that reads an atomic or volatile value may go on until another work-item has written it.
//! Each round of such a loop gets a call that now and then suspends the work-item. The call also
//! marks the kernels that need stacks, unless lockstep proves that their loops wait for nobody.

use std::borrow::Cow;
use std::collections::HashSet;

use super::convergence::split;
use super::symbols::Symbols;
use crate::cpu::dialect::SPIN;
use crate::ir::{self, Flow, Token, reverse_postorder, spanned};

pub fn add_turns(module: &str) -> String {
    let symbols = Symbols::new(module);
    let listens_anywhere = symbols.may_use_anywhere(|name| symbols.listens(name));
    let listens = |line: &str, function: &str| match callee(line) {
        Some(Token::Global(name)) => symbols.may_call_listener(&name),
        Some(_) => listens_anywhere,
        None => reads_from_others(line, function),
    };
    let edit = |item| mark_loops(item, |line| listens(line, item));
    let text: String = ir::items(module).map(edit).collect();
    text + &format!("declare hidden void @{SPIN}() nounwind\n")
}

/// Whether a function has an instruction by which it may learn what others have done meanwhile.
pub fn has_listener(function: &str) -> bool {
    function.lines().any(|line| reads_from_others(line, function))
}

fn reads_from_others(line: &str, function: &str) -> bool {
    let Some((result, instruction)) = line.trim_start().split_once(" = ") else { return false };
    let starts = |words: &[&str]| words.iter().any(|word| instruction.starts_with(word));
    let is_whole = |(at, _)| function[at + result.len()..].starts_with([' ', ',', ')', '\n']);
    starts(&["load atomic ", "load volatile ", "cmpxchg "])
        || starts(&["atomicrmw "])
            && function.match_indices(result).filter(|&it| is_whole(it)).count() > 1
}

/// The function or pointer that a line calls.
fn callee(line: &str) -> Option<Token<'_>> {
    let tokens: Vec<_> = spanned(&line[line.find(" call ")?..]).collect();
    let pair = tokens.windows(2).find(|pair| {
        matches!(pair[0].0, Token::Global(_) | Token::Local(_))
            && pair[1].0 == Token::Mark('(')
            && pair[0].1.end == pair[1].1.start
    })?;
    Some(pair[0].0.clone())
}

fn mark_loops(function: &str, listens: impl Fn(&str) -> bool) -> Cow<'_, str> {
    if !function.starts_with("define ") || !function.lines().any(&listens) {
        return function.into();
    }
    let (mut blocks, successors) = split(function);
    let heads: HashSet<_> = match Flow::new(&successors) {
        Ok(Flow { loops, .. }) => {
            let all = blocks.iter().zip(loops);
            all.filter(|(lines, _)| lines.iter().any(|it| listens(it)))
                .flat_map(|it| it.1)
                .collect()
        }
        // A loop with several entries has no head, but it has a branch back.
        Err(_) => {
            let mut passed = HashSet::new();
            let back = |block: usize| {
                passed.insert(block);
                Vec::from_iter(successors[block].iter().copied().filter(|it| passed.contains(it)))
            };
            reverse_postorder(&successors).into_iter().flat_map(back).collect()
        }
    };
    for head in heads {
        let phis = blocks[head].iter().rposition(|line| line.contains(" = phi ")).unwrap_or(0);
        blocks[head].insert(phis + 1, format!("  call void @{SPIN}()\n"));
    }
    blocks.concat().concat().into()
}
