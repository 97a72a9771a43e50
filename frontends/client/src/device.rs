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

    /// Whether its kernels can use the other's device memory.
    pub fn can_access(self, peer: Self) -> Result<bool> {
        get!(olCanAccessPeer(self.0, peer.0))
    }

    /// What its vendor's runtime calls its major and minor version: 9.0 for sm_90 and gfx90a.
    pub fn compute_capability(self) -> Result<Option<[u32; 2]>> {
        let target: String = self.info(DeviceInfo::TARGET)?;
        let processor = target.split(':').next().unwrap_or_default();
        let digits = match processor.strip_prefix("sm_") {
            Some(digits) => Some(digits.trim_end_matches(char::is_alphabetic)),
            // The last character is the stepping.
            None => processor.strip_prefix("gfx").and_then(|it| it.get(..it.len().checked_sub(1)?)),
        };
        Ok(digits.and_then(|it| it.parse().ok()).map(|number: u32| [number / 10, number % 10]))
    }

    /// The driver's UUID, or for AMD's serial numbers their text, as AMD's own runtime gives it.
    pub fn uuid(self) -> Result<[u8; 16]> {
        let uid: String = self.info(DeviceInfo::UID)?;
        let last = uid.rsplit('-').next().unwrap_or_default();
        let number = u128::from_str_radix(last, 16).ok().filter(|_| last.len() == 32);
        let text = || std::array::from_fn(|at| last.as_bytes().get(at).copied().unwrap_or(0));
        Ok(number.map_or_else(text, u128::to_be_bytes))
    }

    pub fn platform(self) -> Result<Platform> {
        self.info(DeviceInfo::PLATFORM)
    }

    pub fn backend(self) -> Result<PlatformBackend> {
        self.platform()?.info(PlatformInfo::BACKEND)
    }
}
