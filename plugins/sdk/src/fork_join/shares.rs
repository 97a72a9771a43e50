//! Who does which of a job's units.
//!
//! The units are divided evenly into shares. A thread starts on the same share each time, so that
//! launch after launch it finds its part of an array in its own cache. It then helps with the others.

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// A claim takes one of this many parts of what is left of a share, if its limits allow.
const PARTS: u64 = 4;
/// A lone caller's claim is at most this many times all that it has done.
const GROWTH: u64 = 16;

#[repr(align(128))]
pub struct Share {
    next: AtomicU64,
    end: u64,
}

pub struct Shares<'a> {
    pub all: &'a [Share],
    /// How many units a claim takes.
    pub claim: RangeInclusive<u64>,
}

/// A caller that means to do all the work itself.
pub struct Lone<'a> {
    pub start: Instant,
    pub limit: Duration,
    pub call_for_help: &'a dyn Fn(),
}

/// One thread's ranges: from its own share, and then from each that follows. The caller thus goes in
/// rising order, and a unit that waits for an earlier one never waits in vain.
pub struct Claims<'a> {
    shares: &'a Shares<'a>,
    seat: usize,
    at: usize,
    /// How many shares it has yet to find empty.
    left: usize,
    lone: Option<Lone<'a>>,
}

impl Share {
    pub fn new(Range { start, end }: Range<u64>) -> Self {
        Self { next: AtomicU64::new(start), end }
    }

    pub fn divide(units: u64, count: usize) -> Vec<Self> {
        let (each, longer) = (units / count as u64, units % count as u64);
        let bound = |share: u64| share * each + share.min(longer);
        (0..count as u64).map(|share| Self::new(bound(share)..bound(share + 1))).collect()
    }

    #[inline]
    fn rest(&self) -> Range<u64> {
        self.next.load(Ordering::Relaxed)..self.end
    }

    /// Each thread may push `next` past the end once, by no more than a share.
    #[inline]
    fn take(&self, size: u64) -> Range<u64> {
        let start = self.next.fetch_add(size, Ordering::Relaxed);
        start..self.end.min(start.saturating_add(size))
    }
}

impl<'a> Shares<'a> {
    pub fn claims(&'a self, seat: usize, lone: Option<Lone<'a>>) -> Claims<'a> {
        Claims { shares: self, seat, at: seat % self.all.len(), left: self.all.len(), lone }
    }
}

impl Lone<'_> {
    /// As many units as should end within the limit, going by those that are done.
    fn next_size(&self, done: u64) -> Option<u64> {
        if done == 0 {
            return Some(1);
        }
        let elapsed = self.start.elapsed();
        let left = self.limit.checked_sub(elapsed)?;
        let growth = left.div_duration_f32(elapsed).min(GROWTH as f32);
        Some(((done as f32 * growth) as u64).max(1))
    }
}

impl Claims<'_> {
    /// Zero for the caller. A helper always has the same, which is below the team's cores.
    pub fn seat(&self) -> usize {
        self.seat
    }

    /// Moves on to a share with units left, and gives those.
    #[inline]
    pub(super) fn find_rest(&mut self) -> Option<Range<u64>> {
        while self.left > 0 {
            let rest = self.shares.all[self.at].rest();
            if !rest.is_empty() {
                return Some(rest);
            }
            self.at = if self.at + 1 == self.shares.all.len() { 0 } else { self.at + 1 };
            self.left -= 1;
        }
        None
    }
}

impl Iterator for Claims<'_> {
    type Item = Range<u64>;

    fn next(&mut self) -> Option<Range<u64>> {
        loop {
            let (Range { start, end }, limits) = (self.find_rest()?, &self.shares.claim);
            let size = self.lone.as_ref().and_then(|lone| lone.next_size(start));
            let size = size.unwrap_or_else(|| {
                self.lone.take().inspect(|lone| (lone.call_for_help)());
                (end - start).div_ceil(PARTS).clamp(*limits.start(), *limits.end())
            });
            let claimed = self.shares.all[self.at].take(size.min(end - start));
            if !claimed.is_empty() {
                return Some(claimed);
            }
        }
    }
}
