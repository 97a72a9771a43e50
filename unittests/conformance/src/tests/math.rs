//! The functions of `<math.h>` that some device has from no vendor's library, against Rust's `libm`.

use std::collections::BTreeMap;

use bytemuck::Pod;
use fastrand::Rng;

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device: in_float, in_double, high_products];

trait Real: Pod + Into<f64> {
    const KERNEL: &str;
    const EPSILON: f64;
    const MIN_NORMAL: f64;
    const MAX: f64;
    fn round(x: f64) -> Self;
    fn next_after(x: f64, y: f64) -> f64;
}

impl Real for f32 {
    const KERNEL: &str = "in_float";
    const EPSILON: f64 = f32::EPSILON as f64;
    const MIN_NORMAL: f64 = f32::MIN_POSITIVE as f64;
    const MAX: f64 = f32::MAX as f64;

    fn round(x: f64) -> Self {
        x as f32
    }

    fn next_after(x: f64, y: f64) -> f64 {
        libm::nextafterf(x as f32, y as f32).into()
    }
}

impl Real for f64 {
    const KERNEL: &str = "in_double";
    const EPSILON: f64 = f64::EPSILON;
    const MIN_NORMAL: f64 = f64::MIN_POSITIVE;
    const MAX: f64 = f64::MAX;

    fn round(x: f64) -> Self {
        x
    }

    fn next_after(x: f64, y: f64) -> f64 {
        libm::nextafter(x, y)
    }
}

/// How many of the results every device has in both types.
const COMMON: usize = 13;

/// Each result's name, its value, and the units in the last place by which it may be off.
fn expected<T: Real>([x, y, n]: [f64; 3]) -> [(&'static str, f64, f64); 21] {
    let (fraction, exponent) = libm::frexp(x);
    let logb = match x.abs() {
        0.0 => f64::NEG_INFINITY,
        size if size.is_finite() => (exponent - 1).into(),
        size => size,
    };
    [
        ("frexp", fraction, 0.0),
        // C leaves that of an infinity or a NaN open.
        ("frexp's exponent", exponent.into(), if x.is_finite() { 0.0 } else { f64::INFINITY }),
        ("modf", libm::modf(x).0, 0.0),
        ("modf's whole part", x.trunc(), 0.0),
        ("ldexp", libm::ldexp(x, n as i32), 0.0),
        ("scalbn", libm::ldexp(x, -n as i32), 0.0),
        ("logb", logb, 0.0),
        ("nextafter", T::next_after(x, y), 0.0),
        ("fdim", libm::fdim(x, y), 0.0),
        ("fmod", libm::fmod(x, y), 0.0),
        ("remainder", libm::remainder(x, y), 0.0),
        ("hypot", libm::hypot(x, y), 4.0),
        ("rsqrt", 1.0 / x.sqrt(), 4.0),
        ("exp10", libm::exp10(x), 8.0),
        ("expm1", libm::expm1(x), 8.0),
        ("log1p", libm::log1p(x), 8.0),
        ("cbrt", libm::cbrt(x), 8.0),
        ("erf", libm::erf(x), 8.0),
        ("erfc", libm::erfc(x), 8.0),
        ("sine", libm::sin(x), 4.0),
        ("cosine", libm::cos(x), 4.0),
    ]
}

/// Every pair of special values, then numbers of every size and numbers near 1.
fn operands<T: Real>(subnormals: bool) -> Vec<[T; 3]> {
    let mut sizes = vec![0.0, 0.5, 1.0, 1.5, 3.0, T::MIN_NORMAL, T::MAX, f64::INFINITY, f64::NAN];
    sizes.extend(subnormals.then_some(T::MIN_NORMAL * T::EPSILON * 5.0));
    let special: Vec<_> = sizes.iter().flat_map(|&size| [size, -size]).collect();
    let mut pairs: Vec<_> =
        special.iter().flat_map(|&x| special.iter().map(move |&y| [x, y])).collect();
    let (mut rng, widest) = (Rng::with_seed(1), T::MAX.log2() as i32 - 4);
    while pairs.len() < 2048 {
        let range = [widest, 7, 3, 1][pairs.len() % 4];
        let sign = if rng.bool() { 1.0 } else { -1.0 };
        pairs.push(
            [sign, sign * (rng.f64() - 0.5).signum()]
                .map(|sign| libm::ldexp(sign * (1.0 + rng.f64()), rng.i32(-range..range))),
        );
    }
    let exponent = |rng: &mut Rng| match rng.u8(..4) {
        0 => rng.i32(-3 * widest..3 * widest),
        1 => 1 << 30,
        _ => rng.i32(-30..30),
    };
    pairs.into_iter().map(|[x, y]| [x, y, exponent(&mut rng).into()].map(T::round)).collect()
}

fn check<T: Real>(d: &Device, count: usize) {
    let is_vulkan = d.kind() == "vulkan";
    let (program, operands) = (d.program(&MATH), operands::<T>(!is_vulkan));
    let (given, results) = (d.upload(&operands), d.zeros::<[T; 24]>(operands.len()));
    program.kernel(T::KERNEL).run(shape(operands.len() as u32 / 64, 64), &args![&given, &results]);

    let mut faults = BTreeMap::new();
    for (operands, results) in operands.iter().zip(results.read()) {
        let operands = operands.map(Into::into);
        for ((name, exact, units), found) in
            expected::<T>(operands).into_iter().zip(results).take(count)
        {
            let (right, found): (f64, f64) = (T::round(exact).into(), found.into());
            let unit = libm::ldexp(T::EPSILON, libm::frexp(right.abs().max(T::MIN_NORMAL)).1 - 1);
            let error = (found - right).abs();
            let is_right = match name {
                // Vulkan's own promise holds for one period, and is absolute.
                "sine" | "cosine" if is_vulkan => {
                    error <= 1.0 / 2048.0 || !is_in_period(operands[0])
                }
                _ if units.is_infinite() => true,
                _ if right.is_nan() => found.is_nan(),
                _ if is_vulkan && right != 0.0 && right.abs() < T::MIN_NORMAL && found == 0.0 => {
                    true
                }
                _ if right == 0.0 && units == 0.0 || right.is_infinite() => {
                    found.to_bits() == right.to_bits()
                }
                // An error that is allowed may take the largest number past the end.
                _ if right == T::MAX && units > 0.0 && found == f64::INFINITY => true,
                _ => error <= units * unit,
            };
            if !is_right {
                let fault = format!("{name} of {operands:?} is {found:e}, not {right:e}");
                faults.entry(name).or_insert(fault);
            }
        }
    }
    assert!(faults.is_empty(), "{:#?}", faults.values());
}

fn is_in_period(angle: f64) -> bool {
    angle.abs() <= std::f64::consts::PI
}

fn in_float(d: &Device) {
    check::<f32>(d, usize::MAX);
}

fn in_double(d: &Device) {
    check::<f64>(d, if d.kind() == "vulkan" { COMMON } else { usize::MAX });
}

fn high_products(d: &Device) {
    let mut rng = Rng::with_seed(1);
    let edges = [0, 1, 1 << 31, u32::MAX.into(), 1 << 32, u64::MAX >> 1, 1 << 63, u64::MAX];
    let values: Vec<u64> = edges.into_iter().chain((0..24).map(|_| rng.u64(..))).collect();
    let factors = Vec::from_iter(values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])));
    let (given, results) = (d.upload(&factors), d.zeros::<[u64; 4]>(factors.len()));
    let program = d.program(&MATH);
    program.kernel("high_products").run(shape(32, 32), &args![&given, &results]);
    let expected = factors.iter().map(|&[a, b]| {
        [
            (u64::from(a as u32) * u64::from(b as u32)) >> 32,
            ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u64,
            ((u128::from(a) * u128::from(b)) >> 64) as u64,
            ((i128::from(a as i64) * i128::from(b as i64)) >> 64) as u64,
        ]
    });
    assert_same(&results.read(), &Vec::from_iter(expected));
}
