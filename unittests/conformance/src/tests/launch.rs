//! Launches with a buffer of arguments.

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    on_a_queue,
    without_a_queue,
    no_queue_does_not_wait_for_queues,
    threads_share_a_queue,
    no_arguments,
    padded_arguments,
    scalars_of_each_size,
    struct_by_value,
    wide_arguments,
    widely_aligned_arguments,
    arguments_may_be_misaligned,
    arguments_are_consumed,
    short_arguments_are_refused,
    guarded_tail,
    one_to_three_dimensions,
    dimensions_field_is_ignored,
    most_groups_along_an_axis,
    bad_arguments,
    global_is_no_kernel,
    shapes_are_checked,
    occupancy,
    bad_occupancy_arguments,
];

const COPIES_SURPLUS: &str = "it copies surplus argument bytes past the end of the kernel's block";

fn on_a_queue(d: &Device) {
    let (queue, program, result) = (d.queue(), d.program(&BASIC), d.zeros::<u32>(7 * 64 + 1));
    queue.launch(program.kernel("write_index"), shape(7, 64), &args![&result]);
    queue.sync();
    assert_same(&result.read(), &[indices(7 * 64), vec![0]].concat());
}

fn without_a_queue(d: &Device) {
    let (program, result) = (d.program(&BASIC), d.alloc::<u32>(HOST, 3 * 33));
    program.kernel("write_index").run(shape(3, 33), &args![&result]);
    assert_eq!(result.peek(), indices(3 * 33));
}

fn no_queue_does_not_wait_for_queues(d: &Device) {
    let (queue, program, result) = (d.queue(), d.program(&BASIC), d.zeros::<u32>(1));
    let store = program.kernel("store");
    let gate = queue.block();
    queue.launch(store, ONE, &args![&result, 1u32]);
    store.run(ONE, &args![&result, 2u32]);
    assert_eq!(result.read(), [2]);
    gate.open();
    queue.sync();
    assert_eq!(result.read(), [1]);
}

fn threads_share_a_queue(d: &Device) {
    let (queue, program) = (d.queue(), d.program(&BASIC));
    let kernel = program.kernel("write_index");
    on_threads(20, |_| {
        let result = d.alloc::<u32>(d.managed(), 64);
        for _ in 0..5 {
            queue.fill(&result, &[0]);
            queue.launch(kernel, shape(1, 64), &args![&result]);
            queue.sync();
            assert_eq!(result.peek(), indices(64));
        }
    });
}

fn no_arguments(d: &Device) {
    d.llvm_amdgpu_defect(COPIES_SURPLUS);
    let program = d.program(&BASIC);
    assert_eq!(program.kernel("no_arguments").try_run(shape(2, 8), &[]), Ok(()));
    assert_eq!(program.kernel("no_arguments").try_run(ONE, &[0xaa; 16]), Ok(()));
}

fn padded_arguments(d: &Device) {
    d.llvm_amdgpu_defect(COPIES_SURPLUS);
    let (program, result) = (d.program(&BASIC), d.zeros::<i32>(2));
    // Up to the last parameter's end, as `sizeof` gives it, and far more.
    for size in [18, 24, 5000] {
        let mut arguments = args![-3i8, &result, -(size as i16)];
        arguments.resize(size, 0xaa);
        program.kernel("padded").run(ONE, &arguments);
        assert_eq!(result.read(), [-3, -(size as i32)]);
    }
}

fn scalars_of_each_size(d: &Device) {
    let (program, result) = (d.program(&BASIC), d.zeros::<f64>(6));
    let arguments = args![-100i8, 0.1f64, 60_000u16, 2.5f32, -(1i64 << 40), 200u8, &result];
    program.kernel("scalars").run(ONE, &arguments);
    assert_eq!(result.read(), [-100.0, 0.1, 60_000.0, 2.5, -(2f64.powi(40)), 200.0]);
}

/// A `struct Record` of basic.c.
pub fn record() -> [u64; 3] {
    bytemuck::pod_read_unaligned(&args![2u8, 3.5f64, [-4i16, 5, -6], 0u16])
}

fn struct_by_value(d: &Device) {
    let (program, result) = (d.program(&BASIC), d.zeros::<f64>(7));
    program.kernel("by_value").run(ONE, &args![1u8, record(), 7u8, &result]);
    assert_eq!(result.read(), [1.0, 2.0, 3.5, -4.0, 5.0, -6.0, 7.0]);
}

fn wide_arguments(d: &Device) {
    let (queue, program, result) = (d.queue(), d.program(&WIDE_ARGUMENTS), d.zeros::<u32>(2));
    let mut arguments = args![&result];
    arguments.extend((5..1005).flat_map(u32::to_ne_bytes));
    queue.call(pause);
    queue.launch(program.kernel("table_ends"), ONE, &arguments);
    arguments.fill(0);
    queue.sync();
    assert_eq!(result.read(), [5, 1004]);
}

fn widely_aligned_arguments(d: &Device) {
    needs_additions();
    let (program, result) = (d.program(&WIDE_ARGUMENTS), d.zeros::<u32>(2));
    // A struct of the arguments has `line` at 32 and `last` at 64.
    let mut arguments = args![&result];
    arguments.extend((2..17).flat_map(u32::to_ne_bytes));
    program.kernel("line_ends").run(ONE, &arguments);
    assert_eq!(result.read(), [8, 15 + 16]);
}

fn arguments_may_be_misaligned(d: &Device) {
    let (program, result) = (d.program(&BASIC), d.zeros::<i32>(2));
    // 18 bytes before a page's end, so that reading the tail padding would crash too.
    let mut page_end = Fenced::new(18);
    program.kernel("padded").run(ONE, page_end.hold(&args![1i8, &result, 2i16]));
    assert_eq!(result.read(), [1, 2]);
}

fn arguments_are_consumed(d: &Device) {
    let (queue, program, result) = (d.queue(), d.program(&BASIC), d.zeros::<u32>(50));
    let (store, mut arguments) = (program.kernel("store"), [0; 12]);
    let gate = queue.block();
    for i in 0..50 {
        arguments.copy_from_slice(&args![result.at(i) as usize, i as u32]);
        queue.launch(store, ONE, &arguments);
    }
    arguments.fill(0);
    gate.open();
    queue.sync();
    assert_eq!(result.read(), indices(50));
}

fn short_arguments_are_refused(d: &Device) {
    let (program, result) = (d.program(&BASIC), d.zeros::<i32>(2));
    let (padded, arguments) = (program.kernel("padded"), args![1i8, &result, 2i16]);
    if has_additions() {
        supported(try_info::<usize, _>(padded.handle, SymbolInfo::KERNEL_NUM_PARAMS));
    } else if !d.is_cuda() {
        llvm_defect("it checks arguments only on CUDA");
    }
    padded
        .try_run(ONE, &arguments[..17])
        .fails_with(Errc::INVALID_ARGUMENT)
        .mentions(&["padded", "17", "18"]);
    if !is_llvm() {
        padded.try_run(ONE, &[]).fails_with(Errc::INVALID_ARGUMENT);
    }
    assert_eq!(result.read(), [0, 0]);
}

fn guarded_tail(d: &Device) {
    let program = d.program(&BASIC);
    for (count, group_size) in [(1, 64), (999, 37), (10_001, 256)] {
        let x = d.upload(&Vec::from_iter((0..count).map(|i| i as f32)));
        let y = d.upload(&vec![1.0f32; count as usize + 256]);
        let groups = shape(u32::div_ceil(count, group_size), group_size);
        program.kernel("scale_and_add").run(groups, &args![count, 0.5f32, &x, &y]);
        let expected = (0..count).map(|i| 0.5 * i as f32 + 1.0).chain([1.0; 256]);
        assert_same(&y.read(), &Vec::from_iter(expected));
    }
}

fn check_coordinates(d: &Device, program: &Program, shape: Shape) {
    let (groups, size): ([u32; 3], [u32; 3]) = (shape.num_groups.into(), shape.group_size.into());
    let extent = [0, 1, 2].map(|axis| groups[axis] * size[axis]);
    let expected: Vec<[[u32; 3]; 4]> = (0..extent.iter().product())
        .map(|i: u32| [i % extent[0], i / extent[0] % extent[1], i / extent[0] / extent[1]])
        .map(|at| {
            [[0, 1, 2].map(|a| at[a] % size[a]), [0, 1, 2].map(|a| at[a] / size[a]), size, groups]
        })
        .collect();
    let result = d.zeros(expected.len());
    program.kernel("coordinates").run(shape, &args![&result]);
    assert_same(&result.read(), &expected);
}

fn one_to_three_dimensions(d: &Device) {
    let program = d.program(&BASIC);
    for (groups, size) in [
        ([5, 1, 1], [33, 1, 1]),
        ([3, 2, 1], [4, 9, 1]),
        ([2, 3, 4], [5, 3, 2]),
        ([1, 1, 7], [1, 1, 64]),
        ([1, 50, 1], [1, 1, 1]),
    ] {
        check_coordinates(d, &program, shape_3d(groups, size));
    }
}

fn dimensions_field_is_ignored(d: &Device) {
    let program = d.program(&BASIC);
    for dimensions in [0, 1, 9] {
        check_coordinates(d, &program, Shape { dimensions, ..shape_3d([2, 2, 2], [2, 2, 2]) });
    }
}

/// The most that every device has to allow.
fn most_groups_along_an_axis(d: &Device) {
    let (program, counter) = (d.program(&GROUPS), d.zeros::<u32>(1));
    program.kernel("count").run(shape_3d([1, 65_535, 1], [1; 3]), &args![&counter]);
    assert_eq!(counter.read(), [65_535]);
}

fn bad_arguments(d: &Device) {
    let (queue, program) = (d.queue(), d.program(&BASIC));
    let kernel = program.kernel("no_arguments").handle;
    fails!(
        INVALID_ARGUMENT,
        olLaunchKernel(*queue, null_handle(), null_handle(), null(), 8, null())
    );
    fails!(INVALID_NULL_HANDLE, olLaunchKernel(*queue, null_handle(), kernel, null(), 0, null()));
    fails!(INVALID_NULL_HANDLE, olLaunchKernel(*queue, d.handle, null_handle(), null(), 0, null()));
    fails!(INVALID_NULL_POINTER, olLaunchKernel(*queue, d.handle, kernel, null(), 0, null()));
    if !is_llvm() {
        fails!(UNSUPPORTED, olLaunchKernel(null_handle(), host(), kernel, null(), 0, &ONE));
    }
}

fn global_is_no_kernel(d: &Device) {
    let program = d.program(&GLOBALS);
    let global = program.find("table", GLOBAL).unwrap();
    fails!(SYMBOL_KIND, olLaunchKernel(null_handle(), d.handle, global, null(), 0, &ONE))
        .mentions(&["table"]);
    fails!(SYMBOL_KIND, olCalculateOptimalOccupancy(d.handle, global, 0, unused()));
}

fn shapes_are_checked(d: &Device) {
    llvm_defect("it leaves shapes to the driver, and cuts shared memory to 32 bits");
    let (queue, program, counter) = (d.queue(), d.program(&GROUPS), d.zeros::<u32>(1));
    let refuse = |shape: Shape| {
        let launched = program.kernel("count").launch(*queue, shape, &args![&counter]);
        assert_eq!(launched.code(), Errc::INVALID_SIZE, "{shape:?}");
        launched.unwrap_err()
    };
    let largest: u32 = d.info(DeviceInfo::MAX_WORK_GROUP_SIZE);
    let axes: [u32; 3] = d.info(DeviceInfo::MAX_WORK_GROUP_SIZE_PER_DIMENSION);
    for (axis, most) in axes.into_iter().enumerate() {
        let only = |count| std::array::from_fn(|a| if a == axis { count } else { 1 });
        refuse(shape_3d(only(0), [1; 3]));
        refuse(shape_3d([1; 3], only(0)));
        refuse(shape_3d([1; 3], only(most + 1))).mentions(&[&(most + 1).to_string()]);
        refuse(shape_3d(only(u32::MAX), only(2)));
    }
    refuse(shape_3d([1; 3], [largest / 2 + 1, 2, 1]));
    refuse(shape_3d([1; 3], [1 << 16, 1 << 16, 1]));
    for bytes in [1 << 30, (1 << 32) + 16, usize::MAX] {
        refuse(with_shared(1, 1, bytes)).mentions(&[&bytes.to_string()]);
    }
    queue.sync();
    assert_eq!(counter.read(), [0]);
}

fn occupancy(d: &Device) {
    let (program, counter) = (d.program(&GROUPS), d.zeros::<u32>(1));
    let count = program.kernel("count");
    for shared in [0, 4096] {
        let mut size = 0;
        supported(ol!(olCalculateOptimalOccupancy(d.handle, count.handle, shared, &mut size)));
        counter.write(&[0]);
        count.run(with_shared(1, size as u32, shared), &args![&counter]);
        assert_eq!(counter.read(), [size as u32]);
    }
    if !is_llvm() {
        fails!(
            INVALID_SIZE,
            olCalculateOptimalOccupancy(d.handle, count.handle, 1 << 32, unused())
        );
    }
}

fn bad_occupancy_arguments(d: &Device) {
    let program = d.program(&BASIC);
    let kernel = program.kernel("store").handle;
    fails!(INVALID_NULL_HANDLE, olCalculateOptimalOccupancy(null_handle(), kernel, 0, null_mut()));
    fails!(
        INVALID_NULL_HANDLE,
        olCalculateOptimalOccupancy(d.handle, null_handle(), 0, null_mut())
    );
    fails!(INVALID_NULL_POINTER, olCalculateOptimalOccupancy(d.handle, kernel, 0, null_mut()));
}
