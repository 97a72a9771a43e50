//! Makes the library's types and entry points from its headers, and names the shared library.

// The tests read the headers too, and use other parts.
#[allow(dead_code)]
mod header;
mod rust;

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("types.rs"), rust::types())?;
    fs::write(out.join("exports.rs"), rust::exports())?;
    println!("cargo::rerun-if-changed=include/hip/api");

    // In a build tree, programs find the two libraries under their installed names. A link may be
    // there already.
    if let Some(built) = out.ancestors().nth(3) {
        let _ = symlink("deps/liboffload_hip.so", built.join("liboffload_hip.so.1"));
        let _ = symlink("deps/liboffload_capi.so", built.join("liboffload.so.1"));
    }
    for argument in [
        "-soname,liboffload_hip.so.1",
        // liboffload.so.1 is beside it.
        "-rpath,$ORIGIN",
        // Allocations and callbacks outlive the libraries that made them.
        "-z,nodelete",
        // As in liboffload. The main thread's own stream then also lasts through static destructors.
        "--wrap=__cxa_thread_atexit_impl",
    ] {
        println!("cargo::rustc-cdylib-link-arg=-Wl,{argument}");
    }
    Ok(())
}
