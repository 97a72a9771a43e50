//! The table's functions for streams, timelines and markers.

use std::sync::Arc;

use offload_abi::plugin::{PluginError, PluginFill, PluginLaunch, PluginStream, PluginTransfer};

use super::device::device;
use super::module::kernel;
use super::{Handle, answer, into_handle, object, or_default};
use crate::convert::Convert;
use crate::{Address, Errc, Fill, Launch, Marker, Stream, Timeline, Transfer};

/// # Safety
/// The handle came from [`create_stream`], and stays live for `'a`.
unsafe fn stream<'a>(handle: Handle) -> &'a dyn Stream {
    // SAFETY: the caller's promise.
    unsafe { object::<Box<dyn Stream>>(handle) }.as_ref()
}

/// # Safety
/// As for [`stream`].
unsafe fn timeline<'a>(handle: Handle) -> &'a dyn Timeline {
    // SAFETY: the caller's promise.
    unsafe { stream(handle) }.timeline().expect("a stream keeps its timeline")
}

/// # Safety
/// The handle came from [`mark`], and stays live for `'a`.
unsafe fn marker<'a>(handle: Handle) -> &'a Arc<dyn Marker> {
    // SAFETY: the caller's promise.
    unsafe { object(handle) }
}

pub unsafe extern "C" fn create_stream(
    handle: Handle,
    out: *mut PluginStream,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe {
        answer(report, || {
            let stream = device(handle).create_stream()?;
            let has_timeline = stream.timeline().is_some();
            *out = PluginStream { handle: into_handle(stream), has_timeline };
            Ok(())
        })
    }
}

pub unsafe extern "C" fn launch(
    handle: Handle,
    kernel_handle: Handle,
    launch: *const PluginLaunch,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe {
        answer(report, || stream(handle).launch(kernel(kernel_handle), &Launch::from_c(*launch)?))
    }
}

pub unsafe extern "C" fn copy(
    handle: Handle,
    transfer: *const PluginTransfer,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || stream(handle).copy(&Transfer::from_c(*transfer)?)) }
}

pub unsafe extern "C" fn fill(
    handle: Handle,
    fill: *const PluginFill,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || stream(handle).fill(&Fill::from_c(*fill)?)) }
}

pub unsafe extern "C" fn prefetch(
    handle: Handle,
    address: Address,
    size: usize,
    to_device: bool,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || stream(handle).prefetch(address..address + size, to_device)) }
}

pub unsafe extern "C" fn is_idle(handle: Handle, out: *mut bool, report: *mut PluginError) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || timeline(handle).is_idle().map(|it| *out = it)) }
}

pub unsafe extern "C" fn mark(
    handle: Handle,
    timed: bool,
    out: *mut Handle,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || timeline(handle).mark(timed).map(|it| *out = into_handle(it))) }
}

pub unsafe extern "C" fn wait_for(handle: Handle, other: Handle, report: *mut PluginError) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || timeline(handle).wait_for(marker(other))) }
}

pub unsafe extern "C" fn is_reached(
    handle: Handle,
    out: *mut bool,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || marker(handle).is_reached().map(|it| *out = it)) }
}

pub unsafe extern "C" fn wait(handle: Handle, report: *mut PluginError) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || marker(handle).wait()) }
}

pub unsafe extern "C" fn milliseconds_between(
    start: Handle,
    end: Handle,
    out: *mut f64,
    report: *mut PluginError,
) -> Errc {
    // SAFETY: see the parent module.
    unsafe {
        answer(report, || marker(end).milliseconds_since(&**marker(start)).map(|it| *out = it))
    }
}

pub unsafe extern "C" fn native_stream(handle: Handle) -> usize {
    // SAFETY: see the parent module.
    or_default(|| unsafe { timeline(handle) }.native_handle()).unwrap_or(0)
}

pub unsafe extern "C" fn is_captured(handle: Handle) -> bool {
    // SAFETY: see the parent module.
    or_default(|| unsafe { timeline(handle) }.is_captured())
}

pub unsafe extern "C" fn hold(handle: Handle, out: *mut Handle, report: *mut PluginError) -> Errc {
    // SAFETY: see the parent module.
    unsafe { answer(report, || timeline(handle).hold().map(|it| *out = into_handle(it))) }
}
