//! The end of a command.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::Queue;
use super::lanes::Position;
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::object::Ref;
use crate::ol;
use crate::ur::{CommandKind, EventInfo, EventStatus, ProfilingInfo};
use crate::value::Value;

pub struct Event {
    pub(super) source: Source,
    kind: CommandKind,
    pub end: ol::Event,
    is_complete: AtomicBool,
    start: Option<Start>,
    /// Of its start and its end, once they have been asked for.
    times: OnceLock<[u64; 2]>,
    pub(super) native: OnceLock<super::native::NativeEvent>,
}

pub(super) enum Source {
    Queue(Ref<Queue>, Position),
    /// Another library's event.
    Foreign(Ref<Context>),
}

/// The start of a command that is profiled.
pub(super) struct Start {
    pub queued: u64,
    pub event: Arc<ol::Event>,
    /// `queued` by the device's clock, once it has been asked for.
    pub submitted: OnceLock<u64>,
}

impl Event {
    #[inline]
    pub(super) fn new(
        queue: &Ref<Queue>,
        position: Position,
        kind: CommandKind,
        start: Option<Start>,
        end: ol::Event,
    ) -> Ref<Self> {
        Self::of(Source::Queue(queue.clone(), position), kind, start, end)
    }

    #[inline]
    pub(super) fn of(
        source: Source,
        kind: CommandKind,
        start: Option<Start>,
        end: ol::Event,
    ) -> Ref<Self> {
        let (is_complete, times, native) = Default::default();
        Ref::new(Self { source, kind, end, is_complete, start, times, native })
    }

    #[inline]
    pub(super) fn position_in(&self, queue: &Ref<Queue>) -> Option<Position> {
        match &self.source {
            Source::Queue(own, position) if own == queue => Some(*position),
            _ => None,
        }
    }

    /// Whether it is earlier on the same lane.
    pub fn precedes(&self, other: &Self) -> bool {
        let Source::Queue(queue, later) = &other.source else { return false };
        self.position_in(queue)
            .is_some_and(|own| own.lane == later.lane && own.number <= later.number)
    }

    /// Whether a call has seen it complete. It asks no device.
    #[inline]
    pub fn is_known_complete(&self) -> bool {
        self.is_complete.load(Ordering::Acquire)
    }

    fn note_complete(&self) {
        self.is_complete.store(true, Ordering::Release);
        if let Source::Queue(queue, position) = &self.source {
            queue.lanes.note_finished(*position);
        }
    }

    pub fn is_complete(&self) -> Result<bool> {
        if !self.is_known_complete() && self.end.is_complete()? {
            self.note_complete();
        }
        Ok(self.is_known_complete())
    }

    pub fn wait(&self) -> Result {
        if !self.is_known_complete() {
            self.end.sync()?;
            self.note_complete();
        }
        Ok(())
    }

    /// libsycl retains a copy's event only while that copy gives a `device_global` its first value.
    /// It would release this one twice too; see [`crate::program::Program::write_global`].
    pub fn before_retain(&self) -> Result {
        if self.kind == CommandKind::USM_MEMCPY { self.wait() } else { Ok(()) }
    }

    /// Only the times of its start and end wait for the command.
    pub fn profile(&self, property: ProfilingInfo) -> Result<Value> {
        let (Source::Queue(queue, _), Some(start)) = (&self.source, &self.start) else {
            return Err(error!(ERROR_PROFILING_INFO_NOT_AVAILABLE));
        };
        Ok(Value::from(match property {
            ProfilingInfo::QUEUED | ProfilingInfo::SUBMIT => self.submitted(queue.device, start)?,
            // A timestamp is one instant.
            ProfilingInfo::START if self.kind != CommandKind::TIMESTAMP_RECORDING_EXP => {
                self.times(queue.device, start)?[0]
            }
            ProfilingInfo::START | ProfilingInfo::END | ProfilingInfo::COMPLETE => {
                self.times(queue.device, start)?[1]
            }
            _ => return Err(error!(ERROR_INVALID_ENUMERATION)),
        }))
    }

    fn times(&self, device: &Device, start: &Start) -> Result<[u64; 2]> {
        if self.times.get().is_none() {
            self.wait()?;
            let times = device.clock.times_of(&start.event, &self.end)?;
            self.times.get_or_init(|| times);
        }
        Ok(*self.times.wait())
    }

    /// It is never after the start, although the host's clock drifts from the device's.
    fn submitted(&self, device: &Device, start: &Start) -> Result<u64> {
        if start.submitted.get().is_none() {
            let time = if self.is_complete()? {
                self.times(device, start)?[0].min(start.queued)
            } else {
                let [on_device, on_host] = device.clock.now(device)?;
                on_device.saturating_sub(on_host - start.queued)
            };
            start.submitted.get_or_init(|| time);
        }
        Ok(*start.submitted.wait())
    }
}

impl Ref<Event> {
    pub fn info(&self, property: EventInfo) -> Result<Value> {
        Ok(match (property, &self.source) {
            (EventInfo::COMMAND_QUEUE, Source::Queue(queue, _)) => queue.into(),
            (EventInfo::COMMAND_QUEUE, Source::Foreign(_)) => 0usize.into(),
            (EventInfo::CONTEXT, Source::Queue(queue, _)) => (&queue.context).into(),
            (EventInfo::CONTEXT, Source::Foreign(context)) => context.into(),
            (EventInfo::COMMAND_TYPE, _) => self.kind.into(),
            (EventInfo::COMMAND_EXECUTION_STATUS, _) => match self.is_complete()? {
                true => EventStatus::COMPLETE.into(),
                false => EventStatus::SUBMITTED.into(),
            },
            (EventInfo::REFERENCE_COUNT, _) => self.count().into(),
            _ => return Err(error!(ERROR_INVALID_ENUMERATION)),
        })
    }
}
