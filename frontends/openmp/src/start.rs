//! The runtime's start and end, which follow the programs that register.
//!
//! The devices start with the first image, and so before `main`. That keeps the drivers' start out
//! of the program's timers. And NVIDIA's driver ends in an exit handler, which runs after the
//! destructors of only those objects that were constructed after its start.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use crate::abi::{self, Descriptor, Place, RawEntry};
use crate::error::{self, Result};
use crate::observe::{self, info, tool};
use crate::settings::settings;
use crate::{devices, libomp, registry};

/// `__tgt_register_lib`. The descriptor has to last only until it is unregistered.
pub fn register<E: RawEntry>(clang: u32, descriptor: &'static Descriptor<E>) {
    if clang >= 23 {
        abi::expect_clang_23();
    }
    prepare();
    registry::add(descriptor);
    if !settings().starts_lazily {
        // The program may never use a device. If it does, it meets the failure again.
        let _ = start_devices();
    }
}

/// `__tgt_unregister_lib`
pub fn unregister<E>(descriptor: &Descriptor<E>) {
    if is_in_executable(descriptor) && devices::listed().next().is_some() {
        libomp::finish_initial_tasks();
    }
    error::expect_exit();
    if let Some(library) = registry::remove(descriptor) {
        if registry::libraries().is_empty() {
            // That shows what the program has left mapped.
            info::tables(&Place::of_runtime());
        }
        devices::listed().for_each(|device| device.unload(library));
        end_if_unused();
    }
}

/// A library may also unregister in `dlclose`, but the executable only in `exit`.
fn is_in_executable<T>(object: &T) -> bool {
    let start_of_file = |address: *const c_void| {
        let mut found = MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: it takes any address, and fills the result if it succeeds.
        unsafe {
            (libc::dladdr(address, found.as_mut_ptr()) != 0).then(|| found.assume_init().dli_fbase)
        }
    };
    // SAFETY: it only reads the auxiliary vector.
    let headers = unsafe { libc::getauxval(libc::AT_PHDR) };
    start_of_file(std::ptr::from_ref(object).cast()) == start_of_file(headers as *const c_void)
}

/// What needs no device, and may be done any number of times.
pub fn prepare() {
    libomp::note_whether_it_polls();
    observe::configure();
}

pub fn start_devices() -> Result {
    devices::list()?;
    for device in devices::listed() {
        device.open();
    }
    Ok(())
}

/// Tells a tool of the end. The devices stay, for destructors and for libraries that come later.
pub fn end_if_unused() {
    if registry::libraries().is_empty() {
        devices::listed().for_each(tool::finalize);
    }
}
