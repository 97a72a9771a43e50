//! One copy of mapped memory. It keeps attached pointers as they are on each side.

use std::ops::Range;
use std::sync::Arc;

use super::buffer::{Buffer, Storage};
use super::protection;
use super::table::Mapping;
use crate::Address;
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::observe::{self, Observer, Operation};
use crate::ol::{Queue, Rows};

const POINTER: usize = size_of::<Address>();
/// Passing this much through a buffer costs about as much as one more copy does.
const NEAR: usize = 128 << 10;
/// The buffer stays in the cache, and its pages are touched for the first time only once.
const MAX_BUFFERED: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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

impl Block {
    pub fn span(self) -> Range<Address> {
        self.start..self.start + self.pitch * (self.height - 1) + self.width
    }

    pub fn rows(self) -> impl Iterator<Item = Range<Address>> {
        let starts = (0..self.height).map(move |row| self.start + row * self.pitch);
        starts.map(move |start| start..start + self.width)
    }
}

/// An attached pointer's host address, and its value on the device.
type Attached = (Address, Address);

pub struct Transfer {
    pub direction: Direction,
    /// The position of the first item that asked for it.
    pub turn: usize,
    block: Block,
    buffer: Arc<Buffer>,
    /// Those within the block's span, in order.
    pointers: Vec<Attached>,
}

impl Transfer {
    pub fn new(mapping: &Mapping, direction: Direction, block: Block, turn: usize) -> Self {
        let span = block.span();
        let pointers = mapping.attached.range(span.start.saturating_sub(POINTER - 1)..span.end);
        let pointers = pointers.map(|(&at, &value)| (at, value)).collect();
        Self { direction, turn, block, buffer: mapping.buffer.clone(), pointers }
    }

    pub fn span(&self) -> Range<Address> {
        self.block.span()
    }

    /// # Safety
    /// The host's memory is valid until the queue has been synced.
    pub unsafe fn enqueue(&self, device: &Device, queue: Queue, observer: &Observer) -> Result {
        let Self { direction, block, buffer, .. } = self;
        let describe = match direction {
            Direction::ToDevice => Operation::upload,
            Direction::ToHost => Operation::download,
        };
        let (start, size) = (block.start, block.width * block.height);
        let name = observe::is_on().then(|| buffer.name()).flatten();
        let _observed =
            observer.copy(|| describe(device, start, buffer.translate(start), size), name);
        let queue = match buffer.storage {
            Storage::Associated(owner) if owner != queue.device => owner.immediate(),
            _ => queue,
        };
        let mut mover = Mover { transfer: self, device, queue, bytes: Vec::new() };
        // SAFETY: the caller's promise is the same.
        let outcome = unsafe {
            if *direction == Direction::ToHost && !protection::seems_writable(block.span()) {
                block.rows().try_for_each(|row| mover.download_changes(row))
            } else if self.pointers.is_empty() {
                mover.copy(*block, start)
            } else {
                block.rows().try_for_each(|row| mover.copy_around_pointers(row))
            }
        };
        outcome.map_err(|error| error.within(format!("cannot copy the mapping of {buffer}")))
    }

    /// The attached pointers that have a byte in the range.
    fn pointers_in(&self, range: &Range<Address>) -> &[Attached] {
        let first = self.pointers.partition_point(|(at, _)| at + POINTER <= range.start);
        let rest = &self.pointers[first..];
        &rest[..rest.partition_point(|&(at, _)| at < range.end)]
    }

    /// The stretches of the range between those.
    fn gaps_in(&self, range: Range<Address>) -> impl Iterator<Item = Range<Address>> {
        let pointers = self.pointers_in(&range).iter();
        let starts = [range.start].into_iter().chain(pointers.clone().map(|(at, _)| at + POINTER));
        let ends = pointers.map(|&(at, _)| at).chain([range.end]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty())
    }
}

/// Its functions are unsafe for the reason that [`Transfer::enqueue`] is.
struct Mover<'a> {
    transfer: &'a Transfer,
    device: &'a Device,
    queue: Queue,
    bytes: Vec<u8>,
}

impl Mover<'_> {
    /// Copies the block between the device and the host's rows at `host`.
    unsafe fn copy(&self, Block { start, width, height, pitch }: Block, host: Address) -> Result {
        let Transfer { direction, buffer, .. } = self.transfer;
        let host = Rows { device: self.device.host, start: host, pitch };
        let device = Rows { device: self.queue.device, start: buffer.translate(start), pitch };
        let (to, from) =
            if *direction == Direction::ToHost { (host, device) } else { (device, host) };
        // SAFETY: the caller's promise is the same.
        Ok(unsafe { self.queue.copy(to, from, width, height) }?)
    }

    unsafe fn copy_row(&self, range: &Range<Address>, host: Address) -> Result {
        // SAFETY: the caller's promise is the same.
        unsafe {
            self.copy(Block { start: range.start, width: range.len(), height: 1, pitch: 0 }, host)
        }
    }

    /// Long stretches without a pointer are copied as they are, and the rest through the buffer.
    unsafe fn copy_around_pointers(&mut self, mut rest: Range<Address>) -> Result {
        while !rest.is_empty() {
            let pointers = self.transfer.pointers_in(&rest);
            let next = pointers.first().map_or(rest.end, |&(at, _)| at);
            if pointers.is_empty() || next >= rest.start + NEAR {
                // SAFETY: the caller's promise is the same.
                unsafe { self.copy_row(&(rest.start..next), rest.start) }?;
                rest.start = next;
                continue;
            }
            let mut end = rest.start;
            for &(at, _) in pointers {
                if at >= end + NEAR || end - rest.start >= MAX_BUFFERED {
                    break;
                }
                end = at + POINTER;
            }
            let part = rest.start..if end + NEAR > rest.end { rest.end } else { end };
            rest.start = part.end;
            // SAFETY: the caller's promise is the same.
            unsafe {
                match self.transfer.direction {
                    Direction::ToDevice => self.upload_with_pointers(part),
                    Direction::ToHost => self.download_gaps(part),
                }
            }?;
        }
        Ok(())
    }

    unsafe fn upload_with_pointers(&mut self, range: Range<Address>) -> Result {
        self.bytes.clear();
        // SAFETY: the caller vouches for the range.
        self.bytes.extend_from_slice(unsafe { host_bytes(&range) });
        for &(at, value) in self.transfer.pointers_in(&range) {
            let (start, end) = (at.max(range.start), (at + POINTER).min(range.end));
            let value = &value.to_ne_bytes()[start - at..end - at];
            self.bytes[start - range.start..end - range.start].copy_from_slice(value);
        }
        // SAFETY: the buffer is pageable, so it is read during the call.
        unsafe { self.copy_row(&range, self.bytes.as_ptr() as Address) }
    }

    /// Waits until the buffer holds the device's bytes.
    fn fetch(&mut self, range: &Range<Address>) -> Result {
        self.bytes.resize(range.len(), 0);
        let bytes = self.bytes.as_mut_ptr() as Address;
        // SAFETY: the buffer outlives the sync.
        unsafe { self.copy_row(range, bytes) }?;
        Ok(self.queue.sync()?)
    }

    unsafe fn download_gaps(&mut self, range: Range<Address>) -> Result {
        if self.transfer.gaps_in(range.clone()).next().is_some() {
            self.fetch(&range)?;
        }
        for gap in self.transfer.gaps_in(range.clone()) {
            let bytes = &self.bytes[gap.start - range.start..][..gap.len()];
            // SAFETY: the caller vouches for the range.
            unsafe { (gap.start as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
        }
        Ok(())
    }

    /// A constant that is mapped `tofrom`, as it is by default, needs no copy back.
    #[cold]
    unsafe fn download_changes(&mut self, row: Range<Address>) -> Result {
        for start in row.clone().step_by(MAX_BUFFERED) {
            let part = start..row.end.min(start + MAX_BUFFERED);
            self.fetch(&part)?;
            for page in self.transfer.gaps_in(part).flat_map(protection::pages) {
                ensure!(protection::is_readable(page.start), "the host has given up its memory");
                let bytes = &self.bytes[page.start - start..][..page.len()];
                // SAFETY: the caller vouches for the range, and the page allows each access.
                unsafe {
                    if host_bytes(&page) != bytes {
                        ensure!(
                            protection::is_writable(page.start),
                            "the host's memory is read-only, and the device's copy differs from it"
                        );
                        (page.start as *mut u8).copy_from(bytes.as_ptr(), bytes.len());
                    }
                }
            }
        }
        Ok(())
    }
}

/// # Safety
/// The range is readable, and nobody writes it meanwhile.
unsafe fn host_bytes<'a>(range: &Range<Address>) -> &'a [u8] {
    // SAFETY: the caller's promise is the same.
    unsafe { std::slice::from_raw_parts(range.start as *const u8, range.len()) }
}
