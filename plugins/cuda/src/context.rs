//! A device's primary context, which everything made in it holds.
//!
//! # Threading
//! `OPEN` is held while a new context and the others are made to reach each other, so that two that
//! open at once still meet. The other locks are leaves, and are held only across calls that never
//! wait, but for the one that makes the buffer for `printf`.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use offload_plugin_sdk::{Address, Errc, Result, ensure};
use parking_lot::Mutex;

use crate::adapter::Hardware;
use crate::print::{self, PrintBuffer};
use crate::status::{Failure, Status};
use crate::sys::{self, RawContext, RawEvent, RawStream, cuda, cuda_output, pointer_attribute};
use crate::{exit, sanitizer};

static OPEN: Mutex<Vec<Weak<Context>>> = Mutex::new(Vec::new());

pub struct Context {
    pub raw: RawContext,
    pub hardware: Hardware,
    /// For the plugin's own short copies. It is idle otherwise.
    service_stream: RawStream,
    /// Untimed and timed.
    idle_events: [Mutex<Vec<RawEvent>>; 2],
    streams: Mutex<Vec<RawStream>>,
    /// Made when the first module that may print is loaded.
    print_buffer: OnceLock<PrintBuffer>,
    /// Whether its size has been decided. It is held while the buffer is made.
    has_print_bytes: Mutex<bool>,
    pub was_idle_at_exit: AtomicBool,
    /// How many modules have been unloaded.
    pub unloads: AtomicU64,
}

/// While it lives, the context is the thread's current one.
pub struct Current {
    was_pushed: bool,
    /// The thread's own, if it has been replaced.
    capture_mode: Option<c_int>,
    _stays_on_its_thread: PhantomData<*const ()>,
}

/// None if the list stays locked until the deadline.
pub fn open_contexts(deadline: Instant) -> Vec<Arc<Context>> {
    let open = OPEN.try_lock_until(deadline);
    open.iter().flat_map(|open| open.iter()).filter_map(Weak::upgrade).collect()
}

impl Context {
    pub fn retain(hardware: Hardware) -> Result<Arc<Self>> {
        // SAFETY: the device is valid.
        let raw = unsafe { cuda_output!(cuDevicePrimaryCtxRetain(hardware.device)) }?;
        let mut context = Self {
            raw,
            hardware,
            service_stream: RawStream(0),
            idle_events: Default::default(),
            streams: Mutex::default(),
            print_buffer: OnceLock::new(),
            has_print_bytes: Mutex::default(),
            was_idle_at_exit: false.into(),
            unloads: 0.into(),
        };
        context.service_stream = context.create_stream()?;
        let context = Arc::new(context);

        let mut open = OPEN.lock();
        open.retain(|other| other.strong_count() > 0);
        for other in open.iter().filter_map(Weak::upgrade) {
            // Without direct access the driver copies through the host.
            let _ = (context.reach(&other), other.reach(&context));
        }
        open.push(Arc::downgrade(&context));
        Ok(context)
    }

    /// While another library captures a graph, the driver refuses to allocate, query or wait, and
    /// spoils that capture, unless the calling thread has opted out.
    #[inline]
    pub fn enter(&self) -> Result<Current, Failure> {
        let mut current = self.enter_to_enqueue()?;
        current.capture_mode = exchange_capture_mode(sys::STREAM_CAPTURE_MODE_RELAXED);
        Ok(current)
    }

    /// Enough for adding work to a stream, which never disturbs another stream's capture.
    #[inline]
    pub fn enter_to_enqueue(&self) -> Result<Current, Failure> {
        // SAFETY: the context is retained.
        unsafe {
            let was_pushed = cuda_output!(cuCtxGetCurrent())? != self.raw;
            exit::watch();
            if was_pushed {
                cuda!(cuCtxPushCurrent_v2(self.raw))?;
            }
            Ok(Current { was_pushed, capture_mode: None, _stays_on_its_thread: PhantomData })
        }
    }

    /// Gives something back to the driver. If that fails the context is lost, and takes it along.
    pub fn release(&self, call: impl FnOnce() -> Result<(), Failure>) {
        let _ = self.enter().and_then(|_current| call());
    }

    pub fn create_stream(&self) -> Result<RawStream, Failure> {
        let _current = self.enter()?;
        // SAFETY: the context is current.
        let stream = unsafe { cuda_output!(cuStreamCreate(sys::STREAM_NON_BLOCKING)) }?;
        self.streams.lock().push(stream);
        Ok(stream)
    }

    /// # Safety
    /// The stream is this context's, and nothing else has it.
    pub unsafe fn destroy_stream(&self, stream: RawStream) {
        self.streams.lock().retain(|&other| other != stream);
        // SAFETY: the caller's promise is the driver's.
        self.release(|| unsafe { cuda!(cuStreamDestroy_v2(stream)) });
    }

    /// Whether all work on the plugin's streams has finished, and its output is printed.
    pub fn are_streams_idle(&self) -> Result<bool, Failure> {
        let current = self.enter()?;
        for &stream in self.streams.lock().iter() {
            // SAFETY: the context is current, and a listed stream is live.
            if unsafe { is_captured(stream)? || !is_ready(cuda!(cuStreamQuery(stream)))? } {
                return Ok(false);
            }
        }
        self.flush_output(&current).map(|()| true)
    }

    /// Passes on the outcome of a question about the progress of work. Once the driver has shut
    /// down, `finished` is the answer if all work had finished by then.
    #[inline]
    pub fn or_finished<T>(
        &self,
        outcome: Result<T, Failure>,
        finished: impl FnOnce() -> T,
    ) -> Result<T, Failure> {
        outcome.or_else(|failure| match failure.status {
            Status::DEINITIALIZED if self.was_idle_at_exit.load(Ordering::Acquire) => {
                Ok(finished())
            }
            // What the kernel said before its fault, such as an assert's message, shows only in a sync.
            status if status.code() == Errc::DEVICE_LOST => {
                let _ = self.enter().and_then(|current| self.flush_output(&current));
                Err(failure)
            }
            _ => Err(failure),
        })
    }

    pub fn print_buffer(&self, current: &Current) -> Result<&PrintBuffer, Failure> {
        self.settle_print_bytes(current)?;
        let _making = self.has_print_bytes.lock();
        match self.print_buffer.get() {
            Some(buffer) => Ok(buffer),
            None => PrintBuffer::new(current).map(|new| self.print_buffer.get_or_init(|| new)),
        }
    }

    /// Gives the buffer for `printf` its default size, unless it has been given one.
    pub fn settle_print_bytes(&self, current: &Current) -> Result<(), Failure> {
        let mut is_settled = self.has_print_bytes.lock();
        if std::mem::replace(&mut *is_settled, true) { Ok(()) } else { print::enlarge(current) }
    }

    /// Lets `set` give it another.
    pub fn choose_print_bytes(&self, set: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut is_settled = self.has_print_bytes.lock();
        ensure!(
            self.print_buffer.get().is_none(),
            INVALID_VALUE,
            "the buffer for printf keeps its size once a program that prints has been loaded"
        );
        set().map(|()| *is_settled = true)
    }

    /// An event that a waiter sleeps on.
    pub fn take_event(&self, _: &Current, timed: bool) -> Result<RawEvent, Failure> {
        let flags = sys::EVENT_BLOCKING_SYNC | if timed { 0 } else { sys::EVENT_DISABLE_TIMING };
        let idle = self.idle_events[usize::from(timed)].lock().pop();
        // SAFETY: the context is current.
        idle.map_or_else(|| unsafe { cuda_output!(cuEventCreate(flags)) }, Ok)
    }

    /// It need not have been reached: a wait that is enqueued ignores later records.
    pub fn return_event(&self, event: RawEvent, timed: bool) {
        self.idle_events[usize::from(timed)].lock().push(event);
    }

    /// Prints what finished kernels have written, which the driver does only when it synchronises.
    pub fn flush_output(&self, _: &Current) -> Result<(), Failure> {
        // SAFETY: the context is current.
        let flush = || unsafe { cuda!(cuStreamSynchronize(self.service_stream)) };
        self.print_buffer.get().map_or_else(flush, |buffer| buffer.drain(flush))
    }

    /// Copies in any direction, and waits.
    ///
    /// # Safety
    /// Both ranges are valid.
    pub unsafe fn copy_now(&self, to: Address, from: Address, size: usize) -> Result<(), Failure> {
        let _current = self.enter()?;
        // SAFETY: the context is current, and the ranges outlive the wait.
        unsafe {
            cuda!(cuMemcpyAsync(to, from, size, self.service_stream))?;
            cuda!(cuStreamSynchronize(self.service_stream))
        }
    }

    /// Unlike `cuMemFree` it waits for no other stream. It fails where the driver has no memory pools.
    ///
    /// # Safety
    /// The address is that of a live allocation that nothing uses.
    pub unsafe fn free_now(&self, address: Address) -> Result<(), Failure> {
        let _current = self.enter()?;
        // SAFETY: the context is current, and the caller vouches for the address.
        unsafe {
            cuda!(cuMemFreeAsync(address, self.service_stream))?;
            // This is when the driver gives the memory back.
            let _ = cuda!(cuStreamSynchronize(self.service_stream));
        }
        Ok(())
    }

    fn reach(&self, peer: &Self) -> Result<(), Failure> {
        let _current = self.enter()?;
        // SAFETY: both contexts are retained, and this one is current.
        unsafe {
            match cuda_output!(cuDeviceCanAccessPeer(self.hardware.device, peer.hardware.device))? {
                0 => Ok(()),
                _ if sanitizer::is_attached() && self.already_reaches(peer)? => Ok(()),
                _ => cuda!(cuCtxEnablePeerAccess(peer.raw, 0)),
            }
        }
    }

    /// Whether another library has enabled access, which only an allocation's attributes tell.
    fn already_reaches(&self, peer: &Self) -> Result<bool, Failure> {
        // SAFETY: the peer's context is current.
        let sample = peer.enter().and_then(|_current| unsafe { cuda_output!(cuMemAlloc_v2(1)) })?;
        // SAFETY: the attribute has that type.
        let access = self.enter().and_then(|current| unsafe {
            attribute_of::<c_int>(&current, sample, pointer_attribute::ACCESS_FLAGS)
        });
        // SAFETY: nothing uses it.
        peer.release(|| unsafe { cuda!(cuMemFree_v2(sample)) });
        Ok(access? != 0)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        for event in self.idle_events.iter().flat_map(|events| events.lock().split_off(0)) {
            // SAFETY: no marker has the event.
            self.release(|| unsafe { cuda!(cuEventDestroy_v2(event)) });
        }
        if self.service_stream != RawStream(0) {
            // SAFETY: nothing else has the stream.
            unsafe { self.destroy_stream(self.service_stream) };
        }
        if let Some(buffer) = self.print_buffer.get() {
            // SAFETY: the modules that count in it are gone.
            self.release(|| unsafe { cuda!(cuMemFreeHost(buffer.address)) });
        }
        // SAFETY: it undoes the retain, and all that was made in the context is gone.
        let _ = unsafe { cuda!(cuDevicePrimaryCtxRelease_v2(self.hardware.device)) };
    }
}

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        if let Some(mode) = self.capture_mode {
            exchange_capture_mode(mode);
        }
        if self.was_pushed {
            // SAFETY: it undoes the push, on the same thread.
            let _ = unsafe { cuda_output!(cuCtxPopCurrent_v2()) };
        }
    }
}

/// Sets the calling thread's mode, and gives the previous one.
#[inline]
fn exchange_capture_mode(mut mode: c_int) -> Option<c_int> {
    // SAFETY: the mode is one of the driver's.
    unsafe { cuda!(cuThreadExchangeStreamCaptureMode(&mut mode)) }.ok().map(|()| mode)
}

/// An attribute of the memory at an address, as the current context sees it, or zero.
///
/// # Safety
/// The attribute has the type `T`.
pub unsafe fn attribute_of<T: Default>(
    _: &Current,
    address: Address,
    attribute: c_int,
) -> Result<T, Failure> {
    let mut value = T::default();
    // SAFETY: the caller vouches for the type.
    unsafe { cuda!(cuPointerGetAttributes(1, &attribute, &(&raw mut value).cast(), address)) }?;
    Ok(value)
}

/// # Safety
/// The stream is live.
#[inline]
pub unsafe fn is_captured(stream: RawStream) -> Result<bool, Failure> {
    let mut status = 0;
    // SAFETY: the caller's promise is the driver's.
    unsafe { cuda!(cuStreamIsCapturing(stream, &mut status)) }?;
    Ok(status != sys::STREAM_CAPTURE_STATUS_NONE)
}

#[inline]
pub fn is_ready(query: Result<(), Failure>) -> Result<bool, Failure> {
    match query {
        Err(Failure { status: Status::NOT_READY, .. }) => Ok(false),
        query => query.map(|()| true),
    }
}
