//! Chooses the group size of a launch that names none. It has to divide the index space exactly.

use std::cmp::Reverse;

use parking_lot::Mutex;

use crate::device::Limits;
use crate::error::Result;

/// Larger groups gain nothing where work-items do not cooperate, and leave a longer tail.
const PREFERRED_SIZE: u32 = 256;
/// Rows of this many make whole accesses, and leave room for a tile whose rows share their cache.
const PREFERRED_WIDTH: u32 = 64;
/// Sizes that use a compute unit equally well to within one part in this many count as equal.
const GRADES: u32 = 16;
const REMEMBERED: usize = 16;

pub struct Request<'a> {
    pub limits: &'a Limits,
    pub size: [usize; 3],
    /// The most work-items along each axis, and in all.
    pub axes: [u32; 3],
    pub most: u32,
    /// The size that keeps a compute unit fullest.
    pub fullest: u32,
    pub lanes: u32,
}

/// A kernel's last choices, the newest last, by index space and local bytes.
#[derive(Default)]
pub struct Choices(Mutex<Vec<(Key, [u32; 3])>>);

type Key = ([usize; 3], usize);

impl Choices {
    #[inline]
    pub fn get_or_choose<'a>(
        &self,
        size: [usize; 3],
        local: usize,
        request: impl FnOnce() -> Result<Request<'a>>,
    ) -> Result<[u32; 3]> {
        let mut known = self.0.lock();
        if let Some(&(_, group)) = known.iter().rfind(|(key, _)| *key == (size, local)) {
            return Ok(group);
        }
        let group = request()?.choose();
        if known.len() == REMEMBERED {
            known.remove(0);
        }
        known.push(((size, local), group));
        Ok(group)
    }
}

impl Request<'_> {
    fn choose(&self) -> [u32; 3] {
        let [xs, ys, zs] =
            [0, 1, 2].map(|axis| divisors(self.size[axis], self.axes[axis].min(self.most)));
        let all = xs.iter().flat_map(|&x| {
            let ys = ys.iter().take_while(move |&&y| x * y <= self.most);
            let zs = &zs;
            ys.flat_map(move |&y| {
                zs.iter().take_while(move |&&z| x * y * z <= self.most).map(move |&z| [x, y, z])
            })
        });
        let target = self.target();
        all.max_by_key(|&group| self.merit(group, target)).unwrap_or([1; 3])
    }

    /// The size to aim for. A small launch is spread over all compute units.
    fn target(&self) -> u32 {
        let items = self.size.into_iter().fold(1, usize::saturating_mul);
        let share = (items / self.limits.units as usize).min(PREFERRED_SIZE as usize) as u32;
        share.min(self.fullest).max(self.lanes)
    }

    /// Each part counts only where those before it are equal.
    fn merit(&self, group: [u32; 3], target: u32) -> impl Ord {
        let Limits { groups, unit_items, unit_groups, .. } = *self.limits;
        let fits =
            (0..3).all(|axis| self.size[axis] / group[axis] as usize <= groups[axis] as usize);
        let (width, items) = (group[0], group.iter().product::<u32>());
        let busy_lanes = GRADES * items / items.next_multiple_of(self.lanes);
        // A unit holds only so many groups, so small ones leave it partly empty.
        let enough = (unit_items / unit_groups).min(target);
        let usage = busy_lanes.min(GRADES * items / enough);
        let distance = |one: u32, other: u32| Reverse(GRADES * one.max(other) / one.min(other));
        let whole_accesses = GRADES * width.min(self.lanes) / self.lanes / 4;
        (
            fits,
            usage * (1 + whole_accesses),
            distance(items, target),
            distance(width, PREFERRED_WIDTH),
        )
    }
}

/// Those up to a limit, in ascending order.
fn divisors(number: usize, limit: u32) -> Vec<u32> {
    let limit = number.min(limit as usize) as u32;
    (1..=limit).filter(|&divisor| number.is_multiple_of(divisor as usize)).collect()
}
