//! Two devices at once, of one kind or of two.

use super::event::check_wait;
use super::register::assert_pinned;
use super::timing::elapsed;
use super::{copy, pitched};
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Pair:
    allocations_know_their_device,
    kernels_reach_an_accessible_peer,
    copy_without_a_queue,
    copy_on_the_queue_of_the_destination,
    copy_on_the_queue_of_the_source,
    copy_rectangles,
    large_copy_keeps_queue_order,
    wait_for_a_host_function,
    wait_for_a_kernel,
    hand_work_back_and_forth,
    look_up_after_using_the_other_device,
    queue_of_the_other_device_is_refused,
    objects_of_the_other_device_are_refused,
    graphs_belong_to_one_device,
    graph_copies_to_and_from_the_other_device,
    range_is_pinned_on_both,
    range_that_overlaps_the_other_device_s_is_filled,
    freed_memory_outlives_the_other_device_s_work,
    range_of_the_other_device_keeps_queue_order,
];

const NO_PEER_CHECK: &str = "it assumes that GPUs reach each other's memory";

const UNCHECKED: &str = "it does not check whose objects it is given";

fn allocations_know_their_device(a: &Device, b: &Device) {
    for kind in if b.managed() == MANAGED { a.kinds() } else { b.kinds() } {
        for (buffer, owner) in [a, b].map(|d| (d.alloc::<u8>(kind, 100), d.handle)) {
            assert_eq!(info::<DeviceHandle, _>(buffer.at(0).cast_const(), MemInfo::DEVICE), owner);
        }
    }
}

fn kernels_reach_an_accessible_peer(a: &Device, b: &Device) {
    needs_additions();
    let can_access = super::hardware::can_access(a.handle, b.handle);
    assert!(!can_access || a.backend == b.backend);
    if !can_access {
        skip("the first device cannot reach the second");
    }
    let theirs = b.zeros::<u32>(1);
    a.program(&BASIC).kernel("store").run(ONE, &args![&theirs, 7u32]);
    assert_eq!(theirs.read(), [7]);
}

fn copy_without_a_queue(a: &Device, b: &Device) {
    a.llvm_amdgpu_defect(NO_PEER_CHECK);
    copy::check_every_direction(None, a, b);
}

fn copy_on_the_queue_of_the_destination(a: &Device, b: &Device) {
    llvm_defect("a copy between devices fails on the destination's queue");
    copy::check_every_direction(Some(&a.queue()), a, b);
}

fn copy_on_the_queue_of_the_source(a: &Device, b: &Device) {
    a.llvm_amdgpu_defect(NO_PEER_CHECK);
    copy::check_every_direction(Some(&b.queue()), a, b);
}

fn copy_rectangles(a: &Device, b: &Device) {
    needs_additions();
    for queue in [None, Some(a.queue()), Some(b.queue())] {
        pitched::check_every_direction(queue.as_ref(), a, b);
    }
}

fn large_copy_keeps_queue_order(a: &Device, b: &Device) {
    a.llvm_amdgpu_defect(NO_PEER_CHECK);
    const SIZE: usize = (21 << 20) + 5;
    let (queue, data) = (a.queue(), noise(SIZE));
    let (original, here, there) = (a.upload(&data), a.zeros::<u8>(SIZE), b.zeros::<u8>(SIZE));
    let gate = queue.block();
    queue.copy(&here, &original);
    queue.copy(&there, &here);
    queue.fill(&here, &[0]);
    gate.open();
    queue.sync();
    assert_same(&there.read(), &data);
}

fn wait_for_a_host_function(a: &Device, b: &Device) {
    check_wait(a, b, Queue::block);
}

fn wait_for_a_kernel(a: &Device, b: &Device) {
    a.llvm_amdgpu_defect("waiting for another device's kernel crashes it");
    check_wait(a, b, |queue| b.occupy(queue));
}

fn hand_work_back_and_forth(a: &Device, b: &Device) {
    llvm_defect("it looks symbols up in whichever context is current");
    let sides = [a, b].map(|d| (d.queue(), d.program(&GROUPS), d.zeros::<u32>(1)));
    for turn in 0..20 {
        let ((queue, program, counter), (next, _, theirs)) =
            (&sides[turn % 2], &sides[1 - turn % 2]);
        queue.launch(program.kernel("count"), shape(1, 3), &args![counter]);
        queue.copy(theirs, counter);
        next.wait(&[&queue.event()]);
    }
    sides[0].0.sync();
    assert_eq!(sides[0].2.read(), [60]);
}

fn look_up_after_using_the_other_device(a: &Device, b: &Device) {
    llvm_defect("it looks symbols up in whichever context is current");
    let (here, there) = (a.program(&GLOBALS), b.program(&GLOBALS));
    let look_up = || {
        there.kernel("write_table").run(shape(1, 64), &[]);
        let kernel = here.kernel("write_table").handle;
        there.global::<u32>("table").read();
        (kernel, here.find("table", GLOBAL).unwrap())
    };
    let first = on_threads(1, |_| look_up())[0];
    assert_eq!(look_up(), first);
    assert_eq!(here.global::<u32>("table").read(), [0; 64]);
    assert_eq!(there.global::<u32>("table").read()[63], 126);
}

fn queue_of_the_other_device_is_refused(a: &Device, b: &Device) {
    // In this order, since LLVM's library uses a program in whichever context is current.
    let (queue, program) = (b.queue(), a.program(&BASIC));
    program.kernel("no_arguments").launch(*queue, ONE, &[]).fails_with(Errc::INVALID_DEVICE);
}

fn objects_of_the_other_device_are_refused(a: &Device, b: &Device) {
    llvm_defect(UNCHECKED);
    let (program, buffer, queue) = (a.program(&BASIC), a.upload(&[1u8; 8]), b.queue());
    let (kernel, plain) = (program.kernel("no_arguments").handle, source(&[2u8; 8]));
    fails!(INVALID_DEVICE, olLaunchKernel(*queue, b.handle, kernel, null(), 0, &ONE));
    fails!(INVALID_DEVICE, olLaunchKernel(null_handle(), b.handle, kernel, null(), 0, &ONE));
    fails!(INVALID_DEVICE, olCalculateOptimalOccupancy(b.handle, kernel, 0, unused()));
    fails!(INVALID_DEVICE, olMemcpy(*queue, buffer.at(0), a.handle, plain, host(), 8));
    fails!(INVALID_DEVICE, olMemFill(*queue, buffer.at(0), 8, plain, 8));
    fails!(INVALID_ARGUMENT, olMemcpy(*queue, buffer.at(0), b.handle, plain, host(), 8));
    if has_additions() {
        elapsed(&a.queue().timed_event(), &queue.timed_event()).fails_with(Errc::INVALID_DEVICE);
    }
    queue.sync();
    assert_eq!(buffer.read(), [1; 8]);
}

fn range_is_pinned_on_both(a: &Device, b: &Device) {
    llvm_defect("it pins nothing on CUDA");
    let mut bytes = vec![0; 10_000];
    let first = a.register(&mut bytes[..6000]);
    fails!(INVALID_ARGUMENT, olMemUnregister(b.handle, target(&mut bytes)));
    // Ranges of two devices may overlap.
    let _second = b.register(&mut bytes[3000..]);
    assert_pinned(a, &mut bytes[..6000]);
    assert_pinned(b, &mut bytes[3000..]);
    drop(first);
    assert_pinned(b, &mut bytes[3000..]);
}

fn range_that_overlaps_the_other_device_s_is_filled(a: &Device, b: &Device) {
    llvm_defect("it pins nothing on CUDA");
    let (queue, mut bytes) = (b.queue(), vec![0u8; 10_000]);
    let _pins = (a.register(&mut bytes[..6001]), b.register(&mut bytes[3000..9000]));
    let (start, pattern) = (target(&mut bytes[3000..]), source(&[1u8, 2, 3]));
    fails!(INVALID_SIZE, olMemFill(*queue, start, 3, pattern, 6003));
    ok!(olMemFill(*queue, start, 3, pattern, 6000));
    queue.sync();
    assert_same(&bytes, &[vec![0; 3000], [1, 2, 3].repeat(2000), vec![0; 1000]].concat());
}

fn freed_memory_outlives_the_other_device_s_work(a: &Device, b: &Device) {
    llvm_defect("it reissues freed blocks with no regard for queued work");
    let (queue, doomed, copy) = (b.queue(), a.upload(&noise(100)), b.zeros::<u8>(100));
    let gate = queue.block();
    queue.copy(&copy, &doomed);
    doomed.free();
    let _others = [(); 3].map(|()| a.zeros::<u8>(100));
    gate.open();
    queue.sync();
    assert_eq!(copy.read(), noise(100));
}

fn range_of_the_other_device_keeps_queue_order(a: &Device, b: &Device) {
    llvm_defect("it pins nothing on CUDA");
    let (first, second, mut bytes) = (a.queue(), b.queue(), vec![1u8; 5000]);
    let (start, end) = (a.upload(&[7u8; 5000]), b.zeros::<u8>(5000));
    let (gate, pin) = (first.block(), a.register(&mut bytes));
    let between = Memory::<u8>::new(host(), bytes.as_mut_ptr() as usize, bytes.len());
    first.copy(&between, &start);
    second.wait(&[&first.event()]);
    second.call(pause);
    second.copy(&end, &between);
    gate.open();
    // The unregistration has to wait for both queues.
    drop(pin);
    bytes.fill(2);
    second.sync();
    assert_eq!(end.read(), [7; 5000]);
}

fn graphs_belong_to_one_device(a: &Device, b: &Device) {
    needs_additions();
    let (own, other) = (a.queue(), b.queue());
    let graph = own.record(|| {
        let event = own.event();
        fails!(UNSUPPORTED, olWaitEvents(*other, &mut { *event }, 1)).mentions(&["cannot join"]);
    });
    fails!(INVALID_DEVICE, olLaunchGraph(*other, *graph));
    graph.try_update(&other.record(|| ())).fails_with(Errc::INVALID_DEVICE);
}

fn graph_copies_to_and_from_the_other_device(a: &Device, b: &Device) {
    needs_additions();
    let (queue, own, [from, to]) =
        (a.queue(), a.zeros(5000), [(); 2].map(|()| b.zeros::<u8>(5000)));
    let graph = queue.record(|| {
        queue.copy(&own, &from);
        queue.copy(&to, &own);
    });
    for round in 0..2 {
        let bytes = &noise(5000 + round)[..5000];
        from.write(bytes);
        queue.replay(&graph);
        queue.sync();
        assert_eq!(to.read(), bytes);
    }
}
