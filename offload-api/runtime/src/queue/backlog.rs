//! The work that waits behind a host step, or for a synchronous stream's runner.

use std::collections::VecDeque;
use std::time::Instant;

use offload_plugin_sdk::{Result, error};

use super::{Command, Needs, Ticket};
use crate::profile::Origin;

/// A backlog this large is a full queue, on which enqueueing waits.
const MAX_BYTES: usize = 1 << 30;

pub type HostTask = Box<dyn FnOnce() -> Result<()> + Send>;

pub enum Work {
    Device(Command<'static>),
    /// It stays in the backlog while it runs, without its task.
    Host(Option<HostTask>, Needs),
}

pub struct Step {
    pub ticket: Ticket,
    pub work: Work,
    pub origin: Origin,
    bytes: usize,
}

#[derive(Default)]
pub struct Backlog {
    steps: VecDeque<Step>,
    bytes: usize,
    pub has_runner: bool,
    /// A worker is on its way. It may find that another thread has become the runner.
    pub is_scheduled: bool,
    /// A worker will send what has gathered.
    pub is_watched: bool,
    pub gathered_launches: usize,
    pub last_lone_launch: Option<Instant>,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether it has no work, and nobody who would run some.
    #[inline]
    pub fn is_vacant(&self) -> bool {
        self.is_empty() && !self.has_runner && !self.is_scheduled
    }

    /// Whether its work is a batch, which no runner will take.
    #[inline]
    pub fn is_gathering(&self) -> bool {
        !self.is_empty() && !self.has_runner && !self.is_scheduled
    }

    pub fn first(&mut self) -> Option<&mut Step> {
        self.steps.front_mut()
    }

    /// If it is full, the ticket whose end makes room.
    pub fn fullness(&self) -> Option<Ticket> {
        (self.bytes > MAX_BYTES).then(|| self.steps[self.steps.len() / 2].ticket)
    }

    /// Must precede a push.
    pub fn reserve(&mut self) -> Result<()> {
        let reserved = self.steps.try_reserve(1);
        reserved.map_err(|cause| error!(OUT_OF_RESOURCES, "cannot queue more work: {cause}"))
    }

    pub fn push(&mut self, ticket: Ticket, work: Work, payload: usize) {
        let bytes = size_of::<Step>() + payload;
        self.bytes += bytes;
        self.steps.push_back(Step { ticket, work, bytes, origin: Origin::current() });
    }

    pub fn pop(&mut self) -> Option<Step> {
        self.steps.pop_front().inspect(|step| self.bytes -= step.bytes)
    }

    pub fn pop_command_if(
        &mut self,
        is_wanted: impl FnOnce(&Command<'_>) -> bool,
    ) -> Option<(Ticket, Command<'static>)> {
        let is_wanted = |step: &mut Step| matches!(&step.work, Work::Device(it) if is_wanted(it));
        let Step { ticket, work: Work::Device(command), bytes, .. } =
            self.steps.pop_front_if(is_wanted)?
        else {
            return None;
        };
        self.bytes -= bytes;
        Some((ticket, command))
    }

    /// The step before the last `count` that are no later than `last`.
    pub fn before_last(&self, count: usize, last: Ticket) -> Option<Ticket> {
        let end = self.steps.partition_point(|step| step.ticket <= last);
        Some(self.steps[end.checked_sub(count + 1)?].ticket)
    }

    pub fn host_step_after(&self, ticket: Ticket) -> Option<(Ticket, &Needs)> {
        let mut later = self.steps.range(self.steps.partition_point(|it| it.ticket <= ticket)..);
        later.find_map(|step| match &step.work {
            Work::Host(_, needs) => Some((step.ticket, needs)),
            Work::Device(_) => None,
        })
    }

    pub fn running_host_step(&self) -> Option<Ticket> {
        let first = self.steps.front()?;
        matches!(first.work, Work::Host(None, _)).then_some(first.ticket)
    }

    /// Takes out the first step that has not begun, if it is no later than `last`.
    pub fn take_waiting(&mut self, last: Ticket) -> Option<Step> {
        let first = usize::from(self.running_host_step().is_some());
        self.steps.get(first).filter(|step| step.ticket <= last)?;
        self.steps.remove(first).inspect(|step| self.bytes -= step.bytes)
    }
}
