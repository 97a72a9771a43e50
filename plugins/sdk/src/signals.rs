//! Keeping the library's threads away from the program's signals.

use std::ffi::c_int;
use std::mem::zeroed;

/// The signals that a thread's own instructions raise. Blocking one would end the process.
pub const FAULTS: [c_int; 5] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP];

/// Threads started within `start` never take a signal that is meant for the program.
pub fn blocked<T>(start: impl FnOnce() -> T) -> T {
    struct Restore(libc::sigset_t);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the set is the mask that this thread had.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
        }
    }

    // SAFETY: both sets are initialised before they are read.
    let _restore = unsafe {
        let (mut all, mut before) = (zeroed(), zeroed());
        libc::sigfillset(&mut all);
        FAULTS.iter().for_each(|&signal| _ = libc::sigdelset(&mut all, signal));
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
        Restore(before)
    };
    start()
}
