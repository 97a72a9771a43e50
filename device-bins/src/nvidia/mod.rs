//! Builds for NVIDIA GPUs: clang makes PTX, asserts are wired into it, and `ptxas` makes a cubin.

mod asserts;
mod listing;
mod sm;
mod toolkit;

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use listing::Listing;
use offload_cuda_image::{Arch, BUFFER_ALIGNMENT, alignment_symbol};
pub(crate) use sm::{is_supported, ptx_version};

use crate::clang::{self, Needs};
use crate::front::{self, Front, symbols};
use crate::gpu::marks::{self, Marks};
use crate::gpu::{self, Architecture, header};
use crate::job::Header;
use crate::{Emit, Error, Job, Optimization};

pub(crate) const TRIPLE: &str = "nvptx64-nvidia-cuda";

const CLANG: Needs = Needs { oldest: 20, back_end: Some("nvptx64"), lld: false };

const HEADERS: &[Header] =
    &[header!("nvptx", "nvptxintrin.h"), header!("nvptx", "__offload_assert_sink.h")];

/// What the driver supplies to every module.
const DRIVER_FUNCTIONS: &[&str] = &["vprintf", "malloc", "free", "__assertfail"];

/// Kernels with more parameter bytes than this need PTX 8.1.
const SMALL_PARAMETER_BYTES: usize = 4096;

/// Returns one image, or if `portable`, the PTX after the cubin so that newer GPUs can run it.
pub(crate) fn compile(job: &Job, sm: Arch, portable: bool) -> Result<Vec<Vec<u8>>, Error> {
    let ptx = clang::build_with(job, &CLANG, |clang| make_ptx(job, clang, sm))?;
    let ptxas = match job.options.emit {
        Some(Emit::Ptx) => return Ok(vec![ptx.into()]),
        Some(Emit::Cubin) => toolkit::ptxas(sm).ok_or_else(|| {
            job.missing(
                "a ptxas that knows this GPU",
                "install the CUDA toolkit and put its bin directory on PATH, or pass --emit ptx",
            )
        })?,
        None => match toolkit::ptxas(sm) {
            Some(ptxas) => ptxas,
            None => {
                job.note(format!(
                    "note: no ptxas for {sm} was found, so the image holds PTX, which the driver \
                     compiles when it loads; the CUDA toolkit has ptxas, and --emit ptx silences this"
                ));
                return Ok(vec![ptx.into()]);
            }
        },
    };
    let cubin = assemble(job, &ptxas, sm, &ptx)?;
    Ok(if portable && job.options.emit.is_none() { vec![cubin, ptx.into()] } else { vec![cubin] })
}

fn make_ptx(job: &Job, clang: PathBuf, sm: Arch) -> Result<String, Error> {
    let front = Front::new(job, clang, clang_flags(job, sm));
    let architecture = Architecture { headers: HEADERS, ..Architecture::default() };
    let module = gpu::module(&front, &architecture, |module, marked| {
        Ok(marks::edit_definitions(&module, &marked, with_launch_bounds))
    })?;
    let mut command = front.compile(&module)?;
    command.args(gpu::cxx_runtime(&front, &module)?);
    let libdevice = symbols::undefined(&module).any(is_math).then(toolkit::libdevice).flatten();
    command.args(libdevice.iter().flat_map(|library| front::link_needed_of(library)));
    let ptx = job.run(command.args(["-S", "-o", "-"]))?;
    let ptx: String =
        String::from_utf8_lossy(&ptx).split_inclusive('\n').map(without_inner_quotes).collect();

    let listing = Listing::parse(&ptx);
    // Only now is it known whether a call is left.
    if libdevice.is_none() && listing.externals().any(is_math) {
        return Err(job.missing(
            "libdevice.10.bc, for the functions of <math.h> that are no single instruction",
            "install the CUDA toolkit and put its bin directory on PATH",
        ));
    }
    check_defined(job, &listing)?;

    let mut ptx = asserts::connect(&listing) + &alignment_marks(&listing);
    let version = ptx_version(sm);
    if version < 81 && Listing::parse(&ptx).most_parameter_bytes() > SMALL_PARAMETER_BYTES {
        let old = format!(".version {}.{}", version / 10, version % 10);
        ptx = ptx.replacen(&old, ".version 8.1", 1);
    }
    let counted = offload_cuda_image::count_prints(ptx.as_bytes());
    Ok(counted.map_or(ptx, |counted| String::from_utf8_lossy(&counted).into_owned()))
}

fn with_launch_bounds(definition: &str, marks: &Marks) -> String {
    let items = marks.max_items.map(|items| format!(r#""nvvm.maxntid"="{items}""#));
    let groups = marks.min_groups.map(|groups| format!(r#""nvvm.minctasm"="{groups}""#));
    marks::with_attributes(definition, items.into_iter().chain(groups))
}

/// ptxas ends the name in a `.file` line at the first quote, escaped or not.
fn without_inner_quotes(line: &str) -> Cow<'_, str> {
    if line.trim_start().starts_with(".file") {
        line.replace(r"\\", r"\134").replace(r#"\""#, r"\042").into()
    } else {
        line.into()
    }
}

fn is_math(function: &str) -> bool {
    function.starts_with("__nv_")
}

/// Without this, PTX that can never load would count as built.
fn check_defined(job: &Job, listing: &Listing) -> Result<(), Error> {
    let undefined: Vec<_> =
        listing.externals().filter(|name| !DRIVER_FUNCTIONS.contains(name)).collect();
    if undefined.is_empty() {
        return Ok(());
    }
    Err(job.failed(format!(
        "{}: used but not defined: {}\nThe sources are a whole program; nothing else is linked.",
        job.name(),
        undefined.join(", ")
    )))
}

/// The globals by which the runtime finds wide parameters where a C struct has them.
fn alignment_marks(listing: &Listing) -> String {
    let mut marks = String::new();
    for kernel in listing.kernels() {
        let alignments = listing.parameters(kernel).map(|parameter| parameter.align).enumerate();
        for (index, align) in alignments.filter(|&(_, align)| align > BUFFER_ALIGNMENT) {
            marks += &format!(
                ".visible .global .b8 {}[{align}];\n",
                alignment_symbol(kernel.name, index)
            );
        }
    }
    marks
}

fn clang_flags(job: &Job, sm: Arch) -> Vec<OsString> {
    let mut flags = vec![
        format!("--target={TRIPLE}").into(),
        format!("-march={sm}").into(),
        format!("--cuda-feature=+ptx{}", ptx_version(sm)).into(),
        "-nogpulib".into(),
        "-fno-verbose-asm".into(),
    ];
    if job.options.debug {
        // ptxas takes full debug information only for code that it does not optimise.
        let full = job.options.optimization == Optimization::O0;
        flags.push(if full { "-g" } else { "-gline-directives-only" }.into());
    }
    flags
}

fn assemble(job: &Job, ptxas: &Path, sm: Arch, ptx: &str) -> Result<Vec<u8>, Error> {
    job.write("image.ptx", ptx)?;
    let mut command = Command::new(ptxas);
    // Relative names keep the scratch directory out of the cubin and of ptxas's messages.
    command.current_dir(job.scratch("")).arg(format!("--gpu-name={sm}"));
    match (job.options.optimization, job.options.debug) {
        (Optimization::O0, true) => command.args(["-O0", "--device-debug"]),
        (Optimization::O0, false) => command.arg("-O0"),
        (_, true) => command.arg("--generate-line-info"),
        (_, false) => &mut command,
    };
    job.run(command.args(["-o", "image.cubin", "image.ptx"]))?;
    job.read("image.cubin")
}
