//! Carrying a copy out along its route.

use std::sync::Arc;

use offload_plugin_sdk::{Result, Space};

use super::end::End;
use super::route::{Carrier, Path, Route, route};
use super::staging;
use crate::base::rows::{Rows, Window};
use crate::device::Device;
use crate::queue::{Command, Point, Queue, Scheduler};

/// How much passes through the host at a time between devices that cannot reach each other.
const BOUNCE_BYTES: usize = 32 << 20;

/// Enqueues a copy between two ends that are each of one kind, and tells which way it went.
#[inline]
pub fn enqueue(queue: &Arc<Queue>, to_end: &End, from_end: &End) -> Result<Route> {
    let [(to_side, to), (from_side, from)] =
        [to_end, from_end].map(|end| end.seen_from(&queue.device));
    let [to, from] = to.paired_with(from);
    let (traits, is_private) = (queue.device.traits(), queue.is_private());
    let carrier = Carrier { traits, is_synchronous: queue.is_synchronous(), is_private };
    let route @ Route { path, waits } = route(to_side, from_side, to.extent(), carrier);
    queue.device.ensure_alive()?;
    if waits {
        queue.ensure_later_work_waitable()?;
    }
    let sets_aside = from_end.is_pageable() && !waits;
    let snapshot = |rows| staging::snapshot(&queue.scheduler, rows);
    let ticket = match path {
        Path::CallerIfIdle if queue.run_if_idle(&Command::Copy(to, from)).is_some() => None,
        Path::CallerIfIdle if sets_aside => {
            Some(queue.enqueue(Command::Upload(to, snapshot(from)?.into()))?)
        }
        Path::CallerIfIdle | Path::Stream => Some(queue.enqueue(Command::Copy(to, from))?),
        Path::Inline => Some(from.read(|bytes| queue.enqueue(Command::Upload(to, bytes.into())))?),
        Path::StagedUpload => staging::upload(queue, to, from, waits).map(|()| None)?,
        Path::StagedDownload => staging::download(queue, to, from, waits).map(|()| None)?,
        Path::HostStep => {
            let bytes = sets_aside.then(|| snapshot(from_end.rows)).transpose()?;
            let (to, mut from) = (to_end.detached(), from_end.detached());
            let scheduler = queue.scheduler.clone();
            Some(queue.enqueue_on_host(bytes.as_ref().map_or(0, Vec::len), move || {
                if let Some(start) = bytes.as_ref().map(|bytes| bytes.as_ptr()) {
                    // SAFETY: the step owns the bytes, and the copy ends within it.
                    from.rows =
                        unsafe { Rows::packed(start as _, Space::Pageable, to.rows.extent()) };
                }
                copy_now(&scheduler, &to, &from)
            })?)
        }
    };
    if let Some(ticket) = ticket.filter(|_| waits) {
        // Even if the device is lost, the work must be over before the caller gets its memory back.
        Point { queue: queue.clone(), ticket }.wait_until_over()?;
        queue.device.ensure_alive()?;
    }
    Ok(route)
}

/// Copies between detached ends, and waits.
fn copy_now(scheduler: &Arc<Scheduler>, to: &End, from: &End) -> Result<()> {
    let through = |device: &Arc<Device>, to: &End, from: &End| {
        scheduler.run_privately(device, |queue| enqueue(queue, to, from).map(drop))
    };
    match (to.hidden_on(), from.hidden_on()) {
        (None, None) => staging::on_host(scheduler, to.rows, from.rows),
        (Some(to_device), Some(from_device)) if !to_device.reaches(from_device) => {
            let extent = to.rows.extent();
            let mut bytes = vec![0u8; extent.bytes().min(BOUNCE_BYTES)];
            (0..).map_while(|at| Window::chunk(extent, BOUNCE_BYTES, at)).try_for_each(|chunk| {
                // SAFETY: a chunk fits the buffer, and both copies end before the next begins.
                let rows =
                    unsafe { Rows::packed(bytes.as_mut_ptr() as _, Space::Pageable, chunk.extent) };
                through(from_device, &End::pageable(rows), &from.window(chunk))?;
                through(to_device, &to.window(chunk), &End::pageable(rows))
            })
        }
        (Some(device), _) | (_, Some(device)) => through(device, to, from),
    }
}
