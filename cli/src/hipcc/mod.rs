//! `offload hipcc`: a C++ compiler's command line around clang, which adds the device code.
//!
//! Each HIP source is read once for every target, and then once for the host, whose object embeds
//! the image. With `-fgpu-rdc` the object embeds IR instead, and the link makes one image of all.

mod archives;
mod build;
mod installation;
mod invocation;
mod options;
mod response;
mod rule;
mod targets;

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use build::Build;
use installation::Installation;
use invocation::Invocation;
use offload_device_bins::hip::Toolchain;

use crate::Result;

pub const USAGE: &str = "offload hipcc [--target <TARGET>...] [OPTIONS] <FILE>... [-o <PROGRAM>]";
pub const HELP: &str = "\
Options of its own:
  --target <TARGET>...   host, vulkan, or a GPU such as sm_90 or gfx1100, split by spaces or commas
                         [default: those in OFFLOAD_HIP_TARGETS, or else this machine's devices]
  --offload-arch=<GPU>   Add a target
  --cpu <SET>            Build one instruction set for the CPU device, also as -march=SET
  --genco                Make only the image, for hipModuleLoad
  -fgpu-rdc              Let device code use the functions and variables of other sources
  -v                     Also say how each kernel will run on the CPU

All others are clang's, such as -c, -o, -I, -D, -O, -g, -std=, -l and -L. The default is -O3.
Files that end in .hip, .cu, .cpp, .cc or .cxx are HIP; -x c++ compiles them as plain C++.

Examples:
  offload hipcc --target host sm_90 gfx1100 saxpy.hip -o saxpy
  make CXX='offload hipcc --target host'";

/// The arguments, if this is the command and clap need not print its help. Under the name `hipcc`
/// the program is this command alone, and also as `hip++`, since CMake's HIP language refuses the first.
pub fn arguments() -> Option<Vec<OsString>> {
    let mut words = env::args_os();
    let program = words.next()?;
    if matches!(Path::new(&program).file_name()?.to_str(), Some("hipcc" | "hip++")) {
        return Some(words.collect());
    }
    let arguments: Vec<_> = (words.next()? == "hipcc").then(|| words.collect())?;
    (!asks_for_help(&arguments)).then_some(arguments)
}

fn asks_for_help(arguments: &[OsString]) -> bool {
    matches!(arguments, [only] if only == "-h" || only == "--help")
}

pub fn run(arguments: Vec<OsString>) -> Result<ExitCode> {
    if asks_for_help(&arguments) {
        crate::cc::write(
            "-".as_ref(),
            format!("Usage: {USAGE}\n\n{HELP}\n").as_bytes(),
            &mut std::io::stdout(),
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    let invocation = Invocation::parse(response::expand(arguments)?)?;
    offload_supervisor::supervise();
    let installation = Installation::find()?;
    if invocation.is_verbose() {
        installation.announce();
    }
    if invocation.has_option(|option| option == b"--version") {
        // Builds know hipcc by this line, which clang's own then follow.
        crate::cc::write("-".as_ref(), b"HIP version: 7.1.0-0\n", &mut std::io::stdout())?;
    }
    let toolchain = Toolchain::find(installation.headers.clone(), &targets::choose(&invocation)?)?;
    match Build::new(&invocation, &installation, &toolchain)?.run() {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(error) if error.is::<build::Reported>() => Ok(ExitCode::FAILURE),
        Err(error) => Err(error),
    }
}
