//! Memory that is allocated and freed in a queue's order.

use std::collections::BTreeSet;

use super::graph::add;
use super::pool::{BLOCKS_PER_BUDGET, Freed, share_of_the_budget};
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    loop_behind_blocked_work_reuses_one_block,
    recorded_loop_reuses_one_block,
    varying_sizes_need_few_blocks,
    blocks_that_their_queue_leaves_serve_others: Alone,
    others_get_a_block_only_after_its_work,
    any_allocation_is_freed_either_way,
    bad_calls,
    blocks_go_back_on_trim_and_when_idle: Alone,
];

fn loop_behind_blocked_work_reuses_one_block(d: &Device) {
    let (queue, program, sum) = (d.queue(), d.program(&BASIC), d.zeros::<f32>(1));
    for kind in d.kinds() {
        let gate = queue.block();
        let round = |value: u32| {
            let scratch = queue.alloc::<f32>(kind, 1 << 18);
            queue.fill(&scratch.slice(0, 1), &[value as f32]);
            add(&queue, &program, 1., &scratch, &sum);
            queue.free(scratch)
        };
        assert_eq!(BTreeSet::from_iter((1..=100).map(round)).len(), 1);
        gate.open();
    }
    queue.sync();
    assert_eq!(sum.read(), [3. * 5050.]);
}

fn recorded_loop_reuses_one_block(d: &Device) {
    let (queue, program, sum) = (d.queue(), d.program(&BASIC), d.zeros::<f32>(1));
    let (input, mut addresses) = (d.upload(&[0.5f32]), BTreeSet::new());
    let graph = queue.record(|| {
        // Every launch reads this one, so it must not become scratch memory.
        add(&queue, &program, 1., &input, &sum);
        queue.free(input);
        for value in 1..=20 {
            let scratch = queue.alloc::<f32>(DEVICE, 1);
            queue.fill(&scratch, &[value as f32]);
            add(&queue, &program, 1., &scratch, &sum);
            let address = queue.free(scratch);
            fails!(INVALID_ARGUMENT, olMemFreeAsync(*queue, address as *mut c_void));
            addresses.insert(address);
        }
    });
    assert_eq!(addresses.len(), 1);
    addresses.iter().for_each(|&it| _ = fails!(INVALID_ARGUMENT, olMemFree(it as *mut c_void)));
    (0..2).for_each(|_| queue.replay(&graph));
    queue.sync();
    assert_eq!(sum.read(), [2. * 210.5]);
}

fn blocks_that_their_queue_leaves_serve_others(d: &Device) {
    let (queue, allocate) = (d.queue(), share_of_the_budget(d));
    let round = |_| {
        let block = allocate();
        queue.fill(&block.slice(0, 1), &[1]);
        let address = queue.free(block);
        queue.sync();
        address
    };
    let blocks = BTreeSet::from_iter((0..4 * BLOCKS_PER_BUDGET).map(round)).len();
    assert!(blocks <= 3 * BLOCKS_PER_BUDGET, "{blocks} blocks were used");
}

fn varying_sizes_need_few_blocks(d: &Device) {
    let queue = d.queue();
    let _gate = queue.block();
    let round = |size: usize| {
        let block = queue.alloc::<u8>(DEVICE, size);
        assert_eq!(info::<usize, _>(block.at(0).cast_const(), MemInfo::SIZE), size);
        queue.fill(&block.slice(size - 1, 1), &[1]);
        queue.free(block)
    };
    let sizes = (0..500).map(|round| 100_000 + round * 7919 % 700_000);
    assert!(BTreeSet::from_iter(sizes.map(round)).len() < 50);
}

fn others_get_a_block_only_after_its_work(d: &Device) {
    let (queue, other) = (d.queue(), d.queue());
    let (gate, doomed) = (queue.block(), queue.alloc::<u32>(DEVICE, 64));
    queue.fill(&doomed, &[7]);
    queue.free(doomed);
    // An ordinary free of the reused block waits for the work of its earlier life too.
    drop(queue.alloc::<u32>(DEVICE, 64));
    let theirs = [other.alloc::<u32>(DEVICE, 64), d.alloc(DEVICE, 64)];
    theirs.iter().for_each(|block| other.fill(block, &[1]));
    other.sync();
    gate.open();
    queue.sync();
    assert!(theirs.iter().all(|block| block.read() == [1; 64]));
}

fn any_allocation_is_freed_either_way(d: &Device) {
    let (queue, other) = (d.queue(), d.queue());
    for buffer in [d.alloc::<u8>(HOST, 100), other.alloc(DEVICE, 100)] {
        let address = queue.free(buffer) as *mut c_void;
        fails!(INVALID_ARGUMENT, olMemFreeAsync(*queue, address));
    }
    let reused = queue.alloc::<u8>(HOST, 100);
    assert_eq!(info::<AllocType, _>(reused.at(0).cast_const(), MemInfo::TYPE), HOST);
}

fn bad_calls(d: &Device) {
    let (queue, buffer, mut address) = (d.queue(), d.zeros::<u8>(8), null_mut());
    fails!(INVALID_SIZE, olMemAllocAsync(*queue, DEVICE, 0, &mut address));
    fails!(OUT_OF_RESOURCES, olMemAllocAsync(*queue, DEVICE, usize::MAX, &mut address));
    fails!(INVALID_ENUMERATION, olMemAllocAsync(*queue, AllocType(77), 8, &mut address));
    fails!(INVALID_ARGUMENT, olMemFreeAsync(*queue, buffer.at(1))).mentions(&["not its start"]);
    fails!(INVALID_QUEUE, olMemFreeAsync(d.queue().destroy(), buffer.at(0)));
    assert_eq!(buffer.read(), [0; 8]);
}

fn blocks_go_back_on_trim_and_when_idle(d: &Device) {
    let queue = d.queue();
    let free = || Freed::by(d, &queue, |block| _ = queue.free(block));
    // NVIDIA's plugin has a stock of waits, which must not run out.
    for _ in 0..if d.is_cuda() { 4 } else { 1 } {
        let freed = free();
        eventually(|| freed.is_given_back());
    }
    let freed = free();
    d.trim();
    assert!(freed.is_given_back());
}
