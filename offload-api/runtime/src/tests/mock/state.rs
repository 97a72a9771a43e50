//! What the mock driver holds, and the promises that it checks.

use std::collections::VecDeque;
use std::ops::Range;

use offload_plugin_sdk::{Address, Region, Result, Space, Transfer, ensure};

use super::{MEMORY, Tag};

const ALIGNMENT: usize = 256;

pub enum Work {
    /// It uses the byte at `address`, unless that is zero.
    Kernel {
        tag: Tag,
        module: Option<usize>,
        address: Address,
    },
    Copy(Transfer),
    WaitFor(Position),
    /// With the number of earlier holds on its stream.
    Hold(usize),
}

/// The place behind a stream's first `count` pieces of work.
#[derive(Clone, Copy)]
pub struct Position {
    stream: usize,
    count: usize,
}

#[derive(Default)]
pub struct Stream {
    unfinished: VecDeque<Work>,
    finished: usize,
    holds: usize,
    released_holds: usize,
}

#[derive(Default)]
pub struct State {
    pub is_open: bool,
    pub is_lost: bool,
    /// A call waits for all streams, and holds up other threads' calls.
    pub is_stalled: bool,
    pub permitted: Vec<Tag>,
    pub permits_all: bool,
    pub rejected: Vec<Tag>,
    pub begun: Vec<Tag>,
    pub finished: Vec<Tag>,
    pub sleepers: usize,
    /// A stream's handle is its index plus one.
    pub streams: Vec<Stream>,
    pub blocks: Vec<Range<Address>>,
    pub pins: Vec<Range<Address>>,
    pub modules: Vec<usize>,
    /// The module of each live kernel.
    pub kernels: Vec<usize>,
    /// The live modules, kernels, streams, markers and holds.
    pub children: usize,
    pub complaints: Vec<String>,
    modules_loaded: usize,
    /// Never given back, so that no address is issued twice and a use after free does no harm.
    heap: Vec<Vec<u8>>,
}

impl Work {
    fn ranges(&self) -> Vec<Range<Address>> {
        match self {
            &Self::Kernel { address: start @ 1.., .. } => vec![Range { start, end: start + 1 }],
            Self::Copy(Transfer { destination, source, extent }) => [destination, source]
                .into_iter()
                .filter(|region| region.space != Space::Pageable)
                .map(|&Region { address, .. }| address..address + extent.width)
                .collect(),
            _ => Vec::new(),
        }
    }
}

fn overlap(one: &Range<Address>, other: &Range<Address>) -> bool {
    one.start < other.end && other.start < one.end
}

/// Removes one such item, and tells whether there was one.
pub fn remove<T: PartialEq>(items: &mut Vec<T>, item: &T) -> bool {
    items.iter().position(|other| other == item).map(|at| items.remove(at)).is_some()
}

impl State {
    pub fn require(&mut self, is_kept: bool, complaint: &str) {
        if !is_kept {
            self.complaints.push(complaint.into());
        }
    }

    pub fn ensure_alive(&self) -> Result<()> {
        ensure!(!self.is_lost, DEVICE_LOST, "the test lost the device");
        Ok(())
    }

    pub fn lose(&mut self) {
        self.is_lost = true;
        self.streams.iter_mut().for_each(|stream| stream.unfinished.clear());
    }

    pub fn close(&mut self) {
        self.is_open = false;
        self.require(self.children == 0, "an object outlives its device");
        self.require(self.blocks.is_empty(), "memory outlives its device");
        self.require(self.pins.is_empty(), "a pin outlives its device");
    }

    pub fn permits(&self, tag: Tag) -> bool {
        self.permits_all || self.permitted.contains(&tag)
    }

    pub fn add_stream(&mut self) -> usize {
        self.streams.push(Stream::default());
        self.streams.len()
    }

    pub fn end_of(&self, stream: usize) -> Position {
        let Stream { unfinished, finished, .. } = &self.streams[stream - 1];
        Position { stream, count: finished + unfinished.len() }
    }

    pub fn ends(&self) -> Vec<Position> {
        (1..=self.streams.len()).map(|stream| self.end_of(stream)).collect()
    }

    pub fn has_reached(&self, Position { stream, count }: Position) -> bool {
        self.streams[stream - 1].finished >= count
    }

    /// Gives the place behind the work.
    pub fn submit(&mut self, stream: usize, work: Work) -> Result<Position> {
        self.ensure_alive()?;
        for used in work.ranges() {
            let mut known = self.blocks.iter().chain(&self.pins);
            let is_known = known.any(|range| range.start <= used.start && used.end <= range.end);
            self.require(is_known, "work uses memory that is neither allocated nor pinned");
        }
        if let Work::Kernel { tag, .. } = work {
            ensure!(!self.rejected.contains(&tag), BACKEND_FAILURE, "kernel {tag} is rejected");
            self.begun.push(tag);
        }
        self.streams[stream - 1].unfinished.push_back(work);
        Ok(self.end_of(stream))
    }

    /// Gives the hold's number.
    pub fn hold(&mut self, stream: usize) -> Result<usize> {
        let number = self.streams[stream - 1].holds;
        self.submit(stream, Work::Hold(number))?;
        self.streams[stream - 1].holds += 1;
        Ok(number)
    }

    pub fn release_hold(&mut self, stream: usize, number: usize) {
        let released = self.streams[stream - 1].released_holds;
        self.require(number == released, "holds are dropped out of order");
        self.streams[stream - 1].released_holds += 1;
    }

    pub fn run_ready_work(&mut self) {
        while let Some(ready) = self.streams.iter().position(|stream| self.can_advance(stream)) {
            self.streams[ready].finished += 1;
            match self.streams[ready].unfinished.pop_front() {
                Some(Work::Kernel { tag, .. }) => self.finished.push(tag),
                // SAFETY: all of the mock's memory is the host's, and stays when it is freed.
                Some(Work::Copy(transfer)) => unsafe { transfer.copy_on_host() },
                _ => {}
            }
        }
    }

    fn can_advance(&self, stream: &Stream) -> bool {
        stream.unfinished.front().is_some_and(|work| match *work {
            Work::Kernel { tag, .. } => self.permits(tag),
            Work::Copy(_) => true,
            Work::WaitFor(place) => self.has_reached(place),
            Work::Hold(number) => number < stream.released_holds,
        })
    }

    fn unfinished(&self) -> impl Iterator<Item = &Work> {
        self.streams.iter().flat_map(|stream| &stream.unfinished)
    }

    pub fn users(&self, range: &Range<Address>) -> impl Iterator<Item = &Work> {
        self.unfinished().filter(|work| work.ranges().iter().any(|used| overlap(used, range)))
    }

    pub fn allocated_bytes(&self) -> usize {
        self.blocks.iter().map(Range::len).sum()
    }

    pub fn allocate(&mut self, size: usize) -> Result<Address> {
        self.ensure_alive()?;
        ensure!(self.allocated_bytes() + size <= MEMORY, OUT_OF_RESOURCES, "the mock is full");
        let bytes = self.heap.push_mut(Vec::with_capacity(size + ALIGNMENT));
        let start = (bytes.as_mut_ptr() as Address).next_multiple_of(ALIGNMENT);
        self.blocks.push(start..start + size);
        Ok(start)
    }

    /// A driver that waits for other libraries' work by itself is content if the runtime's is over.
    pub fn free(&mut self, block: Range<Address>, awaits_foreign_work: bool) {
        let was_allocated = remove(&mut self.blocks, &block);
        self.require(was_allocated, "a block is freed that is not allocated");
        let is_foreign = |work: &Work| matches!(work, Work::Kernel { module: None, .. });
        let is_unused = self.users(&block).all(|work| awaits_foreign_work && is_foreign(work));
        self.require(is_unused, "a block is freed under unfinished work");
    }

    pub fn pin(&mut self, range: Range<Address>) -> Result<()> {
        self.ensure_alive()?;
        self.require(!self.pins.iter().any(|pin| overlap(pin, &range)), "pins overlap");
        self.pins.push(range);
        Ok(())
    }

    pub fn unpin(&mut self, range: Range<Address>) {
        let was_pinned = remove(&mut self.pins, &range);
        self.require(was_pinned, "a range is unpinned that is not pinned");
        let is_unused = self.users(&range).next().is_none();
        self.require(is_unused, "a range is unpinned under unfinished work");
    }

    pub fn load(&mut self) -> Result<usize> {
        self.ensure_alive()?;
        self.modules_loaded += 1;
        self.modules.push(self.modules_loaded);
        Ok(self.modules_loaded)
    }

    pub fn unload(&mut self, number: usize) {
        remove(&mut self.modules, &number);
        let is_its =
            |work: &Work| matches!(work, Work::Kernel { module, .. } if *module == Some(number));
        let is_running = self.unfinished().any(is_its);
        self.require(!is_running, "a module is unloaded under unfinished work");
        self.require(!self.kernels.contains(&number), "a kernel outlives its module");
    }
}
