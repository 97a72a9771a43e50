//! The CPU device on all cores, beside itself on one and beside OpenMP loops.

use std::ffi::CStr;
use std::path::Path;
use std::process::Command;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use offload_abi::AllocType;

use super::build::{self, NATIVE, Programs, Source, source};
use super::{Run, open, open_in_worker};
use crate::Options;
use crate::client::{Address, Client};
use crate::table::{Contender, Peer, Row, Table, time_each};

const KERNELS: Source = source!("kernels.c");
const LOOPS: Source = source!("loops.c");
const GROUP: u32 = 256;
const MOST_ITEMS: u32 = 4 << 20;
const ONE_CORE: &str = "one core";
/// Half of it warms up.
const SECONDS_PER_ROUND: f64 = 0.04;

pub const TABLE: Table = Table {
    name: "cpu-cores",
    title: "CPU device on many cores",
    contenders: &["offload", ONE_CORE, "loops"],
    rows: || CASES.iter().map(|&(label, peer, _)| Row::timed(label, Peer::Named(peer))).collect(),
    prepare,
    start,
    mean: None,
};

#[derive(Clone, Copy)]
enum Work {
    Launch(Launch),
    /// Each thread keeps so many blocks, of so many sizes.
    Allocate(usize),
}

#[derive(Clone, Copy)]
struct Launch {
    /// Of the kernel and of the loop.
    name: &'static CStr,
    items: u32,
    /// The first item that has work, the end of those, and an addend or a number of rounds.
    arguments: [u32; 3],
    is_from_pinned_thread: bool,
}

#[repr(C, packed(4))]
struct Arguments(Address, [u32; 3]);

const fn launch(name: &'static CStr, items: u32, arguments: [u32; 3]) -> Launch {
    Launch { name, items, arguments, is_from_pinned_thread: false }
}

const fn add(items: u32) -> Work {
    Work::Launch(launch(c"add", items, [0, items, 3]))
}

/// The same amount of work, in these 64ths of the groups.
const fn compute(first: u32, end: u32) -> Launch {
    const PART: u32 = 4096;
    launch(c"compute", 64 * PART, [first * PART, end * PART, 6400 / (end - first)])
}

const CASES: &[(&str, &str, Work)] = &[
    ("launch and sync, 1 Ki items", ONE_CORE, add(1 << 10)),
    ("launch and sync, 4 Ki items", ONE_CORE, add(4 << 10)),
    ("launch and sync, 16 Ki items", ONE_CORE, add(16 << 10)),
    ("launch and sync, 64 Ki items", ONE_CORE, add(64 << 10)),
    ("launch and sync, 256 Ki items", ONE_CORE, add(256 << 10)),
    ("launch and sync, 1 Mi items", "loops", add(1 << 20)),
    ("launch and sync, 4 Mi items", "loops", add(MOST_ITEMS)),
    ("arithmetic in all groups", "loops", Work::Launch(compute(0, 64))),
    ("arithmetic in the first 1/64 of the groups", "loops", Work::Launch(compute(0, 1))),
    ("arithmetic in the last 1/64 of the groups", "loops", Work::Launch(compute(63, 64))),
    (
        "arithmetic in all groups, from a pinned thread",
        ONE_CORE,
        Work::Launch(Launch { is_from_pinned_thread: true, ..compute(0, 64) }),
    ),
    ("allocate and free 4 KiB, a thread on each core", ONE_CORE, Work::Allocate(1)),
    ("the same with 32 blocks of 4 to 128 KiB each", ONE_CORE, Work::Allocate(32)),
];

fn prepare(options: &Options, folder: &Path) -> Result<String> {
    let has_clang = Command::new("clang-22").arg("--version").output().is_ok();
    let compiler = if has_clang { "clang-22" } else { "gcc" };
    build::images(options, folder, &[KERNELS], compiler, NATIVE)?;
    build::loops(folder, LOOPS, compiler, NATIVE)?;
    Ok(format!("{}, loops by {compiler}", open(options)?.describe()?))
}

/// Keeps the calling thread, and those that it starts, on the core that it has.
fn pin() -> Result<()> {
    // SAFETY: zeros are the empty set, and the core's number is within it.
    let outcome = unsafe {
        let mut cores = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut cores);
        libc::sched_setaffinity(0, size_of_val(&cores), &cores)
    };
    ensure!(outcome == 0, "cannot pin a thread");
    Ok(())
}

fn start(options: &Options, folder: &Path, contender: &str) -> Result<Contender> {
    if contender == ONE_CORE {
        pin()?;
    }
    let (client, is_loops) = (open_in_worker(options)?, contender == "loops");
    let (programs, queue) = (Programs::load(&client, folder)?, client.create_queue()?);
    let out = client.alloc(AllocType::MANAGED, 4 * MOST_ITEMS as usize)?;
    let (loops, reference) = (folder.join("loops.so"), folder.join("reference.so"));
    // SAFETY: both are loops.c.
    let [loops, reference] = [loops, reference].map(|it| unsafe { libloading::Library::new(it) });
    let (loops, reference) = (loops?, reference?);
    let mut checked_row = None;
    Ok(Box::new(move |row| {
        let work = match CASES[row].2 {
            Work::Launch(work) if !(is_loops && work.is_from_pinned_thread) => work,
            Work::Allocate(blocks) if !is_loops => return allocate(&client, blocks).map(Some),
            _ => return Ok(None),
        };
        let kernel = programs.kernel(&client, work.name).context("the image lacks the kernel")?;
        let (client, arguments) = (&*client, Arguments(out, work.arguments));
        let launch = || {
            client.launch(queue, kernel, [work.items / GROUP, 1, 1], [GROUP, 1, 1], &arguments)?;
            client.sync(queue)
        };
        if work.is_from_pinned_thread {
            let pinned = || pin().and_then(|()| time_warm(launch));
            let seconds = thread::scope(|scope| scope.spawn(pinned).join());
            return seconds.expect("it does not panic").map(Some);
        }
        let mut as_loop = loop_of(&loops, work, out)?;
        let mut run = || if is_loops { as_loop() } else { launch() };
        if checked_row.replace(row) != Some(row) {
            let mut expected = vec![0u32; work.items as usize];
            loop_of(&reference, work, expected.as_mut_ptr() as Address)?()?;
            // SAFETY: the array is that long, and no work is running while a slice is in use.
            let words =
                || unsafe { std::slice::from_raw_parts_mut(out as *mut u32, expected.len()) };
            words().fill(0);
            run()?;
            ensure!(*words() == expected, "the result is wrong");
        }
        time_warm(run).map(Some)
    }))
}

fn loop_of(library: &libloading::Library, work: Launch, out: Address) -> Result<Run> {
    // SAFETY: every loop has this signature, and the library outlives the runs.
    let function: extern "C" fn(Address, u32, u32, u32, u32) = *unsafe { library.get(work.name) }?;
    let [first, end, value] = work.arguments;
    Ok(Box::new(move || {
        function(out, work.items, first, end, value);
        Ok(())
    }))
}

/// Threads take many short runs to wake, so the first half of the round is not timed.
fn time_warm(mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    let (start, mut count) = (Instant::now(), 0);
    while start.elapsed().as_secs_f64() < SECONDS_PER_ROUND / 2.0 {
        run()?;
        count += 1;
    }
    time_each(count.max(1), run)
}

/// The slowest thread's time, over the allocations of all threads.
fn allocate(client: &Client, blocks: usize) -> Result<f64> {
    const EACH: usize = 100_000;
    let threads = thread::available_parallelism()?.get();
    let everyone = Barrier::new(threads);
    let allocate = |turn: usize| client.alloc(AllocType::DEVICE, (1 + turn * 7 % blocks) << 12);
    let run = || {
        let live = (0..blocks).map(allocate).collect::<Result<Vec<_>>>();
        everyone.wait();
        let (mut live, mut places) = (live?, (0..blocks).cycle());
        let seconds = time_each(EACH, || {
            let place = places.next().expect("it has no end");
            client.free(live[place])?;
            allocate(place).map(|block| live[place] = block)
        })?;
        live.into_iter().try_for_each(|block| client.free(block)).map(|()| seconds)
    };
    thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        let mut times = running.into_iter().map(|it| it.join().expect("it does not panic"));
        times.try_fold(0.0, |slowest: f64, seconds| Ok(slowest.max(seconds? / threads as f64)))
    })
}
