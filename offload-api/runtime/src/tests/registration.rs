//! Registered memory is pinned once, and unpinned once its work has finished.

use std::ops::Range;
use std::thread;

use offload_plugin_sdk::{Address, Errc};

use super::fixture::code;
use super::{MODELS, linger, on};

static BYTES: [u8; 4096] = [7; 4096];

fn span(bytes: &[u8]) -> Range<Address> {
    bytes.as_ptr() as Address..bytes.as_ptr() as Address + bytes.len()
}

#[test]
fn registrations_are_counted_and_share_one_pin() {
    on(MODELS, |it| {
        let inner = &BYTES[100..200];
        for bytes in [&BYTES[..], &BYTES, inner] {
            assert_eq!(it.register(bytes), Ok(span(bytes).start));
        }
        for bytes in [&BYTES[..], inner, &BYTES] {
            assert_eq!(it.driver.pins(), [span(&BYTES)]);
            it.unregister(bytes).unwrap();
        }
        assert_eq!(it.driver.pins(), []);
        assert_eq!(code(it.unregister(&BYTES)), Err(Errc::INVALID_ARGUMENT));
    });
}

#[test]
fn neighbours_are_pinned_apart_and_an_overlap_is_refused() {
    on(MODELS, |it| {
        let (low, high) = BYTES.split_at(1000);
        it.register(low).unwrap();
        assert_eq!(code(it.register(&BYTES[999..])), Err(Errc::INVALID_ARGUMENT));
        it.register(high).unwrap();
        assert_eq!(it.driver.pins(), [span(low), span(high)]);
        it.unregister(low).unwrap();
        assert_eq!(it.driver.pins(), [span(high)]);
    });
}

#[test]
fn only_the_last_unregistration_waits_for_queued_work() {
    on(MODELS, |it| {
        let (block, queue) = (it.allocate(BYTES.len()), it.queue());
        let mapped = it.register(&BYTES).unwrap();
        it.register(&BYTES).unwrap();
        it.callback(&queue, 1);
        // SAFETY: the bytes are static.
        unsafe { it.upload(&queue, block, &BYTES) }.unwrap();
        it.launch_using(&queue, 2, mapped);
        it.unregister(&BYTES).unwrap();
        thread::scope(|scope| {
            let last = scope.spawn(|| it.unregister(&BYTES).unwrap());
            for tag in 1..=2 {
                linger();
                assert_eq!((last.is_finished(), it.driver.pins().len()), (false, 1));
                it.driver.finish(tag);
            }
        });
        assert_eq!(it.driver.pins(), []);
        assert_eq!(it.read(block, BYTES.len()), BYTES);
    });
}
