//! Streams and their callbacks. No device has priorities, so their range is 0 to 0.

use crate::abi::*;
use crate::callback;
use crate::error::{Error, Result};
use crate::event::EVENTS;
use crate::stream::{Role, Stream};

pub fn hipStreamCreate(stream: Ptr<hipStream_t>) -> Result {
    hipStreamCreateWithFlags(stream, hipStreamDefault)
}

pub fn hipStreamCreateWithFlags(stream: Ptr<hipStream_t>, flags: u32) -> Result {
    let role = match flags {
        hipStreamDefault => Role::Blocking,
        hipStreamNonBlocking => Role::NonBlocking,
        _ => return Err(Error(hipErrorInvalidValue)),
    };
    stream.required()?.write(Stream::create(role)?)
}

pub fn hipStreamCreateWithPriority(stream: Ptr<hipStream_t>, flags: u32, _priority: i32) -> Result {
    hipStreamCreateWithFlags(stream, flags)
}

pub fn hipStreamDestroy(stream: hipStream_t) -> Result {
    Stream::destroy(stream)
}

pub fn hipStreamQuery(stream: hipStream_t) -> Result {
    ensure!(Stream::get(stream)?.is_idle()?, hipErrorNotReady);
    Ok(())
}

pub fn hipStreamSynchronize(stream: hipStream_t) -> Result {
    Stream::get(stream)?.sync()
}

pub fn hipStreamWaitEvent(stream: hipStream_t, event: hipEvent_t, flags: u32) -> Result {
    let event = EVENTS.get(event)?;
    ensure!(flags == hipEventWaitDefault, hipErrorInvalidValue);
    event.hold_back(&Stream::get(stream)?)
}

pub fn hipStreamGetFlags(stream: hipStream_t, flags: Ptr<u32>) -> Result {
    let blocks = Stream::get(stream)?.role != Role::NonBlocking;
    flags.write(if blocks { hipStreamDefault } else { hipStreamNonBlocking })
}

pub fn hipStreamGetPriority(stream: hipStream_t, priority: Ptr<i32>) -> Result {
    Stream::get(stream).and_then(|_| priority.write(0))
}

pub fn hipStreamGetDevice(stream: hipStream_t, device: Ptr<hipDevice_t>) -> Result {
    device.write(Stream::get(stream)?.device.number)
}

pub fn hipDeviceGetStreamPriorityRange(least: Ptr<i32>, greatest: Ptr<i32>) -> Result {
    least.write_if_given(0);
    greatest.write_if_given(0);
    Ok(())
}

pub fn hipStreamAddCallback(
    handle: hipStream_t,
    callback: hipStreamCallback_t,
    data: Address,
    flags: u32,
) -> Result {
    let callback = callback.filter(|_| flags == 0).ok_or(Error(hipErrorInvalidValue))?;
    let stream = Stream::get(handle)?;
    stream.capture.refuse(hipErrorStreamCaptureUnsupported)?;
    let handle = if handle == hipStreamLegacy { 0 } else { handle };
    // SAFETY: the caller gave the function for this.
    callback::enqueue(&stream, move || unsafe { callback(handle, hipSuccess, data) })
}

pub fn hipLaunchHostFunc(stream: hipStream_t, callback: hipHostFn_t, data: Address) -> Result {
    let callback = callback.ok_or(Error(hipErrorInvalidValue))?;
    // SAFETY: the caller gave the function for this.
    unsafe { callback::enqueue_or_record(&*Stream::get(stream)?, callback, data) }
}
