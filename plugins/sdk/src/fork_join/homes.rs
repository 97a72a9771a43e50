//! Keeps a team's threads off each other's cores, without pinning them.
//!
//! If no core is idle at the moment that a helper is woken, Linux puts it beside a running thread,
//! and parts the two only at a tick some milliseconds later. Both would then hold work at half speed.
//! So that helper naps instead, which has it placed anew.
//!
//! # Ordering
//! None. A stale home costs a few naps.

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

const NAP: Duration = Duration::from_micros(50);
/// They outlast the spinning of a thread that is about to sleep.
const MOST_NAPS: usize = 4;
const NOWHERE: i32 = i32::MIN;

/// The core that each seat was last seen on. Seat zero is the latest caller's.
#[derive(Default)]
pub struct Homes(Box<[AtomicI32]>);

impl Homes {
    pub fn new(seats: usize) -> Self {
        Self((0..seats).map(|_| NOWHERE.into()).collect())
    }

    pub fn take(&self, seat: usize) {
        let core = current_core();
        if self.0[seat].load(Relaxed) != core {
            self.0[seat].store(core, Relaxed);
        }
    }

    pub fn leave(&self, seat: usize) {
        self.0[seat].store(NOWHERE, Relaxed);
    }

    /// Takes a home that no other seat has, if one turns up soon.
    pub fn settle(&self, seat: usize, before_nap: impl Fn()) {
        for _ in 0..MOST_NAPS {
            let core = current_core();
            if self.0.iter().all(|home| home.load(Relaxed) != core) {
                break;
            }
            before_nap();
            thread::sleep(NAP);
        }
        self.take(seat);
    }
}

fn current_core() -> i32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::sched_getcpu() }
}
