//! A construct's items, and what its user-defined mappers make of them.

use smallvec::SmallVec;

use super::strided::Section;
use super::transfer::Block;
use crate::abi::{Item, ItemArrays, MapType, Mapper, SourceText, array};
use crate::device::Device;
use crate::error::Result;

#[derive(Default)]
pub struct Items {
    listed: SmallVec<[Item; 8]>,
    /// `None` unless an item has a mapper.
    expanded: Option<Vec<Item>>,
}

impl Items {
    /// Mappers are the program's code, so no lock may be held.
    ///
    /// # Safety
    /// The arrays and their count are the compiler's.
    #[inline]
    pub unsafe fn read(&mut self, device: &Device, arrays: &ItemArrays, count: usize) -> Result {
        // SAFETY: the caller's promise is the same.
        unsafe {
            let (names, mappers) = (array(arrays.names, count), array(arrays.mappers, count));
            self.listed.extend((0..count).map(|index| Item {
                base: *arrays.bases.add(index),
                start: *arrays.starts.add(index),
                size: *arrays.sizes.add(index),
                kind: *arrays.kinds.add(index),
                name: names.get(index).copied().unwrap_or(SourceText::NONE),
            }));
            if mappers.iter().any(Option::is_some) {
                let expanded = self.expanded.insert(Vec::new());
                for (item, &mapper) in self.listed.iter().zip(mappers) {
                    match mapper.filter(|_| item.is_storage() && item.size > 0) {
                        Some(mapper) => expand(device, item, &self.listed, mapper, expanded)?,
                        None => expanded.push(*item),
                    }
                }
            }
        }
        Ok(())
    }

    /// As the compiler lists them.
    pub fn listed(&self) -> &[Item] {
        &self.listed
    }

    /// With each item that has a mapper replaced by its components.
    pub fn mapped(&self) -> &[Item] {
        self.expanded.as_deref().unwrap_or(&self.listed)
    }
}

/// # Safety
/// The mapper is the item's.
unsafe fn expand(
    device: &Device,
    item: &Item,
    listed: &[Item],
    mapper: Mapper,
    items: &mut Vec<Item>,
) -> Result {
    // SAFETY: the caller's promise is the same, and a section's rows hold whole elements.
    unsafe {
        let section = Section::of(item, listed, &device.table.lock())?;
        let Some(section) = section else {
            expand_contiguous(item, mapper, items);
            return Ok(());
        };
        let (kind, name) = (MapType(item.kind.0 & !MapType::STRIDED.0), SourceText::NONE);
        for row in section.blocks().flat_map(Block::rows) {
            let row = Item { base: row.start, start: row.start, size: row.len(), kind, name };
            expand_contiguous(&row, mapper, items);
        }
    }
    Ok(())
}

/// # Safety
/// The mapper is the item's.
unsafe fn expand_contiguous(item: &Item, mapper: Mapper, items: &mut Vec<Item>) {
    let first = items.len();
    // SAFETY: the caller's promise is the same.
    unsafe { mapper(items, item.base, item.start, item.size, item.kind, item.name) };
    // The compiler passes on only the direction, but the modifiers hold for all components too.
    let inherited = MapType::ALWAYS | MapType::DELETE | MapType::CLOSE | MapType::HOLD;
    for component in &mut items[first..] {
        let is_inside = component.start.wrapping_sub(item.start) < item.size;
        let inherited = if is_inside { inherited | MapType::PRESENT } else { inherited };
        if !component.kind.has(MapType::ATTACH) {
            component.kind.0 |= item.kind.0 & inherited.0;
        }
    }
}
