use std::fs;
use std::process::Command;

use offload_test_support::{Outcome, output_of, tool};

/// What clang makes of HIP source for a gfx1100, without ROCm's headers and libraries.
pub fn hip(source: &str) -> Outcome<Vec<u8>> {
    tool("ld.lld-22")?;
    let dir = tempfile::tempdir()?;
    fs::write(dir.path().join("k.hip"), source)?;
    let mut command = Command::new(tool("clang-22")?);
    command.current_dir(&dir).args(["k.hip", "-O2", "-nogpuinc", "-nogpulib", "-o", "out"]);
    command.args(["--offload-arch=gfx1100", "--offload-device-only", "--no-gpu-bundle-output"]);
    output_of(command.arg(r#"-DKERNEL=extern "C" __attribute__((global))"#))?;
    Ok(fs::read(dir.path().join("out"))?)
}

/// What plain clang makes of C sources.
pub fn clang(sources: &[&str], flags: &str) -> Outcome<Vec<u8>> {
    tool("ld.lld-22")?;
    let dir = tempfile::tempdir()?;
    let mut command = Command::new(tool("clang-22")?);
    command.current_dir(&dir).args(["--target=amdgcn-amd-amdhsa", "-O2", "-o", "out"]);
    command.args(["-nogpulib", "-nostdlib", "-nostdlibinc"]).args(flags.split(' '));
    for (index, source) in sources.iter().enumerate() {
        let name = format!("{index}.c");
        fs::write(dir.path().join(&name), format!("#include <gpuintrin.h>\n{source}\n"))?;
        command.arg(name);
    }
    output_of(&mut command)?;
    Ok(fs::read(dir.path().join("out"))?)
}
