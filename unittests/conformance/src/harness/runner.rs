//! Makes a trial of each test for each device, or pair of devices, of each rig.

use std::process::ExitCode;
use std::sync::Arc;
use std::{env, thread};

use libtest_mimic::{Arguments, Trial};
use offload_test_support::{Outcome, Stop, missing, trial};

use super::pool::Pool;
use super::protocol::{Reply, Request, WORKER_VARIABLE};
use super::{Body, Process, Rig, worker};
use crate::tests::{GROUPS, Scope};

/// Each worker holds a context on each GPU, and a GPU runs one context at a time.
const MOST_WORKERS: usize = 4;

/// Runs the suite on each rig. A rig that is not there comes as its name and the reason.
pub fn run(
    arguments: Arguments,
    rigs: impl IntoIterator<Item = Result<Rig, (String, Stop)>>,
) -> ExitCode {
    run_trials(arguments, rigs, false)
}

/// The same for one rig, but selecting no trial is a failure: the device may not have loaded.
pub fn run_some(arguments: Arguments, rig: Rig) -> ExitCode {
    run_trials(arguments, vec![Ok(rig)], true)
}

/// It returns only in the runner's own process.
pub fn serve_if_worker() {
    if env::var_os(WORKER_VARIABLE).is_some() {
        worker::serve();
    }
}

fn run_trials(
    mut arguments: Arguments,
    rigs: impl IntoIterator<Item = Result<Rig, (String, Stop)>>,
    needs_a_trial: bool,
) -> ExitCode {
    serve_if_worker();
    let scratch = match tempfile::tempdir() {
        Ok(scratch) => scratch,
        Err(error) => {
            eprintln!("cannot create a temporary folder: {error}");
            return ExitCode::FAILURE;
        }
    };
    let (mut trials, mut pools) = (Vec::new(), Vec::new());
    for rig in rigs {
        match rig {
            Ok(mut rig) => {
                rig.cache.get_or_insert_with(|| scratch.path().into());
                let pool = Arc::new(Pool::new(rig));
                trials.extend(trials_of(&pool));
                pools.push(pool);
            }
            Err((name, stop)) => trials.push(trial(name, || Err(stop))),
        }
    }
    if needs_a_trial && trials.iter().all(|trial| arguments.is_filtered_out(trial)) {
        let devices = list_devices(&pools[0]).map(|devices| devices.join(", "));
        let (Ok(devices) | Err(Stop::Skip(devices) | Stop::Fail(devices))) = devices;
        eprintln!(
            "error: no trial is selected. `offload info` explains absent devices. Listing them gave: {devices}"
        );
        return ExitCode::FAILURE;
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    arguments.test_threads.get_or_insert(cores.min(MOST_WORKERS));
    let mut code = libtest_mimic::run(&arguments, trials).exit_code();
    for pool in pools {
        if let Err(Stop::Fail(message)) = pool.close() {
            eprintln!("error: {} failed: {message}", name(&pool.rig, &["the last olShutDown"]));
            code = ExitCode::FAILURE;
        }
    }
    code
}

fn name(rig: &Rig, parts: &[&str]) -> String {
    format!("{}::{}", rig.name, parts.join("::")).trim_start_matches("::").into()
}

/// `cuda` for `cuda0`.
pub fn kind(device: &str) -> &str {
    device.trim_end_matches(|c: char| c.is_ascii_digit())
}

fn list_devices(pool: &Pool) -> Outcome<Vec<String>> {
    match pool.ask(&Request::ListDevices, Process::Shared)? {
        Reply::Devices(devices) => Ok(devices),
        _ => Err(Stop::Fail("the worker listed no devices".into())),
    }
}

fn trials_of(pool: &Arc<Pool>) -> Vec<Trial> {
    let rig = &pool.rig;
    let devices = match list_devices(pool) {
        Ok(devices) => devices,
        Err(stop) => return vec![trial(name(rig, &["list_devices"]), || Err(stop))],
    };
    let mut trials = Vec::new();
    for (wanted, need) in &rig.needs {
        if !devices.iter().any(|device| kind(device) == wanted) {
            let stop = missing(need, format!("the library lists no {wanted} device"));
            trials.push(trial(name(rig, &[wanted]), || Err(stop)));
        }
    }
    for subjects in subjects(rig, &devices) {
        let label = if subjects.is_empty() { "library".into() } else { subjects.join("+") };
        for group in GROUPS {
            let is_listed = match group.scope {
                Scope::Everywhere | Scope::Additions => true,
                Scope::Cpu => subjects.iter().all(|device| kind(device) == "cpu"),
                Scope::Cuda => subjects.iter().all(|device| kind(device) == "cuda"),
                Scope::Vulkan => subjects.iter().all(|device| kind(device) == "vulkan"),
                Scope::SimulatedCuda => rig.is_on_simulated_cuda(),
            };
            let is_wanted = rig.groups.is_empty() || rig.groups.iter().any(|it| it == group.name);
            let is_repeat = matches!(&subjects[..], [device] if &device[kind(device).len()..] != "0")
                && rig.first_device_groups.iter().any(|it| it == group.name);
            if !is_listed || !is_wanted || is_repeat {
                continue;
            }
            for test in group.tests {
                let arity = match test.body {
                    Body::Library(_) => 0,
                    Body::Device(_) => 1,
                    Body::Pair(_) => 2,
                };
                if arity == subjects.len() {
                    let request = Request::Run {
                        group: group.name.into(),
                        test: test.name.into(),
                        devices: subjects.clone(),
                    };
                    let name = name(rig, &[&label, group.name, test.name]);
                    let pool = pool.clone();
                    trials.push(trial(name, move || match pool.ask(&request, test.process)? {
                        Reply::Skipped(reason) => Err(Stop::Skip(reason)),
                        _ => Ok(()),
                    }));
                }
            }
        }
    }
    trials
}

/// No device, each device, and enough pairs to have every two kinds in both orders.
fn subjects(rig: &Rig, devices: &[String]) -> Vec<Vec<String>> {
    let is_tested = |device: &String| {
        rig.other_devices || rig.needs.iter().any(|(wanted, _)| wanted == kind(device))
    };
    let mut subjects = vec![vec![]];
    subjects.extend(devices.iter().map(|device| vec![device.clone()]));
    let number = |device: &str| device[kind(device).len()..].parse().unwrap_or(0_usize);
    for a in devices {
        for b in devices {
            // The first two of one kind, or the first of each.
            if number(a) + number(b) == usize::from(kind(a) == kind(b)) {
                subjects.push(vec![a.clone(), b.clone()]);
            }
        }
    }
    subjects.retain(|subjects| subjects.is_empty() || subjects.iter().any(is_tested));
    subjects
}
