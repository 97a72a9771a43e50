//! The CPU device beside OpenMP loops and PoCL, for each compiler and two instruction sets.
//!
//! All contenders work on arrays that this library allocates. Their results are checked against
//! the loops built without OpenMP and without vectors.

pub mod apps;
pub mod build;
mod cases;
pub mod cores;
mod opencl;

use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use offload_abi::{AllocType, PlatformBackend};

use crate::Options;
use crate::client::{Address, Client, ol};
use crate::table::{Contender, Row, Table, time_each};
use build::{AVX2, Instructions, NATIVE, Programs, Source, source};
use cases::{CASES, Case, LENGTH, Work};
use opencl::Pocl;

const KERNELS: Source = source!("kernels.c");
const EXTRAS: Source = source!("extras.cpp");
const LOOPS: Source = source!("loops.c");
const SECONDS_PER_ROUND: f64 = 0.03;

macro_rules! table {
    ($name:literal, $title:literal, $compiler:literal, $instructions:ident, $($peer:literal),*) => {
        Table {
            name: $name,
            title: $title,
            contenders: &["offload", $($peer),*],
            rows: || CASES.iter().map(|case| Row::timed(case.label, case.peer)).collect(),
            prepare: |options, folder| prepare(options, folder, $compiler, $instructions),
            start,
            mean: None,
        }
    };
}

pub const CLANG: Table = table!("cpu", "CPU device, clang", "clang-22", NATIVE, "loops", "PoCL");
pub const GCC: Table = table!("cpu-gcc", "CPU device, gcc", "gcc", NATIVE, "loops", "PoCL");
pub const CLANG_AVX2: Table =
    table!("cpu-avx2", "CPU device, clang, AVX2 only", "clang-22", AVX2, "loops");
pub const GCC_AVX2: Table =
    table!("cpu-gcc-avx2", "CPU device, gcc, AVX2 only", "gcc", AVX2, "loops");

/// Does a case's work once, and waits for it.
type Run = Box<dyn FnMut() -> Result<()>>;

/// Sets a case up. `None` if the contender cannot run it.
type Prepare = Box<dyn Fn(&'static Case, Arguments) -> Result<Option<Run>>>;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Arguments {
    arrays: [Address; 3],
    size: u32,
}

fn open(options: &Options) -> Result<Client> {
    Client::open(&options.library_of("offload")?, PlatformBackend::CPU)
}

fn prepare(
    options: &Options,
    folder: &Path,
    compiler: &str,
    instructions: Instructions,
) -> Result<String> {
    build::images(options, folder, &[KERNELS, EXTRAS], compiler, instructions)?;
    build::loops(folder, LOOPS, compiler, instructions)?;
    open(options)?.describe()
}

/// Call it before a thread exists. By default libomp would spin through others' turns.
fn open_in_worker(options: &Options) -> Result<Rc<Client>> {
    // SAFETY: no other thread exists yet.
    unsafe { std::env::set_var("KMP_BLOCKTIME", "1") };
    open(options).map(Rc::new)
}

fn time_round(mut run: Run) -> Result<f64> {
    run()?;
    let count = (SECONDS_PER_ROUND / time_each(1, &mut run)?).ceil();
    time_each(count as usize, run)
}

fn start(options: &Options, folder: &Path, contender: &str) -> Result<Contender> {
    let client = open_in_worker(options)?;
    let allocate = || client.alloc(AllocType::MANAGED, 4 * LENGTH);
    let (arrays, expected) = ([allocate()?, allocate()?, allocate()?], allocate()?);
    // SAFETY: each array has this length, and no work is running while a slice is in use.
    let floats = |array| unsafe { std::slice::from_raw_parts_mut(array as *mut f32, LENGTH) };
    for (array, period) in [(arrays[1], 101), (arrays[2], 97)] {
        (0..).zip(floats(array)).for_each(|(i, it)| *it = (i * 7 % period) as f32 / period as f32);
    }
    let reference = loops(&folder.join("reference.so"))?;
    let prepare: Prepare = match contender {
        "offload" => offload(client.clone(), folder)?,
        "loops" => loops(&folder.join("loops.so"))?,
        _ => {
            let pocl = Pocl::open(KERNELS.text, arrays)?;
            Box::new(move |case, arguments| pocl.prepare(case, arguments))
        }
    };
    let mut checked_row = None;
    Ok(Box::new(move |row| {
        let (case, _keeps_arrays) = (&CASES[row], &client);
        let Some(mut run) = prepare(case, Arguments { arrays, size: case.size })? else {
            return Ok(None);
        };
        if checked_row.replace(row) != Some(row) {
            [arrays[0], expected].into_iter().for_each(|array| floats(array).fill(0.0));
            let arguments = Arguments { arrays: [expected, arrays[1], arrays[2]], size: case.size };
            reference(case, arguments)?.context("no such loop")?()?;
            run()?;
            let mut pairs = floats(arrays[0]).iter().zip(floats(expected));
            let is_right =
                pairs.all(|(actual, expected)| (actual - *expected).abs() <= 1e-4 * *expected);
            ensure!(is_right, "the result is wrong");
        }
        time_round(run).map(Some)
    }))
}

fn offload(client: Rc<Client>, folder: &Path) -> Result<Prepare> {
    let (programs, queue) = (Programs::load(&client, folder)?, client.create_queue()?);
    Ok(Box::new(move |case, arguments| {
        let (client, [out, a, _], bytes) =
            (client.clone(), arguments.arrays, 4 * case.size as usize);
        let kernel = match case.work {
            Work::Launch { .. } => programs.kernel(&client, case.name),
            _ => Some(Default::default()),
        };
        let Some(kernel) = kernel else { return Ok(None) };
        Ok(Some(Box::new(move || {
            let (device, pattern) = (client.device, 1.5f32);
            match case.work {
                Work::Launch { groups, group_size } => {
                    client.launch(queue, kernel, groups, group_size, &arguments)
                }
                Work::Copy => ol!(client, olMemcpy(queue, out as _, device, a as _, device, bytes)),
                Work::Fill => {
                    ol!(client, olMemFill(queue, out as _, 4, (&raw const pattern).cast(), bytes))
                }
            }?;
            client.sync(queue)
        })))
    }))
}

fn loops(path: &Path) -> Result<Prepare> {
    // SAFETY: it is loops.c.
    let library = unsafe { libloading::Library::new(path) }?;
    Ok(Box::new(move |case, Arguments { arrays: [out, a, b], size }| {
        // SAFETY: every loop has this signature, and the library outlives the runs.
        let function: extern "C" fn(Address, Address, Address, usize) =
            *unsafe { library.get(case.name) }?;
        Ok(Some(Box::new(move || {
            function(out, a, b, size as usize);
            Ok(())
        })))
    }))
}
