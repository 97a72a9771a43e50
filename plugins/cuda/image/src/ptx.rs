//! PTX text. Only the module's declarations are read, and leniently: what is not understood is left
//! to the driver's compiler, whose messages are better.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ffi::CStr;

use offload_plugin_sdk::image::{Contents, GlobalEntry, KernelEntry, check_alone, check_name};
use offload_plugin_sdk::{Parameter, Result, ensure, error};

use crate::arch::{Arch, Code};
use crate::ptx_lexer::Token::{Block, Mark, Word};
use crate::ptx_lexer::{Lexer, Token, cut_short};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// Of one declaration, without its body or initializer. The longest list of parameters that a driver
/// takes has under a third as many.
const MAX_TOKENS: usize = 1 << 20;

pub(crate) fn is_ptx(image: &[u8]) -> bool {
    Lexer::new(text(image)).starts_with(b".version")
}

/// The text as the driver wants it: with no byte order mark, LF line ends and a closing NUL.
pub(crate) fn as_c_string(image: &[u8]) -> Cow<'_, [u8]> {
    let text = text(image);
    if !text.contains(&b'\r') {
        return match without_mark(image).get(..=text.len()) {
            Some(with_nul) => with_nul.into(),
            None => [text, b"\0"].concat().into(),
        };
    }
    let mut clean = Vec::with_capacity(text.len() + 1);
    for (index, &byte) in text.iter().enumerate() {
        match byte {
            b'\r' if text.get(index + 1) == Some(&b'\n') => {}
            b'\r' => clean.push(b'\n'),
            _ => clean.push(byte),
        }
    }
    clean.push(0);
    clean.into()
}

fn without_mark(image: &[u8]) -> &[u8] {
    image.strip_prefix(BYTE_ORDER_MARK).unwrap_or(image)
}

/// The driver stops at the first NUL.
pub(crate) fn text(image: &[u8]) -> &[u8] {
    let text = without_mark(image);
    CStr::from_bytes_until_nul(text).map_or(text, CStr::to_bytes)
}

pub(crate) struct Ptx<'a> {
    pub arch: Arch,
    text: &'a [u8],
}

impl<'a> Ptx<'a> {
    pub fn parse(image: &'a [u8]) -> Result<Self> {
        let text = text(image);
        check_alone("PTX", image, image.len() - without_mark(image).len() + text.len())?;
        let (mut arch, mut modules) = (None, 0);
        for_each_statement(text, |statement| {
            modules += usize::from(matches!(statement, [Word(".version"), ..]));
            if let (None, [Word(".target"), names @ ..]) = (arch, statement) {
                arch = words(names).find_map(Arch::parse);
            }
        })?;
        ensure!(
            modules <= 1,
            INVALID_BINARY,
            "the PTX is followed by more PTX: it has {modules} `.version` lines; load each module by itself"
        );
        let arch =
            arch.ok_or_else(|| error!(INVALID_BINARY, "the PTX has no `.target sm_NN` line"))?;
        Ok(Self { arch, text })
    }

    /// Static shared sizes stay unknown: it is the compiler that drops and places the variables.
    pub fn contents(&self) -> Result<Contents> {
        let (format, target) = (Code::Ptx.to_string(), self.arch.to_string());
        let mut contents = Contents { format, target, ..Contents::default() };
        let mut declared = HashSet::new();
        for_each_statement(self.text, |statement| {
            let statement = match statement {
                [Word(".visible" | ".weak" | ".common"), rest @ ..] => rest,
                _ => statement,
            };
            match *statement {
                [Word(".entry"), Word(name), ref rest @ ..] if declared.insert(name) => {
                    let (name, parameters) = (name.into(), parameters(rest));
                    contents.kernels.push(KernelEntry {
                        name,
                        parameters,
                        required_group_size: required_group_size(rest),
                        ..KernelEntry::default()
                    });
                }
                [Word(".global" | ".const"), ref rest @ ..] => {
                    contents.globals.extend(globals(rest))
                }
                _ => {}
            }
        })?;
        Ok(contents)
    }
}

/// Visits each statement at the module's level, without its `;` or its body.
fn for_each_statement<'a>(text: &'a [u8], mut visit: impl FnMut(&[Token<'a>])) -> Result<()> {
    let mut lexer = Lexer::new(text);
    let mut statement = Vec::new();
    while let Some(token) = lexer.next()? {
        // These directives have no terminator, only a number of operands and then a list.
        let operands = match (token, statement.last()) {
            (Word(".version" | ".target" | ".address_size"), None) => 1,
            (Word(".file"), None) => 2,
            (Mark(b'@') | Word(".loc"), None) => {
                lexer.skip_line();
                continue;
            }
            (Mark(b';'), _) => 0,
            (Block { .. }, last) if last != Some(&Mark(b'=')) => 0,
            _ => {
                push(&mut statement, token)?;
                continue;
            }
        };
        if operands > 0 {
            statement.push(token);
            while statement.len() <= operands || lexer.accept(b',')? {
                push(&mut statement, lexer.next()?.ok_or_else(|| cut_short("a directive"))?)?;
            }
        }
        visit(&statement);
        statement.clear();
    }
    match statement.first() {
        Some(Word(directive)) if directive.starts_with('.') => Err(cut_short("a declaration")),
        _ => Ok(()),
    }
}

fn push<'a>(statement: &mut Vec<Token<'a>>, token: Token<'a>) -> Result<()> {
    if let Word(word) = token {
        check_name(word.as_bytes())?;
    }
    ensure!(
        statement.len() < MAX_TOKENS,
        INVALID_BINARY,
        "the PTX has a declaration of more than {MAX_TOKENS} tokens, which is the limit"
    );
    statement.push(token);
    Ok(())
}

/// Lays out the list that follows a kernel's name.
fn parameters(head: &[Token]) -> Option<Vec<Parameter>> {
    let [Mark(b'('), rest @ ..] = head else { return Some(Vec::new()) };
    let list = rest.split(|&token| token == Mark(b')')).next()?;
    let mut end = 0_usize;
    let place = |declaration| {
        let (element, declarator) = Element::parse(declaration)?;
        let size = usize::try_from(element.size_of(declarator)?).ok()?;
        let offset = end.checked_next_multiple_of(element.align.try_into().ok()?)?;
        end = offset.checked_add(size)?;
        Some(Parameter { offset, size })
    };
    split_at_commas(list).map(place).collect()
}

/// The one to three extents after `.reqntid`.
fn required_group_size(head: &[Token]) -> Option<[u32; 3]> {
    let start = head.iter().position(|&token| token == Word(".reqntid"))?;
    let mut size = [1; 3];
    for (extent, item) in size.iter_mut().zip(head[start + 1..].chunks(2)) {
        let [Word(literal), rest @ ..] = item else { return None };
        *extent = number(literal)?.try_into().ok()?;
        if rest != [Mark(b',')] {
            break;
        }
    }
    Some(size)
}

/// The variables of one declaration. Textures and other opaque types have no size, and are left out.
fn globals(declaration: &[Token]) -> Vec<GlobalEntry> {
    let Some((element, declarators)) = Element::parse(declaration) else { return Vec::new() };
    let entry = |declarator: &[Token]| {
        let &[Word(name), ..] = declarator else { return None };
        Some(GlobalEntry { name: name.into(), size: element.size_of(declarator)? })
    };
    split_at_commas(declarators).filter_map(entry).collect()
}

/// The type in a declaration such as `.align 16 .v4 .f32 a[2][3]`.
struct Element {
    size: u64,
    align: u64,
}

impl Element {
    /// Also returns the rest, from the first name on.
    fn parse<'t, 'a>(mut tokens: &'t [Token<'a>]) -> Option<(Self, &'t [Token<'a>])> {
        let (mut scalar, mut length, mut align, mut is_pointer) = (None, 1, None, false);
        loop {
            tokens = match *tokens {
                // After `.ptr`, the alignment is that of what the pointer points to.
                [Word(".align"), Word(bytes), ref rest @ ..] => {
                    align = if is_pointer { align } else { number(bytes) };
                    rest
                }
                [Word(".attribute"), ref rest @ ..] => after_parentheses(rest)?,
                [Word(directive), ref rest @ ..] if directive.starts_with('.') => {
                    match directive {
                        ".ptr" => is_pointer = true,
                        ".v2" => length = 2,
                        ".v4" => length = 4,
                        _ => scalar = scalar.or(scalar_size(directive)),
                    }
                    rest
                }
                _ => break,
            };
        }
        let size = scalar? * length;
        Some((Self { size, align: align.unwrap_or(size) }, tokens))
    }

    /// The size of `name[2][3]`. An empty dimension follows the initializer.
    fn size_of(&self, declarator: &[Token]) -> Option<u64> {
        let mut size = self.size;
        let mut rest = declarator.get(1..)?;
        loop {
            let (count, after) = match *rest {
                [Mark(b'['), Word(count), Mark(b']'), ref after @ ..] => (number(count)?, after),
                [Mark(b'['), Mark(b']'), ref after @ ..] => match after.last()? {
                    &Block { items } => (items, after),
                    _ => return None,
                },
                [] | [Mark(b'='), ..] => return Some(size),
                _ => return None,
            };
            size = size.checked_mul(count)?;
            rest = after;
        }
    }
}

fn scalar_size(directive: &str) -> Option<u64> {
    match directive {
        ".b8" | ".u8" | ".s8" => Some(1),
        ".b16" | ".u16" | ".s16" | ".f16" => Some(2),
        ".b32" | ".u32" | ".s32" | ".f32" | ".f16x2" => Some(4),
        ".b64" | ".u64" | ".s64" | ".f64" => Some(8),
        ".b128" => Some(16),
        _ => None,
    }
}

fn number(literal: &str) -> Option<u64> {
    let literal = literal.strip_suffix('U').unwrap_or(literal);
    let (digits, radix) = match literal.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&literal[2..], 16),
        [b'0', b'b' | b'B', ..] => (&literal[2..], 2),
        [b'0', _, ..] => (literal, 8),
        _ => (literal, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}

fn after_parentheses<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let mut depth = 0_isize;
    let last = tokens.iter().position(|&token| {
        depth += isize::from(token == Mark(b'(')) - isize::from(token == Mark(b')'));
        depth <= 0
    })?;
    Some(&tokens[last + 1..])
}

fn split_at_commas<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = &'t [Token<'a>]> {
    tokens.split(|&token| token == Mark(b',')).filter(|item| !item.is_empty())
}

fn words<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    tokens.iter().filter_map(|token| if let Word(word) = *token { Some(word) } else { None })
}
