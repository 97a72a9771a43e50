//! What HIP says about a device, as a structure and attribute by attribute.

use std::ffi::CString;

use offload_client::{self as ol, DeviceInfo, PlatformBackend};

use crate::abi::*;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::transfer::MAX_PITCH;

/// liboffload aligns allocations and rows at least so well.
const ALIGNMENT: usize = 256;

/// What the device headers provide on every target.
const FEATURES: hipDeviceArch_t = hasGlobalInt32Atomics
    | hasGlobalFloatAtomicExch
    | hasSharedInt32Atomics
    | hasSharedFloatAtomicExch
    | hasFloatAtomicAdd
    | hasGlobalInt64Atomics
    | hasSharedInt64Atomics
    | hasWarpVote
    | hasWarpBallot
    | hasWarpShuffle
    | hasFunnelShift
    | hasThreadFenceSystem
    | hasSyncThreadsExt
    | has3dGrid;

fn capped(value: impl TryInto<i32>) -> i32 {
    value.try_into().unwrap_or(i32::MAX)
}

/// The domain, bus and device of an address such as `0000:3b:00.0`, whose domain may be left out.
pub fn pci_numbers(address: &str) -> Option<[i32; 3]> {
    let parts = address.split('.').next()?.split(':').map(|it| i32::from_str_radix(it, 16).ok());
    match *parts.collect::<Option<Vec<_>>>()? {
        [bus, device] => Some([0, bus, device]),
        [domain, bus, device] => Some([domain, bus, device]),
        _ => None,
    }
}

pub fn describe(device: ol::Device) -> ol::Result<hipDeviceProp_t> {
    let number = |property| device.info::<u32>(property).map(capped);
    let size = |property| device.info::<usize>(property);
    let flag = |property| device.info::<bool>(property).map(i32::from);
    let axes = |property| device.info::<[u32; 3]>(property).map(|axes| axes.map(capped));
    let text = |property| {
        device.info(property).map(|text: CString| {
            let bytes = text.to_bytes();
            std::array::from_fn(|at| bytes.get(at).copied().filter(|_| at < 255).unwrap_or(0))
        })
    };
    // Programs refuse a device whose version is too low for what all of these can do.
    let [major, minor] = device.compute_capability()?.unwrap_or([7, 0]).map(capped);
    let pci = pci_numbers(&device.info::<String>(DeviceInfo::PCI_ADDRESS)?).unwrap_or_default();
    let clock = number(DeviceInfo::MAX_CLOCK_FREQUENCY)?.saturating_mul(1000);
    let has_doubles = number(DeviceInfo::DOUBLE_FP_CONFIG)? != 0;
    let is_integrated = flag(DeviceInfo::INTEGRATED)?;
    let is_cpu = i32::from(device.is_cpu()?);
    let unit_shared = size(DeviceInfo::COMPUTE_UNIT_LOCAL_MEM_SIZE)?;
    Ok(hipDeviceProp_t {
        name: text(DeviceInfo::PRODUCT_NAME)?,
        gcnArchName: text(DeviceInfo::TARGET)?,
        uuid: hipUUID { bytes: device.uuid()? },
        major,
        minor,
        pciDomainID: pci[0],
        pciBusID: pci[1],
        pciDeviceID: pci[2],
        arch: FEATURES | if has_doubles { hasDoubles } else { 0 },
        clockRate: clock,
        clockInstructionRate: clock,

        multiProcessorCount: number(DeviceInfo::NUM_COMPUTE_UNITS)?.max(1),
        warpSize: number(DeviceInfo::NUM_LANES)?,
        maxThreadsPerBlock: number(DeviceInfo::MAX_WORK_GROUP_SIZE)?,
        maxThreadsDim: axes(DeviceInfo::MAX_WORK_GROUP_SIZE_PER_DIMENSION)?,
        maxGridSize: axes(DeviceInfo::MAX_NUM_GROUPS_PER_DIMENSION)?,
        maxThreadsPerMultiProcessor: number(DeviceInfo::COMPUTE_UNIT_MAX_WORK_ITEMS)?,
        maxBlocksPerMultiProcessor: number(DeviceInfo::COMPUTE_UNIT_MAX_GROUPS)?,
        regsPerBlock: number(DeviceInfo::WORK_GROUP_REGISTERS)?,
        regsPerMultiprocessor: number(DeviceInfo::COMPUTE_UNIT_REGISTERS)?,
        sharedMemPerBlock: size(DeviceInfo::WORK_GROUP_LOCAL_MEM_SIZE)?,
        sharedMemPerBlockOptin: size(DeviceInfo::MAX_WORK_GROUP_LOCAL_MEM_SIZE)?,
        sharedMemPerMultiprocessor: unit_shared,
        maxSharedMemoryPerMultiProcessor: unit_shared,
        cooperativeLaunch: flag(DeviceInfo::COOPERATIVE_LAUNCH_SUPPORT)?,
        concurrentKernels: 1,
        deviceOverlap: 1,
        asyncEngineCount: number(DeviceInfo::NUM_COPY_ENGINES)?.max(1),

        totalGlobalMem: size(DeviceInfo::GLOBAL_MEM_SIZE)?,
        totalConstMem: size(DeviceInfo::CONSTANT_MEM_SIZE)?.min(MAX_PITCH),
        l2CacheSize: capped(size(DeviceInfo::CACHE_SIZE)?),
        memoryClockRate: number(DeviceInfo::MEMORY_CLOCK_RATE)?.saturating_mul(1000),
        memoryBusWidth: number(DeviceInfo::MEMORY_BUS_WIDTH)?,
        ECCEnabled: flag(DeviceInfo::ERROR_CORRECTION)?,
        memPitch: MAX_PITCH,
        textureAlignment: ALIGNMENT,
        texturePitchAlignment: ALIGNMENT,
        globalL1CacheSupported: 1,
        localL1CacheSupported: 1,
        integrated: is_integrated,
        unifiedAddressing: 1,
        canMapHostMemory: 1,
        hostRegisterSupported: 1,
        canUseHostPointerForRegisteredMem: is_cpu
            | i32::from(device.backend()? == PlatformBackend::CUDA),
        hostNativeAtomicSupported: flag(DeviceInfo::HOST_ATOMICS)?,
        managedMemory: 1,
        concurrentManagedAccess: 1,
        directManagedMemAccessFromHost: is_integrated,
        memoryPoolsSupported: 1,
        ..Default::default()
    })
}

pub fn attribute(device: &Device, attribute: hipDeviceAttribute_t) -> Result<i32> {
    let it = device.properties()?;
    Ok(match attribute {
        hipDeviceAttributeEccEnabled => it.ECCEnabled,
        hipDeviceAttributeAsyncEngineCount => it.asyncEngineCount,
        hipDeviceAttributeCanMapHostMemory => it.canMapHostMemory,
        hipDeviceAttributeCanUseHostPointerForRegisteredMem => it.canUseHostPointerForRegisteredMem,
        hipDeviceAttributeClockRate => it.clockRate,
        hipDeviceAttributeClockInstructionRate => it.clockInstructionRate,
        hipDeviceAttributeConcurrentKernels => it.concurrentKernels,
        hipDeviceAttributeConcurrentManagedAccess => it.concurrentManagedAccess,
        hipDeviceAttributeCooperativeLaunch => it.cooperativeLaunch,
        hipDeviceAttributeDeviceOverlap => it.deviceOverlap,
        hipDeviceAttributeDirectManagedMemAccessFromHost => it.directManagedMemAccessFromHost,
        hipDeviceAttributeGlobalL1CacheSupported => it.globalL1CacheSupported,
        hipDeviceAttributeLocalL1CacheSupported => it.localL1CacheSupported,
        hipDeviceAttributeHostNativeAtomicSupported => it.hostNativeAtomicSupported,
        hipDeviceAttributeIntegrated => it.integrated,
        hipDeviceAttributeL2CacheSize => it.l2CacheSize,
        hipDeviceAttributeComputeCapabilityMajor => it.major,
        hipDeviceAttributeComputeCapabilityMinor => it.minor,
        hipDeviceAttributeManagedMemory | hipDeviceAttributeFineGrainSupport => it.managedMemory,
        hipDeviceAttributeMaxBlocksPerMultiProcessor => it.maxBlocksPerMultiProcessor,
        hipDeviceAttributeMaxBlockDimX..=hipDeviceAttributeMaxBlockDimZ => {
            it.maxThreadsDim[(attribute - hipDeviceAttributeMaxBlockDimX) as usize]
        }
        hipDeviceAttributeMaxGridDimX..=hipDeviceAttributeMaxGridDimZ => {
            it.maxGridSize[(attribute - hipDeviceAttributeMaxGridDimX) as usize]
        }
        hipDeviceAttributeMaxThreadsDim => it.maxThreadsDim[0],
        hipDeviceAttributeMaxThreadsPerBlock => it.maxThreadsPerBlock,
        hipDeviceAttributeMaxThreadsPerMultiProcessor => it.maxThreadsPerMultiProcessor,
        hipDeviceAttributeMaxPitch => capped(it.memPitch),
        hipDeviceAttributeMemoryBusWidth => it.memoryBusWidth,
        hipDeviceAttributeMemoryClockRate => it.memoryClockRate,
        hipDeviceAttributeMultiprocessorCount | hipDeviceAttributePhysicalMultiProcessorCount => {
            it.multiProcessorCount
        }
        hipDeviceAttributePageableMemoryAccess => it.pageableMemoryAccess,
        hipDeviceAttributePageableMemoryAccessUsesHostPageTables => {
            it.pageableMemoryAccessUsesHostPageTables
        }
        hipDeviceAttributePciBusId => it.pciBusID,
        hipDeviceAttributePciDeviceId => it.pciDeviceID,
        hipDeviceAttributePciDomainID => it.pciDomainID,
        hipDeviceAttributeMaxRegistersPerBlock => it.regsPerBlock,
        hipDeviceAttributeMaxRegistersPerMultiprocessor => it.regsPerMultiprocessor,
        hipDeviceAttributeMaxSharedMemoryPerBlock => capped(it.sharedMemPerBlock),
        hipDeviceAttributeSharedMemPerBlockOptin => capped(it.sharedMemPerBlockOptin),
        hipDeviceAttributeSharedMemPerMultiprocessor
        | hipDeviceAttributeMaxSharedMemoryPerMultiprocessor => {
            capped(it.sharedMemPerMultiprocessor)
        }
        hipDeviceAttributeTextureAlignment => capped(it.textureAlignment),
        hipDeviceAttributeTexturePitchAlignment => capped(it.texturePitchAlignment),
        hipDeviceAttributeTotalConstantMemory => capped(it.totalConstMem),
        hipDeviceAttributeTotalGlobalMem => capped(it.totalGlobalMem),
        hipDeviceAttributeUnifiedAddressing => it.unifiedAddressing,
        hipDeviceAttributeWarpSize => it.warpSize,
        hipDeviceAttributeMemoryPoolsSupported => it.memoryPoolsSupported,
        hipDeviceAttributeHostRegisterSupported => it.hostRegisterSupported,
        // Where the device has no such counter, `wall_clock64` counts nanoseconds.
        hipDeviceAttributeWallClockRate => {
            match device.ol.info::<u64>(DeviceInfo::TIMER_FREQUENCY)? {
                0 => 1_000_000,
                hertz => capped(hertz / 1000),
            }
        }
        // The others tell of what is left out, or what no device tells.
        ..=hipDeviceAttributeMemoryPoolSupportedHandleTypes
        | hipDeviceAttributeClockInstructionRate..hipDeviceAttributeWallClockRate => 0,
        _ => return Err(Error(hipErrorInvalidValue)),
    })
}
