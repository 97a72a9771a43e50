//! Keeps freed memory and destroyed programs alive until the work enqueued before has finished.
//!
//! Kernel arguments are opaque, so any queue may be using anything. Retired items gather in an open
//! batch. Closing it notes the last ticket of every busy queue; once those are complete, the batch
//! is dropped. A batch closes when it has enough items to pay for that list, which keeps the cost
//! per item flat in the number of queues.
//!
//! A queue that a callback blocks would so hold all memory that is ever freed. When memory runs
//! short it is *set aside*: a new era begins, and what is allocated from then on does not wait for
//! the work that the queue already had, which cannot name it.
//!
//! # Threading
//! Items are dropped under the lock, so whoever finds one gone from here finds it in its pool.
//! Dropping one calls no driver. Nothing here may be called with a queue's lock held.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::base::lock::{Mutex, RETIRED};
use crate::queue::{Busy, Point};

const QUEUES_PER_ITEM: usize = 16;

/// When an item came into being.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Era(pub u64);

#[derive(Default)]
pub struct Retired {
    batches: Mutex<Batches, RETIRED>,
    has_any: AtomicBool,
    era: AtomicU64,
}

#[derive(Default)]
struct Batch {
    items: Vec<Box<dyn Send>>,
    /// That of its oldest item.
    era: Option<Era>,
    /// The peer group that alone reaches all its items, if there is one.
    group: Option<usize>,
    awaited: Vec<Point>,
}

#[derive(Default)]
struct Batches {
    open: Batch,
    /// Oldest first, as below.
    closed: VecDeque<Batch>,
    /// Those that wait for a queue that was set aside.
    parked: VecDeque<Batch>,
    /// The work of those queues, and the first era that need not wait for it.
    aside: Vec<(Point, Era)>,
}

impl Retired {
    pub fn era(&self) -> Era {
        Era(self.era.load(Ordering::SeqCst))
    }

    #[inline]
    pub fn has_any(&self) -> bool {
        self.has_any.load(Ordering::Relaxed)
    }

    /// How many batches wait, other than for a queue that was set aside.
    pub fn moving(&self) -> usize {
        self.batches.lock().closed.len()
    }

    pub fn add(&self, busy: &Busy, item: impl Send + 'static, era: Era, group: Option<usize>) {
        if busy.none() {
            return;
        }
        let mut batches = self.batches.lock();
        let open = &mut batches.open;
        open.group = group.filter(|_| open.items.is_empty() || open.group == group);
        open.items.push(Box::new(item));
        open.era = Some(open.era.map_or(era, |other| other.min(era)));
        if open.items.len() * QUEUES_PER_ITEM >= busy.count() {
            batches.close(busy);
        }
        self.has_any.store(true, Ordering::Relaxed);
    }

    /// Drops the batches whose work has finished.
    #[inline]
    pub fn collect(&self, busy: &Busy) {
        if !self.has_any() {
            return;
        }
        let mut passed = Vec::new();
        let mut collect = |batches: &mut VecDeque<Batch>| {
            while let Some(oldest) = batches.front_mut() {
                passed.extend(std::iter::from_fn(|| oldest.awaited.pop_if(|it| it.is_over())));
                if !oldest.awaited.is_empty() {
                    break;
                }
                batches.pop_front();
            }
        };
        let mut batches = self.batches.lock();
        collect(&mut batches.parked);
        collect(&mut batches.closed);
        if batches.closed.is_empty() && batches.close(busy) {
            collect(&mut batches.closed);
        }
        batches.aside.retain(|(old, _)| !old.queue.has_completed(old.ticket));
        let is_empty = batches.closed.len() + batches.parked.len() + batches.open.items.len() == 0;
        self.has_any.store(!is_empty, Ordering::Relaxed);
        drop(batches);
    }

    /// The work that all items wait for, unless a full queue hides where it ends.
    pub fn awaited(&self, busy: &Busy) -> Option<Vec<Point>> {
        let mut batches = self.batches.lock();
        let is_closed = batches.close(busy);
        let points = batches.closed.iter().chain(&batches.parked).flat_map(|batch| &batch.awaited);
        is_closed.then(|| points.cloned().collect())
    }

    /// Sets the queues aside that cannot go on by themselves.
    pub fn set_stuck_queues_aside(&self, busy: &Busy) {
        let stuck = busy.stuck();
        if stuck.is_empty() {
            return;
        }
        let mut batches = self.batches.lock();
        let era = Era(self.era.fetch_add(1, Ordering::SeqCst) + 1);
        let is_stuck = |it: &Point| stuck.iter().any(|end| Arc::ptr_eq(&end.queue, &it.queue));
        let closed = std::mem::take(&mut batches.closed).into_iter();
        let (mut waiting, moving): (VecDeque<_>, _) =
            closed.partition(|batch| batch.awaited.iter().any(is_stuck));
        batches.parked.append(&mut waiting);
        batches.closed = moving;
        batches.aside.retain(|(old, _)| stuck.iter().any(|end| old.covers(&end.own_part())));
        for end in stuck {
            if !batches.aside.iter().any(|(old, _)| old.covers(&end.own_part())) {
                batches.aside.push((end, era));
            }
        }
    }
}

impl Batches {
    /// The batch stays open while a full queue hides where its work ends.
    fn close(&mut self, busy: &Busy) -> bool {
        let Some(era) = self.open.era else { return true };
        let Some(mut awaited) = busy.tails() else { return false };
        if let Some(group) = self.open.group {
            awaited = awaited.into_iter().map(|end| end.part_reaching(group)).collect();
        }
        let is_spared = |end: &Point| {
            self.aside.iter().any(|(old, from)| *from <= era && old.covers(&end.own_part()))
        };
        awaited.retain(|end| !is_spared(end) && !end.queue.has_completed(end.ticket));
        self.closed.push_back(Batch { awaited, ..std::mem::take(&mut self.open) });
        true
    }
}
