//! Events.

use crate::abi::*;
use crate::device::Device;
use crate::error::Result;
use crate::event::{EVENTS, Event};
use crate::stream::Stream;

pub fn hipEventCreate(event: Ptr<hipEvent_t>) -> Result {
    hipEventCreateWithFlags(event, hipEventDefault)
}

pub fn hipEventCreateWithFlags(event: Ptr<hipEvent_t>, flags: u32) -> Result {
    let fences = hipEventDisableSystemFence | hipEventReleaseToDevice | hipEventReleaseToSystem;
    let known = hipEventBlockingSync | hipEventDisableTiming | hipEventInterprocess | fences;
    let is_timed = flags & hipEventDisableTiming == 0;
    ensure!(flags & !known == 0, hipErrorInvalidValue);
    ensure!(flags & hipEventInterprocess == 0 || !is_timed, hipErrorInvalidValue);
    event.required()?.write(EVENTS.add(Event::new(Device::current()?, is_timed)))
}

pub fn hipEventDestroy(event: hipEvent_t) -> Result {
    EVENTS.remove(event).map(drop)
}

pub fn hipEventRecord(event: hipEvent_t, stream: hipStream_t) -> Result {
    EVENTS.get(event)?.record(&*Stream::get(stream)?)
}

pub fn hipEventRecordWithFlags(event: hipEvent_t, stream: hipStream_t, flags: u32) -> Result {
    ensure!(flags <= hipEventRecordExternal, hipErrorInvalidValue);
    if flags == hipEventRecordExternal {
        Stream::get(stream)?.capture.refuse(hipErrorStreamCaptureUnsupported)?;
    }
    hipEventRecord(event, stream)
}

pub fn hipEventQuery(event: hipEvent_t) -> Result {
    ensure!(EVENTS.get(event)?.is_complete()?, hipErrorNotReady);
    Ok(())
}

pub fn hipEventSynchronize(event: hipEvent_t) -> Result {
    EVENTS.get(event)?.sync()
}

pub fn hipEventElapsedTime(milliseconds: Ptr<f32>, start: hipEvent_t, stop: hipEvent_t) -> Result {
    milliseconds.required()?.write(EVENTS.get(stop)?.milliseconds_since(&*EVENTS.get(start)?)?)
}
