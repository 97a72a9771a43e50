//! Programs, and the kernels and globals that keep them loaded.
//!
//! # Threading
//! The list of globals has a lock, under which the runtime is never called.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Arc;
use std::{fmt, thread};

use bytemuck::Pod;
use offload_abi::{Errc, ProgramHandle, SymbolHandle, SymbolInfo, SymbolKind};
use offload_plugin_sdk::error;
use offload_runtime::{self as runtime, Address};
use parking_lot::Mutex;

use crate::device::number;
use crate::error::{call, require};
use crate::home::Owner;
use crate::{Buffer, Device, Grid, Queue, Result};

/// An image that is loaded on a device. Clones name the same program.
///
/// It stays loaded while a clone, a [`Kernel`], a global or queued work uses it. If it has
/// destructors, the last drop waits for the device's work and runs them, and ignores their failure.
#[derive(Clone)]
pub struct Program(Arc<Loaded>);

struct Loaded {
    handle: ProgramHandle,
    device: Device,
    /// For each global that has been asked for: `None` while a buffer stands for it, and then the
    /// queue that may still have work on it.
    globals: Mutex<HashMap<Address, Option<Queue>>>,
}

/// A function of a [`Program`], for [`Queue::launch`].
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(crate) handle: SymbolHandle,
    program: Program,
}

/// The right to be the one buffer that stands for a global.
pub(crate) struct LentGlobal(Program, Address);

impl Program {
    /// Loads an image, or the member of a container that suits the device best, and runs its
    /// constructors.
    ///
    /// # Safety
    /// The image is trusted like a shared library. Its constructors are sound to run, and so are
    /// its destructors, whatever has been written to its globals by then. No two globals partly
    /// overlap.
    pub unsafe fn load(device: Device, image: &[u8]) -> Result<Self> {
        let handle = call(|| runtime::create_program(device.handle(), image))?;
        Ok(Self(Arc::new(Loaded { handle, device, globals: Mutex::default() })))
    }

    /// The device that it is loaded on.
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// Finds a kernel by its symbol's name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(Kernel { handle: self.symbol(name, SymbolKind::KERNEL)?, program: self.clone() })
    }

    /// Finds a global, as a buffer of `queue` with as many elements as its size makes.
    ///
    /// One buffer at a time stands for a global, so asking again is an error until that is dropped,
    /// along with the graphs that name it.
    pub fn global<T: Pod>(&self, queue: &Queue, name: &str) -> Result<Buffer<T>> {
        let (device, other) = (self.device(), queue.device());
        require!(
            device == other,
            INVALID_DEVICE,
            "the program is on {device:?}, but the queue belongs to {other:?}"
        );
        let symbol = self.symbol(name, SymbolKind::GLOBAL_VARIABLE)?;
        let get = |property| call(|| runtime::get_symbol_info(symbol, property));
        let address: Address = number(get(SymbolInfo::GLOBAL_VARIABLE_ADDRESS)?);
        let bytes: usize = number(get(SymbolInfo::GLOBAL_VARIABLE_SIZE)?);
        let each = size_of::<T>();
        require!(
            bytes.checked_rem(each) == Some(0),
            INVALID_SIZE,
            "the global '{name}' has {bytes} bytes, which elements of {each} do not make up"
        );

        let before = self.0.globals.lock().insert(address, None);
        require!(
            before != Some(None),
            INVALID_ARGUMENT,
            "the global '{name}' has a buffer already, or a graph names its last one"
        );
        let last_queue = before.flatten();
        let owner = Owner::Global(LentGlobal(self.clone(), address));
        let mut buffer =
            Buffer::over(address, bytes / each, last_queue.as_ref().unwrap_or(queue), owner);
        buffer.set_queue(queue)?;
        Ok(buffer)
    }

    fn symbol(&self, name: &str, kind: SymbolKind) -> Result<SymbolHandle> {
        call(|| {
            let terminated = CString::new(name)
                .map_err(|_| error!(INVALID_ARGUMENT, "the name {name:?} has a null character"))?;
            runtime::get_symbol(self.0.handle, &terminated, kind)
        })
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program({:#x}, {:?})", self.0.handle.0, self.device())
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let handle = self.handle;
        let destroy =
            move || runtime::ensure_initialized().and_then(|()| runtime::destroy_program(handle));
        // A host function may not wait for the work that precedes the destructors.
        if destroy().is_err_and(|error| error.code() == Errc::UNSUPPORTED)
            && runtime::in_host_function()
        {
            let _ = offload_plugin_sdk::signals::blocked(|| thread::Builder::new().spawn(destroy));
        }
    }
}

impl LentGlobal {
    pub fn give_back(&self, last_queue: &Queue) {
        self.0.0.globals.lock().insert(self.1, Some(last_queue.clone()));
    }
}

impl Kernel {
    /// The group size that keeps the device fullest, given the dynamic shared memory per group.
    pub fn best_group_size(&self, shared_bytes: usize) -> Result<u32> {
        let device = self.program.device().handle();
        call(|| runtime::calculate_optimal_occupancy(device, self.handle, shared_bytes))
            .map(|size| size as u32)
    }

    /// How many groups with the size and shared memory of `grid`'s a cooperative launch may have.
    pub fn max_cooperative_groups(&self, grid: Grid) -> Result<u32> {
        let (device, sizes) = (self.program.device().handle(), grid.sizes());
        call(|| runtime::get_kernel_max_cooperative_group_count(device, self.handle, &sizes))
    }
}
