use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use amdgpu_sim::Simulator;
use clap::Parser;

/// Runs a command with a simulated gfx1100 present.
#[derive(Parser)]
struct Arguments {
    /// How many GPUs there are
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=2))]
    gpus: u8,
    /// Have two GPUs that can be given each other's memory
    #[arg(long, conflicts_with = "gpus")]
    linked: bool,
    /// Append every AQL packet and its kernel arguments to FILE, as lines of JSON
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn main() -> ExitCode {
    let Arguments { gpus, linked, record, command } = Arguments::parse();
    let mut simulator = match Simulator::find() {
        Ok(simulator) if linked => simulator.linked(),
        Ok(simulator) => simulator.gpus(gpus),
        Err(reason) => {
            eprintln!("amdgpu-sim: {reason}");
            return ExitCode::from(125);
        }
    };
    if let Some(file) = record {
        simulator = simulator.record(file);
    }
    let error = Command::new(&command[0]).args(&command[1..]).envs(simulator.environment()).exec();
    eprintln!("amdgpu-sim: cannot run {}: {error}", command[0].display());
    ExitCode::from(127)
}
