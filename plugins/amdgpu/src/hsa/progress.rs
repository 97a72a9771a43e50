//! How far a queue has got. The fault handler reads it, to tell whose work a fault is.
//!
//! # Threading
//! Only the queue's writer counts packets and leaves notes. Any thread may read.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use offload_plugin_sdk::Result;
use parking_lot::Mutex;

use super::{Agent, Signal};

/// Where the signal starts counting down.
const NONE_FINISHED: i64 = i64::MAX;

static ALL: Mutex<Vec<Weak<Progress>>> = Mutex::new(Vec::new());

pub struct Progress {
    agent: Agent,
    submitted: AtomicU64,
    /// Each counted packet decrements it. The host never writes it.
    countdown: Signal,
    /// By a packet's number, why it may follow a null pointer.
    notes: Mutex<VecDeque<(u64, Arc<str>)>>,
}

impl Progress {
    pub fn new(agent: Agent) -> Result<Arc<Self>> {
        let countdown = Signal::silent(NONE_FINISHED)?;
        let this =
            Arc::new(Self { agent, submitted: 0.into(), countdown, notes: Mutex::default() });
        let mut all = ALL.lock();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&this));
        Ok(this)
    }

    /// Those of a GPU's queues that have unfinished work.
    pub fn busy_on(agent: Agent) -> Vec<Arc<Self>> {
        let all = Vec::from_iter(ALL.lock().iter().filter_map(Weak::upgrade));
        all.into_iter().filter(|queue| queue.agent == agent && queue.unfinished() > 0).collect()
    }

    #[inline]
    pub fn submitted(&self) -> u64 {
        self.submitted.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn finished(&self) -> u64 {
        (NONE_FINISHED - self.countdown.value()) as u64
    }

    pub fn unfinished(&self) -> u64 {
        self.submitted().saturating_sub(self.finished())
    }

    /// Counts a packet that is about to be pushed, and gives its completion signal.
    #[inline]
    pub fn count_packet(&self) -> u64 {
        self.submitted.store(self.submitted() + 1, Ordering::Relaxed);
        self.countdown.handle()
    }

    /// Says why the next counted packet may follow a null pointer.
    pub fn note_next(&self, note: &Arc<str>) {
        let (mut notes, finished) = (self.notes.lock(), self.finished());
        while notes.pop_front_if(|(packet, _)| *packet <= finished).is_some() {}
        notes.push_back((self.submitted() + 1, note.clone()));
    }

    /// The note on the packet that is running.
    pub(super) fn current_note(&self) -> Option<Arc<str>> {
        let running = self.finished() + 1;
        self.notes
            .lock()
            .iter()
            .find(|(packet, _)| *packet == running)
            .map(|(_, note)| note.clone())
    }
}
