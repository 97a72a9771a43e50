//! Gives `__gpu_local` its meaning. A variable in shared memory becomes `__thread`, which the
//! device turns into one copy for each running group; a pointer to it is an ordinary pointer.

use std::collections::HashSet;

use super::tokens::{Refusal, Tokens};
use crate::Language;

const MARK: &str = "__offload_local_mark";

pub fn rewrite(tokens: &mut Tokens, language: Language) -> Result<(), Refusal> {
    // Typedefs of a type in shared memory act like the mark.
    let mut marks = HashSet::from([MARK]);
    let mut brackets = Vec::new();
    let mut rewritten = None;
    for index in 0..tokens.len() {
        let token = tokens.at(index);
        match token {
            "(" | "[" | "{" => brackets.push(token),
            ")" | "]" | "}" => drop(brackets.pop()),
            "thread_local" | "_Thread_local" | "__thread"
                if !tokens.is_system(index) || is_macro(tokens, index) =>
            {
                let reason = "a work-item cannot have thread-local variables; use a local variable, \
                              or __gpu_local for one that its group shares";
                return Err(tokens.refuse(index, reason));
            }
            MARK => tokens.replace(index, ""),
            "loader_uninitialized" | "__loader_uninitialized__" => drop_attribute(tokens, index),
            _ => {}
        }
        if !marks.contains(token) || matches!(brackets.last(), Some(&("(" | "["))) {
            continue;
        }
        let Some(names) = qualified_names(tokens, index)? else { continue };
        let start = declaration_start(tokens, index);
        let specifiers = || tokens.outermost(start..names[0].max(index));
        let find =
            |words: &[&str]| specifiers().filter(|&at| words.contains(&tokens.at(at))).last();
        if let Some(using) = find(&["using"]) {
            marks.insert(tokens.at(using + 1));
        } else if find(&["typedef"]).is_some() {
            marks.extend(names.iter().map(|&name| tokens.at(name)));
        } else if names[0] > index && rewritten.replace(start) != Some(start) {
            // Only `thread_local` admits a constructor. A declaration with it costs a call at each use.
            let is_declared =
                find(&["extern"]).is_some_and(|at| !tokens.at(at + 1).starts_with('"'));
            let keyword =
                if language == Language::Cxx && !is_declared { "thread_local" } else { "__thread" };
            match find(&["static", "extern"]) {
                Some(storage) if tokens.at(storage + 1).starts_with('"') => {
                    tokens.insert_before(first_specifier(tokens, storage + 2), keyword);
                }
                Some(storage) => tokens.insert_after(storage, keyword),
                None => tokens.insert_before(first_specifier(tokens, start), keyword),
            }
        }
    }
    Ok(())
}

/// gcc marks what `thread_local` of `<threads.h>` expands to as a system header's, but not the rest
/// of the declaration.
fn is_macro(tokens: &Tokens, index: usize) -> bool {
    let end = (index..tokens.len()).find(|&at| tokens.at(at) == ";");
    end.is_some_and(|end| !tokens.is_system(end))
}

/// Shared memory is never initialised anyway, and gcc does not know the attribute.
fn drop_attribute(tokens: &mut Tokens, index: usize) {
    let start = if tokens.before(index) == "::" { index.saturating_sub(2) } else { index };
    let opens = |at: usize| matches!((tokens.before(at), tokens.at(at)), ("[", "[") | ("(", "("));
    let list = (0..start).rev().find(|&at| tokens.partner(at) > index || tokens.at(at) == ";");
    if list.is_some_and(opens) {
        (start..=index).for_each(|at| tokens.replace(at, ""));
    }
}

/// The names that a declaration declares, if the mark applies to them and not to what they point to.
fn qualified_names(tokens: &Tokens, mark: usize) -> Result<Option<Vec<usize>>, Refusal> {
    let (mut objects, mut others) = (Vec::new(), 0);
    let (mut name, mut is_object, mut in_initializer) = (mark, true, false);
    let mut index = mark + 1;
    loop {
        let mut next = tokens.skip(index);
        match tokens.at(index) {
            token @ ("," | ";") => {
                if is_object {
                    objects.push(name);
                } else {
                    others += 1;
                }
                if token == ";" {
                    break;
                }
                // In `int *__gpu_local a, b` the mark is part of the first declarator only.
                (is_object, in_initializer) = (tokens.before(mark) != "*", false);
            }
            "" | "}" | ")" | "]" => return Ok(None),
            _ if in_initializer => {}
            ">" => return Ok(None),
            "=" => in_initializer = true,
            "{" if !is_object => return Ok(None),
            _ if tokens.skip_specifier(index).is_some() => {
                next = tokens.skip_specifier(index).unwrap_or(next);
            }
            "<" => next = tokens.skip_angles(index).unwrap_or(next),
            "*" | "&" | "&&" | "(" => is_object = false,
            _ if tokens.is_word(index) => name = index,
            _ => {}
        }
        index = next;
    }
    if others > 0 && !objects.is_empty() {
        let reason = "declare a variable in shared memory apart from pointers to shared memory";
        return Err(tokens.refuse(mark, reason));
    }
    Ok((others == 0).then_some(objects))
}

fn declaration_start(tokens: &Tokens, mut index: usize) -> usize {
    let defines_type = |close: usize| {
        let open = tokens.partner(close);
        tokens.contains(open.saturating_sub(2)..open, &["struct", "union", "class", "enum"])
    };
    loop {
        match tokens.before(index) {
            "" | ";" | "{" | ":" => return index,
            "}" if !defines_type(index - 1) => return index,
            _ => index = tokens.partner(index - 1).min(index - 1),
        }
    }
}

/// Steps over what has to come first in a declaration.
fn first_specifier(tokens: &Tokens, mut index: usize) -> usize {
    loop {
        match tokens.at(index) {
            "[" => index = tokens.skip(index),
            "alignas" => index = tokens.skip(index + 1),
            "template" => index = tokens.skip_angles(index + 1).unwrap_or(index + 1),
            _ => return index,
        }
    }
}
