//! Failures of queued work, and who is told of them.
//!
//! An *era* lasts until a sync reports a failure. That sync reports the era's first one, once. An
//! event keeps the era in which it was created, and reports that failure for ever if it came before
//! the event.
//!
//! # Threading
//! [`Faults`] lies under its queue's `progress` lock. An era's own lock is a leaf.

use std::collections::VecDeque;
use std::sync::Arc;

use offload_plugin_sdk::assert_log::{AssertLog, AssertSink};
use offload_plugin_sdk::{Error, MemoryKind, Result};

use super::{Queue, Ticket};
use crate::base::lock::Mutex;
use crate::device::{Block, Device, Kernel, Launch};

#[derive(Clone)]
struct Fault {
    ticket: Ticket,
    error: Error,
}

/// Holds the era's first failure.
#[derive(Default)]
pub(super) struct Era(Mutex<Option<Fault>>);

#[derive(Default)]
pub(super) struct Faults {
    /// Made for the first event or failure.
    era: Option<Arc<Era>>,
    /// Another thread's work may fail while a sync waits. That belongs to the next era.
    latest: Option<Fault>,
    /// Made for the first launch of a kernel that logs asserts.
    assert_log: Option<Log>,
    /// The first ticket of each unfinished run of launches that may assert, and its kernel's name.
    asserting: VecDeque<(Ticket, Arc<str>)>,
}

/// Pinned memory that holds an [`AssertLog`].
struct Log(Block);

impl Queue {
    /// Precedes the launch of a kernel that logs asserts.
    pub(super) fn prepare_assert_log(&self) -> Result<()> {
        self.ensure_not_captured("take a kernel with asserts")?;
        if self.progress.lock().faults.assert_log.is_none() {
            let log = Log::new(&self.device)?;
            self.progress.lock().faults.assert_log.get_or_insert(log);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn assert_sink(&self, launch: &Launch<'_>, ticket: Ticket) -> Option<AssertSink> {
        let sink = || self.progress.lock().faults.assert_sink(launch.parts().0, ticket);
        launch.logs_asserts().then(sink)
    }

    /// Leaves it to the next sync.
    pub(super) fn note_failure(&self, ticket: Ticket, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.progress.lock().faults.record(ticket, error);
        }
    }
}

impl Log {
    fn new(device: &Arc<Device>) -> Result<Self> {
        let block = Block::take(device, MemoryKind::Pinned, size_of::<AssertLog>())?;
        // SAFETY: the block is this thread's, and large enough.
        unsafe { (block.address() as *mut AssertLog).write_bytes(0, 1) };
        Ok(Self(block))
    }
}

impl Era {
    /// The failure, if there was one up to `ticket`.
    pub(super) fn outcome(&self, ticket: Ticket) -> Result<()> {
        match &*self.0.lock() {
            Some(fault) if fault.ticket <= ticket => Err(fault.error.clone()),
            _ => Ok(()),
        }
    }
}

impl Faults {
    pub(super) fn era(&mut self) -> &Arc<Era> {
        self.era.get_or_insert_default()
    }

    pub(super) fn record(&mut self, ticket: Ticket, error: Error) {
        let fault = Fault { ticket, error };
        let mut first = self.era().0.lock();
        if first.as_ref().is_none_or(|first| first.ticket > ticket) {
            *first = Some(fault.clone());
        }
        drop(first);
        if self.latest.as_ref().is_none_or(|latest| latest.ticket < ticket) {
            self.latest = Some(fault);
        }
    }

    /// The result of a sync that waited for `ticket`.
    #[inline]
    pub(super) fn report(&mut self, ticket: Ticket) -> Result<()> {
        if self.latest.is_none() {
            return Ok(());
        }
        self.era().outcome(ticket).inspect_err(|_| {
            self.era = None;
            if let Some(later) = self.latest.take().filter(|latest| latest.ticket > ticket) {
                self.record(later.ticket, later.error);
            }
        })
    }

    /// Records the asserts that have failed, now that the work up to `completed` has finished.
    #[inline]
    pub(super) fn read_assert_log(&mut self, completed: Ticket) {
        let Some(Log(block)) = &self.assert_log else { return };
        // SAFETY: the block is pinned memory that holds a log for as long as the queue lives.
        let log = unsafe { &*(block.address() as *const AssertLog) };
        while let Some((ticket, failure)) = log.pop() {
            let run = self.asserting.iter().rfind(|(first, _)| *first <= ticket);
            let error = failure.into_error(run.map_or("?", |(_, kernel)| kernel));
            self.record(ticket, error);
        }
        while self.asserting.get(1).is_some_and(|&(next, _)| next <= completed + 1) {
            self.asserting.pop_front();
        }
    }

    fn assert_sink(&mut self, kernel: &Kernel, ticket: Ticket) -> AssertSink {
        if !self.asserting.back().is_some_and(|(_, name)| Arc::ptr_eq(name, &kernel.name)) {
            self.asserting.push_back((ticket, kernel.name.clone()));
        }
        let Log(log) = self.assert_log.as_ref().expect("the launch prepared the log");
        AssertSink { log: log.address(), ticket }
    }
}
