//! Copies and memsets, and when they make the caller wait.

use super::{LEGACY_STREAM, current_stream};
use crate::capture::Work;
use crate::dispatch::entry_points;
use crate::locks::{self, Stops};
use crate::memory::{self, Region};
use crate::objects::{Handle, OBJECTS};
use crate::status::{Result, Status, require, require_valid};
use crate::{capture, context, hardware};
use std::sync::Arc;

/// A larger upload from pageable memory waits for its stream.
const STAGING_BYTES: usize = 1 << 20;

/// The values of `CUmemorytype`.
const HOST: u32 = 1;
const DEVICE: u32 = 2;
const UNIFIED: u32 = 4;

/// The fields that `CUDA_MEMCPY2D` has for its source and again for its destination.
#[repr(C)]
struct Side2D {
    x: usize,
    y: usize,
    memory_type: u32,
    host: u64,
    device: u64,
    array: Handle,
    pitch: usize,
}

#[repr(C)]
struct Copy2D {
    source: Side2D,
    destination: Side2D,
    width: usize,
    height: usize,
}

/// The same for `CUDA_MEMCPY3D`.
#[repr(C)]
struct Side3D {
    offset: [usize; 3],
    level: usize,
    memory_type: u32,
    host: u64,
    device: u64,
    array: Handle,
    reserved: usize,
    pitch: usize,
    height: usize,
}

#[repr(C)]
pub(super) struct Copy3D {
    source: Side3D,
    destination: Side3D,
    size: [usize; 3],
}

#[repr(C)]
pub(super) struct MemsetNode {
    address: u64,
    pitch: usize,
    value: u32,
    value_bytes: u32,
    width: usize,
    height: usize,
}

/// Rows of bytes whose bounds are checked, unless they are pageable and so the caller's to vouch
/// for.
struct Rows {
    region: Option<Arc<Region>>,
    start: usize,
    pitch: usize,
    width: usize,
    height: usize,
}

impl Rows {
    fn new(
        address: u64,
        memory_type: u32,
        pitch: usize,
        width: usize,
        height: usize,
    ) -> Result<Self> {
        let span = pitch
            .checked_mul(height - 1)
            .and_then(|rows| rows.checked_add(width))
            .ok_or(Status::INVALID_VALUE)?;
        require_valid(height == 1 || pitch >= width)?;
        let region = memory::find(address);
        let start = match (&region, memory_type) {
            (Some(region), HOST) if region.is_hidden_from_host() => None,
            (Some(region), HOST | DEVICE | UNIFIED) => {
                region.backing(address, span).map(|backing| backing as usize)
            }
            (None, HOST | UNIFIED) if address != 0 => Some(address as usize),
            _ => None,
        };
        Ok(Self { region, start: start.ok_or(Status::INVALID_VALUE)?, pitch, width, height })
    }

    fn of_side(side: &Side2D, width: usize, height: usize) -> Result<Self> {
        require_valid(
            side.pitch <= hardware::MAX_PITCH
                && (height == 1 || side.x.saturating_add(width) <= side.pitch),
        )?;
        let base = if side.memory_type == HOST { side.host } else { side.device };
        let address =
            base.wrapping_add(side.y.wrapping_mul(side.pitch).wrapping_add(side.x) as u64);
        Self::new(address, side.memory_type, side.pitch, width, height)
    }

    fn is_host_memory(&self) -> bool {
        self.region.as_ref().is_none_or(|region| region.is_pinned())
    }

    fn pointers(&self) -> impl Iterator<Item = *mut u8> {
        (0..self.height).map(|row| (self.start + row * self.pitch) as *mut u8)
    }

    /// Copies the rows from where `sources` says that they are.
    ///
    /// # Safety
    /// Each source holds a row, and pageable rows are still the caller's.
    unsafe fn write(&self, sources: impl Iterator<Item = *const u8>) {
        for (row, source) in self.pointers().zip(sources) {
            // SAFETY: the row is within a region that `self` keeps alive, or vouched for.
            unsafe { row.copy_from(source, self.width) };
        }
    }
}

fn repeatable_copy(destination: Rows, source: Rows) -> impl Fn() -> Result + Send + Sync {
    move || {
        // SAFETY: both have the same shape. Whoever launches the graph vouches for pageable rows.
        unsafe { destination.write(source.pointers().map(<*mut u8>::cast_const)) };
        Ok(())
    }
}

/// Only one slice is modelled.
pub(super) fn copy_node(&Copy3D { ref source, ref destination, size }: &Copy3D) -> Result<Work> {
    let [width, height, depth] = size;
    require_valid(width > 0 && height > 0 && depth == 1)?;
    let [destination, source] = [destination, source].map(|side| {
        let Side3D { offset: [x, y, z], memory_type, host, device, array, pitch, .. } = *side;
        require(z == 0, Status::NOT_SUPPORTED)?;
        Rows::of_side(&Side2D { x, y, memory_type, host, device, array, pitch }, width, height)
    });
    Ok(Arc::new(repeatable_copy(destination?, source?)))
}

pub(super) fn memset_node(node: &MemsetNode) -> Result<Work> {
    let MemsetNode { address, pitch, value, value_bytes, width, height } = *node;
    require_valid(width > 0 && height > 0)?;
    Ok(match value_bytes {
        1 => Arc::new(repeatable_set(address, pitch, value as u8, width, height)?),
        2 => Arc::new(repeatable_set(address, pitch, value as u16, width, height)?),
        4 => Arc::new(repeatable_set(address, pitch, value, width, height)?),
        _ => return Err(Status::INVALID_VALUE),
    })
}

fn copy_rows(destination: Rows, source: Rows, stream: Handle, must_wait: bool) -> Result {
    let stream = current_stream(stream)?;
    require_valid(!destination.region.as_ref().is_some_and(|region| region.is_read_only()))?;
    if capture::state_of(&stream).is_some() {
        return capture::submit(&stream, repeatable_copy(destination, source)).map(drop);
    }
    let (width, is_upload) =
        (source.width, source.region.is_none() && !destination.is_host_memory());
    if is_upload && !must_wait && width * source.height <= STAGING_BYTES {
        // SAFETY: the caller vouches for pageable memory during the call.
        let staged = source
            .pointers()
            .map(|row| unsafe { std::slice::from_raw_parts(row, width) })
            .collect::<Vec<_>>()
            .concat();
        let upload = move || {
            // SAFETY: each chunk is a row, and the destination is a region.
            unsafe { destination.write(staged.chunks(width).map(<[u8]>::as_ptr)) };
            Ok(())
        };
        return stream.enqueue(upload).map(drop);
    }
    let must_wait = must_wait || source.region.is_none() || destination.region.is_none();
    // A fault ends the wait early, so the lock lets the caller withdraw its pageable memory from
    // the stream.
    let rows = Arc::new(parking_lot::Mutex::new(Some((destination, source))));
    let queued_rows = rows.clone();
    let mark = stream.enqueue(move || {
        let mut rows = queued_rows.lock();
        if let Some((destination, source)) = rows.take() {
            // SAFETY: both have the same shape, and a caller with pageable rows is still waiting.
            unsafe { destination.write(source.pointers().map(<*mut u8>::cast_const)) };
        }
        Ok(())
    })?;
    if !must_wait {
        return Ok(());
    }
    locks::while_stopping(stream.owner.device, Stops::Creating, || mark.wait())
        .inspect_err(|_| *rows.lock() = None)
}

/// Each end is an address and its memory type. Without a stream the copy is synchronous.
fn copy(
    destination: (u64, u32),
    source: (u64, u32),
    size: usize,
    stream: Option<Handle>,
) -> Result {
    let handle = stream.unwrap_or(LEGACY_STREAM);
    current_stream(handle)?;
    if size == 0 {
        return Ok(());
    }
    let [destination, source] =
        [destination, source].map(|(address, ty)| Rows::new(address, ty, size, size, 1));
    let (destination, source) = (destination?, source?);
    let must_wait = match stream {
        Some(_) => destination.is_host_memory() && source.is_host_memory(),
        None => destination.is_host_memory() || source.is_host_memory(),
    };
    copy_rows(destination, source, handle, must_wait)
}

/// `width` counts values.
fn set<T: Copy + Send + Sync + 'static>(
    address: u64,
    pitch: usize,
    value: T,
    width: usize,
    height: usize,
    stream: Handle,
) -> Result {
    let stream = current_stream(stream)?;
    if width == 0 || height == 0 {
        return Ok(());
    }
    capture::submit(&stream, repeatable_set(address, pitch, value, width, height)?).map(drop)
}

fn repeatable_set<T: Copy + Send + Sync + 'static>(
    address: u64,
    pitch: usize,
    value: T,
    width: usize,
    height: usize,
) -> Result<impl Fn() -> Result + Send + Sync> {
    let (context, size) = (context::current()?, size_of::<T>());
    require_valid(
        (address as usize).is_multiple_of(size) && (height == 1 || pitch.is_multiple_of(size)),
    )?;
    let rows = Rows::new(address, DEVICE, pitch, width.saturating_mul(size), height)?;
    require_valid(
        rows.region
            .as_ref()
            .is_some_and(|region| context.reaches(region) && !region.is_read_only()),
    )?;
    Ok(move || {
        for row in rows.pointers() {
            // SAFETY: the rows are aligned, and within a region that they keep alive.
            unsafe { std::slice::from_raw_parts_mut(row.cast::<T>(), width) }.fill(value);
        }
        Ok(())
    })
}

entry_points! { NoFault:
    fn cuMemcpyAsync(to: u64, from: u64, size: usize, stream: Handle) {
        copy((to, UNIFIED), (from, UNIFIED), size, Some(stream))
    }

    fn cuMemcpyHtoDAsync_v2(to: u64, from: u64, size: usize, stream: Handle) {
        copy((to, DEVICE), (from, HOST), size, Some(stream))
    }

    fn cuMemcpyDtoHAsync_v2(to: u64, from: u64, size: usize, stream: Handle) {
        copy((to, HOST), (from, DEVICE), size, Some(stream))
    }

    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, size: usize, stream: Handle) {
        copy((to, DEVICE), (from, DEVICE), size, Some(stream))
    }

    fn cuMemcpyPeerAsync(
        to: u64,
        to_context: Handle,
        from: u64,
        from_context: Handle,
        size: usize,
        stream: Handle,
    ) {
        let are_known = [to_context, from_context]
            .iter()
            .all(|context| OBJECTS.lock().contexts.contains_key(context));
        require(are_known, Status::INVALID_CONTEXT)?;
        copy((to, DEVICE), (from, DEVICE), size, Some(stream))
    }

    fn cuMemcpy(to: u64, from: u64, size: usize) {
        copy((to, UNIFIED), (from, UNIFIED), size, None)
    }

    fn cuMemcpyHtoD_v2(to: u64, from: u64, size: usize) {
        copy((to, DEVICE), (from, HOST), size, None)
    }

    fn cuMemcpyDtoH_v2(to: u64, from: u64, size: usize) {
        copy((to, HOST), (from, DEVICE), size, None)
    }

    fn cuMemcpyDtoD_v2(to: u64, from: u64, size: usize) {
        copy((to, DEVICE), (from, DEVICE), size, None)
    }

    fn cuMemcpy2DAsync_v2(copy: Option<&Copy2D>, stream: Handle) {
        let &Copy2D { ref source, ref destination, width, height } =
            copy.ok_or(Status::INVALID_VALUE)?;
        if width == 0 || height == 0 {
            return current_stream(stream).map(drop);
        }
        copy_rows(
            Rows::of_side(destination, width, height)?,
            Rows::of_side(source, width, height)?,
            stream,
            false,
        )
    }

    fn cuMemsetD8Async(address: u64, value: u8, count: usize, stream: Handle) {
        set(address, 0, value, count, 1, stream)
    }

    fn cuMemsetD16Async(address: u64, value: u16, count: usize, stream: Handle) {
        set(address, 0, value, count, 1, stream)
    }

    fn cuMemsetD32Async(address: u64, value: u32, count: usize, stream: Handle) {
        set(address, 0, value, count, 1, stream)
    }

    fn cuMemsetD2D8Async(
        address: u64,
        pitch: usize,
        value: u8,
        width: usize,
        height: usize,
        stream: Handle,
    ) {
        set(address, pitch, value, width, height, stream)
    }

    fn cuMemsetD2D16Async(
        address: u64,
        pitch: usize,
        value: u16,
        width: usize,
        height: usize,
        stream: Handle,
    ) {
        set(address, pitch, value, width, height, stream)
    }

    fn cuMemsetD2D32Async(
        address: u64,
        pitch: usize,
        value: u32,
        width: usize,
        height: usize,
        stream: Handle,
    ) {
        set(address, pitch, value, width, height, stream)
    }
}
