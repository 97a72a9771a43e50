//! The part of a mapping that never changes. Copies hold it, so it may outlive its table's entry.

use std::fmt;
use std::ops::Range;

use crate::Address;
use crate::abi::{Fields, Item};
use crate::device::Device;
use crate::error::{Error, Result, ensure};
use crate::ol::{self, AllocType, Allocation};
use crate::settings::{Pinning, settings};

/// What allocations are aligned to.
const ALIGNMENT: usize = 256;

pub enum Storage {
    /// Constructs made it, and it goes when they are done with it.
    Counted(Allocation),
    /// It is a variable or function of this library.
    Declared(usize),
    /// The program gave it, with `omp_target_associate_ptr`. It is this device's memory.
    Associated(ol::Device),
}

pub struct Buffer {
    pub host: Range<Address>,
    pub device: Address,
    pub storage: Storage,
    /// The compiler's text, which may be gone with its library by now.
    text: String,
    pinned_for: Option<ol::Device>,
}

impl Buffer {
    pub fn new(host: Range<Address>, device: Address, storage: Storage, text: String) -> Self {
        Self { host, device, storage, text, pinned_for: None }
    }

    pub fn allocate(device: &Device, item: &Item, base: Address) -> Result<Self> {
        ensure!(item.start != 0, "{item} cannot be mapped, as its pointer is null");
        let refuse = |error: ol::Error| Error::from(error).within(format!("cannot map {item}"));
        // The least that leaves both the start and the base as aligned as they are on the host.
        let padding = item.start % (1 << (base | ALIGNMENT).trailing_zeros());
        let allocation =
            device.handle.allocate(AllocType::DEVICE, padding + item.size).map_err(refuse)?;
        let (host, address) = (item.start..item.start + item.size, allocation.address() + padding);
        let text = item.name.get().unwrap_or_default().into();
        let mut buffer = Self::new(host, address, Storage::Counted(allocation), text);
        if settings().pinning != Pinning::Never {
            match device.handle.pin(item.start, item.size) {
                Ok(_) => buffer.pinned_for = Some(device.handle),
                Err(error) if settings().pinning == Pinning::Mandatory => {
                    return Err(refuse(error));
                }
                Err(_) => {}
            }
        }
        Ok(buffer)
    }

    #[inline]
    pub fn translate(&self, host: Address) -> Address {
        self.device.wrapping_add(host.wrapping_sub(self.host.start))
    }

    #[inline]
    pub fn contains(&self, start: Address, size: usize) -> bool {
        self.host.contains(&start) && size <= self.host.end - start
    }

    #[inline]
    pub fn is_counted(&self) -> bool {
        matches!(self.storage, Storage::Counted(_))
    }

    /// Where its device memory starts, padding included.
    pub fn allocation(&self) -> Address {
        match &self.storage {
            Storage::Counted(allocation) => allocation.address(),
            _ => self.device,
        }
    }

    pub fn declaration(&self) -> Fields<'_> {
        Fields::of(&self.text)
    }

    pub fn name(&self) -> Option<&str> {
        self.declaration().item()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(device) = self.pinned_for {
            // It fails only if the program has unlocked the memory itself.
            let _ = device.unpin(self.host.start);
        }
    }
}

impl fmt::Display for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (size, start) = (self.host.len(), self.host.start);
        match self.name() {
            Some(name) => write!(f, "'{name}' ({size} bytes at {start:#x})"),
            None => write!(f, "{size} bytes at {start:#x}"),
        }
    }
}
