//! A loaded program and its kernels.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use offload_cpu_image::{MAX_GROUP_SIZE, MAX_SHARED, Method, Role};
use offload_plugin_sdk::fork_join::Pace;
use offload_plugin_sdk::image::CONST_PREFIX;
use offload_plugin_sdk::{Address, Global, Kernel, KernelInfo, Module, Result, error};

use crate::library::Library;
use crate::{image, lock};

/// The data segments of a device's loaded programs, from start to end.
#[derive(Default)]
pub struct ProgramData(Mutex<BTreeMap<Address, Address>>);

impl ProgramData {
    pub fn find(&self, address: Address) -> Option<Range<Address>> {
        let segments = lock(&self.0);
        let (&start, &end) = segments.range(..=address).next_back()?;
        (address < end).then_some(start..end)
    }
}

pub struct CpuModule {
    kernels: HashMap<CString, CpuKernel>,
    globals: HashMap<CString, Global>,
    constructor: Option<CpuKernel>,
    destructor: Option<CpuKernel>,
    program_data: Arc<ProgramData>,
    library: Library,
}

impl CpuModule {
    pub fn load(bytes: &[u8], program_data: Arc<ProgramData>, cores: u32) -> Result<Self> {
        let (image, build) = image::select(bytes)?;
        let library = Library::load_kernels(build.object)?;
        lock(&program_data.0).extend(library.data().iter().map(|data| (data.start, data.end)));
        let mut module = Self {
            kernels: HashMap::with_capacity(image.kernels.len()),
            globals: HashMap::with_capacity(image.globals.len()),
            constructor: None,
            destructor: None,
            program_data,
            library,
        };
        for (global, offset) in image.globals.into_iter().zip(build.globals) {
            let address = module.library.data_at(offset, global.size)?;
            let size = global.size as usize;
            module.globals.insert(c_string(global.name)?, Global { address, size });
        }
        for (described, offset) in image.kernels.into_iter().zip(build.entries) {
            let kernel = CpuKernel {
                info: KernelInfo {
                    parameters: Some(offload_cpu_image::parameters(&described)),
                    static_shared: described.static_shared,
                    max_dynamic_shared: MAX_SHARED.saturating_sub(described.static_shared),
                    max_group_size: described.max_group_size.min(MAX_GROUP_SIZE),
                    ..KernelInfo::default()
                },
                name: described.name.clone(),
                entry: module.library.code_at(offset)?,
                code: module.library.code(),
                group_memory: build.group_memory as usize,
                needs_stacks: described.method == Method::Stacks,
                prints: described.prints,
                pace: Arc::default(),
                cores,
            };
            match described.role {
                Role::User => module.kernels.insert(c_string(described.name)?, kernel),
                Role::Constructor => module.constructor.replace(kernel),
                Role::Destructor => module.destructor.replace(kernel),
            };
        }
        Ok(module)
    }
}

impl Drop for CpuModule {
    fn drop(&mut self) {
        let mut segments = lock(&self.program_data.0);
        for data in self.library.data() {
            segments.remove(&data.start);
        }
    }
}

impl Module for CpuModule {
    fn kernel(&self, name: &CStr) -> Result<Option<Box<dyn Kernel>>> {
        Ok(self.kernels.get(name).map(CpuKernel::boxed))
    }

    fn global(&self, name: &CStr) -> Result<Option<Global>> {
        Ok(self.globals.get(name).copied())
    }

    fn kernel_names(&self) -> Result<Vec<CString>> {
        Ok(sorted_names(&self.kernels))
    }

    fn global_names(&self) -> Result<Vec<CString>> {
        let mut names = sorted_names(&self.globals);
        names.retain(|name| !name.to_bytes().starts_with(CONST_PREFIX.as_bytes()));
        Ok(names)
    }

    fn constructor(&self) -> Result<Option<Box<dyn Kernel>>> {
        Ok(self.constructor.as_ref().map(CpuKernel::boxed))
    }

    fn destructor(&self) -> Result<Option<Box<dyn Kernel>>> {
        Ok(self.destructor.as_ref().map(CpuKernel::boxed))
    }
}

fn c_string(name: String) -> Result<CString> {
    CString::new(name)
        .map_err(|_| error!(INVALID_BINARY, "the CPU image is damaged: a name holds a NUL"))
}

fn sorted_names<T>(symbols: &HashMap<CString, T>) -> Vec<CString> {
    let mut names: Vec<_> = symbols.keys().cloned().collect();
    names.sort_unstable();
    names
}

#[derive(Clone)]
pub struct CpuKernel {
    info: KernelInfo,
    pub name: String,
    pub entry: Address,
    /// Where all of its program's code lies.
    pub code: Range<Address>,
    /// The bytes of group memory that precede dynamic shared memory.
    pub group_memory: usize,
    pub needs_stacks: bool,
    pub prints: bool,
    pub pace: Arc<Pace>,
    cores: u32,
}

impl CpuKernel {
    fn boxed(&self) -> Box<dyn Kernel> {
        Box::new(self.clone())
    }
}

impl Kernel for CpuKernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }

    /// Long rows keep a loop in its vectorised part; few stacks stay in the first-level cache.
    fn best_group_size(&self, _dynamic_shared: u32) -> Result<u32> {
        Ok(self.info.max_group_size.min(if self.needs_stacks { 128 } else { MAX_GROUP_SIZE }))
    }

    fn max_cooperative_groups(&self, _group_size: u32, _dynamic_shared: u32) -> Result<u32> {
        Ok(self.cores)
    }
}
