//! The part of `cuda.h` that the plugin uses, and loading it.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use libloading::Library;
use offload_plugin_sdk::{Address, Result, error};

use crate::status::Status;

const LIBRARY: &str = "libcuda.so.1";

macro_rules! handles {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(pub usize);
    )*};
}
handles!(RawContext, RawModule, RawFunction, RawStream, RawEvent, RawGraph, RawExecutable, RawNode);

pub type RawDevice = c_int;

/// `CUdevice_attribute`
pub mod device_attribute {
    use std::ffi::c_int;
    pub const MAX_THREADS_PER_BLOCK: c_int = 1;
    pub const MAX_BLOCK_DIM: [c_int; 3] = [2, 3, 4];
    pub const MAX_GRID_DIM: [c_int; 3] = [5, 6, 7];
    pub const MAX_SHARED_MEMORY_PER_BLOCK: c_int = 8;
    pub const TOTAL_CONSTANT_MEMORY: c_int = 9;
    pub const WARP_SIZE: c_int = 10;
    pub const MAX_PITCH: c_int = 11;
    pub const MAX_REGISTERS_PER_BLOCK: c_int = 12;
    pub const CLOCK_RATE: c_int = 13;
    pub const MULTIPROCESSOR_COUNT: c_int = 16;
    pub const INTEGRATED: c_int = 18;
    pub const ECC_ENABLED: c_int = 32;
    pub const PCI_BUS_ID: c_int = 33;
    pub const PCI_DEVICE_ID: c_int = 34;
    pub const MEMORY_CLOCK_RATE: c_int = 36;
    pub const GLOBAL_MEMORY_BUS_WIDTH: c_int = 37;
    pub const L2_CACHE_SIZE: c_int = 38;
    pub const MAX_THREADS_PER_MULTIPROCESSOR: c_int = 39;
    pub const ASYNC_ENGINE_COUNT: c_int = 40;
    pub const PCI_DOMAIN_ID: c_int = 50;
    pub const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
    pub const COMPUTE_CAPABILITY_MINOR: c_int = 76;
    pub const MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: c_int = 81;
    pub const MAX_REGISTERS_PER_MULTIPROCESSOR: c_int = 82;
    pub const HOST_NATIVE_ATOMIC_SUPPORTED: c_int = 86;
    pub const PAGEABLE_MEMORY_ACCESS: c_int = 88;
    pub const CONCURRENT_MANAGED_ACCESS: c_int = 89;
    pub const CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM: c_int = 91;
    pub const COOPERATIVE_LAUNCH: c_int = 95;
    pub const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_int = 97;
    pub const MAX_BLOCKS_PER_MULTIPROCESSOR: c_int = 106;
}

/// `CUpointer_attribute`
pub mod pointer_attribute {
    use std::ffi::c_int;
    pub const MEMORY_TYPE: c_int = 2;
    pub const DEVICE_POINTER: c_int = 3;
    pub const IS_MANAGED: c_int = 8;
    pub const DEVICE_ORDINAL: c_int = 9;
    pub const RANGE_START_ADDR: c_int = 11;
    pub const RANGE_SIZE: c_int = 12;
    pub const ACCESS_FLAGS: c_int = 16;
}

pub const FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: c_int = 0;
pub const FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: c_int = 1;
pub const FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: c_int = 3;
pub const FUNC_ATTRIBUTE_NUM_REGS: c_int = 4;
pub const FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
pub const FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET: c_int = 10;
pub const FUNC_ATTRIBUTE_REQUIRED_CLUSTER_SIZE: [c_int; 3] = [11, 12, 13];
pub const FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED: c_int = 14;
pub const LIMIT_STACK_SIZE: c_int = 0;
pub const LIMIT_PRINTF_FIFO_SIZE: c_int = 1;
pub const LIMIT_MALLOC_HEAP_SIZE: c_int = 2;
pub const JIT_ERROR_LOG_BUFFER: c_int = 5;
pub const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_int = 6;
pub const MEMORYTYPE_HOST: c_uint = 1;
pub const MEMORYTYPE_DEVICE: c_uint = 2;
pub const MEMORYTYPE_UNIFIED: c_uint = 4;
/// `PORTABLE | DEVICEMAP`, for allocating and for registering alike.
pub const PINNED_FOR_ALL_DEVICES: c_uint = 1 | 2;
pub const MEMHOSTREGISTER_READ_ONLY: c_uint = 8;
pub const MEM_ATTACH_GLOBAL: c_uint = 1;
pub const DEVICE_CPU: RawDevice = -1;
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const STREAM_WAIT_VALUE_GEQ: c_uint = 0;
pub const STREAM_CAPTURE_MODE_RELAXED: c_int = 2;
pub const STREAM_CAPTURE_STATUS_NONE: c_int = 0;
pub const EVENT_BLOCKING_SYNC: c_uint = 1;
pub const EVENT_DISABLE_TIMING: c_uint = 2;
pub const LAUNCH_PARAM_END: usize = 0;
pub const LAUNCH_PARAM_BUFFER_POINTER: usize = 1;
pub const LAUNCH_PARAM_BUFFER_SIZE: usize = 2;

/// `CUDA_MEMCPY2D`
#[repr(C)]
pub struct Memcpy2D {
    pub source: Memcpy2DSide,
    pub destination: Memcpy2DSide,
    pub width: usize,
    pub height: usize,
}

#[derive(Default)]
#[repr(C)]
pub struct Memcpy2DSide {
    pub x: usize,
    pub y: usize,
    pub memory_type: c_uint,
    pub host: Address,
    pub device: Address,
    pub array: usize,
    pub pitch: usize,
}

/// `CUDA_MEMCPY3D`
#[repr(C)]
pub struct Memcpy3D {
    pub source: Memcpy3DSide,
    pub destination: Memcpy3DSide,
    pub size: [usize; 3],
}

#[derive(Default)]
#[repr(C)]
pub struct Memcpy3DSide {
    pub offset: [usize; 3],
    pub level: usize,
    pub memory_type: c_uint,
    pub host: Address,
    pub device: Address,
    pub array: usize,
    pub reserved: usize,
    pub pitch: usize,
    pub height: usize,
}

/// `CUDA_MEMSET_NODE_PARAMS`
#[repr(C)]
pub struct MemsetNode {
    pub address: Address,
    pub pitch: usize,
    pub value: c_uint,
    pub value_bytes: c_uint,
    /// It counts values.
    pub width: usize,
    pub height: usize,
}

/// `CUDA_KERNEL_NODE_PARAMS_v1`, which is also all that `cuLaunchKernel` takes but the stream.
#[repr(C)]
pub struct KernelNode {
    pub function: RawFunction,
    pub groups: [c_uint; 3],
    pub group_size: [c_uint; 3],
    pub dynamic_shared: c_uint,
    pub pointers: *const Address,
    pub extra: *const usize,
}

/// `CUlaunchConfig`
#[derive(Default)]
#[repr(C)]
pub struct LaunchConfig {
    pub groups: [c_uint; 3],
    pub group_size: [c_uint; 3],
    pub dynamic_shared: c_uint,
    pub stream: RawStream,
    pub attributes: Address,
    pub attribute_count: c_uint,
}

macro_rules! functions {
    (
        required { $(fn $name:ident($($type:ty),*);)* }
        optional { $(fn $optional:ident($($optional_type:ty),*);)* }
    ) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($type),*) -> Status,)*
            $(pub $optional: Option<unsafe extern "C" fn($($optional_type),*) -> Status>,)*
            _library: Library,
        }

        impl Api {
            fn find(library: Library) -> Result<Self> {
                let too_old = |name| error!(UNSUPPORTED, "{LIBRARY} is too old: it lacks {name}");
                // SAFETY: the signatures are those of cuda.h, and the table keeps the library open.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name)).map_err(|_| too_old(stringify!($name)))?,)*
                        $($optional: library.get(stringify!($optional)).ok().map(|found| *found),)*
                        _library: library,
                    })
                }
            }
        }
    };
}

functions! {
    required {
        fn cuInit(c_uint);
        fn cuDriverGetVersion(*mut c_int);
        fn cuGetErrorName(Status, *mut *const c_char);
        fn cuGetErrorString(Status, *mut *const c_char);

        fn cuDeviceGetCount(*mut c_int);
        fn cuDeviceGet(*mut RawDevice, c_int);
        fn cuDeviceGetName(*mut c_char, c_int, RawDevice);
        fn cuDeviceGetUuid_v2(*mut [u8; 16], RawDevice);
        fn cuDeviceGetAttribute(*mut c_int, c_int, RawDevice);
        fn cuDeviceTotalMem_v2(*mut usize, RawDevice);
        fn cuDeviceCanAccessPeer(*mut c_int, RawDevice, RawDevice);

        fn cuDevicePrimaryCtxRetain(*mut RawContext, RawDevice);
        fn cuDevicePrimaryCtxRelease_v2(RawDevice);
        fn cuCtxGetCurrent(*mut RawContext);
        fn cuCtxPushCurrent_v2(RawContext);
        fn cuCtxPopCurrent_v2(*mut RawContext);
        fn cuCtxEnablePeerAccess(RawContext, c_uint);
        fn cuCtxGetLimit(*mut usize, c_int);
        fn cuCtxSetLimit(c_int, usize);
        fn cuThreadExchangeStreamCaptureMode(*mut c_int);

        fn cuMemGetInfo_v2(*mut usize, *mut usize);
        fn cuMemAlloc_v2(*mut Address, usize);
        fn cuMemAllocManaged(*mut Address, usize, c_uint);
        fn cuMemHostAlloc(*mut Address, usize, c_uint);
        fn cuMemFree_v2(Address);
        fn cuMemFreeAsync(Address, RawStream);
        fn cuMemFreeHost(Address);
        fn cuMemHostRegister_v2(Address, usize, c_uint);
        fn cuMemHostUnregister(Address);
        fn cuMemHostGetDevicePointer_v2(*mut Address, Address, c_uint);
        fn cuPointerGetAttributes(c_uint, *const c_int, *const *mut c_void, Address);
        fn cuMemPrefetchAsync(Address, usize, RawDevice, RawStream);

        fn cuMemcpyAsync(Address, Address, usize, RawStream);
        fn cuMemcpyHtoDAsync_v2(Address, Address, usize, RawStream);
        fn cuMemcpyDtoHAsync_v2(Address, Address, usize, RawStream);
        fn cuMemcpy2DAsync_v2(*const Memcpy2D, RawStream);
        fn cuMemsetD8Async(Address, u8, usize, RawStream);
        fn cuMemsetD16Async(Address, u16, usize, RawStream);
        fn cuMemsetD32Async(Address, u32, usize, RawStream);

        fn cuModuleLoadDataEx(*mut RawModule, *const u8, c_uint, *mut c_int, *mut usize);
        fn cuModuleUnload(RawModule);
        fn cuModuleGetFunction(*mut RawFunction, RawModule, *const c_char);
        fn cuModuleGetGlobal_v2(*mut Address, *mut usize, RawModule, *const c_char);
        fn cuFuncGetAttribute(*mut c_int, c_int, RawFunction);
        fn cuFuncSetAttribute(RawFunction, c_int, c_int);
        fn cuOccupancyMaxPotentialBlockSize(*mut c_int, *mut c_int, RawFunction, usize, usize, c_int);
        fn cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, RawFunction, c_int, usize);
        fn cuLaunchKernel(
            RawFunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, RawStream,
            *const Address, *const usize
        );
        fn cuLaunchCooperativeKernel(
            RawFunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, RawStream,
            *const Address
        );

        fn cuGraphCreate(*mut RawGraph, c_uint);
        fn cuGraphDestroy(RawGraph);
        fn cuGraphAddKernelNode(*mut RawNode, RawGraph, *const RawNode, usize, *const KernelNode);
        fn cuGraphAddMemcpyNode(*mut RawNode, RawGraph, *const RawNode, usize, *const Memcpy3D, RawContext);
        fn cuGraphAddMemsetNode(*mut RawNode, RawGraph, *const RawNode, usize, *const MemsetNode, RawContext);
        fn cuGraphInstantiateWithFlags(*mut RawExecutable, RawGraph, u64);
        fn cuGraphExecDestroy(RawExecutable);
        fn cuGraphExecKernelNodeSetParams(RawExecutable, RawNode, *const KernelNode);
        fn cuGraphLaunch(RawExecutable, RawStream);

        fn cuStreamCreate(*mut RawStream, c_uint);
        fn cuStreamDestroy_v2(RawStream);
        fn cuStreamIsCapturing(RawStream, *mut c_int);
        fn cuStreamQuery(RawStream);
        fn cuStreamSynchronize(RawStream);
        fn cuStreamWaitEvent(RawStream, RawEvent, c_uint);
        fn cuStreamWaitValue32_v2(RawStream, Address, u32, c_uint);
        fn cuEventCreate(*mut RawEvent, c_uint);
        fn cuEventDestroy_v2(RawEvent);
        fn cuEventRecord(RawEvent, RawStream);
        fn cuEventQuery(RawEvent);
        fn cuEventSynchronize(RawEvent);
        fn cuEventElapsedTime(*mut f32, RawEvent, RawEvent);
    }
    optional {
        fn cuFuncGetParamInfo(RawFunction, usize, *mut usize, *mut usize);
        fn cuOccupancyMaxActiveClusters(*mut c_int, RawFunction, *const LaunchConfig);
    }
}

/// Never unloaded, since the driver leaves threads and exit handlers behind.
static API: OnceLock<Result<Api>> = OnceLock::new();

pub fn load() -> Result<()> {
    let open = || {
        // SAFETY: the driver's initialisers are as trusted as the driver.
        let library = unsafe { Library::new(LIBRARY) }.map_err(|error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            error!(NOT_FOUND, "no NVIDIA driver: {cause}")
        })?;
        Api::find(library)
    };
    API.get_or_init(open).as_ref().map(drop).map_err(Clone::clone)
}

#[inline]
pub fn api() -> &'static Api {
    API.get().and_then(|api| api.as_ref().ok()).expect("discovery loaded the driver")
}

/// Calls the driver, and gives a `Result<(), Failure>`.
macro_rules! cuda {
    ($function:ident($($argument:expr),* $(,)?)) => {
        ($crate::sys::api().$function)($($argument),*).check(stringify!($function))
    };
}

/// Calls a function whose first parameter is its output, and gives that.
macro_rules! cuda_output {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut output = Default::default();
        $crate::sys::cuda!($function(&raw mut output, $($argument),*)).map(|()| output)
    }};
}

pub(crate) use {cuda, cuda_output};
