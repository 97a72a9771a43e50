//! An open GPU.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use offload_plugin_sdk::{
    Address, Device, DeviceLimit, ForeignMemory, MemoryKind, Module, Result, Stream, ensure,
};
use parking_lot::Mutex;

use crate::hardware::{self, Hardware};
use crate::hsa::{self, fault};
use crate::image::{self, PRINTF_SYMBOL};
use crate::module::AmdModule;
use crate::print::Printer;
use crate::queue::{AmdStream, Markers, Rings};
use crate::transfer::TransferKernels;

/// What a device's streams share.
pub struct Gpu {
    pub hardware: &'static Hardware,
    // Before the rest, so that the packets finish before what they name is gone.
    pub rings: Rings,
    pub markers: Arc<Markers>,
    pub transfers: TransferKernels,
    pub printer: Arc<Printer>,
}

pub struct AmdDevice {
    hardware: &'static Hardware,
    gpu: Arc<Gpu>,
    /// The GPU's address for the start of each pinned range.
    aliases: Mutex<HashMap<Address, Address>>,
}

impl AmdDevice {
    pub fn open(hardware: &'static Hardware) -> Result<Self> {
        fault::check()?;
        let printer = Arc::new(Printer::default());
        let gpu = Gpu {
            hardware,
            rings: Rings::new(hardware)?,
            markers: Markers::new(hardware, printer.clone()),
            transfers: TransferKernels::load(hardware)?,
            printer,
        };
        Ok(Self { hardware, gpu: Arc::new(gpu), aliases: Mutex::default() })
    }
}

impl Device for AmdDevice {
    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Address> {
        fault::check()?;
        let Hardware { device_pool, pinned_pool, all_agents, peers, .. } = self.hardware;
        let buffer = match kind {
            MemoryKind::Device => device_pool.allocate(size, peers),
            MemoryKind::Pinned | MemoryKind::Managed => pinned_pool.allocate(size, all_agents),
        };
        Ok(buffer?.leak())
    }

    unsafe fn free(&self, _kind: MemoryKind, address: Address, _size: usize) {
        // SAFETY: the caller's promise is the same.
        unsafe { hsa::free(address) }
    }

    fn available_memory(&self) -> Result<u64> {
        Ok(self.hardware.agent.info(hsa::sys::HSA_AMD_AGENT_INFO_MEMORY_AVAIL)?.number())
    }

    fn limit(&self, limit: DeviceLimit) -> Result<usize> {
        ensure!(limit == DeviceLimit::STACK_SIZE, UNSUPPORTED, "an AMD GPU has no {limit:?}");
        Ok(self.hardware.unit.dynamic_stack.bytes() as usize)
    }

    fn set_limit(&self, limit: DeviceLimit, bytes: usize) -> Result<()> {
        self.limit(limit)?;
        self.hardware.unit.dynamic_stack.set(bytes, self.hardware.info.lanes)
    }

    unsafe fn pin(&self, range: Range<Address>) -> Result<Option<Address>> {
        fault::check()?;
        // SAFETY: the caller's promise is the same.
        let alias = unsafe { self.hardware.pinned_pool.lock(range.clone()) }?;
        self.aliases.lock().insert(range.start, alias);
        Ok(Some(alias))
    }

    unsafe fn unpin(&self, range: Range<Address>) {
        let alias = self.aliases.lock().remove(&range.start).expect("the range is pinned");
        // SAFETY: the caller's promise is the same.
        unsafe { hsa::unlock(alias) }
    }

    /// Another library's host memory may be closed to this GPU, so it counts as pageable.
    fn locate(&self, address: Address) -> Option<ForeignMemory> {
        let (range, owner) = hsa::allocation_at(address)?;
        let adapter = hardware::all().ok()?.iter().position(|gpu| gpu.agent == owner)?;
        Some(ForeignMemory { kind: MemoryKind::Device, range, adapter })
    }

    fn load(&self, image: &[u8]) -> Result<Box<dyn Module>> {
        // Loading runs on ROCr's own queues, which a fault may have stopped.
        fault::check()?;
        let (code, _) = image::read(image, &self.hardware.target)?;
        let print_ring =
            if code.defines(PRINTF_SYMBOL) { self.gpu.printer.ring(self.hardware)? } else { 0 };
        Ok(Box::new(AmdModule::load(self.hardware, code, print_ring)?))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(AmdStream::new(self.gpu.clone())))
    }
}
