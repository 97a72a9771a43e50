//! Waiting for a state that wakes nobody.

use std::time::{Duration, Instant};

use offload_plugin_sdk::spin;

pub const FOREVER: Duration = Duration::MAX;
const LONGEST_NAP: Duration = Duration::from_millis(10);

/// Polls until `poll` has a value or `limit` has passed. It spins briefly, and then naps for an
/// eighth of the time so far.
pub fn wait_for<T>(limit: Duration, mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    let (mut found, start) = (poll(), Instant::now());
    while found.is_none() && start.elapsed() < limit {
        if start.elapsed() > spin::BEFORE_SLEEP {
            std::thread::sleep(LONGEST_NAP.min(start.elapsed() / 8));
        }
        std::thread::yield_now();
        found = poll();
    }
    found
}

pub fn wait_until(mut is_done: impl FnMut() -> bool) {
    if !is_done() {
        wait_for(FOREVER, || is_done().then_some(()));
    }
}
