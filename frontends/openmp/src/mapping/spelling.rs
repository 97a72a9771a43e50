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

fn split_last_brackets(text: &str) -> Option<(&str, &str)> {
    let (text, mut depth) = (text.strip_suffix(']')?, 0);
    let (opening, _) = text.rmatch_indices(['[', ']']).find(|&(_, bracket)| {
        depth += if bracket == "]" { 1 } else { -1 };
        depth < 0
    })?;
    Some((&text[..opening], &text[opening + 1..]))
}

fn axis(text: &str) -> Axis {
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
    match *parts {
        [index] => Axis::Subscript(number(index)),
        [_, length] => Axis::Section { length: number(length), step: Number::Absent },
        [_, length, step] => Axis::Section { length: number(length), step: number(step) },
        _ => Axis::Section { length: Number::Unknown, step: Number::Unknown },
    }
}

/// Whether C++'s `::` is at this place, between two names. `a[i::n]` is taken for that too.
fn is_scope(text: &str, at: usize) -> bool {
    let is_name =
        |text: &str| text.starts_with(|first: char| first.is_alphabetic() || first == '_');
    let before = text[..at].rsplit(|it: char| !it.is_alphanumeric() && it != '_').next();
    text[at..].strip_prefix("::").is_some_and(is_name)
        && (before.is_some_and(is_name) || text[..at].ends_with('>'))
}

fn number(text: &str) -> Number {
    match text.trim_matches([' ', '(', ')']).trim_end_matches(['U', 'L']) {
        _ if text.trim().is_empty() => Number::Absent,
        digits => digits.parse().map_or(Number::Unknown, Number::Known),
    }
}
