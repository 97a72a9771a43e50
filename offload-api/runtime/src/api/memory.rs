//! The API's functions on memory.

use offload_abi::{AllocType, DeviceHandle, MemInfo, MemMigrationFlag, QueueHandle};
use offload_plugin_sdk::{Address, Extent, MemoryKind, Result, error};

use super::lifecycle::{call, query, read, release};
use super::queue::{self, QUEUES};
use crate::base::value::{Value, unknown_enumerator};
use crate::device::ALIGNMENT;
use crate::ops::{self, Argument};
use crate::profile;

/// In the order of [`MemoryKind`].
const KINDS: [(AllocType, MemoryKind); 3] = [
    (AllocType::DEVICE, MemoryKind::Device),
    (AllocType::HOST, MemoryKind::Pinned),
    (AllocType::MANAGED, MemoryKind::Managed),
];

#[inline]
fn kind_of(kind: AllocType) -> Result<MemoryKind> {
    let known = KINDS.into_iter().find(|known| known.0 == kind);
    known.map(|known| known.1).ok_or_else(|| unknown_enumerator(kind, "ol_alloc_type_t"))
}

#[inline]
pub fn mem_alloc(device: DeviceHandle, kind: AllocType, size: usize) -> Result<Address> {
    mem_alloc_aligned(device, kind, size, ALIGNMENT)
}

/// `size` is not zero, and `alignment` is a power of two.
#[inline]
pub fn mem_alloc_aligned(
    device: DeviceHandle,
    kind: AllocType,
    size: usize,
    alignment: usize,
) -> Result<Address> {
    call(|runtime| {
        let device = runtime.devices.get(device)?;
        runtime.memory.allocate(device, kind_of(kind)?, size, alignment)
    })
}

/// Gives the pitch and the address. Neither size is zero.
pub fn mem_alloc_pitch(
    device: DeviceHandle,
    kind: AllocType,
    width: usize,
    height: usize,
) -> Result<(usize, Address)> {
    let sizes = width.checked_next_multiple_of(ALIGNMENT).and_then(|pitch| {
        Some((pitch, pitch.checked_mul(height).filter(|&size| size <= isize::MAX as usize)?))
    });
    let (pitch, size) = sizes.ok_or_else(|| {
        error!(INVALID_SIZE, "the size of {height} rows of {width} bytes overflows")
    })?;
    Ok((pitch, mem_alloc(device, kind, size)?))
}

#[inline]
pub fn mem_free(address: Address) -> Result<()> {
    release(true, |runtime| runtime.memory.free(address).map(|freed| || drop(freed)))
}

/// `size` is not zero.
pub fn mem_alloc_async(queue: QueueHandle, kind: AllocType, size: usize) -> Result<Address> {
    profile::note("bytes", || size);
    call(|runtime| {
        let (queue, kind) = (QUEUES.get(queue.0)?, kind_of(kind)?);
        match queue.is_recording() {
            true => runtime.recordings.allocate(&queue, &runtime.memory, kind, size),
            false => runtime.memory.allocate_in_order(&queue, kind, size),
        }
    })
    .inspect(|&address| profile::note_address("address", address))
}

pub fn mem_free_async(queue: QueueHandle, address: Address) -> Result<()> {
    profile::note_address("address", address);
    call(|runtime| {
        let queue = QUEUES.get(queue.0)?;
        if queue.is_recording() {
            return runtime.recordings.free(&queue, &runtime.memory, address);
        }
        runtime.memory.free_in_order(&queue, address).map(|()| runtime.reclaimer.watch())
    })
}

pub fn mem_trim(device: DeviceHandle) -> Result<()> {
    call(|runtime| {
        let device = runtime.devices.get(device)?;
        device.ensure_real().map(|()| runtime.reclaimer.trim(device))
    })
}

pub fn mem_is_accessible(device: DeviceHandle, address: Address, size: usize) -> Result<bool> {
    query(|runtime| {
        runtime.memory.is_accessible(runtime.devices.get(device)?, address, size.max(1))
    })
}

#[inline]
pub fn get_mem_info(address: Address, property: MemInfo) -> Result<Value> {
    read(|runtime| {
        // Frontends ask this of every pointer, so the text does not differ with the address.
        let missing = || error!(NOT_FOUND, "Ptr is in no live allocation");
        let found = runtime.devices.map.allocation_at(address).ok_or_else(missing)?;
        match property {
            MemInfo::DEVICE => Ok(found.site.device.0.into()),
            MemInfo::BASE => Ok(found.range.start.into()),
            MemInfo::SIZE => Ok(found.range.len().into()),
            MemInfo::TYPE => Ok(KINDS[found.site.kind as usize].0.0.into()),
            _ => Err(unknown_enumerator(property, "ol_mem_info_t")),
        }
    })
}

/// # Safety
/// The range stays mapped until it is unregistered.
pub unsafe fn mem_register(
    device: DeviceHandle,
    address: Address,
    size: usize,
    _flags: u32,
) -> Result<Address> {
    // SAFETY: the caller's promise is the same.
    call(|it| unsafe { it.memory.register(it.devices.get(device)?, address, size) })
}

pub fn mem_unregister(device: DeviceHandle, address: Address) -> Result<()> {
    call(|it| it.memory.registry.unregister(&it.scheduler.busy, it.devices.get(device)?, address))
}

/// # Safety
/// See [`memcpy_2d`].
pub unsafe fn memcpy(
    queue: Option<QueueHandle>,
    to: Address,
    to_device: DeviceHandle,
    from: Address,
    from_device: DeviceHandle,
    size: usize,
) -> Result<()> {
    let ends = [("DstPtr", to, size, to_device), ("SrcPtr", from, size, from_device)];
    // SAFETY: the caller's promise is the same.
    unsafe { copy(queue, ends, Extent { width: size, height: 1 }) }
}

/// # Safety
/// Memory that neither the runtime nor a driver knows is valid for the rectangle: a source until
/// the call returns, and a destination until the copy has finished.
#[expect(clippy::too_many_arguments, reason = "it mirrors the C function")]
pub unsafe fn memcpy_2d(
    queue: Option<QueueHandle>,
    to: Address,
    to_pitch: usize,
    to_device: DeviceHandle,
    from: Address,
    from_pitch: usize,
    from_device: DeviceHandle,
    width: usize,
    height: usize,
) -> Result<()> {
    let ends = [("Dst", to, to_pitch, to_device), ("Src", from, from_pitch, from_device)];
    // SAFETY: the caller's promise is the same.
    unsafe { copy(queue, ends, Extent { width, height }) }
}

/// # Safety
/// See [`memcpy_2d`].
unsafe fn copy(
    queue: Option<QueueHandle>,
    [to, from]: [(&'static str, Address, usize, DeviceHandle); 2],
    extent: Extent,
) -> Result<()> {
    call(|runtime| {
        let queue = queue::optional(queue)?;
        let argument = |(name, address, pitch, device)| {
            runtime.devices.get(device).map(|device| Argument { name, address, pitch, device })
        };
        let (device, ends) =
            (queue.as_ref().map(|it| &it.device), [argument(to)?, argument(from)?]);
        // SAFETY: the caller's promise is the same.
        let op = unsafe { ops::copy::check(&runtime.memory, device, ends, extent) }?;
        op.map_or(Ok(()), |op| runtime.run(&op, queue.as_ref()))?;
        // The copy may have left staging blocks behind.
        runtime.reclaimer.watch();
        Ok(())
    })
}

/// The pattern is not empty, and `size` is a multiple of it.
pub fn mem_fill(
    queue: Option<QueueHandle>,
    to: Address,
    pattern: &[u8],
    size: usize,
) -> Result<()> {
    mem_fill_2d(queue, to, size, pattern, size, 1)
}

/// The pattern is not empty, and `width` is a multiple of it.
pub fn mem_fill_2d(
    queue: Option<QueueHandle>,
    to: Address,
    pitch: usize,
    pattern: &[u8],
    width: usize,
    height: usize,
) -> Result<()> {
    call(|runtime| {
        let queue = queue::optional(queue)?;
        if width == 0 || height == 0 {
            return Ok(());
        }
        let (device, extent) = (queue.as_ref().map(|it| &it.device), Extent { width, height });
        let op = ops::fill::check(&runtime.memory, device, (to, pitch), extent, pattern)?;
        runtime.run(&op, queue.as_ref())
    })
}

pub fn mem_prefetch(
    queue: QueueHandle,
    starts: &[Address],
    sizes: &[usize],
    flags: u32,
) -> Result<()> {
    call(|runtime| {
        let queue = QUEUES.get(queue.0)?;
        let to_host = MemMigrationFlag::DEVICE_TO_HOST.0;
        if flags & !(to_host | MemMigrationFlag::HOST_TO_DEVICE.0) != 0 {
            return Err(unknown_enumerator(flags, "ol_mem_migration_flags_t"));
        }
        let ranges = starts.iter().copied().zip(sizes.iter().copied());
        ops::prefetch::enqueue(&runtime.memory, &queue, ranges, flags != to_host)
    })
}
