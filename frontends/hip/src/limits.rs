//! What a device sets aside for its kernels' stacks, output and heap.

use offload_client::{DeviceLimit, Errc};

use crate::abi::*;
use crate::device::Device;
use crate::error::{Error, Result};

fn named(limit: hipLimit_t) -> Result<DeviceLimit> {
    match limit {
        hipLimitStackSize => Ok(DeviceLimit::STACK_SIZE),
        hipLimitPrintfFifoSize => Ok(DeviceLimit::PRINTF_BUFFER_SIZE),
        hipLimitMallocHeapSize => Ok(DeviceLimit::HEAP_SIZE),
        _ => Err(Error(hipErrorInvalidValue)),
    }
}

/// What a device has that cannot change the limit.
fn fixed(device: &Device, limit: hipLimit_t) -> Result<usize> {
    match (limit, device.ol.is_cpu()?) {
        (hipLimitStackSize, true) => Ok(256 << 10),
        // These are the C library's.
        (_, true) => Ok(device.properties()?.totalGlobalMem),
        (hipLimitPrintfFifoSize, false) => Ok(4 << 20),
        // That of include/hip/device/heap.h.
        (hipLimitMallocHeapSize, false) => Ok(8 << 20),
        _ => Err(Error(hipErrorUnsupportedLimit)),
    }
}

pub fn get(device: &Device, limit: hipLimit_t) -> Result<usize> {
    match device.ol.limit(named(limit)?) {
        Err(error) if error.code == Errc::UNSUPPORTED => fixed(device, limit),
        outcome => Ok(outcome?),
    }
}

/// A fixed limit serves a program that asks for no more.
pub fn set(device: &Device, limit: hipLimit_t, bytes: usize) -> Result {
    match device.ol.set_limit(named(limit)?, bytes) {
        Err(error) if error.code == Errc::UNSUPPORTED => {
            ensure!(bytes <= fixed(device, limit)?, hipErrorUnsupportedLimit);
            Ok(())
        }
        outcome => Ok(outcome?),
    }
}
