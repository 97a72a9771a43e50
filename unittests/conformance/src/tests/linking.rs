//! Images of several sources, and of LLVM IR.

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    c_and_cxx_call_each_other,
    ir_has_shared_memory_and_barriers,
    ir_takes_structs_by_value,
    ir_shares_globals_and_functions_with_c,
    ir_works_across_lanes,
    ir_calls_math_functions,
    ir_fails_an_assert,
    ir_prints: Alone,
];

fn c_and_cxx_call_each_other(d: &Device) {
    let (program, out) = (d.program(&LINKED), d.zeros::<u32>(8));
    program.kernel("from_c_to_cxx").run(shape(1, 8), &args![&out]);
    assert_eq!(out.read(), Vec::from_iter((0..8).map(|i| 3 * i + 101)));
    program.kernel("from_cxx_to_c").run(shape(2, 4), &args![&out]);
    assert_eq!(out.read(), [1014, 1021, 1028, 1035, 2014, 2021, 2028, 2035]);
}

fn ir_has_shared_memory_and_barriers(d: &Device) {
    let (program, input, out) = (d.program(&LINKED_IR), d.zeros::<u32>(96), d.zeros::<u32>(96));
    input.write(&Vec::from_iter(0..96));
    program.kernel("mirror").run(with_shared(2, 48, 4 * 48), &args![&input, &out]);
    let expected = |i: u32| i / 48 * 48 + 47 - i % 48 + 1000 * (i ^ 1);
    assert_eq!(out.read(), Vec::from_iter((0..96).map(expected)));
}

fn ir_takes_structs_by_value(d: &Device) {
    let (program, out) = (d.program(&LINKED_IR), d.zeros::<i64>(6));
    // The struct { i8, i64, [3 x i32] } is aligned to 8, where its byte is this word's lowest.
    let arguments = args![-300i16, 0x7777_77fb_u64, 1i64 << 40, [10u32, 20, 30], &out];
    program.kernel("by_value").run(shape(1, 6), &arguments);
    let expected =
        |i: i64| -300 - 5 + (1 << 40) + 20 * (i % 3 + 1) + if i % 2 == 1 { i } else { 40 };
    assert_eq!(out.read(), Vec::from_iter((0..6).map(expected)));
}

fn ir_shares_globals_and_functions_with_c(d: &Device) {
    let (program, out) = (d.program(&LINKED_IR), d.zeros::<u32>(5));
    program.kernel("accumulate").run(shape(3, 20), &[]);
    let added: u64 = (0..60).map(|i| 17 + 100 + 7 + 3 * i).sum();
    assert_eq!(program.global::<u64>("total").read(), [5 + added]);
    program.kernel("from_cxx_to_ir").run(shape(1, 5), &args![&out]);
    assert_eq!(out.read(), [0, 1, 4, 9, 16]);
}

fn ir_works_across_lanes(d: &Device) {
    d.needs(Feature::Lanes);
    let (program, out) = (d.program(&LINKED_IR), d.zeros::<[u32; 2]>(64));
    program.kernel("swap_lanes").run(shape(1, 64), &args![&out]);
    assert_eq!(out.read(), Vec::from_iter((0..64).map(|i| [i ^ 1, 0b1010])));
}

fn ir_calls_math_functions(d: &Device) {
    let (program, out) = (d.program(&LINKED_IR), d.zeros::<f32>(1));
    program.kernel("exp_plus_log").run(ONE, &args![1.5f32, &out]);
    let found = out.read()[0];
    assert!((found - (1.5f32.exp() + 1.5f32.ln())).abs() < 1e-5, "{found}");
}

fn ir_fails_an_assert(d: &Device) {
    let program = d.program(&LINKED_IR);
    program.kernel("check").run(ONE, &args![2u32]);
    let failure =
        program.kernel("check").try_run(ONE, &args![3u32]).fails_with(Errc::DEVICE_ASSERT);
    failure.mentions(&["front.end:12", "x < 3", "check"]);
}

fn ir_prints(d: &Device) {
    d.program(&PRINT_IR).kernel("print").run(ONE, &args![42i32]);
    assert_eq!(standard_output(), "from IR: 42 -5000000000 2.50 \n");
}
