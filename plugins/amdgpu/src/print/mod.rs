//! printf: kernels pack formats and arguments into a ring, and whoever sees work finish prints them.
//!
//! # Threading
//! One thread reads the ring at a time. Its lock is held while it prints, to keep the records in order.

mod ring;

use std::sync::OnceLock;

use offload_plugin_sdk::{Address, Result, printf};
use parking_lot::Mutex;

use crate::hardware::Hardware;
use crate::hsa::{Buffer, fault};
use ring::PrintRing;

/// A device's ring, which is made for the first image that prints.
#[derive(Default)]
pub struct Printer {
    buffer: OnceLock<Buffer>,
    reading: Mutex<()>,
}

impl Printer {
    /// The ring's address, or zero if the GPU cannot use one.
    pub fn ring(&self, hardware: &Hardware) -> Result<Address> {
        if !hardware.has_host_atomics {
            eprintln!("offload: printf does nothing on this GPU, whose link has no PCIe atomics");
            return Ok(0);
        }
        if let Some(buffer) = self.buffer.get() {
            return Ok(buffer.address());
        }
        let buffer = hardware.pinned_pool.allocate(size_of::<PrintRing>(), &[hardware.agent])?;
        // SAFETY: the buffer is new, and that large.
        unsafe { (buffer.address() as *mut PrintRing).write_bytes(0, 1) };
        Ok(self.buffer.get_or_init(|| buffer).address())
    }

    /// Answers whether some work has finished, given what its signal said. If it has, or never will,
    /// its output is printed first.
    #[inline]
    pub fn conclude(&self, is_finished: bool) -> Result<bool> {
        let health = fault::check();
        if let Some(buffer) = self.buffer.get().filter(|_| is_finished || health.is_err()) {
            // SAFETY: the buffer holds a ring, which is all atomics.
            let ring = unsafe { &*(buffer.address() as *const PrintRing) };
            if ring.has_news() {
                self.print(ring);
            }
        }
        health.map(|()| is_finished)
    }

    #[cold]
    fn print(&self, ring: &PrintRing) {
        let _reading = self.reading.lock();
        printf::report_lost(ring.drain(|| fault::check().is_err()));
    }
}
