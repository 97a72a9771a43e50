//! Points in a queue.

use offload_abi::{EventFlags, EventHandle, EventInfo};

use crate::{Device, Queue, Result};

/// Dropping it neither waits nor cancels anything.
#[derive(Debug)]
pub struct Event(EventHandle);

impl Queue {
    /// An event that completes when the work enqueued so far has finished.
    #[inline]
    pub fn record(self) -> Result<Event> {
        get!(olCreateEvent(self.handle)).map(Event)
    }

    /// The same, for [`Event::milliseconds_since`].
    pub fn record_timed(self) -> Result<Event> {
        get!(olCreateEventWithFlags(self.handle, EventFlags::ENABLE_PROFILING)).map(Event)
    }

    /// Makes later work wait for an event of any device. The caller does not wait.
    #[inline]
    pub fn wait_for(self, event: &Event) -> Result {
        let mut handle = event.0;
        call!(olWaitEvents(self.handle, &mut handle, 1))
    }

    /// Lets `work` enqueue what only `device` can do, in this queue's order.
    #[inline]
    pub fn by_way_of(self, device: Device, work: impl FnOnce(Self) -> Result) -> Result {
        if device == self.device {
            return work(self);
        }
        let detour = device.create_queue()?;
        detour.wait_for(&self.record()?)?;
        work(*detour).and(self.wait_for(&detour.record()?))
    }
}

impl Event {
    pub fn handle(&self) -> EventHandle {
        self.0
    }

    #[inline]
    pub fn sync(&self) -> Result {
        call!(olSyncEvent(self.0))
    }

    #[inline]
    pub fn is_complete(&self) -> Result<bool> {
        query!(olGetEventInfo, olGetEventInfoSize, self.0, EventInfo::IS_COMPLETE)
    }

    /// Waits for both, which are timed.
    pub fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        get!(olGetEventElapsedTime(start.0, self.0))
    }
}

impl Drop for Event {
    #[inline]
    fn drop(&mut self) {
        // The handle is live, so this fails only in a child of `fork`.
        let _ = call!(olDestroyEvent(self.0));
    }
}
