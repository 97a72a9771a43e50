//! Queues. Each is made of lanes, which are the runtime's in-order queues.
//!
//! # Threading
//! No lock is held while a command is given to its lane. Two threads' commands may so interleave,
//! which only makes an event wait for more. A native command runs the program's code, with no lock
//! at all.

mod clock;
mod event;
mod lanes;
mod native;

use std::sync::Arc;

use parking_lot::Mutex;

pub use clock::{Clock, host_time};
pub use event::Event;
pub use lanes::Roster;

use crate::command::Command;
use crate::context::Context;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::{Claims, Use};
use crate::object::Ref;
use crate::ol;
use crate::ur::{CommandKind, QueueFlag, QueueInfo};
use crate::value::Value;
use event::Start;
use lanes::{Lanes, Position};
use native::Foreign;

pub struct Queue {
    context: Ref<Context>,
    pub device: &'static Device,
    flags: QueueFlag,
    lanes: Arc<Lanes>,
    /// Another library's stream, which the queue stands for.
    foreign: Option<Foreign>,
    /// Of a native command, which libsycl drops. The next wait for the queue gets it.
    failure: Mutex<Option<Error>>,
}

/// How a command is ordered with others, and with its caller.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub after: &'a [Ref<Event>],
    pub wants_event: bool,
    pub is_blocking: bool,
}

/// The command's event, if one was wanted or needed.
pub type Submitted = Option<Ref<Event>>;

/// A command that has its lane, which waits for all that the command depends on.
struct Turn<'a> {
    queue: &'a Ref<Queue>,
    order: Order<'a>,
    position: Position,
    lane: ol::Queue,
    start: Option<Start>,
}

impl Queue {
    pub fn new(
        context: &Ref<Context>,
        device: &'static Device,
        flags: QueueFlag,
    ) -> Result<Ref<Self>> {
        let default_stream = QueueFlag::USE_DEFAULT_STREAM | QueueFlag::SYNC_WITH_DEFAULT_STREAM;
        let is_default = crate::Vendor::pick(flags.meets(default_stream), false);
        Self::over(context, device, flags, is_default.then(Foreign::default_stream))
    }

    fn over(
        context: &Ref<Context>,
        device: &'static Device,
        flags: QueueFlag,
        foreign: Option<Foreign>,
    ) -> Result<Ref<Self>> {
        context.ensure_has(device)?;
        ensure!(!flags.meets(QueueFlag::ON_DEVICE), ERROR_INVALID_QUEUE_PROPERTIES);
        if flags.meets(QueueFlag::PROFILING_ENABLE) {
            device.clock.start(device)?;
        }
        let is_ordered =
            !flags.meets(QueueFlag::OUT_OF_ORDER_EXEC_MODE_ENABLE) || foreign.is_some();
        let lanes = Lanes::new(device, is_ordered, !flags.meets(QueueFlag::SUBMISSION_IMMEDIATE))?;
        let (context, failure) = (context.clone(), Mutex::default());
        Ok(Ref::new(Self { context, device, flags, lanes, foreign, failure }))
    }

    pub fn finish(&self) -> Result {
        self.follow_foreign()?;
        self.lanes.sync()?;
        self.failure.lock().take().map_or(Ok(()), Err)
    }

    fn is_idle(&self) -> Result<bool> {
        match &self.foreign {
            Some(foreign) => foreign.is_idle(self.device),
            None => self.lanes.are_idle(),
        }
    }
}

/// SYCL does not promise this wait, but Intel's adapters have it, and programs rely on that.
impl Drop for Queue {
    fn drop(&mut self) {
        if self.foreign.is_none() {
            self.lanes.outwait();
        }
    }
}

impl Ref<Queue> {
    pub fn info(&self, property: QueueInfo) -> Result<Value> {
        Ok(match property {
            QueueInfo::CONTEXT => (&self.context).into(),
            QueueInfo::DEVICE => self.device.handle().into(),
            QueueInfo::FLAGS => self.flags.into(),
            QueueInfo::REFERENCE_COUNT => self.count().into(),
            QueueInfo::EMPTY => self.is_idle()?.into(),
            QueueInfo::DEVICE_DEFAULT | QueueInfo::SIZE => {
                return Err(error!(ERROR_UNSUPPORTED_ENUMERATION));
            }
            _ => return Err(error!(ERROR_INVALID_ENUMERATION)),
        })
    }

    #[inline]
    pub fn run(&self, kind: CommandKind, command: &Command, order: Order) -> Result<Submitted> {
        self.submit(kind, &command.uses(), order, |lane| command.enqueue(self.device, lane))
    }

    /// Lets `work` give a lane one command, which uses these buffers.
    #[inline]
    pub fn submit(
        &self,
        kind: CommandKind,
        uses: &[Use],
        order: Order,
        work: impl FnOnce(ol::Queue) -> Result,
    ) -> Result<Submitted> {
        let (mut turn, mut claims) = (self.begin(order)?, Claims::take(uses));
        claims.fetch(self.device, turn.lane)?;
        turn.start(self.flags.meets(QueueFlag::PROFILING_ENABLE))?;
        work(turn.lane)?;
        turn.end(kind, claims)
    }

    /// Waits for the events, or without any for all commands so far. Later commands wait for a
    /// barrier.
    pub fn wait(&self, order: Order, is_barrier: bool) -> Result<Submitted> {
        let kind = match is_barrier {
            true => CommandKind::EVENTS_WAIT_WITH_BARRIER,
            false => CommandKind::EVENTS_WAIT,
        };
        self.submit(kind, &[], order, |lane| {
            if order.after.is_empty() {
                self.lanes.gather(lane)?;
            }
            if is_barrier { self.lanes.hold_all_behind(lane) } else { Ok(()) }
        })
    }

    /// Tells the time at which the commands before it have finished, on any queue.
    pub fn stamp(&self, order: Order) -> Result<Submitted> {
        self.device.clock.start(self.device)?;
        let mut turn = self.begin(order)?;
        turn.start(true)?;
        turn.end(CommandKind::TIMESTAMP_RECORDING_EXP, Claims::take(&[]))
    }

    #[inline]
    fn begin<'a>(&'a self, order: Order<'a>) -> Result<Turn<'a>> {
        let own = order.after.iter().filter_map(|event| event.position_in(self));
        let (position, lane) = self.lanes.choose(own)?;
        self.follow_foreign()?;
        for event in order.after {
            let is_ahead = event.position_in(self).is_some_and(|it| it.lane == position.lane);
            if !is_ahead && !event.is_known_complete() {
                lane.wait_for(&event.end)?;
            }
        }
        Ok(Turn { queue: self, order, position, lane, start: None })
    }
}

impl Turn<'_> {
    #[inline]
    fn start(&mut self, is_timed: bool) -> Result {
        if is_timed && self.order.wants_event {
            let (queued, event) = (host_time(), self.lane.record_timed()?.into());
            self.start = Some(Start { queued, event, submitted: Default::default() });
        }
        Ok(())
    }

    #[inline]
    fn end(self, kind: CommandKind, claims: Claims) -> Result<Submitted> {
        let Self { queue, order, position, lane, start } = self;
        let mut submitted = None;
        if order.wants_event || !claims.is_empty() {
            let end = if start.is_some() { lane.record_timed() } else { lane.record() }?;
            let event = submitted.insert(Event::new(queue, position, kind, start, end));
            claims.note(queue.device, event);
        }
        queue.lead_foreign()?;
        if order.is_blocking {
            lane.sync()?;
            queue.lanes.note_finished(position);
        }
        Ok(submitted)
    }
}
