//! What the queues of one runtime share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use offload_plugin_sdk::fork_join::Team;
use offload_plugin_sdk::{Result, cores};

use super::parked::Poller;
use super::{Busy, Point, Queue};
use crate::base::patience;
use crate::base::workers::Workers;
use crate::device::Device;
use crate::profile::{self, Recorder};

pub struct Scheduler {
    pub busy: Busy,
    pub workers: Arc<Workers>,
    /// The threads that share a large copy.
    pub copiers: Team,
    pub(super) recorder: Recorder,
    pub(super) poller: Poller,
    /// How many queues may have gathered work.
    pub(super) batches: AtomicUsize,
}

impl Scheduler {
    pub fn new() -> Arc<Self> {
        let cores = cores::survey();
        let (workers, copiers) = (Workers::new(cores), Team::new("offload-copier", cores));
        let (busy, recorder, poller, batches) = Default::default();
        Arc::new(Self { busy, workers, copiers, recorder, poller, batches })
    }

    /// Precedes a call in which the driver may wait for the device and take no work meanwhile. What
    /// it waits for may be waiting for a launch that the program has made already.
    pub fn outwait_gathering(&self, device: &Device) {
        if self.batches.load(Ordering::SeqCst) > 0 {
            let queues = self.busy.queues(|other| device.reaches(other));
            queues.iter().for_each(|queue| queue.outwait_gathering());
        }
    }

    /// Runs `enqueue` on a queue of its own, and waits for that.
    pub fn run_privately(
        self: &Arc<Self>,
        device: &Arc<Device>,
        enqueue: impl FnOnce(&Arc<Queue>) -> Result<()>,
    ) -> Result<()> {
        let queue = Queue::new(self, device, true)?;
        let outcome = enqueue(&queue).and(queue.sync());
        self.busy.forget_if_idle(&queue);
        outcome
    }

    /// Runs `work`, which may make the driver wait for the device, while the device and its `peers`
    /// have none of the runtime's work. A driver that waits takes no new work, so it would never
    /// return from a wait for a kernel or a hold that in turn waits for the program. Here new work
    /// is kept back instead, for no longer than `patience`.
    pub fn while_idle<'a, R>(
        &self,
        device: &Device,
        peers: impl Iterator<Item = &'a Arc<Device>>,
        patience: Duration,
        work: impl FnOnce() -> R,
    ) -> Option<R> {
        if !device.traits().releases_wait_for_device {
            return Some(work());
        }
        let start = Instant::now();
        let left = || patience.saturating_sub(start.elapsed());
        let close = |peer: &'a Arc<Device>| peer.admission.try_write_for(left());
        if patience.is_zero() && !self.busy.is_idle(device) {
            return None;
        }
        self.outwait_gathering(device);
        let _closed = peers.map(close).collect::<Option<smallvec::SmallVec<[_; 8]>>>()?;
        self.outwait(device, left()).then(work)
    }

    /// Waits for the work that the device has now, and tells whether that finished. It gives up
    /// after `patience`, and on a stream that a blocked callback holds.
    pub fn outwait(&self, device: &Device, patience: Duration) -> bool {
        let is_hopeless = || {
            let is_held = |end: &Point| end.queue.has_holds() && device.reaches(&end.queue.device);
            self.busy.stuck().iter().any(is_held)
        };
        let mut points = None;
        let is_over = patience::wait_for(patience, || {
            points = points.take().or_else(|| self.busy.on_device(device));
            points.iter_mut().for_each(|points| points.retain(|point| !point.is_over()));
            let is_over = points.as_ref().is_some_and(Vec::is_empty);
            (is_over || is_hopeless()).then_some(is_over)
        });
        is_over == Some(true)
    }

    #[inline]
    pub fn write_profile(&self) {
        if profile::is_on() {
            self.recorder.write(&|device| self.busy.is_idle(device), false);
        }
    }

    /// Waits for all work, and ends the threads. No callback calls this.
    pub fn stop(&self) {
        let _ = self.busy.wait_for(|_| true);
        self.workers.stop();
        // A worker may have destroyed a queue for a held callback.
        let _ = self.busy.wait_for(|_| true);
        self.recorder.write(&|_| true, true);
    }
}
