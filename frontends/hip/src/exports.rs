//! The entry points: those of the headers, and those that clang's constructors call.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::abi::*;
use crate::error::{Error, LAST, Result};
use crate::{api, image, registry};

/// What a function in `api` returns.
pub trait Outcome {
    type Raw;
    /// `None` stands for a panic.
    fn into_raw(outcome: Option<Self>) -> Self::Raw
    where
        Self: Sized;
}

impl Outcome for Result {
    type Raw = hipError_t;

    #[inline]
    fn into_raw(outcome: Option<Self>) -> hipError_t {
        let Err(Error(code)) = outcome.unwrap_or(Err(Error(hipErrorUnknown))) else {
            return hipSuccess;
        };
        if code != hipErrorNotReady {
            LAST.set(code);
        }
        code
    }
}

/// A code that is an answer, and so does not become the last error.
impl Outcome for hipError_t {
    type Raw = Self;

    fn into_raw(outcome: Option<Self>) -> Self {
        outcome.unwrap_or(hipErrorUnknown)
    }
}

impl Outcome for Text {
    type Raw = Self;

    fn into_raw(outcome: Option<Self>) -> Self {
        outcome.unwrap_or_default()
    }
}

#[inline]
fn enter<T: Outcome>(call: impl FnOnce() -> T) -> T::Raw {
    T::into_raw(catch_unwind(AssertUnwindSafe(call)).ok())
}

pub use generated::address_of;

#[allow(clippy::redundant_closure)]
mod generated {
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}

#[repr(C)]
#[derive(Clone, Copy)]
struct FatBinary {
    magic_and_version: [u32; 2],
    image: Address,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __hipRegisterFatBinary(wrapper: Ptr<FatBinary>) -> hipModule_t {
    let mut module = 0;
    enter(|| {
        // SAFETY: the image is part of the caller's file, which unregisters it before it goes.
        module = registry::add_image(unsafe { image::at(wrapper.read()?.image) }?);
        Ok(())
    });
    module
}

#[unsafe(no_mangle)]
extern "C" fn __hipUnregisterFatBinary(module: hipModule_t) {
    enter(|| registry::remove_image(module));
}

// These three are passed further arguments, which say nothing that the image does not.

#[unsafe(no_mangle)]
unsafe extern "C" fn __hipRegisterFunction(
    module: hipModule_t,
    stub: Address,
    _: Text,
    name: Text,
) {
    enter(|| registry::add_kernel(module, stub, name.get()?));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __hipRegisterVar(module: hipModule_t, shadow: Address, _: Text, name: Text) {
    enter(|| registry::add_variable(module, shadow, name.get()?));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __hipRegisterManagedVar(
    module: hipModule_t,
    pointer: Ptr<Address>,
    initial: Ptr<u8>,
    name: Text,
    size: usize,
    alignment: u32,
) {
    enter(|| {
        let initial = initial.slice(size)?;
        // Each file that uses an inline variable registers it.
        let known = pointer.read()?;
        if known == 0 {
            // Without a device the host's code still runs, on the initial value.
            pointer.write(initial.as_ptr() as Address)?;
        }
        pointer.write(registry::add_managed(
            module,
            name.get()?,
            known,
            initial,
            alignment as usize,
        )?)
    });
}
