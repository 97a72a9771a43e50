//! Sorts a command line into inputs, our own options and clang's.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use offload_device_bins::{Optimization, Options, Target};

use super::options::{self, Use};
use super::targets;
use crate::Result;

/// Where the build stops. Of several, the last in this list counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    Program,
    /// `-c`
    Object,
    /// `-S`
    Assembly,
    /// `--genco`
    Image,
    /// `-E`, `-M` and the like, which make no code.
    HostOnly,
}

pub enum Word {
    /// With its value, if that is a word of its own.
    Option(Use, Vec<OsString>),
    Source(Source),
    /// An object or a library.
    Linked(PathBuf),
}

pub struct Source {
    pub path: PathBuf,
    /// What follows `-x`.
    pub language: OsString,
}

pub struct Invocation {
    /// In their order, which matters to the linker.
    pub words: Vec<Word>,
    pub goal: Goal,
    pub output: Option<PathBuf>,
    /// `--target`
    pub targets: Vec<Target>,
    /// `--offload-arch`
    pub added_targets: Vec<Target>,
    /// `-fgpu-rdc`
    pub is_relocatable: bool,
    /// For the steps from IR to an image.
    pub device: Options,
}

impl Invocation {
    pub fn parse(arguments: Vec<OsString>) -> Result<Self> {
        let mut this = Self {
            words: vec![Word::Option(Use::Everywhere, vec!["-O3".into()])],
            goal: Goal::Program,
            output: None,
            targets: Vec::new(),
            added_targets: Vec::new(),
            is_relocatable: false,
            device: Options::default(),
        };
        let (mut words, mut language) = (arguments.into_iter().peekable(), None);
        while let Some(word) = words.next() {
            let word = word.to_str().and_then(options::short_form).map_or(word, OsString::from);
            let text = word.to_string_lossy().into_owned();
            let mut value = || words.next().ok_or_else(|| format!("{text} needs a value"));
            let mut joined = || match &word.as_bytes()[2..] {
                [] => value(),
                rest => Ok(OsStr::from_bytes(rest).to_owned()),
            };
            match text.split_once('=').unwrap_or((&text, "")) {
                _ if text == "-" || !text.starts_with('-') => {
                    this.words.push(input(word.into(), language.as_ref()));
                }
                _ if text.starts_with("-o") => this.output = Some(joined()?.into()),
                _ if text.starts_with("-x") => language = Some(joined()?).filter(|it| it != "none"),
                ("--target", "") => {
                    this.targets.extend(targets::parse(&value()?.to_string_lossy())?);
                    // A target has no dot or slash, and an input all but always has one.
                    let is_target = |word: &OsString| {
                        !word.as_bytes().starts_with(b"-")
                            && !word.as_bytes().iter().any(|it| b"./".contains(it))
                    };
                    while let Some(list) = words.next_if(is_target) {
                        this.targets.extend(targets::parse(&list.to_string_lossy())?);
                    }
                }
                ("--target", list) if !list.contains("-linux") => {
                    this.targets.extend(targets::parse(list)?);
                }
                ("--offload-arch" | "--amdgpu-target" | "--cuda-gpu-arch", list) => {
                    this.added_targets.extend(targets::parse(list)?);
                }
                ("--cpu", "") => this.device.cpu = Some(value()?.to_string_lossy().parse()?),
                ("--cpu", set) => this.device.cpu = Some(set.parse()?),
                ("--genco" | "--offload-device-only" | "--cuda-device-only", _) => {
                    this.stop_at(Goal::Image)
                }
                ("-c", _) => this.stop_at(Goal::Object),
                ("-S", _) => this.stop_at(Goal::Assembly),
                ("-fgpu-rdc", _) => this.is_relocatable = true,
                ("-fno-gpu-rdc", _) => this.is_relocatable = false,
                ("-mwavefrontsize64", _) => {
                    return Err(
                        format!("{text} is not supported: only gfx9 GPUs have 64 lanes").into()
                    );
                }
                _ if options::is_ignored(&text) => {}
                _ => {
                    let value = options::takes_value(&text).then(value).transpose()?;
                    this.notice(&text);
                    let parts = [word].into_iter().chain(value).collect();
                    this.words.push(Word::Option(options::use_of(&text), parts));
                }
            }
        }
        Ok(this)
    }

    fn stop_at(&mut self, goal: Goal) {
        self.goal = self.goal.max(goal);
    }

    /// Takes note of one of clang's options that also matters to the steps after clang.
    fn notice(&mut self, option: &str) {
        if let Some(level) = option.strip_prefix("-O") {
            self.device.optimization = match level {
                "" | "g" => Optimization::O1,
                "z" => Optimization::Size,
                _ => level.parse().unwrap_or_default(),
            };
        } else if let Some(set) = option.strip_prefix("-march=") {
            self.device.cpu = set.parse().ok().or(self.device.cpu);
        } else if matches!(option, "-E" | "-M" | "-MM" | "-fsyntax-only") {
            self.stop_at(Goal::HostOnly);
        } else if matches!(option, "-g" | "-g1" | "-g2" | "-g3" | "-gline-tables-only" | "-g0")
            || option.starts_with("-ggdb")
            || option.starts_with("-gdwarf")
        {
            self.device.debug = option != "-g0";
        }
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.words.iter().filter_map(|word| match word {
            Word::Source(source) => Some(source),
            _ => None,
        })
    }

    pub fn is_verbose(&self) -> bool {
        self.has_option(|option| option == b"-v")
    }

    pub fn has_hip(&self) -> bool {
        self.sources().any(Source::is_hip)
    }

    /// Each of clang's options that is for some of the `uses`.
    pub fn options(&self, uses: &[Use]) -> impl Iterator<Item = &[OsString]> {
        self.words.iter().filter_map(|word| match word {
            Word::Option(used, parts) if uses.contains(used) => Some(&parts[..]),
            _ => None,
        })
    }

    pub fn has_option(&self, is_sought: impl Fn(&[u8]) -> bool) -> bool {
        self.options(&[Use::Everywhere, Use::Host, Use::Linker])
            .any(|it| is_sought(it[0].as_bytes()))
    }
}

impl Source {
    pub fn is_hip(&self) -> bool {
        self.language == "hip"
    }

    pub fn is_cxx(&self) -> bool {
        self.is_hip() || self.language.as_bytes().starts_with(b"c++")
    }
}

fn input(path: PathBuf, language: Option<&OsString>) -> Word {
    let language = match language {
        Some(given) if given == "cu" || given == "cuda" => "hip".into(),
        Some(given) => given.clone(),
        None => match language_of(&path) {
            Some(language) => language.into(),
            None => return Word::Linked(path),
        },
    };
    Word::Source(Source { path, language })
}

fn language_of(path: &Path) -> Option<&'static str> {
    if path == Path::new("-") {
        return Some("hip");
    }
    Some(match path.extension()?.to_str()? {
        "hip" | "cu" | "cpp" | "cc" | "cxx" | "c++" | "C" => "hip",
        "c" => "c",
        "s" => "assembler",
        "S" => "assembler-with-cpp",
        _ => return None,
    })
}
