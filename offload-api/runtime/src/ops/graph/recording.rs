//! The recordings that are under way, and the queues that take part in each.
//!
//! # Threading
//! One lock guards them all, and a queue's flag changes only under it. It is a leaf: what a call
//! takes out, or fails to put in, is dropped afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use offload_abi::QueueHandle;
use offload_plugin_sdk::{Address, MemoryKind, Result, bail, ensure, error};

use super::lower::Lowering;
use super::{Graph, Part};
use crate::base::lock::Mutex;
use crate::memory::Memory;
use crate::ops::Op;
use crate::profile;
use crate::queue::Queue;
use crate::reclaim::Reclaimer;

#[derive(Default)]
pub struct Recordings(Mutex<Vec<Recording>>);

struct Recording {
    /// Marks name it by this.
    identity: Arc<()>,
    part: Part,
    /// The one that began it is first.
    branches: Vec<Branch>,
    scratch: BTreeMap<Address, Scratch>,
}

/// An allocation that was made in a recording. Once it is freed there, it serves the same queue
/// again, and so it ends only with the recording.
struct Scratch {
    kind: MemoryKind,
    size: usize,
    freed_on: Option<Arc<Queue>>,
}

struct Branch {
    queue: Arc<Queue>,
    /// The nodes that its next one waits for.
    last: BTreeSet<usize>,
}

/// An event that was created in a recording.
pub struct Mark {
    recording: Arc<()>,
    last: BTreeSet<usize>,
    pub queue_handle: QueueHandle,
}

impl Recordings {
    pub fn begin(&self, queue: &Arc<Queue>) -> Result<()> {
        queue.device.ensure_alive()?;
        queue.ensure_not_captured("begin a graph")?;
        let mut recordings = self.0.lock();
        queue.ensure_not_recording("begin another")?;
        let ((identity, part, scratch), branches) = (Default::default(), vec![Branch::new(queue)]);
        recordings.push(Recording { identity, part, branches, scratch });
        Ok(())
    }

    pub fn end(
        &self,
        queue: &Arc<Queue>,
        memory: &Memory,
        reclaimer: &Arc<Reclaimer>,
    ) -> Result<Graph> {
        let recording = self.take(queue, memory).ok_or_else(|| match queue.is_recording() {
            true => error!(
                INVALID_ARGUMENT,
                "the queue has only joined a recording; end it where it began"
            ),
            false => error!(INVALID_ARGUMENT, "the queue is not recording; olBeginGraph makes it"),
        })?;
        Ok(Graph::new(reclaimer, &queue.device, recording))
    }

    /// For a queue that is being destroyed. It gives what is left of a recording that it began.
    pub fn leave(&self, queue: &Arc<Queue>, memory: &Memory) -> Option<Part> {
        let discarded = queue.is_recording().then(|| self.take(queue, memory))?;
        for recording in self.0.lock().iter_mut() {
            recording.branches.retain(|branch| !Arc::ptr_eq(&branch.queue, queue));
        }
        discarded
    }

    #[cold]
    pub fn add_op(
        &self,
        queue: &Arc<Queue>,
        op: &Op<'_>,
        memory: &Memory,
        reclaimer: &Arc<Reclaimer>,
    ) -> Result<()> {
        let downloads = match op {
            Op::Copy(_) => self.with_branch(queue, |it, _| it.part.downloads.clone())?,
            Op::Launch(..) | Op::Fill(_) => Vec::new(),
        };
        let mut lowering = Lowering { queue, memory, reclaimer, downloads, part: Part::default() };
        lowering.add(op).and_then(|()| self.add(queue, lowering.part))
    }

    /// Records the part behind what the queue has recorded so far.
    pub fn add(&self, queue: &Arc<Queue>, mut part: Part) -> Result<()> {
        profile::note("recorded", || true);
        self.with_branch(queue, |recording, branch| {
            let (whole, last) = (&mut recording.part, &mut recording.branches[branch].last);
            let (start, before) = (whole.nodes.len(), Vec::from_iter(last.iter().copied()));
            for mut node in part.nodes.drain(..) {
                node.after.iter_mut().for_each(|position| *position += start);
                if node.after.is_empty() {
                    node.after = before.clone();
                }
                node.after.iter().for_each(|position| _ = last.remove(position));
                last.insert(whole.nodes.len());
                whole.nodes.push(node);
            }
            let known = whole.programs.clone();
            let is_new = |it: &mut _| !known.iter().any(|known| Arc::ptr_eq(known, it));
            whole.programs.extend(part.programs.extract_if(.., is_new));
            whole.memory.append(&mut part.memory);
            whole.pins.append(&mut part.pins);
            whole.downloads.append(&mut part.downloads);
        })
    }

    pub fn allocate(
        &self,
        queue: &Arc<Queue>,
        memory: &Memory,
        kind: MemoryKind,
        size: usize,
    ) -> Result<Address> {
        let reuse = |(&address, it): (&Address, &mut Scratch)| {
            let fits = (it.kind, it.size) == (kind, size);
            it.freed_on.take_if(|other| fits && Arc::ptr_eq(other, queue)).map(|_| address)
        };
        if let Some(address) =
            self.with_branch(queue, |it, _| it.scratch.iter_mut().find_map(reuse))?
        {
            return Ok(address);
        }
        let address = memory.allocate_in_order(queue, kind, size)?;
        let scratch = Scratch { kind, size, freed_on: None };
        // If the recording has ended meanwhile, it is an ordinary allocation.
        let _ = (self.add(queue, Part::keeping(memory, address)))
            .and_then(|()| self.with_branch(queue, |it, _| it.scratch.insert(address, scratch)));
        Ok(address)
    }

    /// The graph keeps the memory.
    pub fn free(&self, queue: &Arc<Queue>, memory: &Memory, address: Address) -> Result<()> {
        let free_scratch = |it: &mut Recording, _| {
            it.scratch.get_mut(&address).map(|it| it.freed_on.replace(queue.clone()))
        };
        match self.with_branch(queue, free_scratch)? {
            Some(None) => Ok(()),
            Some(Some(_)) => bail!(INVALID_ARGUMENT, "{address:#x} is no live allocation"),
            None => {
                let kept = Part::keeping(memory, address);
                memory.free_in_order(queue, address).and_then(|()| self.add(queue, kept))
            }
        }
    }

    pub fn mark(&self, queue: &Arc<Queue>, queue_handle: QueueHandle) -> Result<Mark> {
        self.with_branch(queue, |recording, branch| Mark {
            recording: recording.identity.clone(),
            last: recording.branches[branch].last.clone(),
            queue_handle,
        })
    }

    /// Makes what the queue records next wait for the marks. It joins their recording if it has not.
    pub fn follow(&self, queue: &Arc<Queue>, marks: &[&Mark]) -> Result<()> {
        let Some(Mark { recording: identity, .. }) = marks.first() else { return Ok(()) };
        let mut recordings = self.0.lock();
        let recording = recordings.iter_mut().find(|it| Arc::ptr_eq(&it.identity, identity));
        let recording = recording.ok_or_else(|| {
            error!(
                UNSUPPORTED,
                "the event belongs to a recording that has ended, and never happens"
            )
        })?;
        let (device, other) = (&recording.branches[0].queue.device, &queue.device);
        ensure!(
            device.handle == other.handle,
            UNSUPPORTED,
            "a queue of {other} cannot join a recording on {device}"
        );
        let joined = recording.branch_of(queue);
        ensure!(
            (joined.is_some() || !queue.is_recording())
                && marks.iter().all(|mark| Arc::ptr_eq(&mark.recording, identity)),
            UNSUPPORTED,
            "a queue cannot take part in two recordings"
        );
        let branch = match joined {
            Some(branch) => &mut recording.branches[branch],
            None => recording.branches.push_mut(Branch::new(queue)),
        };
        branch.last.extend(marks.iter().flat_map(|mark| &mark.last));
        Ok(())
    }

    /// Takes out the recording that the queue began.
    fn take(&self, queue: &Arc<Queue>, memory: &Memory) -> Option<Part> {
        let mut recordings = self.0.lock();
        let at = recordings.iter().position(|it| it.branch_of(queue) == Some(0))?;
        let Recording { part, branches, scratch, .. } = recordings.swap_remove(at);
        branches.iter().for_each(|branch| branch.queue.set_recording(false));
        drop(recordings);
        let freed = scratch.iter().filter(|(_, it)| it.freed_on.is_some());
        freed.for_each(|(&address, _)| drop(memory.free(address)));
        Some(part)
    }

    fn with_branch<R>(
        &self,
        queue: &Arc<Queue>,
        work: impl FnOnce(&mut Recording, usize) -> R,
    ) -> Result<R> {
        let mut recordings = self.0.lock();
        let found = recordings.iter_mut().find_map(|it| Some((it.branch_of(queue)?, it)));
        let ended = || error!(UNSUPPORTED, "another thread has ended the queue's recording");
        found.map(|(branch, recording)| work(recording, branch)).ok_or_else(ended)
    }
}

impl Recording {
    fn branch_of(&self, queue: &Arc<Queue>) -> Option<usize> {
        self.branches.iter().position(|branch| Arc::ptr_eq(&branch.queue, queue))
    }
}

impl Branch {
    fn new(queue: &Arc<Queue>) -> Self {
        queue.set_recording(true);
        Self { queue: queue.clone(), last: BTreeSet::new() }
    }
}
