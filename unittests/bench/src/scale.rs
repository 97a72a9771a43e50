//! Whether costs stay flat: this library at full size against itself at a tenth.

use std::ffi::{CString, c_void};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use offload_abi::{AllocType, PlatformBackend, QueueHandle, SymbolHandle, SymbolKind};

use crate::client::{Client, ol, ol_output};
use crate::table::{Contender, Peer, Row, Table, Unit, time_each};
use crate::{Options, gpu};

const CONTENDERS: &[&str] = &["full size", "a tenth"];
const ALLOCATIONS: usize = 100_000;
const SYMBOLS: usize = 100_000;
const QUEUES: usize = 1000;
const OPERATIONS: usize = 1_000_000;
const PROGRAMS: usize = 50_000;
const REGISTRATIONS: usize = 100_000;
/// The image that has only the kernels.
const SMALL: &str = "small";

/// The counterparts of the GPU table's kernels.
const CPU_KERNELS: &str = "#include <gpuintrin.h>
#include <time.h>
__gpu_kernel void empty(void) {}
__gpu_kernel void take_time(long nanoseconds) {
  struct timespec time = {nanoseconds / 1000000000, nanoseconds % 1000000000};
  nanosleep(&time, 0);
}
";

pub const ON_GPU: Table = Table {
    name: "gpu-scale",
    title: "Scale on an NVIDIA GPU",
    contenders: CONTENDERS,
    rows: || rows(ROWS.len() - ONLY_ON_CPU),
    prepare: |options, folder| {
        let client = open(options, PlatformBackend::CUDA)?;
        let driver = gpu::Driver::open()?;
        write_images(folder, gpu::KERNELS, ".visible .global .u32", |text| driver.assemble(&text))?;
        client.describe()
    },
    start: |options, folder, contender| {
        start(open(options, PlatformBackend::CUDA)?, folder, contender)
    },
    mean: None,
};

pub const ON_CPU: Table = Table {
    name: "cpu-scale",
    title: "Scale on the CPU device",
    contenders: CONTENDERS,
    rows: || rows(ROWS.len()),
    prepare: |options, folder| {
        let source = folder.join("kernels.c");
        write_images(folder, CPU_KERNELS, "int", |text| {
            fs::write(&source, text)?;
            Ok(offload_device_bins::build(&source, &["host".parse()?], &Default::default())?.bytes)
        })?;
        open(options, PlatformBackend::CPU)?.describe()
    },
    start: |options, folder, contender| {
        start(open(options, PlatformBackend::CPU)?, folder, contender)
    },
    mean: None,
};

type Measure = fn(&Scale) -> Result<f64>;

const TENTH: Option<Peer> = Some(Peer::Named("a tenth"));
const ROWS: &[(&str, Unit, Option<Peer>, Measure)] = &[
    (
        "100,000 live allocations: query, free and allocate one",
        Unit::Seconds,
        TENTH,
        Scale::allocations,
    ),
    ("100,000 symbols: first look-up", Unit::Seconds, TENTH, |it| Ok(it.look_ups()?[0])),
    ("100,000 symbols: repeated look-up", Unit::Seconds, TENTH, |it| Ok(it.look_ups()?[1])),
    ("1,000 queues: allocate, launch, free, and sync later", Unit::Seconds, TENTH, Scale::queues),
    ("1,000,000 queued launches: enqueue and run one", Unit::Seconds, TENTH, |it| {
        Ok(it.backlog()?.0)
    }),
    ("1,000,000 queued launches: memory for one", Unit::Bytes, TENTH, |it| Ok(it.backlog()?.1)),
    ("share of a core while waiting 1 s for a kernel", Unit::Percent, None, Scale::waiting),
    ("50,000 live programs: load, run and destroy one", Unit::Seconds, TENTH, Scale::programs),
    ("100,000 registered ranges: fill one", Unit::Seconds, TENTH, Scale::registrations),
];
/// So many of the last rows would only measure a GPU's driver.
const ONLY_ON_CPU: usize = 2;

fn rows(count: usize) -> Vec<Row> {
    ROWS[..count]
        .iter()
        .map(|&(label, unit, peer, _)| Row { label: label.into(), unit, peer })
        .collect()
}

fn open(options: &Options, backend: PlatformBackend) -> Result<Client> {
    Client::open(&options.library_of("offload")?, backend)
}

fn divisor(contender: &str) -> usize {
    if contender == CONTENDERS[0] { 1 } else { 10 }
}

/// Writes the small image, and for each contender one that also has its number of globals.
fn write_images(
    folder: &Path,
    kernels: &str,
    declaration: &str,
    compile: impl Fn(String) -> Result<Vec<u8>>,
) -> Result<()> {
    fs::write(folder.join(SMALL), compile(kernels.to_owned())?)?;
    CONTENDERS.iter().try_for_each(|contender| {
        let globals =
            (0..SYMBOLS / divisor(contender)).map(|n| format!("{declaration} global_{n};\n"));
        Ok(fs::write(
            folder.join(contender),
            compile(kernels.to_owned() + &globals.collect::<String>())?,
        )?)
    })
}

struct Scale {
    client: Client,
    divisor: usize,
    image: Vec<u8>,
    small_image: Vec<u8>,
    queue: QueueHandle,
    empty: SymbolHandle,
    take_time: SymbolHandle,
}

fn start(client: Client, folder: &Path, contender: &str) -> Result<Contender> {
    let image = fs::read(folder.join(contender))?;
    let program = client.load(&image)?;
    let scale = Scale {
        divisor: divisor(contender),
        queue: client.create_queue()?,
        empty: client.kernel(program, c"empty")?,
        take_time: client.kernel(program, c"take_time")?,
        image,
        small_image: fs::read(folder.join(SMALL))?,
        client,
    };
    Ok(Box::new(move |row| (ROWS[row].3)(&scale).map(Some)))
}

/// Every index below `count` once, in an order that no prefetcher follows.
fn scattered(count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |step| step * 7919 % count)
}

impl Scale {
    fn launch(&self, queue: QueueHandle) -> Result<()> {
        self.client.launch(queue, self.empty, [1; 3], [1; 3], &())
    }

    fn allocations(&self) -> Result<f64> {
        let (client, count) = (&self.client, ALLOCATIONS / self.divisor);
        let allocate = || client.alloc(AllocType::DEVICE, 1000);
        let in_order = (0..count).map(|_| allocate()).collect::<Result<Vec<_>>>()?;
        let mut live: Vec<_> = scattered(count).map(|index| in_order[index]).collect();
        let seconds = time_each(1, || {
            live.iter_mut().try_for_each(|address| {
                ensure!(client.base_of(*address + 999)? == *address, "the base is wrong");
                client.free(*address)?;
                *address = allocate()?;
                Ok(())
            })
        })?;
        live.into_iter().try_for_each(|address| client.free(address))?;
        Ok(seconds / count as f64)
    }

    /// The first and the second look-up of each global.
    fn look_ups(&self) -> Result<[f64; 2]> {
        let (client, count) = (&self.client, SYMBOLS / self.divisor);
        let names = scattered(count).map(|number| CString::new(format!("global_{number}")));
        let names = names.collect::<Result<Vec<_>, _>>()?;
        let program = client.load(&self.image)?;
        let look_up_all = || -> Result<_> {
            let (start, kind) = (Instant::now(), SymbolKind::GLOBAL_VARIABLE);
            let found = names
                .iter()
                .map(|name| ol_output!(client, olGetSymbol(program, name.as_ptr(), kind)));
            Ok((found.collect::<Result<Vec<SymbolHandle>>>()?, start.elapsed().as_secs_f64()))
        };
        let (first, second) = (look_up_all()?, look_up_all()?);
        ensure!(first.0 == second.0, "a second look-up gave another handle");
        ol!(client, olDestroyProgram(program))?;
        Ok([first.1, second.1].map(|seconds| seconds / count as f64))
    }

    fn programs(&self) -> Result<f64> {
        let (client, count) = (&self.client, PROGRAMS / self.divisor);
        let load_and_run = |_| {
            let program = client.load(&self.small_image)?;
            client.launch(self.queue, client.kernel(program, c"empty")?, [1; 3], [1; 3], &())?;
            client.sync(self.queue).map(|()| program)
        };
        let seconds = time_each(1, || {
            let live = (0..count).map(load_and_run).collect::<Result<Vec<_>>>()?;
            scattered(count).try_for_each(|index| ol!(client, olDestroyProgram(live[index])))
        })?;
        Ok(seconds / count as f64)
    }

    fn registrations(&self) -> Result<f64> {
        const SIZE: usize = 64;
        let (client, count) = (&self.client, REGISTRATIONS / self.divisor);
        let mut bytes = vec![0u8; count * SIZE];
        let (start, pattern) = (bytes.as_mut_ptr(), (&raw const self.divisor).cast());
        let range = |index: usize| start.wrapping_add(index * SIZE).cast();
        for index in 0..count {
            let _: *mut c_void =
                ol_output!(client, olMemRegister(client.device, range(index), SIZE, 0))?;
        }
        let seconds = time_each(1, || {
            scattered(count).try_for_each(|index| {
                ol!(client, olMemFill(self.queue, range(index), 1, pattern, SIZE))?;
                client.sync(self.queue)
            })
        })?;
        (0..count).try_for_each(|at| ol!(client, olMemUnregister(client.device, range(at))))?;
        ensure!(bytes.iter().all(|&byte| byte == self.divisor as u8), "a range was not filled");
        Ok(seconds / count as f64)
    }

    fn queues(&self) -> Result<f64> {
        let (client, count) = (&self.client, QUEUES / self.divisor);
        let queues = (0..count).map(|_| client.create_queue()).collect::<Result<Vec<_>>>()?;
        let seconds = time_each(5 * self.divisor, || {
            for &queue in &queues {
                let scratch = client.alloc(AllocType::DEVICE, 4096)?;
                self.launch(queue).and_then(|()| client.free(scratch))?;
            }
            queues.iter().try_for_each(|&queue| client.sync(queue))
        })?;
        queues.into_iter().try_for_each(|queue| ol!(client, olDestroyQueue(queue)))?;
        Ok(seconds / count as f64)
    }

    /// The time and the heap that a launch takes behind a blocked host function.
    fn backlog(&self) -> Result<(f64, f64)> {
        static IS_OPEN: AtomicBool = AtomicBool::new(false);
        extern "C" fn block(_: *mut c_void) {
            while !IS_OPEN.swap(false, Ordering::Acquire) {
                thread::sleep(Duration::from_micros(200));
            }
        }
        let heap = || {
            // SAFETY: it has no preconditions.
            let usage = unsafe { libc::mallinfo2() };
            (usage.uordblks + usage.hblkhd) as f64
        };

        let (client, count) = (&self.client, OPERATIONS / self.divisor);
        let queue = client.create_queue()?;
        let (start, heap_before) = (Instant::now(), heap());
        ol!(client, olLaunchHostFunction(queue, Some(block), std::ptr::null_mut()))?;
        (0..count).try_for_each(|_| self.launch(queue))?;
        let grown = heap() - heap_before;
        IS_OPEN.store(true, Ordering::Release);
        client.sync(queue)?;
        let seconds = start.elapsed().as_secs_f64();
        ol!(client, olDestroyQueue(queue))?;
        Ok((seconds / count as f64, grown / count as f64))
    }

    fn waiting(&self) -> Result<f64> {
        let processor_seconds = || {
            let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
            // SAFETY: the clock exists, and `time` can be written.
            unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
            time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
        };
        let (nanoseconds, used_before) = (1_000_000_000 / self.divisor as u64, processor_seconds());
        let seconds = time_each(1, || {
            self.client.launch(self.queue, self.take_time, [1; 3], [1; 3], &nanoseconds)?;
            self.client.sync(self.queue)
        })?;
        ensure!(seconds * 1e9 > 0.9 * nanoseconds as f64, "the kernel ended after {seconds} s");
        Ok(100.0 * (processor_seconds() - used_before) / seconds)
    }
}
