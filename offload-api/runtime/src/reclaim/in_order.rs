//! Blocks that were freed in a queue's order. That queue's later work may use one at once, since it
//! runs after all that still does. For anything else a block has to be retired first. They
//! count towards the budget as retired blocks do.
//!
//! # Threading
//! The lock is a leaf. Blocks are retired, and queues let go of, outside it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use offload_plugin_sdk::MemoryKind;

use super::{Era, Reclaimer};
use crate::base::lock::Mutex;
use crate::device::{ALIGNMENT, Block};
use crate::queue::{Point, Queue};

/// A block serves sizes down to this share of it, so that a loop with varying sizes needs few.
const SMALLEST_SHARE: usize = 2;

/// A queue's address, a kind, and a capacity.
type Key = (usize, usize, usize);

#[derive(Default)]
pub struct InOrder {
    kept: Mutex<BTreeMap<Key, Vec<Entry>>>,
    has_any: AtomicBool,
}

struct Entry {
    block: Block,
    /// That of its first allocation: work from then on may name it.
    era: Era,
    freed_at: Point,
    /// The janitor has come by since.
    is_old: bool,
}

impl InOrder {
    #[inline]
    pub fn has_any(&self) -> bool {
        self.has_any.load(Ordering::Relaxed)
    }
}

impl Reclaimer {
    /// The block is of the queue's device, and all its users come before the queue's later work.
    pub fn keep_in_order(&self, queue: &Arc<Queue>, block: Block, era: Era) {
        let freed_at = Point { queue: queue.clone(), ticket: queue.try_tail().unwrap_or(0) };
        let key = (Arc::as_ptr(queue).addr(), block.kind() as usize, block.capacity());
        let entry = Entry { block: block.retired(), era, freed_at, is_old: false };
        let mut kept = self.in_order.kept.lock();
        kept.entry(key).or_default().push(entry);
        self.in_order.has_any.store(true, Ordering::Relaxed);
    }

    /// A block for the queue's later work.
    pub fn take_in_order(
        &self,
        queue: &Arc<Queue>,
        kind: MemoryKind,
        size: usize,
    ) -> Option<(Block, Era)> {
        let key = |capacity| (Arc::as_ptr(queue).addr(), kind as usize, capacity);
        let largest = size.max(ALIGNMENT).saturating_mul(SMALLEST_SHARE);
        let mut kept = self.in_order.kept.lock();
        let found = kept.range_mut(key(size)..=key(largest)).find_map(|(_, it)| it.pop());
        found.map(|entry| (entry.block, entry.era))
    }

    /// Retires the blocks that were freed on the chosen queues.
    pub fn retire_kept(&self, chosen: impl Fn(&Queue) -> bool) {
        self.retire_entries(|entry| chosen(&entry.freed_at.queue));
    }

    /// The same for those that have been unused for a round. One whose queue has not come to it yet
    /// stays: its program is only waiting for the device.
    pub(super) fn retire_old_kept(&self) {
        let kept = self.in_order.kept.lock();
        let newest = kept.values().filter_map(|entries| entries.last());
        let points: Vec<_> = newest.map(|entry| entry.freed_at.clone()).collect();
        drop(kept);
        points.iter().for_each(|point| _ = point.is_over());
        self.retire_entries(|Entry { freed_at, is_old, .. }| {
            std::mem::replace(is_old, true) && freed_at.queue.has_completed(freed_at.ticket)
        });
    }

    fn retire_entries(&self, chosen: impl Fn(&mut Entry) -> bool) {
        if !self.in_order.has_any() {
            return;
        }
        let mut kept = self.in_order.kept.lock();
        let taken: Vec<_> = kept.values_mut().flat_map(|it| it.extract_if(.., &chosen)).collect();
        kept.retain(|_, entries| !entries.is_empty());
        self.in_order.has_any.store(!kept.is_empty(), Ordering::Relaxed);
        drop(kept);
        taken.into_iter().for_each(|entry| self.retire_freed(entry.block, entry.era));
    }
}
