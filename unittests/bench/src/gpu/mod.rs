//! An NVIDIA GPU: this library, LLVM's and the bare driver.

mod backend;
pub mod bursts;
mod driver;
mod measure;

use std::fs;
use std::path::Path;

use anyhow::Result;
use offload_abi::{AllocType, PlatformBackend};

use backend::{Backend, Rectangle};
pub use driver::Driver;
use measure::{Bench, Operation};

use crate::Options;
use crate::client::Client;
use crate::table::{Contender, Peer, Row, Table};

pub const KERNELS: &str = include_str!("kernels.ptx");
const CUBIN: &str = "kernels.cubin";
const LARGE: usize = 256 << 20;
const WORD_FILL: &str = "fill 256 MiB, 4-byte pattern";

pub const TABLE: Table = Table {
    name: "gpu",
    title: "NVIDIA GPU",
    contenders: &["offload", "LLVM", "driver"],
    rows: || rows().into_iter().map(|(row, _)| row).collect(),
    prepare,
    start,
    mean: None,
};

fn rows() -> Vec<(Row, Operation)> {
    use Operation::*;
    let llvm = Peer::Named("LLVM");
    let driver = Peer::Named("driver");
    let word_fill = Peer::InRow("driver", WORD_FILL);
    let square = Rectangle { pitch: 16 << 10, width: 8 << 10, height: 8 << 10 };
    let column = Rectangle { pitch: 256, width: 4, height: 100_000 };
    let fixed = [
        ("repeated symbol look-up", llvm, LookUp),
        ("the same, 8 threads × 100,000", llvm, LookUpOnThreads),
        ("olGetMemInfo, interior pointer", llvm, MemInfo),
        ("enqueue an empty kernel", driver, Enqueue),
        ("enqueue a kernel with eight arguments", driver, EnqueueWithArguments),
        ("enqueue from 8 threads on their own queues", driver, EnqueueOnThreads),
        ("launch and sync", driver, LaunchAndSync),
        ("8-byte upload and sync", driver, Upload { size: 8, pinned: false }),
        ("launch, 8-byte pageable download, sync", driver, LaunchAndDownload),
        ("create, sync, destroy an event on an idle queue", llvm, Event),
        ("create and destroy a queue", llvm, Queue),
        ("enqueue and run a host function", llvm, HostFunction),
        ("allocate and free 4 KiB", llvm, Alloc(AllocType::DEVICE, 4 << 10)),
        ("allocate and free 64 MiB", llvm, Alloc(AllocType::DEVICE, 64 << 20)),
        ("allocate and free 1 MiB pinned", llvm, Alloc(AllocType::HOST, 1 << 20)),
        ("load a small cubin, find a kernel, unload", driver, Load),
        (WORD_FILL, driver, Fill { pattern: 4, offset: 0 }),
        ("fill 256 MiB, 16-byte pattern", word_fill, Fill { pattern: 16, offset: 0 }),
        ("fill 256 MiB, 17-byte pattern, unaligned", word_fill, Fill { pattern: 17, offset: 1 }),
        ("2D fill, 8 KiB × 8,192 rows", driver, Fill2D(square)),
        ("2D fill, 4 bytes × 100,000 rows", driver, Fill2D(column)),
        ("2D copy, 8 KiB × 8,192 rows", driver, Copy2D(square)),
        ("2D copy, 4 bytes × 100,000 rows", driver, Copy2D(column)),
        ("upload 256 MiB, pinned", driver, Upload { size: LARGE, pinned: true }),
    ];
    let mut rows = Vec::from(fixed.map(|(label, peer, what)| (Row::timed(label, peer), what)));
    for verb in ["upload", "download"] {
        for size in (12..=LARGE.ilog2()).step_by(2).map(|bits| 1usize << bits) {
            let (count, unit) =
                if size < 1 << 20 { (size >> 10, "KiB") } else { (size >> 20, "MiB") };
            let what =
                if verb == "upload" { Upload { size, pinned: false } } else { Download(size) };
            rows.push((Row::timed(format!("{verb} {count} {unit}, pageable"), llvm), what));
        }
    }
    rows
}

fn prepare(options: &Options, folder: &Path) -> Result<String> {
    let client = Client::open(&options.library_of("offload")?, PlatformBackend::CUDA)?;
    fs::write(folder.join(CUBIN), Driver::open()?.assemble(KERNELS)?)?;
    client.describe()
}

fn start(options: &Options, folder: &Path, contender: &str) -> Result<Contender> {
    fn serve(backend: impl Backend + 'static, cubin: Vec<u8>) -> Result<Contender> {
        let (mut bench, rows) = (Bench::new(backend, cubin, LARGE)?, rows());
        Ok(Box::new(move |row| bench.measure(row, rows[row].1)))
    }
    let cubin = fs::read(folder.join(CUBIN))?;
    match contender {
        "driver" => serve(Driver::open()?, cubin),
        _ => serve(Client::open(&options.library_of(contender)?, PlatformBackend::CUDA)?, cubin),
    }
}
