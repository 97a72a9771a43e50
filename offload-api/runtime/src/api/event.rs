//! The API's functions on events.

use std::sync::Arc;

use offload_abi::{EventFlags, EventHandle, EventInfo, QueueHandle};
use offload_plugin_sdk::{Result, error};
use smallvec::SmallVec;

use super::lifecycle::{call, call_and_tidy, query, read};
use super::queue::QUEUES;
use crate::base::handle::{Kind, Table};
use crate::base::value::{Value, unknown_enumerator};
use crate::ops::graph::{Mark, Part};
use crate::queue::Event;

pub(super) static EVENTS: Table<AnyEvent> = Table::new(Kind::Event);

pub(super) enum AnyEvent {
    Queued(Event),
    Recorded(Mark),
}

impl AnyEvent {
    fn queued(&self) -> Result<&Event> {
        match self {
            Self::Queued(event) => Ok(event),
            Self::Recorded(_) => Err(error!(
                UNSUPPORTED,
                "the event was created in the recording of a graph, and only orders that graph's work"
            )),
        }
    }
}

pub fn create_event(queue: QueueHandle) -> Result<EventHandle> {
    create_event_with_flags(queue, EventFlags::NONE)
}

pub fn create_event_with_flags(handle: QueueHandle, flags: EventFlags) -> Result<EventHandle> {
    call(|runtime| {
        let queue = QUEUES.get(handle.0)?;
        let is_timed = match flags {
            EventFlags::NONE | EventFlags::ENABLE_PROFILING => flags != EventFlags::NONE,
            _ => return Err(unknown_enumerator(flags, "ol_event_flags_t")),
        };
        if is_timed {
            queue.ensure_not_recording("create a timed event")?;
        }
        let event = match queue.is_recording() {
            true => AnyEvent::Recorded(runtime.recordings.mark(&queue, handle)?),
            false => AnyEvent::Queued(Event::new(queue, handle, is_timed)?),
        };
        EVENTS.insert(Arc::new(event)).map(EventHandle)
    })
}

pub fn destroy_event(event: EventHandle) -> Result<()> {
    read(|_| EVENTS.remove(event.0).map(drop))
}

pub fn sync_event(event: EventHandle) -> Result<()> {
    call_and_tidy(|_| EVENTS.get(event.0)?.queued()?.sync())
}

pub fn get_event_info(event: EventHandle, property: EventInfo) -> Result<Value> {
    query(|_| {
        let event = EVENTS.get(event.0)?;
        match (property, &*event) {
            (EventInfo::QUEUE, AnyEvent::Queued(event)) => Ok(event.queue_handle.0.into()),
            (EventInfo::QUEUE, AnyEvent::Recorded(mark)) => Ok(mark.queue_handle.0.into()),
            (EventInfo::IS_COMPLETE, event) => event.queued()?.is_complete().map(Value::from),
            _ => Err(unknown_enumerator(property, "ol_event_info_t")),
        }
    })
}

pub fn wait_events(queue: QueueHandle, events: &[EventHandle]) -> Result<()> {
    call(|runtime| {
        let queue = QUEUES.get(queue.0)?;
        let events: SmallVec<[_; 8]> =
            events.iter().map(|event| EVENTS.get(event.0)).collect::<Result<_>>()?;
        queue.device.ensure_alive()?;
        let (mut queued, mut marks) = (SmallVec::<[_; 8]>::new(), Vec::new());
        events.iter().for_each(|event| match &**event {
            AnyEvent::Queued(event) => queued.push(event),
            AnyEvent::Recorded(mark) => marks.push(mark),
        });
        runtime.recordings.follow(&queue, &marks)?;
        queued.into_iter().try_for_each(|event| match queue.is_recording() {
            true => runtime.recordings.add(&queue, Part::wait(event.clone())),
            false => event.hold_back(&queue),
        })
    })
}

pub fn get_event_elapsed_time(start: EventHandle, end: EventHandle) -> Result<f32> {
    call(|_| {
        let start = EVENTS.get(start.0)?;
        Ok(EVENTS.get(end.0)?.queued()?.milliseconds_since(start.queued()?)? as f32)
    })
}
