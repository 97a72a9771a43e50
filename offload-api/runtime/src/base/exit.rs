//! Drivers shut down in handlers of `exit`. A handler here lets background work that is about to
//! call one finish first.
//!
//! # Ordering
//! A job counts itself and then reads the flag; the handler sets the flag and then reads the count.
//! Both are sequentially consistent.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use super::patience;

/// A job may be waiting in the driver for another library's endless kernel.
const PATIENCE: Duration = Duration::from_secs(1);

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static DELAYS: AtomicUsize = AtomicUsize::new(0);

/// The process's exit waits briefly for it to be dropped.
pub struct Delay(());

impl Delay {
    /// `None` if the exit has begun.
    pub fn begin() -> Option<Self> {
        DELAYS.fetch_add(1, Ordering::SeqCst);
        Some(Self(())).filter(|_| !IS_EXITING.load(Ordering::SeqCst))
    }
}

impl Drop for Delay {
    fn drop(&mut self) {
        DELAYS.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Called when the driver of the plugin with this number is in use, so that the handler runs before
/// that driver's.
pub fn watch(plugin: usize) {
    extern "C" fn at_exit() {
        IS_EXITING.store(true, Ordering::SeqCst);
        patience::wait_for(PATIENCE, || (DELAYS.load(Ordering::SeqCst) == 0).then_some(()));
    }
    static WATCHED: AtomicUsize = AtomicUsize::new(0);
    let bit = 1usize.rotate_left(plugin as u32);
    if WATCHED.fetch_or(bit, Ordering::Relaxed) & bit == 0 {
        // SAFETY: the library is never unloaded.
        unsafe { libc::atexit(at_exit) };
    }
}

/// For a child of `fork`, which has none of the jobs.
pub fn forget_delays() {
    DELAYS.store(0, Ordering::Relaxed);
}
