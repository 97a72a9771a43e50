//! Asserts, traps and printf.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use offload_plugin_sdk::Errc;
use offload_test_support::Outcome;

use crate::harness::{Compiler, Source, assert_each, launch, line, pointer, programs, word};

const FAULTS: Source = ("faults.c", include_str!("kernels/faults.c"));

/// Makes the test program act as [`child`].
pub const CHILD_IMAGE: &str = "OFFLOAD_TEST_CHILD_IMAGE";

pub fn an_assert_ends_only_its_work_item(compiler: Compiler) -> Outcome {
    for program in compiler.programs(FAULTS)? {
        let mut out = [0u32; 6];
        let error = program.run("asserts", line(1, 6), &[pointer(&mut out)]).unwrap_err();
        assert_eq!((error.code(), out), (Errc::DEVICE_ASSERT, [0, 1, 0, 1, 0, 1]));
        for part in ["faults.c:6", "__gpu_thread_id(0) % 2 == 1", "'asserts'", "item (0, 0, 0)"] {
            assert!(error.details().contains(part), "{error}");
        }

        let mut out = [0u32; 6];
        let error = program.run("asserts_in_a_call", line(1, 6), &[pointer(&mut out)]).unwrap_err();
        assert!(error.details().contains("check_odd") && out == [0, 1, 0, 1, 0, 1], "{error}");

        let mut out = [0u32; 192];
        let arguments = [pointer(&mut out), word(150)];
        let error = program.run("asserts_ahead", line(3, 64), &arguments).unwrap_err();
        assert!(error.details().contains("group (1, 0, 0), work-item (6, 0, 0)"), "{error}");
        assert_each(&out, "asserts_ahead", |i| if i == 70 || i >= 150 { 0 } else { i });
    }
    Ok(())
}

pub fn traps_are_errors(compiler: Compiler) -> Outcome {
    for program in compiler.programs(FAULTS)? {
        let mut out = [0u32; 3];
        for (name, argument, cause) in [
            ("traps", pointer(&mut out), "work-item (5, 0, 0)"),
            ("divides", pointer(&mut out), "division by zero"),
            ("divides_in_lanes", pointer(&mut out), "division by zero"),
            ("divides", 16usize.to_ne_bytes().into(), "invalid memory access at 0x1"),
            ("overflows", pointer(&mut out), "overflowed its stack of 8192 KiB"),
            ("overflows_own_stack", pointer(&mut out), "overflowed its stack of 256 KiB"),
        ] {
            let error = program.run(name, line(40, 16), &[argument]).unwrap_err();
            assert_eq!(error.code(), Errc::DEVICE_ASSERT);
            assert!(error.details().contains(name) && error.details().contains(cause), "{error}");
        }
        let mut out = [0u32, 4, 11];
        program.run("divides", line(1, 1), &[pointer(&mut out)])?;
        assert_eq!(out[0], 5);
    }
    Ok(())
}

pub fn a_failure_ends_the_groups_that_wait_for_it(compiler: Compiler) -> Outcome {
    let program = compiler.programs(FAULTS)?.remove(0);
    let kernel = program.kernel("deserts");
    let groups = kernel.max_cooperative_groups(1, 0)?;
    for (how, cause) in (0..).zip(["trapped in group", "invalid memory access at 0x10", "how == 1"])
    {
        let mut arrived = [0u32];
        let arguments = [pointer(&mut arrived), word(how)];
        let error = launch(&*kernel, line(groups, 1), &arguments, true).unwrap_err();
        assert!(error.details().contains(cause), "{error}");
        assert_eq!(arrived, [groups - 1]);
    }
    Ok(())
}

/// Prints from a kernel, then faults outside of one, which leaves no buffer a chance.
pub fn child(image: &Path) -> ExitCode {
    let program = programs(&std::fs::read(image).unwrap()).unwrap().remove(0);
    program.run("prints", line(1, 2), &[pointer(&mut [0u32])]).unwrap();
    // SAFETY: the first page is never mapped, and the process is meant to end here.
    unsafe { std::ptr::without_provenance_mut::<u8>(16).write_volatile(1) };
    ExitCode::SUCCESS
}

pub fn printf_is_flushed_and_host_faults_still_kill(compiler: Compiler) -> Outcome {
    const SIGSEGV: i32 = 11;
    let directory = tempfile::tempdir()?;
    let image = directory.path().join("image");
    std::fs::write(&image, compiler.image(FAULTS)?)?;
    let mut child = Command::new(std::env::current_exe()?);
    let output = child.env(CHILD_IMAGE, image).current_dir(&directory).output()?;
    let lines = [0, 1].map(|item| format!("item {item} took 1.5s:0,{:>600}\n", "end"));
    assert_eq!(String::from_utf8_lossy(&output.stdout), lines.concat());
    assert_eq!(output.status.signal(), Some(SIGSEGV));
    Ok(())
}
