//! Splits PTX into the tokens of its outermost level.

use offload_plugin_sdk::{Error, Result, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token<'a> {
    /// A name, a number, or a directive with its dot.
    Word(&'a str),
    Quoted,
    /// Everything between two matching braces, and how many items commas split that into.
    Block {
        items: u64,
    },
    Mark(u8),
}

#[derive(Clone)]
pub(crate) struct Lexer<'a> {
    rest: &'a [u8],
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text }
    }

    pub fn next(&mut self) -> Result<Option<Token<'a>>> {
        self.skip_blanks()?;
        let Some(&first) = self.rest.first() else { return Ok(None) };
        if first == b'.' || is_word_byte(first) {
            return Ok(Some(Token::Word(self.word(first))));
        }
        self.rest = &self.rest[1..];
        Ok(Some(match first {
            b'"' => self.finish_quoted()?,
            b'{' => self.finish_block()?,
            mark => Token::Mark(mark),
        }))
    }

    /// Skips the next token if it is this mark.
    pub fn accept(&mut self, mark: u8) -> Result<bool> {
        self.skip_blanks()?;
        let rest = self.rest.strip_prefix(&[mark]);
        self.rest = rest.unwrap_or(self.rest);
        Ok(rest.is_some())
    }

    pub fn starts_with(&mut self, text: &[u8]) -> bool {
        self.skip_blanks().is_ok() && self.rest.starts_with(text)
    }

    /// How many bytes have yet to be read.
    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    pub fn skip_line(&mut self) {
        self.take_while(0, |byte| !matches!(byte, b'\n' | b'\r'));
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            match self.rest {
                [b'/', b'/', ..] | [b'#', ..] => self.skip_line(),
                [b'/', b'*', comment @ ..] => {
                    let end = comment.windows(2).position(|pair| pair == b"*/");
                    self.rest = &comment[end.ok_or_else(|| cut_short("a comment"))? + 2..];
                }
                [blank, rest @ ..] if blank.is_ascii_whitespace() => self.rest = rest,
                _ => return Ok(()),
            }
        }
    }

    /// A dot continues a number, and otherwise starts the next word, as in `.param.u32`.
    fn word(&mut self, first: u8) -> &'a str {
        let word =
            self.take_while(1, |byte| is_word_byte(byte) || byte == b'.' && first.is_ascii_digit());
        str::from_utf8(word).unwrap_or_default()
    }

    fn finish_quoted(&mut self) -> Result<Token<'a>> {
        loop {
            match self.rest {
                [] => return Err(cut_short("a string")),
                [b'"' | b'\n' | b'\r', rest @ ..] => {
                    self.rest = rest;
                    return Ok(Token::Quoted);
                }
                [b'\\', _, rest @ ..] | [_, rest @ ..] => self.rest = rest,
            }
        }
    }

    fn finish_block(&mut self) -> Result<Token<'a>> {
        let (mut depth, mut items) = (1_usize, 1);
        while depth > 0 {
            self.take_while(0, |byte| !matches!(byte, b'{' | b'}' | b',' | b'"' | b'/'));
            self.skip_blanks()?;
            let (&byte, rest) =
                self.rest.split_first().ok_or_else(|| cut_short("a pair of braces"))?;
            self.rest = rest;
            match byte {
                b'{' => depth += 1,
                b'}' => depth -= 1,
                b',' if depth == 1 => items += 1,
                b'"' => _ = self.finish_quoted()?,
                _ => {}
            }
        }
        Ok(Token::Block { items })
    }

    /// Takes `least` bytes, and those after them that are `wanted`.
    fn take_while(&mut self, least: usize, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let more = self.rest[least..].iter().take_while(|&&byte| wanted(byte)).count();
        let (taken, rest) = self.rest.split_at(least + more);
        self.rest = rest;
        taken
    }
}

pub(crate) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}

pub(crate) fn cut_short(inside: &str) -> Error {
    error!(INVALID_BINARY, "the PTX is cut short: it ends inside {inside}")
}
