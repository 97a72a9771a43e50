//! Moves mapped memory with as few copies as possible, and keeps attached pointers as they are.

use std::ops::Range;

use super::table::{Mapping, Storage, Table};
use crate::Address;
use crate::error::Result;
use crate::ol::{self, Queue, Rows};

const POINTER: usize = size_of::<Address>();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

/// Rows of host memory that lie in one mapping.
#[derive(Clone, Copy)]
pub struct Block {
    pub start: Address,
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
}

#[derive(Default)]
pub struct Transfers(Vec<Block>);

impl Extend<Range<Address>> for Transfers {
    fn extend<I: IntoIterator<Item = Range<Address>>>(&mut self, ranges: I) {
        ranges.into_iter().for_each(|range| self.push(range));
    }
}

impl Transfers {
    pub fn push(&mut self, range: Range<Address>) {
        if !range.is_empty() {
            self.0.push(Block { start: range.start, width: range.len(), height: 1, pitch: 0 });
        }
    }

    pub fn push_block(&mut self, block: Block) {
        self.0.push(block);
    }

    /// Enqueues uploads, or completes downloads.
    ///
    /// # Safety
    /// The host's memory is valid until the queue has been synced.
    #[inline]
    pub unsafe fn run(self, table: &mut Table, queue: Queue, direction: Direction) -> Result {
        if self.0.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller's promise is the same.
        unsafe { self.copy_all(table, queue, direction) }?;
        table.has_uploads |= direction == Direction::ToDevice;
        if direction == Direction::ToHost { Ok(queue.sync()?) } else { Ok(()) }
    }

    /// # Safety
    /// As for [`Self::run`].
    unsafe fn copy_all(mut self, table: &Table, queue: Queue, direction: Direction) -> Result {
        self.0.sort_unstable_by_key(|block| block.start);
        let mut blocks = self.0.into_iter().peekable();
        while let Some(mut block) = blocks.next() {
            let mapping = table.find(block.start, 1).expect("a block lies in a mapping");
            while let Some(next) = blocks.next_if(|next| {
                let touches = next.start <= block.start + block.width;
                block.height == 1 && next.height == 1 && touches && next.start < mapping.host.end
            }) {
                block.width = block.width.max(next.start + next.width - block.start);
            }
            // SAFETY: the caller's promise is the same.
            unsafe { copy(mapping, block, queue, direction) }
                .map_err(|error| error.within(format!("cannot copy the mapping of {mapping}")))?;
        }
        Ok(())
    }
}

/// # Safety
/// As for [`Transfers::run`].
unsafe fn copy(mapping: &Mapping, block: Block, queue: Queue, direction: Direction) -> Result {
    let Block { start, width, height, pitch } = block;
    let queue = match mapping.storage {
        Storage::Associated(owner) if owner != queue.device => owner.immediate(),
        _ => queue,
    };
    if mapping.attached.is_empty() {
        let host = Rows { device: ol::Device::host()?, start, pitch };
        let device = Rows { device: queue.device, start: mapping.translate(start), pitch };
        let (to, from) =
            if direction == Direction::ToHost { (host, device) } else { (device, host) };
        // SAFETY: the caller's promise is the same.
        return Ok(unsafe { queue.copy(to, from, width, height) }?);
    }
    (0..height).map(|row| start + row * pitch).try_for_each(|start| {
        // SAFETY: the caller's promise is the same.
        unsafe { copy_around_pointers(mapping, start..start + width, queue, direction) }
    })
}

/// Goes through a buffer, in which attached pointers get the values that the destination needs.
///
/// # Safety
/// As for [`Transfers::run`].
unsafe fn copy_around_pointers(
    mapping: &Mapping,
    range: Range<Address>,
    queue: Queue,
    direction: Direction,
) -> Result {
    let (host, device) = (range.start as *mut u8, mapping.translate(range.start));
    let pointers = mapping.attached.range(range.start.saturating_sub(POINTER - 1)..range.end);
    // Each byte of an attached pointer that is in the range, as its offset and its device value.
    let patches = pointers
        .flat_map(|(&at, value)| (at..).zip(value.to_ne_bytes()))
        .filter(|(at, _)| range.contains(at))
        .map(|(at, byte)| (at - range.start, byte));
    let mut buffer = vec![0_u8; range.len()];
    // SAFETY: the caller vouches for the host's range, and the buffer outlives the sync.
    unsafe {
        if direction == Direction::ToDevice {
            host.copy_to(buffer.as_mut_ptr(), buffer.len());
            patches.for_each(|(offset, byte)| buffer[offset] = byte);
            return Ok(queue.write(device, &*buffer)?);
        }
        let to =
            Rows { device: ol::Device::host()?, start: buffer.as_mut_ptr() as Address, pitch: 0 };
        queue.copy(to, Rows { device: queue.device, start: device, pitch: 0 }, buffer.len(), 1)?;
        queue.sync()?;
        patches.for_each(|(offset, _)| buffer[offset] = *host.add(offset));
        host.copy_from(buffer.as_ptr(), buffer.len());
    }
    Ok(())
}
