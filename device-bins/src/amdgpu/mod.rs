//! Builds for AMD GPUs: clang makes LLVM IR, which is adjusted, and then a linked code object.

mod device_libs;
mod exits;
mod templates;
mod wide_integers;

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::PathBuf;

use offload_amdgpu_image::{PRINTF_SYMBOL, SERVICES_SYMBOL, TargetId};

use crate::clang::{self, Needs};
use crate::front::{self, Front, symbols};
use crate::gpu::marks::{self, Marks};
use crate::gpu::{self, Architecture, header};
use crate::job::Header;
use crate::{Error, Job, Optimization};

pub(crate) const TRIPLE: &str = "amdgcn-amd-amdhsa";

const CLANG: Needs = Needs { oldest: 21, back_end: Some("amdgcn"), lld: true };

const HEADERS: &[Header] = &[
    header!("amdgcn", "amdgpuintrin.h"),
    header!("amdgcn", "__offload_assert_sink.h"),
    header!("amdgcn", "__offload_printf.h"),
    header!("amdgcn", "__offload_services.h"),
];

/// By default clang picks atomic instructions that do nothing to host memory across PCIe.
pub(crate) const ATOMICS_ON_HOST_MEMORY: [&str; 2] =
    ["-fatomic-fine-grained-memory", "-fatomic-remote-memory"];

/// How the names in the math library start.
const MATH: &str = "__ocml_";

/// Whether code can be built for its generation. Whether the processor exists, and has the
/// features, is for clang to say.
pub(crate) fn is_supported(gfx: TargetId) -> bool {
    (9..100).contains(&gfx.major)
}

pub(crate) fn compile(job: &Job, gfx: TargetId) -> Result<Vec<u8>, Error> {
    clang::build_with(job, &CLANG, |clang| make_code_object(job, clang, gfx))
}

fn make_code_object(job: &Job, clang: PathBuf, gfx: TargetId) -> Result<Vec<u8>, Error> {
    let front = Front::new(job, clang, clang_flags(job, gfx));
    let symbols = [
        format!("-D__OFFLOAD_SERVICES_SYMBOL={SERVICES_SYMBOL}"),
        format!("-D__OFFLOAD_PRINTF_SYMBOL={PRINTF_SYMBOL}"),
    ];
    let flags = &symbols.each_ref().map(String::as_str);
    let architecture =
        Architecture { headers: HEADERS, flags, flags_for_templates: templates::FLAGS };
    let module = gpu::module(&front, &architecture, |module, marked| {
        let module = wide_integers::align(&templates::make_kernels(&module, &marked)?);
        Ok(marks::edit_definitions(&module, &marked, with_launch_bounds))
    })?;
    let mut libraries = gpu::cxx_runtime(&front, &module)?;
    let math = symbols::undefined(&module).any(is_math).then(|| device_libs::math(gfx)).flatten();
    libraries.extend(math.iter().flatten().flat_map(|library| front::link_needed_of(library)));

    let module: String = module.split_inclusive('\n').map(uninitialized).collect();
    let module = exits::lower(&front, module)?;
    let mut command = front.compile(&module)?;
    command.args(libraries).args(["-nostdlib", "-o"]).arg(job.scratch("image.co"));
    if !job.options.debug && module.contains("!llvm.dbg.cu") {
        command.arg("-Wl,--strip-debug");
    }
    match job.run(&mut command) {
        // Only now is it known whether a call is left.
        Err(Error::CompileFailed { output, .. }) if math.is_none() && output.contains(MATH) => {
            Err(job.missing(
                "ocml.bc, for the functions of <math.h> that are no single instruction",
                "install ROCm's device libraries (rocm-device-libs), and set ROCM_PATH unless \
                 they are under /opt/rocm",
            ))
        }
        built => built.and_then(|_| job.read("image.co")),
    }
}

fn clang_flags(job: &Job, gfx: TargetId) -> Vec<OsString> {
    // Hidden globals, the default here, could not be found by name.
    let mut flags = vec!["-nogpulib", "-fvisibility=protected"];
    flags.extend(ATOMICS_ON_HOST_MEMORY);
    flags.extend(job.options.debug.then_some("-g"));
    if job.options.optimization == Optimization::O0 {
        // Unoptimised, clang 22 copies only half of some registers in gfx11's 16-bit mode.
        flags.extend(["-Xclang", "-target-feature", "-Xclang", "-real-true16"]);
    }
    let target = [format!("--target={TRIPLE}").into(), format!("-mcpu={gfx}").into()];
    target.into_iter().chain(flags.into_iter().map(OsString::from)).collect()
}

fn with_launch_bounds(definition: &str, marks: &Marks) -> String {
    let sizes = |items| format!(r#""amdgpu-flat-work-group-size"="1,{items}""#);
    marks::with_attributes(definition, marks.max_items.map(sizes))
}

fn is_math(function: &str) -> bool {
    function.starts_with(MATH)
}

/// C starts a plain `__gpu_local` variable at zero, which the AMDGPU back end refuses. No device
/// clears shared memory, so such a definition loses its value here.
fn uninitialized(line: &str) -> Cow<'_, str> {
    const ZEROS: [&str; 8] = [
        " zeroinitializer",
        " 0",
        " 0.000000e+00",
        " 0xH0000",
        " 0xR0000",
        " false",
        " null",
        " addrspacecast (ptr null to ptr addrspace(3))",
    ];
    let without_zero = || {
        let (_, attributes) = line.strip_prefix('@')?.split_once(" = ")?;
        let (qualifiers, _) = attributes.split_once(" global ")?;
        if !qualifiers.ends_with("addrspace(3)") || qualifiers.contains('"') {
            return None;
        }
        let end = line.find(", comdat").or_else(|| line.rfind(", align ")).unwrap_or(line.len());
        let (head, rest) = line.split_at(line[..end].trim_end().len());
        let definition = ZEROS.iter().find_map(|zero| head.strip_suffix(zero))?;
        Some(format!("{definition} undef{rest}"))
    };
    without_zero().map_or(line.into(), Cow::Owned)
}
