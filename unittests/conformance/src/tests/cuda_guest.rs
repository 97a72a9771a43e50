//! What NVIDIA's driver does to the process: its threads, and its shutdown at exit.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use offload_test_support::output_of;

use super::process::static_user_variables;
use crate::harness::rig;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    driver_s_threads_take_no_signals: Alone,
    exit_handlers_outlive_the_driver,
    work_that_outlives_the_driver_loses_no_device,
];

/// Each thread's name and whether it blocks `SIGUSR1`, by its id.
fn threads() -> BTreeMap<String, (String, bool)> {
    let describe = |task: fs::DirEntry| {
        let status = fs::read_to_string(task.path().join("status")).ok()?;
        let field = |key| status.lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
        let is_blocked =
            u64::from_str_radix(field("SigBlk:")?, 16).ok()? >> (libc::SIGUSR1 - 1) & 1;
        Some((field("Pid:")?.into(), (field("Name:")?.into(), is_blocked == 1)))
    };
    fs::read_dir("/proc/self/task").unwrap().flatten().filter_map(describe).collect()
}

fn driver_s_threads_take_no_signals(d: &Device) {
    llvm_defect("it lets the driver's threads take the program's signals");
    let before = threads();
    if before.is_empty() {
        skip("/proc does not show signal masks here");
    }
    let (program, word) = (d.load(WRITTEN_PTX.as_bytes()).unwrap(), d.alloc::<u32>(d.managed(), 1));
    program.kernel("write_index").run(ONE, &args![&word]);
    // Listing has started one of them already.
    eventually(|| threads().values().any(|(name, _)| name.starts_with("cuda")));
    let mut started = threads();
    started.retain(|id, (name, _)| name.starts_with("cuda") || !before.contains_key(id));
    assert!(started.len() > 1 && started.values().all(|thread| thread.1), "{started:?}");
}

fn late_user(d: &Device, arguments: &[&str]) -> String {
    needs_additions();
    let mut command = Command::new(LATE_USER.path(HOST_TARGET));
    output_of(command.args(arguments).envs(static_user_variables(d, &rig().library))).or_stop()
}

fn exit_handlers_outlive_the_driver(d: &Device) {
    assert_eq!(late_user(d, &[]), "holds 7\nolMemAlloc: too late\nshut down\n");
}

fn work_that_outlives_the_driver_loses_no_device(d: &Device) {
    let expected = "olSyncQueue: too late\nholds 7\nolMemAlloc: too late\nshut down\n";
    assert_eq!(late_user(d, &["stall"]), expected);
}
