//! The queues that may have unfinished work. The list also keeps a destroyed queue alive.
//!
//! # Ordering
//! A queue joins when it issues a ticket and is not listed. It leaves only when someone who needs
//! the list finds it idle, so a loop of launches and syncs takes no lock here. The issuer stores the
//! ticket and then reads `is_listed_busy`; a remover clears that flag and then reads the ticket.
//! Both are sequentially consistent, so a queue with work is never left out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use offload_plugin_sdk::Result;

use super::{Point, Queue};
use crate::base::lock::{BUSY, Mutex};
use crate::device::Device;

/// How many queues one [`Busy::sweep`] polls.
const SWEEP_LENGTH: usize = 4;

type ByAddress = BTreeMap<usize, Arc<Queue>>;

#[derive(Default)]
pub struct Busy {
    listed: Mutex<ByAddress, BUSY>,
    /// Never below the number of listed queues.
    count: AtomicUsize,
    last_swept: AtomicUsize,
}

impl Busy {
    #[inline]
    pub(super) fn list(&self, queue: &Arc<Queue>) {
        if !queue.is_listed_busy.load(Ordering::SeqCst) {
            let mut listed = self.listed.lock();
            listed.insert(Arc::as_ptr(queue) as usize, queue.clone());
            self.count.store(listed.len(), Ordering::SeqCst);
            queue.is_listed_busy.store(true, Ordering::SeqCst);
        }
    }

    /// Takes the queue off the list if all its work is known to have finished.
    pub(super) fn forget_if_idle(&self, queue: &Arc<Queue>) {
        if queue.is_listed_busy.load(Ordering::Relaxed) {
            self.unlist_if_idle(&mut self.listed.lock(), queue);
        }
    }

    pub fn count(&self) -> usize {
        self.count.load(Ordering::SeqCst)
    }

    /// Whether no queue has unfinished work, as far as is known without asking a driver.
    #[inline]
    pub fn none(&self) -> bool {
        if self.count() == 0 {
            return true;
        }
        let mut listed = self.listed.lock();
        while let Some(queue) = listed.values().next().cloned() {
            if !self.unlist_if_idle(&mut listed, &queue) {
                return false;
            }
        }
        true
    }

    /// The queues of the chosen devices that may have unfinished work.
    pub fn queues(&self, chosen: impl Fn(&Device) -> bool) -> Vec<Arc<Queue>> {
        let mut listed = self.listed.lock();
        let mut queues: Vec<_> = listed.values().filter(|it| chosen(&it.device)).cloned().collect();
        queues.retain(|queue| !self.unlist_if_idle(&mut listed, queue));
        queues
    }

    /// The end of the work enqueued so far, unless finding it would wait.
    pub fn tails(&self) -> Option<Vec<Point>> {
        self.queues(|_| true).into_iter().map(tail).collect()
    }

    /// The end of the work that the driver of a device and its peers has, likewise.
    pub fn on_device(&self, device: &Device) -> Option<Vec<Point>> {
        self.queues(|other| device.reaches(other)).into_iter().map(submitted).collect()
    }

    /// Whether that work has finished.
    pub fn is_idle(&self, device: &Device) -> bool {
        let first = self.listed.lock().values().find(|it| device.reaches(&it.device)).cloned();
        let are_over = |points: Vec<Point>| points.iter().all(Point::is_over);
        // With many busy queues, the first usually spares listing them all.
        first.is_none_or(|first| {
            submitted(first).is_some_and(|it| it.is_over())
                && self.on_device(device).is_some_and(are_over)
        })
    }

    /// The ends of the queues that wait for a blocked callback, or for a capture to end.
    pub fn stuck(&self) -> Vec<Point> {
        let (mut others, mut stuck) = (self.queues(|_| true), Vec::<Point>::new());
        loop {
            let holds_back = |end: &Point, queue: &Queue| {
                end.queue.device.reaches(&queue.device) && end.queue.has_holds()
            };
            let is_stuck = |queue: &mut Arc<Queue>| {
                queue.is_captured()
                    || queue.is_blocked(&stuck)
                    || queue.awaits_callback() && stuck.iter().any(|end| holds_back(end, queue))
            };
            let found: Vec<_> = others.extract_if(.., is_stuck).collect();
            if found.is_empty() {
                return stuck;
            }
            let end =
                |queue: Arc<Queue>| Point { ticket: queue.issued.load(Ordering::SeqCst), queue };
            stuck.extend(found.into_iter().map(end));
        }
    }

    /// Fails if [`Self::wait_for`] would, because a callback calls.
    pub fn ensure_waitable(&self, chosen: impl Fn(&Device) -> bool) -> Result<()> {
        self.queues(chosen).iter().try_for_each(|queue| queue.ensure_later_work_waitable())
    }

    /// Waits for the work enqueued so far on the chosen devices.
    pub fn wait_for(&self, chosen: impl Fn(&Device) -> bool) -> Result<()> {
        self.ensure_waitable(&chosen)?;
        let ends = self.queues(chosen).into_iter().map(|it| Point { ticket: it.tail(), queue: it });
        for point in ends.collect::<Vec<_>>() {
            point.wait_until_over()?;
            self.forget_if_idle(&point.queue);
        }
        Ok(())
    }

    /// Polls the queues that keep staging blocks, and tells whether any still does.
    pub fn let_go_of_staging(&self) -> bool {
        self.queues(|_| true).iter().filter(|queue| queue.let_go_of_staging()).count() > 0
    }

    /// Polls a few queues in turn, so that destroyed ones of `device` give their streams back.
    pub(super) fn sweep(&self, device: &Device) {
        for _ in 0..self.count().min(SWEEP_LENGTH) {
            let listed = self.listed.lock();
            let after_last = listed.range(self.last_swept.load(Ordering::Relaxed) + 1..);
            let Some((&address, queue)) = after_last.chain(&*listed).next() else { return };
            let point =
                Point { queue: queue.clone(), ticket: queue.issued.load(Ordering::Acquire) };
            self.last_swept.store(address, Ordering::Relaxed);
            drop(listed);
            if point.queue.device.handle == device.handle && point.is_over() {
                self.forget_if_idle(&point.queue);
            }
        }
    }

    fn unlist_if_idle(&self, listed: &mut ByAddress, queue: &Arc<Queue>) -> bool {
        let is_idle = || {
            queue.completed.load(Ordering::SeqCst) >= queue.issued.load(Ordering::SeqCst)
                && !queue.is_shared()
        };
        if !is_idle() {
            return false;
        }
        let was_listed = queue.is_listed_busy.swap(false, Ordering::SeqCst);
        if !is_idle() {
            queue.is_listed_busy.store(was_listed, Ordering::SeqCst);
            return false;
        }
        listed.remove(&(Arc::as_ptr(queue) as usize));
        self.count.store(listed.len(), Ordering::SeqCst);
        true
    }
}

fn submitted(queue: Arc<Queue>) -> Option<Point> {
    match queue.is_shared() {
        // It cannot be asked, and what it takes now does not run.
        true if queue.is_captured() && !queue.has_holds() => Some(Point { ticket: 0, queue }),
        true => tail(queue),
        false => Some(Point { ticket: queue.submitted.load(Ordering::Acquire), queue }),
    }
}

fn tail(queue: Arc<Queue>) -> Option<Point> {
    Some(Point { ticket: queue.try_tail()?, queue })
}
