//! Ends a launch that has failed but does not finish, as when one group spins for another that has
//! trapped. Compiled code need not look at any flag, so its threads are interrupted with a signal.
//!
//! # Threading
//! A thread is in its seat only while it has the fault handlers' stack installed. Signals are sent
//! under the seat's lock, so none is sent to a thread that has moved on to other work or ended.
//! A thread that leaves its seat takes any that is still on its way.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use offload_plugin_sdk::signals;

use crate::{faults, lock};

/// How long the other work-items may go on after a failed assert.
const AFTER_AN_ASSERT: Duration = Duration::from_secs(3);
/// Most launches end by themselves this soon after a trap, and then no signal is sent.
const AFTER_A_TRAP: Duration = Duration::from_millis(100);
/// A thread ignores a signal that finds it in a library, where it may hold a lock.
const BETWEEN_SIGNALS: Duration = Duration::from_millis(1);

/// The launch that a context is running, and on which thread.
#[derive(Default)]
#[repr(align(64))]
pub struct Seat(Mutex<Option<Occupant>>);

struct Occupant {
    launch: u64,
    thread: libc::pthread_t,
    is_interrupted: bool,
}

/// The seats of all of a device's contexts.
#[derive(Clone, Default)]
pub struct Seats(Arc<Mutex<Vec<Arc<Seat>>>>);

impl Seats {
    pub fn add(&self) -> Arc<Seat> {
        let seat = Arc::<Seat>::default();
        lock(&self.0).push(seat.clone());
        seat
    }

    fn interrupt(&self, launch: u64) {
        for seat in lock(&self.0).iter() {
            if let Some(occupant) = lock(&seat.0).as_mut().filter(|it| it.launch == launch) {
                occupant.is_interrupted = true;
                // SAFETY: the thread cannot leave its seat while the lock is held.
                unsafe { faults::interrupt(occupant.thread) };
            }
        }
    }
}

pub struct Seated<'a>(&'a Seat);

impl Drop for Seated<'_> {
    fn drop(&mut self) {
        let occupant = lock(&self.0.0).take();
        if occupant.is_some_and(|it| it.is_interrupted) {
            // Any system call delivers a pending signal.
            std::thread::yield_now();
        }
    }
}

/// One launch's. It has no thread until the launch fails, and that ends when it is dropped.
pub struct Watchdog<'a> {
    seats: &'a Seats,
    launch: u64,
    thread: OnceLock<Option<(Sender<Instant>, JoinHandle<()>)>>,
}

impl<'a> Watchdog<'a> {
    pub fn new(seats: &'a Seats) -> Self {
        static LAUNCHES: AtomicU64 = AtomicU64::new(0);
        Self { seats, launch: LAUNCHES.fetch_add(1, Ordering::Relaxed), thread: OnceLock::new() }
    }

    /// Lets the calling thread be interrupted until the result is dropped.
    pub fn watch<'s>(&self, seat: &'s Seat) -> Seated<'s> {
        // SAFETY: pthread_self has no preconditions.
        let thread = unsafe { libc::pthread_self() };
        *lock(&seat.0) = Some(Occupant { launch: self.launch, thread, is_interrupted: false });
        Seated(seat)
    }

    pub fn note_assert(&self) {
        self.end_within(AFTER_AN_ASSERT);
    }

    pub fn note_trap(&self) {
        self.end_within(AFTER_A_TRAP);
    }

    fn end_within(&self, grace: Duration) {
        if let Some((deadlines, _)) = self.thread.get_or_init(|| self.start()) {
            let _ = deadlines.send(Instant::now() + grace);
        }
    }

    fn start(&self) -> Option<(Sender<Instant>, JoinHandle<()>)> {
        let ((sender, deadlines), seats, launch) =
            (mpsc::channel(), self.seats.clone(), self.launch);
        let watch = move || {
            let Ok(mut due) = deadlines.recv() else { return };
            loop {
                let left = Instant::saturating_duration_since(&due, Instant::now());
                match deadlines.recv_timeout(left.max(BETWEEN_SIGNALS)) {
                    Ok(deadline) => due = due.min(deadline),
                    Err(RecvTimeoutError::Timeout) => seats.interrupt(launch),
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        };
        // Without a thread, the launch still ends unless it spins.
        let builder = std::thread::Builder::new().name("offload-watch".into());
        Some((sender, signals::blocked(|| builder.spawn(watch)).ok()?))
    }
}

impl Drop for Watchdog<'_> {
    fn drop(&mut self) {
        if let Some((deadlines, thread)) = self.thread.take().flatten() {
            drop(deadlines);
            let _ = thread.join();
        }
    }
}
