//! A simulated CUDA driver with two sm_90 devices; docs/cuda-sim.md says how it behaves.
//!
//! The cdylib is the driver. Tests link the rlib only to find it, with [`library_dir`].

#[allow(non_snake_case, reason = "the names are the driver's")]
mod api;
mod capture;
mod context;
mod dispatch;
mod hardware;
mod image;
mod lifetime;
mod locks;
mod memory;
mod objects;
mod ptx;
mod status;
mod stream;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

const BUILT_LIBRARY: &str = "liboffload_cuda_sim.so";

/// What the driver's export `void offloadCudaSimLiveObjects(LiveObjects *)` reports.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LiveObjects {
    /// Device, pinned and managed allocations.
    pub allocations: u64,
    pub registrations: u64,
    pub streams: u64,
    pub events: u64,
    pub modules: u64,
    /// Retains of primary contexts, and created contexts.
    pub context_references: u64,
}

/// A folder that holds the simulator as `libcuda.so.1` and `libcuda.so`, for a child's
/// `LD_LIBRARY_PATH`.
///
/// # Panics
/// If cargo has not built the library beside the running executable, or the folder cannot be made.
pub fn library_dir() -> PathBuf {
    let executable = std::env::current_exe().expect("the running executable has a path");
    let beside = executable.parent().expect("an executable is in a folder");
    let mut folders = [beside.to_owned(), beside.join("deps"), beside.join("../deps")].into_iter();
    let Some(built) = folders.find(|folder| folder.join(BUILT_LIBRARY).exists()) else {
        panic!(
            "{BUILT_LIBRARY} is not in {} or its deps folder; run `cargo build -p offload-cuda-sim`",
            beside.display()
        );
    };
    let folder = built.join("cuda-sim");
    std::fs::create_dir_all(&folder)
        .unwrap_or_else(|error| panic!("cannot make {}: {error}", folder.display()));
    for link in ["libcuda.so.1", "libcuda.so"].map(|name| folder.join(name)) {
        if let Err(error) = std::os::unix::fs::symlink(Path::new("..").join(BUILT_LIBRARY), &link) {
            assert!(
                error.kind() == ErrorKind::AlreadyExists,
                "cannot make {}: {error}",
                link.display()
            );
        }
    }
    folder
}
