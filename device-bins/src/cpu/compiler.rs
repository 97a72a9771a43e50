//! The system's C or C++ compiler, and the options for each of its jobs.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::arch;
use super::source::Source;
use super::source::tokens::Refusal;
use crate::front::Front;
use crate::unit::{Unit, debug_prefix_map};
use crate::{Error, Job, Language, clang, tool};

/// An older `clang-N` is no better than the system's own compiler.
const OLDEST_CLANG: u32 = 17;

/// For all code of a program.
const CODE: &[&str] = &[
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-semantic-interposition",
    "-fno-common",
    "-fno-stack-protector",
    "-fstack-clash-protection",
];

/// As on a GPU: operations fuse, and set neither errno nor flags that anyone reads.
const ARITHMETIC: &[&str] = &["-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast"];

const CXX: &[&str] = &["-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Clang,
    /// One whose IR lacks what lockstep needs.
    OldClang,
    Gcc,
}

impl Family {
    /// builtins.h leaves a mark in the preprocessor's output.
    pub fn of(preprocessed: &str) -> Self {
        match ["gives_ir", "is_clang"]
            .map(|it| preprocessed.contains(&format!("__offload_compiler_{it}")))
        {
            [true, _] => Self::Clang,
            [false, true] => Self::OldClang,
            [false, false] => Self::Gcc,
        }
    }
}

pub struct Compiler<'a> {
    job: &'a Job<'a>,
    program: PathBuf,
    /// What follows the program in `CC` or `CXX`.
    arguments: Vec<String>,
    include: PathBuf,
    /// Known once a source is preprocessed.
    pub family: Family,
}

impl<'a> Compiler<'a> {
    /// Calls `build` with the compiler that `CC` or `CXX` names. Otherwise clang comes first, since
    /// only it gives IR, and one that turns out to lack its headers or linker is passed over. One
    /// driver compiles all sources, and that of C++ also links its library.
    pub fn build_with<T>(
        job: &'a Job<'a>,
        include: &Path,
        build: impl Fn(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let has_cxx = job.sources.iter().any(|source| source.language == Language::Cxx);
        let (variable, names, language) = match has_cxx {
            true => ("CXX", ["clang++", "c++", "g++"], Language::Cxx),
            false => ("CC", ["clang", "cc", "gcc"], Language::C),
        };
        let chosen = job.options.host_compiler.clone().or_else(|| env::var(variable).ok());
        let chosen = chosen.unwrap_or_default();
        let mut words = chosen.split_whitespace().map(String::from);
        let programs = match words.next() {
            Some(path) if path.contains('/') => {
                Vec::from_iter(Some(PathBuf::from(path)).filter(|p| p.is_file()))
            }
            Some(name) => Vec::from_iter(tool::find(&name)),
            None => {
                let others = names.into_iter().filter_map(tool::find);
                clang::installed(names[0], OLDEST_CLANG).into_iter().chain(others).collect()
            }
        };
        let (arguments, mut first_failure) = (Vec::from_iter(words), None);
        for program in programs {
            let (arguments, include) = (arguments.clone(), include.to_owned());
            let mut compiler = Self { job, program, arguments, include, family: Family::Gcc };
            let (built, program) = (build(&mut compiler), compiler.program.display());
            match built {
                Err(error) if !compiler.is_complete(language)? => {
                    job.remark(format_args!(
                        "passing over {program}: it cannot build a plain library"
                    ));
                    first_failure.get_or_insert(error);
                }
                built => {
                    job.remark(format_args!("the compiler is {program}"));
                    return built;
                }
            }
        }
        Err(first_failure.unwrap_or_else(|| match has_cxx {
            true => job.missing("a C++ compiler", "install g++ or clang, and name no other in CXX"),
            false => job.missing("a C compiler", "install gcc or clang, and name no other in CC"),
        }))
    }

    fn is_complete(&self, language: Language) -> Result<bool, Error> {
        let header = if language == Language::Cxx { "cmath" } else { "math.h" };
        let mut command = self.command();
        command.args(["-shared", "-nostartfiles", "-x", language.name()]);
        command.arg(self.job.write("probe", format!("#include <{header}>\n"))?);
        Ok(self.job.run_quietly(command.arg("-o").arg(self.job.scratch("probe.so"))).is_ok())
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command
    }

    /// For clang's steps from IR.
    pub fn front(&self) -> Front<'a> {
        let own = CODE.iter().chain(ARITHMETIC).chain(&arch::FLAGS).map(OsString::from);
        let flags = self.arguments.iter().map(OsString::from).chain(own);
        Front::new(self.job, self.program.clone(), flags.collect())
    }

    /// `flags` are the user's, which may override the arithmetic but not the rest.
    fn for_language(&self, unit: &Unit, flags: impl IntoIterator<Item = OsString>) -> Command {
        let mut command = self.command();
        command.args(ARITHMETIC).args(flags).args(CODE);
        if unit.language == Language::Cxx {
            command.args(CXX);
        }
        command
    }

    fn for_source(&self, unit: &Unit) -> Command {
        // The user's own `-include` files may use what this defines.
        let builtins = ["-include".into(), self.include.join("offload/builtins.h").into()];
        let own = ["-isystem".into(), self.include.clone().into()].into_iter().chain(builtins);
        let mut command = self.for_language(unit, own.chain(self.job.flags(unit)));
        command.arg("-U_FORTIFY_SOURCE");
        command
    }

    pub fn preprocess(&self, unit: &Unit) -> Command {
        let mut command = self.for_source(unit);
        command.args(self.warns_apart().then_some("-w")).arg("-E").args(self.job.input(unit));
        command
    }

    /// The warnings that a user may ask for would also find fault with what is added to the text, and
    /// with the expansions of macros. So they come from [`warn`](Self::warn), and no other step.
    fn warns_apart(&self) -> bool {
        self.job.options.compiler_flags.iter().any(|flag| flag.starts_with("-W"))
    }

    pub fn warn(&self, unit: &Unit) -> Result<(), Error> {
        if !self.warns_apart() || unit.is_generated {
            return Ok(());
        }
        self.job.run(&mut self.check(unit)).map(drop).or_else(|error| {
            // What fails even without warnings may be mended by the rewriting, or is reported then.
            let is_from_warnings = self.job.run_quietly(self.check(unit).arg("-w")).is_ok();
            if is_from_warnings { Err(error) } else { Ok(()) }
        })
    }

    /// Prefers the compiler's opinion of the user's own text, which quotes that text.
    pub fn explain(&self, unit: &Unit, error: Error) -> Error {
        self.job.run(&mut self.check(unit)).err().unwrap_or(error)
    }

    fn check(&self, unit: &Unit) -> Command {
        let mut command = self.for_source(unit);
        command.args(["-fsyntax-only", "-Wno-attributes", "-D__OFFLOAD_IR=1"]);
        command.args([
            "-D__offload_kernel_mark=",
            "-D__offload_local_mark=",
            "-D__offload_bounds_mark(x)=",
        ]);
        command.arg("-include").arg(self.include.join("offload/prelude.h"));
        command.args(self.job.input(unit));
        command
    }

    pub fn refuse(&self, unit: &Unit, Refusal(reason): Refusal) -> Error {
        self.explain(unit, self.job.failed(reason))
    }

    /// The text is preprocessed a second time, for the prelude's macros only.
    pub fn for_rewritten(&self, Source { unit, own_names, .. }: &Source) -> Command {
        let mut command =
            self.for_language(unit, unit.flags().into_iter().chain(self.job.code_flags()));
        command.args(arch::FLAGS).args(["-Ulinux", "-Uunix", "-Wno-psabi"]);
        command.args((self.warns_apart() && !unit.is_generated).then_some("-w"));
        command.args(own_names.iter().map(|name| format!("-fno-builtin-{name}")));
        match self.family {
            // A kernel may be called `gamma`.
            Family::Gcc => command.args(["-fno-gnu-unique", "-Wno-builtin-declaration-mismatch"]),
            // clang would quote the rewritten line.
            _ => command.arg("-fno-caret-diagnostics"),
        };
        command.arg("-include").arg(self.include.join("offload/prelude.h"));
        command.args(["-x", unit.language.name()]);
        command
    }

    pub fn debug_flags(&self) -> Vec<OsString> {
        let flags = ["-g".into(), debug_prefix_map(&self.job.scratch(""), "offload/")];
        if self.job.options.debug { flags.into() } else { Vec::new() }
    }

    /// Writes assembly to the standard output.
    pub fn compile_support(&self, with_runner: bool) -> Command {
        let mut command = self.command();
        command.args(CODE).args(arch::FLAGS).args(arch::LEVELS[0].flags);
        command.arg(format!("-D__OFFLOAD_RUNNER={}", u8::from(with_runner)));
        command.args([
            "-U_FORTIFY_SOURCE",
            "-O2",
            "-fno-unroll-loops",
            "-fno-tree-vectorize",
            "-w",
        ]);
        command.args(["-x", "c", "-std=gnu11", "-fno-verbose-asm", "-S", "-o", "-"]);
        command.arg(self.include.join("offload/support.c"));
        command
    }

    pub fn assemble(&self, assembly: &Path, object: &Path) -> Command {
        let mut command = self.command();
        // Modules of IR need not agree on whether debug information has checksums, which is harmless.
        command.args(["-Wa,-W", "-c"]).arg(assembly).arg("-o").arg(object);
        command
    }

    /// Constants get pages of their own, so that the device can let the host copy into them.
    pub fn link(&self, objects: impl Iterator<Item = PathBuf>, library: &Path) -> Command {
        let mut command = self.command();
        command.args(["-shared", "-nostartfiles", "-Wl,--as-needed,--no-undefined"]);
        command.arg("-Wl,-z,separate-code,-z,norelro,-z,noexecstack");
        command.arg("-T").arg(self.include.join("offload/program.ld"));
        command.args(objects).args(["-lm", "-o"]).arg(library);
        command
    }
}
