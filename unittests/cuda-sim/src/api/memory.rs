//! Allocation, registration and pointer queries.

use super::{Device, Out, current_stream};
use crate::dispatch::entry_points;
use crate::memory::{self, Kind, Region};
use crate::objects::{Handle, OBJECTS};
use crate::status::{Result, Status, require, require_valid};
use crate::{capture, context, hardware};
use std::sync::Arc;

const REGISTER_READ_ONLY: u32 = 8;
const CPU: i32 = -1;
const NO_DEVICE: i32 = -2;

fn allocate(address: Out<u64>, kind: Kind, size: usize) -> Result {
    let region = Region::allocate(kind, size, context::current()?.owner(), true)?;
    address.set(region.address)?;
    OBJECTS.lock().regions.insert(region.address, region);
    Ok(())
}

/// Takes the allocation or registration that starts at an address out of the table.
fn take(address: u64, is_right_kind: fn(Kind) -> bool, unknown: Status) -> Result<Arc<Region>> {
    context::current()?;
    let mut objects = OBJECTS.lock();
    require(
        objects.regions.get(&address).is_some_and(|region| is_right_kind(region.kind)),
        unknown,
    )?;
    objects.regions.remove(&address).ok_or(unknown)
}

fn release(address: u64, is_right_kind: fn(Kind) -> bool, unknown: Status) -> Result {
    let region = take(address, is_right_kind, unknown)?;
    let waited = context::wait_for_device_exclusively(region.owner.device);
    context::current()?.flush_output();
    region.unlist();
    waited
}

/// What the current context may do with a region.
fn access_flags(region: &Region) -> u64 {
    match context::current() {
        Ok(context) if region.kind == Kind::Device && !context.reaches(region) => 0,
        _ if region.is_read_only() => 1,
        _ => 3,
    }
}

/// Writes a `CUpointer_attribute`. Memory that the driver does not know has null values.
fn write_attribute(data: *mut u8, attribute: u32, address: u64, region: Option<&Region>) -> Result {
    let value = |of: &dyn Fn(&Region) -> u64| region.map_or(0, of);
    let (wide, narrow) =
        (|value: u64| Out(data.cast()).set(value), |value: u64| Out(data.cast()).set(value as u32));
    match attribute {
        1 => wide(value(&|region| region.owner.context as u64)),
        2 => narrow(value(&|region| if region.is_pinned() { 1 } else { 2 })), // memory type
        3 => wide(value(&|region| region.for_device(address))),               // device pointer
        4 => wide(value(&|region| if region.kind == Kind::Device { 0 } else { address })), // host pointer
        7 => wide(value(&|region| region.id)),
        8 => narrow(value(&|region| (region.kind == Kind::Managed).into())),
        9 => narrow(region.map_or(NO_DEVICE as u64, |region| region.owner.device as u64)),
        11 => wide(value(&|region| region.address)),
        12 => wide(value(&|region| region.size as u64)),
        13 => narrow(value(&|_| 1)),        // mapped
        16 => narrow(value(&access_flags)), // access flags
        _ => Err(Status::INVALID_VALUE),
    }
}

entry_points! { NoFault:
    fn cuMemAlloc_v2(address: Out<u64>, size: usize) {
        allocate(address, Kind::Device, size)
    }

    fn cuMemAllocManaged(address: Out<u64>, size: usize, flags: u32) {
        require_valid(matches!(flags, 1 | 2)).and_then(|()| allocate(address, Kind::Managed, size))
    }

    fn cuMemHostAlloc(address: Out<u64>, size: usize, flags: u32) {
        require_valid(flags < 8).and_then(|()| allocate(address, Kind::Pinned, size))
    }

    fn cuMemAllocHost_v2(address: Out<u64>, size: usize) {
        allocate(address, Kind::Pinned, size)
    }

    fn cuMemAllocAsync(address: Out<u64>, size: usize, stream: Handle) {
        current_stream(stream).and_then(|_| allocate(address, Kind::Device, size))
    }

    fn cuMemFree_v2(address: u64) {
        if address == 0 {
            return Ok(());
        }
        release(address, |kind| matches!(kind, Kind::Device | Kind::Managed), Status::INVALID_VALUE)
    }

    fn cuMemFreeHost(address: u64) {
        if address == 0 {
            return Ok(());
        }
        release(address, |kind| kind == Kind::Pinned, Status::INVALID_VALUE)
    }

    fn cuMemFreeAsync(address: u64, stream: Handle) {
        let stream = current_stream(stream)?;
        let region = take(address, |kind| kind == Kind::Device, Status::INVALID_VALUE)?;
        stream
            .enqueue(move || {
                region.unlist();
                Ok(())
            })
            .map(drop)
    }

    fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) {
        free.set_if_given(memory::free_bytes(context::current()?.device));
        total.set_if_given(hardware::MEMORY_BYTES);
        Ok(())
    }

    fn cuMemGetAddressRange_v2(base: Out<u64>, size: Out<usize>, address: u64) {
        context::current()?;
        let region = memory::find(address).ok_or(Status::NOT_FOUND)?;
        base.set_if_given(region.address);
        size.set_if_given(region.size);
        Ok(())
    }

    fn cuMemHostRegister_v2(address: u64, size: usize, flags: u32) {
        let owner = context::current()?.owner();
        require_valid(flags < 16)?;
        let region = Region::register(address, size, flags & REGISTER_READ_ONLY != 0, owner)?;
        OBJECTS.lock().regions.insert(address, region);
        Ok(())
    }

    fn cuMemHostUnregister(address: u64) {
        let unknown = if memory::find(address).is_some() {
            Status::INVALID_VALUE
        } else {
            Status::HOST_MEMORY_NOT_REGISTERED
        };
        release(address, |kind| matches!(kind, Kind::Registered { .. }), unknown)
    }

    fn cuMemHostGetDevicePointer_v2(out: Out<u64>, address: u64, flags: u32) {
        context::current()?;
        let region = memory::find(address).filter(|region| flags == 0 && region.is_pinned());
        out.set(region.ok_or(Status::INVALID_VALUE)?.for_device(address))
    }

    fn cuMemPrefetchAsync(address: u64, size: usize, device: Device, stream: Handle) {
        let stream = current_stream(stream)?;
        capture::forbid(&stream, Status::STREAM_CAPTURE_UNSUPPORTED)?;
        let is_known = device.0 == CPU || device.index().is_ok();
        require(is_known && !*hardware::IS_WSL, Status::INVALID_DEVICE)?;
        let region = memory::find(address).filter(|region| region.kind == Kind::Managed);
        require_valid(
            size > 0 && region.is_some_and(|region| region.backing(address, size).is_some()),
        )?;
        stream.enqueue(|| Ok(())).map(drop)
    }

    fn cuPointerGetAttribute(data: *mut u8, attribute: u32, address: u64) {
        let region = memory::find(address).ok_or(Status::INVALID_VALUE)?;
        write_attribute(data, attribute, address, Some(&region))
    }

    fn cuPointerGetAttributes(
        count: u32,
        attributes: *const u32,
        data: *const *mut u8,
        address: u64,
    ) {
        require_valid(count > 0 && !attributes.is_null() && !data.is_null())?;
        let region = memory::find(address);
        (0..count as usize).try_for_each(|index| {
            // SAFETY: the caller gives `count` of each.
            let (data, attribute) = unsafe { (*data.add(index), *attributes.add(index)) };
            write_attribute(data, attribute, address, region.as_deref())
        })
    }
}
