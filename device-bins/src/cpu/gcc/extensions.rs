//! Makes up for what gcc lacks of clang.

use std::collections::HashSet;

use crate::Language;
use crate::cpu::compiler::Family;
use crate::cpu::source::Source;
use crate::cpu::source::functions::{self, Function};
use crate::cpu::source::tokens::{Refusal, Tokens};

pub fn lower(source: &Source, family: Family) -> Result<String, Refusal> {
    let mut tokens = Tokens::new(&source.text)?;
    if family == Family::Gcc {
        let functions = functions::find(&tokens);
        inline_extremes(&mut tokens, &functions, source.unit.language);
        rewrite_vectors(&mut tokens)?;
    }
    Ok(tokens.render())
}

/// gcc calls the library for `fmin` and `fmax`, which keeps a loop scalar. prelude.h has its own.
fn inline_extremes(tokens: &mut Tokens, functions: &[Function], language: Language) {
    let own = functions.iter().filter(|it| it.body.is_some() && !tokens.is_system(it.name));
    let defined: HashSet<_> = own.map(|it| tokens.at(it.name)).collect();
    for index in functions.iter().filter_map(|it| it.body.clone()).flatten() {
        let written = tokens.at(index);
        let name = written.trim_start_matches("__builtin_");
        let is_overloaded = language == Language::Cxx && name == written;
        let is_known = matches!(name, "fminf" | "fmaxf")
            || (matches!(name, "fmin" | "fmax") && !is_overloaded);
        let is_plain_call =
            tokens.at(index + 1) == "(" && !matches!(tokens.before(index), "." | "->" | "::");
        if is_known && is_plain_call && !defined.contains(written) {
            tokens.replace(index, format!("__offload_{name}"));
        }
    }
}

/// gcc would ignore `ext_vector_type`, and make a scalar.
fn rewrite_vectors(tokens: &mut Tokens) -> Result<(), Refusal> {
    for index in 0..tokens.len() {
        let is_attribute = matches!(tokens.at(index), "ext_vector_type" | "__ext_vector_type__");
        if !is_attribute || tokens.at(index + 1) != "(" {
            continue;
        }
        let element = element_type(tokens, index).ok_or_else(|| {
            tokens.refuse(index, "gcc takes ext_vector_type in a plain typedef only; install clang")
        })?;
        if tokens.before(index) == "::" {
            tokens.replace(index - 2, "gnu");
        }
        tokens.replace(index, "vector_size");
        // Three elements take the room of four.
        let count = tokens.copy(index + 1..tokens.skip(index + 1));
        tokens.insert_after(index + 1, &format!("sizeof({element}) * ({count} == 3 ? 4 : ("));
        tokens.insert_before(tokens.partner(index + 1), "))");
    }
    Ok(())
}

/// The `T` of `typedef T name` or `using name = T`, with the attribute anywhere.
fn element_type(tokens: &Tokens, attribute: usize) -> Option<String> {
    let start = (0..attribute).rfind(|&at| matches!(tokens.at(at), "typedef" | "using" | ";"))?;
    let (mut words, mut index) = (Vec::new(), start);
    while !matches!(tokens.at(index), ";" | "") {
        index = tokens.skip_specifier(index).unwrap_or_else(|| {
            words.push(tokens.at(index));
            index + 1
        });
    }
    match words[..] {
        ["typedef", ref element @ .., _] | ["using", _, "=", ref element @ ..] => {
            Some(element.join(" "))
        }
        _ => None,
    }
}
