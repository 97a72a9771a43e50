//! Finds the functions of a source, as far as that can be done without knowing its types.

use std::ops::Range;

use super::tokens::Tokens;

pub const KERNEL_MARK: &str = "__offload_kernel_mark";

/// A declaration or definition outside any other function. The fields are token indices.
#[derive(Clone, Debug)]
pub struct Function {
    pub start: usize,
    pub name: usize,
    /// Within the parentheses.
    pub parameters: Range<usize>,
    /// Within the braces.
    pub body: Option<Range<usize>>,
    pub kernel_mark: Option<usize>,
    /// Such as `::outer::inner`, and empty for the global one.
    pub namespace: String,
    /// The opening brace of the class that it is declared in.
    pub class: Option<usize>,
}

pub fn find(tokens: &Tokens) -> Vec<Function> {
    let mut functions = Vec::new();
    let (mut start, mut index) = (0, 0);
    let (mut declarator, mut kernel_mark) = (None, None);
    let mut scopes = Vec::<(String, Option<usize>)>::new();
    while index < tokens.len() {
        if let Some(next) = tokens.skip_specifier(index) {
            index = next;
            continue;
        }
        let mut next = tokens.skip(index);
        match tokens.at(index) {
            KERNEL_MARK => kernel_mark = Some(index),
            token @ (";" | "{" | "}") => {
                let body = (token == "{").then(|| index + 1..next - 1);
                match declarator.take() {
                    Some((name, parameters)) => {
                        functions.push(Function {
                            start,
                            name,
                            parameters,
                            body,
                            kernel_mark,
                            namespace: scopes.iter().map(|scope| &*scope.0).collect(),
                            class: scopes.last().and_then(|scope| scope.1),
                        });
                    }
                    // A namespace or class holds more declarations.
                    None if token == "{" => {
                        let path = namespace_path(tokens, start..index);
                        let class = path.is_none().then_some(index);
                        scopes.push((path.unwrap_or_default(), class));
                        next = index + 1;
                    }
                    None => {}
                }
                scopes.truncate(scopes.len().saturating_sub(usize::from(token == "}")));
                (start, kernel_mark) = (next, None);
            }
            "operator" if declarator.is_none() => {
                let mut rest = tokens.outermost(tokens.skip(next)..tokens.len());
                let open = rest.find(|&at| matches!(tokens.at(at), "(" | ";"));
                if let Some(open) = open.filter(|&open| tokens.at(open) == "(") {
                    (declarator, next) = (Some((index, open + 1..tokens.partner(open))), open);
                }
            }
            word if declarator.is_none() && tokens.is_word(index) => {
                next = tokens.skip_angles(next).unwrap_or(next);
                if tokens.at(next) == "(" && word != "void" {
                    declarator = Some((index, next + 1..tokens.partner(next)));
                }
            }
            _ => {}
        }
        index = next;
    }
    functions
}

/// What the tokens before a brace add to the namespace. `None` unless they open one, or `extern "C"`.
pub fn namespace_path(tokens: &Tokens, heading: Range<usize>) -> Option<String> {
    if tokens.before(heading.end).starts_with('"') {
        return Some(String::new());
    }
    let keyword = heading.clone().find(|&at| tokens.at(at) == "namespace")?;
    let is_name = |&at: &usize| {
        tokens.is_word(at) && tokens.at(at) != "inline" && tokens.skip_specifier(at).is_none()
    };
    let names = tokens.outermost(keyword + 1..heading.end).filter(is_name);
    Some(names.flat_map(|at| ["::", tokens.at(at)]).collect())
}

impl Function {
    /// Each parameter's tokens.
    pub fn split_parameters(&self, tokens: &Tokens) -> Vec<Range<usize>> {
        let Range { mut start, end } = self.parameters;
        if start == end || (start + 1 == end && tokens.at(start) == "void") {
            return Vec::new();
        }
        let mut parameters = Vec::new();
        let mut index = start;
        while index < end {
            if tokens.at(index) == "," {
                parameters.push(start..index);
                start = index + 1;
            }
            index = tokens.skip_angles(index).unwrap_or(tokens.skip(index));
        }
        parameters.push(start..end);
        parameters
    }
}
