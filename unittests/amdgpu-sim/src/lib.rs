//! The environment in which a child process finds simulated gfx1100 GPUs under the real ROCr.
//!
//! docs/amdgpu-sim.md says how they behave.

mod protocol;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fmt, fs, io};

pub use protocol::{Body, KernelDispatch, Packet, Scope};

const DRIVER: &str = "libamdgpu_sim_driver.so";
const ROCR: &str = "libhsa-runtime64.so.1";

/// Why there can be no simulated GPU here.
#[derive(Debug)]
pub struct Unavailable(String);

impl fmt::Display for Unavailable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Unavailable {}

#[derive(Clone, Debug)]
pub struct Simulator {
    driver: PathBuf,
    rocr_folder: PathBuf,
    gpus: u8,
    is_linked: bool,
    record: Option<PathBuf>,
}

impl Simulator {
    /// Finds ROCr, and the driver that cargo built beside the running executable.
    pub fn find() -> Result<Self, Unavailable> {
        Ok(Self {
            driver: find_driver()?,
            rocr_folder: find_rocr()?,
            gpus: 1,
            is_linked: false,
            record: None,
        })
    }

    /// # Panics
    /// Unless `count` is 1, the default, or 2.
    pub fn gpus(self, count: u8) -> Self {
        assert!(matches!(count, 1 | 2), "there can be 1 or 2 simulated GPUs, not {count}");
        Self { gpus: count, ..self }
    }

    /// Two GPUs that can be given each other's memory.
    pub fn linked(self) -> Self {
        Self { gpus: 2, is_linked: true, ..self }
    }

    /// Has every AQL packet appended to `file`, for [`read_record`].
    pub fn record(self, file: impl Into<PathBuf>) -> Self {
        Self { record: Some(file.into()), ..self }
    }

    pub fn rocr(&self) -> PathBuf {
        self.rocr_folder.join(ROCR)
    }

    /// The folder that holds ROCr's `lib` and `include`.
    pub fn rocr_prefix(&self) -> &Path {
        self.rocr_folder.parent().unwrap_or(&self.rocr_folder)
    }

    /// The variables to set for the child. The two loader lists extend this process's own.
    pub fn environment(&self) -> Vec<(&'static str, OsString)> {
        let extended = |name, entry: &Path| {
            let mut list = env::var_os(name).unwrap_or_default();
            if !list.is_empty() {
                list.push(":");
            }
            list.push(entry);
            (name, list)
        };
        let mut variables = vec![
            extended("LD_PRELOAD", &self.driver),
            extended("LD_LIBRARY_PATH", &self.rocr_folder),
            (protocol::GPUS_VARIABLE, self.gpus.to_string().into()),
        ];
        variables.extend(self.is_linked.then(|| (protocol::LINKED_VARIABLE, "1".into())));
        variables.extend(self.record.clone().map(|file| (protocol::RECORD_VARIABLE, file.into())));
        variables
    }
}

/// The packets of a record, in the order in which they were launched.
pub fn read_record(file: impl AsRef<Path>) -> io::Result<Vec<Packet>> {
    let parse = |line| match serde_json::from_str(line)? {
        packet @ Packet { version: protocol::RECORD_VERSION, .. } => Ok(packet),
        Packet { version, .. } => {
            Err(io::Error::other(format!("unknown record version {version}")))
        }
    };
    fs::read_to_string(file)?.lines().map(parse).collect()
}

fn find_driver() -> Result<PathBuf, Unavailable> {
    let executable = env::current_exe().map_err(|error| Unavailable(error.to_string()))?;
    let beside = executable.parent().expect("an executable is in a folder");
    let candidates = ["deps", "", "../deps"].map(|folder| beside.join(folder).join(DRIVER));
    let Some(driver) = candidates.into_iter().find(|file| file.exists()) else {
        let folder = beside.display();
        return Err(Unavailable(format!("{DRIVER} is not in {folder}; build amdgpu-sim")));
    };
    if driver.to_string_lossy().contains([' ', ':']) {
        let path = driver.display();
        return Err(Unavailable(format!("LD_PRELOAD cannot hold the space or colon in {path}")));
    }
    Ok(driver)
}

fn find_rocr() -> Result<PathBuf, Unavailable> {
    let library_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let prefixes = env::var_os("ROCM_PATH").into_iter().chain(["/opt/rocm".into()]);
    env::split_paths(&library_path)
        .chain(prefixes.map(|prefix| Path::new(&prefix).join("lib")))
        .find(|folder| folder.join(ROCR).exists())
        .ok_or_else(|| {
            Unavailable(format!(
                "ROCr is not installed: {ROCR} is not on LD_LIBRARY_PATH, in $ROCM_PATH/lib or in \
                 /opt/rocm/lib (conda-forge has it as rocr-runtime=6.3.3)"
            ))
        })
}
