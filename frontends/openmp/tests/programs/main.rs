//! Builds the OpenMP programs beside this file with clang, and runs each of their cases: on the
//! CPU device, on the two simulated GPUs, and on LLVM's libomptarget, which checks the cases.

mod rig;

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode};

use offload_test_support::{Outcome, llvm_offload, output_of, run, tool, trial};

use rig::Rig;

const PROGRAMS: [&str; 5] =
    ["mapping.c", "regions.cpp", "routines.c", "shared_memory.c", "loading.c"];

/// What LLVM 22's runtime gets wrong, or does not promise.
const BEYOND_LLVM: &[&str] = &[
    "another_thread_closes_libraries",
    "bad_arguments_fail",
    "indirect_functions",
    "interop",
    "libraries_come_and_go",
    "mappers_pass_modifiers_on",
    "strided_updates_of_variable_length",
    "strided_updates_with_an_offset",
    "strided_updates_within_structs",
];

/// Each case of mistakes.c that must abort, and what its message must hold.
const MISTAKES: &[(&str, &[&str])] = &[
    ("absent", &["'missing' (16 bytes", "'present' modifier"]),
    ("extension", &["'values[2:4]'", "extends", "'values[0:4]'"]),
    ("negative_length", &["'values[0:length]'", "size -8"]),
    ("null_pointer", &["'values[0:4]'", "null"]),
    ("unplaced_section", &["'record.grid[0:2][0:2]'", "of its own"]),
    ("newer_arguments", &["arguments have version 4"]),
    ("newer_entries", &["entries have version 2"]),
];

fn cases_of(program: &str) -> Vec<String> {
    let source = rig::source(program);
    let names = source.lines().filter_map(|line| line.strip_prefix("CASE(")?.split_once(')'));
    names.map(|(name, _)| name.into()).collect()
}

fn applies(rig: Rig, program: &str, case: &str) -> bool {
    match rig {
        _ if case.starts_with("cuda_") => rig == Rig::Nvidia,
        Rig::Cpu => true,
        Rig::Llvm => !BEYOND_LLVM.contains(&case),
        // The simulated GPUs do not reach pageable memory, and clang 19 garbles these sections.
        Rig::Nvidia | Rig::Amd => {
            program != "shared_memory.c" && !case.starts_with("strided_updates_")
        }
    }
}

fn aborts(case: &str, environment: &[(&str, &str)], expected: &[&str]) -> Outcome {
    let output =
        Rig::Cpu.command("mistakes.c")?.arg(case).envs(environment.iter().copied()).output()?;
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.signal(), Some(libc::SIGABRT), "{message}");
    let marked =
        rig::source("mistakes.c").lines().position(|line| line.ends_with(&format!("// {case}")));
    let place = marked.map(|index| format!("mistakes.c:{}:", index + 1));
    for part in expected.iter().copied().chain(place.as_deref()) {
        assert!(message.contains(part), "{part:?} is not in {message:?}");
    }
    Ok(())
}

fn control_variables() -> Outcome {
    let place = |environment: &[(&str, &str)]| {
        output_of(Rig::Cpu.command("mistakes.c")?.arg("where").envs(environment.iter().copied()))
    };
    let (mandatory, no_device) = (("OMP_TARGET_OFFLOAD", "mandatory"), ("OFFLOAD_PLUGINS", "cuda"));
    assert_eq!(place(&[mandatory])?, "device of 1\n");
    assert_eq!(place(&[("OMP_DEFAULT_DEVICE", "1")])?, "host of 1\n");
    assert_eq!(place(&[("OMP_TARGET_OFFLOAD", "disabled")])?, "host of 0\n");
    assert_eq!(place(&[no_device])?, "host of 0\n");
    aborts("where", &[mandatory, no_device], &["MANDATORY"])?;
    aborts("where", &[("OMP_DEFAULT_DEVICE", "7")], &["there is no device 7"])
}

/// LLVM's own builds call it libomp.so, and it aborts if a second copy starts beside it.
fn libomp_under_another_name() -> Outcome {
    let debian = Rig::Cpu.command("mistakes.c")?;
    let script = r#"rename() { LC_ALL=C sed 's/libomp\.so\.5/libomp.so\x00\x00/g' "$1" >"$2"; }
        mkdir "$0.renamed"; cd "$0.renamed"
        rename "$1" libomp.so; rename "$0" program; chmod +x program
        LD_LIBRARY_PATH="$LD_LIBRARY_PATH:." ./program where"#;
    let mut shell = Command::new(tool("sh")?);
    shell.args(["-ec", script]).arg(debian.get_program()).arg(llvm_offload("lib/libomp.so.5")?);
    shell.envs(debian.get_envs().filter_map(|(name, value)| Some((name, value?))));
    assert_eq!(output_of(&mut shell)?, "device of 1\n");
    Ok(())
}

fn main() -> ExitCode {
    let mut trials = vec![
        trial("cpu::control_variables", control_variables),
        trial("cpu::libomp_under_another_name", libomp_under_another_name),
    ];
    for &(case, expected) in MISTAKES {
        trials.push(trial(format!("cpu::mistakes::{case}"), move || aborts(case, &[], expected)));
    }
    for (label, rig) in
        [("cpu", Rig::Cpu), ("llvm", Rig::Llvm), ("nvidia", Rig::Nvidia), ("amd", Rig::Amd)]
    {
        for program in PROGRAMS {
            let stem = program.split('.').next().unwrap_or(program);
            for case in cases_of(program).into_iter().filter(|case| applies(rig, program, case)) {
                trials.push(trial(format!("{label}::{stem}::{case}"), move || {
                    output_of(rig.command(program)?.arg(case)).map(drop)
                }));
            }
        }
    }
    run(trials)
}
