//! Gives unused memory back while the program makes no call. It is a job of the workers, and ends
//! when nothing is left to look after.
//!
//! # Threading
//! The process's exit waits for a round, and allows no more.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Condvar;

use super::{LONGEST_PAUSE, Reclaimer};
use crate::base::exit;
use crate::base::lock::Mutex;
use crate::device::{Device, Keep};
use crate::queue::Point;

const PERIOD: Duration = Duration::from_millis(250);
/// So many programs or small blocks behind a blocked callback count as a shortage.
const MANY_BATCHES: usize = 256;

#[derive(Default)]
pub struct Janitor {
    is_running: AtomicBool,
    is_stopping: Mutex<bool>,
    stopped: Condvar,
}

/// The work that each busy device had when its memory became stale, and when that was.
type Probes = BTreeMap<usize, (Vec<Point>, Instant)>;

impl Janitor {
    #[inline]
    pub fn start(&self, reclaimer: &Arc<Reclaimer>) {
        if !self.is_running.load(Ordering::Relaxed) && !self.is_running.swap(true, Ordering::SeqCst)
        {
            let own = reclaimer.clone();
            let started = reclaimer.scheduler.workers.run(move || own.janitor.work(&own));
            // Without a thread, a later call tries again.
            let _ = started.inspect_err(|_| self.is_running.store(false, Ordering::SeqCst));
        }
    }

    pub fn stop(&self) {
        *self.is_stopping.lock() = true;
        self.stopped.notify_all();
    }

    fn work(&self, reclaimer: &Arc<Reclaimer>) {
        let mut probes = Probes::new();
        loop {
            let mut is_stopping = self.is_stopping.lock();
            if !*is_stopping {
                self.stopped.wait_until(is_stopping.raw(), Instant::now() + PERIOD);
            }
            if *is_stopping {
                return;
            }
            drop(is_stopping);

            let Some(_delay) = exit::Delay::begin() else { return };
            if !round(reclaimer, &mut probes) {
                self.is_running.store(false, Ordering::SeqCst);
                return reclaimer.watch();
            }
        }
    }
}

/// Tells whether another is needed.
fn round(reclaimer: &Reclaimer, probes: &mut Probes) -> bool {
    reclaimer.devices.forget_spare();
    let has_more = reclaimer.scheduler.busy.let_go_of_staging();
    reclaimer.retire_old_kept();
    reclaimer.collect();
    if reclaimer.retired.moving() > MANY_BATCHES {
        reclaimer.retired.set_stuck_queues_aside(&reclaimer.scheduler.busy);
    }
    for device in reclaimer.devices.all() {
        let has_pooled = device.pool.age();
        release_stale(reclaimer, device, probes);
        reclaimer.unload_if_idle(device);
        if has_pooled || device.has_unused_modules() {
            device.note_spare();
        }
    }
    has_more || reclaimer.has_chores()
}

/// A device that is never idle is made to be, by holding new work back. That is tried only once it
/// has been seen to finish its work, and for about as long as that took.
fn release_stale(reclaimer: &Reclaimer, device: &Arc<Device>, probes: &mut Probes) {
    let key = device.handle.0;
    let passed = probes.get(&key).filter(|(points, _)| points.iter().all(Point::is_over));
    let patience = passed.map(|(_, since)| LONGEST_PAUSE.min(2 * since.elapsed()));
    let has_stale = || {
        // The driver may put the free behind a stream that a callback holds.
        let queues = || reclaimer.scheduler.busy.queues(|other| device.reaches(other));
        if device.traits().has_foreign_streams && !queues().iter().any(|it| it.is_held_on_device())
        {
            device.pool.free_stale_at_once(device);
        }
        device.pool.exceeds(Keep::Recent)
    };
    let release = || {
        if reclaimer.is_quiet(device) && has_stale() {
            device.pool.shrink(device, Keep::Recent);
        }
    };
    let is_released = !has_stale()
        || reclaimer.while_idle(device, patience.unwrap_or_default(), release).is_some();
    if is_released || patience.is_some() {
        probes.remove(&key);
    } else if let Entry::Vacant(probe) = probes.entry(key)
        && let Some(points) = reclaimer.scheduler.busy.on_device(device)
    {
        probe.insert((points, Instant::now()));
    }
}
