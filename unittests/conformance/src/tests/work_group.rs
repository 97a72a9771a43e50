//! Work-items that cooperate: barriers, shared memory, atomics and lanes.

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    static_shared_memory,
    dynamic_shared_memory,
    all_promised_shared_memory,
    more_shared_memory_is_granted_or_refused,
    static_and_dynamic_together,
    reduction_in_groups_of_each_size,
    barrier_in_two_dimensions,
    atomics,
    stores_before_an_exit_stay,
    queues_have_their_own_shared_memory,
    lane_count,
    lane_operations,
    divergent_lanes,
];

fn reversed_in_groups(groups: u32, size: u32) -> Vec<u32> {
    (0..groups).flat_map(|group| (group * size..(group + 1) * size).rev()).collect()
}

fn largest_group(d: &Device) -> u32 {
    d.info::<u32>(DeviceInfo::MAX_WORK_GROUP_SIZE).min(1024)
}

fn static_shared_memory(d: &Device) {
    let program = d.program(&GROUPS);
    for size in [1, 33, 64] {
        let data = d.upload(&indices(4 * size));
        program.kernel("reverse_static").run(shape(4, size), &args![&data]);
        assert_eq!(data.read(), reversed_in_groups(4, size));
    }
}

/// Uses the last words of `bytes`.
fn reverse_dynamic(d: &Device, program: &Program, size: u32, bytes: usize) -> Status {
    let (data, skip) = (d.upload(&indices(4 * size)), bytes as u32 / 4 - size);
    program.kernel("reverse_dynamic").try_run(with_shared(4, size, bytes), &args![&data, skip])?;
    assert_same(&data.read(), &reversed_in_groups(4, size));
    Ok(())
}

fn dynamic_shared_memory(d: &Device) {
    let program = d.program(&GROUPS);
    for size in [1, 64, 100, largest_group(d)] {
        reverse_dynamic(d, &program, size, 4 * size as usize).unwrap();
    }
}

fn all_promised_shared_memory(d: &Device) {
    // A device may count the program's static array against each of its kernels.
    let bytes = d.info::<usize>(DeviceInfo::WORK_GROUP_LOCAL_MEM_SIZE) - 256;
    reverse_dynamic(d, &d.program(&GROUPS), 64, bytes).unwrap();
}

/// CUDA grants more than any kernel may use to a kernel that asks for it.
fn more_shared_memory_is_granted_or_refused(d: &Device) {
    d.llvm_amdgpu_defect("too much shared memory aborts it");
    let (program, promised) =
        (d.program(&GROUPS), d.info::<usize>(DeviceInfo::WORK_GROUP_LOCAL_MEM_SIZE));
    for bytes in [promised + 4096, 1024, promised + 8192, promised + 4096] {
        let code = reverse_dynamic(d, &program, 64, bytes).code();
        let must_work =
            bytes < promised || (d.is_cuda() && cuda::compute_capability(d.ordinal) >= 70);
        assert!(
            code == Errc::SUCCESS || (code == Errc::INVALID_SIZE && !must_work),
            "{bytes}: {code:?}"
        );
    }
}

fn static_and_dynamic_together(d: &Device) {
    let (program, result) = (d.program(&GROUPS), d.zeros::<u32>(3 * 64));
    program.kernel("mix_shared").run(with_shared(3, 64, 256), &args![&result]);
    assert_eq!(result.read(), Vec::from_iter((0..64).rev().map(|i| 1001 * i)).repeat(3));
}

fn reduction_in_groups_of_each_size(d: &Device) {
    let program = d.program(&GROUPS);
    for size in (0..=largest_group(d).ilog2()).map(|power| 1 << power) {
        let values = indices(5 * size);
        let (data, sums) = (d.upload(&values), d.zeros::<u32>(5));
        program.kernel("reduce").run(with_shared(5, size, 4 * size as usize), &args![&data, &sums]);
        let expected: Vec<u32> =
            values.chunks(size as usize).map(|group| group.iter().sum()).collect();
        assert_eq!(sums.read(), expected, "groups of {size}");
    }
}

fn barrier_in_two_dimensions(d: &Device) {
    let (program, data) = (d.program(&GROUPS), d.upload(&indices(64)));
    program.kernel("transpose").run(shape_3d([1; 3], [8, 8, 1]), &args![&data]);
    assert_eq!(data.read(), Vec::from_iter((0..64).map(|i| i % 8 * 8 + i / 8)));
}

fn atomics(d: &Device) {
    let values: Vec<u32> = noise(40 * 128).into_iter().map(u32::from).collect();
    let (program, data, bins) = (d.program(&GROUPS), d.upload(&values), d.zeros::<u32>(8));
    program.kernel("histogram").run(shape(40, 128), &args![&data, &bins]);
    let count = |bin| values.iter().filter(|&value| value % 8 == bin).count() as u32;
    assert_eq!(bins.read(), Vec::from_iter((0..8).map(count)));

    let counter = d.zeros::<u32>(1);
    program.kernel("count").run(shape(500, 100), &args![&counter]);
    assert_eq!(counter.read(), [50_000]);
}

fn stores_before_an_exit_stay(d: &Device) {
    let program = d.program(&EXITS);
    for name in ["exit_between_stores", "exit_between_restricted_stores"] {
        let results = d.zeros::<u32>(64);
        program.kernel(name).run(shape(1, 64), &args![&results, 5u32]);
        assert_eq!(results.read(), [&[1; 5][..], &[2; 59]].concat(), "{name}");
    }
}

fn queues_have_their_own_shared_memory(d: &Device) {
    let program = d.program(&GROUPS);
    let reverse = program.kernel("reverse_static");
    on_threads(4, |thread| {
        let size = 61 + thread as u32;
        let (queue, data) = (d.queue(), d.upload(&indices(8 * size)));
        (0..21).for_each(|_| queue.launch(reverse, shape(8, size), &args![&data]));
        queue.sync();
        assert_same(&data.read(), &reversed_in_groups(8, size));
    });
}

fn count_lanes(d: &Device, program: &Program) -> u32 {
    let result = d.zeros::<u32>(1);
    program.kernel("count_lanes").run(ONE, &args![&result]);
    result.read()[0]
}

fn lane_count(d: &Device) {
    needs_additions();
    assert_eq!(count_lanes(d, &d.program(&LANES)), d.info::<u32>(DeviceInfo::NUM_LANES));
}

fn lane_operations(d: &Device) {
    let program = d.program(&LANES);
    let lanes = u64::from(count_lanes(d, &program));
    for size in [lanes, 3 * lanes, largest_group(d).into()] {
        let expected = (0..size).map(|item| {
            let (lane, first) = (item % lanes, item - item % lanes);
            let those = |which: &dyn Fn(u64) -> bool| {
                (0..lanes).filter(|l| which(first + l)).map(|l| 1 << l).sum()
            };
            [
                lane,
                those(&|other| other % 3 == 0),
                10 * (first + (lane + 1) % lanes),
                first + 7,
                (first..first + lanes).sum(),
                (first..=item).sum(),
                those(&|other| other % 4 == item % 4),
                those(&|_| true),
            ]
        });
        let result = d.zeros::<[u64; 8]>(size as usize);
        program.kernel("lane_operations").run(shape(1, size as u32), &args![&result]);
        assert_same(&result.read(), &Vec::from_iter(expected));
    }
}

fn divergent_lanes(d: &Device) {
    let program = d.program(&LANES);
    let lanes = count_lanes(d, &program);
    let result = d.zeros::<u32>(2 * lanes as usize);
    program.kernel("divergent_lanes").run(shape(1, 2 * lanes), &args![&result]);
    assert_eq!(
        result.read(),
        Vec::from_iter((0..2 * lanes).map(|item| item % 2 * (item - item % lanes + 1)))
    );
}
