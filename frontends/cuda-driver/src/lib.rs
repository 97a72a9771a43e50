//! LLVM's libraries leave a device's CUDA context current, and their clients rely on that. The
//! drop-ins do the same with this crate; liboffload itself does not. SYCL also trades streams and
//! events with other libraries.

mod streams;

use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;

pub use streams::{Event, Failure, Stream};

struct Driver {
    get_current: unsafe extern "C" fn(*mut usize) -> c_int,
    set_current: unsafe extern "C" fn(usize) -> c_int,
}

/// Loads the driver for good, without starting it. It takes the dynamic loader's lock, so no lock
/// may be held around it.
fn driver() -> Option<&'static Driver> {
    static DRIVER: OnceLock<Driver> = OnceLock::new();
    // SAFETY: the types are cuda.h's.
    let load = || unsafe {
        let library = open()?;
        let get_current = function(library, c"cuCtxGetCurrent")?;
        let set_current = function(library, c"cuCtxSetCurrent")?;
        Some(DRIVER.get_or_init(|| Driver { get_current, set_current }))
    };
    DRIVER.get().or_else(load)
}

fn open() -> Option<*mut c_void> {
    // SAFETY: the driver's initialisers are as trusted as the driver.
    let library = unsafe { libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW) };
    (!library.is_null()).then_some(library)
}

/// # Safety
/// The library is open, and `F` is the type of a pointer to that function.
unsafe fn function<F>(library: *mut c_void, name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise.
    unsafe {
        let address = libc::dlsym(library, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

/// Whether the calling thread has a current context.
pub fn has_current_context() -> bool {
    let mut context = 0;
    // SAFETY: the pointer is a reference.
    driver()
        .is_some_and(|driver| unsafe { (driver.get_current)(&mut context) } == 0 && context != 0)
}

/// Replaces the calling thread's current context. A driver that refuses also refuses the calls
/// that needed it, which report why.
///
/// # Safety
/// The context is a device's primary one, whose handle stays valid.
#[inline]
pub unsafe fn make_current(context: usize) {
    if let Some(driver) = driver() {
        // SAFETY: the caller's promise.
        unsafe { (driver.set_current)(context) };
    }
}
