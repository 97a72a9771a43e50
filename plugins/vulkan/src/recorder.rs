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
use offload_plugin_sdk::{Address, Result};

use crate::device::Gpu;
use crate::driver::During;
use crate::memory::Allocation;
use crate::pace::{Pace, Sort};
use crate::print::{Ring, Tally};
use crate::semaphore::{Point, Semaphore};

const MAX_COMMANDS: usize = 64;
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

pub struct Batch {
    pub commands: vk::CommandBuffer,
    pub bound: vk::Pipeline,
    /// Memory that its commands use, which goes when it has finished.
    pub kept: Vec<Arc<Allocation>>,
    /// Present if one of its launches may print.
    tally: Option<Arc<Tally>>,
    waits: Vec<Point>,
    /// One for each command.
    sorts: Vec<Sort>,
    is_full: bool,
    submitted_at: Option<Instant>,
}

impl Recorder {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let semaphore = gpu.queues.add_stream()?;
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(gpu.context.physical.family.0);
        Ok(Self {
            // SAFETY: the family is the device's.
            pool: unsafe { gpu.context.create_command_pool(&info, None) }
                .during("vkCreateCommandPool")?,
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

    /// Makes room for commands that run after all earlier ones, and see what those wrote.
    pub fn next(&mut self, sort: Sort) -> Result<&mut Batch> {
        let mut batch = match self.open.take() {
            Some(batch) => batch,
            None => self.begin()?,
        };
        if !batch.sorts.is_empty() {
            self.barrier(&batch, Stage::empty(), Access::empty());
        }
        batch.sorts.push(sort);
        batch.is_full |= batch.sorts.len() >= MAX_COMMANDS || !self.pace.is_brief(sort);
        Ok(self.open.insert(batch))
    }

    /// Readies the open batch for a launch that may print, and returns the address of its ring.
    pub fn prepare_to_print(&mut self) -> Result<Address> {
        let ring = self.ring.clone().map_or_else(|| Ring::new(&self.gpu.memory), Ok)?;
        let address = self.ring.insert(ring.clone()).address();
        if self.open.as_ref().is_none_or(|batch| batch.tally.is_none()) {
            let tally = Tally::new(ring, &self.gpu.memory)?;
            self.open_batch()?.tally = Some(tally);
        }
        Ok(address)
    }

    fn open_batch(&mut self) -> Result<&mut Batch> {
        let batch = match self.open.take() {
            Some(batch) => batch,
            None => self.begin()?,
        };
        Ok(self.open.insert(batch))
    }

    /// Makes later commands wait.
    pub fn wait_for(&mut self, point: &Point) -> Result<()> {
        // A wait comes before all the commands of its batch.
        if self.open.as_ref().is_some_and(|batch| !batch.sorts.is_empty()) {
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
        let batch = self.next(Sort::CLOCK)?;
        // SAFETY: the batch is recording, and a queue runs the commands on one query in order.
        unsafe {
            gpu.context.cmd_reset_query_pool(batch.commands, clock, 0, 1);
            gpu.context.cmd_write_timestamp(batch.commands, Stage::BOTTOM_OF_PIPE, clock, 0);
            gpu.context.cmd_copy_query_pool_results(
                batch.commands,
                clock,
                0,
                1,
                to.buffer,
                to.offset,
                8,
                flags,
            );
        }
        batch.kept.push(time.clone());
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
        if let Some(tally) = &batch.tally {
            self.barrier(batch, Stage::empty(), Access::empty());
            // SAFETY: the batch is recording, and keeps the tally.
            unsafe { tally.record(&self.gpu.context, batch.commands) };
            self.gpu.printer.expect(end.clone(), tally.clone());
        }
        // Also orders the next batch after this one.
        self.barrier(batch, Stage::HOST, Access::HOST_READ | Access::HOST_WRITE);
        // SAFETY: the batch is recording.
        unsafe { self.gpu.context.end_command_buffer(batch.commands) }
            .during("vkEndCommandBuffer")?;
        let queue = self.gpu.queues.choose(self.queue, &end)?;
        if std::mem::replace(&mut self.queue, queue) != queue {
            batch.waits.push(self.end());
        }
        // SAFETY: the batch keeps what is the plugin's, and the runtime all the rest.
        unsafe { self.gpu.queues.submit(queue, batch.commands, &batch.waits, &end) }
    }

    fn begin(&mut self) -> Result<Batch> {
        if self.submitted.len() >= MAX_BATCHES {
            self.semaphore.wait(self.last + 1 - MAX_BATCHES as u64)?;
        }
        self.recycle()?;
        let context = &self.gpu.context;
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .command_buffer_count(1);
        let commands = match self.spare.pop() {
            Some(commands) => commands,
            // SAFETY: the pool is this recorder's alone.
            None => unsafe { context.allocate_command_buffers(&info) }
                .during("vkAllocateCommandBuffers")?[0],
        };
        let info = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the buffer is new or has finished, and its pool lets this reset it.
        unsafe { context.begin_command_buffer(commands, &info) }.during("vkBeginCommandBuffer")?;
        Ok(Batch {
            commands,
            bound: vk::Pipeline::null(),
            kept: Vec::new(),
            tally: None,
            waits: Vec::new(),
            sorts: Vec::new(),
            is_full: false,
            submitted_at: None,
        })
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
            let sorts = self.submitted.range(..count).flat_map(|batch| &batch.sorts).copied();
            self.pace.note_finished(sorts, submitted_at..self.semaphore.seen_at());
        }
        self.pace.note_rest_unfinished(asked_at);
        self.spare.extend(self.submitted.drain(..count).map(|batch| batch.commands));
        Ok(())
    }

    /// Orders what follows on the queue, and the `also` stage, after what precedes.
    fn barrier(&self, batch: &Batch, also: Stage, also_access: Access) {
        let stages = Stage::COMPUTE_SHADER | Stage::TRANSFER;
        let writes = Access::SHADER_WRITE | Access::TRANSFER_WRITE;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(writes)
            .dst_access_mask(writes | Access::SHADER_READ | Access::TRANSFER_READ | also_access);
        let (context, flags) = (&self.gpu.context, vk::DependencyFlags::empty());
        // SAFETY: the batch is recording.
        unsafe {
            context.cmd_pipeline_barrier(
                batch.commands,
                stages,
                stages | also,
                flags,
                &[barrier],
                &[],
                &[],
            )
        };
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
