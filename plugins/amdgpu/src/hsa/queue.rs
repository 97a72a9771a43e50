//! An AQL queue with one writer.
//!
//! # Ordering
//! The GPU may read a slot at any time, and goes by its header. So the body is written first, then
//! the first 32 bits in one release store, and then the doorbell, again with release. That also
//! publishes the kernel arguments, which lie in coherent host memory. One doorbell may announce many
//! packets.
//!
//! # Lifetime
//! A queue is never destroyed, but kept for the next user. ROCr 6.3 leaves a destroyed queue on a
//! list, which it walks whenever the GPU's memory runs out.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use offload_plugin_sdk::{Address, Result, signals};
use parking_lot::Mutex;

use super::sys::*;
use super::{Agent, api, call, fault};

pub const PACKETS: usize = 4096;
const PACKET_WORDS: usize = 16;
type Words = [u32; PACKET_WORDS];

/// A running kernel reads its own packet, though the read index may have passed it already.
const SPARE_SLOTS: u64 = 16;

/// Every packet waits for those before it, sees what the host and other devices have written, and
/// publishes to them what it writes.
const ORDERED: u16 = 1 << HSA_PACKET_HEADER_BARRIER
    | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
    | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;

/// A packet without its header and completion signal.
pub enum Packet {
    Dispatch(hsa_kernel_dispatch_packet_t),
    /// Does nothing but wait for a signal, if any, to be zero.
    Barrier {
        awaited: Option<u64>,
    },
}

impl Packet {
    fn encode(self, completion_signal: u64) -> Words {
        let header = |kind: u16| kind << HSA_PACKET_HEADER_TYPE | ORDERED;
        match self {
            Self::Dispatch(body) => {
                let header = header(HSA_PACKET_TYPE_KERNEL_DISPATCH);
                let packet = hsa_kernel_dispatch_packet_t { header, completion_signal, ..body };
                // SAFETY: a packet is integers without padding.
                unsafe { std::mem::transmute::<hsa_kernel_dispatch_packet_t, Words>(packet) }
            }
            Self::Barrier { awaited } => {
                let packet = hsa_barrier_and_packet_t {
                    header: header(HSA_PACKET_TYPE_BARRIER_AND),
                    dep_signal: [awaited.unwrap_or(0), 0, 0, 0, 0],
                    completion_signal,
                    ..Default::default()
                };
                // SAFETY: as above.
                unsafe { std::mem::transmute::<hsa_barrier_and_packet_t, Words>(packet) }
            }
        }
    }
}

/// Its owner drops it only when its packets have finished, or after a fault.
pub struct Queue {
    agent: Agent,
    raw: *mut hsa_queue_t,
    written: u64,
    /// The index of the last packet, until the doorbell has announced it.
    unannounced: Option<u64>,
}

// SAFETY: any thread may use an HSA queue.
unsafe impl Send for Queue {}

static SPARE: Mutex<Vec<Queue>> = Mutex::new(Vec::new());

impl Queue {
    pub fn new(agent: Agent) -> Result<Self> {
        let spare = SPARE.lock().extract_if(.., |queue| queue.agent == agent).next();
        // ROCr starts the thread that serves queues with the first one.
        let queue = spare.map_or_else(|| signals::blocked(|| Self::create(agent)), Ok)?;
        // Timestamps have to be on from the start: the GPU reads the setting when it maps the queue.
        // SAFETY: the queue is alive.
        unsafe { call!(hsa_amd_profiling_set_profiler_enabled(queue.raw, 1)) }?;
        Ok(queue)
    }

    fn create(agent: Agent) -> Result<Self> {
        const UNKNOWN_SIZE: u32 = u32::MAX;
        let mut raw = ptr::null_mut();
        // SAFETY: the callback takes no data, and the output is valid.
        unsafe {
            call!(hsa_queue_create(
                agent.0,
                PACKETS as u32,
                HSA_QUEUE_TYPE_MULTI,
                fault::on_queue_error,
                ptr::null_mut(),
                UNKNOWN_SIZE,
                UNKNOWN_SIZE,
                &mut raw,
            ))
        }?;
        Ok(Self { agent, raw, written: 0, unannounced: None })
    }

    pub fn address(&self) -> Address {
        self.raw as Address
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        // SAFETY: the queue is alive.
        let (read, size) =
            unsafe { ((api().hsa_queue_load_read_index_scacquire)(self.raw), (*self.raw).size) };
        self.written + SPARE_SLOTS < read + u64::from(size)
    }

    /// The packet need not run before [`Self::ring_doorbell`].
    ///
    /// # Safety
    /// The queue [has room](Self::has_room), and all that the packet names outlives its work.
    #[inline]
    pub unsafe fn push(&mut self, packet: Packet, completion_signal: u64) {
        let [head, body @ ..] = packet.encode(completion_signal);
        // SAFETY: the queue is alive, and the slot is this writer's until its header is stored.
        unsafe {
            let hsa_queue_t { base_address, size, .. } = *self.raw;
            let index = (api().hsa_queue_add_write_index_screlease)(self.raw, 1);
            let position = index as usize & (size as usize - 1);
            let slot = (base_address as *mut u32).add(position * PACKET_WORDS);
            slot.add(1).cast::<[u32; PACKET_WORDS - 1]>().write(body);
            AtomicU32::from_ptr(slot).store(head, Ordering::Release);
            self.unannounced = Some(index);
        }
        self.written += 1;
    }

    #[inline]
    pub fn ring_doorbell(&mut self) {
        if let Some(index) = self.unannounced.take() {
            // SAFETY: the queue is alive, and its packets up to that one are whole.
            unsafe {
                (api().hsa_signal_store_screlease)((*self.raw).doorbell_signal, index as i64)
            };
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        SPARE.lock().push(Self { ..*self });
    }
}
