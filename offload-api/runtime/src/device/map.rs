//! What lies at an address: every block taken from a driver, and every global handed out.
//!
//! An entry outlives its owner until the driver gets the memory back, so that a stale pointer is
//! refused instead of being taken for pageable memory.
//!
//! # Threading
//! The spans change only when a driver gives or takes memory, under a lock that is a leaf. No owner
//! is dropped under it. Allocations come and go in the blocks' [`Record`]s, which are used again but
//! never dropped, so any of them can be read at any time.

use std::cell::Cell;
use std::ops::Range;
use std::sync::{Arc, Weak};

use offload_plugin_sdk::{Address, MemoryKind};

use super::Device;
use super::record::{Allocation, BlockId, Record, Site};
use crate::base::read_mostly::ReadMostly;
use crate::base::sorted::Sorted;

thread_local! {
    /// The block that the thread has allocated or found last. The next call often names it too.
    static RECENT: Cell<BlockId> = const { Cell::new(BlockId(0)) };
}

/// A global's memory stays until this is dropped, and then until the work enqueued before has finished.
pub trait Owner: Send + Sync {
    fn place(&self) -> (&Arc<Device>, MemoryKind);
}

pub enum Occupant {
    /// A pool's block that is free, or in the runtime's own use.
    Nobody,
    /// The address may lie in the rest of its block.
    Allocation(Allocation),
    Global {
        range: Range<Address>,
        owner: Weak<dyn Owner>,
        is_const: bool,
    },
}

struct Span {
    end: Address,
    content: Content,
}

enum Content {
    Block(BlockId),
    Global { owner: Weak<dyn Owner>, is_const: bool },
}

#[derive(Default)]
struct Spans {
    by_start: Sorted<Span>,
    unused_records: Vec<BlockId>,
}

#[derive(Default)]
pub struct AddressMap {
    spans: ReadMostly<Spans>,
    records: boxcar::Vec<Record>,
}

impl AddressMap {
    /// What the entry that covers `address` holds.
    #[inline]
    pub fn find(&self, address: Address) -> Option<Occupant> {
        self.allocation_in(RECENT.get(), address).map(Occupant::Allocation).or_else(|| {
            self.search(address, |start, span| match span.content {
                Content::Block(block) => {
                    let allocation = self.record(block).allocation(block);
                    allocation.map_or(Occupant::Nobody, Occupant::Allocation)
                }
                Content::Global { ref owner, is_const } => {
                    Occupant::Global { range: start..span.end, owner: owner.clone(), is_const }
                }
            })
        })
    }

    /// The live allocation that holds `address`.
    #[inline(always)]
    pub fn allocation_at(&self, address: Address) -> Option<Allocation> {
        match self.allocation_in(RECENT.get(), address) {
            None => self.allocation_in(self.block_at(address)?, address),
            recent => recent,
        }
    }

    pub fn allocations(&self) -> impl Iterator<Item = Allocation> {
        self.records.iter().filter_map(|(index, record)| record.allocation(BlockId(index)))
    }

    #[inline]
    pub fn record(&self, block: BlockId) -> &Record {
        &self.records[block.0]
    }

    /// Puts an allocation into a block that the caller has, and gives its address.
    #[inline]
    pub fn occupy(&self, block: BlockId, size: usize, alignment: usize, era: u64) -> Address {
        let record = self.record(block);
        // The alignment is a power of two, which the compiler does not know.
        let start = (record.site().address + alignment - 1) & !(alignment - 1);
        record.occupy(start..start + size, era);
        RECENT.set(block);
        start
    }

    pub(super) fn add_block(&self, site: Site) -> BlockId {
        self.spans.write(|spans| {
            let new_record = || BlockId(self.records.push(Record::default()));
            let block = spans.unused_records.pop().unwrap_or_else(new_record);
            self.record(block).assign(site);
            let span = Span { end: site.address + site.capacity, content: Content::Block(block) };
            spans.by_start.insert(site.address, span);
            block
        })
    }

    /// Returns whether it was added: of globals that alias, only the first is.
    pub fn add_global(
        &self,
        range: Range<Address>,
        owner: Weak<dyn Owner>,
        is_const: bool,
    ) -> bool {
        self.spans.write(|Spans { by_start, .. }| {
            let before_end = by_start.at_or_before(range.end.saturating_sub(1));
            let is_new =
                !range.is_empty() && before_end.is_none_or(|(_, it)| it.end <= range.start);
            if is_new {
                let content = Content::Global { owner, is_const };
                by_start.insert(range.start, Span { end: range.end, content });
            }
            is_new
        })
    }

    /// Takes out a global, or a block without an allocation.
    pub fn remove(&self, start: Address) {
        self.spans.write(|spans| {
            if let Some(Span { content: Content::Block(block), .. }) = spans.by_start.remove(start)
            {
                spans.unused_records.push(block);
            }
        });
    }

    /// A live allocation that holds the address is the answer, whichever record shows it.
    #[inline(always)]
    fn allocation_in(&self, block: BlockId, address: Address) -> Option<Allocation> {
        self.records.get(block.0)?.allocation(block).filter(|it| it.range.contains(&address))
    }

    fn block_at(&self, address: Address) -> Option<BlockId> {
        let block = self.search(address, |_, span| match span.content {
            Content::Block(block) => Some(block),
            Content::Global { .. } => None,
        });
        block?.inspect(|&block| RECENT.set(block))
    }

    /// Reads the span that covers `address`, given its start.
    #[inline]
    fn search<R>(&self, address: Address, read: impl Fn(Address, &Span) -> R) -> Option<R> {
        self.spans.read(|spans| {
            let (start, span) = spans.by_start.at_or_before(address)?;
            (address < span.end).then(|| read(start, span))
        })
    }
}
