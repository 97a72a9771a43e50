//! The environment's variables.

use offload_test_support::{Outcome, Trial, output_of, trial, trials};

use crate::messages::{aborts, mistakes, texts_of};
use crate::rig::{AMD, AMD_19, NVIDIA, NVIDIA_19, Rig};

/// The cases of limits.c: where each runs, and the variable without which it fails.
const LIMITS: &[(&str, &[Rig], [&str; 2])] = &[
    ("stack", &[NVIDIA, NVIDIA_19, AMD, AMD_19], ["LIBOMPTARGET_STACK_SIZE", "65536"]),
    ("heap", &[NVIDIA, NVIDIA_19], ["LIBOMPTARGET_HEAP_SIZE", "67108864"]),
    ("threads", &[NVIDIA], ["OMP_TEAMS_THREAD_LIMIT", "32"]),
    ("shared", &[NVIDIA, NVIDIA_19, AMD, AMD_19], ["LIBOMPTARGET_SHARED_MEMORY_SIZE", "4096"]),
];

fn limit(rig: Rig, case: &str, [name, value]: [&str; 2]) -> Outcome {
    let [_, message] = texts_of(rig.command("limits.c")?.arg(case).env(name, value))?;
    assert_eq!(message, "");
    assert!(!rig.command("limits.c")?.arg(case).output()?.status.success());
    Ok(())
}

/// clang 19's device runtime never uses freed memory again.
fn amd_heap_is_as_large_as_llvm_s() -> Outcome {
    output_of(AMD_19.command("limits.c")?.arg("heap_for_a_whole_run"))?;
    let mut small = AMD_19.command("limits.c")?;
    small.arg("heap_for_a_whole_run").env("LIBOMPTARGET_HEAP_SIZE", "1048576");
    assert!(!small.output()?.status.success());
    Ok(())
}

fn control_variables() -> Outcome {
    let place = |name, value| output_of(mistakes("where")?.env(name, value));
    assert_eq!(place("OMP_TARGET_OFFLOAD", "mandatory")?, "device of 1\n");
    assert_eq!(place("OMP_DEFAULT_DEVICE", "1")?, "host of 1\n");
    assert_eq!(place("OMP_TARGET_OFFLOAD", "disabled")?, "host of 0\n");
    let no_device = [("OMP_TARGET_OFFLOAD", "mandatory"), ("OFFLOAD_PLUGINS", "cuda")];
    aborts(mistakes("where")?.envs(no_device), &["MANDATORY"])?;
    aborts(mistakes("where")?.env("OMP_DEFAULT_DEVICE", "7"), &["there is no device 7"])
}

fn variables_without_effect_are_named_once() -> Outcome {
    let set = [
        ("LIBOMPTARGET_INFO", "much"),
        ("LIBOMPTARGET_JIT_OPT_LEVEL", "3"),
        // The CPU device uses the stacks of libomp's threads.
        ("LIBOMPTARGET_STACK_SIZE", "65536"),
    ];
    let [_, message] = texts_of(mistakes("overhang")?.envs(set))?;
    for (name, _) in set {
        assert_eq!(message.matches(&format!("{name} has no effect")).count(), 1, "{message}");
    }
    Ok(())
}

fn mapped_memory_is_locked_on_request() -> Outcome {
    let locked = |value| {
        let mut command = NVIDIA.command("limits.c")?;
        output_of(command.arg("locked").env("LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS", value))
    };
    assert_eq!(locked("mandatory")?, "reached while mapped 1, afterwards 0\n");
    assert_eq!(locked("off")?, "reached while mapped 0, afterwards 0\n");
    Ok(())
}

fn a_lazy_start_leaves_a_child_the_gpu() -> Outcome {
    let mut command = NVIDIA.command("lifetime.cpp")?;
    command.arg("cpu_child_of_an_idle_parent");
    assert!(!command.output()?.status.success());
    output_of(command.env("OFFLOAD_OPENMP_LAZY_START", "1")).map(drop)
}

pub fn all() -> Vec<Trial> {
    let mut trials = trials![
        amd_heap_is_as_large_as_llvm_s,
        control_variables,
        variables_without_effect_are_named_once,
        mapped_memory_is_locked_on_request,
        a_lazy_start_leaves_a_child_the_gpu,
    ];
    for &(case, rigs, variable) in LIMITS {
        trials.extend(rigs.iter().map(|&rig| {
            trial(format!("{}::limits::{case}", rig.label()), move || limit(rig, case, variable))
        }));
    }
    trials
}
