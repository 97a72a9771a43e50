//! What entering, leaving and `target update` do with a construct's items.

use std::ops::Range;

use super::table::{Mapping, Storage, Table, host_base};
use super::transfer::{Direction, Transfers};
use super::{Items, strided};
use crate::abi::{Item, MapType};
use crate::error::{Error, Result, ensure, error};
use crate::ol::{AllocType, Queue};
use crate::{Address, registry};

/// What allocations are aligned to. A section is placed so that its base is aligned as well.
const ALIGNMENT: usize = 256;
const POINTER: usize = size_of::<Address>();

fn is_storage(item: &&Item) -> bool {
    !item.kind.has(MapType::LITERAL | MapType::PRIVATE | MapType::ATTACH)
}

/// The part of an item that a mapping holds.
fn overlap(item: &Item, mapping: &Mapping) -> Range<Address> {
    item.start.max(mapping.host.start)..(item.start + item.size).min(mapping.host.end)
}

/// An implicit item may be mapped in part.
fn matches(item: &Item, mapping: &Mapping) -> bool {
    item.size == 0 || item.kind.has(MapType::IMPLICIT) || mapping.contains(item.start, item.size)
}

/// Fails for an item that is not mapped, if it has to be.
pub(super) fn check_absent(item: &Item) -> Result {
    ensure!(
        !item.kind.has(MapType::PRESENT) || registry::shares_memory(),
        "{item} has the 'present' modifier, but is not mapped"
    );
    Ok(())
}

fn check_size(item: &Item) -> Result {
    let is_possible =
        item.size <= isize::MAX as usize && item.start.checked_add(item.size).is_some();
    if is_possible { Ok(()) } else { Err(impossible_size(item)) }
}

#[cold]
fn impossible_size(item: &Item) -> Error {
    let name = item.name.item().map_or("an item".into(), |name| format!("'{name}'"));
    error!("{name} at {:#x} has the impossible size {}", item.start, item.size as isize)
}

/// The count that an item changes, unless its construct has changed it already.
#[inline]
fn count_of<'m>(item: &Item, mapping: &'m mut Mapping, construct: u64) -> Option<&'m mut u64> {
    let is_hold = item.kind.has(MapType::HOLD);
    let last = std::mem::replace(&mut mapping.counted_by[usize::from(is_hold)], construct);
    (last != construct).then_some(if is_hold {
        &mut mapping.holds
    } else {
        &mut mapping.references
    })
}

/// Maps the items, and enqueues their uploads.
///
/// # Safety
/// The items describe the program's memory, which is valid until the queue has been synced.
#[inline]
pub unsafe fn enter(table: &mut Table, queue: Queue, items: &[Item]) -> Result {
    let (construct, mut uploads) = (table.next_construct(), Transfers::default());
    let mut has_made_any = false;
    for item in items.iter().filter(is_storage) {
        check_size(item)?;
        let mapping = match table.find_mut(item.start, item.size) {
            Some(mapping) if matches(item, mapping) => mapping,
            Some(mapping) => {
                return Err(error!("{item} extends the existing mapping of {mapping}"));
            }
            None => {
                check_absent(item)?;
                if item.size == 0 || registry::shares_memory() && !item.kind.has(MapType::CLOSE) {
                    continue;
                }
                has_made_any = true;
                // SAFETY: the caller's promise is the same.
                table.insert(unsafe { allocate(queue, item, construct) }?)
            }
        };
        if let Some(count) = count_of(item, mapping, construct) {
            *count += 1;
        }
        if item.kind.has(MapType::TO)
            && (mapping.made_by == construct || item.kind.has(MapType::ALWAYS))
        {
            uploads.push(overlap(item, mapping));
        }
    }
    for item in items.iter().filter(|item| !item.kind.has(MapType::LITERAL | MapType::PRIVATE)) {
        let may_attach = has_made_any || item.kind.has(MapType::ALWAYS);
        if item.kind.has(MapType::POINTER_AND_OBJECT)
            || item.kind.has(MapType::ATTACH) && may_attach
        {
            // SAFETY: the caller's promise is the same.
            uploads.extend(unsafe { attach(table, item, construct) });
        }
    }
    // SAFETY: the caller's promise is the same.
    unsafe { uploads.run(table, queue, Direction::ToDevice) }
}

/// # Safety
/// The item describes the program's memory.
unsafe fn allocate(queue: Queue, item: &Item, construct: u64) -> Result<Mapping> {
    ensure!(item.start != 0, "{item} cannot be mapped, as its pointer is null");
    // SAFETY: the caller's promise is the same.
    let base = unsafe { host_base(item) };
    let padding = item.start.wrapping_sub(base) % ALIGNMENT;
    let allocation = queue.device.allocate(AllocType::DEVICE, padding + item.size);
    let allocation =
        allocation.map_err(|error| Error::from(error).within(format!("cannot map {item}")))?;
    let (host, device) = (item.start..item.start + item.size, allocation.address() + padding);
    let mapping = Mapping::new(host, device, Storage::Counted(allocation));
    Ok(Mapping { base, made_by: construct, name: item.name.item(), ..mapping })
}

/// Points the device's copy of an item's base pointer at the item, and returns what to upload.
///
/// # Safety
/// The item describes the program's memory.
unsafe fn attach(table: &mut Table, item: &Item, construct: u64) -> Option<Range<Address>> {
    let mut size = POINTER;
    if item.kind.has(MapType::ATTACH) {
        size = size.max(item.size);
        let (pointer, target) = (table.find(item.base, size)?, table.find(item.start, 0)?);
        let is_new = pointer.made_by == construct || target.made_by == construct;
        if !is_new && !item.kind.has(MapType::ALWAYS) {
            return None;
        }
    }
    // SAFETY: the caller's promise is the same.
    let value = unsafe { table.device_base(item) };
    let pointer =
        table.find_mut(item.base, size).filter(|found| found.contains(item.base, size))?;
    let is_unchanged = pointer.attached.insert(item.base, value) == Some(value);
    // Anything larger than a pointer is an array descriptor, whose bounds may have changed.
    (!is_unchanged || size > POINTER).then_some(item.base..item.base + size)
}

/// Unmaps the items, and waits for their downloads.
///
/// # Safety
/// The items describe the program's memory.
#[inline]
pub unsafe fn exit(table: &mut Table, queue: Queue, items: &[Item]) -> Result {
    let construct = table.next_construct();
    let mut unused = Vec::new();
    let mut may_download = false;
    for item in items.iter().filter(is_storage) {
        check_size(item)?;
        let found = table.find_mut(item.start, item.size);
        let Some(mapping) = found.filter(|mapping| matches(item, mapping)) else {
            check_absent(item)?;
            continue;
        };
        if let Some(count) = count_of(item, mapping, construct) {
            *count = count.saturating_sub(1);
        }
        if item.kind.has(MapType::DELETE) {
            mapping.references = 0;
        }
        may_download |= item.kind.has(MapType::ALWAYS);
        if mapping.is_unused() {
            unused.push(mapping.host.end);
        }
    }
    if unused.is_empty() && !may_download {
        return Ok(());
    }
    let mut downloads = Transfers::default();
    for item in items.iter().filter(is_storage).filter(|item| item.kind.has(MapType::FROM)) {
        if let Some(mapping) = table.find(item.start, item.size)
            && matches(item, mapping)
            && (mapping.is_unused() || item.kind.has(MapType::ALWAYS))
        {
            downloads.push(overlap(item, mapping));
        }
    }
    // SAFETY: the caller's promise is the same.
    unsafe { downloads.run(table, queue, Direction::ToHost) }?;
    unused.into_iter().for_each(|end| table.remove(end));
    Ok(())
}

/// Copies the items that are mapped, and waits for the downloads.
///
/// # Safety
/// The items describe the program's memory, which is valid until the queue has been synced.
pub unsafe fn update(table: &mut Table, queue: Queue, items: &Items) -> Result {
    for (kind, direction) in
        [(MapType::TO, Direction::ToDevice), (MapType::FROM, Direction::ToHost)]
    {
        let mut transfers = Transfers::default();
        for item in items.mapped().iter().filter(is_storage).filter(|item| item.kind.has(kind)) {
            if item.kind.has(MapType::STRIDED) {
                // SAFETY: the caller's promise is the same.
                unsafe { strided::plan(table, items.listed(), item, &mut transfers) }?;
                continue;
            }
            check_size(item)?;
            match table.find(item.start, item.size) {
                Some(mapping) if matches(item, mapping) => transfers.push(overlap(item, mapping)),
                _ => check_absent(item)?,
            }
        }
        // SAFETY: the caller's promise is the same.
        unsafe { transfers.run(table, queue, direction) }?;
    }
    Ok(())
}
