//! A device's free blocks, kept because drivers take 100 µs and more to allocate or free one.
//!
//! A block is here only when none of the runtime's queues can touch it. Where other libraries have
//! streams of their own, a block that the user had is *unfenced* at first, and is handed out again
//! only after a wait for all streams. Dropping a block never calls the driver, so it may happen
//! under any lock; the layers above decide when to give memory back.
//!
//! # Threading
//! The shelves' locks are leaves. `moving` is held across driver calls.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use offload_plugin_sdk::{Address, DeviceInfo, MemoryKind, Result, system};

use super::Device;
use crate::base::lock::{Mutex, RETIRED};

/// What every block's address and size are a multiple of.
pub const ALIGNMENT: usize = 256;
/// Drivers round large blocks to this anyway.
const MAX_GRANULE: usize = 2 << 20;
/// A block is at most this share larger than was asked for.
const CLASSES_PER_DOUBLING: usize = 8;
/// Freed memory of one kind may take this share of the memory that it comes from.
const BUDGET_SHARE: usize = 8;
const MAX_HOST_BUDGET: usize = 1 << 30;
/// This much of each kind stays however long it is unused. It holds a large copy's staging.
const MAX_KEPT_IDLE: usize = 64 << 20;
/// A block is stale when the pool has been aged so often since it came.
const STALE_AGE: u32 = 3;

const KINDS: [MemoryKind; 3] = [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Managed];

pub struct Pool {
    stocks: [Stock; KINDS.len()],
    /// Held while blocks are off the shelves, for a fence or on their way to the driver.
    moving: Mutex<(), RETIRED>,
    /// Blocks have their exact size and are never reused, so that tools see a kernel's mistakes.
    pub is_off: bool,
}

/// The freed memory of one kind.
struct Stock {
    budget: usize,
    /// Freed, but queued work may still use it.
    retired: AtomicUsize,
    shelves: Mutex<Shelves>,
}

#[derive(Default)]
struct Shelves {
    ready: Shelf,
    unfenced: Shelf,
    /// How often the pool has been aged.
    now: u32,
}

#[derive(Default)]
struct Shelf {
    /// Addresses, and when each came.
    by_capacity: BTreeMap<usize, Vec<(Address, u32)>>,
    bytes: usize,
}

/// What a pool keeps when it gives memory back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Budget,
    HalfTheBudget,
    /// All that is not stale.
    Recent,
    Nothing,
}

/// The bytes of one kind that are freed, and not yet given back.
pub struct Freed {
    pub budget: usize,
    pub retired: usize,
    pub pooled: usize,
    pub unfenced: usize,
}

/// Memory that goes back to its pool when dropped.
pub struct Block {
    device: Arc<Device>,
    kind: MemoryKind,
    address: Address,
    capacity: usize,
    is_retired: bool,
}

impl Block {
    /// A block from the pool, or else from the driver. It never waits for queued work.
    #[inline]
    pub fn take(device: &Arc<Device>, kind: MemoryKind, size: usize) -> Result<Self> {
        device.ensure_alive()?;
        Self::pooled(device, kind, size).map_or_else(|| Self::allocate(device, kind, size), Ok)
    }

    #[inline]
    pub fn pooled(device: &Arc<Device>, kind: MemoryKind, size: usize) -> Option<Self> {
        let capacity = Some(capacity_for(size)).filter(|_| !device.pool.is_off)?;
        let address = device.pool.of(kind).shelves.lock().ready.take(capacity)?;
        Some(Self { device: device.clone(), kind, address, capacity, is_retired: false })
    }

    #[cold]
    fn allocate(device: &Arc<Device>, kind: MemoryKind, size: usize) -> Result<Self> {
        let capacity = if device.pool.is_off { size } else { capacity_for(size) };
        let address = device.call(|driver| driver.allocate(kind, capacity))?;
        device.map.add_block(address..address + capacity);
        Ok(Self { device: device.clone(), kind, address, capacity, is_retired: false })
    }

    /// Notes that the user has freed it.
    pub fn retired(mut self) -> Self {
        self.device.pool.of(self.kind).retired.fetch_add(self.capacity, Ordering::Relaxed);
        self.is_retired = true;
        self
    }

    pub fn address(&self) -> Address {
        self.address
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn kind(&self) -> MemoryKind {
        self.kind
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let (pool, stock) = (&self.device.pool, self.device.pool.of(self.kind));
        let mut shelves = stock.shelves.lock();
        let Shelves { ready, unfenced, now } = &mut *shelves;
        let needs_fence = self.is_retired && self.device.traits().has_foreign_streams;
        if needs_fence { unfenced } else { ready }.put(self.capacity, [(self.address, *now)]);
        if self.is_retired {
            stock.retired.fetch_sub(self.capacity, Ordering::Relaxed);
        }
        if shelves.bytes() > pool.limit(stock, Keep::Recent) {
            self.device.note_spare();
        }
    }
}

impl Pool {
    pub(super) fn new(info: &DeviceInfo) -> Self {
        let stocks = KINDS.map(|kind| {
            let budget = match kind != MemoryKind::Device || info.traits.memory_is_host_memory {
                true => MAX_HOST_BUDGET.min(system::memory_limit() / BUDGET_SHARE),
                false => info.global_memory as usize / BUDGET_SHARE,
            };
            Stock { budget, retired: AtomicUsize::new(0), shelves: Mutex::default() }
        });
        let is_unwanted = std::env::var_os("OFFLOAD_POOL").is_some_and(|value| value == "0");
        Self { stocks, moving: Mutex::default(), is_off: is_unwanted || info.traits.checks_memory }
    }

    pub fn freed(&self, kind: MemoryKind) -> Freed {
        let Stock { budget, retired, shelves } = self.of(kind);
        let (retired, shelves) = (retired.load(Ordering::Relaxed), shelves.lock());
        Freed {
            budget: *budget,
            retired,
            pooled: shelves.bytes(),
            unfenced: shelves.unfenced.bytes,
        }
    }

    /// The bytes of all kinds that are retired, and that are pooled.
    pub fn totals(&self) -> [usize; 2] {
        let all = KINDS.map(|kind| self.freed(kind));
        [all.iter().map(|it| it.retired).sum(), all.iter().map(|it| it.pooled).sum()]
    }

    /// How many blocks that would serve for `size` are ready, and how many unfenced.
    pub fn count(&self, kind: MemoryKind, size: usize) -> [usize; 2] {
        let shelves = self.of(kind).shelves.lock();
        let count = |shelf: &Shelf| shelf.by_capacity.get(&capacity_for(size)).map_or(0, Vec::len);
        if self.is_off { [0; 2] } else { [&shelves.ready, &shelves.unfenced].map(count) }
    }

    /// Lets time pass for the blocks, and tells whether any of them could become stale.
    pub fn age(&self) -> bool {
        self.stocks.iter().fold(false, |has_spare, stock| {
            let mut shelves = stock.shelves.lock();
            shelves.now = shelves.now.wrapping_add(1);
            has_spare || shelves.bytes() > self.limit(stock, Keep::Recent)
        })
    }

    pub fn exceeds(&self, keep: Keep) -> bool {
        self.stocks.iter().any(|stock| {
            let shelves = stock.shelves.lock();
            let blocks =
                shelves.ready.by_capacity.values().chain(shelves.unfenced.by_capacity.values());
            shelves.bytes() > self.limit(stock, keep)
                && blocks.flatten().any(|&(_, came)| keep.lets_go(came, shelves.now))
        })
    }

    /// Whether the driver has all its memory back. It waits for blocks that are on their way.
    pub fn is_empty(&self) -> bool {
        let _moving = self.moving.lock();
        !self.exceeds(Keep::Nothing)
    }

    /// Waits for all streams of the device, which makes the unfenced blocks ready.
    pub fn fence(&self, device: &Device, kind: MemoryKind) -> Result<()> {
        let (_moving, shelves) = (self.moving.lock(), &self.of(kind).shelves);
        // Blocks that come during the wait are not covered by it.
        let covered = std::mem::take(&mut shelves.lock().unfenced);
        let wait = || device.call(|driver| driver.wait_for_all_streams());
        let outcome = if covered.bytes > 0 { wait() } else { Ok(()) };
        let Shelves { ready, unfenced, .. } = &mut *shelves.lock();
        let shelf = if outcome.is_ok() { ready } else { unfenced };
        covered.by_capacity.into_iter().for_each(|(capacity, blocks)| shelf.put(capacity, blocks));
        outcome
    }

    /// Gives blocks back to the driver. The largest go first, which takes the fewest calls.
    pub fn shrink(&self, device: &Device, keep: Keep) {
        let Some(driver) = device.opened() else { return };
        let _moving = self.moving.lock();
        for (kind, stock) in KINDS.into_iter().zip(&self.stocks) {
            let (mut shelves, mut doomed) = (stock.shelves.lock(), Vec::new());
            let mut excess = shelves.bytes().saturating_sub(self.limit(stock, keep));
            let Shelves { ready, unfenced, now } = &mut *shelves;
            for Shelf { by_capacity, bytes } in [unfenced, ready] {
                for (&capacity, blocks) in by_capacity.iter_mut().rev() {
                    let old = blocks.extract_if(.., |&mut (_, came)| keep.lets_go(came, *now));
                    for (address, _) in old.take(excess.div_ceil(capacity)) {
                        doomed.push((address, capacity));
                        (*bytes, excess) = (*bytes - capacity, excess.saturating_sub(capacity));
                    }
                }
                by_capacity.retain(|_, blocks| !blocks.is_empty());
            }
            drop(shelves);
            for (address, capacity) in doomed {
                device.map.remove(address);
                // SAFETY: the block is this driver's, and none of the runtime's work uses it.
                unsafe { driver.free(kind, address, capacity) };
            }
        }
    }

    fn of(&self, kind: MemoryKind) -> &Stock {
        &self.stocks[kind as usize]
    }

    fn limit(&self, stock: &Stock, keep: Keep) -> usize {
        match keep {
            _ if self.is_off => 0,
            Keep::Budget => stock.budget,
            Keep::HalfTheBudget => stock.budget / 2,
            Keep::Recent => MAX_KEPT_IDLE.min(stock.budget / 16),
            Keep::Nothing => 0,
        }
    }
}

impl Keep {
    fn lets_go(self, came: u32, now: u32) -> bool {
        self != Self::Recent || now.wrapping_sub(came) >= STALE_AGE
    }
}

impl Shelves {
    fn bytes(&self) -> usize {
        self.ready.bytes + self.unfenced.bytes
    }
}

impl Shelf {
    fn put(&mut self, capacity: usize, blocks: impl IntoIterator<Item = (Address, u32)>) {
        let blocks = blocks.into_iter().inspect(|_| self.bytes += capacity);
        self.by_capacity.entry(capacity).or_default().extend(blocks);
    }

    fn take(&mut self, capacity: usize) -> Option<Address> {
        let (address, _) = self.by_capacity.get_mut(&capacity)?.pop()?;
        self.bytes -= capacity;
        Some(address)
    }
}

fn capacity_for(size: usize) -> usize {
    let granule = (1 << size.max(1).ilog2()) / CLASSES_PER_DOUBLING;
    size.next_multiple_of(granule.clamp(ALIGNMENT, MAX_GRANULE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_wastes_at_most_an_eighth_or_one_granule() {
        for size in (0..40).flat_map(|bit| [-1, 0, 1].map(|step| ((3i64 << bit) + step) as usize)) {
            let capacity = capacity_for(size);
            assert!(capacity >= size && capacity.is_multiple_of(256), "{size}");
            assert!(capacity - size < (size / 8).clamp(256, 2 << 20), "{size}");
            assert_eq!(capacity_for(capacity), capacity);
        }
    }
}
