//! Keeping the driver up for the program's static destructors.
//!
//! `cuInit` registers exit handlers that shut the driver down, and the C library runs handlers in
//! reverse order. So a destructor can use the driver only if `cuInit` came before its object was
//! constructed. LLVM simply calls `cuInit` that early. We may not: the program may yet fork, or
//! set `CUDA_VISIBLE_DEVICES`. Instead we take a place in the list early, collect the handlers
//! that the driver registers later, and run them from that place. The order is then LLVM's.
//!
//! # Threading
//! `DEFERRED` is a leaf among the locks, and is not held while a handler runs.

use std::ffi::{c_int, c_void};

use parking_lot::Mutex;

use crate::objects;

type Handler = unsafe extern "C" fn(*mut c_void);

unsafe extern "C" {
    fn __cxa_atexit(handler: Handler, argument: *mut c_void, library: *mut c_void) -> c_int;
}

/// Each handler with its argument. `None` once they have run.
static DEFERRED: Mutex<Option<Vec<(Handler, usize)>>> = Mutex::new(Some(Vec::new()));

/// Makes the driver outlast the exit handlers and static destructors that are registered from now
/// on, unless it has been started already. `client` is an address in the code or data that asks.
pub fn outlast_static_destructors(client: usize) {
    let Some(driver) = crate::driver() else { return };
    let loaded = objects::loaded();
    let position_of = |address| loaded.iter().position(|object| object.contains(address));
    let Some(position) = position_of(driver.set_current as usize) else { return };
    // A handler that a library registers before `main` runs when its owner is finalised, in the
    // order of loading. Ours must not come after the driver's own finalisation.
    let is_program = position_of(client) == Some(0);
    if !is_program && position_of(defer as *const () as usize) > Some(position) {
        return;
    }
    // Two threads must not change the rights of the slot's page at once.
    let _alone = DEFERRED.lock();
    let (original, replacement) = (__cxa_atexit as *const () as usize, defer as *const () as usize);
    // SAFETY: the driver is never unloaded, and the two functions have the same signature.
    if unsafe { loaded[position].redirect(c"__cxa_atexit", original, replacement) } {
        // SAFETY: the drop-ins are never unloaded.
        unsafe { libc::atexit(run_deferred) };
    }
}

unsafe extern "C" fn defer(handler: Handler, argument: *mut c_void, library: *mut c_void) -> c_int {
    if let Some(deferred) = &mut *DEFERRED.lock() {
        deferred.push((handler, argument as usize));
        return 0;
    }
    // SAFETY: the arguments are the driver's own.
    unsafe { __cxa_atexit(handler, argument, library) }
}

extern "C" fn run_deferred() {
    let deferred = DEFERRED.lock().take();
    for (handler, argument) in deferred.into_iter().flatten().rev() {
        // SAFETY: the driver asked for this call at exit.
        unsafe { handler(argument as *mut c_void) };
    }
}
