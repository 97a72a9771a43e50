//! Carrying a copy out along its route.

use std::sync::Arc;

use offload_plugin_sdk::{Extent, Result};

use super::end::End;
use super::route::{Carrier, Path, Route, Side, route};
use super::staging::{self, Snapshot};
use crate::base::rows::Rows;
use crate::queue::{Command, Deferral, Needs, Point, Queue, Scheduler, Ticket};

/// Refuses what [`enqueue`] would refuse as the queue is now.
pub fn check(queue: &Queue, to: &End, from: &End) -> Result<()> {
    let [(to_side, to), (from_side, from)] = [to, from].map(|end| end.seen_from(&queue.device));
    open_route(queue, [to_side, from_side], to.paired_with(from)[0].extent()).map(drop)
}

/// The way that a copy would take on the queue, and its ends as that queue's stream names them.
pub fn path(queue: &Queue, to: &End, from: &End) -> (Path, [Rows; 2]) {
    let [(to_side, to), (from_side, from)] = [to, from].map(|end| end.seen_from(&queue.device));
    (route(to_side, from_side, to.extent(), carrier(queue)).path, [to, from])
}

#[inline]
fn carrier(queue: &Queue) -> Carrier<'_> {
    let (traits, is_private) = (queue.device.traits(), queue.is_private());
    Carrier { traits, is_synchronous: queue.is_synchronous(), is_private }
}

#[inline]
fn open_route(queue: &Queue, [to, from]: [Side; 2], extent: Extent) -> Result<Route> {
    let route = route(to, from, extent, carrier(queue));
    queue.device.ensure_alive()?;
    if route.path != Path::Stream {
        queue.ensure_not_captured("make a copy that the host has a part in")?;
    }
    if route.waits {
        queue.ensure_later_work_waitable()?;
    }
    Ok(route)
}

/// Enqueues a copy between two ends that are each of one kind. If the destination is not
/// complete yet, it gives the ticket that completes it.
#[inline]
pub fn enqueue(queue: &Arc<Queue>, to_end: &End, from_end: &End) -> Result<Option<Ticket>> {
    let [(to_side, to), (from_side, from)] =
        [to_end, from_end].map(|end| end.seen_from(&queue.device));
    let [packed_to, packed_from] = to.paired_with(from);
    let Route { path, waits } = open_route(queue, [to_side, from_side], packed_to.extent())?;
    let sets_aside = from_end.is_pageable() && !waits;
    let ticket = match path {
        Path::CallerIfIdle if queue.run_if_idle(&Command::Copy(to, from)).is_some() => {
            return Ok(None);
        }
        Path::CallerIfIdle if sets_aside => queue
            .enqueue(Command::Upload(to, Snapshot::of(&queue.scheduler, from)?.bytes.into()))?,
        Path::CallerIfIdle | Path::Stream if waits => queue.defer(Command::Copy(to, from), true)?,
        Path::CallerIfIdle | Path::Stream => queue.enqueue(Command::Copy(to, from))?,
        Path::Inline => {
            packed_from.read(|bytes| queue.enqueue(Command::Upload(packed_to, bytes.into())))?
        }
        Path::StagedUpload => {
            return staging::upload(queue, packed_to, packed_from, waits).map(|()| None);
        }
        Path::StagedDownload => return staging::download(queue, packed_to, packed_from, waits),
        Path::Bounced => {
            let is_upload = to_side == Side::Device;
            let bounced = staging::bounce(
                queue,
                if is_upload { to } else { from },
                is_upload,
                |chunk, pinned| match (is_upload, End::pageable(pinned)) {
                    (true, pinned) => on_host(queue, &pinned, &from_end.window(chunk), None, false),
                    (false, pinned) => on_host(queue, &to_end.window(chunk), &pinned, None, false),
                },
            );
            return bounced.map(|()| None);
        }
        Path::HostStep => {
            let snapshot = sets_aside.then(|| Snapshot::of(&queue.scheduler, from)).transpose()?;
            on_host(queue, to_end, from_end, snapshot, waits)?
        }
    };
    if !waits {
        return Ok(Some(ticket));
    }
    // Even if the device is lost, the work must be over before the caller gets its memory back.
    Point { queue: queue.clone(), ticket }.outlast();
    queue.device.ensure_alive().map(|()| None)
}

/// Adds a host step that copies, from the snapshot if there is one.
fn on_host(
    queue: &Arc<Queue>,
    to: &End,
    from: &End,
    snapshot: Option<Snapshot>,
    is_awaited: bool,
) -> Result<Ticket> {
    let (needs, copy) = host_copy(&queue.scheduler, to, from);
    let payload = snapshot.as_ref().map_or(0, |snapshot| snapshot.bytes.len());
    queue.enqueue_on_host(Deferral { needs, payload, is_awaited }, move || copy(snapshot))
}

/// What such a step needs, and its work. At most one end is hidden.
pub fn host_copy(
    scheduler: &Arc<Scheduler>,
    to: &End,
    from: &End,
) -> (Needs, impl Fn(Option<Snapshot>) -> Result<()> + Send + Sync + use<>) {
    let device = to.hidden_on().or(from.hidden_on()).cloned();
    let needs = device.clone().map_or(Needs::Nothing, Needs::Device);
    let (to, from, scheduler) = (to.detached(), from.detached(), scheduler.clone());
    let copy = move |from: &End| match &device {
        Some(device) => scheduler.run_privately(device, |own| enqueue(own, &to, from).map(drop)),
        None => staging::on_host(&scheduler, to.rows, from.rows),
    };
    (needs, move |snapshot: Option<Snapshot>| match snapshot {
        Some(snapshot) => snapshot.lend(|rows| copy(&End::pageable(rows))),
        None => copy(&from),
    })
}
