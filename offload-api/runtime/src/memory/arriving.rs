//! Pageable memory that a queued copy has yet to write.
//!
//! A pageable source is read when its copy is enqueued. A program that downloads into a buffer and
//! then uploads it would send the old bytes, except on CUDA, whose downloads are complete on return.
//! So such an upload waits for the download.
//!
//! # Threading
//! The lock is a leaf.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use offload_plugin_sdk::{Address, Result};

use crate::base::lock::Mutex;
use crate::queue::{Point, Queue, Ticket};

/// Finished downloads are swept out whenever the map has doubled, from this size on.
const MIN_SWEPT: usize = 64;

#[derive(Clone)]
struct Download {
    end: Address,
    queue: Weak<Queue>,
    ticket: Ticket,
}

#[derive(Default)]
struct Arriving {
    /// The last download of each byte, by start. They do not overlap.
    downloads: BTreeMap<Address, Download>,
    sweep_at: usize,
}

#[derive(Default)]
pub struct Arrivals {
    arriving: Mutex<Arriving>,
    /// Spares programs that use only CUDA the lock.
    was_ever_noted: AtomicBool,
}

impl Arrivals {
    /// The work on `queue` so far writes `range`.
    pub fn note(&self, queue: &Arc<Queue>, range: Range<Address>) {
        let Some(ticket) = queue.unfinished_tail() else { return };
        self.was_ever_noted.store(true, Ordering::Relaxed);
        let mut arriving = self.arriving.lock();
        let overlapped: Vec<_> =
            arriving.overlapping(&range).map(|(start, old)| (start, old.clone())).collect();
        for (start, old) in overlapped {
            arriving.downloads.remove(&start);
            if start < range.start {
                arriving.downloads.insert(start, Download { end: range.start, ..old.clone() });
            }
            if old.end > range.end {
                arriving.downloads.insert(range.end, old);
            }
        }
        let download = Download { end: range.end, queue: Arc::downgrade(queue), ticket };
        arriving.downloads.insert(range.start, download);
        // Dropping a queue takes other locks, so those looked at are let go of afterwards.
        let mut seen = Vec::new();
        if arriving.downloads.len() >= arriving.sweep_at.max(MIN_SWEPT) {
            arriving.downloads.retain(|_, download| {
                let Some(queue) = download.queue.upgrade() else { return false };
                !seen.push_mut(queue).has_completed(download.ticket)
            });
            arriving.sweep_at = 2 * arriving.downloads.len();
        }
        drop(arriving);
    }

    /// Waits for the downloads into `range`.
    #[inline]
    pub fn wait_for(&self, range: Range<Address>) -> Result<()> {
        if !self.was_ever_noted.load(Ordering::Relaxed) {
            return Ok(());
        }
        let downloads: Vec<_> =
            self.arriving.lock().overlapping(&range).map(|(_, it)| it.clone()).collect();
        downloads.into_iter().try_for_each(|Download { queue, ticket, .. }| {
            queue.upgrade().map_or(Ok(()), |queue| Point { queue, ticket }.wait_until_over())
        })
    }
}

impl Arriving {
    fn overlapping(&self, range: &Range<Address>) -> impl Iterator<Item = (Address, &Download)> {
        let from_last = self.downloads.range(..range.end).rev();
        from_last.take_while(|(_, it)| it.end > range.start).map(|(&start, it)| (start, it))
    }
}
