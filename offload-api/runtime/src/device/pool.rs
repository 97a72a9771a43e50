//! A device's free blocks, kept because drivers take 100 µs and more to allocate or free one.
//!
//! A block is here only when none of the runtime's queues can touch it. Where other libraries have
//! streams of their own, a block that the user had is *unfenced* at first, and is handed out again
//! only after a wait for all streams. Dropping a block never calls the driver, so it may happen
//! under any lock; the layers above decide when to give memory back.
//!
//! # Threading
//! `moving` is held across driver calls. The [shelves](super::shelves) have their own rules.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use offload_plugin_sdk::{Address, DeviceInfo, MemoryKind, Result, system};

use super::record::{BlockId, Site};
use super::shelves::{Shelf, Shelves, Store};
use super::{Device, is_host_memory};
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
/// Each thread's cache may take this share of the budget, up to a limit.
const CACHE_SHARE: usize = 128;
const MAX_CACHED: usize = 8 << 20;
/// A wait for all streams takes microseconds, so small blocks share one.
pub const MIN_BYTES_PER_FENCE: usize = 1 << 20;
/// A block is stale when the pool has been aged so often since it came.
const STALE_AGE: u32 = 3;

pub(super) const KINDS: [MemoryKind; 3] =
    [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Managed];

pub struct Pool {
    stocks: [Stock; KINDS.len()],
    /// Held while blocks are off the shelves, for a fence or on their way to the driver.
    moving: Mutex<(), RETIRED>,
    is_awaiting_quiet: AtomicBool,
    /// Blocks have their exact size and are never reused, so that tools see a kernel's mistakes.
    pub is_off: bool,
}

/// The freed memory of one kind.
struct Stock {
    budget: usize,
    /// Freed, but queued work may still use it.
    retired: AtomicUsize,
    store: Store,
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
    /// With the room that threads' caches have left.
    pub pooled: usize,
    pub unfenced: usize,
}

/// Memory that goes back to its pool when dropped.
pub struct Block {
    device: Arc<Device>,
    id: BlockId,
    site: Site,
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
        device.pool.take(kind, size).map(|id| Self::from_id(device, id))
    }

    #[cold]
    fn allocate(device: &Arc<Device>, kind: MemoryKind, size: usize) -> Result<Self> {
        let capacity = if device.pool.is_off { size } else { capacity_for(size) };
        let address = device.call(|driver| driver.allocate(kind, capacity))?;
        let id = device.map.add_block(Site { device: device.handle, kind, address, capacity });
        Ok(Self::from_id(device, id))
    }

    /// The caller has this block of the device: it is neither pooled nor allocated.
    #[inline]
    pub fn from_id(device: &Arc<Device>, id: BlockId) -> Self {
        Self { device: device.clone(), id, site: device.map.record(id).site(), is_retired: false }
    }

    /// Undoes [`Self::from_id`], and [`Self::retired`].
    pub fn into_id(self) -> BlockId {
        self.stop_counting();
        let block = std::mem::ManuallyDrop::new(self);
        // SAFETY: the block is not dropped, so this is the only drop of its only owning field.
        drop(unsafe { std::ptr::read(&block.device) });
        block.id
    }

    /// Notes that the user has freed it.
    pub fn retired(mut self) -> Self {
        if !std::mem::replace(&mut self.is_retired, true) {
            self.device.pool.of(self.kind()).retired.fetch_add(self.capacity(), Ordering::Relaxed);
        }
        self
    }

    fn stop_counting(&self) {
        if self.is_retired {
            self.device.pool.of(self.kind()).retired.fetch_sub(self.capacity(), Ordering::Relaxed);
        }
    }

    pub fn address(&self) -> Address {
        self.site.address
    }

    pub fn capacity(&self) -> usize {
        self.site.capacity
    }

    pub fn kind(&self) -> MemoryKind {
        self.site.kind
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let needs_fence = self.is_retired && self.device.traits().has_foreign_streams;
        self.device.pool.shelve(
            &self.device,
            self.kind(),
            |Shelves { ready, unfenced, now, .. }| {
                if needs_fence { unfenced } else { ready }.put(self.capacity(), self.id, *now);
                self.stop_counting();
            },
        );
    }
}

impl Pool {
    pub(super) fn new(info: &DeviceInfo) -> Self {
        let is_unwanted = std::env::var_os("OFFLOAD_POOL").is_some_and(|value| value == "0");
        let is_off = is_unwanted || info.traits.checks_memory;
        let stocks = KINDS.map(|kind| {
            let budget = match is_host_memory(&info.traits, kind) {
                true => MAX_HOST_BUDGET.min(system::memory_limit() / BUDGET_SHARE),
                false => info.global_memory as usize / BUDGET_SHARE,
            };
            // A cache is for blocks that can be used again at once.
            let has_caches = !is_off && !info.traits.has_foreign_streams;
            let cached = if has_caches { MAX_CACHED.min(budget / CACHE_SHARE) } else { 0 };
            Stock { budget, retired: AtomicUsize::new(0), store: Store::new(cached) }
        });
        Self { stocks, moving: Mutex::default(), is_awaiting_quiet: false.into(), is_off }
    }

    /// A ready block for `size` bytes, which the caller then has.
    #[inline]
    pub fn take(&self, kind: MemoryKind, size: usize) -> Option<BlockId> {
        if self.is_off { None } else { self.of(kind).store.take(capacity_for(size)) }
    }

    /// Takes a block that the user has just freed on this thread, and that no queue can touch.
    #[inline]
    pub fn put_freed(&self, device: &Device, id: BlockId, Site { kind, capacity, .. }: Site) {
        let store = &self.of(kind).store;
        if device.traits().has_foreign_streams {
            self.shelve(device, kind, |shelves| shelves.unfenced.put(capacity, id, shelves.now));
        } else if !store.cache(capacity, id) {
            self.shelve(device, kind, |shelves| store.put(shelves, capacity, id));
        }
    }

    #[inline]
    fn shelve(&self, device: &Device, kind: MemoryKind, put: impl FnOnce(&mut Shelves)) {
        let stock = self.of(kind);
        stock.store.with_shelves(|shelves| {
            put(shelves);
            if shelves.bytes() > self.limit(stock, Keep::Recent) {
                device.note_spare();
            }
            if shelves.unfenced.bytes >= MIN_BYTES_PER_FENCE {
                device.note_unfenced();
            }
        });
    }

    pub fn freed(&self, kind: MemoryKind) -> Freed {
        let Stock { budget, retired, store } = self.of(kind);
        let retired = retired.load(Ordering::Relaxed);
        let (pooled, unfenced) = store.with_shelves(|it| (it.bytes(), it.unfenced.bytes));
        Freed { budget: *budget, retired, pooled, unfenced }
    }

    /// The bytes of all kinds that are retired, and that are pooled.
    pub fn totals(&self) -> [usize; 2] {
        let all = KINDS.map(|kind| self.freed(kind));
        [all.iter().map(|it| it.retired).sum(), all.iter().map(|it| it.pooled).sum()]
    }

    /// How many blocks that would serve for `size` are ready, and how many unfenced.
    pub fn count(&self, kind: MemoryKind, size: usize) -> [usize; 2] {
        let count = |shelf: &Shelf| shelf.by_capacity.get(&capacity_for(size)).map_or(0, Vec::len);
        let both = |shelves: &mut Shelves| [&shelves.ready, &shelves.unfenced].map(count);
        if self.is_off { [0; 2] } else { self.of(kind).store.with_shelves(both) }
    }

    /// Lets time pass for the blocks, and tells whether any of them could become stale.
    pub fn age(&self) -> bool {
        self.stocks.iter().fold(false, |has_spare, stock| {
            stock.store.gathered(|shelves| {
                shelves.now = shelves.now.wrapping_add(1);
                has_spare || shelves.bytes() > self.limit(stock, Keep::Recent)
            })
        })
    }

    #[inline]
    pub fn exceeds(&self, keep: Keep) -> bool {
        self.stocks.iter().any(|stock| {
            let limit = self.limit(stock, keep);
            stock.store.bytes() > limit
                && stock.store.gathered(|shelves| {
                    let Shelves { ready, unfenced, fencing, now, .. } = &*shelves;
                    let blocks = [ready, unfenced, fencing]
                        .into_iter()
                        .flat_map(|it| it.by_capacity.values());
                    shelves.bytes() > limit
                        && blocks.flatten().any(|&(_, came)| keep.lets_go(came, *now))
                })
        })
    }

    /// Whether the driver has all its memory back. It waits for blocks that are on their way.
    pub fn is_empty(&self) -> bool {
        let _moving = self.moving.lock();
        !self.exceeds(Keep::Nothing)
    }

    /// Whether enough has been freed to pay for a fence.
    pub fn wants_fence(&self) -> bool {
        !self.is_off && KINDS.iter().any(|&kind| self.freed(kind).unfenced >= MIN_BYTES_PER_FENCE)
    }

    /// Waits for all streams of the device, which makes the unfenced blocks ready. The driver may take
    /// no work meanwhile.
    pub fn fence(&self, device: &Device) -> Result<()> {
        let _moving = self.moving.lock();
        // Blocks that come during the wait are not covered by it.
        let covered = self.stocks.each_ref().map(|stock| {
            stock.store.with_shelves(|Shelves { unfenced, fencing, .. }| {
                unfenced.merge(take(fencing));
                take(unfenced)
            })
        });
        let wait = || device.call(|it| it.wait_for_all_streams().map(|()| it.renew_quiet_waits()));
        let outcome = if covered.iter().any(|shelf| shelf.bytes > 0) { wait() } else { Ok(()) };
        for (stock, covered) in self.stocks.iter().zip(covered) {
            stock.store.with_shelves(|Shelves { ready, unfenced, .. }| {
                if outcome.is_ok() { ready } else { unfenced }.merge(covered);
            });
        }
        outcome
    }

    /// Lets the caller, and nobody else until then, call [`Self::await_quiet`].
    pub fn claim_quiet_wait(&self) -> bool {
        !self.is_awaiting_quiet.swap(true, Ordering::Acquire)
    }

    /// A fence that holds nobody up, and so may take for ever. It tells whether it has passed.
    pub fn await_quiet(&self, device: &Device) -> bool {
        let on_all = |change: &dyn Fn(&mut Shelves)| {
            self.stocks.iter().for_each(|stock| stock.store.with_shelves(change));
        };
        on_all(&|shelves| shelves.fencing = take(&mut shelves.unfenced));
        let is_quiet = device.call(|driver| driver.await_quiet()) == Ok(true);
        on_all(&|Shelves { ready, unfenced, fencing, .. }| {
            if is_quiet { ready } else { unfenced }.merge(take(fencing));
        });
        self.is_awaiting_quiet.store(false, Ordering::Release);
        is_quiet
    }

    /// Gives back the stale device memory for which the driver need not wait for the device.
    pub fn free_stale_at_once(&self, device: &Device) {
        let (Some(driver), stock) = (device.opened(), self.of(MemoryKind::Device)) else { return };
        let (_moving, limit) = (self.moving.lock(), self.limit(stock, Keep::Recent));
        let stale = stock.store.with_shelves(|shelves| {
            let excess = shelves.bytes().saturating_sub(limit);
            Keep::Recent.take_from([&mut shelves.ready], excess, shelves.now)
        });
        for (id, came) in stale {
            let site @ Site { address, capacity, .. } = device.map.record(id).site();
            device.map.remove(address);
            // SAFETY: the block is this driver's, and has been fenced since it was last used.
            if !unsafe { driver.free_at_once(address) } {
                let id = device.map.add_block(site);
                stock.store.with_shelves(|shelves| shelves.ready.put(capacity, id, came));
            }
        }
    }

    /// Gives blocks back to the driver. The largest go first, which takes the fewest calls.
    pub fn shrink(&self, device: &Device, keep: Keep) {
        let Some(driver) = device.opened() else { return };
        let _moving = self.moving.lock();
        for stock in &self.stocks {
            let limit = self.limit(stock, keep);
            for (id, _) in stock.store.gathered(|shelves| keep.take_excess(shelves, limit)) {
                let Site { kind, address, capacity, .. } = device.map.record(id).site();
                device.map.remove(address);
                // SAFETY: the block is this driver's, and none of the runtime's work uses it.
                unsafe { driver.free(kind, address, capacity) };
            }
        }
    }

    #[inline]
    fn of(&self, kind: MemoryKind) -> &Stock {
        &self.stocks[kind as usize]
    }

    #[inline]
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

    fn take_excess(self, shelves: &mut Shelves, limit: usize) -> Vec<(BlockId, u32)> {
        let excess = shelves.bytes().saturating_sub(limit);
        let Shelves { ready, unfenced, fencing, now, .. } = shelves;
        self.take_from([unfenced, fencing, ready], excess, *now)
    }

    fn take_from<const N: usize>(
        self,
        shelves: [&mut Shelf; N],
        mut excess: usize,
        now: u32,
    ) -> Vec<(BlockId, u32)> {
        let mut taken = Vec::new();
        for Shelf { by_capacity, bytes } in shelves {
            for (&capacity, blocks) in by_capacity.iter_mut().rev() {
                let old = blocks.extract_if(.., |&mut (_, came)| self.lets_go(came, now));
                for block in old.take(excess.div_ceil(capacity)) {
                    taken.push(block);
                    (*bytes, excess) = (*bytes - capacity, excess.saturating_sub(capacity));
                }
            }
            by_capacity.retain(|_, blocks| !blocks.is_empty());
        }
        taken
    }
}

#[inline]
fn capacity_for(size: usize) -> usize {
    let granule = (1 << size.max(1).ilog2()) / CLASSES_PER_DOUBLING;
    // The granule is a power of two, which spares a division.
    let mask = granule.clamp(ALIGNMENT, MAX_GRANULE) - 1;
    (size + mask) & !mask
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
