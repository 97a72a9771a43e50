//! What is freed, destroyed or unregistered outlives the work enqueued before.

use std::thread;
use std::time::Duration;

use offload_plugin_sdk::Errc;
use offload_test_support::{Outcome, Trial, trials};

use crate::fixture::code;
use crate::mock::MEMORY;
use crate::queues::finish_backwards;
use crate::{MODELS, Model, TIMELINES, on};

pub fn all() -> Vec<Trial> {
    trials![
        a_freed_block_is_reused_only_after_earlier_work,
        a_large_block_is_reused_only_after_another_librarys_work,
        giving_memory_back_never_holds_up_a_kernel_that_waits_for_the_host,
        unused_memory_is_given_back_without_a_call,
        a_blocked_callback_stops_no_allocation_and_loses_no_block,
        memory_that_another_thread_is_giving_back_is_not_exhausted,
        a_block_that_is_freed_twice_at_once_has_one_next_owner,
        a_query_sees_one_allocation_whole_or_none,
        a_module_outlives_its_launches,
        a_copy_that_races_with_a_free_is_refused_or_outlived,
        a_copy_that_races_with_an_unregistration_is_consumed_or_awaited,
        a_slow_unregistration_spares_a_later_pin_of_its_range,
    ]
}

const SIZE: usize = 256;
/// Three quarters of the budget for freed memory.
const LARGE: usize = MEMORY / 32 * 3;

fn a_freed_block_is_reused_only_after_earlier_work() -> Outcome {
    on(MODELS, 450, |it| {
        let use_and_free = |tag| {
            let (block, queue) = (it.allocate(SIZE), it.queue());
            it.launch_using(&queue, tag, block);
            it.destroy_queue(queue);
            it.free(block);
            let next = it.allocate(SIZE);
            assert!(next != block || it.driver.finished().contains(&tag));
        };
        thread::scope(|scope| {
            scope.spawn(|| finish_backwards(it, 2));
            scope.spawn(|| use_and_free(1));
            use_and_free(2);
        });
    })
}

/// The fixture checks each block that it is given.
fn a_large_block_is_reused_only_after_another_librarys_work() -> Outcome {
    on([Model::Cuda], 300, |it| {
        let use_and_free = |tag| {
            let block = it.allocate(LARGE);
            it.driver.launch_foreign(it.driver.foreign_stream(), tag, block).unwrap();
            it.free(block);
            it.allocate(LARGE);
        };
        thread::scope(|scope| {
            scope.spawn(|| finish_backwards(it, 2));
            scope.spawn(|| use_and_free(1));
            use_and_free(2);
        });
    })
}

/// The first kernel ends only after the second launch has returned, which a free inside the driver
/// would hold up.
fn giving_memory_back_never_holds_up_a_kernel_that_waits_for_the_host() -> Outcome {
    on([Model::Cuda], 300, |it| {
        let (queue, blocks) = (it.queue(), [(); 2].map(|()| it.allocate(LARGE)));
        thread::scope(|scope| {
            scope.spawn(|| blocks.map(|block| it.free(block)));
            it.launch(&queue, 1);
            thread::sleep(Duration::from_millis(1500));
            it.launch(&queue, 2);
            finish_backwards(it, 2);
        });
    })
}

fn unused_memory_is_given_back_without_a_call() -> Outcome {
    on(MODELS, 180, |it| {
        let (queue, blocks) = (it.queue(), [(); 2].map(|()| it.allocate(LARGE)));
        it.free(blocks[0]);
        // About then the first block is given back, and nothing is left to look after.
        thread::sleep(Duration::from_secs(1));
        it.launch_using(&queue, 1, blocks[1]);
        it.free(blocks[1]);
        it.driver.finish(1);
        while it.driver.allocated_bytes() > 0 {
            thread::sleep(Duration::from_millis(500));
        }
    })
}

fn a_blocked_callback_stops_no_allocation_and_loses_no_block() -> Outcome {
    on(MODELS, 90, |it| {
        let (queue, early) = (it.queue(), it.allocate(LARGE));
        it.callback(&queue, 1);
        it.launch_using(&queue, 2, early);
        it.free(early);
        let churn = || {
            for _ in 0..3 {
                let block = it.allocate(LARGE);
                assert_ne!(block, early);
                it.free(block);
            }
        };
        thread::scope(|scope| {
            scope.spawn(churn);
            churn();
        });
    })
}

/// The other thread takes the block out of its batch, and then out of the pool.
fn memory_that_another_thread_is_giving_back_is_not_exhausted() -> Outcome {
    on(MODELS, 450, |it| {
        let (queue, block) = (it.queue(), it.allocate(MEMORY / 4 * 3));
        it.launch_using(&queue, 1, block);
        it.free(block);
        it.driver.finish(1);
        thread::scope(|scope| {
            scope.spawn(|| it.sync(&queue).unwrap());
            it.allocate(MEMORY / 2);
        });
    })
}

fn a_block_that_is_freed_twice_at_once_has_one_next_owner() -> Outcome {
    on(MODELS, 300, |it| {
        let block = it.allocate(SIZE);
        let free = || it.runtime.memory.free(block).is_ok();
        let frees = thread::scope(|scope| {
            scope.spawn(|| it.trim());
            [scope.spawn(free), scope.spawn(free)].map(|thread| thread.join().unwrap())
        });
        assert_ne!(frees[0], frees[1]);
        assert_ne!(it.allocate(SIZE), it.allocate(SIZE));
    })
}

/// Meanwhile the block goes back to the driver, and its record to a larger one.
fn a_query_sees_one_allocation_whole_or_none() -> Outcome {
    on([Model::Synchronous], 300, |it| {
        let (block, kept) = (it.allocate(SIZE), it.allocate(SIZE));
        let find = |address| it.runtime.devices.map.allocation_at(address);
        thread::scope(|scope| {
            scope.spawn(|| {
                for _ in 0..2 {
                    let found = find(block + 1).map(|it| (it.range.len(), it.site.capacity));
                    assert!(found.is_none_or(|(size, capacity)| size == capacity));
                    assert_eq!(find(kept + 1).unwrap().range, kept..kept + SIZE);
                }
            });
            it.free(block);
            it.trim();
            it.allocate(2 * SIZE);
        });
    })
}

/// The mock itself complains of an unloading that comes too early.
fn a_module_outlives_its_launches() -> Outcome {
    on(MODELS, 450, |it| {
        let (program, queue) = (it.load(), it.queue());
        thread::scope(|scope| {
            scope.spawn(|| finish_backwards(it, 2));
            scope.spawn(|| it.free(it.allocate(SIZE)));
            it.callback(&queue, 1);
            it.launch_from(&program, &queue, 2, 0).unwrap();
            it.destroy_program(program);
        });
        it.sync(&queue).unwrap();
        assert_eq!(it.driver.finished(), [1, 2]);
    })
}

fn a_copy_that_races_with_a_free_is_refused_or_outlived() -> Outcome {
    on(MODELS, 450, |it| {
        let (block, queue) = (it.allocate(SIZE), it.queue());
        it.launch(&queue, 1);
        thread::scope(|scope| {
            // SAFETY: the bytes are not registered.
            let copy = scope.spawn(|| code(unsafe { it.upload(&queue, block, &[1; SIZE]) }));
            scope.spawn(|| it.driver.finish(1));
            it.free(block);
            assert!(matches!(copy.join().unwrap(), Ok(()) | Err(Errc::INVALID_ARGUMENT)));
        });
    })
}

fn a_copy_that_races_with_an_unregistration_is_consumed_or_awaited() -> Outcome {
    on(MODELS, 450, |it| {
        let (block, queue, mut bytes) = (it.allocate(SIZE), it.queue(), vec![1; SIZE]);
        it.register(&bytes).unwrap();
        it.launch(&queue, 1);
        thread::scope(|scope| {
            scope.spawn(|| it.driver.finish(1));
            thread::scope(|scope| {
                // SAFETY: the bytes outlive their registration.
                scope.spawn(|| unsafe { it.upload(&queue, block, &bytes) }.unwrap());
                it.unregister(&bytes).unwrap();
            });
            bytes.fill(2);
        });
        it.sync(&queue).unwrap();
        assert_eq!(it.read(block, SIZE), [1; SIZE]);
    })
}

/// The mock objects if a range is unpinned under unfinished work.
fn a_slow_unregistration_spares_a_later_pin_of_its_range() -> Outcome {
    on(TIMELINES, 900, |it| {
        let (block, queue, bytes) = (it.allocate(SIZE), it.queue(), vec![1; SIZE]);
        // SAFETY: the bytes outlive their registrations.
        let upload = || unsafe { it.upload(&queue, block, &bytes) }.unwrap();
        it.register(&bytes).unwrap();
        upload();
        thread::scope(|scope| {
            scope.spawn(|| it.unregister(&bytes).unwrap());
            it.register(&bytes).unwrap();
            it.unregister(&bytes).unwrap();
            // This may be a new pin, which is then used as often as the first.
            it.register(&bytes).unwrap();
            it.launch(&queue, 1);
            upload();
            scope.spawn(|| {
                thread::sleep(Duration::from_millis(1));
                it.driver.finish(1);
            });
            it.unregister(&bytes).unwrap();
        });
        it.sync(&queue).unwrap();
        assert_eq!((it.driver.pins(), it.read(block, SIZE)), (vec![], bytes));
    })
}
