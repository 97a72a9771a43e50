//! Opens liboffload, and has the macros by which the other modules call it.

use std::sync::OnceLock;

use offload_abi::{Errc, Library};

use crate::error::{Error, Result, check};

const NAME: &str = "liboffload.so.1";

static LIBRARY: OnceLock<Result<Library>> = OnceLock::new();

/// Opens and initialises the library, as any other call does. A failure is permanent.
pub fn start() -> Result {
    library().map(|_| ())
}

#[inline]
pub(crate) fn library() -> Result<&'static Library> {
    LIBRARY.get().unwrap_or_else(open_once).as_ref().map_err(|&error| error)
}

/// Opening takes the dynamic loader's lock, whose holder may be calling from a constructor. So it
/// is not done under `LIBRARY`'s, and a race only adds a reference.
#[cold]
fn open_once() -> &'static Result<Library> {
    let opened = open();
    LIBRARY.get_or_init(|| opened)
}

fn open() -> Result<Library> {
    // SAFETY: the name is that of the library whose API the bindings describe.
    let library = unsafe { Library::open(NAME) }.map_err(|cause| {
        let cause = std::error::Error::source(&cause).unwrap_or(&cause);
        Error::permanent(Errc::UNINITIALIZED, format!("cannot open {NAME}: {cause}"))
    })?;
    // SAFETY: it has no parameters, and its result is the library's, which is never unloaded.
    unsafe { check(library.olInit()) }?;
    Ok(library)
}

/// Calls a function whose pointers are references, or addresses that liboffload checks.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        match $crate::library::library() {
            // SAFETY: handles are checked, and each use passes pointers as the macro requires.
            Ok(library) => unsafe { $crate::error::check(library.$function($($argument),*)) },
            Err(error) => Err(error),
        }
    };
}

/// The same for a function whose last parameter is its output.
macro_rules! get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut output = Default::default();
        call!($function($($argument,)* &mut output)).map(|()| output)
    }};
}

/// Asks for a [`Property`](crate::Property), given the functions for its value and for its size.
macro_rules! query {
    ($value:ident, $size:ident, $subject:expr, $property:expr) => {
        $crate::Property::read(
            || get!($size($subject, $property)),
            |size, output| call!($value($subject, $property, size, output)),
        )
    };
}
