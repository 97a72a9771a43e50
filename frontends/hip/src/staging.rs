//! Lets a graph read pageable memory at each launch. liboffload would read it when it is recorded,
//! so a callback first gathers it into pinned memory.

use offload_client::{AllocType, Allocation};

use crate::abi::*;
use crate::error::{Error, Result};
use crate::stream::Stream;
use crate::transfer::Side;

/// It stands before the bytes in their allocation, and so lives as long as the graph needs it.
#[repr(align(256))]
struct Source {
    side: Side,
    extent: hipExtent,
}

/// It may be dropped once the copy from it is recorded, since a graph keeps what its copies name.
pub struct Staging {
    pub side: Side,
    _memory: Allocation,
}

impl Staging {
    pub fn record(stream: &Stream, side: Side, extent: hipExtent) -> Result<Self> {
        let size = (extent.width * extent.height * extent.depth).checked_add(size_of::<Source>());
        let size = size.ok_or(Error(hipErrorOutOfMemory))?;
        let memory = stream.device.ol.allocate(AllocType::HOST, size)?;
        let start = memory.address();
        // SAFETY: the allocation is aligned for it, and is what `gather` expects.
        unsafe {
            (start as *mut Source).write(Source { side, extent });
            stream.submit(|queue| queue.callback_of_c(gather, start))?;
        }
        let side =
            Side { start: start + size_of::<Source>(), pitch: extent.width, rows: extent.height };
        Ok(Self { side, _memory: memory })
    }
}

/// # Safety
/// It is a [`Source`], whose rows are there, with room for them after it.
unsafe extern "C" fn gather(source: Address) {
    // SAFETY: the caller's promise is the same.
    unsafe {
        let Source { side, extent } = (source as *const Source).read();
        let mut to = (source + size_of::<Source>()) as *mut u8;
        for slice in 0..extent.depth {
            for row in 0..extent.height {
                let from = side.start + (slice * side.rows + row) * side.pitch;
                to.copy_from_nonoverlapping(from as *const u8, extent.width);
                to = to.add(extent.width);
            }
        }
    }
}
