//! Finding GPUs and describing them, without creating a context.

use std::ffi::{CStr, c_int};

use offload_plugin_sdk::{
    Adapter, Device, DeviceInfo, DeviceTraits, DeviceType, Result, ensure, signals,
};

use crate::device::CudaDevice;
use crate::image::{self, Capability};
use crate::sys::{self, RawDevice, cuda, cuda_output, device_attribute as attribute};
use crate::{fill, sanitizer};

const NVIDIA_PCI_ID: u32 = 0x10de;
/// The driver puts this much into the command stream itself, so it never waits.
const MAX_INLINE_UPLOAD: usize = 64 << 10;
/// No attribute tells it. It is the same on all NVIDIA GPUs.
const CACHE_LINE: u32 = 128;

/// What the open device needs to know of its hardware.
#[derive(Clone, Copy)]
pub struct Hardware {
    pub device: RawDevice,
    pub capability: Capability,
    pub multiprocessors: u32,
    /// Shared bytes per group that a kernel has by default, and that it can opt in to.
    pub default_shared: u32,
    pub max_shared: u32,
    pub max_pitch: usize,
    /// The host may touch managed memory while a kernel runs. Not so under WSL and on some Tegra.
    pub shares_managed_memory: bool,
    /// Kernels reach registered memory at another address than the host does, as under WSL.
    pub aliases_registered_memory: bool,
}

struct CudaAdapter {
    hardware: Hardware,
    info: DeviceInfo,
}

pub fn discover() -> Result<Vec<Box<dyn Adapter>>> {
    sys::load()?;
    // SAFETY: none of these calls has a precondition.
    let (count, version) = unsafe {
        // It starts a thread.
        signals::blocked(|| cuda!(cuInit(0)))?;
        (cuda_output!(cuDeviceGetCount())?, cuda_output!(cuDriverGetVersion())?)
    };
    ensure!(count > 0, NOT_FOUND, "the NVIDIA driver lists no device");
    (0..count).map(|ordinal| Ok(Box::new(describe(ordinal, count, version)?) as _)).collect()
}

/// A bit for each other device whose memory this one reaches.
fn accessible_peers(ordinal: c_int, count: c_int) -> Result<u64> {
    let mut others = (0..count.min(u64::BITS as c_int)).filter(|&other| other != ordinal);
    others.try_fold(0, |peers, other| {
        // SAFETY: both ordinals are below the count.
        let reaches = unsafe {
            let [device, peer] = [ordinal, other].map(|each| cuda_output!(cuDeviceGet(each)));
            cuda_output!(cuDeviceCanAccessPeer(device?, peer?))
        }?;
        Ok(peers | u64::from(reaches != 0) << other)
    })
}

fn describe(ordinal: c_int, count: c_int, driver_version: c_int) -> Result<CudaAdapter> {
    let mut name = [0u8; 256];
    // SAFETY: the ordinal is below the count, and the name keeps its last NUL.
    let (device, uuid, memory) = unsafe {
        let device = cuda_output!(cuDeviceGet(ordinal))?;
        cuda!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int - 1, device))?;
        (
            device,
            cuda_output!(cuDeviceGetUuid_v2(device))?,
            cuda_output!(cuDeviceTotalMem_v2(device))?,
        )
    };
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
    // SAFETY: the device is valid, and the driver refuses an attribute that it does not know.
    let get =
        |which| unsafe { cuda_output!(cuDeviceGetAttribute(which, device)) }.map(|it| it as u32);
    let get_axes = |[x, y, z]: [c_int; 3]| -> Result<_> { Ok([get(x)?, get(y)?, get(z)?]) };

    let (major, minor) =
        (get(attribute::COMPUTE_CAPABILITY_MAJOR)?, get(attribute::COMPUTE_CAPABILITY_MINOR)?);
    let default_shared = get(attribute::MAX_SHARED_MEMORY_PER_BLOCK)?;
    let hardware = Hardware {
        device,
        capability: Capability { major, minor },
        multiprocessors: get(attribute::MULTIPROCESSOR_COUNT)?,
        default_shared,
        max_shared: get(attribute::MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?.max(default_shared),
        max_pitch: get(attribute::MAX_PITCH)? as usize,
        shares_managed_memory: get(attribute::CONCURRENT_MANAGED_ACCESS)? != 0,
        aliases_registered_memory: get(attribute::CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM)? == 0,
    };
    let info = DeviceInfo {
        device_type: DeviceType::GPU,
        name: name.to_string(),
        product_name: name.to_string(),
        uid: format!("CUDA-{:032x}", u128::from_be_bytes(uuid)),
        vendor: "NVIDIA".into(),
        vendor_id: NVIDIA_PCI_ID,
        driver_version: driver_version.to_string(),
        target: hardware.capability.arch().to_string(),
        max_group_size: get(attribute::MAX_THREADS_PER_BLOCK)?,
        max_group_size_per_dimension: get_axes(attribute::MAX_BLOCK_DIM)?,
        max_groups_per_dimension: get_axes(attribute::MAX_GRID_DIM)?,
        compute_units: hardware.multiprocessors,
        lanes: get(attribute::WARP_SIZE)?,
        clock_mhz: get(attribute::CLOCK_RATE)? / 1000,
        memory_clock_mhz: get(attribute::MEMORY_CLOCK_RATE)? / 1000,
        // %globaltimer counts nanoseconds.
        timer_hertz: 1_000_000_000,
        max_allocation: memory as u64,
        global_memory: memory as u64,
        shared_memory: default_shared.into(),
        max_shared_memory: hardware.max_shared.into(),
        unit_shared_memory: get(attribute::MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?.into(),
        unit_work_items: get(attribute::MAX_THREADS_PER_MULTIPROCESSOR)?,
        unit_groups: get(attribute::MAX_BLOCKS_PER_MULTIPROCESSOR)?,
        unit_registers: get(attribute::MAX_REGISTERS_PER_MULTIPROCESSOR)?,
        group_registers: get(attribute::MAX_REGISTERS_PER_BLOCK)?,
        constant_memory: get(attribute::TOTAL_CONSTANT_MEMORY)?.into(),
        cache_size: get(attribute::L2_CACHE_SIZE)?.into(),
        cache_line_size: CACHE_LINE,
        memory_bus_width: get(attribute::GLOBAL_MEMORY_BUS_WIDTH)?,
        copy_engines: get(attribute::ASYNC_ENGINE_COUNT)?,
        pci_address: format!(
            "{:04x}:{:02x}:{:02x}.0",
            get(attribute::PCI_DOMAIN_ID)?,
            get(attribute::PCI_BUS_ID)?,
            get(attribute::PCI_DEVICE_ID)?
        ),
        accessible_peers: accessible_peers(ordinal, count)?,
        corrects_errors: get(attribute::ECC_ENABLED)? != 0,
        is_integrated: get(attribute::INTEGRATED)? != 0,
        has_host_atomics: get(attribute::HOST_NATIVE_ATOMIC_SUPPORTED)? != 0,
        migrates_managed_memory: hardware.shares_managed_memory,
        single_fp: DeviceInfo::IEEE_754,
        double_fp: DeviceInfo::IEEE_754,
        half_fp: 0,
        cooperative_launch: get(attribute::COOPERATIVE_LAUNCH)? != 0,
        reaches_pageable_memory: get(attribute::PAGEABLE_MEMORY_ACCESS)? != 0,
        native_handle: Some(device as usize),
        traits: DeviceTraits {
            reaches_peers: true,
            releases_wait_for_device: true,
            has_foreign_streams: true,
            completes_pageable_downloads: true,
            max_inline_upload: MAX_INLINE_UPLOAD,
            max_fill_pattern: fill::MAX_PATTERN,
            copies_rectangles: true,
            checks_memory: sanitizer::is_attached(),
            ..DeviceTraits::default()
        },
        ..DeviceInfo::default()
    };
    Ok(CudaAdapter { hardware, info })
}

impl Adapter for CudaAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn check_image(&self, bytes: &[u8]) -> Result<u32> {
        image::check(bytes, self.hardware.capability)
    }

    fn open(&self) -> Result<Box<dyn Device>> {
        // Creating a context starts a thread.
        Ok(Box::new(signals::blocked(|| CudaDevice::open(self.hardware))?))
    }
}
