//! Makes the headers and the compiler give way to a source that they would refuse or misread.
//!
//! A source may use a name of `<math.h>` for a helper of its own. Only the compiler can tell that
//! from an overload or a call, so it is asked: each flag that might help is tried, and is kept if
//! the source then has fewer errors.

use std::collections::BTreeSet;
use std::ffi::OsString;

use super::marks::with_attributes;
use crate::front::math_names::is_in_math_header;
use crate::front::symbols::{self, Symbol};
use crate::front::{Front, Module};
use crate::unit::Unit;
use crate::{Error, Language, tool};

/// [`Front::translate`] for the job's C and C++ sources. `for_templates` is one more remedy to try.
pub(super) fn translate(
    front: &Front,
    flags: impl Fn(&Unit) -> Vec<OsString>,
    for_templates: &[&str],
) -> Result<Vec<Module>, Error> {
    let sources: Vec<_> =
        front.job.sources.iter().filter(|it| it.language != Language::Ir).collect();
    let mut flags: Vec<_> = sources.iter().map(|source| flags(source)).collect();
    let translate = |flags: &[Vec<_>]| {
        let place = |source: &Unit| sources.partition_point(|it| it.number < source.number);
        front.translate(sources.iter().copied(), |source| flags[place(source)].clone())
    };
    let mut modules = translate(&flags).or_else(|error| {
        let find = |(source, flags): (&&Unit, &Vec<_>)| find(front, source, flags, for_templates);
        let remedies = sources.iter().zip(&flags).map(find).collect::<Result<_, _>>()?;
        if add(&mut flags, remedies) { translate(&flags) } else { Err(error) }
    })?;
    if add(&mut flags, modules.iter().map(|module| against_builtins(&module.text)).collect()) {
        modules = translate(&flags)?;
    }
    for module in &mut modules {
        module.text = module.text.lines().map(|line| as_no_builtin(line) + "\n").collect();
    }
    Ok(modules)
}

/// Whether there was anything to add.
fn add(flags: &mut [Vec<OsString>], more: Vec<Vec<OsString>>) -> bool {
    let is_news = more.iter().any(|flags| !flags.is_empty());
    flags.iter_mut().zip(more).for_each(|(flags, more)| flags.extend(more));
    is_news
}

/// clang takes a helper that is not `static` for the library's function, and replaces calls to it.
fn against_builtins(module: &str) -> Vec<OsString> {
    let is_helper =
        |it: &Symbol| it.is_defined && !it.has("internal") && is_in_math_header(it.name);
    let helpers = symbols::of(module).filter(is_helper);
    helpers.map(|helper| format!("-fno-builtin-{}", helper.name).into()).collect()
}

/// The optimiser does so even for a `static` one. Other functions must not get the attribute, which
/// also keeps it from inferring anything about them.
fn as_no_builtin(line: &str) -> String {
    let is_function = line.starts_with("define ") && line.contains(" #");
    if is_function && Symbol::parse(line).is_some_and(|it| is_in_math_header(it.name)) {
        with_attributes(line, ["nobuiltin".into()])
    } else {
        line.into()
    }
}

/// The flags that spare a source some errors.
fn find(
    front: &Front,
    source: &Unit,
    flags: &[OsString],
    for_templates: &[&str],
) -> Result<Vec<OsString>, Error> {
    let errors_with = |remedies: &[OsString]| {
        let mut command = front.clang();
        command.args(front.job.flags(source)).args(flags).args(remedies);
        command.args(["-fsyntax-only", "-w", "-ferror-limit=0", "-fno-color-diagnostics"]);
        let output = tool::run(command.args(front.job.input(source)))?;
        Ok::<_, Error>(errors(&String::from_utf8_lossy(&output.stderr)))
    };
    let mut kept = Vec::new();
    let mut left = errors_with(&kept)?;
    let words = left.iter().flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let names: BTreeSet<_> = words.filter(|word| is_in_math_header(word)).collect();
    let hide = |name| {
        let rename = format!("-D__OFFLOAD_OWN_{name}=,__offload_hidden_{name}");
        vec![rename.into(), format!("-fno-builtin-{name}").into()]
    };
    let mut remedies: Vec<Vec<OsString>> = names.into_iter().map(hide).collect();
    remedies.push(for_templates.iter().map(OsString::from).collect());

    for remedy in remedies.into_iter().filter(|remedy| !remedy.is_empty()) {
        if left.is_empty() {
            break;
        }
        let tried = [&kept[..], &remedy].concat();
        let errors = errors_with(&tried)?;
        if errors.len() < left.len() {
            (kept, left) = (tried, errors);
        }
    }
    Ok(kept)
}

/// Each error's message, and the line of the source that is quoted below it.
fn errors(said: &str) -> Vec<String> {
    let messages = said.split(" error: ").skip(1);
    messages.map(|rest| rest.lines().take(2).collect::<Vec<_>>().join(" ")).collect()
}
