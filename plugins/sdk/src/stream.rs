use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use crate::lists::{Batches, Graphs};
use crate::{Address, Fill, Kernel, Launch, Region, Result, Transfer, bail};

/// Runs work in order.
///
/// A stream without a [`Timeline`] is synchronous: each call returns when its work is done. The
/// runtime makes it asynchronous by calling from a worker thread, or from the user's thread where
/// that would only wait. An error from such a call is reported by the next sync, and later work
/// still runs.
///
/// A stream with a timeline only submits work. That work must make progress without further calls.
pub trait Stream: Send + Sync {
    /// # Safety
    /// The kernel is this device's, the launch fits it, and both the module and whatever the
    /// arguments point to outlive the work.
    unsafe fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()>;

    /// There is one row, unless the device [copies rectangles](crate::DeviceTraits::copies_rectangles).
    ///
    /// On a stream with a timeline, at least one side is [`Space::Device`], and pageable memory
    /// appears only as a one-row source within [`crate::DeviceTraits::max_inline_upload`].
    ///
    /// # Safety
    /// Both regions are valid for the extent until the work has finished.
    unsafe fn copy(&self, transfer: &Transfer) -> Result<()>;

    /// Consumes the pattern before it returns. It is called only for patterns within
    /// [`crate::DeviceTraits::max_fill_pattern`].
    ///
    /// # Safety
    /// The region is valid for the extent until the work has finished.
    unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        let _ = fill;
        bail!(UNSUPPORTED, "the device cannot fill memory")
    }

    /// Hints that managed memory will next be used by the device, or by the host.
    fn prefetch(&self, range: Range<Address>, to_device: bool) -> Result<()> {
        let _ = (range, to_device);
        Ok(())
    }

    fn timeline(&self) -> Option<&dyn Timeline> {
        None
    }

    #[doc(hidden)]
    fn graphs(&self) -> Option<&dyn Graphs> {
        None
    }

    /// Only a stream with a timeline may have them.
    #[doc(hidden)]
    fn batches(&self) -> Option<&dyn Batches> {
        None
    }
}

/// The progress of an asynchronous stream.
pub trait Timeline: Sync {
    /// Whether all submitted work has finished, and its output is printed. It never blocks.
    fn is_idle(&self) -> Result<bool>;

    /// Adds a marker behind the submitted work. Only a timed one is asked for its time.
    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>>;

    /// Makes later work wait for a marker of another stream of this device, or of a
    /// [peer](crate::DeviceTraits::reaches_peers). All work before it has been submitted.
    fn wait_for(&self, marker: &Arc<dyn Marker>) -> Result<()>;

    /// The driver's stream, such as a `CUstream`. A plugin that gives it out implements
    /// [`Timeline::hold`] as well.
    fn native_handle(&self) -> Option<usize> {
        None
    }

    /// Whether another library records the stream's work into a graph, instead of letting it run.
    /// Meanwhile `is_idle`, `mark`, `wait_for` and `hold` give `UNSUPPORTED`, and the stream stays
    /// usable. It never blocks.
    fn is_captured(&self) -> bool {
        false
    }

    /// Keeps later work, also that of other libraries, from starting until the result is dropped.
    fn hold(&self) -> Result<Box<dyn Hold>> {
        bail!(UNSUPPORTED, "the device cannot hold a stream")
    }
}

/// Lets a stream go on when it is dropped. Holds of one stream are dropped in order.
pub trait Hold: Send {}

/// A point in a stream. It may be dropped before it is reached.
pub trait Marker: Any + Send + Sync {
    /// Whether the work before it has finished, and its output is printed. It never blocks.
    fn is_reached(&self) -> Result<bool>;

    /// Sleeps until it is reached or the device is lost. The runtime has already spun.
    fn wait(&self) -> Result<()>;

    /// The device time between two timed markers of one device, both reached. It is negative if
    /// this one came first.
    fn milliseconds_since(&self, start: &dyn Marker) -> Result<f64>;
}

impl<'a> Launch<'a> {
    /// A plain launch without dynamic shared memory.
    #[doc(hidden)]
    pub fn new(groups: [u32; 3], group_size: [u32; 3], arguments: &'a [u8]) -> Self {
        Self { groups, group_size, arguments, ..Self::default() }
    }
}

/// Bytes per row, and rows. Neither is zero, and contiguous rows arrive as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub width: usize,
    pub height: usize,
}

impl Region {
    /// The region that starts `row` rows down and `column` bytes in.
    #[doc(hidden)]
    pub fn at(self, row: usize, column: usize) -> Self {
        Self { address: self.address + row * self.pitch + column, ..self }
    }
}

impl Extent {
    pub fn bytes(self) -> usize {
        self.width * self.height
    }
}

impl Transfer {
    /// The window of this transfer that starts `row` rows down and `column` bytes in.
    #[doc(hidden)]
    pub fn window(&self, row: usize, column: usize, extent: Extent) -> Self {
        Self {
            destination: self.destination.at(row, column),
            source: self.source.at(row, column),
            extent,
        }
    }

    /// The same transfer as one row, if its rows lie one after the other on both sides.
    #[inline]
    #[doc(hidden)]
    pub fn simplified(self) -> Self {
        let Extent { width, height } = self.extent;
        if height > 1 && (self.destination.pitch != width || self.source.pitch != width) {
            return self;
        }
        let pitch = width * height;
        Self {
            destination: Region { pitch, ..self.destination },
            source: Region { pitch, ..self.source },
            extent: Extent { width: pitch, height: 1 },
        }
    }

    /// Each row as a transfer, in an order that is right even if the regions overlap.
    pub fn rows(&self) -> impl Iterator<Item = Self> {
        let Extent { width, height } = self.extent;
        let is_upwards = self.destination.address > self.source.address;
        let rows = (0..height).map(move |row| if is_upwards { height - 1 - row } else { row });
        rows.map(move |row| self.window(row, 0, Extent { width, height: 1 }))
    }

    /// Copies with the calling thread. The regions may overlap.
    ///
    /// # Safety
    /// The host may read the source and write the destination for the whole extent.
    pub unsafe fn copy_on_host(&self) {
        for Self { destination, source, extent } in self.rows() {
            let (from, to) = (source.address as *const u8, destination.address as *mut u8);
            // SAFETY: the row lies within the extent.
            unsafe { std::ptr::copy(from, to, extent.width) };
        }
    }
}
