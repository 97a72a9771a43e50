//! One HSA queue, with the memory for its kernels' arguments and a count of its progress.
//!
//! Packets run strictly in order. All but markers are *counted*: they decrement one signal, so that
//! its value tells how many have finished, and with that which arguments may be overwritten.
//!
//! # Threading
//! A [`Writer`] holds the ring's lock. Progress is read without it. The doorbell rings when the writer
//! is dropped, once for all its packets.
//!
//! # Back-pressure
//! A writer that finds the packets or the argument memory used up rings the doorbell and waits, and
//! keeps the lock. What it waits for has all been submitted, so the GPU needs nothing from the host to
//! make room.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use offload_plugin_sdk::{Address, Result, spin};
use parking_lot::{Mutex, MutexGuard};

use super::AmdMarker;
use crate::hardware::Hardware;
use crate::hsa::{Buffer, PACKETS, Packet, Progress, Queue, Signal, fault};
use crate::image::{MAX_ARGUMENT_ALIGNMENT, MAX_ARGUMENT_BYTES};

/// A packet's reservations always fit into an idle ring, even after skipping the memory's end.
const ARGUMENT_MEMORY: usize = 4 * MAX_ARGUMENT_BYTES as usize;
/// Reservations start on a cache line, which also covers loads that a compiler has widened.
const LINE: usize = 64;
/// A full ring has thousands of packets to run, so waking late costs nothing.
const NAP: Duration = Duration::from_millis(1);

// Pools allocate whole pages.
const _: () = assert!(MAX_ARGUMENT_ALIGNMENT <= 4096);

pub struct Ring {
    /// Its place among the device's rings.
    pub index: usize,
    state: Mutex<State>,
    pub progress: Arc<Progress>,
    arguments: Buffer,
}

struct State {
    queue: Queue,
    /// The argument bytes handed out so far, skipped ones included.
    reserved: usize,
    /// What `reserved` was after each unfinished counted packet and the last finished one.
    reserved_after: Box<[usize]>,
    /// Markers whose signals must not be reused until the counted packet has finished.
    awaited: VecDeque<(u64, Arc<AmdMarker>)>,
}

impl Ring {
    pub fn new(hardware: &Hardware, index: usize) -> Result<Self> {
        let arguments = hardware.argument_pool.allocate(ARGUMENT_MEMORY, &[hardware.agent])?;
        let progress = Progress::new(hardware.agent)?;
        let state = State {
            queue: Queue::new(hardware.agent)?,
            reserved: 0,
            reserved_after: vec![0; PACKETS].into(),
            awaited: VecDeque::new(),
        };
        Ok(Self { index, state: state.into(), progress, arguments })
    }

    #[inline]
    pub fn finished(&self) -> u64 {
        self.progress.finished()
    }

    pub fn unfinished(&self) -> u64 {
        self.progress.unfinished()
    }

    pub fn lock(&self) -> Writer<'_> {
        Writer { ring: self, state: self.state.lock(), expected: 0 }
    }

    pub fn lock_if_idle(&self) -> Option<Writer<'_>> {
        let state = self.state.try_lock()?;
        (self.unfinished() == 0).then(|| Writer { ring: self, state, expected: 0 })
    }
}

impl Drop for Ring {
    /// The queue lives on, so the markers at its end have to fire while their signals exist. Only a
    /// fault fails this, and then nothing is released.
    fn drop(&mut self) {
        // SAFETY: the packet names only the countdown, which is kept until it has finished.
        let submitted = unsafe { self.lock().submit(Packet::Barrier { awaited: None }) };
        let _ = submitted.and_then(|()| wait_until(|| self.unfinished() == 0));
    }
}

pub struct Writer<'a> {
    pub ring: &'a Ring,
    state: MutexGuard<'a, State>,
    /// What the count of submitted packets is going to be, as far as that is known.
    expected: u64,
}

impl Drop for Writer<'_> {
    #[inline]
    fn drop(&mut self) {
        self.state.queue.ring_doorbell();
    }
}

impl Writer<'_> {
    /// How many counted packets there have been.
    pub fn submitted(&self) -> u64 {
        self.ring.progress.submitted()
    }

    /// Tells that so many counted packets follow.
    pub fn expect(&mut self, packets: usize) {
        self.expected = self.submitted() + packets as u64;
    }

    #[inline]
    fn wait_for_room(&mut self, has_room: impl Fn(&Self) -> bool) -> Result<()> {
        if has_room(self) {
            return fault::check();
        }
        self.state.queue.ring_doorbell();
        // With room for one packet at a time, each would take a doorbell.
        let wanted = self.expected.saturating_sub(self.submitted()).min(self.ring.unfinished() / 2);
        let enough = (self.ring.finished() + wanted).min(self.submitted());
        wait_until(|| self.ring.finished() >= enough && has_room(self))
    }

    pub fn queue_address(&self) -> Address {
        self.state.queue.address()
    }

    /// Host memory that the GPU reads at the same address, until the next counted packet has
    /// finished. It holds old data.
    #[inline]
    pub fn reserve(&mut self, size: usize, alignment: usize) -> Result<&mut [u8]> {
        let room = size.max(1).next_multiple_of(LINE);
        let mut start = self.state.reserved.next_multiple_of(alignment);
        if start % ARGUMENT_MEMORY + room > ARGUMENT_MEMORY {
            start = start.next_multiple_of(ARGUMENT_MEMORY);
        }
        self.wait_for_room(|Self { ring, state, .. }| {
            let released = state.reserved_after[ring.finished() as usize % PACKETS];
            start + room - released <= ARGUMENT_MEMORY
        })?;
        self.state.reserved = start + room;
        let address = self.ring.arguments.address() + start % ARGUMENT_MEMORY;
        // SAFETY: the bytes lie in the buffer, and the packets that used them have finished.
        Ok(unsafe { std::slice::from_raw_parts_mut(address as *mut u8, size) })
    }

    /// Copies bytes to such memory.
    pub fn stage(&mut self, bytes: &[u8]) -> Result<Address> {
        let copy = self.reserve(bytes.len(), LINE)?;
        copy.copy_from_slice(bytes);
        Ok(copy.as_ptr() as Address)
    }

    /// Adds a counted packet.
    ///
    /// # Safety
    /// All that the packet names outlives its work.
    #[inline]
    pub unsafe fn submit(&mut self, packet: Packet) -> Result<()> {
        self.wait_for_room(|it| {
            it.state.queue.has_room() && it.ring.unfinished() + 1 < PACKETS as u64
        })?;
        let count = self.submitted() + 1;
        self.state.reserved_after[count as usize % PACKETS] = self.state.reserved;
        // SAFETY: there is room, and the rest is the caller's promise.
        unsafe { self.state.queue.push(packet, self.ring.progress.count_packet()) };
        while self.state.awaited.pop_front_if(|(by, _)| *by <= self.ring.finished()).is_some() {}
        Ok(())
    }

    /// Adds a counted packet that waits for a marker.
    pub fn wait_for(&mut self, marker: Arc<AmdMarker>) -> Result<()> {
        let awaited = marker.signal().map(Signal::handle);
        // SAFETY: the marker is kept until the packet has finished.
        unsafe { self.submit(Packet::Barrier { awaited }) }?;
        let count = self.submitted();
        self.state.awaited.push_back((count, marker));
        Ok(())
    }

    /// Adds a packet that decrements `signal` instead of the count.
    ///
    /// # Safety
    /// The signal lives until that has happened, or the ring is gone.
    pub unsafe fn mark(&mut self, signal: &Signal) -> Result<()> {
        self.wait_for_room(|it| it.state.queue.has_room())?;
        // SAFETY: there is room, and the rest is the caller's promise.
        unsafe { self.state.queue.push(Packet::Barrier { awaited: None }, signal.handle()) };
        Ok(())
    }
}

#[inline]
fn wait_until(is_ready: impl Fn() -> bool) -> Result<()> {
    if spin::poll_for(spin::BEFORE_SLEEP, || is_ready().then_some(())).is_none() {
        while fault::check().is_ok() && !is_ready() {
            std::thread::sleep(NAP);
        }
    }
    fault::check()
}
