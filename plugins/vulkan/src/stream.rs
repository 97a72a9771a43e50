//! Streams: launches, markers and waits.
//!
//! # Threading
//! Whoever records or submits holds the recorder's lock. Those who only ask, or flush, try for it
//! and do without: its holder will submit the open batch or list the stream with the flusher.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use ash::vk;
use offload_plugin_sdk::{
    Fill, Kernel, Launch, Marker, Result, Stream, Timeline, Transfer, ensure,
};
use parking_lot::Mutex;

use crate::block::Location;
use crate::device::Gpu;
use crate::memory::Allocation;
use crate::module::VulkanKernel;
use crate::recorder::Recorder;
use crate::rows::RowKernel;
use crate::semaphore::{Semaphore, VulkanMarker};
use crate::{flusher, pace, transfer};

pub struct VulkanStream {
    shared: Arc<Shared>,
    /// The number of the batch that has the last command.
    recorded: AtomicU64,
    semaphore: Arc<Semaphore>,
    /// Room to put a launch's arguments together.
    arguments: Mutex<Vec<u8>>,
    flusher: Arc<flusher::List>,
    rows: Arc<RowKernel>,
    gpu: Arc<Gpu>,
}

/// What the flusher sees of a stream.
pub struct Shared {
    recorder: Mutex<Recorder>,
    /// Changed only under the recorder's lock.
    is_listed: AtomicBool,
}

impl Shared {
    /// Returns false if it has to be tried again.
    pub fn flush_and_unlist(&self) -> bool {
        let Some(mut recorder) = self.recorder.try_lock() else { return false };
        // The stream's users learn of a failure from its semaphore.
        let is_done = recorder.submit_unless_crowded().is_err() || !recorder.has_open_batch();
        self.is_listed.store(!is_done, Ordering::Relaxed);
        is_done
    }
}

impl VulkanStream {
    pub fn new(
        gpu: &Arc<Gpu>,
        flusher: &Arc<flusher::List>,
        rows: &Arc<RowKernel>,
    ) -> Result<Self> {
        let recorder = Recorder::new(gpu)?;
        Ok(Self {
            semaphore: recorder.semaphore.clone(),
            shared: Arc::new(Shared { recorder: recorder.into(), is_listed: false.into() }),
            recorded: AtomicU64::new(0),
            arguments: Mutex::default(),
            flusher: flusher.clone(),
            rows: rows.clone(),
            gpu: gpu.clone(),
        })
    }

    /// Adds work, and sees to it that it will be submitted.
    fn record<T>(&self, work: impl FnOnce(&mut Recorder) -> Result<T>) -> Result<T> {
        let mut recorder = self.shared.recorder.lock();
        let outcome = work(&mut recorder);
        self.recorded.store(recorder.recorded(), Ordering::Release);
        if recorder.has_open_batch() {
            recorder.submit_if_due()?;
        }
        if recorder.has_open_batch() && !self.shared.is_listed.swap(true, Ordering::Relaxed) {
            self.flusher.add(&self.shared);
        }
        outcome
    }

    /// Leaves the launch's push constants in `bytes`. Returns the arguments that lie elsewhere.
    fn marshal(
        &self,
        kernel: &VulkanKernel,
        launch: &Launch<'_>,
        bytes: &mut Vec<u8>,
    ) -> Result<Option<Allocation>> {
        let (memory, described) = (&self.gpu.memory, kernel.described());
        bytes.clear();
        // A kernel without push constants takes arguments of any size, and reads none.
        if described.push.size == 0 {
            return Ok(None);
        }
        bytes.extend(launch.arguments);
        if !described.pointers.is_empty() && memory.has_aliases() {
            for &offset in &described.pointers {
                if let Some(pointer) =
                    bytes.get_mut(offset..).and_then(|rest| rest.first_chunk_mut())
                {
                    *pointer = memory.device_address(usize::from_ne_bytes(*pointer)).to_ne_bytes();
                }
            }
        }
        let push = described.push;
        let staged = (push.arguments.is_some() && !bytes.is_empty())
            .then(|| memory.stage(bytes))
            .transpose()?;
        bytes.resize(push.size, 0);
        let sink = launch.assert_sink;
        for (offset, value) in [
            (
                push.arguments,
                staged.as_ref().map(|staged| memory.device_address(staged.address) as u64),
            ),
            (push.globals, Some(kernel.data_address() as u64)),
            (push.assert_log, sink.map(|sink| memory.device_address(sink.log) as u64)),
            (push.assert_ticket, sink.map(|sink| sink.ticket)),
        ] {
            if let Some(offset) = offset {
                bytes[offset..offset + 8].copy_from_slice(&value.unwrap_or(0).to_ne_bytes());
            }
        }
        Ok(staged)
    }
}

impl Stream for VulkanStream {
    unsafe fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        let kernel: &VulkanKernel =
            (kernel as &dyn Any).downcast_ref().expect("the kernel is this device's");
        let pipeline = kernel.pipeline(launch.group_size, launch.dynamic_shared)?;
        let sort = kernel.sort_of(launch);
        let mut push = self.arguments.lock();
        let staged = self.marshal(kernel, launch, &mut push)?;
        let print_ring = kernel.described().push.print_ring;
        if print_ring.is_some() {
            self.gpu.printer.keep_up();
        }
        self.record(|recorder| {
            if let Some(offset) = print_ring {
                let ring = recorder.prepare_to_print()? as u64;
                push[offset..offset + 8].copy_from_slice(&ring.to_ne_bytes());
            }
            let (batch, context) = (recorder.next(sort)?, &self.gpu.context);
            let [x, y, z] = launch.groups;
            // SAFETY: the batch is recording, and the caller's promise covers the launch.
            unsafe {
                if std::mem::replace(&mut batch.bound, pipeline) != pipeline {
                    context.cmd_bind_pipeline(
                        batch.commands,
                        vk::PipelineBindPoint::COMPUTE,
                        pipeline,
                    );
                }
                if !push.is_empty() {
                    context.cmd_push_constants(
                        batch.commands,
                        context.layout,
                        vk::ShaderStageFlags::COMPUTE,
                        0,
                        &push,
                    );
                }
                context.cmd_dispatch(batch.commands, x, y, z);
            }
            batch.kept.extend(staged.map(Arc::new));
            Ok(())
        })
    }

    unsafe fn copy(&self, copy: &Transfer) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        if unsafe { self.rows.try_run(self, copy.into()) }? {
            return Ok(());
        }
        pace::pieces(copy.extent).try_for_each(|(row, column, extent)| {
            let piece = copy.window(row, column, extent);
            // SAFETY: the same.
            self.record(|recorder| unsafe { transfer::copy(&self.gpu, recorder, &piece) })
        })
    }

    unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        if unsafe { self.rows.try_run(self, fill.into()) }? {
            return Ok(());
        }
        pace::pieces(fill.extent).try_for_each(|(row, column, extent)| {
            let piece = Fill { destination: fill.destination.at(row, column), extent, ..*fill };
            // SAFETY: the same.
            self.record(|recorder| unsafe { transfer::fill(&self.gpu, recorder, &piece) })
        })
    }

    fn timeline(&self) -> Option<&dyn Timeline> {
        Some(self)
    }
}

impl Timeline for VulkanStream {
    fn is_idle(&self) -> Result<bool> {
        let recorded = self.recorded.load(Ordering::Acquire);
        let is_idle = self.gpu.printer.conclude(self.semaphore.has_reached(recorded))?;
        if !is_idle
            && let Some(mut recorder) = self.shared.recorder.try_lock()
            && recorder.has_open_batch()
        {
            recorder.submit_unless_crowded()?;
        }
        Ok(is_idle)
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>> {
        let has_clock = self.gpu.context.physical.family.1.timestamp_valid_bits > 0;
        ensure!(!timed || has_clock, UNSUPPORTED, "the device's compute queues have no clock");
        let time =
            timed.then(|| self.gpu.memory.take(Location::Pinned, 8).map(Arc::new)).transpose()?;
        let point = self.record(|recorder| {
            time.iter().try_for_each(|time| recorder.write_time(time))?;
            recorder.submit().map(|()| recorder.end())
        })?;
        Ok(Arc::new(VulkanMarker { point, time, printer: self.gpu.printer.clone() }))
    }

    fn wait_for(&self, marker: &Arc<dyn Marker>) -> Result<()> {
        let point = &VulkanMarker::of(marker.as_ref()).point;
        if point.is_reached()? {
            return Ok(());
        }
        self.record(|recorder| recorder.wait_for(point))
    }
}
