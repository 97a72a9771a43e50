//! Unified shared memory, which is the runtime's own allocations.

use super::explain_allocation;
use crate::Address;
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::ol::{self, AllocType, Errc};
use crate::ur::{AllocInfo, UsmType};
use crate::value::Value;

/// An alignment of 0 is the default.
pub fn allocate(device: &Device, kind: AllocType, size: usize, alignment: u32) -> Result<Address> {
    ensure!(alignment == 0 || alignment.is_power_of_two(), ERROR_INVALID_VALUE);
    let allocated = device.ol.allocate_aligned(kind, size, alignment.max(1) as usize);
    Ok(allocated.map_err(|error| explain_allocation(error, kind))?.leak())
}

pub fn allocate_in_order(queue: ol::Queue, kind: AllocType, size: usize) -> Result<Address> {
    if size == 0 {
        return Ok(0);
    }
    Ok(queue.allocate(kind, size).map_err(|error| explain_allocation(error, kind))?.leak())
}

pub fn free_in_order(queue: ol::Queue, address: Address) -> Result {
    if address == 0 { Ok(()) } else { Ok(queue.free(address)?) }
}

/// It waits for the device, as `cuMemFree` and `hipFree` do. SYCL does not promise that, but
/// programs read their results after it.
pub fn free(context: &Context, address: Address) -> Result {
    if let Ok((owner, kind)) = ol::owner(address) {
        let may_use = |device: &&&Device| kind == AllocType::HOST || device.ol == owner;
        context.devices.iter().filter(may_use).for_each(|device| device.queues.outwait());
    }
    Ok(ol::free(address)?)
}

fn find(address: Address) -> Result<Option<ol::Extent>> {
    match ol::describe(address) {
        Err(error) if matches!(error.code, Errc::NOT_FOUND | Errc::INVALID_NULL_POINTER) => {
            Ok(None)
        }
        found => Ok(Some(found?)),
    }
}

/// For hints, which may also name memory that is not USM.
pub fn ensure_within(address: Address, size: usize) -> Result {
    let Some(ol::Extent { range, .. }) = find(address)? else { return Ok(()) };
    ensure!(
        size <= range.end - address,
        ERROR_INVALID_SIZE,
        "{size} bytes at {address:#x} leave their allocation, which ends at {:#x}",
        range.end
    );
    Ok(())
}

pub fn info(context: &Context, address: Address, property: AllocInfo) -> Result<Value> {
    let with_owner = |extent: ol::Extent| {
        Some((context.devices.iter().find(|it| it.ol == extent.device)?, extent))
    };
    let Some((device, extent)) = find(address)?.and_then(with_owner) else {
        ensure!(property == AllocInfo::TYPE, ERROR_INVALID_VALUE);
        return Ok(UsmType::UNKNOWN.into());
    };
    Ok(match property {
        AllocInfo::TYPE if extent.kind == AllocType::HOST => UsmType::HOST.into(),
        AllocInfo::TYPE if extent.kind == AllocType::DEVICE => UsmType::DEVICE.into(),
        AllocInfo::TYPE => UsmType::SHARED.into(),
        AllocInfo::BASE_PTR => extent.range.start.into(),
        AllocInfo::SIZE => extent.range.len().into(),
        AllocInfo::DEVICE => device.handle().into(),
        AllocInfo::POOL => return Err(error!(ERROR_UNSUPPORTED_ENUMERATION)),
        _ => return Err(error!(ERROR_INVALID_ENUMERATION)),
    })
}
