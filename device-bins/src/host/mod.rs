//! Builds for the CPU device, with the system's gcc or clang.
//!
//! 1. The source is preprocessed, so that kernels made by macros are plain text.
//! 2. Its tokens are rewritten: shared variables, and an entry around each kernel's body.
//! 3. A survey build tells each kernel's name, parameters and needs.
//! 4. The entries are fitted to those needs, and built once for each instruction set.

mod arch;
mod compiler;
mod convergence;
mod functions;
mod kernels;
mod library;
mod planner;
mod program;
mod shared;
mod survey;
mod tokens;
mod vectors;

use offload_host_image::{Build, Image, Kernel, MAX_SHARED, Role};

use crate::Language;
use crate::job::Header;
use crate::{Error, Job};
use compiler::Compiler;
use planner::Planner;
use program::Program;
use survey::Instance;
use tokens::{Refusal, Tokens};

macro_rules! headers {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../include/host/", $name)))),*]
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
    "offload/entry.h",
    "offload/entry_cxx.h",
    "offload/group.h",
    "offload/item.h",
    "offload/more_math.h",
    "offload/prelude.h",
    "offload/program.ld",
    "offload/scheduler.c",
    "offload/support.c",
];

const CONSTRUCTOR: &str = "__offload_run_constructors";
const DESTRUCTOR: &str = "__offload_run_destructors";

pub(crate) fn compile(job: &Job) -> Result<Vec<u8>, Error> {
    if std::env::consts::ARCH != arch::NAME {
        return Err(job.missing("an x86-64 machine", "build the CPU image on one"));
    }
    if !matches!(job.sources, [source] if source.language != Language::Ir) {
        return Err(job.failed("the CPU device takes one source, in C or C++"));
    }
    let headers = job.write_headers(&[HEADERS, crate::gpu::PORTABLE_HEADERS].concat())?;
    let mut compiler = Compiler::find(job, headers)?;
    let preprocessed = job.run(&mut compiler.preprocess())?;
    let text = tokens::widen(&preprocessed) + &lifetime_kernels(job.sources[0].language);
    compiler.is_clang = text.contains("__offload_compiler_is_clang");

    let refused = |Refusal(reason)| compiler.explain(job.failed(reason));
    let text = lower(&text, job.sources[0].language, compiler.is_clang).map_err(refused)?;
    let tokens = Tokens::new(&text).map_err(refused)?;
    let planner = Planner::new(job, &compiler, tokens).map_err(refused)?;
    let (source, instances) = planner.plan()?;

    let any_stacks = instances.iter().any(|instance| instance.needs_stacks);
    let builds = build_levels(job, &compiler, &source, any_stacks)?;
    write_image(job, instances, &builds)
}

/// Constructors and destructors run in kernels like any other.
fn lifetime_kernels(language: Language) -> String {
    let linkage = if language == Language::Cxx { "extern \"C\"" } else { "" };
    let mark = functions::KERNEL_MARK;
    let kernel = |run| format!("\n{linkage} {mark} void {run}_kernel(void) {{ {run}(); }}\n");
    kernel(CONSTRUCTOR) + &kernel(DESTRUCTOR)
}

/// Replaces what the compiler would not understand.
fn lower(text: &str, language: Language, is_clang: bool) -> Result<String, Refusal> {
    let text = Tokens::new(text)?.without_pragmas(tunes_loop);
    let mut tokens = Tokens::new(&text)?;
    let functions = functions::find(&tokens);
    shared::rewrite(&mut tokens)?;
    library::hide_taken_names(&mut tokens, &functions, language);
    if !is_clang {
        library::inline_for_gcc(&mut tokens, &functions, language);
        vectors::rewrite_for_gcc(&mut tokens)?;
    }
    Ok(tokens.render())
}

/// Such a pragma suits a GPU, keeps work-items from being vectorised, and may name a macro that the
/// preprocessor has left unexpanded. A bare `unroll` helps.
fn tunes_loop(pragma: &str) -> bool {
    let words: Vec<_> = pragma.split([' ', '\t', '(']).filter(|word| !word.is_empty()).collect();
    matches!(
        words[..],
        ["unroll", _, ..] | ["nounroll"] | ["clang", "loop", ..] | ["GCC", "unroll", ..]
    )
}

/// The kernels' object and the linked library, for each of [`arch::levels`].
fn build_levels(
    job: &Job,
    compiler: &Compiler,
    source: &std::path::Path,
    any_stacks: bool,
) -> Result<Vec<[Vec<u8>; 2]>, Error> {
    let support = job.scratch("support.o");
    let compilations =
        arch::levels(job.options).map(|level| compiler.compile(source, level, any_stacks));
    let outputs = job.run_all(compilations.chain([compiler.compile_support(&support)]))?;
    let name = |level: &arch::Level, extension| format!("level{}.{extension}", level.number);
    let (mut assemblers, mut linkers) = (Vec::new(), Vec::new());
    for (level, assembly) in arch::levels(job.options).zip(outputs) {
        let assembly = tokens::narrow(&arch::use_group_memory(&tokens::widen(&assembly)));
        let object = job.scratch(&name(level, "o"));
        assemblers.push(compiler.assemble(&job.write(&name(level, "s"), assembly)?, &object));
        linkers.push(compiler.link([&support, &object], &job.scratch(&name(level, "so"))));
    }
    job.run_all(assemblers)?;
    job.run_all(linkers)?;
    let read = |level| Ok([job.read(&name(level, "o"))?, job.read(&name(level, "so"))?]);
    arch::levels(job.options).map(read).collect()
}

fn write_image(
    job: &Job,
    instances: Vec<Instance>,
    builds: &[[Vec<u8>; 2]],
) -> Result<Vec<u8>, Error> {
    let programs = builds.iter().map(|[object, library]| Program::read(object, library));
    let programs = programs
        .collect::<Result<Vec<_>, _>>()
        .map_err(|cause| job.failed(format!("cannot read the linker's output: {cause}")))?;
    let any = |has: fn(&Program) -> bool| programs.iter().any(has);
    if any(|program| program.initializes_group_memory) {
        return Err(job.failed("a variable in shared memory cannot have an initial value"));
    }

    let mut image = Image { architecture: arch::NAME, ..Image::default() };
    let mut entries = Vec::new();
    for Instance { name, entry, parameters, static_shared, needs_stacks, .. } in instances {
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
        let (static_shared, prints) = (static_shared as u32, any(|program| program.prints()));
        image.kernels.push(Kernel { name, role, parameters, static_shared, needs_stacks, prints });
        entries.push(entry);
    }
    // An inline variable exists only in the builds whose code refers to it.
    image.globals = programs[0].globals.clone();
    image.globals.retain(|global| programs.iter().all(|it| it.address(&global.name).is_some()));

    for ((level, program), [_, object]) in arch::levels(job.options).zip(&programs).zip(builds) {
        let address = |name: &String| {
            program.address(name).ok_or_else(|| job.failed(format!("the linker dropped '{name}'")))
        };
        let too_large = |_| job.failed("the program has more than 4 GiB of shared variables");
        image.builds.push(Build {
            level: level.number,
            entries: entries.iter().map(address).collect::<Result<_, _>>()?,
            globals: image.globals.iter().map(|it| address(&it.name)).collect::<Result<_, _>>()?,
            group_memory: program.group_memory.try_into().map_err(too_large)?,
            object,
        });
    }
    Ok(image.write())
}
