//! The shapes and arguments that kernels are launched with.

use std::fmt;

use fastrand::Rng;

use crate::element::{Element, RECORD, SETTINGS};
use crate::scalar::Ty;
use crate::tree::{Kernel, Space};

/// Every kernel's parameters are this many pointers, and then [`VALUES`].
pub const BUFFERS: usize = 10;

pub const VALUES: [(&str, Element); 6] = [
    // Up to a few times the number of work-items.
    ("n", Element::Scalar(Ty::U32)),
    // From 1 to 5.
    ("m", Element::Scalar(Ty::U32)),
    // Below 40.
    ("k", Element::Scalar(Ty::U32)),
    // A little below 2³¹ or 2³². Adding `p.back` to it gives 0.
    ("edge", Element::Scalar(Ty::U32)),
    ("p", SETTINGS),
    ("r", RECORD),
];

pub const MAX_GROUP_SIZE: usize = 256;

/// By the number of axes, first those whose rows are whole vectors and then the others.
const GROUP_SIZES: [[&[[u32; 3]]; 2]; 3] = [
    [
        &[[16, 1, 1], [32, 1, 1], [48, 1, 1], [64, 1, 1], [96, 1, 1], [256, 1, 1]],
        &[[1, 1, 1], [7, 1, 1], [24, 1, 1], [33, 1, 1], [100, 1, 1]],
    ],
    [&[[16, 4, 1], [16, 3, 1], [32, 3, 1], [64, 2, 1]], &[[8, 8, 1], [1, 40, 1], [17, 3, 1]]],
    [&[[32, 2, 2], [16, 1, 3], [16, 2, 2]], &[[5, 3, 2], [4, 4, 4], [33, 1, 2], [1, 2, 9]]],
];

#[derive(Clone, Debug)]
pub struct Launch {
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    pub shared_bytes: usize,
    /// `n`, `m`, `k` and `edge`.
    pub words: [u32; 4],
    pub settings: [u32; 12],
    pub record: [u32; 4],
    /// Decides what the buffers hold at first.
    pub(crate) seed: u64,
}

impl Launch {
    /// Launches with even numbers have rows of whole vectors.
    pub fn new(kernel: &Kernel, seed: u64, number: usize) -> Self {
        let mut rng = Rng::with_seed(seed ^ (number as u64 + 1) << 48);
        let axes = if rng.bool() { kernel.axes } else { rng.usize(1..=kernel.axes) };
        let group_size = *rng.choice(GROUP_SIZES[axes - 1][number % 2]).unwrap();
        let size: u32 = group_size.iter().product();
        let mut groups = [1; 3];
        let mut room = (600 / size).min(12);
        for count in &mut groups[..kernel.axes] {
            *count = rng.u32(1..=room.min(if kernel.axes == 1 { 12 } else { 3 }));
            room /= *count;
        }
        let total = size * groups.iter().product::<u32>();
        let n = match rng.u32(..6) {
            0 => total,
            1 | 2 => total - rng.u32(..total.min(40)),
            3 => rng.u32(..=total),
            _ => rng.u32(total..=3 * total),
        };
        let below = if rng.bool() { rng.u32(1..=total.min(70)) } else { 16 * rng.u32(1..4) };
        let edge = (u32::from(rng.bool()) << 31).wrapping_sub(below);
        let mut settings = [(); 12].map(|()| rng.u32(..));
        let [width, height] = [0, 1].map(|axis| groups[axis] * group_size[axis]);
        let bias = rng.i32(-40..20) as u32;
        settings[2..7].copy_from_slice(&[edge.wrapping_neg(), total, width, height, bias]);
        let dynamic = kernel.variables.iter().find(|v| v.space == Space::DynamicShared);
        Self {
            groups,
            group_size,
            shared_bytes: dynamic.map_or(0, |array| array.count * array.element.size()),
            words: [n, rng.u32(1..=5), rng.u32(..40), edge],
            settings,
            record: [(); 4].map(|()| rng.u32(..)),
            seed: rng.u64(..),
        }
    }

    /// The bytes of each of [`VALUES`].
    pub(crate) fn values(&self) -> impl Iterator<Item = Vec<u8>> {
        let values = self.words.chunks(1).chain([&self.settings[..], &self.record]);
        values.map(|words| words.iter().flat_map(|word| word.to_le_bytes()).collect())
    }
}

impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { groups, group_size, words: [n, m, k, edge], .. } = self;
        write!(
            f,
            "{groups:?} groups of {group_size:?}, n = {n}, m = {m}, k = {k}, edge = {edge:#x}"
        )
    }
}
