//! Learning how far a queue has come: polling, and waiting by spinning and then sleeping.
//!
//! Completion is not tracked per command. An idle stream has finished all that was submitted, and
//! markers are placed only for events and for those who sleep or would otherwise starve.
//!
//! The threading rules are those of the parent module.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use offload_plugin_sdk::{Errc, Marker, Result, Timeline, ensure, spin};

use super::faults::Faults;
use super::parked::Parked;
use super::{Needs, Point, Queue, Ticket};
use crate::base::callback::{in_callback, in_held_callback};
use crate::base::lock::{MutexGuard, QUEUE_STATE};
use crate::device::{Block, Sleeper};
use crate::profile;

/// A driver takes up to 200 µs to wake a sleeper, which is 2% of this.
pub(super) const SPIN_FOR_DEVICE: Duration = Duration::from_millis(10);
/// A marker on an idle stream is reached within this.
const SPIN_FOR_MARKER: Duration = Duration::from_micros(20);
/// A callback that runs for this long counts as blocked.
const BLOCKED_AFTER: Duration = Duration::from_millis(250);
const NAP_DURING_CAPTURE: Duration = Duration::from_millis(1);
/// Past these, a queue that nobody waits for is polled so that it lets go of what it holds.
const MARKERS_BEFORE_POLL: usize = 64;
const STAGING_BEFORE_POLL: usize = 8 << 20;
/// A queue that holds this much staging memory is full.
const MAX_STAGING: usize = 256 << 20;

/// A marker, and the ticket up to which it covers the work.
type Covering = (Ticket, Arc<dyn Marker>);

type Locked<'a> = MutexGuard<'a, Progress, QUEUE_STATE>;

#[derive(Default)]
pub(super) struct Progress {
    /// The oldest is first, as below.
    markers: VecDeque<Covering>,
    staging: VecDeque<(Ticket, Block)>,
    staging_bytes: usize,
    /// The earliest ticket that a sleeper needs.
    wake_at: Option<Ticket>,
    /// The host step that is running, and since when.
    running: Option<(Needs, Instant)>,
    pub(super) faults: Faults,
    pub(super) parked: Parked,
    pub(super) profiled: VecDeque<(Ticket, profile::Work)>,
}

impl Sleeper for Queue {
    fn wake(&self) {
        self.progress.lock().parked.advance();
        self.progressed.notify_all();
    }
}

impl Queue {
    /// Waits for all work so far, and reports its first failure once.
    pub fn sync(self: &Arc<Self>) -> Result<()> {
        self.ensure_later_work_waitable()?;
        let ticket = self.tail();
        self.wait(ticket)?;
        self.progress.lock().faults.report(ticket)
    }

    /// Whether all work so far has finished. It never blocks.
    pub fn is_idle(&self) -> Result<bool> {
        self.ensure_not_captured("be queried")?;
        let ask_stream = || self.timeline().map_or(Ok(false), |timeline| timeline.is_idle());
        self.try_tail().map_or_else(|| self.device.watch(ask_stream()), |tail| self.poll(tail))
    }

    /// Whether the work up to `ticket` has finished. It never blocks.
    pub fn poll(&self, ticket: Ticket) -> Result<bool> {
        let submitted = self.submitted.load(Ordering::Acquire);
        let timeline = match self.timeline() {
            Some(timeline) if submitted >= ticket && !self.has_completed(ticket) => timeline,
            _ => return self.device.ensure_alive().map(|()| self.has_completed(ticket)),
        };
        let covering = self.marker_covering(ticket);
        let (covered, is_done) = match &covering {
            Some((covered, marker)) => (*covered, marker.is_reached()),
            None => (submitted, timeline.is_idle()),
        };
        if self.settle(covered, is_done)? {
            return Ok(true);
        }
        // The stream may never be idle while later work keeps coming.
        if covering.is_none() && submitted > ticket {
            self.try_mark(timeline)?;
        }
        Ok(false)
    }

    /// Whether all that has been submitted has finished. It never blocks.
    pub(super) fn poll_stream(&self) -> Result<bool> {
        let submitted = self.submitted.load(Ordering::Acquire);
        match self.timeline().filter(|_| !self.has_completed(submitted)) {
            Some(timeline) => self.settle(submitted, timeline.is_idle()),
            None => Ok(true),
        }
    }

    /// The same as [`Self::poll`] for a shared queue that is polled on nobody's behalf. Asking the stream would spoil
    /// a capture that begins just then, so this asks markers, and keeps only one of its own pending.
    pub(super) fn poll_by_marker(&self, ticket: Ticket) -> Result<bool> {
        let is_reached = |(covered, marker): &Covering| self.settle(*covered, marker.is_reached());
        let last = || self.progress.lock().markers.back().cloned();
        let pending = self.marker_covering(ticket).or_else(last);
        if !self.has_completed(ticket)
            && pending.as_ref().map_or(Ok(true), is_reached)?
            && !self.has_completed(ticket)
            && let Some(new) = self.timeline().map_or(Ok(None), |line| self.try_mark(line))?
        {
            spin::poll_for(SPIN_FOR_MARKER, || (is_reached(&new) != Ok(false)).then_some(()));
        }
        Ok(self.has_completed(ticket))
    }

    /// Places a marker behind all submitted work, if that cannot block. Behind a hold, which brings
    /// a marker of its own, the stream may be full.
    fn try_mark(&self, timeline: &dyn Timeline) -> Result<Option<Covering>> {
        let may_mark = !self.has_holds() && !in_held_callback();
        let backlog = may_mark.then(|| self.backlog.try_lock()).flatten();
        let backlog = backlog.filter(|_| !self.is_sending.load(Ordering::Acquire));
        backlog.map_or(Ok(None), |_locked| self.mark_submitted(timeline))
    }

    /// `None` while the stream is captured. The caller holds the backlog.
    fn mark_submitted(&self, timeline: &dyn Timeline) -> Result<Option<Covering>> {
        let submitted = self.submitted.load(Ordering::Acquire);
        match self.device.watch(self.mark(timeline, submitted, false)) {
            Err(error) if error.code() == Errc::UNSUPPORTED => Ok(None),
            marked => marked.map(|marker| Some((submitted, marker))),
        }
    }

    /// Waits for the work up to `ticket`. Failed work counts as finished.
    #[inline]
    pub fn wait(self: &Arc<Self>, ticket: Ticket) -> Result<()> {
        self.ensure_waitable(ticket)?;
        self.wait_unchecked(ticket)
    }

    /// Refuses a wait by a callback that could be a wait for itself, and one for captured work.
    #[inline]
    pub fn ensure_waitable(&self, ticket: Ticket) -> Result<()> {
        // A wait on the device ends without anybody noticing.
        let has_passed = || {
            self.poll(self.last_blocker.load(Ordering::Acquire)).is_ok() && !self.awaits_callback()
        };
        ensure!(
            !(self.awaits_callback() && !self.has_completed(ticket) && in_callback())
                || has_passed(),
            UNSUPPORTED,
            "a host function cannot wait for a queue with unfinished host functions or event waits"
        );
        if self.is_captured()
            && !self.has_completed(ticket)
            && self.marker_covering(ticket).is_none()
        {
            return self.ensure_not_captured("be waited for");
        }
        Ok(())
    }

    /// The same for work that has yet to be enqueued.
    #[inline]
    pub fn ensure_later_work_waitable(&self) -> Result<()> {
        self.ensure_waitable(Ticket::MAX)
    }

    /// Whether its running step is a callback that has taken a while, or waits for one of `stuck`.
    pub(super) fn is_blocked(&self, stuck: &[Point]) -> bool {
        let running = self.progress.lock().running.clone();
        running.is_some_and(|(needs, since)| match needs {
            Needs::Callback(_) => since.elapsed() >= BLOCKED_AFTER,
            Needs::Point(point) => {
                !point.queue.has_completed(point.ticket) && stuck.iter().any(|it| it.covers(&point))
            }
            Needs::Nothing | Needs::Device(_) => false,
        })
    }

    pub(super) fn note_running(&self, needs: Needs) {
        if needs.may_block() {
            self.progress.lock().running = Some((needs, Instant::now()));
        }
    }

    pub fn awaits_callback(&self) -> bool {
        !self.has_completed(self.last_blocker.load(Ordering::Acquire))
    }

    /// Whether the stream itself, and not only the backlog, may be waiting for a callback.
    pub fn is_held_on_device(&self) -> bool {
        let step = self.last_blocker.load(Ordering::Acquire);
        !self.has_completed(step)
            && (step <= self.submitted.load(Ordering::Acquire) || self.has_holds())
    }

    pub(super) fn wait_unchecked(self: &Arc<Self>, ticket: Ticket) -> Result<()> {
        if self.has_completed(ticket) {
            return self.device.ensure_alive();
        }
        let timeline = self.timeline();
        if timeline.is_none() {
            self.help_until(ticket);
        }
        self.send_gathered_until(ticket);
        let limit = if timeline.is_some() { SPIN_FOR_DEVICE } else { spin::BEFORE_SLEEP };
        let ended = || self.poll(ticket).map(|is_done| is_done.then_some(())).transpose();
        if let Some(outcome) = spin::poll_for(limit, ended) {
            return outcome;
        }

        self.sleep_until_submitted(ticket, || self.device.ensure_alive().is_err());
        while let (false, Some(timeline)) = (self.poll(ticket)?, timeline) {
            match self.marker_to_sleep_on(timeline, ticket)? {
                Some((covered, marker)) => {
                    _ = self.settle(covered, marker.wait().map(|()| true))?
                }
                None if self.has_completed(ticket) => {}
                None => std::thread::sleep(NAP_DURING_CAPTURE),
            }
        }
        Ok(())
    }

    /// `None` if the work has finished meanwhile, or the stream is captured.
    fn marker_to_sleep_on(&self, line: &dyn Timeline, ticket: Ticket) -> Result<Option<Covering>> {
        let mut backlog = None;
        loop {
            let covering = self.marker_covering(ticket);
            if covering.is_some() || self.has_completed(ticket) {
                return Ok(covering);
            }
            if backlog.is_some() {
                return self.mark_submitted(line);
            }
            // Its holder may place a marker and then block on a full stream.
            backlog = self.try_lock_stream_for(SPIN_FOR_DEVICE);
        }
    }

    pub(super) fn sleep_until_submitted(
        self: &Arc<Self>,
        ticket: Ticket,
        give_up: impl Fn() -> bool,
    ) {
        let is_submitted = || self.submitted.load(Ordering::Acquire) >= ticket;
        if is_submitted() {
            return;
        }
        self.device.add_sleeper(self.clone());
        let mut progress = self.progress.lock();
        while !is_submitted() && !give_up() {
            progress.wake_at = Some(progress.wake_at.map_or(ticket, |other| other.min(ticket)));
            self.progressed.wait(progress.raw());
        }
        drop(progress);
        self.device.remove_sleeper(self.as_ref());
    }

    /// Takes a timeline's answer about the work up to `covered`. If it has none, nothing can be
    /// known of that work any more, so the device is lost.
    fn settle(&self, covered: Ticket, is_done: Result<bool>) -> Result<bool> {
        let is_done = is_done.or_else(|cause| match cause.code() {
            // The stream is captured, and will tell afterwards.
            Errc::UNSUPPORTED if self.is_shared() => Ok(false),
            // The process is exiting, and the driver has gone first.
            Errc::UNINITIALIZED => Err(cause),
            _ => Err(self.device.lose(&cause)),
        });
        if is_done != Ok(false) {
            self.complete(covered);
        }
        is_done
    }

    /// Places a marker behind the work up to `ticket`. The caller holds the backlog.
    pub(super) fn mark(
        &self,
        timeline: &dyn Timeline,
        ticket: Ticket,
        timed: bool,
    ) -> Result<Arc<dyn Marker>> {
        let marker = timeline.mark(timed)?;
        self.keep_marker(ticket, marker.clone()).map(|()| marker)
    }

    /// Markers come in the order of their tickets.
    pub(super) fn keep_marker(&self, ticket: Ticket, marker: Arc<dyn Marker>) -> Result<()> {
        let mut progress = self.progress.lock();
        progress.markers.push_back((ticket, marker));
        let crowded = progress.markers.len().is_multiple_of(MARKERS_BEFORE_POLL);
        let middle = crowded.then(|| progress.markers[progress.markers.len() / 2].clone());
        drop(progress);
        if let Some((covered, middle)) = middle {
            self.settle(covered, middle.is_reached())?;
        }
        Ok(())
    }

    /// The earliest marker at or after `ticket`. Finished work has none, since a later one would
    /// be a wait for more than was asked.
    pub(super) fn marker_covering(&self, ticket: Ticket) -> Option<Covering> {
        let markers = &self.progress.lock().markers;
        let earliest = markers.get(markers.partition_point(|&(covered, _)| covered < ticket));
        earliest.filter(|_| !self.has_completed(ticket)).cloned()
    }

    /// Keeps a staging block until the work up to `ticket` has finished.
    pub fn keep_staging(&self, ticket: Ticket, block: Block) {
        let mut progress = self.progress.lock();
        if !self.has_completed(ticket) {
            progress.staging_bytes += block.capacity();
            progress.staging.push_back((ticket, block));
        }
        self.device.note_spare();
    }

    /// Polls a queue that keeps staging blocks, and tells whether it still does.
    pub fn let_go_of_staging(self: &Arc<Self>) -> bool {
        let newest = self.progress.lock().staging.back().map(|kept| kept.0);
        newest.is_some_and(|ticket| !Point { queue: self.clone(), ticket }.is_over())
    }

    /// Lets go of staging blocks that are done with, and waits if the queue is full of them.
    pub fn make_room_for_staging(self: &Arc<Self>) -> Result<()> {
        let progress = self.progress.lock();
        let (bytes, oldest) = (progress.staging_bytes, progress.staging.front().map(|kept| kept.0));
        drop(progress);
        match oldest {
            Some(ticket) if bytes > MAX_STAGING => self.wait(ticket),
            Some(ticket) if bytes > STAGING_BEFORE_POLL => self.poll(ticket).map(drop),
            _ => Ok(()),
        }
    }

    /// The runner has handed a step to the timeline.
    pub(super) fn note_submitted(&self, ticket: Ticket, outcome: Result<()>) {
        self.advance_submitted(&mut self.lock_with_outcome(ticket, outcome), ticket);
    }

    /// The runner has run a step to its end.
    pub(super) fn finish(&self, ticket: Ticket, outcome: Result<()>) {
        let mut progress = self.lock_with_outcome(ticket, outcome);
        progress.running = None;
        self.advance_completed(&mut progress, ticket);
        self.advance_submitted(&mut progress, ticket);
    }

    pub(super) fn complete(&self, ticket: Ticket) {
        self.advance_completed(&mut self.progress.lock(), ticket);
    }

    fn lock_with_outcome(&self, ticket: Ticket, outcome: Result<()>) -> Locked<'_> {
        let mut progress = self.progress.lock();
        if let Err(error) = outcome {
            progress.faults.record(ticket, error);
        }
        progress
    }

    fn advance_submitted(&self, progress: &mut Progress, ticket: Ticket) {
        self.submitted.fetch_max(ticket, Ordering::Release);
        if progress.wake_at.take_if(|awaited| *awaited <= ticket).is_some() {
            self.progressed.notify_all();
        }
        progress.parked.advance();
    }

    fn advance_completed(&self, progress: &mut Progress, ticket: Ticket) {
        progress.faults.read_assert_log(ticket);
        while let Some((_, work)) = progress.profiled.pop_front_if(|timed| timed.0 <= ticket) {
            self.scheduler.recorder.note_finished(work);
        }
        self.completed.fetch_max(ticket, Ordering::SeqCst);
        while progress.markers.pop_front_if(|marker| marker.0 <= ticket).is_some() {}
        while let Some((_, block)) = progress.staging.pop_front_if(|kept| kept.0 <= ticket) {
            progress.staging_bytes -= block.capacity();
        }
        progress.parked.advance();
    }
}
