//! An open GPU: its memory, and the making of modules and streams.

use std::ffi::{c_int, c_uint, c_void};
use std::ops::Range;
use std::sync::Arc;

use offload_plugin_sdk::{
    Address, Device, DeviceLimit, ForeignMemory, MemoryKind, Module, Result, Stream, error, signals,
};

use crate::adapter::Hardware;
use crate::context::Context;
use crate::helper::Helpers;
use crate::module::CudaModule;
use crate::quiet::Fences;
use crate::sanitizer;
use crate::status::Status;
use crate::stream::CudaStream;
use crate::sys::{self, cuda, cuda_output, pointer_attribute};

pub struct CudaDevice {
    helpers: Arc<Helpers>,
    fences: Fences,
    context: Arc<Context>,
}

impl CudaDevice {
    pub fn open(hardware: Hardware) -> Result<Self> {
        let context = Context::retain(hardware)?;
        let helpers = Arc::new(Helpers::load(&context)?);
        Ok(Self { fences: Fences::new(&context, helpers.note.is_loaded())?, helpers, context })
    }

    /// Both sides may touch managed memory at any time. Where the driver's own does not allow that,
    /// pinned memory does.
    fn backing(&self, kind: MemoryKind) -> MemoryKind {
        match kind {
            MemoryKind::Managed if !self.context.hardware.shares_managed_memory => {
                MemoryKind::Pinned
            }
            kind => kind,
        }
    }
}

fn driver_limit(limit: DeviceLimit) -> Result<c_int> {
    match limit {
        DeviceLimit::STACK_SIZE => Ok(sys::LIMIT_STACK_SIZE),
        DeviceLimit::PRINTF_BUFFER_SIZE => Ok(sys::LIMIT_PRINTF_FIFO_SIZE),
        DeviceLimit::HEAP_SIZE => Ok(sys::LIMIT_MALLOC_HEAP_SIZE),
        _ => Err(error!(UNSUPPORTED, "the device has no {limit:?}")),
    }
}

impl Device for CudaDevice {
    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Address> {
        let _current = self.context.enter()?;
        // SAFETY: the context is current.
        let allocated = unsafe {
            match self.backing(kind) {
                MemoryKind::Device => cuda_output!(cuMemAlloc_v2(size)),
                MemoryKind::Pinned => {
                    cuda_output!(cuMemHostAlloc(size, sys::PINNED_FOR_ALL_DEVICES))
                }
                MemoryKind::Managed => {
                    // The first one may start a thread.
                    signals::blocked(|| {
                        cuda_output!(cuMemAllocManaged(size, sys::MEM_ATTACH_GLOBAL))
                    })
                }
            }
        };
        allocated.map_err(|failure| failure.doing(format_args!("allocate {size} bytes")))
    }

    unsafe fn free(&self, kind: MemoryKind, address: Address, _size: usize) {
        // SAFETY: the caller's promise is the driver's.
        self.context.release(|| unsafe {
            match self.backing(kind) {
                MemoryKind::Pinned => cuda!(cuMemFreeHost(address)),
                MemoryKind::Device | MemoryKind::Managed => cuda!(cuMemFree_v2(address)),
            }
        });
    }

    fn available_memory(&self) -> Result<u64> {
        let (_current, mut total) = (self.context.enter()?, 0);
        // SAFETY: the context is current.
        let free: usize = unsafe { cuda_output!(cuMemGetInfo_v2(&mut total)) }?;
        Ok(free as u64)
    }

    fn limit(&self, limit: DeviceLimit) -> Result<usize> {
        let current = self.context.enter()?;
        if limit == DeviceLimit::PRINTF_BUFFER_SIZE {
            self.context.settle_print_bytes(&current)?;
        }
        // SAFETY: the context is current.
        Ok(unsafe { cuda_output!(cuCtxGetLimit(driver_limit(limit)?)) }?)
    }

    fn set_limit(&self, limit: DeviceLimit, bytes: usize) -> Result<()> {
        let (_current, which) = (self.context.enter()?, driver_limit(limit)?);
        let set = || -> Result<()> {
            // SAFETY: the context is current.
            let outcome = unsafe { cuda!(cuCtxSetLimit(which, bytes)) };
            outcome.map_err(|failure| failure.doing(format_args!("set {limit:?} to {bytes}")))
        };
        match limit {
            DeviceLimit::PRINTF_BUFFER_SIZE => self.context.choose_print_bytes(set),
            _ => set(),
        }
    }

    unsafe fn pin(&self, range: Range<Address>) -> Result<Option<Address>> {
        let _current = self.context.enter()?;
        let (start, size) = (range.start, range.len());
        // SAFETY: the context is current, and the caller keeps the range mapped.
        let register = |flags| unsafe {
            cuda!(cuMemHostRegister_v2(start, size, sys::PINNED_FOR_ALL_DEVICES | flags))
        };
        let is_read_only = sanitizer::is_attached() && sanitizer::is_partly_read_only(&range);
        let flags = if is_read_only { sys::MEMHOSTREGISTER_READ_ONLY } else { 0 };
        register(flags).or_else(|failure| match failure.status {
            Status::INVALID_VALUE => register(sys::MEMHOSTREGISTER_READ_ONLY).map_err(|_| {
                error!(
                    INVALID_ARGUMENT,
                    "the {size} bytes at {start:#x} are not all mapped: {failure}"
                )
            }),
            _ => Err(failure.doing(format_args!("pin {size} bytes at {start:#x}"))),
        })?;
        // SAFETY: the range has just been registered, and nothing uses it yet.
        unsafe {
            Ok(cuda_output!(cuMemHostGetDevicePointer_v2(start, 0))
                .map(Some)
                .inspect_err(|_| self.unpin(range))?)
        }
    }

    unsafe fn unpin(&self, range: Range<Address>) {
        // SAFETY: the caller's promise is the driver's.
        self.context.release(|| unsafe { cuda!(cuMemHostUnregister(range.start)) });
    }

    fn locate(&self, address: Address) -> Option<ForeignMemory> {
        let (mut memory_type, mut is_managed, mut ordinal): (c_uint, c_uint, c_int) = (0, 0, 0);
        let (mut start, mut size): (Address, usize) = (0, 0);
        let attributes: [(c_int, *mut c_void); 5] = [
            (pointer_attribute::MEMORY_TYPE, (&raw mut memory_type).cast()),
            (pointer_attribute::IS_MANAGED, (&raw mut is_managed).cast()),
            (pointer_attribute::DEVICE_ORDINAL, (&raw mut ordinal).cast()),
            (pointer_attribute::RANGE_START_ADDR, (&raw mut start).cast()),
            (pointer_attribute::RANGE_SIZE, (&raw mut size).cast()),
        ];
        let (names, values) = (attributes.map(|it| it.0), attributes.map(|it| it.1));
        // SAFETY: each output has its attribute's type. The call needs no context.
        let get = |count| unsafe {
            cuda!(cuPointerGetAttributes(count, names.as_ptr(), values.as_ptr(), address))
        };
        // Most pointers are pageable, which the first attribute tells in half the time.
        get(1).ok().filter(|()| memory_type != 0)?;
        get(5).ok()?;
        let kind = match memory_type {
            _ if is_managed != 0 && self.context.hardware.shares_managed_memory => {
                MemoryKind::Managed
            }
            // The runtime must not touch it, since a kernel may be running.
            _ if is_managed != 0 => MemoryKind::Device,
            sys::MEMORYTYPE_DEVICE => MemoryKind::Device,
            sys::MEMORYTYPE_HOST => MemoryKind::Pinned,
            _ => return None,
        };
        let adapter = ordinal.try_into().unwrap_or(self.context.hardware.device as usize);
        Some(ForeignMemory { kind, range: start..start + size, adapter })
    }

    fn load(&self, image: &[u8]) -> Result<Box<dyn Module>> {
        Ok(Box::new(CudaModule::load(&self.context, image)?))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(CudaStream::create(&self.context, &self.helpers)?))
    }

    fn wait_for_all_streams(&self) -> Result<()> {
        self.fences.force()
    }

    fn await_quiet(&self) -> Result<bool> {
        self.fences.await_quiet()
    }

    fn renew_quiet_waits(&self) {
        // Whatever has failed here will fail the next call that needs it.
        let _ = self.fences.restock();
    }

    unsafe fn free_at_once(&self, address: Address) -> bool {
        // SAFETY: the caller's promise is the same.
        !sanitizer::is_attached() && unsafe { self.context.free_now(address) }.is_ok()
    }

    fn native_context(&self) -> Option<usize> {
        Some(self.context.raw.0)
    }
}
