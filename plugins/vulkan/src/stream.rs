//! Streams: launches, markers and waits.
//!
//! # Threading
//! Whoever records or submits holds the recorder's lock. Those who only ask, or flush, try for it
//! and do without: its holder will submit the open batch or list the stream with the flusher.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use offload_plugin_sdk::lists::Graphs;
use offload_plugin_sdk::{
    Address, Fill, Kernel, Launch, Marker, Result, Stream, Timeline, Transfer, ensure,
};
use parking_lot::Mutex;

use crate::block::Location;
use crate::commands::{Commands, Target};
use crate::device::Gpu;
use crate::encoder::Encoder;
use crate::pace::Sort;
use crate::recorder::Recorder;
use crate::rows::RowKernel;
use crate::semaphore::{Semaphore, VulkanMarker};
use crate::{flusher, graph};

pub struct VulkanStream {
    shared: Arc<Shared>,
    /// The number of the batch that has the last command.
    recorded: AtomicU64,
    semaphore: Arc<Semaphore>,
    flusher: Arc<flusher::List>,
    pub encoder: Encoder,
    pub graph_pool: OnceLock<Arc<graph::Pool>>,
    pub gpu: Arc<Gpu>,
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
            flusher: flusher.clone(),
            encoder: Encoder::new(gpu, rows),
            graph_pool: OnceLock::new(),
            gpu: gpu.clone(),
        })
    }

    /// Adds work, and sees to it that it will be submitted.
    pub fn record<T>(&self, work: impl FnOnce(&mut Recorder) -> Result<T>) -> Result<T> {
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

    pub fn print_ring(&self) -> Result<Address> {
        self.shared.recorder.lock().print_ring().map(|ring| ring.address())
    }
}

impl Target for &VulkanStream {
    fn print_ring(&mut self) -> Result<Address> {
        VulkanStream::print_ring(self)
    }

    fn add(&mut self, sort: Sort, prints: bool, write: impl FnOnce(&mut Commands)) -> Result<()> {
        self.record(|recorder| recorder.next(&[sort], prints).map(write))
    }
}

impl Stream for VulkanStream {
    unsafe fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.encoder.launch(&mut &*self, kernel, launch) }
    }

    unsafe fn copy(&self, copy: &Transfer) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.encoder.copy(&mut &*self, copy) }
    }

    unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.encoder.fill(&mut &*self, fill) }
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        Some(self)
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
