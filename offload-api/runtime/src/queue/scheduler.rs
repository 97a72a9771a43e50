//! What the queues of one runtime share.

use std::sync::Arc;
use std::thread;

use offload_plugin_sdk::fork_join::Team;
use offload_plugin_sdk::{Result, ensure};

use super::{Busy, Queue};
use crate::base::callback::in_callback;
use crate::base::workers::Workers;
use crate::device::Device;
use crate::profile::{self, Recorder};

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

    /// Whether the queues of a device and its peers have finished their work.
    pub fn is_idle(&self, device: &Device) -> bool {
        self.busy.are_idle(|other| device.reaches(other))
    }

    /// Refuses a callback a driver call that waits for the device, if the device may be waiting for
    /// that callback.
    pub fn ensure_driver_may_wait(&self, device: &Device) -> Result<()> {
        let queues = || self.busy.queues(|other| device.reaches(other));
        ensure!(
            !(in_callback() && queues().iter().any(|queue| queue.is_held_on_device())),
            UNSUPPORTED,
            "a host function cannot wait for {device} while host functions hold back a native stream"
        );
        Ok(())
    }

    #[inline]
    pub fn write_profile(&self) {
        if profile::is_on() {
            self.recorder.write(&|device| self.is_idle(device), false);
        }
    }

    /// Waits for all work, and ends the threads. No callback calls this.
    pub fn stop(&self) {
        let _ = self.busy.wait_for(|_| true);
        self.workers.stop();
        self.recorder.write(&|_| true, true);
    }
}
