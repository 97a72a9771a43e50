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

#[inline(always)]
pub fn call(name: &'static str, needs_init: bool, body: impl FnOnce() -> Result<()>) -> RawResult {
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        if needs_init {
            offload_runtime::ensure_initialized()?;
        }
        body()
    }));
    let outcome = outcome.unwrap_or_else(|panic| Err(panicked(name, &*panic)));
    outcome.map_or_else(|error| results::intern(name, error), |()| std::ptr::null())
}

/// Whether calls have to go through [`observe`]. The others so keep no copy of their arguments.
#[inline(always)]
pub fn is_observed() -> bool {
    is_profiling() | trace::is_on()
}

/// Makes a [`call`], and shows it in the profile and the trace.
///
/// # Safety
/// The location is null or valid, and so is each of its texts.
#[inline(never)]
pub unsafe fn observe(
    name: &'static str,
    location: *const CodeLocation,
    call: &dyn Fn() -> RawResult,
    print_parameters: &dyn Fn(&mut Line),
) -> RawResult {
    // SAFETY: the caller's promise is the same.
    let profiled =
        is_profiling().then(|| ProfiledCall::begin(name, unsafe { read_location(location) }));
    let result = call();
    // SAFETY: a result is null, or an interned record.
    let failure = unsafe { result.as_ref().map(|it| (it.code, CStr::from_ptr(it.details))) };
    if let Some(call) = profiled {
        call.end(failure.map(|(code, _)| code));
    }
    if trace::is_on() {
        trace::print_call(name, failure, print_parameters);
    }
    result
}

/// # Safety
/// As for [`observe`].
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
