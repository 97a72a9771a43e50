//! Builds with gcc, or with a clang whose IR is too old. Every kernel runs as it is written.
//!
//! A survey build tells each kernel's name and parameters, and whether it can reach a barrier, a
//! lane operation or a loop that [`spins`]. If so it runs on stacks, and otherwise in a loop.

mod convergence;
mod extensions;
mod spins;
mod survey;

use std::path::PathBuf;
use std::process::Command;

use offload_cpu_image::Method;

use super::arch::{self, Level};
use super::compiler::{Compiler, Family};
use super::source::Source;
use super::source::functions::{self, Function};
use super::source::kernels::{self, Definition};
use super::source::tokens::{Refusal, Tokens, narrow};
use super::{Compiled, outline::Instance};
use crate::{Error, Job};

/// The least at which each compiler removes dead stores.
const GCC_SURVEY: &[&str] = &["-O1"];
const CLANG_SURVEY: &[&str] =
    &["-O2", "-Wno-pass-failed", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"];

/// A loop over work-items is vectorised only if every loop in it is unrolled.
const GCC_TUNING: &[&str] = &[
    "-fno-tree-loop-distribute-patterns",
    "--param=max-completely-peel-times=64",
    "--param=max-completely-peeled-insns=1200",
    "--param=vect-max-version-for-alias-checks=40",
];

/// A source with the edits that do not depend on how its kernels run.
struct Prepared<'a> {
    source: &'a Source<'a>,
    tokens: Tokens<'a>,
    functions: Vec<Function>,
    definitions: Vec<Definition>,
}

pub fn compile(job: &Job, compiler: &Compiler, sources: &[Source]) -> Result<Compiled, Error> {
    let refused = |source: &Source, refusal| compiler.refuse(source.unit, refusal);
    let lower =
        |source| extensions::lower(source, compiler.family).map_err(|it| refused(source, it));
    let texts = sources.iter().map(lower).collect::<Result<Vec<_>, _>>()?;
    let (mut prepared, mut count) = (Vec::new(), 0);
    for (source, text) in sources.iter().zip(&texts) {
        let source = prepare(source, text, count).map_err(|refusal| refused(source, refusal))?;
        count += source.definitions.len();
        prepared.push(source);
    }
    let all: Vec<_> = prepared.iter().map(|it| (&it.tokens, &it.functions[..])).collect();
    let listeners = spins::Listeners::find(&all);
    for Prepared { source, tokens, functions, .. } in &mut prepared {
        listeners.add_turns(tokens, functions, source.unit.language);
    }

    let (mut instances, needs_places) = survey(job, compiler, &prepared, count)?;
    let mut on_stacks = vec![false; count];
    for instance in &instances {
        on_stacks[instance.outline.definition] |= instance.method == Method::Stacks;
    }
    let name = if compiler.family == Family::Gcc { "gcc" } else { "a clang before 19" };
    for instance in &mut instances {
        // The instances of a template share one entry's text.
        let waits = on_stacks[instance.outline.definition];
        instance.method = if waits { Method::Stacks } else { Method::Loop };
        let since = if waits { "its work-items may wait for each other, and " } else { "" };
        instance.reason =
            format!("{since}it was built with {name}, but lockstep needs clang 19 or newer");
        if needs_places {
            instance.reason += "; the program calls __gpu_lane_mask, so none of it is optimised";
        }
    }

    let paths =
        prepared.iter().map(|it| it.write(job, &on_stacks)).collect::<Result<Vec<_>, _>>()?;
    let to_assembly = |level: &Level, (prepared, path): (&Prepared, &PathBuf)| {
        let mut command =
            prepared.command(compiler, false, on_stacks.contains(&true), sources.len());
        command.args(level.flags).args(if compiler.family == Family::Gcc {
            GCC_TUNING
        } else {
            &[]
        });
        if needs_places {
            command.args(convergence::flags(compiler.family));
        }
        // The survey has already shown the warnings.
        command
            .args(compiler.debug_flags())
            .args(["-w", "-fno-verbose-asm", "-S", "-o", "-"])
            .arg(path);
        command
    };
    let commands = |level| prepared.iter().zip(&paths).map(|it| to_assembly(level, it)).collect();
    Ok(Compiled {
        instances,
        to_assembly: arch::levels(job.options).map(commands).collect(),
        needs_runner: false,
        amend: needs_places.then_some(convergence::mark_loops),
    })
}

/// `first` is the number of its first kernel's definition.
fn prepare<'a>(source: &'a Source, text: &'a str, first: usize) -> Result<Prepared<'a>, Refusal> {
    let mut tokens = Tokens::new(text)?;
    let functions = functions::find(&tokens);
    let definitions = kernels::prepare(&mut tokens, &functions, first)?;
    Ok(Prepared { source, tokens, functions, definitions })
}

fn survey(
    job: &Job,
    compiler: &Compiler,
    all: &[Prepared],
    count: usize,
) -> Result<(Vec<Instance>, bool), Error> {
    let mut objects = Vec::new();
    for prepared in all {
        let unit = prepared.source.unit;
        let object = job.scratch(&format!("survey{}.o", unit.number));
        let mut command = prepared.command(compiler, true, true, all.len());
        command.args(if compiler.family == Family::Gcc { GCC_SURVEY } else { CLANG_SURVEY });
        command.args(["-g0", "-fomit-frame-pointer", "-ffunction-sections", "-fdata-sections"]);
        command
            .args(arch::LEVELS[0].flags)
            .arg("-c")
            .arg(prepared.write(job, &vec![false; count])?);
        job.run(command.arg("-o").arg(&object)).map_err(|error| compiler.explain(unit, error))?;
        objects.push(object);
    }
    let mut linker = compiler.command();
    job.run(
        linker
            .args(["-r", "-nostdlib", "-Wl,--unique"])
            .args(objects)
            .arg("-o")
            .arg(job.scratch("survey.o")),
    )?;
    survey::read(&job.read("survey.o")?)
        .filter(|(instances, _)| instances.iter().all(|it| it.outline.definition < count))
        .ok_or_else(|| job.failed("cannot find the kernels in the compiler's output"))
}

impl Prepared<'_> {
    /// `on_stacks` has an entry for each definition of every source.
    fn write(&self, job: &Job, on_stacks: &[bool]) -> Result<PathBuf, Error> {
        let (mut tokens, unit) = (self.tokens.clone(), self.source.unit);
        if on_stacks.contains(&true) {
            let others = self.definitions.iter().filter(|it| !on_stacks[it.number]);
            kernels::drop_restrict(&mut tokens, others, unit.language);
        }
        for definition in &self.definitions {
            definition.add_entry(&mut tokens, unit.language, on_stacks[definition.number]);
        }
        job.write(&format!("source{}", unit.number), narrow(&tokens.render()))
    }

    fn command(
        &self,
        compiler: &Compiler,
        is_survey: bool,
        any_stacks: bool,
        sources: usize,
    ) -> Command {
        let mut command = compiler.for_rewritten(self.source);
        let macros =
            [("SURVEY", is_survey), ("ANY_STACKS", any_stacks), ("SEVERAL_SOURCES", sources > 1)];
        command.args(macros.map(|(name, value)| format!("-D__OFFLOAD_{name}={}", u8::from(value))));
        command
    }
}
