//! Loaded code objects.

use std::collections::HashMap;
use std::ffi::{CStr, CString};

use offload_plugin_sdk::image::Contents;
use offload_plugin_sdk::{Address, Error, Global, Kernel, Module, Result};

use crate::hardware::Hardware;
use crate::hsa::sys::*;
use crate::hsa::{self, Buffer, Executable};
use crate::image::{
    CodeObject, HiddenGlobals, KernelKind, KernelMetadata, MANAGED_SUFFIX, SERVICES_SYMBOL,
};
use crate::kernel::AmdKernel;

pub struct AmdModule {
    hardware: &'static Hardware,
    executable: Executable,
    kernels: HashMap<String, KernelMetadata>,
    global_sizes: HashMap<String, u64>,
    hidden: HiddenGlobals,
    /// The memory of HIP's managed variables.
    managed: HashMap<String, Buffer>,
    own_symbols: Contents,
    takes_services: bool,
    print_ring: Address,
}

impl AmdModule {
    /// `print_ring` is zero for code that does not or cannot print.
    pub fn load(
        hardware: &'static Hardware,
        code: CodeObject<'_>,
        print_ring: Address,
    ) -> Result<Self> {
        let mut module = Self {
            hardware,
            executable: Executable::load(hardware.agent, code.labelled_for(hardware.processor)?)?,
            managed: HashMap::new(),
            own_symbols: code.contents(),
            takes_services: code.defines(SERVICES_SYMBOL),
            kernels: code.kernels.into_iter().map(|kernel| (kernel.name.clone(), kernel)).collect(),
            global_sizes: code
                .globals
                .into_iter()
                .map(|global| (global.name, global.size))
                .collect(),
            hidden: code.hidden,
            print_ring,
        };
        for name in code.managed {
            let variable = module.place_managed(&name)?;
            module.managed.insert(name, variable);
        }
        Ok(module)
    }

    /// Gives a managed variable its memory and first value, and aims the code's pointer at it.
    fn place_managed(&self, name: &str) -> Result<Buffer> {
        let Hardware { pinned_pool, all_agents, .. } = self.hardware;
        let (pointer, size) = (self.address_of(name)?, self.global_sizes[name] as usize);
        let first_value = self.address_of(&format!("{name}{MANAGED_SUFFIX}"))?;
        let buffer = pinned_pool.allocate(size.max(size_of::<Address>()), all_agents)?;
        let variable = buffer.address();
        // SAFETY: the buffer holds the pointer on its way and then the value, and the two symbols
        // have those sizes.
        unsafe {
            (variable as *mut Address).write(variable);
            hsa::copy_now(pointer, variable, size_of::<Address>())?;
            hsa::copy_now(variable, first_value, size)?;
        }
        Ok(buffer)
    }

    fn address_of(&self, symbol: &str) -> Result<Address> {
        let address = HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS;
        Ok(self.executable.symbol_info(&c_string(symbol), address)? as Address)
    }

    fn hidden_global(&self, name: &CStr) -> Result<Option<Global>> {
        let found = self.hidden.find(name.to_bytes());
        let Some((anchor, distance, size)) = found else { return Ok(None) };
        let descriptor = HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT;
        let origin = self.executable.symbol_info(&c_string(anchor), descriptor)?;
        let address = origin.wrapping_add_signed(distance) as Address;
        Ok(Some(Global { address, size: size as usize }))
    }

    pub fn find(&self, name: &str) -> Result<Option<AmdKernel>> {
        let own = self.kernels.get(name).filter(|kernel| kernel.kind == KernelKind::Normal);
        own.map(|metadata| self.prepare(metadata)).transpose()
    }

    fn of_kind(&self, kind: KernelKind) -> Result<Option<Box<dyn Kernel>>> {
        let metadata = self.kernels.values().find(|kernel| kernel.kind == kind);
        metadata.map(|metadata| Ok(Box::new(self.prepare(metadata)?) as _)).transpose()
    }

    fn prepare(&self, metadata: &KernelMetadata) -> Result<AmdKernel> {
        let KernelMetadata { name, symbol, .. } = metadata;
        let descriptor = self
            .executable
            .symbol_info(&c_string(symbol), HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)
            .map_err(|cause| {
                Error::new(cause.code(), format!("kernel {name:?} has no descriptor: {cause}"))
            })?;
        AmdKernel::new(self.hardware, descriptor, metadata, self.takes_services, self.print_ring)
    }
}

fn c_string(name: &str) -> CString {
    CString::new(name).expect("a code object's names have been checked")
}

impl Module for AmdModule {
    fn kernel(&self, name: &CStr) -> Result<Option<Box<dyn Kernel>>> {
        let kernel = name.to_str().map_or(Ok(None), |name| self.find(name))?;
        Ok(kernel.map(|kernel| Box::new(kernel) as _))
    }

    fn global(&self, name: &CStr) -> Result<Option<Global>> {
        let found = name.to_str().ok().and_then(|name| self.global_sizes.get_key_value(name));
        let Some((name, &size)) = found else { return self.hidden_global(name) };
        let address = match self.managed.get(name) {
            Some(variable) => variable.address(),
            None => self.address_of(name)?,
        };
        Ok(Some(Global { address, size: size as usize }))
    }

    fn kernel_names(&self) -> Result<Vec<CString>> {
        Ok(self.own_symbols.kernels.iter().map(|kernel| c_string(&kernel.name)).collect())
    }

    fn global_names(&self) -> Result<Vec<CString>> {
        Ok(self.own_symbols.globals.iter().map(|global| c_string(&global.name)).collect())
    }

    fn constructor(&self) -> Result<Option<Box<dyn Kernel>>> {
        self.of_kind(KernelKind::Init)
    }

    fn destructor(&self) -> Result<Option<Box<dyn Kernel>>> {
        self.of_kind(KernelKind::Fini)
    }
}
