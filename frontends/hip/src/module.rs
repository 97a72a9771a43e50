//! Images, whether registered by a program or loaded as modules. Each is loaded on a device when it
//! is first needed there.
//!
//! Loading happens under no lock. If two threads race, both load, and all use the first result.

use std::borrow::Cow;
use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::Arc;

use offload_client::{self as ol, Allocation, Rows};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::abi::*;
use crate::device::Device;
use crate::error::{Error, Recode, Result};
use crate::handles::{self, Table};
use crate::memory::{self, Block, Kind};

pub struct Module {
    pub handle: hipModule_t,
    pub image: Cow<'static, [u8]>,
    /// Each names a global that holds the address of managed memory.
    pub managed: Mutex<Vec<(CString, Arc<Managed>)>>,
    /// The handles that `hipModuleGetFunction` has given.
    pub functions: Mutex<FxHashMap<CString, hipFunction_t>>,
}

/// The memory of a `__managed__` variable.
pub struct Managed {
    pub range: Range<Address>,
    _memory: Allocation,
}

/// A module on one device.
pub struct Program {
    pub ol: ol::Program,
    /// The variables that have been entered in the map of memory.
    variables: Mutex<FxHashMap<CString, Range<Address>>>,
}

pub static MODULES: Table<Module> = Table::new(hipErrorInvalidHandle, hipErrorNotFound);

/// PTX cannot spell the dots that clang puts in some names, so no image has them.
pub fn name_in_image(name: &CStr) -> CString {
    let bytes = name.to_bytes().iter().map(|&byte| if byte == b'.' { b'_' } else { byte });
    CString::new(bytes.collect::<Vec<_>>()).expect("it had no NUL")
}

impl Module {
    pub fn create(image: Cow<'static, [u8]>) -> Arc<Self> {
        let handle = handles::fresh();
        let module = Self { handle, image, managed: Mutex::default(), functions: Mutex::default() };
        MODULES.get_or_insert(handle, module)
    }

    pub fn on(&self, device: &'static Device) -> Result<Arc<Program>> {
        if let Ok(program) = device.programs.get(self.handle) {
            return Ok(program);
        }
        let ol = device.ol.load(&self.image)?;
        self.point_at_managed(device, &ol)?;
        let program = Program { ol, variables: Mutex::default() };
        // A kernel may hand out a variable's address, which a copy must not take for the host's.
        for name in program.ol.global_names()? {
            program.variable(device, &name)?;
        }
        Ok(device.programs.get_or_insert(self.handle, program))
    }

    fn point_at_managed(&self, device: &Device, program: &ol::Program) -> Result {
        let variables = self.managed.lock().clone();
        for (name, managed) in variables {
            // The compiler drops one that no kernel uses.
            if let Some(pointer) = program.global(&name)? {
                device.ol.immediate().write(pointer.start, &managed.range.start)?;
            }
        }
        Ok(())
    }

    /// No host code registers the managed variables of a module, so its image has their values.
    pub fn create_managed(&self, device: &'static Device) -> Result {
        let program = &self.on(device)?.ol;
        for holder in program.global_names()? {
            let Some(name) = holder.to_bytes().strip_suffix(b"__hip_managed") else { continue };
            let value = program.global(&holder)?.ok_or(Error(hipErrorNotFound))?;
            let mut initial = vec![0_u8; value.len()];
            let to = Rows::one(ol::Device::host()?, initial.as_mut_ptr() as Address);
            // SAFETY: the copy has finished when the call returns.
            unsafe {
                device.ol.immediate().copy(to, Rows::one(device.ol, value.start), value.len(), 1)
            }?;
            let name = CString::new(name).expect("it had no NUL");
            self.managed.lock().push((name, Arc::new(Managed::new(&initial, 1)?)));
        }
        self.point_at_managed(device, program)
    }

    /// The same as `on`, for an image that is known to be sound, though perhaps for other devices.
    pub fn built_for(&self, device: &'static Device) -> Result<Arc<Program>> {
        self.on(device).recode(hipErrorInvalidImage, hipErrorNoBinaryForGpu)
    }

    pub fn variable(&self, device: &'static Device, name: &CStr) -> Result<Range<Address>> {
        if let Some((_, managed)) = self.managed.lock().iter().find(|it| *it.0 == *name) {
            return Ok(managed.range.clone());
        }
        self.built_for(device)?.variable(device, name)
    }

    /// Work that is already enqueued still runs.
    pub fn unload(&self) {
        let _ = MODULES.remove(self.handle);
        for device in Device::found() {
            device.kernels.remove_all(|kernel| kernel.module == self.handle);
            let _ = device.programs.remove(self.handle);
        }
    }
}

impl Program {
    fn variable(&self, device: &'static Device, name: &CStr) -> Result<Range<Address>> {
        if let Some(known) = self.variables.lock().get(name) {
            return Ok(known.clone());
        }
        let range = self.ol.global(name)?.ok_or(Error(hipErrorNotFound))?;
        // An empty one may have its neighbour's address.
        if !range.is_empty() {
            let block = Block::new(device, Kind::Device, range.start, range.len());
            Block { is_variable: true, ..block }.enter();
            self.variables.lock().insert(name.into(), range.clone());
        }
        Ok(range)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.variables.get_mut().values().for_each(|range| memory::forget(range.start));
    }
}

impl Managed {
    pub fn new(initial: &[u8], alignment: usize) -> Result<Self> {
        let (device, size) = (Device::get(0)?, initial.len().max(1));
        let memory = device.ol.allocate_aligned(ol::AllocType::MANAGED, size, alignment.max(1))?;
        let start = memory.address();
        // SAFETY: the host reaches managed memory, and nothing else knows this yet.
        unsafe { (start as *mut u8).copy_from_nonoverlapping(initial.as_ptr(), initial.len()) };
        Block { is_variable: true, ..Block::new(device, Kind::Managed, start, size) }.enter();
        Ok(Self { range: start..start + initial.len(), _memory: memory })
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        memory::forget(self.range.start);
    }
}
