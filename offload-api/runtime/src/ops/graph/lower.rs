//! Turning an operation into steps that can be repeated, none of which makes its caller wait.

use std::sync::Arc;

use offload_plugin_sdk::{Address, Extent, MemoryKind, Result, ensure};

use super::{HostStep, Node, Part, Step};
use crate::base::rows::Rows;
use crate::memory::{Access, Freed, Memory, Owned};
use crate::ops::end::{Backing, End};
use crate::ops::route::Path;
use crate::ops::{Op, staging, transfer};
use crate::queue::{Command, Event, Queue};
use crate::reclaim::Reclaimer;

pub(super) struct Lowering<'a> {
    pub queue: &'a Arc<Queue>,
    pub memory: &'a Memory,
    pub reclaimer: &'a Arc<Reclaimer>,
    /// What the recording so far writes into pageable memory.
    pub downloads: Vec<Rows>,
    pub part: Part,
}

impl Part {
    pub fn callback(function: impl Fn() + Send + Sync + 'static) -> Self {
        Self::default().followed_by(Step::Host(HostStep::Callback(Arc::new(function))))
    }

    pub fn wait(event: Event) -> Self {
        Self::default().followed_by(Step::Host(HostStep::Wait(event)))
    }

    /// No work, but it keeps the allocation at `address`, if there is one.
    pub fn keeping(memory: &Memory, address: Address) -> Self {
        let mut part = Self::default();
        part.keep_allocation_at(memory, address);
        part
    }

    fn followed_by(mut self, step: Step) -> Self {
        self.push(step);
        self
    }

    fn push(&mut self, step: Step) {
        let after = self.nodes.len().checked_sub(1).into_iter().collect();
        self.nodes.push(Node { step, after });
    }

    fn push_command(&mut self, command: Command<'_>) -> Result<()> {
        command.into_owned().map(|command| self.push(Step::Device(Arc::new(command))))
    }

    fn keep_allocation_at(&mut self, memory: &Memory, address: Address) {
        let access = Access { name: "an argument", address, length: 0 };
        if let Ok(Some(owned)) = access.in_own_memory(memory) {
            self.memory.push(Arc::new(owned));
        }
    }

    fn keep(&mut self, end: &End) {
        match end.backing() {
            Backing::Owned(owned) => self.memory.push(Arc::new(owned.clone())),
            Backing::Registered(pin) => self.pins.push(Arc::downgrade(pin)),
            Backing::Pageable => {}
        }
    }
}

impl Lowering<'_> {
    pub(super) fn add(&mut self, op: &Op<'_>) -> Result<()> {
        self.queue.device.ensure_alive()?;
        match op {
            Op::Launch(program, launch) => {
                // A number that only looks like an address keeps memory for longer, and no more.
                for &word in launch.parts().2.as_chunks().0 {
                    self.part.keep_allocation_at(self.memory, Address::from_ne_bytes(word));
                }
                self.part.programs.push(Arc::clone(program));
                self.part.push_command(Command::Launch(launch.clone()))
            }
            Op::Copy(copy) => copy.parts().iter().try_for_each(|[to, from]| self.copy(to, from)),
            Op::Fill(fill) => match fill.as_command(&self.queue.device) {
                Some(command) => {
                    self.part.keep(fill.end());
                    self.part.push_command(command)
                }
                None => fill.by_copies(|to, from| self.copy(to, from)),
            },
        }
    }

    fn copy(&mut self, to: &End, from: &End) -> Result<()> {
        [to, from].into_iter().for_each(|end| self.part.keep(end));
        if to.may_pass_for_pageable() {
            self.part.downloads.push(to.rows);
        }
        if !from.is_pageable() || self.is_downloaded(from.rows)? {
            return self.route(to, from);
        }
        // A pageable source is read during the call, as it is outside a graph.
        self.memory.arrivals.wait_for(from.rows)?;
        let snapshot = self.pinned(from.rows.extent())?;
        staging::on_host(&self.queue.scheduler, snapshot.rows, from.rows)?;
        self.route(to, &snapshot)
    }

    /// Whether the graph writes these pageable rows before, so that each launch has to read them.
    fn is_downloaded(&self, rows: Rows) -> Result<bool> {
        let is_covered = self.downloads.iter().any(|written| written.covers(rows));
        ensure!(
            is_covered || !self.downloads.iter().any(|written| written.overlaps(rows)),
            UNSUPPORTED,
            "a graph cannot copy from pageable memory that one of its copies writes only in part; \
             use pinned memory"
        );
        Ok(is_covered)
    }

    fn route(&mut self, to: &End, from: &End) -> Result<()> {
        let (path, [to_rows, from_rows]) = transfer::path(self.queue, to, from);
        match path {
            Path::Stream | Path::CallerIfIdle => {
                self.part.push_command(Command::Copy(to_rows, from_rows))
            }
            Path::HostStep => {
                let (needs, copy) = transfer::host_copy(&self.queue.scheduler, to, from);
                self.part.push(Step::Host(HostStep::Copy(needs, Arc::new(move || copy(None)))));
                Ok(())
            }
            Path::Inline | Path::StagedUpload | Path::StagedDownload | Path::Bounced => {
                let staged = self.pinned(to.rows.extent())?;
                self.route(&staged, from).and_then(|()| self.route(to, &staged))
            }
        }
    }

    /// Pinned memory of the graph's own.
    fn pinned(&mut self, extent: Extent) -> Result<End> {
        let (device, kind) = (&self.queue.device, MemoryKind::Pinned);
        let block = self.reclaimer.take(device, kind, extent.bytes())?;
        let (address, backing) = (block.address(), Backing::Owned(Owned::unheld(device, kind)));
        self.part.memory.push(Arc::new(Freed::when_dropped(self.reclaimer, block)));
        // SAFETY: the block is large enough, and is retired with the graph.
        Ok(unsafe { End::new(address, extent.width, extent, backing) })
    }
}
