//! Everything that one `olInit` starts, as one value.

use std::sync::Arc;

use offload_plugin_sdk::Result;

use crate::device::{Devices, Source};
use crate::memory::Memory;
use crate::ops::Op;
use crate::queue::{Queue, Scheduler};
use crate::reclaim::Reclaimer;

/// Its queues, events and programs are dropped before it is.
pub struct Runtime {
    pub memory: Memory,
    pub reclaimer: Arc<Reclaimer>,
    pub scheduler: Arc<Scheduler>,
    pub devices: Arc<Devices>,
}

impl Runtime {
    pub fn new(plugins: Vec<Source>) -> Self {
        let (scheduler, devices) = (Scheduler::new(), Arc::new(Devices::new(plugins)));
        let reclaimer = Arc::new(Reclaimer::new(scheduler.clone(), devices.clone()));
        Self { memory: Memory::new(reclaimer.clone()), reclaimer, scheduler, devices }
    }

    /// Enqueues `op`. Without a queue it waits for it.
    #[inline]
    pub fn run(&self, op: &Op<'_>, queue: Option<&Arc<Queue>>) -> Result<()> {
        match queue {
            Some(queue) => op.enqueue(queue, &self.memory),
            None => op.run_now(&self.scheduler, &self.memory),
        }
    }
}

impl Drop for Runtime {
    /// Once no work is left, the fields can go in any order: each object holds what it needs.
    fn drop(&mut self) {
        self.reclaimer.stop();
        self.scheduler.stop();
    }
}
