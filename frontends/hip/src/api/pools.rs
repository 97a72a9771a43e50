//! Stream-ordered memory and its pools.

use crate::abi::*;
use crate::device::Device;
use crate::error::{Error, Recode, Result};
use crate::memory;
use crate::pool::{self, POOLS};
use crate::stream::Stream;

fn stream_of(handle: hipStream_t) -> Result<std::sync::Arc<Stream>> {
    Stream::get(handle).recode(hipErrorContextIsDestroyed, hipErrorInvalidHandle)
}

fn device_of(number: i32) -> Result<&'static Device> {
    Device::get(number).recode(hipErrorInvalidDevice, hipErrorInvalidValue)
}

pub fn hipMallocAsync(pointer: Ptr<Address>, size: usize, stream: hipStream_t) -> Result {
    hipMallocFromPoolAsync(pointer, size, pool::current_of(stream_of(stream)?.device), stream)
}

pub fn hipMallocFromPoolAsync(
    pointer: Ptr<Address>,
    size: usize,
    pool: hipMemPool_t,
    stream: hipStream_t,
) -> Result {
    pointer.write(0)?;
    pointer.write(pool::allocate(pool, size, &*stream_of(stream)?)?)
}

pub fn hipFreeAsync(pointer: Address, stream: hipStream_t) -> Result {
    let stream = stream_of(stream)?;
    if pointer == 0 {
        return Ok(());
    }
    stream.submit(|queue| memory::free(pointer, |start| queue.free(start)))
}

pub fn hipDeviceGetDefaultMemPool(pool: Ptr<hipMemPool_t>, device: i32) -> Result {
    pool.required()?.write(pool::default_of(Device::get(device)?))
}

pub fn hipDeviceGetMemPool(pool: Ptr<hipMemPool_t>, device: i32) -> Result {
    pool.write(pool::current_of(device_of(device)?))
}

pub fn hipDeviceSetMemPool(device: i32, pool: hipMemPool_t) -> Result {
    let device = device_of(device)?;
    ensure!(POOLS.get(pool)?.device == device, hipErrorInvalidValue);
    device.settings.lock().pool = Some(pool);
    Ok(())
}

fn device_at(location: hipMemLocation) -> Result<&'static Device> {
    ensure!(location.r#type == hipMemLocationTypeDevice, hipErrorInvalidValue);
    Device::get(location.id)
}

pub fn hipMemPoolCreate(pool: Ptr<hipMemPool_t>, properties: Ptr<hipMemPoolProps>) -> Result {
    let properties = properties.read()?;
    ensure!(properties.allocType == hipMemAllocationTypePinned, hipErrorInvalidValue);
    let device =
        device_at(properties.location).recode(hipErrorInvalidDevice, hipErrorInvalidValue)?;
    ensure!(properties.handleTypes == hipMemHandleTypeNone, hipErrorNotSupported);
    pool.required()?.write(pool::create(device, properties.maxSize))
}

pub fn hipMemPoolDestroy(pool: hipMemPool_t) -> Result {
    let device = POOLS.get(pool)?.device;
    ensure!(pool != pool::default_of(device), hipErrorInvalidValue);
    device.settings.lock().pool.take_if(|current| *current == pool);
    POOLS.remove(pool).map(drop)
}

/// It keeps nothing, since a pool holds only what is in use.
pub fn hipMemPoolTrimTo(pool: hipMemPool_t, keep: usize) -> Result {
    let pool = POOLS.get(pool)?;
    let asks_for_all = keep as u64 <= pool.state.lock().used;
    if asks_for_all { Ok(pool.device.ol.trim()?) } else { Ok(()) }
}

pub fn hipMemPoolGetAttribute(
    pool: hipMemPool_t,
    attribute: hipMemPoolAttr,
    value: Ptr<()>,
) -> Result {
    let pool = POOLS.get(pool)?;
    let state = pool.state.lock();
    value.cast().write(match attribute {
        hipMemPoolReuseFollowEventDependencies..=hipMemPoolReuseAllowInternalDependencies => {
            return value.cast().write(state.reuse.get(&attribute).copied().unwrap_or(1));
        }
        hipMemPoolAttrReleaseThreshold => state.release_threshold,
        hipMemPoolAttrReservedMemCurrent | hipMemPoolAttrUsedMemCurrent => state.used,
        hipMemPoolAttrReservedMemHigh => state.most_reserved,
        hipMemPoolAttrUsedMemHigh => state.most_used,
        _ => return Err(Error(hipErrorInvalidValue)),
    })
}

pub fn hipMemPoolSetAttribute(
    pool: hipMemPool_t,
    attribute: hipMemPoolAttr,
    value: Ptr<()>,
) -> Result {
    let pool = POOLS.get(pool)?;
    let mut state = pool.state.lock();
    let size = || value.cast::<u64>().read();
    match attribute {
        hipMemPoolReuseFollowEventDependencies..=hipMemPoolReuseAllowInternalDependencies => {
            state.reuse.insert(attribute, value.cast().read()?);
        }
        hipMemPoolAttrReleaseThreshold => state.release_threshold = size()?,
        hipMemPoolAttrReservedMemHigh if size()? == 0 => state.most_reserved = state.used,
        hipMemPoolAttrUsedMemHigh if size()? == 0 => state.most_used = state.used,
        _ => return Err(Error(hipErrorInvalidValue)),
    }
    Ok(())
}

pub fn hipMemPoolGetAccess(
    flags: Ptr<hipMemAccessFlags>,
    pool: hipMemPool_t,
    location: Ptr<hipMemLocation>,
) -> Result {
    let pool = POOLS.get(pool)?;
    let user = device_at(location.read()?).recode(hipErrorInvalidDevice, hipErrorInvalidValue)?;
    let given = pool.state.lock().access.get(&user.number).copied();
    let own = if user == pool.device {
        hipMemAccessFlagsProtReadWrite
    } else {
        hipMemAccessFlagsProtNone
    };
    flags.write(given.unwrap_or(own))
}

pub fn hipMemPoolSetAccess(
    pool: hipMemPool_t,
    list: Ptr<hipMemAccessDesc>,
    count: usize,
) -> Result {
    let pool = POOLS.get(pool)?;
    ensure!(count <= Device::all()?.len(), hipErrorInvalidDevice);
    for &hipMemAccessDesc { location, flags } in list.slice(count)? {
        let user = device_at(location)?;
        let is_possible = match flags {
            hipMemAccessFlagsProtNone => user != pool.device,
            hipMemAccessFlagsProtRead | hipMemAccessFlagsProtReadWrite => {
                user == pool.device || user.ol.can_access(pool.device.ol)?
            }
            _ => return Err(Error(hipErrorInvalidValue)),
        };
        ensure!(is_possible, hipErrorInvalidDevice);
        pool.state.lock().access.insert(user.number, flags);
    }
    Ok(())
}
