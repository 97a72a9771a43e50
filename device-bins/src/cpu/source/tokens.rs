//! Preprocessed C or C++ as tokens that can be edited without moving any to another line.

use std::collections::HashMap;
use std::ops::Range;

/// `>>` is missing because it may close two lists of template arguments.
const OPERATORS: [&str; 22] = [
    "<<=", ">>=", "...", "::", "->", "++", "--", "<<", "<=", ">=", "==", "!=", "&&", "||", "+=",
    "-=", "*=", "/=", "%=", "&=", "|=", "^=",
];

/// Words whose parentheses hold no declarator.
const WITH_OPERAND: [&str; 20] = [
    "__offload_bounds_mark",
    "__attribute__",
    "__attribute",
    "__declspec",
    "alignas",
    "_Alignas",
    "_Atomic",
    "_BitInt",
    "decltype",
    "__decltype",
    "typeof",
    "__typeof",
    "__typeof__",
    "typeof_unqual",
    "noexcept",
    "requires",
    "sizeof",
    "asm",
    "__asm",
    "__asm__",
];

/// A source that cannot be rewritten, in the style of a compiler's diagnostic.
pub struct Refusal(pub String);

#[derive(Clone, Default)]
struct Edit {
    before: String,
    replacement: Option<String>,
    after: String,
}

/// The text holds one `char` for each byte of the source, so that any encoding passes through.
#[derive(Clone)]
pub struct Tokens<'a> {
    text: &'a str,
    spans: Vec<Range<usize>>,
    /// For a bracket, the index of its partner. For any other token, its own.
    partners: Vec<usize>,
    edits: HashMap<usize, Edit>,
    /// Where each line starts, and which lines are markers.
    lines: Vec<usize>,
    markers: Vec<usize>,
}

pub fn widen(bytes: &[u8]) -> String {
    bytes.iter().map(|&byte| char::from(byte)).collect()
}

pub fn narrow(text: &str) -> Vec<u8> {
    text.chars().map(|char| char as u8).collect()
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self, Refusal> {
        Self::pair(text).ok_or(Refusal("the source's brackets do not match".into()))
    }

    fn pair(text: &'a str) -> Option<Self> {
        let spans = split(text);
        let mut partners: Vec<_> = (0..spans.len()).collect();
        let mut open = Vec::new();
        for (index, span) in spans.iter().enumerate() {
            match &text[span.clone()] {
                "(" => open.push((index, ")")),
                "[" => open.push((index, "]")),
                "{" => open.push((index, "}")),
                close @ (")" | "]" | "}") => {
                    partners.swap(open.pop().filter(|opened| opened.1 == close)?.0, index);
                }
                _ => {}
            }
        }
        let breaks = text.match_indices('\n').map(|(offset, _)| offset + 1);
        let lines: Vec<_> = [0].into_iter().chain(breaks).collect();
        let markers =
            (0..lines.len()).filter(|&line| text[lines[line]..].starts_with("# ")).collect();
        open.is_empty().then_some(Self {
            text,
            spans,
            partners,
            edits: HashMap::new(),
            lines,
            markers,
        })
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// A token as it was written, or nothing beyond either end.
    pub fn at(&self, index: usize) -> &'a str {
        self.spans.get(index).map_or("", |span| &self.text[span.clone()])
    }

    pub fn before(&self, index: usize) -> &'a str {
        self.at(index.wrapping_sub(1))
    }

    pub fn is_word(&self, index: usize) -> bool {
        let token = self.at(index);
        token.bytes().all(is_word_byte) && token.starts_with(|first: char| !first.is_ascii_digit())
    }

    pub fn partner(&self, index: usize) -> usize {
        self.partners.get(index).copied().unwrap_or(index)
    }

    /// The index after this token, or after the brackets that it opens.
    pub fn skip(&self, index: usize) -> usize {
        self.partner(index).max(index) + 1
    }

    /// The index after an attribute, `decltype(...)` or the like, if one starts here.
    pub fn skip_specifier(&self, index: usize) -> Option<usize> {
        match (self.at(index), self.at(index + 1)) {
            ("[", "[") => Some(self.skip(index)),
            (word, "(") if WITH_OPERAND.contains(&word) => Some(self.skip(index + 1)),
            _ => None,
        }
    }

    /// The index after a list of template parameters or arguments, if one starts here.
    pub fn skip_angles(&self, mut index: usize) -> Option<usize> {
        let mut depth = 0;
        (self.at(index) == "<").then_some(())?;
        loop {
            match self.at(index) {
                "<" => depth += 1,
                ">" if depth == 1 => return Some(index + 1),
                ">" => depth -= 1,
                ";" | ")" | "]" | "}" | "" => return None,
                _ => {}
            }
            index = self.skip(index);
        }
    }

    /// The indices in a range that are not within brackets.
    pub fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&index| Some(self.skip(index)))
            .take_while(move |&index| index < range.end)
    }

    pub fn contains(&self, mut range: Range<usize>, wanted: &[&str]) -> bool {
        range.any(|index| wanted.contains(&self.at(index)))
    }

    pub fn replace(&mut self, index: usize, text: impl Into<String>) {
        self.edits.entry(index).or_default().replacement = Some(text.into());
    }

    /// A later insertion ends up further from the token, so later wrappers enclose earlier ones.
    pub fn insert_before(&mut self, index: usize, text: &str) {
        self.edits.entry(index).or_default().before.insert_str(0, &format!(" {text} "));
    }

    pub fn insert_after(&mut self, index: usize, text: &str) {
        self.edits.entry(index).or_default().after += &format!(" {text} ");
    }

    /// Some tokens on one line, with replacements but without insertions.
    pub fn copy(&self, range: Range<usize>) -> String {
        let mut text = String::new();
        for index in range {
            if self.is_spaced(index) {
                text.push(' ');
            }
            let replacement = self.edits.get(&index).and_then(|edit| edit.replacement.as_deref());
            text += replacement.unwrap_or(self.at(index));
        }
        text
    }

    /// The whole source with its edits.
    pub fn render(&self) -> String {
        let mut edits: Vec<_> = self.edits.iter().collect();
        edits.sort_unstable_by_key(|edit| edit.0);
        let (mut text, mut done) = (String::new(), 0);
        for (&index, Edit { before, replacement, after }) in edits {
            let token = replacement.as_deref().unwrap_or(self.at(index));
            text.extend([&self.text[done..self.spans[index].start], before, token, after]);
            done = self.spans[index].end;
        }
        text + &self.text[done..]
    }

    fn is_spaced(&self, index: usize) -> bool {
        !self.gap(index).is_empty()
    }

    fn gap(&self, index: usize) -> &'a str {
        let start = index.checked_sub(1).map_or(0, |previous| self.spans[previous].end);
        &self.text[start..self.spans[index].start]
    }

    /// The source without its edits, and with blank lines for some pragmas.
    pub fn without_pragmas(&self, is_dropped: impl Fn(&str) -> bool) -> String {
        let mut text = String::with_capacity(self.text.len());
        for index in 0..self.len() {
            for line in self.gap(index).split_inclusive('\n') {
                let pragma = line.trim().strip_prefix("#pragma");
                text += if pragma.is_some_and(&is_dropped) { "\n" } else { line };
            }
            text += self.at(index);
        }
        text + &self.text[self.spans.last().map_or(0, |span| span.end)..]
    }

    /// A token's file as a string literal spells it, its line, and the flags of the last marker.
    fn place(&self, index: usize) -> Option<(&'a str, usize, &'a str)> {
        let offset = self.spans.get(index).map_or(self.text.len(), |span| span.start);
        let line = self.lines.partition_point(|&start| start <= offset) - 1;
        let marker = *self.markers[..self.markers.partition_point(|&at| at < line)].last()?;
        let (number, rest) =
            self.text[self.lines[marker] + 2..self.lines[marker + 1]].split_once(" \"")?;
        let (file, flags) = rest.rsplit_once('"')?;
        Some((file, number.parse::<usize>().ok()? + line - marker - 1, flags))
    }

    pub fn is_system(&self, index: usize) -> bool {
        self.place(index).is_some_and(|(_, _, flags)| flags.contains('3'))
    }

    pub fn refuse(&self, index: usize, reason: &str) -> Refusal {
        let place = self.place(index).map(|(file, line, _)| format!("{file}:{line}: "));
        let text = narrow(&format!("{}error: {reason}", place.unwrap_or_default()));
        Refusal(String::from_utf8_lossy(&text).into_owned())
    }
}

/// A backslash starts a universal character name.
fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'\\' | 0x80..)
}

/// Leaves out white space, line markers and pragmas.
fn split(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut start = 0;
    while let Some(&first) = text.as_bytes().get(start) {
        let rest = &text[start..];
        let length = match first {
            b'#' => rest.find('\n').unwrap_or(rest.len()),
            b'"' | b'\'' => quoted(rest),
            b'0'..=b'9' => number(rest.as_bytes()),
            _ if is_word_byte(first) => word(rest),
            _ => {
                OPERATORS.iter().find(|&operator| rest.starts_with(operator)).map_or(1, |o| o.len())
            }
        };
        if first != b'#' && first > b' ' {
            spans.push(start..start + length);
        }
        start += length;
    }
    spans
}

fn quoted(text: &str) -> usize {
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((index, byte)) = bytes.next() {
        if byte == b'\\' {
            bytes.next();
        } else if byte == text.as_bytes()[0] || byte == b'\n' {
            return index + 1;
        }
    }
    text.len()
}

fn number(text: &[u8]) -> usize {
    let goes_on = |&index: &usize| match text[index] {
        b'+' | b'-' => b"eEpP".contains(&text[index - 1]),
        b'\'' => text.get(index + 1).is_some_and(u8::is_ascii_alphanumeric),
        byte => byte == b'.' || is_word_byte(byte),
    };
    1 + (1..text.len()).take_while(goes_on).count()
}

/// A word, or the raw string that it starts.
fn word(text: &str) -> usize {
    let length = text.bytes().take_while(|&byte| is_word_byte(byte)).count();
    let raw_string = || {
        ["R", "LR", "uR", "UR", "u8R"].contains(&&text[..length]).then_some(())?;
        let end = format!("){}\"", text[length..].strip_prefix('"')?.split_once('(')?.0);
        Some(text.find(&end)? + end.len())
    };
    raw_string().unwrap_or(length)
}
