//! Which clang a target gets.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, slice};

use offload_test_support::{Outcome, clang_23, tool};

use crate::cc::inspected;
use crate::{Sandbox, assert_fails};

const SOURCE: &str = "#include <gpuintrin.h>\nchar version[__clang_major__];\n\
                      __gpu_kernel void k(int *p) { *p = __gpu_lane_sum_u32(-1, *p); }";
const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../device-bins/kernels");

fn with_first_on_path(mut command: Command, folders: &[PathBuf]) -> Command {
    let usual = env::var_os("PATH").unwrap_or_default();
    let all = folders.iter().cloned().chain(env::split_paths(&usual));
    command.env("PATH", env::join_paths(all).unwrap()).env_remove("CC").env_remove("CXX");
    command
}

/// What `-v` says of a build that succeeds.
fn remarks(command: &mut Command) -> Outcome<String> {
    let output = command.arg("-v").output()?;
    assert!(output.status.success(), "{command:?}: {output:?}");
    Ok(String::from_utf8_lossy(&output.stderr).into())
}

fn script(path: &Path, text: &str) -> Outcome {
    // Through a child, since a file that this process has open for writing cannot be run.
    fs::write(path.with_extension("text"), format!("#!/bin/sh\n{text}\n"))?;
    Command::new("cp").arg(path.with_extension("text")).arg(path).status()?;
    Ok(fs::set_permissions(path, Permissions::from_mode(0o755))?)
}

pub fn every_target_builds_with_clang_23() -> Outcome {
    let (folder, sandbox) = (clang_23()?, Sandbox::with("k.c", SOURCE)?);
    tool("slangc")?;
    symlink(tool("ld.lld-22")?, sandbox.path("ld.lld"))?;
    let mut build = sandbox.offload("cc --target host sm_90 gfx1100 vulkan --emit ptx -o out k.c");
    let linked = ["linked/portable.ll", "linked/helpers.c", "linked/objects.cpp", "mangled.cpp"];
    build.args(linked.map(|name| Path::new(KERNELS).join(name)));
    let said = remarks(&mut with_first_on_path(build, &[folder.clone(), sandbox.path("")]))?;
    assert_eq!(said.matches(&format!("the compiler is {}", folder.display())).count(), 4, "{said}");
    assert!(!said.contains("warning"), "{said}");
    assert_eq!(inspected(&sandbox, "  global version")?, ["global version: 23 bytes"; 4]);
    Ok(())
}

pub fn a_clang_without_lld_is_passed_over_for_amd() -> Outcome {
    let (folder, sandbox) = (clang_23()?, Sandbox::with("k.c", SOURCE)?);
    tool("ld.lld-22")?;
    symlink(tool("clang-22")?, sandbox.path("clang-22"))?;
    let mut build = sandbox.offload("cc --target sm_90 gfx1100 --emit ptx k.c -o out");
    let said = remarks(build.env("PATH", env::join_paths([&folder, &sandbox.path("")])?))?;
    assert!(said.contains("gfx1100: passing over") && said.contains("needs ld.lld"), "{said}");
    let versions = ["global version: 23 bytes", "global version: 22 bytes"];
    assert_eq!(inspected(&sandbox, "  global")?, versions);
    assert_fails(build.env("PATH", folder), 1, "needs ld.lld");
    Ok(())
}

pub fn an_incomplete_clang_is_passed_over() -> Outcome {
    let (real, sandbox) = (tool("clang-22")?, Sandbox::with("k.c", SOURCE)?);
    let only_x86 = r#"case "$*" in
        -print-targets) echo "x86-64 - 64-bit X86" ;;
        *nvptx64*) echo "No available targets are compatible" >&2; exit 1 ;;
        *) exec "$REAL" "$@" ;;
    esac"#;
    script(&sandbox.path("clang-39"), only_x86)?;
    script(&sandbox.path("clang-40"), "exit 127")?;
    let build = sandbox.offload("cc --target sm_90 --emit ptx k.c -o out");
    let mut build = with_first_on_path(build, &[sandbox.path("")]);
    let said = remarks(build.env("REAL", &real))?;
    assert!(said.contains("clang-40: the build needs a clang that runs"), "{said}");
    assert!(said.contains("clang-39: the build needs a clang that has this target's"), "{said}");
    assert_eq!(inspected(&sandbox, "  kernel")?, ["kernel k"]);

    let cpu = sandbox.offload("cc --target host --cpu x86-64 k.c -o out");
    let said = remarks(with_first_on_path(cpu, &[sandbox.path("")]).env("REAL", &real))?;
    assert!(said.contains("clang-40: it cannot build") && said.contains("clang-39\n"), "{said}");

    // A mistake in the source is not the compiler's fault.
    fs::write(sandbox.path("k.c"), "#error mine")?;
    assert_fails(&mut build, 1, "error: mine");
    Ok(())
}

pub fn ir_for_the_cpu_needs_clang() -> Outcome {
    let sandbox = Sandbox::with("k.ll", "")?;
    let mut build = sandbox.offload("cc --target host k.ll -o out");
    assert_fails(build.env("CC", tool("gcc")?), 1, "needs a clang to read LLVM IR");
    Ok(())
}

pub fn a_plain_clang_counts_by_its_version() -> Outcome {
    tool("clang-22")?;
    for (plain, version) in [(clang_23()?.join("clang"), 23), (tool("clang-19")?, 22)] {
        let sandbox = Sandbox::with("k.c", SOURCE)?;
        symlink(plain, sandbox.path("clang"))?;
        let build = sandbox.offload("cc --target host sm_90 --emit ptx k.c -o out");
        remarks(&mut with_first_on_path(build, slice::from_ref(&sandbox.path(""))))?;
        let expected = format!("global version: {version} bytes");
        assert_eq!(inspected(&sandbox, "  global")?, [&*expected; 2]);
    }
    Ok(())
}
