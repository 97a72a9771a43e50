//! An OpenMP device: its programs, its mapping table and its queues.
//!
//! # Threading
//! `loading` is held while images load, which runs their constructors, and these may call back.
//! The other locks are never held across a program's code, a tool's, or the dynamic loader.

use std::cell::Cell;
use std::ffi::CString;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, ReentrantMutex, RwLock};
use rustc_hash::FxHashMap;

use crate::error::{Result, error};
use crate::frame::Scratch;
use crate::kernel::Kernel;
use crate::mapping::Table;
use crate::observe::tool;
use crate::ol::{self, DeviceInfo, DeviceLimit, PlatformBackend};
use crate::program::Program;
use crate::settings::{report_no_effect, settings};
use crate::{Address, registry};

pub struct Device {
    pub number: usize,
    pub handle: ol::Device,
    pub host: ol::Device,
    pub uid: CString,
    /// What its images are built for, such as sm_90.
    pub target: CString,
    pub is_cpu: bool,
    pub backend: PlatformBackend,
    pub lanes: u32,
    pub compute_units: u32,
    pub reaches_pageable_memory: bool,
    /// It works in the host's memory as fast as in its own, so nothing is copied to map it.
    pub is_zero_copy: bool,
    pub table: Mutex<Table>,
    /// How many jobs their tasks have left unfinished.
    pub unfinished_jobs: AtomicUsize,
    /// How many threads are launching a region.
    pub launches: AtomicUsize,
    pub is_known_to_tool: AtomicBool,
    cuda_context: OnceLock<Address>,
    programs: Mutex<Vec<Arc<Program>>>,
    /// The regions that have run, by their ids.
    kernels: RwLock<FxHashMap<Address, Kernel>>,
    idle_workspaces: Mutex<Vec<Workspace>>,
    /// Whether its holder is loading already.
    loading: ReentrantMutex<Cell<bool>>,
    loaded_generation: AtomicU64,
}

/// What one construct at a time has to itself.
pub struct Workspace {
    pub queue: ol::Queue,
    pub scratch: Scratch,
    _owner: Option<ol::OwnedQueue>,
}

impl Device {
    /// Its number is left to the caller.
    pub fn new(handle: ol::Device) -> Result<Self> {
        let backend = handle.backend()?;
        let reaches_pageable_memory = handle.info(DeviceInfo::PAGEABLE_MEMORY_ACCESS)?;
        let is_apu = backend == PlatformBackend::AMDGPU
            && (handle.info(DeviceInfo::INTEGRATED)? || settings().treats_gpus_as_apus);
        Ok(Self {
            number: 0,
            handle,
            host: ol::Device::host()?,
            uid: handle.info(DeviceInfo::UID)?,
            target: handle.info(DeviceInfo::TARGET)?,
            is_cpu: handle.is_cpu()?,
            backend,
            lanes: handle.info(DeviceInfo::NUM_LANES)?,
            compute_units: handle.info(DeviceInfo::NUM_COMPUTE_UNITS)?,
            reaches_pageable_memory,
            is_zero_copy: is_apu && reaches_pageable_memory,
            table: Mutex::default(),
            unfinished_jobs: AtomicUsize::new(0),
            launches: AtomicUsize::new(0),
            is_known_to_tool: AtomicBool::new(false),
            cuda_context: OnceLock::new(),
            programs: Mutex::default(),
            kernels: RwLock::default(),
            idle_workspaces: Mutex::default(),
            loading: ReentrantMutex::default(),
            loaded_generation: AtomicU64::new(0),
        })
    }

    /// Has the driver make its context. A GPU that refuses, as when another process has it to
    /// itself, matters only if it is used.
    pub fn open(&'static self) {
        if !self.is_cpu {
            let _ = self.handle.info::<Address>(DeviceInfo::NATIVE_CONTEXT);
        }
        tool::initialize(self);
    }

    /// Whether its code uses the host's memory for what is not mapped otherwise.
    #[inline]
    pub fn shares_memory(&self) -> bool {
        self.is_zero_copy || registry::shares_memory()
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

    /// Frees a block of this size, and gives memory back to the driver if the settings ask for that.
    #[inline]
    pub fn free(&self, size: impl FnOnce() -> usize, free: impl FnOnce() -> Result) -> Result {
        let trims = settings().max_pooled_bytes.is_some_and(|limit| size() > limit);
        free()?;
        if trims { Ok(self.handle.trim()?) } else { Ok(()) }
    }

    #[inline]
    pub fn load_images(&'static self) -> Result {
        if self.loaded_generation.load(Ordering::Acquire) == registry::generation() {
            return Ok(());
        }
        tool::initialize(self);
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
        if self.loaded_generation.load(Ordering::Acquire) == 0 {
            self.set_limits()?;
        }
        let generation = registry::generation();
        for library in registry::libraries().into_iter().filter(|it| it.has_symbols()) {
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

    fn set_limits(&self) -> Result {
        // An AMD image brings its own heap.
        let heap_bytes = settings().heap_bytes.filter(|_| self.backend != PlatformBackend::AMDGPU);
        for (name, limit, bytes) in [
            ("STACK_SIZE", DeviceLimit::STACK_SIZE, settings().stack_bytes),
            ("HEAP_SIZE", DeviceLimit::HEAP_SIZE, heap_bytes),
        ] {
            match bytes.map_or(Ok(()), |bytes| self.handle.set_limit(limit, bytes)) {
                Err(error) if error.code == ol::Errc::UNSUPPORTED => self.report_no_effect(name),
                outcome => outcome.map_err(|error| error!("LIBOMPTARGET_{name}: {error}"))?,
            }
        }
        if self.is_cpu && settings().shared_bytes > 0 {
            self.report_no_effect("SHARED_MEMORY_SIZE");
        }
        Ok(())
    }

    pub fn report_no_effect(&self, setting: &str) {
        let target = self.target.to_string_lossy();
        report_no_effect(setting, &format!("on device {}, which is {target}", self.number));
    }

    pub fn unload(&self, library: usize) {
        let is_leaving = |program: &mut Arc<Program>| program.library.id == library;
        let Some(program) = self.programs.lock().extract_if(.., is_leaving).next() else { return };
        self.kernels.write().retain(|_, kernel| kernel.library != library);
        self.table.lock().remove_library(library);
        tool::unloaded(self.number, library);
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
        let (number, target) = (self.number, self.target.to_string_lossy());
        Err(error!("the target region was not compiled for device {number}, which is {target}"))
    }

    /// The CPU device works on the calling thread, where libomp knows the region's context.
    #[inline]
    pub fn take_workspace(&self) -> Result<Workspace> {
        if let Some(idle) = self.idle_workspaces.lock().pop() {
            return Ok(idle);
        }
        let owner = (!self.is_cpu).then(|| self.handle.create_queue()).transpose()?;
        let queue = owner.as_deref().copied().unwrap_or(self.handle.immediate());
        Ok(Workspace { queue, scratch: Scratch::default(), _owner: owner })
    }

    /// Its queue is idle.
    #[inline]
    pub fn return_workspace(&self, workspace: Workspace) {
        self.idle_workspaces.lock().push(workspace);
    }
}
