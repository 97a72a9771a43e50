//! Kernels of the kinds in Rodinia, llm.c and CUB on the CPU device, beside OpenMP loops.

mod cases;

use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, ensure};
use libloading::Library;
use offload_abi::AllocType;

use super::build::{self, NATIVE, Programs, Source, source};
use super::{Run, open, open_in_worker, time_round};
use crate::Options;
use crate::client::{Address, Client};
use crate::table::{Contender, Peer, Row, Table};
use cases::{CASES, Case, Parameter};

pub const KERNELS: Source = source!("apps.cpp");
const LOOPS: Source = source!("loops.c");
pub const COUNT: usize = CASES.len();

pub const TABLE: Table = Table {
    name: "cpu-apps",
    title: "CPU device, clang, kernels of applications",
    contenders: &["offload", "loops"],
    rows: || CASES.iter().map(|case| Row::timed(case.label, Peer::Named("loops"))).collect(),
    prepare: |options, folder| {
        build::images(options, folder, &[KERNELS], "clang-22", NATIVE)?;
        build::loops(folder, LOOPS, "clang-22", NATIVE)?;
        open(options)?.describe()
    },
    start,
    mean: Some(Peer::Named("loops")),
};

/// Sets a case up. `None` if the contender cannot run it.
type Prepare = Box<dyn Fn(&Arguments) -> Result<Option<Run>>>;

fn start(options: &Options, folder: &Path, contender: &str) -> Result<Contender> {
    let client = open_in_worker(options)?;
    let reference = loops(&folder.join("reference.so"))?;
    let prepare = match contender {
        "offload" => offload(client.clone(), folder)?,
        _ => loops(&folder.join("loops.so"))?,
    };
    let mut current: Option<(usize, Arguments)> = None;
    Ok(Box::new(move |row| {
        let kept = current.take().filter(|(other, _)| *other == row);
        let is_checked = kept.is_some();
        let arguments = match kept {
            Some((_, arguments)) => arguments,
            None => Arguments::new(&client, &CASES[row])?,
        };
        let Some(mut run) = prepare(&arguments)? else { return Ok(None) };
        if !is_checked {
            let expected = Arguments::new(&client, &CASES[row])?;
            reference(&expected)?.expect("every case has a loop")()?;
            run()?;
            arguments.compare(&expected)?;
        }
        current = Some((row, arguments));
        time_round(run).map(Some)
    }))
}

/// A case's parameters, with an array of its own for each that is one.
struct Arguments {
    client: Rc<Client>,
    case: &'static Case,
    /// An address, or the bits of a scalar.
    values: Vec<Address>,
}

/// SplitMix64, so that every process has the same inputs.
fn random(parameter: usize, index: usize) -> u32 {
    let mut x = (((parameter as u64) << 32) + index as u64 + 1).wrapping_mul(0x9e3779b97f4a7c15);
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58476d1ce4e5b9);
    ((x ^ (x >> 27)).wrapping_mul(0x94d049bb133111eb) >> 32) as u32
}

impl Arguments {
    fn new(client: &Rc<Client>, case: &'static Case) -> Result<Self> {
        let mut arguments = Self { client: client.clone(), case, values: Vec::new() };
        for (position, parameter) in case.parameters.iter().enumerate() {
            let array = |length: u32, element: &dyn Fn(u32, u32) -> u32| -> Result<Address> {
                let address = client.alloc(AllocType::MANAGED, 4 * length as usize)?;
                for i in 0..length as usize {
                    let value = element(i as u32, random(position, i));
                    // SAFETY: it is inside the new allocation.
                    unsafe { (address as *mut u32).add(i).write(value) };
                }
                Ok(address)
            };
            arguments.values.push(match *parameter {
                Parameter::Floats(length, element) => array(length, &|_, r| element(r).to_bits())?,
                Parameter::Ints(length, element) => array(length, &element)?,
                Parameter::Float(value) => value.to_bits() as Address,
                Parameter::Int(value) => value as Address,
            });
        }
        Ok(arguments)
    }

    fn each(&self) -> impl Iterator<Item = (&Parameter, Address)> {
        self.case.parameters.iter().zip(self.values.iter().copied())
    }

    fn compare(&self, expected: &Self) -> Result<()> {
        fn slices<'a, T>(addresses: [Address; 2], length: u32) -> [&'a [T]; 2] {
            // SAFETY: both arrays have this length, and no work is running.
            addresses.map(|it| unsafe { std::slice::from_raw_parts(it as _, length as usize) })
        }
        for (position, (parameter, address)) in self.each().enumerate() {
            let addresses = [address, expected.values[position]];
            let is_right = match *parameter {
                Parameter::Floats(length, _) => {
                    let [actual, expected] = slices::<f32>(addresses, length);
                    // A sum that cancels keeps the rounding errors of its terms.
                    let total: f64 = expected.iter().map(|it| f64::from(it.abs())).sum();
                    let typical = (total / f64::from(length)) as f32;
                    let is_near =
                        |(a, e): (&f32, &f32)| (a - e).abs() <= 1e-4 * (e.abs() + typical);
                    actual.iter().zip(expected).all(is_near)
                }
                Parameter::Ints(length, _) => {
                    let [actual, expected] = slices::<u32>(addresses, length);
                    actual == expected
                }
                Parameter::Float(_) | Parameter::Int(_) => true,
            };
            ensure!(is_right, "the result in parameter {position} is wrong");
        }
        Ok(())
    }
}

impl Drop for Arguments {
    fn drop(&mut self) {
        for (_, address) in self.each().filter(|(parameter, _)| parameter.is_array()) {
            let _ = self.client.free(address);
        }
    }
}

fn offload(client: Rc<Client>, folder: &Path) -> Result<Prepare> {
    let (programs, queue) = (Programs::load(&client, folder)?, client.create_queue()?);
    Ok(Box::new(move |arguments| {
        let (client, case) = (client.clone(), arguments.case);
        let Some(kernel) = programs.kernel(&client, case.name) else { return Ok(None) };
        let mut bytes = Vec::new();
        for (parameter, value) in arguments.each() {
            let size = if parameter.is_array() { 8 } else { 4 };
            bytes.resize(bytes.len().next_multiple_of(size), 0);
            bytes.extend(&value.to_le_bytes()[..size]);
        }
        Ok(Some(Box::new(move || {
            let ([x, y], [width, height]) = (case.groups, case.group_size);
            client.launch(queue, kernel, [x, y, 1], [width, height, 1], &bytes[..])?;
            client.sync(queue)
        })))
    }))
}

/// On x86-64, integers and pointers fill one sequence of registers and stack slots, and floats
/// another. A function ignores those that it does not declare, so this type calls every loop.
#[rustfmt::skip]
type Loop = extern "C" fn(
    usize, usize, usize, usize, usize, usize, usize, usize, usize,
    f32, f32, f32, f32, f32, f32, f32,
);

fn loops(path: &Path) -> Result<Prepare> {
    // SAFETY: it is loops.c.
    let library = unsafe { Library::new(path) }?;
    Ok(Box::new(move |arguments| {
        // SAFETY: see `Loop`. The library outlives the runs.
        let function: Loop = *unsafe { library.get(arguments.case.name) }?;
        let (mut words, mut floats) = (Vec::new(), Vec::new());
        for (parameter, value) in arguments.each() {
            match *parameter {
                Parameter::Float(value) => floats.push(value),
                _ => words.push(value),
            }
        }
        ensure!(words.len() <= 9 && floats.len() <= 7, "a loop has too many parameters");
        words.resize(9, 0);
        floats.resize(7, 0.0);
        Ok(Some(Box::new(move || {
            let (w, f) = (&words, &floats);
            #[rustfmt::skip]
            function(
                w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8],
                f[0], f[1], f[2], f[3], f[4], f[5], f[6],
            );
            Ok(())
        })))
    }))
}
