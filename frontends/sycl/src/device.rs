//! A GPU.

use std::ffi::CStr;

use crate::adapter::{Platform, Vendor};
use crate::error::Result;
use crate::object::Ref;
use crate::ol::{self, DeviceInfo};
use crate::queue::{Clock, Roster};
use crate::ur::PeerInfo;
use crate::value::Value;

pub struct Device {
    pub ol: ol::Device,
    /// Its position in the platform.
    pub index: usize,
    pub limits: Limits,
    pub clock: Clock,
    pub queues: Roster,
}

/// What launches are shaped by.
pub struct Limits {
    pub group_size: u32,
    pub group_axes: [u32; 3],
    pub groups: [u32; 3],
    pub group_registers: u32,
    pub units: u32,
    pub unit_items: u32,
    pub unit_groups: u32,
}

/// One of the images that a program could be made of.
pub struct Candidate<'a> {
    pub target: &'a CStr,
    pub image: Option<&'a [u8]>,
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl Device {
    pub fn new(ol: ol::Device, index: usize) -> Result<Self> {
        let limits = Limits {
            group_size: ol.info(DeviceInfo::MAX_WORK_GROUP_SIZE)?,
            group_axes: ol.info(DeviceInfo::MAX_WORK_GROUP_SIZE_PER_DIMENSION)?,
            groups: ol.info(DeviceInfo::MAX_NUM_GROUPS_PER_DIMENSION)?,
            group_registers: ol.info(DeviceInfo::WORK_GROUP_REGISTERS)?,
            units: ol.info(DeviceInfo::NUM_COMPUTE_UNITS)?,
            unit_items: ol.info(DeviceInfo::COMPUTE_UNIT_MAX_WORK_ITEMS)?,
            unit_groups: ol.info(DeviceInfo::COMPUTE_UNIT_MAX_GROUPS)?,
        };
        Ok(Self { ol, index, limits, clock: Clock::default(), queues: Roster::default() })
    }

    pub fn handle(&self) -> &'static Ref<Self> {
        &Platform::get().devices[self.index]
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        Platform::get().devices.iter().map(|device| &**device)
    }

    pub fn driver_version(&self) -> Result<String> {
        let version: String = self.ol.info(DeviceInfo::DRIVER_VERSION)?;
        Ok(match (Vendor::get(), version.parse::<u32>()) {
            (Vendor::Nvidia, Ok(number)) => {
                format!("CUDA {}.{}", number / 1000, number % 1000 / 10)
            }
            _ => format!("HSA {version}"),
        })
    }

    /// The `CUdevice`, or HIP's number for it.
    pub fn native(&self) -> Result<usize> {
        match Vendor::get() {
            Vendor::Nvidia => Ok(self.ol.info(DeviceInfo::NATIVE_HANDLE)?),
            Vendor::Amd => Ok(self.index),
        }
    }

    pub fn from_native(native: usize) -> Result<&'static Self> {
        Platform::find()?;
        let found = Self::all().find(|device| device.native().is_ok_and(|own| own == native));
        found.ok_or_else(|| error!(ERROR_INVALID_VALUE, "there is no device {native}"))
    }

    /// Gives its `CUcontext`, and leaves that current, as whoever calls CUDA next expects.
    pub fn enter_cuda(&self) -> Result<usize> {
        ensure!(Vendor::get() == Vendor::Nvidia, ERROR_UNSUPPORTED_FEATURE);
        let context = self.ol.info(DeviceInfo::NATIVE_CONTEXT)?;
        // SAFETY: it is the device's primary context.
        unsafe { offload_cuda_driver::make_current(context) };
        Ok(context)
    }

    /// The first that is known to suit it, or else the first for its vendor.
    pub fn select(&self, candidates: &[Candidate]) -> Result<u32> {
        let target = Vendor::pick(c"nvptx64", c"amdgcn");
        let mut ours = candidates.iter().zip(0..).filter(|(it, _)| it.target == target);
        let suits = |image| self.ol.accepts(image).unwrap_or(false);
        let suiting = ours.clone().find(|(it, _)| it.image.is_some_and(suits));
        Ok(suiting.or_else(|| ours.next()).ok_or(error!(ERROR_INVALID_BINARY))?.1)
    }

    /// The runtime enables all access that is possible, so this only tells whether it is.
    pub fn enable_peer(&self, peer: &Self) -> Result {
        let (own, other) = (self.index, peer.index);
        ensure!(
            self.ol.can_access(peer.ol)?,
            ERROR_ADAPTER_SPECIFIC,
            "device {own} cannot reach the memory of device {other}"
        );
        Ok(())
    }

    pub fn peer_info(&self, peer: &Self, property: PeerInfo) -> Result<Value> {
        match property {
            PeerInfo::ACCESS_SUPPORT => Ok(i32::from(self.ol.can_access(peer.ol)?).into()),
            // That depends on the link, which the runtime does not tell.
            PeerInfo::ATOMICS_SUPPORT => Ok(0i32.into()),
            _ => Err(error!(ERROR_INVALID_ENUMERATION)),
        }
    }
}
