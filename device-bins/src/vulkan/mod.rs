//! Builds for Vulkan. GLSL goes through glslang and Slang through `slangc`.
//!
//! No clang makes Vulkan's SPIR-V of C, and Slang only looks like C: its integers are not promoted,
//! and its globals are not memory. So clang inlines and optimises each kernel, the modules here
//! restate its IR in Slang, and `slangc` makes the SPIR-V.

mod data;
mod divergence;
mod entry;
mod flow;
mod function;
mod instruction;
mod kernels;
mod memory;
mod print;
mod program;
mod rounds;
mod scalar;
mod shader;
mod spaces;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use offload_vulkan_image::{DYNAMIC_SHARED_ID, Image, MASKED_LOADS_ID};

use crate::clang::{self, Needs};
use crate::front::{Front, floats};
use crate::gpu::marks::{self, Marked};
use crate::gpu::{self, Architecture, header};
use crate::job::Header;
use crate::{Error, Job, Language, Optimization, import, ir, tool};

pub(crate) const TRIPLE: &str = "spirv-unknown-vulkan";

const CLANG: Needs = Needs { oldest: 22, back_end: None, lld: false };

const HEADERS: &[Header] = &[
    header!("vulkan", "spirvintrin.h"),
    header!("vulkan", "__offload_assert_log.h"),
    header!("vulkan", "__offload_math.h"),
];

const OUTPUT: &str = "image.spv";

pub(crate) fn compile(job: &Job) -> Result<Vec<u8>, Error> {
    let source = &job.sources[0];
    let bytes = match source.language {
        Language::Glsl => shader::compile_glsl(job, source)?,
        Language::Slang => shader::compile_slang(job, source)?,
        _ => compile_c(job)?,
    };
    // What could never load does not count as built.
    Image::read(&bytes).map_err(|cause| refused(job, cause))?;
    Ok(bytes)
}

fn compile_c(job: &Job) -> Result<Vec<u8>, Error> {
    let mut slangc = slangc(job)?;
    let (module, marked) = clang::build_with(job, &CLANG, |clang| inlined_module(job, clang))?;
    let (slang, mut manifest) = program::translate(&module).map_err(|cause| refused(job, cause))?;
    let bounds = import::launch_bounds(&module);
    for kernel in &mut manifest.kernels {
        let marked = marks::of(&marked, &kernel.name).and_then(|marks| marks.max_items);
        kernel.max_group_size = marked.or_else(|| bounds.get(kernel.name.as_str()).copied());
    }
    slangc.args(["-fp-mode", "precise", "-capability", "vk_mem_model"]);
    slangc.arg(format!("-DOFFLOAD_DYNAMIC_SHARED_ID={DYNAMIC_SHARED_ID}"));
    slangc.arg(format!("-DOFFLOAD_MASKED_LOADS_ID={MASKED_LOADS_ID}"));
    // Its warnings are about text that the user never sees.
    job.run_quietly(slangc.arg(job.write("image.slang", slang)?))?;
    let real_name = |name: &str| {
        let mut numbered = manifest.kernels.iter().enumerate();
        let found = numbered.find(|&(number, _)| entry::Entry::name(number) == name);
        found.map_or(name, |(_, kernel)| &kernel.name).to_owned()
    };
    offload_vulkan_image::amend(&job.read(OUTPUT)?, &manifest, real_name)
        .map_err(|cause| refused(job, cause))
}

fn inlined_module(job: &Job, clang: PathBuf) -> Result<(String, Marked), Error> {
    let flags = ["--target=spirv64-unknown-unknown", "-nogpulib", "-fno-discard-value-names"];
    let front = Front::new(job, clang, flags.map(OsString::from).into());
    let level = (job.options.optimization == Optimization::O0).then_some("-O1");

    let mut flags = vec!["-fconvergent-functions", "-fno-threadsafe-statics"];
    // Nothing is linked, so loops must not become calls.
    flags.extend(["-fno-builtin-strlen", "-fno-builtin-wcslen"]);
    flags.extend(level);
    let architecture = Architecture { headers: HEADERS, flags: &flags, ..Architecture::default() };
    let mut marked = Marked::new();
    let module = gpu::module(&front, &architecture, |module, more| {
        let as_kernel = |line: &str, _: &_| line.replacen(" spir_func ", " spir_kernel ", 1);
        let module = marks::edit_definitions(&module, &more, as_kernel);
        kernels::check_parameters(&module)?;
        marked.extend(more);
        Ok(module)
    })?;

    let mut flags = vec!["-fno-vectorize", "-fno-slp-vectorize"];
    // Pointers are told apart within one function only, and only a kernel can end a work-item.
    flags.extend(["-mllvm", "-force-remove-attribute=noinline"]);
    flags.extend(["-mllvm", "-force-attribute=alwaysinline"]);
    // A loop's closed form may need a 65-bit integer, and a product made of halves becomes a 128-bit one.
    flags.extend(["-mllvm", "-replexitval=never", "-mllvm", "-opt-disable=aggressive-instcombine"]);
    // Once a pass is disabled, clang 23 would list all that it runs.
    flags.extend(["-mllvm", "-opt-bisect-verbose=false"]);
    flags.extend(level);
    let flags: Vec<_> = flags.into_iter().map(OsString::from).collect();
    Ok((floats::in_hexadecimal(&front.optimize(&module, &flags)?), marked))
}

fn slangc(job: &Job) -> Result<Command, Error> {
    let slangc = tool::find("slangc").ok_or_else(|| {
        job.missing("slangc", "install Slang (it is also in the Vulkan SDK) and put it on PATH")
    })?;
    let mut command = Command::new(slangc);
    // Drivers optimise, and Slang needs a further library for it.
    command.args(["-target", "spirv", "-profile", "spirv_1_5", "-O0"]);
    command.args(["-fvk-use-entrypoint-name", "-fvk-use-c-layout"]);
    // That lane operations add to the profile is no news.
    command.args(["-warnings-disable", "41012", "-o"]).arg(job.scratch(OUTPUT));
    Ok(command)
}

fn refused(job: &Job, cause: impl std::fmt::Display) -> Error {
    job.failed(format!("{}: {cause}", job.name()))
}
