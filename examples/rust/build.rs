//! Builds `kernels.c` into one image, for each target that this machine has a compiler for.

use std::{env, fs, path::Path};

use offload_device_bins::{Emit, Error, Options, Target, build};

const TARGETS: [&str; 3] = ["host", "sm_80", "gfx11-generic"];

fn main() {
    if let Err(error) = build_image() {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}

fn build_image() -> Result<(), Box<dyn std::error::Error>> {
    let mut targets: Vec<Target> = TARGETS.into_iter().map(str::parse).collect::<Result<_, _>>()?;
    let mut options = Options::default();
    // It needs no CUDA toolkit, and also runs on newer GPUs.
    options.emit = Some(Emit::Ptx);
    let image = loop {
        match build("kernels.c".as_ref(), &targets, &options) {
            Err(error @ Error::ToolMissing { target, .. }) if targets.len() > 1 => {
                println!("cargo::warning={error}");
                targets.retain(|&other| other != target);
            }
            built => break built?,
        }
    };
    for file in &image.files_read {
        println!("cargo::rerun-if-changed={}", file.display());
    }
    for line in image.diagnostics.iter().flat_map(|diagnostic| diagnostic.lines()) {
        println!("cargo::warning={line}");
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("kernels.bin"), image.bytes)?)
}
