//! What lies at an address: every block taken from a driver, and every global handed out.
//!
//! An entry outlives its owner until the driver gets the memory back, so that a stale pointer is
//! refused instead of being taken for pageable memory.
//!
//! # Threading
//! One lock, which is a leaf. No owner is dropped under it.

use std::ops::Range;
use std::sync::{Arc, Weak};

use offload_plugin_sdk::{Address, MemoryKind};

use super::Device;
use crate::base::lock::RwLock;
use crate::base::sorted::Sorted;

/// Its memory stays until it is dropped, and then until the work enqueued before has finished.
pub trait Owner: Send + Sync {
    fn place(&self) -> (&Arc<Device>, MemoryKind);
}

pub enum Occupant {
    /// A pool's block that is free, or in the runtime's own use.
    Nobody,
    /// The range is the part of the block that the user was given.
    Allocation(Range<Address>, Arc<dyn Owner>),
    Global {
        owner: Weak<dyn Owner>,
        is_const: bool,
    },
}

struct Span {
    end: Address,
    occupant: Occupant,
}

#[derive(Default)]
pub struct AddressMap(RwLock<Sorted<Span>>);

impl AddressMap {
    /// Reads the entry that covers `address`.
    #[inline]
    pub fn find<R>(
        &self,
        address: Address,
        read: impl FnOnce(Range<Address>, &Occupant) -> R,
    ) -> Option<R> {
        let spans = self.0.read();
        let (start, span) = spans.at_or_before(address)?;
        (address < span.end).then(|| read(start..span.end, &span.occupant))
    }

    pub(super) fn add_block(&self, block: Range<Address>) {
        self.0.write().insert(block.start, Span { end: block.end, occupant: Occupant::Nobody });
    }

    /// Returns whether it was added: of globals that alias, only the first is.
    pub fn add_global(
        &self,
        range: Range<Address>,
        owner: Weak<dyn Owner>,
        is_const: bool,
    ) -> bool {
        let mut spans = self.0.write();
        let before_end = spans.at_or_before(range.end.saturating_sub(1));
        let is_new = !range.is_empty() && before_end.is_none_or(|(_, it)| it.end <= range.start);
        if is_new {
            spans.insert(
                range.start,
                Span { end: range.end, occupant: Occupant::Global { owner, is_const } },
            );
        }
        is_new
    }

    /// Takes out a global, or a block without an allocation.
    pub fn remove(&self, start: Address) {
        self.0.write().remove(start);
    }

    /// Puts an allocation into the block that holds its range.
    pub fn occupy(&self, range: Range<Address>, owner: Arc<dyn Owner>) {
        let mut spans = self.0.write();
        let span = spans.at_or_before_mut(range.start).expect("a pool's blocks are mapped");
        span.occupant = Occupant::Allocation(range, owner);
    }

    /// Takes out the allocation that starts at `base`.
    pub fn vacate(&self, base: Address) -> Option<Occupant> {
        self.0.write().at_or_before_mut(base)?.evict(|start| start == base)
    }

    pub fn vacate_all(&self) -> Vec<Occupant> {
        self.0.write().values_mut().filter_map(|span| span.evict(|_| true)).collect()
    }
}

impl Span {
    fn evict(&mut self, chosen: impl FnOnce(Address) -> bool) -> Option<Occupant> {
        matches!(&self.occupant, Occupant::Allocation(range, _) if chosen(range.start))
            .then(|| std::mem::replace(&mut self.occupant, Occupant::Nobody))
    }
}
