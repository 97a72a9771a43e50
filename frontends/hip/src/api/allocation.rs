//! Device memory and pinned memory.

use offload_client::{self as ol, AllocType, DeviceInfo};

use crate::abi::*;
use crate::device::Device;
use crate::error::{Error, Recode, Result};
use crate::memory::{self, Block, Kind};
use crate::transfer::MAX_PITCH;

/// A failure leaves a null pointer.
pub(super) fn allocate(pointer: Ptr<Address>, kind: Kind, size: usize, flags: u32) -> Result {
    pointer.write(0)?;
    pointer.write(memory::allocate(kind, size, flags)?)
}

pub fn hipMalloc(pointer: Ptr<Address>, size: usize) -> Result {
    allocate(pointer, Kind::Device, size, 0)
}

pub fn hipExtMallocWithFlags(pointer: Ptr<Address>, size: usize, flags: u32) -> Result {
    let kind = match flags {
        hipDeviceMallocDefault | hipDeviceMallocContiguous => Kind::Device,
        // The host may use such memory while kernels do.
        hipDeviceMallocFinegrained | hipDeviceMallocUncached => Kind::Managed,
        hipMallocSignalMemory if size == size_of::<u64>() => Kind::Pinned,
        _ => return Err(Error(hipErrorInvalidValue)),
    };
    allocate(pointer, kind, size, flags)
}

/// The first row and the pitch.
fn allocate_rows(width: usize, height: usize) -> Result<(Address, usize)> {
    let device = Device::current()?;
    ensure!(width <= MAX_PITCH, hipErrorInvalidValue);
    if width == 0 || height == 0 {
        return Ok((0, 0));
    }
    let rows = device.ol.allocate_rows(AllocType::DEVICE, width, height).map_err(Error::from);
    let (rows, pitch) = rows.recode(hipErrorInvalidValue, hipErrorOutOfMemory)?;
    Ok((Block::new(device, Kind::Device, rows.leak(), pitch * height).enter(), pitch))
}

pub fn hipMallocPitch(
    pointer: Ptr<Address>,
    pitch: Ptr<usize>,
    width: usize,
    height: usize,
) -> Result {
    pointer.write(0).and(pitch.write(0))?;
    let (start, step) = allocate_rows(width, height)?;
    pointer.write(start).and(pitch.write(step))
}

pub fn hipMemAllocPitch(
    pointer: Ptr<hipDeviceptr_t>,
    pitch: Ptr<usize>,
    width: usize,
    height: usize,
    element_size: u32,
) -> Result {
    ensure!(width != 0 && height != 0 && matches!(element_size, 4 | 8 | 16), hipErrorInvalidValue);
    hipMallocPitch(pointer, pitch, width, height)
}

pub fn hipMalloc3D(rows: Ptr<hipPitchedPtr>, extent: hipExtent) -> Result {
    rows.required()?;
    let (ptr, pitch) = allocate_rows(extent.width, extent.height.saturating_mul(extent.depth))?;
    rows.write(hipPitchedPtr { ptr, pitch, xsize: extent.width, ysize: extent.height })
}

/// liboffload would not need the wait, but programs read their results after it.
pub fn hipFree(pointer: Address) -> Result {
    Device::current()?;
    if pointer == 0 {
        return Ok(());
    }
    let block = memory::find(pointer).filter(|block| block.start == pointer);
    let block = block.ok_or(Error(hipErrorInvalidValue))?;
    let users = match block.kind {
        Kind::Device => std::slice::from_ref(block.device),
        _ => Device::found(),
    };
    let synced = users.iter().map(|device| device.streams.sync()).fold(Ok(()), Result::and);
    memory::free(pointer, ol::free)?;
    synced
}

pub use {hipFree as hipHostFree, hipFree as hipFreeHost};

pub fn hipMemGetInfo(available: Ptr<usize>, total: Ptr<usize>) -> Result {
    let device = Device::current()?;
    available.write_if_given(device.ol.info(DeviceInfo::FREE_MEM_SIZE)?);
    total.write_if_given(device.properties()?.totalGlobalMem);
    Ok(())
}

pub fn hipHostMalloc(pointer: Ptr<Address>, size: usize, flags: u32) -> Result {
    let coherence = hipHostMallocCoherent | hipHostMallocNonCoherent;
    let mapping = hipHostMallocPortable | hipHostMallocMapped | hipHostMallocWriteCombined;
    let known = coherence | mapping | hipHostMallocNumaUser;
    ensure!(flags & !known == 0 && flags & coherence != coherence, hipErrorInvalidValue);
    // All of it is mapped.
    allocate(pointer, Kind::Pinned, size, flags | hipHostMallocMapped)
}

pub fn hipMallocHost(pointer: Ptr<Address>, size: usize) -> Result {
    hipHostMalloc(pointer, size, hipHostMallocDefault)
}

pub use {hipHostMalloc as hipHostAlloc, hipMallocHost as hipMemAllocHost};

pub fn hipHostRegister(pointer: Address, size: usize, flags: u32) -> Result {
    let mapping = hipHostRegisterPortable | hipHostRegisterMapped;
    let known = mapping | hipHostRegisterIoMemory | hipHostRegisterReadOnly;
    ensure!(pointer != 0 && size != 0 && flags & !known == 0, hipErrorInvalidValue);
    memory::register(pointer, size, flags)
}

pub fn hipHostUnregister(pointer: Address) -> Result {
    ensure!(pointer != 0, hipErrorInvalidValue);
    memory::unregister(pointer)
}

fn host_block(pointer: Address) -> Result<Block> {
    memory::find(pointer).filter(|it| it.kind != Kind::Device).ok_or(Error(hipErrorInvalidValue))
}

pub fn hipHostGetDevicePointer(on_device: Ptr<Address>, pointer: Address, flags: u32) -> Result {
    ensure!(flags == 0, hipErrorInvalidValue);
    on_device.write(host_block(pointer)?.on_device(Device::current()?, pointer)?)
}

pub fn hipHostGetFlags(flags: Ptr<u32>, pointer: Address) -> Result {
    flags.write(host_block(pointer)?.flags)
}
