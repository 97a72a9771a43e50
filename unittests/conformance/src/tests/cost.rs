//! What calls must not cost: heap allocations on fast paths, and processor time while waiting.

use std::mem::MaybeUninit;

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    repeated_look_up_allocates_nothing: CountingAllocations,
    cuda_launch_allocates_nothing: CountingAllocations,
    idle_library_sleeps: Alone,
    waiting_threads_sleep: Alone,
];

/// How often this thread allocates during `work`.
fn allocations_in(work: impl FnOnce()) -> usize {
    let mut count = 0;
    // SAFETY: allocation_counter.c is preloaded, and lets go of `count` before this returns.
    unsafe {
        let process = libloading::os::unix::Library::this();
        let watch = process.get::<unsafe extern "C" fn(*mut usize)>("count_allocations").unwrap();
        watch(&raw mut count);
        work();
        watch(null_mut());
    }
    count
}

fn repeated_look_up_allocates_nothing(d: &Device) {
    assert_eq!(allocations_in(|| drop(std::hint::black_box(Box::new(1)))), 1);
    let program = d.program(&GLOBALS);
    let look_up = || {
        output!(SymbolHandle, olGetSymbol(*program, c"write_table".as_ptr(), KERNEL));
        output!(SymbolHandle, olGetSymbol(*program, c"table".as_ptr(), GLOBAL));
    };
    look_up();
    assert_eq!(allocations_in(|| (0..100).for_each(|_| look_up())), 0);
}

fn cuda_launch_allocates_nothing(d: &Device) {
    llvm_defect("it promises nothing about allocations");
    if !d.is_cuda() {
        skip("only launches on CUDA are promised this");
    }
    if std::env::var_os("OFFLOAD_BATCH").is_some() {
        skip("OFFLOAD_BATCH is set, and a launch that gathers is copied");
    }
    let (queue, program, counter) = (d.queue(), d.program(&GROUPS), d.zeros::<u32>(1));
    let (count, arguments) = (program.kernel("count"), args![&counter]);
    let launch_and_sync = || {
        (0..3).for_each(|_| queue.launch(count, ONE, &arguments));
        queue.sync();
    };
    (0..50).for_each(|_| launch_and_sync());
    // A sync that falls asleep allocates, and on a busy machine many do, so one clean round is enough.
    let clean = (1..=2000).find(|_| allocations_in(launch_and_sync) == 0);
    assert_eq!(counter.read(), [3 * (50 + clean.expect("every round allocated"))]);
}

fn processor_time(clock: libc::clockid_t) -> Duration {
    let mut time = MaybeUninit::uninit();
    // SAFETY: the call fills `time` when it succeeds.
    let time = unsafe {
        assert_eq!(libc::clock_gettime(clock, time.as_mut_ptr()), 0);
        time.assume_init()
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

const WINDOW: Duration = Duration::from_millis(400);
/// How long each thread may poll a device before it sleeps.
const SPIN: Duration = Duration::from_millis(10);

/// A loaded machine only lowers the time that a spinning thread gets.
fn assert_quiet(clock: libc::clockid_t, waiters: u32, during: impl FnOnce()) {
    let before = processor_time(clock);
    during();
    let used = processor_time(clock) - before;
    assert!(used < WINDOW / 8 + SPIN * waiters, "{used:?} of processor time went by in {WINDOW:?}");
}

fn idle_library_sleeps(d: &Device) {
    let (queue, program, counter) = (d.queue(), d.program(&GROUPS), d.zeros::<u32>(1));
    queue.call(|| ());
    queue.launch(program.kernel("count"), shape(64, 64), &args![&counter]);
    queue.sync();
    pause();
    assert_quiet(libc::CLOCK_PROCESS_CPUTIME_ID, 0, || thread::sleep(WINDOW));
}

fn waiting_threads_sleep(d: &Device) {
    llvm_defect("it leaves waiting to the driver, which spins");
    let (queue, other) = (d.queue(), d.queue());
    queue.call(|| thread::sleep(WINDOW));
    other.wait(&[&queue.event()]);
    let event = other.event();
    // The third waiter is the worker of `other`.
    assert_quiet(libc::CLOCK_PROCESS_CPUTIME_ID, 3, || {
        on_threads(2, |thread| if thread == 0 { queue.sync() } else { event.sync() });
    });

    // The kernel itself may run on this process's time.
    let busy = d.occupy(&queue);
    thread::scope(|scope| {
        scope.spawn(|| assert_quiet(libc::CLOCK_THREAD_CPUTIME_ID, 1, || queue.sync()));
        thread::sleep(WINDOW);
        drop(busy);
    });
}
