//! Finds the parts of the CUDA toolkit, which is optional.

use std::env;
use std::path::PathBuf;

use offload_cuda_image::Arch;

use crate::tool;

const ROOT_VARIABLES: [&str; 2] = ["CUDA_HOME", "CUDA_PATH"];
const USUAL_ROOTS: [&str; 3] = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"];

/// The first `ptxas` that knows `sm`.
pub(super) fn ptxas(sm: Arch) -> Option<PathBuf> {
    let in_toolkits = roots().map(|root| root.join("bin/ptxas"));
    let mut all = tool::find("ptxas").into_iter().chain(in_toolkits);
    all.find(|ptxas| tool::ask(ptxas, "--help").contains(&format!("'{sm}'")))
}

/// NVIDIA's math library, as LLVM bitcode.
pub(super) fn libdevice() -> Option<PathBuf> {
    let ptxas = tool::find("ptxas").and_then(|ptxas| ptxas.canonicalize().ok());
    let root_of_ptxas = ptxas.and_then(|ptxas| Some(ptxas.parent()?.parent()?.to_owned()));
    let roots = root_of_ptxas.into_iter().chain(roots());
    roots.map(|root| root.join("nvvm/libdevice/libdevice.10.bc")).find(|file| file.is_file())
}

/// A toolkit that the environment names takes the place of the usual ones.
fn roots() -> impl Iterator<Item = PathBuf> {
    let named = ROOT_VARIABLES.into_iter().filter_map(env::var_os);
    let named: Vec<_> = named.filter_map(|root| std::path::absolute(root).ok()).collect();
    let usual = named.is_empty().then_some(USUAL_ROOTS.map(PathBuf::from));
    named.into_iter().chain(usual.into_iter().flatten())
}
