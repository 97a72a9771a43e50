//! What the addresses of a program's kernels and variables stand for.
//!
//! Constructors fill it under the dynamic loader's lock, so nothing is loaded or started then,
//! except for a `__managed__` variable, which the host may use before any call.

use std::ffi::{CStr, CString};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::abi::*;
use crate::device::Device;
use crate::error::{Error, Recode, Result};
use crate::module::{MODULES, Managed, Module, name_in_image};

pub struct Symbol {
    pub module: Arc<Module>,
    pub name: CString,
    managed: Option<Arc<Managed>>,
}

/// Each file that instantiates a template registers the same address, and the first one serves it.
pub struct Symbols(RwLock<FxHashMap<Address, Vec<Arc<Symbol>>>>);

/// By the address of a kernel on the host, or by a module's handle for it.
pub static KERNELS: Symbols = Symbols::new();
static VARIABLES: Symbols = Symbols::new();
static IMAGES: Mutex<Vec<Arc<Module>>> = Mutex::new(Vec::new());

impl Symbols {
    const fn new() -> Self {
        Self(RwLock::new(FxHashMap::with_hasher(FxBuildHasher)))
    }

    pub fn get(&self, key: Address) -> Option<Arc<Symbol>> {
        self.0.read().get(&key)?.first().cloned()
    }

    fn add(&self, key: Address, module: Arc<Module>, name: &CStr, managed: Option<Arc<Managed>>) {
        let symbol = Symbol { module, name: name_in_image(name), managed };
        self.0.write().entry(key).or_default().push(Arc::new(symbol));
    }

    fn remove_all(&self, module: &Module) {
        self.0.write().retain(|_, symbols| {
            symbols.retain(|symbol| symbol.module.handle != module.handle);
            !symbols.is_empty()
        });
    }
}

pub fn images() -> Vec<Arc<Module>> {
    IMAGES.lock().clone()
}

pub fn add_image(image: &'static [u8]) -> hipModule_t {
    let module = Module::create(image.into());
    IMAGES.lock().push(module.clone());
    module.handle
}

/// It is called at exit too. The main program's images stay, for its static destructors.
pub fn remove_image(handle: hipModule_t) -> Result {
    let module = MODULES.get(handle)?;
    // Output and failed asserts of the last kernels would be lost otherwise.
    for device in Device::found().iter().filter(|device| device.programs.get(handle).is_ok()) {
        let _ = device.streams.sync();
    }
    if !is_in_main_program(module.image.as_ptr() as Address) {
        IMAGES.lock().retain(|other| other.handle != handle);
        remove_module(&module);
    }
    Ok(())
}

fn is_in_main_program(address: Address) -> bool {
    let file_of = |address: Address| {
        let mut found = MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: it only looks the address up, and fills the structure if it succeeds.
        unsafe {
            (libc::dladdr(address as *const _, found.as_mut_ptr()) != 0)
                .then(|| found.assume_init().dli_fbase)
        }
    };
    // SAFETY: it has no preconditions.
    file_of(address) == file_of(unsafe { libc::getauxval(libc::AT_PHDR) } as Address)
}

pub fn remove_module(module: &Module) {
    KERNELS.remove_all(module);
    VARIABLES.remove_all(module);
    module.unload();
}

pub fn add_kernel(module: hipModule_t, key: Address, name: &CStr) -> Result {
    MODULES.get(module).map(|module| KERNELS.add(key, module, name, None))
}

pub fn add_variable(module: hipModule_t, shadow: Address, name: &CStr) -> Result {
    MODULES.get(module).map(|module| VARIABLES.add(shadow, module, name, None))
}

/// Returns the variable's address, which is `known` if another file has registered it already.
pub fn add_managed(
    module: hipModule_t,
    name: &CStr,
    known: Address,
    initial: &[u8],
    alignment: usize,
) -> Result<Address> {
    let module = MODULES.get(module)?;
    let managed = match VARIABLES.get(known).and_then(|symbol| symbol.managed.clone()) {
        Some(managed) => managed,
        None => Arc::new(Managed::new(initial, alignment)?),
    };
    let address = managed.range.start;
    module.managed.lock().push((name_in_image(name), managed.clone()));
    VARIABLES.add(address, module, name, Some(managed));
    Ok(address)
}

/// Where a device has the variable that the host knows at an address.
pub fn variable(device: &'static Device, shadow: Address) -> Result<Range<Address>> {
    let symbol = VARIABLES.get(shadow).ok_or(Error(hipErrorInvalidSymbol))?;
    symbol.module.variable(device, &symbol.name).recode(hipErrorNotFound, hipErrorInvalidSymbol)
}
