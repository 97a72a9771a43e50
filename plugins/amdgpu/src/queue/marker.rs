//! Markers: barrier packets with a signal of their own, which a thread can sleep on and another ring
//! can wait for.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use offload_plugin_sdk::{Marker, Result, error};
use parking_lot::Mutex;

use super::Writer;
use crate::hardware::Hardware;
use crate::hsa::Signal;
use crate::print::Printer;

/// What a device's markers share. It outlives the rings.
pub struct Markers {
    hardware: &'static Hardware,
    printer: Arc<Printer>,
    /// The signals of dropped markers, of which some may not have been reached yet.
    spare: Mutex<VecDeque<Signal>>,
}

impl Markers {
    pub fn new(hardware: &'static Hardware, printer: Arc<Printer>) -> Arc<Self> {
        Arc::new(Self { hardware, printer, spare: Mutex::default() })
    }

    /// One that needs no packet, and has no time.
    pub fn reached(self: &Arc<Self>) -> Arc<AmdMarker> {
        Arc::new(AmdMarker { markers: self.clone(), signal: None, ring: 0, time: OnceLock::new() })
    }

    pub fn place(self: &Arc<Self>, writer: &mut Writer<'_>) -> Result<Arc<AmdMarker>> {
        let signal = self.reuse_signal().map_or_else(|| Signal::waking(1), Ok)?;
        // SAFETY: the marker and then the spares keep the signal.
        unsafe { writer.mark(&signal) }?;
        let (markers, ring) = (self.clone(), writer.ring.index);
        Ok(Arc::new(AmdMarker { markers, signal: Some(signal), ring, time: OnceLock::new() }))
    }

    fn reuse_signal(&self) -> Option<Signal> {
        let mut spare = self.spare.lock();
        let mut signal = spare.pop_front()?;
        if signal.value() != 0 {
            spare.push_back(signal);
            return None;
        }
        signal.reset(1);
        Some(signal)
    }
}

pub struct AmdMarker {
    markers: Arc<Markers>,
    signal: Option<Signal>,
    pub(super) ring: usize,
    /// Kept, because ROCr corrects for drift and may not give the same answer twice.
    time: OnceLock<Result<u64>>,
}

impl AmdMarker {
    pub(super) fn signal(&self) -> Option<&Signal> {
        self.signal.as_ref()
    }

    pub(super) fn is_of(&self, markers: &Arc<Markers>) -> bool {
        Arc::ptr_eq(&self.markers, markers)
    }

    pub(super) fn has_fired(&self) -> bool {
        self.signal().is_none_or(|signal| signal.value() == 0)
    }

    fn ticks(&self) -> Result<u64> {
        let signal = self.signal().ok_or_else(|| error!(INVALID_EVENT, "the event has no time"))?;
        // A stream counts as idle a moment before a marker at its end fires.
        signal.wait()?;
        self.time.get_or_init(|| signal.end_time(self.markers.hardware.agent)).clone()
    }
}

impl Marker for AmdMarker {
    fn is_reached(&self) -> Result<bool> {
        self.markers.printer.conclude(self.has_fired())
    }

    fn wait(&self) -> Result<()> {
        let outcome = self.signal().map_or(Ok(()), Signal::wait);
        self.markers.printer.conclude(outcome.is_ok()).map(drop)
    }

    fn milliseconds_since(&self, start: &dyn Marker) -> Result<f64> {
        let start: &Self = (start as &dyn Any).downcast_ref().expect("the marker is this device's");
        let start = start.ticks()?;
        let ticks = self.ticks()?.wrapping_sub(start) as i64;
        Ok(ticks as f64 * 1e3 / self.markers.hardware.ticks_per_second as f64)
    }
}

impl Drop for AmdMarker {
    fn drop(&mut self) {
        self.markers.spare.lock().extend(self.signal.take());
    }
}
