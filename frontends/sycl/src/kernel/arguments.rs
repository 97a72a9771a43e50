//! A kernel's arguments, which are set one by one and stay until they are set again.

use std::ops::Range;

use smallvec::SmallVec;

use super::Kernel;
use crate::device::Device;
use crate::error::Result;
use crate::memory::{Access, Buffer, Use, WeakView};

/// That of `sycl::double16`.
const MAX_LOCAL_ALIGNMENT: usize = 128;

pub type Bytes = SmallVec<[u8; 256]>;

pub enum Argument<'a> {
    Value(&'a [u8]),
    /// So many bytes of local memory. The kernel gets their offset in its dynamic shared memory.
    Local(usize),
    /// An empty buffer is none, and gives a null pointer.
    Buffer(Option<&'a Buffer>, Access),
}

#[derive(Clone)]
pub struct Arguments {
    bytes: Vec<u8>,
    /// The parameters whose bytes only a launch can tell.
    late: Vec<(Range<usize>, Late)>,
}

#[derive(Clone)]
enum Late {
    Local(usize),
    Buffer(WeakView, Access),
}

/// What a launch on one device gets.
pub struct Bound {
    pub bytes: Bytes,
    pub uses: SmallVec<[Use; 4]>,
    pub local: usize,
}

impl Arguments {
    pub(super) fn new(parameters: &[Range<usize>]) -> Self {
        Self { bytes: vec![0; parameters.last().map_or(0, |last| last.end)], late: Vec::new() }
    }

    #[inline]
    pub fn set(&mut self, kernel: &Kernel, index: u32, argument: Argument) -> Result {
        let (name, count) = (&kernel.name, kernel.parameters.len());
        let place = kernel.parameters.get(index as usize).cloned().ok_or_else(|| {
            error!(
                ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
                "kernel {name:?} has {count} parameters, so there is no argument {index}"
            )
        })?;
        let (size, fits) = (
            place.len(),
            match argument {
                Argument::Value(bytes) => bytes.len() == place.len(),
                Argument::Local(size) => size > 0 && matches!(place.len(), 4 | 8),
                Argument::Buffer(..) => place.len() == size_of::<usize>(),
            },
        );
        ensure!(
            fits,
            ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
            "argument {index} of kernel {name:?} does not suit its parameter of {size} bytes"
        );
        self.late.retain(|(other, _)| *other != place);
        match argument {
            Argument::Value(bytes) => self.bytes[place].copy_from_slice(bytes),
            Argument::Buffer(None, _) => self.bytes[place].fill(0),
            Argument::Local(size) => self.late.push((place, Late::Local(size))),
            Argument::Buffer(Some(buffer), access) => {
                self.late.push((place, Late::Buffer(buffer.start.downgrade(), access)));
            }
        }
        Ok(())
    }

    /// Local accessors follow `scratch` bytes that the kernel finds by itself.
    #[inline]
    pub(super) fn bind(&self, device: &Device, scratch: usize) -> Result<Bound> {
        let bytes = Bytes::from_slice(&self.bytes);
        let mut bound = Bound { bytes, uses: SmallVec::new(), local: scratch };
        for (place, late) in &self.late {
            let value = match late {
                &Late::Local(size) => {
                    // Its type is not known, but a type's alignment divides its size.
                    let alignment = (1 << size.trailing_zeros()).min(MAX_LOCAL_ALIGNMENT);
                    let offset =
                        bound.local.checked_next_multiple_of(alignment).unwrap_or(usize::MAX);
                    bound.local = offset.saturating_add(size);
                    offset
                }
                Late::Buffer(view, access) => {
                    let gone = || error!(ERROR_INVALID_MEM_OBJECT, "an argument has been released");
                    let view = view.upgrade().ok_or_else(gone)?;
                    let address = view.address_on(device)?;
                    bound.uses.push((view.storage, *access));
                    address
                }
            };
            bound.bytes[place.clone()].copy_from_slice(&value.to_le_bytes()[..place.len()]);
        }
        Ok(bound)
    }
}
