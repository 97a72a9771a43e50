//! Fills: by the device where it can, and otherwise by copies.

use std::borrow::Cow;
use std::sync::Arc;

use offload_plugin_sdk::{Address, Extent, MemoryKind, Result, Space, ensure};

use super::end::{Backing, End};
use super::route::Side;
use super::{Op, transfer};
use crate::base::rows::{Rows, Window};
use crate::device::{Device, Devices};
use crate::memory::{Access, Memory, Pin};
use crate::queue::{Command, Queue};

/// A fill by copies starts with this much, where the row is that long.
const SEED_BYTES: usize = 64 << 10;

pub struct Fill<'a> {
    pub(super) owner: Arc<Device>,
    end: End,
    pattern: &'a [u8],
    /// The pins, if it crosses several, which no driver fills at once. That happens where two
    /// devices' registrations overlap.
    crossed: Vec<Arc<Pin>>,
}

/// `queue` is the device of the queue, if there is one. The extent is not empty, and its width is a
/// multiple of the pattern.
pub fn check<'a>(
    memory: &Memory,
    queue: Option<&Arc<Device>>,
    (address, pitch): (Address, usize),
    extent: Extent,
    pattern: &'a [u8],
) -> Result<Op<'a>> {
    let given = Access::new("Ptr", address, pitch, extent)?;
    let (address, backing, owner) = resolve(memory, given, queue)?;
    let (access, mut crossed) = (Access { address, ..given }, Vec::new());
    if let Backing::Registered(first) = &backing
        && access.range().end > first.range.end
    {
        crossed = memory.registry.pins_in(&owner, &access.range());
        let registered = memory.registry.furthest_reaching(&owner, address);
        access.ensure_within(&registered.unwrap_or(first.range.clone()), "registered range")?;
    }
    if let Some(device) = queue {
        let is_exclusive = matches!(&backing, Backing::Owned(it) if it.kind == MemoryKind::Device);
        ensure!(
            device.handle == owner.handle || !is_exclusive && device.reaches(&owner),
            INVALID_DEVICE,
            "the queue belongs to {device}, but {given} to {owner}"
        );
    }

    let (pitch, extent) = match extent.height == 1 || pitch == extent.width {
        true => (access.length, Extent { width: access.length, height: 1 }),
        false => (pitch, extent),
    };
    // SAFETY: the rectangle has been checked against its backing.
    let end = unsafe { End::new(address, pitch, extent, backing) };
    end.ensure_writable()?;
    Ok(Op::Fill(Fill { owner, end, pattern: shortest_period(pattern), crossed }))
}

/// The host's address, the memory and its device.
fn resolve(
    memory: &Memory,
    access: Access,
    asked: Option<&Arc<Device>>,
) -> Result<(Address, Backing, Arc<Device>)> {
    let Memory { devices, registry, .. } = memory;
    let mut owned = access.in_own_memory(memory)?;
    if owned.is_none() {
        let is_reached = |device: &Device| asked.is_none_or(|asked| asked.reaches(device));
        let pinned = registry.pin_at(access.address, is_reached);
        if let Some((pin, address)) = pinned.or_else(|| registry.pin_at(access.address, |_| true)) {
            let owner = pin.device.clone();
            return Ok((address, Backing::Registered(pin), owner));
        }
        let candidates = asked.map_or_else(|| devices_to_ask(devices), |asked| vec![asked]);
        let mut answers = candidates.iter().map(|it| registry.foreign(devices, access, it));
        owned = answers.find_map(Result::transpose).transpose()?;
    }
    let owned = owned.ok_or_else(|| access.refuse("is in no allocation"))?;
    let owner = owned.device.clone();
    Ok((access.address, Backing::Owned(owned), owner))
}

/// Whose drivers may know a pointer. Opening a device is dear, so one stands for its peers.
fn devices_to_ask(devices: &Devices) -> Vec<&Arc<Device>> {
    let mut devices: Vec<_> = devices.all().filter(|it| it.ensure_alive().is_ok()).collect();
    devices.retain(|device| device.opened().is_some() || device.traits().reaches_peers);
    devices.sort_by_key(|device| (device.peer_group(), device.opened().is_none()));
    devices.dedup_by_key(|device| device.peer_group());
    devices
}

/// Drivers are fastest with short patterns, and many long ones are a short one repeated.
fn shortest_period(pattern: &[u8]) -> &[u8] {
    let repeats = |&period: &usize| {
        pattern.len().is_multiple_of(period)
            && pattern[period..] == pattern[..pattern.len() - period]
    };
    let periods = (0..pattern.len().ilog2()).map(|bit| 1 << bit);
    &pattern[..periods.into_iter().find(repeats).unwrap_or(pattern.len())]
}

impl Fill<'_> {
    pub(super) fn end(&self) -> &End {
        &self.end
    }

    pub(super) fn enqueue(&self, queue: &Arc<Queue>) -> Result<()> {
        match self.as_command(&queue.device) {
            Some(command) => queue.enqueue(command).map(drop),
            None => self.by_copies(|to, from| transfer::enqueue(queue, to, from).map(drop)),
        }
    }

    /// `None` if the device cannot do it by itself.
    pub(super) fn as_command(&self, device: &Device) -> Option<Command<'_>> {
        let (side, rows) = self.end.seen_from(device);
        let is_short = self.pattern.len() <= device.traits().max_fill_pattern;
        (matches!(side, Side::Device | Side::Pinned) && is_short && self.crossed.is_empty())
            .then(|| Command::Fill(rows, self.pattern.into()))
    }

    /// Uploads the start of the first row, then doubles it along the row and down the rows. `copy`
    /// takes a destination and a source, which it consumes if that is pageable.
    pub(super) fn by_copies(&self, mut copy: impl FnMut(&End, &End) -> Result<()>) -> Result<()> {
        let whole = self.end.rows.extent();
        let seed = match whole.width.min(SEED_BYTES) / self.pattern.len() {
            0 | 1 => Cow::Borrowed(self.pattern),
            times => Cow::Owned(self.pattern.repeat(times)),
        };
        let part = |row, column, extent| self.end.window(Window { row, column, extent });
        let mut done = Extent { width: seed.len(), height: 1 };
        // SAFETY: a pageable source is consumed when its copy is enqueued.
        let source = unsafe { Rows::packed(seed.as_ptr() as _, Space::Pageable, done) };
        copy(&part(0, 0, done), &End::pageable(source))?;
        while done.width < whole.width {
            let next = Extent { width: done.width.min(whole.width - done.width), height: 1 };
            copy(&part(0, done.width, next), &part(0, 0, next))?;
            done.width += next.width;
        }
        while done.height < whole.height {
            let next = Extent { height: done.height.min(whole.height - done.height), ..whole };
            copy(&part(done.height, 0, next), &part(0, 0, next))?;
            done.height += next.height;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_shrinks_only_to_a_period_that_divides_it() {
        assert_eq!(shortest_period(&[7; 17]), [7]);
        assert_eq!(shortest_period(&[1, 2, 1, 2, 1, 2]), [1, 2]);
        assert_eq!(shortest_period(&[1, 2, 1, 2, 1]), [1, 2, 1, 2, 1]);
        assert_eq!(shortest_period(&[1, 2, 3, 4, 1, 2, 3, 5]), [1, 2, 3, 4, 1, 2, 3, 5]);
        assert_eq!(shortest_period(&[9]), [9]);
    }
}
