//! The API's functions on kernels.

use std::sync::Arc;

use offload_abi::{DeviceHandle, KernelLaunchSizeArgs, QueueHandle, SymbolHandle};
use offload_plugin_sdk::{Address, Result, bail};

use super::lifecycle::call;
use super::program::with_symbol;
use crate::device::{Device, Kernel};
use crate::ops::launch;
use crate::program::Program;
use crate::queue::Queue;
use crate::runtime::Runtime;

/// # Safety
/// The kernel is trusted code, and the arguments are what it expects.
#[inline]
pub unsafe fn launch_kernel(
    queue: Option<QueueHandle>,
    device: DeviceHandle,
    kernel: SymbolHandle,
    arguments: &[u8],
    sizes: &KernelLaunchSizeArgs,
) -> Result<()> {
    with_kernel(queue, device, kernel, |runtime, queue, program, kernel| {
        // SAFETY: the caller's promise is the same.
        runtime.run(&unsafe { launch::check(program, kernel, arguments, sizes, false) }?, queue)
    })
}

/// # Safety
/// As for [`launch_kernel`]. There is a length for each address, and that many bytes can be read.
pub unsafe fn launch_kernel_with_args(
    queue: Option<QueueHandle>,
    device: DeviceHandle,
    kernel: SymbolHandle,
    sizes: &KernelLaunchSizeArgs,
    cooperative: bool,
    addresses: &[Address],
    lengths: &[usize],
) -> Result<()> {
    // SAFETY: the caller's promises are the same.
    with_kernel(queue, device, kernel, |runtime, queue, program, kernel| unsafe {
        let mut packed = launch::Packed::new();
        launch::pack(kernel, addresses, lengths, &mut packed)?;
        runtime.run(&launch::check(program, kernel, &packed, sizes, cooperative)?, queue)
    })
}

pub fn calculate_optimal_occupancy(
    device: DeviceHandle,
    kernel: SymbolHandle,
    shared: usize,
) -> Result<usize> {
    with_kernel(None, device, kernel, |_, _, program, kernel| {
        let shared = launch::check_shared(kernel, shared)?;
        Ok(program.device.call(|_| kernel.code.best_group_size(shared))? as usize)
    })
}

pub fn get_kernel_max_cooperative_group_count(
    device: DeviceHandle,
    kernel: SymbolHandle,
    sizes: &KernelLaunchSizeArgs,
) -> Result<u32> {
    with_kernel(None, device, kernel, |_, _, program, kernel| {
        launch::max_cooperative_groups(&program.device, kernel, sizes)
    })
}

/// Checks that the queue and the kernel are the device's.
#[inline]
fn with_kernel<R>(
    queue: Option<QueueHandle>,
    device: DeviceHandle,
    kernel: SymbolHandle,
    work: impl FnOnce(&Runtime, Option<&Arc<Queue>>, &Arc<Program>, &Arc<Kernel>) -> Result<R>,
) -> Result<R> {
    #[cold]
    fn refuse<R>(given: &Device, owner: &Device, what: &str) -> Result<R> {
        given.ensure_real()?;
        bail!(INVALID_DEVICE, "the {what} belongs to {owner}, but Device is {given}")
    }
    call(|runtime| {
        let queue = super::queue::optional(queue)?;
        with_symbol(kernel, |program, symbol| match &queue {
            Some(queue) if queue.device.handle != device => {
                refuse(runtime.devices.get(device)?, &queue.device, "queue")
            }
            _ if program.device.handle != device => {
                refuse(runtime.devices.get(device)?, &program.device, "kernel")
            }
            _ => work(runtime, queue.as_ref(), program, symbol.kernel()?),
        })
    })
}
