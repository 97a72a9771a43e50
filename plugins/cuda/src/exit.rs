//! The process's exit.
//!
//! `cuInit` registers an exit handler that shuts the driver down, so static destructors that were
//! registered earlier run without it. A handler of ours runs just before, and notes for each context
//! whether its work has finished. Their syncs can then succeed, and mean it.
//!
//! # Threading
//! The handler gives up on a lock that another thread keeps, and does nothing in a child of `fork`.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use crate::context;

/// How long work that is still running delays the exit.
const PATIENCE: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// The process for which the handler has yet to run, or 0.
static WATCHED: AtomicU32 = AtomicU32::new(0);

/// Called before any work is submitted, while the driver is up. If a static destructor submits more
/// after the handler has run, the C library runs it again as soon as that destructor returns.
#[inline]
pub fn watch() {
    if WATCHED.load(Ordering::Relaxed) == 0 {
        register();
    }
}

#[cold]
fn register() {
    if WATCHED.swap(std::process::id(), Ordering::Relaxed) == 0 {
        // SAFETY: the C library runs the handler at the latest when this code is unloaded.
        unsafe { libc::atexit(before_the_driver_leaves) };
    }
}

extern "C" fn before_the_driver_leaves() {
    if WATCHED.load(Ordering::Relaxed) != std::process::id() {
        return;
    }
    static DEADLINE: OnceLock<Instant> = OnceLock::new();
    let deadline = *DEADLINE.get_or_init(|| Instant::now() + PATIENCE);
    for context in context::open_contexts(deadline) {
        let mut is_idle = context.are_streams_idle();
        while matches!(is_idle, Ok(false)) && Instant::now() < deadline {
            std::thread::sleep(POLL_INTERVAL);
            is_idle = context.are_streams_idle();
        }
        context.was_idle_at_exit.store(matches!(is_idle, Ok(true)), Ordering::Release);
    }
    WATCHED.store(0, Ordering::Relaxed);
}
