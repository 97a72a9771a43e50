//! `OFFLOAD_PROFILE`: API calls by thread and queued work by queue, as a Chrome trace.
//!
//! Work on a timeline is timed by a marker on either side. When its queue has passed it, it comes
//! here, and the next call that ends asks the driver for the times.
//!
//! # Threading
//! `FILE` outlives a runtime, since a process writes one file however often it initialises. The
//! clocks' lock is held across driver calls.

mod clock;
mod file;
pub mod range;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use offload_plugin_sdk::{Errc, Marker, Result};
use serde_json::{Value as Json, json};

use clock::Clocks;
use file::{TraceFile, Track};

use crate::base::lock::{self, Mutex};
use crate::device::Device;

static IS_ON: AtomicBool = AtomicBool::new(false);
static IS_ABANDONED: AtomicBool = AtomicBool::new(false);
static FILE: Mutex<Option<TraceFile>> = Mutex::new(None);

/// The work that a runtime's queues have passed, until its times are written.
#[derive(Default)]
pub struct Recorder {
    finished: Mutex<Vec<Work>>,
    clocks: Mutex<Clocks, { lock::OUTER }>,
}

/// The API call on whose behalf a thread works, with its code location.
#[derive(Clone, Default)]
pub struct Origin(Option<Arc<Json>>);

thread_local! {
    static ORIGIN: RefCell<Origin> = const { RefCell::new(Origin(None)) };
}

/// Where in the user's source a call is made.
pub struct Location {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// An API call that is under way.
pub struct Call {
    name: &'static str,
    start: Instant,
    outer: Origin,
    ranges: usize,
}

/// A kernel, a copy or the like.
pub struct Work {
    pub times: Times,
    pub name: String,
    pub facts: Json,
    pub origin: Origin,
    pub queue: u32,
    // After the markers, which must be dropped first.
    pub device: Arc<Device>,
}

pub enum Times {
    Host([Instant; 2]),
    Device([Arc<dyn Marker>; 2]),
}

#[inline]
pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

pub fn start() -> Result<()> {
    let path = std::env::var_os("OFFLOAD_PROFILE").filter(|path| !path.is_empty());
    IS_ON.store(false, Ordering::Relaxed);
    path.map_or(Ok(()), |path| start_at(&path, "OFFLOAD_PROFILE"))
}

/// A process that has begun a file goes on with that.
pub fn start_at(path: &OsStr, source: &str) -> Result<()> {
    if IS_ABANDONED.load(Ordering::Relaxed) {
        return Ok(());
    }
    if let file @ None = &mut *FILE.lock() {
        *file = Some(TraceFile::create(path, source)?);
    }
    IS_ON.store(true, Ordering::Relaxed);
    Ok(())
}

pub fn flush() {
    with_file(TraceFile::flush);
}

/// The process is ending.
pub fn stop_buffering() {
    with_file(TraceFile::stop_buffering);
}

/// In a child of `fork`, where the lock may be held for good and the file is the parent's.
pub fn abandon() {
    IS_ABANDONED.fetch_or(IS_ON.swap(false, Ordering::Relaxed), Ordering::Relaxed);
}

/// The number of a new queue's track. The calls of one thread that are given no queue share one.
#[inline]
pub fn queue_number(is_private: bool) -> u32 {
    match is_on() {
        true if is_private => file::thread_id() | file::WITHOUT_QUEUE,
        true => FILE.lock().as_mut().map_or(0, |file| {
            file.queues += 1;
            file.queues
        }),
        false => 0,
    }
}

/// Adds a fact to the API call that is under way, and to the work that it enqueues from now on.
#[inline]
pub fn note<T: Into<Json>>(name: &str, value: impl FnOnce() -> T) {
    if is_on() {
        Origin::extend(name, value().into());
    }
}

/// The same for a handle or an address, in the form that `OFFLOAD_TRACE` prints.
#[inline]
pub fn note_address(name: &str, address: usize) {
    note(name, || format!("{address:#x}"));
}

impl Origin {
    #[inline]
    pub fn current() -> Self {
        let own = || ORIGIN.try_with(|origin| origin.borrow().clone()).ok();
        is_on().then(own).flatten().unwrap_or_default()
    }

    /// Runs `work` on behalf of this origin.
    #[inline]
    pub fn resume<R>(self, work: impl FnOnce() -> R) -> R {
        let outer = self.0.is_some().then(|| self.enter());
        let result = work();
        outer.map(Self::enter);
        result
    }

    #[cold]
    fn extend(name: &str, value: Json) {
        let _ = ORIGIN.try_with(|origin| {
            if let Some(call) = &mut origin.borrow_mut().0 {
                Arc::make_mut(call)[name] = value;
            }
        });
    }

    /// Gives the one that it replaces.
    fn enter(self) -> Self {
        ORIGIN.try_with(|origin| origin.replace(self)).unwrap_or_default()
    }

    fn add_to(&self, mut facts: Json) -> Json {
        for (name, value) in self.0.iter().filter_map(|origin| origin.as_object()).flatten() {
            facts[name] = value.clone();
        }
        facts
    }
}

impl Call {
    #[cold]
    pub fn begin(name: &'static str, location: Option<Location>) -> Self {
        let mut origin = match location {
            Some(Location { function, file, line, column }) => {
                json!({ "call": name, "function": function, "file": file, "line": line, "column": column })
            }
            None => json!({ "call": name }),
        };
        range::describe(&mut origin);
        let outer = Origin(Some(origin.into())).enter();
        Self { name, outer, ranges: range::depth(), start: Instant::now() }
    }

    #[cold]
    pub fn end(self, failure: Option<Errc>) {
        let (times, origin) = ([self.start, Instant::now()], self.outer.enter());
        if range::depth() != self.ranges {
            // Its slice would straddle the edge of the range, which stands for it.
            return;
        }
        let facts =
            origin.add_to(failure.map_or(json!({}), |code| json!({ "error": code.name() })));
        with_file(|file| file.add(Track::Thread, self.name, times, facts));
    }
}

impl Recorder {
    /// It calls no driver.
    pub fn note_finished(&self, work: Work) {
        self.finished.lock().push(work);
    }

    /// Writes the work whose times are known. With `may_wait`, that is all.
    #[cold]
    pub fn write(&self, is_idle: &dyn Fn(&Device) -> bool, may_wait: bool) {
        let mut clocks = self.clocks.lock();
        let finished = std::mem::take(&mut *self.finished.lock());
        // A track is written in order, so what follows work that has to wait waits too.
        let (mut waiting, mut without_clock) = (Vec::new(), BTreeSet::new());
        for work in finished {
            let device = &work.device;
            let times = match &work.times {
                _ if without_clock.contains(&device.handle.0) => Ok(None),
                Times::Host(times) => Ok(Some(*times)),
                Times::Device(ends) => clocks.on_host(device, ends, || is_idle(device), may_wait),
            };
            match times {
                Ok(Some(times)) => with_file(|file| {
                    let track = Track::Queue(device, work.queue);
                    file.add(track, &work.name, times, work.origin.add_to(work.facts));
                }),
                Ok(None) => {
                    without_clock.insert(device.handle.0);
                    waiting.push(work);
                }
                // A lost device has no times to give.
                Err(_) => {}
            }
        }
        self.finished.lock().splice(..0, waiting);
    }
}

fn with_file(write: impl FnOnce(&mut TraceFile)) {
    if is_on() {
        FILE.lock().as_mut().map(write);
    }
}
