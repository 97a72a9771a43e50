//! A few words of pinned memory for the plugin's own use.

use std::sync::Arc;

use offload_plugin_sdk::Address;

use crate::context::Context;
use crate::status::Failure;
use crate::sys::{self, cuda, cuda_output};

/// Dropping it waits for all work on the device.
pub struct Pinned {
    pub address: Address,
    context: Arc<Context>,
}

impl Pinned {
    pub fn allocate(context: &Arc<Context>, size: usize) -> Result<Self, Failure> {
        let _current = context.enter()?;
        // SAFETY: the context is current.
        let address = unsafe { cuda_output!(cuMemHostAlloc(size, sys::PINNED_FOR_ALL_DEVICES)) }?;
        Ok(Self { address, context: context.clone() })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the driver waits for whatever still uses it.
        self.context.release(|| unsafe { cuda!(cuMemFreeHost(self.address)) });
    }
}
