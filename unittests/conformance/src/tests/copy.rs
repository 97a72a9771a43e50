//! Copies within one device, and between it and the host.

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    every_kind_in_every_direction,
    every_kind_without_a_queue,
    odd_offsets_and_sizes,
    size_zero,
    managed_as_the_host_side,
    pinned_and_managed_keep_queue_order,
    pageable_source_is_consumed,
    pageable_source_never_waits,
    pageable_destination_follows_earlier_work,
    upload_follows_a_download_into_its_source,
    large_pageable_round_trip,
    threads_copy_pageable_memory,
    no_queue_does_not_wait_for_queues,
    bad_arguments,
    ranges_are_checked,
    freed_blocks_are_refused,
    host_memory_is_not_device_memory,
];

/// Copies between every two places, each at an odd offset inside a larger block.
pub fn check_every_direction(queue: Option<&Queue>, to_device: &Device, from_device: &Device) {
    const SIZE: usize = 5000;
    for to_place in PLACES {
        for from_place in PLACES {
            let (to, from) = (to_device.place(to_place, SIZE), from_device.place(from_place, SIZE));
            let (data, mut expected) = (noise(SIZE), vec![0xaa; SIZE]);
            from.write(&data);
            to.write(&expected);
            expected[3..4100].copy_from_slice(&data[9..4106]);
            let queue = queue.filter(|queue| [to.side, from.side].contains(&queue.device));
            let handle = queue.map_or(null_handle(), |queue| **queue);
            let copied = ol!(olMemcpy(handle, to.at(3), to.side, from.at(9), from.side, 4097));
            assert_eq!(copied, Ok(()), "{from_place:?} to {to_place:?}");
            queue.inspect(|queue| queue.sync());
            assert!(to.read() == expected, "{from_place:?} to {to_place:?}");
        }
    }
}

fn every_kind_in_every_direction(d: &Device) {
    check_every_direction(Some(&d.queue()), d, d);
}

fn every_kind_without_a_queue(d: &Device) {
    check_every_direction(None, d, d);
}

fn odd_offsets_and_sizes(d: &Device) {
    let queue = d.queue();
    // Around the sizes at which a runtime changes its way of staging.
    for size in [1, 7, 4095, 65536, 65537, (1 << 20) + 1, (4 << 20) + 3] {
        let (data, buffer) = (noise(size + 1), d.upload(&vec![0u8; size + 6]));
        let mut back = vec![0xaa; size + 4];
        queue.upload(&buffer.slice(5, size), &data[1..]);
        queue.download(&mut back[1..size + 3], &buffer.slice(4, size + 2));
        queue.sync();
        assert_same(&back, &[&[0xaa, 0], &data[1..], &[0, 0xaa]].concat());
    }
}

fn size_zero(d: &Device) {
    d.llvm_amdgpu_defect("it hands ROCr a null buffer for an empty copy");
    let (queue, buffer, mut plain) = (d.queue(), d.upload(&[1u8]), [2u8]);
    for queue in [*queue, null_handle()] {
        ok!(olMemcpy(queue, buffer.at(0), d.handle, source(&plain), host(), 0));
        ok!(olMemcpy(queue, target(&mut plain), host(), buffer.at(0), d.handle, 0));
    }
    ok!(olMemcpy(null_handle(), target(&mut plain), host(), source(&[3u8]), host(), 0));
    queue.sync();
    assert_eq!((buffer.read()[0], plain[0]), (1, 2));
}

fn managed_as_the_host_side(d: &Device) {
    let (queue, middle) = (d.queue(), d.alloc::<u8>(DEVICE, 256));
    let [from, to] = [(); 2].map(|()| d.alloc::<u8>(d.managed(), 256));
    from.poke(&noise(256));
    ok!(olMemcpy(*queue, middle.at(0), d.handle, from.at(0), host(), 256));
    ok!(olMemcpy(*queue, to.at(0), host(), middle.at(0), d.handle, 256));
    queue.sync();
    assert_eq!(to.peek(), noise(256));
}

fn pinned_and_managed_keep_queue_order(d: &Device) {
    llvm_defect("it pins no registered memory, and its driver may copy managed memory at once");
    for place in [Place::Pinned, Place::Managed, Place::Registered] {
        let (queue, middle) = (d.queue(), d.alloc::<u8>(DEVICE, 4));
        let [from, to] = [(); 2].map(|()| d.place(place, 4));
        from.poke(&[1; 4]);
        to.poke(&[0; 4]);
        let gate = queue.block();
        ok!(olMemcpy(*queue, middle.at(0), d.handle, from.at(0), host(), 4));
        ok!(olMemcpy(*queue, to.at(0), host(), middle.at(0), d.handle, 4));
        pause();
        assert_eq!(to.peek(), [0; 4], "{place:?}");
        from.poke(&[2; 4]);
        gate.open();
        queue.sync();
        assert_eq!(to.peek(), [2; 4], "{place:?}");
    }
}

fn pageable_source_is_consumed(d: &Device) {
    d.llvm_amdgpu_defect("it reads a pageable source only when the copy runs");
    let queue = d.queue();
    for size in [8, 100_000, 9 << 20] {
        let (buffer, mut data) = (d.alloc(DEVICE, size), noise(size));
        queue.call(pause);
        queue.upload(&buffer, &data);
        data.fill(0);
        queue.sync();
        assert_same(&buffer.read(), &noise(size));
    }
}

fn pageable_source_never_waits(d: &Device) {
    llvm_defect("it leaves pageable memory to the driver, which may wait");
    let queue = d.queue();
    for size in [8, 100_000, 4 << 20] {
        let (buffer, mut data) = (d.alloc(DEVICE, size), noise(size));
        let gate = queue.block();
        queue.upload(&buffer, &data);
        data.fill(0);
        gate.open();
        queue.sync();
        assert_same(&buffer.read(), &noise(size));
    }
}

fn pageable_destination_follows_earlier_work(d: &Device) {
    let queue = d.queue();
    for size in [8, 100_000, 9 << 20] {
        let (buffer, mut back) = (d.upload(&vec![0u8; size]), vec![0xaa; size]);
        queue.call(pause);
        queue.fill(&buffer, &[7]);
        queue.download(&mut back, &buffer);
        // On CUDA it is complete when the call returns.
        if !d.is_cuda() {
            queue.sync();
        }
        assert_same(&back, &vec![7; size]);
    }
}

fn upload_follows_a_download_into_its_source(d: &Device) {
    let (queue, data) = (d.queue(), noise(3000));
    let (from, to, mut middle) = (d.upload(&data), d.alloc(DEVICE, 500), vec![0; 3000]);
    queue.call(pause);
    queue.download(&mut middle, &from);
    // It splits the first download's range.
    queue.download(&mut middle[1000..2000], &from.slice(0, 1000));
    queue.upload(&to, &middle[2500..]);
    queue.sync();
    assert_same(&to.read(), &data[2500..]);
}

fn large_pageable_round_trip(d: &Device) {
    const SIZE: usize = (70 << 20) + 13;
    let (queue, buffer, data) = (d.queue(), d.alloc(DEVICE, SIZE), noise(SIZE));
    let mut back = vec![0; SIZE];
    queue.upload(&buffer, &data);
    queue.download(&mut back, &buffer);
    queue.sync();
    assert_same(&back, &data);
    // Two faults could cancel in a round trip, so pinned memory gives a second opinion.
    let pinned = d.alloc(HOST, 1 << 20);
    queue.copy(&pinned, &buffer.slice(SIZE - (1 << 20), 1 << 20));
    queue.sync();
    assert_same(&pinned.peek(), &data[SIZE - (1 << 20)..]);
}

fn threads_copy_pageable_memory(d: &Device) {
    let shared = d.queue();
    on_threads(4, |thread| {
        let own = d.queue();
        let size = (5 << 20) + thread;
        let (buffer, data) = (d.alloc(DEVICE, size), noise(size));
        for queue in [&own, &shared] {
            let mut back = vec![0; size];
            queue.fill(&buffer, &[0]);
            queue.upload(&buffer, &data);
            queue.download(&mut back, &buffer);
            queue.sync();
            assert_same(&back, &data);
        }
    });
}

fn no_queue_does_not_wait_for_queues(d: &Device) {
    let (queue, buffer) = (d.queue(), d.upload(&[1u8; 4]));
    let gate = queue.block();
    queue.fill(&buffer, &[2]);
    assert_eq!(buffer.read(), [1; 4]);
    gate.open();
    queue.sync();
    assert_eq!(buffer.read(), [2; 4]);
}

fn bad_arguments(d: &Device) {
    let (queue, buffer) = (d.queue(), d.alloc::<u8>(DEVICE, 8));
    let none = null_handle();
    fails!(INVALID_NULL_HANDLE, olMemcpy(*queue, null_mut(), none, null(), d.handle, 8));
    fails!(INVALID_NULL_HANDLE, olMemcpy(*queue, null_mut(), d.handle, null(), none, 8));
    for size in [0, 8] {
        fails!(
            INVALID_NULL_POINTER,
            olMemcpy(*queue, null_mut(), host(), buffer.at(0), d.handle, size)
        );
        fails!(
            INVALID_NULL_POINTER,
            olMemcpy(*queue, buffer.at(0), d.handle, null(), host(), size)
        );
    }
}

fn ranges_are_checked(d: &Device) {
    llvm_defect("it does not check ranges");
    let (queue, roomy) = (d.queue(), d.upload(&[9u8; 2000]));
    for kind in d.kinds() {
        let buffer = d.alloc::<u8>(kind, 1000);
        buffer.write(&[1; 1000]);
        let sides = if kind == DEVICE { vec![d.handle] } else { vec![d.handle, host()] };
        for side in sides {
            for (offset, size) in [(0, 1001), (999, 2), (8, usize::MAX), (8, usize::MAX - 7)] {
                let (inside, other) = (buffer.at(offset), roomy.at(0));
                fails!(INVALID_SIZE, olMemcpy(*queue, inside, side, other, d.handle, size));
                fails!(INVALID_SIZE, olMemcpy(*queue, other, d.handle, inside, side, size));
            }
        }
        fails!(INVALID_SIZE, olMemcpy(*queue, buffer.at(0), d.handle, roomy.at(0), d.handle, 1234))
            .mentions(&["1234", "1000"]);
        queue.sync();
        assert_same(&buffer.read(), &[1; 1000]);
    }
    assert_same(&roomy.read(), &[9; 2000]);
}

fn freed_blocks_are_refused(d: &Device) {
    llvm_defect("it copies to and from freed blocks");
    let (queue, live) = (d.queue(), d.alloc::<u8>(DEVICE, 100));
    for kind in d.kinds() {
        let freed = d.alloc::<u8>(kind, 100).free();
        for side in [d.handle, host()] {
            fails!(INVALID_ARGUMENT, olMemcpy(*queue, freed, side, live.at(0), d.handle, 100));
            fails!(INVALID_ARGUMENT, olMemcpy(*queue, live.at(0), d.handle, freed, side, 100));
        }
    }
}

fn host_memory_is_not_device_memory(d: &Device) {
    llvm_defect("it does not check whose memory a pointer is");
    let (queue, buffer, mut plain) = (d.queue(), d.upload(&[1u8; 8]), [2u8; 8]);
    fails!(
        INVALID_ARGUMENT,
        olMemcpy(*queue, target(&mut plain), d.handle, buffer.at(0), d.handle, 8)
    );
    fails!(INVALID_ARGUMENT, olMemcpy(*queue, buffer.at(0), d.handle, source(&plain), d.handle, 8));
    if !d.is_cpu() {
        let none = null_handle();
        fails!(
            INVALID_ARGUMENT,
            olMemcpy(none, target(&mut plain), host(), buffer.at(0), host(), 8)
        );
    }
    queue.sync();
    assert_eq!((buffer.read(), plain), (vec![1; 8], [2; 8]));
}
