//! Getting work to the stream in order: at once, or through the backlog.
//!
//! The threading rules are those of the parent module.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use offload_plugin_sdk::Result;

use super::backlog::{Backlog, HostTask, Step, Work};
use super::{Command, List, Needs, Queue, Ticket, timing};
use crate::base::callback::Callback;
use crate::base::lock::{BACKLOG, MutexGuard};
use crate::base::workers;
use crate::device::{Admitted, Launch};
use crate::profile;

/// A worker leaves a new command alone for this long. A sync that follows at once then runs it
/// itself, which is cheaper than handing it to another core and back.
const HEAD_START: Duration = Duration::from_micros(5);
/// It grows to this while syncs keep doing so, since each look costs their thread cache misses.
const LONGEST_HEAD_START: Duration = Duration::from_micros(20);

/// The right to issue tickets and to give the stream work.
pub(super) struct Locked<'a> {
    pub backlog: MutexGuard<'a, Backlog, BACKLOG>,
    _admitted: Admitted<'a>,
}

/// Facts about work that goes through the backlog.
#[derive(Default)]
pub struct Deferral {
    pub needs: Needs,
    /// The bytes that it holds.
    pub payload: usize,
    /// The caller has to wait for it, so it is refused where that wait would be.
    pub is_awaited: bool,
}

impl Queue {
    #[inline]
    pub fn launch(self: &Arc<Self>, launch: Launch<'_>) -> Result<()> {
        if launch.logs_asserts() {
            self.prepare_assert_log()?;
        }
        if !launch.parts().0.has_run() {
            // The driver may wait for the device in order to make room for its stack.
            self.scheduler.outwait_gathering(&self.device);
        }
        let left = if self.may_gather(&launch) { self.gather(launch)? } else { Some(launch) };
        left.map_or(Ok(()), |launch| self.enqueue(Command::Launch(launch)).map(drop))
    }

    pub fn enqueue_list(self: &Arc<Self>, list: &Arc<List>) -> Result<()> {
        if list.logs_asserts() {
            self.prepare_assert_log()?;
        }
        self.enqueue(Command::List(list.clone())).map(drop)
    }

    /// Adds a command. What it refers to is held until this returns.
    #[inline]
    pub fn enqueue(self: &Arc<Self>, command: Command<'_>) -> Result<Ticket> {
        self.device.ensure_alive()?;
        if self.is_synchronous() {
            if self.is_private
                && let Some(ticket) = self.run_if_idle(&command)
            {
                return Ok(ticket);
            }
        } else {
            self.make_room_for_command()?;
            let mut locked = self.lock();
            self.send_gathered(&mut locked);
            if locked.backlog.is_empty() || self.is_shared() {
                let ticket = self.next_ticket(&locked) + command.tickets() - 1;
                command.execute(self, ticket)?;
                self.issue(ticket, locked, true);
                return Ok(ticket);
            }
        }
        self.defer(command, false)
    }

    /// Adds a command to the backlog.
    pub fn defer(self: &Arc<Self>, command: Command<'_>, is_awaited: bool) -> Result<Ticket> {
        let (payload, command) = (command.payload(), command.into_owned()?);
        let mut locked = self.lock_with_room(is_awaited)?;
        if self.is_shared() {
            drop(locked);
            return self.enqueue(command);
        }
        self.schedule(&mut locked, true)?;
        let ticket = self.next_ticket(&locked) + command.tickets() - 1;
        locked.backlog.push(ticket, Work::Device(command), payload);
        self.issue(ticket, locked, false);
        Ok(ticket)
    }

    pub fn enqueue_callback(
        self: &Arc<Self>,
        function: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        let mut callback = Callback::new(function);
        let how =
            Deferral { needs: Needs::Callback(callback.permit.clone()), ..Deferral::default() };
        self.enqueue_on_host(how, move || callback.end_with(|function| function())).map(drop)
    }

    /// Adds a task that a worker runs between the work before and after it. Its error is reported
    /// by the next sync.
    pub fn enqueue_on_host(
        self: &Arc<Self>,
        Deferral { needs, payload, is_awaited }: Deferral,
        task: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<Ticket> {
        self.device.ensure_alive()?;
        self.ensure_not_captured("do work on the host")?;
        self.make_room_for_step()?;
        let mut locked = self.lock_with_room(is_awaited)?;
        if self.is_shared() {
            drop(locked);
            needs.detach_from(&self.device)?;
            locked = self.lock_with_room(is_awaited)?;
        }
        let (is_held, may_block) = (self.is_shared(), needs.may_block());
        let ticket = self.cover_foreign_work(&locked.backlog) + 1;
        let is_crossing = matches!(needs, Needs::Device(_));
        if is_held {
            self.hold_for(ticket, Box::new(task), needs)?;
        } else {
            self.schedule(&mut locked, false)?;
            locked.backlog.push(ticket, Work::Host(Some(Box::new(task)), needs), payload);
        }
        if is_crossing {
            self.last_crossing.store(ticket, Ordering::Relaxed);
        }
        if may_block {
            // Before the ticket is issued, so that a callback that sees the one sees the other.
            self.last_blocker.fetch_max(ticket, Ordering::Release);
        }
        self.issue(ticket, locked, is_held);
        Ok(ticket)
    }

    /// Runs a command of a synchronous stream on the calling thread, unless there is other work.
    pub fn run_if_idle(self: &Arc<Self>, command: &Command<'_>) -> Option<Ticket> {
        let mut locked = self.lock();
        if locked.backlog.has_runner || !locked.backlog.is_empty() {
            return None;
        }
        locked.backlog.has_runner = true;
        let ticket = self.next_ticket(&locked);
        self.issue(ticket, locked, false);
        self.finish(ticket, self.execute_deferred(command, ticket));
        self.stop_running(self.lock());
        Some(ticket)
    }

    /// Runs a synchronous stream's commands up to `ticket` on a thread that would only wait for
    /// them, if no worker has begun.
    pub(super) fn help_until(self: &Arc<Self>, ticket: Ticket) {
        let is_due = |step: &Step| step.ticket <= ticket && matches!(step.work, Work::Device(_));
        if let Some(locked) = self.run_steps(self.lock(), is_due) {
            self.stop_running(locked);
        }
    }

    #[inline]
    pub(super) fn lock(&self) -> Locked<'_> {
        let locked = self.lock_to_gather();
        self.outwait_sending();
        locked
    }

    /// Without the right to give the stream work.
    #[inline]
    pub(super) fn lock_to_gather(&self) -> Locked<'_> {
        let admitted = self.device.admit();
        Locked { backlog: self.backlog.lock_eagerly(), _admitted: admitted }
    }

    fn lock_with_room(self: &Arc<Self>, is_awaited: bool) -> Result<Locked<'_>> {
        loop {
            let mut locked = self.lock();
            if is_awaited {
                self.ensure_later_work_waitable()?;
            }
            let Some(ticket) = locked.backlog.fullness() else {
                return locked.backlog.reserve().map(|()| locked);
            };
            drop(locked);
            self.wait(ticket)?;
        }
    }

    pub(super) fn next_ticket(&self, _: &Locked<'_>) -> Ticket {
        self.issued.load(Ordering::Relaxed) + 1
    }

    #[inline]
    pub(super) fn issue(self: &Arc<Self>, ticket: Ticket, locked: Locked<'_>, is_submitted: bool) {
        self.last_own.store(ticket, Ordering::Relaxed);
        // First, because this wakes nobody: a thread that saw the ticket as issued but not yet as
        // submitted could go to sleep for good.
        if is_submitted {
            self.submitted.store(ticket, Ordering::Release);
        }
        // Sequentially consistent for the sake of the busy list.
        self.issued.store(ticket, Ordering::SeqCst);
        // The admission lasts until the queue is listed.
        drop(locked.backlog);
        self.scheduler.busy.list(self);
    }

    fn schedule(self: &Arc<Self>, locked: &mut Locked<'_>, is_command: bool) -> Result<()> {
        if !locked.backlog.has_runner && !locked.backlog.is_scheduled {
            let queue = self.clone();
            let head_start = (is_command && self.is_synchronous())
                .then(|| (self.next_ticket(locked), Instant::now()));
            self.scheduler.workers.run(move || {
                if let Some((ticket, issued_at)) = head_start {
                    queue.stand_by(ticket, issued_at);
                }
                queue.run_backlog();
            })?;
            locked.backlog.is_scheduled = true;
        }
        Ok(())
    }

    /// Returns when a command has outlasted its head start, or no more are coming.
    fn stand_by(&self, mut ticket: Ticket, mut since: Instant) {
        let mut head_start = HEAD_START;
        loop {
            while since.elapsed() < head_start {
                std::hint::spin_loop();
            }
            let newest = self.issued.load(Ordering::Relaxed);
            if newest == ticket || !self.has_completed(ticket) {
                return;
            }
            (ticket, since) = (newest, Instant::now());
            head_start = LONGEST_HEAD_START.min(2 * head_start);
        }
    }

    fn stop_running(self: &Arc<Self>, mut locked: Locked<'_>) {
        locked.backlog.has_runner = false;
        if !locked.backlog.is_empty() && self.schedule(&mut locked, false).is_err() {
            // Blocking this caller is better than stranding the work.
            drop(locked);
            self.run_backlog();
        }
    }

    fn run_backlog(self: &Arc<Self>) {
        let mut locked = self.lock();
        locked.backlog.is_scheduled = false;
        self.run_all_steps(locked);
    }

    /// Takes over from a runner that has parked.
    fn resume_backlog(self: &Arc<Self>) {
        let mut locked = self.lock();
        locked.backlog.has_runner = false;
        self.run_all_steps(locked);
    }

    fn run_all_steps<'a>(self: &'a Arc<Self>, locked: Locked<'a>) {
        if let Some(mut locked) = self.run_steps(locked, |_| true) {
            locked.backlog.has_runner = false;
        }
    }

    /// Becomes the runner, unless there is one, and runs steps while they are due. It gives the lock
    /// if the caller is still the runner.
    fn run_steps<'a>(
        self: &'a Arc<Self>,
        mut locked: Locked<'a>,
        is_due: impl Fn(&Step) -> bool,
    ) -> Option<Locked<'a>> {
        if std::mem::replace(&mut locked.backlog.has_runner, true) {
            return None;
        }
        while let Some(step) = locked.backlog.first().filter(|step| is_due(step)) {
            if let Work::Host(_, needs) = &step.work
                && self.park_for(needs, Self::resume_backlog)
            {
                return None;
            }
            locked = step.origin.clone().resume(|| self.run_first_step(locked));
        }
        Some(locked)
    }

    /// The lock is given up in between, so that other threads can enqueue.
    fn run_first_step<'a>(self: &'a Arc<Self>, mut locked: Locked<'a>) -> Locked<'a> {
        if let Some(Step { ticket, work: Work::Host(task, needs), .. }) = locked.backlog.first() {
            let (ticket, task, needs) = (*ticket, task.take(), needs.clone());
            drop(locked);
            self.run_host_step(ticket, task.expect("a step has one runner"), needs);
            let mut locked = self.lock();
            locked.backlog.pop();
            return locked;
        }
        if self.send_batch(&mut locked) {
            drop(locked);
            return self.lock();
        }
        let Some((ticket, command)) = locked.backlog.pop_command_if(|_| true) else {
            return locked;
        };
        let locked = (!self.is_synchronous()).then_some(locked);
        let outcome = self.execute_deferred(&command, ticket);
        // A kernel must be gone before its module can be reclaimed.
        drop(command);
        match locked.is_some() {
            true => self.note_submitted(ticket, outcome),
            false => self.finish(ticket, outcome),
        }
        drop(locked);
        self.lock()
    }

    /// Runs a task once the work before it has finished. No lock is held.
    pub(super) fn run_host_step(self: &Arc<Self>, ticket: Ticket, task: HostTask, needs: Needs) {
        let outcome = self.wait_unchecked(ticket - 1).and_then(|()| {
            self.note_running(needs);
            let run = || workers::catch_panic(task);
            if profile::is_on() { timing::host_step(self, ticket, run) } else { run() }
        });
        self.finish(ticket, outcome);
        self.release_finished_holds();
    }

    pub(super) fn execute_deferred(&self, command: &Command<'_>, ticket: Ticket) -> Result<()> {
        self.device.ensure_alive()?;
        workers::catch_panic(|| command.execute(self, ticket))
    }
}
