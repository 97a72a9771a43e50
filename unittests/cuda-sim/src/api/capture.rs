//! Capturing a stream's work as a graph, and launching that.

use super::{Out, any_stream, current_stream};
use crate::capture::{self, MODE_RELAXED, THREAD_MODE};
use crate::dispatch::entry_points;
use crate::objects::{Handle, OBJECTS, lookup, new_handle};
use crate::status::{Result, Status, require_valid};

fn add_graph(out: Out<Handle>, graph: capture::Graph) -> Result {
    let handle = new_handle();
    out.set(handle)?;
    OBJECTS.lock().graphs.insert(handle, graph);
    Ok(())
}

fn destroy_graph(handle: Handle) -> Result {
    let graph = OBJECTS.lock().graphs.remove(&handle);
    require_valid(graph.is_some())
}

entry_points! { Init:
    fn cuThreadExchangeStreamCaptureMode(mode: *mut u32) {
        // SAFETY: the caller vouches that it is null or valid.
        let mode = unsafe { mode.as_mut() }.ok_or(Status::INVALID_VALUE)?;
        require_valid(*mode <= MODE_RELAXED).map(|()| *mode = THREAD_MODE.replace(*mode))
    }
}

entry_points! { NoFault:
    fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) {
        require_valid(mode <= MODE_RELAXED)?;
        capture::begin(current_stream(stream)?, mode)
    }

    fn cuStreamIsCapturing(stream: Handle, status: Out<u32>) {
        let state = capture::state_of(&any_stream(stream)?);
        status.set(state.map_or(0, |(_, is_valid)| if is_valid { 1 } else { 2 }))
    }

    fn cuStreamEndCapture(stream: Handle, out: Out<Handle>) {
        out.set_if_given(0);
        add_graph(out, capture::end(&any_stream(stream)?)?)
    }

    fn cuGraphInstantiateWithFlags(out: Out<Handle>, graph: Handle, _flags: u64) {
        add_graph(out, lookup(|objects| &objects.graphs, graph)?)
    }

    fn cuGraphLaunch(graph: Handle, stream: Handle) {
        let graph = lookup(|objects| &objects.graphs, graph)?;
        let replay = move || graph.iter().try_for_each(|work| work());
        capture::submit(&current_stream(stream)?, replay).map(drop)
    }

    fn cuGraphDestroy(graph: Handle) {
        destroy_graph(graph)
    }

    fn cuGraphExecDestroy(graph: Handle) {
        destroy_graph(graph)
    }
}
