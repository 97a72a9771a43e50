//! HIP's error codes, and the thread's last one.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, Write};

use offload_client::Errc;

use crate::abi::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(pub hipError_t);

pub type Result<T = ()> = std::result::Result<T, Error>;

macro_rules! ensure {
    ($condition:expr, $code:expr) => {
        if !$condition {
            return Err($crate::error::Error($code));
        }
    };
}

thread_local! {
    pub static LAST: Cell<hipError_t> = const { Cell::new(hipSuccess) };
}

/// A code has no room for details, so those that a user needs go to standard error.
pub fn tell(details: impl Display) {
    let _ = io::stderr().write_all(format!("offload hip: {details}\n").as_bytes());
}

impl From<offload_client::Error> for Error {
    #[cold]
    fn from(error: offload_client::Error) -> Self {
        let (code, needs_details) = match error.code {
            Errc::OUT_OF_RESOURCES => (hipErrorOutOfMemory, false),
            Errc::NOT_FOUND => (hipErrorNotFound, false),
            Errc::INVALID_ARGUMENT
            | Errc::INVALID_SIZE
            | Errc::INVALID_VALUE
            | Errc::INVALID_NULL_POINTER
            | Errc::INVALID_DEVICE => (hipErrorInvalidValue, false),
            Errc::UNINITIALIZED => (hipErrorDeinitialized, false),
            Errc::UNSUPPORTED | Errc::UNIMPLEMENTED => (hipErrorNotSupported, true),
            Errc::DEVICE_ASSERT => (hipErrorAssert, true),
            Errc::DEVICE_LOST => (hipErrorIllegalAddress, is_first_loss()),
            Errc::INVALID_BINARY => (hipErrorInvalidImage, true),
            Errc::COMPILE_FAILURE | Errc::ASSEMBLE_FAILURE => (hipErrorInvalidKernelFile, true),
            Errc::LINK_FAILURE => (hipErrorSharedObjectSymbolNotFound, true),
            _ => (hipErrorUnknown, true),
        };
        if needs_details {
            tell(error.details.to_string_lossy());
        }
        Self(code)
    }
}

/// Every later call fails in the same way.
fn is_first_loss() -> bool {
    use std::sync::atomic::{AtomicBool, Ordering};
    static IS_TOLD: AtomicBool = AtomicBool::new(false);
    !IS_TOLD.swap(true, Ordering::Relaxed)
}

pub trait Recode: Sized {
    /// HIP's functions differ in what they call the same mistake.
    fn recode(self, from: hipError_t, to: hipError_t) -> Self;
}

impl<T> Recode for Result<T> {
    fn recode(self, from: hipError_t, to: hipError_t) -> Self {
        self.map_err(|Error(code)| Error(if code == from { to } else { code }))
    }
}
