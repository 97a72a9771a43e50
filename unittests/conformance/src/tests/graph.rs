//! Graphs: recording, replaying and updating them.

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    recorded_work_runs_only_when_launched,
    runs_on_any_queue_behind_its_work,
    empty_graph,
    copies_between_all_places,
    fills_of_every_pattern,
    pageable_source_is_read_when_recorded,
    round_trip_through_pageable_memory,
    host_functions_keep_their_place,
    branches_fork_and_join,
    waits_for_an_outside_event,
    graph_within_a_graph,
    threads_do_not_mix_their_launches,
    update_changes_kernels_and_arguments,
    update_changes_copies,
    update_spares_enqueued_launches,
    update_needs_the_same_shape,
    asserts_are_reported_at_each_launch,
    prints_at_each_launch: Alone,
];

/// Makes `sequence` the Fibonacci numbers, which only the right order does.
pub fn fibonacci(queue: &Queue, program: &Program, sequence: &Buffer<u32>, steps: Range<u32>) {
    steps.for_each(|at| queue.launch(program.kernel("fibonacci"), ONE, &args![at, sequence]));
}

pub fn fibonacci_numbers(count: usize) -> Vec<u32> {
    let pairs = std::iter::successors(Some((0u32, 1u32)), |&(a, b)| Some((b, a.wrapping_add(b))));
    pairs.map(|pair| pair.0).take(count).collect()
}

/// Adds `factor` times `x` to `y`.
pub fn add(queue: &Queue, program: &Program, factor: f32, x: &Buffer<f32>, y: &Buffer<f32>) {
    queue.launch(program.kernel("scale_and_add"), ONE, &args![1u32, factor, x, y]);
}

fn recorded_work_runs_only_when_launched(d: &Device) {
    let (queue, program, sequence) = (d.queue(), d.program(&BASIC), d.zeros(40));
    assert!(!queue.is_recording());
    let graph = queue.record(|| {
        fibonacci(&queue, &program, &sequence, 0..40);
        assert!(queue.is_recording());
    });
    queue.sync();
    assert_eq!(sequence.read(), [0; 40]);
    for _ in 0..3 {
        queue.fill(&sequence, &[7]);
        queue.replay(&graph);
        queue.sync();
        assert_eq!(sequence.read(), fibonacci_numbers(40));
    }
}

fn runs_on_any_queue_behind_its_work(d: &Device) {
    let (first, second, program) = (d.queue(), d.queue(), d.program(&BASIC));
    let (one, sum) = (d.upload(&[1f32]), d.zeros(1));
    let graph =
        first.record(|| (1..=4).for_each(|it| add(&first, &program, it as f32, &one, &sum)));
    drop(first);
    second.replay(&graph);
    let gate = second.block();
    (0..20).for_each(|_| second.replay(&graph));
    // The other queue is not held up by the first one's launches.
    let third = d.queue();
    eventually(|| sum.read() == [10.]);
    third.replay(&graph);
    third.sync();
    assert_eq!(sum.read(), [20.]);
    gate.open();
    second.sync();
    assert_eq!(sum.read(), [220.]);
}

fn empty_graph(d: &Device) {
    let queue = d.queue();
    let graph = queue.record(|| drop(queue.event()));
    queue.replay(&graph);
    assert!(queue.is_empty());
}

fn copies_between_all_places(d: &Device) {
    const SIZE: usize = 5000;
    let (queue, middle) = (d.queue(), d.alloc::<u8>(DEVICE, SIZE));
    for (from, to) in PLACES[1..].iter().flat_map(|&from| PLACES.map(|to| (from, to))) {
        let [source, direct, indirect] = [from, to, to].map(|place| d.place(place, SIZE));
        let graph = queue.record(|| {
            queue.copy(&direct, &source);
            queue.copy(&middle, &source);
            queue.copy(&indirect, &middle);
        });
        for round in 0..2 {
            let bytes = &noise(SIZE + round)[..SIZE];
            source.write(bytes);
            queue.replay(&graph);
            queue.sync();
            assert!(direct.read() == bytes && indirect.read() == bytes, "{from:?} to {to:?}");
        }
    }
}

fn fills_of_every_pattern(d: &Device) {
    const ROW: usize = 4 * 3 * 700;
    let queue = d.queue();
    for (kind, length) in
        [DEVICE, HOST].into_iter().flat_map(|it| [1, 2, 4, 3, 700].map(|n| (it, n)))
    {
        let (memory, pattern) = (d.alloc::<u8>(kind, 3 * (ROW + 4)), noise(length));
        let graph = queue.record(|| {
            queue.fill(&memory.slice(0, ROW), &pattern);
            ok!(olMemFill2D(*queue, memory.at(ROW + 4), ROW + 4, length, source(&pattern), ROW, 2));
        });
        for _ in 0..2 {
            queue.fill(&memory, &[0]);
            queue.replay(&graph);
            queue.sync();
            let row = [pattern.repeat(ROW / length), vec![0; 4]].concat();
            assert_same(&memory.read(), &row.repeat(3));
        }
    }
}

fn pageable_source_is_read_when_recorded(d: &Device) {
    let queue = d.queue();
    for size in [8, 5 << 20] {
        let (buffer, mut bytes) = (d.alloc(DEVICE, size), noise(size));
        let graph = queue.record(|| queue.upload(&buffer, &bytes));
        bytes.fill(0);
        queue.replay(&graph);
        queue.sync();
        assert_same(&buffer.read(), &noise(size));
    }
}

fn round_trip_through_pageable_memory(d: &Device) {
    let (queue, from, [to, later]) = (d.queue(), d.zeros::<u32>(8), [(); 2].map(|()| d.zeros(4)));
    let mut between = [0; 9];
    let graph = queue.record(|| {
        queue.download(&mut between[..8], &from);
        queue.upload(&to, &between[2..6]);
        let partly = source(&between[7..]);
        fails!(UNSUPPORTED, olMemcpy(*queue, to.at(0), d.handle, partly, host(), 8));
    });
    for value in 1..=2 {
        queue.fill(&from, &[value]);
        queue.replay(&graph);
        queue.upload(&later, &between[..4]);
        queue.sync();
        assert_eq!([to.read(), later.read()], [[value; 4]; 2]);
    }
}

fn host_functions_keep_their_place(d: &Device) {
    let (queue, program, one) = (d.queue(), d.program(&BASIC), d.upload(&[1f32]));
    let (sum, seen) = (d.alloc::<f32>(HOST, 1), Mutex::new(Vec::new()));
    sum.poke(&[0.]);
    let double = || {
        let value = sum.peek()[0];
        seen.lock().push(value);
        sum.poke(&[2. * value]);
    };
    let graph = queue.record(|| {
        (0..2).for_each(|_| add(&queue, &program, 1., &one, &sum));
        queue.call_borrowed(&double);
        add(&queue, &program, 1., &one, &sum);
    });
    (0..3).for_each(|_| queue.replay(&graph));
    queue.sync();
    assert_eq!((&seen.lock()[..], sum.peek()[0]), (&[2., 7., 17.][..], 35.));
}

fn branches_fork_and_join(d: &Device) {
    let ([main, left, right], program) = ([(); 3].map(|()| d.queue()), d.program(&BASIC));
    let [seed, a, b, total] = [(); 4].map(|()| d.zeros::<f32>(1));
    let graph = main.record(|| {
        [&a, &b, &total].iter().for_each(|it| main.fill(it, &[0.]));
        main.fill(&seed, &[3.]);
        let fork = main.event();
        for (queue, factor, result) in [(&left, 2., &a), (&right, 5., &b)] {
            queue.wait(&[&fork]);
            assert!(queue.is_recording());
            (0..2).for_each(|_| add(queue, &program, factor, &seed, result));
        }
        main.wait(&[&left.event(), &right.event(), &fork]);
        [&a, &b].iter().for_each(|it| add(&main, &program, 1., it, &total));
        // A branch that is not joined is part of the graph all the same.
        left.wait(&[&main.event()]);
        left.fill(&seed, &[9.]);
    });
    assert!(!left.is_recording() && !right.is_recording());
    for queue in [&main, &right, &right] {
        queue.replay(&graph);
        queue.sync();
        assert_eq!([total.read(), seed.read()], [[42.], [9.]]);
    }
}

fn waits_for_an_outside_event(d: &Device) {
    let (queue, other, [from, to]) = (d.queue(), d.queue(), [(); 2].map(|()| d.zeros::<u32>(1)));
    let gate = other.block();
    other.fill(&from, &[5]);
    let graph = queue.record(|| {
        queue.wait(&[&other.event()]);
        queue.copy(&to, &from);
    });
    queue.replay(&graph);
    pause();
    assert!(!queue.is_empty());
    gate.open();
    queue.sync();
    assert_eq!(to.read(), [5]);
}

fn graph_within_a_graph(d: &Device) {
    let (queue, program, sequence) = (d.queue(), d.program(&BASIC), d.zeros(30));
    let inner = queue.record(|| fibonacci(&queue, &program, &sequence, 10..20));
    let outer = queue.record(|| {
        fibonacci(&queue, &program, &sequence, 0..10);
        queue.replay(&inner);
        fibonacci(&queue, &program, &sequence, 20..30);
    });
    drop(inner);
    queue.replay(&outer);
    queue.sync();
    assert_eq!(sequence.read(), fibonacci_numbers(30));
}

fn threads_do_not_mix_their_launches(d: &Device) {
    let (queue, program) = (d.queue(), d.program(&BASIC));
    let [one, scratch, sum] = [1f32, 0., 0.].map(|value| d.upload(&[value]));
    let graph = queue.record(|| {
        add(&queue, &program, 1., &one, &scratch);
        queue.call_borrowed(&|| ());
        add(&queue, &program, 1., &scratch, &sum);
        queue.fill(&scratch, &[0.]);
    });
    on_threads(4, |_| (0..25).for_each(|_| queue.replay(&graph)));
    queue.sync();
    assert_eq!(sum.read(), [100.]);
}

fn update_changes_kernels_and_arguments(d: &Device) {
    let (queue, [first, second]) = (d.queue(), [(); 2].map(|()| d.zeros::<u32>(4)));
    let graph = queue.record(|| {
        let program = d.program(&BASIC);
        for result in [&first, &second] {
            queue.launch(program.kernel("store"), ONE, &args![result, 8u32]);
        }
    });
    queue.replay(&graph);
    for (artifact, expected) in [(&BASIC, [0, 1, 2, 3]), (&BASIC_BIASED, [1, 2, 3, 4])] {
        let new = queue.record(|| {
            let program = d.program(artifact);
            queue.launch(program.kernel("store"), ONE, &args![&first, expected[3]]);
            queue.launch(program.kernel("write_index"), shape(2, 2), &args![&second]);
        });
        graph.try_update(&new).unwrap();
        drop(new);
        queue.replay(&graph);
        queue.sync();
        assert_eq!((first.read()[0], &second.read()[..]), (expected[3], &expected[..]));
    }
}

fn update_changes_copies(d: &Device) {
    let (queue, [from, to]) = (d.queue(), [(); 2].map(|()| d.zeros::<u32>(2)));
    let record = |at: usize| {
        queue.record(|| {
            queue.fill(&from, &[at as u32 + 1]);
            queue.copy(&to.slice(at, 1), &from.slice(0, 1));
        })
    };
    let graph = record(0);
    queue.replay(&graph);
    graph.try_update(&record(1)).unwrap();
    queue.replay(&graph);
    queue.sync();
    assert_eq!(to.read(), [1, 2]);
}

fn update_spares_enqueued_launches(d: &Device) {
    let (queue, program, one, sum) = (d.queue(), d.program(&BASIC), d.upload(&[1f32]), d.zeros(1));
    let record =
        |factor| queue.record(|| (0..2).for_each(|_| add(&queue, &program, factor, &one, &sum)));
    let graph = record(0.);
    queue.replay(&graph);
    let (busy, mut gate) = (d.occupy(&queue), None);
    for factor in [1., 10., 100., 1000.] {
        graph.try_update(&record(factor)).unwrap();
        queue.replay(&graph);
        gate = gate.or_else(|| (factor == 10.).then(|| queue.block()));
    }
    drop((graph, busy, gate));
    queue.sync();
    assert_eq!(sum.read(), [2222.]);
}

fn update_needs_the_same_shape(d: &Device) {
    let (queue, other, [a, b]) = (d.queue(), d.queue(), [(); 2].map(|()| d.zeros::<u32>(1)));
    let graph = queue.record(|| [&a, &b].iter().for_each(|it| queue.fill(it, &[1])));
    let shorter = queue.record(|| queue.fill(&a, &[2]));
    graph.try_update(&shorter).fails_with(Errc::INVALID_ARGUMENT).mentions(&["2", "1"]);
    let program = d.program(&BASIC);
    let other_kind = queue.record(|| {
        queue.fill(&a, &[2]);
        queue.launch(program.kernel("no_arguments"), ONE, &[]);
    });
    let side_by_side = queue.record(|| {
        other.wait(&[&queue.event()]);
        queue.fill(&a, &[2]);
        other.fill(&b, &[2]);
    });
    for source in [other_kind, side_by_side] {
        graph.try_update(&source).fails_with(Errc::INVALID_ARGUMENT).mentions(&["command 1"]);
    }
    graph.try_update(&graph).unwrap();
    queue.replay(&graph);
    queue.sync();
    assert_eq!([a.read(), b.read()], [[1]; 2]);
}

fn asserts_are_reported_at_each_launch(d: &Device) {
    let (first, second, program) = (d.queue(), d.queue(), d.program(&ASSERTS));
    let done = d.zeros::<u32>(1);
    let graph = first.record(|| {
        for culprit in [1000u32, 70, 130] {
            first.launch(program.kernel("fail_one"), shape(3, 64), &args![culprit]);
        }
        first.fill(&done, &[1]);
    });
    for queue in [&first, &first, &second, &first] {
        queue.fill(&done, &[0]);
        queue.replay(&graph);
        let place = "group (1, 0, 0), work-item (6, 0, 0)";
        queue.try_sync().fails_with(Errc::DEVICE_ASSERT).mentions(&["fail_one", place]);
        queue.sync();
        assert_eq!(done.read(), [1]);
    }
}

fn prints_at_each_launch(d: &Device) {
    let (queue, other, program) = (d.queue(), d.queue(), d.program(&PRINT));
    let print = |step: u32| queue.launch(program.kernel("print_step"), ONE, &args![step]);
    let graph = queue.record(|| (0..3).for_each(print));
    for round in 1..=3 {
        other.replay(&graph);
        other.sync();
        assert_eq!(standard_output(), "step 0\nstep 1\nstep 2\n".repeat(round));
    }
}
