//! AMD GPUs for the offload runtime, on the HSA runtime (ROCr).
//!
//! `hsa` wraps the library. Above it, `hardware` finds the GPUs, `module` loads the code objects
//! that `offload-amdgpu-image` reads, and `queue` turns streams into packets.
//! docs/amdgpu.md describes the design.

mod arguments;
mod device;
mod hardware;
mod hsa;
mod kernel;
mod module;
mod occupancy;
mod print;
mod queue;
mod stacks;
mod transfer;

use offload_amdgpu_image as image;
use offload_plugin_sdk::{
    Adapter, Device, DeviceInfo, PlatformBackend, PlatformInfo, Plugin, Result,
};

use hardware::Hardware;
pub use image::inspect;

pub struct AmdgpuPlugin;

impl Plugin for AmdgpuPlugin {
    fn platform(&self) -> PlatformInfo {
        PlatformInfo {
            name: "AMDGPU".into(),
            vendor: hardware::VENDOR.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            backend: PlatformBackend::AMDGPU,
            ..PlatformInfo::default()
        }
    }

    fn adapters(&self) -> Result<Vec<Box<dyn Adapter>>> {
        Ok(hardware::all()?.iter().map(|hardware| Box::new(AmdAdapter(hardware)) as _).collect())
    }
}

struct AmdAdapter(&'static Hardware);

impl Adapter for AmdAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    fn check_image(&self, image: &[u8]) -> Result<u32> {
        image::read(image, &self.0.target).map(|(_, rank)| rank)
    }

    fn open(&self) -> Result<Box<dyn Device>> {
        Ok(Box::new(device::AmdDevice::open(self.0)?))
    }
}
