//! Builds the program, and sets up the libraries that it runs on.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};
use std::{env, fs};

use amdgpu_sim::Simulator;
use offload_test_support::{Outcome, Stop, cuda_toolkit, missing, output_of};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sycl/programs");
const TOPICS: [&str; 7] = ["devices", "usm", "buffers", "queues", "kernels", "graphs", "interop"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gpu {
    Nvidia,
    Amd,
}

/// A file of DPC++, such as `bin/icpx`. The need is `dpcpp`.
pub fn dpcpp(file: &str) -> Outcome<PathBuf> {
    const VARIABLE: &str = "OFFLOAD_TEST_DPCPP";
    let path = env::var_os(VARIABLE).map(|prefix| Path::new(&prefix).join(file));
    let reason = || format!("{VARIABLE} does not name a DPC++ with {file}");
    path.filter(|path| path.exists()).ok_or_else(|| missing("dpcpp", reason()))
}

/// Each case's topic and name.
pub fn cases() -> Vec<(&'static str, String)> {
    let of_topic = |topic| {
        let source = fs::read_to_string(format!("{SOURCES}/{topic}.hpp")).unwrap();
        let names = source.lines().filter_map(|line| line.strip_prefix("CASE(")?.split_once(')'));
        Vec::from_iter(names.map(|(name, _)| (topic, name.into())))
    };
    TOPICS.into_iter().flat_map(of_topic).collect()
}

/// Holds the libraries as `make install` lays them out, and what has been built in this run.
pub static WORK: LazyLock<PathBuf> = LazyLock::new(|| {
    let work = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sycl");
    if work.exists() {
        fs::remove_dir_all(&work).unwrap();
    }
    fs::create_dir_all(work.join("lib/offload/compat")).unwrap();
    for (built, installed) in [
        ("liboffload_capi.so", "lib/liboffload.so.1"),
        ("libur_adapter_cuda.so", "lib/offload/compat/libur_adapter_cuda.so.0"),
        ("libur_adapter_hip.so", "lib/offload/compat/libur_adapter_hip.so.0"),
    ] {
        symlink(env::current_exe().unwrap().with_file_name(built), work.join(installed)).unwrap();
    }
    work
});

/// Runs a program with nothing set but the path of the libraries, and two simulated GPUs, if any.
pub fn command(program: &Path, gpu: Option<Gpu>) -> Outcome<Command> {
    let mut command = Command::new(program);
    let mut libraries = vec![WORK.join("lib/offload/compat")];
    command.env_clear().env("OFFLOAD_PLUGINS", "host");
    if gpu == Some(Gpu::Nvidia) {
        libraries.push(offload_cuda_sim::library_dir());
        command.env("OFFLOAD_PLUGINS", "cuda");
    } else if gpu == Some(Gpu::Amd) {
        let simulator = Simulator::find().map_err(|reason| missing("rocr", reason))?.gpus(2);
        libraries.push(simulator.rocr_prefix().join("lib"));
        command.envs(simulator.environment()).env("OFFLOAD_PLUGINS", "amdgpu");
    }
    libraries.push(dpcpp("lib")?);
    command.env("LD_LIBRARY_PATH", env::join_paths(libraries)?);
    Ok(command)
}

impl Gpu {
    pub fn checks(self) -> Outcome<Command> {
        static BUILT: OnceLock<Outcome<PathBuf>> = OnceLock::new();
        match BUILT.get_or_init(build) {
            Ok(program) => command(program, Some(self)),
            Err(Stop::Skip(reason)) => Err(Stop::Skip(reason.clone())),
            Err(Stop::Fail(reason)) => Err(Stop::Fail(reason.clone())),
        }
    }
}

/// One program for both GPUs, since most of the time goes to SYCL's headers.
fn build() -> Outcome<PathBuf> {
    let (mut icpx, program) = (Command::new(dpcpp("bin/icpx")?), WORK.join("checks"));
    let rocm = PathBuf::from(env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into()));
    let bitcode = rocm.join("lib/amdgcn/bitcode");
    if !bitcode.exists() {
        return Err(missing("ocml", format!("there is no {}", bitcode.display())));
    }
    // Otherwise AMD's kernels flush subnormal numbers, a mode that the simulator lacks.
    icpx.args(["-O2", "-Xarch_host", "-O0", "-fp-model=precise", "-fsycl"]);
    icpx.arg("-fsycl-targets=nvidia_gpu_sm_90,amd_gpu_gfx1100");
    icpx.arg(format!("--cuda-path={}", cuda_toolkit(&WORK.join("cuda"))?.display()));
    icpx.arg(format!("--rocm-device-lib-path={}", bitcode.display()));
    output_of(icpx.current_dir(SOURCES).args(["checks.cpp", "-o"]).arg(&program))?;
    Ok(program)
}
