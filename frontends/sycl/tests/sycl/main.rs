//! Builds the SYCL program beside this file with DPC++, and runs each of its cases on the two
//! simulated GPUs. Other trials hold the adapter's declarations against Intel's header.

mod layout;
mod loading;
mod rig;

use std::process::ExitCode;

use offload_test_support::{Outcome, output_of, run, trial, trials};

use rig::Gpu;

fn prints(gpu: Gpu) -> Outcome {
    let output = output_of(gpu.checks()?.arg("print"))?;
    let mut lines = Vec::from_iter(output.lines());
    lines.sort();
    let expected = ["item 0 of printf: 0.50 -7", "item 1 of printf: 1.50 -7", "stream 42 2.5"];
    assert_eq!(lines, expected[if gpu == Gpu::Nvidia { 0 } else { 2 }..]);
    Ok(())
}

fn reports_an_assert(gpu: Gpu) -> Outcome {
    let output = gpu.checks()?.arg("fail_assert").output()?;
    let [printed, complaints] =
        [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let words = match gpu {
        Gpu::Nvidia => ["kernels.hpp", "id != 3"],
        // The message would need ROCm's hostcall service.
        Gpu::Amd => ["fail_assert", "assert, "],
    };
    assert!(words.iter().all(|word| complaints.contains(word)), "{complaints}");
    assert!(printed.contains("wait threw"), "{printed}\n{complaints}");
    Ok(())
}

fn main() -> ExitCode {
    let mut trials = trials![
        layout::declarations_match_the_header,
        layout::tables_match_the_list_of_functions,
        loading::sycl_ls_lists_the_gpus,
        loading::no_gpu_is_no_platform,
        loading::other_loaders_are_refused,
    ];
    for (label, gpu) in [("nvidia", Gpu::Nvidia), ("amd", Gpu::Amd)] {
        trials.push(trial(format!("{label}::kernels::prints"), move || prints(gpu)));
        trials.push(trial(format!("{label}::kernels::reports_an_assert"), move || {
            reports_an_assert(gpu)
        }));
        for (topic, case) in rig::cases() {
            if gpu == Gpu::Nvidia || !case.starts_with("cuda_") {
                trials.push(trial(format!("{label}::{topic}::{case}"), move || {
                    output_of(gpu.checks()?.arg(case)).map(drop)
                }));
            }
        }
    }
    run(trials)
}
