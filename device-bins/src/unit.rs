//! A source as the compilers meet it: a file, in a known language.

use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::{Error, Language, Options, Source};

pub(crate) struct Unit {
    /// What to call it in a message.
    pub name: PathBuf,
    /// Spelled so that no tool takes it for an option. Tools run in the caller's directory.
    pub path: PathBuf,
    pub language: Language,
    /// Its place among the build's sources, for the names of scratch files.
    pub number: usize,
    /// Whether `path` is a temporary file.
    pub is_copy: bool,
    /// Whether `offload cc` wrote it, so that the user's macros and headers are not for it.
    pub is_generated: bool,
    standard: String,
}

impl Unit {
    /// Checks the sources, and writes those in memory to files under `scratch`.
    pub fn all(sources: &[Source], options: &Options, scratch: &Path) -> Result<Vec<Self>, Error> {
        let languages = sources.iter().map(language_of).collect::<Result<Vec<_>, _>>()?;
        // A standard that suits no source is left to the compiler, which says so.
        let standard_for = |language| {
            options.standard.as_deref().filter(|standard| {
                let own = Language::of_standard(standard);
                own == language || !languages.contains(&own)
            })
        };
        let unit = |(number, (source, &language)): (usize, (&Source, &Language))| {
            // The defaults are fixed here, so that a source means the same to every compiler.
            let default = if language == Language::Cxx { "gnu++17" } else { "gnu17" };
            let standard = source.standard.as_deref().or(standard_for(language)).unwrap_or(default);
            let copy = copy_of(source, language, &scratch.join(number.to_string()))?;
            Ok(Self {
                name: source.name.clone(),
                is_copy: copy.is_some(),
                path: copy.unwrap_or_else(|| as_operand(&source.name)),
                language,
                number,
                is_generated: false,
                standard: standard.into(),
            })
        };
        sources.iter().zip(&languages).enumerate().map(unit).collect()
    }

    /// C that is to be linked after the user's sources.
    pub fn generated(path: PathBuf, number: usize) -> Self {
        let (name, language, standard) = (path.clone(), Language::C, "gnu17".into());
        Self { name, path, language, number, is_copy: true, is_generated: true, standard }
    }

    /// The flags of gcc and clang that differ from one source to the next.
    pub fn flags(&self) -> Vec<OsString> {
        let mut flags = vec![format!("-std={}", self.standard).into()];
        if let Some(directory) = self.path.parent().filter(|_| self.is_copy) {
            flags.extend(["-iquote".into(), self.directory().into()]);
            flags.push(debug_prefix_map(directory, "/offload/source"));
        }
        flags
    }

    /// Where `#include "..."` looks first.
    pub fn directory(&self) -> PathBuf {
        as_operand(self.name.parent().unwrap_or(Path::new("")))
    }
}

fn language_of(source: &Source) -> Result<Language, Error> {
    source.language.or_else(|| Language::of(&source.name)).ok_or_else(|| {
        Error::Invalid(format!(
            "cannot tell the language of '{}': C sources end in .c, C++ sources in .cpp, .cc or \
             .cxx, and LLVM IR in .ll or .bc; -x names the language of any other",
            source.name.display()
        ))
    })
}

/// Makes a file of a source that is not one which several compilers can read.
fn copy_of(source: &Source, language: Language, dir: &Path) -> Result<Option<PathBuf>, Error> {
    let name = &source.name;
    let reading = || Error::io(format!("read '{}'", name.display()));
    let contents = match &source.contents {
        Some(contents) => contents,
        None => match fs::metadata(name).map_err(reading())? {
            file if file.is_dir() => return Err(reading()(ErrorKind::IsADirectory.into())),
            file if file.is_file() => return check_name(name).map(|()| None),
            // A pipe can be read only once.
            _ => &fs::read(name).map_err(reading())?,
        },
    };
    let text = match language {
        Language::C | Language::Cxx | Language::Slang => {
            let contents = contents.strip_prefix("\u{feff}".as_bytes()).unwrap_or(contents);
            &[line_directive(name).as_bytes(), contents].concat()
        }
        // Nothing may stand before GLSL's `#version`.
        Language::Ir | Language::Glsl => contents,
    };
    let path = dir.join(format!("source.{}", language.name()));
    fs::create_dir(dir)
        .and_then(|()| fs::write(&path, text))
        .map_err(Error::io(format!("write '{}'", path.display())))?;
    Ok(Some(path))
}

/// Drivers pass the bare file name on to their later stages, where no prefix protects it.
fn check_name(name: &Path) -> Result<(), Error> {
    if name.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"@")) {
        return Err(Error::Invalid(format!(
            "cannot compile '{}': compilers take a name that starts with @ for a file of options",
            name.display()
        )));
    }
    Ok(())
}

fn line_directive(name: &Path) -> String {
    let escape = |letter: char| match letter {
        // `??` may start a trigraph.
        '"' | '\\' | '?' => format!("\\{letter}"),
        '\n' => r"\n".into(),
        '\r' => r"\r".into(),
        _ => letter.into(),
    };
    format!("#line 1 \"{}\"\n", name.to_string_lossy().chars().map(escape).collect::<String>())
}

/// Keeps a temporary directory's name out of debug information.
pub(crate) fn debug_prefix_map(directory: &Path, stable: &str) -> OsString {
    let parts =
        ["-fdebug-prefix-map=".as_ref(), directory.as_os_str(), "=".as_ref(), stable.as_ref()];
    parts.into_iter().collect()
}

/// Keeps a path from being read as an option (`-`), a file of options (`@`) or a path under the
/// system root (`=`, `$SYSROOT`).
pub(crate) fn as_operand(path: &Path) -> PathBuf {
    match path.as_os_str().as_encoded_bytes().first() {
        None => ".".into(),
        Some(b'-' | b'@' | b'=' | b'$') => Path::new(".").join(path),
        Some(_) => path.to_owned(),
    }
}
