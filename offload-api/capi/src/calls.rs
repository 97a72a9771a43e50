//! The handler of each function: the runtime's own, or glue for C's callbacks and lists.

use std::ffi::c_void;

use offload_abi::{
    DeviceHandle, KernelLaunchProp, KernelLaunchPropType, KernelLaunchSizeArgs, PlatformBackend,
    ProgramHandle, QueueHandle, SymbolHandle, SymbolKind,
};
use offload_plugin_sdk::{bail, ensure};
use offload_runtime as runtime;
pub use offload_runtime::*;

pub use crate::llvm23::*;
use crate::trace;

type Visitor<Handle> = unsafe extern "C" fn(Handle, *mut c_void) -> bool;

pub fn init() -> Result<()> {
    init_only(&[])
}

pub fn init_only(backends: &[PlatformBackend]) -> Result<()> {
    if !runtime::is_initialized() {
        trace::configure();
    }
    runtime::init_only(backends)
}

/// # Safety
/// Here and below, the callback may be called with this data.
pub unsafe fn iterate_devices(visit: Visitor<DeviceHandle>, data: Address) -> Result<()> {
    // SAFETY: the caller's promise is the same.
    runtime::iterate_devices(|device| unsafe { visit(device, data as _) });
    Ok(())
}

pub unsafe fn iterate_backend_devices(
    backend: PlatformBackend,
    visit: Visitor<DeviceHandle>,
    data: Address,
) -> Result<()> {
    // SAFETY: the caller's promise is the same.
    runtime::iterate_backend_devices(backend, |device| unsafe { visit(device, data as _) });
    Ok(())
}

pub unsafe fn iterate_devices_gpus_or_cpu(
    visit: Visitor<DeviceHandle>,
    data: Address,
) -> Result<()> {
    crate::drop_in::bind_first_gpu();
    // SAFETY: the caller's promise is the same.
    runtime::iterate_devices_gpus_or_cpu(|device| unsafe { visit(device, data as _) });
    Ok(())
}

pub unsafe fn iterate_symbols(
    program: ProgramHandle,
    kind: SymbolKind,
    visit: Visitor<SymbolHandle>,
    data: Address,
) -> Result<()> {
    // SAFETY: the caller's promise is the same.
    runtime::iterate_symbols(program, kind, |symbol| unsafe { visit(symbol, data as _) })
}

pub unsafe fn launch_host_function(
    queue: QueueHandle,
    function: unsafe extern "C" fn(*mut c_void),
    data: Address,
) -> Result<()> {
    // SAFETY: the caller's promise is the same.
    runtime::launch_host_function(queue, move || unsafe { function(data as _) })
}

/// # Safety
/// The properties are null or a list with its end, and the rest is as the runtime asks.
pub unsafe fn launch_kernel_with_args(
    queue: Option<QueueHandle>,
    device: DeviceHandle,
    kernel: SymbolHandle,
    sizes: &KernelLaunchSizeArgs,
    properties: *const KernelLaunchProp,
    addresses: &[Address],
    lengths: &[usize],
) -> Result<()> {
    // SAFETY: the caller's promises are the same.
    unsafe {
        let cooperative = is_cooperative(properties)?;
        runtime::launch_kernel_with_args(
            queue,
            device,
            kernel,
            sizes,
            cooperative,
            addresses,
            lengths,
        )
    }
}

/// # Safety
/// The properties are null, or a list with its end whose data have their properties' types.
unsafe fn is_cooperative(properties: *const KernelLaunchProp) -> Result<bool> {
    let mut cooperative = false;
    for index in (0..).take_while(|_| !properties.is_null()) {
        // SAFETY: the list has not ended yet.
        let KernelLaunchProp { kind, data } = unsafe { properties.add(index).read_unaligned() };
        match kind {
            KernelLaunchPropType::NONE => break,
            KernelLaunchPropType::IS_COOPERATIVE => {
                ensure!(!data.is_null(), INVALID_NULL_POINTER, "Properties[{index}].data is null");
                // SAFETY: it points to a bool, which is read as a byte since C may store any.
                cooperative = unsafe { data.cast::<u8>().read() } != 0;
            }
            _ => bail!(INVALID_ENUMERATION, "Properties[{index}].type ({kind:?}) is unknown"),
        }
    }
    Ok(cooperative)
}
