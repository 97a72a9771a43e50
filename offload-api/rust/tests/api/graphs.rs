//! Graphs, batching queues and temporary buffers, and what safe code might try with them.

use std::collections::HashSet;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc;
use std::{mem, thread};

use offload::ErrorKind::{DeviceAssert, InvalidArgument};
use offload::{Buffer, Device, Grid, HostBuffer, Kernel, Queue, Recording, Result};
use offload_test_support::Outcome;

use crate::lifetimes::release_soon;
use crate::{assert_refused, hold, load};

/// Records adding `factor` times `x` to `y`.
fn add(
    recording: &mut Recording,
    saxpy: &Kernel,
    factor: f32,
    x: &Buffer<f32>,
    y: &mut Buffer<f32>,
) -> Result<()> {
    let len = x.len().min(y.len()) as u32;
    // SAFETY: both buffers have that many elements.
    unsafe { recording.launch(saxpy, Grid::covering(len, 32), (len, factor, x, y)) }
}

pub fn a_graph_runs_at_each_launch_and_not_before(device: Device) -> Outcome {
    let (saxpy, queue) = (load(device)?.kernel("saxpy")?, Queue::new(device)?);
    let (mut x, mut y) = (Buffer::zeroed(&queue, 2)?, Buffer::from_slice(&queue, &[5f32; 2])?);
    let (mut result, (sender, calls)) = (Buffer::zeroed(&queue, 3)?, mpsc::channel());
    let mut during = [0.0; 2];
    let graph = queue.record(|recording| {
        recording.fill(&mut y, 1.., 100.0)?;
        add(recording, &saxpy, 2.0, &x, &mut y)?;
        recording.host_function(move || sender.send(()).unwrap())?;
        // The queue is not the one that records, so no launch writes this slice.
        y.read(0, &mut during)?;
        recording.copy(&mut result, 1, &y, ..)
    })?;
    for (input, expected) in [(1.0, [0.0, 7.0, 102.0]), (3.0, [0.0, 13.0, 106.0])] {
        x.fill(.., input)?;
        graph.launch()?;
        assert_eq!((result.to_vec()?, calls.try_iter().count()), (expected.into(), 1));
    }
    assert_eq!((during, graph.queue()), ([5.0; 2], &queue));
    Ok(())
}

pub fn a_graph_keeps_what_it_names(device: Device) -> Outcome {
    let (saxpy, queue) = (load(device)?.kernel("saxpy")?, Queue::new(device)?);
    let mut sum = Buffer::zeroed(&queue, 333)?;
    let graph = queue.record(|recording| {
        let (mut temporary, mut pinned) =
            (Buffer::temporary(&queue, 333)?, HostBuffer::pinned(device, 333)?);
        temporary.fill(.., 1.0)?;
        pinned.fill(100f32);
        add(recording, &saxpy, 1.0, &temporary, &mut sum)?;
        add(recording, &saxpy, 1.0, &Buffer::from_slice(&queue, &[10.0; 333])?, &mut sum)?;
        // SAFETY: both have that many elements, and nothing else uses `pinned`.
        unsafe {
            recording.launch(&saxpy, Grid::covering(333, 32), (333u32, 1f32, &pinned, &mut sum))
        }?;
        let captured = Buffer::<u8>::temporary(&queue, 1)?;
        recording.host_function(move || assert_eq!(captured.len(), 1))
    })?;
    drop(saxpy);
    device.trim()?;
    let newcomers = || -> Result<_> {
        let pinned = HostBuffer::<f32>::pinned(device, 333)?;
        Ok((Buffer::<f32>::temporary(&queue, 333)?, Buffer::<f32>::zeroed(&queue, 333)?, pinned))
    };
    let _early = newcomers()?;
    let held = hold(&queue)?;
    graph.launch()?;
    // The program's destructor waits for the launch.
    release_soon(held);
    drop(graph);
    let _late = newcomers()?;
    assert_eq!(sum.to_vec()?, [111.0; 333]);
    Ok(())
}

pub fn a_graph_s_buffers_stay_on_its_queue(device: Device) -> Outcome {
    let (program, queue, other) = (load(device)?, Queue::new(device)?, Queue::new(device)?);
    let (mut table, mut source) = (program.global(&queue, "table")?, Buffer::zeroed(&queue, 1)?);
    let (saxpy, mut floats) = (program.kernel("saxpy")?, Buffer::zeroed(&queue, 1)?);
    let mut stranger = Buffer::<u32>::zeroed(&other, 1)?;
    let graph = queue.record(|recording| {
        let cause = "another queue";
        assert_refused(recording.fill(&mut stranger, .., 1), InvalidArgument, cause);
        assert_refused(recording.copy(&mut stranger, 0, &source, ..), InvalidArgument, cause);
        assert_refused(recording.copy(&mut table, 0, &stranger, ..), InvalidArgument, cause);
        let foreign = Buffer::zeroed(&other, 1)?;
        assert_refused(add(recording, &saxpy, 1.0, &foreign, &mut floats), InvalidArgument, cause);
        assert_refused(recording.fill(&mut table, 2..4, 1), InvalidArgument, "leave the buffer");
        add(recording, &saxpy, 1.0, &Buffer::zeroed(&queue, 1)?, &mut floats)?;
        recording.copy(&mut table, 1, &source, ..)
    })?;
    source.set_queue(&queue)?;
    for refusal in [source.set_queue(&other), table.set_queue(&other), floats.set_queue(&other)] {
        assert_refused(refusal, InvalidArgument, "graph");
    }
    drop(table);
    assert_refused(program.global::<u32>(&other, "table"), InvalidArgument, "graph");

    let held = hold(&queue)?;
    graph.launch()?;
    drop(graph);
    source.set_queue(&other)?;
    let table = program.global::<u32>(&other, "table")?;
    release_soon(held);
    assert_eq!(table.to_vec()?, [10, 0, 30]);
    Ok(())
}

/// A launch needs no `&mut`, so it may come while another queue is copying.
pub fn another_queue_never_copies_a_half_written_buffer(device: Device) -> Outcome {
    const LEN: usize = 1 << 16;
    let (queue, other) = (Queue::new(device)?, Queue::new(device)?);
    let (mut source, mut copy) = (Buffer::<u8>::zeroed(&queue, LEN)?, Buffer::zeroed(&other, LEN)?);
    let graph = queue
        .record(|recording| (1..=4).try_for_each(|value| recording.fill(&mut source, .., value)))?;
    thread::scope(|scope| -> Outcome {
        let launcher = scope.spawn(|| (0..200).try_for_each(|_| graph.launch()));
        for _ in 0..50 {
            copy.copy_from(0, &source, ..)?;
            let bytes = copy.to_vec()?;
            assert!(bytes == vec![bytes[0]; LEN]);
        }
        Ok(launcher.join().unwrap()?)
    })?;
    copy.fill(.., 0)?;
    copy.copy_from(1, &source, 5..7)?;
    assert_eq!(copy.to_vec()?[..4], [0, 4, 4, 0]);
    Ok(())
}

pub fn an_update_changes_later_launches(device: Device) -> Outcome {
    let (saxpy, queue, other) =
        (load(device)?.kernel("saxpy")?, Queue::new(device)?, Queue::new(device)?);
    let (mut one, mut two) =
        (Buffer::from_slice(&queue, &[1f32])?, Buffer::from_slice(&queue, &[2f32])?);
    let mut sum = Buffer::zeroed(&queue, 1)?;
    let mut twice = |recording: &mut Recording, factor, x: &_| {
        (0..2).try_for_each(|_| add(recording, &saxpy, factor, x, &mut sum))
    };
    let mut graph = queue.record(|recording| twice(recording, 1.0, &one))?;
    graph.launch()?;
    let held = hold(&queue)?;
    graph.launch()?;
    graph.update(|recording| twice(recording, 100.0, &two))?;
    assert_refused(graph.update(|_| Ok(())), InvalidArgument, "2 commands");
    // Another queue's recording, smuggled in, would run its buffers' work out of their order.
    other.record(|foreign| {
        let smuggled = graph.update(|recording| {
            mem::swap(recording, foreign);
            Ok(())
        });
        assert_refused(smuggled, InvalidArgument, "another queue");
        Ok(())
    })?;
    one.set_queue(&other)?;
    assert_refused(two.set_queue(&other), InvalidArgument, "graph");
    graph.launch()?;
    drop(held);
    assert_eq!(sum.to_vec()?, [404.0]);
    Ok(())
}

pub fn a_failed_recording_leaves_nothing(device: Device) -> Outcome {
    let queue = Queue::new(device)?;
    let mut buffer = Buffer::<u8>::zeroed(&queue, 2)?;
    let failed = queue.record(|recording| {
        recording.fill(&mut buffer, .., 1)?;
        recording.fill(&mut buffer, ..3, 2)
    });
    assert_refused(failed, InvalidArgument, "leave the buffer");
    let panics = |recording: &mut Recording| {
        recording.fill(&mut buffer, .., 3)?;
        panic::resume_unwind(Box::new(()))
    };
    assert!(panic::catch_unwind(AssertUnwindSafe(|| queue.record(panics))).is_err());
    buffer.set_queue(&Queue::new(device)?)?;
    assert_eq!(buffer.to_vec()?, [0, 0]);
    Ok(())
}

pub fn a_graph_s_assert_is_reported_for_each_launch(device: Device) -> Outcome {
    let (expect_zero, queue) = (load(device)?.kernel("expect_zero")?, Queue::new(device)?);
    let graph = queue.record(|recording| {
        // SAFETY: the kernel takes that number.
        let launch =
            |value| unsafe { recording.launch(&expect_zero, Grid::covering(1, 1), (value,)) };
        [0u32, 1].into_iter().try_for_each(launch)
    })?;
    for _ in 0..2 {
        graph.launch()?;
        assert_refused(queue.sync(), DeviceAssert, "value == 0");
    }
    Ok(queue.sync()?)
}

pub fn a_batching_queue_keeps_its_order(device: Device) -> Outcome {
    let (saxpy, queue) = (load(device)?.kernel("saxpy")?, Queue::batching(device)?);
    let (x, mut y) = (Buffer::from_slice(&queue, &[1f32])?, Buffer::<f32>::zeroed(&queue, 1)?);
    let (mut copy, mut expected) = (Buffer::zeroed(&Queue::new(device)?, 1)?, 0.0);
    for count in [63, 1, 100, 45] {
        for factor in (0..count).map(|step| step as f32) {
            // SAFETY: both buffers have one element.
            unsafe { queue.launch(&saxpy, Grid::covering(1, 1), (1u32, factor, &x, &mut y)) }?;
            expected += factor;
        }
        copy.copy_from(0, &y, ..)?;
        assert_eq!([copy.to_vec()?, y.to_vec()?], [[expected]; 2]);
    }
    Ok(())
}

pub fn temporary_buffers_share_memory_in_their_queue_s_order(device: Device) -> Outcome {
    let (queue, other) = (Queue::new(device)?, Queue::new(device)?);
    let (mut results, mut addresses) = (Buffer::<u32>::zeroed(&queue, 40)?, HashSet::new());
    let held = hold(&queue)?;
    for step in 0..20 {
        let mut temporary = Buffer::temporary(&queue, 1000)?;
        results.copy_from(2 * step, &temporary, ..1)?;
        temporary.fill(.., step as u32 + 1)?;
        results.copy_from(2 * step + 1, &temporary, 999..)?;
        addresses.insert(temporary.address());
    }
    assert_eq!(addresses.len(), 1);
    // One that has moved is freed where its last work is.
    let mut moved = Buffer::<u32>::temporary(&other, 500)?;
    moved.set_queue(&queue)?;
    let address = moved.address();
    drop(moved);
    let newcomer = Buffer::<u32>::temporary(&other, 500)?;
    assert!(newcomer.address() != address && addresses.insert(newcomer.address()));
    drop(held);
    assert_eq!(results.to_vec()?, Vec::from_iter((1..=20).flat_map(|value| [0, value])));
    Ok(())
}

pub fn temporary_buffers_may_be_empty_or_widely_aligned(device: Device) -> Outcome {
    #[derive(Clone, Copy)]
    #[repr(C, align(4096))]
    struct Page([u8; 4096]);
    // SAFETY: it is bytes, without padding.
    unsafe impl bytemuck::Zeroable for Page {}
    // SAFETY: the same.
    unsafe impl bytemuck::Pod for Page {}

    let queue = Queue::new(device)?;
    assert!(Buffer::<u32>::temporary(&queue, 0)?.to_vec()?.is_empty());
    assert_refused(Buffer::<u32>::temporary(&queue, usize::MAX), InvalidArgument, "overflow");
    let mut kept = Vec::new();
    for len in 1..5 {
        drop(Buffer::<u8>::temporary(&queue, 4096 * len + 256)?);
        let pages = kept.push_mut(Buffer::<Page>::temporary(&queue, len)?);
        assert!(pages.address().is_multiple_of(4096) && pages.to_vec()?[0].0 == [0; 4096]);
    }
    Ok(())
}
