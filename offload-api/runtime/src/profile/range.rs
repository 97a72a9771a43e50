//! The slices that a program adds to its threads' tracks.

use std::cell::RefCell;
use std::time::Instant;

use serde_json::{Map, Value as Json, json};

use super::file::Track;
use super::{Origin, with_file};

/// What a range passes on to the calls within it, beside its name.
const PLACE: [&str; 4] = ["function", "file", "line", "column"];

struct Range {
    name: String,
    details: String,
    place: Map<String, Json>,
    start: Instant,
}

thread_local! {
    static OPEN: RefCell<Vec<Range>> = const { RefCell::new(Vec::new()) };
}

/// Its place is that of the call under way.
pub fn push(name: &str, details: &str) {
    let call = Origin::current().add_to(json!({}));
    let place =
        PLACE.iter().filter_map(|&key| Some((key.into(), call.get(key)?.clone()))).collect();
    let range = Range { name: name.into(), details: details.into(), place, start: Instant::now() };
    // A thread that is ending has no more ranges.
    let _ = OPEN.try_with(|open| open.borrow_mut().push(range));
}

pub fn pop() {
    let Ok(Some(range)) = OPEN.try_with(|open| open.borrow_mut().pop()) else { return };
    let Range { name, details, place: mut facts, start } = range;
    facts.extend((!details.is_empty()).then(|| ("details".into(), details.into())));
    with_file(|file| file.add(Track::Thread, &name, [start, Instant::now()], facts.into()));
}

pub fn depth() -> usize {
    OPEN.try_with(|open| open.borrow().len()).unwrap_or(0)
}

/// Adds the innermost range to the facts of a call.
pub fn describe(call: &mut Json) {
    let _ = OPEN.try_with(|open| {
        let open = open.borrow();
        let Some(range) = open.last() else { return };
        call["range"] = range.name.as_str().into();
        if call.get("line").is_none() {
            range.place.iter().for_each(|(key, value)| call[key] = value.clone());
        }
    });
}
