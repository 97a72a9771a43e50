//! When freed memory may be used again, how much of it there may be, and when it is given back.
//!
//! A freed block is first [retired](retired), then lies in its device's pool, and at last goes back
//! to the driver: when the pool is over its budget, when memory is exhausted, or when the
//! [`janitor`] finds it stale. One that is freed [`in_order`] is first kept for its queue.
//!
//! Where other libraries have streams, a block is reused only after a *fence*. A driver that waits
//! for them takes no work meanwhile, and one of them may be waiting for just that. So only a call
//! that frees forces a fence, as the driver's own would, or one that has no other way to get memory.
//! All others only look whether the device is *quiet*, on a worker that they need not wait for.
//!
//! # Threading
//! Nothing here may be called with a queue's lock held. Every wait ends when the awaited work is
//! stuck behind a callback, since the waiting thread may be the one that would let it go on.

mod in_order;
mod janitor;
mod retired;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use offload_plugin_sdk::{Errc, MemoryKind, Result, error, system};

pub use retired::Era;

use crate::base::callback::in_callback;
use crate::base::lock::Mutex;
use crate::base::patience::{self, FOREVER};
use crate::device::{Block, Device, Devices, Keep, MIN_BYTES_PER_FENCE};
use crate::queue::{Point, Scheduler};

/// Looking whether the device is quiet costs as much as a new block, so this many share one look.
const BLOCKS_PER_LOOK: usize = 8;
/// With this many unfenced blocks of a size, or this share of the budget, a busy device is given
/// a moment to finish.
const MANY_UNFENCED: usize = 1024;
const LARGE_UNFENCED_SHARE: usize = 16;
const MOMENT: Duration = Duration::from_millis(1);
/// How long a call waits to learn whether the device is quiet. A worker may have to start first.
const PATIENCE_WITH_WORKER: Duration = Duration::from_millis(5);
/// A device that did not finish is left alone for this long.
const BETWEEN_MOMENTS: Duration = Duration::from_millis(100);
/// The longest that new work is kept back, at first, to let a device catch up.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A block of this share of the budget is a shortage by itself, if a blocked queue keeps it.
const LARGE_BLOCK_SHARE: usize = 4;
/// Over the budget, allocating a whole budget's worth waits for this long. So freed memory grows
/// only slowly behind a long kernel, and a kernel that waits for the host causes no hang.
const PATIENCE_PER_BUDGET: Duration = Duration::from_secs(30);
/// How long exhausted memory waits for a callback that blocks.
const PATIENCE_WITH_CALLBACK: Duration = Duration::from_secs(10);
/// Freed memory below this share of what is wanted hardly helps, and gets only a short wait.
const HELPFUL_SHARE: usize = 64;
/// A block this small is not refused for the sake of retired host memory, until that is all there is.
const SMALL_BLOCK: usize = 1 << 20;

pub struct Reclaimer {
    pub scheduler: Arc<Scheduler>,
    pub devices: Arc<Devices>,
    retired: retired::Retired,
    in_order: in_order::InOrder,
    janitor: janitor::Janitor,
    last_wasted_moment: Mutex<Option<Instant>>,
}

/// Retires its item when it is dropped.
pub struct Retiring<T: Send + 'static>(Option<T>, Era, Arc<Reclaimer>);

impl<T: Send> Drop for Retiring<T> {
    fn drop(&mut self) {
        self.2.retire(self.0.take(), self.1, None);
    }
}

impl Reclaimer {
    pub fn new(scheduler: Arc<Scheduler>, devices: Arc<Devices>) -> Self {
        let (retired, in_order, janitor, last_wasted_moment) = Default::default();
        Self { scheduler, devices, retired, in_order, janitor, last_wasted_moment }
    }

    pub fn era(&self) -> Era {
        self.retired.era()
    }

    /// Drops `item`, which was made in `era`, once all work enqueued so far has finished. `group` is
    /// the peer group that alone reaches it, if the host cannot.
    pub fn retire(&self, item: impl Send + 'static, era: Era, group: Option<usize>) {
        self.retired.add(&self.scheduler.busy, item, era, group);
    }

    /// The same for the block of an allocation that has ended.
    pub fn retire_freed(&self, block: Block, era: Era) {
        let device = block.device();
        let group = (!device.is_host_memory(block.kind())).then(|| device.peer_group());
        self.retire(block.retired(), era, group);
    }

    /// Keeps `item` for as long as the result lives, and then retires it.
    pub fn retiring<T: Send>(self: &Arc<Self>, item: T) -> Retiring<T> {
        Retiring(Some(item), self.era(), self.clone())
    }

    /// Runs optional work for which the driver may wait for the device, if that is quiet in a moment.
    pub fn if_soon_quiet(&self, device: &Arc<Device>, work: impl FnOnce()) {
        self.if_quiet(device, true, work);
    }

    /// Releases what can be released without waiting, and leaves the rest to the janitor. Only a
    /// call that frees or loads may wait for other libraries' streams, as the driver's own would.
    #[inline]
    pub fn tidy(self: &Arc<Self>, may_wait_for_others: bool) {
        self.collect();
        self.scheduler.write_profile();
        if may_wait_for_others && self.devices.take_wish_for_fence() {
            for device in self.devices.all().filter(|device| device.pool.wants_fence()) {
                self.while_idle(device, Duration::ZERO, || device.pool.fence(device));
            }
        }
        if self.devices.has_spare() {
            let is_due = |it: &&Arc<Device>| {
                it.opened().is_some()
                    && (may_wait_for_others || it.pool.is_off || !it.traits().has_foreign_streams)
            };
            for device in self.devices.all().filter(is_due) {
                self.unload_if_idle(device);
                self.release(device, Keep::Budget);
            }
        }
        self.watch();
    }

    /// Starts the janitor, if there is something for it to look after.
    #[inline]
    pub fn watch(self: &Arc<Self>) {
        if self.has_chores() {
            self.janitor.start(self);
        }
    }

    #[inline]
    fn has_chores(&self) -> bool {
        self.retired.has_any() || self.in_order.has_any() || self.devices.has_spare()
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

    /// Waits for the work that holds a device's freed memory, and gives all of it back, but for
    /// what a blocked callback holds.
    pub fn trim(&self, device: &Device) {
        self.retire_kept(|queue| queue.device.handle == device.handle);
        self.drain(FOREVER, Duration::ZERO, || device.pool.totals()[0] == 0);
        self.release_all(|other| other.handle == device.handle, FOREVER);
    }

    /// If `attempt` finds no room for `size` bytes, gives back what is pooled, then what queued work
    /// still holds, and tries again.
    pub fn with_room<T>(
        &self,
        helps: impl Fn(&Device) -> bool,
        size: usize,
        attempt: impl Fn() -> Result<T>,
    ) -> Result<T> {
        let is_exhausted =
            |tried: &Result<T>| tried.as_ref().is_err_and(|it| it.code() == Errc::OUT_OF_RESOURCES);
        let tried = attempt();
        if !is_exhausted(&tried) {
            return tried;
        }
        self.retire_kept(|queue| helps(&queue.device));
        let freed: usize =
            self.devices.all().filter(|it| helps(it)).flat_map(|it| it.pool.totals()).sum();
        let patience = if freed > size / HELPFUL_SHARE { FOREVER } else { LONGEST_PAUSE };
        self.release_all(&helps, patience);
        let tried = attempt();
        if !is_exhausted(&tried) {
            return tried;
        }
        let grace = if in_callback() { Duration::ZERO } else { PATIENCE_WITH_CALLBACK };
        let is_trimmed = self.drain(patience, grace, || false) & self.release_all(&helps, patience);
        attempt().map_err(|error| match error.code() {
            Errc::OUT_OF_RESOURCES if !is_trimmed && !self.scheduler.busy.stuck().is_empty() => {
                error!(
                    OUT_OF_RESOURCES,
                    "{error}; freed memory still waits for a queue that a host function blocks, or \
                 whose stream is being captured"
                )
            }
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
        let ([ready, unfenced], freed) = (pool.count(kind, size), pool.freed(kind));
        if ready > 0 {
            return pooled();
        }
        if freed.retired.max(freed.pooled) <= freed.budget {
            let is_urgent =
                unfenced >= MANY_UNFENCED || freed.unfenced > freed.budget / LARGE_UNFENCED_SHARE;
            let is_worthwhile = unfenced >= if is_urgent { 1 } else { BLOCKS_PER_LOOK }
                && freed.unfenced >= MIN_BYTES_PER_FENCE;
            let block = is_worthwhile.then(|| self.if_quiet(device, is_urgent, pooled)).flatten();
            if block.is_none() && freed.retired + freed.pooled > freed.budget {
                self.release(device, Keep::HalfTheBudget);
            }
            return block?;
        }

        self.retire_kept(|queue| queue.device.handle == device.handle);
        let share = size.min(freed.budget) as f64 / freed.budget.max(1) as f64;
        let (patience, start) = (PATIENCE_PER_BUDGET.mul_f64(share).max(MOMENT), Instant::now());
        patience::wait_for(patience, || {
            self.retired.set_stuck_queues_aside(&self.scheduler.busy);
            self.collect();
            let has_room = pool.freed(kind).retired <= freed.budget / 2;
            (has_room || pool.count(kind, size)[0] > 0 || self.retired.moving() == 0).then_some(())
        });
        self.once_idle(device, patience.saturating_sub(start.elapsed()), || {
            if device.traits().has_foreign_streams {
                self.collect();
            }
            let block = pool.fence(device).ok().and_then(|()| pooled());
            pool.shrink(device, if block.is_some() { Keep::Budget } else { Keep::HalfTheBudget });
            block
        })?
    }

    #[cold]
    fn take_new(&self, device: &Arc<Device>, kind: MemoryKind, size: usize) -> Result<Block> {
        if size > device.pool.freed(kind).budget / LARGE_BLOCK_SHARE {
            self.retired.set_stuck_queues_aside(&self.scheduler.busy);
        }
        let is_on_host = device.is_host_memory(kind);
        // The system overcommits, so no failure would tell that host memory is exhausted.
        let most_retired = system::memory_limit() / if size <= SMALL_BLOCK { 1 } else { 2 };
        let take = || match device.pool.freed(kind).retired {
            retired if is_on_host && retired > most_retired => Err(error!(
                OUT_OF_RESOURCES,
                "cannot allocate {size} bytes while {retired} are held"
            )),
            _ => Block::take(device, kind, size),
        };
        self.with_room(|other| is_on_host || other.handle == device.handle, size, take)
    }

    fn release_all(&self, chosen: impl Fn(&Device) -> bool, patience: Duration) -> bool {
        self.scheduler.busy.let_go_of_staging();
        let has_unused = |it: &Device| it.has_unused_modules() || !it.pool.is_empty();
        let devices = self.devices.all().filter(|device| chosen(device) && has_unused(device));
        let failed =
            devices.filter(|it| self.once_idle(it, patience, || it.release_unused()).is_none());
        failed.count() == 0
    }

    /// Gives pooled memory back, if the device is idle.
    fn release(&self, device: &Device, keep: Keep) {
        if device.pool.exceeds(keep) {
            self.while_idle(device, Duration::ZERO, || device.pool.shrink(device, keep));
        }
    }

    /// A driver may make an unload wait for later work too, so new work is not kept back for one.
    fn unload_if_idle(&self, device: &Device) {
        let would_wait =
            || device.traits().releases_wait_for_device && !self.scheduler.busy.is_idle(device);
        if device.has_unused_modules() && !would_wait() {
            device.unload_unused();
        }
    }

    /// Runs `work` while no stream of the device has any. If it is urgent, a busy device is given a
    /// moment now and then.
    fn if_quiet<R>(
        &self,
        device: &Arc<Device>,
        is_urgent: bool,
        work: impl FnOnce() -> R,
    ) -> Option<R> {
        let is_due = |last: Instant| last.elapsed() > BETWEEN_MOMENTS;
        let has_moment = is_urgent && self.last_wasted_moment.lock().is_none_or(is_due);
        let done =
            self.while_idle(device, if has_moment { MOMENT } else { Duration::ZERO }, || {
                self.is_quiet(device).then(work)
            });
        if has_moment && done.is_none() {
            *self.last_wasted_moment.lock() = Some(Instant::now());
        }
        done?
    }

    /// Whether other libraries' streams are found idle in time. Whenever that happens, the blocks
    /// that are pooled now become ready. The caller keeps the runtime's own work back.
    fn is_quiet(&self, device: &Arc<Device>) -> bool {
        if !device.traits().has_foreign_streams {
            return true;
        }
        self.collect();
        if !device.pool.claim_quiet_wait() {
            return false;
        }
        // A wait is renewed at the moment when it passes, by the caller or else by the worker.
        let renew = |device: &Device| _ = device.opened().inspect(|it| it.renew_quiet_waits());
        let outcome = Arc::new(OnceLock::new());
        let (own, answer) = (device.clone(), outcome.clone());
        let (scheduler, devices) = (self.scheduler.clone(), self.devices.clone());
        self.scheduler.workers.run_eventually(move || {
            if answer.set(own.pool.await_quiet(&own)) == Err(true) {
                let peers = devices.all().filter(|peer| own.reaches(peer));
                scheduler.while_idle(&own, peers, Duration::ZERO, || renew(&own));
            }
        });
        patience::wait_for(PATIENCE_WITH_WORKER, || outcome.get());
        let is_quiet = *outcome.get_or_init(|| false);
        if is_quiet {
            renew(device);
        }
        is_quiet
    }

    /// The device's work may be waiting for another thread's, so new work is kept back only after the
    /// device has been seen to finish some, and at first only briefly.
    fn once_idle<R>(&self, device: &Device, patience: Duration, work: impl Fn() -> R) -> Option<R> {
        let (start, mut pause) = (Instant::now(), LONGEST_PAUSE);
        let left = || patience.saturating_sub(start.elapsed());
        while !device.traits().releases_wait_for_device || self.scheduler.outwait(device, left()) {
            let done = self.while_idle(device, pause.min(left()), &work);
            if done.is_some() || left().is_zero() {
                return done;
            }
            pause *= 2;
        }
        None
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

    /// Waits until all that is retired now has been dropped, or enough of it, and tells whether it
    /// was. It gives up after `patience`, and on stuck queues after `grace`.
    fn drain(&self, patience: Duration, grace: Duration, is_enough: impl Fn() -> bool) -> bool {
        let (busy, start, mut awaited) = (&self.scheduler.busy, Instant::now(), None);
        let is_drained = patience::wait_for(patience, || {
            self.collect();
            if is_enough() {
                return Some(true);
            }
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
