//! Work for a device, which a queue runs once and a command buffer keeps.

use smallvec::SmallVec;

use crate::Address;
use crate::device::Device;
use crate::error::Result;
use crate::kernel::Launch;
use crate::memory::transfer::{self, Block};
use crate::memory::{Access, Buffer, Use, View, usm};
use crate::ol::{self, abi::MemMigrationFlag};

/// Bytes in a row, rows in a slice, and slices.
pub type Size = [usize; 3];

#[expect(clippy::large_enum_variant, reason = "a launch allocates nothing")]
pub enum Command {
    Nothing,
    Launch(Launch),
    Copy { to: Side, from: Side, size: Size },
    Fill { to: Side, pattern: SmallVec<[u8; 16]>, size: usize },
    Prefetch { address: Address, size: usize },
}

/// Where a copy or a fill starts, and the bytes from row to row and from slice to slice.
pub struct Side {
    start: Start,
    pitches: [usize; 2],
}

enum Start {
    Memory(Address),
    /// In a program on the command's device.
    Global(Address),
    Buffer(View),
}

/// A box within rows and slices. A pitch of 0 leaves no gap.
#[derive(Clone, Copy)]
pub struct Window {
    pub origin: Size,
    pub pitches: [usize; 2],
}

impl Window {
    /// Its pitches, its offset, and the bytes from its first to its last.
    fn place(self, size: Size) -> Result<([usize; 2], usize, usize)> {
        let or = |pitch, tight| if pitch == 0 { tight } else { Some(pitch) };
        let measure = || {
            let row = or(self.pitches[0], Some(size[0]))?;
            let slice = or(self.pitches[1], row.checked_mul(size[1]))?;
            let offset_of = |[x, y, z]: Size| {
                x.checked_add(y.checked_mul(row)?)?.checked_add(z.checked_mul(slice)?)
            };
            let last = [size[0], size[1].saturating_sub(1), size[2].saturating_sub(1)];
            Some(([row, slice], offset_of(self.origin)?, offset_of(last)?))
        };
        measure().ok_or_else(|| error!(ERROR_INVALID_SIZE, "a region of {size:?} overflows"))
    }
}

impl Side {
    pub fn memory(address: Address) -> Self {
        Self::rows(address, 0)
    }

    pub fn rows(address: Address, pitch: usize) -> Self {
        Self { start: Start::Memory(address), pitches: [pitch, 0] }
    }

    pub fn global(address: Address) -> Self {
        Self { start: Start::Global(address), pitches: [0; 2] }
    }

    pub fn buffer(buffer: &Buffer, offset: usize, size: usize) -> Result<Self> {
        Ok(Self { start: Start::Buffer(buffer.at(offset, size)?), pitches: [0; 2] })
    }

    pub fn memory_window(address: Address, window: Window, size: Size) -> Result<Self> {
        let (pitches, offset, _) = window.place(size)?;
        Ok(Self { start: Start::Memory(address.wrapping_add(offset)), pitches })
    }

    pub fn buffer_window(buffer: &Buffer, window: Window, size: Size) -> Result<Self> {
        let (pitches, offset, length) = window.place(size)?;
        Ok(Self { start: Start::Buffer(buffer.at(offset, length)?), pitches })
    }

    fn on(&self, device: &Device) -> Result<Block> {
        let (start, owner) = match &self.start {
            &Start::Memory(address) => (address, None),
            &Start::Global(address) => (address, Some(device.ol)),
            Start::Buffer(view) => (view.address_on(device)?, Some(device.ol)),
        };
        Ok(Block { start, owner, row_pitch: self.pitches[0], slice_pitch: self.pitches[1] })
    }

    fn read(&self) -> Option<Use> {
        let Start::Buffer(view) = &self.start else { return None };
        Some((view.storage.clone(), Access::Read))
    }

    fn written(&self, row: usize) -> Option<Use> {
        let (storage, _) = self.read()?;
        let access = if row == storage.size { Access::Replace } else { Access::Write };
        Some((storage, access))
    }
}

impl Command {
    pub fn copy(to: Side, from: Side, size: usize) -> Self {
        Self::Copy { to, from, size: [size, 1, 1] }
    }

    pub fn fill(to: Side, pattern: &[u8], size: usize) -> Result<Self> {
        let length = pattern.len();
        ensure!(
            length > 0 && size.is_multiple_of(length),
            ERROR_INVALID_SIZE,
            "a pattern of {length} bytes does not fill {size}"
        );
        Ok(Self::Fill { to, pattern: pattern.into(), size })
    }

    pub fn prefetch(address: Address, size: usize) -> Result<Self> {
        usm::ensure_within(address, size).map(|()| Self::Prefetch { address, size })
    }

    /// Advice is a hint, which the runtime does not take.
    pub fn advise(address: Address, size: usize) -> Result<Self> {
        usm::ensure_within(address, size).map(|()| Self::Nothing)
    }

    #[inline]
    pub fn uses(&self) -> SmallVec<[Use; 4]> {
        match self {
            Self::Nothing | Self::Prefetch { .. } => SmallVec::new(),
            Self::Launch(launch) => launch.uses.clone(),
            Self::Copy { to, from, size } => {
                to.written(size[0]).into_iter().chain(from.read()).collect()
            }
            Self::Fill { to, size, .. } => to.written(*size).into_iter().collect(),
        }
    }

    /// Whether a graph of the device does with it what a queue would.
    pub fn can_be_recorded(&self, device: &Device) -> bool {
        let is_local = |side: &Side| match side.start {
            Start::Memory(address) => ol::owner(address).is_ok_and(|(owner, _)| owner == device.ol),
            Start::Global(_) | Start::Buffer(_) => true,
        };
        match self {
            Self::Nothing | Self::Launch(_) => true,
            Self::Copy { to, from, .. } => is_local(to) && is_local(from),
            Self::Fill { to, .. } => is_local(to),
            Self::Prefetch { .. } => false,
        }
    }

    /// Gives it to a queue of the device.
    #[inline]
    pub fn enqueue(&self, device: &Device, queue: ol::Queue) -> Result {
        Ok(match self {
            Self::Nothing => Ok(()),
            Self::Launch(launch) => launch.enqueue(queue),
            // SAFETY: SYCL has the program keep its memory until the command has finished.
            Self::Copy { to, from, size } => unsafe {
                transfer::copy(queue, to.on(device)?, from.on(device)?, *size)
            },
            Self::Fill { to, pattern, size } => {
                transfer::fill(queue, to.on(device)?, pattern, *size)
            }
            &Self::Prefetch { address, size } => {
                queue.prefetch(address, size, MemMigrationFlag::HOST_TO_DEVICE.0)
            }
        }?)
    }
}
