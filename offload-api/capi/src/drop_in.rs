//! What the drop-ins for LLVM's library do beyond the runtime's work. The tables name these
//! functions under `drop_in`.
//!
//! LLVM leaves a CUDA device's context current on the thread that used the device, and its clients
//! call the driver relying on that.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

use offload_abi::{
    DeviceHandle, DeviceInfo, PlatformBackend, PlatformHandle, PlatformInfo, QueueHandle, QueueInfo,
};
use offload_cuda_driver as cuda;
use offload_runtime::{self as runtime, Result, Value};

/// Spares machines without an NVIDIA GPU the look-ups below.
static HAS_LISTED_CUDA: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The device or queue that was bound last, and its context. Handles are never used again.
    static LAST: Cell<(usize, Option<usize>)> = const { Cell::new((0, None)) };
}

/// LLVM's `olInit` starts the driver, so destructors of objects that are made later can use it.
pub fn start_first_driver() {
    runtime::iterate_devices(|_| false);
}

/// For a thread that lists the devices and has no context yet.
pub fn bind_first_gpu() {
    let mut first = None;
    runtime::iterate_devices(|device| {
        first = Some(device).filter(|&device| is_cuda(device));
        first.is_none()
    });
    if let Some(device) = first {
        HAS_LISTED_CUDA.store(true, Ordering::Relaxed);
        if !cuda::has_current_context() {
            bind_device(device);
        }
    }
}

/// Each of these tells whether there was a CUDA context to bind.
pub fn bind_device(device: DeviceHandle) -> bool {
    bind(device.0, || Some(device))
}

pub fn bind_queue(queue: QueueHandle) -> bool {
    let device = || word(runtime::get_queue_info(queue, QueueInfo::DEVICE)).map(DeviceHandle);
    !queue.is_null() && bind(queue.0, device)
}

pub fn bind_copier(queue: QueueHandle, destination: DeviceHandle, source: DeviceHandle) -> bool {
    bind_queue(queue) || bind_device(destination) || bind_device(source)
}

#[inline]
fn bind(handle: usize, device: impl FnOnce() -> Option<DeviceHandle>) -> bool {
    if !HAS_LISTED_CUDA.load(Ordering::Relaxed) {
        return false;
    }
    if LAST.get().0 != handle {
        let context_of =
            |device| word(runtime::get_device_info(device, DeviceInfo::NATIVE_CONTEXT));
        LAST.set((handle, device().filter(|&device| is_cuda(device)).and_then(context_of)));
    }
    // SAFETY: it is a device's primary context.
    LAST.get().1.inspect(|&context| unsafe { cuda::make_current(context) }).is_some()
}

fn is_cuda(device: DeviceHandle) -> bool {
    let platform = word(runtime::get_device_info(device, DeviceInfo::PLATFORM)).map(PlatformHandle);
    let backend =
        platform.and_then(|it| runtime::get_platform_info(it, PlatformInfo::BACKEND).ok());
    backend.is_some_and(|backend| backend.as_bytes() == PlatformBackend::CUDA.0.to_ne_bytes())
}

/// The answer to a query for a handle.
fn word(answer: Result<Value>) -> Option<usize> {
    Some(usize::from_ne_bytes(answer.ok()?.as_bytes().try_into().ok()?))
}
