//! One allocation of the driver's, with one buffer over all of it.

use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, MemoryPropertyFlags as Flags};
use offload_plugin_sdk::{Address, Result, bail, ensure};

use crate::address_space::Claim;
use crate::context::Context;
use crate::driver::During;

pub const ALIGNMENT: usize = 256;
/// A multiple of every page size.
const GRANULE: usize = 64 << 10;
const HOST_POINTER: vk::ExternalMemoryHandleTypeFlags =
    vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;
const MAPPABLE: Flags =
    Flags::from_raw(Flags::HOST_VISIBLE.as_raw() | Flags::HOST_COHERENT.as_raw());
/// How often a driver is asked for other addresses.
const MAX_ATTEMPTS: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Location {
    Device,
    Pinned,
    /// The process's own memory, at this address.
    Imported(Address),
}

pub struct Block {
    pub buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    pub size: usize,
    pub device_address: Address,
    /// Where the host reaches it, if it does.
    pub host_address: Option<Address>,
    claim: Option<Claim>,
    context: Arc<Context>,
}

/// The size of a block that holds `request` aligned bytes wherever the driver puts it.
pub fn size_for(request: usize) -> usize {
    (request + ALIGNMENT).next_multiple_of(GRANULE)
}

/// The most that can be asked for where blocks have at most this size, with room for the runtime's
/// own rounding.
pub fn largest_request(block_size: u64) -> u64 {
    (block_size >> 21).saturating_sub(1) << 21
}

impl Block {
    /// Whether the driver's addresses are the process's own, and so need no claims.
    pub fn addresses_are_the_hosts(context: &Arc<Context>) -> Result<bool> {
        let mut probe = Self::unclaimed(context, Location::Pinned, GRANULE)?;
        probe.map()?;
        Ok(context.physical.is_software() || probe.host_address == Some(probe.device_address))
    }

    /// # Safety
    /// Imported memory is aligned as the device asks, and stays mapped for the block's life.
    pub unsafe fn new(
        context: &Arc<Context>,
        location: Location,
        size: usize,
        needs_claim: bool,
    ) -> Result<Self> {
        // Blocks at taken addresses are kept for now, so that the driver has to choose others.
        let mut rejected = Vec::new();
        let mut block = Self::unclaimed(context, location, size)?;
        while needs_claim && block.host_address != Some(block.device_address) {
            block.claim = Claim::new(block.range());
            if block.claim.is_some() {
                break;
            }
            let attempt = rejected.len() / 2;
            if attempt == MAX_ATTEMPTS {
                bail!(
                    OUT_OF_RESOURCES,
                    "the driver keeps choosing addresses, such as {:#x}, that the process or another \
                     device uses",
                    block.device_address
                );
            }
            // Ever larger ones get past a wide range in few steps.
            let spacer = size
                .saturating_mul(1 << attempt)
                .min(context.physical.info.max_allocation as usize / 16);
            rejected.extend([
                Some(block),
                Self::unclaimed(context, Location::Device, size_for(spacer)).ok(),
            ]);
            block = Self::unclaimed(context, location, size)?;
        }
        if location == Location::Pinned && !block.map_at_device_address() {
            block.map()?;
        }
        Ok(block)
    }

    fn range(&self) -> Range<Address> {
        self.device_address..self.device_address + self.size
    }

    fn unclaimed(context: &Arc<Context>, location: Location, size: usize) -> Result<Self> {
        use vk::BufferUsageFlags as Usage;
        let imported =
            if let Location::Imported(address) = location { Some(address) } else { None };
        let usage = Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::STORAGE_BUFFER
            | Usage::SHADER_DEVICE_ADDRESS;
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(HOST_POINTER);
        let mut info = vk::BufferCreateInfo::default().size(size as u64).usage(usage);
        if imported.is_some() {
            info = info.push_next(&mut external);
        }
        let mut block = Self {
            // SAFETY: the size is within the device's limit.
            buffer: unsafe { context.create_buffer(&info, None) }.during("vkCreateBuffer")?,
            memory: vk::DeviceMemory::null(),
            size,
            device_address: 0,
            host_address: imported,
            claim: None,
            context: context.clone(),
        };
        // SAFETY: the buffer is the device's.
        let needs = unsafe { context.get_buffer_memory_requirements(block.buffer) };
        let types = needs.memory_type_bits
            & imported.map_or(Ok(u32::MAX), |at| importable_types(context, at))?;
        let mut flags =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let mut import = vk::ImportMemoryHostPointerInfoEXT::default().handle_type(HOST_POINTER);
        let mut info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(memory_type(context, location, types, needs.size)?)
            .push_next(&mut flags);
        if let Some(address) = imported {
            if needs.size > size as u64 {
                bail!(UNSUPPORTED, "the driver cannot register as little as {size} bytes");
            }
            import.p_host_pointer = address as _;
            info = info.push_next(&mut import);
        }
        // SAFETY: the memory is of a type and size that the buffer takes, and both are new.
        unsafe {
            block.memory = context.allocate_memory(&info, None).during("vkAllocateMemory")?;
            context
                .bind_buffer_memory(block.buffer, block.memory, 0)
                .during("vkBindBufferMemory")?;
            let info = vk::BufferDeviceAddressInfo::default().buffer(block.buffer);
            block.device_address = context.get_buffer_device_address(&info) as Address;
        }
        Ok(block)
    }

    fn map(&mut self) -> Result<()> {
        // SAFETY: the memory is host-visible, and not mapped yet.
        let mapped =
            unsafe { self.context.map_memory(self.memory, 0, vk::WHOLE_SIZE, Default::default()) };
        self.host_address = Some(mapped.during("vkMapMemory")? as Address);
        Ok(())
    }

    /// Gives the host the device's own address for the memory, where the driver can.
    fn map_at_device_address(&mut self) -> bool {
        let (range, alignment) = (self.range(), self.context.physical.placement_alignment);
        let (Some(placement), Some(claim)) = (&self.context.placement, &mut self.claim) else {
            return false;
        };
        // SAFETY: the buffer is the device's.
        let allocated = unsafe { self.context.get_buffer_memory_requirements(self.buffer) }.size;
        if !claim.reserves(&range)
            || allocated != self.size as u64
            || !range.start.is_multiple_of(alignment)
            || !range.end.is_multiple_of(alignment)
        {
            return false;
        }
        let mut place = vk::MemoryMapPlacedInfoEXT::default().placed_address(range.start as _);
        let info = vk::MemoryMapInfoKHR::default()
            .flags(vk::MemoryMapFlags::PLACED_EXT)
            .memory(self.memory)
            .size(vk::WHOLE_SIZE)
            .push_next(&mut place);
        let mut mapped = std::ptr::null_mut();
        // SAFETY: the memory is host-visible and not mapped yet, and replaces only the claim's mapping.
        let result =
            unsafe { (placement.fp().map_memory2_khr)(placement.device(), &info, &mut mapped) };
        if result == vk::Result::SUCCESS {
            claim.hand_over();
            self.host_address = Some(mapped as Address);
        }
        self.host_address.is_some()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.context.outwait_if_lost();
        // SAFETY: blocks are dropped only when no work uses them. Freeing memory unmaps it.
        unsafe {
            self.context.destroy_buffer(self.buffer, None);
            self.context.free_memory(self.memory, None);
        }
    }
}

fn importable_types(context: &Context, address: Address) -> Result<u32> {
    let import = context.import.as_ref().expect("only a device that can import is asked to");
    let mut properties = vk::MemoryHostPointerPropertiesEXT::default();
    let query = import.fp().get_memory_host_pointer_properties_ext;
    // SAFETY: the address is aligned and mapped.
    let result = unsafe { query(import.device(), HOST_POINTER, address as _, &mut properties) };
    result.result().during("vkGetMemoryHostPointerPropertiesEXT")?;
    Ok(properties.memory_type_bits)
}

/// Of types with the same wanted properties, Vulkan lists the plainest and fastest first.
fn memory_type(context: &Context, location: Location, allowed: u32, size: u64) -> Result<u32> {
    let memory = &context.physical.memory;
    let choices = match location {
        Location::Device => [Flags::DEVICE_LOCAL, Flags::empty()],
        Location::Pinned | Location::Imported(_) => [MAPPABLE | Flags::HOST_CACHED, MAPPABLE],
    };
    let first_with = |wanted| {
        let mut types = (0..).zip(memory.memory_types_as_slice());
        types.find(|(index, ty)| allowed >> index & 1 == 1 && ty.property_flags.contains(wanted))
    };
    let Some((index, ty)) = choices.into_iter().find_map(first_with) else {
        bail!(UNSUPPORTED, "the device has no coherent type of memory for this");
    };
    // Vulkan forbids even asking for more. The host's heap may be smaller than the device's.
    let heap = memory.memory_heaps[ty.heap_index as usize].size;
    ensure!(size <= heap, OUT_OF_RESOURCES, "{size} bytes exceed the driver's heap of {heap}");
    Ok(index)
}
