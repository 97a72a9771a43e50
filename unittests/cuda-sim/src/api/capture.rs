//! Capturing a stream's work as a graph.

use super::graph::add_graph;
use super::{Out, any_stream, current_stream};
use crate::capture::{self, MODE_RELAXED, THREAD_MODE};
use crate::dispatch::entry_points;
use crate::objects::Handle;
use crate::status::{Status, require_valid};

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
}
