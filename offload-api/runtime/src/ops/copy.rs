//! Checking a copy.

use std::sync::Arc;

use offload_plugin_sdk::{Extent, Result, ensure};
use smallvec::SmallVec;

use super::end::{Argument, End};
use super::staging::{self, Snapshot};
use super::{Op, transfer};
use crate::device::Device;
use crate::memory::Memory;
use crate::queue::{Queue, Scheduler};

pub struct Copy<'a> {
    /// The device whose queue does it.
    pub(super) executor: &'a Arc<Device>,
    /// Destinations and sources, cut so that each is of one kind throughout.
    parts: SmallVec<[[End; 2]; 1]>,
}

/// `queue` is the device of the queue, if there is one. An empty copy gives nothing.
///
/// # Safety
/// Memory that neither the runtime nor a driver knows is valid for the rectangle: a source until
/// the operation has been enqueued, and a destination until it has finished.
#[inline]
pub unsafe fn check<'a>(
    memory: &Memory,
    queue: Option<&'a Arc<Device>>,
    [to, from]: [Argument<'a>; 2],
    extent: Extent,
) -> Result<Option<Op<'a>>> {
    let (to_device, from_device) = (to.device, from.device);
    let executor = match queue {
        Some(device) => device,
        None if from_device.is_placeholder() => to_device,
        // One that has a timeline can stage the other's memory without a host step.
        None if to_device.is_placeholder() || to_device.traits().memory_is_host_memory => {
            from_device
        }
        None => to_device,
    };
    ensure!(
        executor.handle == to_device.handle
            || executor.handle == from_device.handle
            || to_device.is_placeholder() && from_device.is_placeholder(),
        INVALID_DEVICE,
        "the queue belongs to {executor}, but the copy is from {from_device} to {to_device}"
    );
    if extent.width == 0 || extent.height == 0 {
        return Ok(None);
    }

    // SAFETY: the caller's promise is the same.
    let resolve = |end: Argument<'_>| unsafe { end.resolve(memory, extent, executor) };
    let ((to, to_pins), (from, from_pins)) = (resolve(to)?, resolve(from)?);
    to.ensure_writable()?;
    let mut parts = SmallVec::new();
    if to_pins.is_empty() && from_pins.is_empty() {
        parts.push([to, from]);
    } else {
        for (outer, to) in to.cut_at(&to_pins) {
            let inner = from.window(outer).cut_at(&from_pins).into_iter();
            parts.extend(inner.map(|(inner, from)| [to.window(inner), from]));
        }
    }
    Ok(Some(Op::Copy(Copy { executor, parts })))
}

impl Copy<'_> {
    pub(super) fn parts(&self) -> &[[End; 2]] {
        &self.parts
    }

    #[inline]
    pub(super) fn enqueue(&self, queue: &Arc<Queue>, memory: &Memory) -> Result<()> {
        if self.parts.len() > 1 {
            // A refused copy must leave none of its parts behind.
            self.parts.iter().try_for_each(|[to, from]| transfer::check(queue, to, from))?;
        }
        let pageable = self.parts.iter().map(|[_, from]| from).filter(|it| it.is_pageable());
        if !queue.is_private() {
            pageable.clone().try_for_each(|from| memory.arrivals.wait_for(from.rows))?;
        }
        // A route may wait for the queue before it reads, and a callback may write meanwhile.
        let mut snapshots = match queue.awaits_callback() {
            true => pageable.map(|from| Snapshot::of(&queue.scheduler, from.rows)).collect(),
            false => Ok(Vec::new()),
        }?
        .into_iter();
        self.parts.iter().try_for_each(|[to, from]| {
            let written = match from.is_pageable().then(|| snapshots.next()).flatten() {
                Some(bytes) => {
                    bytes.lend(|from| transfer::enqueue(queue, to, &End::pageable(from)))
                }
                None => transfer::enqueue(queue, to, from),
            }?;
            if let Some(ticket) =
                written.filter(|_| to.may_pass_for_pageable() && !queue.is_private())
            {
                memory.arrivals.note(queue, ticket, to.rows);
            }
            Ok(())
        })
    }

    pub(super) fn run_on_host(&self, scheduler: &Scheduler) -> Result<()> {
        self.parts.iter().try_for_each(|[to, from]| staging::on_host(scheduler, to.rows, from.rows))
    }
}
