//! An open device.

use std::collections::BTreeMap;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use offload_plugin_sdk::{
    Address, Device, Extent, Fill, ForeignMemory, MemoryKind, Module, Region, Result, Space,
    Stream, Timeline, Transfer, bail,
};
use offload_vulkan_image::Data;
use parking_lot::Mutex;

use crate::adapter::Physical;
use crate::block::Location;
use crate::context::Context;
use crate::exit;
use crate::flusher::Flusher;
use crate::memory::{Allocation, Memory};
use crate::module::VulkanModule;
use crate::print::Printer;
use crate::queues::Queues;
use crate::rows::RowKernel;
use crate::stream::VulkanStream;

pub struct VulkanDevice {
    flusher: Flusher,
    rows: Arc<RowKernel>,
    gpu: Arc<Gpu>,
    ordinal: usize,
}

/// What a device's streams and programs share.
pub struct Gpu {
    pub queues: Queues,
    pub printer: Arc<Printer>,
    pub memory: Arc<Memory>,
    /// The end of each loaded program's globals, by their start.
    pub program_data: Mutex<BTreeMap<Address, Address>>,
    pub context: Arc<Context>,
}

impl VulkanDevice {
    pub fn open(physical: Arc<Physical>, ordinal: usize) -> Result<Self> {
        let context = Context::new(physical)?;
        let (queues, memory) = (Queues::new(&context), Memory::new(&context)?);
        let (printer, program_data) = Default::default();
        let gpu = Arc::new(Gpu { queues, printer, memory, program_data, context });
        let flusher = Flusher::start()?;
        exit::watch(&gpu, &flusher.list);
        Ok(Self { flusher, rows: RowKernel::new(&gpu).into(), gpu, ordinal })
    }

    fn stream(&self) -> Result<VulkanStream> {
        VulkanStream::new(&self.gpu, &self.flusher.list, &self.rows)
    }

    /// Allocates a program's globals and gives them their initial values.
    fn place_data(&self, data: &Data) -> Result<Allocation> {
        let memory = &self.gpu.memory;
        let block = memory.take(Location::Device, data.size as usize)?;
        let initial = &data.initial;
        let staged = (!initial.is_empty()).then(|| memory.stage(initial)).transpose()?;
        if let Some(staged) = &staged {
            // SAFETY: the copy is mapped, and nothing else knows of it yet.
            let copy =
                unsafe { slice::from_raw_parts_mut(staged.address as *mut u8, initial.len()) };
            for &offset in &data.relocations {
                let pointer =
                    copy[offset as usize..].first_chunk_mut().expect("the image was checked");
                *pointer = usize::from_le_bytes(*pointer).wrapping_add(block.address).to_le_bytes();
            }
        }
        let region = |address, space| Region { address, pitch: 0, space };
        let row = |width| Extent { width, height: 1 };
        let destination = region(block.address, Space::Device);
        let stream = self.stream()?;
        // SAFETY: both allocations are large enough, and outlive the stream, which waits when dropped.
        unsafe {
            stream.fill(&Fill { destination, extent: row(data.size as usize), pattern: &[0] })?;
            if let Some(staged) = &staged {
                let source = region(staged.address, Space::Pinned);
                stream.copy(&Transfer { destination, source, extent: row(initial.len()) })?;
            }
        }
        stream.mark(false)?.wait()?;
        Ok(block)
    }
}

fn location(kind: MemoryKind) -> Location {
    if kind == MemoryKind::Device { Location::Device } else { Location::Pinned }
}

impl Device for VulkanDevice {
    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Address> {
        let memory = &self.gpu.memory;
        let address = memory.allocate(location(kind), size)?;
        if kind == MemoryKind::Managed && memory.device_address(address) != address {
            memory.free(location(kind), address, size);
            bail!(
                UNSUPPORTED,
                "the device has no managed memory, because its driver cannot give the host and the \
                 device the same addresses; use OL_ALLOC_TYPE_HOST"
            );
        }
        Ok(address)
    }

    unsafe fn free(&self, kind: MemoryKind, address: Address, size: usize) {
        self.gpu.memory.free(location(kind), address, size);
        self.gpu.memory.trim();
    }

    fn available_memory(&self) -> Result<u64> {
        let total = self.gpu.context.physical.info.global_memory;
        Ok(total.saturating_sub(self.gpu.memory.allocated_on_device() as u64))
    }

    unsafe fn pin(&self, range: Range<Address>) -> Result<Option<Address>> {
        if self.gpu.context.import.is_none() {
            return Ok(None);
        }
        // SAFETY: the caller's promise is the same.
        unsafe { self.gpu.memory.pin(range) }.map(Some)
    }

    unsafe fn unpin(&self, range: Range<Address>) {
        self.gpu.memory.unpin(range.start);
    }

    fn locate(&self, address: Address) -> Option<ForeignMemory> {
        let (&start, &end) = self.gpu.program_data.lock().range(..=address).next_back()?;
        let memory =
            ForeignMemory { kind: MemoryKind::Device, range: start..end, adapter: self.ordinal };
        (address < end).then_some(memory)
    }

    fn load(&self, image: &[u8]) -> Result<Box<dyn Module>> {
        let image = self.gpu.context.physical.read_image(image)?;
        let data = (image.data.size > 0).then(|| self.place_data(&image.data)).transpose()?;
        Ok(Box::new(VulkanModule::new(&self.gpu, image, data)?))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(self.stream()?))
    }
}
