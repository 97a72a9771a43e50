//! A library that stands before ROCr, for what the simulated machine and ROCr 6.3 cannot show.

use std::ffi::{CStr, c_char};
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use libloading::os::unix::Library;
use offload_test_support::{Outcome, output_of, tool};
use tempfile::NamedTempFile;

use crate::simulator;

macro_rules! constants {
    ($($any:tt)*) => {};
}
use constants as structs;

macro_rules! functions {
    ($($name:ident $parameters:tt -> $result:ty;)*) => {
        /// Each with the type of its result.
        pub const FUNCTIONS: &[(&str, &str)] = &[$((stringify!($name), stringify!($result))),*];
    };
}

include!("../../src/hsa/declarations.rs");

/// Builds stand_in.c. A process that has loaded it takes it for ROCr.
pub fn build() -> Outcome<NamedTempFile> {
    let (file, rocr) = (NamedTempFile::new()?, simulator()?.rocr());
    let forward =
        |&(name, result): &(&str, &str)| format!("FORWARD({name}, {})", u8::from(result == "u32"));
    let mut clang = Command::new(tool("clang-22")?);
    clang.args(["-shared", "-fPIC", "-Wl,-soname,libhsa-runtime64.so.1", "-o"]).arg(file.path());
    clang.arg(format!("-DROCR={rocr:?}"));
    clang.arg(format!("-DFUNCTIONS={}", String::from_iter(FUNCTIONS.iter().map(forward))));
    clang.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/simulated/stand_in.c"));
    output_of(&mut clang).map(|_| file)
}

/// Gets a function's name and arguments after ROCr has answered. True turns the status into success.
pub type Amend = fn(&str, &[usize; 8]) -> bool;

/// Has `amend` change ROCr's answers for the rest of this process.
pub fn install(amend: Amend) -> Outcome {
    static AMEND: OnceLock<Amend> = OnceLock::new();
    type Hook = unsafe extern "C" fn(*const c_char, &[usize; 8], i32) -> i32;
    unsafe extern "C" fn hook(name: *const c_char, arguments: &[usize; 8], status: i32) -> i32 {
        // SAFETY: the name is a literal.
        let name = unsafe { CStr::from_ptr(name) }.to_str().unwrap();
        if AMEND.get().unwrap()(name, arguments) { 0 } else { status }
    }
    AMEND.set(amend).unwrap();
    // SAFETY: the library has no constructor, defines this variable, and stays loaded.
    unsafe {
        let library = Library::new(build()?.path())?;
        library.get::<*mut Hook>("amend")?.write(hook);
        std::mem::forget(library);
    }
    Ok(())
}

/// How often the plugin has rung one since [`install`].
pub fn doorbells() -> usize {
    // SAFETY: the library is loaded already, and defines this variable.
    unsafe {
        let library = Library::new("libhsa-runtime64.so.1").unwrap();
        library.get::<&AtomicUsize>("doorbells").unwrap().load(Ordering::SeqCst)
    }
}

/// Puts an answer where a call's argument points.
pub fn answer<T>(output: usize, value: T) -> bool {
    // SAFETY: the tests answer with the type that the call asks for.
    unsafe { (output as *mut T).write_unaligned(value) };
    true
}
