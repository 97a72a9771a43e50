//! The runtime's own source under thousands of schedules.
//! Shuttle explores interleavings, not weak memory orderings.

#![allow(dead_code, unused_imports, reason = "the tests use only part of the runtime's modules")]
#![allow(unexpected_cfgs, reason = "the runtime's features, its built-in plugins, are all off")]

// The API layer finds the mock where it would look for loadable plugins.
extern crate self as offload_plugin_loader;

macro_rules! thread_local {
    ($($(#[$attribute:meta])* static $name:ident: $type:ty = $value:expr;)*) => {$(
        static $name: std::LocalKey<$type> = {
            std::shuttle::thread_local!(static INNER: $type = $value);
            std::LocalKey(&INNER)
        };
    )*};
}

#[path = "../../../../offload-api/runtime/src"]
mod source {
    pub mod api;
    pub mod base;
    pub mod device;
    pub mod memory;
    pub mod ops;
    pub mod profile;
    pub mod program;
    pub mod queue;
    pub mod reclaim;
    pub mod runtime;

    pub mod tests {
        pub mod fixture;
        pub mod mock;
    }
}

mod calls;
mod lock_free;
mod queues;
mod random;
mod reclamation;

use std::cell::{Cell, RefCell};
use std::process::{Command, ExitCode};
use std::shuttle::scheduler::{PctScheduler, RandomScheduler};
use std::shuttle::{Config, FailurePersistence, MaxSteps, Runner};
use std::waiting::Timed;

use calls::{find, search_path};
use offload_test_support::{Outcome, Trial, output_of, run, trial};
use source::tests::fixture::{self, Fixture};
use source::tests::mock::{self, Model};
use source::*;

const MODELS: [Model; 3] = [Model::Synchronous, Model::Timeline, Model::Cuda];
const TIMELINES: [Model; 2] = [Model::Timeline, Model::Cuda];

/// A schedule with more steps has a thread that goes round in circles.
const MAX_STEPS: usize = 1_000_000;

std::thread_local! {
    /// The runtime catches a callback's panic, and a later call need not report it.
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
    /// What the schedule has done so far.
    static NOTES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Set in the process that runs one trial for another.
const CHILD_VARIABLE: &str = "OFFLOAD_TEST_CHILD";

fn main() -> ExitCode {
    let groups = [lock_free::all(), queues::all(), reclamation::all(), calls::all(), random::all()];
    let trials = groups.into_iter().flatten();
    if std::env::var_os(CHILD_VARIABLE).is_none() {
        return run(trials.map(in_own_process).collect());
    }
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        HAS_PANICKED.set(true);
        NOTES.take().iter().for_each(|note| eprintln!("{note}"));
        report(panic);
    }));
    let has_failed = run(trials.collect()) != ExitCode::SUCCESS;
    // SAFETY: the output has been written. The runtime's handlers of `exit` would use shuttle's
    // atomics outside a schedule.
    unsafe { libc::_exit(has_failed.into()) }
}

/// The modules' statics outlive a trial. What earlier ones left there would change its schedules.
fn in_own_process(original: Trial) -> Trial {
    let name = original.name().to_owned();
    trial(name.clone(), move || {
        let mut command = Command::new(std::env::current_exe()?);
        output_of(command.args(["--exact", &name]).env(CHILD_VARIABLE, "1")).map(drop)
    })
}

/// Runs `scenario` on a new runtime in each schedule. The models share the schedules.
fn on<const N: usize>(models: [Model; N], schedules: usize, scenario: fn(&Fixture)) -> Outcome {
    models.into_iter().try_for_each(|model| {
        explore(schedules / N, move || {
            note(format!("on {model:?}"));
            scenario(&Fixture::new(model));
        })
    })
}

/// A third of the schedules change threads at random. The others run each thread for as long as
/// they can, but for one or two interruptions, which finds the faults that need a long stall.
fn explore(schedules: usize, scenario: impl Fn() + Copy + Send + Sync + 'static) -> Outcome {
    let scenario = move || {
        NOTES.take();
        scenario();
        assert!(!HAS_PANICKED.get(), "a callback or a worker has panicked");
    };
    let seed = setting("OFFLOAD_TEST_SEED").unwrap_or(0) as u64;
    let each = schedules / 3 * setting("OFFLOAD_TEST_SOAK").unwrap_or(1).max(1);
    let mut config = Config::new();
    config.max_steps = MaxSteps::FailAfter(MAX_STEPS);
    config.failure_persistence = FailurePersistence::None;
    config.silence_warnings = true;
    // Unwinding would wait for the other threads, and the runtime would catch the panic.
    config.ungraceful_shutdown_config.immediately_return_on_panic = true;
    Runner::new(Timed::new(RandomScheduler::new_from_seed(seed, each)), config.clone())
        .run(scenario);
    for depth in [2, 3] {
        let scheduler = PctScheduler::new_from_seed(seed, depth, each);
        Runner::new(Timed::new(scheduler), config.clone()).run(scenario);
    }
    Ok(())
}

/// Adds a line to the report of a failure.
fn note(line: String) {
    NOTES.with_borrow_mut(|notes| notes.push(line));
}

fn setting(name: &str) -> Option<usize> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}, which is no number")))
}
