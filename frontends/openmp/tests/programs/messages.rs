//! What the runtime says when it cannot do as a program asks.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use offload_test_support::{Outcome, Trial, trial, trials};

use crate::rig::{self, CPU, NVIDIA_19};

/// Each case of mistakes.c that must abort, and what its message must hold.
const MISTAKES: &[(&str, &[&str])] = &[
    ("absent", &["'missing' (16 bytes", "'present' modifier"]),
    ("extension", &["'values[2:4]'", "extends", "'values[0:4]'"]),
    ("negative_length", &["'values[0:length]'", "size -8"]),
    ("null_pointer", &["'values[0:4]'", "null"]),
    ("unplaced_section", &["'record.grid[0:2][0:2]'", "of its own"]),
    ("computed_base", &["'(first + 1)[0:3:2]'", "into a pointer"]),
    ("changed_constant", &["'table[0:4]'", "read-only"]),
    ("constant_at_the_end", &["'pages[0:8192]'", "read-only"]),
    ("unmapped_host_memory", &["'page[0:4096]'", "given up"]),
    ("newer_arguments", &["arguments have version 4"]),
    ("newer_entries", &["entries have version 2"]),
];

fn assert_holds(message: &str, expected: &[&str]) {
    for part in expected {
        assert!(message.contains(part), "{part:?} is not in {message:?}");
    }
}

pub fn aborts(command: &mut Command, expected: &[&str]) -> Outcome {
    let output = command.output()?;
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.signal(), Some(libc::SIGABRT), "{message}");
    assert_holds(&message, expected);
    Ok(())
}

/// The standard output and the standard error of a command that has to succeed.
pub fn texts_of(command: &mut Command) -> Outcome<[String; 2]> {
    let output = command.output()?;
    let texts = [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into());
    assert!(output.status.success(), "{command:?}: {}\n{texts:?}", output.status);
    Ok(texts)
}

pub fn mistakes(case: &str) -> Outcome<Command> {
    let mut command = CPU.command("mistakes.c")?;
    command.arg(case);
    Ok(command)
}

fn mistake(case: &str, expected: &[&str]) -> Outcome {
    let marked =
        rig::source("mistakes.c").lines().position(|line| line.ends_with(&format!("// {case}")));
    let place = marked.map_or(String::new(), |index| format!("mistakes.c:{}:", index + 1));
    aborts(&mut mistakes(case)?, &[expected, &[&place]].concat())
}

fn overhang_is_named_once() -> Outcome {
    let [_, message] = texts_of(&mut mistakes("overhang")?)?;
    assert_holds(&message, &["'values[0:9]'", "'values[0:8]'", "not updated", "nor unmapped"]);
    assert_eq!(message.lines().count(), 2, "{message}");
    Ok(())
}

fn images_without_a_device() -> Outcome {
    let [place, message] = texts_of(mistakes("where")?.env("OFFLOAD_PLUGINS", "cuda"))?;
    assert_eq!(place, "host of 0\n");
    assert_holds(&message, &["run on the host", "for the CPU device"]);
    Ok(())
}

fn images_for_another_gpu() -> Outcome {
    let program = NVIDIA_19.build(
        "where.c",
        "where_sm_60",
        &["--no-offload-arch=sm_90", "--offload-arch=sm_60"],
    )?;
    let [place, message] = texts_of(&mut NVIDIA_19.run(&program)?)?;
    assert_eq!(place, "host\n");
    assert_holds(&message, &["run on the host", "sm_60", "sm_90"]);
    Ok(())
}

fn bitcode_images() -> Outcome {
    let program = NVIDIA_19.build("where.c", "where_jit", &["-fopenmp-target-jit"])?;
    let [place, message] = texts_of(&mut NVIDIA_19.run(&program)?)?;
    assert_eq!(place, "host\n");
    assert_holds(&message, &["run on the host", "-fopenmp-target-jit"]);
    aborts(NVIDIA_19.run(&program)?.env("OMP_TARGET_OFFLOAD", "mandatory"), &["bitcode"])
}

fn shared_memory_out_of_reach() -> Outcome {
    let program = NVIDIA_19.build("where.c", "where_shared", &["-fopenmp-force-usm"])?;
    aborts(&mut NVIDIA_19.run(&program)?, &["unified_shared_memory", "device 0", "'is_host'"])
}

fn fortran_names() -> Outcome {
    let program = CPU.build("absent.f90", "absent", &["-O0", "-g"])?;
    aborts(&mut CPU.run(&program)?, &[":5:", "'pressure' (40 bytes"])
}

fn fortran_sections() -> Outcome {
    let program = CPU.build("faces.f90", "faces", &["-O0"])?;
    assert_eq!(texts_of(&mut CPU.run(&program)?)?, ["checked\n", ""]);
    aborts(CPU.run(&program)?.arg("lengths"), &["'cube(2:n,1:n,1)'", "its lengths"])?;
    aborts(CPU.run(&program)?.arg("extents"), &["'plain(2,:)'", "extents"])
}

pub fn all() -> Vec<Trial> {
    let mut trials = trials![
        overhang_is_named_once,
        images_without_a_device,
        images_for_another_gpu,
        bitcode_images,
        shared_memory_out_of_reach,
        fortran_names,
        fortran_sections,
    ];
    trials.extend(MISTAKES.iter().map(|&(case, expected)| {
        trial(format!("mistakes::{case}"), move || mistake(case, expected))
    }));
    trials
}
