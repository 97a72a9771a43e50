//! The build script of each adapter, whose package name ends in its back end.

fn main() {
    let backend = env!("CARGO_PKG_NAME").rsplit('-').next().unwrap_or_default();
    println!("cargo::rerun-if-changed=../link.rs");
    // It is installed in lib/offload/compat, and opens lib/liboffload.so.1. The loader closes its
    // adapters while static destructors may still release their objects, so it stays loaded.
    println!(
        "cargo::rustc-cdylib-link-arg=-Wl,--soname=libur_adapter_{backend}.so.0,\
         -rpath=$ORIGIN/../..,-znodelete"
    );
}
