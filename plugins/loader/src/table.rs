//! Calling a table's functions, and owning what they give out.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

use offload_abi::plugin::{PluginError, PluginTable};
use offload_plugin_sdk::convert::text;
use offload_plugin_sdk::{Errc, Error, Result, error};

pub type Table = Arc<PluginTable>;
pub type Handle = *mut c_void;

/// Enough for a failed assert with its expression, file and function.
const DETAILS_BYTES: usize = 4096;

/// One of the plugin's objects, which is released with this.
pub struct Object {
    pub table: Table,
    pub handle: Handle,
    release: Option<unsafe extern "C" fn(Handle)>,
}

// SAFETY: the header lets any thread use a handle.
unsafe impl Send for Object {}
// SAFETY: it also lets calls overlap, with the same exception that the traits make.
unsafe impl Sync for Object {}

impl Object {
    /// # Safety
    /// The handle is live, and `release` is the table's function for its type.
    pub unsafe fn new(
        table: &Table,
        handle: Handle,
        release: Option<unsafe extern "C" fn(Handle)>,
    ) -> Self {
        Self { table: table.clone(), handle, release }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: the constructor's caller vouched for the pair.
            unsafe { release(self.handle) };
        }
    }
}

/// Calls a function that can fail, which is unsafe. A null one gives `UNSUPPORTED`.
macro_rules! call {
    ($table:expr, $function:ident($($argument:expr),*)) => {
        match $table.$function {
            Some(function) => {
                $crate::table::check(stringify!($function), |report| function($($argument,)* report))
            }
            None => Err(offload_plugin_sdk::error!(
                UNSUPPORTED,
                "the plugin has no {}",
                stringify!($function)
            )),
        }
    };
}
pub(crate) use call;

#[inline]
pub fn check(function: &str, call: impl FnOnce(*mut PluginError) -> Errc) -> Result<()> {
    let mut room = [const { MaybeUninit::<c_char>::uninit() }; DETAILS_BYTES];
    room[0].write(0);
    room[DETAILS_BYTES - 1].write(0);
    let details = room.as_mut_ptr().cast();
    // The last NUL is out of the plugin's reach.
    match call(&mut PluginError { details, capacity: DETAILS_BYTES - 1 }) {
        Errc::SUCCESS => Ok(()),
        // SAFETY: the room holds a text, which is empty unless the plugin wrote one.
        code => Err(failure(function, code, unsafe { text(details) })),
    }
}

#[cold]
fn failure(function: &str, code: Errc, details: String) -> Error {
    let details =
        if details.is_empty() { format!("the plugin's {function} failed") } else { details };
    match code.name() {
        Some(_) => Error::new(code, details),
        None => error!(BACKEND_FAILURE, "{details}, with the unknown code {}", code.0),
    }
}
