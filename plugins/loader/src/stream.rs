//! A loaded plugin's streams, timelines and markers.

use std::any::Any;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;

use offload_abi::plugin::PluginStream;
use offload_plugin_sdk::convert::{Convert, Kept};
use offload_plugin_sdk::{
    Address, Fill, Hold, Kernel, Launch, Marker, Result, Stream, Timeline, Transfer, ensure,
};

use crate::module::LoadedKernel;
use crate::table::{Handle, Object, call};

pub struct LoadedStream {
    object: Object,
    has_timeline: bool,
}

impl LoadedStream {
    pub fn new(device: &Object) -> Result<Self> {
        let Object { table, handle, .. } = device;
        let mut raw = PluginStream { handle: *handle, has_timeline: false };
        // SAFETY: the device is live, and outlives the stream.
        let object = unsafe {
            if table.create_stream.is_some() {
                call!(table, create_stream(*handle, &mut raw))?;
            }
            Object::new(table, raw.handle, table.create_stream.and(table.destroy_stream))
        };
        let missing = table.missing_for_timeline();
        ensure!(
            !raw.has_timeline || missing.is_empty(),
            BACKEND_FAILURE,
            "the plugin's stream has a timeline, but its table lacks {}",
            missing.join(", ")
        );
        Ok(Self { object, has_timeline: raw.has_timeline })
    }
}

impl Stream for LoadedStream {
    unsafe fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        let kernel: &LoadedKernel =
            (kernel as &dyn Any).downcast_ref().expect("the kernel is this device's");
        let kept = &mut Kept::new();
        let raw = launch.to_c(kept);
        // SAFETY: the caller's promise is the same.
        unsafe { call!(self.object.table, launch(self.object.handle, kernel.object.handle, &raw)) }
    }

    unsafe fn copy(&self, transfer: &Transfer) -> Result<()> {
        let kept = &mut Kept::new();
        let raw = transfer.to_c(kept);
        // SAFETY: the caller's promise is the same.
        unsafe { call!(self.object.table, copy(self.object.handle, &raw)) }
    }

    unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        let kept = &mut Kept::new();
        let raw = fill.to_c(kept);
        // SAFETY: the caller's promise is the same.
        unsafe { call!(self.object.table, fill(self.object.handle, &raw)) }
    }

    fn prefetch(&self, range: Range<Address>, to_device: bool) -> Result<()> {
        let Object { table, handle, .. } = &self.object;
        if table.prefetch.is_none() {
            return Ok(());
        }
        // SAFETY: the stream is live.
        unsafe { call!(table, prefetch(*handle, range.start, range.len(), to_device)) }
    }

    fn timeline(&self) -> Option<&dyn Timeline> {
        self.has_timeline.then_some(self)
    }
}

impl Timeline for LoadedStream {
    fn is_idle(&self) -> Result<bool> {
        let mut is_idle = false;
        // SAFETY: the stream is live.
        unsafe { call!(self.object.table, is_idle(self.object.handle, &mut is_idle)) }?;
        Ok(is_idle)
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>> {
        let (Object { table, handle, .. }, mut marker) = (&self.object, null_mut());
        // SAFETY: the stream is live, and gives a marker.
        unsafe {
            call!(table, mark(*handle, timed, &mut marker))?;
            Ok(Arc::new(LoadedMarker(Object::new(table, marker, table.release_marker))))
        }
    }

    fn wait_for(&self, marker: &Arc<dyn Marker>) -> Result<()> {
        // SAFETY: both are live.
        unsafe { call!(self.object.table, wait_for(self.object.handle, handle_of(&**marker))) }
    }

    fn native_handle(&self) -> Option<usize> {
        // SAFETY: the stream is live.
        let native = unsafe { self.object.table.native_stream?(self.object.handle) };
        (native != 0).then_some(native)
    }

    fn is_captured(&self) -> bool {
        // SAFETY: the stream is live.
        self.object.table.is_captured.is_some_and(|ask| unsafe { ask(self.object.handle) })
    }

    fn hold(&self) -> Result<Box<dyn Hold>> {
        let (Object { table, handle, .. }, mut hold) = (&self.object, null_mut());
        // A hold that is never released would stop the stream for good.
        ensure!(table.release_hold.is_some(), UNSUPPORTED, "the plugin has no release_hold");
        // SAFETY: the stream is live, and gives a hold.
        unsafe {
            call!(table, hold(*handle, &mut hold))?;
            Ok(Box::new(Object::new(table, hold, table.release_hold)))
        }
    }
}

impl Hold for Object {}

struct LoadedMarker(Object);

fn handle_of(marker: &dyn Marker) -> Handle {
    let marker = (marker as &dyn Any).downcast_ref::<LoadedMarker>();
    marker.expect("the marker is this plugin's").0.handle
}

impl Marker for LoadedMarker {
    fn is_reached(&self) -> Result<bool> {
        let mut is_reached = false;
        // SAFETY: the marker is live.
        unsafe { call!(self.0.table, is_reached(self.0.handle, &mut is_reached)) }?;
        Ok(is_reached)
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the marker is live.
        unsafe { call!(self.0.table, wait(self.0.handle)) }
    }

    fn milliseconds_since(&self, start: &dyn Marker) -> Result<f64> {
        let (start, mut time) = (handle_of(start), 0.0);
        // SAFETY: both markers are live.
        unsafe { call!(self.0.table, milliseconds_between(start, self.0.handle, &mut time)) }?;
        Ok(time)
    }
}
