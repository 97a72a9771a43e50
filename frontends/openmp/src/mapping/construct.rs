//! What entering, leaving and `target update` do with a construct's items.

use std::ops::Range;

use super::buffer::Buffer;
use super::table::{Mapping, Table, host_base};
use super::transfer::Direction;
use super::{Items, Plan, strided};
use crate::Address;
use crate::abi::{Item, MapType};
use crate::device::Device;
use crate::error::{Error, Result, ensure, error, warn_once};
use crate::observe::info::{self, Change};
use crate::settings::settings;

const POINTER: usize = size_of::<Address>();

fn storage(items: &[Item]) -> impl DoubleEndedIterator<Item = (usize, &Item)> {
    items.iter().enumerate().filter(|(_, item)| item.is_storage())
}

/// The part of an item that a mapping holds.
fn overlap(item: &Item, mapping: &Mapping) -> Range<Address> {
    item.start.max(mapping.host.start)..(item.start + item.size).min(mapping.host.end)
}

/// An implicit item may be mapped in part.
#[inline]
fn matches(item: &Item, mapping: &Mapping) -> bool {
    item.size == 0 || item.kind.has(MapType::IMPLICIT) || mapping.contains(item.start, item.size)
}

/// Fails for an item that is not mapped, if it has to be.
pub(super) fn check_absent(device: &Device, item: &Item) -> Result {
    ensure!(
        !item.kind.has(MapType::PRESENT) || device.shares_memory(),
        "{item} has the 'present' modifier, but is not mapped"
    );
    Ok(())
}

/// Such an item counts as absent, as under LLVM. That is hardly ever what its author meant.
#[cold]
pub(super) fn report_overhang(item: &Item, mapping: &Buffer, outcome: &str) {
    warn_once(&format!("{}{outcome}", item.name.get().unwrap_or_default()), || {
        format!("{item} reaches beyond the mapping of {mapping}, so it {outcome}")
    });
}

#[inline]
fn check_size(item: &Item) -> Result {
    let is_possible =
        item.size <= isize::MAX as usize && item.start.checked_add(item.size).is_some();
    if is_possible { Ok(()) } else { Err(impossible_size(item)) }
}

#[cold]
fn impossible_size(item: &Item) -> Error {
    let name = item.name_or("an item");
    error!("{name} at {:#x} has the impossible size {}", item.start, item.size as isize)
}

/// Changes the count that an item stands for, unless its construct has changed it already.
#[inline]
fn count(item: &Item, mapping: &mut Mapping, construct: u64, change: Change) -> Change {
    let is_hold = item.kind.has(MapType::HOLD);
    if std::mem::replace(&mut mapping.counted_by[usize::from(is_hold)], construct) == construct {
        return Change::None;
    }
    let count = if is_hold { &mut mapping.holds } else { &mut mapping.references };
    *count = if change == Change::Raised { *count + 1 } else { count.saturating_sub(1) };
    change
}

/// Maps the items, and plans their uploads.
///
/// # Safety
/// The items describe the program's memory.
#[inline]
pub unsafe fn enter(device: &Device, table: &mut Table, items: &[Item], plan: &mut Plan) -> Result {
    let construct = table.next_construct();
    plan.follow_items(table, items);
    let mut has_made_any = false;
    for (turn, item) in storage(items) {
        check_size(item)?;
        plan.set_turn(turn);
        let mapping = match table.find_mut(item.start, item.size) {
            Some(mapping) if matches(item, mapping) => {
                let change = count(item, mapping, construct, Change::Raised);
                plan.tell(info::LOOKUPS, || info::found(item, mapping, true, change));
                mapping
            }
            Some(mapping) => {
                return Err(error!("{item} extends the existing mapping of {}", mapping.buffer));
            }
            None if !needs_copy(device, item, plan)? => continue,
            None => {
                // SAFETY: the caller's promise is the same.
                let base = unsafe { host_base(item) };
                let mapping = table.insert(Buffer::allocate(device, item, base)?);
                (mapping.base, mapping.made_by, has_made_any) = (base, construct, true);
                count(item, mapping, construct, Change::Raised);
                plan.note_allocation(&mapping.buffer);
                plan.tell(info::CHANGES, || info::created(item, mapping));
                mapping
            }
        };
        if item.kind.has(MapType::TO)
            && (mapping.made_by == construct || item.kind.has(MapType::ALWAYS))
        {
            plan.copy(Direction::ToDevice, overlap(item, mapping));
        }
        if item.size == 0 {
            // A pointer stands for the mapping's nearest byte.
            let start = item.start.max(mapping.host.start).min(mapping.host.end - 1);
            plan.follow(table, &(start..start + 1));
        }
    }
    plan.set_turn(items.len());
    for item in
        items.iter().filter(|item| item.kind.has(MapType::POINTER_AND_OBJECT | MapType::ATTACH))
    {
        let is_always = item.kind.has(MapType::ALWAYS) || settings().always_attaches;
        if !item.kind.has(MapType::LITERAL | MapType::PRIVATE)
            && (item.kind.has(MapType::POINTER_AND_OBJECT) || has_made_any || is_always)
            // SAFETY: the caller's promise is the same.
            && let Some(pointer) = unsafe { attach(table, item, construct, is_always) }
        {
            plan.copy(Direction::ToDevice, pointer);
        }
    }
    plan.seal(table, true);
    Ok(())
}

/// Whether an item that is not mapped gets memory on the device.
fn needs_copy(device: &Device, item: &Item, plan: &mut Plan) -> Result<bool> {
    check_absent(device, item)?;
    if item.size == 0 {
        if !item.kind.has(MapType::IMPLICIT) && item.kind.parent().is_none() && item.kind.0 != 0 {
            plan.tell(info::ABSENCES, || info::absent(item));
        }
        return Ok(false);
    }
    // `close` asks for a copy only of a program that knows that memory is shared.
    let is_close = item.kind.has(MapType::CLOSE) && crate::registry::shares_memory();
    let is_shared = device.shares_memory() && !is_close;
    if is_shared {
        plan.tell(info::CHANGES, || info::shared(item));
    }
    Ok(!is_shared)
}

/// Points the device's copy of an item's base pointer at the item, and returns what to upload.
///
/// # Safety
/// The item describes the program's memory.
unsafe fn attach(
    table: &mut Table,
    item: &Item,
    construct: u64,
    is_always: bool,
) -> Option<Range<Address>> {
    let mut size = POINTER;
    let is_new = |target: &Mapping| target.made_by == construct;
    let has_new_target = table.find(item.start, 0).is_some_and(is_new);
    if item.kind.has(MapType::ATTACH) {
        size = size.max(item.size);
        let (pointer, _target) = (table.find(item.base, size)?, table.find(item.start, 0)?);
        if !is_new(pointer) && !has_new_target && !is_always {
            return None;
        }
    }
    // SAFETY: the caller's promise is the same.
    let value = unsafe { table.device_base(item) };
    let pointer =
        table.find_mut(item.base, size).filter(|found| found.contains(item.base, size))?;
    let is_unchanged = pointer.attached.insert(item.base, value) == Some(value);
    // A region may have overwritten the pointer. Anything larger than one is an array descriptor,
    // whose bounds may have changed.
    (!is_unchanged || has_new_target || is_always || size > POINTER)
        .then_some(item.base..item.base + size)
}

/// Unmaps the items, last first, and plans their downloads.
#[inline]
pub fn exit(device: &Device, table: &mut Table, items: &[Item], plan: &mut Plan) -> Result {
    let construct = table.next_construct();
    plan.follow_items(table, items);
    let mut unused = Vec::new();
    let mut may_download = false;
    for (position, item) in storage(items).rev() {
        check_size(item)?;
        let mapping = match table.find_mut(item.start, item.size) {
            Some(mapping) if matches(item, mapping) => mapping,
            partial => {
                check_absent(device, item)?;
                if let Some(mapping) = partial {
                    report_overhang(item, mapping, "is neither copied back nor unmapped");
                }
                continue;
            }
        };
        let change = count(item, mapping, construct, Change::Lowered);
        if item.kind.has(MapType::DELETE) {
            mapping.references = 0;
        }
        plan.set_turn(items.len() - position);
        plan.tell(info::LOOKUPS, || info::found(item, mapping, false, change));
        may_download |= item.kind.has(MapType::ALWAYS);
        if mapping.is_unused() {
            unused.push(mapping.host.end);
        }
    }
    if unused.is_empty() && !may_download {
        return Ok(());
    }
    for (position, item) in storage(items).filter(|(_, item)| item.kind.has(MapType::FROM)) {
        if let Some(mapping) = table.find(item.start, item.size)
            && matches(item, mapping)
            && (mapping.is_unused() || item.kind.has(MapType::ALWAYS))
        {
            plan.set_turn(items.len() - position);
            plan.copy(Direction::ToHost, overlap(item, mapping));
        }
    }
    plan.seal(table, true);
    for removed in unused.into_iter().filter_map(|end| table.remove(end)) {
        plan.keep_until_finished(removed);
    }
    Ok(())
}

/// Plans the copies of the items that are mapped.
///
/// # Safety
/// The items describe the program's memory.
pub unsafe fn update(device: &Device, table: &mut Table, items: &Items, plan: &mut Plan) -> Result {
    table.next_construct();
    plan.follow_items(table, items.mapped());
    for (turn, item) in storage(items.mapped()) {
        plan.set_turn(turn);
        for (kind, direction) in
            [(MapType::TO, Direction::ToDevice), (MapType::FROM, Direction::ToHost)]
        {
            if !item.kind.has(kind) {
                continue;
            }
            // SAFETY: the caller's promise is the same.
            if let Some(section) = unsafe { strided::Section::of(item, items.listed(), table) }? {
                section.plan(device, table, direction, plan)?;
                continue;
            }
            check_size(item)?;
            match table.find(item.start, item.size) {
                Some(mapping) if matches(item, mapping) => {
                    plan.copy(direction, overlap(item, mapping));
                }
                partial => {
                    check_absent(device, item)?;
                    if let Some(mapping) = partial {
                        report_overhang(item, mapping, "is not updated");
                    }
                }
            }
        }
    }
    plan.seal(table, false);
    Ok(())
}

/// Where a byte is on the device, once any construct that maps or unmaps it has copied it.
pub fn look_up(device: &Device, host: Address) -> Result<Option<Address>> {
    let (table, mut plan) = (device.table.lock(), Plan::default());
    plan.follow(&table, &(host..host.saturating_add(1)));
    let address = table.translate(host, 1);
    drop(table);
    plan.wait_for_earlier().map(|()| address)
}
