//! The mappings of one device. They never overlap.

use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::buffer::{Buffer, Storage};
use super::flight::Flight;
use crate::Address;
use crate::abi::{Item, MapType};
use crate::error::{Result, ensure, error};
use crate::ol::Device;
use crate::registry::Symbol;

pub struct Mapping {
    pub buffer: Arc<Buffer>,
    /// The base of the item that made it. Pointers between it and the range count as mapped.
    pub base: Address,
    pub references: u64,
    /// The references of `ompx_hold`, which `delete` leaves alone.
    pub holds: u64,
    /// The construct that made it, and the last that changed each of the two counts.
    pub made_by: u64,
    pub counted_by: [u64; 2],
    /// The device's value of each attached pointer, by its host address. Copies leave them be.
    pub attached: BTreeMap<Address, Address>,
}

impl Mapping {
    #[inline]
    pub fn is_unused(&self) -> bool {
        self.references == 0 && self.holds == 0 && self.is_counted()
    }
}

impl Deref for Mapping {
    type Target = Buffer;

    #[inline]
    fn deref(&self) -> &Buffer {
        &self.buffer
    }
}

#[derive(Default)]
pub struct Table {
    /// By the ends of their ranges, so that one search finds the first that can overlap a range.
    mappings: BTreeMap<Address, Mapping>,
    /// Those of the mappings that constructs have made.
    allocations: FxHashSet<Address>,
    constructs: u64,
    flights: Vec<Arc<Flight>>,
}

impl Table {
    /// Gives a number that no earlier construct had, and never zero.
    #[inline]
    pub(super) fn next_construct(&mut self) -> u64 {
        self.flights.retain(|flight| !flight.is_over());
        self.constructs += 1;
        self.constructs
    }

    /// The first mapping that overlaps a range. An empty range stands for a pointer.
    #[inline]
    pub(super) fn find(&self, start: Address, size: usize) -> Option<&Mapping> {
        let next = self.mappings.range(start.checked_add(1)?..).next().map(|entry| entry.1);
        if size > 0 {
            return next.filter(|next| next.host.start < start.saturating_add(size));
        }
        let previous = || self.mappings.range(..=start).next_back().map(|entry| entry.1);
        next.filter(|next| next.host.start.min(next.base) <= start)
            .or_else(|| previous().filter(|previous| start <= previous.base))
    }

    #[inline]
    pub(super) fn find_mut(&mut self, start: Address, size: usize) -> Option<&mut Mapping> {
        if size == 0 {
            let end = self.find(start, 0)?.host.end;
            return self.mappings.get_mut(&end);
        }
        let (_, next) = self.mappings.range_mut(start.checked_add(1)?..).next()?;
        (next.host.start < start.saturating_add(size)).then_some(next)
    }

    /// It overlaps no other.
    pub(super) fn insert(&mut self, buffer: Buffer) -> &mut Mapping {
        self.allocations.extend(buffer.is_counted().then(|| buffer.allocation()));
        self.mappings.entry(buffer.host.end).or_insert(Mapping {
            base: buffer.host.start,
            buffer: Arc::new(buffer),
            references: 0,
            holds: 0,
            made_by: 0,
            counted_by: [0; 2],
            attached: BTreeMap::new(),
        })
    }

    pub(super) fn remove(&mut self, end: Address) -> Option<Arc<Buffer>> {
        let buffer = self.mappings.remove(&end)?.buffer;
        if buffer.is_counted() {
            self.allocations.remove(&buffer.allocation());
        }
        Some(buffer)
    }

    #[inline]
    pub(super) fn flights(&self) -> &[Arc<Flight>] {
        &self.flights
    }

    pub(super) fn add_flight(&mut self, flight: Arc<Flight>) -> Arc<Flight> {
        self.flights.push_mut(flight).clone()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Mapping> {
        self.mappings.values()
    }

    /// Where `start` is on the device, if some of the range is mapped.
    pub fn translate(&self, start: Address, size: usize) -> Option<Address> {
        self.find(start, size).map(|mapping| mapping.translate(start))
    }

    /// The base by which device code reaches an item. What is not mapped keeps the host's.
    ///
    /// # Safety
    /// The item describes the program's memory.
    #[inline]
    pub unsafe fn device_base(&self, item: &Item) -> Address {
        // SAFETY: the caller's promise is the same.
        let base = unsafe { host_base(item) };
        let size = if item.kind.has(MapType::ATTACH) { 0 } else { item.size };
        self.find(item.start, size).map_or(base, |mapping| mapping.translate(base))
    }

    /// The caller gives the device's copy of a pointer this value, and copies are to leave it be.
    pub fn note_attachment(&mut self, pointer: Address, value: Address) {
        if let Some(mapping) = self.find_mut(pointer, 1) {
            mapping.attached.insert(pointer, value);
        }
    }

    /// Whether the allocation at this address belongs to a mapping.
    pub fn owns(&self, allocation: Address) -> bool {
        self.allocations.contains(&allocation)
    }

    /// Libraries can share a weak variable, and the first one's copy is then the mapped one.
    pub fn declare(&mut self, library: usize, symbol: &Symbol, device: Address) {
        if self.find(symbol.host, symbol.size).is_none() {
            let host = symbol.host..symbol.host + symbol.size;
            let name = symbol.name.to_string_lossy().into();
            self.insert(Buffer::new(host, device, Storage::Declared(library), name));
        }
    }

    pub fn remove_library(&mut self, library: usize) {
        self.mappings.retain(
            |_, mapping| !matches!(mapping.storage, Storage::Declared(by) if by == library),
        );
    }

    pub fn associate(&mut self, host: Range<Address>, device: Address, owner: Device) -> Result {
        match self.find(host.start, host.len()) {
            None => {
                _ = self.insert(Buffer::new(
                    host,
                    device,
                    Storage::Associated(owner),
                    String::new(),
                ))
            }
            Some(same) if same.host == host && same.device == device => {}
            Some(other) => {
                return Err(error!("the range overlaps the mapping of {}", other.buffer));
            }
        }
        Ok(())
    }

    pub fn disassociate(&mut self, host: Address) -> Result {
        let is_wanted = |found: &&Mapping| {
            found.host.start == host && matches!(found.storage, Storage::Associated(_))
        };
        let mapping = self.find(host, 1).filter(is_wanted);
        let mapping = mapping.ok_or_else(|| error!("nothing is associated with {host:#x}"))?;
        ensure!(mapping.holds == 0, "an ompx_hold still holds the mapping of {}", mapping.buffer);
        self.remove(mapping.host.end);
        Ok(())
    }
}

/// # Safety
/// The item describes the program's memory.
#[inline]
pub(super) unsafe fn host_base(item: &Item) -> Address {
    if !item.kind.has(MapType::POINTER_AND_OBJECT | MapType::ATTACH) {
        return item.base;
    }
    // SAFETY: with these types the base is the address of a pointer, perhaps in a packed struct.
    unsafe { (item.base as *const Address).read_unaligned() }
}
