//! Reads what gpuintrin.h says of kernels through clang's annotations: their launch bounds, and that
//! a function is a kernel where clang's own attribute cannot be used.

use std::collections::HashMap;

use crate::front::symbols::{Symbol, split_name};
use crate::import::text::KERNEL_CONVENTIONS;

const ANNOTATIONS: &str = "llvm.global.annotations";
const KERNEL: &str = r#"c"offload.kernel\00""#;
const BOUNDS: &str = r#"c"offload.launch_bounds\00""#;
/// The back ends ignore larger bounds, or refuse them.
const MAX_ITEMS: u32 = 1024;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Marks {
    /// It is to be a kernel, and clang has made an ordinary function of it.
    pub is_plain_kernel: bool,
    pub max_items: Option<u32>,
    pub min_groups: Option<u32>,
}

/// By the function's name, as [`Symbol::name`] has it.
pub(crate) type Marked = HashMap<String, Marks>;

/// Looks a function up by its real name, which IR may spell with quotes and escapes.
pub(crate) fn of<'a>(marked: &'a Marked, name: &str) -> Option<&'a Marks> {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    let quoted = || format!("\"{}\"", name.bytes().map(escape).collect::<String>());
    marked.get(name).or_else(|| marked.get(&quoted()))
}

/// Takes the annotations out of a module. They must go before LLVM reads it again, since clang
/// gives those for AMD GPUs the wrong types.
pub(super) fn take(module: &str) -> Result<(String, Marked), String> {
    let variables: HashMap<_, _> =
        module.lines().filter_map(|line| split_name(line.strip_prefix('@')?)).collect();
    let mut marked = Marked::new();
    let list = variables.get(ANNOTATIONS).copied().unwrap_or_default();
    // Each names the annotated thing, the text, the source file and perhaps the arguments.
    for annotation in list.split("} {") {
        let mut names = annotation.split('@').skip(1).filter_map(split_name);
        let mut next = || Some(names.next()?.0.trim_end_matches(','));
        let (Some(function), Some(text), _, arguments) = (next(), next(), next(), next()) else {
            continue;
        };
        let value = |name| variables.get(name).copied().unwrap_or_default();
        if value(text).contains(KERNEL) {
            marked.entry(function.into()).or_default().is_plain_kernel = true;
        } else if value(text).contains(BOUNDS) {
            let (items, groups) = bounds(arguments.map_or("", value)).ok_or_else(|| {
                format!(
                    "the launch bounds of '{function}' must be a positive number of work-items, \
                     and optionally a number of groups"
                )
            })?;
            // An instantiation may add to its template's.
            let marks = marked.entry(function.into()).or_default();
            marks.max_items = Some(marks.max_items.unwrap_or(MAX_ITEMS).min(items));
            marks.min_groups = marks.min_groups.max(groups);
        }
    }
    let lines = module.lines().map(|line| match Symbol::parse(line) {
        Some(symbol) if symbol.name == ANNOTATIONS => Ok("\n".into()),
        Some(symbol) => Ok(checked(line, &symbol, marked.get(symbol.name))? + "\n"),
        None => Ok(format!("{line}\n")),
    });
    Ok((lines.collect::<Result<_, String>>()?, marked))
}

/// From a constant such as `{ i32, i32 } { i32 256, i32 2 }`.
fn bounds(constant: &str) -> Option<(u32, Option<u32>)> {
    let (values, _) = constant.split_once("} { ")?.1.split_once(" }")?;
    let number = |value: &str| value.strip_prefix('i')?.split_once(' ')?.1.parse::<u32>().ok();
    match values.split(", ").map(number).collect::<Option<Vec<_>>>()?[..] {
        [items @ (1..)] | [items @ (1..), 0] => Some((items, None)),
        [items @ (1..), groups] => Some((items, Some(groups))),
        _ => None,
    }
}

/// Refuses marks that make no sense. A kernel that the source instantiates only by using it must
/// outlive that use, which the optimiser may remove.
fn checked(line: &str, symbol: &Symbol, marks: Option<&Marks>) -> Result<String, String> {
    let name = symbol.name;
    let is_plain_kernel = marks.is_some_and(|marks| marks.is_plain_kernel);
    let is_kernel = is_plain_kernel || KERNEL_CONVENTIONS.iter().any(|it| symbol.has(it));
    if marks.is_some() && !is_kernel {
        Err(format!("'{name}' has launch bounds, but is no kernel"))
    } else if is_plain_kernel && !symbol.has("void") {
        Err(format!("kernel '{name}' must be a function that returns void"))
    } else if is_plain_kernel && symbol.has("internal") {
        Err(format!("kernel '{name}' is static or local to its source, so it could not be found"))
    } else if is_kernel && symbol.has("linkonce_odr") {
        Ok(line.replacen("linkonce_odr", "weak_odr", 1))
    } else {
        Ok(line.into())
    }
}

/// Replaces the first line of each marked function's definition.
pub(crate) fn edit_definitions(
    module: &str,
    marked: &Marked,
    edit: impl Fn(&str, &Marks) -> String,
) -> String {
    let edited = module.lines().map(|line| {
        let symbol = Symbol::parse(line).filter(|symbol| symbol.is_defined);
        let marks = symbol.and_then(|symbol| marked.get(symbol.name));
        marks.map_or_else(|| line.to_owned(), |marks| edit(line, marks)) + "\n"
    });
    edited.collect()
}

/// Adds attributes to a definition's first line, beside the group that clang gives every function.
pub(crate) fn with_attributes(line: &str, attributes: impl IntoIterator<Item = String>) -> String {
    let (head, group) = line.split_at(line.rfind(" #").unwrap_or(line.len() - " {".len()));
    let attributes: String = attributes.into_iter().map(|it| format!(" {it}")).collect();
    [head, &attributes, group].concat()
}
