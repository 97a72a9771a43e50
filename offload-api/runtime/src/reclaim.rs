//! Keeps freed memory and destroyed programs alive until the work enqueued before has finished.
//!
//! Kernel arguments are opaque, so any queue may be using anything. Retired items gather in an open
//! batch. Closing it notes the last ticket of every busy queue; once those are complete, the batch
//! is dropped. A batch closes when it has enough items to pay for that list, which keeps the cost
//! per item flat in the number of queues.
//!
//! # Threading
//! Items are dropped outside the lock. Nothing here may be called with a queue's lock held.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use offload_plugin_sdk::{Errc, MemoryKind, Result};

use crate::base::lock::{self, Mutex};
use crate::device::{Block, Device, Devices};
use crate::queue::{Busy, Point, Scheduler};

const QUEUES_PER_ITEM: usize = 16;

pub struct Reclaimer {
    pub scheduler: Arc<Scheduler>,
    pub devices: Arc<Devices>,
    retired: Mutex<Retired, { lock::RETIRED }>,
    has_retired: AtomicBool,
    /// The host memory in all batches.
    host_bytes: AtomicUsize,
}

#[derive(Default)]
struct Batch {
    items: Vec<Box<dyn Send>>,
    host_bytes: usize,
    awaited: Vec<Point>,
}

#[derive(Default)]
struct Retired {
    open: Batch,
    /// Oldest first.
    closed: VecDeque<Batch>,
}

impl Reclaimer {
    pub fn new(scheduler: Arc<Scheduler>, devices: Arc<Devices>) -> Self {
        let (retired, has_retired, host_bytes) = Default::default();
        Self { scheduler, devices, retired, has_retired, host_bytes }
    }

    /// Drops `item` once all work enqueued so far has finished.
    pub fn retire(&self, item: impl Send + 'static, host_bytes: usize) {
        let busy = &self.scheduler.busy;
        if busy.none() {
            return;
        }
        let mut retired = self.retired.lock();
        retired.open.items.push(Box::new(item));
        retired.open.host_bytes += host_bytes;
        self.host_bytes.fetch_add(host_bytes, Ordering::Relaxed);
        if retired.open.items.len() * QUEUES_PER_ITEM >= busy.count() {
            retired.close(busy);
        }
        self.has_retired.store(true, Ordering::Relaxed);
    }

    pub fn host_bytes(&self) -> usize {
        self.host_bytes.load(Ordering::Relaxed)
    }

    /// Releases what can be released without waiting. No thread exists for this: the API's calls
    /// that free, load or sync do it on their way.
    #[inline]
    pub fn tidy(&self) {
        self.collect();
        self.scheduler.write_profile();
        for device in self.devices.all().filter(|device| device.has_surplus()) {
            if !device.traits().releases_wait_for_device || self.scheduler.is_idle(device) {
                device.release_unused(true);
            }
        }
    }

    /// If memory is exhausted, gives back what is cached, and then what queued work still holds.
    pub fn take_or_wait(
        &self,
        device: &Arc<Device>,
        kind: MemoryKind,
        size: usize,
    ) -> Result<Block> {
        device.ensure_alive()?;
        let take = || {
            self.collect();
            Block::take(device, kind, size)
        };
        let release_and_take = || {
            let can_help = |other: &&Arc<Device>| {
                (other.handle == device.handle || device.is_host_memory(kind))
                    && self.scheduler.ensure_driver_may_wait(other).is_ok()
            };
            self.devices.all().filter(can_help).for_each(|other| other.release_unused(false));
            take()
        };
        let is_exhausted = |taken: &Result<Block>| {
            taken.as_ref().is_err_and(|error| error.code() == Errc::OUT_OF_RESOURCES)
        };
        let mut taken = Block::pooled(device, kind, size).map_or_else(take, Ok);
        if is_exhausted(&taken) {
            taken = release_and_take();
        }
        if is_exhausted(&taken) && self.drain().is_ok() {
            taken = release_and_take();
        }
        taken
    }

    /// Waits until everything that is retired now has been dropped.
    pub fn drain(&self) -> Result<()> {
        let awaited = || {
            let mut retired = self.retired.lock();
            retired.close(&self.scheduler.busy);
            let points = retired.closed.iter().flat_map(|batch| &batch.awaited);
            retired.open.items.is_empty().then(|| points.cloned().collect::<Vec<_>>())
        };
        let awaited = loop {
            match awaited() {
                Some(points) => break points,
                None => self.scheduler.busy.wait_for(|_| true)?,
            }
        };
        awaited.iter().try_for_each(Point::wait_until_over)?;
        self.collect();
        Ok(())
    }

    /// Drops the batches whose work has finished.
    #[inline]
    fn collect(&self) {
        if !self.has_retired.load(Ordering::Relaxed) {
            return;
        }
        let (mut passed, mut finished) = (Vec::new(), Vec::new());
        let mut retired = self.retired.lock();
        loop {
            if retired.closed.is_empty() {
                retired.close(&self.scheduler.busy);
            }
            let Some(oldest) = retired.closed.front_mut() else { break };
            passed.extend(std::iter::from_fn(|| oldest.awaited.pop_if(|point| point.is_over())));
            if !oldest.awaited.is_empty() {
                break;
            }
            self.host_bytes.fetch_sub(oldest.host_bytes, Ordering::Relaxed);
            finished.extend(retired.closed.pop_front());
        }
        let is_empty = retired.closed.is_empty() && retired.open.items.is_empty();
        self.has_retired.store(!is_empty, Ordering::Relaxed);
        drop(retired);
    }
}

impl Retired {
    /// The batch stays open while a full queue hides where its work ends.
    fn close(&mut self, busy: &Busy) {
        if !self.open.items.is_empty()
            && let Some(awaited) = busy.tails()
        {
            self.closed.push_back(Batch { awaited, ..std::mem::take(&mut self.open) });
        }
    }
}
