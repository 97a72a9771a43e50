//! The driver's own streams and events. Each call needs their context to be current.

use std::ffi::{CStr, c_int, c_uint};
use std::fmt;
use std::sync::OnceLock;

const NOT_FOUND: c_int = 500;
const NOT_READY: c_int = 600;
const EVENT_DISABLE_TIMING: c_uint = 2;

#[derive(Debug)]
pub struct Failure {
    function: &'static CStr,
    code: c_int,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed with CUDA's error {}", self.function.to_string_lossy(), self.code)
    }
}

/// Calls a function, whose parameters are of the types given.
macro_rules! call {
    ($name:literal($($argument:expr => $type:ty),*)) => {{
        static FOUND: OnceLock<unsafe extern "C" fn($($type),*) -> c_int> = OnceLock::new();
        // SAFETY: the types are cuda.h's, and the handles are live.
        let code = unsafe {
            let find = || crate::function(crate::open()?, $name).map(|it| FOUND.get_or_init(|| it));
            FOUND.get().or_else(find).map_or(NOT_FOUND, |function| function($($argument),*))
        };
        if code == 0 { Ok(()) } else { Err(Failure { function: $name, code }) }
    }};
}

#[derive(Clone, Copy)]
pub struct Stream(usize);

/// Dropping it cancels no wait.
pub struct Event(usize);

impl Stream {
    pub const DEFAULT: Self = Self(0);

    /// # Safety
    /// It is a `CUstream` that outlives each use of the result.
    pub unsafe fn new(handle: usize) -> Self {
        Self(handle)
    }

    pub fn handle(self) -> usize {
        self.0
    }

    pub fn context(self) -> Result<usize, Failure> {
        let mut context = 0;
        call!(c"cuStreamGetCtx"(self.0 => usize, &mut context => *mut usize)).map(|()| context)
    }

    pub fn is_idle(self) -> Result<bool, Failure> {
        match call!(c"cuStreamQuery"(self.0 => usize)) {
            Err(Failure { code: NOT_READY, .. }) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    pub fn record(self) -> Result<Event, Failure> {
        let mut handle = 0;
        call!(c"cuEventCreate"(&mut handle => *mut usize, EVENT_DISABLE_TIMING => c_uint))?;
        let event = Event(handle);
        call!(c"cuEventRecord"(handle => usize, self.0 => usize)).map(|()| event)
    }

    /// Makes its later work wait for what another has so far.
    pub fn follow(self, other: Self) -> Result<(), Failure> {
        let event = other.record()?;
        // SAFETY: the event is live.
        unsafe { self.wait_for(event.0) }
    }

    /// # Safety
    /// It is a live `CUevent`.
    pub unsafe fn wait_for(self, event: usize) -> Result<(), Failure> {
        call!(c"cuStreamWaitEvent"(self.0 => usize, event => usize, 0 => c_uint))
    }

    /// Its work still runs.
    ///
    /// # Safety
    /// Nothing uses it afterwards.
    pub unsafe fn destroy(self) {
        // At exit the driver may be gone already.
        let _ = call!(c"cuStreamDestroy_v2"(self.0 => usize));
    }
}

impl Event {
    /// # Safety
    /// It is a `CUevent` that nothing else destroys.
    pub unsafe fn new(handle: usize) -> Self {
        Self(handle)
    }

    pub fn handle(&self) -> usize {
        self.0
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // At exit the driver may be gone already.
        let _ = call!(c"cuEventDestroy_v2"(self.0 => usize));
    }
}
