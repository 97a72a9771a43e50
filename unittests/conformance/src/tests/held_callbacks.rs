//! Host functions that a shared stream waits for on the GPU.
//!
//! A thread that waits for the device inside NVIDIA's driver stops most calls of other threads. So
//! such a function may make only the calls that need no driver, and nothing else may hang on it.

use super::interop::Primary;
use crate::client::cuda::{Stream, cu};
use crate::harness::soak;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    may_only_query_and_release,
    queries_and_releases_while_others_wait_in_the_driver: Alone,
    other_host_functions_may_use_the_device: Alone,
    call_under_way_ends_before_the_stream_waits,
    host_function_after_the_event_is_not_held,
    trim_gives_up_on_all_that_waits_for_one: Alone,
    host_function_does_not_wait_for_a_backlog,
    copies_with_other_plugins_do_not_wait,
    copies_with_other_plugins_survive_a_busy_driver,
];

fn cpu() -> Device {
    devices().into_iter().find(Device::is_cpu).unwrap_or_else(|| skip("there is no CPU device"))
}

/// The function queries these, and releases them.
struct Belongings {
    device: Device,
    queue: Queue,
    event: Event,
    program: Program,
    kernel: Kernel,
    word: Buffer<u32>,
}

impl Belongings {
    fn new(d: &Device) -> Self {
        let (queue, program) = (d.queue(), d.program(&BASIC));
        let (event, kernel) = (queue.event(), program.kernel("store"));
        queue.sync();
        Self { device: d.clone(), queue, event, program, kernel, word: d.upload(&[7]) }
    }

    fn query_and_release(self) {
        let Self { device, queue, event, program, kernel, word } = self;
        assert_eq!(device.info::<DeviceType>(DeviceInfo::TYPE), DeviceType::GPU);
        assert_eq!(info::<usize, _>(word.at(0).cast_const(), MemInfo::SIZE), 4);
        assert_eq!(info::<SymbolKind, _>(kernel.handle, SymbolInfo::KIND), KERNEL);
        assert!(output!(bool, olQueryQueue(*queue)) && queue.is_empty() && event.is_complete());
        assert_eq!(program.kernel("store").handle, kernel.handle);
        assert!(device.is_valid(WRITTEN_PTX.as_bytes()));
    }

    fn check_refusals(&self, way: Way) {
        extern "C" fn nothing(_: *mut c_void) {}
        let (device, queue, word) = (self.device.handle, *self.queue, self.word.at(0));
        let (mut event, mut plain) = (*self.event, [0u32]);
        let (plain, arguments) = (target(&mut plain), args![&self.word, 1u32]);
        let calls = [
            ("olCreateQueue", ol!(olCreateQueue(device, unused()))),
            ("olCreateEvent", ol!(olCreateEvent(queue, unused()))),
            ("olCreateProgram", self.device.load(WRITTEN_PTX.as_bytes()).map(drop)),
            ("a first olGetSymbol", self.program.find("fibonacci", KERNEL).map(drop)),
            ("olMemAlloc", ol!(olMemAlloc(device, DEVICE, 1 << 20, unused()))),
            ("olMemTrim", ol!(olMemTrim(device))),
            ("olMemRegister", ol!(olMemRegister(device, plain, 4, 0, unused()))),
            ("a download", ol!(olMemcpy(null_handle(), plain, host(), word, device, 4))),
            ("an upload", ol!(olMemcpy(queue, word, device, plain, host(), 4))),
            ("olMemFill", ol!(olMemFill(queue, word, 4, plain, 4))),
            ("olLaunchKernel", self.kernel.launch(queue, ONE, &arguments)),
            ("olLaunchHostFunction", ol!(olLaunchHostFunction(queue, Some(nothing), null_mut()))),
            ("olWaitEvents", ol!(olWaitEvents(queue, &mut event, 1))),
            ("olSyncQueue", self.queue.try_sync()),
            ("olShutDown", ol!(olShutDown())),
        ];
        for (call, status) in calls {
            assert_eq!(status.code(), Errc::UNSUPPORTED, "{call}, {way:?}");
        }
    }
}

/// How the stream comes to wait for the function.
#[derive(Clone, Copy, Debug)]
enum Way {
    SameQueue,
    SharedWhileItRuns,
    Event,
    TwoEvents,
    SharedAfterTheEvent,
    EventOfAnotherPlugin,
}

fn may_only_query_and_release(d: &Device) {
    use Way::*;
    needs_additions();
    let ways =
        [SameQueue, SharedWhileItRuns, Event, TwoEvents, SharedAfterTheEvent, EventOfAnotherPlugin];
    for way in ways {
        let (belongings, [shared, first, second]) =
            (Belongings::new(d), [(); 3].map(|()| d.queue()));
        let (on_cpu, with_destructors) = (cpu().queue(), d.program(&LIFETIME));
        let (doomed, is_shared_late) =
            (*with_destructors, matches!(way, SharedWhileItRuns | SharedAfterTheEvent));
        if !is_shared_late {
            Stream::of(&shared);
        }
        let carrier = match way {
            SameQueue | SharedWhileItRuns => &shared,
            Event | TwoEvents | SharedAfterTheEvent => &first,
            EventOfAnotherPlugin => &on_cpu,
        };
        let ((start, started), (go, goes)) = (mpsc::channel(), mpsc::channel());
        let destroyed = carrier.ask(move || {
            start.send(()).unwrap();
            goes.recv().unwrap();
            belongings.check_refusals(way);
            belongings.query_and_release();
            ol!(olDestroyProgram(doomed)).code()
        });
        started.recv().unwrap();
        match way {
            SameQueue | SharedWhileItRuns => {}
            Event | SharedAfterTheEvent | EventOfAnotherPlugin => shared.wait(&[&carrier.event()]),
            TwoEvents => {
                second.wait(&[&carrier.event()]);
                shared.wait(&[&second.event()]);
            }
        }
        Stream::of(&shared);
        go.send(()).unwrap();
        shared.sync();
        assert_eq!(destroyed.try_recv(), Ok(Errc::UNSUPPORTED), "{way:?}");
    }
}

/// More than NVIDIA's driver creates without waiting for the device.
fn create_many_queues(d: &Device) {
    drop([(); 80].map(|()| d.queue()));
}

/// It waits for all streams.
fn free_in_the_driver(d: &Device) {
    let (_primary, mut address) = (Primary::enter(d), 0);
    cu!(cuMemAlloc_v2(&mut address => *mut usize, 256 => usize));
    cu!(cuMemFree_v2(address => usize));
}

fn queries_and_releases_while_others_wait_in_the_driver(d: &Device) {
    let (queue, word) = (d.queue(), d.zeros::<u32>(1));
    Stream::of(&queue);
    let waits: [fn(&Device); 5] = [
        create_many_queues,
        free_in_the_driver,
        |d| drop(d.load(WRITTEN_PTX.as_bytes()).unwrap()),
        |d| drop(d.register(&mut [0u8; 64])),
        |d| (drop(d.alloc::<u8>(DEVICE, 1 << 20)), d.trim()).1,
    ];
    for (wait, round) in waits.into_iter().zip(1..) {
        let belongings = Belongings::new(d);
        queue.call(move || (pause(), belongings.query_and_release()).1);
        queue.fill(&word, &[round]);
        wait(d);
        queue.sync();
        assert_eq!(word.read(), [round]);
    }
}

fn other_host_functions_may_use_the_device(d: &Device) {
    let (shared, other, device, image) = (d.queue(), d.queue(), d.clone(), d.image(&BASIC));
    Stream::of(&shared);
    shared.call(pause);
    let stored = other.ask(move || {
        create_many_queues(&device);
        let (program, word) = (device.load(&image).unwrap(), device.zeros::<u32>(1));
        program.kernel("store").run(ONE, &args![&word, 7u32]);
        word.read()
    });
    assert_eq!(stored.recv(), Ok(vec![7]));
    shared.sync();
}

/// The function is within a call to the driver for most of the time, as is a third thread.
fn call_under_way_ends_before_the_stream_waits(d: &Device) {
    needs_additions();
    let word = d.upload(&[7u32]);
    for round in 0..soak(20, 2000) {
        let (shared, other, device, view) = (d.queue(), d.queue(), d.clone(), *word);
        let (carrier, (start, started)) = ([&shared, &other][round % 2], mpsc::channel());
        let use_device = move || {
            let mut value = [0u32];
            device.load(WRITTEN_PTX.as_bytes())?;
            ol!(olMemcpy(null_handle(), target(&mut value), host(), view.at(0), view.side, 4))
                .map(|()| assert_eq!(value, [7]))
        };
        let refusal = carrier.ask(move || {
            start.send(()).unwrap();
            std::iter::repeat_with(use_device).find(Result::is_err).unwrap()
        });
        started.recv().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| (0..5).for_each(|_| free_in_the_driver(d)));
            Stream::of(&shared);
            shared.wait(&[&carrier.event()]);
        });
        shared.sync();
        refusal.recv().unwrap().fails_with(Errc::UNSUPPORTED);
    }
}

/// Any other thread would wait until the backlog fits into a stream.
/// The queue gets past the event while the shared one still waits for a call under way.
fn host_function_after_the_event_is_not_held(d: &Device) {
    needs_additions();
    let (shared, other, elsewhere) = (d.queue(), d.queue(), Arc::new(cpu().queue()));
    let (busy, awaited, device) = (cpu().occupy(&elsewhere), elsewhere.clone(), d.clone());
    Stream::of(&shared);
    other.call(move || _ = awaited.try_sync());
    let event = other.event();
    let loaded = other.ask(move || {
        pause();
        device.load(WRITTEN_PTX.as_bytes()).map(drop)
    });
    pause();
    thread::scope(|scope| {
        scope.spawn(|| (pause(), drop(busy)));
        shared.wait(&[&event]);
    });
    assert_eq!(loaded.recv(), Ok(Ok(())));
    shared.sync();
    elsewhere.sync();
}

fn trim_gives_up_on_all_that_waits_for_one(d: &Device) {
    needs_additions();
    let (shared, second, third) = (d.queue(), d.queue(), cpu().queue());
    let (doomed, kept) = (d.alloc::<u32>(HOST, 1), d.zeros::<u32>(1));
    doomed.poke(&[7]);
    Stream::of(&shared);
    let gate = shared.block();
    second.wait(&[&shared.event()]);
    second.copy(&kept, &doomed);
    third.wait(&[&second.event()]);
    second.call(|| ());
    doomed.free();
    d.trim();
    gate.open();
    [second, third].iter().for_each(Queue::sync);
    assert_eq!(kept.read(), [7]);
}

fn host_function_does_not_wait_for_a_backlog(d: &Device) {
    let (shared, behind, third) = (Arc::new(d.queue()), Arc::new(d.queue()), d.queue());
    let word = d.zeros::<u32>(1);
    Stream::of(&shared);
    let gate = behind.block();
    (1..=1500).for_each(|value| behind.fill(&word, &[value]));
    let (mut end, waiter, asked) = (behind.event().leak(), shared.clone(), behind.clone());
    let codes = third.ask(move || {
        let waited = ol!(olWaitEvents(**waiter, &mut end, 1));
        [waited.code(), try_info::<usize, _>(**asked, QueueInfo::NATIVE_HANDLE).code()]
    });
    assert_eq!(codes.recv(), Ok([Errc::UNSUPPORTED; 2]));
    shared.sync();
    gate.open();
    behind.sync();
    ok!(olDestroyEvent(end));
    assert_eq!(word.read(), [1500]);
}

fn other_plugins_devices() -> Vec<Device> {
    cpu();
    devices().into_iter().filter(|other| !other.is_cuda()).collect()
}

fn copies_with_other_plugins_do_not_wait(d: &Device) {
    let (queue, _primary) = (d.queue(), Primary::enter(d));
    let stream = Stream::of(&queue);
    for other in other_plugins_devices() {
        for size in [100, 5 << 20] {
            let (here, back) = (d.upload(&noise(size)), d.zeros::<u8>(size));
            let there = other.zeros::<u8>(size);
            let gate = queue.block();
            stream.fill(&here.slice(0, 1), 9);
            queue.copy(&there, &here);
            stream.fill(&here, 0);
            queue.copy(&back, &there);
            stream.fill(&back.slice(1, 1), 8);
            gate.open();
            stream.sync();
            assert_same(&there.read(), &[&[9], &noise(size)[1..]].concat());
            assert_same(&back.read(), &[&[9, 8], &noise(size)[2..]].concat());
        }
    }
}

/// The copies are on the shared queue, or on the other plugin's queue that it waits for.
fn copies_with_other_plugins_survive_a_busy_driver(d: &Device) {
    const WORDS: usize = 20;
    let shared = d.queue();
    Stream::of(&shared);
    for other in other_plugins_devices() {
        let (theirs, is_over) = (other.queue(), AtomicBool::new(false));
        let [here, back, last] = [(); 3].map(|()| d.zeros::<u32>(WORDS));
        let there = other.zeros::<u32>(WORDS);
        thread::scope(|scope| {
            scope.spawn(|| eventually(|| (free_in_the_driver(d), is_over.load(SeqCst)).1));
            for index in 0..WORDS {
                let [here, there, back, last] =
                    [&here, &there, &back, &last].map(|words| words.slice(index, 1));
                let carrier = [&shared, &theirs][index % 2];
                shared.fill(&here, &[index as u32]);
                carrier.wait(&[&shared.event()]);
                carrier.copy(&there, &here);
                carrier.copy(&back, &there);
                shared.wait(&[&carrier.event()]);
                shared.copy(&last, &back);
            }
            shared.sync();
            is_over.store(true, SeqCst);
        });
        assert_eq!(last.read(), indices(WORDS as u32));
    }
}
