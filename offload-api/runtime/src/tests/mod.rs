//! The runtime over a mock plugin, whose work finishes when a test says so.
//!
//! `unittests/interleavings` compiles the mock and the fixture too, over its own threads and locks.

mod budget;
mod fixture;
mod lifetime;
mod mock;
mod queues;
mod reclamation;
mod registration;
mod self_check;

use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use fixture::Fixture;
use mock::Model;

const TIMELINES: [Model; 2] = [Model::Timeline, Model::Cuda];
const MODELS: [Model; 3] = [Model::Synchronous, Model::Timeline, Model::Cuda];

const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Runs `test` on a new runtime for each model.
fn on<const N: usize>(models: [Model; N], test: impl Fn(&Fixture)) {
    for model in models {
        watched(model, || test(&Fixture::new(model)));
    }
}

/// A call that waits where it must not hangs its test. That ends the process, with the test's name.
fn watched(model: Model, test: impl FnOnce()) {
    println!("on {model:?}");
    let (_running, ended) = mpsc::channel::<()>();
    let name = thread::current().name().unwrap_or_default().to_owned();
    thread::spawn(move || {
        if ended.recv_timeout(TIME_LIMIT) == Err(RecvTimeoutError::Timeout) {
            // Past the harness, which would keep the text to itself.
            let _ = writeln!(std::io::stderr(), "{name} hangs on {model:?}");
            std::process::abort();
        }
    });
    test();
}

/// Gives other threads time to do what they must not, or to fall asleep. No test needs it to pass.
fn linger() {
    thread::sleep(Duration::from_millis(20));
}

/// Waits for what another thread is bound to bring about.
fn eventually(mut is_met: impl FnMut() -> bool) {
    while !is_met() {
        thread::sleep(Duration::from_millis(1));
    }
}
