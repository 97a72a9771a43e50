//! Takes in LLVM IR that a language's front end wrote, as text or bitcode.
//!
//! One module builds for every target if it follows the conventions in docs/kernels.md. clang
//! prints it in a regular form, which is checked, fitted to the target, and joined by a module with
//! the functions of the dialect that it calls. IR that was made for the very GPU is native, and may
//! use all that the GPU has.

mod amdgpu;
mod conventions;
mod origin;
mod retarget;
mod supply;
pub(crate) mod text;

use std::collections::HashMap;
use std::fs;

use origin::Origin;
use text::Head;

use crate::front::{Front, Module, symbols};
use crate::target::TargetKind;
use crate::unit::Unit;
use crate::{Error, Job, Language, parallel};

/// Gives the modules to link, from those that were `translated` from the job's C and C++ sources,
/// and from its IR. `translate` makes a module of one more source in C.
///
/// They are in the order of the sources, and the dialect is last. For the CPU, kernels are left as
/// `spir_kernel` and shared variables in address space 3.
pub(crate) fn complete(
    front: &Front,
    translated: Vec<Module>,
    translate: impl Fn(&Unit) -> Result<String, Error>,
) -> Result<Vec<Module>, Error> {
    let job = front.job;
    let is_ir = |source: &&Unit| source.language == Language::Ir;
    let sources: Vec<_> = job.sources.iter().filter(is_ir).collect();
    if sources.is_empty() {
        return Ok(translated);
    }
    let printed = parallel::map(&sources, |source| read(front, source));
    let (printed, native): (Vec<_>, Vec<_>) = printed.into_iter().collect::<Result<_, _>>()?;
    check_joints(job, &printed, &translated)?;
    let (printed, dialect) = supply::dialect(job, printed, &translated, translate)?;

    let mut imported = printed.into_iter().zip(native).map(|(module, is_native)| Module {
        text: retarget::fit(job, &module.text, is_native),
        ..module
    });
    // Constructors run in the order of the sources.
    let mut translated = translated.into_iter();
    let next = |source| if is_ir(&source) { imported.next() } else { translated.next() };
    let mut modules: Vec<_> = job.sources.iter().filter_map(next).chain(dialect).collect();
    if job.target.0 == TargetKind::Vulkan {
        // A call and its callee must agree on the convention, and clang gives C this one.
        for module in &mut modules {
            module.text = text::replace(&module.text, " spir_func ", " ");
        }
    }
    Ok(modules)
}

/// The most work-items in a group of each kernel that has a limit, as clang gives it to HIP's.
pub(crate) fn launch_bounds(module: &str) -> HashMap<&str, u32> {
    let bound = |line| {
        let (group, attributes) = str::strip_prefix(line, "attributes ")?.split_once(' ')?;
        let (_, value) = attributes.split_once(r#""nvvm.maxntid"=""#)?;
        Some((group, value.split('"').next()?.parse::<u32>().ok()?))
    };
    let groups: HashMap<_, _> = module.lines().filter_map(bound).collect();
    let heads = module.lines().filter(|_| !groups.is_empty()).filter_map(Head::parse);
    heads
        .filter_map(|it| {
            Some((it.symbol.name, *it.after.iter().find_map(|word| groups.get(word))?))
        })
        .collect()
}

/// Gives a checked module, and whether it is native.
fn read(front: &Front, source: &Unit) -> Result<(Module, bool), Error> {
    let (job, name) = (front.job, source.name.display().to_string());
    let refused = |cause| job.failed(format!("{name}: {cause}"));
    let text = front.print(&source.path).map_err(|error| match error {
        // clang names the file only for a mistake in its syntax.
        Error::CompileFailed { output, .. } if !output.contains(&name) => refused(output),
        other => other,
    })?;
    let origin = Origin::of(&fs::read(&source.path).map_err(Error::io(format!("read '{name}'")))?);
    let is_native = origin.is_native(job.target);
    origin
        .check()
        .and_then(|()| conventions::check(&text, job.target, is_native))
        .map_err(refused)?;
    Ok((Module { name, text }, is_native))
}

/// LLVM would link a call to a function of another type, and then take it for unreachable.
fn check_joints(job: &Job, imported: &[Module], translated: &[Module]) -> Result<(), Error> {
    let all = || imported.iter().chain(translated).enumerate();
    let mut definitions = HashMap::new();
    for (number, module) in all() {
        for line in module.text.lines() {
            let offered = symbols::Symbol::parse(line).filter(|it| it.is_defined && !it.is_local());
            definitions.extend(offered.map(|symbol| (symbol.name, (number, module, line))));
        }
    }
    let describe = |line| Head::parse(line).map_or("a variable".into(), |head| head.signature());
    let is_shared = |line| symbols::Symbol::parse(line).is_some_and(|it| it.has("addrspace(3)"));
    for (number, module) in all() {
        for line in module.text.lines() {
            let Some(symbol) = symbols::Symbol::parse(line).filter(|it| !it.is_defined) else {
                continue;
            };
            let (name, is_imported) = (symbol.name, number < imported.len());
            let cause = match definitions.get(name) {
                Some(&(other, ..)) if !is_imported && other >= imported.len() => continue,
                Some(&(_, owner, definition)) if describe(line) != describe(definition) => format!(
                    "@{name} is declared as {}, but {} defines it as {}",
                    describe(line),
                    owner.name,
                    describe(definition)
                ),
                Some(&(_, owner, definition)) if is_shared(line) != is_shared(definition) => {
                    format!(
                        "@{name} is in shared memory either here or in {}, not both",
                        owner.name
                    )
                }
                None if is_imported && is_shared(line) && !line.contains(" global [0 x ") => {
                    format!(
                        "@{name} is only declared, which makes it dynamic shared memory: give it a type \
                     such as [0 x i8]"
                    )
                }
                _ => continue,
            };
            return Err(job.failed(format!("{}: {cause}", module.name)));
        }
    }
    Ok(())
}
