//! Host functions that wait for a queue just as that queue comes to wait for them.

use crate::harness::soak;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    queue_sync_is_refused_in_time,
    event_sync_is_refused_in_time,
    two_that_sync_each_other_s_queue_end,
    copy_that_is_refused_in_time_writes_nothing_later,
    refused_copy_leaves_no_part_behind,
];

/// A host function repeats `wait` until that fails, which it must once the queue waits for it.
fn race(d: &Device, wait: fn(&Queue) -> Status) {
    let (own, other) = (d.queue(), Arc::new(d.queue()));
    for _ in 0..soak(300, 20_000) {
        let (awaited, (start, started)) = (other.clone(), mpsc::channel());
        let refusal = own.ask(move || {
            start.send(()).unwrap();
            std::iter::repeat_with(|| wait(&awaited)).find(Result::is_err).unwrap()
        });
        let end = own.event();
        started.recv().unwrap();
        other.wait(&[&end]);
        other.sync();
        refusal.recv().unwrap().fails_with(Errc::UNSUPPORTED);
    }
}

fn queue_sync_is_refused_in_time(d: &Device) {
    race(d, Queue::try_sync);
}

fn event_sync_is_refused_in_time(d: &Device) {
    race(d, |queue| queue.event().try_sync());
}

fn two_that_sync_each_other_s_queue_end(d: &Device) {
    let queues = [(); 2].map(|()| Arc::new(d.queue()));
    for _ in 0..soak(100, 20_000) {
        let answers = on_threads(2, |thread| {
            let other = queues[1 - thread].clone();
            queues[thread].ask(move || other.try_sync().code()).recv().unwrap()
        });
        queues.iter().for_each(|queue| queue.sync());
        assert!(answers.iter().all(|code| [Errc::SUCCESS, Errc::UNSUPPORTED].contains(code)));
    }
}

fn try_copy(queue: &Queue, to: &Memory<u8>, from: &Memory<u8>) -> Status {
    ol!(olMemcpy(**queue, to.at(0), to.side, from.at(0), from.side, to.size()))
}

/// The caller of a refused copy may free its destination at once.
fn copy_that_is_refused_in_time_writes_nothing_later(d: &Device) {
    let (own, other) = (d.queue(), Arc::new(d.queue()));
    for round in 0..soak(30, 3000) {
        let size = [8, 8, 8, 8, 600_000][round % 5];
        let (buffer, (start, started)) = (d.upload(&vec![7u8; size]), mpsc::channel());
        let (from, awaited) = (*buffer, other.clone());
        let outcome = own.ask(move || {
            let mut bytes = vec![0u8; size];
            let to = Memory::new(host(), target(&mut bytes) as usize, size);
            start.send(()).unwrap();
            loop {
                if let Err(failure) = try_copy(&awaited, &to, &from) {
                    assert_eq!(failure.code, Errc::UNSUPPORTED);
                    bytes.fill(0xaa);
                    return (bytes, 0xaa);
                }
                if awaited.try_sync().is_err() {
                    return (bytes, 7);
                }
            }
        });
        let end = own.event();
        started.recv().unwrap();
        other.wait(&[&end]);
        let (bytes, expected) = outcome.recv().unwrap();
        other.sync();
        assert_same(&bytes, &vec![expected; size]);
    }
}

/// The registered start of the host's side could be enqueued, while the rest may have to wait.
fn refused_copy_leaves_no_part_behind(d: &Device) {
    const SIZE: usize = 5 << 20;
    let queue = Arc::new(d.queue());
    for is_upload in [true, false] {
        let (buffer, mut bytes) = (d.upload(&vec![1u8; SIZE]), vec![2u8; SIZE]);
        let _pin = d.register(&mut bytes[..4096]);
        let plain = Memory::new(host(), target(&mut bytes) as usize, SIZE);
        let [(to, old), (from, new)] = match is_upload {
            true => [(*buffer, 1), (plain, 2)],
            false => [(plain, 2), (*buffer, 1)],
        };
        let own = queue.clone();
        let code = queue.ask(move || try_copy(&own, &to, &from).code()).recv().unwrap();
        queue.sync();
        assert!([Errc::SUCCESS, Errc::UNSUPPORTED].contains(&code), "{code:?}");
        assert_same(&to.read(), &vec![if code == Errc::SUCCESS { new } else { old }; SIZE]);
    }
}
