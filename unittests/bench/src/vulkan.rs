//! One NVIDIA GPU through this library's Vulkan plugin and through its CUDA plugin.

use std::path::Path;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Result, ensure};
use offload_abi::{AllocType, PlatformBackend, QueueHandle, SymbolHandle};
use offload_device_bins::Emit;

use crate::Options;
use crate::client::{Address, Client, ol};
use crate::table::{Contender, Peer, Row, Table, time_each};

pub const TABLE: Table = Table {
    name: "vulkan",
    title: "Vulkan beside CUDA",
    contenders: &["Vulkan", "CUDA"],
    rows: || ROWS.iter().map(|&(label, peer, _)| Row::timed(label, peer)).collect(),
    prepare,
    start,
    mean: None,
};

/// Names a container that `offload cc` made of streaming.c, for a machine without compilers.
const PREBUILT: &str = "OFFLOAD_BENCH_STREAMING_IMAGE";
const IMAGE: &str = "streaming.bin";
const COUNT: usize = 64 << 20;
const GROUP_SIZE: u32 = 256;

type Measure = fn(&Bench) -> Result<f64>;

const ROWS: &[(&str, Option<Peer>, Measure)] = &[
    ("triad over 3 × 256 MiB", Some(Peer::Named("CUDA")), Bench::triad),
    ("enqueue an empty kernel", None, Bench::enqueue),
    ("run 10,000 empty kernels, each", None, Bench::run_many),
    ("launch and sync", None, Bench::launch_and_sync),
];

fn prepare(options: &Options, folder: &Path) -> Result<String> {
    let client = Client::open(&options.library_of("offload")?, PlatformBackend::CUDA)?;
    let image = match env::var_os(PREBUILT) {
        Some(path) => fs::read(path)?,
        None => {
            let source = folder.join("streaming.c");
            fs::write(&source, include_str!("streaming.c"))?;
            let mut build = offload_device_bins::Options::default();
            build.emit = Some(Emit::Ptx);
            offload_device_bins::build(&source, &["vulkan".parse()?, "sm_70".parse()?], &build)?
                .bytes
        }
    };
    fs::write(folder.join(IMAGE), image)?;
    client.describe()
}

fn start(options: &Options, folder: &Path, contender: &str) -> Result<Contender> {
    // SAFETY: a contender's process has one thread so far.
    unsafe { env::set_var("OFFLOAD_PLUGINS", contender) };
    let backend = if contender == "CUDA" { PlatformBackend::CUDA } else { PlatformBackend::VULKAN };
    let bench = Bench::new(Client::open(&options.library_of("offload")?, backend)?, folder)?;
    Ok(Box::new(move |row| ROWS[row].2(&bench).map(Some)))
}

struct Bench {
    client: Client,
    queue: QueueHandle,
    empty: SymbolHandle,
    triad: SymbolHandle,
    arrays: [Address; 3],
}

impl Bench {
    fn new(client: Client, folder: &Path) -> Result<Self> {
        let (program, queue) =
            (client.load(&fs::read(folder.join(IMAGE))?)?, client.create_queue()?);
        let array = |value: f32| -> Result<Address> {
            let array = client.alloc(AllocType::DEVICE, 4 * COUNT)?;
            ol!(client, olMemFill(queue, array as _, 4, (&raw const value).cast(), 4 * COUNT))?;
            Ok(array)
        };
        let arrays = [array(0.0)?, array(1.25)?, array(3.5)?];
        let (empty, triad) = (client.kernel(program, c"empty")?, client.kernel(program, c"triad")?);
        Ok(Self { client, queue, empty, triad, arrays })
    }

    fn triad(&self) -> Result<f64> {
        let Self { client, queue, arrays: [sum, x, y], .. } = self;
        let groups = [COUNT as u32 / GROUP_SIZE, 1, 1];
        let launch = || {
            client.launch(*queue, self.triad, groups, [GROUP_SIZE, 1, 1], &[*sum, *x, *y, COUNT])
        };
        let seconds = self.time_to_the_end(200, launch)?;
        let mut last = 0f32;
        client.download(*queue, &raw mut last as Address, sum + 4 * (COUNT - 1), 4)?;
        client.sync(*queue)?;
        ensure!(last == 8.25, "the kernel computed {last} instead of 8.25");
        Ok(seconds)
    }

    fn launch_empty(&self) -> Result<()> {
        self.client.launch(self.queue, self.empty, [1; 3], [1; 3], &[0u8; 0])
    }

    /// Fewer than a driver's queue holds, so that none waits for the device.
    fn enqueue(&self) -> Result<f64> {
        let seconds = time_each(500, || self.launch_empty())?;
        self.client.sync(self.queue).map(|()| seconds)
    }

    fn run_many(&self) -> Result<f64> {
        self.time_to_the_end(10_000, || self.launch_empty())
    }

    fn launch_and_sync(&self) -> Result<f64> {
        time_each(1000, || self.launch_empty().and_then(|()| self.client.sync(self.queue)))
    }

    /// The seconds for each of `count` launches, the wait for the last included.
    fn time_to_the_end(&self, count: u32, launch: impl Fn() -> Result<()>) -> Result<f64> {
        let start = Instant::now();
        (0..count).try_for_each(|_| launch())?;
        self.client.sync(self.queue)?;
        Ok(start.elapsed().as_secs_f64() / f64::from(count))
    }
}
