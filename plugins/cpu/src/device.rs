//! The open device and its streams, which are synchronous and keep no state of their own.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use offload_plugin_sdk::fork_join::Team;
use offload_plugin_sdk::{
    Address, Device, DeviceInfo, Fill, ForeignMemory, Kernel, Launch, MemoryKind, Module, Result,
    Stream, Transfer,
};

use crate::context::Contexts;
use crate::faults::FaultHandlers;
use crate::memory::{self, Heap};
use crate::module::{CpuModule, ProgramData};
use crate::{launch, openmp, transfer};

pub struct CpuDevice {
    cores: u32,
    heap: Heap,
    program_data: Arc<ProgramData>,
    stream: CpuStream,
    /// Installed with the first program.
    fault_handlers: OnceLock<FaultHandlers>,
}

impl CpuDevice {
    pub fn new(info: &DeviceInfo) -> Self {
        let cores = info.compute_units;
        let team = Arc::new(Team::new("offload-cpu", cores as usize));
        Self {
            cores,
            heap: Heap::new(info.global_memory),
            program_data: Arc::default(),
            stream: CpuStream { team, contexts: Arc::new(Contexts::new(cores as usize)) },
            fault_handlers: OnceLock::new(),
        }
    }
}

impl Device for CpuDevice {
    fn allocate(&self, _kind: MemoryKind, size: usize) -> Result<Address> {
        self.heap.allocate(size)
    }

    unsafe fn free(&self, _kind: MemoryKind, address: Address, size: usize) {
        // SAFETY: the caller's promise is the same.
        unsafe { self.heap.free(address, size) }
    }

    fn available_memory(&self) -> Result<u64> {
        Ok(self.heap.available())
    }

    unsafe fn pin(&self, range: Range<Address>) -> Result<Option<Address>> {
        memory::ensure_mapped(&range).map(|()| Some(range.start))
    }

    fn locate(&self, address: Address) -> Option<ForeignMemory> {
        let range = self.program_data.find(address)?;
        Some(ForeignMemory { kind: MemoryKind::Device, range, adapter: 0 })
    }

    fn load(&self, image: &[u8]) -> Result<Box<dyn Module>> {
        if let Some(image) = openmp::Image::read(image)? {
            return openmp::load(image);
        }
        let module = CpuModule::load(image, self.program_data.clone(), self.cores)?;
        self.fault_handlers.get_or_init(FaultHandlers::install);
        Ok(Box::new(module))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(self.stream.clone()))
    }
}

#[derive(Clone)]
struct CpuStream {
    // The first field, so that the helpers end before their signal stacks do.
    team: Arc<Team>,
    contexts: Arc<Contexts>,
}

impl Stream for CpuStream {
    unsafe fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        if let Some(region) = (kernel as &dyn Any).downcast_ref::<openmp::Region>() {
            // SAFETY: the caller's promise is the same.
            return unsafe { region.run(launch) };
        }
        let kernel = (kernel as &dyn Any).downcast_ref().expect("the kernel is this device's");
        // SAFETY: the caller's promise is the same.
        unsafe { launch::run(&self.team, &self.contexts, kernel, launch) }
    }

    unsafe fn copy(&self, transfer: &Transfer) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { transfer::copy(&self.team, transfer) };
        Ok(())
    }

    unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { transfer::fill(&self.team, fill) }
    }
}
