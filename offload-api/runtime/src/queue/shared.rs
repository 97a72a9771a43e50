//! Queues whose stream has been handed to another library.
//!
//! That library's work cannot wait in the backlog, so nothing does. A host step puts a *hold* into
//! the stream instead, and later work is submitted behind it. [`super::needs`] makes that safe.
//!
//! # Threading
//! A stream that fills up behind a hold blocks its submitter in the driver, with the backlog locked,
//! until the hold is released. So running a held step and releasing its hold never wait for the
//! backlog, and neither do the calls that only look at a queue.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use offload_plugin_sdk::{Hold, Result, ensure, error, spin};

use super::backlog::{Backlog, HostTask, Step, Work};
use super::submit::Locked;
use super::{Needs, Queue, Ticket};
use crate::base::callback::ensure_not_held;
use crate::device::Device;
use crate::profile::Origin;

/// With this many commands behind holds the queue is full. CUDA's streams take twice as many, and
/// a thread that waits for room in the driver can hold up other threads' calls there.
const MAX_HELD_COMMANDS: usize = 512;
/// A marker and a hold.
const COMMANDS_PER_STEP: usize = 2;
/// The profile adds two markers to each command, for which there is room only so far.
const MAX_TIMED_COMMANDS: usize = 200;
const MAX_HELD_STEPS: usize = MAX_HELD_COMMANDS / COMMANDS_PER_STEP;

#[derive(Default)]
pub(super) struct Held {
    /// Those that have not begun.
    steps: VecDeque<(Ticket, HostTask, Needs, Origin)>,
    has_runner: bool,
    holds: VecDeque<(Ticket, Box<dyn Hold>)>,
    /// Added since the stream was last found without a hold.
    commands: usize,
    /// The last held step that is a copy or a wait, and so may need another plugin's driver.
    last_dependent: Ticket,
    /// A peer group, and the ticket up to which the host steps do not need its driver.
    detached: (usize, Ticket),
}

impl Queue {
    /// Gives out the driver's stream. From now on its order is the queue's order at all times.
    pub fn share(self: &Arc<Self>) -> Result<usize> {
        let handle = (self.timeline().and_then(|timeline| timeline.native_handle()))
            .ok_or_else(|| error!(UNSUPPORTED, "{} has no native queues", self.device))?;
        if !self.is_shared() {
            ensure_not_held()?;
            let locked = self.lock_detached(&self.device, Ticket::MAX)?;
            self.is_shared.store(true, Ordering::SeqCst);
            self.is_batching.store(false, Ordering::Relaxed);
            drop(locked);
        }
        self.scheduler.busy.list(self);
        Ok(handle)
    }

    /// Whether another library is recording the stream into a graph, so that its work does not run.
    #[inline]
    pub fn is_captured(&self) -> bool {
        self.is_shared() && self.timeline().is_some_and(|timeline| timeline.is_captured())
    }

    #[inline]
    pub fn ensure_not_captured(&self, what: &str) -> Result<()> {
        ensure!(
            !self.is_captured(),
            UNSUPPORTED,
            "a queue cannot {what} while its stream is captured"
        );
        Ok(())
    }

    /// Lets the work up to `last` finish without new calls to `holder`'s driver.
    pub(super) fn detach_from(self: &Arc<Self>, holder: &Device, last: Ticket) -> Result<()> {
        let is_submitted = self.submitted.load(Ordering::Acquire) >= last;
        if !is_submitted {
            self.lock_detached(holder, last)?;
        }
        // Another plugin's held steps are independent of its own driver only, and any of its streams
        // may wait for them.
        let is_dependent =
            |queue: &Arc<Self>| !queue.has_completed(queue.held.lock().last_dependent);
        let peers = || self.scheduler.busy.queues(|other| self.device.reaches(other));
        let may_need_holder = holder.traits().releases_wait_for_device
            && !self.device.reaches(holder)
            && peers().iter().any(is_dependent);
        if may_need_holder { self.wait(last) } else { Ok(()) }
    }

    /// A queue of that driver also submits the work. Otherwise a hold would wait for work that is
    /// submitted after it, which the driver may put behind it in the same hardware queue.
    fn lock_detached(self: &Arc<Self>, holder: &Device, last: Ticket) -> Result<Locked<'_>> {
        let submits = self.device.reaches(holder) && !self.is_synchronous();
        let (group, known) = self.held.lock().detached;
        let mut detached = if group == holder.peer_group() { known } else { 0 };
        loop {
            let mut locked = self.lock();
            let too_early = locked.backlog.before_last(MAX_HELD_STEPS, last).filter(|_| submits);
            let next = locked.backlog.host_step_after(detached);
            let next = next.filter(|step| step.0 <= last).map(|(at, needs)| (at, needs.clone()));
            match (too_early, next) {
                (Some(ticket), _) => {
                    drop(locked);
                    self.wait(ticket)?;
                }
                (None, Some((ticket, needs))) => {
                    drop(locked);
                    if !needs.detach_from(holder)? {
                        self.wait(ticket)?;
                    }
                    detached = ticket;
                    self.held.lock().detached = (holder.peer_group(), detached);
                }
                (None, None) if submits => {
                    self.submit_behind_holds(&mut locked.backlog, last);
                    return Ok(locked);
                }
                (None, None) => return Ok(locked),
            }
        }
    }

    fn submit_behind_holds(self: &Arc<Self>, backlog: &mut Backlog, last: Ticket) {
        // The runner may have gone past `last` meanwhile, to a step that has not been detached.
        let is_unheld =
            |&ticket: &Ticket| ticket <= last && self.submitted.load(Ordering::Acquire) < ticket;
        if let Some(ticket) = backlog.running_host_step().filter(is_unheld) {
            let outcome = self.hold_before(ticket);
            // Its runner may have finished before there was a hold to release.
            self.release_finished_holds();
            self.note_submitted(ticket, outcome);
        }
        while let Some(Step { ticket, work, origin, .. }) = backlog.take_waiting(last) {
            self.held.lock().commands += COMMANDS_PER_STEP;
            let outcome = origin.resume(|| match work {
                Work::Device(command) => self.execute_deferred(&command, ticket),
                Work::Host(task, needs) => {
                    self.hold_for(ticket, task.expect("it has not begun"), needs)
                }
            });
            self.note_submitted(ticket, outcome);
        }
    }

    /// Called when the queue's handle is gone, and with it others' right to use the stream.
    pub fn abandon(self: &Arc<Self>) {
        if self.is_shared() {
            self.tail();
            // With a hold left, work goes on being submitted in order all the same.
            self.is_shared.store(false, Ordering::Release);
        }
        self.scheduler.busy.forget_if_idle(self);
    }

    /// The ticket that covers all work so far, other libraries' included.
    #[inline]
    pub fn tail(&self) -> Ticket {
        match self.is_shared() {
            true => self.cover_foreign_work(&self.backlog.lock()),
            false => self.issued.load(Ordering::Acquire),
        }
    }

    /// The same, unless it would wait for a thread that is blocked on the full stream.
    #[inline]
    pub fn try_tail(&self) -> Option<Ticket> {
        match self.is_shared() {
            true => spin::poll_for(spin::BEFORE_SLEEP, || self.backlog.try_lock())
                .map(|backlog| self.cover_foreign_work(&backlog)),
            false => Some(self.issued.load(Ordering::Acquire)),
        }
    }

    /// Issues a ticket that stands for whatever other libraries have added to the stream.
    pub(super) fn cover_foreign_work(&self, _locked: &Backlog) -> Ticket {
        let last = self.issued.load(Ordering::Relaxed);
        if !self.is_shared() || self.device.ensure_alive().is_err() {
            return last;
        }
        // A shared queue is always on the busy list.
        self.submitted.store(last + 1, Ordering::Release);
        self.issued.store(last + 1, Ordering::SeqCst);
        last + 1
    }

    /// Whether the stream can take the markers that time a command.
    pub(super) fn can_time(&self) -> bool {
        !self.is_captured()
            && (!self.has_holds() || self.held.lock().commands <= MAX_TIMED_COMMANDS)
    }

    pub(super) fn has_holds(&self) -> bool {
        self.was_ever_held.load(Ordering::Relaxed) && !self.held.lock().holds.is_empty()
    }

    /// Waits if too much is behind holds. One more command follows.
    #[inline]
    pub(super) fn make_room_for_command(self: &Arc<Self>) -> Result<()> {
        match self.was_ever_held.load(Ordering::Relaxed) && !self.is_captured() {
            true => self.make_room_behind_holds(1),
            false => Ok(()),
        }
    }

    /// The same for a host step.
    pub(super) fn make_room_for_step(self: &Arc<Self>) -> Result<()> {
        self.make_room_behind_holds(COMMANDS_PER_STEP)
    }

    fn make_room_behind_holds(self: &Arc<Self>, commands: usize) -> Result<()> {
        let mut held = self.held.lock();
        while let Some(&(last, _)) = held.holds.back().filter(|hold| !self.has_completed(hold.0)) {
            if held.commands + commands <= MAX_HELD_COMMANDS {
                held.commands += commands;
                return Ok(());
            }
            held.unlocked(|| self.wait(last))?;
        }
        held.commands = 0;
        Ok(())
    }

    /// Holds the stream until a worker has run `task`. The caller holds the backlog.
    pub(super) fn hold_for(
        self: &Arc<Self>,
        ticket: Ticket,
        task: HostTask,
        needs: Needs,
    ) -> Result<()> {
        self.hold_before(ticket)?;
        let mut held = self.held.lock();
        if !held.has_runner {
            let queue = self.clone();
            self.scheduler
                .workers
                .run(move || queue.run_held())
                .inspect_err(|_| drop(held.holds.pop_back()))?;
            held.has_runner = true;
        }
        if matches!(needs, Needs::Point(_) | Needs::Device(_)) {
            held.last_dependent = ticket;
        }
        held.steps.push_back((ticket, task, needs, Origin::current()));
        Ok(())
    }

    fn hold_before(&self, ticket: Ticket) -> Result<()> {
        let timeline = self.timeline().expect("only a timeline is held");
        let hold = self.mark(timeline, ticket - 1, false).and_then(|_| timeline.hold());
        let hold = self.device.watch(hold)?;
        self.was_ever_held.store(true, Ordering::Relaxed);
        self.held.lock().holds.push_back((ticket, hold));
        Ok(())
    }

    /// Lets the stream go on past the steps that have finished.
    pub(super) fn release_finished_holds(&self) {
        let holds = &mut self.held.lock().holds;
        while holds.pop_front_if(|hold| self.has_completed(hold.0)).is_some() {}
    }

    fn run_held(self: &Arc<Self>) {
        loop {
            let mut held = self.held.lock();
            let Some((.., needs, _)) = held.steps.front() else { return held.has_runner = false };
            let needs = needs.clone();
            drop(held);
            if self.park_for(&needs, Self::run_held) {
                return;
            }
            let first = self.held.lock().steps.pop_front();
            let (ticket, task, needs, origin) = first.expect("only the runner takes steps");
            origin.resume(|| self.run_host_step(ticket, task, needs));
        }
    }
}
