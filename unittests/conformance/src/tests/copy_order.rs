//! When a copy reads and writes the host's memory.

use crate::harness::soak;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    pageable_source_is_read_before_an_earlier_host_function,
    source_has_the_rows_of_earlier_downloads,
    rows_between_a_download_s_do_not_wait_for_it,
    copy_during_unregistration_is_awaited_or_consumed,
    copies_race_with_registration,
    host_to_host_follows_a_download,
    host_to_host_keeps_queue_order,
];

fn copy_rows(
    queue: &Queue,
    (to, to_pitch): (&Memory<u8>, usize),
    (from, from_pitch): (&Memory<u8>, usize),
    (width, height): (usize, usize),
) {
    let (into, out_of) = (to.at(0), from.at(0));
    ok!(olMemcpy2D(**queue, into, to_pitch, to.side, out_of, from_pitch, from.side, width, height));
}

fn pageable(bytes: &mut [u8]) -> Memory<u8> {
    Memory::new(host(), target(bytes) as usize, bytes.len())
}

fn pageable_source_is_read_before_an_earlier_host_function(d: &Device) {
    let queue = d.queue();
    let to_device = [8, 100_000, 4 << 20, (4 << 20) + 2, 9 << 20].map(|size| (Place::Device, size));
    let others = [(Place::Pinned, 8), (Place::Pinned, 5 << 20), (Place::Managed, 5 << 20)];
    for (index, (place, size)) in to_device.into_iter().chain(others).enumerate() {
        let (to, height) = (d.place(place, size), 1 + index % 2);
        // A large copy may go on to wait for the function, which so needs a time limit. On a slow
        // machine that may pass before the call has read anything.
        let has_old_bytes = (0..9).any(|attempt| {
            let (mut data, (returned, has_returned)) = (noise(size), mpsc::channel::<()>());
            let (from, width) = (pageable(&mut data), size / height);
            let written = queue.ask(move || {
                let _ = has_returned.recv_timeout(PAUSE * (1 << attempt));
                data.fill(0);
                data
            });
            copy_rows(&queue, (&to, width), (&from, width), (width, height));
            drop(returned);
            queue.sync();
            drop(written);
            to.read() == noise(size)
        });
        assert!(has_old_bytes, "{size} bytes to {place:?}");
    }
}

const WIDTH: usize = 16;
const HEIGHT: usize = 64;
const PITCH: usize = 2 * WIDTH;

/// Two queues download the left and the right half of each row, and the first one ends last.
fn source_has_the_rows_of_earlier_downloads(d: &Device) {
    let ([slow, fast, third], data) = ([(); 3].map(|()| d.queue()), noise(PITCH * HEIGHT));
    let (original, back) = (d.upload(&data), d.alloc::<u8>(DEVICE, data.len()));
    for (queue, offset, pitch, extent @ (width, height)) in [
        (&slow, PITCH, PITCH, (WIDTH, HEIGHT - 1)),
        (&third, 5 * PITCH + 3, 1, (1, 1)),
        (&fast, WIDTH - 1, PITCH, (2, HEIGHT)),
        (&third, WIDTH, PITCH + 1, (4, HEIGHT / 2)),
    ] {
        let mut bytes = vec![0; data.len()];
        let grid = pageable(&mut bytes);
        slow.call(pause);
        fast.call(|| thread::sleep(PAUSE / 10));
        for (queue, start) in [(&slow, 0), (&fast, WIDTH)] {
            let [to, from] = [&grid, &original].map(|all| all.slice(start, WIDTH));
            copy_rows(queue, (&to, PITCH), (&from, PITCH), (WIDTH, HEIGHT));
        }
        copy_rows(queue, (&back, width), (&grid.slice(offset, width), pitch), extent);
        [&slow, &fast, &third].into_iter().for_each(Queue::sync);
        let rows = Vec::from_iter((0..height).map(|y| &data[offset + y * pitch..][..width]));
        assert_same(&back.slice(0, width * height).read(), &rows.concat());
    }
}

fn rows_between_a_download_s_do_not_wait_for_it(d: &Device) {
    let (blocked, queue, mut bytes) = (d.queue(), d.queue(), vec![2; PITCH * HEIGHT]);
    let (left, right) = (d.upload(&[1u8; WIDTH * HEIGHT]), d.zeros::<u8>(WIDTH * HEIGHT));
    let (grid, gate) = (pageable(&mut bytes), blocked.block());
    thread::scope(|scope| {
        // On CUDA this call waits.
        let download =
            scope.spawn(|| copy_rows(&blocked, (&grid, PITCH), (&left, WIDTH), (WIDTH, HEIGHT)));
        (0..5).take_while(|_| !download.is_finished()).for_each(|_| pause());
        copy_rows(&queue, (&right, WIDTH), (&grid.slice(WIDTH, WIDTH), PITCH), (WIDTH, HEIGHT));
        queue.copy(&right.slice(0, WIDTH), &grid.slice(PITCH + WIDTH, WIDTH));
        queue.sync();
        gate.open();
    });
    blocked.sync();
    assert_eq!(right.read(), [2; WIDTH * HEIGHT]);
    assert_eq!(bytes, [[1; WIDTH], [2; WIDTH]].concat().repeat(HEIGHT));
}

fn copy_during_unregistration_is_awaited_or_consumed(d: &Device) {
    const SIZE: usize = 128 << 10;
    let (first, second, buffer) = (d.queue(), d.queue(), d.alloc(DEVICE, SIZE));
    let mut bytes = noise(SIZE);
    let (pin, first_gate) = (d.register(&mut bytes), first.block());
    let unregistering = thread::spawn(|| drop(pin));
    pause();
    let second_gate = second.block();
    second.upload(&buffer, &bytes);
    first_gate.open();
    pause();
    // If both calls have returned, the bytes are the program's again.
    if unregistering.is_finished() {
        bytes.fill(0);
    }
    second_gate.open();
    unregistering.join().unwrap();
    second.sync();
    assert_same(&buffer.read(), &noise(SIZE));
}

/// Each thread has a part of a range that is registered and unregistered all the while.
fn copies_race_with_registration(d: &Device) {
    const THREADS: usize = 3;
    const PART: usize = 40_000;
    let (mut bytes, finished) = (vec![0u8; THREADS * PART], AtomicUsize::new(0));
    let all = pageable(&mut bytes);
    on_threads(THREADS + 1, |thread| {
        while thread == THREADS && finished.load(SeqCst) < THREADS {
            // The first and the last part cross an edge.
            ok!(olMemRegister(d.handle, all.at(100), all.size() - 200, 0, &mut null_mut()));
            thread::yield_now();
            ok!(olMemUnregister(d.handle, all.at(100)));
        }
        if thread == THREADS {
            return;
        }
        let (queue, own) = (d.queue(), all.slice(thread * PART, PART));
        let [first, second] = [(); 2].map(|()| d.alloc::<u8>(DEVICE, PART));
        for round in 0..soak(40, 20_000) {
            queue.fill(&first, &[round as u8]);
            queue.copy(&own, &first);
            queue.sync();
            queue.copy(&second, &own);
            queue.sync();
            assert_same(&second.read(), &[round as u8; PART]);
        }
        finished.fetch_add(1, SeqCst);
    });
}

fn host_to_host_follows_a_download(d: &Device) {
    let queue = d.queue();
    for size in [4, 5 << 20] {
        let (buffer, [mut first, mut second, mut last]) =
            (d.zeros::<u8>(size), [(); 3].map(|()| vec![0u8; size]));
        queue.call(pause);
        queue.fill(&buffer, &[42]);
        queue.download(&mut first, &buffer);
        queue.copy(&pageable(&mut second), &pageable(&mut first));
        queue.copy(&pageable(&mut last), &pageable(&mut second));
        queue.sync();
        assert_same(&last, &vec![42; size]);
    }
}

fn host_to_host_keeps_queue_order(d: &Device) {
    let (queue, mut plain) = (d.queue(), [0; 4]);
    let [from, middle] = [Place::Pinned, Place::Registered].map(|place| d.place(place, 8));
    let to = d.place(Place::Pinned, 4);
    from.poke(&[0; 8]);
    to.poke(&[9; 4]);
    let gate = queue.block();
    queue.copy(&middle, &from);
    copy_rows(&queue, (&to, 2), (&middle, 4), (2, 2));
    pause();
    assert_eq!(to.peek(), [9; 4]);
    from.poke(&[1, 2, 3, 4, 5, 6, 7, 8]);
    gate.open();
    queue.download(&mut plain, &to);
    queue.sync();
    assert_eq!(plain, [1, 2, 5, 6]);
}
