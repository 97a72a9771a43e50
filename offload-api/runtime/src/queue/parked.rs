//! Waiting for another queue's work without taking a thread.
//!
//! A runner that meets such a wait *parks* the rest of its work on the other queue, which gives it
//! to a worker once that ticket completes or the device is lost. A timeline's work completes only
//! when somebody asks, so one [`Poller`] asks on behalf of all that is parked.
//!
//! # Threading
//! [`Parked`] lies under its queue's `progress` lock. The poller's lock is a leaf.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::Condvar;

use super::progress::SPIN_FOR_DEVICE;
use super::{Needs, Point, Queue, Ticket};
use crate::base::lock::Mutex;

/// The poller naps for this long, or for so many times what a round takes.
const SHORTEST_NAP: Duration = Duration::from_micros(500);
const ROUNDS_PER_NAP: u32 = 8;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct Parked {
    jobs: BTreeMap<Ticket, Vec<Job>>,
    /// Their queue, while there are any.
    queue: Option<Arc<Queue>>,
    /// The ticket that the poller was given last.
    polled: Option<Ticket>,
}

#[derive(Default)]
pub(super) struct Poller {
    state: Mutex<Polling>,
    added: Condvar,
}

#[derive(Default)]
struct Polling {
    new: Vec<Point>,
    is_running: bool,
}

impl Queue {
    /// Parks `resume` if the step waits for unfinished work, and tells whether it did.
    pub(super) fn park_for(
        self: &Arc<Self>,
        needs: &Needs,
        resume: impl FnOnce(&Arc<Self>) + Send + 'static,
    ) -> bool {
        let Needs::Point(Point { queue: source, ticket }) = needs else { return false };
        let is_lost = |queue: &Self| queue.device.ensure_alive().is_err();
        if source.has_completed(*ticket) || is_lost(source) || is_lost(self) {
            return false;
        }
        self.note_running(needs.clone());
        let (queue, mut progress) = (self.clone(), source.progress.lock());
        let parked = &mut progress.parked;
        if parked.queue.replace(source.clone()).is_none() {
            source.device.add_sleeper(source.clone());
        }
        parked.jobs.entry(*ticket).or_default().push(Box::new(move || resume(&queue)));
        parked.advance();
        true
    }
}

impl Parked {
    /// Called when the queue has come further, or its device is lost.
    #[inline]
    pub(super) fn advance(&mut self) {
        let Some(queue) = &self.queue else { return };
        let is_over = |ticket| queue.has_completed(ticket) || queue.device.ensure_alive().is_err();
        while let Some(jobs) = self.jobs.first_entry().filter(|it| is_over(*it.key())) {
            jobs.remove().into_iter().for_each(|job| queue.scheduler.workers.run_eventually(job));
        }
        let Some((&ticket, _)) = self.jobs.first_key_value() else {
            queue.device.remove_sleeper(queue.as_ref());
            return *self = Self::default();
        };
        if ticket <= queue.submitted.load(Ordering::Acquire)
            && self.polled.replace(ticket) != Some(ticket)
        {
            Poller::add(Point { queue: queue.clone(), ticket });
        }
    }
}

impl Poller {
    fn add(point: Point) {
        let scheduler = point.queue.scheduler.clone();
        let mut state = scheduler.poller.state.lock();
        state.new.push(point);
        let was_running = std::mem::replace(&mut state.is_running, true);
        drop(state);
        if was_running {
            scheduler.poller.added.notify_one();
        } else {
            scheduler.workers.clone().run_eventually(move || scheduler.poller.run());
        }
    }

    fn run(&self) {
        let (mut points, mut newest, mut nap) = (Vec::new(), Instant::now(), SHORTEST_NAP);
        loop {
            let mut state = self.state.lock();
            if state.new.is_empty() && points.is_empty() {
                return state.is_running = false;
            }
            if state.new.is_empty() && newest.elapsed() > SPIN_FOR_DEVICE {
                self.added.wait_until(state.raw(), Instant::now() + nap);
            }
            if !state.new.is_empty() {
                newest = Instant::now();
                points.append(&mut state.new);
            }
            drop(state);
            let start = Instant::now();
            points.retain(|it: &Point| !it.is_over() && it.queue.device.ensure_alive().is_ok());
            nap = SHORTEST_NAP.max(ROUNDS_PER_NAP * start.elapsed());
            std::thread::yield_now();
        }
    }
}
