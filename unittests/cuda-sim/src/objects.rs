//! The objects behind handles. A handle is a serial number, so a stale or foreign one finds
//! nothing.
//!
//! One lock guards the tables. Nobody waits for work while holding it.

use crate::capture::Graph;
use crate::context::Context;
use crate::hardware::{self, DEVICES};
use crate::memory::{Owner, Region};
use crate::ptx::{Kernel, Program};
use crate::status::{Result, Status};
use crate::stream::{Mark, Stream};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Instant;

pub type Handle = usize;

#[derive(Clone)]
pub struct Event {
    pub owner: Owner,
    pub has_timing: bool,
    /// The latest record, and when the stream reached it.
    pub record: Option<(Mark, Arc<OnceLock<Instant>>)>,
    /// The id of the capture that took the latest record instead.
    pub capture: Option<Handle>,
}

pub struct Module {
    pub owner: Owner,
    pub program: Arc<Program>,
    /// A handle for each of the program's kernels.
    pub functions: Vec<Handle>,
}

pub struct Function {
    pub owner: Owner,
    pub program: Arc<Program>,
    pub index: usize,
    pub max_dynamic_shared: AtomicUsize,
    pub allows_large_clusters: AtomicBool,
}

impl Function {
    pub fn kernel(&self) -> &Kernel {
        &self.program.kernels[self.index]
    }

    /// How many of its groups a device holds at once, given how many a multiprocessor does.
    pub fn resident_groups(&self, per_multiprocessor: u32) -> u32 {
        let cluster = self.kernel().cluster_size.map_or(1, |size| size.iter().product());
        let is_allowed = cluster <= 8 || self.allows_large_clusters.load(Ordering::Relaxed);
        if is_allowed { hardware::resident_groups(per_multiprocessor, cluster) } else { 0 }
    }
}

/// A primary context keeps its handle while it is released.
pub struct Primary {
    pub handle: Handle,
    pub references: u64,
    pub flags: u32,
}

impl Default for Primary {
    fn default() -> Self {
        Self { handle: new_handle(), references: 0, flags: 0 }
    }
}

#[derive(Default)]
pub struct Objects {
    pub primaries: [Primary; DEVICES],
    pub contexts: BTreeMap<Handle, Arc<Context>>,
    pub streams: BTreeMap<Handle, Arc<Stream>>,
    pub events: BTreeMap<Handle, Event>,
    pub modules: BTreeMap<Handle, Arc<Module>>,
    pub functions: BTreeMap<Handle, Arc<Function>>,
    /// Instantiated or not.
    pub graphs: BTreeMap<Handle, Graph>,
    /// Allocations and registrations, by address.
    pub regions: BTreeMap<u64, Arc<Region>>,
}

pub static OBJECTS: LazyLock<Mutex<Objects>> = LazyLock::new(Mutex::default);

/// Not a canonical address, so a client that dereferences a handle crashes.
pub fn new_handle() -> Handle {
    static NEXT: AtomicUsize = AtomicUsize::new(0x00c0_0000_0000_0000);
    NEXT.fetch_add(16, Ordering::Relaxed)
}

pub fn lookup<T: Clone>(
    table: impl FnOnce(&Objects) -> &BTreeMap<Handle, T>,
    handle: Handle,
) -> Result<T> {
    table(&OBJECTS.lock()).get(&handle).cloned().ok_or(Status::INVALID_HANDLE)
}

impl Objects {
    pub fn is_primary(&self, handle: Handle) -> bool {
        self.primaries.iter().any(|primary| primary.handle == handle)
    }

    /// Destroys a context and everything that was made in it.
    pub fn destroy_context(&mut self, handle: Handle) {
        let streams = self
            .streams
            .extract_if(.., |_, stream| stream.owner.context == handle)
            .map(|entry| entry.1);
        let default_stream =
            self.contexts.remove(&handle).map(|context| context.default_stream.clone());
        streams.chain(default_stream).for_each(|stream| stream.close());
        self.events.retain(|_, event| event.owner.context != handle);
        self.modules.retain(|_, module| module.owner.context != handle);
        self.functions.retain(|_, function| function.owner.context != handle);
        self.regions
            .extract_if(.., |_, region| region.owner.context == handle)
            .for_each(|entry| entry.1.unlist());
        self.contexts
            .values()
            .for_each(|context| context.peers.lock().retain(|&peer| peer != handle));
    }
}
