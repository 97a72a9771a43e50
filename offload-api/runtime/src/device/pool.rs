//! A device's free blocks, kept because drivers take 100 µs and more to allocate or free one.
//!
//! A block is here only when no queued work can touch it. Dropping one never calls the driver, so
//! it may happen under any lock; the layers above give the surplus back later.
//!
//! # Threading
//! The pool's lock is a leaf.

use std::collections::BTreeMap;
use std::sync::Arc;

use offload_plugin_sdk::{Address, MemoryKind, Result};

use super::Device;
use crate::base::lock::Mutex;

/// What every block's address and size are a multiple of.
pub const ALIGNMENT: usize = 256;
/// Drivers round large blocks to this anyway.
const MAX_GRANULE: usize = 2 << 20;
/// A block is at most this share larger than was asked for.
const CLASSES_PER_DOUBLING: usize = 8;
/// A pool keeps at most this share of a device's own memory.
const DEVICE_SHARE: u64 = 8;
/// And this much of each kind that takes the host's memory.
const MAX_HOST_BYTES: usize = 1 << 30;

const KINDS: [MemoryKind; 3] = [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Managed];

#[derive(Default)]
pub struct Pool([Mutex<FreeBlocks>; KINDS.len()]);

#[derive(Default)]
struct FreeBlocks {
    by_capacity: BTreeMap<usize, Vec<Address>>,
    bytes: usize,
}

/// Memory that goes back to its pool when dropped.
pub struct Block {
    device: Arc<Device>,
    kind: MemoryKind,
    address: Address,
    capacity: usize,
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
        let capacity = capacity_for(size);
        let address = device.pool.of(kind).lock().take(capacity)?;
        Some(Self { device: device.clone(), kind, address, capacity })
    }

    #[cold]
    fn allocate(device: &Arc<Device>, kind: MemoryKind, size: usize) -> Result<Self> {
        let capacity = capacity_for(size);
        let address = device.call(|driver| driver.allocate(kind, capacity))?;
        device.map.add_block(address..address + capacity);
        Ok(Self { device: device.clone(), kind, address, capacity })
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
        let mut free = self.device.pool.of(self.kind).lock();
        free.by_capacity.entry(self.capacity).or_default().push(self.address);
        free.bytes += self.capacity;
        if free.bytes > cap(&self.device, self.kind) {
            self.device.note_surplus();
        }
    }
}

impl Pool {
    /// Gives the driver all that is above the cap, or all there is. The largest blocks go first,
    /// which takes the fewest calls.
    pub(super) fn shrink(&self, device: &Device, keeps_some: bool) {
        let Some(driver) = device.opened() else { return };
        for kind in KINDS {
            let limit = if keeps_some { cap(device, kind) } else { 0 };
            let take_surplus = || self.of(kind).lock().take_largest_above(limit);
            while let Some((address, capacity)) = take_surplus() {
                device.map.remove(address);
                // SAFETY: the block is this driver's, and no work uses a pooled block.
                unsafe { driver.free(kind, address, capacity) };
            }
        }
    }

    fn of(&self, kind: MemoryKind) -> &Mutex<FreeBlocks> {
        &self.0[kind as usize]
    }
}

impl FreeBlocks {
    fn take(&mut self, capacity: usize) -> Option<Address> {
        let address = self.by_capacity.get_mut(&capacity)?.pop()?;
        self.bytes -= capacity;
        Some(address)
    }

    fn take_largest_above(&mut self, limit: usize) -> Option<(Address, usize)> {
        while self.bytes > limit {
            let (&capacity, _) = self.by_capacity.last_key_value()?;
            match self.take(capacity) {
                Some(address) => return Some((address, capacity)),
                None => self.by_capacity.remove(&capacity),
            };
        }
        None
    }
}

fn cap(device: &Device, kind: MemoryKind) -> usize {
    match device.is_host_memory(kind) {
        true => MAX_HOST_BYTES,
        false => (device.info.global_memory / DEVICE_SHARE) as usize,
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
