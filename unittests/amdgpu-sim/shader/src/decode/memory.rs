//! The memory formats: SMEM, FLAT with its global and scratch forms, DS, and a little of MUBUF.

use super::{Encoding, Named, named};
use crate::instruction::{Access, Instruction, MemoryOperation, Pattern, Space};
use crate::operations::atomic::atomic;
use crate::wave::NULL;

fn signed(value: u32, width: u32) -> i32 {
    (value << (32 - width)) as i32 >> (32 - width)
}

pub fn scalar(encoding: &Encoding) -> Option<Named> {
    match encoding.field(18, 8) {
        size @ 0..=4 => {
            let load = Instruction::ScalarLoad {
                target: encoding.register(6, 7),
                words: 1 << size,
                base: 2 * encoding.register(0, 6),
                offset: signed(encoding.field(32, 21), 21),
                extra_offset: encoding.register(57, 7),
            };
            named(format!("s_load_b{}", 32 << size), load)
        }
        32 => named("s_gl1_inv", Instruction::Nothing),
        33 => named("s_dcache_inv", Instruction::Nothing),
        _ => None,
    }
}

pub fn buffer(encoding: &Encoding) -> Option<Named> {
    match encoding.field(18, 8) {
        43 => named("buffer_gl0_inv", Instruction::Nothing),
        44 => named("buffer_gl1_inv", Instruction::Nothing),
        _ => None,
    }
}

pub fn flat(encoding: &Encoding) -> Option<Named> {
    let (opcode, source, target) =
        (encoding.field(18, 7), encoding.register(40, 8), encoding.register(56, 8));
    let load = |bytes, signed, half| Access::Load { target, bytes, signed, half };
    let store = |bytes, high| Access::Store { source, bytes, high };
    let (prefix, space) = match encoding.field(16, 2) {
        0 => ("flat", Space::Flat),
        1 => ("scratch", Space::Scratch),
        2 => ("global", Space::Global),
        _ => return None,
    };
    let (verb, name, access) = match opcode {
        16 => ("load", "u8", load(1, false, None)),
        17 => ("load", "i8", load(1, true, None)),
        18 => ("load", "u16", load(2, false, None)),
        19 => ("load", "i16", load(2, true, None)),
        20 => ("load", "b32", load(4, false, None)),
        21 => ("load", "b64", load(8, false, None)),
        22 => ("load", "b96", load(12, false, None)),
        23 => ("load", "b128", load(16, false, None)),
        24 => ("store", "b8", store(1, false)),
        25 => ("store", "b16", store(2, false)),
        26 => ("store", "b32", store(4, false)),
        27 => ("store", "b64", store(8, false)),
        28 => ("store", "b96", store(12, false)),
        29 => ("store", "b128", store(16, false)),
        30 => ("load", "d16_u8", load(1, false, Some(false))),
        31 => ("load", "d16_i8", load(1, true, Some(false))),
        32 => ("load", "d16_b16", load(2, false, Some(false))),
        33 => ("load", "d16_hi_u8", load(1, false, Some(true))),
        34 => ("load", "d16_hi_i8", load(1, true, Some(true))),
        35 => ("load", "d16_hi_b16", load(2, false, Some(true))),
        36 => ("store", "d16_hi_b8", store(1, true)),
        37 => ("store", "d16_hi_b16", store(2, true)),
        _ if space == Space::Scratch => return None,
        _ => {
            let operation = atomic(opcode)?;
            let comparand = source.wrapping_add(if operation.result?.is_wide() { 2 } else { 1 });
            let target = encoding.flag(14).then_some(target);
            (
                "atomic",
                operation.name,
                Access::Atomic { operation, data: source, comparand, target },
            )
        }
    };
    let scalar_base = Some(encoding.register(48, 7)).filter(|&b| b != NULL && space != Space::Flat);
    let has_vector_base = space != Space::Scratch || encoding.flag(55);
    let vector_base = has_vector_base.then_some(encoding.register(32, 8));
    let accesses = vec![(signed(encoding.field(0, 13), 13), access)];
    let operation = MemoryOperation { space, scalar_base, vector_base, accesses };
    named(format!("{prefix}_{verb}_{name}"), Instruction::Memory(operation))
}

pub fn lds(encoding: &Encoding) -> Option<Named> {
    let is_global_data_share = encoding.flag(17);
    if is_global_data_share {
        return None;
    }
    let [address, source, second_source, target] =
        [32, 40, 48, 56].map(|first_bit| encoding.register(first_bit, 8));
    let offset = encoding.field(0, 16) as u16;
    let one = |access| vec![(offset.into(), access)];
    let load = |bytes, signed, half| one(Access::Load { target, bytes, signed, half });
    let store = |bytes, high| one(Access::Store { source, bytes, high });
    let two = |step: usize, accesses: [Access; 2]| {
        let offsets = offset.to_le_bytes().map(|count| i32::from(count) * step as i32);
        offsets.into_iter().zip(accesses).collect()
    };
    let load_two = |bytes: usize, stride: usize| {
        let targets = [target, target.wrapping_add(bytes as u8 / 4)];
        let load = |target| Access::Load { target, bytes, signed: false, half: None };
        two(bytes * stride, targets.map(load))
    };
    let store_two = |bytes: usize, stride: usize| {
        let store = |source| Access::Store { source, bytes, high: false };
        two(bytes * stride, [source, second_source].map(store))
    };
    let cross =
        |name, source, pattern| named(name, Instruction::CrossLane { target, source, pattern });
    let indexed = |push| Pattern::Indexed { register: address, offset, push };
    let atomic_name;
    let (name, accesses) = match encoding.field(18, 8) {
        53 => {
            return cross("ds_swizzle_b32", address, Pattern::Swizzle(offset))
                .filter(|_| offset < 0xe000);
        }
        178 => return cross("ds_permute_b32", source, indexed(true)),
        179 => return cross("ds_bpermute_b32", source, indexed(false)),
        13 => ("store_b32", store(4, false)),
        14 => ("store_2addr_b32", store_two(4, 1)),
        15 => ("store_2addr_stride64_b32", store_two(4, 64)),
        30 => ("store_b8", store(1, false)),
        31 => ("store_b16", store(2, false)),
        54 => ("load_b32", load(4, false, None)),
        55 => ("load_2addr_b32", load_two(4, 1)),
        56 => ("load_2addr_stride64_b32", load_two(4, 64)),
        57 => ("load_i8", load(1, true, None)),
        58 => ("load_u8", load(1, false, None)),
        59 => ("load_i16", load(2, true, None)),
        60 => ("load_u16", load(2, false, None)),
        77 => ("store_b64", store(8, false)),
        78 => ("store_2addr_b64", store_two(8, 1)),
        79 => ("store_2addr_stride64_b64", store_two(8, 64)),
        118 => ("load_b64", load(8, false, None)),
        119 => ("load_2addr_b64", load_two(8, 1)),
        120 => ("load_2addr_stride64_b64", load_two(8, 64)),
        160 => ("store_b8_d16_hi", store(1, true)),
        161 => ("store_b16_d16_hi", store(2, true)),
        162 => ("load_u8_d16", load(1, false, Some(false))),
        163 => ("load_u8_d16_hi", load(1, false, Some(true))),
        164 => ("load_i8_d16", load(1, true, Some(false))),
        165 => ("load_i8_d16_hi", load(1, true, Some(true))),
        166 => ("load_u16_d16", load(2, false, Some(false))),
        167 => ("load_u16_d16_hi", load(2, false, Some(true))),
        222 => ("store_b96", store(12, false)),
        223 => ("store_b128", store(16, false)),
        254 => ("load_b96", load(12, false, None)),
        255 => ("load_b128", load(16, false, None)),
        opcode => {
            let (flat_opcode, returns) = lds_atomic(opcode)?;
            let operation = atomic(flat_opcode)?;
            let name = operation.name.replace("cmpswap", "cmpstore").replace("swap", "storexchg");
            atomic_name = if returns { name.replace('_', "_rtn_") } else { name };
            let (comparand, target) = (second_source, returns.then_some(target));
            (&*atomic_name, one(Access::Atomic { operation, data: source, comparand, target }))
        }
    };
    let (scalar_base, vector_base) = (None, Some(address));
    let operation = MemoryOperation { space: Space::Lds, scalar_base, vector_base, accesses };
    named(format!("ds_{name}"), Instruction::Memory(operation))
}

/// The flat opcode that does the same, and whether the old value is returned.
fn lds_atomic(opcode: u32) -> Option<(u32, bool)> {
    const ADD_F32: u32 = 86;
    let (returns, wide) = (opcode & 32 != 0, opcode & 64 != 0);
    let [narrow_opcode, wide_opcode] = match (opcode, opcode % 32) {
        (21 | 121, _) => return Some((ADD_F32, returns)),
        (128.., _) => return None,
        (_, index @ (0 | 1)) => [53 + index, 67 + index],
        (_, index @ (3 | 4)) => [60 + index, 73 + index],
        (_, 5) => [56, 69],
        (_, 6) => [58, 71],
        (_, 7) => [57, 70],
        (_, index @ 8..=11) => [51 + index, 64 + index],
        (_, 13) => [51, 65],
        (_, 16) => [52, 66],
        (_, index @ (18 | 19)) => [63 + index, 110 + index],
        _ => return None,
    };
    Some((if wide { wide_opcode } else { narrow_opcode }, returns))
}
