//! Finds accesses to one element that nothing orders.

use crate::scalar::{Invalid, Op};

/// Who made an access, and after how many barriers of the group and syncs of the warp.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub group: u32,
    pub barriers: u32,
    pub warp: u32,
    pub syncs: u32,
    pub item: u32,
}

/// In place of a group, a warp or a work-item, for accesses by more than one.
const SEVERAL: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Those with one operation commute.
    Atomic(Op),
    Ticket,
}

/// The latest accesses of each kind to an element.
#[derive(Clone, Default)]
pub struct History(Vec<(Access, Stamp)>);

impl History {
    pub fn record(&mut self, access: Access, now: Stamp) -> Result<(), Invalid> {
        let mut is_new = true;
        for (earlier, stamp) in &mut self.0 {
            let unordered = stamp.joined_unless_before(now);
            if unordered.is_some() && (*earlier != access || access == Access::Write) {
                return Err("a race");
            }
            if *earlier == access {
                (*stamp, is_new) = (unordered.unwrap_or(now), false);
            }
        }
        self.0.extend(is_new.then_some((access, now)));
        Ok(())
    }
}

impl Stamp {
    /// A stamp that stands for both, or `None` if this one happens before `now`.
    fn joined_unless_before(self, now: Self) -> Option<Self> {
        if self.group != now.group {
            Some(Self { group: SEVERAL, ..now })
        } else if self.barriers != now.barriers {
            None
        } else if self.warp != now.warp {
            Some(Self { warp: SEVERAL, ..now })
        } else if self.syncs != now.syncs || self.item == now.item {
            None
        } else {
            Some(Self { item: SEVERAL, ..now })
        }
    }
}
