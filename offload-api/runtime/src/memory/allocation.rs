//! The user's allocations.
//!
//! # Threading
//! A call holds the allocations that it touches until its work is enqueued. The last holder retires
//! the block, so a free that races with a copy still outlives it.

use std::ops::Range;
use std::sync::Arc;

use offload_plugin_sdk::{Address, Error, MemoryKind, Result, ensure, error, system};

use super::Memory;
use crate::device::map::{Occupant, Owner};
use crate::device::{ALIGNMENT, Block, Device};
use crate::reclaim::{Era, Reclaimer};

struct Allocation {
    /// Present until the allocation is dropped.
    block: Option<Block>,
    era: Era,
    reclaimer: Arc<Reclaimer>,
}

impl Owner for Allocation {
    fn place(&self) -> (&Arc<Device>, MemoryKind) {
        let block = self.block.as_ref().expect("the block is taken only on drop");
        (block.device(), block.kind())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let (device, kind) = self.place();
        let group = (!device.is_host_memory(kind)).then(|| device.peer_group());
        self.reclaimer.retire(self.block.take().map(Block::retired), self.era, group);
    }
}

impl Memory {
    /// `size` is not zero, and `alignment` is a power of two.
    pub fn allocate(
        &self,
        device: &Arc<Device>,
        kind: MemoryKind,
        size: usize,
        alignment: usize,
    ) -> Result<Address> {
        device.ensure_real()?;
        let limit = match kind {
            MemoryKind::Device => device.info.max_allocation as usize,
            MemoryKind::Pinned => system::memory_limit(),
            MemoryKind::Managed => {
                system::memory_limit().saturating_add(device.info.global_memory as usize)
            }
        };
        let padded = size.saturating_add(alignment.saturating_sub(ALIGNMENT));
        ensure!(
            padded <= limit,
            OUT_OF_RESOURCES,
            "cannot allocate {size} bytes, aligned to {alignment}, on {device}: the limit is {limit}"
        );
        let block = self.reclaimer.take(device, kind, padded)?;
        let base = block.address().next_multiple_of(alignment);
        let allocation = Allocation {
            block: Some(block),
            era: self.reclaimer.era(),
            reclaimer: self.reclaimer.clone(),
        };
        device.map.occupy(base..base + size, Arc::new(allocation));
        Ok(base)
    }

    /// The memory is retired when the result is dropped.
    pub fn free(&self, address: Address) -> Result<impl Send + use<>> {
        self.devices.map.vacate(address).ok_or_else(|| self.not_a_base(address))
    }

    /// Reads the live allocation that holds `address`.
    #[inline]
    pub fn read_allocation<R>(
        &self,
        address: Address,
        read: impl FnOnce(&Range<Address>, &dyn Owner) -> R,
    ) -> Option<R> {
        self.devices.map.find(address, |_, occupant| match occupant {
            Occupant::Allocation(range, owner) if range.contains(&address) => {
                Some(read(range, owner.as_ref()))
            }
            _ => None,
        })?
    }

    #[cold]
    fn not_a_base(&self, address: Address) -> Error {
        match self.read_allocation(address, |range, _| range.start) {
            Some(base) => error!(
                INVALID_ARGUMENT,
                "{address:#x} is {} bytes into the allocation at {base:#x}, not its start",
                address - base
            ),
            None => error!(INVALID_ARGUMENT, "{address:#x} is no live allocation"),
        }
    }
}
