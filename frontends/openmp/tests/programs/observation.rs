//! What a tool, `LIBOMPTARGET_INFO` and a profile show.

use std::fs;

use offload_test_support::{Outcome, Trial, output_of, trial, trials};
use serde_json::Value;

use crate::messages::texts_of;
use crate::rig::{CPU, LLVM, NVIDIA, Rig, WORK};

fn events(rig: Rig, form: &str) -> Outcome<String> {
    output_of(rig.command("tool.c")?.arg("constructs").env("CALLBACKS", form))
}

/// The plain callbacks come once for each operation, and the `_emi` ones at both of its ends.
fn a_tool_hears_what_it_would_from_llvm(rig: Rig, form: &str) -> Outcome {
    let expected = events(LLVM, form)?;
    for event in ["initialize", "load", "target", "operation", "submit", "finalize"] {
        assert!(expected.contains(event), "{expected}");
    }
    assert_eq!(events(rig, form)?, expected);
    Ok(())
}

fn a_tool_without_callbacks() -> Outcome {
    assert_eq!(events(CPU, "none")?, "");
    Ok(())
}

/// The tool holds a copy up, as nothing else can for certain.
fn a_copy_does_not_hold_up_other_constructs() -> Outcome {
    for rig in [CPU, NVIDIA] {
        output_of(rig.command("tool.c")?.arg("copy_beside_regions").env("CALLBACKS", "hold"))?;
    }
    Ok(())
}

fn unmapping_seems_atomic() -> Outcome {
    for case in ["update_beside_unmapping", "query_beside_unmapping"] {
        output_of(CPU.command("tool.c")?.arg(case).env("CALLBACKS", "delay"))?;
    }
    Ok(())
}

/// The lines for device 0, without their addresses. LLVM repeats an empty table for its further
/// devices, and also prints the look-ups that it makes for itself.
fn info(rig: Rig, case: &str, level: &str) -> Outcome<Vec<String>> {
    let [_, text] = texts_of(rig.command("tool.c")?.arg(case).env("LIBOMPTARGET_INFO", level))?;
    let without_addresses = |line: &str| {
        let parts =
            line.split("0x").map(|it| it.trim_start_matches(|c: char| c.is_ascii_hexdigit()));
        parts.collect::<Vec<_>>().join("0x")
    };
    let is_wanted = |line: &&str| line.contains(" device 0 ") && !line.contains("suppressed");
    let mut lines: Vec<_> = text.lines().filter(is_wanted).map(without_addresses).collect();
    lines.dedup();
    Ok(lines)
}

fn info_has_llvm_s_lines(case: &str, level: &str) -> Outcome {
    let expected = info(LLVM, case, level)?;
    assert!(!expected.is_empty());
    assert_eq!(info(CPU, case, level)?.join("\n"), expected.join("\n"));
    Ok(())
}

fn a_profile_shows_constructs(variable: &str) -> Outcome {
    let file = WORK.join(format!("{variable}.json"));
    output_of(NVIDIA.command("tool.c")?.arg("constructs").env(variable, &file))?;
    let profile: Value = serde_json::from_slice(&fs::read(file)?)?;
    let slices = profile["traceEvents"].as_array().or(profile.as_array()).unwrap();
    let source = crate::rig::source("tool.c");
    let line = 1 + source.lines().position(|line| line.ends_with("// the region")).unwrap();
    let name = format!("target at tool.c:{line}");
    let region = slices.iter().find(|slice| slice["name"] == *name).expect(&name);
    assert!(region["args"].to_string().contains("from(sum)"), "{region}");
    assert!(slices.iter().any(|slice| slice["name"] == "to(values)"));
    let is_kernel = |slice: &&Value| slice["name"].to_string().contains("__omp_offloading");
    let kernel = slices.iter().find(is_kernel).unwrap();
    assert!(kernel["args"].to_string().contains(&name), "{kernel}");
    Ok(())
}

pub fn all() -> Vec<Trial> {
    let mut trials = trials![
        a_tool_without_callbacks,
        a_copy_does_not_hold_up_other_constructs,
        unmapping_seems_atomic
    ];
    for (rig, form) in [(CPU, "plain"), (CPU, "emi"), (NVIDIA, "plain"), (NVIDIA, "emi")] {
        trials.push(trial(format!("{}::tool::{form}", rig.label()), move || {
            a_tool_hears_what_it_would_from_llvm(rig, form)
        }));
    }
    for level in ["1", "2", "4", "8", "16", "32", "-1"] {
        trials.push(trial(format!("info::{level}"), || info_has_llvm_s_lines("constructs", level)));
    }
    trials.push(trial("info::attachment", || info_has_llvm_s_lines("attachment", "32")));
    trials.push(trial("info::by_call", || info_has_llvm_s_lines("info_by_call", "0")));
    for variable in ["OFFLOAD_PROFILE", "LIBOMPTARGET_PROFILE"] {
        trials.push(trial(format!("profile::{variable}"), || a_profile_shows_constructs(variable)));
    }
    trials
}
