//! The drop-ins as files, and their clients other than C and C++ with OpenMP.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use offload_test_support::{Outcome, Trial, llvm_offload, output_of, tool, trial, trials};

use crate::messages::mistakes;
use crate::rig::{self, AMD, CPU, CPU_23, NVIDIA, WORK};

/// LLVM 22's C symbols that no compiler and no libomp calls.
const UNCALLED: [&str; 5] = [
    "__tgt_activate_record_replay",
    "__tgt_interop_get",
    "__tgt_interop_release",
    "__tgt_interop_use60",
    "__tgt_target_kernel_replay",
];

fn c_symbols(library: &Path) -> Outcome<BTreeSet<String>> {
    let listing = output_of(
        Command::new(tool("nm")?)
            .args(["-D", "--defined-only", "--format=just-symbols"])
            .arg(library),
    )?;
    let versioned = listing.lines().filter_map(|symbol| symbol.strip_suffix("@@VERS1.0"));
    Ok(versioned.filter(|name| !name.starts_with("_Z")).map(String::from).collect())
}

fn llvm_s_symbols_are_exported() -> Outcome {
    let theirs = c_symbols(&llvm_offload("lib/libomptarget.so")?)?;
    for release in [22, 23] {
        let ours = c_symbols(&rig::drop_in(release))?;
        assert_eq!(theirs.difference(&ours).collect::<Vec<_>>(), UNCALLED);
    }
    Ok(())
}

fn clang_23_has_its_own_drop_in() -> Outcome {
    let mut command = CPU_23.command("routines.c")?;
    let loaded = output_of(command.env("LD_TRACE_LOADED_OBJECTS", "1"))?;
    assert!(loaded.contains("libomptarget.so.23.1") && !loaded.contains("so.22.1"), "{loaded}");
    Ok(())
}

/// LLVM's own builds call it libomp.so, and it aborts if a second copy starts beside it.
fn libomp_under_another_name() -> Outcome {
    let debian = mistakes("where")?;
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

fn devices_before_any_image() -> Outcome {
    let program = WORK.join("no_image");
    let mut clang = Command::new(tool("clang-22")?);
    clang.args(["-fopenmp", "-lomptarget", "-L"]).arg(llvm_offload("lib")?);
    output_of(clang.arg(rig::path("no_image.c")).arg("-o").arg(&program))?;
    assert_eq!(output_of(&mut CPU.run(&program)?)?, "0 devices, then 1\n");
    assert_eq!(output_of(&mut NVIDIA.run(&program)?)?, "0 devices, then 2\n");
    Ok(())
}

/// The simulator would refuse it, as it has no PTX.
fn an_image_without_code_is_not_loaded() -> Outcome {
    assert_eq!(output_of(&mut NVIDIA.command("no_image.c")?)?, "2 devices, then 2\n");
    Ok(())
}

fn cuda_source() -> Outcome {
    let (program, mut clang) = (WORK.join("kernels"), Command::new(tool("clang++-22")?));
    clang.args(["-O2", "-gline-tables-only", "-foffload-via-llvm", "-foffload-lto"]);
    clang.args(["--offload-arch=sm_90", "-nogpulib", "-L"]).arg(llvm_offload("lib")?);
    clang.arg(format!("--cuda-path={}", rig::cuda_toolkit()?.display()));
    clang.arg(rig::path("kernels.cu"));
    output_of(clang.arg("-o").arg(&program))?;
    assert_eq!(output_of(&mut NVIDIA.run(&program)?)?, "100 101 102 110 111 112\n");
    Ok(())
}

pub fn all() -> Vec<Trial> {
    let mut trials = trials![
        llvm_s_symbols_are_exported,
        clang_23_has_its_own_drop_in,
        libomp_under_another_name,
        devices_before_any_image,
        an_image_without_code_is_not_loaded,
        cuda_source,
    ];
    trials.extend([NVIDIA, AMD].map(|rig| {
        trial(format!("{}::fortran", rig.label()), move || {
            assert_eq!(output_of(&mut rig.command("arrays.f90")?)?, "checked\n");
            Ok(())
        })
    }));
    trials
}
