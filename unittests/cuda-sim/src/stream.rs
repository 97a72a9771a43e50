//! Streams. Each runs its operations in order on a thread of its own, which starts with the first
//! one.
//!
//! Streams may share a hardware queue. An operation then starts only once the one that was
//! submitted to that queue before it has started.
//!
//! A stream's lock is never held while taking another stream's. An operation's resources are dropped before
//! it counts as complete. After a fault, operations are skipped and every wait returns the fault.

use crate::hardware::CONNECTIONS;
use crate::lifetime;
use crate::locks::{self, Stops};
use crate::memory::Owner;
use crate::status::{self, Result, Status};
use parking_lot::{Condvar, Mutex};
use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

const CAPACITY: u64 = 1024;
/// An idle stream starts late, so that a client that forgets to synchronise sees unfinished work.
const START_DELAY: Duration = Duration::from_micros(20);

type Operation = Box<dyn FnOnce() -> Result + Send>;

/// Set when an operation starts.
type Start = Arc<OnceLock<()>>;
/// The start of the last operation that was submitted to a hardware queue.
type Connection = Arc<Mutex<Option<Start>>>;

/// A context's default stream and its blocking streams wait for each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Default,
    Blocking,
    NonBlocking,
}

/// An operation's place in its hardware queue.
#[derive(Default)]
struct Turn {
    previous: Option<Start>,
    own: Option<Start>,
}

#[derive(Default)]
struct Queue {
    pending: VecDeque<(Vec<Mark>, Turn, Operation)>,
    submitted: u64,
    completed: u64,
    has_thread: bool,
    is_closed: bool,
}

pub struct Stream {
    pub owner: Owner,
    pub role: Role,
    connection: Option<Connection>,
    queue: Mutex<Queue>,
    on_submit: Condvar,
    on_complete: Condvar,
}

/// A position in a stream.
#[derive(Clone)]
pub struct Mark(Arc<Stream>, u64);

/// Includes the streams that were destroyed but are still working.
static STREAMS: Mutex<Vec<Weak<Stream>>> = Mutex::new(Vec::new());

/// The current ends of the chosen streams.
pub fn tails(is_chosen: impl Fn(&Stream) -> bool) -> Vec<Mark> {
    let streams: Vec<_> = STREAMS.lock().iter().filter_map(Weak::upgrade).collect();
    streams.iter().filter(|stream| is_chosen(stream)).map(Stream::tail).collect()
}

/// A device deals its hardware queues out to new streams in turn.
fn next_connection(device: usize) -> Option<Connection> {
    static DEALT: Mutex<BTreeMap<usize, VecDeque<Connection>>> = Mutex::new(BTreeMap::new());
    let (count, mut dealt) = ((*CONNECTIONS)?, DEALT.lock());
    let all = dealt.entry(device).or_insert_with(|| (0..count).map(|_| Arc::default()).collect());
    all.rotate_left(1);
    all.back().cloned()
}

impl Turn {
    fn next_of(connection: &Connection) -> Self {
        let own = Start::default();
        Self { previous: connection.lock().replace(own.clone()), own: Some(own) }
    }

    fn take(self) {
        self.previous.inspect(|start| *start.wait());
        self.own.inspect(|start| *start.get_or_init(|| ()));
    }
}

impl Mark {
    pub fn query(&self) -> Result {
        let is_reached = self.0.queue.lock().completed >= self.1;
        status::fault().and(status::require(is_reached, Status::NOT_READY))
    }

    pub fn wait(&self) -> Result {
        let mut queue = self.0.queue.lock();
        self.0
            .on_complete
            .wait_while(&mut queue, |queue| queue.completed < self.1 && status::fault().is_ok());
        status::fault()
    }
}

impl Stream {
    pub fn new(owner: Owner, role: Role) -> Arc<Self> {
        let (on_submit, on_complete) = Default::default();
        let stream = Arc::new(Self {
            owner,
            role,
            connection: next_connection(owner.device),
            queue: Mutex::default(),
            on_submit,
            on_complete,
        });
        let mut streams = STREAMS.lock();
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(Arc::downgrade(&stream));
        stream
    }

    pub fn tail(self: &Arc<Self>) -> Mark {
        Mark(self.clone(), self.queue.lock().submitted)
    }

    /// The work in other streams that comes before this stream's next operation.
    pub fn implicit_dependencies(&self) -> Vec<Mark> {
        let role = match self.role {
            Role::Default => Role::Blocking,
            Role::Blocking => Role::Default,
            Role::NonBlocking => return Vec::new(),
        };
        tails(|other| other.role == role && other.owner.context == self.owner.context)
    }

    /// Blocks while the stream is full. An operation that fails is a fault.
    pub fn enqueue(
        self: &Arc<Self>,
        operation: impl FnOnce() -> Result + Send + 'static,
    ) -> Result<Mark> {
        let dependencies = self.implicit_dependencies();
        let mut queue = self.queue.lock();
        let is_full = |queue: &mut Queue| {
            queue.submitted - queue.completed >= CAPACITY && status::fault().is_ok()
        };
        if is_full(&mut queue) {
            let wait = || self.on_complete.wait_while(&mut queue, is_full);
            locks::while_stopping(self.owner.device, Stops::Creating, wait);
        }
        status::fault()?;
        status::require(!queue.is_closed, Status::INVALID_HANDLE)?;
        if !queue.has_thread {
            let stream = self.clone();
            let builder = std::thread::Builder::new().name("cuda-sim stream".into());
            lifetime::without_signals(|| builder.spawn(move || stream.work()))
                .map_err(|_| Status::OUT_OF_MEMORY)?;
            queue.has_thread = true;
        }
        let turn = self.connection.as_ref().map(Turn::next_of).unwrap_or_default();
        queue.pending.push_back((dependencies, turn, Box::new(operation)));
        queue.submitted += 1;
        self.on_submit.notify_one();
        Ok(Mark(self.clone(), queue.submitted))
    }

    /// Enqueues an operation that only waits, which holds up the whole hardware queue.
    pub fn enqueue_wait(
        self: &Arc<Self>,
        wait: impl FnOnce() -> Result + Send + 'static,
    ) -> Result {
        self.enqueue(wait)?;
        self.connection.as_ref().map_or(Ok(()), |_| self.enqueue(|| Ok(())).map(drop))
    }

    /// Lets the thread end once the work is done.
    pub fn close(&self) {
        self.queue.lock().is_closed = true;
        self.on_submit.notify_one();
    }

    fn work(&self) {
        loop {
            self.on_submit.wait_while(&mut self.queue.lock(), |queue| {
                queue.pending.is_empty() && !queue.is_closed
            });
            std::thread::sleep(START_DELAY);
            let mut next = self.queue.lock().pending.pop_front();
            if next.is_none() {
                return;
            }
            while let Some((dependencies, turn, operation)) = next {
                turn.take();
                let run = || {
                    dependencies
                        .iter()
                        .try_for_each(Mark::wait)
                        .and(status::fault())
                        .and_then(|()| operation())
                };
                if let Err(status) =
                    catch_unwind(AssertUnwindSafe(run)).unwrap_or(Err(Status::UNKNOWN))
                {
                    status::record_fault(status);
                    // Taking each stream's lock for its tail puts the fault before any later check
                    // by a waiter.
                    tails(|_| true).iter().for_each(|tail| _ = tail.0.on_complete.notify_all());
                }
                let mut queue = self.queue.lock();
                queue.completed += 1;
                self.on_complete.notify_all();
                next = queue.pending.pop_front();
            }
        }
    }
}
