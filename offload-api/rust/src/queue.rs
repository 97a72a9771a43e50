//! Queues and events.
//!
//! # Threading
//! The runtime orders the calls that threads make on one queue. Nothing here holds a lock.

use std::sync::Arc;
use std::time::Duration;

use offload_abi::{EventFlags, EventHandle, EventInfo, QueueFlag, QueueHandle};
use offload_runtime as runtime;

use crate::device::number;
use crate::error::{call, require};
use crate::{Device, Result};

/// Runs work on one device, in order. Clones name the same queue.
///
/// Dropping it neither waits nor cancels anything.
#[derive(Clone, PartialEq, Eq)]
pub struct Queue(Arc<Owned>);

#[derive(PartialEq, Eq)]
struct Owned {
    handle: QueueHandle,
    device: Device,
}

/// A point in a queue.
#[derive(Debug)]
pub struct Event(EventHandle);

impl Queue {
    /// Creates a queue.
    pub fn new(device: Device) -> Result<Self> {
        Self::with_flags(device, 0)
    }

    /// Creates a queue whose launches gather while the device is busy, and reach the driver together.
    /// That makes many small kernels faster on NVIDIA GPUs. Order, events and errors are the same.
    pub fn batching(device: Device) -> Result<Self> {
        Self::with_flags(device, QueueFlag::BATCH.0)
    }

    fn with_flags(device: Device, flags: u32) -> Result<Self> {
        let handle = call(|| runtime::create_queue_with_flags(device.handle(), flags))?;
        Ok(Self(Arc::new(Owned { handle, device })))
    }

    /// The device that runs its work.
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// Waits for the work enqueued so far, and reports its first failure, once.
    pub fn sync(&self) -> Result<()> {
        call(|| runtime::sync_queue(self.handle()))
    }

    /// Marks the end of the work enqueued so far.
    pub fn event(&self) -> Result<Event> {
        call(|| runtime::create_event(self.handle())).map(Event)
    }

    /// The same, and notes the device's time there for [`Event::duration_since`].
    pub fn timed_event(&self) -> Result<Event> {
        let flags = EventFlags::ENABLE_PROFILING;
        call(|| runtime::create_event_with_flags(self.handle(), flags)).map(Event)
    }

    /// Makes later work wait for an event of any queue or device. The caller does not wait.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        call(|| runtime::wait_events(self.handle(), &[event.0]))
    }

    /// Enqueues a function that runs on another thread, after earlier work and before later work.
    ///
    /// If it panics, the next [`sync`](Self::sync) reports that. It is dropped without running if
    /// the device is lost. It may use this crate, but gets
    /// [`Unsupported`](crate::ErrorKind::Unsupported) from what could wait for the function itself:
    /// copies of slices or between queues, and a sync of a queue with unfinished host functions.
    ///
    /// ```
    /// # let queue = offload::Queue::new(offload::devices()?[0])?;
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// queue.host_function(move || sender.send("the earlier work is done").unwrap())?;
    /// assert!(receiver.recv().is_ok());
    /// # Ok::<(), offload::Error>(())
    /// ```
    pub fn host_function(&self, function: impl FnOnce() + Send + 'static) -> Result<()> {
        call(|| runtime::launch_host_function_once(self.handle(), function))
    }

    pub(crate) fn handle(&self) -> QueueHandle {
        self.0.handle
    }

    /// Makes later work wait for the work that `other` has now.
    pub(crate) fn follow(&self, other: &Self) -> Result<()> {
        if self == other { Ok(()) } else { self.wait_for(&other.event()?) }
    }

    /// Calls `enqueue`, whose work is over when this returns or unwinds.
    pub(crate) fn finishing(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        let _finish = Finish::new(self)?;
        enqueue()
    }

    /// Calls `enqueue`, whose work on this queue is in the order of `other` as well.
    pub(crate) fn within(&self, other: &Self, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        self.follow(other)?;
        // If `other` cannot be made to wait for the work, this thread has to.
        let finish = Finish::new(self)?;
        enqueue()?;
        other.follow(self)?;
        std::mem::forget(finish);
        Ok(())
    }
}

/// When it is dropped, the queue's work so far can no longer touch memory. A sync does not ensure
/// that: it returns as soon as the device is lost, while a worker may still be copying.
struct Finish<'a>(&'a Queue);

impl<'a> Finish<'a> {
    fn new(queue: &'a Queue) -> Result<Self> {
        require!(
            !runtime::in_host_function(),
            UNSUPPORTED,
            "a host function cannot copy a slice, or between queues, which could wait for itself"
        );
        Ok(Self(queue))
    }
}

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        // It fails only in a host function, or after a `fork`, where nothing was enqueued.
        let _ = call(|| runtime::outlast_queue(self.0.handle()));
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = call(|| runtime::destroy_queue(self.handle));
    }
}

impl std::fmt::Debug for Queue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Queue({:#x}, {:?})", self.handle().0, self.device())
    }
}

impl Event {
    /// Waits for the work before it. It fails if that did, unless the queue had already reported
    /// the failure when the event was made.
    pub fn sync(&self) -> Result<()> {
        call(|| runtime::sync_event(self.0))
    }

    /// Whether the work before it has finished. It does not wait.
    pub fn is_complete(&self) -> Result<bool> {
        let answer = call(|| runtime::get_event_info(self.0, EventInfo::IS_COMPLETE))?;
        Ok(number::<u8>(answer) != 0)
    }

    /// Waits for two [timed events](Queue::timed_event) of one device, and gives the device's time
    /// between them. That is zero if `earlier` came later.
    pub fn duration_since(&self, earlier: &Self) -> Result<Duration> {
        let milliseconds = call(|| runtime::get_event_elapsed_time(earlier.0, self.0))?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _ = call(|| runtime::destroy_event(self.0));
    }
}
