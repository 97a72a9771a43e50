//! What is known of one block from a driver, and of the allocation that is in it.
//!
//! Allocating and freeing change only the block's own record, so threads with different blocks write
//! no common memory.
//!
//! # Ordering
//! `state` holds whether there is an allocation, how many calls hold it, and a generation that rises
//! with each allocation. The other fields are written only while there is none, by the thread that has
//! the block. A reader reads `state` before and after them, and so knows whether they belong together.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use offload_abi::DeviceHandle;
use offload_plugin_sdk::{Address, MemoryKind};

use super::pool::KINDS;

const LIVE: u64 = 1;
const HOLDER: u64 = 2;
const GENERATION: u64 = 1 << 32;
const HOLDERS: u64 = GENERATION - HOLDER;

/// Names a block for as long as the runtime has it from its driver.
#[derive(Clone, Copy, Default)]
pub struct BlockId(pub(super) usize);

/// Where a block is.
#[derive(Clone, Copy)]
pub struct Site {
    pub device: DeviceHandle,
    pub kind: MemoryKind,
    pub address: Address,
    pub capacity: usize,
}

/// An allocation that was live when it was read.
pub struct Allocation {
    pub block: BlockId,
    pub site: Site,
    /// The part of the block that the user was given.
    pub range: Range<Address>,
    /// The state without its holders.
    version: u64,
}

#[derive(Default)]
#[repr(align(64))]
pub struct Record {
    state: AtomicU64,
    device: AtomicUsize,
    kind: AtomicUsize,
    address: AtomicUsize,
    capacity: AtomicUsize,
    start: AtomicUsize,
    end: AtomicUsize,
    era: AtomicU64,
}

impl Record {
    pub(super) fn assign(&self, site: Site) {
        self.device.store(site.device.0, Release);
        self.kind.store(site.kind as usize, Release);
        self.address.store(site.address, Release);
        self.capacity.store(site.capacity, Release);
    }

    /// For whoever has the block or holds its allocation.
    #[inline]
    pub fn site(&self) -> Site {
        Site {
            device: DeviceHandle(self.device.load(Acquire)),
            kind: KINDS[self.kind.load(Acquire)],
            address: self.address.load(Acquire),
            capacity: self.capacity.load(Acquire),
        }
    }

    /// That of the last allocation, likewise.
    pub fn era(&self) -> u64 {
        self.era.load(Relaxed)
    }

    /// Begins an allocation. The caller has the block, and gives it up.
    #[inline]
    pub(super) fn occupy(&self, range: Range<Address>, era: u64) {
        self.start.store(range.start, Release);
        self.end.store(range.end, Release);
        self.era.store(era, Relaxed);
        self.state.store(self.state.load(Relaxed).wrapping_add(GENERATION + LIVE), Release);
    }

    #[inline]
    pub(super) fn allocation(&self, block: BlockId) -> Option<Allocation> {
        let read_version = || self.state.load(Acquire) & !HOLDERS;
        let version = read_version();
        let (site, range) = (self.site(), self.start.load(Acquire)..self.end.load(Acquire));
        let is_whole = version & LIVE != 0 && read_version() == version;
        is_whole.then_some(Allocation { block, site, range, version })
    }

    /// Ends the allocation, unless it has ended, and tells whether the caller now has the block.
    #[inline]
    pub fn vacate(&self, allocation: &Allocation) -> Option<bool> {
        self.change(allocation, |state| state - LIVE).map(|state| state & HOLDERS == 0)
    }

    /// Keeps the block from the pool until [`Self::let_go`]. False if the allocation has ended.
    #[inline]
    pub fn hold(&self, allocation: &Allocation) -> bool {
        self.change(allocation, |state| state + HOLDER).is_some()
    }

    /// The same for a caller that holds it already.
    pub fn hold_again(&self) {
        self.state.fetch_add(HOLDER, Relaxed);
    }

    /// Tells whether the caller now has the block.
    #[inline]
    pub fn let_go(&self) -> bool {
        self.state.fetch_sub(HOLDER, AcqRel) & (HOLDERS | LIVE) == HOLDER
    }

    #[inline]
    fn change(&self, allocation: &Allocation, change: impl Fn(u64) -> u64) -> Option<u64> {
        let if_same = |state| (state & !HOLDERS == allocation.version).then(|| change(state));
        self.state.fetch_update(AcqRel, Relaxed, if_same).ok()
    }
}
