//! Gathers a stream's commands into batches, and submits those.
//!
//! A submission costs as much as dozens of commands. So a batch stays open while the device is busy
//! with the one before, and is submitted when that ends, when it is full, when somebody asks about
//! it, or by the flusher. Batch n raises the stream's semaphore to n. A command that may take long
//! makes its batch full: see [`crate::pace`].

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use offload_plugin_sdk::Result;

use crate::commands::{self, Commands};
use crate::device::Gpu;
use crate::driver::During;
use crate::memory::Allocation;
use crate::pace::{MAX_COMMANDS, Pace, Sort};
use crate::print::{Ring, Tally};
use crate::semaphore::{Point, Semaphore};

/// With this many batches submitted the device has plenty to do, and the next may fill up.
const ENOUGH_BATCHES: usize = 8;
/// With this many the stream is full.
const MAX_BATCHES: usize = 1024;

pub struct Recorder {
    pool: vk::CommandPool,
    /// Has one query. Null until a time is asked for.
    clock: vk::QueryPool,
    /// Made for the first launch that may print.
    ring: Option<Arc<Ring>>,
    open: Option<Batch>,
    /// Oldest first.
    submitted: VecDeque<Batch>,
    spare: Vec<vk::CommandBuffer>,
    pace: Pace,
    /// The number of the last batch that was submitted, and its queue.
    last: u64,
    queue: usize,
    pub semaphore: Arc<Semaphore>,
    pub gpu: Arc<Gpu>,
}

struct Batch {
    commands: Commands,
    /// Present if one of its launches may print.
    tally: Option<Arc<Tally>>,
    waits: Vec<Point>,
    is_full: bool,
    submitted_at: Option<Instant>,
}

impl Recorder {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let semaphore = gpu.queues.add_stream()?;
        Ok(Self {
            pool: commands::create_pool(&gpu.context)?,
            clock: vk::QueryPool::null(),
            ring: None,
            open: None,
            submitted: VecDeque::new(),
            spare: Vec::new(),
            pace: Pace::new(Instant::now()),
            last: 0,
            queue: 0,
            semaphore,
            gpu: gpu.clone(),
        })
    }

    /// The number of the batch that has the last command.
    pub fn recorded(&self) -> u64 {
        self.last + u64::from(self.open.is_some())
    }

    pub fn has_open_batch(&self) -> bool {
        self.open.is_some()
    }

    /// Whether commands of these sorts may all be in one batch.
    pub fn are_brief(&mut self, sorts: &[Sort]) -> Result<bool> {
        // What has finished since the last batch began may tell.
        if self.open.is_none() {
            self.recycle()?;
        }
        Ok(sorts.len() <= MAX_COMMANDS && sorts.iter().all(|&sort| self.pace.is_brief(sort)))
    }

    /// Makes room for commands that run after all earlier ones, and see what those wrote. If there
    /// are several, they [are brief](Self::are_brief).
    pub fn next(&mut self, sorts: &[Sort], prints: bool) -> Result<&mut Commands> {
        let lacks_room = |batch: &Batch| batch.commands.sorts.len() + sorts.len() > MAX_COMMANDS;
        if self.open.as_ref().is_some_and(lacks_room) {
            self.submit()?;
        }
        if prints && self.open.as_ref().is_none_or(|batch| batch.tally.is_none()) {
            let tally = Tally::new(self.print_ring()?, &self.gpu.memory)?;
            self.open_batch()?.tally = Some(tally);
        }
        let mut batch = self.take_batch()?;
        batch.commands.announce(&self.gpu.context, sorts);
        batch.is_full |= batch.commands.sorts.len() == MAX_COMMANDS
            || !sorts.iter().all(|&sort| self.pace.is_brief(sort));
        Ok(&mut self.open.insert(batch).commands)
    }

    pub fn print_ring(&mut self) -> Result<Arc<Ring>> {
        let ring = self.ring.clone().map_or_else(|| Ring::new(&self.gpu.memory), Ok)?;
        Ok(self.ring.insert(ring).clone())
    }

    fn take_batch(&mut self) -> Result<Batch> {
        self.open.take().map_or_else(|| self.begin(), Ok)
    }

    fn open_batch(&mut self) -> Result<&mut Batch> {
        let batch = self.take_batch()?;
        Ok(self.open.insert(batch))
    }

    /// Makes later commands wait.
    pub fn wait_for(&mut self, point: &Point) -> Result<()> {
        // A wait comes before all the commands of its batch.
        if self.open.as_ref().is_some_and(|batch| !batch.commands.sorts.is_empty()) {
            self.submit()?;
        }
        self.open_batch()?.waits.push(point.clone());
        Ok(())
    }

    /// Has the device's clock written to `time`, which is pinned memory.
    pub fn write_time(&mut self, time: &Arc<Allocation>) -> Result<()> {
        let gpu = self.gpu.clone();
        if self.clock == vk::QueryPool::null() {
            let info = vk::QueryPoolCreateInfo::default()
                .query_type(vk::QueryType::TIMESTAMP)
                .query_count(1);
            // SAFETY: the description is complete.
            self.clock = unsafe { gpu.context.create_query_pool(&info, None) }
                .during("vkCreateQueryPool")?;
        }
        let (clock, to) = (self.clock, gpu.memory.place(time.address)?);
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        let commands = self.next(&[Sort::CLOCK], false)?;
        // SAFETY: the batch is recording, and a queue runs the commands on one query in order.
        unsafe {
            gpu.context.cmd_reset_query_pool(commands.raw, clock, 0, 1);
            gpu.context.cmd_write_timestamp(commands.raw, Stage::BOTTOM_OF_PIPE, clock, 0);
            gpu.context.cmd_copy_query_pool_results(
                commands.raw,
                clock,
                0,
                1,
                to.buffer,
                to.offset,
                8,
                flags,
            );
        }
        commands.kept.push(time.clone());
        Ok(())
    }

    /// Submits the open batch if it is full, or if the device would be idle without it.
    pub fn submit_if_due(&mut self) -> Result<()> {
        let is_full = self.open.as_ref().is_some_and(|batch| batch.is_full);
        if is_full || self.semaphore.has_reached(self.last)? { self.submit() } else { Ok(()) }
    }

    /// Submits the open batch unless there are so many before it that this could block.
    pub fn submit_unless_crowded(&mut self) -> Result<()> {
        self.recycle()?;
        if self.submitted.len() < ENOUGH_BATCHES { self.submit() } else { Ok(()) }
    }

    /// Submits the open batch, if there is one.
    pub fn submit(&mut self) -> Result<()> {
        let Some(mut batch) = self.open.take() else { return Ok(()) };
        batch.submitted_at = Some(Instant::now());
        let outcome = self.try_submit(&mut batch);
        self.submitted.push_back(batch);
        self.last += 1;
        outcome.map_err(|cause| self.gpu.context.lose(cause))
    }

    /// The end of what has been submitted.
    pub fn end(&self) -> Point {
        Point { semaphore: self.semaphore.clone(), value: self.last }
    }

    fn try_submit(&mut self, batch: &mut Batch) -> Result<()> {
        let end = Point { value: self.last + 1, ..self.end() };
        let (context, commands) = (&self.gpu.context, &batch.commands);
        if let Some(tally) = &batch.tally {
            commands.barrier(context, Stage::empty(), Access::empty());
            // SAFETY: the batch is recording, and keeps the tally.
            unsafe { tally.record(context, commands.raw) };
            self.gpu.printer.expect(end.clone(), tally.clone());
        }
        // Also orders the next batch after this one.
        commands.barrier(context, Stage::HOST, Access::HOST_READ | Access::HOST_WRITE);
        commands.end(context)?;
        let queue = self.gpu.queues.choose(self.queue, &end)?;
        if std::mem::replace(&mut self.queue, queue) != queue {
            batch.waits.push(self.end());
        }
        // SAFETY: the batch keeps what is the plugin's, and the runtime all the rest.
        unsafe { self.gpu.queues.submit(queue, commands.raw, &batch.waits, &end) }
    }

    fn begin(&mut self) -> Result<Batch> {
        if self.submitted.len() >= MAX_BATCHES {
            self.semaphore.wait(self.last + 1 - MAX_BATCHES as u64)?;
        }
        self.recycle()?;
        let (context, level) = (&self.gpu.context, vk::CommandBufferLevel::PRIMARY);
        let info = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the pool is this recorder's alone, and the buffer is new or has finished.
        let commands = unsafe {
            let allocate = || commands::allocate(context, self.pool, level);
            Commands::begin(context, self.spare.pop().map_or_else(allocate, Ok)?, &info)?
        };
        Ok(Batch { commands, tally: None, waits: Vec::new(), is_full: false, submitted_at: None })
    }

    fn recycle(&mut self) -> Result<()> {
        let (asked_at, first) = (Instant::now(), self.last + 1 - self.submitted.len() as u64);
        let mut count = 0;
        while count < self.submitted.len() && self.semaphore.has_reached(first + count as u64)? {
            count += 1;
        }
        if let Some(submitted_at) = self.submitted.front().and_then(|batch| batch.submitted_at)
            && count > 0
        {
            let sorts = self.submitted.range(..count).flat_map(|it| &it.commands.sorts).copied();
            self.pace.note_finished(sorts, submitted_at..self.semaphore.seen_at());
        }
        self.pace.note_rest_unfinished(asked_at);
        self.spare.extend(self.submitted.drain(..count).map(|batch| batch.commands.raw));
        Ok(())
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        // If this fails the device is lost.
        let _ = self.semaphore.wait(self.last);
        self.gpu.context.outwait_if_lost();
        // SAFETY: no batch is pending.
        unsafe {
            self.gpu.context.destroy_command_pool(self.pool, None);
            self.gpu.context.destroy_query_pool(self.clock, None);
        }
        if self.ring.take().is_some() {
            self.gpu.printer.print_finished();
            // The ring has a block of its own, which these hold on to.
            (self.open, self.submitted) = Default::default();
            self.gpu.memory.trim();
        }
    }
}
