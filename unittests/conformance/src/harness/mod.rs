//! Turns tests into trials, and runs them in worker processes.

mod pool;
mod protocol;
mod runner;
mod worker;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

pub use runner::{kind, run, run_some, serve_if_worker};
use serde::{Deserialize, Serialize};
pub use worker::{OrStop, rig, skip, standard_error, standard_output, store};

use crate::client::Device;
use crate::features::Feature;

/// A library, and the surroundings to test it in.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rig {
    /// Starts the name of each trial, unless it is empty.
    pub name: String,
    pub library: PathBuf,
    /// A folder of packed images.
    pub images: Option<PathBuf>,
    /// The shell command that builds kernels for targets that `offload cc` does not know.
    pub compiler: Option<String>,
    /// Where built images are kept between runs. Without one they last for this run.
    pub cache: Option<PathBuf>,
    /// Added to the workers' environment.
    pub environment: Vec<(String, OsString)>,
    /// Kinds of device, such as `cuda`, and the need in `OFFLOAD_TEST_REQUIRE` that each meets.
    /// Devices of other kinds are tested only if `other_devices` says so, or as half of a pair.
    pub needs: Vec<(String, String)>,
    pub other_devices: bool,
    /// If there are any, only these groups of tests are listed.
    pub groups: Vec<String>,
    /// Groups that only the first device of each kind runs.
    pub first_device_groups: Vec<String>,
    /// What its devices are known to lack.
    pub without: Vec<Feature>,
    /// A worker that prints this fails its trial.
    pub forbidden_output: Option<String>,
    /// The longest that a trial may take.
    pub timeout: Duration,
}

impl Rig {
    /// Tests all devices of the library.
    pub fn new(name: &str, library: PathBuf) -> Self {
        Self {
            name: name.into(),
            library,
            images: None,
            compiler: None,
            cache: None,
            environment: Vec::new(),
            needs: ["cpu", "cuda"].map(|kind| (kind.into(), kind.into())).into(),
            other_devices: true,
            groups: Vec::new(),
            first_device_groups: Vec::new(),
            without: Vec::new(),
            forbidden_output: None,
            timeout: Duration::from_secs(soak(120, 7200) as u64),
        }
    }

    /// A value for `LD_PRELOAD` that adds a library to what is preloaded already, such as a
    /// simulator. The loader starts the last in the list first.
    pub(crate) fn preload(&self, library: PathBuf) -> OsString {
        let own = self.environment.iter().find(|(name, _)| name == "LD_PRELOAD");
        let rest = own.map(|(_, list)| list.clone()).or_else(|| env::var_os("LD_PRELOAD"));
        [library.into_os_string(), ":".into(), rest.unwrap_or_default()].into_iter().collect()
    }

    pub(crate) fn is_on_simulated_cuda(&self) -> bool {
        self.needs.iter().any(|(_, need)| need == "cuda-sim")
    }
}

/// A number from the environment.
pub fn variable<T: FromStr>(name: &str) -> Option<T> {
    let text = env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} is '{text}', which is no whole number")))
}

/// How many rounds a test makes: `quick`, or the percentage of `long` that is asked for.
pub fn soak(quick: usize, long: usize) -> usize {
    quick.max(long.saturating_mul(variable("OFFLOAD_TEST_SOAK").unwrap_or(0)) / 100)
}

pub struct Test {
    pub name: &'static str,
    pub body: Body,
    pub process: Process,
}

#[derive(Clone, Copy)]
pub enum Body {
    Library(fn()),
    Device(fn(&Device)),
    /// Runs for two different devices, in both orders.
    Pair(fn(&Device, &Device)),
}

/// Which worker a test needs. A worker runs one test at a time, and none after a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Process {
    /// Any. The library is initialised.
    Shared,
    /// A new one, which then has to exit cleanly, without a call to `olShutDown`. A test of the
    /// library finds it not even loaded; a test of devices finds one `olInit` in force.
    Alone,
    /// Like `Alone`, with the allocation counter preloaded.
    CountingAllocations,
}

/// Lists test functions of one [`Body`] type, each with its [`Process`] unless that is `Shared`.
macro_rules! tests {
    ($body:ident: $($name:ident $(: $process:ident)?),* $(,)?) => {
        &[$($crate::harness::Test {
            name: stringify!($name),
            body: $crate::harness::Body::$body($name),
            process: [$($crate::harness::Process::$process,)? $crate::harness::Process::Shared][0],
        }),*]
    };
}
pub(crate) use tests;
