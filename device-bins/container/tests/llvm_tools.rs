//! Exchanges containers with LLVM's tools.

use std::fs;
use std::process::{Command, ExitCode};

use offload_container::{Member, members, write};
use offload_test_support::{Outcome, Stop, output_of, run, tool, trial};
use tempfile::TempDir;

fn main() -> ExitCode {
    run(vec![
        trial("reads_llvm_offload_binary", reads_llvm_offload_binary),
        trial("writes_for_llvm_offload_binary", writes_for_llvm_offload_binary),
        trial("reads_a_bundle", || reads_bundle(None)),
        trial("reads_a_compressed_bundle_of_version_2", || reads_bundle(Some("2"))),
        trial("reads_a_compressed_bundle_of_version_3", || reads_bundle(Some("3"))),
    ])
}

fn samples() -> Vec<Member<'static>> {
    let member = |triple: &str, arch: &str, bytes: &[u8]| Member {
        triple: triple.into(),
        arch: arch.into(),
        bytes: bytes.to_vec().into(),
    };
    vec![
        member("amdgcn-amd-amdhsa", "gfx1100", &b"many words ".repeat(50)),
        member("amdgcn-amd-amdhsa", "gfx90a:sramecc+:xnack-", b"\0\x01\x02"),
        member("nvptx64-nvidia-cuda", "sm_90", b".version 8.0"),
    ]
}

/// A directory with each sample in a file named after its index.
fn sample_files() -> Outcome<TempDir> {
    let dir = tempfile::tempdir()?;
    for (index, member) in samples().iter().enumerate() {
        fs::write(dir.path().join(format!("{index}.o")), &member.bytes)?;
    }
    Ok(dir)
}

fn reads_llvm_offload_binary() -> Outcome {
    let dir = sample_files()?;
    let mut command = Command::new(tool("llvm-offload-binary-22")?);
    for (index, Member { triple, arch, .. }) in samples().iter().enumerate() {
        command
            .arg(format!("--image=file={index}.o,triple={triple},arch={arch},kind=hip,more=yes"));
    }
    output_of(command.args(["-o", "all"]).current_dir(&dir))?;
    assert_eq!(members(&fs::read(dir.path().join("all"))?)?, Some(samples()));
    Ok(())
}

fn writes_for_llvm_offload_binary() -> Outcome {
    let dir = tempfile::tempdir()?;
    fs::write(dir.path().join("all"), write(&samples()))?;
    for (index, Member { triple, arch, bytes }) in samples().into_iter().enumerate() {
        let wanted = format!("--image=file={index},triple={triple},arch={arch}");
        let mut command = Command::new(tool("llvm-offload-binary-22")?);
        output_of(command.args(["all", &wanted]).current_dir(&dir))?;
        assert_eq!(fs::read(dir.path().join(index.to_string()))?, *bytes);
    }
    Ok(())
}

fn reads_bundle(compressed_version: Option<&str>) -> Outcome {
    let dir = sample_files()?;
    let mut command = Command::new(tool("clang-offload-bundler-22")?);
    let mut targets = "--targets=host-x86_64-unknown-linux-gnu".to_owned();
    command.args(["--type=o", "--bundle-align=64", "--output=all", "--input=/dev/null"]);
    for (index, Member { triple, arch, .. }) in samples().iter().enumerate() {
        targets += &format!(",hipv4-{triple}--{arch}");
        command.arg(format!("--input={index}.o"));
    }
    if let Some(version) = compressed_version {
        command.arg("--compress").env("COMPRESSED_BUNDLE_FORMAT_VERSION", version);
    }
    output_of(command.arg(targets).current_dir(&dir))?;

    let bundle = fs::read(dir.path().join("all"))?;
    if compressed_version.is_some_and(|version| bundle[4].to_string() != version) {
        return Err(Stop::Fail(format!("the bundler wrote {:?}", &bundle[..8])));
    }
    assert_eq!(members(&bundle)?, Some(samples()));
    // A .hip_fatbin section has a bundle for each source file, at multiples of 4,096.
    let mut section = bundle.clone();
    section.resize(4096, 0);
    assert_eq!(members(&section)?, Some(samples()));
    section.extend(&bundle);
    assert!(members(&section).unwrap_err().details().contains("bundle at offset 4096;"));
    for length in 0..bundle.len() {
        assert!(!matches!(members(&bundle[..length]), Ok(Some(_))), "cut to {length}");
    }
    let mut damaged = bundle.clone();
    for index in 0..bundle.len() {
        damaged[index] ^= 0xff;
        assert!(members(&damaged).ok().flatten().is_none_or(|found| found.len() <= 4));
        damaged[index] ^= 0xff;
    }
    Ok(())
}
