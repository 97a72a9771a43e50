//! Keeps submissions short. Linux times each one, and resets a GPU that is still at it after as
//! little as 2 s, however short its commands are.
//!
//! How long a command takes can only be seen afterwards. So commands are put into sorts whose members
//! should take about equally long, and a command ends its batch unless its sort has been seen to be
//! brief. A long command then costs a submission of its own, which is nothing beside its time.
//!
//! The times come from the host's clock and from polls that are made anyway, so they are upper
//! bounds. A late poll costs a few submissions, until the sort is seen to be brief again.

use std::collections::HashSet;
use std::hash::{BuildHasherDefault, Hash, Hasher};
use std::ops::Range;
use std::time::{Duration, Instant};

use offload_plugin_sdk::{Extent, Launch, Space};

/// In a batch.
pub const MAX_COMMANDS: usize = 64;
/// A full batch of such commands takes an eighth of the shortest limit.
const BRIEF: Duration = Duration::from_millis(4);
const MAX_SORTS: usize = 4096;
/// The slowest links move this within a second. The length of every fill pattern divides it.
const MAX_PIECE: usize = 768 << 20;
/// A driver may take microseconds for each.
const MAX_ROWS: usize = 1 << 16;

/// A hash of what a command does, in which numbers count only by their power of two. So a kernel with
/// a step number among its arguments stays in one sort, and a short warm-up does not vouch for the
/// real run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sort(u64);

impl Sort {
    pub const CLOCK: Self = Self(0);

    /// `pointers` are the offsets of those among the arguments.
    pub fn of_launch(kernel: impl Hash, launch: &Launch<'_>, pointers: &[usize]) -> Self {
        let mut mixer = Mixer::default();
        (kernel, launch.group_size, launch.groups.map(u32::leading_zeros)).hash(&mut mixer);
        let mut pointers = pointers.iter().peekable();
        for (offset, bytes) in (0..).step_by(4).zip(launch.arguments.chunks(4)) {
            while pointers.next_if(|&&start| start + 8 <= offset).is_some() {}
            if pointers.peek().is_none_or(|&&start| offset < start) {
                let word = bytes.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
                mixer.write_u32(word.leading_zeros());
            }
        }
        Self(mixer.finish())
    }

    /// A fill has no source.
    pub fn of_transfer(source: Option<Space>, destination: Space, extent: Extent) -> Self {
        let mut mixer = Mixer::default();
        (source, destination, extent.width.ilog2(), extent.height.ilog2()).hash(&mut mixer);
        Self(mixer.finish())
    }
}

/// Every launch is hashed, and the standard hasher would take a tenth of its time.
#[derive(Default)]
struct Mixer(u64);

impl Hasher for Mixer {
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            let word = chunk.iter().fold(1, |word, &byte| word << 8 | u64::from(byte));
            self.0 = (self.0 ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// What one stream has seen.
pub struct Pace {
    brief: HashSet<Sort, BuildHasherDefault<Mixer>>,
    /// The oldest unfinished batch did not start before this.
    earliest_start: Instant,
    /// That batch had not finished by then.
    last_poll: Instant,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { brief: HashSet::default(), earliest_start: now, last_poll: now }
    }

    pub fn is_brief(&self, sort: Sort) -> bool {
        self.brief.contains(&sort)
    }

    /// The commands of the oldest batches have finished. `during` runs from the submission of the
    /// first until the last was seen to have finished.
    pub fn note_finished(
        &mut self,
        sorts: impl Iterator<Item = Sort> + Clone,
        during: Range<Instant>,
    ) {
        let time = during.end - during.start.max(self.earliest_start);
        if time <= BRIEF {
            if self.brief.len() >= MAX_SORTS {
                self.brief.clear();
            }
            self.brief.extend(sorts);
        } else if time > BRIEF * sorts.clone().count() as u32 {
            sorts.for_each(|sort| _ = self.brief.remove(&sort));
        }
        self.earliest_start = self.last_poll;
    }

    /// The batches that have not been noted as finished were unfinished at this time.
    pub fn note_rest_unfinished(&mut self, time: Instant) {
        self.last_poll = time;
    }
}

/// Cuts a copy or a fill into pieces that are short enough, each with its first row and column.
pub fn pieces(Extent { width, height }: Extent) -> impl Iterator<Item = (usize, usize, Extent)> {
    let rows = (MAX_PIECE / width).clamp(1, MAX_ROWS);
    (0..height).step_by(rows).flat_map(move |row| {
        (0..width).step_by(MAX_PIECE).map(move |column| {
            let extent =
                Extent { width: MAX_PIECE.min(width - column), height: rows.min(height - row) };
            (row, column, extent)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a kernel that takes a pointer and a number.
    fn sort(kernel: u32, groups: u32, pointer: u64, number: u16) -> Sort {
        let arguments = [&pointer.to_le_bytes()[..], &number.to_le_bytes()].concat();
        Sort::of_launch(kernel, &Launch::new([groups, 1, 1], [64, 1, 1], &arguments), &[0])
    }

    #[test]
    fn sorts_go_by_the_kernel_and_by_magnitudes() {
        let first = sort(1, 100, 0x1000, 600);
        assert_eq!(first, sort(1, 120, 0x7f00_0000_0000, 1000));
        for other in
            [sort(2, 100, 0x1000, 600), sort(1, 200, 0x1000, 600), sort(1, 100, 0x1000, 1200)]
        {
            assert_ne!(first, other);
        }
    }

    #[test]
    fn a_sort_is_brief_from_being_seen_so_until_it_is_seen_long() {
        let (start, sort) = (Instant::now(), Sort(7));
        let (mut pace, at) = (Pace::new(start), |ms| start + Duration::from_millis(ms));
        // So many commands, submitted at one time, are found finished at another.
        let mut poll = |count, submitted, now| {
            if count > 0 {
                pace.note_finished(std::iter::repeat_n(sort, count), at(submitted)..at(now));
            }
            pace.note_rest_unfinished(at(now));
            pace.is_brief(sort)
        };
        assert!(!poll(1, 0, 30), "it is long");
        assert!(poll(1, 100, 102), "it is brief");
        assert!(poll(64, 102, 200), "many brief ones take long together");
        assert!(!poll(64, 200, 2000), "it has grown");
        // One batch runs until 3001, and another waits behind it.
        assert!(!poll(0, 2000, 3000) && !poll(1, 2000, 3001));
        assert!(poll(1, 2000, 3003), "its wait does not count");
    }

    #[test]
    fn pieces_cover_the_extent() {
        let cut = |width, height| {
            let pieces = pieces(Extent { width, height });
            Vec::from_iter(pieces.map(|(row, column, it)| [row, column, it.width, it.height]))
        };
        const MIB: usize = 1 << 20;
        assert_eq!(cut(100, 3), [[0, 0, 100, 3]]);
        assert_eq!(cut(1000 * MIB, 1), [[0, 0, 768 * MIB, 1], [0, 768 * MIB, 232 * MIB, 1]]);
        assert_eq!(cut(300 * MIB, 3), [[0, 0, 300 * MIB, 2], [2, 0, 300 * MIB, 1]]);
        assert_eq!(cut(8, 70_000), [[0, 0, 8, 65_536], [65_536, 0, 8, 4464]]);
    }
}
