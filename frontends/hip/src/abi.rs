//! HIP's types, and the pointers that its functions take.
//!
//! A [`Ptr`] or [`Text`] comes only from a caller, who promises that it is null or leads to what
//! the function's documentation says. That promise is the reason for each `unsafe` here.

use std::ffi::{CStr, c_char};

pub use generated::*;
pub use offload_client::Address;

use crate::error::Result;

#[allow(dead_code)]
mod generated {
    use super::{Address, CStr};

    macro_rules! zero_by_default {
        ($name:ident) => {
            impl Default for $name {
                fn default() -> Self {
                    // SAFETY: all its fields are numbers.
                    unsafe { std::mem::zeroed() }
                }
            }
        };
    }

    include!(concat!(env!("OUT_DIR"), "/types.rs"));
}

impl From<dim3> for [u32; 3] {
    fn from(dim3 { x, y, z }: dim3) -> Self {
        [x, y, z]
    }
}

/// Using a null one is `hipErrorInvalidValue`.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Ptr<T>(*mut T);

impl<T: Copy> Ptr<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Lets a call fail before it has done anything.
    pub fn required(self) -> Result<Self> {
        ensure!(!self.is_null(), hipErrorInvalidValue);
        Ok(self)
    }

    pub fn read(self) -> Result<T> {
        // SAFETY: see the module.
        Ok(unsafe { self.required()?.0.read_unaligned() })
    }

    pub fn write(self, value: T) -> Result {
        self.required().map(|_| self.write_if_given(value))
    }

    pub fn write_if_given(self, value: T) {
        if !self.is_null() {
            // SAFETY: see the module.
            unsafe { self.0.write_unaligned(value) };
        }
    }

    /// The element at `index` of the caller's array.
    pub fn at(self, index: usize) -> Self {
        if self.is_null() { self } else { Self(self.0.wrapping_add(index)) }
    }

    /// Another argument of the call has told the type.
    pub fn cast<U>(self) -> Ptr<U> {
        Ptr(self.0.cast())
    }

    pub fn slice(&self, count: usize) -> Result<&[T]> {
        if count == 0 {
            return Ok(&[]);
        }
        // SAFETY: see the module.
        Ok(unsafe { std::slice::from_raw_parts(self.required()?.0, count) })
    }
}

impl Ptr<u8> {
    /// Writes as much as fits in `size` bytes with a NUL, and tells whether that was all.
    pub fn write_text(self, size: i32, text: &[u8]) -> Result<bool> {
        ensure!(size > 0, hipErrorInvalidValue);
        let part = &text[..text.len().min(size as usize - 1)];
        for (index, &byte) in part.iter().chain(&[0]).enumerate() {
            self.at(index).write(byte)?;
        }
        Ok(part.len() == text.len())
    }
}

#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub struct Text(*const c_char);

impl Text {
    /// Null and empty texts are `hipErrorInvalidValue`.
    pub fn get(&self) -> Result<&CStr> {
        ensure!(!self.0.is_null(), hipErrorInvalidValue);
        // SAFETY: see the module.
        let text = unsafe { CStr::from_ptr(self.0) };
        ensure!(!text.is_empty(), hipErrorInvalidValue);
        Ok(text)
    }
}

impl From<&CStr> for Text {
    /// For a result, which the caller may use while the text's owner lives.
    fn from(text: &CStr) -> Self {
        Self(text.as_ptr())
    }
}
