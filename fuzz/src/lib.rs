//! The fuzz targets. Besides a panic, an overflow, a hang or too much memory, a finding is an answer
//! that breaks what the runtime relies on.

use offload_amdgpu_image as amdgpu;
use offload_cuda_image as nvidia;
use offload_plugin_sdk::image::Contents;
use offload_plugin_sdk::{Errc, Parameter, Result};
use offload_vulkan_image::{DYNAMIC_SHARED_ID, MAX_ARGUMENTS};

pub fn container(input: &[u8]) {
    let Some(members) = accepted(offload_container::members(input)).flatten() else { return };
    assert!(members.iter().all(|member| !member.bytes.is_empty()));
    if !input.starts_with(b"CCOB") {
        assert!(members.iter().map(|member| member.bytes.len()).sum::<usize>() <= input.len());
    }
}

pub fn cubin(input: &[u8]) {
    if input.starts_with(b"\x7fELF") {
        nvidia_image(input);
    }
}

pub fn fatbin(input: &[u8]) {
    if input.starts_with(b"\x50\xed\x55\xba") {
        nvidia_image(input);
    }
}

pub fn ptx(input: &[u8]) {
    // It keeps the text in PTX, wherever the fuzzer cuts.
    let text = [b".version", input].concat();
    nvidia_image(&text);
    // The driver reads up to the NUL, and has to see what was checked.
    let loadable = nvidia::loadable(&text);
    assert_eq!(loadable.iter().position(|&byte| byte == 0), Some(loadable.len() - 1));
    assert_eq!(nvidia::inspect(&loadable), nvidia::inspect(&text));
}

fn nvidia_image(image: &[u8]) {
    check_listing(nvidia::inspect(image));
    let device = nvidia::Capability { major: 9, minor: 0 };
    if accepted(nvidia::check(image, device)).is_some() {
        nvidia::searchable(image, device);
        check_listing(nvidia::contents(image, device).map(|contents| Some(vec![contents])));
    }
}

pub fn code_object(input: &[u8]) {
    check_listing(amdgpu::inspect(input));
    let device = amdgpu::TargetId::parse("gfx90a:sramecc+:xnack-").unwrap();
    if let Some((code, _)) = accepted(amdgpu::read(input, &device)) {
        let processor = amdgpu::Processor::named(&device.processor()).unwrap();
        assert_eq!(code.labelled_for(processor).unwrap().len(), input.len());
    }
}

/// A note by itself, so that it can grow and shrink without breaking the ELF file around it.
pub fn amdgpu_metadata(input: &[u8]) {
    for kernel in accepted(amdgpu::Metadata::parse(input)).into_iter().flat_map(|m| m.kernels) {
        let places: Vec<_> = kernel.arguments.iter().map(amdgpu::Argument::place).collect();
        assert!(extent(&places) <= kernel.argument_bytes as usize);
    }
}

pub fn printf(input: &[u8]) {
    let record: Vec<_> = input.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    // SAFETY: the stream is open until it is closed here.
    unsafe {
        let out = libc::fopen(c"/dev/null".as_ptr(), c"w".as_ptr());
        assert!(!out.is_null());
        offload_plugin_sdk::printf::print_to(&record, out);
        libc::fclose(out);
    }
}

pub fn spirv(input: &[u8]) {
    let Some(image) = accepted(offload_vulkan_image::Image::read(input)) else { return };
    assert!(4 * image.code().unwrap().len() <= input.len());
    image.uses_local_size_id();
    for kernel in &image.kernels {
        assert!(extent(kernel.parameters.as_deref().unwrap_or_default()) <= MAX_ARGUMENTS);
        let push = kernel.push;
        let hidden =
            [push.arguments, push.globals, push.assert_log, push.assert_ticket, push.print_ring];
        assert!(hidden.into_iter().flatten().all(|offset| offset + 8 <= push.size));
        let constants = [(0, 64), (DYNAMIC_SHARED_ID, kernel.shared_constant(100))];
        accepted(image.shared_size(kernel, &constants));
    }
    let data = &image.data;
    assert!(data.globals.iter().all(|global| global.offset + global.size <= data.size));
    assert!(data.relocations.iter().all(|offset| offset + 8 <= data.initial.len() as u64));
}

/// The length and checksum are also tried set right, or no change would get past the header.
pub fn cpu_image(input: &[u8]) {
    check_listing(offload_cpu_image::inspect(input));
    if let Some((header, body)) = input.split_at_checked(24) {
        let (checksum, length) = (crc32fast::hash(body), body.len() as u64);
        let sealed = [&header[..12], &checksum.to_le_bytes(), &length.to_le_bytes(), body].concat();
        check_listing(offload_cpu_image::inspect(&sealed));
    }
}

pub fn openmp_image(input: &[u8]) {
    check_listing(offload_cpu_image::inspect(input));
}

fn accepted<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| assert_eq!(error.code(), Errc::INVALID_BINARY, "{error}")).ok()
}

fn check_listing(listing: Result<Option<Vec<Contents>>>) {
    let all = accepted(listing).flatten().unwrap_or_default();
    for kernel in all.iter().flat_map(|contents| &contents.kernels) {
        extent(kernel.parameters.as_deref().unwrap_or_default());
    }
}

/// A launch sizes its argument buffer by the last parameter, so none may end after that.
fn extent(parameters: &[Parameter]) -> usize {
    let end = parameters.last().map_or(0, |last| last.end());
    assert!(parameters.iter().all(|parameter| parameter.end() <= end), "{parameters:?}");
    end
}
