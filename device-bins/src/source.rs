//! What a caller hands to a build.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::Error;

/// A file to compile, or text in memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Source {
    /// The file's path, or what diagnostics, `__FILE__` and asserts call a source in memory.
    pub name: PathBuf,
    /// `-x`. The default follows from the name's extension.
    pub language: Option<Language>,
    /// `-std=` for this source, in place of [`Options::standard`](crate::Options::standard).
    pub standard: Option<String>,
    pub(crate) contents: Option<Vec<u8>>,
}

impl Source {
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { name: path.into(), language: None, standard: None, contents: None }
    }

    /// Compiles as a file of this name would, which need not exist: `#include "..."` looks in the
    /// name's directory.
    pub fn memory(name: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) -> Self {
        Self { contents: Some(contents.into()), ..Self::file(name) }
    }

    #[must_use]
    pub fn with_language(self, language: Language) -> Self {
        Self { language: Some(language), ..self }
    }
}

/// What a source is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    C,
    Cxx,
    /// LLVM IR, as text or as bitcode.
    Ir,
    /// A compute shader, for the target `vulkan` alone.
    Glsl,
    /// For the target `vulkan` alone.
    Slang,
}

impl Language {
    /// The language that a file's extension stands for.
    pub fn of(name: &Path) -> Option<Self> {
        match name.extension().and_then(OsStr::to_str)? {
            "c" => Some(Self::C),
            "cpp" | "cc" | "cxx" | "c++" | "C" => Some(Self::Cxx),
            "ll" | "bc" => Some(Self::Ir),
            "comp" | "glsl" => Some(Self::Glsl),
            "slang" => Some(Self::Slang),
            _ => None,
        }
    }

    /// The language of a standard such as `c11` or `gnu++20`.
    pub fn of_standard(standard: &str) -> Self {
        if standard.contains("++") { Self::Cxx } else { Self::C }
    }

    /// What follows `-x`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::C => "c",
            Self::Cxx => "c++",
            Self::Ir => "ir",
            Self::Glsl => "glsl",
            Self::Slang => "slang",
        }
    }

    pub(crate) fn is_shader(self) -> bool {
        matches!(self, Self::Glsl | Self::Slang)
    }
}

/// Parses what follows `-x`.
impl FromStr for Language {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let all = [Self::C, Self::Cxx, Self::Ir, Self::Glsl, Self::Slang];
        all.into_iter().find(|language| language.name() == name).ok_or_else(|| {
            Error::Invalid(format!(
                "unknown language '{name}'; the languages are c, c++, ir, glsl and slang"
            ))
        })
    }
}
