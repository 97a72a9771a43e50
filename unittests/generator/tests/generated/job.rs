//! One source's worth of work, and what its worker says about it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt, fs};

use offload_generator::{Dialect, Kernel, Language, generate, source};
use offload_test_support::{Outcome, Stop};
use serde::{Deserialize, Serialize};

/// Holds the job of a worker.
pub const VARIABLE: &str = "OFFLOAD_GENERATOR_JOB";

pub const KERNELS_PER_SOURCE: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rig {
    Clang,
    Gcc,
    Vulkan,
}

impl Rig {
    /// How many sources a plain `cargo test` builds.
    pub fn quick_sources(self) -> u64 {
        match self {
            Self::Clang => 8,
            Self::Gcc => 2,
            Self::Vulkan => 4,
        }
    }

    /// Launches for each kernel. A Vulkan driver compiles anew for each group size.
    pub fn launches(self) -> usize {
        if self == Self::Vulkan { 4 } else { 10 }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub rig: Rig,
    pub seed: u64,
    pub kernels: Range<u64>,
    /// The statements that shrinking has taken out, in that order.
    pub removed: Vec<usize>,
}

/// A line of a worker's output.
#[derive(Serialize, Deserialize)]
pub enum Event {
    /// What to blame if the worker fails or dies now.
    Begins(Failure),
    Failed(String),
    Skipped(String),
    /// The worker lacks something that is required.
    Unable(String),
    Matched {
        runs: u64,
    },
    Refused(String),
    /// How the CPU device runs a kernel.
    Method(String),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Setup,
    Build,
    Run,
}

#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub stage: Stage,
    pub kernel: Option<u64>,
    pub text: String,
}

impl Failure {
    /// The end of the first line that names an error, which does not depend on where that is.
    pub fn cause(&self) -> &str {
        let mut lines = self.text.lines();
        let line = lines.clone().find(|line| line.contains("error")).or(lines.next_back());
        line.and_then(|line| line.rsplit(": ").next()).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Tally {
    pub kernels: u64,
    pub methods: BTreeMap<String, u64>,
    pub launches: u64,
    /// A launch runs once for each build and each placement of its buffers.
    pub runs: u64,
    /// Launches that the interpreter found invalid, by the reason.
    pub refused: BTreeMap<String, u64>,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { kernels, methods, launches, runs, refused } = self;
        write!(f, "{kernels} kernels")?;
        methods.iter().try_for_each(|(method, count)| write!(f, ", {count} by {method}"))?;
        write!(f, "; {launches} launches right in {runs} runs")?;
        refused.iter().try_for_each(|(reason, count)| write!(f, ", {count} left out ({reason})"))
    }
}

impl Job {
    pub fn language(&self) -> Language {
        [Language::C, Language::Cxx][(self.kernels.start / KERNELS_PER_SOURCE % 2) as usize]
    }

    pub fn seed_of(&self, kernel: u64) -> u64 {
        self.seed.rotate_left(32) ^ kernel
    }

    pub fn generate(&self) -> Vec<Kernel> {
        let is_cpu = self.rig != Rig::Vulkan;
        let language = self.language();
        let dialect = Dialect { language, recursion: is_cpu, jumps_into_loops: is_cpu };
        let kernels = self.kernels.clone().map(|number| {
            let mut kernel = generate(&format!("k{number}"), self.seed_of(number), dialect);
            self.removed.iter().for_each(|&statement| _ = kernel.remove(statement));
            kernel
        });
        kernels.collect()
    }

    pub fn write_source(&self, directory: &Path) -> Outcome<PathBuf> {
        let Self { rig, seed, kernels, removed } = self;
        let extension = if self.language() == Language::C { "c" } else { "cpp" };
        let form = match kernels.end - kernels.start {
            1 if removed.is_empty() => "",
            1 => "-shrunk",
            _ => "-on",
        };
        let name = format!("{rig:?}-{seed}-k{}{form}.{extension}", kernels.start).to_lowercase();
        fs::create_dir_all(directory)?;
        fs::write(directory.join(&name), source(&self.generate()))?;
        Ok(directory.join(name))
    }

    /// Has a worker do the job, up to its first failure.
    pub fn run(&self, tally: &mut Tally) -> Outcome<Option<Failure>> {
        let output = Command::new(env::current_exe()?)
            .env(VARIABLE, serde_json::to_string(self)?)
            .env("OFFLOAD_PLUGINS", if self.rig == Rig::Vulkan { "vulkan" } else { "host" })
            .stderr(Stdio::inherit())
            .output()?;
        tally.kernels += self.kernels.end - self.kernels.start;
        let mut current = Failure { stage: Stage::Setup, kernel: None, text: "starting".into() };
        let mut cause = (!output.status.success()).then(|| format!("ended with {}", output.status));
        for line in String::from_utf8_lossy(&output.stdout).lines() {
            match serde_json::from_str(line)? {
                Event::Begins(step) => current = step,
                Event::Failed(text) => cause = Some(text),
                Event::Skipped(reason) => return Err(Stop::Skip(reason)),
                Event::Unable(reason) => return Err(Stop::Fail(reason)),
                Event::Matched { runs } => {
                    tally.launches += 1;
                    tally.runs += runs;
                }
                Event::Method(method) => *tally.methods.entry(method).or_default() += 1,
                Event::Refused(reason) => *tally.refused.entry(reason).or_default() += 1,
            }
        }
        Ok(cause.map(|cause| Failure { text: format!("{}\n{cause}", current.text), ..current }))
    }

    /// Keeps the source, and describes the failure.
    pub fn report(&self, trial: &str, failure: &Failure) -> Outcome<String> {
        let path = self.write_source(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("generated"))?;
        let (seed, Range { start, end }) = (self.seed, &self.kernels);
        let (which, setting) = match end - start {
            1 => (format!("kernel {start}"), format!("OFFLOAD_TEST_KERNEL={start}")),
            _ => (
                format!("kernels {start} to {}, none alone", end - 1),
                "OFFLOAD_TEST_MINUTES=...".into(),
            ),
        };
        let text: Vec<_> = failure.text.lines().take(12).collect();
        Ok(format!(
            "FAILED: {trial}, seed {seed}, {which}\n  {}\n  source: {}\n  repeat: \
             OFFLOAD_TEST_SEED={seed} {setting} cargo test -p offload-generator -- {trial}",
            text.join("\n  "),
            path.display()
        ))
    }
}
