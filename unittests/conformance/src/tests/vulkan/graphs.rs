//! Graphs whose commands are recorded once, which takes a few launches.

use super::drivers::{find_stand_in, stand_in};
use crate::prelude::*;
use crate::tests::graph::{add, fibonacci, fibonacci_numbers};

/// Repeats `round` until the plugin records no more than `fresh` launches for it. Without the
/// stand-in loader that cannot be seen, and a few rounds have to do.
fn until_replayed(fresh: usize, mut round: impl FnMut()) {
    // SAFETY: that is its type.
    match unsafe { find_stand_in::<extern "C" fn() -> usize>("recorded_launches") } {
        Some(recorded) => eventually(|| {
            recorded();
            round();
            recorded() <= fresh
        }),
        None => (0..5).for_each(|_| round()),
    }
}

pub fn graphs_replay_every_kind_of_command(d: &Device) {
    let (queue, [basic, slang]) = (d.queue(), [&BASIC, &SLANG].map(|it| d.program(it)));
    let (sequence, pinned, rows) = (d.zeros(70), d.alloc::<u32>(HOST, 8), d.zeros::<u8>(64));
    let squares = (0..500u32).flat_map(|i| (i * i).to_ne_bytes());
    let staged_arguments = Vec::from_iter(squares.chain(args![&pinned]));
    let graph = queue.record(|| {
        fibonacci(&queue, &basic, &sequence, 0..70);
        queue.copy(&pinned, &sequence.slice(0, 8));
        queue.launch(slang.kernel("look_up"), shape(1, 8), &staged_arguments);
        queue.fill(&rows.slice(1, 63), &[1, 2, 3]);
        ok!(olMemFill2D(*queue, rows.at(0), 4, 1, source(&[9u8]), 1, 16));
    });
    let expected_rows = (0..64u8).map(|at| if at % 4 == 0 { 9 } else { (at - 1) % 3 + 1 });
    until_replayed(0, || {
        sequence.write(&[0; 70]);
        rows.write(&[0; 64]);
        pinned.poke(&[0; 8]);
        // Whatever the plugin has staged and not kept is overwritten now.
        queue.upload(&d.zeros(4096), &[0xffu8; 4096]);
        queue.replay(&graph);
        queue.sync();
        assert_eq!(sequence.read(), fibonacci_numbers(70));
        assert_eq!(pinned.peek(), [0, 1, 1, 4, 9, 25, 64, 169]);
        assert_eq!(rows.read(), Vec::from_iter(expected_rows.clone()));
    });
}

pub fn replayed_graphs_print_and_assert(d: &Device) {
    let (queue, [printing, asserting]) = (d.queue(), [&PRINT, &ASSERTS].map(|it| d.program(it)));
    let print = |step: u32| queue.launch(printing.kernel("print_step"), ONE, &args![step]);
    let graph = queue.record(|| {
        (0..2).for_each(print);
        queue.launch(asserting.kernel("fail_one"), shape(1, 8), &args![5u32]);
        (2..4).for_each(print);
    });
    let mut expected = String::new();
    until_replayed(1, || {
        queue.replay(&graph);
        queue.try_sync().fails_with(Errc::DEVICE_ASSERT).mentions(&["work-item (5, 0, 0)"]);
        expected += "step 0\nstep 1\nstep 2\nstep 3\n";
        assert_eq!(standard_output(), expected);
    });
}

pub fn replayed_graphs_overlap_and_are_updated(d: &Device) {
    let (queue, program, one, sum) = (d.queue(), d.program(&BASIC), d.upload(&[1f32]), d.zeros(1));
    let record =
        |factor| queue.record(|| (0..3).for_each(|_| add(&queue, &program, factor, &one, &sum)));
    let (graph, mut expected) = (record(1.), 0.);
    for factor in [1., 2., 3.] {
        until_replayed(0, || {
            queue.replay(&graph);
            queue.sync();
            expected += 3. * factor;
        });
        for _ in 0..30 {
            queue.replay(&graph);
            // The same kernel has to be bound again behind a replay.
            add(&queue, &program, factor, &one, &sum);
            expected += 4. * factor;
        }
        graph.try_update(&record(factor + 1.)).unwrap();
    }
    drop(graph);
    queue.sync();
    assert_eq!(sum.read(), [expected]);
}

/// The device has another address for each registration.
pub fn replayed_graphs_follow_a_new_registration(d: &Device) {
    d.needs(Feature::MappedRegistrations);
    let (queue, program, mut words) = (d.queue(), d.program(&BASIC), [0u32; 4]);
    let sequence = Memory::<u32>::new(host(), target(&mut words) as usize, 4);
    let step =
        |at: u32| queue.launch(program.kernel("fibonacci"), ONE, &args![at, sequence.address()]);
    let (graph, mut others) = (queue.record(|| (0..4).for_each(step)), Vec::new());
    for _ in 0..2 {
        let pin = d.register(&mut words);
        until_replayed(0, || {
            sequence.poke(&[7; 4]);
            queue.replay(&graph);
            queue.sync();
            assert_eq!(sequence.peek(), [0, 1, 1, 2]);
        });
        drop(pin);
        others.push(d.place(Place::Registered, 16));
    }
}

pub fn a_refused_launch_costs_a_graph_no_other_command(d: &Device) {
    let (queue, [basic, fixed]) = (d.queue(), [&BASIC, &GLSL_FIXED].map(|it| d.program(it)));
    let (one, sum) = (d.upload(&[1f32]), d.zeros(1));
    let graph = queue.record(|| {
        add(&queue, &basic, 1., &one, &sum);
        queue.launch(fixed.kernel("main"), with_shared(1, 2, 16), &args![1f32, &sum]);
        add(&queue, &basic, 10., &one, &sum);
    });
    for expected in [11., 22., 33.] {
        queue.replay(&graph);
        queue.try_sync().fails_with(Errc::INVALID_ARGUMENT).mentions(&["main", "4", "2"]);
        assert_eq!(sum.read(), [expected]);
    }
}

pub fn graphs_keep_submissions_short(d: &Device) {
    // SAFETY: that is its type.
    let most_launches: extern "C" fn() -> usize = unsafe { stand_in("most_launches") };
    d.needs(Feature::WaitingKernels);
    let (queue, program, result) = (d.queue(), d.program(&BASIC), d.zeros::<u32>(1));
    // Lavapipe compiles nothing while a kernel runs.
    program.kernel("store").run(ONE, &args![&result, 0u32]);
    let store = |value: u32| queue.launch(program.kernel("store"), ONE, &args![&result, value]);
    let graph = queue.record(|| (300..400).for_each(store));
    // Behind a running kernel, so that none of them is seen to finish.
    let most_in_three_launches = || {
        let busy = d.occupy(&queue);
        most_launches();
        (0..3).for_each(|_| queue.replay(&graph));
        drop(busy);
        queue.sync();
        let most = most_launches();
        assert_eq!(result.read(), [399]);
        most
    };
    assert_eq!(most_in_three_launches(), 1, "a new kernel may take any time");
    // Three that show the kernel to be brief, and the one that keeps the device busy.
    until_replayed(4, || {
        for _ in 0..3 {
            store(300);
            queue.sync();
        }
        let most = most_in_three_launches();
        assert!(most <= 64, "{most}");
    });
}
