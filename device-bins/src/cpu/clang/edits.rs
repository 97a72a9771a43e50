//! Changes to a module's text between clang's steps.

use std::borrow::Cow;
use std::collections::HashSet;

use super::symbols::{Symbols, name_of};
use super::{Found, convergence};
use crate::cpu::dialect;
use crate::front::math_names::is_in_math_header;
use crate::front::symbols;
use crate::ir::{self, Token};

/// Renames the helpers that have names of `<math.h>`. LLVM makes up calls of such names, as of
/// `exp2f` for `powf(2, x)`, and those are meant for the library.
pub fn set_own_math_apart(text: &str) -> String {
    let functions = text.lines().filter(|line| line.starts_with("define "));
    let functions = functions.filter_map(symbols::Symbol::parse);
    let own = functions.filter(|it| !it.has("available_externally") && is_in_math_header(it.name));
    let own: HashSet<_> = own.map(|it| it.name).collect();
    if own.is_empty() {
        return text.into();
    }
    let rename = |token: &Token| {
        token.global().filter(|name| own.contains(name)).map(|name| format!("@{name}.own"))
    };
    text.split_inclusive('\n').map(|line| replace_tokens(line, rename)).collect()
}

/// Tells LLVM what C cannot say of the dialect, and makes it inline what calls the dialect.
/// Unoptimised, only the ways to `__gpu_lane_mask` are inlined, so that their places can be numbered.
pub fn before_optimizing(
    text: &str,
    symbols: &Symbols,
    kernels: &[Found],
    optimizes: bool,
) -> String {
    let stops = |name: &str| dialect::WAITS.contains(&name) || name == dialect::EXIT;
    let (waiting, waits_anywhere) = (symbols.reaching(stops), symbols.may_use_anywhere(stops));
    let inlined = symbols.reaching(|name| match optimizes {
        true => dialect::WAITS.contains(&name) || dialect::is_query(name) || name == dialect::EXIT,
        false => name == dialect::LANE_MASK,
    });
    let edit = |item| -> Cow<str> {
        let Some((name, _)) = name_of(item) else { return item.into() };
        let (heading, body) = item.split_at(item.find('\n').unwrap_or(item.len()));
        if let Some((_, range)) = dialect::QUERIES.iter().find(|query| query.0 == name) {
            let (axis, [start, end]) =
                (if name == dialect::LANE_ID { "" } else { "i32" }, [range.start, range.end]);
            let promises = "nounwind nosync nocallback willreturn speculatable memory(none)";
            return format!(
                "declare noundef range(i32 {start}, {}) i32 @{name}({axis}) {promises}\n",
                end as i32
            )
            .into();
        } else if item.starts_with('@') {
            // LLVM would make a local variable of one that no other function seems to touch.
            let is_shared = symbols.is_thread_local(&name);
            return if is_shared {
                replace_word(item, "internal", "hidden").into()
            } else {
                item.into()
            };
        } else if !item.starts_with("define ") {
            return item.into();
        }
        let mut heading = heading.to_owned();
        // While a work-item waits, others write through pointers that `restrict` says only it uses.
        // And LLVM drops a store through one if only an exit keeps it from being overwritten.
        if waits_anywhere || waiting.contains(name.as_str()) {
            heading = replace_word(&heading, "noalias", "");
        }
        if let Some((_, _, outline)) = kernels.iter().find(|kernel| kernel.1 == name) {
            let (bytes, align) = (outline.argument_bytes().max(1), outline.alignment);
            let promises = format!("ptr noalias readonly align {align} dereferenceable({bytes})");
            heading = replace_word(&heading, "ptr", &promises);
        } else if let Some((number, attributes)) =
            symbols.attributes(&name).filter(|_| inlined.contains(name.as_str()))
        {
            let kept = attributes
                .split(' ')
                .filter(|it| !matches!(*it, "noinline" | "optnone" | "alwaysinline"));
            heading = replace_word(
                &heading,
                number,
                &(kept.collect::<Vec<_>>().join(" ") + "alwaysinline"),
            );
        }
        (heading + body).into()
    };
    ir::items(text).map(edit).collect()
}

/// Empties the functions that code in lockstep replaces, and fits the others for any instruction
/// set and for stacks.
pub fn before_finishing(text: &str, replaced: &HashSet<&str>) -> String {
    let mut places = 0;
    let edit = |item| -> Cow<str> {
        match name_of(item) {
            Some((name, spelling)) if replaced.contains(name.as_str()) => {
                format!("define internal void {spelling}(ptr) {{\n  unreachable\n}}\n").into()
            }
            Some(_) if item.starts_with("define ") => convergence::number_places(item, &mut places),
            _ if item.starts_with("attributes ") => {
                item.replace(r#""target-cpu"="x86-64""#, "").into()
            }
            _ => item.into(),
        }
    };
    ir::items(text).map(edit).collect()
}

/// Names and strings are left alone.
fn replace_word(line: &str, word: &str, replacement: &str) -> String {
    replace_tokens(line, |token| (*token == Token::Word(word)).then(|| replacement.into()))
}

fn replace_tokens(line: &str, replace: impl Fn(&Token) -> Option<String>) -> String {
    let (mut text, mut done) = (String::new(), 0);
    for (new, span) in ir::spanned(line).filter_map(|(token, span)| Some((replace(&token)?, span)))
    {
        text.extend([&line[done..span.start], &new]);
        done = span.end;
    }
    text + &line[done..]
}
