use std::path::PathBuf;
use std::{env, fs, io};

use offload_tablegen::plugin::Interface;

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    println!("cargo::rerun-if-changed=build.rs");
    fs::write(out.join("types.rs"), Interface::load().sdk_types())
}
