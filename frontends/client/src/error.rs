//! Failures, with the API's code.

use std::ffi::{CStr, CString};
use std::fmt;

use offload_abi::{Errc, RawResult};

#[derive(Clone, Copy, Debug)]
pub struct Error {
    /// `UNINITIALIZED` if the library cannot be opened.
    pub code: Errc,
    pub details: &'static CStr,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    /// For what happens once in a process, since the text is never freed.
    pub(crate) fn permanent(code: Errc, details: String) -> Self {
        let details = CString::new(details).unwrap_or_default();
        Self { code, details: Box::leak(details.into_boxed_c_str()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:?})", self.details.to_string_lossy(), self.code)
    }
}

impl std::error::Error for Error {}

/// # Safety
/// The library returned it. A failure and its details then live as long as the process.
#[inline]
pub(crate) unsafe fn check(result: RawResult) -> Result {
    // SAFETY: the caller's promise is the same.
    unsafe {
        let Some(failure) = result.as_ref() else { return Ok(()) };
        Err(Error { code: failure.code, details: CStr::from_ptr(failure.details) })
    }
}
