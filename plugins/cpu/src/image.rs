//! Tells which images the device takes, and what they hold.

use offload_cpu_image as format;
use offload_cpu_image::{Build, Image, Role};
use offload_plugin_sdk::image::{Contents, GlobalEntry, KernelEntry, check_name};
use offload_plugin_sdk::{Parameter, Result, ensure, error};

use crate::{arch, info, library, openmp};

const MAX_ARGUMENTS: usize = 1 << 20;

/// Lists an image's kernels and globals. `None` means that it is not in the CPU device's format.
pub fn inspect(image: &[u8]) -> Result<Option<Vec<Contents>>> {
    let image = match Image::read(image) {
        Err(format::Error::Foreign) => {
            return Ok(openmp::Image::read(image)?.map(|image| vec![image.contents()]));
        }
        image => checked(image)?,
    };
    let kernels = image.kernels.into_iter().filter(|kernel| kernel.role == Role::User);
    let kernels = kernels.map(|kernel| KernelEntry {
        parameters: Some(parameters(&kernel)),
        static_shared: Some(kernel.static_shared),
        method: Some((kernel.method.to_string(), kernel.reason)),
        name: kernel.name,
    });
    let globals =
        image.globals.into_iter().map(|format::Global { name, size }| GlobalEntry { name, size });
    Ok(Some(vec![Contents {
        format: format!("CPU image for {}", image.architecture),
        target: info::TARGET.into(),
        kernels: kernels.collect(),
        globals: globals.collect(),
    }]))
}

/// Reads an image and takes the best of its builds that this processor can run.
pub(crate) fn select(bytes: &[u8]) -> Result<(Image<'_>, Build<'_>)> {
    let mut image = checked(Image::read(bytes))?;
    let (theirs, ours) = (image.architecture, std::env::consts::ARCH);
    ensure!(theirs == ours, INVALID_BINARY, "the CPU image is for {theirs}, not for {ours}");
    let level = arch::level();
    let build = image.builds.drain(..).rfind(|build| build.level <= level).ok_or_else(|| {
        error!(INVALID_BINARY, "the CPU image has no code for a processor of level {level}")
    })?;
    Ok((image, build))
}

pub(crate) fn parameters(kernel: &format::Kernel) -> Vec<Parameter> {
    let widen = |&format::Parameter { offset, size }| Parameter {
        offset: offset as usize,
        size: size as usize,
    };
    kernel.parameters.iter().map(widen).collect()
}

/// The checksum shows damage, but not whether the table makes sense.
fn checked(image: Result<Image<'_>, format::Error>) -> Result<Image<'_>> {
    let image = image.map_err(|cause| error!(INVALID_BINARY, "{cause}"))?;
    image.builds.iter().try_for_each(|build| library::check(build.object))?;
    image.globals.iter().try_for_each(|global| check_name(global.name.as_bytes()))?;
    for kernel in &image.kernels {
        let (name, parameters) = (&kernel.name, parameters(kernel));
        check_name(name.as_bytes())?;
        ensure!(
            parameters.is_sorted_by_key(|parameter| parameter.end()),
            INVALID_BINARY,
            "the CPU image is damaged: the parameters of kernel '{name}' are out of order"
        );
        let size = parameters.last().map_or(0, |last| last.end());
        ensure!(
            size <= MAX_ARGUMENTS,
            INVALID_BINARY,
            "kernel '{name}' has {size} bytes of arguments; the limit is {MAX_ARGUMENTS}"
        );
    }
    Ok(image)
}
