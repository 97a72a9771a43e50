//! Listing platforms and devices, and their info queries.

use offload_abi::{
    DeviceHandle, DeviceInfo, DeviceLimit, DeviceType, Dimensions, PlatformBackend, PlatformHandle,
    PlatformInfo,
};
use offload_plugin_sdk::{MemoryKind, Result, error};

use super::lifecycle::{call, query};
use crate::base::callback::ensure_not_held;
use crate::base::value::{Value, unknown_enumerator};
use crate::device::{Device, Selection};

/// What became of a plugin.
#[derive(Clone, Debug)]
pub struct PlatformStatus {
    /// Its name in `OFFLOAD_PLUGINS`.
    pub plugin: String,
    /// Its devices, or why there are none.
    pub devices: Result<Vec<DeviceHandle>>,
}

/// Calls `visit` for each device until it returns false.
pub fn iterate_devices(mut visit: impl FnMut(DeviceHandle) -> bool) {
    iterate(None, |device, _, _| visit(device));
}

/// The same for the devices of one back end.
pub fn iterate_backend_devices(
    backend: PlatformBackend,
    mut visit: impl FnMut(DeviceHandle) -> bool,
) {
    iterate(Some(backend), |device, _, _| visit(device));
}

/// The same without the CPU device if there is a GPU, since LLVM's clients take whatever is not
/// Host for one.
pub fn iterate_devices_gpus_or_cpu(mut visit: impl FnMut(DeviceHandle) -> bool) {
    let mut has_gpu = false;
    iterate(None, |device, device_type, selection| {
        has_gpu |= device_type == DeviceType::GPU;
        let is_hidden = has_gpu && device_type == DeviceType::CPU && selection != Selection::Named;
        is_hidden || visit(device)
    });
}

/// The visitor runs between calls, so it may use the whole API.
fn iterate(
    backend: Option<PlatformBackend>,
    mut visit: impl FnMut(DeviceHandle, DeviceType, Selection) -> bool,
) {
    let of_source = |index| {
        query(|runtime| {
            let Some(source) = runtime.devices.sources.get(index) else { return Ok(None) };
            let devices = runtime.devices.of_backend(index, backend).into_iter();
            let describe =
                |it| Ok((it, runtime.devices.get(it)?.info.device_type, source.selection));
            devices.map(describe).collect::<Result<Vec<_>>>().map(Some)
        })
    };
    let mut devices = (0..).map_while(|index| of_source(index).ok()?).flatten();
    devices.all(|(device, device_type, selection)| visit(device, device_type, selection));
}

/// Starts every plugin, and tells what became of it.
pub fn platform_statuses() -> Vec<PlatformStatus> {
    let statuses = call(|runtime| {
        let named = runtime.devices.sources.iter().enumerate().filter(|it| !it.1.name.is_empty());
        let statuses = named.map(|(index, source)| PlatformStatus {
            plugin: source.name.clone(),
            devices: runtime.devices.of_source(index),
        });
        Ok(statuses.collect())
    });
    statuses.unwrap_or_default()
}

pub fn get_platform_info(platform: PlatformHandle, property: PlatformInfo) -> Result<Value> {
    let info = query(|runtime| runtime.devices.platform(platform).cloned())?;
    Ok(match property {
        PlatformInfo::NAME => info.name.as_str().into(),
        PlatformInfo::VENDOR_NAME => info.vendor.as_str().into(),
        PlatformInfo::VERSION => info.version.as_str().into(),
        PlatformInfo::BACKEND => info.backend.0.into(),
        _ => return Err(unknown_enumerator(property, "ol_platform_info_t")),
    })
}

pub fn get_device_info(device: DeviceHandle, property: DeviceInfo) -> Result<Value> {
    query(|runtime| describe(runtime.devices.get(device)?, property))
}

pub fn can_access_peer(device: DeviceHandle, peer: DeviceHandle) -> Result<bool> {
    query(|runtime| Ok(runtime.devices.get(device)?.can_access(runtime.devices.get(peer)?)))
}

pub fn get_device_limit(device: DeviceHandle, limit: DeviceLimit) -> Result<usize> {
    with_limit(device, limit, |driver| driver.limit(limit))
}

pub fn set_device_limit(device: DeviceHandle, limit: DeviceLimit, bytes: usize) -> Result<()> {
    with_limit(device, limit, |driver| driver.set_limit(limit, bytes))
}

fn with_limit<T>(
    device: DeviceHandle,
    limit: DeviceLimit,
    work: impl FnOnce(&dyn offload_plugin_sdk::Device) -> Result<T>,
) -> Result<T> {
    call(|runtime| {
        let device = runtime.devices.get(device)?;
        limit.name().ok_or_else(|| unknown_enumerator(limit, "ol_device_limit_t"))?;
        runtime.scheduler.outwait_gathering(device);
        device.ensure_real().and_then(|()| device.call(work))
    })
}

/// Freed memory counts, since an allocation that finds no room gets it.
fn free_memory(device: &Device) -> Result<u64> {
    ensure_not_held()?;
    let available = device.call(|driver| driver.available_memory())?;
    let freed = device.pool.freed(MemoryKind::Device);
    Ok((available + (freed.retired + freed.pooled) as u64).min(device.info.global_memory))
}

fn describe(device: &Device, property: DeviceInfo) -> Result<Value> {
    let info = &device.info;
    let max_items = |axis: usize| {
        info.max_groups_per_dimension[axis].saturating_mul(info.max_group_size_per_dimension[axis])
    };
    let max_shared = info.max_shared_memory.max(info.shared_memory);
    let native = |handle: Option<usize>| {
        handle.map(Value::from).ok_or_else(|| error!(UNSUPPORTED, "{device} has no {property:?}"))
    };
    Ok(match property {
        DeviceInfo::TYPE => info.device_type.0.into(),
        DeviceInfo::PLATFORM => device.platform.0.into(),
        DeviceInfo::NAME => info.name.as_str().into(),
        DeviceInfo::PRODUCT_NAME => info.product_name.as_str().into(),
        DeviceInfo::UID => info.uid.as_str().into(),
        DeviceInfo::VENDOR => info.vendor.as_str().into(),
        DeviceInfo::DRIVER_VERSION => info.driver_version.as_str().into(),
        DeviceInfo::MAX_WORK_GROUP_SIZE => info.max_group_size.into(),
        DeviceInfo::MAX_WORK_GROUP_SIZE_PER_DIMENSION => {
            Dimensions::from(info.max_group_size_per_dimension).into()
        }
        DeviceInfo::MAX_WORK_SIZE => {
            let groups = info.max_groups_per_dimension.into_iter();
            groups.fold(info.max_group_size, u32::saturating_mul).into()
        }
        DeviceInfo::MAX_WORK_SIZE_PER_DIMENSION => {
            Dimensions::from([0, 1, 2].map(max_items)).into()
        }
        DeviceInfo::VENDOR_ID => info.vendor_id.into(),
        DeviceInfo::NUM_COMPUTE_UNITS => info.compute_units.into(),
        DeviceInfo::MAX_CLOCK_FREQUENCY => info.clock_mhz.into(),
        DeviceInfo::MEMORY_CLOCK_RATE => info.memory_clock_mhz.into(),
        DeviceInfo::ADDRESS_BITS => usize::BITS.into(),
        DeviceInfo::MAX_MEM_ALLOC_SIZE => info.max_allocation.into(),
        DeviceInfo::GLOBAL_MEM_SIZE => info.global_memory.into(),
        DeviceInfo::WORK_GROUP_LOCAL_MEM_SIZE => info.shared_memory.into(),
        DeviceInfo::SINGLE_FP_CONFIG => info.single_fp.into(),
        DeviceInfo::DOUBLE_FP_CONFIG => info.double_fp.into(),
        DeviceInfo::HALF_FP_CONFIG => info.half_fp.into(),
        DeviceInfo::NATIVE_VECTOR_WIDTH_CHAR => info.vector_widths.char.into(),
        DeviceInfo::NATIVE_VECTOR_WIDTH_SHORT => info.vector_widths.short.into(),
        DeviceInfo::NATIVE_VECTOR_WIDTH_INT => info.vector_widths.int.into(),
        DeviceInfo::NATIVE_VECTOR_WIDTH_LONG => info.vector_widths.long.into(),
        DeviceInfo::NATIVE_VECTOR_WIDTH_FLOAT => info.vector_widths.float.into(),
        DeviceInfo::NATIVE_VECTOR_WIDTH_DOUBLE => info.vector_widths.double.into(),
        DeviceInfo::NATIVE_VECTOR_WIDTH_HALF => info.vector_widths.half.into(),
        DeviceInfo::NUM_LANES => info.lanes.into(),
        DeviceInfo::COOPERATIVE_LAUNCH_SUPPORT => info.cooperative_launch.into(),
        DeviceInfo::TIMER_FREQUENCY => info.timer_hertz.into(),
        DeviceInfo::MAX_NUM_GROUPS_PER_DIMENSION => {
            Dimensions::from(info.max_groups_per_dimension).into()
        }
        DeviceInfo::MAX_WORK_GROUP_LOCAL_MEM_SIZE => max_shared.into(),
        DeviceInfo::WORK_GROUP_REGISTERS => info.group_registers.into(),
        DeviceInfo::COMPUTE_UNIT_MAX_WORK_ITEMS => {
            info.unit_work_items.max(info.max_group_size).into()
        }
        DeviceInfo::COMPUTE_UNIT_MAX_GROUPS => info.unit_groups.into(),
        DeviceInfo::COMPUTE_UNIT_LOCAL_MEM_SIZE => info.unit_shared_memory.max(max_shared).into(),
        DeviceInfo::COMPUTE_UNIT_REGISTERS => info.unit_registers.into(),
        DeviceInfo::FREE_MEM_SIZE => free_memory(device)?.into(),
        DeviceInfo::CONSTANT_MEM_SIZE if info.constant_memory == 0 => info.max_allocation.into(),
        DeviceInfo::CONSTANT_MEM_SIZE => info.constant_memory.into(),
        DeviceInfo::CACHE_SIZE => info.cache_size.into(),
        DeviceInfo::CACHE_LINE_SIZE => info.cache_line_size.into(),
        DeviceInfo::MEMORY_BUS_WIDTH => info.memory_bus_width.into(),
        DeviceInfo::NUM_COPY_ENGINES => info.copy_engines.into(),
        DeviceInfo::PCI_ADDRESS => info.pci_address.as_str().into(),
        DeviceInfo::ERROR_CORRECTION => info.corrects_errors.into(),
        DeviceInfo::INTEGRATED => info.is_integrated.into(),
        DeviceInfo::HOST_ATOMICS => info.has_host_atomics.into(),
        DeviceInfo::MANAGED_MEM_MIGRATES => info.migrates_managed_memory.into(),
        DeviceInfo::PAGEABLE_MEMORY_ACCESS => device.reaches_pageable_memory().into(),
        DeviceInfo::TARGET => info.target.as_str().into(),
        DeviceInfo::NATIVE_HANDLE => native(info.native_handle)?,
        DeviceInfo::NATIVE_CONTEXT => {
            device.opened().map_or_else(ensure_not_held, |_| Ok(()))?;
            native(device.call(|driver| Ok(driver.native_context()))?)?
        }
        _ => return Err(unknown_enumerator(property, "ol_device_info_t")),
    })
}
