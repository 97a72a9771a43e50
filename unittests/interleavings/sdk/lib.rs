//! Stands in for the plugin SDK, where that would wait or call the system behind shuttle's back.

pub use offload_plugin_sdk::*;

pub mod cores {
    /// The same on every machine, so that a seed means the same schedules.
    pub fn survey() -> usize {
        2
    }

    pub fn unpin_self() {}
}

pub mod spin {
    use offload_shuttle_std::time::{Duration, Instant, advance_to};

    pub use offload_plugin_sdk::spin::BEFORE_SLEEP;

    /// Gives up after two tries. It does not yield, so a thread often goes to sleep while another
    /// is halfway through a change, which takes a descheduled thread on a real machine.
    pub fn poll_for<T>(limit: Duration, mut poll: impl FnMut() -> Option<T>) -> Option<T> {
        poll().or_else(|| {
            advance_to(Instant::now() + limit);
            poll()
        })
    }
}

pub mod signals {
    /// Shuttle's threads share one mask.
    pub fn blocked<T>(start: impl FnOnce() -> T) -> T {
        start()
    }
}
