//! Lets the runtime build on an architecture without a port. The plugin lists no device there.

use std::ffi::c_void;

use offload_plugin_sdk::Address;

pub const IS_SUPPORTED: bool = false;

pub fn level() -> u8 {
    0
}

pub fn vector_bytes() -> u32 {
    16
}

#[derive(Default)]
pub struct Exit(());

pub struct GroupMemory(());

impl GroupMemory {
    pub unsafe fn install(_base: Address) -> Self {
        unreachable!("there is no device")
    }
}

pub unsafe fn enter(_exit: &Exit, _stack: Address, _entry: Address, _argument: *const c_void) {
    unreachable!("there is no device")
}

pub unsafe fn leave(_exit: &Exit) -> ! {
    unreachable!("there is no device")
}

pub unsafe fn leave_after_signal(_exit: &Exit, _context: *mut libc::ucontext_t) -> bool {
    false
}

pub unsafe fn interrupted_at(_context: *mut libc::ucontext_t) -> Address {
    0
}
