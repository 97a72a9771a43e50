//! Runs the steps of one command line.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs, io};

use offload_device_bins::depfile;
use offload_device_bins::hip::{DeviceCode, Purpose, Relocatable, Toolchain};
use tempfile::TempDir;

use super::archives;
use super::installation::Installation;
use super::invocation::{Goal, Invocation, Source, Word};
use super::options::Use;
use super::rule::Rule;
use crate::{Result, cc, tell};

/// The library is given only the image's address, and finds its end by these.
const END_OF_IMAGE: [u8; 8] = [0; 8];

/// clang has failed, and has said why.
#[derive(Debug)]
pub struct Reported;

impl fmt::Display for Reported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("clang failed")
    }
}

impl std::error::Error for Reported {}

pub struct Build<'a> {
    invocation: &'a Invocation,
    installation: &'a Installation,
    toolchain: &'a Toolchain,
    rule: Option<Rule>,
    scratch: TempDir,
}

impl<'a> Build<'a> {
    pub fn new(
        invocation: &'a Invocation,
        installation: &'a Installation,
        toolchain: &'a Toolchain,
    ) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("offload-hipcc-").tempdir();
        let scratch =
            scratch.map_err(|cause| format!("cannot create a temporary directory: {cause}"))?;
        Ok(Self { invocation, installation, toolchain, rule: Rule::of(invocation), scratch })
    }

    pub fn run(&self) -> Result {
        let Invocation { goal, output, words, .. } = self.invocation;
        let sources: Vec<_> = self.invocation.sources().collect();
        if let Some(output) = output
            .as_ref()
            .filter(|it| sources.iter().any(|source| cc::is_same_file(&source.path, it)))
        {
            return Err(format!("the output '{}' is the source itself", output.display()).into());
        }
        if words.iter().all(|word| matches!(word, Word::Option(used, _) if *used != Use::Linker)) {
            // A question such as --version, or clang's complaint of no input.
            return finish(self.toolchain.clang().args(self.flags(&[Use::Everywhere, Use::Host])));
        }
        match goal {
            Goal::Program => self.link(&sources),
            _ if sources.is_empty() => Err("no source was given".into()),
            Goal::Image => self.make_module(&sources),
            _ if output.is_some() && sources.len() > 1 => {
                Err("-o names one file, but each source makes its own".into())
            }
            _ => sources.iter().try_for_each(|source| self.compile_alone(source)),
        }
    }

    fn flags(&self, uses: &[Use]) -> Vec<OsString> {
        self.invocation.options(uses).flatten().cloned().collect()
    }

    fn compile_alone(&self, source: &Source) -> Result {
        let is_only_rule = self.rule.as_ref().is_some_and(|rule| rule.replaces_output);
        let output = self.invocation.output.as_deref().filter(|_| !is_only_rule);
        let files = self.compile(source, output)?;
        self.write_rule(output.unwrap_or(&named_after(source, "o")), files)
    }

    /// Makes an object, or what else the goal is. It gives the files for the rule, if one is wanted.
    fn compile(&self, source: &Source, output: Option<&Path>) -> Result<Vec<PathBuf>> {
        let purpose = Purpose { is_relocatable: self.invocation.is_relocatable, is_module: false };
        let (mut command, path) = match source.is_hip() {
            true => {
                let path = self.readable_again(source)?;
                (self.with_device_code(&path, purpose)?, path)
            }
            false => (self.toolchain.clang(), source.path.clone()),
        };
        // One command may have sources in both C and C++.
        let suits = |option: &&[OsString]| {
            let standard =
                option[0].to_str().and_then(|it| it.trim_start_matches('-').strip_prefix("std="));
            standard.is_none_or(|it| it.contains("++") == source.is_cxx())
        };
        command
            .args(self.invocation.options(&[Use::Everywhere, Use::Host]).filter(suits).flatten());
        command.args(match self.invocation.goal {
            Goal::Program | Goal::Object => Some("-c"),
            Goal::Assembly => Some("-S"),
            Goal::Image | Goal::HostOnly => None,
        });
        command.args(output.into_iter().flat_map(|output| [Path::new("-o"), output]));
        // clang lists nothing for a source that it does not preprocess.
        let list = self.scratch.path().join("host.d");
        if let Some(rule) = &self.rule {
            fs::write(&list, "")?;
            command.args(rule.host_flags()).arg("-MF").arg(&list);
        }
        finish(command.arg("-x").arg(&source.language).arg(&path))?;
        let mut files = if self.rule.is_some() { depfile::read(&fs::read(list)?) } else { vec![] };
        if source.is_hip() {
            files.extend(self.files_of_device_code(&path, purpose)?);
        }
        Ok(files)
    }

    fn files_of_device_code(&self, source: &Path, purpose: Purpose) -> Result<Vec<PathBuf>> {
        let Some(rule) = &self.rule else { return Ok(Vec::new()) };
        Ok(self.toolchain.files_read(source, &self.device_flags(source), purpose, rule.listing)?)
    }

    fn write_rule(&self, target: &Path, mut files: Vec<PathBuf>) -> Result {
        let Some(rule) = self.rule.as_ref().filter(|_| !files.is_empty()) else { return Ok(()) };
        files.retain(|file| !file.starts_with(self.scratch.path()));
        rule.write(self.invocation, target, files)
    }

    /// Builds a source's device code, and gives the command that embeds it in the host's.
    fn with_device_code(&self, source: &Path, purpose: Purpose) -> Result<Command> {
        let mut command = self.toolchain.clang_for_host();
        if self.invocation.goal == Goal::HostOnly {
            return Ok(command);
        }
        let code = self.translate(source, purpose)?;
        let file = self.scratch.path().join("device-code");
        command.arg(self.identity(source));
        // Optimising at the link could rename the function that this names.
        if !code.is_empty() && !self.invocation.has_option(|it| it.starts_with(b"-flto")) {
            command.arg("-D__OFFLOAD_HIP_REGISTERS_EARLY__");
        }
        if purpose.is_relocatable {
            fs::write(&file, code.to_bytes())?;
            let embed = OsString::from_iter(["-fembed-offload-object=".as_ref(), file.as_os_str()]);
            command.args(["-fgpu-rdc", "-Xclang"]).arg(embed);
        } else {
            fs::write(
                &file,
                if code.is_empty() { END_OF_IMAGE.into() } else { self.image(&[code])? },
            )?;
            command.args(["-Xclang", "-fcuda-include-gpubinary", "-Xclang"]).arg(file);
        }
        Ok(command)
    }

    fn translate(&self, source: &Path, purpose: Purpose) -> Result<DeviceCode> {
        Ok(self.toolchain.translate(source, &self.device_flags(source), purpose)?)
    }

    fn device_flags(&self, source: &Path) -> Vec<OsString> {
        let is_of_c = |option: &OsString| {
            option.to_str().is_some_and(|it| it.starts_with("-std=") && !it.contains("++"))
        };
        let mut flags = self.flags(&[Use::Everywhere]);
        flags.retain(|option| !is_of_c(option));
        flags.push(self.identity(source).into());
        flags
    }

    /// What sets a source's static names apart from those of others, alike in all its passes.
    fn identity(&self, source: &Path) -> String {
        let mut hasher = DefaultHasher::new();
        let name = source.canonicalize().ok().filter(|it| !it.starts_with(self.scratch.path()));
        (name, &self.invocation.output, self.flags(&[Use::Everywhere])).hash(&mut hasher);
        format!("-cuid={:x}", hasher.finish())
    }

    fn image(&self, sources: &[DeviceCode]) -> Result<Vec<u8>> {
        let image = self.toolchain.link(sources, &self.invocation.device)?;
        if self.invocation.is_verbose() {
            image.remarks.iter().for_each(tell);
        }
        image.diagnostics.iter().for_each(tell);
        Ok([&image.bytes[..], &END_OF_IMAGE].concat())
    }

    /// Each pass reads the source, which the standard input or a pipe would give only to the first.
    fn readable_again(&self, source: &Source) -> Result<PathBuf> {
        let path = &source.path;
        let unreadable = |cause| format!("cannot read '{}': {cause}", path.display());
        let text = if path == Path::new("-") {
            cc::read_standard_input()?
        } else if fs::metadata(path).map_err(unreadable)?.is_file() {
            return Ok(path.clone());
        } else {
            fs::read(path).map_err(unreadable)?
        };
        let copy = self.scratch.path().join("stdin.hip");
        fs::write(&copy, text)?;
        Ok(copy)
    }

    fn make_module(&self, sources: &[&Source]) -> Result {
        let purpose = Purpose { is_relocatable: sources.len() > 1, is_module: true };
        let (mut codes, mut files) = (Vec::new(), Vec::new());
        for source in sources {
            if !source.is_hip() {
                return Err(format!("'{}' is no HIP source", source.path.display()).into());
            }
            let path = self.readable_again(source)?;
            codes.push(self.translate(&path, purpose)?);
            files.extend(self.files_of_device_code(&path, purpose)?);
        }
        let output = self.invocation.output.clone().unwrap_or(named_after(sources[0], "co"));
        cc::write(&output, &self.image(&codes)?, &mut io::stdout())?;
        self.write_rule(&output, files)
    }

    fn program(&self) -> &Path {
        self.invocation.output.as_deref().unwrap_or("a.out".as_ref())
    }

    fn link(&self, sources: &[&Source]) -> Result {
        let (mut objects, mut files_read) = (Vec::new(), Vec::new());
        for (number, source) in sources.iter().enumerate() {
            // The linker's messages name the object.
            let stem = source.path.file_stem().unwrap_or_default().display();
            objects.push(self.scratch.path().join(format!("{stem}-{number}.o")));
            files_read.extend(self.compile(source, Some(&objects[number]))?);
        }

        let mut command = self.toolchain.clang();
        command.arg("-Qunused-arguments");
        let (mut objects, mut files) = (objects.into_iter(), Vec::new());
        for word in &self.invocation.words {
            let file = match word {
                Word::Option(Use::Rule, _) => continue,
                Word::Option(_, parts) => {
                    command.args(parts);
                    continue;
                }
                Word::Source(_) => objects.next().expect("each source has an object"),
                Word::Linked(path) => path.clone(),
            };
            command.arg(&file);
            files.push(file);
        }
        if !self.invocation.has_option(|option| option == b"-r") {
            command.args(
                self.link_device_code(
                    files.into_iter().chain(archives::named_by(self.invocation)),
                )?,
            );
            let library = &self.installation.library;
            command
                .arg("-Wl,--push-state,--as-needed,-Bdynamic")
                .arg(library)
                .arg("-Wl,--pop-state");
            command.args(["-Xlinker", "-rpath", "-Xlinker"]).args(library.parent());
        }
        finish(command.arg("-o").arg(self.program()))?;
        self.write_rule(self.program(), files_read)
    }

    /// Gives an object with the image of all that was built with `-fgpu-rdc`, if anything was.
    fn link_device_code(&self, files: impl Iterator<Item = PathBuf>) -> Result<Option<PathBuf>> {
        let (mut found, mut seen) = (Relocatable::default(), Vec::<PathBuf>::new());
        for file in files.filter(|file| file.extension().is_none_or(|it| it != "so")) {
            // An archive may be named twice, and the linker reports a file that is missing.
            if !seen.iter().any(|earlier| cc::is_same_file(earlier, &file)) && file.is_file() {
                found.add(&file, &fs::read(&file).unwrap_or_default())?;
                seen.push(file);
            }
        }
        if found.sources.iter().all(DeviceCode::is_empty) {
            return Ok(None);
        }
        let folder = self.scratch.path();
        fs::write(folder.join("image"), self.image(&found.sources)?)?;
        fs::write(folder.join("image.s"), found.definitions("image"))?;
        finish(
            self.toolchain.clang().current_dir(folder).args(["-c", "image.s", "-o", "image.o"]),
        )?;
        Ok(Some(folder.join("image.o")))
    }
}

/// An output's name, where the command gives none.
fn named_after(source: &Source, extension: &str) -> PathBuf {
    Path::new(source.path.file_name().unwrap_or_default()).with_extension(extension)
}

/// Runs clang with the user's streams.
fn finish(command: &mut Command) -> Result {
    let clang = command.get_program().display().to_string();
    let status = command.status().map_err(|cause| format!("cannot run '{clang}': {cause}"))?;
    match status.code() {
        Some(0) => Ok(()),
        Some(_) => Err(Reported.into()),
        None => Err(format!("'{clang}' ended with {status}").into()),
    }
}
