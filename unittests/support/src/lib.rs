//! Trials that need a tool or a device, and say so when they skip.
//!
//! `OFFLOAD_TEST_REQUIRE` is a comma-separated list of the needs that must be met: a trial that
//! lacks one of them fails instead of skipping. `all` names every need but those listed with a `-`.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

pub use libtest_mimic::Trial;
use libtest_mimic::{Arguments, Completion, Failed};

/// Why a trial did not pass.
#[derive(Debug)]
pub enum Stop {
    Skip(String),
    Fail(String),
}

pub type Outcome<T = ()> = Result<T, Stop>;

impl<E: std::error::Error> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Fail(error.to_string())
    }
}

pub fn trial(name: impl Into<String>, test: impl FnOnce() -> Outcome + Send + 'static) -> Trial {
    Trial::ignorable_test(name, || match test() {
        Ok(()) => Ok(Completion::Completed),
        Err(Stop::Skip(reason)) => Ok(Completion::ignored_with(reason)),
        Err(Stop::Fail(message)) => Err(Failed::from(message)),
    })
}

/// A [`trial`] for each function, named by its path.
#[macro_export]
macro_rules! trials {
    ($($test:path),* $(,)?) => {
        vec![$($crate::trial(stringify!($test), $test)),*]
    };
}

/// Runs the trials as the command line asks.
pub fn run(trials: Vec<Trial>) -> ExitCode {
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

pub fn is_required(need: &str) -> bool {
    let list = env::var("OFFLOAD_TEST_REQUIRE").unwrap_or_default();
    let names = |name: &str| list.split(',').any(|item| item == name);
    names(need) || names("all") && !names(&format!("-{need}"))
}

/// A skip for lack of `need`, or a failure if that is required.
pub fn missing(need: &str, reason: impl Display) -> Stop {
    if is_required(need) {
        Stop::Fail(format!("OFFLOAD_TEST_REQUIRE asks for {need}, but {reason}"))
    } else {
        Stop::Skip(reason.to_string())
    }
}

/// A program on `PATH`. Its name is the need.
pub fn tool(name: &str) -> Outcome<PathBuf> {
    which::which(name).map_err(|_| missing(name, format!("{name} is not on PATH")))
}

/// A file of LLVM 22's liboffload, such as `lib/libLLVMOffload.so.22.1`. The need is `llvm-offload`.
pub fn llvm_offload(file: &str) -> Outcome<PathBuf> {
    let path = Path::new("/usr/lib/llvm-22").join(file);
    if path.exists() {
        return Ok(path);
    }
    Err(missing("llvm-offload", "Debian's liboffload-22-dev is not installed"))
}

/// The folder of conda-forge's `clang-23`, which has no lld. The need is `clang-23`.
pub fn clang_23() -> Outcome<PathBuf> {
    const VARIABLE: &str = "OFFLOAD_TEST_CLANG_23";
    let folder = env::var_os(VARIABLE).map(PathBuf::from).filter(|folder| folder.is_dir());
    folder.ok_or_else(|| missing("clang-23", format!("{VARIABLE} does not name clang 23's folder")))
}

/// Makes a folder for `--cuda-path`. clang wants a whole toolkit's folders, though it uses only the
/// assembler, linker and libdevice, and the version in cuda.h.
pub fn cuda_toolkit(folder: &Path) -> Outcome<PathBuf> {
    let ptxas = fs::canonicalize(tool("ptxas")?)?;
    let root = ptxas.ancestors().nth(2).expect("ptxas is in a toolkit's bin folder");
    for part in ["include", "lib64"] {
        fs::create_dir_all(folder.join(part))?;
    }
    let header = folder.join("include/cuda.h");
    // Another trial's compiler may be reading it.
    if !header.exists() {
        fs::write(header, "#define CUDA_VERSION 12060\n")?;
    }
    for part in ["bin", "nvvm"].into_iter().filter(|part| !folder.join(part).exists()) {
        std::os::unix::fs::symlink(root.join(part), folder.join(part))?;
    }
    Ok(folder.into())
}

/// The standard output of a command that has to succeed.
pub fn output_of(command: &mut Command) -> Outcome<String> {
    let output = command.output().map_err(|error| Stop::Fail(format!("{command:?}: {error}")))?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|b| String::from_utf8_lossy(b));
    if output.status.success() {
        return Ok(stdout.into_owned());
    }
    Err(Stop::Fail(format!("{command:?}: {}\n{stdout}{stderr}", output.status)))
}
