//! Holds the simulator to what docs/cuda-sim.md says. Faults stick, so each case has a process.

mod capture;
mod client;
mod faults;
mod images;
mod instructions;
mod memory;
mod ordering;

use std::env;
use std::process::{Command, ExitCode};

use offload_test_support::{Outcome, output_of, run, trial};

const CASE_VARIABLE: &str = "CUDA_SIM_TEST_CASE";
/// A call that wrongly waits never returns.
const HANG_SECONDS: u32 = 120;

macro_rules! cases {
    ($($module:ident::{$($name:ident),* $(,)?}),* $(,)?) => {
        &[$($((concat!(stringify!($module), "::", stringify!($name)), $module::$name)),*),*]
    };
}

const CASES: &[(&str, fn())] = cases![
    capture::{
        a_graph_replays_addresses,
        what_spoils_a_stream_s_capture,
        only_waiting_for_the_context_spoils_another_s,
    },
    faults::{
        calls_need_init_and_a_context,
        handles_belong_to_a_context,
        a_trap_sticks,
        a_wild_store_sticks,
        a_fault_skips_callbacks,
        callbacks_cannot_call_the_driver,
        a_capture_restricts_threads_that_are_not_relaxed,
        failures_are_injected,
        live_objects_are_counted,
    },
    images::{symbols, parameters, bad_images, launch_limits},
    instructions::{integers, floats, conversions, barriers_and_shuffles},
    memory::{
        device_memory_is_hidden,
        registration_is_byte_exact,
        pointer_attributes,
        copies_and_memsets_in_two_dimensions,
        peers_need_enabling,
    },
    ordering::{
        calls_that_wait,
        calls_that_do_not_wait,
        a_waiting_call_stops_other_threads,
        streams_share_hardware_queues,
        events_order_streams,
        callbacks_take_turns,
        only_synchronising_flushes_printf,
    },
];

fn run_alone(name: &str) -> Outcome {
    output_of(Command::new(env::current_exe()?).env(CASE_VARIABLE, name)).map(drop)
}

fn main() -> ExitCode {
    if let Ok(name) = env::var(CASE_VARIABLE) {
        // SAFETY: it only sets a timer.
        unsafe { libc::alarm(HANG_SECONDS) };
        CASES.iter().find(|case| case.0 == name).expect("a known case").1();
        return ExitCode::SUCCESS;
    }
    let mut trials: Vec<_> =
        CASES.iter().map(|&(name, _)| trial(name, move || run_alone(name))).collect();
    trials.push(trial("images::made_by_the_toolkit", images::made_by_the_toolkit));
    run(trials)
}
