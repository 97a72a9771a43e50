//! The ring through which printf reaches the host. The layout is part of the image format
//! (`__offload_printf.h`).
//!
//! A record is its length in words, then its contents. All counters only grow, and count words.
//!
//! # Ordering
//! Any number of work-items write. One first adds its length to `admitted`; if that leaves it more
//! than the capacity ahead of `freed`, it takes the length back and counts itself in `dropped`.
//! Otherwise it takes its place by adding to `reserved`, writes the contents, and last of all the
//! length, with release. The one reader zeroes what it has read before it advances `freed`.

use std::sync::atomic::{AtomicU64, Ordering};

use offload_plugin_sdk::printf;

const WORDS: u64 = 1 << 19;

/// Starts out as zeros.
#[repr(C)]
pub struct PrintRing {
    // The GPU's cache line.
    admitted: AtomicU64,
    reserved: AtomicU64,
    dropped: AtomicU64,
    padding: [u64; 5],
    // The host's.
    freed: AtomicU64,
    reported: AtomicU64,
    more_padding: [u64; 6],
    words: [AtomicU64; WORDS as usize],
}

/// What a reading could not print.
pub struct Losses {
    /// The calls that found no room.
    pub dropped: u64,
    /// It ended at an incomplete record.
    pub is_cut_short: bool,
}

impl PrintRing {
    #[inline]
    pub fn has_news(&self) -> bool {
        self.reserved.load(Ordering::Acquire) != self.freed.load(Ordering::Acquire)
            || self.dropped.load(Ordering::Relaxed) != self.reported.load(Ordering::Relaxed)
    }

    /// Prints the records that have been begun.
    ///
    /// Finished work's records may lie behind one that a running kernel is still writing. That takes
    /// a moment, unless the kernel is dead, so the reader asks whether it `gives_up`.
    pub fn drain(&self, gives_up: &dyn Fn() -> bool) -> Losses {
        let word = |at: u64| &self.words[(at % WORDS) as usize];
        let (mut next, end) =
            (self.freed.load(Ordering::Relaxed), self.reserved.load(Ordering::Acquire));
        let (mut record, mut unread) = (Vec::new(), 0);
        while next < end {
            match word(next).load(Ordering::Acquire) {
                0 if gives_up() => break,
                0 => std::thread::yield_now(),
                length => {
                    // A stray write must not lead the reader astray.
                    let after = next + length.min(end - next).min(WORDS);
                    record.clear();
                    let words = (next..after).map(|at| word(at).swap(0, Ordering::Relaxed));
                    if record.try_reserve((after - next) as usize).is_ok() {
                        record.extend(words);
                        printf::print(&record[1..]);
                    } else {
                        words.for_each(drop);
                        unread += 1;
                    }
                    next = after;
                }
            }
        }
        // Other threads take an empty ring to mean that the text is out.
        printf::flush();
        self.freed.store(next, Ordering::Release);
        let dropped = self.dropped.load(Ordering::Relaxed);
        let dropped = dropped.wrapping_sub(self.reported.swap(dropped, Ordering::Relaxed)) + unread;
        Losses { dropped, is_cut_short: next < end }
    }
}
