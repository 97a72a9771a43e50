//! Environments in which a process has a software Vulkan device under the validation layer.

mod failures;
mod split;
mod watch;

use std::ffi::{CStr, OsStr, OsString};
use std::io::ErrorKind;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::{env, fs};

use offload_test_support::{Outcome, missing};

pub type Environment = Vec<(String, OsString)>;

/// Every message of the layer has this, on standard output or error.
pub const VALIDATION_MARK: &str = "Validation ";
/// What `OFFLOAD_TEST_REQUIRE` calls the loader, the layer and a device.
pub const NEED: &str = "vulkan";

const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";
/// The first layer that takes its settings by their present names.
const NEW_SETTINGS: u32 = ash::vk::make_api_version(0, 1, 3, 280);

/// Lists every Vulkan device, and has each call checked, synchronization included.
pub fn validated() -> Outcome<Environment> {
    // SAFETY: it only lists what is installed.
    let layers = unsafe { loader()?.enumerate_instance_layer_properties() }?;
    let layer = layers.iter().find(|layer| layer.layer_name_as_c_str() == Ok(LAYER));
    let layer = layer.ok_or_else(|| missing(NEED, "Vulkan's validation layer is not installed"))?;
    let synchronization = match layer.spec_version >= NEW_SETTINGS {
        true => ("VK_KHRONOS_VALIDATION_VALIDATE_SYNC", "true"),
        false => {
            ("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT")
        }
    };
    let variables = [
        ("OFFLOAD_PLUGINS", "vulkan,host"),
        ("VK_INSTANCE_LAYERS", LAYER.to_str()?),
        synchronization,
    ];
    Ok(variables.map(|(name, value)| (name.into(), value.into())).into())
}

/// The same, but the host maps memory at other addresses than the device has for it, as on GPUs
/// whose addresses lie beyond the host's reach.
pub fn with_split_addresses() -> Outcome<Environment> {
    let folder = env::current_exe()?.with_file_name("vulkan-sim");
    fs::create_dir_all(&folder)?;
    std::os::unix::fs::symlink("../liboffload_vulkan_sim.so", folder.join("libvulkan.so.1"))
        .or_else(
            |error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) },
        )?;
    let mut search_path = vec![folder];
    search_path.extend(env::var_os("LD_LIBRARY_PATH").iter().flat_map(env::split_paths));
    let mut environment = validated()?;
    environment.push(("LD_LIBRARY_PATH".into(), env::join_paths(search_path)?));
    environment.push((split::REAL_LOADER.into(), loader_path()?));
    Ok(environment)
}

fn loader() -> Outcome<ash::Entry> {
    // SAFETY: whatever has the loader's name is trusted to be it.
    unsafe { ash::Entry::load() }.map_err(|_| missing(NEED, "the Vulkan loader is not installed"))
}

fn loader_path() -> Outcome<OsString> {
    let (loader, mut found) = (loader()?, MaybeUninit::uninit());
    // SAFETY: the function lies in a loaded library, so the call fills in that library's name.
    let path = unsafe {
        libc::dladdr(loader.static_fn().get_instance_proc_addr as _, found.as_mut_ptr());
        CStr::from_ptr(found.assume_init().dli_fname)
    };
    Ok(OsStr::from_bytes(path.to_bytes()).into())
}
