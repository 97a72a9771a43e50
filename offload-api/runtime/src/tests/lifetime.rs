//! A runtime is a value: several live side by side, and dropping one releases all that it has.

use std::thread;

use offload_plugin_sdk::Errc;

use super::fixture::{Fixture, code};
use super::mock::Model;
use super::{MODELS, linger, on, watched};

static BYTES: [u8; 64] = [0; 64];

/// Leaves something of each kind to the runtime, behind the unfinished tags 1 to 3.
fn leave_a_mess(it: &Fixture) {
    let (queue, program) = (it.queue(), it.load());
    let [pooled, retired, _live] = [1 << 10, 2 << 10, 3 << 10].map(|size| it.allocate(size));
    it.free(pooled);
    let mapped = it.register(&BYTES).unwrap();
    it.launch_from(&program, &queue, 1, retired).unwrap();
    it.callback(&queue, 2);
    it.event(&queue);
    it.launch_using(&queue, 3, mapped);
    it.free(retired);
    it.destroy_program(program);
    it.destroy_queue(queue);
}

#[test]
fn dropping_a_runtime_waits_for_its_work_and_releases_everything() {
    for model in MODELS {
        watched(model, || {
            let it = Fixture::new(model);
            let driver = it.driver.clone();
            leave_a_mess(&it);
            thread::scope(|scope| {
                let dropping = scope.spawn(|| it.end_when_finished());
                for tag in 1..=3 {
                    linger();
                    assert!(!dropping.is_finished());
                    driver.finish(tag);
                }
            });
            assert_eq!(driver.finished(), [1, 2, 3]);
            assert_eq!((driver.allocated_bytes(), driver.modules(), driver.pins()), (0, 0, vec![]));
        });
    }
}

#[test]
fn a_lost_device_gets_everything_back_too() {
    for model in MODELS {
        watched(model, || {
            let it = Fixture::new(model);
            let driver = it.driver.clone();
            leave_a_mess(&it);
            driver.lose_device();
            it.end_when_finished();
            assert!(driver.finished().is_empty());
            assert_eq!((driver.allocated_bytes(), driver.modules(), driver.pins()), (0, 0, vec![]));
        });
    }
}

#[test]
fn runtimes_share_no_work_memory_or_handles() {
    on(MODELS, |busy| {
        leave_a_mess(busy);
        let other = Fixture::new(Model::Timeline);
        let block = other.allocate(8);
        assert_eq!(code(busy.runtime.memory.free(block)).err(), Some(Errc::INVALID_ARGUMENT));
        let device = busy.runtime.devices.get(other.device.handle);
        assert_eq!(code(device).err(), Some(Errc::INVALID_DEVICE));
        // None of these waits for the busy runtime.
        other.free(block);
        assert_eq!(other.allocate(8), block);
        other.register(&BYTES).unwrap();
        other.unregister(&BYTES).unwrap();
        drop(other);
        assert_eq!((busy.driver.finished().len(), busy.driver.pins().len()), (0, 1));
    });
}
