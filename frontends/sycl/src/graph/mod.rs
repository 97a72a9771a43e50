//! The command buffers behind SYCL's graph extension.
//!
//! One keeps its commands, so that it can be recorded again after an update.
//!
//! # Threading
//! Its lock is held while it is changed or submitted, and is taken before a buffer's.

mod record;

use parking_lot::Mutex;

use crate::command::Command;
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::kernel::{Argument, Arguments, Kernel, Options, Work};
use crate::memory::Use;
use crate::object::Ref;
use crate::queue::{Event, Order, Queue, Submitted};
use crate::ur::CommandKind;
use record::Recording;

/// A command's place in its buffer.
pub type SyncPoint = u32;

pub struct CommandBuffer {
    _context: Ref<Context>,
    device: &'static Device,
    pub settings: Settings,
    state: Mutex<State>,
}

#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub is_updatable: bool,
    pub is_in_order: bool,
    pub is_profiled: bool,
}

#[derive(Default)]
struct State {
    nodes: Vec<Node>,
    /// Present once it is finalized.
    ready: Option<Ready>,
    /// Submissions of one buffer run one after another.
    last: Option<Ref<Event>>,
}

struct Ready {
    recording: Recording,
    uses: Vec<Use>,
}

struct Node {
    command: Command,
    after: Vec<SyncPoint>,
    launch: Option<Request>,
    handle: Option<Ref<CommandHandle>>,
}

/// What a launch was made from.
#[derive(Clone)]
struct Request {
    kernel: Ref<Kernel>,
    /// Those that an update may choose, the first one included.
    choices: Vec<Ref<Kernel>>,
    arguments: Arguments,
    dimensions: u32,
    work: Work,
}

/// It lives as long as its buffer.
pub struct CommandHandle(SyncPoint);

/// Changes to a launch. What is absent stays.
pub struct Update<'a> {
    pub command: &'a Ref<CommandHandle>,
    pub kernel: Option<&'a Ref<Kernel>>,
    pub arguments: Vec<(u32, Argument<'a>)>,
    pub dimensions: u32,
    pub offset: Option<[usize; 3]>,
    pub size: Option<[usize; 3]>,
    pub group: Option<[usize; 3]>,
}

/// Where a command goes in a buffer.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub after: &'a [SyncPoint],
    pub wants_handle: bool,
}

/// The handle comes without a reference.
pub type Appended = (SyncPoint, Option<usize>);

impl Request {
    fn command(&self, device: &Device) -> Result<Command> {
        self.kernel.launch(device, &self.arguments, self.work, Options::default())
    }

    fn apply(&mut self, update: Update) -> Result {
        if let Some(kernel) = update.kernel.filter(|&kernel| *kernel != self.kernel) {
            ensure!(self.choices.contains(kernel), ERROR_INVALID_VALUE);
            (self.kernel, self.arguments) = (kernel.clone(), kernel.arguments.lock().clone());
        }
        if update.dimensions != self.dimensions {
            ensure!(update.offset.is_some() && update.size.is_some(), ERROR_INVALID_VALUE);
            self.dimensions = update.dimensions;
        }
        // A group size belongs to its index space.
        let kept_group = self.work.group.filter(|_| update.size.is_none());
        self.work = Work {
            offset: update.offset.unwrap_or(self.work.offset),
            size: update.size.unwrap_or(self.work.size),
            group: update.group.or(kept_group),
        };
        let mut arguments = update.arguments.into_iter();
        arguments
            .try_for_each(|(index, argument)| self.arguments.set(&self.kernel, index, argument))
    }
}

impl CommandBuffer {
    pub fn new(
        context: &Ref<Context>,
        device: &'static Device,
        settings: Settings,
    ) -> Result<Ref<Self>> {
        context.ensure_has(device)?;
        Ok(Ref::new(Self { _context: context.clone(), device, settings, state: Mutex::default() }))
    }

    pub fn append(&self, command: Command, place: Place) -> Result<Appended> {
        self.push(command, None, place)
    }

    pub fn append_launch(
        &self,
        kernel: &Ref<Kernel>,
        others: &[Ref<Kernel>],
        (dimensions, work): (u32, Work),
        place: Place,
    ) -> Result<Appended> {
        ensure!(!others.contains(kernel), ERROR_INVALID_VALUE);
        let choices = others.iter().chain([kernel]).cloned().collect();
        let arguments = kernel.arguments.lock().clone();
        let request = Request { kernel: kernel.clone(), choices, arguments, dimensions, work };
        self.push(request.command(self.device)?, Some(request), place)
    }

    fn push(&self, command: Command, launch: Option<Request>, place: Place) -> Result<Appended> {
        let mut state = self.state.lock();
        ensure!(state.ready.is_none(), ERROR_INVALID_OPERATION, "the command buffer is finalized");
        ensure!(self.settings.is_updatable || !place.wants_handle, ERROR_INVALID_OPERATION);
        let point = state.nodes.len() as SyncPoint;
        let after = match self.settings.is_in_order {
            true => point.checked_sub(1).into_iter().collect(),
            false => place.after.to_vec(),
        };
        ensure!(after.iter().all(|&it| it < point), ERROR_INVALID_COMMAND_BUFFER_SYNC_POINT_EXP);
        let handle = place.wants_handle.then(|| Ref::new(CommandHandle(point)));
        let address = handle.as_ref().map(Ref::address);
        state.nodes.push(Node { command, after, launch, handle });
        Ok((point, address))
    }

    pub fn finalize(&self) -> Result {
        let mut state = self.state.lock();
        ensure!(state.ready.is_none(), ERROR_INVALID_OPERATION);
        self.prepare(&mut state)
    }

    fn prepare(&self, state: &mut State) -> Result {
        let earlier = state.ready.take().map(|ready| ready.recording);
        let recording = Recording::new(self.device, &state.nodes, earlier)?;
        let uses = state.nodes.iter().flat_map(|node| node.command.uses()).collect();
        state.ready = Some(Ready { recording, uses });
        Ok(())
    }

    /// If one of the updates is refused, none is made.
    pub fn update(&self, updates: Vec<Update>) -> Result {
        let mut state = self.state.lock();
        ensure!(self.settings.is_updatable && state.ready.is_some(), ERROR_INVALID_OPERATION);
        let mut changed = std::collections::BTreeMap::new();
        for update in updates {
            let index = update.command.0 as usize;
            let node =
                state.nodes.get(index).filter(|it| it.handle.as_ref() == Some(update.command));
            let node = node.ok_or(error!(ERROR_INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP))?;
            let request = node.launch.as_ref().ok_or(error!(ERROR_INVALID_VALUE))?;
            changed.entry(index).or_insert_with(|| request.clone()).apply(update)?;
        }
        let commands = changed.values().map(|request| request.command(self.device));
        let commands = commands.collect::<Result<Vec<_>>>()?;
        for ((index, request), command) in changed.into_iter().zip(commands) {
            let node = &mut state.nodes[index];
            (node.command, node.launch) = (command, Some(request));
        }
        self.prepare(&mut state)
    }

    pub fn submit(&self, queue: &Ref<Queue>, order: Order) -> Result<Submitted> {
        ensure!(
            queue.device == self.device,
            ERROR_INVALID_QUEUE,
            "the graph is for another device"
        );
        let State { nodes, ready, last } = &mut *self.state.lock();
        let unfinished = || error!(ERROR_INVALID_OPERATION, "the command buffer is not finalized");
        let Ready { recording, uses } = ready.as_ref().ok_or_else(unfinished)?;
        let after = Vec::from_iter(order.after.iter().chain(&*last).cloned());
        let order = Order { after: &after, wants_event: true, ..order };
        *last = queue.submit(CommandKind::ENQUEUE_COMMAND_BUFFER_EXP, uses, order, |lane| {
            recording.enqueue(self.device, nodes, lane)
        })?;
        Ok(last.clone())
    }
}
