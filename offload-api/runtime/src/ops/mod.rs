//! Operations: launches, copies and fills that have been checked.
//!
//! Checking gives an [`Op`] and changes nothing. Enqueueing it can fail only for reasons of the
//! queue or the device. An operation holds the memory and the program that it names; once it is
//! enqueued, reclamation keeps them for as long as the work needs them.

pub mod copy;
mod end;
pub mod fill;
pub mod graph;
pub mod launch;
pub mod prefetch;
mod route;
mod staging;
mod transfer;

use std::sync::Arc;

use offload_plugin_sdk::Result;

pub use end::Argument;

use crate::device::Launch;
use crate::memory::Memory;
use crate::program::Program;
use crate::queue::{Queue, Scheduler};

pub enum Op<'a> {
    Launch(&'a Arc<Program>, Launch<'a>),
    Copy(copy::Copy<'a>),
    Fill(fill::Fill<'a>),
}

impl Op<'_> {
    /// The queue is of the device that the operation was checked for.
    #[inline]
    pub fn enqueue(&self, queue: &Arc<Queue>, memory: &Memory) -> Result<()> {
        match self {
            Self::Launch(_, launch) => queue.launch(launch.clone()),
            Self::Copy(copy) => copy.enqueue(queue, memory),
            Self::Fill(fill) => fill.enqueue(queue),
        }
    }

    /// Runs it without a queue of the user's, and waits.
    pub fn run_now(&self, scheduler: &Arc<Scheduler>, memory: &Memory) -> Result<()> {
        let device = match self {
            Self::Launch(program, _) => &program.device,
            Self::Copy(copy) if copy.executor.is_placeholder() => {
                return copy.run_on_host(scheduler);
            }
            Self::Copy(copy) => copy.executor,
            Self::Fill(fill) => &fill.owner,
        };
        scheduler.run_privately(device, |queue| self.enqueue(queue, memory))
    }
}
