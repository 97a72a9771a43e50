//! Reads the brackets at the end of an item's name, which clang prints with macros expanded.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Number {
    Absent,
    Known(usize),
    /// It is no literal.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Axis {
    Subscript(Number),
    Section { length: Number, step: Number },
}

/// The outermost comes first.
pub fn axes(mut name: &str) -> Vec<Axis> {
    let mut axes = Vec::new();
    while let Some((before, inside)) = split_last_brackets(name) {
        axes.insert(0, axis(inside));
        name = before;
    }
    axes
}

/// Whether the brackets follow an address that is computed, as in `(p + 1)[0:4:2]`.
pub fn has_computed_base(mut name: &str) -> bool {
    while let Some((before, _)) = split_last_brackets(name) {
        name = before;
    }
    name.ends_with(')') && [" + ", " - ", "&"].iter().any(|operator| name.contains(operator))
}

fn split_last_brackets(text: &str) -> Option<(&str, &str)> {
    let (text, mut depth) = (text.strip_suffix(']')?, 0);
    let (opening, _) = text.rmatch_indices(['[', ']']).find(|&(_, bracket)| {
        depth += if bracket == "]" { 1 } else { -1 };
        depth < 0
    })?;
    Some((&text[..opening], &text[opening + 1..]))
}

/// Splits an axis at its colons. `is_scope` tells whether C++'s `::` is at a place.
fn parts(text: &str, is_scope: fn(&str, usize) -> bool) -> Vec<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    let (mut depth, mut conditions, mut skipped) = (0, 0, 0);
    for (at, character) in text.char_indices() {
        match character {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            _ if depth > 0 || at < skipped => {}
            '?' => conditions += 1,
            ':' if is_scope(text, at) => skipped = at + 2,
            ':' if conditions > 0 => conditions -= 1,
            ':' => {
                parts.push(&text[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

fn axis(text: &str) -> Axis {
    let likely = parts(text, is_between_names);
    let has_other_scopes = likely.len() > 3 || text.contains("decltype");
    match *if has_other_scopes { parts(text, is_before_name) } else { likely } {
        [index] => Axis::Subscript(number(index)),
        [_, length] => Axis::Section { length: number(length), step: Number::Absent },
        [_, length, step] => Axis::Section { length: number(length), step: number(step) },
        _ => Axis::Section { length: Number::Unknown, step: Number::Unknown },
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

fn is_before_name(text: &str, at: usize) -> bool {
    text[at..].strip_prefix("::").is_some_and(is_name)
}

/// After an operator too. `a[i::n]` is taken for a scope.
fn is_between_names(text: &str, at: usize) -> bool {
    let before = text[..at].rsplit(|it: char| !it.is_alphanumeric() && it != '_').next();
    is_before_name(text, at) && (before.is_some_and(is_name) || text[..at].ends_with(['>', ' ']))
}

fn number(text: &str) -> Number {
    match text.trim_matches([' ', '(', ')']).trim_end_matches(['U', 'L']) {
        _ if text.trim().is_empty() => Number::Absent,
        digits => digits.parse().map_or(Number::Unknown, Number::Known),
    }
}
