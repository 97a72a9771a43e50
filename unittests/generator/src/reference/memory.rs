//! The bytes of variables and buffers.

use fastrand::Rng;

use super::races::{Access, History, Stamp};
use crate::scalar::{Invalid, Ty};
use crate::tree::{Space, Variable};

const MAX_BUFFER_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Storage<'a> {
    variable: &'a Variable,
    /// A private variable has a copy for each work-item.
    bytes: Vec<u8>,
    is_set: Vec<bool>,
    histories: Vec<History>,
    /// What a buffer held before the launch.
    before: Vec<u8>,
    rng: Rng,
}

/// A buffer, which ends with the last element that the launch reaches.
pub struct Contents {
    pub before: Vec<u8>,
    after: Vec<u8>,
    word: Ty,
}

impl<'a> Storage<'a> {
    pub fn new(variable: &'a Variable, items: usize, seed: u64) -> Self {
        let (copies, histories) = match variable.space {
            Space::Private => (items, 0),
            Space::Shared | Space::DynamicShared => (1, variable.count),
            Space::Global => (0, 0),
        };
        let size = copies * variable.count * variable.element.size();
        Self {
            variable,
            bytes: vec![0; size],
            is_set: vec![false; size],
            histories: vec![History::default(); histories],
            before: Vec::new(),
            rng: Rng::with_seed(seed),
        }
    }

    /// Makes sure that there are `size` bytes. A buffer grows to that.
    pub fn reach(&mut self, size: usize) -> Result<(), Invalid> {
        let Variable { element, count, space, .. } = *self.variable;
        if space != Space::Global {
            return (size <= count * element.size()).then_some(()).ok_or("an index is too large");
        }
        if size > MAX_BUFFER_BYTES {
            return Err("a buffer is too large");
        }
        if size > self.bytes.len() {
            let (elements, word) = (size.div_ceil(element.size()), element.word());
            while self.before.len() < elements * element.size() {
                let bits = word.encode(random(word, &mut self.rng));
                self.before.extend(&bits.to_le_bytes()[..word.size()]);
            }
            self.bytes.extend(&self.before[self.bytes.len()..]);
            self.is_set.resize(self.bytes.len(), true);
            self.histories.resize(elements, History::default());
        }
        Ok(())
    }

    /// The bytes for an access, if that is valid.
    pub fn access(
        &mut self,
        mut offset: usize,
        size: usize,
        access: Access,
        now: Stamp,
    ) -> Result<&mut [u8], Invalid> {
        self.reach(offset + size)?;
        let Variable { element, count, space, .. } = *self.variable;
        if space == Space::Private {
            offset += now.item as usize * count * element.size();
        } else {
            self.histories[offset / element.size()].record(access, now)?;
        }
        let is_set = &mut self.is_set[offset..offset + size];
        if access == Access::Write {
            is_set.fill(true);
        } else if is_set.contains(&false) {
            return Err("a read of what was never written");
        }
        Ok(&mut self.bytes[offset..offset + size])
    }

    pub fn into_contents(self) -> Contents {
        Contents { before: self.before, after: self.bytes, word: self.variable.element.word() }
    }
}

/// Small numbers are frequent, so that tests for zero and for equality go both ways.
fn random(ty: Ty, rng: &mut Rng) -> u64 {
    match rng.u32(..4) {
        _ if ty.is_float() => (f64::from(rng.i32(-64..64)) / 4.0).to_bits(),
        0 => rng.u64(..3),
        _ => rng.u64(..),
    }
}

impl Contents {
    /// Describes the first word of `actual` that is wrong. The sign of a zero does not count.
    pub fn difference(&self, actual: &[u8]) -> Option<String> {
        assert_eq!(actual.len(), self.after.len());
        if actual == self.after {
            return None;
        }
        let ty = self.word;
        let word = |bytes: &[u8], i: usize| ty.decode(bits(&bytes[i * ty.size()..][..ty.size()]));
        let shown = |bytes: &[u8], i| match word(bytes, i) {
            value if ty.is_float() => (f64::from_bits(value) + 0.0).to_string(),
            value => format!("{:#x}", ty.unsigned().wrap(value)),
        };
        let words = actual.len() / ty.size();
        let mut wrong = (0..words).filter(|&i| shown(actual, i) != shown(&self.after, i));
        let first = wrong.next()?;
        let [is, should, was] = [actual, &self.after, &self.before].map(|all| shown(all, first));
        let (name, count) = (ty.name(), wrong.count() + 1);
        Some(format!(
            "{name} {first} is {is}, not {should} (it was {was}); {count} of {words} are wrong"
        ))
    }
}

pub fn bits(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
