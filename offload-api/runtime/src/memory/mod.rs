//! Memory as users name it: allocations, registered ranges, and pageable memory that awaits a copy.
//!
//! # Threading
//! There is no lock over all of memory. Each submodule that shares state gives its own rules.

mod allocation;
mod arriving;
mod place;
mod ranges;
mod reach;
mod register;

use std::sync::Arc;

pub use allocation::Freed;
pub use place::{Access, Owned};
pub use register::Pin;

use crate::device::Devices;
use crate::reclaim::Reclaimer;

pub struct Memory {
    pub registry: register::Registry,
    pub arrivals: arriving::Arrivals,
    pub devices: Arc<Devices>,
    reclaimer: Arc<Reclaimer>,
}

impl Memory {
    pub fn new(reclaimer: Arc<Reclaimer>) -> Self {
        let devices = reclaimer.devices.clone();
        let registry = register::Registry::new(devices.clone());
        Self { registry, arrivals: Default::default(), devices, reclaimer }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.devices.map.allocations().for_each(|it| drop(self.free(it.range.start)));
    }
}
