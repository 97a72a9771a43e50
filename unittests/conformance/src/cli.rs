//! The command line.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use crate::artifacts;
use crate::features::Feature;
use crate::harness::{Rig, run_some};
use crate::pack::{IMAGES, LIBRARY, pack};

/// Tests a library that exports the ol* API on each of its devices.
#[derive(clap::Parser)]
#[command(name = "offload-conformance", about, long_about = None)]
// In place of libtest's, which has neither the command's name nor its purpose.
#[command(
    help_template = "{about-with-newline}\n{usage-heading} {usage}\n\n{all-args}{after-help}"
)]
// libtest's flags are a group of the same name.
#[group(skip)]
pub struct Arguments {
    /// The library to test [default: liboffload.so.1 beside this program or in ../lib, else the
    /// system's]
    #[arg(long, value_name = "FILE")]
    library: Option<PathBuf>,

    /// Images from --pack or --sources; missing ones are built [default: images beside this program]
    #[arg(long, value_name = "DIR")]
    images: Option<PathBuf>,

    /// Builds kernels for targets that `offload cc` does not know. The shell runs it with
    /// `[-DMACRO]... SOURCE -o IMAGE` appended, and with the target in OFFLOAD_TARGET
    #[arg(long, value_name = "COMMAND", conflicts_with = "pack")]
    compile: Option<String>,

    /// Instead of testing, write the kernels' sources into a folder, with a Makefile that builds
    /// them for --images
    #[arg(long, value_name = "DIR", conflicts_with = "pack")]
    sources: Option<PathBuf>,

    /// Skip the tests of what the devices are known to lack
    #[arg(long, value_name = "FEATURE", value_delimiter = ',')]
    without: Vec<Feature>,

    /// Fail a trial that takes longer [default: 120, or more with OFFLOAD_TEST_SOAK]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout: Option<u64>,

    /// Instead of testing, write this program, the library and the images into a folder that runs
    /// without Rust or clang
    #[arg(long, value_name = "DIR", requires = "target")]
    pack: Option<PathBuf>,

    /// A target to pack images for, such as host or sm_90
    #[arg(long, requires = "pack", value_delimiter = ',')]
    target: Vec<String>,

    #[command(flatten)]
    trials: Trials,
}

/// libtest's flags, without its text for `--help`.
#[derive(clap::Args)]
#[group(skip)]
struct Trials {
    #[command(flatten)]
    flags: libtest_mimic::Arguments,
}

/// Tests or packs, as the arguments say. It forks, so that an interrupted run leaves no temporary
/// files, and returns in the child: call it first thing in a program's `main`.
pub fn main(arguments: Arguments) -> ExitCode {
    crate::harness::serve_if_worker();
    offload_supervisor::supervise();
    try_main(arguments).unwrap_or_else(|error| {
        eprintln!("offload-conformance: {error}");
        ExitCode::FAILURE
    })
}

fn try_main(arguments: Arguments) -> Result<ExitCode, Box<dyn Error>> {
    let program = env::current_exe()?;
    let beside = |name: &str| Some(program.with_file_name(name)).filter(|path| path.exists());
    let library = (arguments.library)
        .or_else(|| beside(LIBRARY))
        .or_else(|| beside(&format!("../lib/{LIBRARY}")))
        .unwrap_or_else(|| LIBRARY.into());
    if let Some(folder) = arguments.sources {
        offload_supervisor::uninterrupted(|| artifacts::write_kernel_sources(&folder))
            .map_err(|error| format!("cannot write into {}: {error}", folder.display()))?;
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(folder) = arguments.pack {
        pack(&folder, &program, &library, &arguments.target)?;
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(folder) = arguments.images.as_ref().filter(|folder| !folder.is_dir()) {
        return Err(format!("{} is not a folder", folder.display()).into());
    }
    // SAFETY: the user names a library that exports the API. Opening it starts no driver.
    let _opened = unsafe { libloading::Library::new(&library) }.map_err(|error| {
        format!("{}; name the library to test with --library", error.source().unwrap_or(&error))
    })?;
    let mut rig = Rig::new("", library);
    rig.images = arguments.images.or_else(|| beside(IMAGES));
    rig.compiler = arguments.compile;
    rig.without = arguments.without;
    rig.timeout = arguments.timeout.map_or(rig.timeout, Duration::from_secs);
    Ok(run_some(arguments.trials.flags, rig))
}
