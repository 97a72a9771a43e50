//! Devices, their properties and their peers.

use std::cmp::Reverse;
use std::ffi::CStr;

use crate::abi::*;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::{limits, properties};

pub fn hipGetDeviceCount(count: Ptr<i32>) -> Result {
    count.write(0)?;
    count.write(Device::all()?.len() as i32)
}

pub fn hipGetDevice(device: Ptr<i32>) -> Result {
    device.write(Device::current()?.number)
}

pub fn hipSetDevice(device: i32) -> Result {
    Device::get(device).map(Device::make_current)
}

pub fn hipDeviceGet(device: Ptr<hipDevice_t>, ordinal: i32) -> Result {
    device.required()?.write(Device::get(ordinal)?.number)
}

/// The first device of those that meet most of the wishes.
pub fn hipChooseDevice(device: Ptr<i32>, wanted: Ptr<hipDeviceProp_t>) -> Result {
    let measures = |it: &hipDeviceProp_t| {
        let counts = [it.multiProcessorCount, it.maxThreadsPerBlock, it.clockRate, it.l2CacheSize];
        let version = it.major.saturating_mul(100).saturating_add(it.minor);
        let sizes = [it.totalGlobalMem, it.sharedMemPerBlock, it.totalConstMem];
        counts.into_iter().chain([version]).map(i128::from).chain(sizes.map(|size| size as i128))
    };
    let wanted = wanted.read()?;
    let mut ranks = Vec::new();
    for candidate in Device::all()? {
        let pairs = measures(candidate.properties()?).zip(measures(&wanted));
        ranks.push((Reverse(pairs.filter(|(has, wants)| has >= wants).count()), candidate.number));
    }
    device.write(ranks.into_iter().min().map_or(0, |(_, number)| number))
}

pub fn hipDeviceSynchronize() -> Result {
    let streams = &Device::current()?.streams;
    streams.refuse_own_capture()?;
    streams.sync()
}

pub fn hipDeviceReset() -> Result {
    Device::current().map(Device::reset)
}

pub fn hipGetDeviceFlags(flags: Ptr<u32>) -> Result {
    flags.write(Device::current()?.settings.lock().flags)
}

pub fn hipSetDeviceFlags(flags: u32) -> Result {
    let known = hipDeviceScheduleMask | hipDeviceMapHost | hipDeviceLmemResizeToMax;
    let has_one_schedule = (flags & hipDeviceScheduleMask).count_ones() <= 1;
    ensure!(flags & !known == 0 && has_one_schedule, hipErrorInvalidValue);
    Device::current()?.settings.lock().flags = flags;
    Ok(())
}

pub fn hipDeviceGetCacheConfig(config: Ptr<hipFuncCache_t>) -> Result {
    config.write(Device::current()?.settings.lock().cache)
}

pub fn hipDeviceSetCacheConfig(config: hipFuncCache_t) -> Result {
    ensure!(config <= hipFuncCachePreferEqual, hipErrorInvalidValue);
    Device::current()?.settings.lock().cache = config;
    Ok(())
}

/// No device lets the size of its banks be chosen.
pub fn hipDeviceGetSharedMemConfig(config: Ptr<hipSharedMemConfig>) -> Result {
    Device::current().and_then(|_| config.write(hipSharedMemBankSizeFourByte))
}

pub fn hipDeviceSetSharedMemConfig(config: hipSharedMemConfig) -> Result {
    ensure!(config <= hipSharedMemBankSizeEightByte, hipErrorInvalidValue);
    Device::current().map(drop)
}

pub fn hipDeviceGetLimit(value: Ptr<usize>, limit: hipLimit_t) -> Result {
    value.required()?.write(limits::get(Device::current()?, limit)?)
}

pub fn hipDeviceSetLimit(limit: hipLimit_t, value: usize) -> Result {
    limits::set(Device::current()?, limit, value)
}

pub fn hipGetDeviceProperties(properties: Ptr<hipDeviceProp_t>, device: i32) -> Result {
    properties.required()?.write(*Device::get(device)?.properties()?)
}

pub fn hipDeviceGetAttribute(
    value: Ptr<i32>,
    attribute: hipDeviceAttribute_t,
    device: i32,
) -> Result {
    value.required()?.write(properties::attribute(Device::get(device)?, attribute)?)
}

pub fn hipDeviceGetName(name: Ptr<u8>, size: i32, device: hipDevice_t) -> Result {
    let text = CStr::from_bytes_until_nul(&Device::get(device)?.properties()?.name);
    name.write_text(size, text.unwrap_or_default().to_bytes()).map(drop)
}

pub fn hipDeviceGetUuid(uuid: Ptr<hipUUID>, device: hipDevice_t) -> Result {
    uuid.write(Device::get(device)?.properties()?.uuid)
}

pub fn hipDeviceComputeCapability(major: Ptr<i32>, minor: Ptr<i32>, device: hipDevice_t) -> Result {
    let properties = Device::get(device)?.properties()?;
    major.write(properties.major).and(minor.write(properties.minor))
}

pub fn hipDeviceTotalMem(size: Ptr<usize>, device: hipDevice_t) -> Result {
    size.write(Device::get(device)?.properties()?.totalGlobalMem)
}

fn pci_numbers(device: &Device) -> Result<[i32; 3]> {
    device.properties().map(|it| [it.pciDomainID, it.pciBusID, it.pciDeviceID])
}

pub fn hipDeviceGetPCIBusId(id: Ptr<u8>, size: i32, device: i32) -> Result {
    let [domain, bus, slot] = pci_numbers(Device::get(device)?)?;
    let text = format!("{domain:04x}:{bus:02x}:{slot:02x}.0");
    ensure!(id.write_text(size, text.as_bytes())?, hipErrorInvalidValue);
    Ok(())
}

pub fn hipDeviceGetByPCIBusId(device: Ptr<i32>, id: Text) -> Result {
    let wanted = properties::pci_numbers(&id.get()?.to_string_lossy());
    let wanted = Ok(wanted.ok_or(Error(hipErrorInvalidValue))?);
    let found = Device::all()?.iter().find(|device| pci_numbers(device) == wanted);
    device.write(found.ok_or(Error(hipErrorInvalidDevice))?.number)
}

pub fn hipDeviceCanAccessPeer(can: Ptr<i32>, device: i32, peer: i32) -> Result {
    can.required()?.write(Device::get(device)?.ol.can_access(Device::get(peer)?.ol)?.into())
}

/// Where access is possible it is always on, so this and the next only keep HIP's count.
pub fn hipDeviceEnablePeerAccess(peer: i32, flags: u32) -> Result {
    ensure!(flags == 0, hipErrorInvalidValue);
    let device = Device::current()?;
    ensure!(device.ol.can_access(Device::get(peer)?.ol)?, hipErrorInvalidDevice);
    ensure!(device.settings.lock().peers.insert(peer), hipErrorPeerAccessAlreadyEnabled);
    Ok(())
}

pub fn hipDeviceDisablePeerAccess(peer: i32) -> Result {
    let peer = Device::get(peer)?.number;
    ensure!(Device::current()?.settings.lock().peers.remove(&peer), hipErrorPeerAccessNotEnabled);
    Ok(())
}

pub fn hipDeviceGetP2PAttribute(
    value: Ptr<i32>,
    attribute: hipDeviceP2PAttr,
    device: i32,
    peer: i32,
) -> Result {
    ensure!(
        !value.is_null() && attribute <= hipDevP2PAttrHipArrayAccessSupported,
        hipErrorInvalidValue
    );
    ensure!(device != peer, hipErrorInvalidDevice);
    let can_access = Device::get(device)?.ol.can_access(Device::get(peer)?.ol)?;
    value.write((can_access && attribute == hipDevP2PAttrAccessSupported).into())
}
