//! Graphs, and the host functions that they repeat.

use std::ffi::c_void;

use offload_abi::*;

use super::util::owned_handle;
use super::*;

owned_handle!(Graph, GraphHandle, olDestroyGraph);

impl Queue {
    pub fn begin_graph(&self) {
        ok!(olBeginGraph(**self));
    }

    pub fn end_graph(&self) -> Graph {
        Graph { handle: output!(GraphHandle, olEndGraph(**self)), device: self.device }
    }

    pub fn record(&self, work: impl FnOnce()) -> Graph {
        self.begin_graph();
        work();
        self.end_graph()
    }

    pub fn is_recording(&self) -> bool {
        info::<u8, _>(**self, QueueInfo::IS_RECORDING) == 1
    }

    #[track_caller]
    pub fn replay(&self, graph: &Graph) {
        ok!(olLaunchGraph(**self, **graph));
    }

    /// Enqueues or records a host function. The test must sync before it goes away.
    pub fn call_borrowed<F: Fn() + Sync>(&self, function: &F) {
        unsafe extern "C" fn run<F: Fn()>(function: *mut c_void) {
            // SAFETY: it is the reference from below, which the test keeps alive.
            unsafe { (*function.cast::<F>())() };
        }
        let function = std::ptr::from_ref(function).cast_mut().cast();
        ok!(olLaunchHostFunction(**self, Some(run::<F>), function));
    }
}

impl Graph {
    pub fn try_update(&self, source: &Self) -> Status {
        ol!(olUpdateGraph(self.handle, source.handle))
    }
}
