//! Failures, and how their causes reach the user.
//!
//! libsycl puts an adapter's text into its exception only for `ADAPTER_SPECIFIC`. It explains some
//! other codes itself, and tries something else after others; those come without a text here. Any
//! other text goes to the standard error.

use std::borrow::Cow;

use crate::ol::{self, Errc};
use crate::ur::Status;

#[derive(Clone, Debug)]
pub struct Error {
    pub status: Status,
    pub text: Option<Cow<'static, str>>,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

macro_rules! error {
    ($status:ident) => {
        $crate::error::Error { status: $crate::ur::Status::$status, text: None }
    };
    ($status:ident, $($format:tt)*) => {
        $crate::error::Error {
            status: $crate::ur::Status::$status,
            text: Some(format!($($format)*).into()),
        }
    };
}

macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        if !$condition {
            return Err(error!($($error)*));
        }
    };
}

impl From<ol::Error> for Error {
    #[cold]
    fn from(error: ol::Error) -> Self {
        let status = match error.code {
            Errc::INVALID_SIZE => Status::ERROR_INVALID_SIZE,
            // The process is exiting, and the caller is a destructor that drops exceptions.
            Errc::UNINITIALIZED => Status::ERROR_UNINITIALIZED,
            _ => Status::ERROR_ADAPTER_SPECIFIC,
        };
        Self { status, text: Some(error.details.to_string_lossy()) }
    }
}

impl From<offload_cuda_driver::Failure> for Error {
    #[cold]
    fn from(failure: offload_cuda_driver::Failure) -> Self {
        error!(ERROR_ADAPTER_SPECIFIC, "{failure}")
    }
}
