//! The driver's results, and the API's codes for them.

use std::ffi::{CStr, c_char, c_int};

use offload_plugin_sdk::{Errc, Error};

use crate::sys::api;

/// `CUresult`. A newer driver may return any number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Status(c_int);

/// A failed call. It becomes an [`Error`] unless the caller expects it.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub status: Status,
    call: &'static str,
}

impl Status {
    pub const INVALID_VALUE: Self = Self(1);
    pub const DEINITIALIZED: Self = Self(4);
    pub const NOT_FOUND: Self = Self(500);
    pub const NOT_READY: Self = Self(600);

    #[inline]
    pub fn check(self, call: &'static str) -> Result<(), Failure> {
        if self.0 == 0 { Ok(()) } else { Err(Failure { status: self, call }) }
    }

    pub fn code(self) -> Errc {
        match self.0 {
            1 => Errc::INVALID_VALUE,
            // Out of memory, of launch resources, of peers; a cooperative grid that is too large.
            2 | 701 | 711 | 720 => Errc::OUT_OF_RESOURCES,
            4 => Errc::UNINITIALIZED,
            // Clusters that do not fit the grid or the device.
            912 => Errc::INVALID_SIZE,
            // No device.
            100 | 500 => Errc::NOT_FOUND,
            101 => Errc::INVALID_DEVICE,
            // A bad image, none for this GPU, bad source.
            200 | 209 | 300 => Errc::INVALID_BINARY,
            // Bad PTX, too new PTX, the compiler turned off.
            218 | 222 | 223 => Errc::COMPILE_FAILURE,
            221 => Errc::HOST_TOOL_NOT_FOUND,
            302 | 303 => Errc::LINK_FAILURE,
            // Registered already, or not at all.
            712 | 713 => Errc::INVALID_ARGUMENT,
            // A stub or too old a driver; not permitted, not supported; at odds with a capture.
            34 | 36 | 800 | 801 | 900..=908 => Errc::UNSUPPORTED,
            // The context is gone; then the faults, which are sticky.
            709 | 214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911 => {
                Errc::DEVICE_LOST
            }
            _ => Errc::BACKEND_FAILURE,
        }
    }

    fn text(self, get: unsafe extern "C" fn(Self, *mut *const c_char) -> Self) -> Option<String> {
        let mut text = std::ptr::null();
        // SAFETY: on success the driver stores a pointer to a static string.
        unsafe {
            get(self, &mut text).check("").ok()?;
            Some(CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    }
}

impl Failure {
    /// An error that says what was being done.
    #[cold]
    pub fn doing(self, action: impl std::fmt::Display) -> Error {
        Error::new(self.status.code(), format!("cannot {action}: {self}"))
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { status, call } = *self;
        if status == Status::DEINITIALIZED {
            return write!(
                f,
                "NVIDIA's driver has shut down because the process is exiting ({call})"
            );
        }
        match (status.text(api().cuGetErrorName), status.text(api().cuGetErrorString)) {
            (Some(name), Some(meaning)) => write!(f, "{call} gave {name} ({meaning})"),
            _ => write!(f, "{call} gave error {}", status.0),
        }
    }
}

impl From<Failure> for Error {
    #[cold]
    fn from(failure: Failure) -> Self {
        Error::new(failure.status.code(), failure.to_string())
    }
}
