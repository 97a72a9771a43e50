//! `make install` into a staging folder, and what users do with the result after moving it.

mod drop_in;
mod examples;
mod llvm23;
mod packaging;
mod plugins;
mod prefix;
mod profile;
mod readme;

use std::process::ExitCode;

fn main() -> ExitCode {
    let trials = [
        plugins::trials(),
        packaging::trials(),
        drop_in::trials(),
        llvm23::trials(),
        profile::trials(),
        examples::trials(),
        readme::trials(),
    ];
    let status = offload_test_support::run(trials.into_iter().flatten().collect());
    prefix::remove();
    status
}
