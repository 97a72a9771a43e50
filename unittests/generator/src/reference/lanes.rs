//! What each lane operation gives.

use crate::scalar::{Invalid, Op, Ty};
use crate::tree::{LaneOp, Shuffle};

/// A lane that takes part, and its operands.
pub struct Lane {
    pub id: u32,
    pub value: u64,
    /// A shuffle's index or distance, and its width.
    pub shuffle: [u32; 2],
}

/// The result for `own`, which is one of `all`. Those are in order.
pub fn result(op: &LaneOp, ty: Ty, all: &[Lane], own: &Lane) -> Result<u64, Invalid> {
    let mask = |test: &dyn Fn(&Lane) -> bool| {
        all.iter().filter(|lane| test(lane)).map(|lane| 1 << lane.id).sum::<u64>()
    };
    let sum = |last: u32| {
        let mut values = all.iter().filter(|lane| lane.id <= last).map(|lane| lane.value);
        if ty.is_float() {
            // Then it is exact in any order.
            ty.exact(values.clone().map(|value| f64::from_bits(value).abs()).sum())?;
        }
        values.try_fold(0, |sum, value| Op::Add.apply(ty, sum, value))
    };
    Ok(match op {
        LaneOp::Active => mask(&|_| true),
        LaneOp::Ballot => mask(&|lane| lane.value != 0),
        LaneOp::ReadFirst => all[0].value,
        LaneOp::MatchAny => mask(&|lane| lane.value == own.value),
        LaneOp::MatchAll => mask(&|_| all.iter().all(|lane| lane.value == own.value)),
        LaneOp::Sum => sum(u32::MAX)?,
        LaneOp::Scan => sum(own.id)?,
        LaneOp::Shuffle { kind, .. } => {
            let source = source(*kind, own);
            all.iter().find(|lane| lane.id == source).map_or(0, |lane| lane.value)
        }
    })
}

fn source(kind: Shuffle, &Lane { id, shuffle: [operand, width], .. }: &Lane) -> u32 {
    let first = id - id % width;
    let source = match kind {
        Shuffle::Index => Some(first + operand % width),
        Shuffle::Up => id.checked_sub(operand),
        Shuffle::Down => id.checked_add(operand),
        Shuffle::Xor => Some(id ^ operand),
    };
    source.filter(|source| (first..first + width).contains(source)).unwrap_or(id)
}
