//! USM and buffers.

mod buffer;
mod storage;
pub mod transfer;
pub mod usm;

pub use buffer::Buffer;
pub use storage::{Access, Claims, Storage, Use, View, WeakView};

use crate::device::Device;
use crate::error::Result;
use crate::ol::{self, AllocType, Errc};

/// A lack of room needs no text: `malloc_device` gives null, and a buffer throws.
fn explain_allocation(error: ol::Error, kind: AllocType) -> crate::error::Error {
    match error.code {
        Errc::OUT_OF_RESOURCES if kind == AllocType::HOST => error!(ERROR_OUT_OF_HOST_MEMORY),
        Errc::OUT_OF_RESOURCES => error!(ERROR_OUT_OF_DEVICE_MEMORY),
        Errc::INVALID_SIZE => error!(ERROR_INVALID_USM_SIZE),
        _ => error.into(),
    }
}

fn allocate(device: &Device, kind: AllocType, size: usize) -> Result<ol::Allocation> {
    device.ol.allocate(kind, size).map_err(|error| explain_allocation(error, kind))
}
