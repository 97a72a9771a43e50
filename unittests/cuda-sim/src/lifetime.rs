//! The driver's start, its own threads, and its shutdown when the process exits.

use crate::status::{Result, Status, require};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

static START: Once = Once::new();
static HAS_SHUT_DOWN: AtomicBool = AtomicBool::new(false);

/// The first `cuInit`. Exit handlers that were registered before it run without the driver.
pub fn start() {
    extern "C" fn shut_down() {
        HAS_SHUT_DOWN.store(true, Ordering::Release);
    }
    START.call_once(|| {
        // SAFETY: the library is never unloaded, so the handler stays valid.
        unsafe { libc::atexit(shut_down) };
        start_thread("cuda-sim init");
    });
}

pub fn check_started() -> Result {
    require(START.is_completed(), Status::NOT_INITIALIZED)
}

pub fn check_not_shut_down() -> Result {
    require(!HAS_SHUT_DOWN.load(Ordering::Acquire), Status::DEINITIALIZED)
}

/// Starts a thread that does nothing but keep its creator's signal mask, as NVIDIA's threads do.
pub fn start_thread(name: &str) {
    let idle = || {
        loop {
            std::thread::park();
        }
    };
    // Nothing depends on it.
    let _ = std::thread::Builder::new().name(name.into()).spawn(idle);
}

/// Threads that `start` starts take no signals. They stand for the hardware, which takes none.
pub fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are initialised before they are read.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
        let started = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        started
    }
}
