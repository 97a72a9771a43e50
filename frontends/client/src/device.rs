//! Devices and their platforms.

use std::ffi::c_void;
use std::sync::OnceLock;

use offload_abi::{
    DeviceHandle, DeviceInfo, DeviceType, PlatformBackend, PlatformHandle, PlatformInfo,
};

use crate::{Property, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Platform(pub PlatformHandle);

impl Platform {
    pub fn info<T: Property>(self, property: PlatformInfo) -> Result<T> {
        query!(olGetPlatformInfo, olGetPlatformInfoSize, self.0, property)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device(pub DeviceHandle);

/// The devices that run kernels, and the Host device.
static DEVICES: OnceLock<(Vec<Device>, Device)> = OnceLock::new();

#[inline]
fn devices() -> Result<&'static (Vec<Device>, Device)> {
    DEVICES.get().map_or_else(list_devices, Ok)
}

/// Drivers take the dynamic loader's lock, so this is not done under that of `DEVICES`.
#[cold]
fn list_devices() -> Result<&'static (Vec<Device>, Device)> {
    unsafe extern "C" fn collect(device: DeviceHandle, list: *mut c_void) -> bool {
        // SAFETY: the pointer is the one that is passed below.
        unsafe { (*list.cast::<Vec<Device>>()).push(Device(device)) };
        true
    }
    let mut devices = Vec::<Device>::new();
    call!(olIterateDevices(Some(collect), (&raw mut devices).cast()))?;
    let host = devices.pop().expect("the Host device is listed last");
    Ok(DEVICES.get_or_init(|| (devices, host)))
}

impl Device {
    /// The devices that run kernels, GPUs first. The first call starts all drivers.
    pub fn all() -> Result<&'static [Self]> {
        devices().map(|(all, _)| &**all)
    }

    /// The one that stands for process memory in a copy.
    #[inline]
    pub fn host() -> Result<Self> {
        devices().map(|&(_, host)| host)
    }

    pub fn info<T: Property>(self, property: DeviceInfo) -> Result<T> {
        query!(olGetDeviceInfo, olGetDeviceInfoSize, self.0, property)
    }

    pub fn is_cpu(self) -> Result<bool> {
        self.info(DeviceInfo::TYPE).map(|kind: DeviceType| kind == DeviceType::CPU)
    }

    pub fn platform(self) -> Result<Platform> {
        self.info(DeviceInfo::PLATFORM)
    }

    pub fn backend(self) -> Result<PlatformBackend> {
        self.platform()?.info(PlatformInfo::BACKEND)
    }
}
