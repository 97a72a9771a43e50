//! A lock whose readers write nothing that threads share, so that they do not slow each other down.
//! A writer pays for that with a look at every thread.
//!
//! # Ordering
//! A reader announces itself and then reads `is_written`. A writer sets that and then waits for the
//! announcements to end; see [`hazard`]. A reader that finds the flag set queues with the writers.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, Ordering};

use super::handle::hazard::{self, Use};
use super::lock::Mutex;

#[derive(Default)]
pub struct ReadMostly<T> {
    value: UnsafeCell<T>,
    is_written: AtomicBool,
    turn: Mutex<()>,
}

// SAFETY: readers share the value, and the module's rules give a writer the only access.
unsafe impl<T: Send + Sync> Sync for ReadMostly<T> {}

impl<T> ReadMostly<T> {
    /// `read` must be short, and may neither block nor use a lock of this type.
    #[inline]
    pub fn read<R>(&self, read: impl Fn(&T) -> R) -> R {
        // SAFETY: it is called while announced with the flag clear, or with the writers' lock.
        let value = || unsafe { &*self.value.get() };
        let unless_written = || (!self.is_written.load(Ordering::SeqCst)).then(|| read(value()));
        hazard::announce(Use::Value, self.name(), unless_written).unwrap_or_else(|| {
            let _turn = self.turn.lock();
            read(value())
        })
    }

    pub fn write<R>(&self, write: impl FnOnce(&mut T) -> R) -> R {
        let _turn = self.turn.lock();
        self.is_written.store(true, Ordering::SeqCst);
        hazard::wait_for_readers(Use::Value, self.name());
        // SAFETY: earlier readers have left, and later ones wait for the lock.
        let outcome = write(unsafe { &mut *self.value.get() });
        self.is_written.store(false, Ordering::Release);
        outcome
    }

    fn name(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }
}
