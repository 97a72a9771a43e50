//! The `offload` command.

mod cc;
mod completions;
mod conformance;
mod hipcc;
mod info;
mod inspect;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Lists devices, and builds and inspects device images.
#[derive(Parser)]
#[command(name = "offload", version)]
#[command(after_help = "\
Environment:
  OFFLOAD_PLUGINS      Use only these back ends, such as cuda,host
  OFFLOAD_PLUGIN_PATH  Folders to load more plugins from

Exit status: 0 on success, 1 on failure, 2 for a wrong command line.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices, and say why a back end has none
    Info(info::Arguments),
    /// Build kernels in C, C++ or LLVM IR into an image
    Cc(Box<cc::Arguments>),
    /// Build a program in HIP, with the options of a C++ compiler
    #[command(override_usage = hipcc::USAGE, after_help = hipcc::HELP)]
    Hipcc,
    /// Show an image's targets, kernels and globals, without a device
    Inspect(inspect::Arguments),
    /// Run the conformance suite on the devices found, a plugin's included
    #[command(long_about = None, after_help = conformance::EXAMPLES)]
    #[command(mut_args = conformance::reword)]
    Conformance(Box<offload_conformance::Arguments>),
    /// Print a script that completes this command in a shell
    Completions(completions::Arguments),
}

fn main() -> ExitCode {
    let result = match hipcc::arguments() {
        Some(arguments) => hipcc::run(arguments),
        None => run(&Arguments::command().get_matches_from(cc::respell(std::env::args_os()))),
    };
    match result {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&*error) => ExitCode::SUCCESS,
        Err(error) => match error.downcast::<clap::Error>() {
            Ok(usage) => usage.exit(),
            Err(error) => {
                tell(format_args!("offload: {error}"));
                ExitCode::FAILURE
            }
        },
    }
}

fn run(matches: &ArgMatches) -> Result<ExitCode> {
    let mut out = io::BufWriter::new(io::stdout());
    let (_, own_matches) = matches.subcommand().expect("clap requires a subcommand");
    match Arguments::from_arg_matches(matches)?.command {
        Command::Info(arguments) => info::run(arguments, &mut out)?,
        Command::Cc(arguments) => cc::run(&arguments, own_matches, &mut out)?,
        Command::Hipcc => unreachable!("clap sees this command only to print its help"),
        Command::Inspect(arguments) => inspect::run(arguments, &mut out)?,
        Command::Completions(arguments) => completions::run(arguments, &mut out)?,
        Command::Conformance(arguments) => return Ok(conformance::run(*arguments)),
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// A reader such as `head` has seen enough, which is no failure.
fn is_closed_pipe(error: &(dyn Error + 'static)) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
fn tell(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}
