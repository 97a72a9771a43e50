//! What waits for what.

use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use crate::client::*;

const NOT_READY: u32 = 600;
const MIB: u64 = 1 << 20;
/// How long a call that ought to wait is given to return early. No case depends on it to pass.
const CHANCE: Duration = Duration::from_millis(30);

#[track_caller]
fn assert_waits(stream: u64, call: impl FnOnce()) {
    let gate = Gate::close(stream);
    thread::spawn(move || {
        thread::sleep(CHANCE);
        gate.open();
    });
    call();
    assert!(gate.is_open(), "the call did not wait");
}

pub fn calls_that_wait() {
    enter(0);
    let (busy, loaded) = (stream(), module(KERNELS));
    let (device, pinned) = (get!(cuMemAlloc_v2(2 * MIB)), get!(cuMemHostAlloc(8, 0)));
    let mut pageable = vec![0_u8; 2 * MIB as usize];
    assert_waits(busy, || cu!(cuMemcpyAsync(pinned, pinned + 4, 4, busy)));
    assert_waits(busy, || cu!(cuMemcpyAsync(&mut *pageable, device, 4, busy)));
    assert_waits(busy, || cu!(cuMemcpyAsync(device, &*pageable, 2 * MIB, busy)));
    assert_waits(busy, || cu!(cuMemFree_v2(device)));
    assert_waits(busy, || cu!(cuMemFreeHost(pinned)));
    cu!(cuMemHostRegister_v2(&*pageable, 8, 0));
    assert_waits(busy, || cu!(cuMemHostUnregister(&*pageable)));
    assert_waits(busy, || cu!(cuModuleUnload(loaded)));
    assert_waits(busy, || _ = module(KERNELS));
    assert_waits(busy, || (0..64).for_each(|_| _ = stream()));
}

pub fn calls_that_do_not_wait() {
    enter(0);
    let (busy, loaded) = (stream(), module(KERNELS));
    let gate = Gate::close(busy);
    let (device, pinned) = (get!(cuMemAlloc_v2(MIB)), get!(cuMemHostAlloc(8, 0)));
    cu!(cuMemPrefetchAsync(get!(cuMemAllocManaged(8, 1)), 8, 0, busy));
    let function = get!(cuModuleGetFunction(loaded, c"store"));
    cu!(cuFuncSetAttribute(function, 8, 100_000));
    let mut pageable = vec![7_u8; MIB as usize];
    cu!(cuMemcpyAsync(device, &*pageable, MIB, busy));
    pageable.fill(9);
    cu!(cuMemsetD8Async(device, 1, 2, busy));
    assert_eq!(launch(function, 1, busy, &[device + 4, 0x0202_0202]), 0);
    cu!(cuMemcpyAsync(pinned, device, 8, busy));
    cu!(cuStreamDestroy_v2(stream()));
    assert_eq!(status!(cuStreamQuery(busy)), NOT_READY);
    gate.open();
    cu!(cuStreamSynchronize(busy));
    assert_eq!(download::<u8, _>(pinned), [1, 1, 7, 7, 2, 2, 2, 2]);
}

pub fn a_waiting_call_stops_other_threads() {
    enter(0);
    let (busy, other, event) = (stream(), stream(), get!(cuEventCreate(0)));
    let (gate, doomed) = (Gate::close(busy), get!(cuMemAlloc_v2(8)));
    let freeing = thread::spawn(move || {
        enter(0);
        cu!(cuMemFree_v2(doomed));
    });
    // Once the free has begun, a record returns only after the gate has opened.
    static RECORDS: AtomicU32 = AtomicU32::new(0);
    let recording = thread::spawn(move || {
        enter(0);
        while !gate.is_open() {
            cu!(cuEventRecord(event, other));
            RECORDS.fetch_add(1, SeqCst);
        }
    });
    let stands_still = || {
        let before = RECORDS.load(SeqCst);
        thread::sleep(CHANCE);
        RECORDS.load(SeqCst) == before
    };
    while !(stands_still() && stands_still()) {}
    assert_eq!(status!(cuStreamQuery(busy)), NOT_READY);
    gate.open();
    for thread in [freeing, recording] {
        thread.join().unwrap();
    }
}

pub fn streams_share_hardware_queues() {
    // SAFETY: the process has one thread.
    unsafe { std::env::set_var("CUDA_DEVICE_MAX_CONNECTIONS", "2") };
    enter(0);
    let (word, [held, apart, beside]) = (get!(cuMemAlloc_v2(4)), [(); 3].map(|()| stream()));
    let gate = Gate::close(held);
    for stream in [beside, apart] {
        cu!(cuMemsetD8Async(word, 1, 4, stream));
    }
    cu!(cuStreamSynchronize(apart));
    thread::sleep(CHANCE);
    assert_eq!(status!(cuStreamQuery(beside)), NOT_READY);
    gate.open();
    cu!(cuStreamSynchronize(beside));
}

pub fn events_order_streams() {
    enter(0);
    let (first, event, word) = (stream(), get!(cuEventCreate(2)), get!(cuMemAlloc_v2(4)));
    let gate = Gate::close(first);
    cu!(cuStreamWriteValue32_v2(first, word, 41, 0));
    cu!(cuEventRecord(event, first));
    enter(1);
    let (second, copy) = (stream(), get!(cuMemAlloc_v2(4)));
    cu!(cuStreamWaitEvent(second, event, 0));
    cu!(cuMemcpyAsync(copy, word, 4, second));
    thread::sleep(CHANCE);
    assert_eq!([status!(cuEventQuery(event)), status!(cuStreamQuery(second))], [NOT_READY; 2]);
    gate.open();
    cu!(cuStreamSynchronize(second));
    assert_eq!(download::<u32, _>(copy), [41]);
}

pub fn callbacks_take_turns() {
    static RUNNING: AtomicU32 = AtomicU32::new(0);
    static RAN_ALONE: AtomicU32 = AtomicU32::new(0);
    extern "C" fn linger(_: usize) {
        let others = RUNNING.fetch_add(1, SeqCst);
        thread::sleep(CHANCE);
        RAN_ALONE.fetch_add((others == 0).into(), SeqCst);
        RUNNING.fetch_sub(1, SeqCst);
    }
    enter(0);
    for _ in 0..3 {
        cu!(cuLaunchHostFunc(stream(), linger as *const () as u64, 0));
    }
    cu!(cuCtxSynchronize());
    assert_eq!(RAN_ALONE.load(SeqCst), 3);
}

pub fn only_synchronising_flushes_printf() {
    let output = tempfile::NamedTempFile::new().unwrap();
    // SAFETY: both descriptors are open.
    unsafe { libc::dup2(output.as_raw_fd(), libc::STDOUT_FILENO) };
    let printed = || std::fs::read_to_string(output.path()).unwrap();
    enter(0);
    let (queue, event, print) = (stream(), get!(cuEventCreate(0)), kernel(c"print_prime"));
    assert_eq!(launch(print, 2, queue, &[]), 0);
    cu!(cuEventRecord(event, queue));
    while status!(cuEventQuery(event)) == NOT_READY {
        thread::yield_now();
    }
    cu!(cuStreamQuery(queue));
    assert_eq!(printed(), "");
    cu!(cuEventSynchronize(event));
    assert_eq!(printed(), "2\n2\n");
    assert_eq!(launch(print, 1, queue, &[]), 0);
    cu!(cuStreamSynchronize(queue));
    assert_eq!(printed(), "2\n2\n2\n");
}
