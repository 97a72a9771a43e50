//! Tells which images this processor can run.

use offload_cpu_image::{Build, Image};
use offload_plugin_sdk::{Result, ensure, error};

use crate::arch;

/// Reads an image and takes the best of its builds that this processor can run.
pub(crate) fn select(bytes: &[u8]) -> Result<(Image<'_>, Build<'_>)> {
    let mut image = offload_cpu_image::read(bytes)?;
    let (theirs, ours) = (image.architecture, std::env::consts::ARCH);
    ensure!(theirs == ours, INVALID_BINARY, "the CPU image is for {theirs}, not for {ours}");
    let level = arch::level();
    let build = image.builds.drain(..).rfind(|build| build.level <= level).ok_or_else(|| {
        error!(INVALID_BINARY, "the CPU image has no code for a processor of level {level}")
    })?;
    Ok((image, build))
}
