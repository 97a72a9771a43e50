//! Freed memory stays within its budget, and goes back to the driver when it is not needed.

use std::sync::{Barrier, mpsc};
use std::thread;

use super::mock::{MEMORY, Model};
use super::{MODELS, eventually, linger, on};

const BUDGET: usize = MEMORY / 8;
const SIZE: usize = BUDGET / 2;

#[test]
fn a_loop_that_runs_ahead_of_the_device_waits_at_the_budget() {
    on(MODELS, |it| {
        let queue = it.queue();
        thread::scope(|scope| {
            scope.spawn(|| {
                for tag in 1..=8 {
                    linger();
                    it.driver.finish(tag);
                }
            });
            for tag in 1..=8 {
                let block = it.allocate(SIZE);
                assert!(it.driver.allocated_bytes() <= BUDGET + SIZE);
                it.launch_using(&queue, tag, block);
                it.free(block);
            }
        });
    });
}

#[test]
fn a_free_gives_back_what_exceeds_the_budget() {
    on(MODELS, |it| {
        [(); 6].map(|()| it.allocate(SIZE)).into_iter().for_each(|block| it.free(block));
        assert!(it.driver.allocated_bytes() <= BUDGET);
    });
}

#[test]
fn a_blocked_callback_keeps_only_the_memory_that_its_queue_may_name() {
    on(MODELS, |it| {
        let (blocked, queue, early) = (it.queue(), it.queue(), it.allocate(SIZE));
        it.callback(&blocked, 1);
        it.launch_using(&blocked, 2, early);
        it.free(early);
        it.driver.finish(3);
        for _ in 0..2 * MEMORY / SIZE {
            let block = it.allocate(SIZE);
            assert_ne!(block, early);
            it.launch_using(&queue, 3, block);
            it.free(block);
        }
        it.driver.finish_all();
        it.sync(&blocked).unwrap();
    });
}

#[test]
fn work_that_joins_a_blocked_queue_keeps_its_memory_too() {
    on(MODELS, |it| {
        let blocked = it.queue();
        it.callback(&blocked, 1);
        (0..4).for_each(|_| it.free(it.allocate(SIZE)));
        let late = it.allocate(SIZE);
        it.launch_using(&blocked, 2, late);
        it.free(late);
        assert_ne!(it.allocate(SIZE), late);
        it.trim();
        it.driver.finish_all();
        it.sync(&blocked).unwrap();
    });
}

#[test]
fn trimming_waits_for_the_device_and_gives_back_all_but_live_memory() {
    on(MODELS, |it| {
        let (queue, [pooled, held, _live]) = (it.queue(), [(); 3].map(|()| it.allocate(4096)));
        it.free(pooled);
        it.launch_using(&queue, 1, held);
        it.free(held);
        thread::scope(|scope| {
            scope.spawn(|| it.trim());
            linger();
            it.driver.finish(1);
        });
        assert_eq!(it.driver.allocated_bytes(), 4096);
    });
}

#[test]
fn a_thread_gets_its_own_small_block_back_until_another_trims() {
    on([Model::Synchronous, Model::Timeline], |it| {
        let (block, freed) = (it.allocate(4096), Barrier::new(2));
        thread::scope(|scope| {
            scope.spawn(|| {
                it.free(block);
                assert_eq!(it.allocate(4000), block);
                it.free(block);
                (0..2).for_each(|_| _ = freed.wait());
            });
            freed.wait();
            it.trim();
            let left = it.driver.allocated_bytes();
            freed.wait();
            assert_eq!(left, 0);
        });
    });
}

#[test]
fn a_thread_that_only_frees_keeps_little_from_one_that_only_allocates() {
    on([Model::Synchronous, Model::Timeline], |it| {
        let (sender, blocks) = mpsc::sync_channel(0);
        thread::scope(|scope| {
            scope.spawn(|| blocks.into_iter().for_each(|block| it.free(block)));
            (0..200).for_each(move |_| sender.send(it.allocate(BUDGET / 1024)).unwrap());
        });
        assert!(it.driver.allocated_bytes() <= BUDGET / 64);
    });
}

#[test]
fn unused_memory_goes_back_without_a_call() {
    // Each takes a second, so they run side by side.
    thread::scope(|scope| {
        for model in MODELS {
            scope.spawn(move || {
                on([model], |it| {
                    let (queue, block) = (it.queue(), it.allocate(BUDGET));
                    it.launch_using(&queue, 1, block);
                    it.free(block);
                    it.driver.finish(1);
                    eventually(|| it.driver.allocated_bytes() == 0);
                });
            });
        }
    });
}
