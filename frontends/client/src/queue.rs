//! Orders of work. What they can be given is with its noun: events, memory and kernels.

use std::ffi::c_void;
use std::ops::Deref;

use offload_abi::{QueueFlag, QueueHandle, QueueInfo};

use crate::{Address, Device, Property, Result};

/// An order of work on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Queue {
    pub device: Device,
    pub handle: QueueHandle,
}

/// Dropping it does not wait: its work still runs, and its events stay valid.
#[derive(Debug)]
pub struct OwnedQueue(Queue);

impl Device {
    pub fn create_queue(self) -> Result<OwnedQueue> {
        get!(olCreateQueue(self.0)).map(|handle| OwnedQueue(Queue { device: self, handle }))
    }

    /// One whose launches gather while the device is busy.
    pub fn create_batching_queue(self) -> Result<OwnedQueue> {
        let created = get!(olCreateQueueWithFlags(self.0, QueueFlag::BATCH.0));
        created.map(|handle| OwnedQueue(Queue { device: self, handle }))
    }

    /// Does each call's work before it returns, in no order with any queue. It has no events. The
    /// CPU device uses the calling thread.
    #[inline]
    pub fn immediate(self) -> Queue {
        Queue { device: self, handle: QueueHandle::NULL }
    }
}

impl Queue {
    #[inline]
    pub fn is_immediate(self) -> bool {
        self.handle.is_null()
    }

    pub fn info<T: Property>(self, property: QueueInfo) -> Result<T> {
        query!(olGetQueueInfo, olGetQueueInfoSize, self.handle, property)
    }

    #[inline]
    pub fn sync(self) -> Result {
        if self.is_immediate() { Ok(()) } else { call!(olSyncQueue(self.handle)) }
    }

    /// Whether all its work has finished. A failed assert is left for [`Self::sync`].
    #[inline]
    pub fn is_idle(self) -> Result<bool> {
        if self.is_immediate() { Ok(true) } else { get!(olQueryQueue(self.handle)) }
    }

    /// Runs `work` on another thread, in order. A lost device skips it, and it is then leaked.
    pub fn callback<F: FnOnce() + Send + 'static>(self, work: F) -> Result {
        unsafe extern "C" fn run<F: FnOnce()>(work: *mut c_void) {
            // SAFETY: it is the box from below, and the library calls this at most once.
            let work = unsafe { Box::from_raw(work.cast::<F>()) };
            work();
        }
        let work = Box::into_raw(Box::new(work));
        call!(olLaunchHostFunction(self.handle, Some(run::<F>), work.cast()))
            // SAFETY: the library has refused the box.
            .inspect_err(|_| drop(unsafe { Box::from_raw(work) }))
    }

    /// The same for a function that a graph can call at each of its launches.
    ///
    /// # Safety
    /// It may be called with `data` on any thread.
    pub unsafe fn callback_of_c(
        self,
        function: unsafe extern "C" fn(Address),
        data: Address,
    ) -> Result {
        // SAFETY: C passes an address and a pointer alike.
        let function: unsafe extern "C" fn(*mut c_void) = unsafe { std::mem::transmute(function) };
        call!(olLaunchHostFunction(self.handle, Some(function), data as *mut c_void))
    }
}

impl Deref for OwnedQueue {
    type Target = Queue;

    #[inline]
    fn deref(&self) -> &Queue {
        &self.0
    }
}

impl Drop for OwnedQueue {
    fn drop(&mut self) {
        // The handle is live, so this fails only in a child of `fork`.
        let _ = call!(olDestroyQueue(self.0.handle));
    }
}
