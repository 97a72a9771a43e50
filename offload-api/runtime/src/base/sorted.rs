//! An ordered map for one question: which entry starts at or before an address?
//!
//! It is two levels of sorted arrays. With keys apart from values, a search of 100,000 entries stays
//! in the second-level cache, where one of a `BTreeMap` misses several times.

use offload_plugin_sdk::Address;

const MAX_LEAF: usize = 256;

pub struct Sorted<T> {
    /// Each leaf's lowest possible key, from the second leaf on.
    bounds: Vec<Address>,
    /// None is empty.
    leaves: Vec<Leaf<T>>,
}

struct Leaf<T> {
    keys: Vec<Address>,
    values: Vec<T>,
}

impl<T> Default for Sorted<T> {
    fn default() -> Self {
        Self { bounds: Vec::new(), leaves: Vec::new() }
    }
}

impl<T> Sorted<T> {
    #[inline]
    pub fn at_or_before(&self, key: Address) -> Option<(Address, &T)> {
        let (leaf, index) = self.locate(key)?;
        Some((self.leaves[leaf].keys[index], &self.leaves[leaf].values[index]))
    }

    /// The key is not in the map.
    pub fn insert(&mut self, key: Address, value: T) {
        let at = self.leaf_for(key);
        let Some(leaf) = self.leaves.get_mut(at) else {
            return self.leaves.push(Leaf { keys: vec![key], values: vec![value] });
        };
        let index = leaf.keys.partition_point(|&other| other < key);
        leaf.keys.insert(index, key);
        leaf.values.insert(index, value);
        if leaf.keys.len() == MAX_LEAF {
            let (keys, values) =
                (leaf.keys.split_off(MAX_LEAF / 2), leaf.values.split_off(MAX_LEAF / 2));
            self.bounds.insert(at, keys[0]);
            self.leaves.insert(at + 1, Leaf { keys, values });
        }
    }

    pub fn remove(&mut self, key: Address) -> Option<T> {
        let at = self.leaf_for(key);
        let leaf = self.leaves.get_mut(at)?;
        let index = leaf.keys.binary_search(&key).ok()?;
        leaf.keys.remove(index);
        let value = leaf.values.remove(index);
        if leaf.keys.is_empty() {
            self.leaves.remove(at);
            if !self.bounds.is_empty() {
                self.bounds.remove(at.saturating_sub(1));
            }
        }
        Some(value)
    }

    #[inline]
    fn leaf_for(&self, key: Address) -> usize {
        self.bounds.partition_point(|&bound| bound <= key)
    }

    #[inline]
    fn locate(&self, key: Address) -> Option<(usize, usize)> {
        let leaf = self.leaf_for(key);
        match self.leaves.get(leaf)?.keys.partition_point(|&other| other <= key) {
            0 => leaf.checked_sub(1).map(|before| (before, self.leaves[before].keys.len() - 1)),
            count => Some((leaf, count - 1)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_answers_as_a_b_tree_does_while_it_grows_and_empties() {
        let (mut sorted, mut tree) = (Sorted::default(), BTreeMap::new());
        // Each pass toggles every key once, in its own order.
        for stride in [1, 2999, 7, 1499, 2999, 1] {
            for key in (0..3000).map(|step| step * stride % 3000 * 2) {
                match tree.remove(&key) {
                    Some(value) => assert_eq!(sorted.remove(key), Some(value)),
                    None => {
                        tree.insert(key, stride);
                        sorted.insert(key, stride);
                    }
                }
                for probe in [key, key + 1, key * 31 % 6001] {
                    let expected =
                        tree.range(..=probe).next_back().map(|(&key, value)| (key, value));
                    assert_eq!(sorted.at_or_before(probe), expected);
                }
            }
        }
        assert!(sorted.leaves.is_empty() && sorted.bounds.is_empty());
    }
}
