//! The API's functions on the profile.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;

use offload_plugin_sdk::Result;

use crate::profile::{self, range};

pub fn start_profile(path: &CStr) -> Result<()> {
    profile::start_at(OsStr::from_bytes(path.to_bytes()), "the call")
}

pub fn push_range(name: &CStr, details: &CStr) -> Result<()> {
    if profile::is_on() {
        range::push(&name.to_string_lossy(), &details.to_string_lossy());
    }
    Ok(())
}

pub fn pop_range() -> Result<()> {
    range::pop();
    Ok(())
}
