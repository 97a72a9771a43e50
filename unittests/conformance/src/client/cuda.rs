//! The CUDA driver itself, as another library in the process would use it.

use std::sync::OnceLock;

use bytemuck::Pod;
use offload_abi::QueueInfo;

use super::{Memory, Queue, info, needs_additions, pause};
use crate::harness::rig;

pub fn driver() -> &'static libloading::Library {
    static DRIVER: OnceLock<libloading::Library> = OnceLock::new();
    // SAFETY: the library under test has loaded it already.
    DRIVER.get_or_init(|| unsafe { libloading::Library::new("libcuda.so.1") }.unwrap())
}

/// Calls a driver function that has to succeed. Each argument's type is the parameter's.
macro_rules! cu {
    ($function:ident($($argument:expr => $type:ty),*)) => {{
        // SAFETY: the types are those of cuda.h.
        let result = unsafe {
            let function = $crate::client::cuda::driver()
                .get::<unsafe extern "C" fn($($type),*) -> u32>(stringify!($function));
            function.unwrap()($($argument),*)
        };
        assert_eq!(result, 0, "{} failed", stringify!($function));
    }};
}
pub(crate) use cu;

/// If the driver is the simulated one, its counts of live allocations, registrations, streams,
/// events, modules and context references.
pub fn simulated_objects() -> Option<[u64; 6]> {
    rig().is_on_simulated_cuda().then(|| {
        let mut counts = [0; 6];
        // SAFETY: the simulator's manual gives the signature.
        unsafe {
            let count =
                driver().get::<unsafe extern "C" fn(*mut [u64; 6])>("offloadCudaSimLiveObjects");
            count.unwrap()(&mut counts);
        }
        counts
    })
}

/// 90 for `sm_90`.
pub fn compute_capability(ordinal: usize) -> i32 {
    const MAJOR: u32 = 75;
    const MINOR: u32 = 76;
    let [major, minor] = [MAJOR, MINOR].map(|attribute| {
        let mut value = 0;
        cu!(cuDeviceGetAttribute(&mut value => *mut i32, attribute => u32, ordinal as i32 => i32));
        value
    });
    10 * major + minor
}

/// The memory type that the driver gives an address, which is 0 if it does not know it.
pub fn memory_type(address: usize) -> u32 {
    const MEMORY_TYPE: u32 = 2;
    let mut found = 0u32;
    let (attribute, answer) = (MEMORY_TYPE, &raw mut found);
    cu!(cuPointerGetAttributes(1 => u32, &attribute => *const u32, &answer => *const *mut u32, address => usize));
    found
}

/// A stream of the current context, as another library uses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream(pub usize);

impl Stream {
    /// No queue waits for this one, nor it for a queue.
    pub const DEFAULT: Self = Self(0);

    pub fn of(queue: &Queue) -> Self {
        needs_additions();
        Self(info(**queue, QueueInfo::NATIVE_HANDLE))
    }

    /// Lends `work` a stream that the library does not know.
    pub fn with_new<T>(work: impl FnOnce(Self) -> T) -> T {
        const NON_BLOCKING: u32 = 1;
        let mut stream = 0;
        cu!(cuStreamCreate(&mut stream => *mut usize, NON_BLOCKING => u32));
        let result = work(Self(stream));
        cu!(cuStreamDestroy_v2(stream => usize));
        result
    }

    pub fn fill<T: Pod>(self, memory: &Memory<T>, byte: u8) {
        cu!(cuMemsetD8Async(memory.address() => usize, byte => u8, memory.size() => usize, self.0 => usize));
    }

    /// Holds later work back for a [`pause`].
    pub fn pause(self) {
        extern "C" fn run(_: usize) {
            pause();
        }
        cu!(cuLaunchHostFunc(self.0 => usize, run => extern "C" fn(usize), 0 => usize));
    }

    pub fn sync(self) {
        cu!(cuStreamSynchronize(self.0 => usize));
    }

    /// Records what `work` adds to the stream. The capture has to stay valid. It is in PyTorch's
    /// mode, which restricts every thread of the process.
    pub fn capture(self, work: impl FnOnce()) -> Graph {
        const GLOBAL_MODE: u32 = 0;
        let mut graph = 0;
        cu!(cuStreamBeginCapture_v2(self.0 => usize, GLOBAL_MODE => u32));
        work();
        cu!(cuStreamEndCapture(self.0 => usize, &mut graph => *mut usize));
        Graph(graph)
    }

    pub fn replay(self, graph: &Graph) {
        let mut executable = 0;
        cu!(cuGraphInstantiateWithFlags(&mut executable => *mut usize, graph.0 => usize, 0 => u64));
        cu!(cuGraphLaunch(executable => usize, self.0 => usize));
        cu!(cuGraphExecDestroy(executable => usize));
    }
}

pub struct Graph(usize);

impl Drop for Graph {
    fn drop(&mut self) {
        cu!(cuGraphDestroy(self.0 => usize));
    }
}
