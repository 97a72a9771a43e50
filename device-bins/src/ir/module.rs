//! Splits clang's textual IR into types, variables and functions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::lexer::{Token, spanned, tokens};
use super::parser::Cursor;
use super::{Block, Function, Result, Type, Types, Variable};

#[derive(Default)]
pub struct Module<'a> {
    pub variables: Vec<Variable>,
    pub kernels: Vec<String>,
    /// Other names of variables and functions.
    aliases: HashMap<String, String>,
    /// The text of each definition. Only those of kernels and constructors are ever parsed.
    functions: HashMap<String, &'a str>,
    type_lines: HashMap<String, &'a str>,
    named_types: RefCell<HashMap<String, Type>>,
    pub(super) types: Types,
}

impl<'a> Module<'a> {
    /// The error is a whole sentence.
    pub fn parse(text: &'a str, types: Types) -> Result<Self> {
        let mut module = Self { types, ..Self::default() };
        let mut variables = Vec::new();
        for item in items(text) {
            let line = item.lines().next().unwrap_or_default();
            let mut all = if line.starts_with(['%', '@', 'd']) { tokens(line) } else { continue };
            let name = all.iter().find_map(Token::global).map(str::to_owned);
            match (&all[0], name) {
                (Token::Local(name), _) => drop(module.type_lines.insert(name.clone(), line)),
                (Token::Global(_), Some(name)) if all.contains(&Token::Word("alias")) => {
                    all.retain(|token| token.global().is_some());
                    module.aliases.extend(all.pop().and_then(|t| Some((name, t.global()?.into()))));
                }
                (Token::Global(_), Some(name)) => variables.push((name, line)),
                (Token::Word("define"), Some(name)) => {
                    if all.contains(&Token::Word("spir_kernel")) {
                        module.kernels.push(name.clone());
                    }
                    module.functions.insert(name, item);
                }
                _ => {}
            }
        }
        for (name, line) in variables {
            let variable = module.cursor(line).variable();
            match variable {
                Ok(variable) => module.variables.push(variable),
                // Such a module's variables are left to LLVM, so one may be in any form.
                Err(_) if types == Types::All => {}
                Err(cause) => return Err(format!("global '{name}' {cause}")),
            }
        }
        Ok(module)
    }

    pub fn defines_function(&self, name: &str) -> bool {
        self.functions.contains_key(name)
    }

    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.functions.keys().map(String::as_str)
    }

    pub fn function(&self, name: &str) -> Result<Function> {
        let text = self.functions.get(name).and_then(|text| text.split_once('\n'));
        let (heading, body) = text.ok_or("is not defined")?;
        let parameters = self.cursor(heading).parameters()?;
        let mut blocks: Vec<Block> = Vec::new();
        for statement in parts(body, |line| line.trim_end().ends_with('[').then_some("\n  ]")) {
            let mut cursor = self.cursor(statement);
            let label = match cursor.peek() {
                None | Some(Token::Mark('}')) => continue,
                Some(Token::Word(record)) if record.starts_with('#') => continue,
                _ if statement.starts_with(' ') => None,
                Some(Token::Word(label)) => Some(label.to_string()),
                Some(Token::Text(label)) => Some(String::from_utf8_lossy(label).into()),
                Some(_) => return Err(cursor.confused()),
            };
            if let Some(label) = label {
                blocks.push(Block { label, instructions: Vec::new() });
                continue;
            }
            if blocks.is_empty() {
                // An entry without a name takes the next number.
                let numbered = parameters.iter().filter(|it| it.name.parse::<u32>().is_ok());
                blocks
                    .push(Block { label: numbered.count().to_string(), instructions: Vec::new() });
            }
            let block = blocks.len() - 1;
            blocks[block].instructions.push(cursor.statement()?);
        }
        Ok(Function { parameters, blocks })
    }

    fn cursor(&self, line: &'a str) -> Cursor<'a, '_> {
        let (tokens, spans) = spanned(line).unzip();
        Cursor { module: self, line, tokens, spans, position: 0 }
    }

    pub(super) fn real_name(&self, name: String) -> String {
        self.aliases.get(&name).cloned().unwrap_or(name)
    }

    pub(super) fn named_type(&self, name: &str) -> Result<Type> {
        if let Some(known) = self.named_types.borrow().get(name) {
            return Ok(known.clone());
        }
        let line =
            self.type_lines.get(name).ok_or_else(|| format!("has the unknown type {name}"))?;
        // Past `%name = type`.
        let mut cursor = Cursor { position: 3, ..self.cursor(line) };
        let mut ty = if cursor.accept("opaque") { Type::Void } else { cursor.ty()? };
        if let Type::Struct(structure) = &mut ty {
            Rc::make_mut(structure).spelling = line[cursor.spans[0].clone()].into();
        }
        self.named_types.borrow_mut().insert(name.into(), ty.clone());
        Ok(ty)
    }
}

/// A module's text in pieces: each function's definition, and each other line.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    parts(text, |line| line.starts_with("define ").then_some("\n}"))
}

/// Lines with their ends. One for which `closer` gives a text goes on through the line that has it.
fn parts(
    mut text: &str,
    closer: impl Fn(&str) -> Option<&'static str>,
) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let line = text.split_inclusive('\n').next()?;
        let closed = closer(line).and_then(|closer| Some(text.find(closer)? + closer.len()));
        let last = closed.unwrap_or(0);
        let part;
        (part, text) =
            text.split_at(text[last..].find('\n').map_or(text.len(), |at| last + at + 1));
        Some(part)
    })
}
