//! Any GPU with a Vulkan 1.2 driver that has buffer device addresses.
//!
//! Pointers are those addresses, arguments are push constants, and a stream is a series of command
//! buffers that raise a timeline semaphore. docs/vulkan.md has the conventions that kernels follow.

mod adapter;
mod address_space;
mod block;
mod commands;
mod context;
mod device;
mod driver;
mod encoder;
mod exit;
mod features;
mod float_controls;
mod flusher;
mod graph;
mod hardware;
mod image;
mod memory;
mod module;
mod pace;
mod print;
mod queues;
mod recorder;
mod rows;
mod semaphore;
mod stream;
mod transfer;
mod visibility;

use offload_plugin_sdk::{Adapter, PlatformBackend, PlatformInfo, Plugin, Result, ensure};
use offload_vulkan_image::TARGET;
pub use offload_vulkan_image::inspect;

use adapter::VulkanAdapter;

pub struct VulkanPlugin;

impl Plugin for VulkanPlugin {
    fn platform(&self) -> PlatformInfo {
        PlatformInfo {
            name: "Vulkan".into(),
            vendor: "offload".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            backend: PlatformBackend::VULKAN,
            ..PlatformInfo::default()
        }
    }

    fn adapters(&self) -> Result<Vec<Box<dyn Adapter>>> {
        VulkanAdapter::list(|_| None)
    }

    fn default_adapters(&self, served_vendors: &[u32]) -> Result<Vec<Box<dyn Adapter>>> {
        // The loader starts every installed driver, which takes up to tenths of a second.
        let is_wanted =
            |vendor| !served_vendors.contains(&vendor) && !visibility::hides_all(vendor);
        ensure!(
            hardware::gpu_vendors().into_iter().any(is_wanted),
            UNSUPPORTED,
            "there is no visible GPU that another plugin does not serve; name it in OFFLOAD_PLUGINS \
             to list every Vulkan device"
        );
        VulkanAdapter::list(|physical| match physical.is_software() {
            true => Some("is software, and OFFLOAD_PLUGINS does not name vulkan"),
            false => served_vendors
                .contains(&physical.properties.vendor_id)
                .then_some("is left to another plugin, as OFFLOAD_PLUGINS does not name vulkan"),
        })
    }
}
