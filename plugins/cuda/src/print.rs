//! The room in the driver's buffer for `printf`, and the report of calls that found none.
//!
//! # Threading
//! Kernels raise two of the counters, and any thread may flush. Every number only grows, so
//! flushes need no lock.

use std::sync::atomic::{AtomicU64, Ordering};

use offload_plugin_sdk::{Address, printf};

use crate::context::Current;
use crate::image::PrintCounters;
use crate::sanitizer;
use crate::status::Failure;
use crate::sys::{self, cuda, cuda_output};

/// The driver takes it from pinned memory when a kernel first prints. Its own choice is 8 MiB.
const BUFFER_BYTES: usize = 64 << 20;
/// A short call takes one slot.
const SLOT_BYTES: usize = 256;

pub struct PrintBuffer {
    /// Of the [`PrintCounters`]. The context frees them.
    pub address: Address,
    /// The slots that kernels can fill between two flushes.
    capacity: u64,
    reported: AtomicU64,
}

fn size(_: &Current) -> Result<usize, Failure> {
    // SAFETY: the context is current.
    unsafe { cuda_output!(cuCtxGetLimit(sys::LIMIT_PRINTF_FIFO_SIZE)) }
}

/// Raises the driver's buffer to the plugin's default.
pub fn enlarge(current: &Current) -> Result<(), Failure> {
    if size(current)? < BUFFER_BYTES && !sanitizer::is_attached() {
        // It is refused if another library's kernel has printed already.
        // SAFETY: the context is current.
        let _ = unsafe { cuda!(cuCtxSetLimit(sys::LIMIT_PRINTF_FIFO_SIZE, BUFFER_BYTES)) };
    }
    Ok(())
}

impl PrintBuffer {
    pub fn new(current: &Current) -> Result<Self, Failure> {
        let (capacity, bytes) = ((size(current)? / SLOT_BYTES) as u64, size_of::<PrintCounters>());
        // SAFETY: the context is current, and the memory that is cleared is new.
        let address = unsafe {
            let address = cuda_output!(cuMemHostAlloc(bytes, sys::PINNED_FOR_ALL_DEVICES))?;
            (address as *mut u8).write_bytes(0, bytes);
            address
        };
        let buffer = Self { address, capacity, reported: 0.into() };
        buffer.counters().limit.store(capacity, Ordering::Release);
        Ok(buffer)
    }

    /// Has `flush` empty the driver's buffer, and gives kernels the room back.
    pub fn drain(&self, flush: impl FnOnce() -> Result<(), Failure>) -> Result<(), Failure> {
        let PrintCounters { taken, lost, limit, .. } = self.counters();
        let flushed = taken.load(Ordering::Acquire);
        flush()?;
        limit.fetch_max(flushed + self.capacity, Ordering::Release);
        let lost = lost.load(Ordering::Acquire);
        printf::report_lost(lost.saturating_sub(self.reported.fetch_max(lost, Ordering::Relaxed)));
        Ok(())
    }

    fn counters(&self) -> &PrintCounters {
        // SAFETY: they are aligned and initialised, and outlive this.
        unsafe { &*(self.address as *const PrintCounters) }
    }
}
