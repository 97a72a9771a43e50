//! printf: kernels pack formats and arguments into a ring, and whoever sees work finish prints them.
//!
//! # Threading
//! One thread reads the ring at a time. Its lock is held while it prints, to keep the records in order.

mod ring;

use std::process;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use offload_plugin_sdk::{Address, Result, printf};
use parking_lot::Mutex;

use crate::hardware::Hardware;
use crate::hsa::{Buffer, fault};
use ring::{Losses, PrintRing};

/// A device's ring, which is made for the first image that prints.
#[derive(Default)]
pub struct Printer {
    buffer: OnceLock<Buffer>,
    reading: Mutex<()>,
    /// The ring ends at a record that will never be completed.
    is_cut_short: AtomicBool,
}

/// The printers that have a ring.
static IN_USE: Mutex<Vec<Weak<Printer>>> = Mutex::new(Vec::new());
/// The process that has asked for [`print_at_exit`]. Its children inherit that, but not the rings.
static OWNER: OnceLock<u32> = OnceLock::new();
/// How long the last reading waits for a record that a running kernel has begun.
const LAST_WAIT: Duration = Duration::from_millis(100);

/// Prints what kernels have written since the program last waited for one.
extern "C" fn print_at_exit() {
    if OWNER.get() == Some(&process::id()) {
        IN_USE.lock().iter().filter_map(Weak::upgrade).for_each(|printer| printer.print_rest());
    }
}

impl Printer {
    /// The ring's address, or zero if the GPU cannot use one.
    pub fn ring(self: &Arc<Self>, hardware: &Hardware) -> Result<Address> {
        if !hardware.info.has_host_atomics {
            eprintln!("offload: printf does nothing on this GPU, whose link has no PCIe atomics");
            return Ok(0);
        }
        if let Some(buffer) = self.buffer.get() {
            return Ok(buffer.address());
        }
        let buffer = hardware.pinned_pool.allocate(size_of::<PrintRing>(), &[hardware.agent])?;
        // SAFETY: the buffer is new, and that large.
        unsafe { (buffer.address() as *mut PrintRing).write_bytes(0, 1) };
        OWNER.get_or_init(|| {
            // SAFETY: the function takes no arguments, and lives as long as this library.
            unsafe { libc::atexit(print_at_exit) };
            process::id()
        });
        let mut in_use = IN_USE.lock();
        in_use.retain(|printer| printer.strong_count() > 0);
        in_use.push(Arc::downgrade(self));
        Ok(self.buffer.get_or_init(|| buffer).address())
    }

    /// Answers whether some work has finished, given what its signal said. If it has, or never will,
    /// its output is printed first.
    #[inline]
    pub fn conclude(&self, is_finished: bool) -> Result<bool> {
        let health = fault::check();
        if is_finished || health.is_err() {
            self.print_news(&|| fault::check().is_err());
        }
        health.map(|()| is_finished)
    }

    fn print_rest(&self) {
        let start = Instant::now();
        self.print_news(&|| start.elapsed() > LAST_WAIT);
    }

    #[inline]
    fn print_news(&self, gives_up: &dyn Fn() -> bool) {
        // SAFETY: the buffer holds a ring, which is all atomics.
        let ring =
            self.buffer.get().map(|buffer| unsafe { &*(buffer.address() as *const PrintRing) });
        if let Some(ring) = ring.filter(|ring| ring.has_news()) {
            self.print(ring, gives_up);
        }
    }

    #[cold]
    fn print(&self, ring: &PrintRing, gives_up: &dyn Fn() -> bool) {
        let _reading = self.reading.lock();
        let Losses { dropped, is_cut_short } = ring.drain(gives_up);
        printf::report_lost(dropped);
        if is_cut_short && !self.is_cut_short.swap(true, Ordering::Relaxed) {
            eprintln!(
                "offload: some output of printf was lost, because a kernel stopped within a call"
            );
        }
    }
}

impl Drop for Printer {
    fn drop(&mut self) {
        self.print_rest();
    }
}
