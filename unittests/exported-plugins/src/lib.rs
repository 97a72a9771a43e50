//! One loadable library that is a different plugin under each file name.

mod panics;

use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use offload_plugin_sdk::{Adapter, PlatformInfo, Plugin, Result, export_plugin};

/// Puts the library into a folder as the plugin `table_cpu`, `table_cuda`, `panics` or
/// `stillborn`. It is a copy, since the system takes links to one file for one library.
pub fn copy_into(folder: &Path, name: &str) -> io::Result<PathBuf> {
    let library = env::current_exe()?.with_file_name("liboffload_exported_plugins.so");
    let copy = folder.join(format!("lib{name}.so"));
    fs::copy(library, &copy).map(|_| copy)
}

export_plugin!(Chosen::by_file_name());

struct Chosen(Box<dyn Plugin>);

impl Chosen {
    fn by_file_name() -> Self {
        // SAFETY: the address lies in this library, which stays loaded.
        let file = unsafe {
            let mut info = std::mem::zeroed();
            libc::dladdr(Self::by_file_name as *const _, &mut info);
            CStr::from_ptr(info.dli_fname).to_string_lossy()
        };
        Self(match file.rsplit('/').next() {
            Some("libtable_cpu.so") => Box::new(offload_plugin_cpu::CpuPlugin),
            Some("libtable_cuda.so") => Box::new(offload_plugin_cuda::CudaPlugin),
            Some("libpanics.so") => Box::new(panics::Panics),
            _ => panic!("no plugin has this name"),
        })
    }
}

impl Plugin for Chosen {
    fn platform(&self) -> PlatformInfo {
        self.0.platform()
    }

    fn adapters(&self) -> Result<Vec<Box<dyn Adapter>>> {
        self.0.adapters()
    }

    fn default_adapters(&self, served_vendors: &[u32]) -> Result<Vec<Box<dyn Adapter>>> {
        self.0.default_adapters(served_vendors)
    }
}
