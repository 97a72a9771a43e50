//! Graphs: operations that have been checked once, and are enqueued any number of times.
//!
//! [`recording`] collects the nodes that [`lower`] makes of each operation. A graph runs them in the
//! order of their recording, which satisfies every dependency, in *stages*: each host step is one,
//! and so is each run of device commands, within which a driver may overlap independent branches.
//!
//! # Threading
//! A graph's content never changes; an update replaces it. Dropping one retires memory, so that is
//! never done under a lock.

mod lower;
mod recording;

use std::mem::discriminant;
use std::sync::{Arc, Weak};

use offload_plugin_sdk::{Result, ensure, error};

pub use recording::{Mark, Recordings};

use crate::base::lock::Mutex;
use crate::base::rows::Rows;
use crate::device::Device;
use crate::memory::{Memory, Pin};
use crate::program::Program;
use crate::queue::{Command, Deferral, Event, List, Needs, Queue};
use crate::reclaim::Reclaimer;

pub struct Graph {
    device: Arc<Device>,
    content: Mutex<Arc<Content>>,
}

struct Content {
    stages: Vec<Stage>,
    recorded: Part,
    _forms: Box<dyn Send + Sync>,
}

/// Nodes, and what they need. The nodes come first, since kernels go before their program.
#[derive(Clone, Default)]
pub struct Part {
    nodes: Vec<Node>,
    programs: Vec<Arc<Program>>,
    /// Allocations, and staging blocks.
    memory: Vec<Arc<dyn Send + Sync>>,
    /// Unregistering ends these whoever holds them, so each launch looks whether they are there.
    pins: Vec<Weak<Pin>>,
    /// The destinations that some plugin takes for pageable.
    downloads: Vec<Rows>,
}

#[derive(Clone)]
struct Node {
    step: Step,
    /// The positions of the earlier nodes that it waits for.
    after: Vec<usize>,
}

#[derive(Clone)]
enum Step {
    Device(Arc<Command<'static>>),
    Host(HostStep),
}

#[derive(Clone)]
enum HostStep {
    Callback(Arc<dyn Fn() + Send + Sync>),
    Copy(Needs, Arc<dyn Fn() -> Result<()> + Send + Sync>),
    /// For an event from outside the recording.
    Wait(Event),
}

enum Stage {
    Device(Arc<List>),
    Host(HostStep),
}

impl Graph {
    fn new(reclaimer: &Arc<Reclaimer>, device: &Arc<Device>, recorded: Part) -> Self {
        let content = Content::new(reclaimer, recorded.stages(device), recorded);
        Self { device: device.clone(), content: Mutex::new(content) }
    }

    pub fn launch(&self, queue: &Arc<Queue>, memory: &Memory, reclaimer: &Reclaimer) -> Result<()> {
        let content = self.content_for(queue)?;
        let Content { stages, recorded, .. } = &*content;
        queue.ensure_not_captured("launch a graph")?;
        recorded.programs.iter().try_for_each(|program| program.ensure_not_destructed())?;
        let pins = recorded.pins.iter().map(|pin| memory.registry.take_again(pin));
        let _pins = pins.collect::<Option<Vec<_>>>().ok_or_else(|| {
            error!(INVALID_ARGUMENT, "the graph names memory that has been unregistered")
        })?;

        let unprepared = || content.lists().filter(|list| list.wants_preparing(queue));
        let prepare = || unprepared().for_each(|list| list.prepare(queue));
        if !queue.may_wait_to_prepare() {
            prepare();
        } else if unprepared().next().is_some() {
            reclaimer.if_soon_quiet(&self.device, prepare);
        }
        let _alone = queue.keep_other_graphs_out()?;
        let enqueued = stages.iter().try_for_each(|stage| stage.enqueue(queue));
        for &rows in &recorded.downloads {
            memory.arrivals.note(queue, queue.tail(), rows);
        }
        enqueued
    }

    /// Its work, for another recording.
    pub fn part_for(&self, queue: &Queue) -> Result<Part> {
        self.content_for(queue).map(|content| content.recorded.clone())
    }

    pub fn update(&self, source: &Self, reclaimer: &Arc<Reclaimer>) -> Result<()> {
        let (device, other) = (&self.device, &source.device);
        ensure!(
            device.handle == other.handle,
            INVALID_DEVICE,
            "Graph belongs to {device}, and Source to {other}"
        );
        let (old, recorded) = (self.content(), source.content().recorded.clone());
        old.recorded.ensure_same_shape(&recorded)?;
        let mut stages = recorded.stages(device);
        for (stage, old) in stages.iter_mut().zip(&old.stages) {
            if let (Stage::Device(list), Stage::Device(old)) = (stage, old)
                && let Some(updated) = list.in_place_of(old)
            {
                *list = Arc::new(updated);
            }
        }
        let new = Content::new(reclaimer, stages, recorded);
        let replaced = std::mem::replace(&mut *self.content.lock(), new);
        drop(replaced);
        Ok(())
    }

    fn content(&self) -> Arc<Content> {
        self.content.lock().clone()
    }

    fn content_for(&self, queue: &Queue) -> Result<Arc<Content>> {
        let (device, other) = (&self.device, &queue.device);
        ensure!(
            device.handle == other.handle,
            INVALID_DEVICE,
            "the graph belongs to {device}, but the queue to {other}"
        );
        device.ensure_alive().map(|()| self.content())
    }
}

impl Content {
    fn new(reclaimer: &Arc<Reclaimer>, stages: Vec<Stage>, recorded: Part) -> Arc<Self> {
        let forms: Vec<_> = stages.iter().filter_map(|it| Some(it.list()?.forms.clone())).collect();
        Arc::new(Self { stages, recorded, _forms: Box::new(reclaimer.retiring(forms)) })
    }

    fn lists(&self) -> impl Iterator<Item = &Arc<List>> {
        self.stages.iter().filter_map(Stage::list)
    }
}

impl Part {
    fn stages(&self, device: &Arc<Device>) -> Vec<Stage> {
        let is_listable = |node: &Node| matches!(&node.step, Step::Device(it) if it.is_plain());
        let (mut stages, mut start) = (Vec::new(), 0);
        for run in self.nodes.chunk_by(|one, next| is_listable(one) && is_listable(next)) {
            // Earlier stages have finished by the time that this one begins.
            let within =
                |node: &Node| node.after.iter().flat_map(|it| it.checked_sub(start)).collect();
            let commands = run.iter().filter_map(|node| match &node.step {
                Step::Device(command) => Some((command.clone(), within(node))),
                Step::Host(_) => None,
            });
            stages.push(match &run[0].step {
                Step::Device(_) => Stage::Device(Arc::new(List::new(device, commands.collect()))),
                Step::Host(step) => Stage::Host(step.clone()),
            });
            start += run.len();
        }
        stages
    }

    fn ensure_same_shape(&self, other: &Self) -> Result<()> {
        let (count, other_count) = (self.nodes.len(), other.nodes.len());
        ensure!(
            count == other_count,
            INVALID_ARGUMENT,
            "Graph has {count} commands, but Source has {other_count}"
        );
        for (at, (node, other)) in self.nodes.iter().zip(&other.nodes).enumerate() {
            let is_same_kind = match (&node.step, &other.step) {
                (Step::Device(one), Step::Device(other)) => {
                    discriminant(&**one) == discriminant(&**other)
                }
                (Step::Host(one), Step::Host(other)) => discriminant(one) == discriminant(other),
                _ => false,
            };
            ensure!(
                is_same_kind && node.after == other.after,
                INVALID_ARGUMENT,
                "command {at} of Source differs from that of Graph in its kind, or in what it waits for"
            );
        }
        Ok(())
    }
}

impl Stage {
    fn list(&self) -> Option<&Arc<List>> {
        match self {
            Self::Device(list) => Some(list),
            Self::Host(_) => None,
        }
    }

    fn enqueue(&self, queue: &Arc<Queue>) -> Result<()> {
        match self {
            Self::Device(list) => queue.enqueue_list(list),
            Self::Host(HostStep::Callback(function)) => {
                let function = function.clone();
                queue.enqueue_callback(move || function())
            }
            Self::Host(HostStep::Copy(needs, copy)) => {
                let (how, copy) =
                    (Deferral { needs: needs.clone(), ..Deferral::default() }, copy.clone());
                queue.enqueue_on_host(how, move || copy()).map(drop)
            }
            Self::Host(HostStep::Wait(event)) => event.hold_back(queue),
        }
    }
}
