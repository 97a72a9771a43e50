//! Streams, their events, and holding them back.
//!
//! # Threading
//! The runtime never adds work to one stream from two threads at once. Queries may come from any.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use offload_plugin_sdk::lists::{Batches, Graphs};
use offload_plugin_sdk::{
    Address, Fill, Hold, Kernel, Launch, Marker, Region, Result, Space, Stream, Timeline, Transfer,
    ensure,
};
use parking_lot::Mutex;

use crate::batch::{Chains, Note};
use crate::context::{Context, Current, is_captured, is_ready};
use crate::fill;
use crate::helper::Helpers;
use crate::kernel::CudaKernel;
use crate::pinned::Counter;
use crate::status::Failure;
use crate::sys::{self, Memcpy2D, Memcpy2DSide, RawEvent, RawStream, cuda, cuda_output};

pub struct CudaStream {
    pub raw: RawStream,
    /// Once set, every completion is followed by a flush of the kernels' output.
    may_print: AtomicBool,
    /// Another library has been given the stream, and so may capture it.
    is_shared: AtomicBool,
    /// The stream's nth hold waits until it is n.
    gate: OnceLock<Arc<Counter>>,
    pub chains: OnceLock<Mutex<Chains>>,
    pub helpers: Arc<Helpers>,
    pub context: Arc<Context>,
}

struct Event {
    /// Null for one that was asked for after the driver had shut down.
    raw: RawEvent,
    timed: bool,
    may_print: bool,
    context: Arc<Context>,
}

struct GateHold(Arc<Counter>, u32);

impl CudaStream {
    pub fn create(context: &Arc<Context>, helpers: &Arc<Helpers>) -> Result<Self> {
        Ok(Self {
            raw: context.create_stream()?,
            may_print: false.into(),
            is_shared: false.into(),
            gate: OnceLock::new(),
            chains: OnceLock::new(),
            helpers: helpers.clone(),
            context: context.clone(),
        })
    }

    /// Precedes each launch of a kernel.
    #[inline]
    pub fn admit<'a>(&self, kernel: &'a dyn Kernel) -> &'a CudaKernel {
        let kernel = CudaKernel::of(kernel);
        if kernel.may_print {
            self.may_print.store(true, Ordering::Relaxed);
        }
        kernel
    }

    pub fn may_print(&self) -> bool {
        self.may_print.load(Ordering::Relaxed)
    }

    /// A query, or a wait for outside work, would spoil the capture. An event or a hold would
    /// become part of the graph.
    #[inline]
    fn ensure_not_captured(&self) -> Result<()> {
        ensure!(
            !self.is_captured(),
            UNSUPPORTED,
            "the queue's stream is being captured into a graph, so its work does not run now"
        );
        Ok(())
    }

    /// # Safety
    /// As for [`Stream::copy`].
    #[inline]
    unsafe fn copy_row(
        &self,
        _: &Current,
        to: Region,
        from: Region,
        size: usize,
    ) -> Result<(), Failure> {
        let (destination, source) = (to.address, from.address);
        // SAFETY: the context is current, and the caller vouches for the ranges.
        unsafe {
            match (to.space, from.space) {
                (_, Space::Pageable) => {
                    cuda!(cuMemcpyHtoDAsync_v2(destination, source, size, self.raw))
                }
                // This call takes the host's address, and we have the device's.
                (Space::Pinned, _) if !self.context.hardware.aliases_registered_memory => {
                    cuda!(cuMemcpyDtoHAsync_v2(destination, source, size, self.raw))
                }
                _ => cuda!(cuMemcpyAsync(destination, source, size, self.raw)),
            }
        }
    }
}

impl Stream for CudaStream {
    unsafe fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.admit(kernel).launch(&self.context.enter_to_enqueue()?, self.raw, launch) }
    }

    unsafe fn copy(&self, transfer: &Transfer) -> Result<()> {
        let current = self.context.enter_to_enqueue()?;
        let Transfer { destination, source, extent } = *transfer;
        // Rows that are further apart than the driver allows are few.
        if extent.height == 1
            || destination.pitch.max(source.pitch) > self.context.hardware.max_pitch
        {
            for row in 0..extent.height {
                // SAFETY: the row lies within the extent.
                unsafe {
                    self.copy_row(&current, destination.at(row, 0), source.at(row, 0), extent.width)
                }?;
            }
            return Ok(());
        }
        let [destination, source] = [destination, source].map(|region| Memcpy2DSide {
            memory_type: sys::MEMORYTYPE_UNIFIED,
            device: region.address,
            pitch: region.pitch,
            ..Memcpy2DSide::default()
        });
        let copy = Memcpy2D { source, destination, width: extent.width, height: extent.height };
        // SAFETY: the context is current, and the caller vouches for the regions.
        Ok(unsafe { cuda!(cuMemcpy2DAsync_v2(&copy, self.raw)) }?)
    }

    unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        let current = self.context.enter_to_enqueue()?;
        // SAFETY: the caller's promise is the same.
        let enqueue = |step: fill::Step| unsafe { step.enqueue(&current, self.raw) };
        fill::in_steps(&self.context, &current, &self.helpers, fill, enqueue)
    }

    fn prefetch(&self, range: Range<Address>, to_device: bool) -> Result<()> {
        // A GPU that cannot page memory in has no use for the hint, and a graph cannot hold it.
        if !self.context.hardware.shares_managed_memory || self.is_captured() {
            return Ok(());
        }
        let _current = self.context.enter()?;
        let target = if to_device { self.context.hardware.device } else { sys::DEVICE_CPU };
        // SAFETY: the context is current, and a prefetch changes no contents.
        Ok(unsafe { cuda!(cuMemPrefetchAsync(range.start, range.len(), target, self.raw)) }?)
    }

    fn timeline(&self) -> Option<&dyn Timeline> {
        Some(self)
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        self.helpers.note.is_loaded().then_some(self)
    }

    fn batches(&self) -> Option<&dyn Batches> {
        self.helpers.note.is_loaded().then_some(self)
    }
}

impl Timeline for CudaStream {
    fn is_idle(&self) -> Result<bool> {
        self.ensure_not_captured()?;
        let is_idle = self.context.enter().and_then(|current| {
            // SAFETY: the context is current.
            let is_idle = is_ready(unsafe { cuda!(cuStreamQuery(self.raw)) })?;
            if is_idle && self.may_print() {
                self.context.flush_output(&current)?;
            }
            Ok(is_idle)
        });
        Ok(self.context.or_finished(is_idle, || true)?)
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>> {
        self.ensure_not_captured()?;
        let may_print = self.may_print();
        let mut event = Event { raw: RawEvent(0), timed, may_print, context: self.context.clone() };
        let recorded = self.context.enter_to_enqueue().and_then(|current| {
            event.raw = self.context.take_event(&current, timed)?;
            // SAFETY: the context is current.
            unsafe { cuda!(cuEventRecord(event.raw, self.raw)) }
        });
        // A capture may have begun meanwhile. The record does it no harm, but a query would.
        self.ensure_not_captured()?;
        self.context.or_finished(recorded, || ())?;
        Ok(Arc::new(event))
    }

    fn wait_for(&self, marker: &Arc<dyn Marker>) -> Result<()> {
        self.ensure_not_captured()?;
        let _current = self.context.enter_to_enqueue()?;
        if let Some(Note { counter, number, .. }) = (marker.as_ref() as &dyn Any).downcast_ref() {
            // SAFETY: the context is current, and the other stream keeps the counter while it is open.
            return Ok(unsafe { counter.hold_back(self.raw, *number) }?);
        }
        // SAFETY: the context is current, and the event may belong to any other.
        Ok(unsafe { cuda!(cuStreamWaitEvent(self.raw, Event::of(marker.as_ref()).raw, 0)) }?)
    }

    #[inline]
    fn is_captured(&self) -> bool {
        // If the driver cannot tell, the call that follows fails for the same reason.
        // SAFETY: the stream is live.
        self.is_shared.load(Ordering::Relaxed) && unsafe { is_captured(self.raw) }.unwrap_or(false)
    }

    fn native_handle(&self) -> Option<usize> {
        // Other libraries' kernels may.
        self.may_print.store(true, Ordering::Relaxed);
        self.is_shared.store(true, Ordering::Relaxed);
        Some(self.raw.0)
    }

    fn hold(&self) -> Result<Box<dyn Hold>> {
        self.ensure_not_captured()?;
        let _current = self.context.enter()?;
        let gate = match self.gate.get() {
            Some(gate) => gate,
            None => Counter::new(&self.context).map(|new| self.gate.get_or_init(|| new))?,
        };
        let number = gate.draw(1).next().expect("one was drawn");
        // SAFETY: the context is current, and the stream keeps the counter.
        unsafe { gate.hold_back(self.raw, number) }?;
        Ok(Box::new(GateHold(gate.clone(), number)))
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        // SAFETY: the stream is idle, and nothing else has it.
        unsafe { self.context.destroy_stream(self.raw) };
    }
}

impl Event {
    fn of(marker: &dyn Marker) -> &Self {
        (marker as &dyn Any).downcast_ref().expect("the marker is this plugin's")
    }

    /// Learns from the driver whether the event is reached, and if so prints the kernels' output.
    #[inline]
    fn ask(&self, is_reached: impl FnOnce() -> Result<bool, Failure>) -> Result<bool> {
        let answer = self.context.enter().and_then(|current| {
            let is_reached = is_reached()?;
            if is_reached && self.may_print {
                self.context.flush_output(&current)?;
            }
            Ok(is_reached)
        });
        Ok(self.context.or_finished(answer, || true)?)
    }
}

impl Marker for Event {
    fn is_reached(&self) -> Result<bool> {
        // SAFETY: `ask` makes the context current.
        self.ask(|| is_ready(unsafe { cuda!(cuEventQuery(self.raw)) }))
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: `ask` makes the context current.
        self.ask(|| unsafe { cuda!(cuEventSynchronize(self.raw)) }.map(|()| true)).map(drop)
    }

    fn milliseconds_since(&self, start: &dyn Marker) -> Result<f64> {
        let _current = self.context.enter()?;
        // SAFETY: the context is current, and both events are its own.
        Ok(unsafe { cuda_output!(cuEventElapsedTime(Self::of(start).raw, self.raw)) }?.into())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if self.raw != RawEvent(0) {
            self.context.return_event(self.raw, self.timed);
        }
    }
}

impl Hold for GateHold {}

impl Drop for GateHold {
    fn drop(&mut self) {
        self.0.raise_to(self.1);
    }
}
