//! Splits a line of LLVM's IR into tokens.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    /// A keyword, a number or a piece of metadata.
    Word(&'a str),
    Local(String),
    Global(String),
    Text(Vec<u8>),
    Mark(char),
}

impl Token<'_> {
    pub fn global(&self) -> Option<&str> {
        if let Token::Global(name) = self { Some(name) } else { None }
    }
}

pub fn tokens(line: &str) -> Vec<Token<'_>> {
    spanned(line).map(|(token, _)| token).collect()
}

/// Each token, and where it is spelled.
pub fn spanned(line: &str) -> impl Iterator<Item = (Token<'_>, Range<usize>)> {
    let mut rest = line;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let start = line.len() - rest.len();
        let first = rest.chars().next().filter(|&first| first != ';')?;
        let token = match first {
            '"' => Token::Text(text(&mut rest)),
            '%' => Token::Local(name(&mut rest)),
            '@' => Token::Global(name(&mut rest)),
            _ if is_in_word(first) => Token::Word(word(&mut rest)),
            _ => {
                rest = &rest[first.len_utf8()..];
                Token::Mark(first)
            }
        };
        Some((token, start..line.len() - rest.len()))
    })
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.$-+!#".contains(c)
}

fn word<'a>(rest: &mut &'a str) -> &'a str {
    let word;
    (word, *rest) = rest.split_at(rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()));
    word
}

fn name(rest: &mut &str) -> String {
    *rest = &rest[1..];
    if rest.starts_with('"') {
        // A leading 1 only tells LLVM to leave the name as it is.
        String::from_utf8_lossy(&text(rest)).trim_start_matches('\u{1}').into()
    } else {
        word(rest).into()
    }
}

/// Quotes inside are escaped, as two hexadecimal digits like everything else but the backslash.
fn text(rest: &mut &str) -> Vec<u8> {
    let mut inside;
    (inside, *rest) = rest[1..].split_once('"').unwrap_or((&rest[1..], ""));
    let mut bytes = Vec::new();
    while let Some((plain, escaped)) = inside.split_once('\\') {
        let byte = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.extend(plain.bytes().chain([byte.unwrap_or(b'\\')]));
        inside = escaped.get(if byte.is_some() { 2 } else { 1 }..).unwrap_or_default();
    }
    bytes.extend(inside.bytes());
    bytes
}
