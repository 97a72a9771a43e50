//! Many small kernels on an NVIDIA GPU: a batching queue and graphs, beside the bare driver. Each
//! figure is the time for one kernel until all have run, and each round checks their result.

use std::path::Path;

use anyhow::{Result, ensure};
use offload_abi::{AllocType, EventHandle, GraphHandle, PlatformBackend, QueueFlag, QueueHandle};

use super::Driver;
use super::backend::{Backend, Handle};
use crate::Options;
use crate::client::{Address, Client, ol, ol_output};
use crate::table::{Contender, Peer, Row, Table, time_each};

const KERNELS: &str = concat!(include_str!("bursts.ptx"), "\0");
const LAUNCHES: usize = 6400;
/// A total is passed round a ring of this many cells. With one, its distance from the GPU's cores
/// would move a column's figures by a sixth.
const CELLS: usize = 100;
const CELL_PITCH: usize = 4096;
const LONG_BURST: &str = "a long burst";

pub const TABLE: Table = Table {
    name: "gpu-bursts",
    title: "Bursts of small kernels",
    contenders: &["offload", "driver"],
    rows: || ROWS.map(|(label, peer, _)| Row::timed(label, peer)).into(),
    prepare: |options, _| open(options)?.describe(),
    start,
    mean: None,
};

const DRIVER: Peer = Peer::Named("driver");
const DRIVER_BURST: Peer = Peer::InRow("driver", LONG_BURST);

const ROWS: [(&str, Peer, Burst); 11] = [
    (LONG_BURST, DRIVER, Burst::SyncEvery(LAUNCHES)),
    ("a sync every 32 launches", DRIVER, Burst::SyncEvery(32)),
    ("a sync every 4 launches", DRIVER, Burst::SyncEvery(4)),
    ("a sync after each", DRIVER, Burst::SyncEvery(1)),
    ("two kernels in random order", DRIVER, Burst::Mixed),
    ("an event after each, kept until the next", DRIVER_BURST, Burst::Events { kept: 1 }),
    ("an event after each, all kept", DRIVER_BURST, Burst::Events { kept: LAUNCHES }),
    ("allocate, launch and free in queue order", DRIVER, Burst::Allocating),
    (
        "a graph of 100, launched again and again",
        DRIVER,
        Burst::Graph { length: 100, syncs: false },
    ),
    ("a graph of 100, a sync after each", DRIVER, Burst::Graph { length: 100, syncs: true }),
    ("a graph of 4, a sync after each", DRIVER, Burst::Graph { length: 4, syncs: true }),
];

#[derive(Clone, Copy)]
enum Burst {
    SyncEvery(usize),
    Mixed,
    Events { kept: usize },
    Allocating,
    Graph { length: usize, syncs: bool },
}

/// What the table asks of a contender beyond [`Backend`].
pub trait Bursts: Backend {
    fn create_batching_queue(&self) -> Result<Handle>;
    fn create_event(&self, queue: Handle) -> Result<Handle>;
    fn destroy_event(&self, event: Handle) -> Result<()>;
    fn alloc_in_order(&self, queue: Handle, size: usize) -> Result<Address>;
    fn free_in_order(&self, queue: Handle, address: Address) -> Result<()>;
    fn record(&self, queue: Handle, work: impl FnOnce() -> Result<()>) -> Result<Handle>;
    fn replay(&self, queue: Handle, graph: Handle) -> Result<()>;
    fn destroy_graph(&self, graph: Handle) -> Result<()>;
}

struct Bench<B> {
    gpu: B,
    queue: Handle,
    /// Each with its factor.
    kernels: [(Handle, u64); 2],
    cells: Address,
}

fn open(options: &Options) -> Result<Client> {
    Client::open(&options.library_of("offload")?, PlatformBackend::CUDA)
}

fn start(options: &Options, _: &Path, contender: &str) -> Result<Contender> {
    fn serve(gpu: impl Bursts + 'static) -> Result<Contender> {
        let program = gpu.load(KERNELS.as_bytes())?;
        let kernels = [
            (gpu.kernel(program, c"times_3_plus")?, 3),
            (gpu.kernel(program, c"times_5_plus")?, 5),
        ];
        let queue = gpu.create_batching_queue()?;
        let cells = gpu.alloc(AllocType::DEVICE, CELLS * CELL_PITCH)?;
        let bench = Bench { gpu, queue, kernels, cells };
        Ok(Box::new(move |row| bench.measure(ROWS[row].2).map(Some)))
    }
    if contender == "driver" { serve(Driver::open()?) } else { serve(open(options)?) }
}

impl Burst {
    /// The kernel and the addend of a launch.
    fn launch_at(self, at: usize) -> (usize, u64) {
        match self {
            Self::Mixed => (at.wrapping_mul(2_654_435_761) >> 20 & 1, at as u64),
            Self::Graph { length, .. } => (0, (at % length) as u64),
            _ => (0, at as u64),
        }
    }

    /// Where a launch finds the total. The last one leaves it in the first cell.
    fn offset_at(self, at: usize) -> usize {
        CELL_PITCH * if let Self::Graph { length, .. } = self { at % length } else { at % CELLS }
    }
}

impl<B: Bursts> Bench<B> {
    fn measure(&self, burst: Burst) -> Result<f64> {
        let (Self { gpu, kernels, .. }, queue) = (self, self.queue);
        let graph = match burst {
            Burst::Graph { length, .. } => {
                Some(gpu.record(queue, || (0..length).try_for_each(|at| self.launch(burst, at)))?)
            }
            _ => None,
        };
        // Another process has had the GPU, and neither the switch back nor a graph's first launch is
        // part of a row.
        let warm_up = || graph.map_or_else(|| self.launch(burst, 0), |it| gpu.replay(queue, it));
        time_each(20, || warm_up().and_then(|()| gpu.sync(queue)))?;
        gpu.fill(queue, self.cells, &[0; 4], 8).and_then(|_| gpu.sync(queue))?;

        let mut events = Vec::with_capacity(LAUNCHES);
        let seconds =
            time_each(1, || self.run(burst, graph, &mut events).and_then(|()| gpu.sync(queue)))?;
        events.into_iter().try_for_each(|event| gpu.destroy_event(event))?;
        graph.map_or(Ok(()), |graph| gpu.destroy_graph(graph))?;

        let mut total = 0u64;
        gpu.download(queue, &raw mut total as Address, self.cells, 8)?;
        gpu.sync(queue)?;
        let expected =
            (0..LAUNCHES).map(|at| burst.launch_at(at)).fold(0u64, |sum, (kernel, addend)| {
                sum.wrapping_mul(kernels[kernel].1).wrapping_add(addend)
            });
        ensure!(total == expected, "expected {expected}, got {total}");
        Ok(seconds / LAUNCHES as f64)
    }

    fn run(&self, burst: Burst, graph: Option<Handle>, events: &mut Vec<Handle>) -> Result<()> {
        let (gpu, queue) = (&self.gpu, self.queue);
        let sync_if = |is_due: bool| if is_due { gpu.sync(queue) } else { Ok(()) };
        if let (Burst::Graph { length, syncs }, Some(graph)) = (burst, graph) {
            let replay = |_| gpu.replay(queue, graph).and_then(|()| sync_if(syncs));
            return (0..LAUNCHES / length).try_for_each(replay);
        }
        (0..LAUNCHES).try_for_each(|at| match burst {
            Burst::SyncEvery(count) => {
                self.launch(burst, at).and_then(|()| sync_if((at + 1) % count == 0))
            }
            Burst::Events { kept } => {
                self.launch(burst, at)?;
                if events.len() == kept {
                    events.drain(..).try_for_each(|event| gpu.destroy_event(event))?;
                }
                gpu.create_event(queue).map(|event| events.push(event))
            }
            Burst::Allocating => {
                let scratch = gpu.alloc_in_order(queue, 1 << 20)?;
                self.launch(burst, at).and_then(|()| gpu.free_in_order(queue, scratch))
            }
            Burst::Mixed | Burst::Graph { .. } => self.launch(burst, at),
        })
    }

    #[inline]
    fn launch(&self, burst: Burst, at: usize) -> Result<()> {
        let (kernel, addend) = burst.launch_at(at);
        let [from, to] = [at, at + 1].map(|at| (self.cells + burst.offset_at(at)) as u64);
        self.gpu.launch(self.queue, self.kernels[kernel].0, &[from, to, addend])
    }
}

impl Bursts for Client {
    fn create_batching_queue(&self) -> Result<Handle> {
        Ok(ol_output!(self, olCreateQueueWithFlags(self.device, QueueFlag::BATCH.0))?.0)
    }

    fn create_event(&self, queue: Handle) -> Result<Handle> {
        Ok(ol_output!(self, olCreateEvent(QueueHandle(queue)))?.0)
    }

    fn destroy_event(&self, event: Handle) -> Result<()> {
        ol!(self, olDestroyEvent(EventHandle(event)))
    }

    fn alloc_in_order(&self, queue: Handle, size: usize) -> Result<Address> {
        Ok(ol_output!(self, olMemAllocAsync(QueueHandle(queue), AllocType::DEVICE, size))?
            as Address)
    }

    fn free_in_order(&self, queue: Handle, address: Address) -> Result<()> {
        ol!(self, olMemFreeAsync(QueueHandle(queue), address as _))
    }

    fn record(&self, queue: Handle, work: impl FnOnce() -> Result<()>) -> Result<Handle> {
        ol!(self, olBeginGraph(QueueHandle(queue))).and_then(|()| work())?;
        Ok(ol_output!(self, olEndGraph(QueueHandle(queue)))?.0)
    }

    fn replay(&self, queue: Handle, graph: Handle) -> Result<()> {
        ol!(self, olLaunchGraph(QueueHandle(queue), GraphHandle(graph)))
    }

    fn destroy_graph(&self, graph: Handle) -> Result<()> {
        ol!(self, olDestroyGraph(GraphHandle(graph)))
    }
}
