//! A device's memory: blocks cut into allocations, and the way from an address back to its buffer.
//!
//! The runtime knows host memory by the host's address. Where the device has another for it, an
//! *alias* leads from one to the other.
//!
//! # Threading
//! A heap's lock may be held while taking the map's. Neither is held across a driver call.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use offload_plugin_sdk::{Address, Errc, Result, bail, ensure, error};
use parking_lot::{Mutex, RwLock};
use range_alloc::RangeAllocator;

use crate::block::{self, ALIGNMENT, Block, Location};
use crate::context::Context;

/// Drivers allow as few as 4,096 allocations. What exceeds a quarter of a block gets its own.
const DEVICE_BLOCK: usize = 64 << 20;
const PINNED_BLOCK: usize = 8 << 20;

pub struct Memory {
    device_heap: Heap,
    pinned_heap: Heap,
    /// By the host's address.
    pins: Mutex<BTreeMap<Address, (Address, Block)>>,
    map: RwLock<Map>,
    needs_claims: bool,
    context: Arc<Context>,
}

struct Heap {
    location: Location,
    block_size: usize,
    /// By the address at which the runtime knows them.
    blocks: Mutex<BTreeMap<Address, (Block, RangeAllocator<Address>)>>,
}

/// Ranges by their start, with their end and what their start stands for.
#[derive(Default)]
struct Map {
    buffers: BTreeMap<Address, (Address, Place)>,
    aliases: BTreeMap<Address, (Address, Address)>,
    version: u64,
}

/// A byte as the device names it.
#[derive(Clone, Copy)]
pub struct Place {
    pub buffer: vk::Buffer,
    pub offset: u64,
    /// Where kernels reach it.
    pub address: Address,
}

/// Memory for the plugin's own use. Dropping it never calls the driver.
pub struct Allocation {
    pub address: Address,
    size: usize,
    location: Location,
    memory: Arc<Memory>,
}

impl Memory {
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>> {
        let heap = |location, block_size| Heap { location, block_size, blocks: Mutex::default() };
        Ok(Arc::new(Self {
            device_heap: heap(Location::Device, DEVICE_BLOCK),
            pinned_heap: heap(Location::Pinned, PINNED_BLOCK),
            pins: Mutex::default(),
            map: RwLock::default(),
            needs_claims: !Block::addresses_are_the_hosts(context)?,
            context: context.clone(),
        }))
    }

    fn heap(&self, location: Location) -> &Heap {
        if location == Location::Device { &self.device_heap } else { &self.pinned_heap }
    }

    pub fn allocate(&self, location: Location, size: usize) -> Result<Address> {
        let limit = self.context.physical.info.max_allocation;
        ensure!(
            size as u64 <= limit,
            OUT_OF_RESOURCES,
            "{size} bytes are more than the {limit} that the driver allocates at once"
        );
        let (heap, size) = (self.heap(location), size.next_multiple_of(ALIGNMENT));
        let is_small = size <= heap.block_size / 4;
        if is_small {
            let mut blocks = heap.blocks.lock();
            if let Some(range) =
                blocks.values_mut().find_map(|(_, free)| free.allocate_range(size).ok())
            {
                return Ok(range.start);
            }
        }
        // SAFETY: nothing is imported.
        let create =
            |size| unsafe { Block::new(&self.context, heap.location, size, self.needs_claims) };
        let block = match is_small.then(|| create(heap.block_size)) {
            Some(Err(error)) if error.code() != Errc::OUT_OF_RESOURCES => return Err(error),
            Some(Ok(block)) => block,
            _ => create(block::size_for(size))?,
        };
        let start = block.host_address.unwrap_or(block.device_address);
        // A pointer just past an allocation must not be taken for the start of the next alias.
        let end = start + block.size - usize::from(start != block.device_address);
        let first = start.next_multiple_of(ALIGNMENT);
        // A block of its own is not shared, so that it goes when its allocation does.
        let mut free = RangeAllocator::new(first..if is_small { end } else { first + size });
        let range = free.allocate_range(size).expect("the block was made to hold it");
        self.map.write().insert(start..end, &block, 0, block.host_address);
        heap.blocks.lock().insert(start, (block, free));
        Ok(range.start)
    }

    pub fn free(&self, location: Location, address: Address, size: usize) {
        let mut blocks = self.heap(location).blocks.lock();
        let (_, (_, free)) = blocks.range_mut(..=address).next_back().expect("it was allocated");
        free.free_range(address..address + size.next_multiple_of(ALIGNMENT));
    }

    pub fn allocated_on_device(&self) -> usize {
        let blocks = self.device_heap.blocks.lock();
        blocks.values().map(|(_, free)| free.initial_range().len() - free.total_available()).sum()
    }

    /// Gives empty blocks back to the driver, but for a spare one. That may wait for the device.
    pub fn trim(&self) {
        for heap in [&self.device_heap, &self.pinned_heap] {
            let mut has_spare = false;
            let mut is_surplus = |_: &_, (block, free): &mut (Block, RangeAllocator<_>)| {
                free.is_empty()
                    && (block.size != heap.block_size || std::mem::replace(&mut has_spare, true))
            };
            let surplus: Vec<_> = heap.blocks.lock().extract_if(.., &mut is_surplus).collect();
            for (start, _block) in surplus {
                self.map.write().remove(start, start);
            }
        }
    }

    /// Returns the device's address of the start.
    ///
    /// # Safety
    /// The device can import memory, and the range stays mapped until it is unpinned.
    pub unsafe fn pin(&self, range: Range<Address>) -> Result<Address> {
        let physical = &self.context.physical;
        let offset = range.start % physical.import_alignment;
        let size = (offset + range.len()).checked_next_multiple_of(physical.import_alignment);
        let Some(size) = size.filter(|&size| size as u64 <= physical.info.max_allocation) else {
            bail!(
                OUT_OF_RESOURCES,
                "{} bytes are more than the driver registers at once",
                range.len()
            );
        };
        let location = Location::Imported(range.start - offset);
        // SAFETY: the pages around the range are mapped for as long as it is.
        let block = unsafe { Block::new(&self.context, location, size, self.needs_claims) };
        let block = block.map_err(|error| match error.code() {
            Errc::BACKEND_FAILURE => error!(
                INVALID_ARGUMENT,
                "the driver cannot register the {} bytes at {:#x}: {error}",
                range.len(),
                range.start
            ),
            _ => error,
        })?;
        let start = block.device_address + offset;
        let mut map = self.map.write();
        map.insert(start..start + range.len(), &block, offset, Some(range.start));
        map.version += 1;
        drop(map);
        self.pins.lock().insert(range.start, (start, block));
        Ok(start)
    }

    pub fn unpin(&self, host_address: Address) {
        let pin = self.pins.lock().remove(&host_address);
        if let Some((device_address, _block)) = pin {
            self.map.write().remove(device_address, host_address);
        }
    }

    /// Takes an address that the runtime has from [`Self::allocate`] or [`Self::pin`].
    pub fn place(&self, address: Address) -> Result<Place> {
        match self.map.read().buffers.range(..=address).next_back() {
            Some((start, &(end, place))) if address < end => Ok(place.at(address - start)),
            _ => bail!(INVALID_ARGUMENT, "{address:#x} is not memory of this device"),
        }
    }

    /// The address at which kernels reach what the host has at `address`. Any other is unchanged.
    pub fn device_address(&self, address: Address) -> Address {
        self.map.read().device_address(address)
    }

    /// Changes whenever memory that the host already had gets another place or alias, or loses one.
    pub fn version(&self) -> u64 {
        self.map.read().version
    }

    pub fn has_aliases(&self) -> bool {
        !self.map.read().aliases.is_empty()
    }

    pub fn take(self: &Arc<Self>, location: Location, size: usize) -> Result<Allocation> {
        let address = self.allocate(location, size)?;
        Ok(Allocation { address, size, location, memory: self.clone() })
    }

    /// Pinned memory that holds a copy of `bytes`, which are not empty.
    pub fn stage(self: &Arc<Self>, bytes: &[u8]) -> Result<Allocation> {
        let allocation = self.take(Location::Pinned, bytes.len())?;
        // SAFETY: the allocation is new, mapped and as long as the bytes.
        unsafe {
            (allocation.address as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
        Ok(allocation)
    }
}

impl Map {
    /// `range` starts `offset` bytes into the block.
    fn insert(
        &mut self,
        range: Range<Address>,
        block: &Block,
        offset: usize,
        on_host: Option<Address>,
    ) {
        let on_device = block.device_address + offset;
        if let Some(start) = on_host.filter(|&start| start != on_device) {
            self.aliases.insert(start, (start + range.len(), on_device));
        }
        self.buffers.insert(
            range.start,
            (range.end, Place { buffer: block.buffer, offset: offset as u64, address: on_device }),
        );
    }

    fn device_address(&self, address: Address) -> Address {
        // C lets a pointer stand just past the end, but other memory may start there.
        let is_within = |end| address < end || address == end && !self.buffers.contains_key(&end);
        match self.aliases.range(..=address).next_back() {
            Some((start, &(end, alias))) if is_within(end) => alias + (address - start),
            _ => address,
        }
    }

    fn remove(&mut self, start: Address, on_host: Address) {
        self.buffers.remove(&start);
        self.aliases.remove(&on_host);
        self.version += 1;
    }
}

impl Place {
    pub fn at(self, offset: usize) -> Self {
        Self { offset: self.offset + offset as u64, address: self.address + offset, ..self }
    }
}

impl Allocation {
    pub fn range(&self) -> Range<Address> {
        self.address..self.address + self.size
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.memory.free(self.location, self.address, self.size);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn device_memory_right_behind_an_alias_keeps_its_address() {
        let mut map = Map::default();
        map.aliases.insert(0x1000, (0x2000, 0x8000));
        let translate = |map: &Map| [0xfff, 0x1004, 0x2000, 0x2001].map(|a| map.device_address(a));
        assert_eq!(translate(&map), [0xfff, 0x8004, 0x9000, 0x2001]);
        let place = Place { buffer: vk::Buffer::null(), offset: 0, address: 0x2000 };
        map.buffers.insert(0x2000, (0x3000, place));
        assert_eq!(translate(&map), [0xfff, 0x8004, 0x2000, 0x2001]);
    }
}
