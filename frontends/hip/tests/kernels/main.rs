//! Runs each case of program.hip on each kind of device, and uses `offload hipcc` as builds do.

#[path = "../common/mod.rs"]
mod common;
mod compiler;

use std::process::{Command, ExitCode};

use offload_test_support::{Outcome, output_of, run, trial, trials};

use common::{Rig, build, cases_of};

const TOPICS: [&str; 3] = ["cooperation", "language", "numbers"];

fn program(rig: Rig) -> Outcome<Command> {
    // With line tables a cubin keeps its PTX, which is what the simulator runs.
    rig.command(&build(
        "kernels/program.hip",
        "program",
        &["-Xarch_host", "-O0", "-gline-tables-only"],
    )?)
}

fn run_case(rig: Rig, case: &str) -> Outcome {
    let printed = output_of(program(rig)?.arg(case))?;
    assert_eq!(
        printed,
        if case == "print_and_assert" { "thread 1 0.50 1099511627776\n" } else { "" }
    );
    Ok(())
}

fn main() -> ExitCode {
    let mut trials = trials![
        compiler::cmake_builds_a_project_in_three_languages,
        compiler::relocatable_code_links_through_an_archive,
        compiler::make_knows_the_headers_of_every_pass,
        compiler::mistakes_are_named,
        compiler::options_choose_the_targets,
    ];
    for (rig, topic) in Rig::ALL.into_iter().flat_map(|rig| TOPICS.map(|topic| (rig, topic))) {
        let applies = |case: &String| rig != Rig::Vulkan || !case.ends_with("beyond_vulkan");
        for case in cases_of(&format!("kernels/{topic}.h")).into_iter().filter(applies) {
            trials.push(trial(format!("{}::{topic}::{case}", rig.label()), move || {
                run_case(rig, &case)
            }));
        }
    }
    run(trials)
}
