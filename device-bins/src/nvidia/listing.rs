//! Finds the functions in PTX that clang wrote. It relies on clang's layout (a definition's head
//! and its braces start in the first column), so it is no parser for PTX in general.

use std::ops::Range;

pub(super) struct Listing<'a> {
    pub text: &'a str,
    pub functions: Vec<Function<'a>>,
    aliases: Vec<(&'a str, &'a str)>,
}

/// A definition or a declaration. Ranges index the listing's text.
pub(super) struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub start: usize,
    /// What stands between the parentheses after the name.
    pub parameters: Range<usize>,
    /// What stands between the braces.
    pub body: Option<Range<usize>>,
}

impl<'a> Listing<'a> {
    pub fn parse(text: &'a str) -> Self {
        let functions = lines(text, 0).filter_map(|(at, line)| Function::parse(text, at, line));
        let aliases = text.lines().filter_map(|line| {
            let mut names = words(line.strip_prefix(".alias ")?);
            names.next().zip(names.next())
        });
        Self { text, functions: functions.collect(), aliases: aliases.collect() }
    }

    pub fn body(&self, function: &Function) -> &'a str {
        function.body.clone().map_or("", |body| &self.text[body])
    }

    /// The functions and variables that are declared here and defined elsewhere. Dynamic shared
    /// memory is declared that way too, and left out.
    pub fn externals(&self) -> impl Iterator<Item = &'a str> {
        let functions =
            self.functions.iter().filter(|f| self.text[f.start..].starts_with(".extern"));
        let variables = self
            .text
            .lines()
            .filter(|line| {
                line.starts_with(".extern .global") || line.starts_with(".extern .const")
            })
            .filter_map(|line| words(line.split(['[', ';']).next()?).last());
        functions.map(|function| function.name).chain(variables)
    }

    /// The other names of a function, from lines such as `.alias other, function;`.
    pub fn aliases_of(&self, function: &str) -> impl Iterator<Item = &'a str> {
        self.aliases.iter().filter(move |(_, target)| *target == function).map(|&(alias, _)| alias)
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Function<'a>> {
        self.functions.iter().filter(|function| function.is_kernel)
    }

    pub fn parameters(&self, function: &Function) -> impl Iterator<Item = Parameter> + use<'a> {
        self.text[function.parameters.clone()].split(',').filter_map(Parameter::parse)
    }

    /// The size of the longest parameter list of any kernel.
    pub fn most_parameter_bytes(&self) -> usize {
        let end = |end: usize, next: Parameter| end.next_multiple_of(next.align) + next.size;
        self.kernels().map(|kernel| self.parameters(kernel).fold(0, end)).max().unwrap_or(0)
    }
}

impl<'a> Function<'a> {
    fn parse(text: &'a str, start: usize, line: &'a str) -> Option<Self> {
        let linkages = [".visible ", ".weak ", ".extern "];
        let head = linkages.iter().find_map(|linkage| line.strip_prefix(linkage)).unwrap_or(line);
        let is_kernel = head.starts_with(".entry ");
        let mut rest =
            head.strip_prefix(if is_kernel { ".entry " } else { ".func " })?.trim_start();
        if rest.starts_with('(') {
            // The return value.
            rest = rest.split_once(')')?.1.trim_start();
        }
        let name = words(rest).next()?;
        let after_name = start + line.len() - rest.len() + name.len();
        let open = after_name + text[after_name..].find('(')? + 1;
        let close = open + text[open..].find(')')?;
        let opener = close + text[close..].find(['{', ';'])?;
        let body = if text[opener..].starts_with('{') {
            Some(opener + 1..closing_brace(text, opener + 1)?)
        } else {
            None
        };
        Some(Self { name, is_kernel, start, parameters: open..close, body })
    }
}

/// Inline assembly may put braces in any column, so they are counted.
fn closing_brace(text: &str, from: usize) -> Option<usize> {
    let mut depth = 1;
    for (at, line) in lines(text, from) {
        for (column, brace) in code(line).match_indices(['{', '}']) {
            depth += if brace == "{" { 1 } else { -1 };
            if depth == 0 {
                return Some(at + column);
            }
        }
    }
    None
}

pub(super) struct Parameter {
    pub align: usize,
    size: usize,
}

impl Parameter {
    /// Parses `.param .u32 p` or `.param .align 4 .b8 p[12]`.
    fn parse(declaration: &str) -> Option<Self> {
        let number = |word: &str| word.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok();
        match declaration.split_whitespace().collect::<Vec<_>>()[..] {
            [_, ".align", align, _, name] => {
                Some(Self { align: number(align)?, size: number(name.rsplit_once('[')?.1)? })
            }
            [_, scalar, ..] => {
                let size = usize::div_ceil(number(scalar)?, 8);
                Some(Self { align: size, size })
            }
            _ => None,
        }
    }
}

/// The lines from `from` on, each with its offset.
pub(super) fn lines(text: &str, from: usize) -> impl Iterator<Item = (usize, &str)> {
    text[from..].split_inclusive('\n').scan(from, |at, line| {
        let start = *at;
        *at += line.len();
        Some((start, line))
    })
}

/// A line without its comment.
fn code(line: &str) -> &str {
    line.split_once("//").map_or(line, |(code, _)| code)
}

/// The names, numbers and opcode parts outside comments.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let separator = |c: char| !(c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%'));
    text.lines().flat_map(move |line| code(line).split(separator)).filter(|word| !word.is_empty())
}
