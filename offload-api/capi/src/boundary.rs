//! What surrounds every call: the check for `olInit`, the panic boundary and the trace.

use std::any::Any;
use std::ffi::{CStr, c_char};
use std::panic::{self, AssertUnwindSafe};

use offload_abi::{CodeLocation, RawResult};
use offload_plugin_sdk::{Error, Result, error};
use offload_runtime::{Location, ProfiledCall, is_profiling};

use crate::results;
use crate::trace::{self, Line};

/// An element of the table through which a compatibility library calls.
#[repr(transparent)]
pub struct EntryPoint(pub *const ());

// SAFETY: it is the address of a function.
unsafe impl Sync for EntryPoint {}

/// # Safety
/// The location is null or valid, and so is each of its texts.
#[inline(always)]
pub unsafe fn call(
    name: &'static str,
    needs_init: bool,
    location: *const CodeLocation,
    body: impl FnOnce() -> Result<()>,
    print_parameters: impl FnOnce(&mut Line),
) -> RawResult {
    // SAFETY: the caller's promise is the same.
    let profiled =
        is_profiling().then(|| ProfiledCall::begin(name, unsafe { read_location(location) }));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        if needs_init {
            offload_runtime::ensure_initialized()?;
        }
        body()
    }));
    let outcome = outcome.unwrap_or_else(|panic| Err(panicked(name, &*panic)));
    if let Some(call) = profiled {
        call.end(outcome.as_ref().err().map(Error::code));
    }
    if trace::is_on() {
        trace::print_call(name, &outcome, print_parameters);
    }
    outcome.map_or_else(|error| results::intern(name, error), |()| std::ptr::null())
}

/// # Safety
/// As for [`call`].
#[cold]
unsafe fn read_location(location: *const CodeLocation) -> Option<Location> {
    let text = |text: *const c_char| match text.is_null() {
        true => String::new(),
        // SAFETY: the caller vouches for it.
        false => unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned(),
    };
    // SAFETY: the caller vouches for it.
    let place = (!location.is_null()).then(|| unsafe { location.read_unaligned() })?;
    Some(Location {
        function: text(place.function_name),
        file: text(place.source_file),
        line: place.line_number,
        column: place.column_number,
    })
}

#[cold]
fn panicked(name: &str, panic: &(dyn Any + Send)) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    error!(UNKNOWN, "{name} panicked: {message}")
}
