//! The system's C or C++ compiler, and the options for each of its jobs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::arch::{self, Level};
use crate::Language;
use crate::{Error, Job, tool};

/// How far to look for `clang-N`.
const CLANG_VERSIONS: std::ops::RangeInclusive<u32> = 17..=40;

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

/// A loop over work-items is vectorised only if all that it calls is inlined, and every loop in it
/// unrolled.
const CLANG_TUNING: &[&str] =
    &["-mllvm", "-inline-threshold=2000", "-mllvm", "-unroll-threshold=1200"];
const GCC_TUNING: &[&str] = &[
    "-fno-tree-loop-distribute-patterns",
    "--param=max-completely-peel-times=64",
    "--param=max-completely-peeled-insns=1200",
    "--param=vect-max-version-for-alias-checks=40",
];

/// The least at which clang removes dead stores.
const CLANG_SURVEY: &[&str] =
    &["-O2", "-Wno-pass-failed", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"];
/// A kernel may be called `gamma`.
const GCC_SURVEY: &[&str] = &["-O1", "-Wno-builtin-declaration-mismatch"];

pub struct Compiler<'a> {
    job: &'a Job<'a>,
    program: PathBuf,
    /// What follows the program in `CC` or `CXX`.
    arguments: Vec<String>,
    include: PathBuf,
    /// Known once the source is preprocessed.
    pub is_clang: bool,
}

impl<'a> Compiler<'a> {
    /// `CC` or `CXX` decides. Otherwise clang comes first, since it vectorises more kernels.
    pub fn find(job: &'a Job<'a>, include: PathBuf) -> Result<Self, Error> {
        let (variable, clang, others) = match job.sources[0].language {
            Language::Cxx => ("CXX", "clang++", ["c++", "g++"]),
            _ => ("CC", "clang", ["cc", "gcc"]),
        };
        let chosen = job.options.host_compiler.clone().or_else(|| env::var(variable).ok());
        let chosen = chosen.unwrap_or_default();
        let mut words = chosen.split_whitespace().map(String::from);
        let program = match words.next() {
            Some(path) if path.contains('/') => Some(PathBuf::from(path)).filter(|p| p.is_file()),
            Some(name) => tool::find(&name),
            None => {
                let versioned = CLANG_VERSIONS.rev().map(|version| format!("{clang}-{version}"));
                let plain = [clang].into_iter().chain(others).map(String::from);
                versioned.chain(plain).find_map(|name| tool::find(&name))
            }
        };
        let program = program.ok_or_else(|| match job.sources[0].language {
            Language::Cxx => {
                job.missing("a C++ compiler", "install g++ or clang, and name no other in CXX")
            }
            _ => job.missing("a C compiler", "install gcc or clang, and name no other in CC"),
        })?;
        job.remark(format_args!("the compiler is {}", program.display()));
        Ok(Self { job, program, arguments: words.collect(), include, is_clang: false })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command
    }

    fn for_source(&self) -> Command {
        let mut command = self.command();
        command
            .args(self.job.flags(&self.job.sources[0]))
            .args(CODE)
            .args(ARITHMETIC)
            .arg("-U_FORTIFY_SOURCE");
        if self.job.sources[0].language == Language::Cxx {
            command.args(CXX);
        }
        command.arg("-isystem").arg(&self.include);
        command.arg("-include").arg(self.include.join("offload/builtins.h"));
        command
    }

    /// Prefers the compiler's opinion of the user's own text, which quotes that text.
    pub fn explain(&self, error: Error) -> Error {
        let mut command = self.for_source();
        command.args([
            "-fsyntax-only",
            "-Wno-attributes",
            "-D__OFFLOAD_SURVEY",
            "-D__OFFLOAD_ANY_STACKS",
        ]);
        command.args(["-D__offload_kernel_mark=", "-D__offload_local_mark="]);
        command.arg("-include").arg(self.include.join("offload/prelude.h"));
        self.job.run(command.args(self.job.input(&self.job.sources[0]))).err().unwrap_or(error)
    }

    pub fn preprocess(&self) -> Command {
        let mut command = self.for_source();
        command.arg("-E").args(self.job.input(&self.job.sources[0]));
        command
    }

    /// The text is preprocessed a second time, for the prelude's macros only.
    fn for_rewritten(&self, is_survey: bool, any_stacks: bool) -> Command {
        let mut command = self.command();
        command.args(self.job.sources[0].flags()).args(self.job.code_flags());
        command.args(CODE).args(ARITHMETIC).args(arch::FLAGS).args(["-Ulinux", "-Uunix"]);
        if self.job.sources[0].language == Language::Cxx {
            command.args(CXX).args((!self.is_clang).then_some("-fno-gnu-unique"));
        }
        command.arg(format!("-D__OFFLOAD_SURVEY={}", u8::from(is_survey)));
        command.arg(format!("-D__OFFLOAD_ANY_STACKS={}", u8::from(any_stacks)));
        command.arg("-include").arg(self.include.join("offload/prelude.h"));
        // clang would quote the rewritten line.
        command.args(self.is_clang.then_some("-fno-caret-diagnostics"));
        command.args(["-Wno-psabi", "-x", self.job.sources[0].language.name()]);
        command
    }

    pub fn survey(&self, source: &Path, object: &Path) -> Command {
        let mut command = self.for_rewritten(true, true);
        command.args(if self.is_clang { CLANG_SURVEY } else { GCC_SURVEY });
        command.args(["-g0", "-fomit-frame-pointer", "-ffunction-sections", "-fdata-sections"]);
        command.args(arch::LEVELS[0].flags).arg("-c").arg(source).arg("-o").arg(object);
        command
    }

    /// Writes assembly to the standard output. The survey has already shown the warnings.
    pub fn compile(&self, source: &Path, level: &Level, any_stacks: bool) -> Command {
        let mut command = self.for_rewritten(false, any_stacks);
        command.args(level.flags).args(if self.is_clang { CLANG_TUNING } else { GCC_TUNING });
        if self.job.options.debug {
            let mut stable_paths = std::ffi::OsString::from("-fdebug-prefix-map=");
            stable_paths.extend([self.job.scratch("").as_os_str(), "=offload/".as_ref()]);
            command.arg("-g").arg(stable_paths);
        }
        command.args(["-w", "-fno-verbose-asm", "-S", "-o", "-"]).arg(source);
        command
    }

    pub fn compile_support(&self, object: &Path) -> Command {
        let mut command = self.command();
        command.args(CODE).args(arch::FLAGS).args(arch::LEVELS[0].flags);
        command.args(["-U_FORTIFY_SOURCE", "-O2", "-w", "-x", "c", "-std=gnu11", "-c"]);
        command.arg(self.include.join("offload/support.c")).arg("-o").arg(object);
        command
    }

    pub fn assemble(&self, assembly: &Path, object: &Path) -> Command {
        let mut command = self.command();
        command.arg("-c").arg(assembly).arg("-o").arg(object);
        command
    }

    /// Constants get pages of their own, so that the device can let the host copy into them.
    pub fn link(&self, objects: [&Path; 2], library: &Path) -> Command {
        let mut command = self.command();
        command.args(["-shared", "-nostartfiles", "-Wl,--as-needed,--no-undefined"]);
        command.arg("-Wl,-z,separate-code,-z,norelro,-z,noexecstack");
        command.arg("-T").arg(self.include.join("offload/program.ld"));
        command.args(objects).args(["-lm", "-o"]).arg(library);
        command
    }
}
