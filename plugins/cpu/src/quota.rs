//! A limit on how many of something the whole process has at once.

use std::sync::atomic::{AtomicUsize, Ordering};

pub struct Quota {
    left: AtomicUsize,
}

/// Goes back to its quota on drop.
pub struct Ticket(&'static Quota);

impl Quota {
    pub const fn new(limit: usize) -> Self {
        Self { left: AtomicUsize::new(limit) }
    }

    pub fn take(&'static self) -> Option<Ticket> {
        let one_less = |left: usize| left.checked_sub(1);
        self.left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_less).ok()?;
        Some(Ticket(self))
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.0.left.fetch_add(1, Ordering::Relaxed);
    }
}
