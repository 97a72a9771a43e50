//! `offload cc`

pub mod depfile;
mod spelling;

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, ValueHint};
use offload_device_bins::{Emit, InstructionSet, Language, Optimization, Options, Source, Target};
pub use spelling::respell;

use crate::{Result, tell};

#[derive(clap::Args)]
#[command(override_usage = "offload cc [OPTIONS] --target <TARGET>... <SOURCE>... -o <IMAGE>")]
#[command(after_help = "\
Examples:
  offload cc --target host saxpy.c -o saxpy.bin
  offload cc --target host sm_80 sm_90 -DTILE=16 -Wall -MMD matmul.cpp tiles.c -o matmul.bin
  frontend | offload cc --target host vulkan -x ir - -o kernels.bin")]
pub struct Arguments {
    /// C (.c), C++ (.cpp, .cc, .cxx) or LLVM IR (.ll, .bc) to link into the image; for vulkan also one
    /// shader (.comp, .glsl, .slang); - is standard input
    #[arg(value_name = "SOURCE")]
    sources: Vec<PathBuf>,

    /// host, vulkan, or a GPU such as sm_90 or gfx1100. Several, split by spaces or commas, make a container
    #[arg(long = "target", value_name = "TARGET", required = true, num_args = 1..)]
    targets: Vec<OsString>,

    /// Where to write the image; - is standard output
    #[arg(short, long, value_name = "IMAGE")]
    output: PathBuf,

    /// The language of the sources that follow; none goes back to their extensions
    #[arg(short = 'x', value_name = "LANGUAGE")]
    #[arg(value_parser = ["c", "c++", "ir", "glsl", "slang", "none"])]
    languages: Vec<String>,

    /// Search this directory for headers
    #[arg(short = 'I', value_name = "DIR", value_hint = ValueHint::DirPath)]
    include_dirs: Vec<PathBuf>,

    /// Search this directory for system headers, also as -isystem
    #[arg(long = "isystem", value_name = "DIR", value_hint = ValueHint::DirPath)]
    system_include_dirs: Vec<PathBuf>,

    /// Read this file before each source, also as -include
    #[arg(long = "include", value_name = "FILE")]
    includes: Vec<PathBuf>,

    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,

    /// Undefine a macro
    #[arg(short = 'U', value_name = "NAME")]
    undefines: Vec<String>,

    /// Optimize at level 0, 1, 2, 3 or s
    #[arg(short = 'O', value_name = "LEVEL", default_value = "3", overrides_with = "optimization")]
    optimization: Optimization,

    /// Add debug information
    #[arg(short = 'g', overrides_with = "debug")]
    debug: bool,

    /// The standard of C or of C++, also as -std=STANDARD [default: gnu17 and gnu++17]
    #[arg(long = "std", value_name = "STANDARD")]
    standards: Vec<String>,

    /// Pass a warning option to the compilers, such as -Wall or -Werror
    #[arg(short = 'W', value_name = "WARNING")]
    warnings: Vec<String>,

    /// Show no warnings
    #[arg(short = 'w', overrides_with = "no_warnings")]
    no_warnings: bool,

    /// Pass an option to the compilers, such as -ffast-math or -fwrapv
    #[arg(short = 'f', value_name = "OPTION")]
    features: Vec<String>,

    /// Build one instruction set for the CPU device, also as -march=SET [default: all three]
    #[arg(long, value_name = "SET", overrides_with = "cpu")]
    #[arg(value_parser = ["x86-64", "x86-64-v3", "x86-64-v4", "native"])]
    cpu: Option<String>,

    /// Make only ptx or only a cubin for NVIDIA targets [default: a cubin if ptxas is found]
    #[arg(long, value_name = "FORMAT")]
    emit: Option<Emit>,

    /// Say which compiler each target gets, and how each kernel will run on the CPU
    #[arg(short, long, overrides_with = "verbose")]
    verbose: bool,

    #[command(flatten)]
    depfile: depfile::Arguments,
}

/// `matches` tells the order of the arguments, which matters to `-x`, `-D` and `-U`.
pub fn run(arguments: &Arguments, matches: &ArgMatches, out: &mut impl Write) -> Result {
    let output = &arguments.output;
    let (names, targets) = arguments.sources_and_targets(matches)?;
    let depfile = arguments.depfile.path(output)?;
    if depfile.as_ref().is_some_and(|depfile| depfile == output || is_same_file(depfile, output)) {
        return Err(format!("'{}' cannot be both image and rule", output.display()).into());
    }
    let outputs = || depfile.iter().chain([output]).filter(|it| !is_standard_stream(it));
    let check_kept = |input: &Path, what| match outputs().find(|it| is_same_file(input, it)) {
        Some(output) => Err(format!("the output '{}' is {what}", output.display())),
        None => Ok(()),
    };
    names.iter().try_for_each(|(_, name)| check_kept(name, "the source itself"))?;

    let sources = arguments.sources(&names, matches)?;
    offload_supervisor::supervise();
    let image =
        offload_device_bins::build_sources(&sources, &targets, &arguments.options(matches)?)?;
    image.remarks.iter().filter(|_| arguments.verbose).for_each(tell);
    image.diagnostics.iter().for_each(tell);
    image.files_read.iter().try_for_each(|file| check_kept(file, "a header of the source"))?;

    // The rule goes first: a new image beside an old rule would pass for up to date.
    if let Some(depfile) = &depfile {
        let is_source = |file: &Path| names.iter().any(|(_, name)| *name == file);
        write(depfile, &arguments.depfile.rule(output, &image.files_read, is_source)?, out)?;
    }
    write(output, &image.bytes, out)
}

/// A value, after its place on the command line.
type Placed<T> = (usize, T);

fn placed<'a, T>(matches: &ArgMatches, id: &str, values: &'a [T]) -> Vec<Placed<&'a T>> {
    matches.indices_of(id).into_iter().flatten().zip(values).collect()
}

impl Arguments {
    /// `--target host sm_90 k.c` hands the source to `--target` too. No target has a dot or a slash.
    fn sources_and_targets(
        &self,
        matches: &ArgMatches,
    ) -> Result<(Vec<Placed<&Path>>, Vec<Target>)> {
        let sources = placed(matches, "sources", &self.sources).into_iter();
        let mut sources: Vec<_> = sources.map(|(at, name)| (at, name.as_path())).collect();
        let mut targets = Vec::new();
        for (at, word) in placed(matches, "targets", &self.targets) {
            let text = word.to_string_lossy();
            if text.contains(['.', '/']) || text == "-" {
                sources.push((at, word.as_ref()));
                continue;
            }
            for name in text.split(',') {
                targets.push(name.parse().map_err(|cause| usage(ErrorKind::InvalidValue, cause))?);
            }
        }
        sources.sort();
        if sources.is_empty() {
            Err(usage(ErrorKind::MissingRequiredArgument, "no source was given").into())
        } else if targets.is_empty() {
            Err(usage(ErrorKind::MissingRequiredArgument, "no target was given").into())
        } else if sources.iter().filter(|(_, name)| is_standard_stream(name)).count() > 1 {
            Err(usage(ErrorKind::TooManyValues, "standard input can be read only once").into())
        } else {
            Ok((sources, targets))
        }
    }

    fn sources(&self, names: &[Placed<&Path>], matches: &ArgMatches) -> Result<Vec<Source>> {
        let languages = placed(matches, "languages", &self.languages);
        if let Some(&(at, language)) = languages.last()
            && language != "none"
            && names.iter().all(|&(source, _)| source < at)
        {
            let message = format!("-x {language} is for the sources after it, and there are none");
            return Err(usage(ErrorKind::ArgumentConflict, message).into());
        }
        let source = |&(at, name): &Placed<&Path>| -> Result<Source> {
            let given = languages.iter().rfind(|(option, _)| *option < at).map(|(_, it)| it);
            let language = given.filter(|it| **it != "none").map(|it| it.parse()).transpose()?;
            let mut source = match (is_standard_stream(name), language) {
                (false, _) => Source::file(name),
                (true, Some(_)) => Source::memory("<stdin>", read_standard_input()?),
                (true, None) => {
                    let message =
                        "standard input has no extension: name its language, as in -x c -";
                    return Err(usage(ErrorKind::MissingRequiredArgument, message).into());
                }
            };
            source.language = language.or_else(|| Language::of(name));
            let suits = |it: &&String| Some(Language::of_standard(it)) == source.language;
            source.standard = self.standards.iter().rfind(suits).cloned();
            Ok(source)
        };
        names.iter().map(source).collect()
    }

    fn options(&self, matches: &ArgMatches) -> Result<Options> {
        let undefines = placed(matches, "undefines", &self.undefines);
        let mut defines = placed(matches, "defines", &self.defines);
        // The library undefines first, so a definition that a later -U cancels is left out.
        defines.retain(|&(at, define)| {
            let name = define.split(['=', '(']).next();
            !undefines.iter().any(|&(later, undefine)| later > at && name == Some(undefine))
        });
        let warnings = self.warnings.iter().map(|warning| format!("-W{warning}"));
        let features = self.features.iter().map(|feature| format!("-f{feature}"));

        let mut options = Options::default();
        options.include_dirs = self.include_dirs.clone();
        options.system_include_dirs = self.system_include_dirs.clone();
        options.includes = self.includes.clone();
        options.undefines = self.undefines.clone();
        options.defines = defines.into_iter().map(|(_, define)| define.clone()).collect();
        options.optimization = self.optimization;
        options.debug = self.debug;
        options.standard = self.standards.last().cloned();
        options.compiler_flags = warnings.chain(features).collect();
        options.compiler_flags.extend(self.no_warnings.then(|| "-w".into()));
        options.cpu = self.cpu.as_deref().map(str::parse::<InstructionSet>).transpose()?;
        options.emit = self.emit;
        options.omit_system_headers = self.depfile.own;
        Ok(options)
    }
}

fn is_standard_stream(name: &Path) -> bool {
    name.as_os_str() == "-"
}

pub fn read_standard_input() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = io::stdin().read_to_end(&mut bytes);
    read.map_err(|cause| format!("cannot read standard input: {cause}"))?;
    Ok(bytes)
}

pub fn write(path: &Path, bytes: &[u8], out: &mut impl Write) -> Result {
    if is_standard_stream(path) {
        return Ok(out.write_all(bytes)?);
    }
    write_whole(path, bytes)
        .map_err(|cause| format!("cannot write '{}': {cause}", path.display()).into())
}

fn usage(kind: ErrorKind, message: impl std::fmt::Display) -> clap::Error {
    let mut offload = crate::Arguments::command();
    offload.find_subcommand_mut("cc").expect("this is that subcommand").error(kind, message)
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity =
        |path| fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
    identity(a).is_some_and(|a| identity(b) == Some(a))
}

/// Leaves either the whole new file or what was there before.
fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|file| !file.is_file()) {
        // A device or a pipe, such as /dev/null, must not be replaced.
        return fs::write(path, bytes);
    }
    // Write through a symbolic link, as compilers do.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let directory = path.parent().unwrap_or(&path);
    fs::metadata(directory)?;
    offload_supervisor::uninterrupted(|| {
        let mut file = tempfile::Builder::new()
            .prefix(".offload-cc-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(directory)?;
        file.write_all(bytes)?;
        file.persist(&path)?;
        Ok(())
    })
}
