//! Failures and warnings. A construct cannot report a failure to its program, so it ends the process.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

#[derive(Debug)]
pub struct Error(pub String);

pub type Result<T = ()> = std::result::Result<T, Error>;

macro_rules! error {
    ($($format:tt)*) => { $crate::error::Error(format!($($format)*)) };
}

macro_rules! ensure {
    ($condition:expr, $($format:tt)*) => {
        if !$condition {
            return Err($crate::error::error!($($format)*));
        }
    };
}
pub(crate) use {ensure, error};

impl From<crate::ol::Error> for Error {
    #[cold]
    fn from(error: crate::ol::Error) -> Self {
        Self(error.to_string())
    }
}

impl Error {
    /// Puts what was being done, or where, before the cause.
    #[cold]
    pub fn within(self, context: impl fmt::Display) -> Self {
        error!("{context}: {}", self.0)
    }

    #[cold]
    pub fn report(&self) {
        eprintln!("libomptarget: error: {}", self.0);
    }

    #[cold]
    pub fn abort(self) -> ! {
        if ![0, this_thread()].contains(&EXITING_THREAD.load(Ordering::Relaxed)) {
            std::thread::sleep(TIME_TO_EXIT);
        }
        // SAFETY: a null stream means all of them.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        self.report();
        std::process::abort()
    }
}

static EXITING_THREAD: AtomicU64 = AtomicU64::new(0);
const TIME_TO_EXIT: Duration = Duration::from_secs(10);

fn this_thread() -> u64 {
    // SAFETY: it has no parameters.
    unsafe { libc::pthread_self() }
}

/// This thread takes an image away, perhaps in `exit`. That makes other threads' constructs fail,
/// which must not turn the exit into an abort.
pub fn expect_exit() {
    EXITING_THREAD.store(this_thread(), Ordering::Relaxed);
}

/// Prints a warning, unless one about this subject has been printed.
#[cold]
pub fn warn_once(subject: &str, text: impl FnOnce() -> String) {
    static SUBJECTS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let is_new = SUBJECTS.lock().insert(subject.into());
    if is_new {
        eprintln!("offload: warning: {}", text());
    }
}
