//! Which plugins there are, and listing their devices.
//!
//! # Threading
//! A platform's driver starts once, in the first thread that lists that far. No lock is held while
//! a caller's callback runs.

use std::env;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};

use offload_abi::{DeviceHandle, DeviceType, PlatformBackend, PlatformHandle};
use offload_plugin_sdk::{PlatformInfo, Plugin, Result, error};
use parking_lot::Mutex;

use super::host::HostPlatform;
use super::{DEVICES, Device};
use crate::handle::{Kind, Table};

pub(super) static PLATFORMS: Table<PlatformInfo> = Table::new(Kind::Platform);
static SOURCES: Mutex<Vec<Arc<Source>>> = Mutex::new(Vec::new());

/// A plugin, and its devices once they have been asked for.
struct Source {
    /// Its name in `OFFLOAD_PLUGINS`. The Host device's platform has none.
    name: String,
    plugin: Box<dyn Plugin>,
    selection: Selection,
    devices: OnceLock<Result<Vec<(DeviceHandle, DeviceType)>>>,
}

/// What `OFFLOAD_PLUGINS` says of a plugin.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Selection {
    Default,
    Named,
    Omitted,
}

/// What became of a plugin.
#[derive(Clone, Debug)]
pub struct PlatformStatus {
    /// Its name in `OFFLOAD_PLUGINS`.
    pub plugin: String,
    /// Its devices, or why there are none.
    pub devices: Result<Vec<DeviceHandle>>,
}

/// No back ends stands for all.
pub fn start(backends: &[PlatformBackend]) {
    let mut plugins: Vec<(String, Box<dyn Plugin>)> = vec![
        ("cuda".into(), Box::new(offload_plugin_cuda::CudaPlugin)),
        ("amdgpu".into(), Box::new(offload_plugin_amdgpu::AmdgpuPlugin)),
        ("vulkan".into(), Box::new(offload_plugin_vulkan::VulkanPlugin)),
        ("host".into(), Box::new(offload_plugin_cpu::CpuPlugin)),
    ];
    const NATIVE_GPUS: usize = 2;
    let loadable = offload_plugin_loader::find(
        &offload_plugin_loader::search_path(),
        plugins.iter().map(|(name, _)| name.as_str()),
    );
    plugins.splice(NATIVE_GPUS..NATIVE_GPUS, loadable);
    let list = env::var_os("OFFLOAD_PLUGINS").unwrap_or_default();
    let list = list.to_string_lossy();
    let names: Vec<&str> = list.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    let known: Vec<&String> = plugins.iter().map(|(name, _)| name).collect();
    for name in &names {
        if !known.iter().any(|known| known.eq_ignore_ascii_case(name)) {
            eprintln!("offload: OFFLOAD_PLUGINS names {name:?}, but there are only {known:?}");
        }
    }

    let source = |name, plugin, selection| {
        Arc::new(Source { name, plugin, selection, devices: OnceLock::new() })
    };
    let sources = plugins.into_iter().map(|(name, plugin)| {
        let selection = match names.iter().any(|named| name.eq_ignore_ascii_case(named)) {
            _ if !backends.is_empty() && !backends.contains(&plugin.platform().backend) => {
                Selection::Omitted
            }
            true => Selection::Named,
            false if names.is_empty() => Selection::Default,
            false => Selection::Omitted,
        };
        source(name, plugin, selection)
    });
    let host = source(String::new(), Box::new(HostPlatform), Selection::Default);
    *SOURCES.lock() = sources.chain([host]).collect();
    PLATFORMS.open();
    DEVICES.open();
}

pub fn stop() {
    DEVICES.close();
    PLATFORMS.close();
    SOURCES.lock().clear();
}

/// Calls `visit` for each device until it returns false.
pub fn iterate_devices(mut visit: impl FnMut(DeviceHandle) -> bool) {
    iterate(|device, _, _| visit(device));
}

/// The same without the CPU device if there is a GPU, since LLVM's clients take whatever is not
/// Host for one.
pub fn iterate_devices_gpus_or_cpu(mut visit: impl FnMut(DeviceHandle) -> bool) {
    let mut has_gpu = false;
    iterate(|device, device_type, selection| {
        has_gpu |= device_type == DeviceType::GPU;
        let is_hidden = has_gpu && device_type == DeviceType::CPU && selection != Selection::Named;
        is_hidden || visit(device)
    });
}

/// Starts every plugin, and tells what became of it.
pub fn platform_statuses() -> Vec<PlatformStatus> {
    let status = |source: &Arc<Source>| {
        let devices = source.devices().clone();
        PlatformStatus {
            plugin: source.name.clone(),
            devices: devices.map(|devices| devices.into_iter().map(|(handle, _)| handle).collect()),
        }
    };
    sources().iter().filter(|source| !source.name.is_empty()).map(status).collect()
}

fn sources() -> Vec<Arc<Source>> {
    SOURCES.lock().clone()
}

fn served_vendors() -> Vec<u32> {
    let gpus =
        DEVICES.all().into_iter().filter(|device| device.info.device_type == DeviceType::GPU);
    gpus.map(|device| device.info.vendor_id).filter(|&id| id != 0).collect()
}

fn iterate(mut visit: impl FnMut(DeviceHandle, DeviceType, Selection) -> bool) {
    for source in sources() {
        for &(device, device_type) in source.devices().iter().flatten() {
            if !visit(device, device_type, source.selection) {
                return;
            }
        }
    }
}

impl Source {
    fn devices(&self) -> &Result<Vec<(DeviceHandle, DeviceType)>> {
        self.devices.get_or_init(|| {
            if self.selection == Selection::Omitted {
                return Err(error!(UNSUPPORTED, "OFFLOAD_PLUGINS does not name it"));
            }
            // A broken plugin costs only its own devices.
            panic::catch_unwind(AssertUnwindSafe(|| self.discover()))
                .unwrap_or_else(|_| Err(error!(BACKEND_FAILURE, "the plugin panicked")))
        })
    }

    fn discover(&self) -> Result<Vec<(DeviceHandle, DeviceType)>> {
        let adapters = match self.selection {
            Selection::Named => self.plugin.adapters()?,
            // Plugins start in order, so the devices so far are those of the earlier ones.
            _ => self.plugin.default_adapters(&served_vendors())?,
        };
        let platform = PlatformHandle(PLATFORMS.insert(Arc::new(self.plugin.platform()))?);
        let devices = adapters.into_iter().enumerate().map(|(ordinal, adapter)| {
            let device_type = adapter.info().device_type;
            let handle = DEVICES.insert_with(|handle| {
                Arc::new(Device::new(DeviceHandle(handle), platform, ordinal, adapter))
            })?;
            Ok((DeviceHandle(handle), device_type))
        });
        devices.collect()
    }
}
