//! Devices and their platforms.

use std::ffi::c_void;
use std::sync::OnceLock;

use offload_abi::{
    DeviceHandle, DeviceInfo, DeviceLimit, DeviceType, PlatformBackend, PlatformHandle,
    PlatformInfo,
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

unsafe extern "C" fn collect(device: DeviceHandle, list: *mut c_void) -> bool {
    // SAFETY: those who pass this function pass such a list with it.
    unsafe { (*list.cast::<Vec<Device>>()).push(Device(device)) };
    true
}

/// Drivers take the dynamic loader's lock, so `find` does not run under that of `known`.
#[inline]
fn remember<T>(known: &'static OnceLock<T>, find: fn() -> Result<T>) -> Result<&'static T> {
    known.get().map_or_else(|| find().map(|found| known.get_or_init(|| found)), Ok)
}

impl Device {
    /// The devices that run kernels, GPUs first. The first call starts all drivers.
    pub fn all() -> Result<&'static [Self]> {
        static ALL: OnceLock<Vec<Device>> = OnceLock::new();
        let list = || {
            let mut devices = Vec::<Self>::new();
            call!(olIterateDevices(Some(collect), (&raw mut devices).cast()))?;
            devices.pop().expect("the Host device is listed last");
            Ok(devices)
        };
        remember(&ALL, list).map(|all| &**all)
    }

    /// Those of one back end. It starts only the drivers that it has to.
    pub fn of_backend(backend: PlatformBackend) -> Result<Vec<Self>> {
        let mut devices = Vec::<Self>::new();
        call!(olIterateBackendDevices(backend, Some(collect), (&raw mut devices).cast()))?;
        Ok(devices)
    }

    /// The one that stands for process memory in a copy.
    #[inline]
    pub fn host() -> Result<Self> {
        static HOST: OnceLock<Device> = OnceLock::new();
        remember(&HOST, || Ok(Self::of_backend(PlatformBackend::HOST)?[0])).copied()
    }

    pub fn limit(self, limit: DeviceLimit) -> Result<usize> {
        get!(olGetDeviceLimit(self.0, limit))
    }

    pub fn set_limit(self, limit: DeviceLimit, bytes: usize) -> Result {
        call!(olSetDeviceLimit(self.0, limit, bytes))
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
