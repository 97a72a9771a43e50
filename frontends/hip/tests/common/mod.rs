//! Builds HIP programs with an installation that is made of cargo's outputs, and runs them on each
//! kind of device.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{env, fs};

use amdgpu_sim::Simulator;
use offload_test_support::{Outcome, Stop, missing, output_of, tool};

pub const CRATE: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rig {
    Cpu,
    Vulkan,
    Nvidia,
    Amd,
}

/// The installation, and what has been built in this run.
pub static WORK: LazyLock<PathBuf> = LazyLock::new(|| {
    let work = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hip").join(env!("CARGO_CRATE_NAME"));
    if work.exists() {
        fs::remove_dir_all(&work).unwrap();
    }
    for folder in ["bin", "lib", "include/offload"] {
        fs::create_dir_all(work.join(folder)).unwrap();
    }
    let built = |name| env::current_exe().unwrap().with_file_name(name);
    symlink(built("liboffload_capi.so"), work.join("lib/liboffload.so.1")).unwrap();
    symlink(built("liboffload_hip.so"), work.join("lib/liboffload_hip.so.1")).unwrap();
    symlink(Path::new(CRATE).join("include"), work.join("include/offload/hip")).unwrap();
    // The command would see through a symbolic link. `hipcc` reports that it is missing.
    let _ = fs::hard_link(built("../offload"), work.join("bin/offload"));
    work
});

pub fn hipcc() -> Outcome<Command> {
    tool("clang-22")?;
    let program = WORK.join("bin/offload");
    if !program.exists() {
        return Err(missing("offload", "`cargo build -p offload-cli` has not been run"));
    }
    let mut command = Command::new(program);
    command.arg("hipcc").current_dir(Path::new(CRATE).join("tests"));
    Ok(command)
}

/// Builds a source under tests/ into [`WORK`], once, for all rigs whose compilers are here.
pub fn build(source: &str, output: &str, flags: &[&str]) -> Outcome<PathBuf> {
    static FAILURES: Mutex<BTreeMap<String, Option<String>>> = Mutex::new(BTreeMap::new());
    let (mut command, path) = (hipcc()?, WORK.join(output));
    let rigs = Rig::ALL.into_iter().filter(|rig| rig.compiler().is_ok());
    command.arg("--target").args(rigs.map(Rig::target));
    // Line tables keep the PTX that the simulated NVIDIA GPU runs.
    command
        .args(["--cpu", "native", "-gline-tables-only"])
        .args(flags)
        .args([source, "-o"])
        .arg(&path);
    let mut failures = FAILURES.lock().unwrap_or_else(PoisonError::into_inner);
    let failure = failures.entry(output.into()).or_insert_with(|| match output_of(&mut command) {
        Ok(_) => None,
        Err(Stop::Fail(cause) | Stop::Skip(cause)) => Some(cause),
    });
    failure.clone().map_or(Ok(path), |cause| Err(Stop::Fail(cause)))
}

/// The names of the cases in a source under tests/.
pub fn cases_of(source: &str) -> Vec<String> {
    let text = fs::read_to_string(Path::new(CRATE).join("tests").join(source)).unwrap();
    let names = text.lines().filter_map(|line| line.strip_prefix("CASE(")?.split_once(')'));
    names.map(|(name, _)| name.into()).collect()
}

impl Rig {
    pub const ALL: [Self; 4] = [Self::Cpu, Self::Vulkan, Self::Nvidia, Self::Amd];

    pub fn label(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn target(self) -> &'static str {
        match self {
            Self::Cpu => "host",
            Self::Vulkan => "vulkan",
            Self::Nvidia => "sm_90",
            Self::Amd => "gfx1100",
        }
    }

    fn compiler(self) -> Outcome<PathBuf> {
        tool(match self {
            Self::Cpu | Self::Nvidia => "clang-22",
            Self::Vulkan => "slangc",
            Self::Amd => "ld.lld-22",
        })
    }

    /// It runs in [`WORK`]. The simulators have two GPUs.
    pub fn command(self, program: &Path) -> Outcome<Command> {
        self.compiler()?;
        let mut command = Command::new(program);
        command.current_dir(&*WORK).env_remove("HIP_VISIBLE_DEVICES").env_remove("LD_LIBRARY_PATH");
        let plugin = match self {
            Self::Cpu => "host",
            Self::Vulkan => {
                command.envs(offload_vulkan_sim::validated()?);
                "vulkan"
            }
            Self::Nvidia => {
                command.env("LD_LIBRARY_PATH", offload_cuda_sim::library_dir());
                "cuda"
            }
            Self::Amd => {
                let simulator = Simulator::find().map_err(|reason| missing("rocr", reason))?;
                command.envs(simulator.linked().environment());
                "amdgpu"
            }
        };
        command.env("OFFLOAD_PLUGINS", plugin);
        Ok(command)
    }
}
