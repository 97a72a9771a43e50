//! Misuse, faults, injected failures and leaks.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use offload_cuda_sim::LiveObjects;

use crate::client::*;

pub fn calls_need_init_and_a_context() {
    let allocate = || status!(cuMemAlloc_v2(&mut 0_u64, 8));
    assert_eq!(allocate(), 3);
    enter(0);
    assert_eq!(allocate(), 0);
    assert_eq!(std::thread::spawn(allocate).join().unwrap(), 201);
    assert_eq!(status!(cuMemAlloc_v2(&mut 0_u64, 1 << 50)), 2);
}

pub fn handles_belong_to_a_context() {
    let first = enter(0);
    let (queue, store, word) = (stream(), kernel(c"store"), get!(cuMemAlloc_v2(4)));
    enter(1);
    assert_eq!(launch(store, 1, stream(), &[word, 1]), 400);
    cu!(cuCtxPushCurrent_v2(first));
    assert_eq!(launch(store, 1, queue, &[word, 1]), 0);
    cu!(cuStreamDestroy_v2(queue));
    assert_eq!(launch(store, 1, queue, &[word, 1]), 400);
    assert_eq!(get!(cuCtxPopCurrent_v2()), first);
    assert_eq!(get!(cuCtxGetDevice()), 1);
}

pub fn a_trap_sticks() {
    enter(0);
    assert_eq!(launch(kernel(c"fail"), 1, 0, &[]), 0);
    assert_eq!(status!(cuStreamSynchronize(0)), 719);
    assert_eq!(status!(cuMemAlloc_v2(&mut 0_u64, 8)), 719);
    cu!(cuDevicePrimaryCtxRelease_v2(0));
    assert_eq!(status!(cuDevicePrimaryCtxRetain(&mut 0_u64, 0)), 719);
}

pub fn a_wild_store_sticks() {
    enter(0);
    let mut pageable = 0_u32;
    assert_eq!(launch(kernel(c"store"), 1, 0, &[(&mut pageable).word(), 1]), 0);
    assert_eq!([status!(cuCtxSynchronize()), status!(cuStreamQuery(0))], [700; 2]);
    assert_eq!(pageable, 0);
}

pub fn a_fault_skips_callbacks() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn count(_: usize) {
        CALLS.fetch_add(1, SeqCst);
    }
    static REPORTED: AtomicU32 = AtomicU32::new(0);
    extern "C" fn report(_: usize, status: u32, _: usize) {
        REPORTED.store(status, SeqCst);
    }
    enter(0);
    let (queue, fail) = (stream(), kernel(c"fail"));
    let gate = Gate::close(queue);
    cu!(cuLaunchHostFunc(queue, count as *const () as u64, 0));
    assert_eq!(launch(fail, 1, queue, &[]), 0);
    cu!(cuLaunchHostFunc(queue, count as *const () as u64, 0));
    cu!(cuStreamAddCallback(queue, report as *const () as u64, 0, 0));
    gate.open();
    while REPORTED.load(SeqCst) == 0 {
        std::thread::yield_now();
    }
    assert_eq!((CALLS.load(SeqCst), REPORTED.load(SeqCst)), (1, 719));
}

pub fn callbacks_cannot_call_the_driver() {
    extern "C" fn query(result: &mut u32) {
        *result = status!(cuStreamQuery(0));
    }
    enter(0);
    let mut result = 0_u32;
    cu!(cuLaunchHostFunc(0, query as *const () as u64, &mut result));
    cu!(cuStreamSynchronize(0));
    assert_eq!(result, 800);
}

pub fn a_capture_restricts_threads_that_are_not_relaxed() {
    enter(0);
    let (captured, other) = (stream(), stream());
    for (mut mode, expected) in [(2_u32, [0, 0]), (0, [900, 901])] {
        cu!(cuStreamBeginCapture_v2(captured, 0));
        let query = std::thread::spawn(move || {
            cu!(cuThreadExchangeStreamCaptureMode(&mut mode));
            status!(cuStreamQuery(other))
        });
        let queried = query.join().unwrap();
        assert_eq!([queried, status!(cuStreamEndCapture(captured, &mut 0_u64))], expected);
    }
}

pub fn failures_are_injected() {
    // SAFETY: the process has one thread.
    unsafe { std::env::set_var("OFFLOAD_CUDA_SIM_FAIL", "1=100,cuMemAlloc_v2:2=2,cuEventCreate") };
    assert_eq!(status!(cuInit(0)), 100);
    enter(0);
    assert_eq!([(); 3].map(|()| status!(cuMemAlloc_v2(&mut 0_u64, 8))), [0, 2, 0]);
    assert_eq!([(); 2].map(|()| status!(cuEventCreate(&mut 0_u64, 0))), [999; 2]);
}

pub fn live_objects_are_counted() {
    let live = || {
        let mut objects = LiveObjects::default();
        status!(offloadCudaSimLiveObjects(&mut objects));
        objects
    };
    enter(0);
    let bytes = [0_u8; 8];
    cu!(cuMemHostRegister_v2(&bytes, 8, 0));
    let _ = (stream(), stream(), module(KERNELS), get!(cuEventCreate(0)), get!(cuMemAlloc_v2(8)));
    cu!(cuMemFreeHost(get!(cuMemHostAlloc(8, 0))));
    let expected = LiveObjects {
        allocations: 1,
        registrations: 1,
        streams: 2,
        events: 1,
        modules: 1,
        context_references: 1,
    };
    assert_eq!(live(), expected);
    cu!(cuDevicePrimaryCtxRelease_v2(0));
    assert_eq!(live(), LiveObjects::default());
}
