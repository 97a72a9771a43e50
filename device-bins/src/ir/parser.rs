//! Reads the types, constants and declarations of a line. Flags, attributes and metadata are
//! promises that may be ignored, so those that do not matter here are skipped unread.

use std::ops::Range;

use super::instructions::{ARITHMETIC, CASTS};
use super::lexer::Token;
use super::{
    Module, Operand, Parameter, Result, SHARED_ADDRESS_SPACE, Scalar, Type, Types, Value, Variable,
};

const ZEROS: &[&str] = &["false", "null", "undef", "poison", "zeroinitializer"];
const OTHER_FLOATS: [(&str, u32); 3] = [("bfloat", 16), ("x86_fp80", 80), ("fp128", 128)];
const UNSUPPORTED_TYPES: &[&str] = &["ppc_fp128", "target", "token"];
/// So that offsets in bits never overflow.
const MAX_OBJECT: u64 = 1 << 48;

pub struct Cursor<'a, 'm> {
    pub module: &'m Module<'a>,
    pub line: &'a str,
    pub tokens: Vec<Token<'a>>,
    pub spans: Vec<Range<usize>>,
    pub position: usize,
}

#[derive(Default)]
struct Attributes {
    align: Option<u64>,
    by_value: Option<Type>,
    is_read_only: bool,
}

impl<'a> Cursor<'a, '_> {
    pub fn confused(&self) -> String {
        let line = self.line.trim();
        let line = &line[..line.floor_char_boundary(200)];
        format!("needs something that cannot be translated; clang makes of it: {line}")
    }

    pub fn peek(&self) -> Option<&Token<'a>> {
        self.tokens.get(self.position)
    }

    pub fn next(&mut self) -> Option<Token<'a>> {
        self.position += 1;
        self.tokens.get(self.position - 1).cloned()
    }

    /// Takes this word or mark if it is next.
    pub fn accept(&mut self, text: &str) -> bool {
        let is_next = match self.peek() {
            Some(Token::Word(word)) => *word == text,
            Some(Token::Mark(mark)) => text.chars().eq([*mark]),
            _ => false,
        };
        self.position += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.accept(text) { Ok(()) } else { Err(self.confused()) }
    }

    pub fn word(&mut self) -> Result<&'a str> {
        if let Some(Token::Word(word)) = self.next() { Ok(word) } else { Err(self.confused()) }
    }

    pub fn number(&mut self) -> Result<u64> {
        self.word()?.parse().map_err(|_| self.confused())
    }

    pub fn local(&mut self) -> Result<String> {
        if let Some(Token::Local(name)) = self.next() { Ok(name) } else { Err(self.confused()) }
    }

    pub fn has(&self, word: &str) -> bool {
        self.tokens.contains(&Token::Word(word))
    }

    /// The `align N` that ends an instruction or a variable.
    pub fn alignment(&self) -> Option<u64> {
        self.tokens[self.position.min(self.tokens.len())..].windows(2).find_map(|pair| match pair {
            [Token::Word("align"), Token::Word(number)] => number.parse().ok(),
            _ => None,
        })
    }

    pub fn list<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(end) {
            items.push(item(self)?);
            self.accept(",");
        }
        Ok(items)
    }

    /// Skips what is in parentheses, if those are next.
    pub fn skip_group(&mut self) {
        let mut depth = usize::from(self.accept("("));
        while depth > 0 {
            match self.next() {
                Some(Token::Mark('(')) => depth += 1,
                Some(Token::Mark(')')) | None => depth -= 1,
                _ => {}
            }
        }
    }

    pub fn is_at_type(&self) -> bool {
        match self.peek() {
            Some(Token::Word(word)) => {
                ["void", "ptr", "half", "float", "double"].contains(word)
                    || OTHER_FLOATS.iter().any(|(name, _)| name == word)
                    || UNSUPPORTED_TYPES.contains(word)
                    || word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok())
            }
            Some(Token::Mark(mark)) => "[{<".contains(*mark),
            other => matches!(other, Some(Token::Local(_))),
        }
    }

    /// Skips flags and returns the last, which for a comparison or an atomic is its operation.
    pub fn flags(&mut self) -> &'a str {
        let mut last = "";
        while !self.is_at_type()
            && let Some(&Token::Word(flag)) = self.peek()
        {
            self.position += 1;
            self.skip_group();
            last = flag;
        }
        last
    }

    pub fn ty(&mut self) -> Result<Type> {
        let float = |bits| Type::Scalar(Scalar::Float(bits));
        Ok(match self.next().ok_or_else(|| self.confused())? {
            Token::Word("void") => Type::Void,
            Token::Word("half") => float(16),
            Token::Word("float") => float(32),
            Token::Word("double") => float(64),
            Token::Word("ptr") => Type::Pointer { is_shared: self.is_shared_space()? },
            Token::Word(word) => self.rarer_type(word)?,
            Token::Local(name) => self.module.named_type(&name)?,
            Token::Mark('{') => Type::structure(self.list("}", Self::ty)?, false),
            Token::Mark('<') if self.accept("{") => {
                let fields = self.list("}", Self::ty)?;
                self.expect(">")?;
                Type::structure(fields, true)
            }
            Token::Mark(open @ ('[' | '<')) => {
                let count = self.number()?;
                self.expect("x")?;
                let element = self.ty()?;
                self.next();
                if count.saturating_mul(element.size().max(1)) > MAX_OBJECT {
                    return Err(format!("has an array of more than {MAX_OBJECT} bytes"));
                }
                (if open == '[' { Type::Array } else { Type::Vector })(count, element.into())
            }
            _ => return Err(self.confused()),
        })
    }

    fn rarer_type(&self, word: &str) -> Result<Type> {
        let takes_all = self.module.types == Types::All;
        if let Some(bits) = word.strip_prefix('i').and_then(|bits| bits.parse().ok()) {
            let integer = (takes_all || bits <= 64).then_some(Type::Scalar(Scalar::Int(bits)));
            return integer.ok_or_else(|| format!("needs a {bits}-bit integer; the widest has 64"));
        }
        let float = OTHER_FLOATS.into_iter().find(|&(name, _)| takes_all && name == word);
        let (name, bits) =
            float.ok_or_else(|| format!("needs the type {word}, which the device lacks"))?;
        Ok(Type::OtherFloat(name, bits))
    }

    fn is_shared_space(&mut self) -> Result<bool> {
        if !self.accept("addrspace") {
            return Ok(false);
        }
        self.expect("(")?;
        Ok(self.list(")", Self::number)? == [SHARED_ADDRESS_SPACE])
    }

    fn attributes(&mut self) -> Result<Attributes> {
        let is_value = |word: &str| {
            !word.starts_with(|c: char| c.is_ascii_alphabetic())
                || word.starts_with("f0x")
                || [ZEROS, CASTS, ARITHMETIC, &["true", "c", "splat", "getelementptr"]]
                    .iter()
                    .any(|words| words.contains(&word))
        };
        let mut attributes = Attributes::default();
        while let Some(&Token::Word(word)) = self.peek()
            && !is_value(word)
        {
            self.position += 1;
            match word {
                "align" => attributes.align = Some(self.number()?),
                "readonly" | "readnone" => attributes.is_read_only = true,
                "byval" => {
                    self.expect("(")?;
                    attributes.by_value = self.list(")", Self::ty)?.pop();
                }
                _ => self.skip_group(),
            }
        }
        Ok(attributes)
    }

    pub fn operand(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        let align = self.attributes()?.align.unwrap_or(1);
        Ok(Operand { align, ..self.value(ty)? })
    }

    pub fn value(&mut self, ty: Type) -> Result<Operand> {
        let first = self.position;
        let value = match self.next().ok_or_else(|| self.confused())? {
            Token::Local(name) => Value::Local(name),
            Token::Global(name) => Value::Global(self.module.real_name(name)),
            Token::Mark('[') => Value::Aggregate(self.list("]", Self::operand)?),
            Token::Mark('{') => Value::Aggregate(self.list("}", Self::operand)?),
            Token::Mark('<') if self.accept("{") => {
                let fields = self.list("}", Self::operand)?;
                self.expect(">")?;
                Value::Aggregate(fields)
            }
            Token::Mark('<') => Value::Aggregate(self.list(">", Self::operand)?),
            Token::Word("true") => Value::Bits(1),
            Token::Word(word) if ZEROS.contains(&word) => Value::Zero,
            Token::Word("c") => match self.next() {
                Some(Token::Text(bytes)) => Value::Bytes(bytes),
                _ => return Err(self.confused()),
            },
            Token::Word("splat") => {
                self.expect("(")?;
                let element = self.list(")", Self::operand)?;
                Value::Aggregate(ty.parts().flat_map(|_| element.clone()).collect())
            }
            Token::Word(word) => match literal(word, ty.scalar()) {
                Some(bits) => Value::Bits(bits),
                None => Value::Expression(self.instruction(word, true)?.into()),
            },
            _ => return Err(self.confused()),
        };
        let span = self.spans[first].start..self.spans[self.position - 1].end;
        Ok(Operand { span, ..Operand::new(ty, value) })
    }

    pub fn parameters(&mut self) -> Result<Vec<Parameter>> {
        while self.next().is_some_and(|token| token.global().is_none()) {}
        self.expect("(")?;
        self.list(")", |this| {
            let ty = this.ty()?;
            let Attributes { align, by_value, is_read_only } = this.attributes()?;
            let is_in_memory = by_value.is_some();
            let ty = by_value.unwrap_or(ty);
            let align = align.filter(|_| is_in_memory).unwrap_or(ty.align());
            Ok(Parameter { name: this.local()?, ty, align, is_in_memory, is_read_only })
        })
    }

    pub fn variable(&mut self) -> Result<Variable> {
        let Some(Token::Global(name)) = self.next() else { return Err(self.confused()) };
        let is_thread_local = self.has("thread_local");
        let mut is_shared = false;
        while !self.accept("global") && !self.accept("constant") {
            match self.peek() {
                Some(Token::Word("addrspace")) => is_shared = self.is_shared_space()?,
                Some(_) => self.position += 1,
                None => return Err(self.confused()),
            }
        }
        let ty = self.ty()?;
        let is_declaration = self.has("external") || self.has("extern_weak");
        let initial = (!is_declaration).then(|| self.value(ty.clone())).transpose()?;
        let is_exported = !["internal", "private", "appending"].iter().any(|word| self.has(word));
        let align = self.alignment().unwrap_or(ty.align());
        Ok(Variable { name, ty, align, is_shared, is_thread_local, is_exported, initial })
    }
}

/// The bits of a number. In hexadecimal, a `float` is written as the `double` of the same value.
fn literal(word: &str, scalar: Scalar) -> Option<u64> {
    let is_number = word.starts_with("f0x") || !word.starts_with(char::is_alphabetic);
    let hexadecimal = |prefix| u64::from_str_radix(word.strip_prefix(prefix)?, 16).ok();
    let double = || hexadecimal("0x").map(f64::from_bits).or_else(|| word.parse().ok());
    match scalar {
        Scalar::Int(bits @ ..=64) => {
            word.parse::<i128>().ok().map(|n| n as u64 & u64::MAX >> (64 - bits))
        }
        // Only the spelling of such a number is of use.
        Scalar::Int(_) | Scalar::Float(65..) => is_number.then_some(0),
        Scalar::Float(_) if word.starts_with("f0x") => hexadecimal("f0x"),
        Scalar::Float(16) => hexadecimal("0xH").or_else(|| hexadecimal("0xR")),
        Scalar::Float(32) => double().map(|value| (value as f32).to_bits().into()),
        Scalar::Float(_) => double().map(f64::to_bits),
    }
}
