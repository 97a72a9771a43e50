use std::ops::Bound;

use bytemuck::{Pod, Zeroable};
use offload::ErrorKind::{InvalidArgument, NotFound, OutOfResources};
use offload::{Buffer, Device, Grid, HostBuffer, Queue};
use offload_test_support::Outcome;

use crate::{assert_refused, load};

pub fn reused_memory_starts_as_zeros(device: Device) -> Outcome {
    let queue = Queue::new(device)?;
    for _ in 0..4 {
        let mut buffer = Buffer::<u8>::zeroed(&queue, 3001)?;
        assert_eq!(buffer.to_vec()?, [0; 3001]);
        buffer.fill(.., 0xff)?;
        queue.sync()?;
        for mut host in
            [HostBuffer::<u8>::pinned(device, 3001)?, HostBuffer::managed(device, 3001)?]
        {
            assert_eq!(*host, [0; 3001]);
            host.fill(0xff);
        }
    }
    Ok(())
}

/// Three bytes an element, so that no position is aligned by luck.
pub fn random_edits_match_a_vector(device: Device) -> Outcome {
    const LEN: usize = 97;
    let mut random = fastrand::Rng::with_seed(7);
    let mut queues = vec![Queue::new(device)?, Queue::new(device)?];
    for other in offload::devices()? {
        queues.push(Queue::new(other)?);
    }
    let buffers = queues.iter().map(|queue| Buffer::<[u8; 3]>::zeroed(queue, LEN));
    let mut buffers = buffers.collect::<Result<Vec<_>, _>>()?;
    let mut models = vec![vec![[0; 3]; LEN]; buffers.len()];

    for step in 0..300 {
        let (which, len) = (random.usize(..buffers.len()), random.usize(..=LEN));
        let (at, from) = (random.usize(..=LEN - len), random.usize(..=LEN - len));
        let mut values: Vec<_> = (0..len).map(|i| [step as u8, i as u8, random.u8(..)]).collect();
        let buffer = &mut buffers[which];
        match random.u8(..6) {
            0 => buffer.write(at, &values)?,
            1 => {
                values.fill([1, 2, step as u8]);
                buffer.fill(at..at + len, [1, 2, step as u8])?;
            }
            2 => {
                let mut staging = HostBuffer::pinned(device, len)?;
                staging.copy_from_slice(&values);
                buffer.upload(at, staging)?;
            }
            3 => {
                buffer.read(at, &mut values)?;
                assert_eq!(values, models[which][at..at + len]);
            }
            4 => {
                values = buffer.download(at, HostBuffer::managed(device, len)?)?.wait()?.to_vec();
                assert_eq!(values, models[which][at..at + len]);
            }
            _ => {
                let other = (which + random.usize(1..models.len())) % models.len();
                let [buffer, source] = buffers.get_disjoint_mut([which, other])?;
                buffer.copy_from(at, source, from..from + len)?;
                values = models[other][from..from + len].to_vec();
            }
        }
        models[which][at..at + len].copy_from_slice(&values);
    }
    for (buffer, model) in buffers.iter().zip(models) {
        assert_eq!(buffer.to_vec()?, model);
    }
    Ok(())
}

pub fn ranges_outside_are_refused(device: Device) -> Outcome {
    let queue = Queue::new(device)?;
    let mut buffer = Buffer::from_slice(&queue, &[1u32, 2, 3, 4])?;
    let other = Buffer::zeroed(&queue, 8)?;
    let pinned = || HostBuffer::pinned(device, 2);
    let outside = |result| assert_refused(result, InvalidArgument, "leave the buffer of 4");
    // The last two wrap to a place inside when counted in bytes.
    for at in [3, 5, usize::MAX, 1 << (usize::BITS - 2), (1 << (usize::BITS - 2)) + 1] {
        outside(buffer.write(at, &[9, 9]));
        outside(buffer.read(at, &mut [9, 9]));
        outside(buffer.upload(at, pinned()?).map(drop));
        outside(buffer.download(at, pinned()?).map(drop));
        outside(buffer.fill(at..=at.saturating_add(1), 9));
        outside(buffer.copy_from(at, &other, ..2));
    }
    outside(buffer.fill(5.., 9));
    outside(buffer.fill(..=usize::MAX, 9));
    outside(buffer.copy_from(0, &other, ..));
    assert_refused(buffer.copy_from(0, &other, 7..9), InvalidArgument, "the buffer of 8");
    let backwards = (Bound::Excluded(2), Bound::Excluded(1));
    assert_refused(buffer.fill(backwards, 9), InvalidArgument, "3..1 ends before it starts");
    assert_eq!(buffer.to_vec()?, [1, 2, 3, 4]);

    assert_refused(Buffer::<u32>::zeroed(&queue, usize::MAX / 4 + 2), InvalidArgument, "overflow");
    assert_refused(Buffer::<u8>::zeroed(&queue, 1 << 60), OutOfResources, "the limit");
    assert_refused(HostBuffer::<u8>::pinned(device, 1 << 60), OutOfResources, "the limit");
    Ok(())
}

#[derive(Clone, Copy)]
#[repr(C, align(4096))]
struct Page([u8; 4096]);
// SAFETY: it is bytes without padding.
unsafe impl Zeroable for Page {}
// SAFETY: the same.
unsafe impl Pod for Page {}

pub fn empty_and_odd_elements_work(device: Device) -> Outcome {
    let queue = Queue::new(device)?;
    let mut empty = Buffer::<u64>::from_slice(&queue, &[])?;
    empty.fill(.., 1)?;
    assert!(empty.is_empty() && empty.address() == 0 && empty.to_vec()?.is_empty());
    assert!(empty.upload(0, HostBuffer::pinned(device, 0)?)?.wait()?.is_empty());
    assert_eq!(Buffer::<()>::zeroed(&queue, 5)?.to_vec()?.len(), 5);
    assert_eq!(HostBuffer::<()>::managed(device, 5)?.len(), 5);

    for len in [0, 1, 3] {
        let mut pages = Buffer::<Page>::zeroed(&queue, len)?;
        pages.fill(.., Page(std::array::from_fn(|i| (i % 251) as u8)))?;
        let host = pages.download(0, HostBuffer::pinned(device, len)?)?.wait()?;
        assert!(pages.address().is_multiple_of(4096) && host.as_ptr().is_aligned());
        assert!(host.iter().all(|page| page.0[4095] == (4095 % 251) as u8));
    }
    Ok(())
}

/// Past what the runtime takes from a slice at once.
pub fn large_copies_arrive_whole(device: Device) -> Outcome {
    let values: Vec<u64> = (0..700_001).collect();
    assert!(Buffer::from_slice(&Queue::new(device)?, &values)?.to_vec()? == values);
    Ok(())
}

pub fn globals_are_typed_and_lent_once(device: Device) -> Outcome {
    let (program, queue) = (load(device)?, Queue::new(device)?);
    let mut table = program.global::<u32>(&queue, "table")?;
    table.write(1, &[50])?;
    // SAFETY: it has no parameters, and the table has three elements.
    unsafe { queue.launch(&program.kernel("bump_table")?, Grid::covering(3, 3), ()) }?;
    assert_eq!(table.to_vec()?, [11, 51, 31]);

    for _ in 0..2 {
        assert_refused(program.global::<u8>(&queue, "table"), InvalidArgument, "a buffer already");
    }
    drop(table);
    assert_refused(program.global::<u64>(&queue, "table"), InvalidArgument, "has 12 bytes");
    assert_refused(program.global::<()>(&queue, "table"), InvalidArgument, "elements of 0");
    assert_refused(program.global::<u8>(&queue, "saxpy"), NotFound, "it is a kernel");
    let elsewhere = Queue::new(offload::devices()?[1])?;
    assert_refused(program.global::<u8>(&elsewhere, "table"), InvalidArgument, "the program is on");

    let mut constant = program.global::<u32>(&queue, "constant")?;
    assert_eq!(constant.to_vec()?, [5]);
    assert_refused(constant.fill(.., 6), InvalidArgument, "const global");
    let table = program.global::<[u32; 3]>(&queue, "table")?;
    drop(program);
    assert_eq!((table.to_vec()?, constant.to_vec()?), (vec![[11, 51, 31]], vec![5]));
    Ok(())
}
