//! The sources being built for one target: what every back end needs around its compilers.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Mutex, MutexGuard};

use tempfile::TempDir;

use crate::target::TargetKind;
use crate::unit::{Unit, as_operand};
use crate::{Error, Language, Options, Target, depfile, parallel, tool};

/// A header that is compiled into this crate: its name in `#include`, and its text.
pub(crate) type Header = (&'static str, &'static str);

/// Several threads may use one job.
pub(crate) struct Job<'a> {
    /// At least one. A shader is always alone, and its target is Vulkan.
    pub sources: &'a [Unit],
    pub target: Target,
    pub options: &'a Options,
    scratch: TempDir,
    report: Mutex<Report>,
}

/// What a job has to tell beside its image.
#[derive(Default)]
pub(crate) struct Report {
    pub diagnostics: Vec<String>,
    pub remarks: Vec<String>,
    pub headers: Vec<PathBuf>,
}

impl<'a> Job<'a> {
    pub fn new(sources: &'a [Unit], target: Target, options: &'a Options) -> Result<Self, Error> {
        if let Some(shader) = sources.iter().find(|source| source.language.is_shader()) {
            let name = shader.name.display();
            if target.0 != TargetKind::Vulkan {
                return Err(Error::Invalid(format!(
                    "cannot build '{name}' for {target}: GLSL and Slang are for the target vulkan alone"
                )));
            } else if sources.len() > 1 {
                return Err(Error::Invalid(format!(
                    "cannot link '{name}' with other sources: a shader is built alone"
                )));
            }
        }
        Ok(Self { sources, target, options, scratch: scratch()?, report: Mutex::default() })
    }

    /// The user's options for a C or C++ source, as gcc and clang both take them. Defaults that the
    /// user may override go before these. Debug information is the back end's to ask for.
    pub fn flags(&self, source: &Unit) -> Vec<OsString> {
        let options = self.options;
        let mut flags = source.flags();
        if source.is_generated {
            flags.push(options.optimization.flag().into());
            return flags;
        }
        for (flag, paths) in [
            ("-I", &options.include_dirs),
            ("-isystem", &options.system_include_dirs),
            ("-include", &options.includes),
        ] {
            flags.extend(paths.iter().flat_map(|path| [flag.into(), as_operand(path).into()]));
        }
        flags.extend(options.macro_flags());
        flags.extend(self.code_flags());
        flags
    }

    /// The part of [`flags`](Self::flags) for stages after the preprocessor: `-O`, `-W` and `-f`.
    /// They are not for the linker, where `-ffast-math` would add code that changes the process.
    pub fn code_flags(&self) -> Vec<OsString> {
        let passed = self.options.compiler_flags.iter().map(OsString::from);
        [self.options.optimization.flag().into()].into_iter().chain(passed).collect()
    }

    /// The arguments that make gcc or clang read a C or C++ source, and list its headers for
    /// [`Image::files_read`](crate::Image::files_read).
    pub fn input(&self, source: &Unit) -> Vec<OsString> {
        debug_assert!(matches!(source.language, Language::C | Language::Cxx));
        let list = if self.options.omit_system_headers { "-MMD" } else { "-MD" };
        let flags = ["-x", source.language.name(), list, "-MT", "image", "-MF"].map(OsString::from);
        flags.into_iter().chain([self.depfile(source).into(), source.path.clone().into()]).collect()
    }

    /// Where a compiler is to list the files that it reads for `source`.
    pub fn depfile(&self, source: &Unit) -> PathBuf {
        self.scratch(&format!("source{}.d", source.number))
    }

    /// The sources' names, to start a message about the whole program.
    pub fn name(&self) -> String {
        let names: Vec<_> = self.sources.iter().map(|it| it.name.to_string_lossy()).collect();
        names.join(", ")
    }

    /// An absolute path in a directory that lasts as long as the job.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Writes a scratch file and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf, Error> {
        let path = self.scratch(name);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, contents))
            .map_err(Error::io(format!("write '{}'", path.display())))?;
        Ok(path)
    }

    /// Reads a scratch file.
    pub fn read(&self, name: &str) -> Result<Vec<u8>, Error> {
        let path = self.scratch(name);
        fs::read(&path).map_err(Error::io(format!("read '{}'", path.display())))
    }

    /// Unpacks headers and returns the directory to pass to `-isystem`.
    pub fn write_headers(&self, headers: &[Header]) -> Result<PathBuf, Error> {
        for (name, text) in headers {
            self.write(&format!("include/{name}"), text)?;
        }
        Ok(self.scratch("include"))
    }

    /// Runs a tool and returns its standard output. What it says on standard error becomes a
    /// diagnostic, or the error if it fails.
    pub fn run(&self, command: &mut Command) -> Result<Vec<u8>, Error> {
        let output = tool::run(command)?;
        self.accept(command, output)
    }

    /// Like [`run`](Self::run), for a tool whose warnings are not for the user.
    pub fn run_quietly(&self, command: &mut Command) -> Result<Vec<u8>, Error> {
        let output = tool::run(command)?;
        if output.status.success() { Ok(output.stdout) } else { self.accept(command, output) }
    }

    /// Like [`run`](Self::run) on each command, but at the same time.
    pub fn run_all(
        &self,
        commands: impl IntoIterator<Item = Command>,
    ) -> Result<Vec<Vec<u8>>, Error> {
        let runs = parallel::map(commands, |mut command| (tool::run(&mut command), command));
        runs.into_iter().map(|(output, command)| self.accept(&command, output?)).collect()
    }

    /// Judges the output of [`tool::run`] as [`run`](Self::run) does.
    pub fn accept(&self, command: &Command, output: Output) -> Result<Vec<u8>, Error> {
        let mut said = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
        for copy in self.sources.iter().filter(|source| source.is_copy) {
            said = said.replace(&*copy.path.to_string_lossy(), &copy.name.to_string_lossy());
        }
        // It is gone by the time that the user reads this.
        said = said.replace(&*self.scratch("").to_string_lossy(), "");
        if output.status.success() {
            if !said.is_empty() {
                self.note(said);
            }
            Ok(output.stdout)
        } else if said.is_empty() || output.status.code().is_none() {
            let tool = command.get_program().display();
            Err(self.failed(format!("{said}\n'{tool}' ended with {}", output.status).trim_start()))
        } else {
            Err(self.failed(said))
        }
    }

    /// Tells the user something about a build that succeeds.
    pub fn note(&self, diagnostic: impl Into<String>) {
        self.report().diagnostics.push(diagnostic.into());
    }

    /// Tells a user who asks, with `-v`, how the build was done. The target is put before it.
    pub fn remark(&self, text: impl std::fmt::Display) {
        self.report().remarks.push(format!("{}: {text}", self.target));
    }

    pub fn failed(&self, output: impl Into<String>) -> Error {
        Error::CompileFailed { target: self.target, output: output.into() }
    }

    pub fn missing(&self, tool: &'static str, install: &'static str) -> Error {
        Error::ToolMissing { target: self.target, tool, install }
    }

    pub fn into_report(self) -> Report {
        let mut report = std::mem::take(&mut *self.report());
        for source in self.sources {
            // IR has no such file.
            let files = depfile::read(&fs::read(self.depfile(source)).unwrap_or_default());
            // Compilers respell paths.
            let real = |file: &Path| file.canonicalize().unwrap_or_else(|_| file.to_owned());
            let (scratch, itself) = (real(self.scratch.path()), real(&source.path));
            let is_header = |file: &PathBuf| {
                let file = real(file);
                !file.starts_with(&scratch) && file != itself
            };
            report.headers.extend(files.into_iter().filter(is_header));
        }
        report
    }

    fn report(&self) -> MutexGuard<'_, Report> {
        self.report.lock().expect("adding to a report does not panic")
    }
}

/// A temporary directory with an absolute path.
pub(crate) fn scratch() -> Result<TempDir, Error> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("offload-cc-").tempdir().map_err(Error::io("create a temporary directory"))
}
