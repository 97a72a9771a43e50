//! Waiting for all streams of a device, those of other libraries too.
//!
//! `cuCtxSynchronize` and `cuCtxRecordEvent` spoil other libraries' captures, in every mode. Freeing
//! memory does not, but keeps all threads from submitting work meanwhile, which is a deadlock if a
//! stream waits for such work. Unloading a module does neither. Loading one is like freeing, though,
//! so a few are kept in stock.
//!
//! # Threading
//! The stock's lock is never held across a call of the driver.

use std::sync::{Arc, OnceLock};

use offload_plugin_sdk::Result;
use parking_lot::Mutex;

use crate::context::Context;
use crate::helper::NOTE_IMAGE;
use crate::module::CudaModule;
use crate::pinned::Pinned;

const FIRST_STOCK: usize = 3;
const FULL_STOCK: usize = 8;

pub struct Fences {
    /// `None` if the driver cannot compile them.
    stock: Option<Mutex<Vec<CudaModule>>>,
    /// Keeps a page of small pinned blocks mapped, which makes allocating another one cheap.
    neighbour: OnceLock<Pinned>,
    context: Arc<Context>,
}

impl Fences {
    pub fn new(context: &Arc<Context>, can_compile: bool) -> Result<Self> {
        let stock = can_compile.then(Mutex::default);
        let fences = Self { stock, neighbour: OnceLock::new(), context: context.clone() };
        fences.stock_up_to(FIRST_STOCK).map(|()| fences)
    }

    /// Frees a few bytes.
    pub fn force(&self) -> Result<()> {
        if self.neighbour.get().is_none() {
            let neighbour = Pinned::allocate(&self.context, 1)?;
            self.neighbour.get_or_init(|| neighbour);
        }
        Ok(Pinned::allocate(&self.context, 1)?.free()?)
    }

    /// Unloads a module. False if none is left.
    pub fn await_quiet(&self) -> Result<bool> {
        let Some(stock) = &self.stock else { return self.force().map(|()| true) };
        let module = stock.lock().pop();
        module.map_or(Ok(false), |module| module.unload().map(|()| true))
    }

    pub fn restock(&self) -> Result<()> {
        self.stock_up_to(FULL_STOCK)
    }

    fn stock_up_to(&self, count: usize) -> Result<()> {
        let Some(stock) = &self.stock else { return Ok(()) };
        let present = stock.lock().len();
        (present..count).try_for_each(|_| {
            CudaModule::load(&self.context, NOTE_IMAGE).map(|module| stock.lock().push(module))
        })
    }
}
