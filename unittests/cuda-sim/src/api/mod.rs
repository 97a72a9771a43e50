//! The exported functions, written from cuda.h.

mod capture;
mod context;
mod copy;
mod device;
mod graph;
mod launch;
mod memory;
mod module;
mod stream;

use crate::hardware::DEVICES;
use crate::objects::{Handle, lookup};
use crate::status::{Result, Status, require, require_valid};
use crate::stream::Stream;
use std::ffi::{CStr, c_char};
use std::sync::Arc;

const LEGACY_STREAM: Handle = 1;

/// An output parameter. Only C callers make one, and they vouch that it is null or writable.
#[repr(transparent)]
struct Out<T>(*mut T);

impl<T> Out<T> {
    fn check(&self) -> Result {
        require_valid(!self.0.is_null())
    }

    fn set(&self, value: T) -> Result {
        self.check()?;
        self.set_if_given(value);
        Ok(())
    }

    fn set_if_given(&self, value: T) {
        if !self.0.is_null() {
            // SAFETY: the caller of the entry point vouches for the pointer.
            unsafe { self.0.write_unaligned(value) };
        }
    }
}

/// Writes as much text as fits before a NUL, and returns that length.
///
/// # Safety
/// The buffer holds `capacity` bytes.
unsafe fn write_text(buffer: *mut u8, capacity: usize, text: &str) -> usize {
    let Some(room) = capacity.checked_sub(1).filter(|_| !buffer.is_null()) else { return 0 };
    let length = text.len().min(room);
    // SAFETY: `length` is less than the capacity.
    unsafe {
        buffer.copy_from(text.as_ptr(), length);
        buffer.add(length).write(0);
    }
    length
}

/// A symbol's name from a C caller, who vouches that it is null or a C string.
#[repr(transparent)]
struct Name(*const c_char);

impl Name {
    fn get(&self) -> Result<&CStr> {
        require_valid(!self.0.is_null())?;
        // SAFETY: the caller of the entry point vouches for the string.
        Some(unsafe { CStr::from_ptr(self.0) })
            .filter(|name| !name.is_empty())
            .ok_or(Status::INVALID_VALUE)
    }
}

/// A `CUdevice`.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Device(i32);

impl Device {
    fn index(self) -> Result<usize> {
        usize::try_from(self.0).ok().filter(|&index| index < DEVICES).ok_or(Status::INVALID_DEVICE)
    }
}

/// A stream of any context, or the current context's default stream.
fn any_stream(handle: Handle) -> Result<Arc<Stream>> {
    if handle <= LEGACY_STREAM {
        return Ok(crate::context::current()?.default_stream.clone());
    }
    lookup(|objects| &objects.streams, handle)
}

/// A stream that takes work, which must belong to the current context.
fn current_stream(handle: Handle) -> Result<Arc<Stream>> {
    let (context, stream) = (crate::context::current()?, any_stream(handle)?);
    require(stream.owner.context == context.handle, Status::INVALID_HANDLE).map(|()| stream)
}
