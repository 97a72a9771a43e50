//! The driver's locks, as far as a client can tell: which calls of other threads stand still while
//! one call waits for work.
//!
//! A call passes its device's barrier before it does anything else. No waiter holds another lock.

use crate::hardware::DEVICES;
use parking_lot::{Condvar, Mutex};

/// What a waiting call holds up.
#[derive(Clone, Copy)]
pub enum Stops {
    /// Calls that make or end an object. A call that waits for its own stream stops these.
    Creating,
    /// Those, and calls that add work. A call that waits for the whole device stops these.
    CreatingAndSubmitting,
}

/// By the starts of their names.
const CREATING: [&str; 8] = [
    "cuEventCreate",
    "cuMemAlloc",
    "cuMemFree",
    "cuMemHostAlloc",
    "cuMemHostRegister",
    "cuModuleLoad",
    "cuStreamCreate",
    "cuStreamDestroy",
];
const SUBMITTING: [&str; 7] = [
    "cuEventRecord",
    "cuGraphLaunch",
    "cuLaunch",
    "cuMemcpy",
    "cuMemset",
    "cuStreamBeginCapture",
    "cuStreamWait",
];

/// For each device, how many calls wait with each of [`Stops`].
static WAITERS: Mutex<[[usize; 2]; DEVICES]> = Mutex::new([[0; 2]; DEVICES]);
static ON_RELEASE: Condvar = Condvar::new();

pub fn while_stopping<T>(device: usize, stops: Stops, wait: impl FnOnce() -> T) -> T {
    WAITERS.lock()[device][stops as usize] += 1;
    let outcome = wait();
    WAITERS.lock()[device][stops as usize] -= 1;
    ON_RELEASE.notify_all();
    outcome
}

/// Blocks for as long as another call stops this one on the current context's device.
pub fn pass(function: &str) {
    if *WAITERS.lock() == [[0; 2]; DEVICES] {
        return;
    }
    let Ok(context) = crate::context::current() else { return };
    let is_among = |starts: &[&str]| starts.iter().any(|start| function.starts_with(start));
    let (creates, submits) = (is_among(&CREATING), is_among(&SUBMITTING));
    ON_RELEASE.wait_while(&mut WAITERS.lock(), |waiters| {
        let [creating, both] = waiters[context.device].map(|count| count > 0);
        (creates && (creating || both)) || (submits && both)
    });
}
