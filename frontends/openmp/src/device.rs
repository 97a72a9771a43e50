//! An OpenMP device: its programs, its mapping table and its queues.
//!
//! # Threading
//! `loading` is held while images load, which runs their constructors, and these may call back.
//! The other locks are never held across a program's code or the dynamic loader.

use std::cell::Cell;
use std::ffi::CString;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, ReentrantMutex, RwLock};
use rustc_hash::FxHashMap;

use crate::error::{Result, error};
use crate::kernel::Kernel;
use crate::mapping::Table;
use crate::ol::{self, DeviceInfo, PlatformBackend};
use crate::program::Program;
use crate::{Address, registry};

pub struct Device {
    pub number: usize,
    pub handle: ol::Device,
    pub host: ol::Device,
    pub uid: CString,
    pub is_cpu: bool,
    pub backend: PlatformBackend,
    pub lanes: u32,
    pub compute_units: u32,
    pub table: Mutex<Table>,
    cuda_context: OnceLock<Address>,
    programs: Mutex<Vec<Arc<Program>>>,
    /// The regions that have run, by their ids.
    kernels: RwLock<FxHashMap<Address, Kernel>>,
    idle_queues: Mutex<Vec<ol::OwnedQueue>>,
    /// Whether its holder is loading already.
    loading: ReentrantMutex<Cell<bool>>,
    loaded_generation: AtomicU64,
}

impl Device {
    pub fn new(number: usize, handle: ol::Device) -> Result<Self> {
        Ok(Self {
            number,
            handle,
            host: ol::Device::host()?,
            uid: handle.info(DeviceInfo::UID)?,
            is_cpu: handle.is_cpu()?,
            backend: handle.backend()?,
            lanes: handle.info(DeviceInfo::NUM_LANES)?,
            compute_units: handle.info(DeviceInfo::NUM_COMPUTE_UNITS)?,
            table: Mutex::default(),
            cuda_context: OnceLock::new(),
            programs: Mutex::default(),
            kernels: RwLock::default(),
            idle_queues: Mutex::default(),
            loading: ReentrantMutex::default(),
            loaded_generation: AtomicU64::new(0),
        })
    }

    /// Whose memory a device pointer from the program is. Code on the CPU device can use, and hand
    /// out, any of the host's.
    pub fn pointer_owner(&self) -> ol::Device {
        if self.is_cpu { self.host } else { self.handle }
    }

    /// Leaves a CUDA device's context current on this thread, as LLVM does and CUDA-aware MPI needs.
    #[inline]
    pub fn make_current(&self) -> Result {
        if self.backend != PlatformBackend::CUDA {
            return Ok(());
        }
        let context = match self.cuda_context.get() {
            Some(&context) => context,
            None => self.handle.info(DeviceInfo::NATIVE_CONTEXT)?,
        };
        // SAFETY: it is the device's primary context.
        unsafe { offload_cuda_driver::make_current(*self.cuda_context.get_or_init(|| context)) };
        Ok(())
    }

    #[inline]
    pub fn load_images(&self) -> Result {
        if self.loaded_generation.load(Ordering::Acquire) == registry::generation() {
            return Ok(());
        }
        let is_loading = self.loading.lock();
        if is_loading.replace(true) {
            return Ok(());
        }
        let outcome = self.load_new_images();
        is_loading.set(false);
        outcome.map_err(|error| error.within(format!("cannot load on device {}", self.number)))
    }

    #[cold]
    fn load_new_images(&self) -> Result {
        let generation = registry::generation();
        for library in registry::libraries() {
            let is_loaded =
                self.programs.lock().iter().any(|loaded| loaded.library.id == library.id);
            if !is_loaded && let Some(program) = Program::load(self, library.clone())? {
                self.programs.lock().push(Arc::new(program));
                if !library.is_registered() {
                    self.unload(library.id);
                }
            }
        }
        self.loaded_generation.store(generation, Ordering::Release);
        Ok(())
    }

    pub fn unload(&self, library: usize) {
        let is_leaving = |program: &mut Arc<Program>| program.library.id == library;
        let Some(program) = self.programs.lock().extract_if(.., is_leaving).next() else { return };
        self.kernels.write().retain(|_, kernel| kernel.library != library);
        self.table.lock().remove_library(library);
        drop(program);
    }

    #[inline]
    pub fn kernel(&self, region: Address) -> Result<Kernel> {
        let known = self.kernels.read().get(&region).copied();
        known.map_or_else(|| self.find_kernel(region), Ok)
    }

    #[cold]
    fn find_kernel(&self, region: Address) -> Result<Kernel> {
        let programs = self.programs.lock().clone();
        for program in programs {
            if let Some(symbol) =
                program.library.regions.iter().find(|symbol| symbol.host == region)
            {
                let kernel = Kernel::find(self, &program, &symbol.name)?;
                self.kernels.write().insert(region, kernel);
                return Ok(kernel);
            }
        }
        let target: String = self.handle.info(DeviceInfo::TARGET)?;
        let number = self.number;
        Err(error!("the target region was not compiled for device {number}, which is {target}"))
    }

    /// Lends a queue that nobody else uses. `work` leaves it idle if it succeeds.
    ///
    /// The CPU device works on the calling thread, where libomp knows the region's context.
    #[inline]
    pub fn with_queue<T>(&self, work: impl FnOnce(ol::Queue) -> Result<T>) -> Result<T> {
        if self.is_cpu {
            return work(self.handle.immediate());
        }
        let idle = self.idle_queues.lock().pop();
        let queue = idle.map_or_else(|| self.handle.create_queue(), Ok)?;
        work(*queue).inspect(|_| self.idle_queues.lock().push(queue))
    }
}
