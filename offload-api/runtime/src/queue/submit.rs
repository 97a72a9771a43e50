//! Getting work to the stream in order: at once, or through the backlog.
//!
//! The threading rules are those of the parent module.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use offload_plugin_sdk::Result;

use super::faults::Log;
use super::{Command, Queue, Ticket, timing};
use crate::base::lock::{BACKLOG, MutexGuard};
use crate::base::workers;
use crate::device::Launch;
use crate::profile::{self, Origin};

/// A backlog this large is a full queue, on which enqueueing waits.
const MAX_BACKLOG_BYTES: usize = 1 << 30;

/// A worker leaves a new command alone for this long. A sync that follows at once then runs it
/// itself, which is cheaper than handing it to another core and back.
const HEAD_START: Duration = Duration::from_micros(5);

pub(super) type HostTask = Box<dyn FnOnce() -> Result<()> + Send>;

pub(super) enum Work {
    Device(Command<'static>),
    /// It stays in the backlog while it runs, without its task.
    Host(Option<HostTask>),
}

pub(super) struct Step {
    pub ticket: Ticket,
    pub work: Work,
    pub origin: Origin,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Backlog {
    steps: VecDeque<Step>,
    bytes: usize,
    has_runner: bool,
    /// A worker is on its way. It may find that another thread has become the runner.
    is_scheduled: bool,
}

pub(super) type Locked<'a> = MutexGuard<'a, Backlog, BACKLOG>;

impl Backlog {
    fn push(&mut self, ticket: Ticket, work: Work, payload: usize) {
        let bytes = size_of::<Step>() + payload;
        self.bytes += bytes;
        self.steps.push_back(Step { ticket, work, bytes, origin: Origin::current() });
    }

    fn pop(&mut self) -> Option<Step> {
        self.steps.pop_front().inspect(|step| self.bytes -= step.bytes)
    }

    /// The step before the last `count`.
    pub(super) fn before_last(&self, count: usize) -> Option<Ticket> {
        self.steps.iter().nth_back(count).map(|step| step.ticket)
    }

    pub(super) fn running_host_step(&self) -> Option<Ticket> {
        let first = self.steps.front()?;
        matches!(first.work, Work::Host(None)).then_some(first.ticket)
    }

    /// Takes out the first step that has not begun, if it is no later than `last`.
    pub(super) fn take_waiting(&mut self, last: Ticket) -> Option<Step> {
        let first = usize::from(self.running_host_step().is_some());
        self.steps.get(first).filter(|step| step.ticket <= last)?;
        self.steps.remove(first).inspect(|step| self.bytes -= step.bytes)
    }
}

impl Queue {
    #[inline]
    pub fn launch(self: &Arc<Self>, launch: Launch<'_>) -> Result<()> {
        if launch.parts().0.info.logs_asserts && self.progress.lock().faults.assert_log.is_none() {
            let log = Log::new(&self.device)?;
            self.progress.lock().faults.assert_log.get_or_insert(log);
        }
        self.enqueue(Command::Launch(launch)).map(drop)
    }

    /// Adds a command. What it refers to has been checked, and is held until this returns.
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
            let backlog = self.backlog.lock_eagerly();
            if backlog.steps.is_empty() || self.is_shared() {
                let ticket = self.next_ticket(&backlog);
                command.execute(self, ticket)?;
                self.issue(ticket, backlog, true);
                return Ok(ticket);
            }
        }
        self.defer(command)
    }

    fn defer(self: &Arc<Self>, command: Command<'_>) -> Result<Ticket> {
        let payload = command.payload();
        let command = command.into_owned();
        let mut backlog = self.lock_with_room()?;
        if self.is_shared() {
            drop(backlog);
            return self.enqueue(command);
        }
        self.schedule(&mut backlog, true)?;
        let ticket = self.next_ticket(&backlog);
        backlog.push(ticket, Work::Device(command), payload);
        self.issue(ticket, backlog, false);
        Ok(ticket)
    }

    /// Adds a task that a worker runs between the work before and after it. `payload` is the bytes
    /// that it holds. Its error is reported by the next sync.
    pub fn enqueue_on_host(
        self: &Arc<Self>,
        payload: usize,
        task: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<Ticket> {
        self.device.ensure_alive()?;
        self.make_room_for_step()?;
        let mut backlog = self.lock_with_room()?;
        if self.is_shared() {
            return self.enqueue_held(backlog, Box::new(task));
        }
        self.schedule(&mut backlog, false)?;
        let ticket = self.next_ticket(&backlog);
        backlog.push(ticket, Work::Host(Some(Box::new(task))), payload);
        self.issue(ticket, backlog, false);
        Ok(ticket)
    }

    /// Adds a host step that is, or may wait for, a callback.
    pub fn enqueue_blocker(
        self: &Arc<Self>,
        task: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let queue = self.clone();
        let ticket = self.enqueue_on_host(0, move || {
            // The task may begin before its ticket has been noted below.
            let running = queue.completed.load(Ordering::Acquire) + 1;
            queue.last_blocker.fetch_max(running, Ordering::Release);
            task()
        })?;
        self.last_blocker.fetch_max(ticket, Ordering::Release);
        Ok(())
    }

    /// Runs a command of a synchronous stream on the calling thread, unless there is other work.
    pub fn run_if_idle(self: &Arc<Self>, command: &Command<'_>) -> Option<Ticket> {
        let mut backlog = self.backlog.lock();
        if backlog.has_runner || !backlog.steps.is_empty() {
            return None;
        }
        backlog.has_runner = true;
        let ticket = self.next_ticket(&backlog);
        self.issue(ticket, backlog, false);
        self.finish(ticket, self.execute_deferred(command, ticket));
        self.stop_running(self.backlog.lock());
        Some(ticket)
    }

    /// Runs a synchronous stream's commands up to `ticket` on a thread that would only wait for
    /// them, if no worker has begun.
    pub(super) fn help_until(self: &Arc<Self>, ticket: Ticket) {
        let mut backlog = self.backlog.lock();
        if backlog.has_runner {
            return;
        }
        backlog.has_runner = true;
        let is_due = |step: &Step| step.ticket <= ticket && matches!(step.work, Work::Device(_));
        while backlog.steps.front().is_some_and(is_due) {
            self.run_step(&mut backlog);
        }
        self.stop_running(backlog);
    }

    fn lock_with_room(self: &Arc<Self>) -> Result<Locked<'_>> {
        loop {
            let backlog = self.backlog.lock();
            match backlog.steps.get(backlog.steps.len() / 2) {
                Some(middle) if backlog.bytes > MAX_BACKLOG_BYTES => {
                    let ticket = middle.ticket;
                    drop(backlog);
                    self.wait(ticket)?;
                }
                _ => return Ok(backlog),
            }
        }
    }

    fn next_ticket(&self, _locked: &Backlog) -> Ticket {
        self.issued.load(Ordering::Relaxed) + 1
    }

    #[inline]
    pub(super) fn issue(self: &Arc<Self>, ticket: Ticket, backlog: Locked<'_>, is_submitted: bool) {
        // First, because this wakes nobody: a thread that saw the ticket as issued but not yet as
        // submitted could go to sleep for good.
        if is_submitted {
            self.submitted.store(ticket, Ordering::Release);
        }
        // Sequentially consistent for the sake of the busy list.
        self.issued.store(ticket, Ordering::SeqCst);
        drop(backlog);
        self.scheduler.busy.list(self);
    }

    fn schedule(self: &Arc<Self>, backlog: &mut Backlog, is_command: bool) -> Result<()> {
        if !backlog.has_runner && !backlog.is_scheduled {
            let queue = self.clone();
            let head_start = (is_command && self.is_synchronous())
                .then(|| (self.next_ticket(backlog), Instant::now()));
            self.scheduler.workers.run(move || {
                if let Some((ticket, issued_at)) = head_start {
                    queue.stand_by(ticket, issued_at);
                }
                queue.run_backlog();
            })?;
            backlog.is_scheduled = true;
        }
        Ok(())
    }

    /// Returns when a command has outlasted its head start, or no more are coming.
    fn stand_by(&self, mut ticket: Ticket, mut since: Instant) {
        loop {
            while since.elapsed() < HEAD_START {
                std::hint::spin_loop();
            }
            let newest = self.issued.load(Ordering::Relaxed);
            if newest == ticket || !self.has_completed(ticket) {
                return;
            }
            (ticket, since) = (newest, Instant::now());
        }
    }

    fn stop_running(self: &Arc<Self>, mut backlog: Locked<'_>) {
        backlog.has_runner = false;
        if !backlog.steps.is_empty() && self.schedule(&mut backlog, false).is_err() {
            // Blocking this caller is better than stranding the work.
            drop(backlog);
            self.run_backlog();
        }
    }

    fn run_backlog(self: &Arc<Self>) {
        let mut backlog = self.backlog.lock();
        backlog.is_scheduled = false;
        if backlog.has_runner {
            return;
        }
        backlog.has_runner = true;
        while !backlog.steps.is_empty() {
            self.run_step(&mut backlog);
            parking_lot::MutexGuard::bump(backlog.raw());
        }
        backlog.has_runner = false;
    }

    fn run_step(self: &Arc<Self>, backlog: &mut Locked<'_>) {
        let origin = backlog.steps.front().map(|step| step.origin.clone());
        origin.unwrap_or_default().resume(|| self.run_first_step(backlog));
    }

    fn run_first_step(self: &Arc<Self>, backlog: &mut Locked<'_>) {
        if let Some(Step { ticket, work: Work::Host(task), .. }) = backlog.steps.front_mut() {
            let (ticket, task) = (*ticket, task.take().expect("a step has one runner"));
            backlog.unlocked(|| self.run_host_step(ticket, task));
            backlog.pop();
        } else if let Some(Step { ticket, work: Work::Device(command), .. }) = backlog.pop() {
            if self.is_synchronous() {
                backlog.unlocked(|| {
                    let outcome = self.execute_deferred(&command, ticket);
                    // A kernel must be gone before its module can be reclaimed.
                    drop(command);
                    self.finish(ticket, outcome);
                });
            } else {
                let outcome = self.execute_deferred(&command, ticket);
                drop(command);
                self.note_submitted(ticket, outcome);
            }
        }
    }

    /// Runs a task once the work before it has finished. No lock is held.
    pub(super) fn run_host_step(self: &Arc<Self>, ticket: Ticket, task: HostTask) {
        let outcome = self.wait_unchecked(ticket - 1).and_then(|()| {
            let run = || workers::catch_panic(task);
            match profile::is_on() {
                true => timing::host_step(self, ticket, run),
                false => run(),
            }
        });
        self.finish(ticket, outcome);
        self.release_finished_holds();
    }

    pub(super) fn execute_deferred(&self, command: &Command<'_>, ticket: Ticket) -> Result<()> {
        self.device.ensure_alive()?;
        workers::catch_panic(|| command.execute(self, ticket))
    }
}
