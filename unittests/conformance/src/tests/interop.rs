//! Living beside another user of the CUDA driver.

use std::process::Command;

use offload_test_support::{output_of, tool};

use super::program::bias_of;
use crate::client::cuda::{Stream, cu};
use crate::harness::rig;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    native_handles_are_the_driver_s,
    listing_creates_no_context: Alone,
    current_context_is_left_alone,
    foreign_memory_in_copies_fills_and_launches,
    foreign_pinned_memory_keeps_queue_order,
    foreign_memory_survives_shutdown: Alone,
    foreign_work_is_ordered_with_ours,
    foreign_work_counts_for_syncs_and_events,
    foreign_graph_capture_is_undisturbed: Alone,
    stream_fills_up_behind_a_host_function,
    stream_is_shared_behind_a_backlog,
    stream_is_shared_behind_a_long_backlog,
    foreign_work_fills_the_stream_behind_a_host_function,
    stream_waits_for_queues_behind_host_functions,
    host_function_cannot_wait_for_the_stream_that_it_holds,
    pytorch_shares_a_tensor_and_a_stream,
];

fn driver_device(d: &Device) -> i32 {
    let mut device = -1;
    cu!(cuDeviceGet(&mut device => *mut i32, d.ordinal as i32 => i32));
    device
}

fn current_context() -> usize {
    let mut context = 0;
    cu!(cuCtxGetCurrent(&mut context => *mut usize));
    context
}

/// The device's primary context, current on this thread as the CUDA runtime would make it.
pub struct Primary {
    device: i32,
    context: usize,
}

impl Primary {
    pub fn enter(d: &Device) -> Self {
        let (device, mut context) = (driver_device(d), 0);
        cu!(cuDevicePrimaryCtxRetain(&mut context => *mut usize, device => i32));
        cu!(cuCtxPushCurrent_v2(context => usize));
        Self { device, context }
    }

    fn alloc(&self, d: &Device, count: usize) -> Memory<u32> {
        let mut address = 0;
        cu!(cuMemAlloc_v2(&mut address => *mut usize, 4 * count => usize));
        Memory::new(d.handle, address, count)
    }

    fn read_and_free(&self, memory: Memory<u32>) -> Vec<u32> {
        let mut values = vec![0; memory.size() / 4];
        cu!(cuMemcpyDtoH_v2(target(&mut values) => *mut c_void, memory.address() => usize, memory.size() => usize));
        cu!(cuMemFree_v2(memory.address() => usize));
        values
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        cu!(cuCtxPopCurrent_v2(&mut 0 => *mut usize));
        cu!(cuDevicePrimaryCtxRelease_v2(self.device => i32));
    }
}

fn stream_of(queue: &Queue) -> usize {
    Stream::of(queue).0
}

fn native_handles_are_the_driver_s(d: &Device) {
    const NON_BLOCKING: u32 = 1;
    let queue = d.queue();
    let (stream, primary) = (stream_of(&queue), Primary::enter(d));
    assert_eq!(d.info::<usize>(DeviceInfo::NATIVE_HANDLE), primary.device as usize);
    assert_eq!(d.info::<usize>(DeviceInfo::NATIVE_CONTEXT), primary.context);
    let (mut context, mut flags) = (0, 0);
    cu!(cuStreamGetCtx(stream => usize, &mut context => *mut usize));
    cu!(cuStreamGetFlags(stream => usize, &mut flags => *mut u32));
    assert_eq!((context, flags), (primary.context, NON_BLOCKING));
    assert!(stream_of(&queue) == stream && stream_of(&d.queue()) != stream);
}

fn listing_creates_no_context(d: &Device) {
    if !has_additions() {
        skip("LLVM's library and its drop-ins leave a context current");
    }
    let state = || {
        let (mut flags, mut is_active) = (0, 0);
        cu!(cuDevicePrimaryCtxGetState(driver_device(d) => i32, &mut flags => *mut u32, &mut is_active => *mut i32));
        (flags, is_active)
    };
    super::device::check_common_properties(d.handle);
    assert!(d.is_valid(WRITTEN_PTX.as_bytes()));
    let (flags, is_active) = state();
    assert_eq!(is_active, 0);
    d.zeros::<u8>(1);
    assert_eq!(state(), (flags, 1));
    ok!(olShutDown());
    assert_eq!(state().1, 0);
}

fn current_context_is_left_alone(d: &Device) {
    if !has_additions() {
        skip("LLVM's library and its drop-ins leave a context current");
    }
    let use_device = || {
        let before = current_context();
        let (queue, buffer) = (d.queue(), d.zeros::<u8>(100));
        queue.fill(&buffer, &[1]);
        queue.event().sync();
        assert_eq!(bias_of(d, &d.load(WRITTEN_PTX.as_bytes()).unwrap()), 100);
        d.load(WRITTEN_PTX.replace("add.s32", "oops").as_bytes()).unwrap_err();
        drop((queue, buffer));
        assert_eq!(current_context(), before);
    };
    on_threads(1, |_| {
        assert_eq!(current_context(), 0);
        use_device();
        for other in devices().iter().filter(|other| other.is_cuda()).take(2) {
            let _primary = Primary::enter(other);
            use_device();
        }
    });
}

fn foreign_memory_in_copies_fills_and_launches(d: &Device) {
    let (queue, program, primary) = (d.queue(), d.program(&BASIC), Primary::enter(d));
    let (theirs, ours) = (primary.alloc(d, 6), d.upload(&[5u32, 8]));
    queue.fill(&theirs, &[1]);
    queue.copy(&theirs.slice(1, 2), &ours);
    queue.launch(program.kernel("fibonacci"), ONE, &args![3u32, theirs.address()]);
    queue.upload(&theirs.slice(4, 1), &[21]);
    queue.sync();
    assert_eq!(theirs.read(), [1, 5, 8, 13, 21, 1]);
    fails!(INVALID_ARGUMENT, olMemFree(theirs.at(0)));
    assert_eq!(primary.read_and_free(theirs), [1, 5, 8, 13, 21, 1]);
}

fn foreign_pinned_memory_keeps_queue_order(d: &Device) {
    let (queue, buffer, _primary) = (d.queue(), d.upload(&[7u32]), Primary::enter(d));
    let mut address = 0;
    cu!(cuMemAllocHost_v2(&mut address => *mut usize, 4 => usize));
    let pinned = Memory::<u32>::new(host(), address, 1);
    pinned.poke(&[1]);
    let gate = queue.block();
    queue.copy(&buffer, &pinned);
    pinned.poke(&[2]);
    gate.open();
    queue.sync();
    assert_eq!(buffer.read(), [2]);
    cu!(cuMemFreeHost(address => usize));
}

fn foreign_memory_survives_shutdown(d: &Device) {
    let primary = Primary::enter(d);
    let theirs = primary.alloc(d, 4);
    theirs.write(&[1, 2, 3, 4]);
    ok!(olShutDown());
    cu!(cuCtxSetCurrent(primary.context => usize));
    assert_eq!(primary.read_and_free(theirs), [1, 2, 3, 4]);
}

fn foreign_fill(stream: usize, memory: &Memory<u32>, value: u32) {
    cu!(cuMemsetD32Async(memory.address() => usize, value => u32, memory.size() / 4 => usize, stream => usize));
}

fn foreign_work_is_ordered_with_ours(d: &Device) {
    let (queue, values) = (d.queue(), d.zeros::<u32>(3));
    let (stream, _primary) = (stream_of(&queue), Primary::enter(d));
    // A pageable source and a host function are the work that a runtime might keep to itself.
    queue.call(pause);
    queue.upload(&values, &[1, 1, 1]);
    foreign_fill(stream, &values.slice(1, 1), 2);
    queue.copy(&values.slice(2, 1), &values.slice(1, 1));
    cu!(cuStreamSynchronize(stream => usize));
    assert_eq!(values.read(), [1, 2, 2]);
}

fn foreign_work_counts_for_syncs_and_events(d: &Device) {
    extern "C" fn wait(opened: *mut c_void) {
        // SAFETY: it is the box from below, and the driver calls this once.
        let _ = unsafe { Box::from_raw(opened.cast::<mpsc::Receiver<()>>()) }.recv();
    }
    let (queue, other, value) = (d.queue(), d.queue(), d.zeros::<u32>(2));
    let (stream, _primary) = (stream_of(&queue), Primary::enter(d));
    for round in 1..=3 {
        let (open, opened) = mpsc::channel::<()>();
        let opened = Box::into_raw(Box::new(opened)).cast();
        cu!(cuLaunchHostFunc(stream => usize, wait => extern "C" fn(*mut c_void), opened => *mut c_void));
        foreign_fill(stream, &value.slice(0, 1), round);
        assert!(!queue.is_empty());
        thread::spawn(move || (pause(), drop(open)));
        match round {
            1 => queue.sync(),
            2 => queue.event().sync(),
            _ => other.wait(&[&queue.event()]),
        }
        other.copy(&value.slice(1, 1), &value.slice(0, 1));
        other.sync();
        assert_eq!(value.read(), [round; 2]);
    }
}

/// PyTorch captures in this mode, which restricts every thread of the process.
fn foreign_graph_capture_is_undisturbed(d: &Device) {
    const NON_BLOCKING: u32 = 1;
    const GLOBAL_MODE: u32 = 0;
    llvm_defect("it spoils other libraries' captures");
    let (queue, program, _primary) = (d.queue(), d.program(&BASIC), Primary::enter(d));
    let (store, mut stream, mut graph) = (program.kernel("store"), 0, 0);
    cu!(cuStreamCreate(&mut stream => *mut usize, NON_BLOCKING => u32));
    cu!(cuStreamBeginCapture_v2(stream => usize, GLOBAL_MODE => u32));

    let (word, start) = (d.zeros::<u32>(1), queue.timed_event());
    queue.launch(store, ONE, &args![&word, 7u32]);
    queue.call(pause);
    assert!(super::timing::elapsed(&start, &queue.timed_event()).unwrap() > 0.0);
    queue.sync();
    assert_eq!(word.read(), [7]);

    cu!(cuStreamEndCapture(stream => usize, &mut graph => *mut usize));
    cu!(cuGraphDestroy(graph => usize));
    cu!(cuStreamDestroy_v2(stream => usize));
    let mut mode = GLOBAL_MODE;
    cu!(cuThreadExchangeStreamCaptureMode(&mut mode => *mut u32));
    assert_eq!(mode, GLOBAL_MODE);
}

/// More commands than the driver takes in one stream.
const PAST_FULL: u32 = 1500;

/// Fills each word with its index.
fn number(queue: &Queue, words: &Memory<u32>) {
    (0..PAST_FULL).for_each(|index| queue.fill(&words.slice(index as usize, 1), &[index]));
}

fn stream_fills_up_behind_a_host_function(d: &Device) {
    let (queue, words) = (d.queue(), d.zeros::<u32>(PAST_FULL as usize));
    stream_of(&queue);
    (0..3).for_each(|_| queue.call(pause));
    number(&queue, &words);
    queue.sync();
    assert_eq!(words.read(), indices(PAST_FULL));
}

fn stream_is_shared_behind_a_backlog(d: &Device) {
    needs_additions();
    let (queue, words) = (d.queue(), d.alloc::<u32>(HOST, 2));
    let (view, _primary) = (*words, Primary::enter(d));
    let gate = queue.block();
    queue.fill(&words, &[1]);
    queue.call(move || {
        pause();
        view.poke(&[view.peek()[0] + 1, 2]);
    });
    pause();
    let stream = stream_of(&queue);
    foreign_fill(stream, &words.slice(1, 1), 3);
    gate.open();
    queue.sync();
    assert_eq!(words.peek(), [2, 3]);
}

fn stream_is_shared_behind_a_long_backlog(d: &Device) {
    needs_additions();
    let (queue, words) = (d.queue(), d.zeros::<u32>(PAST_FULL as usize));
    let gate = queue.block();
    queue.fill(&words, &[7]);
    queue.call(pause);
    number(&queue, &words);
    thread::spawn(move || (pause(), gate.open()));
    let (stream, _primary) = (stream_of(&queue), Primary::enter(d));
    cu!(cuStreamSynchronize(stream => usize));
    assert_eq!(words.read(), indices(PAST_FULL));
}

/// Whichever library's call finds the stream full, the host function can still use the API.
fn foreign_work_fills_the_stream_behind_a_host_function(d: &Device) {
    if !rig().is_on_simulated_cuda() {
        skip("NVIDIA's driver may hold up all threads while one waits for room in a stream");
    }
    const CAPACITY: u32 = 1024;
    let (queue, words) = (Arc::new(d.queue()), d.zeros::<u32>(PAST_FULL as usize));
    let (stream, _primary) = (stream_of(&queue), Primary::enter(d));
    for foreign_fills in [CAPACITY - 10, PAST_FULL] {
        let (own, (sender, answers)) = (queue.clone(), mpsc::channel());
        let doomed = [(); 2].map(|()| d.zeros::<u8>(8));
        let gate = queue.block();
        queue.call(move || {
            pause();
            drop(doomed);
            sender.send((own.is_empty(), own.try_sync().code())).unwrap();
        });
        thread::spawn(move || (pause(), gate.open()));
        (0..foreign_fills).for_each(|_| foreign_fill(stream, &words.slice(1, 1), 7));
        number(&queue, &words);
        queue.sync();
        assert_eq!(answers.recv(), Ok((false, Errc::UNSUPPORTED)));
        assert_eq!(words.read(), indices(PAST_FULL));
    }
}

/// There are more of them than the driver has hardware queues.
fn stream_waits_for_queues_behind_host_functions(d: &Device) {
    const QUEUES: usize = 40;
    let (queue, others) = (d.queue(), [(); QUEUES].map(|()| d.queue()));
    let (words, copy) = (d.zeros::<u32>(QUEUES), d.zeros::<u32>(QUEUES));
    stream_of(&queue);
    let gates = others.each_ref().map(Queue::block);
    let later_gates = Vec::from_iter(others.iter().enumerate().map(|(index, other)| {
        other.call(|| ());
        other.fill(&words.slice(index, 1), &[index as u32]);
        let (event, later_gate) = (other.event(), other.block());
        other.fill(&words.slice(index, 1), &[99]);
        queue.wait(&[&event]);
        later_gate
    }));
    queue.copy(&copy, &words);
    drop(gates);
    queue.sync();
    assert_eq!(copy.read(), indices(QUEUES as u32));
    drop(later_gates);
    others.iter().for_each(Queue::sync);
    assert_eq!(words.read(), [99; QUEUES]);
}

fn host_function_cannot_wait_for_the_stream_that_it_holds(d: &Device) {
    let (queue, other) = (Arc::new(d.queue()), d.queue());
    let (own, device, word) = (queue.clone(), d.clone(), d.zeros::<u32>(1));
    let (view, (sender, codes)) = (*word, mpsc::channel());
    stream_of(&queue);
    let gate = queue.block();
    other.wait(&[&queue.event()]);
    queue.call(move || {
        let loaded = device.load(WRITTEN_PTX.as_bytes()).code();
        let filled = ol!(olMemFill(**own, view.at(0), 4, source(&[7u32]), 4)).code();
        sender.send([other.try_sync().code(), loaded, filled]).unwrap();
    });
    gate.open();
    assert_eq!(codes.recv(), Ok([Errc::UNSUPPORTED; 3]));
    queue.sync();
    assert_eq!(word.read(), [0]);
}

fn pytorch_shares_a_tensor_and_a_stream(d: &Device) {
    needs_additions();
    let python = tool("python3").or_stop();
    let check = "import torch; assert torch.cuda.is_available()";
    if output_of(Command::new(&python).args(["-c", check])).is_err() {
        Err(missing("pytorch", "python3 has no PyTorch that can use the GPU")).or_stop()
    }
    let mut script = Command::new(python);
    script.args(["-c", include_str!("../../clients/share_with_pytorch.py")]);
    script.arg(&rig().library).arg(BASIC.path(&d.target())).arg(d.ordinal.to_string());
    assert_eq!(output_of(&mut script).or_stop(), "PyTorch agrees\n");
}
