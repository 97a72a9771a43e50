//! The front half of every build with clang: sources become modules of LLVM IR, which are linked
//! into one and optimised. Modules are text, so a back end may edit them between the steps.

pub(crate) mod floats;
pub(crate) mod math_names;
pub(crate) mod symbols;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::unit::Unit;
use crate::{Error, Job};

/// Leaves the IR as it is. Unlike `-O0`, that does not mark it as never to be optimised.
pub(crate) const NO_PASSES: [&str; 2] = ["-Xclang", "-disable-llvm-passes"];
const FROM_IR: [&str; 3] = ["-Wno-override-module", "-x", "ir"];
/// Lanes meet again after a loop. They would not if it were merged with the loop around it.
const KEEP_LOOPS: [&str; 2] = ["-mllvm", "-keep-loops=true"];
pub(crate) const TO_TEXT: [&str; 4] = ["-S", "-emit-llvm", "-o", "-"];

pub(crate) struct Module {
    /// The source's, for messages.
    pub name: String,
    pub text: String,
}

pub(crate) struct Front<'a> {
    pub job: &'a Job<'a>,
    clang: PathBuf,
    flags: Vec<OsString>,
    files: AtomicUsize,
}

impl<'a> Front<'a> {
    /// `flags` go to every step, before the user's: the target, and defaults that the user may override.
    pub fn new(job: &'a Job<'a>, clang: PathBuf, flags: Vec<OsString>) -> Self {
        Self { job, clang, flags, files: AtomicUsize::new(0) }
    }

    /// clang, with the flags of every step.
    pub fn clang(&self) -> Command {
        let mut command = Command::new(&self.clang);
        command.args(&self.flags).args(["-fno-crash-diagnostics", "-Qunused-arguments"]);
        command
    }

    /// Makes unoptimised IR of C or C++ sources, all at once. `flags` follow the user's.
    ///
    /// The IR is fit for the user's level of optimisation. To optimise in spite of `-O0`, give
    /// another level, here and to [`optimize`](Self::optimize).
    pub fn translate<'u>(
        &self,
        sources: impl IntoIterator<Item = &'u Unit>,
        flags: impl Fn(&Unit) -> Vec<OsString>,
    ) -> Result<Vec<Module>, Error> {
        let sources: Vec<_> = sources.into_iter().collect();
        let texts = self.job.run_all(sources.iter().map(|source| {
            let mut command = self.clang();
            command.args(self.job.flags(source)).args(flags(source));
            command.args(NO_PASSES).args(TO_TEXT).args(self.job.input(source));
            command
        }))?;
        let module = |(source, text): (&Unit, _)| Module {
            name: source.name.display().to_string(),
            text: into_text(text),
        };
        Ok(sources.into_iter().zip(texts).map(module).collect())
    }

    /// Reads a file of IR, as text or bitcode, and prints it as this clang would have.
    pub fn print(&self, file: &Path) -> Result<String, Error> {
        let mut command = self.clang();
        self.job.run(command.args(NO_PASSES).args(TO_TEXT).args(FROM_IR).arg(file)).map(into_text)
    }

    /// Makes one module of several, without optimising. Local names that clash get a suffix.
    pub fn link(&self, mut modules: Vec<Module>) -> Result<String, Error> {
        if modules.len() == 1 {
            return Ok(modules.remove(0).text);
        }
        self.check_defined_once(&modules)?;
        let mut linker = self.unoptimized(&modules[0].text)?;
        let mut assemblers = Vec::new();
        for module in &modules[1..] {
            let bitcode = self.job.scratch(&self.file_name("bc"));
            let mut assembler = self.unoptimized(&module.text)?;
            assembler.args(["-c", "-emit-llvm", "-o"]).arg(&bitcode);
            assemblers.push(assembler);
            linker.args(link_all_of(&bitcode));
        }
        self.job.run_all(assemblers)?;
        self.job.run(linker.args(TO_TEXT)).map(into_text)
    }

    /// Inlines and optimises. Functions that are only declared stay calls. `flags` follow the user's.
    pub fn optimize(&self, module: &str, flags: &[OsString]) -> Result<String, Error> {
        self.job.run(self.compile(module)?.args(flags).args(TO_TEXT)).map(into_text)
    }

    /// A command that optimises a module as the user asked. The caller adds what to make of it.
    pub fn compile(&self, module: &str) -> Result<Command, Error> {
        let mut command = self.clang();
        command.args(self.job.code_flags()).args(KEEP_LOOPS).args(FROM_IR).arg(self.write(module)?);
        Ok(command)
    }

    fn unoptimized(&self, module: &str) -> Result<Command, Error> {
        let mut command = self.clang();
        command.args(NO_PASSES).args(FROM_IR).arg(self.write(module)?);
        Ok(command)
    }

    fn write(&self, module: &str) -> Result<PathBuf, Error> {
        self.job.write(&self.file_name("ll"), module)
    }

    fn file_name(&self, extension: &str) -> String {
        format!("module{}.{extension}", self.files.fetch_add(1, Ordering::Relaxed))
    }

    /// LLVM would name only one such symbol, and neither source.
    fn check_defined_once(&self, modules: &[Module]) -> Result<(), Error> {
        let mut owners = HashMap::new();
        let mut clashes = Vec::new();
        for module in modules {
            for symbol in symbols::of(&module.text).filter(|symbol| symbol.is_sole_definition()) {
                if let Some(first) = owners.insert(symbol.name, &module.name) {
                    let (name, second) = (symbol.name, &module.name);
                    clashes.push(format!("'{name}' is defined twice: in {first} and in {second}"));
                }
            }
        }
        if clashes.is_empty() { Ok(()) } else { Err(self.job.failed(clashes.join("\n"))) }
    }
}

/// The flags that link a file of bitcode into the module, before it is optimised.
pub(crate) fn link_all_of(bitcode: &Path) -> [OsString; 4] {
    ["-Xclang".into(), "-mlink-bitcode-file".into(), "-Xclang".into(), bitcode.into()]
}

/// Like [`link_all_of`], for only what the module uses of a library.
pub(crate) fn link_needed_of(bitcode: &Path) -> [OsString; 4] {
    ["-Xclang".into(), "-mlink-builtin-bitcode".into(), "-Xclang".into(), bitcode.into()]
}

/// LLVM escapes all that is not ASCII, except in comments.
fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into())
}
