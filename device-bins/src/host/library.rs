//! Makes the C library's headers behave more like a GPU's.

use std::collections::HashSet;

use super::functions::Function;
use super::tokens::Tokens;
use crate::Language;

/// The headers declare far more functions than a GPU's, such as `select`, `gamma` and `y1`. Where
/// the source has a kernel or a variable of such a name, the library's gives way.
pub fn hide_taken_names(tokens: &mut Tokens, functions: &[Function], language: Language) {
    let is_global = |it: &&Function| it.namespace.is_empty() && it.class.is_none();
    let (library, own): (Vec<_>, Vec<_>) =
        functions.iter().filter(is_global).partition(|it| tokens.is_system(it.name));
    let library: HashSet<_> = library.iter().map(|it| tokens.at(it.name)).collect();
    let declarators: HashSet<_> = own.iter().map(|it| it.name).collect();
    let is_own = |&at: &usize| library.contains(tokens.at(at)) && !tokens.is_system(at);

    let kernels = own.iter().filter(|it| it.kernel_mark.is_some()).map(|it| it.name);
    let variables = tokens.outermost(0..tokens.len()).filter(|&at| {
        matches!(tokens.at(at + 1), "=" | ";" | "," | "[" | "{" | "__attribute__")
            && (tokens.is_word(at.wrapping_sub(1)) || matches!(tokens.before(at), "*" | ","))
    });
    let mut taken: HashSet<_> =
        kernels.chain(variables).filter(is_own).map(|at| tokens.at(at)).collect();
    // In C++ the kernel may be just another overload.
    for call in (0..tokens.len()).filter(|&at| tokens.at(at + 1) == "(").filter(is_own) {
        if !declarators.contains(&call) {
            taken.remove(tokens.at(call));
        }
    }
    if language == Language::C {
        let is_private = |it: &&&Function| tokens.contains(it.start..it.name, &["static"]);
        let helpers = own.iter().filter(is_private).map(|it| it.name);
        taken.extend(helpers.filter(is_own).map(|at| tokens.at(at)));
    }
    for index in 0..tokens.len() {
        if taken.contains(tokens.at(index)) && tokens.is_system(index) {
            tokens.replace(index, format!("__offload_hidden_{}", tokens.at(index)));
        }
    }
}

/// gcc calls the library for `fmin` and `fmax`, which keeps a loop scalar. prelude.h has its own.
pub fn inline_for_gcc(tokens: &mut Tokens, functions: &[Function], language: Language) {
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
