//! What a construct has to do once it has let go of the table.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::buffer::Buffer;
use super::flight::Flight;
use super::table::Table;
use super::transfer::{Block, Direction, Transfer};
use crate::Address;
use crate::abi::{Item, MapType};
use crate::device::Device;
use crate::error::Result;
use crate::observe::{self, Action, Observer, Operation, info};
use crate::ol::Queue;

/// What is told, in turn with the copies, of work that was done under the table's lock.
enum Note {
    Info(String),
    Allocated(Arc<Buffer>),
}

#[derive(Default)]
pub struct Plan {
    /// The position of the item that is being planned for.
    turn: usize,
    blocks: Vec<(Direction, Block, usize)>,
    notes: Vec<(usize, Note)>,
    earlier: Vec<Arc<Flight>>,
    /// The mappings that it has made, which its flight covers as well as its copies.
    claimed: SmallVec<[Range<Address>; 4]>,
    copies: Vec<Transfer>,
    flight: Option<Arc<Flight>>,
    removed: Vec<Arc<Buffer>>,
}

impl Plan {
    #[inline]
    pub(super) fn set_turn(&mut self, turn: usize) {
        self.turn = turn;
    }

    /// The range lies in one mapping.
    pub(super) fn copy(&mut self, direction: Direction, range: Range<Address>) {
        if !range.is_empty() {
            let block = Block { start: range.start, width: range.len(), height: 1, pitch: 0 };
            self.copy_block(direction, block);
        }
    }

    pub(super) fn copy_block(&mut self, direction: Direction, block: Block) {
        self.blocks.push((direction, block, self.turn));
    }

    /// Adds a line of `LIBOMPTARGET_INFO`, if those of its kind are wanted.
    #[inline]
    pub(super) fn tell(&mut self, kind: u32, text: impl FnOnce() -> String) {
        if info::shows(kind) {
            self.notes.push((self.turn, Note::Info(text())));
        }
    }

    pub(super) fn note_allocation(&mut self, buffer: &Arc<Buffer>) {
        // Any pointer into a new mapping may lead to what is on its way.
        self.claimed.push(buffer.host.clone());
        if observe::is_on() {
            self.notes.push((self.turn, Note::Allocated(buffer.clone())));
        }
    }

    /// Makes it wait for the flights that touch the range.
    #[inline]
    pub(super) fn follow(&mut self, table: &Table, range: &Range<Address>) {
        for flight in table.flights().iter().filter(|flight| flight.overlaps(range)) {
            if !self.earlier.iter().any(|known| Arc::ptr_eq(known, flight)) {
                self.earlier.push(flight.clone());
            }
        }
    }

    /// The same for the items and their base pointers, whether they are mapped or not.
    #[inline]
    pub(super) fn follow_items(&mut self, table: &Table, items: &[Item]) {
        if table.flights().is_empty() {
            return;
        }
        for item in items {
            if item.is_storage() && !item.kind.has(MapType::STRIDED) {
                self.follow(table, &(item.start..item.start.saturating_add(item.size.max(1))));
            }
            if item.kind.has(MapType::POINTER_AND_OBJECT | MapType::ATTACH) {
                self.follow(table, &(item.base..item.base.saturating_add(1)));
            }
        }
    }

    pub(super) fn keep_until_finished(&mut self, removed: Arc<Buffer>) {
        self.removed.push(removed);
    }

    /// Turns the blocks into as few copies as possible. Their mappings are still in the table.
    #[inline]
    pub(super) fn seal(&mut self, table: &mut Table, leaves_flight: bool) {
        if !self.blocks.is_empty() {
            self.merge_blocks(table);
            if leaves_flight {
                let copied = self.copies.iter().map(Transfer::span);
                let claimed = self.claimed.iter().cloned().chain(copied).collect();
                self.flight = Some(table.add_flight(Flight::new(claimed)));
            }
        }
        self.claimed.clear();
    }

    fn merge_blocks(&mut self, table: &Table) {
        let mut blocks = std::mem::take(&mut self.blocks);
        blocks.sort_unstable_by_key(|&(direction, block, _)| (direction, block.start));
        let mut blocks = blocks.into_iter().peekable();
        while let Some((direction, mut block, mut turn)) = blocks.next() {
            let mapping = table.find(block.start, 1).expect("a block lies in a mapping");
            while let Some((_, next, next_turn)) = blocks.next_if(|(next_direction, next, _)| {
                let touches = next.start <= block.start + block.width;
                let are_rows = block.height == 1 && next.height == 1;
                *next_direction == direction && are_rows && touches && next.start < mapping.host.end
            }) {
                block.width = block.width.max(next.start + next.width - block.start);
                turn = turn.min(next_turn);
            }
            self.follow(table, &block.span());
            self.copies.push(Transfer::new(mapping, direction, block, turn));
        }
    }

    #[inline]
    pub fn has_copies(&self) -> bool {
        !self.copies.is_empty()
    }

    pub(super) fn wait_for_earlier(&mut self) -> Result {
        self.earlier.drain(..).try_for_each(|flight| flight.wait())
    }

    /// Enqueues the copies. Unless `goes_on`, the caller next waits for them and finishes the plan.
    ///
    /// # Safety
    /// The host's memory is valid until the queue has been synced.
    #[inline]
    pub unsafe fn run(
        &mut self,
        device: &Device,
        queue: Queue,
        observer: &Observer,
        goes_on: bool,
    ) -> Result {
        if self.earlier.is_empty() && self.copies.is_empty() && self.notes.is_empty() {
            return Ok(());
        }
        self.wait_for_earlier()?;
        if observe::is_on() {
            self.copies.sort_by_key(|copy| (copy.direction, copy.turn));
        }
        let mut notes = self.notes.drain(..).peekable();
        for copy in &self.copies {
            while let Some((_, note)) = notes.next_if(|(turn, _)| *turn <= copy.turn) {
                note.tell(device, observer);
            }
            // SAFETY: the caller's promise is the same.
            unsafe { copy.enqueue(device, queue, observer) }?;
        }
        notes.for_each(|(_, note)| note.tell(device, observer));
        match &self.flight {
            Some(flight) if queue.is_immediate() => flight.end(),
            Some(flight) if goes_on => flight.set_event(queue.record()?),
            _ => {}
        }
        Ok(())
    }

    /// The copies have arrived. It leaves the plan empty.
    #[inline]
    pub fn finish(&mut self, device: &Device, observer: &Observer) -> Result {
        if let Some(flight) = self.flight.take() {
            flight.end();
        }
        self.copies.clear();
        for buffer in self.removed.drain(..) {
            if info::shows(info::CHANGES) {
                info::print(device.number, info::removed(&buffer));
            }
            let _observed = observer.operation(|| Operation::free(device, buffer.allocation()));
            let size = buffer.host.len();
            device.free(
                || size,
                || {
                    drop(buffer);
                    Ok(())
                },
            )?;
        }
        Ok(())
    }
}

impl Note {
    fn tell(self, device: &Device, observer: &Observer) {
        match self {
            Self::Info(text) => info::print(device.number, text),
            Self::Allocated(buffer) => {
                let Range { start, end } = buffer.host;
                let size = buffer.device - buffer.allocation() + (end - start);
                observer
                    .operation(|| Operation::new(Action::Allocate, device, start, 0, size))
                    .set_result(buffer.allocation());
            }
        }
    }
}
