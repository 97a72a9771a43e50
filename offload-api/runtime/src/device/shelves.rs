//! Where a pool keeps its blocks of one kind: on shelves for all threads, and in a small cache for each.
//!
//! A thread's cache takes what that thread frees, up to an *allowance*, and serves only that thread.
//! The allowances count as pooled whether they are used or not, so that a cache changes no common
//! counter. Whoever needs the true figure or all blocks *gathers* the caches, which ends their
//! allowances.
//!
//! # Threading
//! The shelves' lock is a leaf but for the caches' locks, which are only ever tried. Whoever holds
//! one of those waits for nothing.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::record::BlockId;
use crate::base::handle::hazard;
use crate::base::lock::{LEAF, Mutex, MutexGuard};
use crate::base::patience::{self, FOREVER};

/// Further threads share them.
const CACHES: usize = 64;
const FIRST_ALLOWANCE: usize = 64 << 10;

pub struct Store {
    shelves: Mutex<Shelves>,
    /// [`Shelves::bytes`], for reading without the lock.
    bytes: AtomicUsize,
    /// Empty if the largest allowance is zero.
    caches: Box<[Cache]>,
    largest_allowance: usize,
}

#[derive(Default)]
pub struct Shelves {
    pub ready: Shelf,
    pub unfenced: Shelf,
    /// Those that were unfenced when the quiet wait under way began.
    pub fencing: Shelf,
    /// How often the pool has been aged.
    pub now: u32,
    /// The sum of the allowances.
    allowed: usize,
}

#[derive(Default)]
pub struct Shelf {
    /// The blocks, and when each came.
    pub by_capacity: BTreeMap<usize, Vec<(BlockId, u32)>>,
    pub bytes: usize,
}

/// On a cache line of its own, and of the prefetcher's pair of them.
#[derive(Default)]
#[repr(align(128))]
struct Cache(Mutex<Cached>);

#[derive(Default)]
struct Cached {
    ready: Shelf,
    allowance: usize,
}

impl Store {
    pub fn new(largest_allowance: usize) -> Self {
        let count = if largest_allowance == 0 { 0 } else { CACHES };
        let caches = (0..count).map(|_| Cache::default()).collect();
        Self { shelves: Mutex::default(), bytes: AtomicUsize::new(0), caches, largest_allowance }
    }

    /// No less than is pooled.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn with_shelves<R>(&self, work: impl FnOnce(&mut Shelves) -> R) -> R {
        let mut shelves = self.shelves.lock();
        let outcome = work(&mut shelves);
        self.bytes.store(shelves.bytes(), Ordering::Relaxed);
        outcome
    }

    /// The same with all blocks on them.
    pub fn gathered<R>(&self, work: impl FnOnce(&mut Shelves) -> R) -> R {
        self.with_shelves(|shelves| {
            for Cache(cache) in &self.caches {
                if shelves.allowed == 0 {
                    break;
                }
                let locked = patience::wait_for(FOREVER, || cache.try_lock());
                let Cached { ready, allowance } = std::mem::take(&mut *locked.expect("it waits"));
                shelves.allowed -= allowance;
                for (capacity, blocks) in ready.by_capacity {
                    let dated = blocks.into_iter().map(|(block, _)| (block, shelves.now));
                    shelves.ready.put_all(capacity, dated);
                }
            }
            work(shelves)
        })
    }

    /// A ready block.
    #[inline]
    pub fn take(&self, capacity: usize) -> Option<BlockId> {
        let cached = self.own_cache().and_then(|mut cache| cache.ready.take(capacity));
        cached.or_else(|| self.with_shelves(|shelves| shelves.ready.take(capacity)))
    }

    /// Puts a ready block into the thread's cache, if its allowance has room.
    #[inline]
    pub fn cache(&self, capacity: usize, block: BlockId) -> bool {
        let has_room = |cache: &Cached| cache.ready.bytes + capacity <= cache.allowance;
        let cache = self.own_cache().filter(|cache| has_room(cache));
        cache.map(|mut cache| cache.ready.put(capacity, block, 0)).is_some()
    }

    /// The same with a larger allowance, or else onto the shelves.
    pub fn put(&self, shelves: &mut Shelves, capacity: usize, block: BlockId) {
        if let Some(mut cache) = self.own_cache()
            && let needed = cache.ready.bytes + capacity
            && needed <= self.largest_allowance
        {
            let wanted = needed.next_power_of_two().max(FIRST_ALLOWANCE).max(cache.allowance);
            let allowance = wanted.min(self.largest_allowance);
            shelves.allowed += allowance - std::mem::replace(&mut cache.allowance, allowance);
            return cache.ready.put(capacity, block, 0);
        }
        shelves.ready.put(capacity, block, shelves.now);
    }

    #[inline]
    fn own_cache(&self) -> Option<MutexGuard<'_, Cached, LEAF>> {
        let caches: &[_; CACHES] = self.caches.first_chunk()?;
        caches[hazard::thread_number() % CACHES].0.try_lock()
    }
}

impl Shelves {
    /// With the allowances.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.ready.bytes + self.unfenced.bytes + self.fencing.bytes + self.allowed
    }
}

impl Shelf {
    #[inline]
    pub fn put(&mut self, capacity: usize, block: BlockId, now: u32) {
        self.bytes += capacity;
        match self.by_capacity.get_mut(&capacity) {
            Some(blocks) => blocks.push((block, now)),
            None => _ = self.by_capacity.insert(capacity, vec![(block, now)]),
        }
    }

    fn put_all(&mut self, capacity: usize, blocks: impl ExactSizeIterator<Item = (BlockId, u32)>) {
        self.bytes += capacity * blocks.len();
        self.by_capacity.entry(capacity).or_default().extend(blocks);
    }

    pub fn merge(&mut self, other: Self) {
        for (capacity, blocks) in other.by_capacity {
            self.put_all(capacity, blocks.into_iter());
        }
    }

    #[inline]
    fn take(&mut self, capacity: usize) -> Option<BlockId> {
        let (block, _) = self.by_capacity.get_mut(&capacity)?.pop()?;
        self.bytes -= capacity;
        Some(block)
    }
}
