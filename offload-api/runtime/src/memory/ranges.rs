//! Ranges of addresses that do not overlap within one owner.

use std::collections::BTreeMap;
use std::ops::Range;

use offload_plugin_sdk::Address;

/// By owner and start, with their ends.
pub struct Ranges<T>(BTreeMap<(usize, Address), (Address, T)>);

impl<T> Default for Ranges<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Ranges<T> {
    pub fn insert(&mut self, owner: usize, range: Range<Address>, value: T) {
        self.0.insert((owner, range.start), (range.end, value));
    }

    pub fn remove(&mut self, owner: usize, start: Address) -> Option<T> {
        self.0.remove(&(owner, start)).map(|(_, value)| value)
    }

    pub fn at(&mut self, owner: usize, start: Address) -> &mut T {
        &mut self.0.get_mut(&(owner, start)).expect("the range was just found").1
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.values().map(|(_, value)| value)
    }

    /// Those that have a range, in order.
    pub fn owners(&self) -> impl Iterator<Item = usize> {
        let first_from = |owner| self.0.range((owner, 0)..).next().map(|(key, _)| key.0);
        std::iter::successors(first_from(0), move |&owner| first_from(owner + 1))
    }

    pub fn holding(&self, owner: usize, address: Address) -> Option<(Range<Address>, &T)> {
        let (&(_, start), (end, value)) =
            self.0.range((owner, 0)..=(owner, address)).next_back()?;
        (address < *end).then_some((start..*end, value))
    }

    pub fn overlapping(
        &self,
        owner: usize,
        range: &Range<Address>,
    ) -> impl Iterator<Item = (Range<Address>, &T)> + use<'_, T> {
        let before = self.0.range((owner, 0)..(owner, range.start)).next_back();
        let reaching_in = before.filter(|(_, (end, _))| *end > range.start);
        let starting_in = self.0.range((owner, range.start)..(owner, range.end));
        reaching_in
            .into_iter()
            .chain(starting_in)
            .map(|(&(_, start), (end, value))| (start..*end, value))
    }
}
