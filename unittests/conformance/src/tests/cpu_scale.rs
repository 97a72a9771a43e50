//! The CPU device with thousands of programs, and under a pinned thread.

use std::fs;

use super::{asserts, constructors, math, printf, program};
use crate::harness::Body;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    programs_work_beyond_those_that_the_system_loads: Alone,
    further_programs_take_no_mappings: Alone,
    pinned_thread_pins_none_of_the_librarys: Alone,
];

fn programs(d: &Device, count: usize) -> Vec<Program> {
    let image = d.image(&GLOBALS);
    Vec::from_iter((0..count).map(|_| d.load(&image).unwrap()))
}

fn repeat(d: &Device, group: &[Test], name: &str) {
    let test = group.iter().find(|test| test.name == name).expect(name);
    let Body::Device(body) = test.body else { panic!("{name} takes no device") };
    body(d);
}

fn mappings() -> String {
    fs::read_to_string("/proc/thread-self/maps").unwrap()
}

fn programs_work_beyond_those_that_the_system_loads(d: &Device) {
    let _earlier = programs(d, 300);
    let from_files = || mappings().matches("offload-program").count();
    let before = from_files();
    let _with_imports = [&PRINT, &MATH, &MANGLED].map(|artifact| d.program(artifact));
    assert_eq!(from_files(), before);
    assert!(!mappings().contains(" rwxp "));
    repeat(d, program::TESTS, "programs_have_their_own_globals");
    repeat(d, constructors::TESTS, "objects_are_constructed");
    repeat(d, constructors::TESTS, "destructors_run_by_priority");
    repeat(d, asserts::TESTS, "failure_is_described");
    repeat(d, math::TESTS, "in_float");
    repeat(d, printf::TESTS, "conversions");
}

/// Even if every other one is destroyed.
fn further_programs_take_no_mappings(d: &Device) {
    let _earlier = programs(d, 4400);
    let before = mappings().lines().count();
    let kept = Vec::from_iter(programs(d, 600).into_iter().step_by(2));
    assert!(mappings().lines().count() < before + 30);
    for program in &kept {
        assert_eq!(program.global::<u32>("table").read(), [0; 64]);
        program.kernel("write_table").run(shape(1, 64), &[]);
        assert_eq!(program.global::<u32>("table").read()[63], 126);
    }
    drop(kept);
    repeat(d, program::TESTS, "programs_have_their_own_globals");
}

/// The name and the allowed cores of each thread.
fn affinities() -> Vec<(String, String)> {
    let describe = |thread: fs::DirEntry| {
        let status = fs::read_to_string(thread.path().join("status")).ok()?;
        let field = |name| Some(status.lines().find_map(|it| it.strip_prefix(name))?.trim().into());
        Some((field("Name:")?, field("Cpus_allowed_list:")?))
    };
    Vec::from_iter(fs::read_dir("/proc/self/task").unwrap().flatten().filter_map(describe))
}

/// It even starts the library.
fn pinned_thread_pins_none_of_the_librarys(d: &Device) {
    let cores: u32 = info(d.handle, DeviceInfo::NUM_COMPUTE_UNITS);
    if cores == 1 {
        skip("the process has one core");
    }
    ok!(olShutDown());
    let (_, all) = affinities().remove(0);
    on_threads(1, |_| {
        // SAFETY: zeros are the empty set, and the core's number is within it.
        unsafe {
            let mut one = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut one);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&one), &one), 0);
        }
        ok!(olInit());
        let d = devices().into_iter().find(Device::is_cpu).unwrap();
        assert_eq!(info::<u32, _>(d.handle, DeviceInfo::NUM_COMPUTE_UNITS), cores);
        let (queue, program, counter) = (d.queue(), d.program(&GROUPS), d.zeros::<u32>(1));
        queue.call(|| ());
        queue.launch(program.kernel("count"), shape(64, 64), &args![&counter]);
        queue.sync();
        for name in ["offload-cpu", "offload-worker"] {
            eventually(|| {
                let found = Vec::from_iter(affinities().into_iter().filter(|it| it.0 == name));
                !found.is_empty() && found.iter().all(|(_, allowed)| *allowed == all)
            });
        }
    });
}
