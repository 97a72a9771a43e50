//! Builds the OpenMP programs beside this file, and runs them: on the CPU device, on the two
//! simulated GPUs, and on LLVM's libomptarget, which checks the cases.
//!
//! Most programs are lists of cases that check themselves. The modules judge what others print.

mod libraries;
mod messages;
mod observation;
mod rig;
mod sections;
mod settings;

use std::process::ExitCode;

use offload_test_support::{output_of, run, trial};

use rig::{AMD, AMD_19, CPU, CPU_23, Device, LLVM, NVIDIA, NVIDIA_19, Rig};

const EVERYWHERE: &[Rig] = &[CPU, LLVM, CPU_23, NVIDIA, NVIDIA_19, AMD, AMD_19];

const PROGRAMS: &[(&str, &[Rig])] = &[
    ("mapping.c", EVERYWHERE),
    ("regions.cpp", EVERYWHERE),
    ("routines.c", EVERYWHERE),
    ("tasks.cpp", &[CPU, CPU_23, NVIDIA, NVIDIA_19, AMD]),
    ("lifetime.cpp", &[CPU, LLVM, NVIDIA, AMD]),
    ("loading.c", &[CPU, LLVM, NVIDIA_19, AMD_19]),
    // The simulated GPUs do not reach pageable memory.
    ("shared_memory.c", &[CPU, LLVM, CPU_23]),
];

/// What LLVM 22's runtime gets wrong, or does not promise.
const BEYOND_LLVM: &[&str] = &[
    "another_thread_closes_libraries",
    "bad_arguments_fail",
    "constants_are_not_copied_back",
    "every_thread_knows_its_device",
    "indirect_functions",
    "interop",
    "lambdas_that_are_copied_back",
    "libraries_come_and_go",
    "mappers_pass_modifiers_on",
    "new_targets_are_attached_again",
    "other_threads_may_outlive_main",
    "reach_is_the_device_s",
    "sections_are_as_aligned_as_on_the_host",
    "strided_updates_from_a_negative_bound",
    "strided_updates_of_variable_length",
    "strided_updates_with_a_mapper",
    "strided_updates_with_an_offset",
    "strided_updates_within_structs",
    "tasks_end_before_the_program",
];

fn cases_of(program: &str) -> Vec<String> {
    let source = rig::source(program);
    let names = source.lines().filter_map(|line| line.strip_prefix("CASE(")?.split_once(')'));
    names.map(|(name, _)| name.into()).collect()
}

fn applies(rig: Rig, case: &str) -> bool {
    match case.split('_').next() {
        _ if rig == LLVM && BEYOND_LLVM.contains(&case) => false,
        Some("cuda") => rig.0 == Device::Nvidia,
        Some("gpu") => rig.is_gpu(),
        Some("cpu") => !rig.is_gpu(),
        // clang 19 garbles these sections.
        _ if rig.1 == 19 => !case.ends_with("structs") && !case.ends_with("variable_length"),
        _ => true,
    }
}

fn main() -> ExitCode {
    let modules = [libraries::all, messages::all, observation::all, sections::all, settings::all];
    let mut trials: Vec<_> = modules.iter().flat_map(|all| all()).collect();
    for &(program, rigs) in PROGRAMS {
        let stem = program.split('.').next().unwrap_or(program);
        // With the rigs innermost, threads build different programs at the same time.
        for case in cases_of(program) {
            for &rig in rigs.iter().filter(|&&rig| applies(rig, &case)) {
                let case = case.clone();
                trials.push(trial(format!("{}::{stem}::{case}", rig.label()), move || {
                    output_of(rig.command(program)?.arg(case)).map(drop)
                }));
            }
        }
    }
    run(trials)
}
