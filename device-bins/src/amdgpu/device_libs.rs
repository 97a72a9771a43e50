//! Finds ROCm's device libraries, which are optional.

use std::env;
use std::path::PathBuf;

use offload_amdgpu_image::TargetId;

/// The bitcode of the math library, then that of the constants which configure it.
pub(super) fn math(gfx: TargetId) -> Option<Vec<PathBuf>> {
    let root = env::var_os("ROCM_PATH").map_or("/opt/rocm".into(), PathBuf::from);
    let directory = ["amdgcn/bitcode", "lib/amdgcn/bitcode"]
        .map(|directory| root.join(directory))
        .into_iter()
        .find(|directory| directory.join("ocml.bc").is_file())?;
    let libraries = [
        "ocml",
        "oclc_daz_opt_off",
        "oclc_finite_only_off",
        "oclc_unsafe_math_off",
        "oclc_correctly_rounded_sqrt_on",
        if gfx.major < 10 { "oclc_wavefrontsize64_on" } else { "oclc_wavefrontsize64_off" },
        &gfx.processor().replace("gfx", "oclc_isa_version_"),
    ];
    // Releases differ in which constants they have. The linker names one that is needed and absent.
    let files = libraries.iter().map(|name| directory.join(format!("{name}.bc")));
    Some(files.filter(|file| file.is_file()).collect())
}
