//! Array sections with gaps, which `target update` may name.
//!
//! clang describes such a section incompletely. What it leaves out is taken from the item's
//! spelling, if the program has that. A section that is known to be unplaceable is refused.

use std::ops::Range;

use super::Plan;
use super::construct::{check_absent, report_overhang};
use super::fortran;
use super::spelling::{self, Axis, Number};
use super::table::{Table, host_base};
use super::transfer::{Block, Direction};
use crate::Address;
use crate::abi::{Dimension, Dimensions, Fields, Item, MapType};
use crate::device::Device;
use crate::error::{Error, Result, ensure, error};

const UNNAMED: &str = "a strided section";
const SUBSCRIPT_REMEDY: &str = "write [i] as [i:1], or put what it selects into a pointer";

/// A block of rows, repeated along outer axes.
pub struct Section<'a> {
    item: &'a Item,
    outer: Vec<Dimension>,
    block: Block,
    /// Its base is either the array's, or that of a pointer to the array.
    is_doubtful: bool,
}

impl<'a> Section<'a> {
    /// `None` if the item has no gaps.
    ///
    /// # Safety
    /// The item is one of the compiler's `items`, or a mapper's component.
    #[inline]
    pub unsafe fn of(item: &'a Item, items: &[Item], table: &Table) -> Result<Option<Self>> {
        // SAFETY: the caller's promise is the same.
        if let Some(axes) = unsafe { fortran::gaps(item, items, table) }? {
            let section = Self::of_axes(item, item.start, axes, false);
            return Ok(Some(section).filter(|it| it.block.width < item.size));
        }
        let text = item.name.get().unwrap_or_default();
        let is_strided = item.kind.has(MapType::STRIDED);
        if !is_strided && text.matches(':').nth(1).is_none() {
            return Ok(None);
        }
        let spelled = spelling::axes(Fields::of(&text).first);
        if !is_strided {
            return Self::with_lost_step(item, &spelled);
        }
        if spelling::has_computed_base(Fields::of(&text).first) {
            return Err(unplaceable(item, "its base", "put that into a pointer"));
        }
        // SAFETY: the caller's promise is the same.
        unsafe { Self::described(item, items, &spelled, table) }.map(Some)
    }

    fn of_block(item: &'a Item, block: Block) -> Self {
        Self { item, outer: Vec::new(), block, is_doubtful: false }
    }

    /// clang 19 takes a single row for contiguous whatever its step, and clang 22 if that is no
    /// constant.
    fn with_lost_step(item: &'a Item, spelled: &[Axis]) -> Result<Option<Self>> {
        let Some(&Axis::Section { length, step }) = spelled.last() else { return Ok(None) };
        match (length, step) {
            (_, Number::Absent | Number::Known(1)) | (Number::Known(0 | 1), _) => Ok(None),
            (Number::Known(height), Number::Known(step @ 2..)) => {
                let width = item.size / height;
                let block = Block { start: item.start, width, height, pitch: width * step };
                Ok(Some(Self::of_block(item, block)))
            }
            _ => Err(unplaceable(item, "its step", "use literals, or a newer compiler")),
        }
    }

    /// # Safety
    /// As for [`Self::of`].
    unsafe fn described(
        item: &'a Item,
        items: &[Item],
        spelled: &[Axis],
        table: &Table,
    ) -> Result<Self> {
        // SAFETY: the caller's promise is the same.
        let mut dimensions = unsafe { Dimensions::of(item) }.ok_or_else(|| {
            error!(
                "the compiler's description of {} is unreadable, as clang 19's is within a struct",
                item.name_or(UNNAMED)
            )
        })?;
        // The subscripts before the first section are not described.
        let (subscripts, spelled) =
            spelled.split_at(spelled.len().saturating_sub(dimensions.axes.len()));
        complete_lengths(item, &mut dimensions, spelled)?;
        if dimensions.axes.iter().any(|axis| axis.count == 0) {
            return Ok(Self::of_block(item, Block { start: 0, width: 0, height: 1, pitch: 0 }));
        }
        let (start, is_doubtful) = match start_of_member(items, item)? {
            Some(start) => (start, false),
            None if subscripts.iter().all(|axis| *axis == Axis::Subscript(Number::Known(0))) => {
                let offset = |sum: Address, position| -> Result<Address> {
                    Ok(sum.wrapping_add(offset(item, &dimensions, spelled, position)?))
                };
                // SAFETY: the caller's promise is the same.
                let base = unsafe { host_base(item) };
                let start = (0..dimensions.axes.len()).try_fold(base, offset)?;
                let start = restore_sign(item, &dimensions, spelled, table, start)?;
                (start, !subscripts.is_empty() && spelled.len() > 1)
            }
            None => return Err(unplaceable(item, "its first subscripts", SUBSCRIPT_REMEDY)),
        };
        Ok(Self::of_axes(item, start, dimensions, is_doubtful))
    }

    fn of_axes(item: &'a Item, start: Address, dimensions: Dimensions, is_doubtful: bool) -> Self {
        let Dimensions { axes: mut outer, element: mut width, .. } = dimensions;
        while let Some(axis) = outer.pop_if(|axis| axis.count == 1 || axis.stride == width) {
            width *= axis.count;
        }
        let rows = outer.pop_if(|rows| rows.stride > width);
        let (height, pitch) = rows.map_or((1, width), |rows| (rows.count, rows.stride));
        Self { item, outer, block: Block { start, width, height, pitch }, is_doubtful }
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        let count = self.outer.iter().map(|axis| axis.count).product();
        (0..if self.block.width == 0 { 0 } else { count }).map(|mut index| {
            let mut block = self.block;
            for axis in self.outer.iter().rev() {
                block.start += index % axis.count * axis.stride;
                index /= axis.count;
            }
            block
        })
    }

    /// Plans the copies of the rows that are mapped.
    pub fn plan(
        &self,
        device: &Device,
        table: &Table,
        direction: Direction,
        plan: &mut Plan,
    ) -> Result {
        for block in self.blocks() {
            let span = Item { start: block.start, size: block.span().len(), ..*self.item };
            plan.follow(table, &block.span());
            let found = table.find(span.start, span.size);
            let whole = found.filter(|mapping| mapping.contains(span.start, span.size));
            if self.is_doubtful && whole.is_none_or(|it| it.attached.contains_key(&span.base)) {
                return Err(unplaceable(self.item, "its first subscripts", SUBSCRIPT_REMEDY));
            }
            if whole.is_some() {
                plan.copy_block(direction, block);
                continue;
            }
            let Some(mapping) = found else {
                check_absent(device, &span)?;
                continue;
            };
            for row in block.rows() {
                if table.find(row.start, 1).is_some_and(|it| it.contains(row.start, row.len())) {
                    plan.copy(direction, row);
                } else {
                    check_absent(device, &span)?;
                    report_overhang(&span, mapping, "is updated only in part");
                }
            }
        }
        Ok(())
    }
}

#[cold]
fn unplaceable(item: &Item, missing: &str, remedy: &str) -> Error {
    let name = item.name_or(UNNAMED);
    error!("{name} cannot be updated, as the compiler does not pass {missing}; {remedy}")
}

/// The bytes from one index of an axis to the next. Its stride is that times its step.
fn unit(item: &Item, dimensions: &Dimensions, spelled: &[Axis], position: usize) -> Result<usize> {
    let stride = dimensions.axes[position].stride;
    match spelled.get(position) {
        _ if position + 1 == dimensions.axes.len() => Ok(dimensions.element),
        Some(&Axis::Section { step: Number::Known(step @ 1..), .. }) => Ok(stride / step),
        Some(Axis::Section { step: Number::Known(_) | Number::Unknown, .. }) => {
            Err(unplaceable(item, "the step of an outer axis", "make that step a literal"))
        }
        _ => Ok(stride),
    }
}

/// How many bytes an axis's lower bound stands for.
fn offset(
    item: &Item,
    dimensions: &Dimensions,
    spelled: &[Axis],
    position: usize,
) -> Result<usize> {
    match dimensions.axes[position].first {
        first if first == 0 || dimensions.counts_bytes => Ok(first),
        first => Ok(first.wrapping_mul(unit(item, dimensions, spelled, position)?)),
    }
}

/// clang extends a negative `int` with zeros, so the mappings have to tell such a lower bound from
/// a large one.
fn restore_sign(
    item: &Item,
    dimensions: &Dimensions,
    spelled: &[Axis],
    table: &Table,
    start: Address,
) -> Result<Address> {
    const NEGATIVE: Range<usize> = 1 << 31..1 << 32;
    if dimensions.axes[0].first < NEGATIVE.start {
        return Ok(start);
    }
    let unit = unit(item, dimensions, spelled, 0)?.max(1);
    let lower = start.wrapping_sub(unit.wrapping_mul(NEGATIVE.end));
    let may_be_negative = NEGATIVE.contains(&(offset(item, dimensions, spelled, 0)? / unit));
    match [lower, start].map(|start| may_be_negative && table.find(start, 1).is_some()) {
        [true, true] => Err(unplaceable(item, "the sign of its lower bound", "offset the pointer")),
        [true, false] => Ok(lower),
        _ => Ok(start),
    }
}

/// Of a section with a step and no length, clang rounds the length down instead of up.
fn complete_lengths(item: &Item, dimensions: &mut Dimensions, spelled: &[Axis]) -> Result {
    for (position, axis) in spelled.iter().enumerate().skip(1) {
        if matches!(axis, Axis::Section { length: Number::Absent, step } if *step != Number::Absent)
        {
            let rest = unit(item, dimensions, spelled, position - 1)?
                .saturating_sub(offset(item, dimensions, spelled, position)?);
            let axis = &mut dimensions.axes[position];
            axis.count = rest.div_ceil(axis.stride.max(1));
        }
    }
    Ok(())
}

/// For an array within a struct the base is the struct's, so only the parent item tells where the
/// section is: that starts with the first element of the lowest member.
fn start_of_member(items: &[Item], item: &Item) -> Result<Option<Address>> {
    let parent = item.kind.parent().and_then(|position| items.get(position));
    let Some(parent) = parent.filter(|_| !item.kind.has(MapType::POINTER_AND_OBJECT)) else {
        return Ok(None);
    };
    let may_be_lowest = |member: &&Item| {
        member.kind.parent() == item.kind.parent()
            && (member.kind.has(MapType::STRIDED) || member.start == parent.start)
    };
    ensure!(
        items.iter().filter(may_be_lowest).count() == 1,
        "the compiler does not tell where {} is in its struct; give it a `target update` of its own",
        item.name_or(UNNAMED)
    );
    Ok(Some(parent.start))
}
