//! When freed memory may be used again, how much of it there may be, and when it is given back.
//!
//! A freed block is first [retired](retired), then lies in its device's pool, and at last goes back
//! to the driver: when the pool is over its budget, when memory is exhausted, or when the
//! [`janitor`] finds it stale.
//!
//! # Threading
//! Nothing here may be called with a queue's lock held. Every wait ends when the awaited work is
//! stuck behind a callback, since the waiting thread may be the one that would let it go on.

mod janitor;
mod retired;

use std::sync::Arc;
use std::time::{Duration, Instant};

use offload_plugin_sdk::{Errc, MemoryKind, Result, error, system};

pub use retired::Era;

use crate::base::callback::in_callback;
use crate::base::patience::{self, FOREVER};
use crate::device::{Block, Device, Devices, Keep};
use crate::queue::{Point, Scheduler};

/// A wait for all streams takes microseconds, so small blocks share one.
const MIN_BYTES_PER_FENCE: usize = 1 << 20;
/// With this many unfenced blocks of a size, or this share of the budget, a busy device is given
/// a moment to finish.
const MANY_UNFENCED: usize = 1024;
const LARGE_UNFENCED_SHARE: usize = 16;
const MOMENT: Duration = Duration::from_millis(1);
/// Over the budget, allocating a whole budget's worth waits for this long. So freed memory grows
/// only slowly behind a long kernel, and a kernel that waits for the host causes no hang.
const PATIENCE_PER_BUDGET: Duration = Duration::from_secs(30);
/// How long exhausted memory waits for a callback that blocks.
const PATIENCE_WITH_CALLBACK: Duration = Duration::from_secs(10);
/// The system overcommits, so host memory counts as exhausted when this share of it is retired.
const RETIRED_HOST_SHARE: usize = 4;

pub struct Reclaimer {
    pub scheduler: Arc<Scheduler>,
    pub devices: Arc<Devices>,
    retired: retired::Retired,
    janitor: janitor::Janitor,
}

impl Reclaimer {
    pub fn new(scheduler: Arc<Scheduler>, devices: Arc<Devices>) -> Self {
        Self { scheduler, devices, retired: Default::default(), janitor: Default::default() }
    }

    pub fn era(&self) -> Era {
        self.retired.era()
    }

    /// Drops `item`, which was made in `era`, once all work enqueued so far has finished.
    pub fn retire(&self, item: impl Send + 'static, era: Era) {
        self.retired.add(&self.scheduler.busy, item, era);
    }

    /// Releases what can be released without waiting, and leaves the rest to the janitor.
    #[inline]
    pub fn tidy(self: &Arc<Self>) {
        self.collect();
        self.scheduler.write_profile();
        if self.devices.has_spare() {
            for device in self.devices.all().filter(|device| device.opened().is_some()) {
                self.unload_if_idle(device);
                self.release(device, Keep::Budget, Duration::ZERO);
            }
        }
        self.watch();
    }

    /// Starts the janitor, if there is something for it to look after.
    #[inline]
    pub fn watch(self: &Arc<Self>) {
        if self.retired.has_any() || self.devices.has_spare() {
            self.janitor.start(self);
        }
    }

    /// Ends the janitor's work. Its thread ends with the workers.
    pub fn stop(&self) {
        self.janitor.stop();
    }

    /// A block for the user.
    #[inline]
    pub fn take(&self, device: &Arc<Device>, kind: MemoryKind, size: usize) -> Result<Block> {
        device.ensure_alive()?;
        let reused = Block::pooled(device, kind, size).or_else(|| self.reuse(device, kind, size));
        reused.map_or_else(|| self.take_new(device, kind, size), Ok)
    }

    /// Waits for the work that holds freed memory, and gives all unused memory back. It tells
    /// whether it did, rather than giving up on a callback that blocked for `grace`.
    pub fn trim(&self, chosen: impl Fn(&Device) -> bool, grace: Duration) -> bool {
        let is_drained = self.drain(grace);
        self.release_all(chosen) && is_drained
    }

    /// If `attempt` finds no room, gives back what is pooled, then what queued work still holds,
    /// and tries again.
    pub fn with_room<T>(
        &self,
        helps: impl Fn(&Device) -> bool,
        attempt: impl Fn() -> Result<T>,
    ) -> Result<T> {
        let is_exhausted =
            |tried: &Result<T>| tried.as_ref().is_err_and(|it| it.code() == Errc::OUT_OF_RESOURCES);
        let mut tried = attempt();
        if is_exhausted(&tried) {
            self.release_all(&helps);
            tried = attempt();
        }
        if !is_exhausted(&tried) {
            return tried;
        }
        let grace = if in_callback() { Duration::ZERO } else { PATIENCE_WITH_CALLBACK };
        let is_trimmed = self.trim(&helps, grace);
        attempt().map_err(|error| match error.code() {
            Errc::OUT_OF_RESOURCES if !is_trimmed => error!(
                OUT_OF_RESOURCES,
                "{error}; freed memory still waits for a queue that a host function blocks, or \
                 whose stream is being captured"
            ),
            _ => error,
        })
    }

    fn collect(&self) {
        self.retired.collect(&self.scheduler.busy);
    }

    /// Finds a freed block that can be made ready, and keeps freed memory within its budget.
    fn reuse(&self, device: &Arc<Device>, kind: MemoryKind, size: usize) -> Option<Block> {
        self.collect();
        let (pool, pooled) = (&device.pool, || Block::pooled(device, kind, size));
        let fenced = || pool.fence(device, kind).ok().and_then(|()| pooled());
        let ([ready, unfenced], freed) = (pool.count(kind, size), pool.freed(kind));
        if ready > 0 {
            return pooled();
        }
        if freed.retired + freed.pooled <= freed.budget {
            let is_urgent =
                unfenced >= MANY_UNFENCED || freed.unfenced > freed.budget / LARGE_UNFENCED_SHARE;
            let patience = if is_urgent { MOMENT } else { Duration::ZERO };
            let is_worthwhile = unfenced > 0 && freed.unfenced >= MIN_BYTES_PER_FENCE;
            return is_worthwhile.then(|| self.while_idle(device, patience, fenced))??;
        }

        let share = size.min(freed.budget) as f64 / freed.budget.max(1) as f64;
        let (patience, start) = (PATIENCE_PER_BUDGET.mul_f64(share).max(MOMENT), Instant::now());
        patience::wait_for(patience, || {
            self.retired.set_stuck_queues_aside(&self.scheduler.busy);
            self.collect();
            let has_room = pool.freed(kind).retired <= freed.budget / 2;
            (has_room || pool.count(kind, size)[0] > 0 || !self.retired.has_moving()).then_some(())
        });
        self.while_idle(device, patience.saturating_sub(start.elapsed()), || {
            if device.traits().has_foreign_streams {
                self.collect();
            }
            let block = fenced();
            pool.shrink(device, if block.is_some() { Keep::Budget } else { Keep::HalfTheBudget });
            block
        })?
    }

    #[cold]
    fn take_new(&self, device: &Arc<Device>, kind: MemoryKind, size: usize) -> Result<Block> {
        let is_on_host = device.is_host_memory(kind);
        let take = || match device.pool.freed(kind).retired {
            retired if is_on_host && retired > system::memory_limit() / RETIRED_HOST_SHARE => Err(
                error!(OUT_OF_RESOURCES, "cannot allocate {size} bytes while {retired} are held"),
            ),
            _ => Block::take(device, kind, size),
        };
        self.with_room(|other| is_on_host || other.handle == device.handle, take)
    }

    fn release_all(&self, chosen: impl Fn(&Device) -> bool) -> bool {
        let has_unused = |it: &Device| it.has_unused_modules() || !it.pool.is_empty();
        let devices = self.devices.all().filter(|device| chosen(device) && has_unused(device));
        let failed =
            devices.filter(|it| self.while_idle(it, FOREVER, || it.release_unused()).is_none());
        failed.count() == 0
    }

    /// Gives pooled memory back, and tells whether the device was idle in time.
    fn release(&self, device: &Device, keep: Keep, patience: Duration) -> bool {
        let shrink = || device.pool.shrink(device, keep);
        !device.pool.exceeds(keep) || self.while_idle(device, patience, shrink).is_some()
    }

    /// A driver may make an unload wait for later work too, so new work is not kept back for one.
    fn unload_if_idle(&self, device: &Device) {
        let would_wait =
            || device.traits().releases_wait_for_device && !self.scheduler.busy.is_idle(device);
        if device.has_unused_modules() && !would_wait() {
            device.unload_unused();
        }
    }

    fn while_idle<R>(
        &self,
        device: &Device,
        patience: Duration,
        work: impl FnOnce() -> R,
    ) -> Option<R> {
        let peers = self.devices.all().filter(|peer| device.reaches(peer));
        self.scheduler.while_idle(device, peers, patience, work)
    }

    /// Waits until all that is retired now has been dropped, and tells whether it was.
    fn drain(&self, grace: Duration) -> bool {
        let (busy, start, mut awaited) = (&self.scheduler.busy, Instant::now(), None);
        let is_drained = patience::wait_for(FOREVER, || {
            let stuck = if start.elapsed() >= grace { busy.stuck() } else { Vec::new() };
            awaited = awaited.take().or_else(|| self.retired.awaited(busy));
            let Some(points) = &mut awaited else { return (!stuck.is_empty()).then_some(false) };
            let is_stuck = |point: &Point| stuck.iter().any(|end| end.covers(point));
            points.retain(|point| !point.is_over());
            points.iter().all(is_stuck).then_some(points.is_empty())
        });
        self.collect();
        is_drained == Some(true)
    }
}
