//! Host functions in streams, and whether any is still to run.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::abi::Address;
use crate::error::Result;
use crate::stream::Stream;

/// Callbacks that have been enqueued and have not returned, on any stream.
static PENDING: AtomicUsize = AtomicUsize::new(0);

/// Counts a callback for as long as it lives.
struct Pending;

impl Drop for Pending {
    fn drop(&mut self) {
        PENDING.fetch_sub(1, Ordering::AcqRel);
    }
}

pub fn any_is_pending() -> bool {
    PENDING.load(Ordering::Acquire) > 0
}

/// The stream is not capturing, since a graph would make the call more than once.
pub fn enqueue(stream: &Stream, call: impl FnOnce() + Send + 'static) -> Result {
    PENDING.fetch_add(1, Ordering::AcqRel);
    let pending = Pending;
    stream.submit(|queue| {
        queue.callback(move || {
            call();
            drop(pending);
        })
    })
}

/// # Safety
/// The function may be called with `data` on any thread, once or for each launch of the graph.
pub unsafe fn enqueue_or_record(
    stream: &Stream,
    function: unsafe extern "C" fn(Address),
    data: Address,
) -> Result {
    match stream.capture.get() {
        // SAFETY: the caller's promise is the same.
        None => enqueue(stream, move || unsafe { function(data) }),
        Some(capture) => {
            capture.contents.lock().has_callbacks = true;
            // SAFETY: as above.
            stream.submit(|queue| unsafe { queue.callback_of_c(function, data) })
        }
    }
}
