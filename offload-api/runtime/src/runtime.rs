//! Everything that one `olInit` starts, as one value.

use std::sync::Arc;

use offload_plugin_sdk::Result;

use crate::device::{Devices, Source};
use crate::memory::Memory;
use crate::ops::Op;
use crate::ops::graph::Recordings;
use crate::queue::{Queue, Scheduler};
use crate::reclaim::Reclaimer;

/// Its queues, events, graphs and programs are dropped before it is.
pub struct Runtime {
    pub recordings: Recordings,
    pub memory: Memory,
    pub reclaimer: Arc<Reclaimer>,
    pub scheduler: Arc<Scheduler>,
    pub devices: Arc<Devices>,
    /// `OFFLOAD_BATCH` asks that every queue batch.
    pub always_batches: bool,
}

impl Runtime {
    pub fn new(plugins: Vec<Source>) -> Self {
        let (scheduler, devices) = (Scheduler::new(), Arc::new(Devices::new(plugins)));
        let reclaimer = Arc::new(Reclaimer::new(scheduler.clone(), devices.clone()));
        let (recordings, memory) = (Recordings::default(), Memory::new(reclaimer.clone()));
        let always_batches = std::env::var_os("OFFLOAD_BATCH").is_some_and(|value| value == "1");
        Self { recordings, memory, reclaimer, scheduler, devices, always_batches }
    }

    /// Enqueues or records `op`. Without a queue it waits for it.
    #[inline]
    pub fn run(&self, op: &Op<'_>, queue: Option<&Arc<Queue>>) -> Result<()> {
        let Some(queue) = queue else { return op.run_now(&self.scheduler, &self.memory) };
        if queue.is_recording() {
            return self.recordings.add_op(queue, op, &self.memory, &self.reclaimer);
        }
        op.enqueue(queue, &self.memory)?;
        if matches!(op, Op::Launch(..)) && queue.wants_batches_prepared() {
            self.reclaimer.if_soon_quiet(&queue.device, || queue.prepare_batches());
        }
        Ok(())
    }
}

impl Drop for Runtime {
    /// Once no work is left, the fields can go in any order: each object holds what it needs.
    fn drop(&mut self) {
        self.reclaimer.retire_kept(|_| true);
        self.reclaimer.stop();
        self.scheduler.stop();
    }
}
