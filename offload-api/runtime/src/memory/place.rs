//! Whose memory a pointer names, and whether a call stays inside it.

use std::ops::Range;
use std::sync::Arc;

use offload_plugin_sdk::{Address, Error, Extent, MemoryKind, Result, ensure, error};

use super::Memory;
use super::allocation::Hold;
use crate::device::map::{Occupant, Owner};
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
    /// Absent if the memory is another library's.
    pub _holder: Option<Holder>,
}

#[derive(Clone)]
#[expect(dead_code, reason = "it is only kept")]
pub enum Holder {
    Allocation(Hold),
    Program(Arc<dyn Owner>),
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
    pub fn in_own_memory(self, memory: &Memory) -> Result<Option<Owned>> {
        let freed = || self.refuse("is in memory that has been freed");
        let (device, kind, is_const, holder) = match memory.devices.map.find(self.address) {
            None => return Ok(None),
            Some(Occupant::Nobody) => return Err(freed()),
            Some(Occupant::Allocation(found)) if !found.range.contains(&self.address) => {
                return Err(self.refuse("is just outside an allocation"));
            }
            Some(Occupant::Allocation(found)) => {
                self.ensure_within(&found.range, "allocation")?;
                let hold = memory.hold(&found).ok_or_else(freed)?;
                let device = memory.devices.owner(found.site.device);
                (device.clone(), found.site.kind, false, Holder::Allocation(hold))
            }
            Some(Occupant::Global { range, owner, is_const }) => {
                let owner = owner.upgrade();
                let owner = owner.ok_or_else(|| self.refuse("is in a destroyed program"))?;
                self.ensure_within(&range, "global")?;
                let (device, kind) = owner.place();
                (device.clone(), kind, is_const, Holder::Program(owner))
            }
        };
        Ok(Some(Owned { device, kind, is_const, _holder: Some(holder) }))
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
        Ok(owner.map(|device| Owned::unheld(device, foreign.kind)))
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
    /// Memory that somebody else keeps alive.
    pub fn unheld(device: &Arc<Device>, kind: MemoryKind) -> Self {
        Self { device: device.clone(), kind, is_const: false, _holder: None }
    }

    pub fn is_host_visible(&self) -> bool {
        self.device.is_host_memory(self.kind)
    }
}
