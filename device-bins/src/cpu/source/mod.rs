//! Rewrites a preprocessed source into what a compiler for the CPU takes.
//!
//! Only declarations change: shared variables, names that the C library has taken, and a wrapper
//! around each kernel. No statement does, and nothing is concluded from one.

pub mod functions;
pub mod kernels;
pub mod library;
mod shared;
pub mod tokens;

use super::compiler::{Compiler, Family};
use super::{CONSTRUCTOR, DESTRUCTOR};
use crate::unit::Unit;
use crate::{Error, Job, Language, parallel};
use tokens::{Refusal, Tokens};

pub struct Source<'a> {
    pub unit: &'a Unit,
    /// One `char` for each byte. Its kernels are still as the user wrote them.
    pub text: String,
    /// The C library's functions that it defines for itself.
    pub own_names: Vec<String>,
}

/// Reads sources in C and C++, and learns from them which compiler this is.
pub fn read<'a>(
    job: &Job,
    compiler: &mut Compiler,
    units: Vec<&'a Unit>,
) -> Result<Vec<Source<'a>>, Error> {
    let texts = job.run_all(units.iter().map(|unit| compiler.preprocess(unit)))?;
    parallel::map(&units, |unit| compiler.warn(unit)).into_iter().collect::<Result<(), _>>()?;
    let mut sources = Vec::new();
    for (unit, text) in units.into_iter().zip(texts) {
        let mut text = tokens::widen(&text);
        if sources.is_empty() {
            compiler.family = Family::of(&text);
            text += &lifetime_kernels(unit.language);
        }
        sources.push(lower(unit, &text).map_err(|refusal| compiler.refuse(unit, refusal))?);
    }
    Ok(sources)
}

/// Reads a source that joins those from [`read`].
pub fn read_more<'a>(job: &Job, compiler: &Compiler, unit: &'a Unit) -> Result<Source<'a>, Error> {
    let text = tokens::widen(&job.run(&mut compiler.preprocess(unit))?);
    lower(unit, &text).map_err(|refusal| compiler.refuse(unit, refusal))
}

/// Constructors and destructors run in kernels like any other.
fn lifetime_kernels(language: Language) -> String {
    let linkage = if language == Language::Cxx { "extern \"C\"" } else { "" };
    let mark = functions::KERNEL_MARK;
    let kernel = |run| format!("\n{linkage} {mark} void {run}_kernel(void) {{ {run}(); }}\n");
    kernel(CONSTRUCTOR) + &kernel(DESTRUCTOR)
}

/// Replaces what the compiler would not understand.
fn lower<'a>(unit: &'a Unit, text: &str) -> Result<Source<'a>, Refusal> {
    let text = Tokens::new(text)?.without_pragmas(tunes_loop);
    let mut tokens = Tokens::new(&text)?;
    let functions = functions::find(&tokens);
    shared::rewrite(&mut tokens, unit.language)?;
    let own_names = library::hide_taken_names(&mut tokens, &functions, unit.language);
    Ok(Source { unit, text: tokens.render(), own_names })
}

/// Such a pragma suits a GPU, and may name a macro that the preprocessor has left unexpanded. A bare
/// `unroll` helps.
fn tunes_loop(pragma: &str) -> bool {
    let words: Vec<_> = pragma.split([' ', '\t', '(']).filter(|word| !word.is_empty()).collect();
    matches!(
        words[..],
        ["unroll", _, ..] | ["nounroll"] | ["clang", "loop", ..] | ["GCC", "unroll", ..]
    )
}
