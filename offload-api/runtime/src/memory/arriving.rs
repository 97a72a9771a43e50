//! Pageable memory that a queued copy has yet to write.
//!
//! A pageable source is read when its copy is enqueued. A program that downloads into a buffer and
//! then uploads it would send the old bytes, except on CUDA, whose downloads are complete on return.
//! So such an upload waits for the downloads that share a byte with it.
//!
//! # Threading
//! The lock is a leaf.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use offload_plugin_sdk::{Address, Result};

use crate::base::lock::Mutex;
use crate::base::rows::Rows;
use crate::queue::{Point, Queue, Ticket};

/// Finished downloads are swept out whenever the map has doubled, from this size on.
const MIN_SWEPT: usize = 64;

/// The bits of the span's length and its start, so that a search need look back only so far. The
/// rest tells rectangles and queues apart, so a repeated download takes the place of the last.
type Key = (u32, Address, [usize; 4]);

#[derive(Default)]
struct Arriving {
    downloads: BTreeMap<Key, (Rows, Weak<Queue>, Ticket)>,
    sweep_at: usize,
}

#[derive(Default)]
pub struct Arrivals {
    arriving: Mutex<Arriving>,
    /// A bit for each length that has occurred. It spares programs that use only CUDA the lock.
    lengths: AtomicU64,
}

impl Arrivals {
    /// The work on `queue` with this ticket writes `rows`.
    pub fn note(&self, queue: &Arc<Queue>, ticket: Ticket, rows: Rows) {
        let (span, extent) = (rows.span(), rows.extent());
        let identity = [rows.region().pitch, extent.width, extent.height, Arc::as_ptr(queue) as _];
        let key = (span.len().ilog2(), span.start, identity);
        self.lengths.fetch_or(1 << key.0, Ordering::Relaxed);
        // Dropping a queue takes other locks, so those looked at are let go of afterwards.
        let (mut seen, mut arriving) = (Vec::new(), self.arriving.lock());
        let last = arriving.downloads.entry(key).or_insert((rows, Arc::downgrade(queue), ticket));
        last.2 = last.2.max(ticket);
        if arriving.downloads.len() >= arriving.sweep_at.max(MIN_SWEPT) {
            arriving.downloads.retain(|_, (_, queue, ticket)| {
                queue.upgrade().is_some_and(|queue| !seen.push_mut(queue).has_completed(*ticket))
            });
            arriving.sweep_at = 2 * arriving.downloads.len();
        }
        drop(arriving);
    }

    /// Waits for the downloads into `rows`.
    #[inline]
    pub fn wait_for(&self, rows: Rows) -> Result<()> {
        let lengths @ 1.. = self.lengths.load(Ordering::Relaxed) else { return Ok(()) };
        let (span, arriving) = (rows.span(), self.arriving.lock());
        let near = (0..u64::BITS).filter(|bits| lengths >> bits & 1 == 1).flat_map(|bits| {
            let earliest = span.start.saturating_sub(2 << bits);
            arriving.downloads.range((bits, earliest, [0; 4])..(bits, span.end, [0; 4]))
        });
        let overlapping = near.filter(|(_, (written, ..))| written.overlaps(rows));
        let points: Vec<_> = overlapping
            .filter_map(|(_, &(_, ref queue, ticket))| {
                Some(Point { queue: queue.upgrade()?, ticket })
            })
            .collect();
        drop(arriving);
        points.iter().try_for_each(Point::wait_until_over)
    }
}
