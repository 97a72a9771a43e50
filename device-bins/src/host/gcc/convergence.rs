//! Makes `__gpu_lane_mask` tell which lanes took the same path.
//!
//! Lanes run one after another, so they have to be told where to wait for each other. Each call on
//! the way to `__gpu_lane_mask`, and the end of each loop around one, becomes a numbered place at
//! which a lane stops. The scheduler resumes the lanes at the lowest place together. Numbers rise
//! through a function, and a callee's are below its callers', so those are the lanes still inside a
//! branch, loop or call that the others have left.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::host::source::functions::Function;
use crate::host::source::tokens::Tokens;

const LANE_MASK: &str = "__gpu_lane_mask";

pub fn rewrite(tokens: &mut Tokens, functions: &[Function]) {
    let bodies: Vec<_> = functions
        .iter()
        .filter_map(|function| Some((tokens.at(function.name), function.body.clone()?)))
        .collect();
    let mut callers = HashMap::<_, Vec<_>>::new();
    for (caller, (_, body)) in bodies.iter().enumerate() {
        for (call, _) in calls(tokens, body.clone()) {
            callers.entry(tokens.at(call)).or_default().push(caller);
        }
    }

    // A depth-first walk up the callers finishes each function after all that call it.
    let (mut finished, mut seen) = (Vec::new(), HashSet::new());
    let callers_of = |name| callers.get(name).cloned().unwrap_or_default();
    let mut path = vec![(None, callers_of(LANE_MASK))];
    while let Some((function, unvisited)) = path.last_mut() {
        match unvisited.pop() {
            Some(caller) if seen.insert(caller) => {
                path.push((Some(caller), callers_of(bodies[caller].0)));
            }
            Some(_) => {}
            None => {
                finished.extend(*function);
                path.pop();
            }
        }
    }

    let names = finished.iter().map(|&function| bodies[function].0).chain([LANE_MASK]).collect();
    let mut place = 0;
    for &function in finished.iter().rev() {
        number_places(tokens, bodies[function].1.clone(), &names, &mut place);
    }
}

/// The name and the opening parenthesis of everything that looks like a call.
fn calls(tokens: &Tokens, range: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    range.filter(|&index| tokens.is_word(index)).filter_map(|name| {
        let open = tokens.skip_angles(name + 1).unwrap_or(name + 1);
        (tokens.at(open) == "(").then_some((name, open))
    })
}

fn number_places(tokens: &mut Tokens, body: Range<usize>, names: &HashSet<&str>, place: &mut u32) {
    let calls: HashMap<_, _> =
        calls(tokens, body.clone()).filter(|&(name, _)| names.contains(tokens.at(name))).collect();
    let mut loop_ends = HashSet::new();
    for index in body {
        let mut next_place = || {
            *place += 1;
            *place
        };
        if let Some(&open) = calls.get(&index) {
            if tokens.at(index) == LANE_MASK {
                tokens.replace(index, "__offload_converge");
                tokens.insert_after(open, &next_place().to_string());
            } else if let Some(start) = call_start(tokens, index) {
                tokens.insert_before(start, &format!("(__offload_converge({}),", next_place()));
                tokens.insert_after(tokens.partner(open), ")");
            }
        } else if loop_ends.contains(&index) {
            tokens.insert_before(index, &format!("__offload_converge({});", next_place()));
        } else if let Some(block) = loop_block(tokens, index)
            && block.clone().any(|inner| calls.contains_key(&inner))
        {
            loop_ends.insert(block.end);
        }
    }
}

/// Where a call starts, with its qualifiers or its object. `None` for a declaration, and for a
/// call through anything but plain names.
fn call_start(tokens: &Tokens, mut start: usize) -> Option<usize> {
    while matches!(tokens.before(start), "::" | "." | "->") {
        start = start.checked_sub(2).filter(|&start| tokens.is_word(start))?;
        (!matches!(tokens.at(start), "return" | "else")).then_some(())?;
    }
    let follows_type = tokens.is_word(start - 1) || matches!(tokens.before(start), ">" | "~");
    (!follows_type || matches!(tokens.before(start), "return" | "else" | "do")).then_some(start)
}

/// The inside of the braces of a loop that starts here.
fn loop_block(tokens: &Tokens, index: usize) -> Option<Range<usize>> {
    let open = match tokens.at(index) {
        "for" | "while" => tokens.skip(index + 1),
        "do" => index + 1,
        _ => return None,
    };
    (tokens.at(open) == "{").then(|| open + 1..tokens.partner(open))
}
