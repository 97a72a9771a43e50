//! What the queues of one runtime share.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use offload_plugin_sdk::Result;
use offload_plugin_sdk::fork_join::Team;

use super::{Busy, Point, Queue};
use crate::base::patience;
use crate::base::workers::Workers;
use crate::device::Device;
use crate::profile::{self, Recorder};

/// A thread that is submitting may be waiting for room in a stream.
const PATIENCE_WITH_SUBMITTER: Duration = Duration::from_secs(1);

pub struct Scheduler {
    pub busy: Busy,
    pub workers: Arc<Workers>,
    /// The threads that share a large copy.
    pub copiers: Team,
    pub(super) recorder: Recorder,
}

impl Scheduler {
    pub fn new() -> Arc<Self> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let (workers, copiers) = (Workers::new(cores), Team::new("offload-copier", cores));
        Arc::new(Self { busy: Busy::default(), workers, copiers, recorder: Recorder::default() })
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
        let is_hopeless = || {
            self.busy.stuck().iter().any(|end| {
                device.reaches(&end.queue.device)
                    && (end.queue.is_shared() || end.queue.has_holds())
            })
        };
        let close = |peer: &'a Arc<Device>| {
            patience::wait_for(left(), || {
                let closed = peer.admission.try_write_for(left().min(PATIENCE_WITH_SUBMITTER));
                (closed.is_some() || is_hopeless()).then_some(closed)
            })?
        };
        if patience.is_zero() && !self.busy.is_idle(device) {
            return None;
        }
        let _closed = peers.map(close).collect::<Option<smallvec::SmallVec<[_; 8]>>>()?;
        let mut points = self.busy.on_device(device)?;
        let is_idle = patience::wait_for(left(), || {
            points.retain(|point| !Point::is_over(point));
            (points.is_empty() || is_hopeless()).then_some(points.is_empty())
        });
        is_idle?.then(work)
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
