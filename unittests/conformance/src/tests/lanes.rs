//! The meaning of the lane operations, for every kind of set of lanes.

use std::ops::{BitAnd, BitOr, BitXor};

use fastrand::Rng;

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    votes_and_matches,
    shuffles,
    integer_sums_and_scans,
    float_sums_and_scans,
    whole_warps_add_in_a_fixed_order,
    other_reductions_in_32_bits,
    other_reductions_in_64_bits,
    float_extremes_pass_over_nans,
    sum_of_those_present,
    lanes_meet_after_an_inner_loop,
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    TakesPart,
    Ends,
    PassesBy,
}

#[derive(Clone, Copy, Debug)]
enum Sets {
    /// The mask has all 64 bits, whatever lanes there are.
    Everyone,
    /// So it has here, but some lanes have ended.
    Survivors,
    /// Some lanes pass the call by, and the mask leaves them out.
    Holes,
    /// Up to three sets meet at one call, and some of their lanes have ended.
    Disjoint,
}

#[derive(Clone, Copy, Debug)]
struct Lane {
    id: usize,
    role: Role,
    mask: u64,
    value: u64,
    by: u32,
    width: u32,
}

/// The lanes that take part in one operation, lowest first.
struct Set(Vec<Lane>);

impl Set {
    fn values(&self, which: impl Fn(usize) -> bool) -> impl Iterator<Item = u64> {
        self.0.iter().filter(move |lane| which(lane.id)).map(|lane| lane.value)
    }

    fn mask_of(&self, which: impl Fn(u64) -> bool) -> u64 {
        self.0.iter().filter(|lane| which(lane.value)).map(|lane| 1 << lane.id).sum()
    }

    /// The reduction, the prefix scan and the suffix scan.
    fn family(&self, me: &Lane, combine: impl Fn(u64, u64) -> u64) -> [u64; 3] {
        [0..=63, 0..=me.id, me.id..=63]
            .map(|range| self.values(|id| range.contains(&id)).reduce(&combine).unwrap())
    }
}

struct Warps<'a> {
    device: &'a Device,
    program: Program,
    lanes: usize,
}

impl<'a> Warps<'a> {
    fn new(device: &'a Device, part: &Artifact) -> Self {
        let (program, count) = (device.program(part), device.zeros::<u32>(1));
        program.kernel("count_lanes").run(ONE, &args![&count]);
        Self { device, program, lanes: count.read()[0] as usize }
    }

    fn cast(
        &self,
        sets: Sets,
        size: usize,
        value: &impl Fn(&mut Rng) -> u64,
        rng: &mut Rng,
    ) -> Vec<Lane> {
        let (some, others) = (rng.u64(..), rng.u64(..));
        let masks = [some, !some & others, !some & !others];
        // Also wider than the warp.
        let width = 1 << rng.u32(0..=7);
        let lane = |id: usize| {
            let may_end = if rng.u8(..3) == 0 { Role::Ends } else { Role::TakesPart };
            let (role, mask) = match sets {
                Sets::Everyone => (Role::TakesPart, u64::MAX),
                Sets::Survivors => (may_end, u64::MAX),
                Sets::Holes if some >> id & 1 == 0 => (Role::PassesBy, 0),
                Sets::Holes => (Role::TakesPart, some),
                Sets::Disjoint => (may_end, *masks.iter().find(|&m| m >> id & 1 == 1).unwrap()),
            };
            let near = rng.u32(..width.min(self.lanes as u32));
            let by = [near, near, rng.u32(..130), rng.u32(..), !near][rng.usize(..5)];
            Lane { id, role, mask, value: value(rng), by, width }
        };
        (0..size).map(lane).collect()
    }

    /// Compares each lane's results with `expected`, in whole and partial warps.
    fn check(
        &self,
        kernel: &str,
        value: impl Fn(&mut Rng) -> u64,
        expected: impl Fn(&Lane, &Set) -> Vec<u64>,
    ) {
        let lanes = self.lanes as u32;
        for sets in [Sets::Everyone, Sets::Survivors, Sets::Holes, Sets::Disjoint] {
            for group in [[1, 1, 1], [lanes + 1, 1, 1], [8 * lanes - 3, 1, 1], [7, 3, 5]] {
                self.check_group(kernel, sets, group, &value, &expected);
            }
        }
    }

    fn check_group(
        &self,
        kernel: &str,
        sets: Sets,
        group: [u32; 3],
        value: &impl Fn(&mut Rng) -> u64,
        expected: &impl Fn(&Lane, &Set) -> Vec<u64>,
    ) {
        let size = group.iter().product::<u32>() as usize;
        let rng = &mut Rng::with_seed((4 * size + sets as usize) as u64);
        let sizes = (0..size).step_by(self.lanes).map(|first| self.lanes.min(size - first));
        let warps: Vec<_> = sizes.map(|size| self.cast(sets, size, value, rng)).collect();
        let part = |lane: &Lane| {
            let Lane { mask, value, by, width, role, .. } = *lane;
            [mask, value, u64::from(by) | u64::from(width) << 32, role as u64]
        };
        let parts = self.device.upload(&Vec::from_iter(warps.iter().flatten().map(part)));
        let results = self.device.zeros::<[u64; 16]>(size);
        self.program.kernel(kernel).run(shape_3d([1; 3], group), &args![&parts, &results]);

        for (warp, results) in warps.iter().zip(results.read().chunks(self.lanes)) {
            for (me, found) in warp.iter().zip(results) {
                let meets = |it: &&Lane| it.role == Role::TakesPart && me.mask >> it.id & 1 == 1;
                let set = Set(warp.iter().filter(meets).copied().collect());
                let mut right =
                    if me.role == Role::TakesPart { expected(me, &set) } else { vec![] };
                right.resize(15, 0);
                right.push((me.role != Role::Ends).into());
                assert!(
                    found[..] == right,
                    "{kernel}, {sets:?} in a group of {group:?}: {me:x?} among {:#x}\n\
                     has {found:x?},\nnot {right:x?}",
                    set.mask_of(|_| true)
                );
            }
        }
    }
}

fn votes_and_matches(d: &Device) {
    let warps = Warps::new(d, &LANE_VOTES);
    // Values that are all alike, that differ only in their upper halves, and that differ in both.
    for varying in [0, 1 << 40, 1 << 63 | 3] {
        let value = |rng: &mut Rng| rng.u64(..) & varying | 8;
        warps.check("votes", value, |me, set| {
            let all = set.mask_of(|_| true);
            let narrow = set.mask_of(|value| value as u32 == me.value as u32);
            let wide = set.mask_of(|value| value == me.value);
            let if_all = |alike| if alike == all { all } else { 0 };
            let odd = set.mask_of(|value| value & 1 == 1);
            vec![me.id as u64, all, odd, narrow, wide, if_all(narrow), if_all(wide)]
        });
    }
}

fn shuffles(d: &Device) {
    let warps = Warps::new(d, &LANE_MOVES);
    // A clear bit in the exponent rules out NaNs, which a device may alter.
    let types =
        [("u32", u32::MAX.into()), ("u64", u64::MAX), ("f32", 0xbfff_ffff), ("f64", !(1 << 62))];
    for (suffix, bits) in types {
        let expected = |me: &Lane, set: &Set| {
            let (id, by) = (me.id as i64, i64::from(me.by));
            let width = i64::from(me.width).min(warps.lanes as i64);
            let start = id / width * width;
            let read = |source: i64| {
                let source = if (start..start + width).contains(&source) { source } else { id };
                set.values(|id| id == source as usize).next().unwrap_or(0)
            };
            let sources = [start + by % width, id - by, id + by, id ^ by];
            sources.map(read).into_iter().chain([set.0[0].value]).collect()
        };
        warps.check(&format!("moves_{suffix}"), |rng| rng.u64(..) & bits, expected);
    }
}

/// The results of a `sums_` kernel.
fn sums(me: &Lane, set: &Set, add: impl Fn(u64, u64) -> u64) -> Vec<u64> {
    let family = set.family(me, add);
    [&family[..2], &family].concat()
}

fn integer_sums_and_scans(d: &Device) {
    let warps = Warps::new(d, &LANE_SUMS);
    for (suffix, bits) in [("u32", u32::MAX.into()), ("u64", u64::MAX)] {
        let expected = |me: &Lane, set: &Set| sums(me, set, |a, b| a.wrapping_add(b) & bits);
        warps.check(&format!("sums_{suffix}"), |rng| rng.u64(..) & bits, expected);
    }
}

/// A floating-point type, whose numbers travel as their bits.
struct Float {
    suffix: &'static str,
    digits: u32,
    round: fn(f64) -> u64,
    read: fn(u64) -> f64,
}

const FLOATS: [Float; 2] = [
    Float {
        suffix: "f32",
        digits: f32::MANTISSA_DIGITS,
        round: |x| (x as f32).to_bits().into(),
        read: |bits| f32::from_bits(bits as u32).into(),
    },
    Float {
        suffix: "f64",
        digits: f64::MANTISSA_DIGITS,
        round: f64::to_bits,
        read: f64::from_bits,
    },
];

impl Float {
    fn apply(&self, operation: fn(f64, f64) -> f64) -> impl Fn(u64, u64) -> u64 {
        move |a, b| (self.round)(operation((self.read)(a), (self.read)(b)))
    }

    /// Any 64 of these add up exactly, in any order.
    fn summable(&self, rng: &mut Rng) -> u64 {
        let limit = 1 << (self.digits - 7);
        (self.round)(rng.i64(-limit..limit) as f64 / 1024.0)
    }
}

fn float_sums_and_scans(d: &Device) {
    let warps = Warps::new(d, &LANE_SUMS);
    for float in FLOATS {
        let expected = |me: &Lane, set: &Set| sums(me, set, float.apply(|a, b| a + b));
        warps.check(&format!("sums_{}", float.suffix), |rng| float.summable(rng), expected);
    }
}

fn whole_warps_add_in_a_fixed_order(d: &Device) {
    let warps = Warps::new(d, &LANE_SUMS);
    let (lanes, mut rng) = (warps.lanes, Rng::with_seed(1));
    for float in FLOATS {
        let add = float.apply(|a, b| a + b);
        let values = Vec::from_iter((0..4 * lanes).map(|_| (float.round)(rng.f64() / 3.0 - 0.1)));
        let (mut totals, mut scans) = (values.clone(), values.clone());
        for step in (0..lanes.ilog2()).map(|power| 1 << power) {
            totals = (0..values.len()).map(|at| add(totals[at], totals[at ^ step])).collect();
            for at in (0..values.len()).rev().filter(|at| at % lanes >= step) {
                scans[at] = add(scans[at], scans[at - step]);
            }
        }
        let parts = d.upload(&Vec::from_iter(values.iter().map(|&value| [u64::MAX, value, 0, 0])));
        let results = d.zeros::<[u64; 16]>(values.len());
        let kernel = warps.program.kernel(&format!("sums_{}", float.suffix));
        kernel.run(shape(1, values.len() as u32), &args![&parts, &results]);
        let found = Vec::from_iter(results.read().iter().map(|all| (all[0], all[1])));
        assert_same(&found, &Vec::from_iter(totals.into_iter().zip(scans)));
    }
}

fn other_reductions_in_32_bits(d: &Device) {
    other_reductions(&Warps::new(d, &LANE_OTHERS_32), u32::MAX.into());
}

fn other_reductions_in_64_bits(d: &Device) {
    other_reductions(&Warps::new(d, &LANE_OTHERS_64), u64::MAX);
}

fn other_reductions(warps: &Warps, bits: u64) {
    let operations = [u64::bitand, u64::bitor, u64::bitxor, u64::min, u64::max];
    // Nearly all ones or all zeros, so that neither `and` nor `or` soon runs out of bits.
    for flip in [0, bits] {
        let value = |rng: &mut Rng| (1 << rng.u32(..64) | 1 << rng.u32(..32)) & bits ^ flip;
        warps.check("others", value, |me, set| {
            operations.iter().flat_map(|operation| set.family(me, operation)).collect()
        });
    }
}

fn float_extremes_pass_over_nans(d: &Device) {
    let warps = Warps::new(d, &LANE_EXTREMES);
    for float in FLOATS {
        let value = |rng: &mut Rng| match rng.u8(..4) {
            0 => (float.round)(f64::NAN),
            _ => (float.round)(rng.f64() - 0.5),
        };
        warps.check(&format!("extremes_{}", float.suffix), value, |me, set| {
            [f64::min, f64::max].map(|extreme| set.family(me, float.apply(extreme))).concat()
        });
    }
}

fn sum_of_those_present(d: &Device) {
    let warps = Warps::new(d, &LANE_VOTES);
    let lanes = warps.lanes as u32;
    for count in [1, 5, lanes - 1, lanes, 2 * lanes + 3] {
        let results = d.zeros::<u32>(count as usize);
        let kernel = warps.program.kernel("sum_of_those_present");
        kernel.run(shape(1, 3 * lanes), &args![count, &results]);
        let sum = |item: u32| {
            (0..count).filter(|it| it / lanes == item / lanes).map(|it| it + 1).sum::<u32>()
        };
        assert_eq!(results.read(), Vec::from_iter((0..count).map(sum)), "{count} work-items");
    }
}

fn lanes_meet_after_an_inner_loop(d: &Device) {
    const GOAL: usize = 30;
    let warps = Warps::new(d, &LANE_VOTES);
    let mut rng = Rng::with_seed(1);
    let stops = Vec::from_iter((0..1024).map(|_| u32::from(rng.u8(..4) == 0)));
    let mut expected = Vec::from_iter(0..warps.lanes);
    while expected.iter().enumerate().any(|(item, &at)| at < item + GOAL) {
        for at in &mut expected {
            *at += 1 + stops[*at..].iter().position(|&stop| stop == 1).unwrap();
        }
    }
    let (stops, ends) = (d.upload(&stops), d.zeros::<u32>(warps.lanes));
    let kernel = warps.program.kernel("vote_after_a_search");
    kernel.run(shape(1, warps.lanes as u32), &args![&stops, GOAL as u32, &ends]);
    assert_eq!(ends.read(), Vec::from_iter(expected.iter().map(|&at| at as u32)));
}
