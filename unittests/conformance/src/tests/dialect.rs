//! What `offload cc` promises of sources on every device, besides lane operations and mathematics.

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    launch_bounds_limit_groups,
    launch_bounds_limit_occupancy,
    template_kernels,
    template_kernels_take_any_parameters,
    kernels_may_call_kernels,
    shared_memory_through_plain_pointers,
    helpers_may_have_library_names_in_c,
    helpers_may_have_library_names_in_cxx,
    cxx_library,
];

const BOUNDED: [(&str, u32); 3] = [("before", 48), ("after", 64), ("at_the_name", 1)];

fn max_threads(kernel: Kernel) -> u32 {
    info(kernel.handle, SymbolInfo::KERNEL_MAX_THREADS)
}

fn launch_bounds_limit_groups(d: &Device) {
    let program = d.program(&BOUNDS);
    for (name, bound) in BOUNDED {
        let (kernel, counter) = (program.kernel(name), d.zeros::<u32>(1));
        assert_eq!(max_threads(kernel), bound, "{name}");
        for group in [[bound, 1, 1], [1, bound, 1], [1; 3]] {
            kernel.run(shape_3d([3, 1, 1], group), &args![&counter]);
        }
        for group in [[bound + 1, 1, 1], [bound, 1, 2]] {
            let launched = kernel.try_run(shape_3d([1; 3], group), &args![&counter]);
            assert_eq!(launched.code(), Errc::INVALID_SIZE, "{name} with {group:?}");
        }
        assert_eq!(counter.read(), [3 * (2 * bound + 1)], "{name}");
    }
    let largest = d.info::<u32>(DeviceInfo::MAX_WORK_GROUP_SIZE);
    assert_eq!(max_threads(program.kernel("unbounded")), largest);
    assert_eq!(max_threads(program.kernel("beyond_any_device")), largest.min(1024));
}

fn launch_bounds_limit_occupancy(d: &Device) {
    let program = d.program(&BOUNDS);
    for (name, bound) in BOUNDED {
        let kernel = program.kernel(name).handle;
        let size = output!(usize, olCalculateOptimalOccupancy(d.handle, kernel, 0));
        assert!((1..=bound as usize).contains(&size), "{name}: {size}");
    }
}

fn template_kernels(d: &Device) {
    let program = d.program(&TEMPLATES);
    let (fill, floats) = (program.kernel("_Z4fillIfLi32EEvPT_S0_"), d.zeros::<f32>(32));
    fill.run(shape(1, 32), &args![&floats, 0.25f32]);
    assert_eq!((floats.read(), max_threads(fill)), (vec![8.0; 32], 32));

    let (fill, longs) = (program.kernel("_Z4fillIlLi7EEvPT_S0_"), d.zeros::<i64>(7));
    fill.run(shape(1, 7), &args![&longs, -1i64 << 40]);
    assert_eq!((longs.read(), max_threads(fill)), (vec![-7 << 40; 7], 7));

    for (name, told) in [("_Z4tellIiEvPT_", 2), ("_Z4tellIjEvPT_", 1)] {
        let result = d.zeros::<u32>(1);
        program.kernel(name).run(ONE, &args![&result]);
        assert_eq!(result.read(), [told], "{name}");
    }
}

fn kernels_may_call_kernels(d: &Device) {
    if d.target() == HOST_TARGET {
        skip("on the CPU device such a call traps");
    }
    let (program, results) = (d.program(&TEMPLATES), d.zeros::<u32>(2));
    program.kernel("tell_both").run(ONE, &args![&results]);
    assert_eq!(results.read(), [2, 16f32.to_bits()]);

    let (program, counter) = (d.program(&BOUNDS), d.zeros::<u32>(1));
    program.kernel("calls_another").run(shape(1, 5), &args![&counter]);
    assert_eq!(counter.read(), [5]);
}

fn template_kernels_take_any_parameters(d: &Device) {
    let (program, results) = (d.program(&TEMPLATES), d.zeros::<u32>(5));
    let (empty, unnamed) = (0xeeu8, 0xeeeeu16);
    let mixed = [u64::from_le_bytes([4, 5, 6, 7, 0, 0, 0, 0]), 80_000f64.to_bits()];
    // The second word is padding in the union's first member.
    let either = [9u64 << 32, 0];
    let many: [[u32; 20]; 2] = [[0; 20], std::array::from_fn(|at| 1000 + at as u32)];
    let arguments =
        args![&results, empty, 1u8, [1u8, 2, 3], unnamed, mixed, empty, either, many, 39i8];
    program.kernel("_Z6gatherI5TwiceEvPjT_b5Threet5MixedS0_6Either4Manya").run(ONE, &arguments);
    assert_eq!(results.read(), [2, 301, 80_604, 9, 1019]);
}

fn shared_memory_through_plain_pointers(d: &Device) {
    let (program, data) = (d.program(&TEMPLATES), d.upload(&indices(64)));
    program.kernel("reverse").run(shape(1, 64), &args![&data]);
    assert_eq!(data.read(), Vec::from_iter((0..64).rev()));
}

fn own_names(d: &Device, artifact: &Artifact) {
    let (program, results) = (d.program(artifact), d.zeros::<f32>(8));
    program.kernel("own_names").run(ONE, &args![10f32, &results]);
    assert_eq!(results.read(), [11.0, 12.0, 13.0, 14.0, 15.0, 16.0, 17.0, 80.0]);
}

fn helpers_may_have_library_names_in_c(d: &Device) {
    own_names(d, &OWN_NAMES_C);
}

fn helpers_may_have_library_names_in_cxx(d: &Device) {
    own_names(d, &OWN_NAMES_CXX);
}

fn cxx_library(d: &Device) {
    let (program, results) = (d.program(&LIBRARY), d.zeros::<i32>(7));
    program.kernel("library").run(ONE, &args![3, &results]);
    assert_eq!(results.read(), [109, 21, 10, 104, 16, 60, 31]);
}
