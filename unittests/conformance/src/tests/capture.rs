//! Capturing a queue's stream as a CUDA graph. Each call is recorded or refused, and none spoils
//! the capture, which [`Stream::capture`] checks.

use super::interop::Primary;
use crate::client::cuda::Stream;
use crate::harness::soak;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    launches_fills_and_copies_are_replayed,
    every_copy_is_replayed_or_refused,
    every_fill_is_replayed_or_refused,
    what_cannot_be_recorded_is_refused: Alone,
    other_work_goes_on,
    earlier_work_keeps_its_freed_memory,
    captures_begin_and_end_beside_other_threads,
];

fn launches_fills_and_copies_are_replayed(d: &Device) {
    let (queue, _primary) = (d.queue(), Primary::enter(d));
    let (stream, program, sequence) = (Stream::of(&queue), d.program(&BASIC), d.zeros::<u32>(4));
    let (input, output, step) = (d.alloc(HOST, 1), d.alloc(HOST, 4), program.kernel("fibonacci"));
    output.poke(&[0u32; 4]);
    let graph = stream.capture(|| {
        queue.fill(&sequence, &[5]);
        queue.copy(&sequence.slice(1, 1), &input);
        (2..4u32).for_each(|index| queue.launch(step, ONE, &args![index, &sequence]));
        queue.copy(&output, &sequence);
    });
    queue.sync();
    assert_eq!((sequence.read(), output.peek()), (vec![0; 4], vec![0; 4]));
    for (value, expected) in [(8, [5, 8, 13, 21]), (1, [5, 1, 6, 7])] {
        input.poke(&[value]);
        stream.replay(&graph);
        queue.sync();
        assert_eq!(output.peek(), expected);
    }
}

/// Captures `call` and replays it after `meanwhile`. Tells whether it was accepted.
fn replay(queue: &Queue, call: impl FnOnce() -> Status, meanwhile: impl FnOnce()) -> bool {
    let (stream, mut status) = (Stream::of(queue), Ok(()));
    let graph = stream.capture(|| status = call());
    queue.sync();
    meanwhile();
    stream.replay(&graph);
    queue.sync();
    status.is_ok() || (status.fails_with(Errc::UNSUPPORTED).mentions(&["captur"]), false).1
}

fn every_copy_is_replayed_or_refused(d: &Device) {
    const SIZE: usize = 6000;
    needs_additions();
    let (queue, _primary, data) = (d.queue(), Primary::enter(d), noise(SIZE));
    for places in PLACES.into_iter().flat_map(|to| PLACES.map(|from| [to, from])) {
        let [to, from] = places.map(|place| d.place(place, SIZE));
        for (width, height) in [(8, 1), (SIZE, 1), (100, 3)] {
            let pitch = SIZE / height;
            let (into, out_of) = (to.at(0), from.at(0));
            let copy = || {
                ol!(olMemcpy2D(
                    *queue, into, pitch, to.side, out_of, pitch, from.side, width, height
                ))
            };
            from.write(&[1; SIZE]);
            let is_recorded = replay(&queue, copy, || (from.write(&data), to.write(&[0; SIZE])).1);
            if places.contains(&Place::Pageable) || places.contains(&Place::Device) {
                assert_eq!(is_recorded, !places.contains(&Place::Pageable), "{places:?}");
            }
            let mut expected = vec![0; SIZE];
            for row in (0..height).filter(|_| is_recorded).map(|y| y * pitch..y * pitch + width) {
                expected[row.clone()].copy_from_slice(&data[row]);
            }
            assert!(to.read() == expected, "{places:?}, {width} by {height}");
        }
    }
}

fn every_fill_is_replayed_or_refused(d: &Device) {
    const SIZE: usize = 480;
    needs_additions();
    let (queue, _primary) = (d.queue(), Primary::enter(d));
    for kind in d.kinds() {
        let buffer = d.alloc::<u8>(kind, SIZE);
        for size in [1, 2, 3, 4, 8, 16, 120] {
            let pattern = noise(size);
            let fill = || ol!(olMemFill(*queue, buffer.at(0), size, source(&pattern), SIZE));
            // Another fill reuses whatever the first has borrowed.
            let is_recorded = replay(&queue, fill, || queue.fill(&buffer, &vec![0; size]));
            assert!(is_recorded || kind != DEVICE || ![1, 2, 4].contains(&size), "{size}");
            let expected = if is_recorded { pattern.repeat(SIZE / size) } else { vec![0; SIZE] };
            assert!(buffer.read() == expected, "{kind:?}, a pattern of {size}");
        }
    }
}

fn what_cannot_be_recorded_is_refused(d: &Device) {
    extern "C" fn never(_: *mut c_void) {
        panic!("a refused host function has run");
    }
    let (queue, other, _primary) = (d.queue(), d.queue(), Primary::enter(d));
    let (stream, word, spare) = (Stream::of(&queue), d.zeros::<u32>(1), d.zeros::<u32>(2));
    let (asserts, mut plain) = (d.program(&ASSERTS), [3u32; 2]);
    let cpu = devices().into_iter().find(Device::is_cpu);
    let (on_cpu, fail_one) = (cpu.map(|cpu| cpu.upload(&[4u32])), asserts.kernel("fail_one"));
    let pin = d.register(&mut plain[..1]);
    let plain = target(&mut plain) as usize;
    let (gate, earlier) = (other.block(), other.event());
    let check = || {
        let (q, at, mut earlier) = (*queue, word.at(0), *earlier);
        fails!(UNSUPPORTED, olSyncQueue(q)).mentions(&["captur"]);
        fails!(UNSUPPORTED, olQueryQueue(q, unused()));
        fails!(UNSUPPORTED, olCreateEvent(q, unused()));
        fails!(UNSUPPORTED, olCreateEventWithFlags(q, EventFlags::ENABLE_PROFILING, unused()));
        fails!(UNSUPPORTED, olWaitEvents(q, &mut earlier, 1));
        fails!(UNSUPPORTED, olLaunchHostFunction(q, Some(never), null_mut()));
        fail_one.launch(q, ONE, &args![0u32]).fails_with(Errc::UNSUPPORTED);
        if let Some(there) = &on_cpu {
            fails!(UNSUPPORTED, olMemcpy(q, at, d.handle, there.at(0), there.side, 4));
            fails!(UNSUPPORTED, olMemcpy(q, there.at(0), there.side, at, d.handle, 4));
        }
        // Its registered half alone could be recorded.
        fails!(UNSUPPORTED, olMemcpy(q, spare.at(0), d.handle, plain as *const c_void, host(), 8));
        fails!(UNSUPPORTED, olMemUnregister(d.handle, plain as *mut c_void));
        fails!(UNSUPPORTED, olDestroyQueue(q));
        fails!(UNSUPPORTED, olShutDown());
    };
    let graph = stream.capture(|| {
        queue.fill(&word, &[7]);
        check();
        on_threads(1, |_| check());
    });
    gate.open();
    stream.replay(&graph);
    queue.sync();
    assert_eq!((word.read(), spare.read()), (vec![7], vec![0, 0]));
    drop(pin);
}

/// Allocates, copies, syncs and frees on a queue that is not captured.
fn work_beside(d: &Device, queue: &Queue, round: usize) {
    let data = noise(1 << (4 * (round % 5) + 2));
    let (buffer, mut back) = (d.alloc(d.kinds()[round % 3], data.len()), vec![0; data.len()]);
    queue.upload(&buffer, &data);
    queue.download(&mut back, &buffer);
    buffer.free();
    queue.event().sync();
    queue.sync();
    assert_same(&back, &data);
    if round % 4 == 3 {
        d.trim();
    }
}

fn other_work_goes_on(d: &Device) {
    let (queue, other, _primary) = (d.queue(), d.queue(), Primary::enter(d));
    let (ours, word) = (Stream::of(&queue), d.zeros::<u8>(1));
    Stream::with_new(|theirs| {
        for (stream, value) in [(ours, 1), (theirs, 2)] {
            let work = || {
                (0..8).for_each(|round| work_beside(d, &other, round));
                drop((d.queue(), d.load(WRITTEN_PTX.as_bytes()).unwrap()));
            };
            let graph = stream.capture(|| {
                stream.fill(&word, value);
                work();
                on_threads(1, |_| work());
            });
            ours.replay(&graph);
            queue.sync();
            assert_eq!(word.read(), [value]);
        }
    });
}

fn earlier_work_keeps_its_freed_memory(d: &Device) {
    const SIZE: usize = 3 << 20;
    let (queue, _primary) = (d.queue(), Primary::enter(d));
    let (stream, doomed, mut others) = (Stream::of(&queue), d.alloc::<u8>(DEVICE, SIZE), None);
    stream.pause();
    queue.fill(&doomed, &[0xee]);
    stream.capture(|| {
        doomed.free();
        others = Some([(); 3].map(|()| d.upload(&vec![1u8; SIZE])));
    });
    queue.sync();
    others.iter().flatten().for_each(|other| assert_same(&other.read(), &vec![1; SIZE]));
}

fn captures_begin_and_end_beside_other_threads(d: &Device) {
    let (queue, program, counter) = (d.queue(), d.program(&GROUPS), d.zeros::<u32>(1));
    let (ours, count, finished) =
        (Stream::of(&queue), program.kernel("count"), AtomicUsize::new(0));
    let launches = on_threads(3, |thread| {
        if thread > 0 {
            let own = d.queue();
            (0..soak(40, 10_000)).for_each(|round| work_beside(d, &own, round));
            finished.fetch_add(1, SeqCst);
            return 0;
        }
        let (_primary, mut launches) = (Primary::enter(d), 0);
        Stream::with_new(|theirs| {
            while launches == 0 || finished.load(SeqCst) < 2 {
                let launch = || queue.launch(count, ONE, &args![&counter]);
                launch();
                ours.replay(&ours.capture(launch));
                theirs.capture(thread::yield_now);
                launches += 2;
                if launches % 16 == 0 {
                    queue.sync();
                }
            }
        });
        launches
    });
    queue.sync();
    assert_eq!(counter.read(), [launches[0]]);
}
