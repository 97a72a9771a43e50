//! What `OFFLOAD_PROFILE` and `OFFLOAD_TRACE` show of graphs, batches and queue-ordered memory.

use serde_json::{Value, json};

use super::graph::{fibonacci, fibonacci_numbers};
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    each_command_of_a_graph_is_a_slice: Alone,
    each_batched_launch_is_a_slice: Alone,
    queue_ordered_memory_shows_its_reuse: Alone,
    trace_shows_graphs_flags_and_addresses: Alone,
];

/// The events of a run of `work`, in the order of their starts.
fn profile_of(d: &Device, work: impl FnOnce(&Device)) -> Vec<Value> {
    let file = tempfile::NamedTempFile::new().unwrap();
    ok!(olShutDown());
    set_variable("OFFLOAD_PROFILE", file.path());
    ok!(olInit());
    work(&d.find_again());
    ok!(olShutDown());
    let mut events: Vec<Value> = serde_json::from_reader(file).unwrap();
    events.retain(|event| event["ph"] == "X");
    events.sort_by(|a, b| a["ts"].as_f64().unwrap().total_cmp(&b["ts"].as_f64().unwrap()));
    events
}

/// One of the arguments of each event with that name.
fn facts(events: &[Value], name: &str, fact: &str) -> Value {
    events.iter().filter(|it| it["name"] == name).map(|it| it["args"][fact].clone()).collect()
}

fn each_command_of_a_graph_is_a_slice(d: &Device) {
    let mut handle = String::new();
    let events = profile_of(d, |d| {
        let (queue, program, sequence) = (d.queue(), d.program(&BASIC), d.alloc(DEVICE, 2));
        let sevens = d.upload(&[7; 2]);
        let graph = queue.record(|| {
            queue.copy(&sequence, &sevens);
            fibonacci(&queue, &program, &sequence, 0..1);
            queue.call_borrowed(&|| ());
            fibonacci(&queue, &program, &sequence, 1..2);
        });
        handle = format!("{:#x}", graph.0);
        (0..3).for_each(|_| queue.replay(&graph));
        fibonacci(&queue, &program, &sequence, 1..2);
        queue.sync();
        assert_eq!(sequence.read(), [0, 1]);
    });
    let is_replayed = |it: &&Value| it["cat"] == "queue" && it["args"]["call"] == "olLaunchGraph";
    let replayed = Vec::from_iter(events.iter().filter(is_replayed));
    let names = Vec::from_iter(replayed.iter().map(|it| it["name"].as_str().unwrap()));
    assert_eq!(names, ["copy", "fibonacci", "on the host", "fibonacci"].repeat(3));
    assert!(replayed.iter().all(|it| it["args"]["graph"] == handle));
    assert_eq!(facts(&events, "fibonacci", "graph").as_array().unwrap()[6..], [Value::Null]);
    assert_eq!(facts(&events, "olEndGraph", "graph"), json!([handle]));
    assert_eq!(facts(&events, "olLaunchGraph", "graph"), json!([handle, handle, handle]));
    assert_eq!(facts(&events, "olLaunchKernel", "recorded"), json!([true, true, null]));
}

fn each_batched_launch_is_a_slice(d: &Device) {
    let events = profile_of(d, |d| {
        let (program, sequence) = (d.program(&BASIC), d.zeros(40));
        let queue = d.batching_queue(&program);
        // Launches that wait behind a host function would go together too.
        let gate = queue.block();
        fibonacci(&queue, &program, &sequence, 0..20);
        gate.open();
        queue.sync();
        fibonacci(&queue, &program, &sequence, 20..40);
        queue.sync();
        assert_eq!(sequence.read(), fibonacci_numbers(40));
    });
    assert_eq!(facts(&events, "fibonacci", "call"), json!(vec!["olLaunchKernel"; 40]));
}

fn queue_ordered_memory_shows_its_reuse(d: &Device) {
    let mut addresses = Vec::new();
    let events = profile_of(d, |d| {
        let queue = d.queue();
        // The janitor leaves the blocks of a queue that has not come to them.
        let _gate = queue.block();
        for size in [1000, 900, 5000] {
            addresses.push(format!("{:#x}", queue.free(queue.alloc::<u8>(DEVICE, size))));
        }
    });
    assert_eq!(facts(&events, "olMemAllocAsync", "bytes"), json!([1000, 900, 5000]));
    assert_eq!(facts(&events, "olMemAllocAsync", "reused"), json!([null, true, null]));
    for call in ["olMemAllocAsync", "olMemFreeAsync"] {
        assert_eq!(facts(&events, call, "address"), json!(addresses));
    }
}

fn trace_shows_graphs_flags_and_addresses(d: &Device) {
    ok!(olShutDown());
    set_variable("OFFLOAD_TRACE", "1");
    ok!(olInit());
    let queue = d.find_again().queue_with(QueueFlag::BATCH.0);
    let graph = queue.record(|| ());
    queue.replay(&graph);
    let address = queue.free(queue.alloc::<u8>(DEVICE, 24));
    let (trace, queue, graph) = (standard_error(), queue.0, graph.0);
    for (call, rest) in [
        ("olCreateQueueWithFlags", format!("({queue:#x})")),
        ("olCreateQueueWithFlags", ".Flags = 1,".into()),
        ("olBeginGraph", format!("(.Queue = {queue:#x})")),
        ("olEndGraph", format!("({graph:#x})")),
        ("olLaunchGraph", format!("(.Queue = {queue:#x}, .Graph = {graph:#x})")),
        ("olMemAllocAsync", ".Type = OL_ALLOC_TYPE_DEVICE, .Size = 24,".into()),
        ("olMemAllocAsync", format!("({address:#x})")),
        ("olMemFreeAsync", format!(".Address = {address:#x})")),
    ] {
        let line = trace.lines().find(|line| line.starts_with(&format!("---> {call}(")));
        let is_right = |line: &str| line.contains(&rest) && line.ends_with("-> OL_SUCCESS");
        assert!(line.is_some_and(is_right), "{rest} is not in {line:?}");
    }
}
