use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

use crate::{Error, passed};

/// How to compile. Start from [`Options::default`] and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// `-I`
    pub include_dirs: Vec<PathBuf>,
    /// `-isystem`
    pub system_include_dirs: Vec<PathBuf>,
    /// `-include`: files that every C and C++ source reads first.
    pub includes: Vec<PathBuf>,
    /// `-U`. These take effect before `defines`.
    pub undefines: Vec<String>,
    /// `-D`, each as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// `-O`
    pub optimization: Optimization,
    /// `-g`
    pub debug: bool,
    /// `-std=`. The defaults are `gnu17` and `gnu++17`. Where C and C++ are mixed, it is for the
    /// sources of its own language.
    pub standard: Option<String>,
    /// Forces the format of NVIDIA code. The default is a cubin if `ptxas` can make one.
    pub emit: Option<Emit>,
    /// `-W...`, `-w` and `-f...`, for the compilers of C, C++ and IR. Those that would break the
    /// dialect are refused.
    pub compiler_flags: Vec<String>,
    /// The one instruction set to build for the CPU device. The default is all of them.
    pub cpu: Option<InstructionSet>,
    /// Leaves system headers out of [`Image::files_read`](crate::Image::files_read), as `-MMD` does.
    pub omit_system_headers: bool,
    /// The compiler for the CPU device, in place of `CC` or `CXX`.
    #[doc(hidden)]
    pub host_compiler: Option<String>,
}

impl Options {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_start = |c: char| c.is_alphabetic() || c == '_';
        for define in &self.defines {
            if !define.starts_with(is_start) || define.contains(['\n', '\r', '\0']) {
                return Err(Error::Invalid(format!(
                    "cannot define {define:?}: a definition is NAME or NAME=VALUE, on one line"
                )));
            }
        }
        for name in &self.undefines {
            if !name.starts_with(is_start) || !name.chars().all(|c| is_start(c) || c.is_numeric()) {
                return Err(Error::Invalid(format!(
                    "cannot undefine {name:?}: it is no macro's name"
                )));
            }
        }
        self.compiler_flags.iter().try_for_each(|flag| passed::check(flag))
    }

    /// `-U` and `-D`, each joined to its value.
    pub(crate) fn macro_flags(&self) -> impl Iterator<Item = OsString> {
        let undefines = self.undefines.iter().map(|name| format!("-U{name}").into());
        undefines.chain(self.defines.iter().map(|define| format!("-D{define}").into()))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Optimization {
    O0,
    O1,
    O2,
    #[default]
    O3,
    Size,
}

impl Optimization {
    pub(crate) fn flag(self) -> &'static str {
        match self {
            Self::O0 => "-O0",
            Self::O1 => "-O1",
            Self::O2 => "-O2",
            Self::O3 => "-O3",
            Self::Size => "-Os",
        }
    }
}

/// Parses what follows `-O`.
impl FromStr for Optimization {
    type Err = Error;

    fn from_str(level: &str) -> Result<Self, Error> {
        match level {
            "0" => Ok(Self::O0),
            "1" => Ok(Self::O1),
            "2" => Ok(Self::O2),
            "3" => Ok(Self::O3),
            "s" => Ok(Self::Size),
            _ => Err(Error::Invalid(format!(
                "unknown optimization level '{level}'; the levels are 0, 1, 2, 3 and s"
            ))),
        }
    }
}

/// A level of x86-64. An image for one of them runs only on processors that have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstructionSet {
    /// Every x86-64 processor has it.
    X86_64,
    /// AVX2 and FMA.
    X86_64V3,
    /// AVX-512.
    X86_64V4,
}

impl InstructionSet {
    /// The best that this machine has.
    pub fn native() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! has {
                ($($feature:tt),*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
            }
            if has!("avx2", "bmi1", "bmi2", "f16c", "fma", "lzcnt", "movbe") {
                let is_v4 = has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
                return if is_v4 { Self::X86_64V4 } else { Self::X86_64V3 };
            }
        }
        Self::X86_64
    }

    /// Its number in an image.
    pub(crate) fn level(self) -> u8 {
        match self {
            Self::X86_64 => 1,
            Self::X86_64V3 => 3,
            Self::X86_64V4 => 4,
        }
    }
}

/// Parses what follows `--cpu`.
impl FromStr for InstructionSet {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "x86-64" => Ok(Self::X86_64),
            "x86-64-v3" => Ok(Self::X86_64V3),
            "x86-64-v4" => Ok(Self::X86_64V4),
            "native" => Ok(Self::native()),
            _ => Err(Error::Invalid(format!(
                "unknown instruction set '{name}'; the sets are x86-64, x86-64-v3, x86-64-v4 and native"
            ))),
        }
    }
}

/// A format of NVIDIA code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emit {
    /// Text that the driver compiles when it loads, for the target or any newer GPU.
    Ptx,
    /// Machine code for one generation of GPUs.
    Cubin,
}

impl FromStr for Emit {
    type Err = Error;

    fn from_str(format: &str) -> Result<Self, Error> {
        match format {
            "ptx" => Ok(Self::Ptx),
            "cubin" => Ok(Self::Cubin),
            _ => Err(Error::Invalid(format!(
                "unknown format '{format}'; the formats are ptx and cubin"
            ))),
        }
    }
}
