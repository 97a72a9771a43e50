//! The CPU device: runs the images of `offload cc --target host` on all cores.
//!
//! Compiled code loops over groups and work-items itself, barriers included. This crate loads it,
//! hands ranges of groups to threads, and gives each thread stacks, shared memory and a way out of
//! a fault. docs/cpu.md describes both halves.

mod arch;
mod code_memory;
mod context;
mod device;
mod faults;
mod image;
mod info;
mod launch;
mod library;
mod linker;
mod mapping;
mod memory;
mod module;
mod openmp;
mod quota;
mod transfer;
mod watchdog;

use std::sync::{Mutex, MutexGuard, PoisonError};

use offload_plugin_sdk::{
    Adapter, Device, DeviceInfo, PlatformBackend, PlatformInfo, Plugin, Result, ensure,
};

pub use offload_cpu_image::inspect;

pub struct CpuPlugin;

impl Plugin for CpuPlugin {
    fn platform(&self) -> PlatformInfo {
        PlatformInfo {
            name: "CPU".into(),
            vendor: "offload".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            backend: PlatformBackend::CPU,
            ..PlatformInfo::default()
        }
    }

    fn adapters(&self) -> Result<Vec<Box<dyn Adapter>>> {
        let architecture = std::env::consts::ARCH;
        ensure!(arch::IS_SUPPORTED, UNSUPPORTED, "the CPU device does not run on {architecture}");
        Ok(vec![Box::new(CpuAdapter(info::describe()))])
    }
}

struct CpuAdapter(DeviceInfo);

impl Adapter for CpuAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn check_image(&self, image: &[u8]) -> Result<u32> {
        if openmp::Image::read(image)?.is_some() {
            return Ok(0);
        }
        image::select(image).map(|_| 0)
    }

    fn open(&self) -> Result<Box<dyn Device>> {
        Ok(Box::new(device::CpuDevice::new(&self.0)))
    }
}

/// No section of this crate leaves its data half-changed, so poisoning means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
