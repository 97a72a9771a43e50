//! Events, and queues that wait for them.

use super::queue::fibonacci;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    pending_waits_take_no_thread: Alone,
    event_of_an_idle_queue_is_complete,
    sync_can_be_repeated,
    event_covers_only_earlier_work,
    polling_alone_completes_it,
    running_kernel_keeps_it_incomplete,
    event_remembers_its_queue,
    event_outlives_its_queue,
    destroying_neither_waits_nor_cancels,
    bad_arguments,
    bad_queries,
    chain_over_sixteen_queues,
    chain_on_one_queue,
    waiting_for_several_events,
    waiting_holds_back_the_queue_only,
    waiting_for_nothing,
    bad_waits,
    bad_list_enqueues_no_wait,
];

const ALWAYS_COMPLETE: &str = "it calls an event complete without looking";

fn event_of_an_idle_queue_is_complete(d: &Device) {
    let queue = d.queue();
    let event = queue.event();
    assert!(event.is_complete());
    assert_eq!(event.try_sync(), Ok(()));
}

fn sync_can_be_repeated(d: &Device) {
    let (queue, flag) = (d.queue(), d.alloc::<u32>(HOST, 1));
    flag.poke(&[0]);
    queue.call(pause);
    queue.fill(&flag, &[1]);
    let event = queue.event();
    on_threads(10, |_| {
        event.sync();
        assert_eq!(flag.peek(), [1]);
    });
    event.sync();
    assert!(event.is_complete());
}

fn event_covers_only_earlier_work(d: &Device) {
    d.llvm_amdgpu_defect(ALWAYS_COMPLETE);
    let (queue, flag) = (d.queue(), d.alloc::<u32>(HOST, 1));
    queue.fill(&flag, &[1]);
    let before = queue.event();
    let gate = queue.block();
    queue.fill(&flag, &[2]);
    let after = queue.event();
    before.sync();
    assert_eq!(flag.peek(), [1]);
    assert!(before.is_complete() && !after.is_complete());
    gate.open();
    after.sync();
    assert_eq!(flag.peek(), [2]);
}

fn polling_alone_completes_it(d: &Device) {
    d.llvm_amdgpu_defect(ALWAYS_COMPLETE);
    let (queue, flag) = (d.queue(), d.alloc::<u32>(HOST, 1));
    queue.call(pause);
    queue.fill(&flag, &[1]);
    let event = queue.event();
    eventually(|| event.is_complete());
    assert_eq!(flag.peek(), [1]);
}

fn running_kernel_keeps_it_incomplete(d: &Device) {
    d.llvm_amdgpu_defect(ALWAYS_COMPLETE);
    let queue = d.queue();
    let busy = d.occupy(&queue);
    let event = queue.event();
    pause();
    assert!(!event.is_complete() && !queue.is_empty());
    drop(busy);
    eventually(|| event.is_complete());
}

fn event_remembers_its_queue(d: &Device) {
    let queue = d.queue();
    let event = queue.event();
    assert_eq!(info::<QueueHandle, _>(*event, EventInfo::QUEUE), *queue);
    let stale = queue.destroy();
    assert_eq!(info::<QueueHandle, _>(*event, EventInfo::QUEUE), stale);
}

fn event_outlives_its_queue(d: &Device) {
    llvm_defect("polling an event reads its freed queue");
    let queue = d.queue();
    let gate = queue.block();
    let event = queue.event();
    queue.destroy();
    assert!(!event.is_complete());
    gate.open();
    eventually(|| event.is_complete());
    // Whoever gets the queue's stream next must not make the event incomplete again.
    let next = d.queue();
    let gate = next.block();
    assert!(event.is_complete());
    event.sync();
    gate.open();
    next.sync();
}

fn destroying_neither_waits_nor_cancels(d: &Device) {
    let (first, second, value) = (d.queue(), d.queue(), d.zeros::<u32>(2));
    let gate = first.block();
    first.fill(&value.slice(0, 1), &[7]);
    second.wait(&[&first.event()]);
    // The event is gone, and these may take its place.
    let _others = [second.event(), d.queue().event()];
    second.copy(&value.slice(1, 1), &value.slice(0, 1));
    pause();
    gate.open();
    second.sync();
    assert_eq!(value.read(), [7, 7]);
}

fn bad_arguments(d: &Device) {
    fails!(INVALID_NULL_HANDLE, olCreateEvent(null_handle(), null_mut()));
    fails!(INVALID_NULL_POINTER, olCreateEvent(*d.queue(), null_mut()));
    fails!(INVALID_NULL_HANDLE, olSyncEvent(null_handle()));
    fails!(INVALID_NULL_HANDLE, olDestroyEvent(null_handle()));
}

fn bad_queries(d: &Device) {
    let queue = d.queue();
    let event = queue.event();
    check_refusals(*event, EventInfo::QUEUE);
    check_refusals(*event, EventInfo::IS_COMPLETE);
}

/// Runs a step on each queue in turn, behind the events of the `reach` steps before it.
fn check_chain(d: &Device, queues: &[&Queue], reach: usize) {
    let (program, sequence) = (d.program(&BASIC), d.zeros::<u32>(queues.len()));
    let (step, mut events) = (program.kernel("fibonacci"), Vec::new());
    // Without the waits, all other steps would overtake the first two.
    let gate = queues[0].block();
    for (index, queue) in queues.iter().enumerate() {
        queue.wait(&Vec::from_iter(events.iter().rev().take(reach)));
        queue.launch(step, ONE, &args![index as u32, &sequence]);
        events.push(queue.event());
    }
    gate.open();
    events.last().unwrap().sync();
    assert_eq!(sequence.read(), fibonacci(queues.len()));
}

fn chain_over_sixteen_queues(d: &Device) {
    check_chain(d, &[(); 16].map(|()| d.queue()).each_ref(), 1);
}

fn chain_on_one_queue(d: &Device) {
    check_chain(d, &[&d.queue(); 16], 1);
}

fn waiting_for_several_events(d: &Device) {
    check_chain(d, &[(); 16].map(|()| d.queue()).each_ref(), 16);
}

/// Checks that `waiting` stands still for as long as `hold` keeps `source` from finishing.
pub fn check_wait<T>(waiting: &Device, source: &Device, hold: impl FnOnce(&Queue) -> T) {
    let (first, second, third) = (source.queue(), waiting.queue(), waiting.queue());
    let flags = waiting.alloc::<u32>(HOST, 2);
    flags.poke(&[0, 0]);
    let held = hold(&first);
    second.wait(&[&first.event()]);
    second.fill(&flags.slice(0, 1), &[1]);
    third.fill(&flags.slice(1, 1), &[1]);
    third.sync();
    pause();
    assert_eq!(flags.peek(), [0, 1]);
    assert!(!second.is_empty());
    drop(held);
    second.sync();
    assert_eq!(flags.peek(), [1, 1]);
}

fn waiting_holds_back_the_queue_only(d: &Device) {
    check_wait(d, d, Queue::block);
    if d.has(Feature::WaitingKernels) && d.has(Feature::ConcurrentQueues) {
        check_wait(d, d, |queue| d.occupy(queue));
    }
}

fn waiting_for_nothing(d: &Device) {
    let (queue, other) = (d.queue(), d.queue());
    ok!(olWaitEvents(*queue, unused(), 0));
    queue.wait(&[&other.event(), &queue.event()]);
    queue.sync();
    assert!(queue.is_empty());
}

fn bad_waits(d: &Device) {
    let queue = d.queue();
    fails!(INVALID_NULL_HANDLE, olWaitEvents(null_handle(), null_mut(), 0));
    fails!(INVALID_NULL_POINTER, olWaitEvents(*queue, null_mut(), 0));
    fails!(INVALID_NULL_POINTER, olWaitEvents(*queue, null_mut(), 1));
    fails!(INVALID_NULL_HANDLE, olWaitEvents(*queue, &mut null_handle(), 1));
}

fn bad_list_enqueues_no_wait(d: &Device) {
    llvm_defect("it applies part of a bad list");
    let (queue, blocked) = (d.queue(), d.queue());
    let gate = blocked.block();
    let (pending, stale) = (blocked.event(), blocked.event().destroy());
    fails!(INVALID_NULL_HANDLE, olWaitEvents(*queue, [*pending, null_handle()].as_mut_ptr(), 2));
    fails!(INVALID_EVENT, olWaitEvents(*queue, [*pending, stale].as_mut_ptr(), 2));
    queue.sync();
    gate.open();
    blocked.sync();
}

fn pending_waits_take_no_thread(d: &Device) {
    needs_additions();
    let own_threads = || {
        let tasks = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let names = tasks.flat_map(|task| std::fs::read_to_string(task.path().join("comm")));
        names.filter(|name| name.starts_with("offload-worker")).count()
    };
    let (queues, order) =
        (Vec::from_iter((0..200).map(|_| d.queue())), Arc::new(Mutex::new(vec![])));
    let gate = queues[0].block();
    for (at, pair) in queues.windows(2).enumerate() {
        pair[1].wait(&[&pair[0].event()]);
        let order = order.clone();
        pair[1].call(move || order.lock().push(at));
    }
    pause();
    assert!(own_threads() < 100, "{} threads", own_threads());
    gate.open();
    queues[199].sync();
    assert_eq!(*order.lock(), Vec::from_iter(0..199));
}
