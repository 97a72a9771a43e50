//! Managed memory. A prefetch moves it, and advice changes nothing.

use std::ops::Range;

use offload_client::abi::MemMigrationFlag;

use super::allocation::allocate;
use crate::abi::*;
use crate::advice::{self, Topic};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::{self, Kind};
use crate::stream::Stream;
use crate::transfer;

pub fn hipMallocManaged(pointer: Ptr<Address>, size: usize, flags: u32) -> Result {
    ensure!(matches!(flags, hipMemAttachGlobal | hipMemAttachHost), hipErrorInvalidValue);
    allocate(pointer, Kind::Managed, size, flags)
}

/// The pages of a range of managed memory.
fn pages(pointer: Address, size: usize) -> Result<Range<Address>> {
    ensure!(pointer != 0 && size != 0, hipErrorInvalidValue);
    let block =
        memory::find(pointer).filter(|it| it.kind == Kind::Managed && it.holds(pointer, size));
    let block = block.ok_or(Error(hipErrorInvalidValue))?;
    Ok(advice::pages(pointer..pointer + size, block.range()))
}

/// `None` is the host.
fn location(device: i32) -> Result<Option<&'static Device>> {
    (device != hipCpuDeviceId).then(|| Device::get(device)).transpose()
}

pub fn hipMemPrefetchAsync(
    pointer: Address,
    size: usize,
    device: i32,
    stream: hipStream_t,
) -> Result {
    let (pages, stream) = (pages(pointer, size)?, Stream::get(stream)?);
    let (worker, direction) = match location(device)? {
        Some(device) => (device, MemMigrationFlag::HOST_TO_DEVICE.0),
        None => (stream.device, MemMigrationFlag::DEVICE_TO_HOST.0),
    };
    transfer::submit_on(worker, &stream, |queue| queue.prefetch(pointer, size, direction))?;
    advice::set(Topic::LastPrefetch, pages, Some(device));
    Ok(())
}

pub fn hipMemAdvise(pointer: Address, size: usize, advice: hipMemoryAdvise, device: i32) -> Result {
    let pages = pages(pointer, size)?;
    let device = || location(device).map(|_| device);
    let (topic, value) = match advice {
        hipMemAdviseSetReadMostly => (Topic::ReadMostly, Some(1)),
        hipMemAdviseUnsetReadMostly => (Topic::ReadMostly, None),
        hipMemAdviseSetPreferredLocation => (Topic::PreferredLocation, Some(device()?)),
        hipMemAdviseUnsetPreferredLocation => (Topic::PreferredLocation, None),
        hipMemAdviseSetAccessedBy => (Topic::AccessedBy(device()?), Some(1)),
        hipMemAdviseUnsetAccessedBy => (Topic::AccessedBy(device()?), None),
        hipMemAdviseSetCoarseGrain => (Topic::CoarseGrain, Some(1)),
        hipMemAdviseUnsetCoarseGrain => (Topic::CoarseGrain, None),
        _ => return Err(Error(hipErrorInvalidValue)),
    };
    advice::set(topic, pages, value);
    Ok(())
}

pub fn hipMemRangeGetAttribute(
    value: Ptr<()>,
    value_size: usize,
    attribute: hipMemRangeAttribute,
    pointer: Address,
    size: usize,
) -> Result {
    let (pages, value, count) =
        (pages(pointer, size)?, value.cast(), value_size / size_of::<i32>());
    let is_list = attribute == hipMemRangeAttributeAccessedBy;
    let fits = value_size.is_multiple_of(size_of::<i32>()) && (count == 1 || count > 1 && is_list);
    ensure!(fits, hipErrorInvalidValue);
    let (topic, otherwise) = match attribute {
        hipMemRangeAttributeReadMostly => (Topic::ReadMostly, 0),
        hipMemRangeAttributeCoherencyMode => (Topic::CoarseGrain, 0),
        hipMemRangeAttributePreferredLocation => (Topic::PreferredLocation, hipInvalidDeviceId),
        hipMemRangeAttributeLastPrefetchLocation => (Topic::LastPrefetch, hipInvalidDeviceId),
        hipMemRangeAttributeAccessedBy => {
            let all = (0..Device::all()?.len() as i32).chain([hipCpuDeviceId]);
            let mut users = all.filter(|&it| advice::get(Topic::AccessedBy(it), &pages).is_some());
            let write = |index| value.at(index).write(users.next().unwrap_or(hipInvalidDeviceId));
            return (0..count).try_for_each(write);
        }
        _ => return Err(Error(hipErrorInvalidValue)),
    };
    value.write(advice::get(topic, &pages).unwrap_or(otherwise))
}

pub fn hipMemRangeGetAttributes(
    values: Ptr<Ptr<()>>,
    value_sizes: Ptr<usize>,
    attributes: Ptr<hipMemRangeAttribute>,
    count: usize,
    pointer: Address,
    size: usize,
) -> Result {
    ensure!(count != 0, hipErrorInvalidValue);
    (0..count).try_for_each(|index| {
        let (value, value_size) = (values.at(index).read()?, value_sizes.at(index).read()?);
        hipMemRangeGetAttribute(value, value_size, attributes.at(index).read()?, pointer, size)
    })
}

/// The host and all streams may use managed memory at any time, so this only checks.
pub fn hipStreamAttachMemAsync(
    stream: hipStream_t,
    pointer: Address,
    size: usize,
    flags: u32,
) -> Result {
    Stream::get(stream)?;
    let is_single = flags == hipMemAttachSingle && stream != hipStreamLegacy;
    let is_whole = memory::find(pointer)
        .is_some_and(|block| block.kind == Kind::Managed && (size == 0 || size == block.size));
    let has_flags = is_single || matches!(flags, hipMemAttachGlobal | hipMemAttachHost);
    ensure!(is_whole && has_flags, hipErrorInvalidValue);
    Ok(())
}
