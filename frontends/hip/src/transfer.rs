//! Copies and fills of up to three dimensions, and when the host waits for them.
//!
//! The addresses come from HIP's caller, who promises that pageable memory is there.

use std::ops::Range;

use offload_client::{self as ol, Queue, Rows};

use crate::abi::*;
use crate::callback;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::{self, Kind};
use crate::staging::Staging;
use crate::stream::Stream;

/// The widest row, which is what HIP's attribute can hold.
pub const MAX_PITCH: usize = i32::MAX as usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// An `Async` call.
    IfPageable,
    /// A plain call, which does not wait for work that stays in device memory.
    IfHostSees,
    Always,
}

/// One side of a transfer: slices of `rows` rows, which are `pitch` bytes apart.
#[derive(Clone, Copy)]
pub struct Side {
    pub start: Address,
    pub pitch: usize,
    pub rows: usize,
}

impl Side {
    pub fn linear(start: Address) -> Self {
        Self { start, pitch: 0, rows: 1 }
    }

    /// The bytes from the first that an extent touches to its last.
    fn span(self, extent: hipExtent) -> Option<usize> {
        let last_row = (extent.depth - 1).checked_mul(self.rows)?.checked_add(extent.height - 1)?;
        let span = last_row.checked_mul(self.pitch)?.checked_add(extent.width)?;
        self.start.checked_add(span).map(|_| span)
    }
}

pub fn line(width: usize) -> hipExtent {
    hipExtent { width, height: 1, depth: 1 }
}

pub fn is_empty(extent: hipExtent) -> bool {
    extent.width == 0 || extent.height == 0 || extent.depth == 0
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Pageable,
    /// Pinned or registered by way of a device.
    Pinned(&'static Device),
    Managed(&'static Device),
    Device(&'static Device),
}

struct Located {
    side: Side,
    place: Place,
    range: Range<Address>,
    is_known: bool,
}

impl Located {
    fn new(mut side: Side, extent: hipExtent, user: &'static Device) -> Result<Self> {
        let span = side.span(extent).ok_or(Error(hipErrorInvalidValue))?;
        ensure!(
            side.start != 0 && (extent.depth == 1 || side.rows >= extent.height),
            hipErrorInvalidValue
        );
        let range = side.start..side.start + span;
        let Some(block) = memory::find(side.start) else {
            return Ok(Self { side, place: Place::Pageable, range, is_known: false });
        };
        let place = match (block.kind, block.holds(side.start, span)) {
            // A program may register only a part of an array.
            (Kind::Registered { host }, false) if host == block.start => Place::Pageable,
            (_, false) => return Err(Error(hipErrorInvalidValue)),
            (Kind::Registered { .. }, _) => {
                block.on_device(user, side.start)?;
                side.start = block.on_host(side.start).unwrap_or(side.start);
                Place::Pinned(user)
            }
            (Kind::Pinned, _) => Place::Pinned(block.device),
            (Kind::Managed, _) => Place::Managed(block.device),
            (Kind::Device, _) => Place::Device(block.device),
        };
        Ok(Self { side, place, range, is_known: true })
    }

    fn is_on_device(&self) -> bool {
        matches!(self.place, Place::Device(_))
    }

    /// The device that liboffload is to take it for. Managed memory is best copied by its own.
    fn owner(&self, user: &'static Device) -> Option<&'static Device> {
        match self.place {
            Place::Device(device) => Some(device),
            Place::Managed(device) if device == user => Some(device),
            _ => None,
        }
    }

    fn slice(&self, device: ol::Device, index: usize) -> Rows {
        let Side { start, pitch, rows } = self.side;
        Rows { device, start: start + index * rows * pitch, pitch }
    }
}

/// Slices without a gap between them are more rows.
fn flatten(extent: hipExtent, sides: &[Side]) -> hipExtent {
    if sides.iter().all(|side| side.rows == extent.height) {
        return hipExtent { height: extent.height * extent.depth, depth: 1, ..extent };
    }
    extent
}

/// Enqueues work that only `device` can do, in the order of a stream that may be another's.
pub fn submit_on(
    device: &Device,
    stream: &Stream,
    work: impl FnOnce(Queue) -> ol::Result,
) -> Result {
    stream.submit(|queue| queue.by_way_of(device.ol, work))
}

/// Whether the destination and the source are said to be device memory.
pub fn claims(kind: hipMemcpyKind) -> Result<[bool; 2]> {
    match kind {
        hipMemcpyHostToHost | hipMemcpyDefault => Ok([false, false]),
        hipMemcpyHostToDevice => Ok([true, false]),
        hipMemcpyDeviceToHost => Ok([false, true]),
        hipMemcpyDeviceToDevice | hipMemcpyDeviceToDeviceNoCU => Ok([true, true]),
        _ => Err(Error(hipErrorInvalidMemcpyDirection)),
    }
}

pub fn copy(
    sides: [Side; 2],
    extent: hipExtent,
    kind: hipMemcpyKind,
    stream: hipStream_t,
    wait: Wait,
) -> Result {
    let (claims, stream) = (claims(kind)?, Stream::get(stream)?);
    if is_empty(extent) {
        return Ok(());
    }
    let user = stream.device;
    let mut ends = [Located::new(sides[0], extent, user)?, Located::new(sides[1], extent, user)?];
    // As in HIP, addresses decide. The kind only places other libraries' device memory, which
    // liboffload then checks, and only if it is not plainly the wrong way round.
    if !ends.iter().zip(claims).any(|(end, claim)| end.is_on_device() && !claim) {
        for (end, _) in ends.iter_mut().zip(claims).filter(|(end, claim)| *claim && !end.is_known) {
            end.place = Place::Device(user);
        }
    }
    let is_capturing = stream.capture.get().is_some();
    let is_staged = is_capturing && ends[1].place == Place::Pageable;
    let staging = is_staged.then(|| Staging::record(&stream, ends[1].side, extent)).transpose()?;
    if let Some(staging) = &staging {
        ends[1].side = staging.side;
    }
    let [to, from] = &ends;
    let owners = [to.owner(user), from.owner(user)];
    let host = ol::Device::host()?;
    let [target, source] = owners.map(|owner| owner.map_or(host, |device| device.ol));
    let flat = flatten(extent, &[to.side, from.side]);
    let work = |queue: Queue| {
        (0..flat.depth).try_for_each(|index| {
            // SAFETY: see the module. A copy to pageable memory is waited for below.
            unsafe {
                queue.copy(
                    to.slice(target, index),
                    from.slice(source, index),
                    flat.width,
                    flat.height,
                )
            }
        })
    };

    let is_pageable = |end: &Located| end.place == Place::Pageable && !is_capturing;
    let is_pinned = |end: &Located| matches!(end.place, Place::Pinned(_));
    let waits = match wait {
        Wait::IfPageable if ends.iter().all(is_pinned) => !is_capturing,
        Wait::IfPageable => is_pageable(to) || (is_pageable(from) && !to.is_on_device()),
        Wait::IfHostSees => !to.is_on_device() || !from.is_on_device(),
        Wait::Always => true,
    };
    // A pageable source is read at once, and so must not be one that a callback is yet to write, or
    // a kernel by way of a part that is registered.
    let may_change = || callback::any_is_pending() || memory::is_any_known(from.range.clone());
    if is_pageable(from) && (waits || may_change()) {
        stream.catch_up()?;
        return Ok(work(user.ol.immediate())?);
    }
    let worker =
        if owners.contains(&Some(user)) { user } else { owners[0].or(owners[1]).unwrap_or(user) };
    if let Err(Error(code)) = submit_on(worker, &stream, work) {
        // Without the copy, the graph would not keep the memory that its callback uses.
        return staging.map_or(Ok(()), |_| stream.capture.refuse(code)).and(Err(Error(code)));
    }
    if waits { stream.sync() } else { Ok(()) }
}

pub fn fill(
    side: Side,
    extent: hipExtent,
    pattern: &[u8],
    stream: hipStream_t,
    wait: Wait,
) -> Result {
    let stream = Stream::get(stream)?;
    if is_empty(extent) {
        return Ok(());
    }
    let to = Located::new(side, extent, stream.device)?;
    let worker = match to.place {
        Place::Pinned(device) | Place::Managed(device) | Place::Device(device) => device,
        // It may be another library's, and liboffload refuses what is not.
        Place::Pageable => stream.device,
    };
    let flat = flatten(extent, &[side]);
    submit_on(worker, &stream, |queue| {
        (0..flat.depth).map(|index| to.slice(worker.ol, index)).try_for_each(|rows| {
            match flat.height {
                1 => queue.fill(rows.start, pattern, flat.width),
                height => queue.fill_rows(rows, pattern, flat.width, height),
            }
        })
    })?;
    if wait != Wait::IfPageable && !to.is_on_device() { stream.sync() } else { Ok(()) }
}
