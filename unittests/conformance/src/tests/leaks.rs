//! Cycles of creating and destroying leave memory, threads and descriptors flat.

use std::fs;

use super::process::static_user_variables;
use super::program::bias_of;
use crate::client::cuda::simulated_objects;
use crate::harness::soak;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    idle_queues: Alone,
    busy_queues: Alone,
    events: Alone,
    programs_and_symbols: Alone,
    allocations: Alone,
    registrations: Alone,
    failed_calls: Alone,
    init_and_shutdown: Alone,
    dlopen_and_dlclose: Alone,
];

const GAUGES: [&str; 6] =
    ["heap bytes", "resident bytes", "threads", "descriptors", "mappings", "driver objects"];

fn gauges() -> [i64; 6] {
    // SAFETY: these only read the process's own figures.
    let (heap, page) = unsafe { (libc::mallinfo2(), libc::sysconf(libc::_SC_PAGESIZE) as usize) };
    let entries = |folder| fs::read_dir(folder).unwrap().count();
    let read = |file| fs::read_to_string(file).unwrap();
    let resident: usize = read("/proc/self/statm").split(' ').nth(1).unwrap().parse().unwrap();
    [
        heap.uordblks + heap.hblkhd,
        resident * page,
        entries("/proc/self/task"),
        entries("/proc/self/fd"),
        read("/proc/self/maps").lines().count(),
        simulated_objects().map_or(0, |objects| objects.iter().sum::<u64>() as usize),
    ]
    .map(|gauge| gauge as i64)
}

const BATCHES: usize = 5;
const MAX_BATCHES: usize = 15;

/// Less than one smallest heap block.
const NO_LEAK: usize = 16;

fn assert_flat(cycles: usize, mut cycle: impl FnMut(usize)) {
    assert_batches_flat(NO_LEAK, cycles, |batch| (0..batch).for_each(&mut cycle));
}

/// For cycles in which the driver compiles a kernel.
fn assert_flat_compiling(d: &Device, cycles: usize, mut cycle: impl FnMut(usize)) {
    let bytes_per_cycle = if d.has(Feature::LeakFreeCompiler) { NO_LEAK } else { 16 << 10 };
    assert_batches_flat(bytes_per_cycle, cycles, |batch| (0..batch).for_each(&mut cycle));
}

/// A leak shows in every batch, or in the total. Pools grow too, whenever scheduling makes the
/// backlog longer than ever before. That ends and a leak does not, so growth earns more batches.
fn assert_batches_flat(bytes_per_cycle: usize, cycles: usize, mut run: impl FnMut(usize)) {
    let batch = cycles.div_ceil(BATCHES);
    let steady = [(bytes_per_cycle * batch).clamp(4096, 1 << 20) as i64, 4 << 20, 0, 0, 0, 0];
    let total = [8 << 20, 128 << 20, 64, 16, 256, 256];
    let has_paused = |readings: &[[i64; 6]], gauge: usize| {
        readings.windows(2).any(|pair| pair[1][gauge] - pair[0][gauge] <= steady[gauge])
    };
    let mut readings = Vec::with_capacity(MAX_BATCHES);
    for count in 1..=MAX_BATCHES {
        run(batch);
        readings.push(gauges());
        if count >= BATCHES && (0..GAUGES.len()).all(|gauge| has_paused(&readings, gauge)) {
            break;
        }
    }
    for (gauge, name) in GAUGES.into_iter().enumerate() {
        let values: Vec<_> = readings.iter().map(|reading| reading[gauge]).collect();
        let growth = values[values.len() - 1] - values[0];
        let is_flat = has_paused(&readings, gauge) && growth <= total[gauge];
        assert!(is_flat, "{name} after each {batch} cycles: {values:?}");
    }
}

const MILLION: usize = 1_000_000;
const LEAKS: &str = "it leaks queues, programs and streams";

fn idle_queues(d: &Device) {
    llvm_defect(LEAKS);
    assert_flat(soak(5000, MILLION), |_| drop(d.queue()));
}

fn busy_queues(d: &Device) {
    llvm_defect(LEAKS);
    let buffer = d.zeros::<u32>(1);
    assert_flat(soak(1000, MILLION), |_| {
        let queue = d.queue();
        let gate = queue.block();
        queue.upload(&buffer, &[1]);
        let event = queue.event();
        queue.destroy();
        gate.open();
        event.sync();
    });
}

fn events(d: &Device) {
    let (queue, other, buffer) = (d.queue(), d.queue(), d.zeros::<u32>(1));
    let has_timing = has_additions();
    assert_flat(soak(5000, MILLION), |cycle| {
        queue.fill(&buffer, &[1]);
        other.wait(&[&if has_timing && cycle % 2 == 0 {
            queue.timed_event()
        } else {
            queue.event()
        }]);
        // The backlog's peak must fit the total: the validation layer takes 80 KB per event.
        if cycle % 20 == 19 {
            other.sync();
            queue.sync();
        }
    });
}

fn programs_and_symbols(d: &Device) {
    llvm_defect(LEAKS);
    let (queue, image) = (d.queue(), d.image(&GLOBALS));
    assert_flat_compiling(d, soak(500, MILLION), |_| {
        let program = d.load(&image).unwrap();
        program.global::<u32>("table");
        queue.launch(program.kernel("write_table"), ONE, &[]);
        program.destroy();
        queue.sync();
    });
}

fn allocations(d: &Device) {
    llvm_defect("it frees memory with no regard for queued work");
    let queue = d.queue();
    assert_batches_flat(NO_LEAK, soak(5000, MILLION), |batch| {
        for cycle in 0..batch {
            let buffer = d.alloc::<u32>(d.kinds()[cycle % 3], 1 << (cycle % 20));
            queue.fill(&buffer.slice(0, 1), &[1]);
            buffer.free();
            if cycle % 10 == 9 {
                queue.sync();
            }
        }
        // Scheduling decides how many freed blocks the pool holds. The group `pool` tests its bound.
        d.trim();
    });
}

fn registrations(d: &Device) {
    let mut bytes = vec![0u8; 1 << 16];
    assert_flat(soak(2000, MILLION), |cycle| {
        drop(d.register(&mut bytes[cycle % 60_000..][..5000]))
    });
}

fn failed_calls(d: &Device) {
    llvm_defect(LEAKS);
    let (program, junk) = (d.program(&BASIC), noise(1000));
    assert_flat(soak(2000, MILLION), |_| {
        program.find("absent", KERNEL).unwrap_err();
        d.load(&junk).unwrap_err();
    });
}

fn init_and_shutdown(d: &Device) {
    llvm_defect(LEAKS);
    let image = d.image(&BASIC);
    assert_flat_compiling(d, soak(15, 1000), |_| {
        // The shutdown has to release all of this.
        let d = &d.find_again();
        let (queue, program) = (d.queue(), d.load(&image).unwrap());
        assert_eq!(bias_of(d, &program), 0);
        queue.call(|| ());
        queue.fill(&d.alloc::<u8>(DEVICE, 1 << 20).leak(), &[1]);
        std::mem::forget((queue.event(), queue, program));
        ok!(olShutDown());
        assert!(simulated_objects().is_none_or(|objects| objects == [0; 6]));
        ok!(olInit());
    });
}

fn dlopen_and_dlclose(d: &Device) {
    llvm_defect(LEAKS);
    d.needs(Feature::UseInDlopen);
    // This process keeps the library under test open, so a copy of it has to come and go.
    let copy = tempfile::NamedTempFile::new().unwrap();
    fs::copy(library_file(), &copy).unwrap();
    let user = STATIC_USER.path(HOST_TARGET);
    for (name, value) in static_user_variables(d, copy.path()) {
        set_variable(name, value);
    }
    ok!(olShutDown());
    let mut cycles = 0;
    assert_flat(soak(15, 1000), |_| {
        // SAFETY: its constructor and destructor use the library and nothing else.
        drop(unsafe { libloading::Library::new(&user) }.unwrap());
        cycles += 1;
    });
    assert_eq!(standard_output(), "stored 1\nstored 2\nshut down\n".repeat(cycles));
}
