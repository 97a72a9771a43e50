//! Graphs by stream capture.

use parking_lot::Mutex;

use crate::abi::*;
use crate::capture::THREAD_MODE;
use crate::error::Result;
use crate::graph::{EXECUTABLE, Executable, GRAPHS};
use crate::stream::{Role, Stream};

pub fn hipStreamBeginCapture(stream: hipStream_t, mode: hipStreamCaptureMode) -> Result {
    ensure!(mode <= hipStreamCaptureModeRelaxed, hipErrorInvalidValue);
    Stream::get(stream)?.begin_capture(mode)
}

pub fn hipStreamEndCapture(stream: hipStream_t, graph: Ptr<hipGraph_t>) -> Result {
    graph.write(0)?;
    graph.write(GRAPHS.add(Stream::get(stream)?.end_capture()?))
}

pub fn hipStreamIsCapturing(stream: hipStream_t, status: Ptr<hipStreamCaptureStatus>) -> Result {
    let stream = Stream::get(stream)?;
    // The question alone spoils no capture.
    let is_bound = stream.role == Role::Legacy && stream.device.streams.has_blocking_capture();
    ensure!(!is_bound, hipErrorStreamCaptureImplicit);
    status.write(stream.capture.get().map_or(hipStreamCaptureStatusNone, |it| it.status()))
}

pub fn hipStreamGetCaptureInfo(
    stream: hipStream_t,
    status: Ptr<hipStreamCaptureStatus>,
    id: Ptr<u64>,
) -> Result {
    if let Some(capture) = Stream::get(stream)?.capture.get() {
        id.write_if_given(capture.id);
    }
    hipStreamIsCapturing(stream, status)
}

/// A graph has no handle before it ends, and its nodes have none.
pub fn hipStreamGetCaptureInfo_v2(
    stream: hipStream_t,
    status: Ptr<hipStreamCaptureStatus>,
    id: Ptr<u64>,
    graph: Ptr<hipGraph_t>,
    nodes: Ptr<Ptr<hipGraphNode_t>>,
    count: Ptr<usize>,
) -> Result {
    graph.write_if_given(0);
    nodes.cast::<Address>().write_if_given(0);
    count.write_if_given(0);
    hipStreamGetCaptureInfo(stream, status, id)
}

pub fn hipThreadExchangeStreamCaptureMode(mode: Ptr<hipStreamCaptureMode>) -> Result {
    ensure!(mode.read()? <= hipStreamCaptureModeRelaxed, hipErrorInvalidValue);
    mode.write(THREAD_MODE.replace(mode.read()?))
}

pub fn hipGraphInstantiate(
    exec: Ptr<hipGraphExec_t>,
    graph: hipGraph_t,
    _error_node: Ptr<hipGraphNode_t>,
    _log: Ptr<u8>,
    _log_size: usize,
) -> Result {
    hipGraphInstantiateWithFlags(exec, graph, 0)
}

pub fn hipGraphInstantiateWithFlags(
    exec: Ptr<hipGraphExec_t>,
    graph: hipGraph_t,
    flags: u64,
) -> Result {
    let known = hipGraphInstantiateFlagAutoFreeOnLaunch | hipGraphInstantiateFlagUseNodePriority;
    ensure!(flags & !u64::from(known) == 0, hipErrorInvalidValue);
    exec.required()?.write(EXECUTABLE.add(Mutex::new(Executable::new(GRAPHS.get(graph)?))))
}

/// The first launch does that.
pub fn hipGraphUpload(exec: hipGraphExec_t, stream: hipStream_t) -> Result {
    EXECUTABLE.get(exec).and(Stream::get(stream)).map(drop)
}

pub fn hipGraphLaunch(exec: hipGraphExec_t, stream: hipStream_t) -> Result {
    EXECUTABLE.get(exec)?.lock().launch(&*Stream::get(stream)?)
}

/// Their shapes may differ.
pub fn hipGraphExecUpdate(
    exec: hipGraphExec_t,
    graph: hipGraph_t,
    error_node: Ptr<hipGraphNode_t>,
    result: Ptr<hipGraphExecUpdateResult>,
) -> Result {
    error_node.write(0).and(result.write(hipGraphExecUpdateError))?;
    EXECUTABLE.get(exec)?.lock().update(GRAPHS.get(graph)?);
    result.write(hipGraphExecUpdateSuccess)
}

pub fn hipGraphExecDestroy(exec: hipGraphExec_t) -> Result {
    EXECUTABLE.remove(exec).map(drop)
}

pub fn hipGraphClone(clone: Ptr<hipGraph_t>, graph: hipGraph_t) -> Result {
    clone.required()?.write(GRAPHS.add(GRAPHS.get(graph)?))
}

pub fn hipGraphDestroy(graph: hipGraph_t) -> Result {
    GRAPHS.remove(graph).map(drop)
}
