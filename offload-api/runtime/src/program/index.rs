//! From a name to a symbol's number in its program. Nothing is ever removed.
//!
//! A slot holds a short name whole, so most look-ups touch one cache line.
//!
//! # Threading
//! Readers take no lock and write nothing. One writer at a time fills a slot and then publishes its
//! `label`. A full table is copied into one twice as large, and stays for the readers that are still
//! in it; what they miss there, the slow path finds.

use std::hash::Hasher;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use offload_abi::SymbolKind;
use rustc_hash::FxHasher;

use crate::base::handle::MAX_SYMBOLS;

const FIRST_TABLE: usize = 16;
/// Tables stay at most half full.
const TABLES: usize = (2 * MAX_SYMBOLS / FIRST_TABLE).ilog2() as usize + 1;
const NUMBER_MASK: u64 = MAX_SYMBOLS as u64 - 1;
/// The longest name that its key's words spell out.
const MAX_SHORT: usize = 16;

#[derive(Default)]
pub struct Index {
    /// Open addressing.
    tables: [OnceLock<Box<[Slot]>>; TABLES],
    newest: AtomicUsize,
    /// The same, but past the tables once the index is closed.
    newest_if_open: AtomicUsize,
    names: boxcar::Vec<Box<[u8]>>,
}

#[derive(Default)]
struct Slot {
    /// Zero while the slot is free, then a key's tag and the symbol's number.
    label: AtomicU64,
    words: [AtomicU64; 2],
}

#[derive(Clone, Copy, PartialEq)]
struct Key {
    /// The name's length and the kind, above the bits of a number. It is never zero.
    tag: u64,
    /// A short name's bytes, or a long one's hash.
    words: [u64; 2],
}

impl Index {
    pub fn find(&self, name: &[u8], kind: SymbolKind) -> Option<usize> {
        let table = self.tables[self.newest.load(Ordering::Acquire)].get()?;
        self.search(table, name, Key::new(name, kind)?)
    }

    #[inline]
    pub fn find_if_open(&self, name: &[u8], kind: SymbolKind) -> Option<usize> {
        let table = self.tables.get(self.newest_if_open.load(Ordering::Acquire))?.get()?;
        if name.len() > MAX_SHORT {
            return self.find_long(table, name, kind);
        }
        let key = Key::new(name, kind)?;
        let (found, number) = key.probe(table).next()?.read()?;
        if found == key { Some(number) } else { self.search(table, name, key) }
    }

    /// Kept apart, as is the next, so that a short name in its first slot needs few registers.
    #[inline(never)]
    fn find_long(&self, table: &[Slot], name: &[u8], kind: SymbolKind) -> Option<usize> {
        let key = Key::new(name, kind)?;
        let (found, number) = key.probe(table).next()?.read()?;
        let is_it = found == key && *self.names[number] == *name;
        if is_it { Some(number) } else { self.search(table, name, key) }
    }

    #[inline(never)]
    fn search(&self, table: &[Slot], name: &[u8], key: Key) -> Option<usize> {
        let is_match = |&(found, number): &(Key, usize)| {
            found == key && (name.len() <= MAX_SHORT || *self.names[number] == *name)
        };
        key.probe(table).map_while(Slot::read).find(is_match).map(|(_, number)| number)
    }

    pub fn is_full(&self) -> bool {
        self.names.count() == MAX_SYMBOLS
    }

    /// Gives a name the next number. The caller is the only writer, and the index is not full.
    pub fn push(&self, name: &[u8], kind: SymbolKind) -> usize {
        let number = self.names.push(name.into());
        let level = (2 * (number + 1)).div_ceil(FIRST_TABLE).next_power_of_two().ilog2() as usize;
        let table = self.tables[level].get_or_init(|| {
            let table: Box<[_]> = (0..FIRST_TABLE << level).map(|_| Slot::default()).collect();
            let smaller = self.tables[..level].last().and_then(OnceLock::get).into_iter().flatten();
            smaller.filter_map(Slot::read).for_each(|(key, number)| key.enter(&table, number));
            table
        });
        Key::new(name, kind).expect("the kind has been checked").enter(table, number);
        self.newest.store(level, Ordering::Release);
        self.newest_if_open.fetch_max(level, Ordering::Release);
        number
    }

    pub fn is_closed(&self) -> bool {
        self.newest_if_open.load(Ordering::Acquire) == usize::MAX
    }

    pub fn close(&self) {
        self.newest_if_open.store(usize::MAX, Ordering::Release);
    }
}

impl Slot {
    #[inline]
    fn read(&self) -> Option<(Key, usize)> {
        let label = self.label.load(Ordering::Acquire);
        let words = self.words.each_ref().map(|word| word.load(Ordering::Relaxed));
        (label != 0)
            .then_some((Key { tag: label & !NUMBER_MASK, words }, (label & NUMBER_MASK) as usize))
    }
}

impl Key {
    #[inline(always)]
    fn new(name: &[u8], kind: SymbolKind) -> Option<Self> {
        // With the length, the first and last bytes tell all: they overlap or meet.
        fn ends<const N: usize>(name: &[u8]) -> Option<[[u8; N]; 2]> {
            Some([*name.first_chunk()?, *name.last_chunk()?])
        }
        let words = match name.len() {
            0 => [0, 0],
            length @ 1..4 => {
                [name[0].into(), u64::from(name[length / 2]) << 8 | u64::from(name[length - 1])]
            }
            4..8 => ends(name)?.map(|bytes| u32::from_ne_bytes(bytes).into()),
            8..=MAX_SHORT => ends(name)?.map(u64::from_ne_bytes),
            _ => {
                let mut hasher = FxHasher::default();
                hasher.write(name);
                [hasher.finish(), 0]
            }
        };
        let tag = ((name.len() as u64) << 2 | u64::from(kind.0) << 1 | 1) * (NUMBER_MASK + 1);
        (kind.0 <= 1).then_some(Self { tag, words })
    }

    #[inline]
    fn probe(self, table: &[Slot]) -> impl Iterator<Item = &Slot> {
        // Folding a wide product mixes every bit of both words into the low ones.
        let [first, last] = self.words;
        let product =
            u128::from(first ^ 0x243f_6a88_85a3_08d3) * u128::from(last ^ 0x9e37_79b9_7f4a_7c15);
        let folded = product as u64 ^ (product >> 64) as u64;
        let start = (folded ^ folded >> 32) as usize;
        (0..table.len()).map(move |step| &table[start.wrapping_add(step) & (table.len() - 1)])
    }

    fn enter(self, table: &[Slot], number: usize) {
        let slot = self.probe(table).find(|slot| slot.read().is_none()).expect("it is half empty");
        slot.words
            .iter()
            .zip(self.words)
            .for_each(|(word, value)| word.store(value, Ordering::Relaxed));
        slot.label.store(self.tag | number as u64, Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_finds_all_that_was_added_while_tables_grow() {
        let name = |number: usize| format!("{number}{}", "_".repeat(number % 20)).into_bytes();
        let (index, added) = (Index::default(), AtomicUsize::new(0));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for number in 0..20_000 {
                    assert_eq!(index.push(&name(number), SymbolKind::GLOBAL_VARIABLE), number);
                    added.store(number + 1, Ordering::Release);
                }
            });
            for step in 0..100_000usize {
                let Some(number) = step.checked_rem(added.load(Ordering::Acquire)) else {
                    continue;
                };
                assert_eq!(
                    index.find_if_open(&name(number), SymbolKind::GLOBAL_VARIABLE),
                    Some(number)
                );
                assert_eq!(index.find_if_open(&name(number), SymbolKind::KERNEL), None);
            }
        });
    }

    #[test]
    fn a_closed_index_stays_closed() {
        let index = Index::default();
        index.push(b"before", SymbolKind::KERNEL);
        assert_eq!(index.find_if_open(b"before", SymbolKind::KERNEL), Some(0));
        index.close();
        index.push(b"after", SymbolKind::KERNEL);
        assert_eq!(index.find_if_open(b"before", SymbolKind::KERNEL), None);
        assert_eq!(index.find_if_open(b"after", SymbolKind::KERNEL), None);
        assert_eq!(index.find(b"after", SymbolKind::KERNEL), Some(1));
    }

    #[test]
    fn every_byte_of_a_name_and_its_length_count() {
        let index = Index::default();
        for length in 1..40 {
            let name = vec![b'a'; length];
            assert_eq!(index.find_if_open(&name, SymbolKind::KERNEL), None);
            assert_eq!(index.push(&name, SymbolKind::KERNEL), length - 1);
            assert_eq!(index.find_if_open(&name, SymbolKind(2)), None);
            for changed in 0..length {
                let mut other = name.clone();
                other[changed] = b'b';
                assert_eq!(index.find_if_open(&other, SymbolKind::KERNEL), None);
            }
        }
    }
}
