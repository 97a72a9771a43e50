//! The table's functions for modules and kernels.

use std::ffi::{CStr, c_char, c_void};

use offload_abi::SymbolKind;
use offload_abi::plugin::{PluginAddNameCb, PluginError, PluginKernel};

use super::device::device;
use super::{Handle, answer, bytes, into_handle, object};
use crate::convert::{Convert, Kept};
use crate::{Address, Errc, Error, Global, Kernel, Module, Result};

pub struct FoundKernel {
    kernel: Box<dyn Kernel>,
    _parameters: Kept,
}

/// # Safety
/// The handle came from [`load`], and stays live for `'a`.
unsafe fn module<'a>(handle: Handle) -> &'a dyn Module {
    // SAFETY: the caller's promise.
    unsafe { object::<Box<dyn Module>>(handle) }.as_ref()
}

/// # Safety
/// The handle came from [`describe`], and stays live for `'a`.
pub unsafe fn kernel<'a>(handle: Handle) -> &'a dyn Kernel {
    // SAFETY: the caller's promise.
    unsafe { object::<FoundKernel>(handle) }.kernel.as_ref()
}

fn found<T>(symbol: Option<T>) -> Result<T> {
    symbol.ok_or_else(|| Error::new(Errc::NOT_FOUND, ""))
}

fn describe(kernel: Option<Box<dyn Kernel>>, out: &mut PluginKernel) -> Result<()> {
    let (kernel, mut kept) = (found(kernel)?, Kept::new());
    let raw: PluginKernel = kernel.info().to_c(&mut kept);
    *out = PluginKernel {
        max_group_size: if raw.max_group_size > 0 {
            raw.max_group_size
        } else {
            out.max_group_size
        },
        handle: into_handle(FoundKernel { kernel, _parameters: kept }),
        ..raw
    };
    Ok(())
}

pub unsafe extern "C" fn load(
    handle: Handle,
    image: *const c_void,
    size: usize,
    out: *mut Handle,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe {
        answer(report, || device(handle).load(bytes(image, size)).map(|it| *out = into_handle(it)))
    }
}

pub unsafe extern "C" fn find_kernel(
    handle: Handle,
    name: *const c_char,
    out: *mut PluginKernel,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || describe(module(handle).kernel(CStr::from_ptr(name))?, &mut *out)) }
}

pub unsafe extern "C" fn find_constructor(
    handle: Handle,
    out: *mut PluginKernel,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || describe(module(handle).constructor()?, &mut *out)) }
}

pub unsafe extern "C" fn find_destructor(
    handle: Handle,
    out: *mut PluginKernel,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || describe(module(handle).destructor()?, &mut *out)) }
}

pub unsafe extern "C" fn find_global(
    handle: Handle,
    name: *const c_char,
    address_out: *mut Address,
    size_out: *mut usize,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe {
        answer(report, || {
            let Global { address, size } = found(module(handle).global(CStr::from_ptr(name))?)?;
            (*address_out, *size_out) = (address, size);
            Ok(())
        })
    }
}

pub unsafe extern "C" fn list_symbols(
    handle: Handle,
    kind: SymbolKind,
    add: PluginAddNameCb,
    list: *mut c_void,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe {
        answer(report, || {
            let (module, add) = (module(handle), add.expect("the runtime passes one"));
            let names = match kind {
                SymbolKind::KERNEL => module.kernel_names()?,
                _ => module.global_names()?,
            };
            names.iter().for_each(|name| add(list, name.as_ptr()));
            Ok(())
        })
    }
}

pub unsafe extern "C" fn best_group_size(
    handle: Handle,
    dynamic_shared: u32,
    out: *mut u32,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || kernel(handle).best_group_size(dynamic_shared).map(|it| *out = it)) }
}

pub unsafe extern "C" fn max_cooperative_groups(
    handle: Handle,
    group_size: u32,
    dynamic_shared: u32,
    out: *mut u32,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe {
        answer(report, || {
            kernel(handle).max_cooperative_groups(group_size, dynamic_shared).map(|it| *out = it)
        })
    }
}
