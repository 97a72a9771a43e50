//! Captures, in which streams record a graph instead of running their commands.
//!
//! As in HIP, the calls that begin, join and end a capture must not race with others on its streams.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};

use offload_client as ol;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::abi::*;
use crate::error::{Error, Recode, Result};
use crate::graph::{Contents, Graph};
use crate::handles;
use crate::lent::Lent;
use crate::memory::{self, Block};
use crate::stream::{Role, Stream};

pub struct Capture {
    pub id: u64,
    /// The thread that began it, unless its mode is relaxed.
    owner: Option<ThreadId>,
    is_invalid: AtomicBool,
    pub contents: Mutex<Contents>,
    pub allocated: Mutex<Vec<Block>>,
    /// What each stream's next command would follow.
    pasts: Mutex<FxHashMap<StreamAddress, Past>>,
    /// The stream that began it is the first. It is empty once the capture has ended.
    members: Mutex<Vec<Weak<Stream>>>,
}

/// How many of each stream's commands come before a point of a capture.
pub type Past = FxHashMap<StreamAddress, u64>;
type StreamAddress = Address;

/// The capture that a stream is in, and the end of the work that it had before.
#[derive(Default)]
pub struct Membership {
    is_member: AtomicBool,
    of: Mutex<Option<(Arc<Capture>, Arc<ol::Event>)>>,
}

thread_local! {
    pub static THREAD_MODE: Cell<hipStreamCaptureMode> = const { Cell::new(hipStreamCaptureModeGlobal) };
}

impl Membership {
    #[inline]
    pub fn get(&self) -> Option<Arc<Capture>> {
        if !self.is_member.load(Ordering::Acquire) {
            return None;
        }
        self.of.lock().as_ref().map(|(capture, _)| capture.clone())
    }

    pub fn earlier_work(&self) -> Option<Arc<ol::Event>> {
        self.of.lock().as_ref().map(|(_, event)| event.clone())
    }

    /// For a call that a capture does not allow. The graph would lack it, so the capture is spoilt.
    #[inline]
    pub fn refuse(&self, code: hipError_t) -> Result {
        self.get().map_or(Ok(()), |capture| Err(capture.invalidate(code)))
    }

    pub fn refuse_own(&self) -> Result {
        let is_own = self.get().is_some_and(|it| it.owner == Some(thread::current().id()));
        if is_own && THREAD_MODE.get() != hipStreamCaptureModeRelaxed {
            return self.refuse(hipErrorStreamCaptureUnsupported);
        }
        Ok(())
    }

    fn set(&self, of: Option<(Arc<Capture>, Arc<ol::Event>)>) {
        let is_member = of.is_some();
        *self.of.lock() = of;
        self.is_member.store(is_member, Ordering::Release);
    }
}

impl Capture {
    pub fn status(&self) -> hipStreamCaptureStatus {
        if self.members.lock().is_empty() {
            hipStreamCaptureStatusNone
        } else if self.is_invalid.load(Ordering::Relaxed) {
            hipStreamCaptureStatusInvalidated
        } else {
            hipStreamCaptureStatusActive
        }
    }

    pub fn invalidate(&self, code: hipError_t) -> Error {
        self.is_invalid.store(true, Ordering::Relaxed);
        Error(code)
    }

    fn with_past<T>(&self, stream: &Stream, access: impl FnOnce(&mut Past) -> T) -> T {
        access(self.pasts.lock().entry(address_of(stream)).or_default())
    }

    pub fn count_command(&self, stream: &Stream) {
        self.with_past(stream, |past| *past.entry(address_of(stream)).or_default() += 1);
    }

    pub fn past_of(&self, stream: &Stream) -> Past {
        self.with_past(stream, |past| past.clone())
    }

    pub fn follow(&self, stream: &Stream, other: &Past) {
        self.with_past(stream, |past| {
            for (&of, &count) in other {
                past.entry(of).and_modify(|own| *own = count.max(*own)).or_insert(count);
            }
        });
    }

    fn is_joined(&self, origin: &Stream) -> bool {
        let joined = self.past_of(origin);
        self.pasts.lock().iter().all(|(stream, past)| past.get(stream) == joined.get(stream))
    }

    pub fn record<T>(&self, command: impl FnOnce() -> Result<T>) -> Result<T> {
        ensure!(!self.is_invalid.load(Ordering::Relaxed), hipErrorStreamCaptureInvalidated);
        let outcome = command().recode(hipErrorNotSupported, hipErrorStreamCaptureUnsupported);
        if let Err(Error(code @ hipErrorStreamCaptureUnsupported)) = outcome {
            self.invalidate(code);
        }
        outcome
    }

    /// `start` makes the stream's queue record.
    pub fn admit(
        self: &Arc<Self>,
        stream: &Arc<Stream>,
        start: impl FnOnce(ol::Queue) -> ol::Result,
    ) -> Result {
        ensure!(stream.role != Role::Legacy, hipErrorStreamCaptureUnsupported);
        let earlier_work = Arc::new(stream.queue().record()?);
        start(stream.queue())?;
        stream.capture.set(Some((self.clone(), earlier_work)));
        self.members.lock().push(Arc::downgrade(stream));
        Ok(())
    }

    fn began_on(&self, stream: &Stream) -> bool {
        self.members.lock().first().is_some_and(|first| std::ptr::eq(first.as_ptr(), stream))
    }

    fn end(&self, origin: &Stream) -> Result<Graph> {
        let graph = origin.queue().end_graph();
        let members = std::mem::take(&mut *self.members.lock());
        members.iter().filter_map(Weak::upgrade).for_each(|member| member.capture.set(None));
        ensure!(!self.is_invalid.load(Ordering::Relaxed), hipErrorStreamCaptureInvalidated);
        ensure!(self.is_joined(origin), hipErrorStreamCaptureUnjoined);
        let ol = graph?;
        let mut contents = std::mem::take(&mut *self.contents.lock());
        let is_live = |block: &Block| memory::find(block.start).is_some_and(|it| it.id == block.id);
        contents.lent.extend(self.allocated.lock().drain(..).filter(is_live).map(Lent::new));
        Ok(Graph { device: origin.device, ol, contents })
    }
}

/// `members` keeps it from being used again during the capture.
fn address_of(stream: &Stream) -> StreamAddress {
    std::ptr::from_ref(stream).addr()
}

impl Stream {
    pub fn begin_capture(self: &Arc<Self>, mode: hipStreamCaptureMode) -> Result {
        ensure!(self.capture.get().is_none(), hipErrorIllegalState);
        let capture = Arc::new(Capture {
            id: handles::fresh() as u64,
            owner: (mode != hipStreamCaptureModeRelaxed).then(|| thread::current().id()),
            is_invalid: AtomicBool::new(false),
            contents: Mutex::default(),
            allocated: Mutex::default(),
            pasts: Mutex::default(),
            members: Mutex::default(),
        });
        capture.admit(self, ol::Queue::begin_graph)
    }

    pub fn end_capture(&self) -> Result<Graph> {
        let capture = self.capture.get().ok_or(Error(hipErrorIllegalState))?;
        ensure!(capture.began_on(self), hipErrorStreamCaptureUnmatched);
        let is_own = capture.owner.is_none_or(|owner| owner == thread::current().id());
        ensure!(is_own, hipErrorStreamCaptureWrongThread);
        capture.end(self)
    }

    /// Nobody could end a capture whose first stream is gone.
    pub fn abandon_capture(&self) {
        if let Some(capture) = self.capture.get().filter(|capture| capture.began_on(self)) {
            let _ = capture.end(self);
        }
    }
}
