//! Builds generated kernels, runs them, and compares all that they write with the interpreter.
//!
//! A worker process does that for each source, so a crash or a hang costs only that source.

mod device;
mod job;
mod worker;

use std::env;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use job::{Failure, Job, KERNELS_PER_SOURCE, Rig, Stage, Tally};
use offload_test_support::{Outcome, Stop, run, trial};

/// How long a kernel that is run alone is shrunk for.
const SHRINKING: Duration = Duration::from_secs(180);

fn main() -> ExitCode {
    if let Ok(job) = env::var(job::VARIABLE) {
        worker::work(&serde_json::from_str(&job).unwrap());
        return ExitCode::SUCCESS;
    }
    let rigs = [("clang", Rig::Clang), ("gcc", Rig::Gcc), ("vulkan", Rig::Vulkan)];
    run(rigs.map(|(name, rig)| trial(name, move || check(name, rig))).into())
}

fn variable(name: &str) -> Option<u64> {
    let text = env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} is '{text}', which is no whole number")))
}

fn check(name: &str, rig: Rig) -> Outcome {
    let seed = variable("OFFLOAD_TEST_SEED").unwrap_or(1);
    let job = |kernels| Job { rig, seed, kernels, removed: Vec::new() };
    if let Some(kernel) = variable("OFFLOAD_TEST_KERNEL") {
        return repeat(name, job(kernel..kernel + 1));
    }
    let time = variable("OFFLOAD_TEST_MINUTES").map(|minutes| Duration::from_secs(60 * minutes));
    let start = Instant::now();
    let goes_on =
        |source: &u64| time.map_or(*source < rig.quick_sources(), |t| start.elapsed() < t);
    let (mut tally, mut failures) = (Tally::default(), 0);
    for source in (0..).take_while(goes_on) {
        let job = job(source * KERNELS_PER_SOURCE..(source + 1) * KERNELS_PER_SOURCE);
        let Some(failure) = job.run(&mut tally)? else { continue };
        for (job, failure) in culprits(job, failure)? {
            failures += 1;
            eprintln!("\n{}", job.report(name, &failure)?);
        }
    }
    eprintln!("\n{name}, seed {seed}: {tally}; {failures} failures");
    if failures > 0 {
        return Err(Stop::Fail(format!("{failures} kernels failed, as reported above")));
    }
    if tally.refused.values().sum::<u64>() * 5 > tally.launches {
        return Err(Stop::Fail("the interpreter refused too many launches".into()));
    }
    Ok(())
}

/// The kernels that fail alone, or else the whole source.
fn culprits(job: Job, failure: Failure) -> Outcome<Vec<(Job, Failure)>> {
    let mut culprits = Vec::new();
    // Those before the first wrong one have passed.
    for kernel in failure.kernel.unwrap_or(job.kernels.start)..job.kernels.end {
        let alone = Job { kernels: kernel..kernel + 1, ..job.clone() };
        culprits.extend(alone.run(&mut Tally::default())?.map(|failure| (alone, failure)));
    }
    Ok(if culprits.is_empty() { vec![(job, failure)] } else { culprits })
}

/// Runs one kernel. If it fails, removes each statement that the failure does not need.
fn repeat(name: &str, mut job: Job) -> Outcome {
    let Some(mut failure) = job.run(&mut Tally::default())? else { return Ok(()) };
    eprintln!("\n{}\nShrinking it.", job.report(name, &failure)?);
    let (start, mut statement, mut removed_before) = (Instant::now(), 0, 0);
    while start.elapsed() < SHRINKING {
        match job.generate().remove(0).remove(statement) {
            None if removed_before == job.removed.len() => break,
            None => (statement, removed_before) = (0, job.removed.len()),
            Some(false) => statement += 1,
            Some(true) => {
                let smaller =
                    Job { removed: [&job.removed[..], &[statement]].concat(), ..job.clone() };
                let is_alike = |other: &Failure| {
                    other.stage == failure.stage
                        && (other.stage != Stage::Build || other.cause() == failure.cause())
                };
                match smaller.run(&mut Tally::default())?.filter(is_alike) {
                    Some(still) => (job, failure) = (smaller, still),
                    None => statement += 1,
                }
            }
        }
    }
    Err(Stop::Fail(job.report(name, &failure)?))
}
