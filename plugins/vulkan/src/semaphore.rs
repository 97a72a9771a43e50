//! A stream's counter of finished batches, and points on it.
//!
//! # Threading
//! Any thread may poll or wait, and only the process's exit holds it up. `seen` only rises, with
//! release ordering, so a thread that reads it also sees what the finished batches wrote.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use ash::vk;
use offload_plugin_sdk::{Marker, Result, error};
use parking_lot::Mutex;

use crate::context::Context;
use crate::driver::During;
use crate::exit;
use crate::memory::Allocation;
use crate::print::Printer;

pub struct Semaphore {
    pub raw: vk::Semaphore,
    /// The highest value that has been seen, which spares calls to the driver.
    seen: AtomicU64,
    /// When that last rose. Its lock is a leaf.
    seen_at: Mutex<Instant>,
    /// The value that the last batch to be given a queue raises it to.
    pub submitted: AtomicU64,
    context: Arc<Context>,
}

/// The end of a batch that has been submitted.
#[derive(Clone)]
pub struct Point {
    pub semaphore: Arc<Semaphore>,
    pub value: u64,
}

pub struct VulkanMarker {
    pub point: Point,
    /// Receives the device's clock.
    pub time: Option<Arc<Allocation>>,
    pub printer: Arc<Printer>,
}

impl Semaphore {
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>> {
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        // SAFETY: every Vulkan 1.2 device has timeline semaphores.
        let raw = unsafe { context.create_semaphore(&info, None) }.during("vkCreateSemaphore")?;
        let seen_at = Instant::now().into();
        Ok(Arc::new(Self {
            raw,
            seen: 0.into(),
            seen_at,
            submitted: 0.into(),
            context: context.clone(),
        }))
    }

    /// Permission to ask the driver, unless `value` has been seen.
    fn unless_seen(&self, value: u64) -> Option<impl Drop> {
        let is_unseen = || self.seen.load(Ordering::Acquire) < value;
        is_unseen().then(exit::hold_off).filter(|_| is_unseen())
    }

    pub fn has_reached(&self, value: u64) -> Result<bool> {
        let Some(_asking) = self.unless_seen(value) else { return Ok(true) };
        self.context.ensure_alive()?;
        // SAFETY: the semaphore is the device's.
        let now = unsafe { self.context.get_semaphore_counter_value(self.raw) };
        let now = now.during("vkGetSemaphoreCounterValue");
        let now = now.map_err(|cause| self.context.lose(cause))?;
        // Some drivers release a lost device's waiters by raising its counters all the way.
        if now == u64::MAX {
            return Err(self
                .context
                .lose(error!(DEVICE_LOST, "the driver gave up the queued work")));
        }
        if now > self.seen.load(Ordering::Relaxed) {
            let mut seen_at = self.seen_at.lock();
            *seen_at = Instant::now();
            self.seen.fetch_max(now, Ordering::Release);
        }
        Ok(now >= value)
    }

    /// A time by which all batches that are known to have finished had done so.
    pub fn seen_at(&self) -> Instant {
        *self.seen_at.lock()
    }

    /// Whether its batches have finished or are lost. If so, nobody asks the driver about them again.
    pub fn is_idle(&self) -> bool {
        self.has_reached(self.submitted.load(Ordering::Relaxed)).unwrap_or(true)
    }

    /// The batch that raises it to `value` has been submitted.
    pub fn wait(&self, value: u64) -> Result<()> {
        let (semaphores, values) = ([self.raw], [value]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        while !self.has_reached(value)?
            && let Some(_asking) = self.unless_seen(value)
        {
            // SAFETY: the semaphore is the device's.
            let waited = unsafe { self.context.wait_semaphores(&info, u64::MAX) };
            waited.during("vkWaitSemaphores").map_err(|cause| self.context.lose(cause))?;
        }
        Ok(())
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        self.context.outwait_if_lost();
        // SAFETY: the batches that raise it or wait for it hold it.
        unsafe { self.context.destroy_semaphore(self.raw, None) };
    }
}

impl Point {
    pub fn is_reached(&self) -> Result<bool> {
        self.semaphore.has_reached(self.value)
    }
}

impl VulkanMarker {
    pub fn of(marker: &dyn Marker) -> &Self {
        (marker as &dyn Any).downcast_ref().expect("the marker is this device's")
    }

    fn ticks(&self) -> u64 {
        let time = self.time.as_ref().expect("only timed markers are asked");
        // SAFETY: the marker is reached, so the device has written these aligned bytes.
        unsafe { (time.address as *const u64).read_volatile() }
    }
}

impl Marker for VulkanMarker {
    fn is_reached(&self) -> Result<bool> {
        self.printer.conclude(self.point.is_reached())
    }

    fn wait(&self) -> Result<()> {
        let outcome = self.point.semaphore.wait(self.point.value);
        self.printer.print_finished();
        outcome
    }

    fn milliseconds_since(&self, start: &dyn Marker) -> Result<f64> {
        let physical = &self.point.semaphore.context.physical;
        // The clock wraps where its valid bits end.
        let unused = 64 - physical.family.1.timestamp_valid_bits;
        let ticks = (self.ticks().wrapping_sub(Self::of(start).ticks()) << unused) as i64 >> unused;
        Ok(ticks as f64 * f64::from(physical.properties.limits.timestamp_period) / 1e6)
    }
}
