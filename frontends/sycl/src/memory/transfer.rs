//! Copies and fills that are given only addresses, which may be any device's or the host's.

use crate::Address;
use crate::adapter::Vendor;
use crate::command::Size;
use crate::ol::{self, AllocType, Errc, Rows};

/// Slices of rows.
#[derive(Clone, Copy)]
pub struct Block {
    pub start: Address,
    /// The device whose memory it is, if that is known already.
    pub owner: Option<ol::Device>,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

/// The device that an end has to be named with, if the runtime has allocated it.
fn side_of(address: Address, host: ol::Device) -> Option<ol::Device> {
    let (device, kind) = ol::owner(address).ok()?;
    Some(if kind == AllocType::DEVICE { device } else { host })
}

/// A pageable destination is complete on return, as with the vendors' runtimes.
///
/// # Safety
/// Memory that no driver knows is valid until the copy has finished.
pub unsafe fn copy(queue: ol::Queue, to: Block, from: Block, size: Size) -> ol::Result {
    if size.contains(&0) {
        return Ok(());
    }
    // SAFETY: the caller's promise is the same.
    unsafe { enqueue_copy(queue, to, from, size) }?;
    // On NVIDIA's GPUs the runtime sees to that.
    let may_lag = Vendor::get() == Vendor::Amd && to.owner.is_none();
    if may_lag && ol::owner(to.start).is_err() && !queue.device.reaches(to.start, size[0])? {
        queue.sync()?;
    }
    Ok(())
}

/// # Safety
/// As for [`copy`].
unsafe fn enqueue_copy(queue: ol::Queue, to: Block, from: Block, size: Size) -> ol::Result {
    let [width, height, depth] = size;
    let has_gaps =
        [to, from].iter().any(|it| it.row_pitch.checked_mul(height) != Some(it.slice_pitch));
    let (height, depth) = if has_gaps { (height, depth) } else { (height * depth, 1) };
    let host = ol::Device::host()?;
    let attempt = |target, source| {
        let worker = match [target, source] {
            ends if ends.contains(&queue.device) => queue.device,
            ends => ends.into_iter().find(|&end| end != host).unwrap_or(queue.device),
        };
        queue.by_way_of(worker, |queue| {
            (0..depth).try_for_each(|slice| {
                let rows = |device, Block { start, row_pitch, slice_pitch, .. }| Rows {
                    device,
                    start: start + slice * slice_pitch,
                    pitch: row_pitch,
                };
                // SAFETY: the caller's promise is the same.
                unsafe { queue.copy(rows(target, to), rows(source, from), width, height) }
            })
        })
    };
    // Other memory is mostly pageable. The runtime refuses that guess for what another
    // library has allocated.
    let [target, source] = [to, from].map(|end| end.owner.or_else(|| side_of(end.start, host)));
    let guess = |for_to, for_from| attempt(target.unwrap_or(for_to), source.unwrap_or(for_from));
    let is_wrong =
        |outcome: &ol::Result| outcome.is_err_and(|it| it.code == Errc::INVALID_ARGUMENT);
    let (first, own) = (guess(host, host), queue.device);
    if !is_wrong(&first) {
        return first;
    }
    let others = [(own, host), (host, own), (own, own)].into_iter();
    others.map(|(to, from)| guess(to, from)).find(|outcome| !is_wrong(outcome)).unwrap_or(first)
}

pub fn fill(queue: ol::Queue, to: Block, pattern: &[u8], size: usize) -> ol::Result {
    if size == 0 {
        return Ok(());
    }
    // Only its own device can fill device memory.
    match queue.fill(to.start, pattern, size) {
        Err(error) if error.code == Errc::INVALID_DEVICE => {
            let (owner, _) = ol::owner(to.start).map_err(|_| error)?;
            queue.by_way_of(owner, |queue| queue.fill(to.start, pattern, size))
        }
        outcome => outcome,
    }
}
