//! Makes the C library's headers behave more like a GPU's.

use std::collections::HashSet;

use super::functions::Function;
use super::tokens::Tokens;
use crate::Language;

/// The headers declare far more functions than a GPU's, such as `select`, `gamma` and `y1`. Where
/// the source has a function or a variable of such a name, the library's gives way. Returns those
/// names, of which the compiler must then assume nothing.
pub fn hide_taken_names(
    tokens: &mut Tokens,
    functions: &[Function],
    language: Language,
) -> Vec<String> {
    let is_global = |it: &&Function| it.namespace.is_empty() && it.class.is_none();
    let (library, own): (Vec<_>, Vec<_>) =
        functions.iter().filter(is_global).partition(|it| tokens.is_system(it.name));
    let signatures: HashSet<_> = library.iter().map(|it| signature(tokens, it)).collect();
    // In `float (exp10f)(float)`, the name does not look like a function's.
    let in_parentheses = library
        .iter()
        .map(|it| &it.parameters)
        .filter(|it| it.len() == 1 && tokens.at(it.end + 1) == "(");
    let names = library.iter().map(|it| it.name).chain(in_parentheses.map(|it| it.start));
    let library: HashSet<_> = names.map(|at| tokens.at(at)).collect();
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
    // There a helper replaces the library's function only if it cannot be an overload.
    let replaces =
        |it: &&&Function| language == Language::C || signatures.contains(&signature(tokens, it));
    let helpers = own.iter().filter(|it| it.body.is_some()).filter(replaces).map(|it| it.name);
    taken.extend(helpers.filter(is_own).map(|at| tokens.at(at)));
    let mut names: Vec<_> = taken.iter().map(|&name| name.to_owned()).collect();
    names.sort_unstable();
    for index in 0..tokens.len() {
        if taken.contains(tokens.at(index)) && tokens.is_system(index) {
            tokens.replace(index, format!("__offload_hidden_{}", tokens.at(index)));
        }
    }
    names
}

/// A function's name, and the words of its parameters that make up plain types.
fn signature<'a>(tokens: &Tokens<'a>, function: &Function) -> Vec<&'a str> {
    const WORDS: [&str; 10] =
        [",", "*", "char", "double", "float", "int", "long", "short", "size_t", "unsigned"];
    let words =
        function.parameters.clone().map(|at| tokens.at(at)).filter(|word| WORDS.contains(word));
    [tokens.at(function.name)].into_iter().chain(words).collect()
}
