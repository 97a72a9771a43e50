//! Streams, and the order between the legacy null stream and those that block on it.
//!
//! Each stream counts the commands that have been enqueued on it, and the count rises only after a
//! command is in the queue. Before a command, a stream waits for an event of each partner whose count
//! has passed what it last waited for. That mark also rises only after the wait is in the queue, so
//! threads that share a stream need no lock: at worst both enqueue the wait.

use std::cell::RefCell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::{Arc, OnceLock};

use offload_client::{Errc, OwnedQueue, Queue};
use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;

use crate::abi::*;
use crate::capture::Membership;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::handles::Table;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Legacy,
    Blocking,
    NonBlocking,
}

pub struct Stream {
    pub device: &'static Device,
    pub role: Role,
    pub capture: Membership,
    queue: OwnedQueue,
    /// It runs ahead of `issued` while a command is being enqueued.
    begun: AtomicU64,
    issued: AtomicU64,
    /// So many commands have finished, and their failures have been reported.
    synced: AtomicU64,
    /// The legacy stream waits for so many of this one's commands.
    followed: AtomicU64,
    /// This one waits for so many of the legacy stream's.
    follows: AtomicU64,
}

/// A device's streams.
#[derive(Default)]
pub struct Streams {
    legacy: OnceLock<Arc<Stream>>,
    /// A destroyed stream stays here until its work has finished.
    others: RwLock<Vec<Arc<Stream>>>,
    destroyed: Mutex<Vec<Arc<Stream>>>,
    /// The failure of a destroyed stream, for the next sync of the device.
    unreported: Mutex<Option<Error>>,
}

static CREATED: Table<Stream> = Table::new(hipErrorInvalidHandle, hipErrorContextIsDestroyed);

/// A thread's own stream on each device that it has used one on.
struct PerThread(Vec<Arc<Stream>>);

impl Drop for PerThread {
    fn drop(&mut self) {
        self.0.drain(..).for_each(Stream::retire);
    }
}

thread_local! {
    static PER_THREAD: RefCell<PerThread> = const { RefCell::new(PerThread(Vec::new())) };
}

impl Stream {
    fn new(device: &'static Device, role: Role) -> Result<Arc<Self>> {
        let queue = device.ol.create_batching_queue()?;
        let [begun, issued, synced, followed, follows] = Default::default();
        let capture = Membership::default();
        let stream = Arc::new(Self {
            device,
            role,
            capture,
            queue,
            begun,
            issued,
            synced,
            followed,
            follows,
        });
        if role != Role::Legacy {
            device.streams.others.write().push(stream.clone());
        }
        Ok(stream)
    }

    pub fn create(role: Role) -> Result<hipStream_t> {
        Ok(CREATED.add(Self::new(Device::current()?, role)?))
    }

    pub fn destroy(handle: hipStream_t) -> Result {
        ensure!(handle > hipStreamPerThread, hipErrorInvalidHandle);
        CREATED.remove(handle).map(Self::retire)
    }

    fn retire(self: Arc<Self>) {
        self.abandon_capture();
        let streams = &self.device.streams;
        streams.destroyed.lock().push(self);
        streams.sweep();
    }

    #[inline]
    pub fn get(handle: hipStream_t) -> Result<Arc<Self>> {
        match handle {
            0 | hipStreamLegacy => Self::legacy(Device::current()?),
            hipStreamPerThread => Self::per_thread(Device::current()?),
            _ => CREATED.get(handle),
        }
    }

    #[inline]
    pub fn legacy(device: &'static Device) -> Result<Arc<Self>> {
        if let Some(stream) = device.streams.legacy.get() {
            return Ok(stream.clone());
        }
        let stream = Self::new(device, Role::Legacy)?;
        Ok(device.streams.legacy.get_or_init(|| stream).clone())
    }

    /// A thread that has already retired its own gets the legacy stream, which keeps their order.
    fn per_thread(device: &'static Device) -> Result<Arc<Self>> {
        let find = |own: &RefCell<PerThread>| {
            if let Some(stream) = own.borrow().0.iter().find(|stream| stream.device == device) {
                return Ok(stream.clone());
            }
            Self::new(device, Role::Blocking).inspect(|new| own.borrow_mut().0.push(new.clone()))
        };
        PER_THREAD.try_with(find).unwrap_or_else(|_| Self::legacy(device))
    }

    /// For what is no command: queries, and the start and end of a capture.
    pub fn queue(&self) -> Queue {
        *self.queue
    }

    /// Enqueues a command, after the work that HIP says it follows.
    #[inline]
    pub fn submit<T, E>(
        &self,
        enqueue: impl FnOnce(Queue) -> std::result::Result<T, E>,
    ) -> Result<T>
    where
        Error: From<E>,
    {
        if let Some(capture) = self.capture.get() {
            let recorded = capture.record(|| Ok(enqueue(*self.queue)?));
            return recorded.inspect(|_| capture.count_command(self));
        }
        self.begun.fetch_add(1, AcqRel);
        let outcome = self.follow_partners().and_then(|()| Ok(enqueue(*self.queue)?));
        // A command that failed may have enqueued a part of itself.
        self.issued.fetch_add(1, AcqRel);
        outcome
    }

    #[inline]
    pub fn follow_partners(&self) -> Result {
        match (self.role, self.device.streams.legacy.get()) {
            (Role::Blocking, Some(legacy)) => self.follow(legacy, &self.follows),
            (Role::Legacy, _) => {
                let partners = self.partners(|other| other.is_past(&other.followed))?;
                partners.iter().try_for_each(|other| self.follow(other, &other.followed))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn follow(&self, other: &Self, mark: &AtomicU64) -> Result {
        let issued = other.issued.load(Acquire);
        if other.is_past(mark) {
            self.queue.wait_for(&other.queue.record()?)?;
            mark.fetch_max(issued, AcqRel);
        }
        Ok(())
    }

    /// Whether it has commands after a mark that are not known to have finished.
    #[inline]
    fn is_past(&self, mark: &AtomicU64) -> bool {
        self.issued.load(Acquire) > mark.load(Acquire).max(self.synced.load(Acquire))
    }

    fn is_unsynced(&self) -> bool {
        self.is_past(&self.synced)
    }

    /// Some of the streams that the legacy one waits for. None of them may be capturing.
    #[inline]
    fn partners(&self, is_wanted: impl Fn(&Self) -> bool) -> Result<SmallVec<[Arc<Self>; 4]>> {
        let mut partners = SmallVec::new();
        if self.role == Role::Legacy {
            for other in &*self.device.streams.others.read() {
                if other.role == Role::Blocking {
                    other.capture.refuse(hipErrorStreamCaptureImplicit)?;
                    partners.extend(is_wanted(other).then(|| other.clone()));
                }
            }
        }
        Ok(partners)
    }

    /// Waits for its own work, and the legacy stream also for its partners'.
    pub fn sync(&self) -> Result {
        self.capture.refuse(hipErrorStreamCaptureUnsupported)?;
        let partners = self.partners(Self::is_unsynced)?;
        partners.iter().map(|other| other.sync_own()).fold(self.sync_own(), Result::and)
    }

    /// Waits for all that a new command would follow, so that the caller can do one's work itself.
    pub fn catch_up(&self) -> Result {
        match (self.role, self.device.streams.legacy.get()) {
            (Role::Blocking, Some(legacy)) => self.sync().and(legacy.sync_own()),
            _ => self.sync(),
        }
    }

    fn sync_own(&self) -> Result {
        let issued = self.issued.load(Acquire);
        if !self.is_unsynced() {
            return Ok(());
        }
        let outcome = self.queue.sync();
        if outcome.err().is_none_or(|error| error.code == Errc::DEVICE_ASSERT) {
            self.synced.fetch_max(issued, AcqRel);
        }
        Ok(outcome?)
    }

    /// Whether a sync would not have to wait. It gives a failed assert, and leaves that for the sync too.
    pub fn is_idle(&self) -> Result<bool> {
        self.capture.refuse(hipErrorStreamCaptureUnsupported)?;
        for stream in self.partners(Self::is_unsynced)?.iter().map(|it| &**it).chain([self]) {
            if stream.is_unsynced() && !stream.has_finished()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn has_finished(&self) -> Result<bool> {
        let issued = self.issued.load(Acquire);
        if !self.queue.is_idle()? {
            return Ok(false);
        }
        let end = self.queue.record()?;
        // A query must not wait for what another thread has added meanwhile.
        if self.begun.load(Acquire) == issued {
            end.sync()?;
        }
        Ok(true)
    }
}

impl Streams {
    /// Waits for all the device's work, and gives the first failure.
    pub fn sync(&self) -> Result {
        let others = self.others.read();
        let all = self.legacy.get().into_iter().chain(&*others);
        let busy: SmallVec<[_; 4]> = all.filter(|stream| stream.is_unsynced()).cloned().collect();
        drop(others);
        let sync = |stream: &Arc<Stream>| match stream.capture.earlier_work() {
            Some(event) => Ok(event.sync()?),
            None => stream.sync_own(),
        };
        let outcome = busy.iter().map(sync).fold(Ok(()), Result::and);
        self.sweep();
        self.unreported.lock().take().map_or(outcome, Err)
    }

    pub fn has_blocking_capture(&self) -> bool {
        self.others.read().iter().any(|it| it.role == Role::Blocking && it.capture.get().is_some())
    }

    /// Fails, as HIP's own does, if this thread is capturing one of them.
    pub fn refuse_own_capture(&self) -> Result {
        self.others.read().iter().try_for_each(|stream| stream.capture.refuse_own())
    }

    /// Lets go of the destroyed streams that have finished.
    fn sweep(&self) {
        let mut destroyed = std::mem::take(&mut *self.destroyed.lock());
        let has_ended =
            |it: &mut Arc<Stream>| !it.is_unsynced() || it.queue.is_idle().unwrap_or(true);
        for stream in destroyed.extract_if(.., has_ended) {
            if let Err(error) = stream.sync_own() {
                self.unreported.lock().get_or_insert(error);
            }
            self.others.write().retain(|other| !Arc::ptr_eq(other, &stream));
        }
        if !destroyed.is_empty() {
            self.destroyed.lock().append(&mut destroyed);
        }
    }

    pub fn destroy_all(&self, device: &Device) {
        CREATED.remove_all(|stream| stream.device == device).into_iter().for_each(Stream::retire);
    }
}
