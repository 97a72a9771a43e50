//! Moves between lanes.

use super::uniform;
use crate::instruction::{Dpp, InvalidLanes, Pattern};
use crate::wave::{EXEC, Wave, lanes_of};

const READ_ZERO: InvalidLanes = InvalidLanes { fetch_inactive: false, read_zero: true };

impl InvalidLanes {
    /// What a lane gets from lane `from`, or `None` if it is to write nothing.
    fn read<T: Copy + Default>(self, values: &[T], from: Option<usize>, exec: u64) -> Option<T> {
        let valid = from.filter(|from| self.fetch_inactive || exec >> from & 1 != 0);
        valid.map(|from| values[from]).or(self.read_zero.then(T::default))
    }
}

/// Rearranges `values`, and gives the lanes that still take part.
pub fn apply_dpp<const LANES: usize>(dpp: &Dpp, values: &mut [u64; LANES], exec: u64) -> u64 {
    let (before, mut taking_part) = (*values, 0);
    for lane in lanes_of(exec & dpp.enabled_lanes) {
        let from = dpp.from[lane % 16].map(|place| lane & !15 | usize::from(place));
        if let Some(value) = dpp.invalid.read(&before, from, exec) {
            values[lane] = value;
            taking_part |= 1 << lane;
        }
    }
    taking_part
}

pub fn cross(target: u8, source: u8, pattern: &Pattern, wave: &mut Wave) {
    let (exec, values) = (wave.mask(EXEC), wave.vectors[usize::from(source)]);
    let mut results = wave.vectors[usize::from(target)];
    // In a wave of 64, the LDS crossbar serves each half by itself.
    let indexed = |lane: usize, register: u8, offset: u16| {
        lane & 32 | (wave.vector(register, lane, false) as usize + usize::from(offset)) >> 2 & 31
    };
    for lane in lanes_of(exec) {
        let (from, invalid) = match *pattern {
            Pattern::Rows { ref selectors, other_row, invalid } => {
                let place =
                    uniform(&selectors[lane / 8 % 2], wave) as usize >> (4 * (lane % 8)) & 15;
                (Some((lane & !15 | place) ^ (16 * usize::from(other_row))), invalid)
            }
            Pattern::OtherHalf if wave.lanes == 32 => return,
            Pattern::OtherHalf => {
                (Some(lane ^ 32), InvalidLanes { fetch_inactive: true, ..READ_ZERO })
            }
            Pattern::Swizzle(control) => (Some(swizzled(lane, control.into())), READ_ZERO),
            Pattern::Indexed { register, offset, push: false } => {
                (Some(indexed(lane, register, offset)), READ_ZERO)
            }
            Pattern::Indexed { register, offset, push: true } => {
                let senders =
                    lanes_of(exec).filter(|&from| indexed(from, register, offset) == lane);
                (senders.last(), READ_ZERO)
            }
        };
        results[lane] = invalid.read(&values, from, exec).unwrap_or(results[lane]);
    }
    wave.vectors[usize::from(target)] = results;
}

fn swizzled(lane: usize, control: usize) -> usize {
    if control >> 14 == 3 {
        let (kept, by) = (32 | control & 31, control >> 5 & 31);
        let rotated = if control >> 10 & 1 == 0 { lane + by } else { lane + 32 - by };
        return lane & kept | rotated & 31 & !kept;
    } else if control >> 15 != 0 {
        return lane & !3 | control >> (2 * (lane & 3)) & 3;
    }
    let [and, or, xor] = [0, 5, 10].map(|shift| control >> shift & 31);
    (lane & (32 | and) | or) ^ xor
}
