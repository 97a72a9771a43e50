//! Giving a driver many commands in one call. The runtime submits them one by one to a stream that
//! has neither of these abilities, and to one that fails here.

use std::any::Any;
use std::sync::Arc;

use crate::{Error, Fill, Kernel, Launch, Marker, Result, Transfer};

/// What [`crate::Stream`]'s method of the same name would be given. A launch is neither cooperative
/// nor in clusters, and no region is pageable.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    Launch(&'a dyn Kernel, Launch<'a>),
    Copy(Transfer),
    Fill(Fill<'a>),
}

/// Commands that follow a stream's earlier work, and all precede its later work.
#[derive(Clone, Copy)]
pub struct List<'a> {
    /// Running them in this order is always right.
    pub work: &'a [Work<'a>],
    /// For each, the positions of the earlier ones that it has to wait for.
    pub after: &'a [Vec<usize>],
}

/// A list in the driver's own form. It is dropped like a module: once its work has finished.
pub type Prepared = Box<dyn Any + Send>;

/// Why a replay has submitted only the commands before the position `at`.
#[derive(Debug)]
pub struct Stopped {
    pub at: usize,
    pub error: Error,
}

impl<E: Into<Error>> From<E> for Stopped {
    fn from(error: E) -> Self {
        Self { at: 0, error: error.into() }
    }
}

/// A stream that replays lists.
pub trait Graphs: Sync {
    /// Whether preparing may wait like a [release](crate::DeviceTraits::releases_wait_for_device).
    fn may_wait_to_prepare(&self) -> bool {
        false
    }

    /// It may overlap calls that add work. The assert sinks are placeholders.
    ///
    /// # Safety
    /// The kernels are this device's, and the launches fit them.
    unsafe fn prepare(&self, list: List<'_>) -> Result<Prepared>;

    /// Submits the list. Earlier replays may still be running.
    ///
    /// `prepared` is this stream's, of a list with the same copies, fills and order. The launches
    /// are those that it saw last unless `has_changed`, but for their assert sinks.
    ///
    /// # Safety
    /// As for the commands one by one.
    unsafe fn replay(
        &self,
        prepared: &mut Prepared,
        list: List<'_>,
        has_changed: bool,
    ) -> Result<(), Stopped>;
}

/// The most launches in a batch.
pub const MAX_BATCH: usize = 32;

#[derive(Clone, Copy)]
pub enum Gathered<'a> {
    /// As in [`Work`]. The kernel has been launched before.
    Launch(&'a dyn Kernel, Launch<'a>),
    Mark,
}

/// A stream on which launches cost less together.
pub trait Batches: Sync {
    /// Precedes the first batch, and lasts as long as the stream. It may overlap calls that add
    /// work, and may wait like a [release](crate::DeviceTraits::releases_wait_for_device).
    fn prepare(&self) -> Result<()>;

    fn is_prepared(&self) -> bool;

    /// Submits each entry that it can, and gives an untimed marker for each mark, or the first error.
    ///
    /// # Safety
    /// As for the launches one by one.
    unsafe fn submit(&self, batch: &[Gathered<'_>]) -> Result<Vec<Arc<dyn Marker>>>;
}
