//! Checks images, and tells what they hold.

use offload_plugin_sdk::image::{
    CONST_PREFIX, Contents, GlobalEntry, KernelEntry, check_alone, check_name,
};
use offload_plugin_sdk::{Parameter, Result, ensure, error};

use crate::{Image, MAGIC, Role, TARGET, openmp, segments};

const MAX_ARGUMENTS: usize = 1 << 20;

/// Lists an image's kernels and globals. `None` means that it is not in the CPU device's format.
pub fn inspect(image: &[u8]) -> Result<Option<Vec<Contents>>> {
    if !image.starts_with(MAGIC) {
        return Ok(openmp::Image::read(image)?.map(|image| vec![image.contents()]));
    }
    let image = read(image)?;
    let kernels = image.kernels.into_iter().filter(|kernel| kernel.role == Role::User);
    let kernels = kernels.map(|kernel| KernelEntry {
        parameters: Some(parameters(&kernel)),
        static_shared: Some(kernel.static_shared),
        method: Some((kernel.method.to_string(), kernel.reason)),
        name: kernel.name,
        required_group_size: None,
    });
    let globals = image.globals.into_iter().filter(|global| !global.name.starts_with(CONST_PREFIX));
    let globals = globals.map(|crate::Global { name, size }| GlobalEntry { name, size });
    Ok(Some(vec![Contents {
        format: format!("CPU image for {}", image.architecture),
        target: TARGET.into(),
        kernels: kernels.collect(),
        globals: globals.collect(),
    }]))
}

/// A kernel's parameters, as the runtime takes them.
pub fn parameters(kernel: &crate::Kernel) -> Vec<Parameter> {
    let widen = |&crate::Parameter { offset, size }| Parameter {
        offset: offset as usize,
        size: size as usize,
    };
    kernel.parameters.iter().map(widen).collect()
}

/// Reads an image, and checks its table: the checksum shows damage, but not whether that makes sense.
pub fn read(bytes: &[u8]) -> Result<Image<'_>> {
    let (image, size) =
        Image::read_with_size(bytes).map_err(|cause| error!(INVALID_BINARY, "{cause}"))?;
    check_alone("CPU image", bytes, size)?;
    image.builds.iter().try_for_each(|build| segments(build.object).map(drop))?;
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
