//! Batching: launches gather during a burst or while the device is busy, and reach the driver together.
//!
//! Gathered work waits in a backlog that has no runner. It is sent when the batch is full, before
//! any other command, by whoever comes to wait for it, and otherwise by a *watcher* on a worker.
//!
//! # Threading
//! Sending holds the backlog throughout, so it needs no runner. Only the watcher lets go of it, so
//! that the next batch gathers meanwhile. `is_sending` then keeps the stream for it: whoever takes
//! the backlog for anything but gathering waits for that to end, which needs no lock but `progress`.
//! The rest is as in the parent module.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use offload_plugin_sdk::Result;
use offload_plugin_sdk::lists::{Batches, Gathered, MAX_BATCH};

use super::backlog::{Backlog, Work};
use super::submit::Locked;
use super::{Command, Queue, Ticket};
use crate::base::lock::{BACKLOG, MutexGuard};
use crate::base::{exit, patience, workers};
use crate::device::Launch;
use crate::profile;

/// The watcher sends what has gathered for this long. A full batch gathers in a third of it.
const ROUND: Duration = Duration::from_micros(15);
/// Launches that are this close are a burst. Given one by one, small kernels end as fast as they
/// come, so the device would never be found busy.
const BURST_GAP: Duration = Duration::from_micros(100);
/// A thread that holds the backlog for this long is waiting for room in the stream.
const BLOCKED_IN_DRIVER: Duration = Duration::from_millis(10);
/// Preparing a stream takes a millisecond, which a queue with fewer launches would not win back.
const LAUNCHES_BEFORE_PREPARING: u32 = 64;

/// The commands that are left to submit, and the last ticket that they stand for.
struct Batch {
    commands: Vec<(Ticket, Command<'static>)>,
    last: Ticket,
}

impl Queue {
    /// Lets launches gather from now on, if the device gains from that.
    pub fn start_batching(&self) {
        self.is_batching.store(self.stream().batches().is_some(), Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn batches(&self) -> Option<&dyn Batches> {
        self.is_batching.load(Ordering::Relaxed).then(|| self.stream().batches())?
    }

    /// Counts a launch, and now and then tells that [`Self::prepare_batches`] would pay.
    #[inline]
    pub fn wants_batches_prepared(&self) -> bool {
        self.batches().is_some_and(|batches| !batches.is_prepared())
            && (self.unbatched_launches.fetch_add(1, Ordering::Relaxed) + 1)
                .is_multiple_of(LAUNCHES_BEFORE_PREPARING)
    }

    /// The driver may wait for the device. If it fails, launches go on one by one.
    pub fn prepare_batches(&self) {
        if self.batches().is_some_and(|batches| self.device.watch(batches.prepare()).is_err()) {
            self.is_batching.store(false, Ordering::Relaxed);
        }
    }

    /// Whether the launch may wait for others. The profile times each command.
    #[inline]
    pub(super) fn may_gather(&self, launch: &Launch<'_>) -> bool {
        !self.has_completed(self.issued.load(Ordering::Relaxed))
            && self.fits_a_batch(launch)
            && !profile::is_on()
    }

    /// A kernel's first launch is where a driver refuses it.
    #[inline]
    fn fits_a_batch(&self, launch: &Launch<'_>) -> bool {
        self.batches().is_some_and(|batches| batches.is_prepared())
            && launch.is_plain()
            && launch.parts().0.has_run()
    }

    /// Adds the launch to the batch, unless it comes alone to an idle stream, or behind a host step.
    pub(super) fn gather<'a>(self: &Arc<Self>, launch: Launch<'a>) -> Result<Option<Launch<'a>>> {
        self.device.ensure_alive()?;
        let mut locked = self.lock_to_gather();
        let backlog = &mut *locked.backlog;
        let may_begin = backlog.is_vacant() && self.batches().is_some();
        let joins = self.has_open_batch(backlog)
            || may_begin && (continues_burst(backlog) || !self.poll_stream()?);
        if !joins || !self.watch_batch(&mut locked) {
            return Ok(Some(launch));
        }
        let ticket = self.push_gathered(&mut locked, Command::Launch(launch.into_owned()))?;
        locked.backlog.gathered_launches += 1;
        if locked.backlog.gathered_launches >= MAX_BATCH {
            self.outwait_sending();
            self.send_batch(&mut locked);
        }
        let is_submitted = locked.backlog.is_empty();
        self.issue(ticket, locked, is_submitted);
        Ok(None)
    }

    /// Adds a mark to the batch, if there is one. It is left out if the token is gone by the time
    /// that the batch is sent.
    pub(super) fn gather_mark(self: &Arc<Self>) -> Result<Option<(Ticket, Arc<()>)>> {
        let gathering = self.batches().map(|_| self.lock_to_gather());
        let Some(mut locked) = gathering.filter(|it| self.has_open_batch(&it.backlog)) else {
            return Ok(None);
        };
        let token = Arc::new(());
        let ticket = self.push_gathered(&mut locked, Command::MarkFor(Arc::downgrade(&token)))?;
        self.issue(ticket, locked, false);
        Ok(Some((ticket, token)))
    }

    /// Whether work is gathering, or the watcher is still there for more.
    fn has_open_batch(&self, backlog: &Backlog) -> bool {
        backlog.is_gathering()
            || backlog.is_watched && backlog.is_vacant() && self.batches().is_some()
    }

    /// The caller holds the backlog, and may give the stream work afterwards.
    #[inline]
    pub(super) fn outwait_sending(&self) {
        patience::wait_until(|| !self.is_sending.load(Ordering::Acquire));
    }

    /// The backlog, with the right to place a marker. Its holder may be blocked on a full stream.
    pub(super) fn try_lock_stream_for(
        &self,
        limit: Duration,
    ) -> Option<MutexGuard<'_, Backlog, BACKLOG>> {
        let backlog = self.backlog.try_lock_for(limit)?;
        let has_sent = || (!self.is_sending.load(Ordering::Acquire)).then_some(());
        patience::wait_for(limit, has_sent).map(|()| backlog)
    }

    fn push_gathered(&self, locked: &mut Locked<'_>, command: Command<'static>) -> Result<Ticket> {
        locked.backlog.reserve()?;
        let (ticket, payload) = (self.next_ticket(locked), command.payload());
        locked.backlog.push(ticket, Work::Device(command), payload);
        Ok(ticket)
    }

    /// Sees to it that no work up to `ticket` is still gathering.
    #[inline]
    pub(super) fn send_gathered_until(&self, ticket: Ticket) {
        if self.batches().is_some() && self.submitted.load(Ordering::Acquire) < ticket {
            self.send_gathered(&mut self.lock());
        }
    }

    /// Waits until what has gathered so far is with the driver. It leaves sending to the watcher,
    /// since the stream may be full.
    pub(super) fn outwait_gathering(&self) {
        let ticket = self.issued.load(Ordering::Acquire);
        patience::wait_until(|| {
            self.batches().is_none()
                || self.submitted.load(Ordering::Acquire) >= ticket
                || self.try_lock_stream_for(BLOCKED_IN_DRIVER).is_none_or(|it| !it.is_gathering())
        });
    }

    #[inline]
    pub(super) fn send_gathered(&self, locked: &mut Locked<'_>) {
        while locked.backlog.is_gathering() && self.send_batch(locked) {}
    }

    /// Submits the steps at the backlog's front that can go together, and tells whether there were any.
    pub(super) fn send_batch(&self, locked: &mut Locked<'_>) -> bool {
        self.take_batch(&mut locked.backlog).map(|(to, batch)| self.send(to, batch)).is_some()
    }

    fn take_batch(&self, backlog: &mut Backlog) -> Option<(&dyn Batches, Batch)> {
        // What has gathered before the profile began has no other way out.
        let goes_together = backlog.is_gathering() || !profile::is_on();
        let batches = self.batches().filter(|_| goes_together)?;
        let (mut commands, mut last) = (Vec::with_capacity(2 * MAX_BATCH), None);
        let mut launches = 0;
        while let Some((ticket, command)) = backlog.pop_command_if(|command| match command {
            Command::Launch(launch) => launches < MAX_BATCH && self.fits_a_batch(launch),
            command => matches!(command, Command::MarkFor(_)),
        }) {
            launches += usize::from(matches!(command, Command::Launch(_)));
            last = Some(ticket);
            if !matches!(&command, Command::MarkFor(token) if Weak::strong_count(token) == 0) {
                commands.push((ticket, command));
            }
        }
        backlog.gathered_launches = 0;
        Some((batches, Batch { commands, last: last? }))
    }

    fn send(&self, to: &dyn Batches, Batch { commands, last }: Batch) {
        if let Some(&(first, _)) = commands.first() {
            let outcome = workers::catch_panic(|| self.submit_batch(to, commands));
            self.note_failure(first, outcome);
        }
        self.note_submitted(last, Ok(()));
    }

    fn submit_batch(&self, to: &dyn Batches, commands: Vec<(Ticket, Command<'_>)>) -> Result<()> {
        self.device.ensure_alive()?;
        let (mut batch, mut marked) = (Vec::with_capacity(commands.len()), Vec::new());
        for (ticket, command) in &commands {
            batch.push(match command {
                Command::Launch(launch) => {
                    let (kernel, launch) = launch.for_plugin(self.assert_sink(launch, *ticket));
                    Gathered::Launch(kernel, launch)
                }
                _ => {
                    marked.push(*ticket);
                    Gathered::Mark
                }
            });
        }
        // SAFETY: each launch has been checked, and reclamation waits for its ticket.
        let markers = self.device.watch(unsafe { to.submit(&batch) })?;
        // A kernel must be gone before its work can be found finished.
        drop(commands);
        marked.into_iter().zip(markers).try_for_each(|(at, marker)| self.keep_marker(at, marker))
    }

    /// Tells whether the batch has a watcher. At the process's exit it gets none.
    fn watch_batch(self: &Arc<Self>, locked: &mut Locked<'_>) -> bool {
        if !locked.backlog.is_watched
            && let Some(delay) = exit::Delay::begin()
        {
            let queue = self.clone();
            let watcher = move || {
                queue.send_batches_as_they_age();
                drop(delay);
            };
            locked.backlog.is_watched = self.scheduler.workers.run(watcher).is_ok();
            self.scheduler.batches.fetch_add(locked.backlog.is_watched.into(), Ordering::SeqCst);
        }
        locked.backlog.is_watched
    }

    /// It leaves the lock to the launching thread for as long as that sends full batches by itself.
    fn send_batches_as_they_age(&self) {
        loop {
            let (oldest, since) = (self.issued.load(Ordering::Acquire), Instant::now());
            while since.elapsed() < ROUND {
                std::hint::spin_loop();
            }
            if self.submitted.load(Ordering::Acquire) > oldest {
                // It stays so for as long as a thread is descheduled in the midst of `issue`.
                std::thread::yield_now();
                continue;
            }
            let mut locked = self.lock();
            let backlog = &mut locked.backlog;
            let gathered = backlog.is_gathering().then(|| self.take_batch(backlog)).flatten();
            let Some((to, batch)) = gathered else {
                backlog.is_watched = false;
                self.scheduler.batches.fetch_sub(1, Ordering::SeqCst);
                return;
            };
            self.is_sending.store(true, Ordering::Relaxed);
            // The admission lasts until the batch is with the driver.
            drop(locked.backlog);
            self.send(to, batch);
            self.is_sending.store(false, Ordering::Release);
        }
    }
}

/// Notes a launch that finds no batch.
fn continues_burst(backlog: &mut Backlog) -> bool {
    let now = Instant::now();
    backlog.last_lone_launch.replace(now).is_some_and(|last| now - last < BURST_GAP)
}
