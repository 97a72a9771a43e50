//! Graph captures: what they record, and what they forbid.
//!
//! A capture is of one stream, so its graph is a chain. `CAPTURES` is a leaf among the locks.

use crate::objects::{Handle, new_handle};
use crate::status::{Result, Status, require};
use crate::stream::{Mark, Stream};
use parking_lot::Mutex;
use std::cell::Cell;
use std::sync::Arc;

pub const MODE_GLOBAL: u32 = 0;
pub const MODE_RELAXED: u32 = 2;

/// The starts of the names of the calls that the driver calls potentially unsafe.
const FORBIDDEN: [&str; 10] = [
    "cuMemAlloc",
    "cuMemHostAlloc",
    "cuMemFree",
    "cuMemHostRegister",
    "cuMemHostUnregister",
    "cuStreamQuery",
    "cuStreamSynchronize",
    "cuEventQuery",
    "cuEventSynchronize",
    "cuEventElapsedTime",
];

pub type Work = Arc<dyn Fn() -> Result + Send + Sync>;

/// In the order of their handles.
pub type Graph = Vec<Node>;

#[derive(Clone)]
pub struct Node {
    pub handle: Handle,
    /// The positions of the nodes that it waits for.
    pub after: Vec<usize>,
    pub work: Work,
}

struct Capture {
    id: Handle,
    stream: Arc<Stream>,
    mode: u32,
    thread: libc::pthread_t,
    /// `None` once the capture is spoilt.
    graph: Option<Graph>,
}

static CAPTURES: Mutex<Vec<Capture>> = Mutex::new(Vec::new());

thread_local! {
    pub static THREAD_MODE: Cell<u32> = const { Cell::new(MODE_GLOBAL) };
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no precondition.
    unsafe { libc::pthread_self() }
}

pub fn begin(stream: Arc<Stream>, mode: u32) -> Result {
    require(state_of(&stream).is_none(), Status::ILLEGAL_STATE)?;
    let (id, thread, graph) = (new_handle(), this_thread(), Some(Graph::new()));
    CAPTURES.lock().push(Capture { id, stream, mode, thread, graph });
    Ok(())
}

pub fn end(stream: &Arc<Stream>) -> Result<Graph> {
    let is_it = |capture: &mut Capture| Arc::ptr_eq(&capture.stream, stream);
    let capture = CAPTURES.lock().extract_if(.., is_it).next().ok_or(Status::ILLEGAL_STATE)?;
    capture.graph.ok_or(Status::STREAM_CAPTURE_INVALIDATED)
}

/// The id of a stream's capture, and whether that is still valid.
pub fn state_of(stream: &Arc<Stream>) -> Option<(Handle, bool)> {
    let captures = CAPTURES.lock();
    let capture = captures.iter().find(|capture| Arc::ptr_eq(&capture.stream, stream))?;
    Some((capture.id, capture.graph.is_some()))
}

/// Adds work to the stream's graph if it is captured. Otherwise it is enqueued, and has a mark.
pub fn submit(
    stream: &Arc<Stream>,
    work: impl Fn() -> Result + Send + Sync + 'static,
) -> Result<Option<Mark>> {
    if let Some(capture) = CAPTURES.lock().iter_mut().find(|it| Arc::ptr_eq(&it.stream, stream)) {
        let graph = capture.graph.as_mut().ok_or(Status::STREAM_CAPTURE_INVALIDATED)?;
        let after = graph.len().checked_sub(1).into_iter().collect();
        graph.push(Node { handle: new_handle(), after, work: Arc::new(work) });
        return Ok(None);
    }
    stream.enqueue(work).map(Some)
}

/// Fails with `status` if any capture objects, and spoils those that do.
fn spoil(status: Status, objects: impl Fn(&Capture) -> bool) -> Result {
    let mut captures = CAPTURES.lock();
    let spoilt = captures.iter_mut().filter(|it| objects(it)).map(|it| it.graph = None).count();
    require(spoilt == 0, status)
}

/// For a call that a captured stream cannot take.
pub fn forbid(stream: &Arc<Stream>, status: Status) -> Result {
    spoil(status, |capture| Arc::ptr_eq(&capture.stream, stream))
}

/// For a call that no capture in the context survives, whatever the modes.
pub fn forbid_in(context: Handle) -> Result {
    spoil(Status::STREAM_CAPTURE_UNSUPPORTED, |capture| capture.stream.owner.context == context)
}

/// The error for asking about an event that a capture has recorded.
pub fn refuse_event_of(id: Handle) -> Status {
    spoil(Status::CAPTURED_EVENT, |capture| capture.id == id).err().unwrap_or(Status::INVALID_VALUE)
}

/// A potentially unsafe call fails and spoils a capture, unless one of the two modes allows it.
pub fn check_call(function: &str) -> Result {
    let mode = THREAD_MODE.get();
    spoil(Status::STREAM_CAPTURE_UNSUPPORTED, |capture| {
        let is_restricted = match capture.thread == this_thread() {
            true => capture.mode != MODE_RELAXED && mode != MODE_RELAXED,
            false => capture.mode == MODE_GLOBAL && mode == MODE_GLOBAL,
        };
        is_restricted && FORBIDDEN.iter().any(|start| function.starts_with(start))
    })
}
