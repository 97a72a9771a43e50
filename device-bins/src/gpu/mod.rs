//! What the builds for GPUs share: the C library, and how the sources become one module.

mod calls;
mod constants;
pub(crate) mod marks;
mod remedies;

use std::ffi::OsString;

use crate::front::{self, Front, Module, symbols};
use crate::import::text::Head;
use crate::job::Header;
use crate::unit::{Unit, debug_prefix_map};
use crate::{Error, Language, import};
use marks::Marked;

macro_rules! header {
    ($dir:literal, $name:literal) => {
        ($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/include/", $dir, "/", $name)))
    };
}
pub(crate) use header;

const HEADERS: &[Header] = &[
    header!("gpu", "assert.h"),
    header!("gpu", "cassert"),
    header!("gpu", "cfloat"),
    header!("gpu", "climits"),
    header!("gpu", "cmath"),
    header!("gpu", "cstddef"),
    header!("gpu", "cstdint"),
    header!("gpu", "cstdio"),
    header!("gpu", "cstring"),
    header!("gpu", "gpuintrin.h"),
    header!("gpu", "initializer_list"),
    header!("gpu", "limits"),
    header!("gpu", "math.h"),
    header!("gpu", "stdio.h"),
    header!("gpu", "string.h"),
    header!("gpu", "type_traits"),
    header!("gpu", "utility"),
    header!("gpu", "__offload_assert_log.h"),
    header!("gpu", "__offload_cxx_runtime.h"),
    header!("gpu", "__offload_float_parts.h"),
];

/// What the CPU device's headers include too.
pub(crate) const PORTABLE_HEADERS: &[Header] = &[
    header!("dialect", "__offload_integers.h"),
    header!("dialect", "__offload_lanes.h"),
    header!("dialect", "__offload_portable.h"),
    header!("dialect", "__offload_reductions.h"),
    header!("dialect", "__offload_shuffles.h"),
];

const CXX: &[&str] = &["-fno-exceptions", "-fno-rtti"];

/// What `__offload_cxx_runtime.h` defines.
const CXX_RUNTIME_FUNCTIONS: &[&str] = &["__cxa_atexit", "__cxa_pure_virtual"];

/// What differs in how the sources are read for a kind of GPU.
#[derive(Default)]
pub(crate) struct Architecture<'a> {
    pub headers: &'a [Header],
    /// They follow the user's.
    pub flags: &'a [&'a str],
    /// Further ones for a source that has template kernels.
    pub flags_for_templates: &'a [&'a str],
}

/// Makes one unoptimised module of the job's sources. `apply_marks` edits each source's module.
pub(crate) fn module(
    front: &Front,
    architecture: &Architecture,
    mut apply_marks: impl FnMut(String, Marked) -> Result<String, String>,
) -> Result<String, Error> {
    let job = front.job;
    let headers = job.write_headers(&[HEADERS, PORTABLE_HEADERS, architecture.headers].concat())?;
    // Inline assembly may be spelled `asm`, which -std=c17 would take for a name.
    let mut flags: Vec<OsString> = vec!["-nostdlibinc".into(), "-fgnu-keywords".into()];
    flags.extend([
        debug_prefix_map(&headers, "/offload/include"),
        "-isystem".into(),
        headers.into(),
    ]);
    // Asking for remarks, here from no pass, makes the IR keep the places that later warnings name.
    flags.push("-Rpass=^$".into());
    flags.extend(architecture.flags.iter().map(OsString::from));
    let flags = |source: &Unit| {
        let cxx = if source.language == Language::Cxx { CXX } else { &[] };
        flags.iter().cloned().chain(cxx.iter().map(OsString::from)).collect()
    };
    let mut modules = remedies::translate(front, flags, architecture.flags_for_templates)?;
    for Module { name, text } in &mut modules {
        let applied = marks::take(text)
            .and_then(|(text, marked)| apply_marks(calls::redirect(text, &marked)?, marked));
        *text = applied.map_err(|cause| job.failed(format!("{name}: {cause}")))?;
    }
    let translate = |source: &Unit| Ok(front.translate([source], flags)?.remove(0).text);
    let modules = import::complete(front, modules, translate)?;
    let is_linked = modules.len() > 1;
    let module = constants::mark(front.link(modules)?);
    Ok(if is_linked {
        module.lines().map(|line| make_private(line) + "\n").collect()
    } else {
        module
    })
}

/// Once the sources are linked, no more callers can come. A function that stayed exported would stay
/// in the image after it is inlined, where AMD's back end warns of the shared memory that it uses.
pub(crate) fn make_private(line: &str) -> String {
    match Head::parse(line) {
        Some(mut head) if head.symbol.is_sole_definition() && !head.is_kernel() => {
            head.before.retain(|word| !["hidden", "protected", "dso_local"].contains(word));
            head.before.insert(1, "internal");
            head.print()
        }
        _ => line.into(),
    }
}

/// The flags that link the C++ runtime, if the module uses it. It is not always there, because it
/// adds a destructor kernel to the image.
pub(crate) fn cxx_runtime(front: &Front, module: &str) -> Result<Vec<OsString>, Error> {
    if !symbols::undefined(module).any(|name| CXX_RUNTIME_FUNCTIONS.contains(&name)) {
        return Ok(Vec::new());
    }
    let job = front.job;
    let bitcode = job.scratch("cxx_runtime.bc");
    let mut command = front.clang();
    command.arg(format!("-D__OFFLOAD_ATEXIT_SLOTS={}", module.matches("@__cxa_atexit(").count()));
    command.args(CXX).args(["-O2", "-w"]).args(front::NO_PASSES);
    command.args(["-c", "-emit-llvm", "-o"]).arg(&bitcode);
    job.run(command.args(["-x", "c++"]).arg(job.scratch("include/__offload_cxx_runtime.h")))?;
    Ok(front::link_all_of(&bitcode).into())
}
