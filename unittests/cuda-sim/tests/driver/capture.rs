//! Graph captures. The codes are those that an H100 gave.

use crate::client::*;

const RELAXED: u64 = 2;
const INVALIDATED: u32 = 901;

/// The results of a call during a capture, and of ending that capture.
fn during_capture(stream: u64, call: &dyn Fn() -> u32) -> [u32; 2] {
    cu!(cuStreamBeginCapture_v2(stream, RELAXED));
    let results = [call(), status!(cuStreamEndCapture(stream, &mut 0_u64))];
    cu!(cuStreamSynchronize(stream));
    results
}

pub fn a_graph_replays_addresses() {
    enter(0);
    let (captured, device, mut pageable) = (stream(), get!(cuMemAlloc_v2(8)), [1_u32]);
    let store = kernel(c"store");
    cu!(cuMemsetD8Async(device, 0, 8, 0));
    cu!(cuStreamBeginCapture_v2(captured, 0));
    cu!(cuMemcpyAsync(device, &mut pageable, 4, captured));
    assert_eq!(launch(store, 1, captured, &[device + 4, 5]), 0);
    let mut graph = 0_u64;
    cu!(cuStreamEndCapture(captured, &mut graph));
    assert_eq!(download::<u32, _>(device), [0, 0]);
    let executable = get!(cuGraphInstantiateWithFlags(graph, 0));
    for value in [2, 3] {
        *std::hint::black_box(&mut pageable) = [value];
        cu!(cuGraphLaunch(executable, captured));
        cu!(cuStreamSynchronize(captured));
        assert_eq!(download::<u32, _>(device), [value, 5]);
    }
}

pub fn what_spoils_a_stream_s_capture() {
    enter(0);
    let (own, before, during) = (stream(), get!(cuEventCreate(0)), get!(cuEventCreate(0)));
    let managed = get!(cuMemAllocManaged(8, 1));
    cu!(cuEventRecord(before, own));
    let record = || status!(cuEventRecord(during, own));
    let cases: [(&dyn Fn() -> u32, _); 7] = [
        (&|| status!(cuStreamQuery(own)), [900, INVALIDATED]),
        (&|| status!(cuStreamSynchronize(own)), [900, INVALIDATED]),
        (&|| status!(cuMemPrefetchAsync(managed, 8, 0, own)), [900, INVALIDATED]),
        (&|| status!(cuStreamWaitEvent(own, before, 0)), [905, INVALIDATED]),
        (&|| record() | status!(cuEventQuery(during)), [907, INVALIDATED]),
        (&|| status!(cuEventSynchronize(before)), [0, 0]),
        (&record, [0, 0]),
    ];
    for (index, (call, expected)) in cases.into_iter().enumerate() {
        assert_eq!(during_capture(own, call), expected, "case {index}");
    }
    assert_eq!(status!(cuEventQuery(during)), 1);
}

pub fn only_waiting_for_the_context_spoils_another_s() {
    enter(0);
    let theirs = stream();
    assert_eq!(during_capture(theirs, &|| status!(cuCtxSynchronize())), [900, INVALIDATED]);
    assert_eq!(during_capture(theirs, &|| status!(cuMemFree_v2(get!(cuMemAlloc_v2(8))))), [0, 0]);
}
