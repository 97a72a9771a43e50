//! Shares a device's few queues among any number of streams.
//!
//! A stream keeps its queue while it has work there. Otherwise it takes one that is idle, so streams
//! hold each other up only when more of them are busy than the device has queues. A batch waits
//! only for batches that were submitted before it, so sharing cannot deadlock.
//!
//! # Threading
//! Neither lock is held while submitting, which may block.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use ash::vk;
use offload_plugin_sdk::{Result, signals};
use parking_lot::Mutex;

use crate::context::Context;
use crate::driver::During;
use crate::semaphore::{Point, Semaphore};

pub struct Queues {
    /// The end of the latest batch of each.
    last: Mutex<Vec<Option<Point>>>,
    was_used: Vec<AtomicBool>,
    /// One for each stream.
    semaphores: Mutex<Vec<Weak<Semaphore>>>,
    context: Arc<Context>,
}

impl Queues {
    pub fn new(context: &Arc<Context>) -> Self {
        let last = vec![None; context.queues.len()].into();
        let was_used = context.queues.iter().map(|_| false.into()).collect();
        Self { last, was_used, semaphores: Mutex::default(), context: context.clone() }
    }

    /// Makes the semaphore of a new stream.
    pub fn add_stream(&self) -> Result<Arc<Semaphore>> {
        let semaphore = Semaphore::new(&self.context)?;
        let mut semaphores = self.semaphores.lock();
        if semaphores.len() == semaphores.capacity() {
            semaphores.retain(|semaphore| semaphore.strong_count() > 0);
        }
        semaphores.push(Arc::downgrade(&semaphore));
        Ok(semaphore)
    }

    /// Chooses the queue for the batch that ends at `end`, given that of its stream's last batch.
    pub fn choose(&self, previous: usize, end: &Point) -> Result<usize> {
        let is_busy = !end.semaphore.has_reached(end.value - 1)?;
        let mut last = self.last.lock();
        let is_idle = |&queue: &usize| is_over(&last[queue]);
        let mut in_turn = (0..last.len()).map(|step| (previous + step) % last.len());
        let queue = if is_busy {
            previous
        } else {
            in_turn.find(is_idle).unwrap_or((previous + 1) % last.len())
        };
        last[queue] = Some(end.clone());
        end.semaphore.submitted.store(end.value, Ordering::Relaxed);
        Ok(queue)
    }

    /// It asks every stream, not only the last on each queue, so that each notes its own end.
    pub fn are_idle(&self) -> bool {
        let semaphores = self.semaphores.lock().clone();
        semaphores.iter().filter_map(Weak::upgrade).filter(|it| !it.is_idle()).count() == 0
    }

    /// # Safety
    /// The command buffer is recorded and not pending, and all that it uses outlives its work.
    pub unsafe fn submit(
        &self,
        index: usize,
        commands: vk::CommandBuffer,
        waits: &[Point],
        end: &Point,
    ) -> Result<()> {
        let (awaited, values): (Vec<_>, Vec<_>) =
            waits.iter().map(|p| (p.semaphore.raw, p.value)).unzip();
        let stages = vec![vk::PipelineStageFlags::ALL_COMMANDS; waits.len()];
        let (commands, raised, value) = ([commands], [end.semaphore.raw], [end.value]);
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&values)
            .signal_semaphore_values(&value);
        let info = vk::SubmitInfo::default()
            .wait_semaphores(&awaited)
            .wait_dst_stage_mask(&stages)
            .command_buffers(&commands)
            .signal_semaphores(&raised)
            .push_next(&mut values);
        let queue = self.context.queues[index].lock();
        // Under the lock, so that nothing follows the wait for a lost device's work.
        self.context.ensure_alive()?;
        // SAFETY: the caller's promise, and the queue is locked.
        let submit = || unsafe { self.context.queue_submit(*queue, &[info], vk::Fence::null()) };
        // A driver may start a queue's thread only now. Later batches are spared the system calls.
        let is_first = !self.was_used[index].swap(true, Ordering::Relaxed);
        if is_first { signals::blocked(submit) } else { submit() }.during("vkQueueSubmit")?;
        self.context.exit_handlers.note_submission();
        Ok(())
    }
}

fn is_over(batch: &Option<Point>) -> bool {
    batch.as_ref().is_none_or(|end| end.is_reached().unwrap_or(true))
}
