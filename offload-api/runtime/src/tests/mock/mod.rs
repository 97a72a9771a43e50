//! A driver that runs nothing until the test says so, and that notes each broken promise.
//!
//! Every kernel has a *tag*. It stays at the head of its stream until the test has called
//! [`Driver::finish`] with that tag. All other work runs as soon as it is at the head.
//!
//! # Threading
//! One lock guards everything, and the driver has no thread: whoever changes the state runs the
//! work that has become ready.

mod plugin;
mod state;

use std::ops::Range;
use std::sync::Arc;

use offload_plugin_sdk::{Address, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

pub use plugin::{IMAGE, Plugin, arguments};
use state::{Position, State, Work};

pub type Tag = u64;

/// The bytes of device memory.
pub const MEMORY: usize = 1 << 30;

/// The kinds of driver that the runtime treats differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// Each call of a stream returns when its work is done.
    Synchronous,
    /// Streams have a timeline, with markers, holds and a native handle.
    Timeline,
    /// The same, with the habits of NVIDIA's driver. Freeing, unpinning and loading wait for all
    /// streams, other libraries' too, and meanwhile the driver takes no work and makes no object.
    /// It takes batches.
    Cuda,
}

pub struct Driver {
    pub model: Model,
    state: Mutex<State>,
    changed: Condvar,
}

impl Driver {
    pub fn new(model: Model) -> Arc<Self> {
        Arc::new(Self { model, state: Mutex::default(), changed: Condvar::new() })
    }

    /// Lets the work with this tag finish, now or when its turn comes.
    pub fn finish(&self, tag: Tag) {
        self.change(|state| state.permitted.push(tag));
    }

    /// The same for every tag.
    pub fn finish_all(&self) {
        self.change(|state| state.permits_all = true);
    }

    /// Makes the launch with this tag fail.
    pub fn reject(&self, tag: Tag) {
        self.change(|state| state.rejected.push(tag));
    }

    /// Ends all work unfinished. The runtime learns of it from its next call.
    pub fn lose_device(&self) {
        self.change(State::lose);
    }

    /// What a callback does: it waits for the test as a kernel would, and shows among the finished.
    pub fn run_on_host(&self, tag: Tag) {
        self.change(|state| state.begun.push(tag));
        drop(self.wait_until(|state| state.permits(tag)));
        self.change(|state| state.finished.push(tag));
    }

    /// A stream of another library.
    pub fn foreign_stream(&self) -> usize {
        self.change(State::add_stream)
    }

    /// Another library's kernel that uses `address`, on the stream with this native handle.
    pub fn launch_foreign(&self, stream: usize, tag: Tag, address: Address) -> Result<()> {
        let kernel = Work::Kernel { tag, module: None, address };
        self.enter(|state| state.submit(stream, kernel)).map(drop)
    }

    /// What a driver does for another library that frees memory.
    pub fn stall(&self) -> Result<()> {
        if self.model != Model::Cuda {
            return Ok(());
        }
        self.enter(|state| state.is_stalled = true);
        let outcome = self.wait_for(State::ends);
        self.change(|state| state.is_stalled = false);
        outcome
    }

    /// The tags of the finished kernels and callbacks, in order.
    pub fn finished(&self) -> Vec<Tag> {
        self.state.lock().finished.clone()
    }

    /// Waits until that kernel has been submitted, or that callback has been called.
    pub fn await_begun(&self, tag: Tag) {
        drop(self.wait_until(|state| state.begun.contains(&tag)));
    }

    /// The threads that wait for the device inside the driver.
    pub fn sleepers(&self) -> usize {
        self.state.lock().sleepers
    }

    /// Whether submitted work uses that byte.
    pub fn is_in_use(&self, address: Address) -> bool {
        self.state.lock().users(&(address..address + 1)).next().is_some()
    }

    pub fn allocated_bytes(&self) -> usize {
        self.state.lock().allocated_bytes()
    }

    /// By address.
    pub fn pins(&self) -> Vec<Range<Address>> {
        let mut pins = self.state.lock().pins.clone();
        pins.sort_by_key(|pin| pin.start);
        pins
    }

    pub fn modules(&self) -> usize {
        self.state.lock().modules.len()
    }

    pub fn streams_created(&self) -> usize {
        self.state.lock().streams.len()
    }

    pub fn is_open(&self) -> bool {
        self.state.lock().is_open
    }

    /// Takes the promises that have been broken so far. A panic instead would be caught by the
    /// runtime, and could pass for an expected failure.
    pub fn take_complaints(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().complaints)
    }

    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        self.change_when(|_| true, change)
    }

    /// The same for a call that a stall holds up.
    fn enter<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        self.change_when(|state| !state.is_stalled, change)
    }

    fn change_when<R>(
        &self,
        is_met: impl Fn(&State) -> bool,
        change: impl FnOnce(&mut State) -> R,
    ) -> R {
        let mut state = self.wait_until(is_met);
        let result = change(&mut state);
        state.run_ready_work();
        self.changed.notify_all();
        result
    }

    fn wait_until(&self, is_met: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        while !is_met(&state) {
            self.changed.wait(&mut state);
        }
        state
    }

    /// Sleeps until these places have been reached, or the device is lost.
    fn wait_for(&self, places: impl FnOnce(&State) -> Vec<Position>) -> Result<()> {
        let mut state = self.state.lock();
        let places = places(&state);
        state.sleepers += 1;
        while !places.iter().all(|&place| state.has_reached(place)) && !state.is_lost {
            self.changed.wait(&mut state);
        }
        state.sleepers -= 1;
        state.ensure_alive()
    }
}
