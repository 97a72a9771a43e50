//! Programs: loading, constructors and destructors, and how long their code lives.
//!
//! # Threading
//! A call holds the program that it uses until its work is enqueued. The last holder retires the
//! module, which is unloaded once that work has finished.

mod index;
mod launch;
mod names;
mod symbol;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use offload_abi::{DeviceHandle, ProgramHandle};
use offload_plugin_sdk::{self as sdk, Address, Errc, KernelInfo, Module, Result, error};
use parking_lot::Mutex;

pub use launch::{
    calculate_optimal_occupancy, get_kernel_max_cooperative_group_count, launch_kernel,
    launch_kernel_with_args,
};
pub use symbol::{get_symbol, get_symbol_info, iterate_symbols};

use crate::device::{self, Device};
use crate::handle::{Kind, Table};
use crate::queue::busy;
use crate::{memory, reclaim};

static PROGRAMS: Table<Program> = Table::new(Kind::Program);

pub struct Program {
    pub device: Arc<Device>,
    /// By number.
    symbols: boxcar::Vec<symbol::Symbol>,
    /// Apart from the symbols, so that threads can keep it without keeping kernels.
    index: Arc<index::Index>,
    /// Held while a symbol is added.
    adding: Mutex<()>,
    /// Of kernels and of globals, listed for the first miss or iteration.
    names: [OnceLock<names::Names>; 2],
    destructor: Option<Arc<Kernel>>,
    /// Present until the program is dropped.
    code: Option<Code>,
}

/// What has to outlive queued work.
struct Code {
    module: Box<dyn Module>,
    mapped_globals: Mutex<Vec<Address>>,
}

struct RetiredCode(Arc<Device>, Option<Code>);

pub struct Kernel {
    pub name: Arc<str>,
    code: Box<dyn sdk::Kernel>,
    info: KernelInfo,
}

impl Kernel {
    fn new(name: &str, code: Box<dyn sdk::Kernel>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), info: code.info().clone(), code })
    }

    #[inline]
    pub fn code(&self) -> &dyn sdk::Kernel {
        self.code.as_ref()
    }

    #[inline]
    pub fn info(&self) -> &KernelInfo {
        &self.info
    }
}

pub fn start() {
    PROGRAMS.open();
}

pub fn stop() {
    let programs = PROGRAMS.close();
    programs.iter().for_each(|program| program.index.close());
    for program in programs {
        if let Err(error) = program.run_destructor()
            && error.code() != Errc::DEVICE_LOST
        {
            // No call is left that could return it.
            eprintln!("offload: {error}");
        }
    }
}

pub fn create_program(device: DeviceHandle, image: &[u8]) -> Result<ProgramHandle> {
    let device = device::get(device)?;
    device.ensure_not_host()?;
    let image = select(&device, image)?;
    device.ensure_driver_may_wait()?;
    reclaim::tidy();
    let load = || device.call(|driver| driver.load(&image));
    let module = load().or_else(|error| match error.code() {
        Errc::OUT_OF_RESOURCES if reclaim::drain().is_ok() => {
            device.release_unused();
            load()
        }
        _ => Err(error),
    })?;

    let destructor = device.watch(module.destructor())?;
    let program = Arc::new(Program {
        device,
        symbols: boxcar::Vec::new(),
        index: Arc::default(),
        adding: Mutex::default(),
        names: Default::default(),
        destructor: destructor.map(|code| Kernel::new("the program's destructors", code)),
        code: Some(Code { module, mapped_globals: Mutex::default() }),
    });
    if let Some(code) = program.device.watch(program.code().module.constructor())? {
        launch::run_alone(&program, &Kernel::new("the program's constructors", code))?;
    }
    PROGRAMS.insert(program).map(ProgramHandle)
}

pub fn destroy_program(handle: ProgramHandle) -> Result<()> {
    let program = PROGRAMS.get(handle.0)?;
    if program.destructor.is_some() {
        busy::ensure_waitable(|device| device.handle == program.device.handle)?;
    }
    drop(program);
    let program = PROGRAMS.remove(handle.0)?;
    program.index.close();
    let outcome = program.run_destructor();
    drop(program);
    reclaim::tidy();
    // The handles of a lost device can still be released.
    outcome.or_else(|error| if error.code() == Errc::DEVICE_LOST { Ok(()) } else { Err(error) })
}

pub fn is_valid_binary(device: DeviceHandle, image: &[u8]) -> Result<bool> {
    Ok(select(&*device::get(device)?, image).is_ok())
}

/// The image itself, or the member of a container that suits the device best.
fn select<'a>(device: &Device, image: &'a [u8]) -> Result<Cow<'a, [u8]>> {
    let Some(mut members) = offload_container::members(image)? else {
        return device.adapter.check_image(image).map(|_| image.into());
    };
    let verdicts: Vec<_> =
        members.iter().map(|member| device.adapter.check_image(&member.bytes)).collect();
    offload_container::check_one_program(&members, &verdicts)?;
    let ranked =
        verdicts.iter().enumerate().filter_map(|(at, rank)| Some((rank.clone().ok()?, at)));
    if let Some((_, best)) = ranked.rev().max_by_key(|&(rank, _)| rank) {
        return Ok(members.swap_remove(best).bytes);
    }
    let held = members.iter().zip(verdicts).filter_map(|(member, verdict)| {
        Some(format!("; {} {}: {}", member.triple, member.arch, verdict.err()?))
    });
    Err(error!(
        INVALID_BINARY,
        "{device} needs the target {}, which none of the container's {} members suits{}",
        device.info.target,
        members.len(),
        held.collect::<String>()
    ))
}

impl Program {
    fn code(&self) -> &Code {
        self.code.as_ref().expect("the code is taken only on drop")
    }

    fn run_destructor(&self) -> Result<()> {
        let Some(destructor) = &self.destructor else { return Ok(()) };
        busy::wait_for(|device| device.handle == self.device.handle)?;
        launch::run_alone(self, destructor)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // Kernels go before their module.
        self.symbols.clear();
        self.destructor = None;
        reclaim::retire(RetiredCode(self.device.clone(), self.code.take()));
    }
}

impl Drop for RetiredCode {
    fn drop(&mut self) {
        self.0.unload_later(Box::new(self.1.take()));
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        memory::remove_globals(self.mapped_globals.get_mut());
    }
}
