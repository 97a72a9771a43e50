//! printf: kernels pack records into their stream's ring, and whoever sees work finish prints them.
//!
//! A running kernel's writes may stay in the GPU's cache, and reach the host in any order. So the
//! host never reads the ring's counters. A batch that prints ends by copying them into a [`Tally`],
//! and once the batch has finished, all records up to that count are whole.
//!
//! # The ring
//! The layout is part of the image format (`print.slang`). A record is its length in words, then
//! what [`printf`] describes. The counters wrap around. A work-item adds its length to `admitted`;
//! if that leaves it more than the capacity ahead of `freed`, it takes the length back and counts
//! itself in `dropped`. Otherwise it takes its place by adding to `reserved`. The host writes only
//! `freed`, and a kernel that sees an old value of it merely finds less room.
//!
//! # Threading
//! One thread prints at a time, and those who need the text to be out wait for it. The lock of the
//! tallies is a leaf.

use std::collections::VecDeque;
use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering};

use ash::vk;
use offload_plugin_sdk::{Address, Result, printf};
use parking_lot::Mutex;

use crate::block::Location;
use crate::context::Context;
use crate::memory::{Allocation, Memory, Place};
use crate::semaphore::Point;

const WORDS: u32 = 1 << 19;

#[repr(C)]
struct Layout {
    // The GPU's cache line.
    admitted: AtomicU32,
    counts: Counts,
    padding: [AtomicU32; 29],
    // The host's.
    freed: AtomicU32,
    reported: AtomicU32,
    more_padding: [AtomicU32; 30],
    words: [AtomicU64; WORDS as usize],
}

#[repr(C)]
struct Counts {
    reserved: AtomicU32,
    dropped: AtomicU32,
}

const _: () = assert!(offset_of!(Layout, freed) == 128 && offset_of!(Layout, words) == 256);

pub struct Ring {
    memory: Allocation,
    place: Place,
}

impl Ring {
    pub fn new(memory: &Arc<Memory>) -> Result<Arc<Self>> {
        let allocation = memory.take(Location::Pinned, size_of::<Layout>())?;
        // SAFETY: the allocation is new, mapped and longer than this.
        unsafe { (allocation.address as *mut u8).write_bytes(0, offset_of!(Layout, words)) };
        Ok(Arc::new(Self { place: memory.place(allocation.address)?, memory: allocation }))
    }

    /// Where kernels reach it.
    pub fn address(&self) -> Address {
        self.place.address
    }
}

/// A ring's counters, as they stand at the end of a batch.
pub struct Tally {
    ring: Arc<Ring>,
    counts: Allocation,
    place: Place,
}

impl Tally {
    pub fn new(ring: Arc<Ring>, memory: &Arc<Memory>) -> Result<Arc<Self>> {
        let counts = memory.take(Location::Pinned, size_of::<Counts>())?;
        Ok(Arc::new(Self { ring, place: memory.place(counts.address)?, counts }))
    }

    /// # Safety
    /// The command buffer is recording, and the tally outlives its work.
    pub unsafe fn record(&self, context: &Context, commands: vk::CommandBuffer) {
        let (from, to) = (self.ring.place.at(offset_of!(Layout, counts)), self.place);
        let size = size_of::<Counts>() as u64;
        let region = vk::BufferCopy { src_offset: from.offset, dst_offset: to.offset, size };
        // SAFETY: the caller's promise, and both allocations hold the region.
        unsafe { context.cmd_copy_buffer(commands, from.buffer, to.buffer, &[region]) };
    }

    /// Prints the records since the ring's previous tally, and returns how many were dropped.
    fn print(&self) -> u32 {
        // SAFETY: the allocations are mapped and hold these types, which are all atomics.
        let (ring, counts) = unsafe {
            (
                &*(self.ring.memory.address as *const Layout),
                &*(self.counts.address as *const Counts),
            )
        };
        let word = |at: u32| ring.words[(at % WORDS) as usize].load(Ordering::Relaxed);
        let end = counts.reserved.load(Ordering::Relaxed);
        let mut next = ring.freed.load(Ordering::Relaxed);
        // A stray write must not lead the reader astray.
        let mut left = end.wrapping_sub(next).min(WORDS);
        let mut record = Vec::new();
        while left > 0 {
            let length = word(next).clamp(1, left.into()) as u32;
            record.clear();
            record.extend((1..length).map(|index| word(next.wrapping_add(index))));
            printf::print(&record);
            (next, left) = (next.wrapping_add(length), left - length);
        }
        ring.freed.store(end, Ordering::Release);
        let dropped = counts.dropped.load(Ordering::Relaxed);
        dropped.wrapping_sub(ring.reported.swap(dropped, Ordering::Relaxed))
    }
}

/// Serves all of a device's streams, so that the text of work comes after that of the work which it
/// waited for.
#[derive(Default)]
pub struct Printer {
    /// In the order of submission, each with the end of its batch.
    tallies: Mutex<VecDeque<(Point, Arc<Tally>)>>,
    /// How many tallies' text is not out yet.
    unprinted: AtomicUsize,
    printing: Mutex<()>,
}

impl Printer {
    /// Comes before the batch is submitted, since another thread may see it finish at once.
    pub fn expect(&self, end: Point, tally: Arc<Tally>) {
        self.unprinted.fetch_add(1, Ordering::Release);
        self.tallies.lock().push_back((end, tally));
    }

    /// Passes on whether some work has finished. If it has, or never will, it prints first.
    #[inline]
    pub fn conclude(&self, is_finished: Result<bool>) -> Result<bool> {
        if !matches!(is_finished, Ok(false)) {
            self.print_finished();
        }
        is_finished
    }

    #[inline]
    pub fn print_finished(&self) {
        if self.unprinted.load(Ordering::Acquire) > 0 {
            self.print();
        }
    }

    /// Keeps the tallies from piling up in a program that goes on launching and never waits.
    pub fn keep_up(&self) {
        let oldest = self.tallies.lock().front().map(|(end, _)| end.clone());
        if oldest.is_some_and(|end| end.is_reached().unwrap_or(false)) {
            self.print();
        }
    }

    #[cold]
    fn print(&self) {
        let _printing = self.printing.lock();
        let ends: Vec<_> = self.tallies.lock().iter().map(|(end, _)| end.clone()).collect();
        // Latest first: whatever a finished batch waited for is then found finished too.
        let is_finished = |&index: &usize| ends[index].is_reached().unwrap_or(false);
        let indices: Vec<_> = (0..ends.len()).rev().filter(is_finished).collect();
        let finished: Vec<_> = {
            let mut tallies = self.tallies.lock();
            indices.iter().filter_map(|&index| tallies.remove(index)).collect()
        };
        let lost = finished.iter().rev().map(|(_, tally)| u64::from(tally.print())).sum();
        printf::flush();
        printf::report_lost(lost);
        self.unprinted.fetch_sub(finished.len(), Ordering::Release);
    }
}
