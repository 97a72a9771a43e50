//! Runs each case of program.hip, which is built once for all targets, on each kind of device.

#[path = "../common/mod.rs"]
mod common;
#[allow(dead_code)]
#[path = "../../build/header.rs"]
mod header;
mod table;

use std::process::{Command, ExitCode};

use offload_test_support::{Outcome, output_of, run, trial, trials};

use common::{Rig, build, cases_of};

const TOPICS: [&str; 5] = ["devices", "graphs", "kernels", "memory", "streams"];

fn program(rig: Rig) -> Outcome<Command> {
    build("runtime/module.hip", "module.co", &["--genco"])?;
    let as_library = ["-shared", "-fPIC", "-fgpu-default-stream=per-thread"];
    build("runtime/module.hip", "libmodule.so", &as_library)?;
    rig.command(&build("runtime/program.hip", "program", &["-O1"])?)
}

/// The targets of the devices that the program sees, or why there are none.
fn devices(variables: &[(&str, &str)]) -> Outcome<String> {
    let output =
        program(Rig::Nvidia)?.arg("list_devices").envs(variables.iter().copied()).output()?;
    Ok(String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into())
}

fn one_platform_is_chosen() -> Outcome {
    assert_eq!(devices(&[("OFFLOAD_PLUGINS", "cuda,host")])?, "sm_90\nsm_90\n");
    assert_eq!(devices(&[("HIP_VISIBLE_DEVICES", "1,7,0")])?, "sm_90\n");
    let none = devices(&[("OFFLOAD_PLUGINS", "cuda"), ("OFFLOAD_CUDA_SIM_FAIL", "cuInit=100")])?;
    assert!(none.contains("no device can run this program"), "{none}");
    Ok(())
}

fn an_assert_is_described() -> Outcome {
    let output = program(Rig::Cpu)?.arg("an_assert_fails_one_sync").output()?;
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(message.matches("assertion `value == 1` failed").count(), 2, "{message}");
    Ok(())
}

fn main() -> ExitCode {
    let mut trials = trials![
        an_assert_is_described,
        one_platform_is_chosen,
        table::docs_list_the_functions,
        table::headers_agree_with_amds,
        table::headers_suit_other_compilers,
    ];
    for (rig, topic) in Rig::ALL.into_iter().flat_map(|rig| TOPICS.map(|topic| (rig, topic))) {
        let applies =
            |case: &String| !case.starts_with("two_") || matches!(rig, Rig::Nvidia | Rig::Amd);
        for case in cases_of(&format!("runtime/{topic}.h")).into_iter().filter(applies) {
            trials.push(trial(format!("{}::{topic}::{case}", rig.label()), move || {
                output_of(program(rig)?.arg(case)).map(drop)
            }));
        }
    }
    run(trials)
}
