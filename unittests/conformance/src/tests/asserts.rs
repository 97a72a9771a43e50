//! Device asserts.

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    passing_assert_changes_nothing,
    ndebug_removes_it,
    failure_is_described,
    failure_names_the_work_item,
    reported_once_and_later_work_runs,
    first_failure_is_reported,
    every_round_is_reported,
    events_up_to_the_sync_report_it,
    polling_leaves_it_for_the_sync,
    without_a_queue,
    other_queues_are_not_blamed,
    destroyed_queue_passes_no_failure_on,
];

/// Launches 2 groups of 16, whose even work-items fail if `fails`.
fn require_odd(queue: QueueHandle, program: &Program, passed: &Buffer<u32>, fails: bool) -> Status {
    program.kernel("require_odd").launch(queue, shape(2, 16), &args![passed, u32::from(fails)])
}

fn fail_one(queue: &Queue, program: &Program, culprit: u32) {
    queue.launch(program.kernel("fail_one"), shape(3, 64), &args![culprit]);
}

#[track_caller]
fn assert_blames(status: Status, culprit: u32) {
    let place = format!("group ({}, 0, 0), work-item ({}, 0, 0)", culprit / 64, culprit % 64);
    status.fails_with(Errc::DEVICE_ASSERT).mentions(&[
        "id != culprit",
        "check_innocent",
        "fail_one",
        &place,
    ]);
}

fn passing_assert_changes_nothing(d: &Device) {
    let (queue, program, passed) = (d.queue(), d.program(&ASSERTS), d.zeros(32));
    require_odd(*queue, &program, &passed, false).unwrap();
    fail_one(&queue, &program, 1000);
    queue.event().sync();
    queue.sync();
    assert_eq!(passed.read(), [1; 32]);
}

fn ndebug_removes_it(d: &Device) {
    let (program, passed) = (d.program(&ASSERTS_NDEBUG), d.zeros(32));
    require_odd(null_handle(), &program, &passed, true).unwrap();
    assert_eq!(passed.read(), [1; 32]);
}

fn failure_is_described(d: &Device) {
    let (queue, program, passed) = (d.queue(), d.program(&ASSERTS), d.zeros(32));
    require_odd(*queue, &program, &passed, true).unwrap();
    let failure = queue.try_sync().fails_with(Errc::DEVICE_ASSERT);
    let place = format!("asserts.c:{}:", ASSERTS.line_of("assert((item & mask)"));
    failure.mentions(&["(item & mask) == mask", &place, "require_odd"]);
    let blames = |item| failure.details.contains(&format!("work-item ({item}, 0, 0)"));
    assert!((0..16).step_by(2).any(blames), "{}", failure.details);
    // A failed assert ends its work-item, and on AMD GPUs the rest of the wavefront with it.
    let others = u32::from(d.backend != PlatformBackend::AMDGPU);
    assert!(passed.read().chunks(2).all(|pair| pair[0] == 0 && pair[1] >= others));
}

/// The others wait at a barrier meanwhile.
fn failure_names_the_work_item(d: &Device) {
    let (queue, program) = (d.queue(), d.program(&ASSERTS));
    for culprit in [0, 63, 100, 191] {
        fail_one(&queue, &program, culprit);
        assert_blames(queue.try_sync(), culprit);
    }
}

fn reported_once_and_later_work_runs(d: &Device) {
    let (queue, program, passed) = (d.queue(), d.program(&ASSERTS), d.zeros(32));
    let called = Arc::new(AtomicBool::new(false));
    let flag = called.clone();
    fail_one(&queue, &program, 5);
    require_odd(*queue, &program, &passed, false).unwrap();
    queue.call(move || flag.store(true, SeqCst));
    assert_blames(queue.try_sync(), 5);
    assert_eq!(queue.try_sync(), Ok(()));
    assert_eq!((passed.read(), called.load(SeqCst)), (vec![1; 32], true));
}

fn first_failure_is_reported(d: &Device) {
    let (queue, program) = (d.queue(), d.program(&ASSERTS));
    // More than a device keeps records of.
    (70..120).for_each(|culprit| fail_one(&queue, &program, culprit));
    assert_blames(queue.try_sync(), 70);
    assert_eq!(queue.try_sync(), Ok(()));
}

fn every_round_is_reported(d: &Device) {
    let (queue, program) = (d.queue(), d.program(&ASSERTS));
    for culprit in 0..20 {
        fail_one(&queue, &program, culprit);
        assert_blames(queue.try_sync(), culprit);
        fail_one(&queue, &program, 1000);
        queue.sync();
    }
}

fn events_up_to_the_sync_report_it(d: &Device) {
    let (queue, program) = (d.queue(), d.program(&ASSERTS));
    fail_one(&queue, &program, 1000);
    let before = queue.event();
    fail_one(&queue, &program, 9);
    let between = queue.event();
    assert_blames(between.try_sync(), 9);
    // The queue is idle by now, and still has not reported.
    let late = queue.event();
    assert_blames(queue.try_sync(), 9);
    let after = queue.event();
    queue.destroy();
    for event in [&between, &late, &between] {
        assert_blames(event.try_sync(), 9);
    }
    assert_eq!([before.try_sync(), after.try_sync()], [Ok(()), Ok(())]);
}

fn polling_leaves_it_for_the_sync(d: &Device) {
    let (queue, program) = (d.queue(), d.program(&ASSERTS));
    fail_one(&queue, &program, 9);
    let event = queue.event();
    eventually(|| output!(bool, olQueryQueue(*queue)));
    assert!(queue.is_empty() && event.is_complete());
    assert_blames(queue.try_sync(), 9);
}

fn without_a_queue(d: &Device) {
    let (program, passed) = (d.program(&ASSERTS), d.zeros(32));
    require_odd(null_handle(), &program, &passed, true).fails_with(Errc::DEVICE_ASSERT);
    assert_eq!(require_odd(null_handle(), &program, &passed, false), Ok(()));
    assert_eq!(passed.read(), [1; 32]);
}

fn other_queues_are_not_blamed(d: &Device) {
    let (guilty, innocent, program) = (d.queue(), d.queue(), d.program(&ASSERTS));
    fail_one(&guilty, &program, 9);
    innocent.wait(&[&guilty.event()]);
    fail_one(&innocent, &program, 1000);
    assert_eq!(innocent.try_sync(), Ok(()));
    // The report outlives the program too.
    program.destroy();
    assert_blames(guilty.try_sync(), 9);
}

fn destroyed_queue_passes_no_failure_on(d: &Device) {
    let program = d.program(&ASSERTS);
    for _ in 0..10 {
        let queue = d.queue();
        fail_one(&queue, &program, 1000);
        assert_eq!(queue.try_sync(), Ok(()));
        fail_one(&queue, &program, 9);
        eventually(|| queue.is_empty());
    }
}
