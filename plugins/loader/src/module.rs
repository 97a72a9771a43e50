//! A loaded plugin's modules and kernels.

use std::ffi::{CStr, CString, c_char, c_void};

use offload_abi::SymbolKind;
use offload_abi::plugin::PluginKernel;
use offload_plugin_sdk::convert::{Convert, Kept};
use offload_plugin_sdk::{DeviceInfo, Errc, Global, Kernel, KernelInfo, Module, Result, ensure};

use crate::table::{Object, call};

/// What a kernel may use unless the plugin says otherwise.
#[derive(Clone, Copy)]
pub struct KernelLimits {
    group_size: u32,
    shared: u32,
}

impl KernelLimits {
    pub fn of(info: &DeviceInfo) -> Self {
        let shared = info.shared_memory.try_into().unwrap_or(u32::MAX);
        Self { group_size: info.max_group_size, shared }
    }
}

pub struct LoadedModule {
    pub object: Object,
    pub limits: KernelLimits,
}

/// Whether a look-up found its symbol.
fn is_found(outcome: Result<()>) -> Result<bool> {
    match outcome {
        Err(error) if error.code() == Errc::NOT_FOUND => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

impl LoadedModule {
    /// # Safety
    /// `find` calls one of the table's functions that describe a kernel.
    unsafe fn find(
        &self,
        find: impl FnOnce(&mut PluginKernel) -> Result<()>,
    ) -> Result<Option<Box<dyn Kernel>>> {
        let limits = KernelInfo {
            max_group_size: self.limits.group_size,
            max_dynamic_shared: self.limits.shared,
            ..KernelInfo::default()
        };
        let kept = &mut Kept::new();
        let mut raw = limits.to_c(kept);
        if !is_found(find(&mut raw))? {
            return Ok(None);
        }
        let table = &self.object.table;
        // SAFETY: it is a kernel.
        let object = unsafe { Object::new(table, raw.handle, table.release_kernel) };
        ensure!(raw.max_group_size > 0, BACKEND_FAILURE, "the kernel's max_group_size is 0");
        // SAFETY: the kernel is live.
        let info = unsafe { KernelInfo::from_c(raw) }?;
        Ok(Some(Box::new(LoadedKernel { object, info })))
    }

    fn names(&self, kind: SymbolKind) -> Result<Vec<CString>> {
        unsafe extern "C" fn add(list: *mut c_void, name: *const c_char) {
            if !name.is_null() {
                // SAFETY: the plugin passes on the list below, during the call, and a text.
                unsafe { (*list.cast::<Vec<CString>>()).push(CStr::from_ptr(name).into()) };
            }
        }
        let (Object { table, handle, .. }, mut names) = (&self.object, Vec::<CString>::new());
        // SAFETY: the module is live, and the callback and the list belong together.
        unsafe { call!(table, list_symbols(*handle, kind, Some(add), (&raw mut names).cast())) }?;
        Ok(names)
    }
}

impl Module for LoadedModule {
    fn kernel(&self, name: &CStr) -> Result<Option<Box<dyn Kernel>>> {
        let Object { table, handle, .. } = &self.object;
        // SAFETY: the module is live.
        unsafe { self.find(|out| call!(table, find_kernel(*handle, name.as_ptr(), out))) }
    }

    fn global(&self, name: &CStr) -> Result<Option<Global>> {
        let (Object { table, handle, .. }, mut address, mut size) = (&self.object, 0, 0);
        let name = name.as_ptr();
        // SAFETY: the module is live.
        let mut find =
            || unsafe { call!(table, find_global(*handle, name, &mut address, &mut size)) };
        if table.find_global.is_none() || !is_found(find())? {
            return Ok(None);
        }
        ensure!(
            address != 0 && address.checked_add(size).is_some(),
            BACKEND_FAILURE,
            "the plugin places a global of {size} bytes at {address:#x}"
        );
        Ok(Some(Global { address, size }))
    }

    fn kernel_names(&self) -> Result<Vec<CString>> {
        self.names(SymbolKind::KERNEL)
    }

    fn global_names(&self) -> Result<Vec<CString>> {
        self.names(SymbolKind::GLOBAL_VARIABLE)
    }

    fn constructor(&self) -> Result<Option<Box<dyn Kernel>>> {
        let Object { table, handle, .. } = &self.object;
        // SAFETY: the module is live.
        let find = |_| unsafe { self.find(|out| call!(table, find_constructor(*handle, out))) };
        table.find_constructor.map_or(Ok(None), find)
    }

    fn destructor(&self) -> Result<Option<Box<dyn Kernel>>> {
        let Object { table, handle, .. } = &self.object;
        // SAFETY: the module is live.
        let find = |_| unsafe { self.find(|out| call!(table, find_destructor(*handle, out))) };
        table.find_destructor.map_or(Ok(None), find)
    }
}

pub struct LoadedKernel {
    pub object: Object,
    info: KernelInfo,
}

impl Kernel for LoadedKernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }

    fn best_group_size(&self, dynamic_shared: u32) -> Result<u32> {
        let (Object { table, handle, .. }, mut size) = (&self.object, 0);
        // SAFETY: the kernel is live.
        unsafe { call!(table, best_group_size(*handle, dynamic_shared, &mut size)) }?;
        Ok(size)
    }

    fn max_cooperative_groups(&self, group_size: u32, shared: u32) -> Result<u32> {
        let (Object { table, handle, .. }, mut groups) = (&self.object, 0);
        // SAFETY: the kernel is live.
        unsafe { call!(table, max_cooperative_groups(*handle, group_size, shared, &mut groups)) }?;
        Ok(groups)
    }
}
