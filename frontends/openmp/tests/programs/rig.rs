//! Builds a program for a device, and sets up the libraries that it runs on.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{env, fs};

use amdgpu_sim::Simulator;
use offload_test_support::{Outcome, cuda_toolkit, llvm_offload, missing, output_of, tool};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");
/// The `llvm-19` folder of Debian's libomp-19-dev, which cannot be installed beside LLVM 22's.
const LLVM_19_VARIABLE: &str = "OFFLOAD_TEST_LIBOMP_19";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rig {
    Cpu,
    Llvm,
    Nvidia,
    Amd,
}

pub fn source(program: &str) -> String {
    fs::read_to_string(Path::new(SOURCES).join(program)).unwrap()
}

/// Holds the libraries as `make install` lays them out, and what has been built in this run.
static WORK: LazyLock<PathBuf> = LazyLock::new(|| {
    let work = Path::new(env!("CARGO_TARGET_TMPDIR")).join("openmp");
    if work.exists() {
        fs::remove_dir_all(&work).unwrap();
    }
    for folder in ["lib/offload/compat", "x86_64", "nvptx", "amdgcn"] {
        fs::create_dir_all(work.join(folder)).unwrap();
    }
    for (built, installed) in [
        ("liboffload_capi.so", "lib/liboffload.so.1"),
        ("libomptarget19.so", "lib/offload/compat/libomptarget.so.19.1"),
        ("libomptarget22.so", "lib/offload/compat/libomptarget.so.22.1"),
    ] {
        symlink(env::current_exe().unwrap().with_file_name(built), work.join(installed)).unwrap();
    }
    work
});

impl Rig {
    pub fn command(self, program: &str) -> Outcome<Command> {
        if program == "loading.c" {
            self.build("plugin.c", "libplugin.so", &["-shared", "-fPIC"])?;
        }
        let mut command = Command::new(self.build(program, &program.replace('.', "_"), &[])?);
        let compat = WORK.join("lib/offload/compat");
        let (mut libraries, plugins) = match self {
            Self::Cpu => (vec![compat], "host"),
            Self::Llvm => (vec![llvm_offload("lib")?], ""),
            Self::Nvidia => (vec![compat, offload_cuda_sim::library_dir()], "cuda"),
            Self::Amd => (vec![compat], "amdgpu"),
        };
        command.env_clear().env("OFFLOAD_PLUGINS", plugins);
        if self == Self::Amd {
            let simulator = Simulator::find().map_err(|reason| missing("rocr", reason))?;
            libraries.push(simulator.rocr_prefix().join("lib"));
            command.envs(simulator.environment());
        }
        libraries.push(self.folder());
        command.env("LD_LIBRARY_PATH", env::join_paths(libraries)?);
        // Spinning threads would starve the other trials.
        command.env("KMP_BLOCKTIME", "0");
        Ok(command)
    }

    fn folder(self) -> PathBuf {
        WORK.join(match self {
            Self::Cpu | Self::Llvm => "x86_64",
            Self::Nvidia => "nvptx",
            Self::Amd => "amdgcn",
        })
    }

    fn build(self, program: &str, output: &str, flags: &[&str]) -> Outcome<PathBuf> {
        static BUILT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
        let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
        let output = self.folder().join(output);
        if !built.contains(&output) {
            let mut clang =
                self.compiler(if program.ends_with(".c") { "clang" } else { "clang++" })?;
            // Line tables name the items in messages, and keep the PTX that the simulator runs.
            clang.args(["-O2", "-gline-tables-only", "-fopenmp", "-fopenmp-version=52"]);
            output_of(clang.current_dir(SOURCES).args(flags).args([program, "-o"]).arg(&output))?;
            built.insert(output.clone());
        }
        Ok(output)
    }

    fn compiler(self, driver: &str) -> Outcome<Command> {
        if matches!(self, Self::Cpu | Self::Llvm) {
            llvm_offload("lib/libomptarget.so")?;
            tool("clang-linker-wrapper-22")?;
            let mut clang = Command::new(tool(&format!("{driver}-22"))?);
            clang.arg("-fopenmp-targets=x86_64-pc-linux-gnu");
            return Ok(clang);
        }
        let llvm = env::var(LLVM_19_VARIABLE)
            .map_err(|_| missing("libomp-19", format!("{LLVM_19_VARIABLE} is not set")))?;
        let mut clang = Command::new(tool(&format!("{driver}-19"))?);
        clang.args([format!("-idirafter{llvm}/lib/clang/19/include"), format!("-L{llvm}/lib")]);
        if self == Self::Amd {
            tool("ld.lld-19")?;
            // That leaves out ROCm's maths library, and also OpenMP's own, which is added again.
            clang.args(["--offload-arch=gfx1100", "-nogpulib", "-lomptarget.devicertl"]);
            return Ok(clang);
        }
        // Linking before code generation leaves one PTX file, which the simulator needs.
        clang.args(["--offload-arch=sm_90", "-foffload-lto", "-Wno-unknown-cuda-version"]);
        clang.arg(format!("--cuda-path={}", cuda_toolkit(&WORK.join("cuda"))?.display()));
        Ok(clang)
    }
}
