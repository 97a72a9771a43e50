//! Makes kernels of ordinary functions, because clang refuses its attribute on a template.
//!
//! An ordinary function's arguments do not tell its parameters: small structs are packed or split,
//! and empty ones dropped. But unoptimised code starts by gathering each parameter in a variable, and
//! debug information lists those in order. So the kernel takes one argument of each variable's
//! type, and fills the variables from these instead.

use std::collections::{HashMap, HashSet};

use crate::front::symbols::Symbol;
use crate::gpu::marks::Marked;
use crate::import::text::size_of;

/// For a source that has template kernels.
pub const FLAGS: &[&str] = &["-D__OFFLOAD_PLAIN_KERNELS", "-g", "-fno-discard-value-names"];

const DECLARE: &str = "#dbg_declare(";

pub fn make_kernels(module: &str, marked: &Marked) -> Result<String, String> {
    let is_parameter = |line: &&str| line.contains("!DILocalVariable(") && line.contains("arg: ");
    let parameters: HashSet<_> =
        module.lines().filter(is_parameter).filter_map(|line| line.split(' ').next()).collect();
    let is_wanted = |it: &Symbol| marked.get(it.name).is_some_and(|marks| marks.is_plain_kernel);

    let (mut lines, mut result) = (module.lines(), String::new());
    while let Some(line) = lines.next() {
        match Symbol::parse(line).filter(|it| it.is_defined).filter(is_wanted) {
            None => result.extend([line, "\n"]),
            Some(Symbol { name, .. }) => {
                let body: Vec<_> = lines.by_ref().take_while(|&line| line != "}").collect();
                result += &make_kernel(name, line, &body, &parameters).ok_or_else(|| {
                    format!("the parameters of kernel '{name}' must be trivially copyable")
                })?;
            }
        }
    }
    Ok(result)
}

fn make_kernel(
    name: &str,
    head: &str,
    body: &[&str],
    parameters: &HashSet<&str>,
) -> Option<String> {
    let (start, rest) = head.split_once(&format!("void @{name}("))?;
    let (old_arguments, attributes) = rest.split_at(rest.rfind(" #")?);
    if !attributes.contains("!dbg") {
        return None;
    }
    let definitions: HashMap<_, _> = body.iter().filter_map(|line| definition(line)).collect();
    // The old arguments, and what is computed from them.
    let mut gone: HashSet<_> = locals(old_arguments).filter(|name| !is_type(name)).collect();

    let (mut arguments, mut text) = (Vec::new(), String::new());
    for line in body {
        if locals(line).any(|name| gone.contains(name)) {
            gone.extend(definition(line).map(|(name, _)| name));
            // Whatever does more than gather a parameter cannot be left out.
            if line.contains("!dbg") || line.contains(DECLARE) {
                return None;
            }
            continue;
        }
        if let Some((_, operands)) = line.split_once(DECLARE)
            && parameters.contains(operands.split(", ").nth(1)?)
        {
            let variable = Variable::find(locals(operands).next()?, &definitions)?;
            let is_restricted = variable.name.strip_suffix(".addr").is_some_and(|name| {
                let mut old = old_arguments.split(", ");
                old.any(|it| it.contains(" noalias ") && locals(it).last() == Some(name))
            });
            let (argument, fill) = variable.fill(arguments.len(), is_restricted);
            arguments.push(argument);
            text += &fill;
        }
        text.extend([line, "\n"]);
    }
    let arguments = arguments.join(", ");
    Some(format!("{start}amdgpu_kernel void @{name}({arguments}){attributes}\n{text}}}\n"))
}

/// An `alloca`.
struct Variable<'a> {
    name: &'a str,
    ty: &'a str,
    align: &'a str,
}

impl<'a> Variable<'a> {
    fn find(name: &'a str, definitions: &HashMap<&'a str, &'a str>) -> Option<Self> {
        let instruction = definitions.get(name)?;
        if instruction.starts_with("addrspacecast ") {
            return Self::find(locals(instruction).next()?, definitions);
        }
        let (ty, rest) = instruction.strip_prefix("alloca ")?.rsplit_once(", align ")?;
        // An object that must not be copied is passed by its address.
        let is_copy = !name.contains(".indirect_addr");
        is_copy.then_some(Self { name, ty, align: rest.split(',').next()? })
    }

    /// A kernel's argument for it, and the instruction that copies that into it.
    fn fill(&self, number: usize, is_restricted: bool) -> (String, String) {
        let Self { name, ty, align } = self;
        let (from, to) = (format!("%offload.argument.{number}"), "ptr addrspace(5)");
        if !ty.starts_with(['%', '{', '[']) {
            let promise = if is_restricted { "noalias " } else { "" };
            let store = format!("  store {ty} {from}, {to} {name}, align {align}\n");
            return (format!("{ty} {promise}{from}"), store);
        }
        let size = size_of(ty);
        let copy = format!(
            "  call void @llvm.memcpy.p5.p4.i64({to} align {align} {name}, \
             ptr addrspace(4) align {align} {from}, i64 {size}, i1 false)\n"
        );
        (format!("ptr addrspace(4) byref({ty}) align {align} {from}"), copy)
    }
}

/// The name that an instruction defines, and the instruction.
fn definition(line: &str) -> Option<(&str, &str)> {
    line.trim_start().split_once(" = ").filter(|(name, _)| name.starts_with('%'))
}

fn is_type(name: &str) -> bool {
    let name = name.trim_start_matches(['%', '"']);
    ["struct.", "class.", "union."].iter().any(|kind| name.starts_with(kind))
}

/// The names of values and types in a line, each with its `%`.
fn locals(line: &str) -> impl Iterator<Item = &str> {
    line.match_indices('%').map(|(at, _)| {
        let rest = &line[at..];
        let end = match rest.strip_prefix("%\"") {
            Some(quoted) => quoted.find('"').map(|end| end + 3),
            None => rest.find([' ', ',', ')', ']', '}']),
        };
        &rest[..end.unwrap_or(rest.len())]
    })
}
