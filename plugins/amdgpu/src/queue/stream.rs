//! A stream: a position on one of the rings.
//!
//! # Threading
//! Calls that add work never overlap, so the position has one writer. Any thread may read it.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use offload_plugin_sdk::lists::{Graphs, List, Prepared, Stopped, Work};
use offload_plugin_sdk::{Fill, Kernel, Launch, Marker, Result, Space, Stream, Timeline, Transfer};

use super::{AmdMarker, COOPERATIVE, Writer};
use crate::device::Gpu;
use crate::hsa;
use crate::kernel::AmdKernel;

const RING_BITS: u32 = 4;
const _: () = assert!(COOPERATIVE < 1 << RING_BITS);

pub struct AmdStream {
    gpu: Arc<Gpu>,
    /// The ring last used, and above it the count at which the stream's work there has finished.
    position: AtomicU64,
}

impl AmdStream {
    pub fn new(gpu: Arc<Gpu>) -> Self {
        Self { gpu, position: AtomicU64::new(0) }
    }

    /// The ring last used, and whether the stream still has work on it.
    #[inline]
    fn status(&self) -> (usize, bool) {
        let position = self.position.load(Ordering::Acquire);
        let ring = position as usize % (1 << RING_BITS);
        (ring, self.gpu.rings.get(ring).finished() < position >> RING_BITS)
    }

    /// Adds packets behind the stream's work.
    #[inline]
    fn append<T>(&self, write: impl FnOnce(&mut Writer<'_>) -> Result<T>) -> Result<T> {
        let writer = match self.status() {
            (ring, true) => self.gpu.rings.get(ring).lock(),
            (ring, false) => self.gpu.rings.pick(ring),
        };
        self.append_to(writer, write)
    }

    #[inline]
    fn append_to<T>(
        &self,
        mut writer: Writer<'_>,
        write: impl FnOnce(&mut Writer<'_>) -> Result<T>,
    ) -> Result<T> {
        let value = write(&mut writer)?;
        let position = writer.submitted() << RING_BITS | writer.ring.index as u64;
        self.position.store(position, Ordering::Release);
        Ok(value)
    }

    /// Moves to the cooperative ring, and adds packets there.
    fn append_cooperative(&self, write: impl FnOnce(&mut Writer<'_>) -> Result<()>) -> Result<()> {
        let ring = self.gpu.rings.get_or_make(COOPERATIVE)?;
        let (last, is_busy) = self.status();
        let earlier = (is_busy && last != COOPERATIVE).then(|| self.place_marker()).transpose()?;
        self.append_to(ring.lock(), |writer| {
            earlier.map_or(Ok(()), |marker| writer.wait_for(marker))?;
            write(writer)
        })
    }

    fn place_marker(&self) -> Result<Arc<AmdMarker>> {
        self.append(|writer| self.gpu.markers.place(writer))
    }

    /// A peer's globals, and what other libraries allocate there, start out closed.
    fn open_ends(&self, transfer: &Transfer) -> Result<()> {
        let (hardware, ends) = (self.gpu.hardware, [transfer.destination, transfer.source]);
        ends.into_iter()
            .filter(|end| hardware.info.traits.reaches_peers && end.space == Space::Device)
            .try_for_each(|end| hsa::open_to(hardware.agent, end.address))
    }
}

impl Stream for AmdStream {
    unsafe fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        let kernel = AmdKernel::of(kernel);
        kernel.check(launch)?;
        // SAFETY: the caller's promise is the same.
        let dispatch = |writer: &mut Writer<'_>| unsafe { kernel.dispatch(writer, launch) };
        if launch.cooperative { self.append_cooperative(dispatch) } else { self.append(dispatch) }
    }

    unsafe fn copy(&self, transfer: &Transfer) -> Result<()> {
        self.open_ends(transfer)?;
        // SAFETY: the caller's promise is the same.
        self.append(|writer| unsafe { self.gpu.transfers.copy(writer, transfer) })
    }

    unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        self.append(|writer| unsafe { self.gpu.transfers.fill(writer, fill) })
    }

    fn timeline(&self) -> Option<&dyn Timeline> {
        Some(self)
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        Some(self)
    }
}

/// A list's packets are written anew each time, as any others are, but by one writer.
impl Graphs for AmdStream {
    unsafe fn prepare(&self, _: List<'_>) -> Result<Prepared> {
        Ok(Box::new(()))
    }

    unsafe fn replay(&self, _: &mut Prepared, list: List<'_>, _: bool) -> Result<(), Stopped> {
        list.work.iter().try_for_each(|work| match work {
            Work::Launch(kernel, launch) => AmdKernel::of(*kernel).check(launch),
            Work::Copy(transfer) => self.open_ends(transfer),
            Work::Fill(_) => Ok(()),
        })?;
        // Only a fault fails this, and then nothing runs any more.
        Ok(self.append(|writer| {
            writer.expect(list.work.len());
            // SAFETY: the caller's promise is the same.
            list.work.iter().try_for_each(|work| unsafe {
                match work {
                    Work::Launch(kernel, launch) => AmdKernel::of(*kernel).dispatch(writer, launch),
                    Work::Copy(transfer) => self.gpu.transfers.copy(writer, transfer),
                    Work::Fill(fill) => self.gpu.transfers.fill(writer, fill),
                }
            })
        })?)
    }
}

impl Timeline for AmdStream {
    fn is_idle(&self) -> Result<bool> {
        let (_, is_busy) = self.status();
        self.gpu.printer.conclude(!is_busy)
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>> {
        let (_, is_busy) = self.status();
        Ok(if is_busy || timed { self.place_marker()? } else { self.gpu.markers.reached() })
    }

    fn wait_for(&self, marker: &Arc<dyn Marker>) -> Result<()> {
        let marker: Arc<dyn Any + Send + Sync> = marker.clone();
        let marker = marker.downcast::<AmdMarker>().expect("the marker is this plugin's");
        if marker.has_fired() {
            return Ok(());
        }
        let (_, is_busy) = self.status();
        if !is_busy && marker.is_of(&self.gpu.markers) && self.gpu.rings.are_crowded() {
            // Queueing up behind the marker leaves the idle rings to streams that can run.
            let writer = self.gpu.rings.get(marker.ring).lock();
            return self.append_to(writer, |writer| writer.wait_for(marker));
        }
        self.append(|writer| writer.wait_for(marker))
    }
}
