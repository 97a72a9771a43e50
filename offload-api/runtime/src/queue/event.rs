//! Events: a ticket of a queue, which the event keeps alive.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use offload_abi::QueueHandle;
use offload_plugin_sdk::{Result, bail, ensure, error};

use super::command::Timestamp;
use super::faults::Era;
use super::{Command, Deferral, Needs, Point, Queue};

#[derive(Clone)]
pub struct Event {
    // Before the point, so that its marker is dropped before its device.
    timestamp: Option<Arc<OnceLock<Timestamp>>>,
    pub point: Point,
    pub queue_handle: QueueHandle,
    era: Arc<Era>,
    /// Keeps its mark in a batch.
    token: Option<Arc<()>>,
}

impl Event {
    pub fn new(queue: Arc<Queue>, queue_handle: QueueHandle, is_timed: bool) -> Result<Self> {
        queue.device.ensure_alive()?;
        queue.ensure_not_captured("record an event")?;
        let timestamp = is_timed.then(Arc::default);
        let era = queue.progress.lock().faults.era().clone();
        let (tail, mut token) = (queue.tail(), None);
        let ticket = match &timestamp {
            Some(timestamp) => queue.enqueue(Command::Stamp(Arc::clone(timestamp)))?,
            None if queue.is_synchronous() || queue.has_completed(tail) => tail,
            None => match queue.gather_mark()? {
                Some((ticket, kept)) => {
                    token = Some(kept);
                    ticket
                }
                None => queue.enqueue(Command::Mark)?,
            },
        };
        Ok(Self { timestamp, point: Point { queue, ticket }, queue_handle, era, token })
    }

    pub fn is_complete(&self) -> Result<bool> {
        self.point.queue.poll(self.point.ticket)
    }

    pub fn sync(&self) -> Result<()> {
        self.point.queue.wait(self.point.ticket)?;
        self.era.outcome(self.point.ticket)
    }

    /// Makes later work on `queue` wait for it: on the device if it can, else on the host.
    pub fn hold_back(&self, queue: &Arc<Queue>) -> Result<()> {
        let Point { queue: source, ticket } = self.point.clone();
        if Arc::ptr_eq(queue, &source) || source.has_completed(ticket) {
            return Ok(());
        }
        queue.ensure_not_captured("wait for an event")?;
        source.send_gathered_until(ticket);
        let is_on_device = queue.device.reaches(&source.device) && !queue.is_synchronous();
        if is_on_device && queue.is_shared() {
            source.detach_from(&queue.device, ticket)?;
        }
        let marker = is_on_device.then(|| source.marker_covering(ticket)).flatten();
        let Some((_, marker)) = marker else {
            let how = Deferral { needs: Needs::Point(self.point.clone()), ..Deferral::default() };
            let token = self.token.clone();
            let wait = move || source.wait_unchecked(ticket).map(|()| drop(token));
            return queue.enqueue_on_host(how, wait).map(drop);
        };
        let own_ticket = queue.enqueue(Command::WaitFor(marker))?;
        if source.is_held_on_device() {
            queue.last_blocker.fetch_max(own_ticket, Ordering::Release);
        }
        Ok(())
    }

    pub fn milliseconds_since(&self, start: &Self) -> Result<f64> {
        for (event, name) in [(start, "StartEvent"), (self, "EndEvent")] {
            ensure!(
                event.timestamp.is_some(),
                INVALID_ARGUMENT,
                "{name} was created without OL_EVENT_FLAGS_ENABLE_PROFILING"
            );
        }
        let (device, other) = (&start.point.queue.device, &self.point.queue.device);
        ensure!(
            device.handle == other.handle,
            INVALID_DEVICE,
            "StartEvent belongs to {device}, and EndEvent to {other}"
        );
        match (start.wait_for_time()?, self.wait_for_time()?) {
            (Timestamp::Device(start), Timestamp::Device(end)) => {
                device.watch(end.milliseconds_since(start.as_ref()))
            }
            // One of the two differences saturates at zero.
            (&Timestamp::Host(start), &Timestamp::Host(end)) => {
                Ok(((end - start).as_secs_f64() - (start - end).as_secs_f64()) * 1e3)
            }
            _ => bail!(BACKEND_FAILURE, "the streams of {device} keep time in different ways"),
        }
    }

    fn wait_for_time(&self) -> Result<&Timestamp> {
        self.point.queue.wait(self.point.ticket)?;
        let timestamp = self.timestamp.as_ref().and_then(|timestamp| timestamp.get());
        timestamp.ok_or_else(|| error!(BACKEND_FAILURE, "the driver did not record the event"))
    }
}
