//! Copies that a table takes for done, though they are still on their way.
//!
//! # Threading
//! A flight is added under the table's lock, and a construct waits only for those that it found
//! there, so no waits form a cycle. Its owner either ends it or gives it an event without
//! returning in between. So a wait never depends on a task that libomp has yet to resume.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex};

use crate::Address;
use crate::error::Result;
use crate::ol::Event;

pub struct Flight {
    /// Of the host's memory, in order and apart.
    ranges: Vec<Range<Address>>,
    is_over: AtomicBool,
    /// Follows the copies, from when they are all enqueued until they are over.
    event: Mutex<Option<Arc<Event>>>,
    changed: Condvar,
}

impl Flight {
    pub fn new(mut ranges: Vec<Range<Address>>) -> Arc<Self> {
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        let (is_over, event, changed) = Default::default();
        Arc::new(Self { ranges, is_over, event, changed })
    }

    pub fn overlaps(&self, range: &Range<Address>) -> bool {
        let first = self.ranges.partition_point(|own| own.end <= range.start);
        self.ranges.get(first).is_some_and(|own| own.start < range.end)
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Acquire)
    }

    pub fn set_event(&self, event: Event) {
        *self.event.lock() = Some(Arc::new(event));
        self.changed.notify_all();
    }

    pub fn end(&self) {
        self.is_over.store(true, Ordering::Release);
        let _event = self.event.lock().take();
        self.changed.notify_all();
    }

    pub fn wait(&self) -> Result {
        let mut event = self.event.lock();
        self.changed.wait_while(&mut event, |event| event.is_none() && !self.is_over());
        let enqueued = event.clone();
        drop(event);
        enqueued.map_or(Ok(()), |event| event.sync())?;
        // Its owner may not notice for as long as its kernel runs.
        self.end();
        Ok(())
    }
}
