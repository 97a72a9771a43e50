//! Start-up and errors.

use std::ffi::CStr;

use crate::abi::*;
use crate::device::Device;
use crate::error::{Error, LAST, Result};
use crate::exports;

/// `HIP_VERSION` in hip_version.h.
const VERSION: i32 = 70_100_000;

pub fn hipInit(flags: u32) -> Result {
    ensure!(flags == 0, hipErrorInvalidValue);
    Device::all().map(drop)
}

pub fn hipRuntimeGetVersion(version: Ptr<i32>) -> Result {
    version.write(VERSION)
}

pub use hipRuntimeGetVersion as hipDriverGetVersion;

pub fn hipGetProcAddress(
    name: Text,
    function: Ptr<Address>,
    _version: i32,
    _flags: u64,
    status: Ptr<hipDriverProcAddressQueryResult>,
) -> Result {
    let found = exports::address_of(name.get()?.to_bytes());
    function.write(found.unwrap_or(0))?;
    status.write_if_given(match found {
        Some(_) => HIP_GET_PROC_ADDRESS_SUCCESS,
        None => HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND,
    });
    found.map(drop).ok_or(Error(hipErrorInvalidValue))
}

pub fn hipGetLastError() -> hipError_t {
    LAST.replace(hipSuccess)
}

pub use hipGetLastError as hipExtGetLastError;

pub fn hipPeekAtLastError() -> hipError_t {
    LAST.get()
}

/// Its name and its meaning.
fn describe(error: hipError_t) -> Result<(&'static CStr, &'static CStr)> {
    let found = ERRORS.iter().find(|&&(code, ..)| code == error);
    found.map(|&(_, name, meaning)| (name, meaning)).ok_or(Error(hipErrorInvalidValue))
}

pub fn hipGetErrorName(error: hipError_t) -> Text {
    describe(error).map_or_else(|_| hipGetErrorName(hipErrorUnknown), |it| it.0.into())
}

pub fn hipGetErrorString(error: hipError_t) -> Text {
    describe(error).map_or_else(|_| hipGetErrorString(hipErrorUnknown), |it| it.1.into())
}

pub fn hipDrvGetErrorName(error: hipError_t, name: Ptr<Text>) -> Result {
    name.write(describe(error)?.0.into())
}

pub fn hipDrvGetErrorString(error: hipError_t, text: Ptr<Text>) -> Result {
    text.write(describe(error)?.1.into())
}
