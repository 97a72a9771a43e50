//! Whether a runtime has ever pinned the user's memory. Most never do, which spares their copies a
//! lock and a private buffer.
//!
//! # Ordering
//! A driver consumes a pageable source during the call, but reads a pinned one later. So a thread
//! that hands a driver the user's bytes announces that and then reads the flag, and the first pin
//! sets the flag and then waits for such threads.

use std::sync::atomic::{AtomicBool, Ordering};

use offload_plugin_sdk::Result;

use crate::base::handle::hazard::{self, Use};

#[derive(Default)]
pub struct Pinning {
    has_begun: AtomicBool,
    is_safe: AtomicBool,
}

impl Pinning {
    /// Must precede a pin.
    pub fn begin(&self) {
        if !self.is_safe.load(Ordering::Acquire) {
            self.has_begun.store(true, Ordering::SeqCst);
            hazard::wait_for_readers(Use::Pageable, self.name());
            self.is_safe.store(true, Ordering::Release);
        }
    }

    #[inline]
    pub fn has_begun(&self) -> bool {
        self.has_begun.load(Ordering::SeqCst)
    }

    /// Gives `read` the bytes in memory that stays pageable meanwhile.
    #[inline]
    pub fn as_pageable(&self, bytes: &[u8], read: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
        hazard::announce(Use::Pageable, self.name(), || match self.has_begun() {
            true => read(&smallvec::SmallVec::<[u8; 256]>::from_slice(bytes)),
            false => read(bytes),
        })
    }

    fn name(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }
}
