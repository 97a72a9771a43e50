//! Queues: a plugin's stream, plus all that a stream cannot do.
//!
//! Each piece of work gets the next *ticket*, and three counters say how far the queue has come:
//! `issued` ≥ `submitted` ≥ `completed`. Device commands go straight to a stream with a timeline.
//! A host step (a callback, or a wait or copy that the driver cannot do) starts a *backlog*:
//! it and all that follows wait there until a worker thread has run it. So the driver never waits
//! for the host, and nothing here depends on the driver's own callbacks. For a synchronous
//! stream, everything goes through the backlog. For a [`shared`] one, nothing does. The launches of
//! a [`batch`] wait there too, and so does work behind a [`parked`] wait for another queue.
//!
//! # Threading
//! - `backlog` orders submissions: tickets are issued, and a timeline is given work, only under it.
//!   The device's admission is taken first, and neither is held during a wait.
//!   One thread at a time, the *runner*, takes work from the backlog. [`batch`] has an exception.
//! - `progress` guards what ends with completion. It is never held across a driver call.
//! - The counters only rise. `completed` rises after a failure of its work has been recorded.

mod backlog;
mod batch;
mod busy;
mod command;
mod event;
mod faults;
mod list;
mod needs;
mod parked;
mod point;
mod progress;
mod scheduler;
mod shared;
mod submit;
mod timing;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use offload_plugin_sdk::{Result, Stream, Timeline, ensure, error};
use parking_lot::Condvar;

pub use busy::Busy;
pub use command::Command;
pub use event::Event;
pub use list::List;
pub use needs::Needs;
pub use point::Point;
pub use scheduler::Scheduler;
pub use submit::Deferral;

use crate::base::callback::in_callback;
use crate::base::lock::{BACKLOG, Mutex, MutexGuard, OUTER, QUEUE_STATE};
use crate::device::Device;
use crate::profile;

/// A place in a queue's order. Zero is before all work.
pub type Ticket = u64;

/// How long a callback waits for another thread's graph, which may be waiting for it in turn.
const PATIENCE_WITH_GRAPH: Duration = Duration::from_secs(10);

pub struct Queue {
    /// Present until the queue is dropped.
    stream: Option<Box<dyn Stream>>,
    /// It serves one call that was given no queue, so its work may run on the caller's thread.
    is_private: bool,
    /// Its stream has been handed to another library, so nothing may wait in the backlog for it.
    is_shared: AtomicBool,
    /// Spares most queues the lock of `held`.
    was_ever_held: AtomicBool,
    is_listed_busy: AtomicBool,
    is_batching: AtomicBool,
    /// The watcher is giving the stream a batch, without holding the backlog.
    is_sending: AtomicBool,
    unbatched_launches: AtomicU32,
    /// The user's work goes into a graph instead. The layers above see to that.
    is_recording: AtomicBool,
    launching_graph: Mutex<(), OUTER>,
    profile_number: u32,
    issued: AtomicU64,
    submitted: AtomicU64,
    completed: AtomicU64,
    /// The last *blocker*: work that is a callback, or may have to wait for one.
    last_blocker: AtomicU64,
    /// The last ticket that does not stand for other libraries' work.
    last_own: AtomicU64,
    /// The last host step that copies with a device of another plugin.
    last_crossing: AtomicU64,
    backlog: Mutex<backlog::Backlog, BACKLOG>,
    held: Mutex<shared::Held, QUEUE_STATE>,
    progress: Mutex<progress::Progress, QUEUE_STATE>,
    progressed: Condvar,
    pub device: Arc<Device>,
    pub scheduler: Arc<Scheduler>,
}

impl Queue {
    pub fn new(
        scheduler: &Arc<Scheduler>,
        device: &Arc<Device>,
        is_private: bool,
    ) -> Result<Arc<Self>> {
        let take_stream = || {
            if !device.has_idle_stream() {
                // A queue that was destroyed while busy may have finished since.
                scheduler.busy.sweep(device);
                scheduler.outwait_gathering(device);
            }
            device.take_stream()
        };
        let stream = Some(take_stream()?);
        if !is_private && device.traits().releases_wait_for_device && !device.has_idle_stream() {
            // Creating one may wait for the device, which a call without a queue should not.
            let _ = take_stream().map(|spare| device.return_stream(spare));
        }
        Ok(Arc::new(Self {
            stream,
            is_private,
            is_shared: AtomicBool::new(false),
            was_ever_held: AtomicBool::new(false),
            is_listed_busy: AtomicBool::new(false),
            is_batching: AtomicBool::new(false),
            is_sending: AtomicBool::new(false),
            unbatched_launches: AtomicU32::new(0),
            is_recording: AtomicBool::new(false),
            launching_graph: Mutex::default(),
            profile_number: profile::queue_number(is_private),
            issued: AtomicU64::new(0),
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            last_blocker: AtomicU64::new(0),
            last_own: AtomicU64::new(0),
            last_crossing: AtomicU64::new(0),
            backlog: Mutex::default(),
            held: Mutex::default(),
            progress: Mutex::default(),
            progressed: Condvar::new(),
            device: device.clone(),
            scheduler: scheduler.clone(),
        }))
    }

    fn stream(&self) -> &dyn Stream {
        self.stream.as_deref().expect("the stream is taken only on drop")
    }

    fn timeline(&self) -> Option<&dyn Timeline> {
        self.stream().timeline()
    }

    pub fn is_synchronous(&self) -> bool {
        self.timeline().is_none()
    }

    pub fn is_private(&self) -> bool {
        self.is_private
    }

    fn is_shared(&self) -> bool {
        self.is_shared.load(Ordering::SeqCst)
    }

    #[inline]
    pub fn is_recording(&self) -> bool {
        self.is_recording.load(Ordering::Relaxed)
    }

    pub fn set_recording(&self, is_recording: bool) {
        self.is_recording.store(is_recording, Ordering::Relaxed);
    }

    #[inline]
    pub fn ensure_not_recording(&self, what: &str) -> Result<()> {
        ensure!(
            !self.is_recording(),
            UNSUPPORTED,
            "a queue cannot {what} while it records a graph"
        );
        Ok(())
    }

    /// While the result lives, no other graph's work comes between that of the caller's.
    pub fn keep_other_graphs_out(&self) -> Result<MutexGuard<'_, (), OUTER>> {
        match in_callback() {
            false => Ok(self.launching_graph.lock()),
            true => self.launching_graph.try_lock_for(PATIENCE_WITH_GRAPH).ok_or_else(|| {
                error!(UNSUPPORTED, "a host function cannot wait for room in a full queue")
            }),
        }
    }

    pub fn has_completed(&self, ticket: Ticket) -> bool {
        self.completed.load(Ordering::Acquire) >= ticket
    }
}

impl Drop for Queue {
    /// The busy list holds a queue for as long as it has work, so the stream is idle.
    fn drop(&mut self) {
        if let Some(stream) = self.stream.take() {
            self.device.return_stream(stream);
        }
    }
}
