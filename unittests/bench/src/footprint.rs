//! What a process pays to start the library, list the devices and shut down.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use offload_abi::PlatformBackend;

use crate::Options;
use crate::client::{Client, ol};
use crate::table::{Contender, Peer, Row, Table, Unit, time_each};

const FLAG: &str = "--probe";
/// What any C or C++ program loads.
const RUNTIMES: [&str; 5] = ["ld-linux", "libc.", "libm.", "libgcc_s.", "libstdc++."];

pub const TABLE: Table = Table {
    name: "footprint",
    title: "Footprint",
    contenders: &["offload", "LLVM"],
    rows: || {
        let llvm = Some(Peer::Named("LLVM"));
        let bytes = |label: &str, peer| Row { label: label.into(), unit: Unit::Bytes, peer };
        vec![
            Row::timed("a process that starts, lists devices and shuts down", llvm),
            bytes("its peak resident memory", llvm),
            bytes("its libraries beyond the C and C++ runtimes", None),
        ]
    },
    prepare: |options, _| {
        let library = options.library_of("offload")?;
        let has_gpu = Client::open(&library, PlatformBackend::CUDA).is_ok();
        ensure!(!has_gpu, "a GPU's driver would outweigh both libraries");
        Client::open(&library, PlatformBackend::CPU)?.describe()
    },
    start,
    mean: None,
};

fn start(options: &Options, _: &Path, contender: &str) -> Result<Contender> {
    let mut probe = Command::new(env::current_exe()?);
    probe.arg(FLAG).arg(options.library_of(contender)?);
    let mut run = move || -> Result<[f64; 3]> {
        let mut report = Vec::new();
        let seconds = time_each(1, || {
            let output = probe.output()?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            report = output.stdout;
            Ok(())
        })?;
        let [resident, libraries]: [f64; 2] = serde_json::from_slice(&report)?;
        Ok([seconds, resident, libraries])
    };
    run()?;
    Ok(Box::new(move |row| Ok(Some(run()?[row]))))
}

pub fn probe_if_asked() -> Option<Result<()>> {
    let mut arguments = env::args_os().skip(1);
    (arguments.next()? == FLAG).then(|| probe(arguments.next().context("no library")?.as_ref()))
}

fn probe(library: &Path) -> Result<()> {
    let client = Client::open(library, PlatformBackend::HOST)?;
    let maps = fs::read_to_string("/proc/self/maps")?;
    ol!(client, olShutDown())?;

    let files: BTreeSet<&str> =
        maps.lines().filter_map(|line| line.find('/').map(|at| &line[at..])).collect();
    let is_extra =
        |file: &&str| file.contains(".so") && !RUNTIMES.iter().any(|name| file.contains(name));
    let sizes = files.into_iter().filter(is_extra).map(|file| Ok(fs::metadata(file)?.len()));
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    let peak: u64 = peak.trim().trim_end_matches(" kB").parse()?;
    println!("[{}, {}]", peak * 1024, sizes.sum::<Result<u64>>()?);
    Ok(())
}
