//! The user's allocations.
//!
//! # Threading
//! A call holds the allocations that it touches until its work is enqueued. The last holder retires
//! the block, so a free that races with a copy still outlives it.

use std::sync::Arc;

use offload_plugin_sdk::{Address, Error, MemoryKind, Result, ensure, error, system};

use super::Memory;
use crate::device::{ALIGNMENT, Allocation, Block, BlockId, Device};
use crate::profile;
use crate::queue::Queue;
use crate::reclaim::{Era, Reclaimer};

/// Keeps an allocation's block from being retired.
pub struct Hold {
    block: BlockId,
    reclaimer: Arc<Reclaimer>,
}

/// The block of an allocation that has ended. It is retired on drop, unless it has been taken.
pub struct Freed {
    pub block: Option<Block>,
    pub era: Era,
    reclaimer: Arc<Reclaimer>,
}

impl Clone for Hold {
    fn clone(&self) -> Self {
        self.reclaimer.devices.map.record(self.block).hold_again();
        Self { block: self.block, reclaimer: self.reclaimer.clone() }
    }
}

impl Drop for Hold {
    #[inline]
    fn drop(&mut self) {
        if self.reclaimer.devices.map.record(self.block).let_go() {
            drop(Freed::new(&self.reclaimer, self.block));
        }
    }
}

impl Freed {
    /// The caller has the block.
    pub fn new(reclaimer: &Arc<Reclaimer>, block: BlockId) -> Self {
        let record = reclaimer.devices.map.record(block);
        let block = Block::from_id(reclaimer.devices.owner(record.site().device), block);
        Self { block: Some(block), era: Era(record.era()), reclaimer: reclaimer.clone() }
    }

    /// For a block that work uses from now on.
    pub fn when_dropped(reclaimer: &Arc<Reclaimer>, block: Block) -> Self {
        Self { block: Some(block), era: reclaimer.era(), reclaimer: reclaimer.clone() }
    }
}

impl Drop for Freed {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            self.reclaimer.retire_freed(block, self.era);
        }
    }
}

/// Work that goes into a graph runs later, and again.
fn runs_in_order(queue: &Queue) -> bool {
    !queue.is_recording() && !queue.is_captured()
}

impl Memory {
    /// `size` is not zero, and `alignment` is a power of two.
    #[inline]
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
        device.ensure_alive()?;
        // Without a `Block`, whose count of the device all threads would write.
        let block = match device.pool.take(kind, padded) {
            Some(block) => block,
            None => self.reclaimer.take(device, kind, padded)?.into_id(),
        };
        Ok(self.hand_out(block, size, alignment))
    }

    /// The same for use in a queue's order.
    pub fn allocate_in_order(
        &self,
        queue: &Arc<Queue>,
        kind: MemoryKind,
        size: usize,
    ) -> Result<Address> {
        queue.device.ensure_alive()?;
        match runs_in_order(queue)
            .then(|| self.reclaimer.take_in_order(queue, kind, size))
            .flatten()
        {
            Some((block, era)) => {
                profile::note("reused", || true);
                Ok(self.devices.map.occupy(block.into_id(), size, ALIGNMENT, era.0))
            }
            None => self.allocate(&queue.device, kind, size, ALIGNMENT),
        }
    }

    /// All use of the allocation comes before the queue's later work.
    pub fn free_in_order(&self, queue: &Arc<Queue>, address: Address) -> Result<()> {
        let Some(Allocation { block, site, .. }) = self.take_back(address)? else { return Ok(()) };
        let (mut freed, device) = (Freed::new(&self.reclaimer, block), &queue.device);
        let is_reusable =
            site.device == device.handle && !device.pool.is_off && runs_in_order(queue);
        if let Some(block) = freed.block.take_if(|_| is_reusable) {
            self.reclaimer.keep_in_order(queue, block, freed.era);
        }
        Ok(())
    }

    /// Makes an allocation of a block that the caller has, and that is large enough.
    #[inline]
    pub fn hand_out(&self, block: BlockId, size: usize, alignment: usize) -> Address {
        self.devices.map.occupy(block, size, alignment, self.reclaimer.era().0)
    }

    /// Gives what is left to retire. With no work on any queue, that is nothing.
    #[inline]
    pub fn free(&self, address: Address) -> Result<Option<Freed>> {
        let Some(Allocation { block, site, .. }) = self.take_back(address)? else {
            return Ok(None);
        };
        if self.reclaimer.scheduler.busy.count() > 0 {
            return Ok(Some(Freed::new(&self.reclaimer, block)));
        }
        let device = self.devices.owner(site.device);
        device.pool.put_freed(device, block, site);
        Ok(None)
    }

    /// Ends an allocation. If it is returned, the caller has its block. Otherwise that is held, and
    /// the last holder retires it.
    #[inline(always)]
    pub fn take_back(&self, address: Address) -> Result<Option<Allocation>> {
        let map = &self.devices.map;
        if let Some(found) = map.allocation_at(address)
            && found.range.start == address
            && let Some(has_block) = map.record(found.block).vacate(&found)
        {
            return Ok(has_block.then_some(found));
        }
        Err(self.not_a_base(address))
    }

    /// `None` if it has been freed since it was read.
    #[inline]
    pub(super) fn hold(&self, allocation: &Allocation) -> Option<Hold> {
        let is_held = self.devices.map.record(allocation.block).hold(allocation);
        is_held.then(|| Hold { block: allocation.block, reclaimer: self.reclaimer.clone() })
    }

    #[cold]
    fn not_a_base(&self, address: Address) -> Error {
        match self.devices.map.allocation_at(address).map(|it| it.range.start) {
            Some(base) if base != address => error!(
                INVALID_ARGUMENT,
                "{address:#x} is {} bytes into the allocation at {base:#x}, not its start",
                address - base
            ),
            _ => error!(INVALID_ARGUMENT, "{address:#x} is no live allocation"),
        }
    }
}
