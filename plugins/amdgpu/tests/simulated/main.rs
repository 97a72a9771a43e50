//! The plugin on the real ROCr over a simulated gfx1100: what the conformance suite does not reach.
//!
//! The simulator has to be preloaded, so each trial runs its body in a new process of this program.

#[path = "../common/mod.rs"]
mod common;
mod failures;
mod faults;
mod gpu;
mod graphs;
mod images;
mod lifetimes;
mod llvm;
mod peers;
mod posing;
mod print;
mod queues;
mod stacks;
mod stand_in;
mod tour;
mod transfers;

use std::env;
use std::process::{Command, ExitCode};

use amdgpu_sim::Simulator;
use offload_test_support::{Outcome, missing, output_of, run, tool, trial, trials};

const BODY_VARIABLE: &str = "OFFLOAD_TEST_BODY";

type Body = (&'static str, fn() -> Outcome);

macro_rules! bodies {
    ($($body:path),* $(,)?) => {
        &[$((stringify!($body), $body)),*]
    };
}

/// Trials by themselves.
const TRIALS: &[Body] = bodies![
    queues::a_full_queue_waits_and_wraps_around,
    queues::full_argument_memory_waits_and_wraps_around,
    queues::waiting_streams_leave_room_for_others,
    queues::more_busy_streams_than_queues_keep_their_order,
    queues::a_cooperative_launch_keeps_its_place,
    queues::dropped_markers_do_not_disturb_later_ones,
    queues::a_trap_ends_a_wait_for_room,
    graphs::a_list_rings_once,
    graphs::a_list_longer_than_the_ring_rings_for_each_half,
    graphs::a_list_with_more_arguments_than_fit_rings_for_each_half,
    graphs::a_list_with_a_refused_launch_submits_nothing,
    transfers::fills_wider_than_the_grid_keep_their_phase,
    transfers::copies_taller_and_wider_than_the_grid_are_whole,
    transfers::memory_is_located_by_its_owner,
    failures::each_call_fails_in_turn,
    failures::each_function_is_missing_in_turn,
    failures::the_kernel_refuses_each_request_in_turn,
    failures::memory_is_exhausted_and_comes_back,
    failures::an_image_too_large_to_copy_is_refused,
    failures::memory_that_cannot_be_pinned_is_explained,
    faults::a_missing_hostcall_service_is_named,
    faults::a_missing_heap_is_named,
    faults::another_null_pointer_blames_no_service,
    lifetimes::a_reopened_device_takes_its_old_queue,
    lifetimes::ranges_that_start_together_are_both_unpinned,
    lifetimes::a_child_of_fork_has_no_gpus,
    lifetimes::new_threads_block_the_program_s_signals,
    lifetimes::the_gpu_works_on_while_the_process_exits,
    lifetimes::the_gpu_can_be_first_used_while_the_process_exits,
    posing::the_trap_handler_s_registers_limit_cooperative_groups,
    posing::not_all_units_of_a_gfx90a_are_cooperative,
    posing::memory_that_is_mapped_in_pieces_is_located,
    posing::a_gfx906_with_ecc_takes_no_generic_code,
    stacks::a_stack_above_the_limit_of_a_wavefront_is_refused,
    stacks::stacks_that_the_free_memory_cannot_hold_are_refused,
    images::every_version_and_wavefront_size_runs,
    images::code_for_another_gpu_is_refused,
    images::a_kernel_s_own_limit_of_groups_is_kept,
    images::managed_variables_are_shared_with_the_host,
    images::limits_of_a_launch_are_checked,
];

/// Those whose output another trial examines.
const HELPERS: &[Body] = bodies![
    faults::foreign_after_listing,
    faults::foreign_after_our_work,
    faults::foreign_during_our_work,
    peers::use_linked,
    peers::list_unlinked,
    print::print_and_exit,
    print::print_and_die,
    print::print_formats,
    print::print_floods,
    llvm::launch_all,
];

fn main() -> ExitCode {
    if let Ok(name) = env::var(BODY_VARIABLE) {
        let (_, body) = TRIALS.iter().chain(HELPERS).find(|body| body.0 == name).unwrap();
        body().unwrap();
        return ExitCode::SUCCESS;
    }
    let mut all = trials![
        faults::another_library_s_fault_is_never_silent,
        peers::only_linked_gpus_use_each_other_s_memory,
        print::output_that_nobody_waited_for_is_printed_at_exit,
        print::output_behind_a_dead_kernel_s_call_is_reported_lost,
        print::formats_as_the_c_library_does,
        print::a_full_ring_loses_whole_calls_and_recovers,
        llvm::packets_and_arguments_are_those_of_llvm,
    ];
    all.extend(TRIALS.iter().map(|&(name, _)| {
        trial(name, move || output_of(&mut child(&simulator()?, name)?).map(drop))
    }));
    run(all)
}

fn simulator() -> Outcome<Simulator> {
    tool("clang-22")?;
    tool("ld.lld-22")?;
    Simulator::find().map_err(|reason| missing("rocr", reason))
}

fn child(simulator: &Simulator, body: &str) -> Outcome<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.envs(simulator.environment()).env(BODY_VARIABLE, body);
    Ok(command)
}
