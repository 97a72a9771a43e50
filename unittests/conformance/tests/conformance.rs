//! The suite on this machine's devices, on Vulkan under the validation layer, and on the simulated
//! CUDA and AMD drivers. LLVM's library runs on the CUDA one, which checks the tests themselves.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use amdgpu_sim::Simulator;
use libtest_mimic::Arguments;
use offload_conformance::Rig;
use offload_test_support::{Outcome, Stop, clang_23, llvm_offload, missing, tool};
use offload_vulkan_sim::Environment;

/// Slow groups that would learn nothing new from a simulator's second, identical GPU.
const FIRST_DEVICE_GROUPS: [&str; 7] =
    ["dialect", "lanes", "math", "work_group", "linking", "random", "leaks"];

fn rig(name: &str, library: PathBuf) -> Rig {
    let mut rig = Rig::new(name, library);
    rig.cache = Some(Path::new(env!("CARGO_TARGET_TMPDIR")).join("conformance"));
    rig
}

fn simulated(name: &str, library: PathBuf) -> Rig {
    let mut search_path = vec![offload_cuda_sim::library_dir()];
    search_path.extend(env::var_os("LD_LIBRARY_PATH").iter().flat_map(env::split_paths));
    let mut rig = rig(name, library);
    rig.environment = vec![("LD_LIBRARY_PATH".into(), env::join_paths(search_path).unwrap())];
    rig.needs = vec![("cuda".into(), "cuda-sim".into())];
    rig.first_device_groups = FIRST_DEVICE_GROUPS.map(String::from).into();
    rig.other_devices = false;
    rig
}

/// On whatever Vulkan devices there are, and software ones too.
fn vulkan(
    name: &str,
    library: &Path,
    environment: Outcome<Environment>,
) -> Result<Rig, (String, Stop)> {
    let mut rig = rig(name, library.into());
    rig.environment = environment.map_err(|stop| (name.into(), stop))?;
    rig.needs = vec![("vulkan".into(), offload_vulkan_sim::NEED.into())];
    rig.other_devices = false;
    rig.forbidden_output = Some(offload_vulkan_sim::VALIDATION_MARK.into());
    Ok(rig)
}

fn simulated_amd(name: &str, library: PathBuf) -> Result<Rig, (String, Stop)> {
    let simulator = Simulator::find().map_err(|reason| (name.into(), missing("rocr", reason)))?;
    let mut rig = rig(name, library);
    let environment = simulator.gpus(2).environment().into_iter();
    rig.environment = environment.map(|(name, value)| (name.into(), value)).collect();
    rig.needs = vec![("amdgpu".into(), "rocr".into())];
    rig.first_device_groups = FIRST_DEVICE_GROUPS.map(String::from).into();
    rig.other_devices = false;
    Ok(rig)
}

/// The dialect's tests, on one of the other rigs, with kernels that clang 23 has built.
fn with_clang_23(rig: Result<Rig, (String, Stop)>) -> Result<Rig, (String, Stop)> {
    let rename = |name: &str| format!("clang23::{name}").trim_end_matches(':').to_owned();
    let mut rig = rig.map_err(|(name, stop)| (rename(&name), stop))?;
    rig.name = rename(&rig.name);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("conformance-clang-23");
    let search_path = search_path_of_clang_23(&folder).map_err(|stop| (rig.name.clone(), stop))?;
    rig.environment.push(("PATH".into(), search_path));
    rig.cache = Some(folder);
    rig.groups = ["dialect", "lanes", "math", "work_group"].map(String::from).into();
    Ok(rig)
}

/// It borrows an older lld, or else it would be passed over for AMD GPUs.
fn search_path_of_clang_23(folder: &Path) -> Outcome<OsString> {
    let (clang, lld, link) = (clang_23()?, tool("ld.lld-22")?, folder.join("ld.lld"));
    fs::create_dir_all(folder)?;
    if let Err(error) = symlink(lld, link)
        && error.kind() != ErrorKind::AlreadyExists
    {
        return Err(error.into());
    }
    let rest = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths([clang, folder.into()].into_iter().chain(env::split_paths(&rest)))?)
}

fn rigs() -> Vec<Result<Rig, (String, Stop)>> {
    let ours = env::current_exe().unwrap().with_file_name("liboffload_capi.so");
    let llvm = llvm_offload("lib/libLLVMOffload.so.22.1");
    vec![
        Ok(rig("", ours.clone())),
        vulkan("validated", &ours, offload_vulkan_sim::validated()),
        vulkan("split", &ours, offload_vulkan_sim::with_split_addresses()),
        Ok(simulated("sim", ours.clone())),
        llvm.map(|library| simulated("llvm", library)).map_err(|stop| ("llvm".into(), stop)),
        simulated_amd("amdsim", ours.clone()),
        with_clang_23(Ok(rig("", ours.clone()))),
        with_clang_23(vulkan("validated", &ours, offload_vulkan_sim::validated())),
        with_clang_23(Ok(simulated("sim", ours.clone()))),
        with_clang_23(simulated_amd("amdsim", ours)),
    ]
}

fn main() -> ExitCode {
    // Lazily, since workers start here too, and must not load a driver before their test does.
    offload_conformance::run(Arguments::from_args(), std::iter::once_with(rigs).flatten())
}
