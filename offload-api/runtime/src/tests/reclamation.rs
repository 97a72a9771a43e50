//! Freed memory and destroyed programs outlive the work enqueued before, and no more.

use std::thread;

use offload_plugin_sdk::Errc;

use super::fixture::code;
use super::mock::{MEMORY, Model};
use super::{MODELS, TIMELINES, eventually, linger, on};

const SIZE: usize = 4096;

#[test]
fn a_freed_block_waits_for_the_earlier_work_of_every_queue() {
    on([Model::Synchronous, Model::Timeline], |it| {
        let (block, [first, second, later]) = (it.allocate(SIZE), [(); 3].map(|()| it.queue()));
        it.launch_using(&first, 1, block);
        it.callback(&second, 2);
        it.launch_using(&second, 3, block);
        it.free(block);
        it.launch(&later, 4);
        assert_ne!(it.allocate(SIZE), block);
        (1..=2).for_each(|tag| it.driver.finish(tag));
        it.sync(&first).unwrap();
        assert_ne!(it.allocate(SIZE), block);
        it.driver.finish(3);
        it.sync(&second).unwrap();
        eventually(|| it.allocate(SIZE) == block);
    });
}

#[test]
fn a_freed_block_waits_for_a_destroyed_queue() {
    on(MODELS, |it| {
        let (block, queue) = (it.allocate(SIZE), it.queue());
        it.launch_using(&queue, 1, block);
        it.destroy_queue(queue);
        it.free(block);
        assert_ne!(it.allocate(SIZE), block);
    });
}

#[test]
fn a_freed_block_waits_for_another_librarys_work_on_a_shared_queue() {
    on(TIMELINES, |it| {
        let (block, queue) = (it.allocate(SIZE), it.queue());
        it.driver.launch_foreign(it.native_stream(&queue), 1, block).unwrap();
        it.free(block);
        assert_ne!(it.allocate(SIZE), block);
    });
}

#[test]
fn a_freed_block_is_reissued_only_after_another_librarys_own_stream_has_passed() {
    on([Model::Cuda], |it| {
        let (stream, large) = (it.driver.foreign_stream(), 2 << 20);
        let blocks = [SIZE, large].map(|size| it.allocate(size));
        blocks.iter().for_each(|&block| it.driver.launch_foreign(stream, 1, block).unwrap());
        it.free(blocks[0]);
        // A small block is not worth a wait.
        assert_ne!(it.allocate(SIZE), blocks[0]);
        thread::scope(|scope| {
            let free = scope.spawn(|| (it.free(blocks[1]), it.driver.finished()).1);
            eventually(|| free.is_finished() || it.driver.sleepers() > 0);
            it.driver.finish(1);
            assert_eq!(free.join().unwrap(), [1, 1]);
        });
        assert_eq!(it.allocate(large), blocks[1]);
        // That wait has covered the small one too.
        assert_eq!(it.allocate(SIZE), blocks[0]);
    });
}

#[test]
fn a_module_is_unloaded_after_the_earlier_work() {
    on(MODELS, |it| {
        let (program, queue, later) = (it.load(), it.queue(), it.queue());
        it.callback(&queue, 1);
        it.launch_from(&program, &queue, 2, 0).unwrap();
        it.destroy_program(program);
        it.launch(&later, 3);
        it.driver.finish(1);
        it.driver.await_begun(2);
        it.sync(&it.queue()).unwrap();
        assert_eq!(it.driver.modules(), 2);
        it.driver.finish(2);
        it.sync(&queue).unwrap();
        // The sync must not wait for the later kernel, as such an unloading would.
        if it.driver.model == Model::Cuda {
            assert_eq!(it.driver.modules(), 2);
            it.driver.finish(3);
            it.sync(&later).unwrap();
        }
        eventually(|| it.driver.modules() == 1);
    });
}

#[test]
fn exhausted_memory_is_waited_for_if_work_holds_it() {
    on(MODELS, |it| {
        let (block, queue) = (it.allocate(MEMORY / 4 * 3), it.queue());
        assert_eq!(code(it.try_allocate(MEMORY / 2)), Err(Errc::OUT_OF_RESOURCES));
        it.launch_using(&queue, 1, block);
        it.free(block);
        thread::scope(|scope| {
            let allocation = scope.spawn(|| it.allocate(MEMORY / 2));
            linger();
            assert!(!allocation.is_finished());
            it.driver.finish(1);
        });
        assert_eq!(it.driver.allocated_bytes(), MEMORY / 2);
    });
}

#[test]
fn staging_blocks_keep_their_bytes_until_the_copy_has_run() {
    on(MODELS, |it| {
        let (block, queue) = (it.allocate(3 * SIZE), it.queue());
        it.launch(&queue, 1);
        for part in 0..3 {
            // SAFETY: the bytes are not registered.
            unsafe { it.upload(&queue, block + part * SIZE, &vec![part as u8; SIZE]) }.unwrap();
        }
        it.driver.finish(1);
        it.sync(&queue).unwrap();
        assert_eq!(it.read(block, 3 * SIZE), [[0; SIZE], [1; SIZE], [2; SIZE]].concat());
    });
}
