//! Stands in for `parking_lot`. Shuttle's own stand-in has no condition variable and no time limits.
//!
//! # Threading
//! Threads change only within `step` and `wait`, so all between two such calls is atomic.

use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use offload_shuttle_std::time::{Duration, Instant};
use offload_shuttle_std::waiting::{step, wait, wake};

pub type Mutex<T> = lock_api::Mutex<RawLock, T>;
pub type MutexGuard<'a, T> = lock_api::MutexGuard<'a, RawLock, T>;
pub type RwLock<T> = lock_api::RwLock<RawLock, T>;
pub type RwLockReadGuard<'a, T> = lock_api::RwLockReadGuard<'a, RawLock, T>;
pub type RwLockWriteGuard<'a, T> = lock_api::RwLockWriteGuard<'a, RawLock, T>;

/// A reader takes one share, and a writer all.
pub struct RawLock {
    left: AtomicIsize,
    /// As in `parking_lot`, they keep new readers out.
    waiting_writers: AtomicIsize,
}

const ALL: isize = isize::MAX;

impl RawLock {
    const fn new() -> Self {
        Self { left: AtomicIsize::new(ALL), waiting_writers: AtomicIsize::new(0) }
    }

    fn take_now(&self, shares: isize) -> bool {
        let may_go = shares == ALL || self.waiting_writers.load(Relaxed) == 0;
        let is_free = may_go && self.left.load(Relaxed) >= shares;
        self.left.fetch_sub(if is_free { shares } else { 0 }, Relaxed);
        is_free
    }

    fn try_take(&self, shares: isize) -> bool {
        step();
        self.take_now(shares)
    }

    fn take(&self, shares: isize, until: Option<Instant>) -> bool {
        step();
        while !self.take_now(shares) {
            let writers = isize::from(shares == ALL);
            self.waiting_writers.fetch_add(writers, Relaxed);
            let was_woken = wait(self, until);
            self.waiting_writers.fetch_sub(writers, Relaxed);
            if !was_woken {
                wake(self, usize::MAX);
                return false;
            }
        }
        true
    }

    fn give(&self, shares: isize) {
        step();
        self.left.fetch_add(shares, Relaxed);
        wake(self, usize::MAX);
    }
}

// SAFETY: whoever holds it has all the shares.
unsafe impl lock_api::RawMutex for RawLock {
    const INIT: Self = Self::new();
    type GuardMarker = lock_api::GuardNoSend;

    fn lock(&self) {
        self.take(ALL, None);
    }

    fn try_lock(&self) -> bool {
        self.try_take(ALL)
    }

    unsafe fn unlock(&self) {
        self.give(ALL);
    }
}

// SAFETY: as above.
unsafe impl lock_api::RawMutexTimed for RawLock {
    type Duration = Duration;
    type Instant = Instant;

    fn try_lock_for(&self, limit: Duration) -> bool {
        self.try_lock_until(Instant::now() + limit)
    }

    fn try_lock_until(&self, until: Instant) -> bool {
        self.take(ALL, Some(until))
    }
}

// SAFETY: a writer has all the shares, so no reader has one.
unsafe impl lock_api::RawRwLock for RawLock {
    const INIT: Self = Self::new();
    type GuardMarker = lock_api::GuardNoSend;

    fn lock_shared(&self) {
        self.take(1, None);
    }

    fn try_lock_shared(&self) -> bool {
        self.try_take(1)
    }

    unsafe fn unlock_shared(&self) {
        self.give(1);
    }

    fn lock_exclusive(&self) {
        self.take(ALL, None);
    }

    fn try_lock_exclusive(&self) -> bool {
        self.try_take(ALL)
    }

    unsafe fn unlock_exclusive(&self) {
        self.give(ALL);
    }
}

// SAFETY: as above.
unsafe impl lock_api::RawRwLockTimed for RawLock {
    type Duration = Duration;
    type Instant = Instant;

    fn try_lock_shared_for(&self, limit: Duration) -> bool {
        self.take(1, Some(Instant::now() + limit))
    }

    fn try_lock_shared_until(&self, until: Instant) -> bool {
        self.take(1, Some(until))
    }

    fn try_lock_exclusive_for(&self, limit: Duration) -> bool {
        self.take(ALL, Some(Instant::now() + limit))
    }

    fn try_lock_exclusive_until(&self, until: Instant) -> bool {
        self.take(ALL, Some(until))
    }
}

/// The byte gives it an address of its own.
#[derive(Default)]
pub struct Condvar(u8);

pub struct WaitTimeoutResult(bool);

impl WaitTimeoutResult {
    pub fn timed_out(&self) -> bool {
        self.0
    }
}

impl Condvar {
    pub const fn new() -> Self {
        Self(0)
    }

    pub fn notify_one(&self) -> bool {
        step();
        wake(&self.0, 1) == 1
    }

    pub fn notify_all(&self) -> usize {
        step();
        wake(&self.0, usize::MAX)
    }

    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        self.sleep(guard, None);
    }

    pub fn wait_for<T>(&self, guard: &mut MutexGuard<'_, T>, limit: Duration) -> WaitTimeoutResult {
        self.wait_until(guard, Instant::now() + limit)
    }

    pub fn wait_until<T>(&self, guard: &mut MutexGuard<'_, T>, end: Instant) -> WaitTimeoutResult {
        WaitTimeoutResult(!self.sleep(guard, Some(end)))
    }

    fn sleep<T>(&self, guard: &mut MutexGuard<'_, T>, until: Option<Instant>) -> bool {
        // SAFETY: the guard is borrowed until the lock is held again.
        let lock = unsafe { MutexGuard::mutex(guard).raw() };
        lock.give(ALL);
        let was_woken = wait(&self.0, until);
        lock.take(ALL, None);
        was_woken
    }
}
