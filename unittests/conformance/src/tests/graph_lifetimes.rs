//! What a graph keeps alive, and the calls that a recording refuses.

use super::graph::{add, fibonacci, fibonacci_numbers};
use super::pool::Freed;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    keeps_its_memory_and_programs,
    keeps_memory_that_is_freed_in_the_recording,
    lets_go_when_it_is_destroyed: Alone,
    outlives_its_destruction_while_it_runs,
    unregistered_memory_is_refused,
    destructed_program_is_refused,
    refused_calls_leave_the_recording_whole,
    recorded_events_only_order_their_recording,
    destroying_a_queue_ends_its_part,
    stale_graphs_are_refused,
    shutdown_ends_graphs_and_recordings: Alone,
];

fn keeps_its_memory_and_programs(d: &Device) {
    let (queue, result) = (d.queue(), d.zeros::<f32>(1));
    let graph = queue.record(|| {
        let (program, argument, copied) = (d.program(&BASIC), d.upload(&[3f32]), d.upload(&[4f32]));
        queue.copy(&result, &copied);
        add(&queue, &program, 10., &argument, &result);
    });
    d.trim();
    let others = Vec::from_iter((0..20).map(|_| d.upload(&[0f32])));
    queue.replay(&graph);
    queue.sync();
    assert_eq!(result.read(), [34.]);
    assert!(others.iter().all(|other| other.read() == [0.]));
}

fn keeps_memory_that_is_freed_in_the_recording(d: &Device) {
    let (queue, program, result) = (d.queue(), d.program(&BASIC), d.zeros(20));
    let mut address = 0;
    let graph = queue.record(|| {
        let scratch = queue.alloc::<u32>(DEVICE, 20);
        fibonacci(&queue, &program, &scratch, 0..20);
        queue.copy(&result, &scratch);
        address = queue.free(scratch);
    });
    assert_ne!(queue.alloc::<u32>(DEVICE, 20).address(), address);
    queue.replay(&graph);
    queue.sync();
    assert_eq!(result.read(), fibonacci_numbers(20));
}

fn lets_go_when_it_is_destroyed(d: &Device) {
    let (queue, mut freed) = (d.queue(), None);
    let graph = queue.record(|| freed = Some(Freed::after_use(d, &queue)));
    let freed = freed.unwrap();
    queue.replay(&graph);
    d.trim();
    assert!(!freed.is_given_back());
    drop(graph);
    d.trim();
    assert!(freed.is_given_back());
}

fn outlives_its_destruction_while_it_runs(d: &Device) {
    let (queue, result) = (d.queue(), d.zeros(20));
    let graph = queue.record(|| {
        let (program, scratch) = (d.program(&BASIC), d.zeros(20));
        fibonacci(&queue, &program, &scratch, 0..20);
        queue.copy(&result, &scratch);
    });
    queue.replay(&graph);
    queue.fill(&result, &[0]);
    let gate = queue.block();
    queue.replay(&graph);
    drop(graph);
    let other = d.upload(&[9u32; 20]);
    gate.open();
    queue.sync();
    assert_eq!([result.read(), other.read()], [fibonacci_numbers(20), vec![9; 20]]);
}

fn unregistered_memory_is_refused(d: &Device) {
    let (queue, buffer, mut bytes) = (d.queue(), d.zeros::<u8>(100), noise(100));
    let pin = d.register(&mut bytes);
    let graph = queue.record(|| queue.upload(&buffer, &bytes));
    queue.replay(&graph);
    drop(pin);
    assert_eq!(buffer.read(), bytes);
    fails!(INVALID_ARGUMENT, olLaunchGraph(*queue, *graph)).mentions(&["unregistered"]);
}

fn destructed_program_is_refused(d: &Device) {
    let (queue, program) = (d.queue(), d.program(&LIFETIME));
    let number = d.zeros::<u32>(1);
    let graph =
        queue.record(|| queue.launch(program.kernel("read_constructed"), ONE, &args![&number]));
    program.kernel("set_farewell").run(ONE, &args![&number]);
    drop(program);
    fails!(INVALID_ARGUMENT, olLaunchGraph(*queue, *graph)).mentions(&["destructors"]);
}

fn refused_calls_leave_the_recording_whole(d: &Device) {
    let (queue, program, sequence) = (d.queue(), d.program(&BASIC), d.zeros(10));
    let (mut graph, mut event, mut word) = (GraphHandle::NULL, EventHandle::NULL, 0usize);
    fails!(INVALID_ARGUMENT, olEndGraph(*queue, &mut graph)).mentions(&["not recording"]);
    let graph = queue.record(|| {
        fibonacci(&queue, &program, &sequence, 0..5);
        let (timed, answer) = (EventFlags::ENABLE_PROFILING, (&raw mut word).cast::<c_void>());
        for refusal in [
            fails!(UNSUPPORTED, olSyncQueue(*queue)),
            fails!(UNSUPPORTED, olQueryQueue(*queue, answer.cast())),
            fails!(UNSUPPORTED, olGetQueueInfo(*queue, QueueInfo::EMPTY, 1, answer)),
            fails!(UNSUPPORTED, olGetQueueInfo(*queue, QueueInfo::NATIVE_HANDLE, 8, answer)),
            fails!(UNSUPPORTED, olCreateEventWithFlags(*queue, timed, &mut event)),
            fails!(UNSUPPORTED, olBeginGraph(*queue)),
        ] {
            refusal.mentions(&["records a graph"]);
        }
        fails!(INVALID_SIZE, olMemFill(*queue, sequence.at(0), 1, source(&[1u8]), 41));
        let kernel = program.kernel("fibonacci");
        kernel.launch(*queue, ONE, &[]).fails_with(Errc::INVALID_ARGUMENT);
        // A call without a queue still runs at once.
        assert_eq!(sequence.read(), [0; 10]);
        fibonacci(&queue, &program, &sequence, 5..10);
    });
    queue.replay(&graph);
    queue.sync();
    assert_eq!(sequence.read(), fibonacci_numbers(10));
}

fn recorded_events_only_order_their_recording(d: &Device) {
    let [queue, joined, rival] = [(); 3].map(|()| d.queue());
    [&queue, &rival].iter().for_each(|it| it.begin_graph());
    let (event, mut graph, mut is_complete) = (queue.event(), GraphHandle::NULL, false);
    let (mut handle, answer) = (*event, (&raw mut is_complete).cast());
    assert_eq!(info::<QueueHandle, _>(*event, EventInfo::QUEUE), *queue);
    fails!(UNSUPPORTED, olSyncEvent(*event)).mentions(&["recording"]);
    fails!(UNSUPPORTED, olGetEventInfo(*event, EventInfo::IS_COMPLETE, 1, answer));
    fails!(UNSUPPORTED, olWaitEvents(*rival, &mut handle, 1)).mentions(&["two recordings"]);
    joined.wait(&[&event]);
    fails!(INVALID_ARGUMENT, olEndGraph(*joined, &mut graph)).mentions(&["joined"]);
    drop((queue.end_graph(), rival.end_graph()));
    fails!(UNSUPPORTED, olWaitEvents(*joined, &mut handle, 1)).mentions(&["ended"]);
    joined.sync();
}

fn destroying_a_queue_ends_its_part(d: &Device) {
    let ([queue, first, second], word) = ([(); 3].map(|()| d.queue()), d.zeros::<u32>(1));
    let graph = queue.record(|| {
        first.wait(&[&queue.event()]);
        first.fill(&word, &[1]);
        drop(first);
    });
    queue.begin_graph();
    second.wait(&[&queue.event()]);
    second.fill(&word, &[2]);
    drop(queue);
    second.replay(&graph);
    second.sync();
    assert_eq!(word.read(), [1]);
}

fn stale_graphs_are_refused(d: &Device) {
    let queue = d.queue();
    let (live, stale) = (queue.record(|| ()), queue.record(|| ()).destroy());
    fails!(INVALID_ARGUMENT, olLaunchGraph(*queue, stale)).mentions(&["no live graph"]);
    fails!(INVALID_ARGUMENT, olUpdateGraph(*live, stale));
    fails!(INVALID_ARGUMENT, olDestroyGraph(stale));
    fails!(INVALID_ARGUMENT, olDestroyGraph(GraphHandle(queue.0))).mentions(&["ol_queue_handle_t"]);
    fails!(INVALID_NULL_HANDLE, olLaunchGraph(*queue, GraphHandle::NULL));
}

fn shutdown_ends_graphs_and_recordings(d: &Device) {
    let (queue, program, sequence) = (d.queue(), d.program(&BASIC), d.zeros(10));
    let graph = queue.record(|| fibonacci(&queue, &program, &sequence, 0..10));
    queue.replay(&graph);
    queue.begin_graph();
    let freed = Freed::after_use(d, &queue);
    let (graph, ..) = (graph.leak(), queue.leak(), program.leak(), sequence.leak());
    ok!(olShutDown());
    ok!(olInit());
    assert!(freed.is_given_back());
    fails!(INVALID_ARGUMENT, olDestroyGraph(graph));
}
