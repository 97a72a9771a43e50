//! Programs: loading, constructors and destructors, and how long their code lives.
//!
//! # Threading
//! A call holds the program that it uses until its work is enqueued. The last holder retires the
//! module, which is unloaded once that work has finished.

mod index;
mod names;
mod symbol;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use offload_plugin_sdk::{Address, Errc, MemoryKind, Module, Result, ensure, error};

pub use index::Index;
pub use symbol::{Symbol, check_kind};

use crate::base::callback::ensure_not_held;
use crate::base::lock::{Mutex, OUTER};
use crate::device::map::{AddressMap, Owner};
use crate::device::{Device, Kernel, Launch, Shape};
use crate::reclaim::{Era, Reclaimer};

pub struct Program {
    pub device: Arc<Device>,
    /// By number.
    pub symbols: boxcar::Vec<Symbol>,
    /// Apart from the symbols, so that threads can keep it without keeping kernels.
    pub index: Arc<Index>,
    /// Held while a symbol is added.
    adding: Mutex<(), OUTER>,
    /// Of kernels and of globals, listed for the first miss or iteration.
    names: [OnceLock<names::Names>; 2],
    destructor: Option<Arc<Kernel>>,
    /// Present until the program is dropped.
    code: Option<Code>,
    era: Era,
    reclaimer: Arc<Reclaimer>,
}

/// What has to outlive queued work.
struct Code {
    module: Box<dyn Module>,
    mapped_globals: Mutex<Vec<Address>>,
    map: Arc<AddressMap>,
}

struct RetiredCode(Arc<Device>, Option<Code>);

/// The image itself, or the member of a container that suits the device best.
pub fn select<'a>(device: &Device, image: &'a [u8]) -> Result<Cow<'a, [u8]>> {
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
    pub fn load(reclaimer: &Arc<Reclaimer>, device: &Arc<Device>, image: &[u8]) -> Result<Self> {
        device.ensure_real()?;
        let image = select(device, image)?;
        reclaimer.scheduler.outwait_gathering(device);
        let load = || device.call(|driver| driver.load(&image));
        let module =
            reclaimer.with_room(|other| other.handle == device.handle, image.len(), load)?;

        let destructor = device.watch(module.destructor())?;
        let program = Self {
            device: device.clone(),
            symbols: boxcar::Vec::new(),
            index: Arc::default(),
            adding: Mutex::default(),
            names: Default::default(),
            destructor: destructor.map(|code| Kernel::new("the program's destructors", code)),
            code: Some(Code { module, mapped_globals: Mutex::default(), map: device.map.clone() }),
            era: reclaimer.era(),
            reclaimer: reclaimer.clone(),
        };
        if let Some(code) = device.watch(program.code().module.constructor())? {
            program.run_alone(&Kernel::new("the program's constructors", code))?;
        }
        Ok(program)
    }

    /// Fails if [`Self::end`] would have to wait and may not.
    pub fn ensure_endable(&self) -> Result<()> {
        let waits_for = |other: &Device| other.handle == self.device.handle;
        let busy = &self.reclaimer.scheduler.busy;
        self.destructor
            .as_ref()
            .map_or(Ok(()), |_| ensure_not_held().and_then(|()| busy.ensure_waitable(waits_for)))
    }

    /// For a graph, which keeps a program beyond its end.
    pub fn ensure_not_destructed(&self) -> Result<()> {
        ensure!(
            self.destructor.is_none() || !self.index.is_closed(),
            INVALID_ARGUMENT,
            "the graph launches a kernel of a destroyed program, whose destructors have run"
        );
        Ok(())
    }

    /// Ends look-ups, and runs the destructors. A lost device's program can still be ended.
    pub fn end(&self) -> Result<()> {
        self.index.close();
        let Some(destructor) = &self.destructor else { return Ok(()) };
        self.reclaimer.scheduler.busy.wait_for(|other| other.handle == self.device.handle)?;
        let outcome = self.run_alone(destructor);
        outcome.or_else(|error| if error.code() == Errc::DEVICE_LOST { Ok(()) } else { Err(error) })
    }

    fn code(&self) -> &Code {
        self.code.as_ref().expect("the code is taken only on drop")
    }

    /// Runs a constructor or a destructor, and waits.
    fn run_alone(&self, kernel: &Arc<Kernel>) -> Result<()> {
        let one =
            Shape { groups: [1; 3], group_size: [1; 3], dynamic_shared: 0, cooperative: false };
        // SAFETY: such a kernel takes no arguments and runs as one work-item.
        let launch = unsafe { Launch::new(kernel, one, &[]) };
        self.reclaimer.scheduler.run_privately(&self.device, |queue| queue.launch(launch))
    }
}

impl Owner for Program {
    fn place(&self) -> (&Arc<Device>, MemoryKind) {
        (&self.device, MemoryKind::Device)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // Kernels go before their module.
        self.symbols.clear();
        self.destructor = None;
        self.reclaimer.retire(RetiredCode(self.device.clone(), self.code.take()), self.era, None);
    }
}

impl Drop for RetiredCode {
    fn drop(&mut self) {
        self.0.unload_later(Box::new(self.1.take()));
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        let starts = std::mem::take(&mut *self.mapped_globals.lock());
        starts.into_iter().for_each(|start| self.map.remove(start));
    }
}
