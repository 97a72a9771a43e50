//! Contexts. As on HIP's AMD platform, a context is only another name for its device.

use std::cell::RefCell;

use super::{hipDeviceSynchronize, hipGetDevice, hipSetDeviceFlags};
use crate::abi::*;
use crate::device::Device;
use crate::error::{Error, Result};

thread_local! {
    /// The devices that were current before each push.
    static BELOW: RefCell<Vec<&'static Device>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn context_of(device: &Device) -> hipCtx_t {
    std::ptr::from_ref(device).addr()
}

fn device_of(context: hipCtx_t) -> Result<&'static Device> {
    ensure!(context != 0, hipErrorInvalidValue);
    Device::all()?.iter().find(|it| context_of(it) == context).ok_or(Error(hipErrorInvalidContext))
}

pub fn hipCtxCreate(context: Ptr<hipCtx_t>, flags: u32, device: hipDevice_t) -> Result {
    hipDevicePrimaryCtxRetain(context, device)?;
    hipCtxPushCurrent(context.read()?)?;
    hipSetDeviceFlags(flags)
}

pub fn hipCtxDestroy(context: hipCtx_t) -> Result {
    if device_of(context)? == Device::current()? {
        pop();
    }
    Ok(())
}

pub fn hipCtxPushCurrent(context: hipCtx_t) -> Result {
    let (device, before) = (device_of(context)?, Device::current()?);
    let _ = BELOW.try_with(|below| below.borrow_mut().push(before));
    device.make_current();
    Ok(())
}

fn pop() {
    if let Ok(Some(before)) = BELOW.try_with(|below| below.borrow_mut().pop()) {
        before.make_current();
    }
}

pub fn hipCtxPopCurrent(context: Ptr<hipCtx_t>) -> Result {
    context.write_if_given(context_of(Device::current()?));
    pop();
    Ok(())
}

pub fn hipCtxSetCurrent(context: hipCtx_t) -> Result {
    match context {
        0 => pop(),
        _ => device_of(context)?.make_current(),
    }
    Ok(())
}

pub fn hipCtxGetCurrent(context: Ptr<hipCtx_t>) -> Result {
    context.write(context_of(Device::current()?))
}

pub fn hipCtxGetDevice(device: Ptr<hipDevice_t>) -> Result {
    hipGetDevice(device)
}

pub fn hipCtxSynchronize() -> Result {
    hipDeviceSynchronize()
}

pub fn hipDevicePrimaryCtxRetain(context: Ptr<hipCtx_t>, device: hipDevice_t) -> Result {
    context.write(context_of(Device::get(device)?))
}

pub fn hipDevicePrimaryCtxRelease(device: hipDevice_t) -> Result {
    Device::get(device).map(drop)
}
