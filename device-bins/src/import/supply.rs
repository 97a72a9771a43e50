//! Supplies the functions of the dialect that imported modules call.
//!
//! In the headers they are macros, built-ins and static functions, so each gets a wrapper in C with
//! the signature that the module declares. That way the headers stay the one place that knows the
//! dialect, and clang checks each declaration against them.

use std::collections::{HashMap, HashSet};

use super::text::{self, Head};
use crate::front::Module;
use crate::front::symbols::{self, Symbol};
use crate::gpu::header;
use crate::job::Header;
use crate::target::TargetKind;
use crate::unit::Unit;
use crate::{Error, Job};

const HEADER: Header = header!("import", "__offload_import.h");
const WRAPPER: &str = "__offload_import_";

/// How the names start that a back end's libraries or the driver define.
const LINKED_LATER: [&str; 6] =
    ["llvm.", "__cxa_", "__nv_", "__ocml_", "__offload_", "__assertfail"];
const NVIDIA_DRIVER: [&str; 3] = ["vprintf", "malloc", "free"];

/// LLVM has intrinsics of these names, but GPUs have them only in libraries.
const LIBRARY_MATH: [&str; 18] = [
    "acos", "asin", "atan", "atan2", "cos", "cosh", "exp", "exp10", "exp2", "ldexp", "log",
    "log10", "log2", "pow", "sin", "sinh", "tan", "tanh",
];

/// A function that a module calls and no source defines.
struct Wanted<'a> {
    module: usize,
    head: Head<'a>,
    /// Its name in C.
    function: String,
}

/// Gives the imported modules with their calls redirected, and the module that they then call.
pub(super) fn dialect(
    job: &Job,
    imported: Vec<Module>,
    translated: &[Module],
    translate: impl Fn(&Unit) -> Result<String, Error>,
) -> Result<(Vec<Module>, Option<Module>), Error> {
    let wanted = wanted(&imported, translated, matches!(job.target.0, TargetKind::Nvidia(_)));
    if wanted.is_empty() {
        return Ok((imported, None));
    }
    let refusal = |it: &Wanted, reason: &str| {
        format!(
            "{}: @{} is not defined, and {} is no function of the dialect: {reason}",
            imported[it.module].name,
            it.head.symbol.name,
            it.head.signature().replacen(" (", &format!(" {}(", it.function), 1)
        )
    };

    // The nth line of "wrappers" is that of the nth function.
    let mut source = format!("{}#line 1 \"wrappers\"\n", HEADER.1);
    for (number, it) in wanted.iter().enumerate() {
        let other_type = || job.failed(refusal(it, "those take only scalars and plain pointers"));
        source += &(wrapper(number, it).ok_or_else(other_type)? + "\n");
    }
    let complaint = |line: &str| {
        let (place, reason) = line.strip_prefix("wrappers:")?.split_once(": error: ")?;
        let it = wanted.get(place.split(':').next()?.parse::<usize>().ok()?.checked_sub(1)?)?;
        let is_unknown = reason.contains("undeclared");
        Some(refusal(it, if is_unknown { "it has none of that name" } else { reason }))
    };
    let unit = Unit::generated(job.write("import/dialect.c", source)?, job.sources.len());
    let dialect = translate(&unit).map_err(|error| {
        let Error::CompileFailed { output, .. } = &error else { return error };
        let mut complaints: Vec<_> = output.lines().filter_map(complaint).collect();
        complaints.dedup();
        if complaints.is_empty() { error } else { job.failed(complaints.join("\n")) }
    })?;

    let callee = |(number, it): (usize, &Wanted)| {
        let wrapper = format!("{WRAPPER}{number}");
        if it.head.is_variadic() {
            returned_by(&dialect, &wrapper).unwrap_or(wrapper)
        } else {
            wrapper
        }
    };
    let callees: Vec<_> = wanted.iter().enumerate().map(callee).collect();
    let redirect = |(number, module): (usize, &Module)| {
        let own = wanted.iter().zip(&callees).filter(|(it, _)| it.module == number);
        let own: HashMap<_, _> = own.map(|(it, callee)| (it.head.symbol.name, callee)).collect();
        let names = text::globals(&module.text).into_iter();
        let edits = names.filter_map(|name| Some((name.clone(), own.get(&module.text[name])?)));
        Module { name: module.name.clone(), text: text::splice(&module.text, edits) }
    };
    let redirected = imported.iter().enumerate().map(redirect).collect();
    Ok((redirected, Some(Module { name: "the dialect".into(), text: offer(&dialect, &callees) })))
}

fn wanted<'a>(imported: &'a [Module], translated: &[Module], is_nvidia: bool) -> Vec<Wanted<'a>> {
    let all = imported.iter().chain(translated).flat_map(|module| symbols::of(&module.text));
    let defined: HashSet<_> =
        all.filter(|it| it.is_defined && !it.is_local()).map(|it| it.name).collect();
    let mut wanted = Vec::new();
    for (module, Module { text, .. }) in imported.iter().enumerate() {
        // Front ends declare many functions that they never call.
        let mut seen = HashSet::new();
        let names = text::globals(text).into_iter().map(|name| &text[name]);
        let used: HashSet<_> = names.filter(|name| !seen.insert(*name)).collect();
        for head in text.lines().filter_map(Head::parse).filter(|it| !it.symbol.is_defined) {
            let name = head.symbol.name;
            let is_left = defined.contains(name)
                || LINKED_LATER.iter().any(|start| name.starts_with(start))
                || (is_nvidia && NVIDIA_DRIVER.contains(&name));
            let function = instead_of(name).or_else(|| (!is_left).then(|| name.into()));
            if let Some(function) = function.filter(|_| used.contains(name)) {
                wanted.push(Wanted { module, head, function });
            }
        }
    }
    wanted
}

/// What C would have in place of an intrinsic, such as `expf` for `llvm.exp.f32`.
fn instead_of(intrinsic: &str) -> Option<String> {
    match intrinsic.split('.').collect::<Vec<_>>()[..] {
        ["llvm", name, "f32", ..] if LIBRARY_MATH.contains(&name) => Some(format!("{name}f")),
        ["llvm", name, "f64", ..] if LIBRARY_MATH.contains(&name) => Some(name.into()),
        ["llvm", "trap" | "debugtrap"] => Some("__builtin_trap".into()),
        _ => None,
    }
}

/// One line of C. A variadic function cannot be wrapped, so its line only asks for its address.
fn wrapper(number: usize, Wanted { head, function, .. }: &Wanted) -> Option<String> {
    let is_identifier = function.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let function = if is_identifier { function } else { "__offload_unknown" };
    if head.is_variadic() {
        return Some(format!("__offload_printer {WRAPPER}{number}(void) {{ return {function}; }}"));
    }
    let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
    for (at, parameter) in head.parameters.iter().enumerate() {
        let ty = c_type(&parameter.ty()).filter(|_| parameter.byval().is_none())?;
        parameters.push(format!("{ty} __{at}"));
        arguments.push(format!("__{at}"));
    }
    let result = c_type(&head.result())?;
    Some(format!(
        "__attribute__((__always_inline__)) {result} {WRAPPER}{number}({}) {{ {}{function}({}); }}",
        if parameters.is_empty() { "void".into() } else { parameters.join(", ") },
        if result == "void" { "" } else { "return " },
        arguments.join(", ")
    ))
}

fn c_type(ty: &str) -> Option<&'static str> {
    Some(match ty {
        "void" => "void",
        "i1" => "_Bool",
        "i32" => "uint32_t",
        "i64" => "uint64_t",
        "float" => "float",
        "double" => "double",
        "ptr" => "void *",
        _ => return None,
    })
}

/// The symbol whose address a function returns.
fn returned_by(module: &str, function: &str) -> Option<String> {
    let (_, rest) = module.split_once(&format!("@{function}("))?;
    Some(rest[text::globals(rest).first()?.clone()].into())
}

/// Lets other modules call the `callees`, and leaves out of the image what none calls.
fn offer(dialect: &str, callees: &[String]) -> String {
    let is_offered =
        |it: Symbol| it.name.starts_with(WRAPPER) || callees.iter().any(|name| name == it.name);
    let line = |line: &str| match line.strip_prefix("define ") {
        Some(rest) if Symbol::parse(line).is_some_and(is_offered) => {
            format!("define linkonce_odr {}\n", rest.trim_start_matches("internal "))
        }
        _ => format!("{line}\n"),
    };
    dialect.lines().map(line).collect()
}
