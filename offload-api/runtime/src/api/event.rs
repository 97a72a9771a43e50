//! The API's functions on events.

use std::sync::Arc;

use offload_abi::{EventFlags, EventHandle, EventInfo, QueueHandle};
use offload_plugin_sdk::Result;
use smallvec::SmallVec;

use super::lifecycle::{call, call_and_tidy, query, read};
use super::queue::QUEUES;
use crate::base::handle::{Kind, Table};
use crate::base::value::{Value, unknown_enumerator};
use crate::queue::Event;

pub(super) static EVENTS: Table<Event> = Table::new(Kind::Event);

pub fn create_event(queue: QueueHandle) -> Result<EventHandle> {
    create_event_with_flags(queue, EventFlags::NONE)
}

pub fn create_event_with_flags(handle: QueueHandle, flags: EventFlags) -> Result<EventHandle> {
    call(|_| {
        let queue = QUEUES.get(handle.0)?;
        let is_timed = match flags {
            EventFlags::NONE | EventFlags::ENABLE_PROFILING => flags != EventFlags::NONE,
            _ => return Err(unknown_enumerator(flags, "ol_event_flags_t")),
        };
        EVENTS.insert(Arc::new(Event::new(queue, handle, is_timed)?)).map(EventHandle)
    })
}

pub fn destroy_event(event: EventHandle) -> Result<()> {
    read(|_| EVENTS.remove(event.0).map(drop))
}

pub fn sync_event(event: EventHandle) -> Result<()> {
    call_and_tidy(|_| EVENTS.get(event.0)?.sync())
}

pub fn get_event_info(event: EventHandle, property: EventInfo) -> Result<Value> {
    query(|_| {
        let event = EVENTS.get(event.0)?;
        match property {
            EventInfo::QUEUE => Ok(event.queue_handle.0.into()),
            EventInfo::IS_COMPLETE => event.point.queue.poll(event.point.ticket).map(Value::from),
            _ => Err(unknown_enumerator(property, "ol_event_info_t")),
        }
    })
}

pub fn wait_events(queue: QueueHandle, events: &[EventHandle]) -> Result<()> {
    call(|_| {
        let queue = QUEUES.get(queue.0)?;
        let events: SmallVec<[_; 8]> =
            events.iter().map(|event| EVENTS.get(event.0)).collect::<Result<_>>()?;
        queue.device.ensure_alive()?;
        events.iter().try_for_each(|event| event.hold_back(&queue))
    })
}

pub fn get_event_elapsed_time(start: EventHandle, end: EventHandle) -> Result<f32> {
    call(|_| {
        let start = EVENTS.get(start.0)?;
        Ok(EVENTS.get(end.0)?.milliseconds_since(&start)? as f32)
    })
}
