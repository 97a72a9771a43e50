//! Where a caller posts its job, so that helpers can join without a lock and without writing to a
//! common cache line.
//!
//! # Ordering
//! A helper writes the board's address to its own [`Seat`] and then checks that the board is open.
//! The caller closes the board and then waits until no seat names it. All four steps are sequentially
//! consistent. So the borrowed job outlives its use, and the helpers' writes are visible on return.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use super::Job;

/// The low bits of a board's word. The others count its jobs.
const STAGES: u64 = 4;
const FREE: u64 = 0;
/// Its caller is posting a job, or waiting for the helpers to leave one.
const CLOSED: u64 = 1;
/// It has a job that is expected to end before help would pay.
const QUIET: u64 = 2;
const OPEN: u64 = 3;

#[derive(Default)]
#[repr(align(128))]
pub struct Board {
    word: AtomicU64,
    /// Not really static: see the rules above.
    job: AtomicPtr<Job<'static>>,
    /// How many helpers the job has use for.
    helpers: AtomicUsize,
}

/// The board that a helper is serving, or zero.
#[derive(Default)]
#[repr(align(128))]
pub struct Seat(AtomicUsize);

/// A board at one moment. Two are equal only if nothing has happened to it in between.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Look(u64);

impl Look {
    pub fn is_quiet(self) -> bool {
        self.0 % STAGES == QUIET
    }

    pub fn is_open(self) -> bool {
        self.0 % STAGES == OPEN
    }

    fn at(self, stage: u64) -> u64 {
        self.0 - self.0 % STAGES + stage
    }
}

impl Board {
    pub fn look(&self) -> Look {
        Look(self.word.load(SeqCst))
    }

    pub fn helpers(&self) -> usize {
        self.helpers.load(Relaxed)
    }

    /// Makes the board the caller's, if it is free.
    pub fn reserve(&self) -> bool {
        let if_free = |word| (word % STAGES == FREE).then_some(word + STAGES + CLOSED);
        self.word.fetch_update(Acquire, Relaxed, if_free).is_ok()
    }

    /// # Safety
    /// The caller has reserved the board. The job lives until it has been closed, and after that
    /// until no seat [`serves`](Seat::serves) it.
    pub unsafe fn post(&self, job: &Job<'_>, helpers: usize, is_quiet: bool) -> Look {
        self.job.store(std::ptr::from_ref(job).cast_mut().cast(), Relaxed);
        self.helpers.store(helpers, Relaxed);
        let word = self.look().at(if is_quiet { QUIET } else { OPEN });
        self.word.store(word, SeqCst);
        Look(word)
    }

    /// Opens a quiet job, unless that has been done or the job has ended.
    pub fn open(&self, quiet: Look) -> bool {
        self.word.compare_exchange(quiet.0, quiet.at(OPEN), SeqCst, Relaxed).is_ok()
    }

    /// Tells whether helpers may have joined.
    pub fn close(&self, posted: Look) -> bool {
        Look(self.word.swap(posted.at(CLOSED), SeqCst)).is_open()
    }

    pub fn free(&self, posted: Look) {
        self.word.store(posted.at(FREE), Release);
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }
}

impl Seat {
    /// Lends `work` the board's job, if that is open.
    pub fn serve<R>(&self, board: &Board, work: impl FnOnce(&Job<'_>) -> R) -> Option<R> {
        self.0.store(board.address(), SeqCst);
        // SAFETY: the board was open after this seat named it, so its caller waits for us.
        let outcome = board.look().is_open().then(|| work(unsafe { &*board.job.load(Relaxed) }));
        self.0.store(0, SeqCst);
        outcome
    }

    pub fn serves(&self, board: &Board) -> bool {
        self.0.load(SeqCst) == board.address()
    }
}
