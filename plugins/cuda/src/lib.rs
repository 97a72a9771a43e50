//! NVIDIA GPUs, on the CUDA driver API.
//!
//! The plugin uses each device's primary context and restores the caller's current context after
//! every call, so it can share a process with the CUDA runtime.

mod adapter;
mod batch;
mod context;
mod device;
mod exit;
mod fill;
mod graph;
mod helper;
mod kernel;
mod module;
mod pinned;
mod print;
mod quiet;
mod sanitizer;
mod status;
mod stream;
mod sys;

pub use offload_cuda_image as image;
use offload_plugin_sdk::{Adapter, PlatformBackend, PlatformInfo, Plugin, Result};

pub struct CudaPlugin;

impl Plugin for CudaPlugin {
    fn platform(&self) -> PlatformInfo {
        PlatformInfo {
            name: "CUDA".into(),
            vendor: "NVIDIA".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            backend: PlatformBackend::CUDA,
            ..PlatformInfo::default()
        }
    }

    fn adapters(&self) -> Result<Vec<Box<dyn Adapter>>> {
        adapter::discover()
    }
}
