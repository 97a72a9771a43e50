//! Builds sources for the CPU device with gcc and with clang, and runs them through its plugin.

mod faults;
mod groups;
mod harness;
mod methods;
mod sources;

use std::process::ExitCode;

use harness::{COMPILERS, OLDEST_WITH_IR};
use offload_test_support::{run, trial};

macro_rules! trials {
    ($compiler:ident: $($test:path),* $(,)?) => {
        [$(trial(format!("{}::{}", $compiler.name, stringify!($test)), move || $test($compiler))),*]
    };
}

fn main() -> ExitCode {
    if let Some(image) = std::env::var_os(faults::CHILD_IMAGE) {
        return faults::child(image.as_ref());
    }
    let trials = COMPILERS.into_iter().flat_map(|compiler| {
        trials![compiler:
            groups::guards_keep_their_meaning,
            groups::long_rows_are_whole,
            groups::recursive_helpers_know_their_work_item,
            groups::shared_memory_takes_every_form,
            groups::work_items_may_end_early,
            groups::lanes_meet_and_part,
            groups::work_items_and_groups_can_wait_for_each_other,
            groups::work_items_can_spin_for_each_other,
            methods::each_kernel_says_how_it_runs,
            methods::meaning_does_not_depend_on_spelling,
            methods::math_is_accurate,
            methods::c_kernels_keep_their_results,
            methods::cxx_kernels_keep_their_results,
            sources::parameters_arrive,
            sources::kernels_take_every_form,
            sources::gpu_habits_carry_over,
            sources::templates_and_namespaces_work,
            sources::programs_have_their_own_globals,
            sources::constructors_and_destructors_run_in_order,
            sources::debug_builds_run,
            sources::mistakes_are_named,
            faults::an_assert_ends_only_its_work_item,
            faults::traps_are_errors,
            faults::a_failure_ends_the_groups_that_wait_for_it,
            faults::printf_is_flushed_and_host_faults_still_kill,
        ]
    });
    // The IR of older clangs is spelled differently.
    let oldest = trials![OLDEST_WITH_IR: methods::each_kernel_says_how_it_runs, methods::c_kernels_keep_their_results];
    let released = trial("methods::images_of_version_1_run", methods::images_of_version_1_run);
    run(trials.chain(oldest).chain([released]).collect())
}
