//! Copies of one, two and three dimensions, and those of symbols.

use crate::abi::*;
use crate::device::Device;
use crate::error::{Error, Recode, Result};
use crate::registry;
use crate::stream::Stream;
use crate::transfer::{self, MAX_PITCH, Side, Wait};

/// Defines a call and its `Async` form, which differ only in when the host waits.
macro_rules! both_forms {
    ($($plain:ident, $async:ident($($name:ident: $type:ty),*) => $body:ident($($argument:expr),*);)*) => {$(
        pub fn $plain($($name: $type,)* stream: hipStream_t) -> Result {
            $body($($argument,)* stream, Wait::IfHostSees)
        }

        pub fn $async($($name: $type,)* stream: hipStream_t) -> Result {
            $body($($argument,)* stream, Wait::IfPageable)
        }
    )*};
}
pub(super) use both_forms;

both_forms! {
    hipMemcpy, hipMemcpyAsync(dst: Address, src: Address, size: usize, kind: hipMemcpyKind)
        => linear(dst, src, size, kind);
    hipMemcpyHtoD, hipMemcpyHtoDAsync(dst: Address, src: Address, size: usize)
        => linear(dst, src, size, hipMemcpyHostToDevice);
    hipMemcpyDtoH, hipMemcpyDtoHAsync(dst: Address, src: Address, size: usize)
        => linear(dst, src, size, hipMemcpyDeviceToHost);
    hipMemcpyDtoD, hipMemcpyDtoDAsync(dst: Address, src: Address, size: usize)
        => linear(dst, src, size, hipMemcpyDeviceToDevice);
    hipMemcpy2D, hipMemcpy2DAsync(
        dst: Address, dst_pitch: usize, src: Address, src_pitch: usize, width: usize, height: usize,
        kind: hipMemcpyKind
    ) => rectangle([(dst, dst_pitch), (src, src_pitch)], width, height, kind);
    hipMemcpy3D, hipMemcpy3DAsync(copy: Ptr<hipMemcpy3DParms>) => cuboid(copy.read()?);
    hipMemcpyParam2D, hipMemcpyParam2DAsync(copy: Ptr<hip_Memcpy2D>) => described(deepen(copy.read()?));
    hipDrvMemcpy3D, hipDrvMemcpy3DAsync(copy: Ptr<HIP_MEMCPY3D>) => described(copy.read()?);
    hipMemcpyToSymbol, hipMemcpyToSymbolAsync(
        symbol: Address, src: Address, size: usize, offset: usize, kind: hipMemcpyKind
    ) => to_symbol(symbol, src, size, offset, kind);
    hipMemcpyFromSymbol, hipMemcpyFromSymbolAsync(
        dst: Address, symbol: Address, size: usize, offset: usize, kind: hipMemcpyKind
    ) => from_symbol(dst, symbol, size, offset, kind);
}

pub use hipMemcpyParam2D as hipDrvMemcpy2DUnaligned;

fn linear(
    dst: Address,
    src: Address,
    size: usize,
    kind: hipMemcpyKind,
    stream: hipStream_t,
    wait: Wait,
) -> Result {
    transfer::copy([dst, src].map(Side::linear), transfer::line(size), kind, stream, wait)
}

pub fn hipMemcpyWithStream(
    dst: Address,
    src: Address,
    size: usize,
    kind: hipMemcpyKind,
    stream: hipStream_t,
) -> Result {
    linear(dst, src, size, kind, stream, Wait::Always)
}

/// It follows the work of both devices, and the later work of both follows it.
pub fn hipMemcpyPeer(
    dst: Address,
    dst_device: i32,
    src: Address,
    src_device: i32,
    size: usize,
    stream: hipStream_t,
) -> Result {
    for device in [Device::get(dst_device)?, Device::get(src_device)?] {
        Stream::legacy(device)?.sync()?;
    }
    hipMemcpyWithStream(dst, src, size, hipMemcpyDeviceToDevice, stream)
}

pub fn hipMemcpyPeerAsync(
    dst: Address,
    dst_device: i32,
    src: Address,
    src_device: i32,
    size: usize,
    stream: hipStream_t,
) -> Result {
    Device::get(dst_device).and(Device::get(src_device))?;
    hipMemcpyDtoDAsync(dst, src, size, stream)
}

/// The part of some slices that starts at a position.
pub(super) fn side(slices: hipPitchedPtr, at: hipPos, extent: hipExtent) -> Result<Side> {
    let hipPitchedPtr { ptr, pitch, ysize: rows, .. } = slices;
    if transfer::is_empty(extent) {
        return Ok(Side { start: ptr, pitch, rows });
    }
    ensure!(ptr != 0, hipErrorInvalidValue);
    let is_one_row = extent.height == 1 && extent.depth == 1 && at.y == 0 && at.z == 0;
    if pitch != 0 || !is_one_row {
        ensure!(extent.width <= pitch, hipErrorInvalidPitchValue);
        ensure!(pitch < MAX_PITCH && at.x <= pitch - extent.width, hipErrorInvalidValue);
    }
    let has_slices = extent.depth > 1 || at.z > 0;
    ensure!(!has_slices || at.y.saturating_add(extent.height) <= rows, hipErrorInvalidValue);
    let start = || {
        let row = at.z.checked_mul(rows)?.checked_add(at.y)?;
        row.checked_mul(pitch)?.checked_add(at.x)?.checked_add(ptr)
    };
    let start = start().ok_or(Error(hipErrorInvalidValue))?;
    // An offset must not lead into a neighbour, where the copy would pass for sound.
    let stays =
        crate::memory::find(ptr).is_none_or(|block| block.holds(start, 1) || block.is_registered());
    ensure!(stays, hipErrorInvalidValue);
    Ok(Side { start, pitch, rows })
}

pub(super) fn rows(ptr: Address, pitch: usize, extent: hipExtent) -> Result<Side> {
    let slice = hipPitchedPtr { ptr, pitch, xsize: extent.width, ysize: extent.height };
    side(slice, hipPos::default(), extent)
}

fn rectangle(
    [to, from]: [(Address, usize); 2],
    width: usize,
    height: usize,
    kind: hipMemcpyKind,
    stream: hipStream_t,
    wait: Wait,
) -> Result {
    let extent = hipExtent { width, height, depth: 1 };
    let sides = [rows(to.0, to.1, extent)?, rows(from.0, from.1, extent)?];
    transfer::copy(sides, extent, kind, stream, wait)
}

fn cuboid(copy: hipMemcpy3DParms, stream: hipStream_t, wait: Wait) -> Result {
    // No array can have been made.
    ensure!(copy.dstArray == 0 && copy.srcArray == 0, hipErrorInvalidValue);
    let sides = [
        side(copy.dstPtr, copy.dstPos, copy.extent)?,
        side(copy.srcPtr, copy.srcPos, copy.extent)?,
    ];
    transfer::copy(sides, copy.extent, copy.kind, stream, wait)
}

fn deepen(copy: hip_Memcpy2D) -> HIP_MEMCPY3D {
    macro_rules! with_same {
        ($($field:ident),*) => {
            HIP_MEMCPY3D { $($field: copy.$field,)* Depth: 1, ..Default::default() }
        };
    }
    with_same! {
        srcXInBytes, srcY, srcMemoryType, srcHost, srcDevice, srcPitch, WidthInBytes, Height,
        dstXInBytes, dstY, dstMemoryType, dstHost, dstDevice, dstPitch
    }
}

fn described(it: HIP_MEMCPY3D, stream: hipStream_t, wait: Wait) -> Result {
    let slices = |memory_type, host, device, pitch, ysize| {
        // These calls take 0 for rows and slices without gaps.
        let pitch =
            if pitch == 0 && (it.Height > 1 || it.Depth > 1) { it.WidthInBytes } else { pitch };
        let ysize = if ysize == 0 { it.Height } else { ysize };
        let ptr = match memory_type {
            hipMemoryTypeHost => host,
            hipMemoryTypeDevice | hipMemoryTypeManaged | hipMemoryTypeUnified => device,
            _ => return Err(Error(hipErrorInvalidValue)),
        };
        Ok(hipPitchedPtr { ptr, pitch, xsize: it.WidthInBytes, ysize })
    };
    let copy = hipMemcpy3DParms {
        srcPos: hipPos { x: it.srcXInBytes, y: it.srcY, z: it.srcZ },
        srcPtr: slices(it.srcMemoryType, it.srcHost, it.srcDevice, it.srcPitch, it.srcHeight)?,
        dstPos: hipPos { x: it.dstXInBytes, y: it.dstY, z: it.dstZ },
        dstPtr: slices(it.dstMemoryType, it.dstHost, it.dstDevice, it.dstPitch, it.dstHeight)?,
        extent: hipExtent { width: it.WidthInBytes, height: it.Height, depth: it.Depth },
        kind: match (it.srcMemoryType, it.dstMemoryType) {
            (hipMemoryTypeDevice, hipMemoryTypeDevice) => hipMemcpyDeviceToDevice,
            (hipMemoryTypeDevice, _) => hipMemcpyDeviceToHost,
            (_, hipMemoryTypeDevice) => hipMemcpyHostToDevice,
            _ => hipMemcpyDefault,
        },
        ..Default::default()
    };
    cuboid(copy, stream, wait).recode(hipErrorInvalidPitchValue, hipErrorInvalidValue)
}

pub fn hipGetSymbolAddress(pointer: Ptr<Address>, symbol: Address) -> Result {
    pointer.write(registry::variable(Device::current()?, symbol)?.start)
}

pub fn hipGetSymbolSize(size: Ptr<usize>, symbol: Address) -> Result {
    size.write(registry::variable(Device::current()?, symbol)?.len())
}

fn part_of(symbol: Address, offset: usize, size: usize) -> Result<Address> {
    let variable = registry::variable(Device::current()?, symbol)?;
    ensure!(offset.saturating_add(size) <= variable.len(), hipErrorInvalidValue);
    Ok(variable.start + offset)
}

fn to_symbol(
    symbol: Address,
    src: Address,
    size: usize,
    offset: usize,
    kind: hipMemcpyKind,
    stream: hipStream_t,
    wait: Wait,
) -> Result {
    let dst = part_of(symbol, offset, size)?;
    ensure!(kind == hipMemcpyDefault || transfer::claims(kind)?[0], hipErrorInvalidMemcpyDirection);
    linear(dst, src, size, kind, stream, wait)
}

fn from_symbol(
    dst: Address,
    symbol: Address,
    size: usize,
    offset: usize,
    kind: hipMemcpyKind,
    stream: hipStream_t,
    wait: Wait,
) -> Result {
    let src = part_of(symbol, offset, size)?;
    ensure!(kind == hipMemcpyDefault || transfer::claims(kind)?[1], hipErrorInvalidMemcpyDirection);
    linear(dst, src, size, kind, stream, wait)
}
