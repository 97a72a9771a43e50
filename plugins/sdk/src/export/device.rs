//! The table's functions for platforms, adapters and devices.

use std::ffi::c_void;
use std::sync::{Mutex, PoisonError};

use offload_abi::plugin::{
    PluginAddAdapterCb, PluginDeviceInfo, PluginError, PluginForeignMemory, PluginMemoryKind,
    PluginPlatformInfo,
};

use super::{Handle, answer, bytes, into_handle, object, or_default, plugin};
use crate::convert::{Convert, Kept};
use crate::{Adapter, Address, Device, Errc, MemoryKind, Result};

pub struct ListedAdapter {
    adapter: Box<dyn Adapter>,
    texts: Mutex<Kept>,
}

pub unsafe extern "C" fn list_adapters(
    add: PluginAddAdapterCb,
    list: *mut c_void,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || add_all(plugin().adapters()?, add, list)) }
}

pub unsafe extern "C" fn list_default_adapters(
    served: *const u32,
    count: usize,
    add: PluginAddAdapterCb,
    list: *mut c_void,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe {
        let served: Vec<_> = (0..count).map(|index| *served.add(index)).collect();
        answer(report, || add_all(plugin().default_adapters(&served)?, add, list))
    }
}

/// # Safety
/// The callback and the list belong together.
unsafe fn add_all(
    adapters: Vec<Box<dyn Adapter>>,
    add: PluginAddAdapterCb,
    list: *mut c_void,
) -> Result<()> {
    let add = add.expect("the runtime passes one");
    for adapter in adapters {
        // SAFETY: the caller's promise.
        unsafe { add(list, into_handle(ListedAdapter { adapter, texts: Mutex::default() })) };
    }
    Ok(())
}

pub unsafe extern "C" fn describe_platform(
    out: *mut PluginPlatformInfo,
    report: *mut PluginError,
) -> Errc {
    static TEXTS: Mutex<Kept> = Mutex::new(Kept::new());
    // SAFETY: see the parent module.
    unsafe {
        answer(report, || {
            *out =
                plugin().platform().to_c(&mut TEXTS.lock().unwrap_or_else(PoisonError::into_inner));
            Ok(())
        })
    }
}

pub unsafe extern "C" fn describe_adapter(
    adapter: Handle,
    out: *mut PluginDeviceInfo,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe {
        answer(report, || {
            let ListedAdapter { adapter, texts } = object(adapter);
            *out = adapter.info().to_c(&mut texts.lock().unwrap_or_else(PoisonError::into_inner));
            Ok(())
        })
    }
}

pub unsafe extern "C" fn check_image(
    adapter: Handle,
    image: *const c_void,
    size: usize,
    rank: *mut u32,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe {
        let adapter = &object::<ListedAdapter>(adapter).adapter;
        answer(report, || adapter.check_image(bytes(image, size)).map(|it| *rank = it))
    }
}

pub unsafe extern "C" fn open_device(
    adapter: Handle,
    out: *mut Handle,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe {
        let adapter = &object::<ListedAdapter>(adapter).adapter;
        answer(report, || adapter.open().map(|device| *out = into_handle(device)))
    }
}

/// # Safety
/// The handle came from [`open_device`], and stays live for `'a`.
pub unsafe fn device<'a>(handle: Handle) -> &'a dyn Device {
    // SAFETY: the caller's promise.
    unsafe { object::<Box<dyn Device>>(handle) }.as_ref()
}

pub unsafe extern "C" fn allocate(
    handle: Handle,
    kind: PluginMemoryKind,
    size: usize,
    out: *mut Address,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe {
        answer(report, || {
            device(handle).allocate(MemoryKind::from_c(kind)?, size).map(|it| *out = it)
        })
    }
}

pub unsafe extern "C" fn deallocate(
    handle: Handle,
    kind: PluginMemoryKind,
    address: Address,
    size: usize,
) {
    // SAFETY: see the parent module.
    or_default(|| unsafe {
        if let Ok(kind) = MemoryKind::from_c(kind) {
            device(handle).free(kind, address, size);
        }
    });
}

pub unsafe extern "C" fn available_memory(
    handle: Handle,
    out: *mut u64,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || device(handle).available_memory().map(|it| *out = it)) }
}

pub unsafe extern "C" fn get_limit(
    handle: Handle,
    limit: crate::DeviceLimit,
    out: *mut usize,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || device(handle).limit(limit).map(|it| *out = it)) }
}

pub unsafe extern "C" fn set_limit(
    handle: Handle,
    limit: crate::DeviceLimit,
    bytes: usize,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || device(handle).set_limit(limit, bytes)) }
}

pub unsafe extern "C" fn wait_for_all_streams(handle: Handle, report: *mut PluginError) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || device(handle).wait_for_all_streams()) }
}

pub unsafe extern "C" fn await_quiet(
    handle: Handle,
    out: *mut bool,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || device(handle).await_quiet().map(|it| *out = it)) }
}

pub unsafe extern "C" fn renew_quiet_waits(handle: Handle) {
    // SAFETY: see the parent module.
    or_default(|| unsafe { device(handle) }.renew_quiet_waits());
}

pub unsafe extern "C" fn free_at_once(handle: Handle, address: Address) -> bool {
    // SAFETY: see the parent module.
    or_default(|| unsafe { device(handle).free_at_once(address) })
}

pub unsafe extern "C" fn native_context(handle: Handle) -> usize {
    // SAFETY: see the parent module.
    or_default(|| unsafe { device(handle) }.native_context()).unwrap_or(0)
}

pub unsafe extern "C" fn pin(
    handle: Handle,
    address: Address,
    size: usize,
    out: *mut Address,
    report: *mut PluginError,
) -> Errc {
    let range = address..address + size;
    // SAFETY: see the parent module.
    unsafe { answer(report, || device(handle).pin(range).map(|it| *out = it.unwrap_or(0))) }
}

pub unsafe extern "C" fn unpin(handle: Handle, address: Address, size: usize) {
    // SAFETY: see the parent module.
    or_default(|| unsafe { device(handle).unpin(address..address + size) });
}

pub unsafe extern "C" fn locate(
    handle: Handle,
    address: Address,
    out: *mut PluginForeignMemory,
) -> bool {
    // SAFETY: see the parent module.
    or_default(|| unsafe {
        device(handle).locate(address).map(|memory| *out = memory.to_c(&mut Kept::new())).is_some()
    })
}
