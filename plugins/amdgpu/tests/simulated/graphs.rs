//! Lists of commands, and how often they ring a doorbell.

use offload_plugin_sdk::lists::{List, Stopped, Work};
use offload_plugin_sdk::{Errc, Extent, Fill, Kernel, Launch, Region, Space, Transfer};
use offload_test_support::Outcome;

use crate::gpu::{Gpu, Queue, Word, one};
use crate::stand_in;

const SOURCE: &str = "
    // Counts only the steps that come in order.
    __gpu_kernel void step(uint32_t *count, uint64_t index) { if (*count == index) ++*count; }";

/// Runs the work, and tells how often submitting it has rung a doorbell.
fn replay(queue: Queue, work: &[Work<'_>]) -> Result<usize, Stopped> {
    let after = Vec::from_iter((0..work.len()).map(|at| Vec::from_iter(at.checked_sub(1))));
    let (graphs, list) = (queue.stream.graphs().unwrap(), List { work, after: &after });
    // Making an HSA queue or loading code rings too.
    queue.sync()?;
    let before = stand_in::doorbells();
    // SAFETY: the tests pass what their kernels take, and release nothing.
    unsafe { graphs.replay(&mut graphs.prepare(list)?, list, false) }?;
    let rings = stand_in::doorbells() - before;
    // A marker would ring for whatever has been left out.
    while !queue.timeline().is_idle()? {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    Ok(rings)
}

fn steps(step: &'static dyn Kernel, count: Word, total: usize) -> Vec<Work<'static>> {
    let launch = |index: usize| {
        let arguments = [count.address(), index].map(usize::to_le_bytes).concat().leak();
        Work::Launch(step, Launch::new([1; 3], [1; 3], arguments))
    };
    (0..total).map(launch).collect()
}

fn pinned(address: usize) -> Region {
    Region { address, pitch: 0, space: Space::Pinned }
}

fn open() -> Outcome<Gpu> {
    stand_in::install(|_, _| false)?;
    Gpu::with(SOURCE)
}

pub fn a_list_rings_once() -> Outcome {
    let gpu = open()?;
    let (queue, step, [count, copy]) = (gpu.queue(), gpu.kernel(c"step"), [gpu.word(), gpu.word()]);
    let (source, extent) = (pinned(count.address()), Extent { width: 4, height: 1 });
    let mut work = vec![Work::Fill(Fill { destination: source, extent, pattern: &[0] })];
    work.extend(steps(step, count, 3000));
    work.push(Work::Copy(Transfer { destination: pinned(copy.address()), source, extent }));
    // The second crosses the ring's end.
    for _ in 0..2 {
        [count, copy].iter().for_each(|word| word.set(u32::MAX));
        assert_eq!((replay(queue, &work).unwrap(), copy.get()), (1, 3000));
    }
    let before = stand_in::doorbells();
    (3000..3005).try_for_each(|index| queue.launch(step, one(), &[count.address(), index]))?;
    assert_eq!(stand_in::doorbells() - before, 5);
    Ok(queue.sync()?)
}

pub fn a_list_longer_than_the_ring_rings_for_each_half() -> Outcome {
    let gpu = open()?;
    let (queue, count) = (gpu.queue(), gpu.word());
    let rings = replay(queue, &steps(gpu.kernel(c"step"), count, 10_000)).unwrap();
    assert!((3..=4).contains(&rings), "{rings}");
    assert_eq!(count.get(), 10_000);
    Ok(())
}

/// Each fill takes more than 1 KiB of the 4 MiB, so those run out before the packets do.
pub fn a_list_with_more_arguments_than_fit_rings_for_each_half() -> Outcome {
    const FILLS: usize = 4000;
    let gpu = open()?;
    let (queue, rows) = (gpu.queue(), gpu.bytes(FILLS * 1024));
    let patterns = Vec::from_iter((0..FILLS).map(|row| (row as u16).to_le_bytes().repeat(512)));
    let fill = |row: usize| {
        let destination = pinned(rows.as_ptr() as usize + row * 1024);
        let extent = Extent { width: 1024, height: 1 };
        Work::Fill(Fill { destination, extent, pattern: &patterns[row] })
    };
    assert_eq!(replay(queue, &Vec::from_iter((0..FILLS).map(fill))).unwrap(), 2);
    assert!(*rows == patterns.concat());
    Ok(())
}

pub fn a_list_with_a_refused_launch_submits_nothing() -> Outcome {
    let gpu = open()?;
    let (queue, step, count) = (gpu.queue(), gpu.kernel(c"step"), gpu.word());
    let mut work = steps(step, count, 3);
    work.push(Work::Launch(step, Launch::new([1 << 31, 1, 1], [4, 1, 1], &[0; 16])));
    let Stopped { at, error } = replay(queue, &work).unwrap_err();
    queue.sync()?;
    assert_eq!((at, error.code(), count.get()), (0, Errc::INVALID_SIZE, 0));
    Ok(())
}
