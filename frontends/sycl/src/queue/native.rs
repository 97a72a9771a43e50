//! CUDA's streams and events, for libraries such as cuBLAS. AMD's GPUs run without ROCm's HIP
//! runtime, so they have no such handles.

use std::cell::Cell;

use offload_cuda_driver::{self as cuda, Stream};

use super::event::Source;
use super::{Event, Order, Queue, Submitted};
use crate::context::Context;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::{Claims, Use};
use crate::object::Ref;
use crate::ol::{self, QueueInfo};
use crate::ur::{CommandKind, QueueFlag, Status};

/// Another library's stream. A lane takes turns with it, so that their work is in one order.
pub struct Foreign {
    stream: Stream,
    is_owned: bool,
}

pub enum NativeEvent {
    Own(cuda::Event),
    Lent(usize),
}

thread_local! {
    /// The queue whose native command this thread is running, and that command's lane.
    static RUNNING: Cell<Option<(*const Queue, ol::Queue)>> = const { Cell::new(None) };
}

/// Restores [`RUNNING`], and notices an exception on its way to the loader, which swallows it.
struct Running<'a> {
    queue: &'a Queue,
    outer: Option<(*const Queue, ol::Queue)>,
    has_returned: bool,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        RUNNING.set(self.outer);
        if !self.has_returned {
            self.queue.note_failure(&error!(
                ERROR_ADAPTER_SPECIFIC,
                "a native command, or a host task with an interop_handle, has thrown an exception"
            ));
        }
    }
}

/// Leaves the device's context current.
fn stream_of(device: &Device, lane: ol::Queue) -> Result<Stream> {
    device.enter_cuda()?;
    // SAFETY: it lives as long as the lane, which each caller keeps while it uses the stream.
    Ok(unsafe { Stream::new(lane.info(QueueInfo::NATIVE_HANDLE)?) })
}

impl Foreign {
    pub(super) fn default_stream() -> Self {
        Self { stream: Stream::DEFAULT, is_owned: false }
    }

    pub(super) fn is_idle(&self, device: &Device) -> Result<bool> {
        device.enter_cuda()?;
        Ok(self.stream.is_idle()?)
    }
}

impl Drop for Foreign {
    fn drop(&mut self) {
        if self.is_owned {
            // SAFETY: the program has handed it over.
            unsafe { self.stream.destroy() };
        }
    }
}

impl Queue {
    /// # Safety
    /// `native` is a `CUstream` of the device, which outlives the queue.
    pub unsafe fn from_native(
        context: &Ref<Context>,
        device: Option<&'static Device>,
        native: usize,
        is_owned: bool,
    ) -> Result<Ref<Self>> {
        context.devices[0].enter_cuda()?;
        // SAFETY: the caller's promise is the same.
        let stream = unsafe { Stream::new(native) };
        let home = stream.context()?;
        let is_home = |device: &&Device| device.enter_cuda().is_ok_and(|own| own == home);
        let device = device.or_else(|| context.devices.iter().copied().find(is_home));
        let elsewhere =
            || error!(ERROR_INVALID_VALUE, "the stream belongs to no device of the context");
        let foreign = Some(Foreign { stream, is_owned });
        Self::over(context, device.ok_or_else(elsewhere)?, QueueFlag::SUBMISSION_IMMEDIATE, foreign)
    }

    /// Within a native command, the stream that is ordered as that command is.
    pub fn native(&self) -> Result<usize> {
        let running = RUNNING.get().filter(|&(queue, _)| std::ptr::eq(queue, self));
        let lane = running.map_or_else(|| self.lanes.first(), |(_, lane)| lane);
        let own = stream_of(self.device, lane)?;
        Ok(self.foreign.as_ref().map_or(own, |foreign| foreign.stream).handle())
    }

    /// It is printed too, since a program may wait only for events.
    fn note_failure(&self, error: &Error) {
        if let (Status::ERROR_ADAPTER_SPECIFIC, Some(text)) = (error.status, &error.text) {
            eprintln!("offload: {text}");
        }
        self.failure.lock().get_or_insert_with(|| error.clone());
    }

    /// Makes the lane wait for the foreign stream, if there is one.
    #[inline]
    pub(super) fn follow_foreign(&self) -> Result {
        let Some(Foreign { stream, .. }) = self.foreign else { return Ok(()) };
        Ok(stream_of(self.device, self.lanes.first())?.follow(stream)?)
    }

    /// The other way round.
    #[inline]
    pub(super) fn lead_foreign(&self) -> Result {
        let Some(Foreign { stream, .. }) = self.foreign else { return Ok(()) };
        Ok(stream.follow(stream_of(self.device, self.lanes.first())?)?)
    }
}

impl Ref<Queue> {
    /// Calls `work`, whose calls on the queue's native stream make up the command. libsycl also
    /// runs host tasks with an `interop_handle` so.
    pub fn run_native(&self, uses: &[Use], order: Order, work: impl FnOnce()) -> Result<Submitted> {
        self.call_in_turn(uses, order, work).inspect_err(|error| self.note_failure(error))
    }

    fn call_in_turn(&self, uses: &[Use], order: Order, work: impl FnOnce()) -> Result<Submitted> {
        let (mut turn, mut claims) = (self.begin(order)?, Claims::take(uses));
        if !claims.is_empty() {
            claims.fetch(self.device, turn.lane)?;
            let arrival = Event::new(
                self,
                turn.position,
                CommandKind::EVENTS_WAIT,
                None,
                turn.lane.record()?,
            );
            claims.note(self.device, &arrival);
            // A host task may use its buffers on any stream.
            arrival.wait()?;
        }
        turn.start(self.flags.meets(QueueFlag::PROFILING_ENABLE))?;
        self.lead_foreign()?;
        if crate::Vendor::pick(true, false) {
            self.device.enter_cuda()?;
        }
        let outer = RUNNING.replace(Some((&**self, turn.lane)));
        let mut running = Running { queue: self, outer, has_returned: false };
        work();
        running.has_returned = true;
        drop(running);
        self.follow_foreign()?;
        turn.end(CommandKind::ENQUEUE_NATIVE_EXP, Claims::take(uses))
    }
}

impl Event {
    /// # Safety
    /// `native` is a `CUevent`, which outlives the result, or null for a complete event.
    pub unsafe fn from_native(
        context: &Ref<Context>,
        native: usize,
        is_owned: bool,
    ) -> Result<Ref<Self>> {
        let device = context.devices[0];
        let relay = device.ol.create_queue()?;
        let source = Source::Foreign(context.clone());
        if native == 0 {
            return Ok(Self::of(source, CommandKind::EVENTS_WAIT, None, relay.record()?));
        }
        // SAFETY: the caller's promise is the same.
        unsafe { stream_of(device, *relay)?.wait_for(native) }?;
        let event = Self::of(source, CommandKind::EVENTS_WAIT, None, relay.record()?);
        event.native.get_or_init(|| match is_owned {
            // SAFETY: the program has handed it over.
            true => NativeEvent::Own(unsafe { cuda::Event::new(native) }),
            false => NativeEvent::Lent(native),
        });
        Ok(event)
    }

    /// A `CUevent` that completes with it, and has no time.
    pub fn native(&self) -> Result<usize> {
        if self.native.get().is_none() {
            let device = match &self.source {
                Source::Queue(queue, _) => queue.device,
                Source::Foreign(context) => context.devices[0],
            };
            let relay = device.ol.create_queue()?;
            let stream = stream_of(device, *relay)?;
            relay.wait_for(&self.end)?;
            let event = stream.record()?;
            if self.is_complete()? {
                relay.sync()?;
            }
            self.native.get_or_init(|| NativeEvent::Own(event));
        }
        Ok(match self.native.wait() {
            NativeEvent::Own(event) => event.handle(),
            &NativeEvent::Lent(handle) => handle,
        })
    }
}
