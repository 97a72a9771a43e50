//! Streams, their events, and holding them back.
//!
//! # Threading
//! The runtime never adds work to one stream from two threads at once. Queries may come from any.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use offload_plugin_sdk::{
    Address, Fill, Hold, Kernel, Launch, Marker, Region, Result, Space, Stream, Timeline, Transfer,
};

use crate::context::{Context, Current};
use crate::fill::FillKernel;
use crate::kernel::CudaKernel;
use crate::status::{Failure, Status};
use crate::sys::{self, Memcpy2D, Memcpy2DSide, RawEvent, RawStream, cuda, cuda_output};

pub struct CudaStream {
    raw: RawStream,
    /// Once set, every completion is followed by a flush of the kernels' output.
    may_print: AtomicBool,
    gate: OnceLock<Arc<Gate>>,
    fill: Arc<FillKernel>,
    context: Arc<Context>,
}

struct Event {
    raw: RawEvent,
    timed: bool,
    may_print: bool,
    context: Arc<Context>,
}

/// A counter in pinned memory. The stream's nth hold waits until it is n.
struct Gate {
    counter: Address,
    holds: AtomicU32,
    context: Arc<Context>,
}

struct GateHold(Arc<Gate>, u32);

impl CudaStream {
    pub fn create(context: &Arc<Context>, fill: &Arc<FillKernel>) -> Result<Self> {
        Ok(Self {
            raw: context.create_stream()?,
            may_print: false.into(),
            gate: OnceLock::new(),
            fill: fill.clone(),
            context: context.clone(),
        })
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
                (Space::Pinned, _) => {
                    cuda!(cuMemcpyDtoHAsync_v2(destination, source, size, self.raw))
                }
                _ => cuda!(cuMemcpyAsync(destination, source, size, self.raw)),
            }
        }
    }
}

impl Stream for CudaStream {
    unsafe fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        let kernel: &CudaKernel = (kernel as &dyn Any).downcast_ref().expect("it is this device's");
        if kernel.may_print {
            self.may_print.store(true, Ordering::Relaxed);
        }
        // SAFETY: the caller's promise is the same.
        unsafe { kernel.launch(&self.context.enter_to_enqueue()?, self.raw, launch) }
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
        // SAFETY: the caller's promise is the same.
        unsafe { self.fill.enqueue(&self.context.enter_to_enqueue()?, self.raw, fill) }
    }

    fn prefetch(&self, range: Range<Address>, to_device: bool) -> Result<()> {
        let _current = self.context.enter()?;
        let target = if to_device { self.context.hardware.device } else { sys::DEVICE_CPU };
        // SAFETY: the context is current, and a prefetch changes no contents.
        match unsafe { cuda!(cuMemPrefetchAsync(range.start, range.len(), target, self.raw)) } {
            // A GPU that cannot page memory in has no use for the hint.
            Err(Failure { status: Status::INVALID_DEVICE, .. }) => Ok(()),
            outcome => Ok(outcome?),
        }
    }

    fn timeline(&self) -> Option<&dyn Timeline> {
        Some(self)
    }
}

impl Timeline for CudaStream {
    fn is_idle(&self) -> Result<bool> {
        let current = self.context.enter()?;
        // SAFETY: the context is current.
        let is_idle = is_ready(unsafe { cuda!(cuStreamQuery(self.raw)) })?;
        if is_idle && self.may_print.load(Ordering::Relaxed) {
            self.context.flush_output(&current)?;
        }
        Ok(is_idle)
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>> {
        let current = self.context.enter_to_enqueue()?;
        let event = Event {
            raw: self.context.take_event(&current, timed)?,
            timed,
            may_print: self.may_print.load(Ordering::Relaxed),
            context: self.context.clone(),
        };
        // SAFETY: the context is current.
        unsafe { cuda!(cuEventRecord(event.raw, self.raw)) }?;
        Ok(Arc::new(event))
    }

    fn wait_for(&self, marker: &Arc<dyn Marker>) -> Result<()> {
        let _current = self.context.enter_to_enqueue()?;
        // SAFETY: the context is current, and the event may belong to any other.
        Ok(unsafe { cuda!(cuStreamWaitEvent(self.raw, Event::of(marker.as_ref()).raw, 0)) }?)
    }

    fn native_handle(&self) -> Option<usize> {
        // Other libraries' kernels may.
        self.may_print.store(true, Ordering::Relaxed);
        Some(self.raw.0)
    }

    fn hold(&self) -> Result<Box<dyn Hold>> {
        let current = self.context.enter()?;
        let gate = match self.gate.get() {
            Some(gate) => gate,
            None => Gate::new(&current, &self.context).map(|new| self.gate.get_or_init(|| new))?,
        };
        let number = gate.holds.fetch_add(1, Ordering::Relaxed).wrapping_add(1);
        // SAFETY: the context is current, and the stream keeps the counter. The comparison wraps.
        unsafe {
            cuda!(cuStreamWaitValue32_v2(
                self.raw,
                gate.counter,
                number,
                sys::STREAM_WAIT_VALUE_GEQ
            ))
        }?;
        Ok(Box::new(GateHold(gate.clone(), number)))
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        // SAFETY: the stream is idle, and nothing else has it.
        self.context.release(|| unsafe { cuda!(cuStreamDestroy_v2(self.raw)) });
    }
}

impl Event {
    fn of(marker: &dyn Marker) -> &Self {
        (marker as &dyn Any).downcast_ref().expect("the marker is this plugin's")
    }
}

impl Marker for Event {
    fn is_reached(&self) -> Result<bool> {
        let current = self.context.enter()?;
        // SAFETY: the context is current.
        let is_reached = is_ready(unsafe { cuda!(cuEventQuery(self.raw)) })?;
        if is_reached && self.may_print {
            self.context.flush_output(&current)?;
        }
        Ok(is_reached)
    }

    fn wait(&self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the context is current.
        Ok(unsafe { cuda!(cuEventSynchronize(self.raw)) }?)
    }

    fn milliseconds_since(&self, start: &dyn Marker) -> Result<f64> {
        let _current = self.context.enter()?;
        // SAFETY: the context is current, and both events are its own.
        Ok(unsafe { cuda_output!(cuEventElapsedTime(Self::of(start).raw, self.raw)) }?.into())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.context.return_event(self.raw, self.timed);
    }
}

impl Gate {
    fn new(_: &Current, context: &Arc<Context>) -> Result<Arc<Self>, Failure> {
        // SAFETY: the context is current.
        let counter =
            unsafe { cuda_output!(cuMemHostAlloc(size_of::<u32>(), sys::PINNED_FOR_ALL_DEVICES)) }?;
        let gate = Self { counter, holds: 0.into(), context: context.clone() };
        gate.open_until(0);
        Ok(Arc::new(gate))
    }

    fn open_until(&self, number: u32) {
        // SAFETY: the counter is this gate's, aligned, and only read by the device.
        unsafe { AtomicU32::from_ptr(self.counter as *mut u32) }.store(number, Ordering::Release);
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        // SAFETY: the stream that read it is gone.
        self.context.release(|| unsafe { cuda!(cuMemFreeHost(self.counter)) });
    }
}

impl Hold for GateHold {}

impl Drop for GateHold {
    fn drop(&mut self) {
        self.0.open_until(self.1);
    }
}

#[inline]
fn is_ready(query: Result<(), Failure>) -> Result<bool, Failure> {
    match query {
        Err(Failure { status: Status::NOT_READY, .. }) => Ok(false),
        query => query.map(|()| true),
    }
}
