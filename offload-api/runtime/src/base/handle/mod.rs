//! Handles: numbers that name objects and are never dereferenced.
//!
//! From the top, a handle holds a kind, a generation, a slot's index and, for a symbol, its number
//! in the program. Tables outlive `olShutDown` and a slot is retired before its generation wraps,
//! so no value is ever issued twice.
//!
//! # Threading
//! Look-ups take no lock; see [`hazard`]. A slot's object is written only while its handle is zero
//! and no reader of the previous handle is left.

pub mod hazard;

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use offload_plugin_sdk::{Errc, Error, Result, ensure};

use super::lock::Mutex;
use hazard::Use;

const KIND_SHIFT: u32 = 60;
const INDEX_BITS: u32 = 28;
const SYMBOL_BITS: u32 = 22;
const PROGRAM_BITS: u32 = 18;
pub const MAX_SYMBOLS: usize = 1 << SYMBOL_BITS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Platform = 1,
    Device,
    Queue,
    Event,
    Program,
    Symbol,
    Graph,
}

impl Kind {
    const ALL: [Self; 7] = [
        Self::Platform,
        Self::Device,
        Self::Queue,
        Self::Event,
        Self::Program,
        Self::Symbol,
        Self::Graph,
    ];

    const fn tag(self) -> usize {
        (self as usize) << KIND_SHIFT
    }

    fn of(handle: usize) -> Option<Self> {
        Self::ALL.into_iter().find(|&kind| handle >> KIND_SHIFT == kind as usize)
    }

    fn describe(self) -> (&'static str, Errc) {
        match self {
            Self::Platform => ("platform", Errc::INVALID_PLATFORM),
            Self::Device => ("device", Errc::INVALID_DEVICE),
            Self::Queue => ("queue", Errc::INVALID_QUEUE),
            Self::Event => ("event", Errc::INVALID_EVENT),
            Self::Program => ("program", Errc::INVALID_ARGUMENT),
            Self::Symbol => ("symbol", Errc::INVALID_ARGUMENT),
            Self::Graph => ("graph", Errc::INVALID_ARGUMENT),
        }
    }

    /// Why `handle` names no live object of this kind.
    #[cold]
    pub fn refuse(self, handle: usize) -> Error {
        let (noun, code) = self.describe();
        let problem = match Self::of(handle) {
            _ if handle == 0 => {
                return Error::new(Errc::INVALID_NULL_HANDLE, format!("the {noun} is null"));
            }
            Some(Self::Symbol) if self == Self::Symbol => "its program has been destroyed".into(),
            Some(kind) if kind == self => "it has been destroyed, or predates olShutDown".into(),
            Some(kind) => format!("it is a handle of the type ol_{}_handle_t", kind.describe().0),
            None => "it is no handle at all".to_owned(),
        };
        Error::new(code, format!("{handle:#x} is no live {noun}: {problem}"))
    }
}

/// Names the platforms and devices of one runtime, which live as long as it does and so need no table.
#[derive(Clone, Copy)]
pub struct Generation(usize);

impl Generation {
    pub fn next() -> Self {
        static LAST: AtomicUsize = AtomicUsize::new(0);
        Self(LAST.fetch_add(1, Ordering::Relaxed))
    }

    pub fn handle(self, kind: Kind, index: usize) -> usize {
        kind.tag() | self.0 << INDEX_BITS | index
    }

    /// Undoes [`Self::handle`]. Of any other value it makes an index that is far too large.
    #[inline]
    pub fn index(self, kind: Kind, handle: usize) -> usize {
        (handle ^ self.handle(kind, 0)).min(1 << INDEX_BITS)
    }
}

/// A small number that no two live programs share.
#[inline]
pub fn program_index(program: usize) -> usize {
    (program >> SYMBOL_BITS) % (1 << PROGRAM_BITS)
}

/// The handle of a program's symbol.
#[inline]
pub fn symbol(program: usize, number: usize) -> usize {
    program ^ Kind::Program.tag() ^ Kind::Symbol.tag() | number
}

/// Undoes [`symbol`]. Of any other handle it makes one that is no program's.
#[inline]
pub fn split_symbol(symbol: usize) -> (usize, usize) {
    let number = symbol % MAX_SYMBOLS;
    ((symbol - number) ^ Kind::Symbol.tag() ^ Kind::Program.tag(), number)
}

struct Slot<T> {
    /// Zero while the slot is empty.
    handle: AtomicUsize,
    object: UnsafeCell<Option<Arc<T>>>,
}

// SAFETY: readers share the object, and the module's rules keep writers away from them.
unsafe impl<T: Send + Sync> Sync for Slot<T> {}

pub struct Table<T> {
    kind: Kind,
    index_shift: u32,
    index_mask: usize,
    slots: boxcar::Vec<Slot<T>>,
    /// The next handle of each empty slot.
    vacancies: Mutex<Vec<usize>>,
}

impl<T> Table<T> {
    pub const fn new(kind: Kind) -> Self {
        let (index_shift, index_bits) = match kind {
            Kind::Program => (SYMBOL_BITS, PROGRAM_BITS),
            _ => (0, INDEX_BITS),
        };
        let vacancies = Mutex::new(Vec::new());
        let index_mask = (1 << index_bits) - 1;
        Self { kind, index_shift, index_mask, slots: boxcar::Vec::new(), vacancies }
    }

    pub fn insert(&self, object: Arc<T>) -> Result<usize> {
        let mut vacancies = self.vacancies.lock();
        let handle = vacancies.pop().map_or_else(|| self.grow(), Ok)?;
        let slot = self.slot(handle).expect("a vacancy names a slot");
        // SAFETY: the slot is empty, and its vacancy is this thread's alone.
        unsafe { *slot.object.get() = Some(object) };
        slot.handle.store(handle, Ordering::Release);
        Ok(handle)
    }

    /// Reads an object in place. `read` must be short, and may neither block nor use a table.
    #[inline]
    pub fn peek<R>(&self, handle: usize, read: impl FnOnce(&Arc<T>) -> R) -> Option<R> {
        let slot = self.slot(handle)?;
        hazard::announce(Use::Slot, handle, || {
            if slot.handle.load(Ordering::SeqCst) != handle {
                return None;
            }
            // SAFETY: the handle was live after its announcement, so a remover waits for us.
            unsafe { &*slot.object.get() }.as_ref().map(read)
        })
    }

    #[inline]
    pub fn get(&self, handle: usize) -> Result<Arc<T>> {
        self.peek(handle, Arc::clone).ok_or_else(|| self.kind.refuse(handle))
    }

    pub fn remove_all(&self) -> Vec<Arc<T>> {
        let handles = self.slots.iter().map(|(_, slot)| slot.handle.load(Ordering::Acquire));
        handles
            .filter(|&handle| handle != 0)
            .filter_map(|handle| self.remove(handle).ok())
            .collect()
    }

    pub fn remove(&self, handle: usize) -> Result<Arc<T>> {
        let kill = |slot: &&Slot<T>| {
            slot.handle.compare_exchange(handle, 0, Ordering::SeqCst, Ordering::Relaxed).is_ok()
        };
        let slot = self.slot(handle).filter(kill).ok_or_else(|| self.kind.refuse(handle))?;
        hazard::wait_for_readers(Use::Slot, handle);
        // SAFETY: this thread killed the handle, and its readers are gone.
        let object = unsafe { (*slot.object.get()).take() };
        let next = handle + ((self.index_mask + 1) << self.index_shift);
        if Kind::of(next) == Some(self.kind) {
            self.vacancies.lock().push(next);
        }
        Ok(object.expect("a live handle has an object"))
    }

    #[inline]
    fn slot(&self, handle: usize) -> Option<&Slot<T>> {
        // Zero would match every empty slot.
        if handle == 0 {
            return None;
        }
        self.slots.get((handle >> self.index_shift) & self.index_mask)
    }

    fn grow(&self) -> Result<usize> {
        let (limit, noun) = (self.index_mask + 1, self.kind.describe().0);
        ensure!(self.slots.count() < limit, OUT_OF_RESOURCES, "{limit} {noun}s is the limit");
        let index = self.slots.push(Slot { handle: AtomicUsize::new(0), object: None.into() });
        Ok(self.kind.tag() | index << self.index_shift)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_is_retired_before_its_generation_wraps() {
        let table = Table::<u32>::new(Kind::Program);
        let first = table.insert(Arc::new(0)).unwrap();
        let mut previous = first;
        table.remove(first).unwrap();
        for _ in 1..1 << 20 {
            let handle = table.insert(Arc::new(0)).unwrap();
            assert!(handle > previous && Kind::of(handle) == Some(Kind::Program));
            table.remove(handle).unwrap();
            previous = handle;
        }
        assert_eq!(table.slots.count(), 1);
        assert_eq!(table.insert(Arc::new(7)).unwrap(), first + (1 << SYMBOL_BITS));
        assert!(table.peek(first, |_| ()).is_none());
    }

    #[test]
    fn a_symbol_names_its_program_and_no_other_handle_does() {
        let table = Table::<u32>::new(Kind::Program);
        let program = table.insert(Arc::new(7)).unwrap();
        assert_eq!(split_symbol(symbol(program, MAX_SYMBOLS - 1)), (program, MAX_SYMBOLS - 1));
        assert!(table.peek(split_symbol(program).0, |_| ()).is_none());
        assert!(table.peek(symbol(program, 0), |_| ()).is_none());
    }

    #[test]
    fn a_reader_sees_its_own_object_or_none() {
        let table = Table::<u32>::new(Kind::Event);
        let latest = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| {
                for round in 0..20_000 {
                    // Two slots take turns, and each use of one raises its generation.
                    let handle = table.insert(Arc::new(round / 2));
                    if let old @ 1.. = latest.swap(handle.unwrap(), Ordering::Relaxed) {
                        table.remove(old).unwrap();
                    }
                }
            });
            while !writer.is_finished() {
                let handle = latest.load(Ordering::Relaxed);
                table.peek(handle, |object| assert_eq!(**object, (handle >> 28) as u32));
            }
        });
    }
}
