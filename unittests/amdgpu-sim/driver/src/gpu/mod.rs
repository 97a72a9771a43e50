//! One GPU: its address space, its queues, and the thread that is its hardware.
//!
//! The thread gives each queue a slice in turn, and holds the state's lock for one round. The
//! driver takes that lock to change anything, so a buffer is never unmapped during an access, and
//! a destroyed queue does nothing more. Work starts only from a doorbell, never inside a call.

mod address_space;
mod aql;
mod doorbells;
mod packet;
mod record;
mod sdma;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use amdgpu_sim_shader::{Core, PageFault};
use parking_lot::{Mutex, MutexGuard};
use rustix::io::Errno;

use self::address_space::AddressSpace;
use self::aql::AqlQueue;
pub use self::doorbells::DOORBELL_BYTES;
use self::doorbells::{DOORBELL_COUNT, Doorbells};
use self::sdma::SdmaQueue;
use crate::kfd::{Buffer, Events, View};
use crate::topology::GpuNode;

/// That of an MI250. A real gfx1100 has 100 MHz, which would hide code that assumes that rate.
pub const CLOCK_HERTZ: u64 = 25_000_000;

/// Rounds without work in which the thread only yields, since more work is likely to follow.
const EAGER_ROUNDS: u32 = 16;
/// How often, at the least, a waiting queue looks at what it waits for.
const LONGEST_NAP: Duration = Duration::from_millis(2);

/// Through libc, because rustix looks for the vDSO where Valgrind has unmapped it.
pub fn nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the output is valid.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn clock() -> u64 {
    nanoseconds(libc::CLOCK_MONOTONIC_RAW) / (1_000_000_000 / CLOCK_HERTZ)
}

/// Which GPU a queue id belongs to. The rest of the id is its doorbell.
pub fn index_of_queue(id: u32) -> usize {
    (id / DOORBELL_COUNT) as usize
}

pub enum QueueKind {
    Aql { context_save_area: u64 },
    Sdma,
}

pub struct Ring {
    pub base: u64,
    pub bytes: u64,
    pub read_pointer: u64,
    pub write_pointer: u64,
}

/// What a queue did with its slice.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Activity {
    /// Only a doorbell can give it work.
    Idle,
    /// It polls memory.
    Waiting,
    Busy,
}

/// What a queue works with.
struct Hardware<'a> {
    gpu: &'a Gpu,
    memory: &'a AddressSpace,
    core: &'a mut Core,
}

trait Engine: Send {
    fn run_slice(&mut self, rung: bool, hardware: &mut Hardware) -> Result<Activity, PageFault>;
}

struct Queue {
    engine: Box<dyn Engine>,
    scheduled: bool,
}

#[derive(Default)]
struct State {
    memory: AddressSpace,
    queues: BTreeMap<u32, Queue>,
    core: Core,
    /// After a page fault the kernel takes all of the process's queues off the GPU.
    evicted: bool,
}

pub struct Gpu {
    pub node: GpuNode,
    index: usize,
    events: &'static Events,
    doorbells: Doorbells,
    state: Mutex<State>,
}

impl Gpu {
    pub fn start(
        index: usize,
        node: GpuNode,
        doorbells: View,
        events: &'static Events,
    ) -> Result<&'static Self, Errno> {
        let doorbells = Doorbells::new(doorbells)?;
        let gpu: &Self =
            Box::leak(Box::new(Self { node, index, events, doorbells, state: Mutex::default() }));
        let run = || {
            // A dead GPU would only make its user hang.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| gpu.run()));
            crate::stop("the GPU's thread panicked")
        };
        thread::Builder::new().name("amdgpu-sim".into()).spawn(run).map_err(|_| Errno::AGAIN)?;
        Ok(gpu)
    }

    pub fn map(&self, buffer: &Arc<Buffer>) -> Result<(), Errno> {
        if !buffer.is_reachable_from(self.node.id) {
            return Err(Errno::INVAL);
        }
        if buffer.is_doorbells_of(self.node.id) {
            self.doorbells.watch(Some(buffer.address));
        }
        self.state.lock().memory.map(buffer);
        Ok(())
    }

    pub fn unmap(&self, buffer: &Arc<Buffer>) {
        if self.state.lock().memory.unmap(buffer) && buffer.is_doorbells_of(self.node.id) {
            self.doorbells.watch(None);
        }
    }

    /// Gives the queue's id, and the offset of its doorbell in the device's file.
    pub fn create_queue(&self, kind: QueueKind, ring: Ring) -> Result<(u32, u64), Errno> {
        let queues = &mut self.state.lock().queues;
        let first = self.index as u32 * DOORBELL_COUNT;
        let mut ids = first..first + DOORBELL_COUNT;
        let id = ids.find(|id| !queues.contains_key(id)).ok_or(Errno::NOMEM)?;
        let engine: Box<dyn Engine> = match kind {
            QueueKind::Aql { context_save_area } => {
                Box::new(AqlQueue::new(id, ring, context_save_area))
            }
            QueueKind::Sdma => Box::new(SdmaQueue::new(ring)),
        };
        queues.insert(id, Queue { engine, scheduled: true });
        self.doorbells.answer(id);
        Ok((id, self.doorbells.file_offset(id)))
    }

    pub fn destroy_queue(&self, id: u32) -> Result<(), Errno> {
        self.state.lock().queues.remove(&id).map(drop).ok_or(Errno::INVAL)
    }

    pub fn schedule_queue(&self, id: u32, scheduled: bool) -> Result<(), Errno> {
        self.state.lock().queues.get_mut(&id).ok_or(Errno::INVAL)?.scheduled = scheduled;
        self.doorbells.wake();
        Ok(())
    }

    fn run(&self) {
        let mut quiet_rounds = 0u32;
        loop {
            let activity = self.run_round();
            quiet_rounds =
                if activity == Activity::Busy { 0 } else { quiet_rounds.saturating_add(1) };
            match quiet_rounds {
                0 => {}
                1..=EAGER_ROUNDS => thread::yield_now(),
                _ => {
                    // A doorbell that rang before the watch began would not wake us.
                    let watch = self.doorbells.start_watching();
                    let nap = Duration::from_micros(10) * quiet_rounds;
                    let disturbed = match self.run_round() {
                        Activity::Busy => true,
                        Activity::Waiting => watch.sleep(Some(nap.min(LONGEST_NAP))),
                        Activity::Idle => watch.sleep(None),
                    };
                    if disturbed {
                        quiet_rounds = 0;
                    }
                }
            }
        }
    }

    fn run_round(&self) -> Activity {
        let mut state = self.state.lock();
        let State { memory, queues, core, evicted } = &mut *state;
        let mut hardware = Hardware { gpu: self, memory, core };
        let mut activity = Activity::Idle;
        for (&id, queue) in queues.iter_mut().filter(|(_, queue)| queue.scheduled) {
            if *evicted {
                break;
            }
            match queue.engine.run_slice(self.doorbells.answer(id), &mut hardware) {
                Ok(own) => activity = activity.max(own),
                Err(fault) => {
                    *evicted = true;
                    self.events.report_page_fault(self.node.id, fault);
                }
            }
        }
        MutexGuard::unlock_fair(state);
        activity
    }
}
