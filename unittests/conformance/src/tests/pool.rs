//! How much freed memory the library keeps, and when it gives it back.

use std::collections::BTreeSet;
use std::io::Read;
use std::os::fd::AsRawFd;

use crate::client::cuda::memory_type;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    trim_gives_back_what_is_unused: Alone,
    trim_waits_for_the_device: Alone,
    waiting_trim_lets_other_queues_work: Alone,
    bad_trims,
    idle_memory_goes_back_without_a_call: Alone,
    idle_memory_goes_back_while_a_queue_is_busy: Alone,
    allocating_does_not_run_far_ahead_of_the_device: Alone,
    blocked_host_function_neither_stops_nor_bloats_allocation: Alone,
    nothing_is_kept_without_the_pool: Alone,
];

/// A freed block of each kind whose fate can be seen from outside the library.
pub struct Freed {
    middles: Vec<usize>,
    is_cuda: bool,
}

impl Freed {
    /// More than is kept for ever, and than an allocator underneath would keep.
    const SIZE: usize = 66 << 20;
    const MARK: [u8; 8] = *b"stillme!";

    /// Allocates them, lets the queue mark them, and frees them.
    pub fn after_use(d: &Device, queue: &Queue) -> Self {
        Self::by(d, queue, drop)
    }

    pub fn by(d: &Device, queue: &Queue, free: impl Fn(Buffer<u8>)) -> Self {
        let kinds = if d.is_cuda() || d.is_cpu() { d.kinds().to_vec() } else { vec![HOST] };
        let blocks = Vec::from_iter(kinds.into_iter().map(|kind| d.alloc(kind, Self::SIZE)));
        let marks = Vec::from_iter(blocks.iter().map(|it| it.slice(Self::SIZE / 2, 8)));
        for mark in &marks {
            if !d.is_cuda() {
                mark.poke(&Self::MARK);
            }
            queue.fill(&mark.slice(0, 1), &Self::MARK[..1]);
        }
        let freed =
            Self { middles: marks.iter().map(Memory::address).collect(), is_cuda: d.is_cuda() };
        assert!(freed.middles.iter().all(|&middle| freed.is_there(middle)));
        blocks.into_iter().for_each(free);
        freed
    }

    fn is_there(&self, middle: usize) -> bool {
        if self.is_cuda {
            return memory_type(middle) != 0;
        }
        let ((mut reader, writer), mut found) = (std::io::pipe().unwrap(), [0; 8]);
        // SAFETY: the system checks the address, and gives an error if it cannot be read.
        let written = unsafe { libc::write(writer.as_raw_fd(), middle as *const c_void, 8) };
        written == 8 && reader.read_exact(&mut found).is_ok() && found == Self::MARK
    }

    pub fn is_given_back(&self) -> bool {
        !self.middles.iter().any(|&middle| self.is_there(middle))
    }
}

fn trim_gives_back_what_is_unused(d: &Device) {
    let (queue, live) = (d.queue(), d.upload(&noise(1000)));
    for _ in 0..2 {
        let freed = Freed::after_use(d, &queue);
        queue.sync();
        d.trim();
        assert!(freed.is_given_back());
    }
    assert_eq!(live.read(), noise(1000));
}

fn trim_waits_for_the_device(d: &Device) {
    let queue = d.queue();
    let busy = d.occupy(&queue);
    let freed = Freed::after_use(d, &queue);
    thread::scope(|scope| {
        scope.spawn(|| {
            pause();
            assert!(freed.middles.iter().all(|&middle| freed.is_there(middle)));
            drop(busy);
        });
        d.trim();
        assert!(freed.is_given_back());
    });
    queue.sync();
}

fn waiting_trim_lets_other_queues_work(d: &Device) {
    if !d.is_cuda() {
        skip("other devices either free without waiting, or may run one queue at a time");
    }
    let (queue, other, word) = (d.queue(), d.queue(), d.zeros::<u32>(1));
    let freed = Freed::after_use(d, &queue);
    queue.sync();
    let busy = d.occupy(&queue);
    thread::scope(|scope| {
        scope.spawn(|| {
            pause();
            other.fill(&word, &[7]);
            other.sync();
            drop(busy);
        });
        d.trim();
    });
    assert!(freed.is_given_back());
    assert_eq!(word.read(), [7]);
}

fn bad_trims(d: &Device) {
    fails!(INVALID_NULL_HANDLE, olMemTrim(null_handle()));
    fails!(INVALID_DEVICE, olMemTrim(DeviceHandle(d.queue().0)));
}

fn idle_memory_goes_back_without_a_call(d: &Device) {
    let queue = d.queue();
    let freed = Freed::after_use(d, &queue);
    eventually(|| freed.is_given_back());
    queue.sync();
}

/// There is new work before the old has been waited for, and the queue is never synced.
fn idle_memory_goes_back_while_a_queue_is_busy(d: &Device) {
    let (queue, word) = (d.queue(), d.zeros::<u32>(1));
    let (freed, mut gate, mut rounds) = (Freed::after_use(d, &queue), queue.block(), 0);
    while !freed.is_given_back() {
        rounds += 1;
        queue.fill(&word, &[rounds]);
        let event = queue.event();
        std::mem::replace(&mut gate, queue.block()).open();
        event.sync();
        thread::sleep(Duration::from_millis(5));
    }
    gate.open();
    queue.sync();
    assert_eq!(word.read(), [rounds]);
}

pub const BLOCKS_PER_BUDGET: usize = 8;

/// Allocates blocks of which so many fill the budget for freed memory, at the most. They are not
/// written but for their start, so they take little of the host's memory.
pub fn share_of_the_budget(d: &Device) -> impl Fn() -> Buffer<u8> {
    let (kind, budget) = match d.backend {
        PlatformBackend::CUDA | PlatformBackend::AMDGPU => {
            (DEVICE, d.info::<u64>(DeviceInfo::GLOBAL_MEM_SIZE) as usize / 8)
        }
        _ => (HOST, 1 << 30),
    };
    move || d.alloc(kind, budget / BLOCKS_PER_BUDGET)
}

fn allocating_does_not_run_far_ahead_of_the_device(d: &Device) {
    const ROUNDS: usize = 2 * BLOCKS_PER_BUDGET;
    let (queue, allocate, made) = (d.queue(), share_of_the_budget(d), AtomicUsize::new(0));
    let results = d.zeros::<u8>(ROUNDS);
    let busy = d.occupy(&queue);
    thread::scope(|scope| {
        scope.spawn(|| {
            // Until the allocations come to a halt.
            let mut seen = usize::MAX;
            while std::mem::replace(&mut seen, made.load(SeqCst)) != seen {
                (0..3).for_each(|_| pause());
            }
            assert!(seen <= BLOCKS_PER_BUDGET + 3, "{seen} blocks wait for the device");
            drop(busy);
        });
        for round in 0..ROUNDS {
            let block = allocate();
            made.fetch_add(1, SeqCst);
            queue.fill(&block.slice(0, 1), &[round as u8]);
            queue.copy(&results.slice(round, 1), &block.slice(0, 1));
        }
    });
    queue.sync();
    assert_eq!(results.read(), Vec::from_iter(0..ROUNDS as u8));
}

fn blocked_host_function_neither_stops_nor_bloats_allocation(d: &Device) {
    let (blocked, queue, allocate) = (d.queue(), d.queue(), share_of_the_budget(d));
    let (results, mut addresses) = (d.zeros::<u8>(2), BTreeSet::new());
    let gate = blocked.block();
    for index in 0..2 {
        // The blocked queue needs one block from before the wait has been given up, and one after.
        let needed = allocate();
        needed.slice(0, 1).write(&[7]);
        blocked.copy(&results.slice(index, 1), &needed.slice(0, 1));
        needed.free();
        for _ in 0..3 * BLOCKS_PER_BUDGET {
            let block = allocate();
            addresses.insert(block.address());
            queue.fill(&block.slice(0, 1), &[0xee]);
            queue.sync();
        }
    }
    gate.open();
    blocked.sync();
    assert_eq!(results.read(), [7, 7]);
    assert!(addresses.len() <= 3 * BLOCKS_PER_BUDGET, "{} blocks were used", addresses.len());
}

pub fn restart_without_the_pool(d: &Device) -> Device {
    ok!(olShutDown());
    set_variable("OFFLOAD_POOL", "0");
    ok!(olInit());
    d.find_again()
}

fn nothing_is_kept_without_the_pool(d: &Device) {
    let d = &restart_without_the_pool(d);
    let queue = d.queue();
    let gate = queue.block();
    let freed = Freed::after_use(d, &queue);
    assert!(freed.middles.iter().all(|&middle| freed.is_there(middle)));
    gate.open();
    queue.sync();
    assert!(freed.is_given_back());
}
