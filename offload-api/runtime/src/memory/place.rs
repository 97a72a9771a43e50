//! Whose memory a pointer names, and whether a call stays inside it.

use std::ops::Range;
use std::sync::Arc;

use offload_plugin_sdk::{Address, Error, Extent, MemoryKind, Result, ensure, error};

use crate::device::map::{AddressMap, Occupant, Owner};
use crate::device::{Device, Devices};

/// The bytes from a rectangle's first to its last, which a call was given as the argument `name`.
#[derive(Clone, Copy)]
pub struct Access {
    pub name: &'static str,
    pub address: Address,
    pub length: usize,
}

/// Memory that a device owns.
#[derive(Clone)]
pub struct Owned {
    pub device: Arc<Device>,
    pub kind: MemoryKind,
    /// It is a global whose value may have been folded into the code.
    pub is_const: bool,
    /// The allocation or the program, unless the memory is another library's.
    pub _holder: Option<Arc<dyn Owner>>,
}

impl Access {
    /// Checks that the rows of a rectangle that is not empty neither overlap nor overflow.
    #[inline]
    pub fn new(name: &'static str, address: Address, pitch: usize, extent: Extent) -> Result<Self> {
        let Extent { width, height } = extent;
        ensure!(
            pitch >= width,
            INVALID_SIZE,
            "the pitch of {name} ({pitch}) is below the width ({width})"
        );
        let length = pitch.checked_mul(height - 1).and_then(|rows| rows.checked_add(width));
        let fits = |length: &usize| {
            pitch.max(*length) <= isize::MAX as usize && address.checked_add(*length).is_some()
        };
        let length = length.filter(fits).ok_or_else(|| match height {
            1 if pitch == width => error!(INVALID_SIZE, "{width} bytes at {name} overflow"),
            _ => error!(
                INVALID_SIZE,
                "{height} rows of {width} bytes, {pitch} apart, at {name} overflow"
            ),
        })?;
        Ok(Self { name, address, length })
    }

    pub fn range(self) -> Range<Address> {
        self.address..self.address + self.length
    }

    /// `bounds` contains the first byte, and `what` says what they are the bounds of.
    #[inline]
    pub fn ensure_within(self, bounds: &Range<Address>, what: &str) -> Result<()> {
        ensure!(
            self.range().end <= bounds.end,
            INVALID_SIZE,
            "{} bytes at {self} leave the {what} of {} bytes at {:#x}",
            self.length,
            bounds.len(),
            bounds.start
        );
        Ok(())
    }

    /// The allocation or global that it lies in, if it starts in memory that the runtime knows.
    #[inline]
    pub fn in_own_memory(self, map: &AddressMap) -> Result<Option<Owned>> {
        let found = map.find(self.address, |span, occupant| match occupant {
            Occupant::Allocation(range, owner) if range.contains(&self.address) => {
                Ok((range.clone(), "allocation", owner.clone(), false))
            }
            &Occupant::Global { ref owner, is_const } => {
                Ok((span, "global", owner.upgrade().ok_or("is in a destroyed program")?, is_const))
            }
            Occupant::Allocation(..) => Err("is just outside an allocation"),
            Occupant::Nobody => Err("is in memory that has been freed"),
        });
        let Some(found) = found else { return Ok(None) };
        let (bounds, what, owner, is_const) = found.map_err(|problem| self.refuse(problem))?;
        self.ensure_within(&bounds, what)?;
        let (device, kind) = owner.place();
        Ok(Some(Owned { device: device.clone(), kind, is_const, _holder: Some(owner) }))
    }

    /// The memory of another library that it starts in, as far as `asked`'s driver knows.
    #[inline]
    pub fn in_foreign_memory(self, devices: &Devices, asked: &Device) -> Result<Option<Owned>> {
        let Some(foreign) = asked.call(|driver| Ok(driver.locate(self.address)))? else {
            return Ok(None);
        };
        self.ensure_within(&foreign.range, "foreign allocation")?;
        let owner = (devices.all())
            .find(|device| device.platform == asked.platform && device.ordinal == foreign.adapter);
        Ok(owner.map(|device| Owned {
            device: device.clone(),
            kind: foreign.kind,
            is_const: false,
            _holder: None,
        }))
    }

    #[cold]
    pub fn refuse(self, problem: impl std::fmt::Display) -> Error {
        error!(INVALID_ARGUMENT, "{self} {problem}")
    }
}

impl std::fmt::Display for Access {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({:#x})", self.name, self.address)
    }
}

impl Owned {
    pub fn is_host_visible(&self) -> bool {
        self.device.is_host_memory(self.kind)
    }
}
