//! Freed memory beside streams that the library does not know. `cuMemFree` would wait for them.

use super::graph::{fibonacci, fibonacci_numbers};
use super::interop::Primary;
use super::pool::Freed;
use crate::client::cuda::{Stream, cu};
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    freed_block_is_not_reissued_under_their_work: Alone,
    freed_block_stages_no_copy_under_their_work: Alone,
    idle_memory_goes_back_during_their_capture: Alone,
    waiting_kernel_does_not_stop_calls_while_memory_is_idle: Alone,
    their_stream_may_wait_for_later_work: Alone,
    blocks_are_exact_without_the_pool: Alone,
];

fn freed_block_is_not_reissued_under_their_work(d: &Device) {
    needs_additions();
    let (queue, _primary) = (d.queue(), Primary::enter(d));
    Stream::with_new(|theirs| {
        for kind in d.kinds() {
            for (size, count) in [(256, 200), (3 << 20, 2)] {
                let blocks = || Vec::from_iter((0..count).map(|_| d.alloc::<u8>(kind, size)));
                let doomed = blocks();
                theirs.pause();
                doomed.into_iter().for_each(|block| theirs.fill(&block, 0xee));
                let new = blocks();
                new.iter().for_each(|block| queue.fill(block, &[1]));
                queue.sync();
                theirs.sync();
                new.iter().for_each(|block| assert_same(&block.read(), &vec![1; size]));
            }
        }
    });
}

fn freed_block_stages_no_copy_under_their_work(d: &Device) {
    const SIZE: usize = 256 << 10;
    needs_additions();
    let (queue, buffer, _primary) = (d.queue(), d.alloc(DEVICE, SIZE), Primary::enter(d));
    Stream::with_new(|theirs| {
        let doomed = d.alloc::<u8>(HOST, SIZE);
        theirs.pause();
        theirs.fill(&doomed, 0xee);
        doomed.free();
        let gate = queue.block();
        queue.upload(&buffer, &noise(SIZE));
        theirs.sync();
        gate.open();
        queue.sync();
    });
    assert_same(&buffer.read(), &noise(SIZE));
}

fn idle_memory_goes_back_during_their_capture(d: &Device) {
    needs_additions();
    let (queue, _primary) = (d.queue(), Primary::enter(d));
    Stream::with_new(|theirs| {
        let freed = Freed::after_use(d, &queue);
        queue.sync();
        theirs.capture(|| eventually(|| freed.is_given_back()));
    });
}

/// A `cuMemFree` would wait for the kernel, and would keep this thread from getting to end it.
fn waiting_kernel_does_not_stop_calls_while_memory_is_idle(d: &Device) {
    needs_additions();
    let (queue, word) = (d.queue(), d.zeros::<u32>(1));
    let freed = Freed::after_use(d, &queue);
    queue.sync();
    let busy = d.occupy(&queue);
    for value in 1..=50 {
        pause();
        queue.fill(&word, &[value]);
        drop((queue.event(), d.alloc::<u8>(DEVICE, 4096 * value as usize)));
    }
    drop(busy);
    eventually(|| freed.is_given_back());
    queue.sync();
    assert_eq!(word.read(), [50]);
}

/// Whatever makes the driver wait for that stream keeps the work that it waits for from coming.
fn their_stream_may_wait_for_later_work(d: &Device) {
    const AT_LEAST: u32 = 0;
    needs_additions();
    let (queue, _primary) = (d.queue_with(QueueFlag::BATCH.0), Primary::enter(d));
    let (program, sequence, word) = (d.program(&BASIC), d.zeros(80), d.alloc::<u32>(HOST, 1));
    let graph = queue.record(|| fibonacci(&queue, &program, &sequence, 0..80));
    let (busy, blocks) =
        (d.occupy(&queue), Vec::from_iter((0..10).map(|_| d.alloc::<u8>(DEVICE, 2 << 20))));
    let freed = Freed::after_use(d, &queue);
    word.poke(&[0]);
    drop(blocks);
    Stream::with_new(|theirs| {
        cu!(cuStreamWaitValue32_v2(theirs.0 => usize, word.address() => usize, 1 => u32, AT_LEAST => u32));
        let _busy = busy.end();
        queue.sync();
        let reused = d.alloc::<u8>(DEVICE, 2 << 20);
        queue.replay(&graph);
        fibonacci(&queue, &program, &sequence, 0..80);
        // By then the freed memory is stale.
        thread::sleep(Duration::from_millis(1600));
        queue.fill(&word, &[1]);
        theirs.sync();
        drop(reused);
    });
    eventually(|| freed.is_given_back());
    assert_eq!(sequence.read(), fibonacci_numbers(80));
}

/// So a checker of memory accesses sees a kernel that overruns one.
fn blocks_are_exact_without_the_pool(d: &Device) {
    needs_additions();
    let d = &super::pool::restart_without_the_pool(d);
    let _primary = Primary::enter(d);
    let extent_of = |address: usize| {
        let (mut base, mut size) = (0, 0);
        cu!(cuMemGetAddressRange_v2(&mut base => *mut usize, &mut size => *mut usize, address => usize));
        (address - base, size)
    };
    for size in [1, 1000, (3 << 20) + 1] {
        let (ours, mut theirs) = (d.alloc::<u8>(DEVICE, size), 0);
        cu!(cuMemAlloc_v2(&mut theirs => *mut usize, size => usize));
        assert_eq!(extent_of(ours.address()), extent_of(theirs));
        cu!(cuMemFree_v2(theirs => usize));
    }
}
