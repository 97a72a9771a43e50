//! What a program has advised about pages of managed memory. It is kept only for the queries.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;
use rangemap::RangeMap;

use crate::abi::Address;

pub const PAGE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    ReadMostly,
    CoarseGrain,
    PreferredLocation,
    LastPrefetch,
    AccessedBy(i32),
}

static ADVICE: Mutex<BTreeMap<Topic, RangeMap<Address, i32>>> = Mutex::new(BTreeMap::new());

/// The whole pages that a range touches, as far as they are its allocation's: small ones share a page.
pub fn pages(range: Range<Address>, allocation: Range<Address>) -> Range<Address> {
    let offset = (range.start - allocation.start) / PAGE * PAGE;
    let end = (range.end - allocation.start).next_multiple_of(PAGE);
    allocation.start + offset..allocation.end.min(allocation.start + end)
}

pub fn set(topic: Topic, range: Range<Address>, value: Option<i32>) {
    let mut advice = ADVICE.lock();
    let ranges = advice.entry(topic).or_default();
    match value {
        Some(value) => ranges.insert(range, value),
        None => ranges.remove(range),
    }
}

/// The value that holds for all of a range, if one does.
pub fn get(topic: Topic, range: &Range<Address>) -> Option<i32> {
    // Neighbours with the same value are merged.
    let advice = ADVICE.lock();
    let (found, &value) = advice.get(&topic)?.get_key_value(&range.start)?;
    (found.end >= range.end).then_some(value)
}

pub fn forget(range: Range<Address>) {
    ADVICE.lock().values_mut().for_each(|ranges| ranges.remove(range.clone()));
}
