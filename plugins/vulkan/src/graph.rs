//! Graphs, as secondary command buffers that are recorded once and executed by any number of batches.
//!
//! A list is cut into *sections* that each fit a batch. One is replayed only while all its commands
//! are known to be [brief](crate::pace), so a graph's submissions are no longer than any others.
//! Otherwise its commands go one by one, which costs little beside a long one, and shows their time.
//! So does a launch that may assert, since its push constants differ each time.
//!
//! # Threading
//! Only calls that add work to the stream record, and those never overlap. A recording may be dropped
//! by any thread, and calls no driver unless it is the last user of its pool. The lock is a leaf.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use offload_plugin_sdk::lists::{Graphs, List, Prepared, Stopped, Work};
use offload_plugin_sdk::{Address, Result};
use parking_lot::Mutex;

use crate::commands::{self, Commands, Target};
use crate::context::Context;
use crate::driver::During;
use crate::pace::{MAX_COMMANDS, Sort};
use crate::stream::VulkanStream;

/// What a stream has made of a list.
#[derive(Default)]
struct Form {
    /// [`crate::memory::Memory::version`] at the last replay.
    memory_version: Option<u64>,
    /// Empty until a replay repeats the one before, so a list that runs once or always changes pays
    /// nothing.
    sections: Vec<Section>,
}

struct Section {
    positions: Range<usize>,
    recording: Option<Arc<Recording>>,
}

/// Each batch that executes it keeps it.
pub struct Recording {
    pub commands: Commands,
    pub prints: bool,
    pool: Arc<Pool>,
}

/// A stream's buffers for recordings. The recorder's pool is also used by the flusher.
pub struct Pool {
    raw: vk::CommandPool,
    spare: Mutex<Vec<vk::CommandBuffer>>,
    context: Arc<Context>,
}

impl Graphs for VulkanStream {
    unsafe fn prepare(&self, _: List<'_>) -> Result<Prepared> {
        Ok(Box::new(Form::default()))
    }

    unsafe fn replay(
        &self,
        prepared: &mut Prepared,
        List { work, .. }: List<'_>,
        has_changed: bool,
    ) -> Result<(), Stopped> {
        let form: &mut Form = prepared.downcast_mut().expect("this stream has prepared it");
        let one_by_one = |mut positions: Range<usize>| {
            positions.try_for_each(|at| {
                // SAFETY: the caller's promise is the same.
                let outcome = unsafe { self.encoder.work(&mut &*self, &work[at]) };
                outcome.map_err(|error| Stopped { at, error })
            })
        };
        let version = Some(self.gpu.memory.version());
        if std::mem::replace(&mut form.memory_version, version) != version || has_changed {
            form.sections.clear();
            return one_by_one(0..work.len());
        }
        if form.sections.is_empty() {
            // SAFETY: the same.
            form.sections = unsafe { self.record_sections(work) }?;
        }
        for Section { positions, recording } in &form.sections {
            let executed = recording.as_ref().map_or(Ok(false), |it| self.execute_if_brief(it));
            if !executed.map_err(|error| Stopped { at: positions.start, error })? {
                one_by_one(positions.clone())?;
            }
        }
        Ok(())
    }
}

impl VulkanStream {
    /// # Safety
    /// The work is valid whenever a section of it is executed.
    unsafe fn record_sections(&self, work: &[Work<'_>]) -> Result<Vec<Section>> {
        let is_fixed =
            |work: &&Work| !matches!(work, Work::Launch(_, it) if it.assert_sink.is_some());
        let (mut sections, mut start) = (Vec::new(), 0);
        while start < work.len() {
            let count = work[start..].iter().take(MAX_COMMANDS).take_while(is_fixed).count();
            let positions = start..start + count.max(1);
            let recording = (count > 1).then(|| {
                let mut draft = Draft { stream: self, recording: Recording::begin(self.pool()?)? };
                for work in &work[positions.clone()] {
                    // SAFETY: the caller's promise.
                    unsafe { self.encoder.work(&mut draft, work) }?;
                }
                draft.recording.commands.end(&self.gpu.context).map(|()| Arc::new(draft.recording))
            });
            start = positions.end;
            sections.push(Section { positions, recording: recording.transpose()? });
        }
        Ok(sections)
    }

    fn pool(&self) -> Result<Arc<Pool>> {
        if let Some(pool) = self.graph_pool.get() {
            return Ok(pool.clone());
        }
        let context = self.gpu.context.clone();
        let pool = Pool { raw: commands::create_pool(&context)?, spare: Mutex::default(), context };
        Ok(self.graph_pool.get_or_init(|| pool.into()).clone())
    }

    /// Returns false, having done nothing, if a batch with it might take too long.
    fn execute_if_brief(&self, recording: &Arc<Recording>) -> Result<bool> {
        if recording.prints {
            self.gpu.printer.keep_up();
        }
        self.record(|recorder| {
            let is_brief = recorder.are_brief(&recording.commands.sorts)?;
            if is_brief {
                let commands = recorder.next(&recording.commands.sorts, recording.prints)?;
                let buffers = [recording.commands.raw];
                // SAFETY: the batch is recording, and keeps what it executes.
                unsafe { self.gpu.context.cmd_execute_commands(commands.raw, &buffers) };
                commands.bound = vk::Pipeline::null();
                commands.kept.push(recording.clone());
            }
            Ok(is_brief)
        })
    }
}

struct Draft<'a> {
    stream: &'a VulkanStream,
    recording: Recording,
}

impl Target for Draft<'_> {
    fn print_ring(&mut self) -> Result<Address> {
        self.stream.print_ring()
    }

    fn add(&mut self, sort: Sort, prints: bool, write: impl FnOnce(&mut Commands)) -> Result<()> {
        self.recording.prints |= prints;
        self.recording.commands.announce(&self.stream.gpu.context, &[sort]);
        write(&mut self.recording.commands);
        Ok(())
    }
}

impl Recording {
    fn begin(pool: Arc<Pool>) -> Result<Self> {
        let (context, spare) = (&pool.context, pool.spare.lock().pop());
        let inheritance = vk::CommandBufferInheritanceInfo::default();
        let info = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)
            .inheritance_info(&inheritance);
        // SAFETY: only this thread records, and no batch has a spare buffer. One that was left
        // recording by an error has to be reset first.
        let commands = unsafe {
            let allocate =
                || commands::allocate(context, pool.raw, vk::CommandBufferLevel::SECONDARY);
            let raw = spare.map_or_else(allocate, Ok)?;
            let flags = vk::CommandBufferResetFlags::empty();
            context.reset_command_buffer(raw, flags).during("vkResetCommandBuffer")?;
            Commands::begin(context, raw, &info)?
        };
        Ok(Self { commands, prints: false, pool })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.pool.spare.lock().push(self.commands.raw);
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.context.outwait_if_lost();
        // SAFETY: each batch that executes one of its buffers holds it.
        unsafe { self.context.destroy_command_pool(self.raw, None) };
    }
}
