//! Locks with a rank. A thread may wait for a lock only if it ranks above all that the thread
//! holds, so no two threads can wait for each other. Debug builds check this.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use offload_plugin_sdk::spin;

pub const LIFECYCLE: u8 = 0;
/// Held across calls into the lower layers: registrations, adding a symbol, the profile's clocks.
pub const OUTER: u8 = 1;
/// A device's admission of new work.
pub const ADMISSION: u8 = 2;
/// The retired items, and a pool's blocks that are off its shelves.
pub const RETIRED: u8 = 3;
pub const BUSY: u8 = 4;
pub const BACKLOG: u8 = 5;
/// A queue's progress, and its held steps.
pub const QUEUE_STATE: u8 = 6;
/// No other lock is taken under these.
pub const LEAF: u8 = 7;

thread_local! {
    /// How many locks the thread holds, in one byte for each rank.
    static HELD: Cell<u64> = const { Cell::new(0) };
}

#[derive(Default)]
pub struct Mutex<T, const RANK: u8 = LEAF>(parking_lot::Mutex<T>);

#[derive(Default)]
pub struct RwLock<T, const RANK: u8 = LEAF>(parking_lot::RwLock<T>);

pub struct Guard<G, const RANK: u8>(G, Counted<RANK>);
pub type MutexGuard<'a, T, const RANK: u8> = Guard<parking_lot::MutexGuard<'a, T>, RANK>;
pub type ReadGuard<'a, T, const RANK: u8> = Guard<parking_lot::RwLockReadGuard<'a, T>, RANK>;
pub type WriteGuard<'a, T, const RANK: u8> = Guard<parking_lot::RwLockWriteGuard<'a, T>, RANK>;

/// Counts as a held lock for as long as it lives.
struct Counted<const RANK: u8>;

impl<const RANK: u8> Counted<RANK> {
    #[inline]
    fn new(may_wait: bool) -> Self {
        debug_assert!(!may_wait || HELD.get() >> (8 * RANK) == 0, "rank {RANK} is out of order");
        Self::count(1);
        Self
    }

    #[inline]
    fn count(change: i64) {
        if cfg!(debug_assertions) {
            HELD.set(HELD.get().wrapping_add_signed(change << (8 * RANK)));
        }
    }
}

impl<const RANK: u8> Drop for Counted<RANK> {
    #[inline]
    fn drop(&mut self) {
        Self::count(-1);
    }
}

#[inline]
fn ranked<G, const RANK: u8>(wait: impl FnOnce() -> G) -> Guard<G, RANK> {
    let counted = Counted::new(true);
    Guard(wait(), counted)
}

impl<T, const RANK: u8> Mutex<T, RANK> {
    pub const fn new(value: T) -> Self {
        Self(parking_lot::Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T, RANK> {
        ranked(|| self.0.lock())
    }

    /// For a lock that is held for microseconds, which is less than sleeping on it would take.
    #[inline]
    pub fn lock_eagerly(&self) -> MutexGuard<'_, T, RANK> {
        let spun = || spin::poll_for(spin::BEFORE_SLEEP, || self.0.try_lock());
        ranked(|| spun().unwrap_or_else(|| self.0.lock()))
    }

    #[inline]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T, RANK>> {
        self.0.try_lock().map(|guard| Guard(guard, Counted::new(false)))
    }

    pub fn try_lock_for(&self, limit: Duration) -> Option<MutexGuard<'_, T, RANK>> {
        self.0.try_lock_for(limit).map(|guard| Guard(guard, Counted::new(false)))
    }
}

impl<T, const RANK: u8> RwLock<T, RANK> {
    pub fn new(value: T) -> Self {
        Self(parking_lot::RwLock::new(value))
    }

    #[inline]
    pub fn read(&self) -> ReadGuard<'_, T, RANK> {
        ranked(|| self.0.read())
    }

    #[inline]
    pub fn write(&self) -> WriteGuard<'_, T, RANK> {
        ranked(|| self.0.write())
    }

    pub fn try_write_for(&self, limit: Duration) -> Option<WriteGuard<'_, T, RANK>> {
        self.0.try_write_for(limit).map(|guard| Guard(guard, Counted::new(false)))
    }
}

impl<'a, T, const RANK: u8> MutexGuard<'a, T, RANK> {
    pub fn unlocked<R>(&mut self, work: impl FnOnce() -> R) -> R {
        Counted::<RANK>::count(-1);
        let result = parking_lot::MutexGuard::unlocked(&mut self.0, work);
        Counted::<RANK>::count(1);
        result
    }

    /// For a condition variable.
    pub fn raw(&mut self) -> &mut parking_lot::MutexGuard<'a, T> {
        &mut self.0
    }
}

impl<G: Deref, const RANK: u8> Deref for Guard<G, RANK> {
    type Target = G::Target;

    fn deref(&self) -> &G::Target {
        &self.0
    }
}

impl<G: DerefMut, const RANK: u8> DerefMut for Guard<G, RANK> {
    fn deref_mut(&mut self) -> &mut G::Target {
        &mut self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg_attr(not(debug_assertions), ignore = "only debug builds check the order")]
    fn a_lock_out_of_order_is_caught() {
        let (busy, backlog) = (Mutex::<(), BUSY>::new(()), Mutex::<(), BACKLOG>::new(()));
        let other = Mutex::<(), BACKLOG>::new(());
        let panics =
            |work: &dyn Fn()| std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err();
        assert!(!panics(&|| drop((busy.lock(), backlog.lock()))));
        assert!(panics(&|| drop((backlog.lock(), busy.lock()))));
        assert!(panics(&|| drop((backlog.lock(), other.lock()))));
        assert!(!panics(&|| drop((backlog.lock(), busy.try_lock()))));
        assert!(!panics(&|| backlog.lock().unlocked(|| drop(busy.lock()))));
    }
}
