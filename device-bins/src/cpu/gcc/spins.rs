//! Lets a work-item that spins on memory give the others of its group a turn.
//!
//! Without IR, such loops are known by their words. A loop may wait if it names an atomic builtin,
//! something volatile, or a function that does. Taking a loop for one wrongly costs only speed.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::Language;
use crate::cpu::dialect::SPIN;
use crate::cpu::source::functions::Function;
use crate::cpu::source::tokens::Tokens;

/// The names, in any source, by which a work-item may learn what others have done meanwhile.
pub struct Listeners<'a>(HashSet<&'a str>);

impl<'a> Listeners<'a> {
    pub fn find(sources: &[(&Tokens<'a>, &[Function])]) -> Self {
        let mut this = Self(HashSet::from(["volatile"]));
        let mut bodies = Vec::new();
        for &(tokens, functions) in sources {
            for at in (0..tokens.len()).filter(|&at| !tokens.is_system(at)) {
                // A typedef passes it on to what is declared with that.
                if matches!(tokens.at(at), "volatile" | "_Atomic" | "atomic" | "atomic_ref")
                    || this.0.contains(tokens.at(at)) && tokens.is_word(at + 1)
                    || tokens.at(at).starts_with("atomic_") && tokens.is_word(at + 1)
                {
                    this.0.extend(declared(tokens, at));
                }
            }
            let own = functions.iter().filter(|it| !tokens.is_system(it.name));
            bodies
                .extend(own.filter_map(|it| Some((tokens, tokens.at(it.name), it.body.clone()?))));
        }
        while let Some(found) =
            bodies.iter().position(|(tokens, _, body)| this.any_in(tokens, body.clone()))
        {
            this.0.insert(bodies.swap_remove(found).1);
        }
        this
    }

    fn any_in(&self, tokens: &Tokens, range: Range<usize>) -> bool {
        range.map(|at| tokens.at(at)).any(|word| {
            let is_atomic = word.contains("__atomic_") || word.starts_with("__sync_");
            self.0.contains(word) || is_atomic && !word.contains("store") && !word.contains("fence")
        })
    }

    pub fn add_turns(&self, tokens: &mut Tokens, functions: &[Function], language: Language) {
        let definitions: HashSet<_> =
            functions.iter().filter_map(|it| Some(it.body.as_ref()?.start - 1)).collect();
        let turn = match language {
            Language::Cxx => {
                format!("if (!__builtin_is_constant_evaluated() && ({SPIN}(), 0)) {{}} else")
            }
            _ => format!("if ({SPIN}(), 0) {{}} else"),
        };
        let (mut labels, mut tails) = (HashMap::new(), HashSet::new());
        for at in 0..tokens.len() {
            let head = at + 2..tokens.partner(at + 1);
            // The statement that starts at `round` runs in each round.
            let (round, start, end) = match tokens.at(at) {
                "while" if tails.contains(&at) => continue,
                "for" if self.is_counted(tokens, head.clone()) => continue,
                "for" | "while" if tokens.at(at + 1) == "(" => {
                    (head.end + 1, at, statement_end(tokens, at))
                }
                "do" => {
                    let tail = statement_end(tokens, at + 1);
                    tails.insert(tail);
                    // builtins.h expands to compare-and-swap loops, which wait for nobody.
                    let is_retry = tokens.at(at + 1) == "__new";
                    if is_retry || matches!(tokens.at(tail + 2), "0" | "false") {
                        continue;
                    }
                    (at + 1, at, tokens.skip(tail + 1))
                }
                "goto" => match labels.get(tokens.at(at + 1)) {
                    Some(&label) => (at, label, at),
                    None => continue,
                },
                name => {
                    // Labels belong to their function.
                    if name == "{" && definitions.contains(&at) {
                        labels.clear();
                    }
                    labels.extend((tokens.at(at + 1) == ":").then_some((name, at)));
                    continue;
                }
            };
            if !tokens.is_system(at) && self.any_in(tokens, start..end) {
                tokens.insert_after(round - 1, &turn);
            }
        }
    }

    /// Whether the head of a `for` compares a counter with a limit, or goes through a range.
    fn is_counted(&self, tokens: &Tokens, head: Range<usize>) -> bool {
        let ends: Vec<_> =
            tokens.outermost(head.clone()).filter(|&at| tokens.at(at) == ";").collect();
        let [first, second] = ends[..] else { return true };
        let is_stepped =
            |at| tokens.is_word(at) && tokens.contains(second..head.end, &[tokens.at(at)]);
        (first..second).any(is_stepped)
            && tokens.contains(first..second, &["<", "<=", ">", ">="])
            && !self.any_in(tokens, second..head.end)
    }
}

/// The names that the declaration around a qualifier or type declares.
fn declared<'a>(tokens: &Tokens<'a>, from: usize) -> Vec<&'a str> {
    let (mut names, mut is_in_value) = (Vec::new(), false);
    for at in tokens.outermost(from + 1..tokens.len()) {
        match tokens.at(at) {
            ";" | ")" | "}" => break,
            // The next parameter has a type of its own.
            "," if !matches!(tokens.at(at + 2), "," | ";" | "=" | "[")
                && tokens.at(at + 1) != "*" =>
            {
                break;
            }
            "," => is_in_value = false,
            "=" => is_in_value = true,
            "{" if tokens.before(at) == ")" => break,
            name if tokens.is_word(at) && !is_in_value => {
                let ends = matches!(tokens.at(at + 1), ";" | "," | ")" | "=" | "[" | "{");
                names.extend(ends.then_some(name));
            }
            _ => {}
        }
    }
    names
}

/// The index after the statement that starts at `at`.
fn statement_end(tokens: &Tokens, at: usize) -> usize {
    match tokens.at(at) {
        "{" => tokens.skip(at),
        "for" | "while" | "switch" => statement_end(tokens, tokens.skip(at + 1)),
        "do" => tokens.skip(statement_end(tokens, at + 1) + 1) + 1,
        "if" => {
            let head = at + 1 + usize::from(tokens.at(at + 1) == "constexpr");
            let end = statement_end(tokens, tokens.skip(head));
            if tokens.at(end) == "else" { statement_end(tokens, end + 1) } else { end }
        }
        _ => {
            let mut rest = tokens.outermost(at..tokens.len());
            rest.find(|&at| matches!(tokens.at(at), ";" | "}")).map_or(tokens.len(), |at| at + 1)
        }
    }
}
