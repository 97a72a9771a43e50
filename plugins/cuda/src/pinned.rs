//! A few words of pinned memory for the plugin's own use.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use offload_plugin_sdk::Address;

use crate::context::Context;
use crate::status::Failure;
use crate::sys::{self, RawStream, cuda, cuda_output};

/// Dropping it waits for all work on the device.
pub struct Pinned {
    pub address: Address,
    context: Arc<Context>,
}

impl Pinned {
    pub fn allocate(context: &Arc<Context>, size: usize) -> Result<Self, Failure> {
        let _current = context.enter()?;
        // SAFETY: the context is current.
        let address = unsafe { cuda_output!(cuMemHostAlloc(size, sys::PINNED_FOR_ALL_DEVICES)) }?;
        Ok(Self { address, context: context.clone() })
    }

    /// The same as dropping it, but it tells whether the driver has waited.
    pub fn free(mut self) -> Result<(), Failure> {
        self.free_once()
    }

    fn free_once(&mut self) -> Result<(), Failure> {
        let address @ 1.. = std::mem::take(&mut self.address) else { return Ok(()) };
        let _current = self.context.enter()?;
        // SAFETY: the driver waits for whatever still uses it.
        unsafe { cuda!(cuMemFreeHost(address)) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let _ = self.free_once();
    }
}

/// A word that one side raises and the other waits for. Its numbers wrap.
pub struct Counter {
    word: Pinned,
    drawn: AtomicU32,
}

impl Counter {
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>, Failure> {
        let counter = Self { word: Pinned::allocate(context, size_of::<u32>())?, drawn: 0.into() };
        counter.raise_to(0);
        Ok(Arc::new(counter))
    }

    pub fn address(&self) -> Address {
        self.word.address
    }

    /// The next numbers that it is to be raised to.
    pub fn draw(&self, count: usize) -> impl Iterator<Item = u32> + use<> {
        let last = self.drawn.fetch_add(count as u32, Ordering::Relaxed);
        (1..=count as u32).map(move |step| last.wrapping_add(step))
    }

    pub fn raise_to(&self, number: u32) {
        self.value().store(number, Ordering::Release);
    }

    pub fn has_reached(&self, number: u32) -> bool {
        self.value().load(Ordering::Acquire).wrapping_sub(number).cast_signed() >= 0
    }

    /// Makes the stream's later work wait until it has reached `number`.
    ///
    /// # Safety
    /// The stream is of the current context, and the counter outlives the wait.
    pub unsafe fn hold_back(&self, stream: RawStream, number: u32) -> Result<(), Failure> {
        let compare = sys::STREAM_WAIT_VALUE_GEQ;
        // SAFETY: the caller's promise is the driver's.
        unsafe { cuda!(cuStreamWaitValue32_v2(stream, self.address(), number, compare)) }
    }

    fn value(&self) -> &AtomicU32 {
        // SAFETY: the word is this counter's, and aligned.
        unsafe { AtomicU32::from_ptr(self.address() as *mut u32) }
    }
}
