//! The signals that ask a command to end.

use std::ffi::c_int;
use std::mem::zeroed;
use std::ptr::{null, null_mut};

const ENDING: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];

/// Keeps signals pending on this thread until it is dropped.
pub struct Blocked {
    set: libc::sigset_t,
    before: libc::sigset_t,
}

impl Blocked {
    /// SIGCHLD, and the ending signals but for those that the command was told to ignore, as by `nohup`.
    pub fn ending_and_child() -> Self {
        // SAFETY: zeros are an empty set and a valid action, and the calls write only to locals.
        unsafe {
            let (mut set, mut before) = (zeroed(), zeroed());
            libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut before);
            libc::sigaddset(&mut set, libc::SIGCHLD);
            for signal in ENDING {
                let mut action: libc::sigaction = zeroed();
                libc::sigaction(signal, null(), &mut action);
                if action.sa_sigaction != libc::SIG_IGN && libc::sigismember(&before, signal) == 0 {
                    libc::sigaddset(&mut set, signal);
                }
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, null_mut());
            Self { set, before }
        }
    }

    /// Waits for one of the signals.
    pub fn take(&self) -> c_int {
        let mut signal = libc::SIGCHLD;
        // SAFETY: the set is valid, and the number is written to a local.
        unsafe { libc::sigwait(&self.set, &mut signal) };
        signal
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        // SAFETY: the set is the mask that this thread had.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.before, null_mut()) };
    }
}

/// A shell or `make` stops only if the command died of the signal: an exit status does not tell it.
pub fn die_of(signal: c_int) -> ! {
    // SAFETY: none of these takes a pointer.
    unsafe {
        // A core file of this process would replace the child's.
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    // The first process of a container is immune to its own signals.
    std::process::exit(128 + signal)
}
