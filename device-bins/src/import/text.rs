//! Reads and edits IR as LLVM prints it, without being misled by strings or comments.

use std::ops::Range;

use crate::front::symbols::Symbol;

pub(crate) const KERNEL_CONVENTIONS: [&str; 3] = ["spir_kernel", "ptx_kernel", "amdgpu_kernel"];

/// The text with the insides of its strings and comments blotted out, at the same offsets.
pub(crate) fn masked(text: &str) -> String {
    let mut closer = None;
    let mask = |byte: u8| {
        match (closer, byte) {
            (None, b'"') => closer = Some(b'"'),
            (None, b';') => closer = Some(b'\n'),
            (Some(end), _) if byte == end => closer = None,
            (None, ..0x80) => {}
            _ => return '_',
        }
        byte as char
    };
    text.bytes().map(mask).collect()
}

/// Puts new text in place of each range. The ranges are in order.
pub(crate) fn splice<T: AsRef<str>>(
    text: &str,
    edits: impl IntoIterator<Item = (Range<usize>, T)>,
) -> String {
    let (mut output, mut copied) = (String::with_capacity(text.len()), 0);
    for (range, replacement) in edits {
        output.extend([&text[copied..range.start], replacement.as_ref()]);
        copied = range.end;
    }
    output + &text[copied..]
}

pub(crate) fn replace(text: &str, from: &str, to: &str) -> String {
    splice(text, masked(text).match_indices(from).map(|(at, _)| (at..at + from.len(), to)))
}

/// Where the text names a function or variable, without the `@`.
pub(crate) fn globals(text: &str) -> Vec<Range<usize>> {
    let code = masked(text);
    let is_end = |c: char| !(c.is_ascii_alphanumeric() || "-$._\"".contains(c));
    let name = |(at, _)| at + 1..code[at + 1..].find(is_end).map_or(code.len(), |n| at + 1 + n);
    code.match_indices('@').map(name).collect()
}

/// Splits at each `separator` outside brackets, up to a bracket that closes none. Also gives what
/// is left from there.
fn split_list(text: &str, separator: char) -> (Vec<&str>, &str) {
    let (mut parts, mut start, mut end, mut depth) = (Vec::new(), 0, text.len(), 0);
    for (at, letter) in masked(text).char_indices() {
        match letter {
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' if depth > 0 => depth -= 1,
            ')' | ']' | '}' | '>' | ';' => {
                end = at;
                break;
            }
            _ if letter == separator && depth == 0 => {
                parts.push(text[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.push(text[start..end].trim());
    parts.retain(|part| !part.is_empty());
    (parts, &text[end..])
}

/// A type such as `{ i32, float }` or an attribute such as `byval([2 x i8])` is one word.
pub(crate) fn words(text: &str) -> Vec<&str> {
    split_list(text, ' ').0
}

pub(crate) fn items(text: &str) -> Vec<&str> {
    split_list(text, ',').0
}

/// The first line of a function's definition or declaration.
pub(crate) struct Head<'a> {
    pub symbol: Symbol<'a>,
    /// From `define` or `declare` to the type of the result.
    pub before: Vec<&'a str>,
    pub parameters: Vec<Parameter<'a>>,
    /// What follows the parameters, up to the brace.
    pub after: Vec<&'a str>,
}

/// Its type, its attributes and, in a definition, its name.
pub(crate) struct Parameter<'a>(pub Vec<&'a str>);

impl<'a> Head<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let symbol = Symbol::parse(line).filter(|_| !line.starts_with('@'))?;
        let (before, rest) = line.split_once('@')?;
        let (parameters, after) = split_list(rest.get(symbol.name.len() + 1..)?, ',');
        Some(Self {
            symbol,
            before: words(before),
            parameters: parameters.into_iter().map(|it| Parameter(words(it))).collect(),
            after: words(after.get(1..)?.trim_end().trim_end_matches('{')),
        })
    }

    pub fn is_kernel(&self) -> bool {
        self.before.iter().any(|word| KERNEL_CONVENTIONS.contains(word))
    }

    pub fn is_variadic(&self) -> bool {
        self.parameters.last().is_some_and(|last| last.0 == ["..."])
    }

    pub fn result(&self) -> String {
        let length = if self.before.last().is_some_and(is_space) { 2 } else { 1 };
        self.before[self.before.len() - length..].join(" ")
    }

    /// What a caller has to agree with, such as `i32 (ptr, float)`.
    pub fn signature(&self) -> String {
        let passed = |it: &Parameter| it.ty() + if it.byval().is_some() { " byval" } else { "" };
        let parameters: Vec<_> = self.parameters.iter().map(passed).collect();
        let kind = if self.is_kernel() { "a kernel " } else { "" };
        format!("{kind}{} ({})", self.result(), parameters.join(", "))
    }

    pub fn add_attributes(&mut self, attributes: &'a str) {
        let is_earlier = |word: &&&str| word.ends_with("unnamed_addr") || is_space(word);
        self.after.insert(self.after.iter().take_while(is_earlier).count(), attributes);
    }

    /// The line, without its end.
    pub fn print(&self) -> String {
        let parameters: Vec<_> = self.parameters.iter().map(|it| it.0.join(" ")).collect();
        let (before, after) = (self.before.join(" "), self.after.join(" "));
        let brace = if self.symbol.is_defined { " {" } else { "" };
        format!("{before} @{}({}) {after}{brace}", self.symbol.name, parameters.join(", "))
    }
}

impl<'a> Parameter<'a> {
    pub fn ty(&self) -> String {
        self.0[..if self.0.get(1).is_some_and(is_space) { 2 } else { 1 }].join(" ")
    }

    /// The type of what is passed by value.
    pub fn byval(&self) -> Option<&'a str> {
        self.0.iter().find_map(|word| word.strip_prefix("byval(")?.strip_suffix(')'))
    }

    pub fn align(&self) -> Option<&'a str> {
        self.0.iter().skip_while(|word| **word != "align").nth(1).copied()
    }
}

fn is_space(word: &&str) -> bool {
    word.starts_with("addrspace(")
}

/// An expression for the bytes that a type takes.
pub(crate) fn size_of(ty: &str) -> String {
    format!("ptrtoint (ptr getelementptr ({ty}, ptr null, i32 1) to i64)")
}
