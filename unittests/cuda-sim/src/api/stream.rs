//! Streams and events. A query, wait or destruction finds its context through the handle.

use super::{Out, any_stream, current_stream};
use crate::dispatch::entry_points;
use crate::hardware::STREAM_BATCH;
use crate::memory::{self, Owner, Region};
use crate::objects::{Event, Handle, OBJECTS, lookup, new_handle};
use crate::status::{self, Result, Status, require, require_valid};
use crate::stream::{Mark, Role, Stream};
use crate::{capture, context};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_DISABLE_TIMING: u32 = 2;
const POLL_INTERVAL: Duration = Duration::from_micros(100);

fn any_event(handle: Handle) -> Result<Event> {
    lookup(|objects| &objects.events, handle)
}

/// An event whose latest record was not captured.
fn event(handle: Handle) -> Result<Event> {
    let event = any_event(handle)?;
    event.capture.map_or(Ok(event), |id| Err(capture::refuse_event_of(id)))
}

/// A stream that is not being captured.
fn running_stream(handle: Handle) -> Result<Arc<Stream>> {
    let stream = any_stream(handle)?;
    capture::forbid(&stream, Status::STREAM_CAPTURE_UNSUPPORTED).map(|()| stream)
}

/// Everything that a stream's next operation would wait for.
fn outstanding(stream: &Arc<Stream>) -> impl Iterator<Item = Mark> {
    stream.implicit_dependencies().into_iter().chain([stream.tail()])
}

/// Waits, then shows what kernels have printed, even after a fault.
fn synchronise(owner: Owner, marks: impl IntoIterator<Item = Mark>) -> Result {
    let result = marks.into_iter().try_for_each(|mark| mark.wait()).and(status::fault());
    let context = OBJECTS.lock().contexts.get(&owner.context).cloned();
    context.inspect(|context| context.flush_output());
    result
}

fn create_stream(out: Out<Handle>, flags: u32) -> Result {
    let (context, handle) = (context::current()?, new_handle());
    out.check().and(require_valid(flags <= STREAM_NON_BLOCKING))?;
    let is_sibling = |stream: &&Arc<Stream>| stream.owner.context == context.handle;
    let siblings = OBJECTS.lock().streams.values().filter(is_sibling).count();
    if siblings >= context.stream_capacity.load(Ordering::Relaxed) {
        context::wait_for_device_exclusively(context.device)?;
        context.stream_capacity.fetch_max(siblings + STREAM_BATCH, Ordering::Relaxed);
    }
    let role = if flags == STREAM_NON_BLOCKING { Role::NonBlocking } else { Role::Blocking };
    OBJECTS.lock().streams.insert(handle, Stream::new(context.owner(), role));
    out.set(handle)
}

fn destroy_event(handle: Handle) -> Result {
    OBJECTS.lock().events.remove(&handle).map(drop).ok_or(Status::INVALID_HANDLE)
}

/// A word that a stream waits on or writes.
struct Word {
    region: Arc<Region>,
    address: u64,
}

impl Word {
    fn new(address: u64) -> Result<Self> {
        let context = context::current()?;
        let region = memory::find(address).filter(|region| context.reaches(region));
        let region = region.ok_or(Status::INVALID_VALUE)?;
        require_valid(address.is_multiple_of(4) && region.backing(address, 4).is_some())?;
        Ok(Self { region, address })
    }

    fn get(&self) -> &AtomicU32 {
        let backing = self.region.backing(self.address, 4).expect("`new` checked the bounds");
        // SAFETY: the word is aligned, and within a region that `self` keeps alive.
        unsafe { AtomicU32::from_ptr(backing.cast()) }
    }
}

entry_points! { Init:
    fn cuStreamSynchronize(stream: Handle) {
        let stream = running_stream(stream)?;
        synchronise(stream.owner, outstanding(&stream))
    }

    fn cuEventSynchronize(handle: Handle) {
        let event = event(handle)?;
        synchronise(event.owner, event.record.map(|(mark, _)| mark))
    }
}

entry_points! { NoFault:
    fn cuStreamCreate(out: Out<Handle>, flags: u32) {
        create_stream(out, flags)
    }

    fn cuStreamCreateWithPriority(out: Out<Handle>, flags: u32, _priority: i32) {
        create_stream(out, flags)
    }

    fn cuStreamGetFlags(stream: Handle, flags: Out<u32>) {
        flags.set((any_stream(stream)?.role == Role::NonBlocking).into())
    }

    fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) {
        context.set(any_stream(stream)?.owner.context)
    }

    fn cuStreamDestroy_v2(stream: Handle) {
        OBJECTS
            .lock()
            .streams
            .remove(&stream)
            .map(|stream| stream.close())
            .ok_or(Status::INVALID_HANDLE)
    }

    fn cuStreamQuery(stream: Handle) {
        outstanding(&running_stream(stream)?).try_for_each(|mark| mark.query())
    }

    fn cuStreamWaitEvent(stream: Handle, handle: Handle, flags: u32) {
        let (stream, event) = (any_stream(stream)?, any_event(handle)?);
        require_valid(flags == 0)?;
        if let Some(id) = event.capture {
            // NVIDIA's driver would draw another stream into the capture.
            let is_same = capture::state_of(&stream).is_some_and(|(own, _)| own == id);
            return require(is_same, Status::NOT_SUPPORTED);
        }
        let Some((mark, _)) = event.record else { return Ok(()) };
        capture::forbid(&stream, Status::STREAM_CAPTURE_ISOLATION)?;
        stream.enqueue_wait(move || mark.wait())
    }

    fn cuStreamWaitValue32_v2(stream: Handle, address: u64, value: u32, flags: u32) {
        let (stream, word) = (current_stream(stream)?, Word::new(address)?);
        let is_satisfied: fn(u32, u32) -> bool = match flags {
            0 => |found, value| found.wrapping_sub(value) as i32 >= 0,
            1 => |found, value| found == value,
            2 => |found, value| found & value != 0,
            3 => |found, value| !(found | value) != 0,
            _ => return Err(Status::INVALID_VALUE),
        };
        let poll = move || {
            while !is_satisfied(word.get().load(Ordering::Acquire), value) {
                status::fault()?;
                std::thread::sleep(POLL_INTERVAL);
            }
            Ok(())
        };
        match capture::state_of(&stream) {
            Some(_) => capture::submit(&stream, poll).map(drop),
            None => stream.enqueue_wait(poll),
        }
    }

    fn cuStreamWriteValue32_v2(stream: Handle, address: u64, value: u32, flags: u32) {
        let (stream, word) = (current_stream(stream)?, Word::new(address)?);
        require_valid(flags <= 1 && !word.region.is_read_only())?;
        let write = move || {
            word.get().store(value, Ordering::Release);
            Ok(())
        };
        capture::submit(&stream, write).map(drop)
    }

    fn cuEventCreate(out: Out<Handle>, flags: u32) {
        let (owner, handle) = (context::current()?.owner(), new_handle());
        require_valid(flags < 4)?;
        out.set(handle)?;
        OBJECTS.lock().events.insert(
            handle,
            Event { owner, has_timing: flags & EVENT_DISABLE_TIMING == 0, record: None, capture: None },
        );
        Ok(())
    }

    fn cuEventDestroy(handle: Handle) {
        destroy_event(handle)
    }

    fn cuEventDestroy_v2(handle: Handle) {
        destroy_event(handle)
    }

    fn cuEventRecord(handle: Handle, stream: Handle) {
        let stream = any_stream(stream)?;
        require(any_event(handle)?.owner.context == stream.owner.context, Status::INVALID_HANDLE)?;
        let (mut record, state) = (None, capture::state_of(&stream));
        match state {
            Some((_, is_valid)) => require(is_valid, Status::STREAM_CAPTURE_INVALIDATED)?,
            None => {
                let time = Arc::new(OnceLock::new());
                let stamp = time.clone();
                let note = move || stamp.set(Instant::now()).map_err(|_| Status::UNKNOWN);
                record = Some((stream.enqueue(note)?, time));
            }
        }
        let mut objects = OBJECTS.lock();
        let event = objects.events.get_mut(&handle).ok_or(Status::INVALID_HANDLE)?;
        (event.record, event.capture) = (record, state.map(|(id, _)| id));
        Ok(())
    }

    fn cuEventQuery(handle: Handle) {
        event(handle)?.record.map_or(Ok(()), |(mark, _)| mark.query())
    }

    fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) {
        let (start, end) = (event(start)?, event(end)?);
        require(
            start.has_timing && end.has_timing && start.owner.context == end.owner.context,
            Status::INVALID_HANDLE,
        )?;
        let ((_, start), (_, end)) = start.record.zip(end.record).ok_or(Status::INVALID_HANDLE)?;
        let (&start, &end) = start.get().zip(end.get()).ok_or(Status::NOT_READY)?;
        milliseconds.set(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
    }
}
