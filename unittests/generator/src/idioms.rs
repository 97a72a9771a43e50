//! Functions of two words, each spelled with a feature of the language or a helper of `prelude.h`.

use crate::tree::Language::{self, *};

#[derive(Debug)]
pub struct Idiom {
    /// The one language that has it, if both do not.
    pub language: Option<Language>,
    /// `$0` and `$1` stand for the operands.
    pub text: &'static str,
    pub meaning: fn(u32, u32) -> u32,
}

const fn both(text: &'static str, meaning: fn(u32, u32) -> u32) -> Idiom {
    Idiom { language: None, text, meaning }
}

const fn only(language: Language, text: &'static str, meaning: fn(u32, u32) -> u32) -> Idiom {
    Idiom { language: Some(language), text, meaning }
}

pub const IDIOMS: &[Idiom] = &[
    both("(uint32_t)__builtin_popcount($0 ^ $1)", |a, b| (a ^ b).count_ones()),
    both("(uint32_t)__builtin_clz($0 | 1)", |a, _| (a | 1).leading_zeros()),
    both("(uint32_t)__builtin_ctzll($0 | 1ull << 40)", |a, _| {
        (u64::from(a) | 1 << 40).trailing_zeros()
    }),
    both("__builtin_bswap32($0)", |a, _| a.swap_bytes()),
    both("(uint32_t)((uint64_t)$0 * $1 >> 32)", |a, b| {
        ((u64::from(a) * u64::from(b)) >> 32) as u32
    }),
    both("(uint32_t)__builtin_abs((int16_t)$0)", |a, _| (a as i16).unsigned_abs().into()),
    both("(MAX($0, $1) - $1)", u32::saturating_sub),
    both("rotate($0, $1)", u32::rotate_left),
    both("add_saturating($0, $1)", u32::saturating_add),
    both("overflows($0, $1)", |a, b| (a as i32).checked_add(b as i32).unwrap_or(7) as u32),
    both("float_bits((float)($0 & 0xffff))", |a, _| f32::from(a as u16).to_bits()),
    both("(uint32_t)(int32_t)__builtin_floorf((int8_t)$0 * 0.25f)", |a, _| (a as i8 >> 2) as u32),
    both("(uint32_t)__builtin_fabs((int16_t)$0 * 0.5)", |a, _| {
        (a as i16 / 2).unsigned_abs().into()
    }),
    both("fields($0, $1)", |a, b| {
        (a % 32 + (a >> 3) % (1 << 18)).wrapping_add(((b << 23) as i32 >> 23) as u32)
    }),
    both("spread($0, $1).x", u32::wrapping_add),
    both("spread($0, $1).z", |a, b| a ^ b),
    both("common_divisor($0, $1)", common_divisor),
    both("look_up($0)", |a, _| [2, 3, 5, 7, 11, 13, 17, 19][a as usize % 8]),
    only(C, "((uint32_t[]){$0, $1, 9})[$1 % 3]", |a, b| [a, b, 9][b as usize % 3]),
    only(C, "((Overlay){.words = {$0, $1}}).bytes[5]", |_, b| b >> 8 & 0xff),
    only(Cxx, "raw_of((int32_t)($0 & 63))", |a, _| a % 64 * 256),
    only(Cxx, "raw_of(Fixed((int32_t)($0 & 63)))", |a, _| a % 64),
    only(Cxx, "uint32_t(Modular($0) + $1)", |a, b| (a % 251 + b % 251) % 251),
    only(Cxx, "uint32_t(Modular($0) *= $1)", |a, b| a % 251 * (b % 251) % 251),
    only(Cxx, "Tripler().scale($0)", |a, _| a.wrapping_mul(3)),
    only(Cxx, "sum_of($0, $1, 5u)", |a, b| a.wrapping_add(b).wrapping_add(5)),
    only(Cxx, "uint32_t(larger<uint32_t>($0, $1))", Ord::max),
    only(Cxx, "power<3>($0)", |a, _| a.wrapping_pow(3)),
    only(Cxx, "[x = $0](auto y) mutable { return x -= y; }($1)", u32::wrapping_sub),
];

fn common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}
