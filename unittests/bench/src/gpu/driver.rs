//! The bare CUDA driver, used as a careful programmer would: the context stays current, and streams
//! do not block.

use std::ffi::{CStr, CString, c_char, c_int, c_uint};
use std::ptr::null;

use anyhow::{Result, ensure};
use libloading::Library;
use offload_abi::AllocType;

use super::backend::{Backend, Handle, HostFunction, Rectangle};
use super::bursts::Bursts;
use crate::client::Address;

macro_rules! functions {
    ($($name:ident($($type:ty),*);)*) => {
        #[allow(non_snake_case)]
        struct Functions {
            $($name: unsafe extern "C" fn($($type),*) -> c_int,)*
            _library: Library,
        }

        fn load() -> Result<Functions> {
            // SAFETY: the signatures are those of cuda.h.
            unsafe {
                let library = Library::new("libcuda.so.1")?;
                Ok(Functions { $($name: *library.get(stringify!($name))?,)* _library: library })
            }
        }
    };
}

functions! {
    cuInit(c_uint);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuDevicePrimaryCtxRelease_v2(c_int);
    cuCtxSetCurrent(Handle);
    cuLinkCreate_v2(c_uint, usize, usize, *mut Handle);
    cuLinkAddData_v2(Handle, c_int, *const c_char, usize, usize, c_uint, usize, usize);
    cuLinkComplete(Handle, *mut *const u8, *mut usize);
    cuLinkDestroy(Handle);
    cuMemAlloc_v2(*mut Address, usize);
    cuMemAllocHost_v2(*mut Address, usize);
    cuMemFree_v2(Address);
    cuMemFreeHost(Address);
    cuMemAllocAsync(*mut Address, usize, Handle);
    cuMemFreeAsync(Address, Handle);
    cuMemGetAddressRange_v2(*mut Address, usize, Address);
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamDestroy_v2(Handle);
    cuStreamSynchronize(Handle);
    cuStreamBeginCapture_v2(Handle, c_int);
    cuStreamEndCapture(Handle, *mut Handle);
    cuGraphInstantiateWithFlags(*mut Handle, Handle, u64);
    cuGraphLaunch(Handle, Handle);
    cuGraphDestroy(Handle);
    cuGraphExecDestroy(Handle);
    cuEventCreate(*mut Handle, c_uint);
    cuEventRecord(Handle, Handle);
    cuEventSynchronize(Handle);
    cuEventDestroy_v2(Handle);
    cuLaunchHostFunc(Handle, HostFunction, Address);
    cuModuleLoadData(*mut Handle, *const u8);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *const *const u64, *const usize);
    cuMemcpyHtoDAsync_v2(Address, Address, usize, Handle);
    cuMemcpyDtoHAsync_v2(Address, Address, usize, Handle);
    cuMemcpy2DAsync_v2(*const [usize; 16], Handle);
    cuMemsetD32Async(Address, u32, usize, Handle);
    cuMemsetD2D16Async(Address, usize, u16, usize, usize, Handle);
}

macro_rules! cu {
    ($driver:expr, $function:ident($($argument:expr),*)) => {{
        // SAFETY: the table is trusted to give right addresses and arguments.
        let status = unsafe { ($driver.functions.$function)($($argument),*) };
        check(stringify!($function), status)
    }};
    ($driver:expr, output of $function:ident($($argument:expr),*)) => {{
        let mut output = 0;
        cu!($driver, $function(&mut output $(, $argument)*)).map(|()| output)
    }};
}

const JIT_INPUT_PTX: c_int = 1;
const STREAM_NON_BLOCKING: c_uint = 1;
const STREAM_CAPTURE_MODE_GLOBAL: c_int = 0;
const EVENT_DISABLE_TIMING: c_uint = 2;
const MEMORYTYPE_DEVICE: usize = 2;

pub struct Driver {
    functions: Functions,
    context: Handle,
}

#[inline]
fn check(function: &str, status: c_int) -> Result<()> {
    ensure!(status == 0, "{function} gave {status}");
    Ok(())
}

impl Driver {
    pub fn open() -> Result<Self> {
        let mut driver = Self { functions: load()?, context: 0 };
        cu!(driver, cuInit(0))?;
        driver.context = cu!(driver, output of cuDevicePrimaryCtxRetain(0))?;
        driver.bind().map(|()| driver)
    }

    /// Compiles PTX to a cubin, so that no toolkit is needed.
    pub fn assemble(&self, ptx: &str) -> Result<Vec<u8>> {
        let (text, mut link) = (CString::new(ptx)?, 0);
        let (mut cubin, mut size) = (null(), 0);
        cu!(self, cuLinkCreate_v2(0, 0, 0, &mut link))?;
        cu!(self, cuLinkAddData_v2(link, JIT_INPUT_PTX, text.as_ptr(), ptx.len() + 1, 0, 0, 0, 0))?;
        cu!(self, cuLinkComplete(link, &mut cubin, &mut size))?;
        // SAFETY: the cubin lives as long as the link.
        let cubin = unsafe { std::slice::from_raw_parts(cubin, size) }.to_vec();
        cu!(self, cuLinkDestroy(link)).map(|()| cubin)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        if self.context != 0 {
            let _ = cu!(self, cuDevicePrimaryCtxRelease_v2(0));
        }
    }
}

impl Backend for Driver {
    fn bind(&self) -> Result<()> {
        cu!(self, cuCtxSetCurrent(self.context))
    }

    fn alloc(&self, kind: AllocType, size: usize) -> Result<Address> {
        match kind {
            AllocType::HOST => cu!(self, output of cuMemAllocHost_v2(size)),
            _ => cu!(self, output of cuMemAlloc_v2(size)),
        }
    }

    fn free(&self, kind: AllocType, address: Address) -> Result<()> {
        match kind {
            AllocType::HOST => cu!(self, cuMemFreeHost(address)),
            _ => cu!(self, cuMemFree_v2(address)),
        }
    }

    fn base_of(&self, address: Address) -> Result<Address> {
        cu!(self, output of cuMemGetAddressRange_v2(0, address))
    }

    fn create_queue(&self) -> Result<Handle> {
        cu!(self, output of cuStreamCreate(STREAM_NON_BLOCKING))
    }

    fn destroy_queue(&self, queue: Handle) -> Result<()> {
        cu!(self, cuStreamDestroy_v2(queue))
    }

    fn sync(&self, queue: Handle) -> Result<()> {
        cu!(self, cuStreamSynchronize(queue))
    }

    fn cycle_event(&self, queue: Handle) -> Result<()> {
        let event = self.create_event(queue)?;
        cu!(self, cuEventSynchronize(event)).and_then(|()| self.destroy_event(event))
    }

    fn call(&self, queue: Handle, function: HostFunction, data: Address) -> Result<()> {
        cu!(self, cuLaunchHostFunc(queue, function, data))
    }

    fn load(&self, image: &[u8]) -> Result<Handle> {
        cu!(self, output of cuModuleLoadData(image.as_ptr()))
    }

    fn unload(&self, program: Handle) -> Result<()> {
        cu!(self, cuModuleUnload(program))
    }

    fn kernel(&self, program: Handle, name: &CStr) -> Result<Handle> {
        cu!(self, output of cuModuleGetFunction(program, name.as_ptr()))
    }

    fn launch<const N: usize>(
        &self,
        queue: Handle,
        kernel: Handle,
        arguments: &[u64; N],
    ) -> Result<()> {
        let pointers = arguments.each_ref().map(|argument| &raw const *argument);
        let pointers = if N == 0 { null() } else { pointers.as_ptr() };
        cu!(self, cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, queue, pointers, null()))
    }

    fn upload(&self, queue: Handle, to: Address, from: Address, size: usize) -> Result<()> {
        cu!(self, cuMemcpyHtoDAsync_v2(to, from, size, queue))
    }

    fn download(&self, queue: Handle, to: Address, from: Address, size: usize) -> Result<()> {
        cu!(self, cuMemcpyDtoHAsync_v2(to, from, size, queue))
    }

    fn fill(&self, queue: Handle, to: Address, pattern: &[u8], size: usize) -> Result<bool> {
        let Ok(word) = pattern.try_into() else { return Ok(false) };
        cu!(self, cuMemsetD32Async(to, u32::from_ne_bytes(word), size / 4, queue)).map(|()| true)
    }

    fn fill_2d(
        &self,
        queue: Handle,
        to: Address,
        pattern: [u8; 2],
        shape: Rectangle,
    ) -> Result<bool> {
        let (Rectangle { pitch, width, height }, value) = (shape, u16::from_ne_bytes(pattern));
        cu!(self, cuMemsetD2D16Async(to, pitch, value, width / 2, height, queue)).map(|()| true)
    }

    fn copy_2d(&self, queue: Handle, to: Address, from: Address, shape: Rectangle) -> Result<bool> {
        // CUDA_MEMCPY2D: x, y, type, host, device, array and pitch of each side, then the extent.
        let [source, destination] =
            [from, to].map(|at| [0, 0, MEMORYTYPE_DEVICE, 0, at, 0, shape.pitch]);
        let mut words = source.into_iter().chain(destination).chain([shape.width, shape.height]);
        let copy = std::array::from_fn(|_| words.next().unwrap_or_default());
        cu!(self, cuMemcpy2DAsync_v2(&copy, queue)).map(|()| true)
    }
}

impl Bursts for Driver {
    fn create_batching_queue(&self) -> Result<Handle> {
        self.create_queue()
    }

    fn create_event(&self, queue: Handle) -> Result<Handle> {
        let event = cu!(self, output of cuEventCreate(EVENT_DISABLE_TIMING))?;
        cu!(self, cuEventRecord(event, queue)).map(|()| event)
    }

    fn destroy_event(&self, event: Handle) -> Result<()> {
        cu!(self, cuEventDestroy_v2(event))
    }

    fn alloc_in_order(&self, queue: Handle, size: usize) -> Result<Address> {
        cu!(self, output of cuMemAllocAsync(size, queue))
    }

    fn free_in_order(&self, queue: Handle, address: Address) -> Result<()> {
        cu!(self, cuMemFreeAsync(address, queue))
    }

    fn record(&self, queue: Handle, work: impl FnOnce() -> Result<()>) -> Result<Handle> {
        let mut graph = 0;
        cu!(self, cuStreamBeginCapture_v2(queue, STREAM_CAPTURE_MODE_GLOBAL))?;
        work().and_then(|()| cu!(self, cuStreamEndCapture(queue, &mut graph)))?;
        let executable = cu!(self, output of cuGraphInstantiateWithFlags(graph, 0))?;
        cu!(self, cuGraphDestroy(graph)).map(|()| executable)
    }

    fn replay(&self, queue: Handle, graph: Handle) -> Result<()> {
        cu!(self, cuGraphLaunch(graph, queue))
    }

    fn destroy_graph(&self, graph: Handle) -> Result<()> {
        cu!(self, cuGraphExecDestroy(graph))
    }
}
