use std::alloc::Layout;

use offload_abi::AllocType;
use offload_plugin_sdk::error;
use offload_runtime::{self as runtime, Address};

use crate::error::call;
use crate::{Device, Queue, Result};

/// Memory that has not been initialised. Dropping it frees it behind the work enqueued so far.
pub(crate) struct Allocation(Option<Address>);

impl Allocation {
    pub fn new<T>(device: Device, kind: AllocType, len: usize) -> Result<Self> {
        Self::with::<T>(len, |size, alignment| {
            runtime::mem_alloc_aligned(device.handle(), kind, size, alignment)
        })
    }

    /// Device memory that the queue's earlier work may still be using.
    pub fn in_order<T>(queue: &Queue, len: usize) -> Result<Self> {
        if align_of::<T>() > runtime::ALIGNMENT {
            return Self::new::<T>(queue.device(), AllocType::DEVICE, len);
        }
        Self::with::<T>(len, |size, _| {
            runtime::mem_alloc_async(queue.handle(), AllocType::DEVICE, size)
        })
    }

    fn with<T>(
        len: usize,
        allocate: impl FnOnce(usize, usize) -> runtime::Result<Address>,
    ) -> Result<Self> {
        call(|| {
            let layout = Layout::array::<T>(len).map_err(|_| {
                error!(INVALID_SIZE, "{len} elements of {} bytes overflow", size_of::<T>())
            })?;
            // The runtime has no empty allocations.
            (layout.size() > 0)
                .then(|| allocate(layout.size(), layout.align()))
                .transpose()
                .map(Self)
        })
    }

    /// All use of it comes before the queue's later work.
    pub fn free_in_order(&mut self, queue: &Queue) {
        if let Some(address) = self.0.take() {
            let _ = call(|| runtime::mem_free_async(queue.handle(), address));
        }
    }

    /// Zero if it is empty.
    pub fn address(&self) -> Address {
        self.0.unwrap_or(0)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(address) = self.0 {
            let _ = call(|| runtime::mem_free(address));
        }
    }
}
