//! Batching queues. Order, events and errors are as on any other queue.

use std::ffi::CString;
use std::time::Instant;

use super::graph::{fibonacci, fibonacci_numbers};
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    unknown_flags_are_refused,
    launches_of_every_count_keep_their_order,
    launches_at_every_pace_keep_their_order,
    other_work_keeps_its_place,
    work_runs_without_a_sync,
    each_event_is_reached_before_later_work_ends,
    other_queues_wait_only_for_the_work_before_an_event,
    first_failed_assert_is_reported,
    output_is_complete_at_each_event: Alone,
    kernels_of_replaced_programs,
    threads_share_one,
    full_one_holds_up_no_other_queue: Alone,
    profile_may_start_while_launches_gather: Alone,
    variable_makes_every_queue_batch: Alone,
];

impl Device {
    /// It has had enough launches for a plugin to prepare its batches.
    pub fn batching_queue(&self, program: &Program) -> Queue {
        let queue = self.queue_with(QueueFlag::BATCH.0);
        warm_up(&queue, program);
        queue
    }
}

fn warm_up(queue: &Queue, program: &Program) {
    (0..63).for_each(|_| queue.launch(program.kernel("no_arguments"), ONE, &[]));
    queue.sync();
    queue.launch(program.kernel("no_arguments"), ONE, &[]);
    queue.sync();
}

/// Lavapipe compiles nothing while a kernel runs.
fn compile_fibonacci(d: &Device, program: &Program) {
    program.kernel("fibonacci").run(ONE, &args![0u32, &d.zeros::<u32>(1)]);
}

fn unknown_flags_are_refused(d: &Device) {
    let mut queue = QueueHandle::NULL;
    fails!(INVALID_ENUMERATION, olCreateQueueWithFlags(d.handle, 2, &mut queue));
    fails!(UNSUPPORTED, olCreateQueueWithFlags(host(), QueueFlag::BATCH.0, &mut queue));
    d.queue_with(0).sync();
}

fn launches_of_every_count_keep_their_order(d: &Device) {
    let program = d.program(&BASIC);
    let queue = d.batching_queue(&program);
    compile_fibonacci(d, &program);
    for count in [1, 2, 3, 5, 16, 31, 32, 33, 200] {
        let (sequence, busy) = (d.zeros(count), d.occupy(&queue));
        fibonacci(&queue, &program, &sequence, 0..count as u32);
        drop(busy);
        queue.sync();
        assert_eq!(sequence.read(), fibonacci_numbers(count));
    }
}

/// A background thread sends these, while later ones gather and other work arrives.
fn launches_at_every_pace_keep_their_order(d: &Device) {
    let program = d.program(&BASIC);
    let (queue, numbers) = (d.batching_queue(&program), fibonacci_numbers(60));
    for gap in [0, 2, 5, 10, 20, 50, 150].map(Duration::from_micros) {
        let (sequence, copy) = (d.zeros(60), d.alloc::<u32>(HOST, 60));
        for at in 0..60 {
            fibonacci(&queue, &program, &sequence, at as u32..at as u32 + 1);
            drop(queue.event());
            if at % 13 == 12 {
                queue.copy(&copy.slice(at, 1), &sequence.slice(at, 1));
            }
            let start = Instant::now();
            while start.elapsed() < gap {}
        }
        let end = queue.event();
        eventually(|| end.is_complete());
        assert_eq!(sequence.read(), numbers);
        assert!((12..60).step_by(13).all(|at| copy.peek()[at] == numbers[at]));
    }
}

fn other_work_keeps_its_place(d: &Device) {
    let program = d.program(&BASIC);
    let (queue, sequence, copy) = (d.batching_queue(&program), d.zeros(100), d.alloc(HOST, 100));
    let (graph, mut seen) =
        (queue.record(|| fibonacci(&queue, &program, &sequence, 40..45)), vec![]);
    let mut early = vec![0; 10];
    fibonacci(&queue, &program, &sequence, 0..10);
    queue.download(&mut early, &sequence.slice(0, 10));
    for steps in [10..40, 45..90, 90..100] {
        fibonacci(&queue, &program, &sequence, steps.clone());
        queue.copy(&copy, &sequence);
        let last = copy.slice(steps.end as usize - 1, 1);
        seen.push((steps.end, queue.ask(move || last.peek()[0])));
        queue.replay(&graph);
    }
    queue.sync();
    let numbers = fibonacci_numbers(100);
    assert_eq!((&early[..], copy.peek()), (&numbers[..10], numbers.clone()));
    assert!(seen.iter().all(|(end, answer)| answer.recv() == Ok(numbers[*end as usize - 1])));
}

fn profile_may_start_while_launches_gather(d: &Device) {
    let (program, folder) = (d.program(&BASIC), tempfile::tempdir().unwrap());
    let path = CString::new(format!("{}/profile.json", folder.path().display())).unwrap();
    let (queue, sequence) = (d.batching_queue(&program), d.zeros(20));
    compile_fibonacci(d, &program);
    let busy = d.occupy(&queue);
    fibonacci(&queue, &program, &sequence, 0..10);
    ok!(olStartProfile(path.as_ptr()));
    fibonacci(&queue, &program, &sequence, 10..20);
    drop(busy);
    queue.sync();
    assert_eq!(sequence.read(), fibonacci_numbers(20));
}

fn work_runs_without_a_sync(d: &Device) {
    let program = d.program(&BASIC);
    let (queue, sequence) = (d.batching_queue(&program), d.alloc::<u32>(HOST, 45));
    for is_destroyed in [false, true] {
        let queue = if is_destroyed { &d.batching_queue(&program) } else { &queue };
        sequence.poke(&[0; 45]);
        fibonacci(queue, &program, &sequence, 0..45);
    }
    eventually(|| sequence.peek() == fibonacci_numbers(45));
}

/// A batching queue, and a kernel that waits for the host and has run before.
struct Waiter {
    queue: Queue,
    flags: Buffer<u32>,
    program: Program,
}

impl Waiter {
    fn new(d: &Device, basic: &Program) -> Self {
        let (queue, program) = (d.batching_queue(basic), d.program(&WAITING));
        let waiter = Self { queue, flags: d.alloc(HOST, 2), program };
        compile_fibonacci(d, basic);
        waiter.release();
        waiter.launch();
        waiter.queue.sync();
        waiter.flags.poke(&[0, 0]);
        waiter
    }

    fn launch(&self) {
        self.queue.launch(self.program.kernel("wait_for_host"), ONE, &args![&self.flags]);
    }

    fn release(&self) {
        self.flags.poke(&[1, 1]);
    }

    /// Launches the steps, and gives an event behind each. The kernel that follows them at once ends
    /// only when it is released.
    fn events_before_it(&self, d: &Device, basic: &Program, sequence: &Buffer<u32>) -> Vec<Event> {
        let _busy = d.occupy(&self.queue);
        let step = |at| {
            fibonacci(&self.queue, basic, sequence, at..at + 1);
            self.queue.event()
        };
        let events = Vec::from_iter((0..20).map(step));
        self.launch();
        assert!(!events.iter().any(Event::is_complete));
        events
    }
}

fn each_event_is_reached_before_later_work_ends(d: &Device) {
    let (basic, sequence) = (d.program(&BASIC), d.alloc::<u32>(HOST, 20));
    let waiter = Waiter::new(d, &basic);
    let events = waiter.events_before_it(d, &basic, &sequence);
    for (at, event) in events.iter().enumerate() {
        if at % 2 == 0 {
            event.sync()
        } else {
            eventually(|| event.is_complete())
        }
        assert_eq!(sequence.peek()[at], fibonacci_numbers(20)[at]);
    }
    assert!(!waiter.queue.is_empty());
    waiter.release();
    waiter.queue.sync();
}

fn other_queues_wait_only_for_the_work_before_an_event(d: &Device) {
    d.needs(Feature::ConcurrentQueues);
    let (basic, other, [sequence, copy]) =
        (d.program(&BASIC), d.queue(), [(); 2].map(|()| d.zeros(20)));
    let waiter = Waiter::new(d, &basic);
    other.wait(&[&waiter.events_before_it(d, &basic, &sequence)[19]]);
    other.copy(&copy, &sequence);
    other.sync();
    waiter.release();
    waiter.queue.sync();
    assert_eq!(copy.read(), fibonacci_numbers(20));
}

fn full_one_holds_up_no_other_queue(d: &Device) {
    if !d.is_cuda() {
        skip("only CUDA gathers");
    }
    let (basic, other, sequence) = (d.program(&BASIC), d.queue(), d.alloc::<u32>(HOST, 20));
    let graph = other.record(|| fibonacci(&other, &basic, &sequence, 10..20));
    let (waiter, launched) = (Waiter::new(d, &basic), AtomicUsize::new(0));
    let (is_over, nothing) = (AtomicUsize::new(0), basic.kernel("no_arguments"));
    waiter.launch();
    thread::scope(|scope| {
        scope.spawn(|| {
            while is_over.load(SeqCst) == 0 {
                waiter.queue.launch(nothing, ONE, &[]);
                launched.fetch_add(1, SeqCst);
            }
        });
        let mut seen = usize::MAX;
        while std::mem::replace(&mut seen, launched.load(SeqCst)) != seen {
            pause();
        }
        fibonacci(&other, &basic, &sequence, 0..10);
        other.replay(&graph);
        is_over.store(1, SeqCst);
        waiter.release();
    });
    waiter.queue.sync();
    other.sync();
    assert_eq!(sequence.peek(), fibonacci_numbers(20));
}

fn first_failed_assert_is_reported(d: &Device) {
    let (queue, program) = (d.batching_queue(&d.program(&BASIC)), d.program(&ASSERTS));
    let fail_one =
        |culprit: u32| queue.launch(program.kernel("fail_one"), shape(3, 64), &args![culprit]);
    fail_one(1000);
    let busy = d.occupy(&queue);
    let [before, after, _] = [1000, 70, 130].map(|culprit| {
        [culprit, 1000, 1000].into_iter().for_each(fail_one);
        queue.event()
    });
    drop(busy);
    before.sync();
    for status in [after.try_sync(), queue.try_sync()] {
        status.fails_with(Errc::DEVICE_ASSERT).mentions(&["group (1, 0, 0), work-item (6, 0, 0)"]);
    }
    queue.sync();
}

fn output_is_complete_at_each_event(d: &Device) {
    let (queue, program) = (d.batching_queue(&d.program(&BASIC)), d.program(&PRINT));
    let print = |step: u32| {
        queue.launch(program.kernel("print_step"), ONE, &args![step]);
        queue.event()
    };
    for (step, event) in Vec::from_iter((0..50).map(print)).iter().enumerate() {
        event.sync();
        assert_eq!(standard_output().lines().nth(step), Some(format!("step {step}").as_str()));
    }
}

fn kernels_of_replaced_programs(d: &Device) {
    let queue = d.batching_queue(&d.program(&BASIC));
    for (artifact, bias) in [(&BASIC, 0), (&BASIC_BIASED, 1), (&BASIC, 0)] {
        let (program, results) = (d.program(artifact), d.zeros::<u32>(40));
        for at in 0..40 {
            queue.launch(program.kernel("write_index"), ONE, &args![results.at(at) as usize]);
        }
        drop(program);
        queue.sync();
        assert_eq!(results.read(), [bias; 40]);
    }
}

fn threads_share_one(d: &Device) {
    let program = d.program(&BASIC);
    let queue = d.batching_queue(&program);
    on_threads(4, |thread| {
        let sequence = d.zeros(100);
        for start in [0, 25, 50, 75] {
            fibonacci(&queue, &program, &sequence, start..start + 25);
            if thread % 2 == 0 { queue.sync() } else { queue.event().sync() }
        }
        assert_eq!(sequence.read(), fibonacci_numbers(100));
    });
}

fn variable_makes_every_queue_batch(d: &Device) {
    ok!(olShutDown());
    set_variable("OFFLOAD_BATCH", "1");
    ok!(olInit());
    let d = &d.find_again();
    let (queue, program, sequence) = (d.queue(), d.program(&BASIC), d.zeros(300));
    warm_up(&queue, &program);
    fibonacci(&queue, &program, &sequence, 0..300);
    queue.sync();
    assert_eq!(sequence.read(), fibonacci_numbers(300));
}
