//! Builds for the CPU device, with the system's clang or gcc.
//!
//! 1. Each [`source`] is preprocessed, and its declarations rewritten.
//! 2. [`clang`] or [`gcc`] decides how each kernel runs, and compiles for each instruction set.
//! 3. The assembly is moved from thread-local to group memory, and linked with the support code.

mod arch;
mod clang;
mod compiler;
mod dialect;
mod gcc;
mod lockstep;
mod outline;
mod program;
mod source;

use std::collections::HashSet;
use std::process::Command;

use offload_cpu_image::{Build, Image, Kernel, MAX_GROUP_SIZE, MAX_SHARED, Role};

use crate::job::Header;
use crate::unit::Unit;
use crate::{Error, Job, Language};
use compiler::{Compiler, Family};
use outline::Instance;
use program::Program;
use source::tokens::{narrow, widen};

macro_rules! headers {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../include/cpu/", $name)))),*]
    };
}

const HEADERS: &[Header] = headers![
    "assert.h",
    "cmath",
    "gpuintrin.h",
    "math.h",
    "offload/abi.h",
    "offload/arch.h",
    "offload/atomics.h",
    "offload/builtins.h",
    "offload/dialect.h",
    "offload/entry.h",
    "offload/entry_cxx.h",
    "offload/group.h",
    "offload/item.h",
    "offload/more_math.h",
    "offload/loops.h",
    "offload/prelude.h",
    "offload/program.ld",
    "offload/runner.c",
    "offload/scheduler.c",
    "offload/support.c",
];

const CONSTRUCTOR: &str = "__offload_run_constructors";
const DESTRUCTOR: &str = "__offload_run_destructors";

/// What a compiler has made of the sources.
struct Compiled {
    instances: Vec<Instance>,
    /// For each instruction set, commands that write assembly to the standard output.
    to_assembly: Vec<Vec<Command>>,
    /// Whether the code calls the dialect's functions in runner.c.
    needs_runner: bool,
    /// Changes the assembly of all files.
    amend: Option<fn(&mut [String])>,
}

/// The program for one instruction set.
struct Linked {
    /// Those of the sources.
    objects: Vec<Vec<u8>>,
    library: Vec<u8>,
}

pub(crate) fn compile(job: &Job) -> Result<Vec<u8>, Error> {
    if std::env::consts::ARCH != arch::NAME {
        return Err(job.missing("an x86-64 machine", "build the CPU image on one"));
    }
    let headers = job.write_headers(&[HEADERS, crate::gpu::PORTABLE_HEADERS].concat())?;
    Compiler::build_with(job, &headers, |compiler| build(job, compiler))
}

fn build(job: &Job, compiler: &mut Compiler) -> Result<Vec<u8>, Error> {
    let mut units: Vec<_> = job.sources.iter().filter(|it| it.language != Language::Ir).collect();
    let has_ir = units.len() < job.sources.len();
    // Some source has to show which compiler this is, and to hold the constructors' kernels.
    let empty = Unit::generated(job.write("empty/empty.c", "")?, job.sources.len() + 1);
    units.extend(units.is_empty().then_some(&empty));
    let sources = source::read(job, compiler, units)?;
    let mut compiled = match compiler.family {
        Family::Clang => clang::compile(job, compiler, &sources)?,
        _ if has_ir => {
            let install = "install clang 19 or newer, and name no other compiler in CC or CXX";
            return Err(job.missing("a clang to read LLVM IR", install));
        }
        Family::OldClang | Family::Gcc => gcc::compile(job, compiler, &sources)?,
    };
    let instances = std::mem::take(&mut compiled.instances);
    write_image(job, instances, &link(job, compiler, compiled)?)
}

fn link(job: &Job, compiler: &Compiler, compiled: Compiled) -> Result<Vec<Linked>, Error> {
    let Compiled { to_assembly, needs_runner, amend, .. } = compiled;
    let each = to_assembly.first().map_or(0, Vec::len);
    let commands =
        to_assembly.into_iter().flatten().chain([compiler.compile_support(needs_runner)]);
    let mut assembly: Vec<_> = job.run_all(commands)?.iter().map(|bytes| widen(bytes)).collect();
    amend.inspect(|amend| amend(&mut assembly));
    let (mut objects, mut assemblers) = (Vec::new(), Vec::new());
    for (number, text) in arch::use_group_memory(assembly).iter().enumerate() {
        objects.push(format!("part{number}.o"));
        let source = job.write(&format!("part{number}.s"), narrow(text))?;
        assemblers.push(compiler.assemble(&source, &job.scratch(&objects[number])));
    }
    job.run_all(assemblers)?;

    // The support code comes last, since dynamic shared memory starts where its variables end.
    let (support, objects) = objects.split_last().expect("the support code is always there");
    let library = |number: usize| format!("library{number}.so");
    job.run_all(objects.chunks(each).enumerate().map(|(number, own)| {
        let objects = own.iter().chain([support]).map(|name| job.scratch(name));
        compiler.link(objects, &job.scratch(&library(number)))
    }))?;
    let read = |(number, own): (usize, &[String])| {
        let objects = own.iter().map(|name| job.read(name)).collect::<Result<_, _>>()?;
        Ok(Linked { objects, library: job.read(&library(number))? })
    };
    objects.chunks(each).enumerate().map(read).collect()
}

fn write_image(job: &Job, instances: Vec<Instance>, builds: &[Linked]) -> Result<Vec<u8>, Error> {
    let programs = builds.iter().map(|build| Program::read(&build.objects, &build.library));
    let programs = programs
        .collect::<Result<Vec<_>, _>>()
        .map_err(|cause| job.failed(format!("cannot read the linker's output: {cause}")))?;
    let any = |has: fn(&Program) -> bool| programs.iter().any(has);
    if any(|program| program.initializes_group_memory) {
        return Err(job.failed("a variable in shared memory cannot have an initial value"));
    }

    let mut image =
        Image { architecture: arch::NAME, kernels: vec![], globals: vec![], builds: vec![] };
    let (mut entries, mut names) = (Vec::new(), HashSet::new());
    for Instance { name, entry, outline, static_shared, method, reason } in instances {
        let role = match name.strip_suffix("_kernel") {
            Some(CONSTRUCTOR) if any(|program| program.has_constructors()) => Role::Constructor,
            Some(DESTRUCTOR) if any(|program| program.has_destructors()) => Role::Destructor,
            Some(CONSTRUCTOR | DESTRUCTOR) => continue,
            _ => Role::User,
        };
        if static_shared > MAX_SHARED.into() {
            return Err(job.failed(format!(
                "kernel '{name}' uses {static_shared} bytes of shared memory; the limit is {MAX_SHARED}"
            )));
        }
        if !names.insert(name.clone()) {
            return Err(job.failed(format!("two sources define a kernel '{name}'")));
        } else if role == Role::User {
            job.remark(format_args!("kernel '{name}': {method} ({reason})"));
        }
        image.kernels.push(Kernel {
            name,
            role,
            parameters: outline.parameters,
            static_shared: static_shared as u32,
            max_group_size: outline.most_items.unwrap_or(u64::MAX).min(MAX_GROUP_SIZE.into())
                as u32,
            method,
            reason,
            prints: any(|program| program.prints()),
        });
        entries.push(entry);
    }
    // An inline variable exists only in the builds whose code refers to it.
    image.globals = programs[0].globals.clone();
    image.globals.retain(|global| programs.iter().all(|it| it.address(&global.name).is_some()));

    for ((level, program), linked) in arch::levels(job.options).zip(&programs).zip(builds) {
        let address = |name: &String| {
            program.address(name).ok_or_else(|| job.failed(format!("the linker dropped '{name}'")))
        };
        let too_large = |_| job.failed("the program has more than 4 GiB of shared variables");
        image.builds.push(Build {
            level: level.number,
            entries: entries.iter().map(address).collect::<Result<_, _>>()?,
            globals: image.globals.iter().map(|it| address(&it.name)).collect::<Result<_, _>>()?,
            group_memory: program.group_memory.try_into().map_err(too_large)?,
            object: &linked.library,
        });
    }
    Ok(image.write())
}
