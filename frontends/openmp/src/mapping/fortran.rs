//! Fortran's array sections with gaps, which flang passes as if they were contiguous.
//!
//! The item has the right start and the right number of bytes. Its name tells which axes are whole,
//! and the array's descriptor, if it has one, tells the extents and strides.

use super::table::Table;
use crate::Address;
use crate::abi::{Dimension, Dimensions, Fields, Item, MapType, array};
use crate::error::{Error, Result, error};

/// `CFI_cdesc_t`, which its axes follow.
#[repr(C)]
#[derive(Clone, Copy)]
struct Descriptor {
    first_element: Address,
    element: usize,
    version: i32,
    rank: u8,
}

/// `CFI_dim_t`
#[repr(C)]
struct DeclaredAxis {
    lower_bound: isize,
    extent: usize,
    stride: isize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Axis {
    Whole,
    ToTheEnd,
    Count(usize),
    Unknown,
}

/// Splits at the separators that are in no parentheses.
fn split(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth == 0 && character == separator
    };
    text.split(is_separator).collect()
}

/// The axes of a name such as `tile%u(1,:)`. The innermost comes first.
fn spelled_axes(name: &str) -> Option<Vec<Axis>> {
    let (_, inside) = split(name, '%').pop()?.strip_suffix(')')?.split_once('(')?;
    let literal = |text: &str| text.parse::<i32>().ok().map(i64::from);
    let axis = |text| match *split(text, ':') {
        [_] => Axis::Count(1),
        ["", ""] => Axis::Whole,
        [_, ""] => Axis::ToTheEnd,
        [lower, upper] if lower == upper => Axis::Count(1),
        [lower, upper] => {
            literal(lower).zip(literal(upper)).map_or(Axis::Unknown, |(lower, upper)| {
                Axis::Count((upper - lower + 1).max(0) as usize)
            })
        }
        _ => Axis::Unknown,
    };
    Some(split(inside, ',').into_iter().map(axis).collect())
}

/// `None` if the item is not Fortran's, or is not known to have gaps.
///
/// # Safety
/// The item is one of the compiler's `items`, or a mapper's component.
#[inline]
pub unsafe fn gaps(item: &Item, items: &[Item], table: &Table) -> Result<Option<Dimensions>> {
    // The elements of an array with a descriptor have no name of their own.
    let has_descriptor = item.kind.has(MapType::POINTER_AND_OBJECT);
    let parent = item.kind.parent().and_then(|position| items.get(position));
    let is_descriptor =
        |other: &&Item| other.start == item.base && other.size > size_of::<Descriptor>();
    let descriptor =
        items.iter().find(|it| has_descriptor && parent.is_some() && is_descriptor(it));
    let text = descriptor.unwrap_or(item).name.get().unwrap_or_default();
    if !text.contains(',') || item.size == 0 {
        return Ok(None);
    }
    let fields = Fields::of(&text);
    let name = fields.item().filter(|&name| name != fields.first);
    let Some((name, axes)) = name.and_then(|name| Some((name, spelled_axes(name)?))) else {
        return Ok(None);
    };
    match descriptor {
        Some(descriptor)
            if descriptor.size
                >= size_of::<Descriptor>() + axes.len() * size_of::<DeclaredAxis>() =>
        // SAFETY: the caller vouches for the descriptor, which has room for these axes.
        unsafe { described(item, name, &axes) },
        None if parent.is_none() && has_certain_gaps(item, &axes, table) => {
            Err(unplaceable(name, "the array's extents", "update it through a pointer"))
        }
        _ => Ok(None),
    }
}

/// Unless it is the whole array, one such as `u(i,:)` has gaps.
fn has_certain_gaps(item: &Item, axes: &[Axis], table: &Table) -> bool {
    let is_face = axes.last() == Some(&Axis::Whole)
        && axes.contains(&Axis::Count(1))
        && axes.iter().all(|axis| matches!(axis, Axis::Whole | Axis::Count(1)));
    let is_part = |mapping: &super::Mapping| {
        item.start != item.base
            || mapping.host.start == item.start && mapping.host.len() > item.size
    };
    is_face && table.find(item.start, 1).is_some_and(is_part)
}

/// # Safety
/// The item's base is a descriptor with at least as many axes.
unsafe fn described(item: &Item, name: &str, axes: &[Axis]) -> Result<Option<Dimensions>> {
    let start = item.base as *const Descriptor;
    // SAFETY: the caller's promise is the same.
    let (Descriptor { first_element, element, rank, .. }, declared) =
        unsafe { (*start, array(start.add(1).cast::<DeclaredAxis>(), axes.len())) };
    let is_usual = usize::from(rank) == axes.len()
        && element > 0
        && declared.iter().all(|axis| axis.stride > 0)
        && item.start >= first_element
        // The item of the descriptor's own pointer has the same base.
        && item.start != item.base;
    if !is_usual {
        return Ok(None);
    }
    let (mut rest, mut found) = (item.start - first_element, Vec::new());
    let mut unknown = Vec::new();
    for (axis, DeclaredAxis { extent, stride, .. }) in axes.iter().zip(declared).rev() {
        let stride = stride.unsigned_abs();
        let first = rest / stride;
        rest %= stride;
        let count = match *axis {
            Axis::Whole | Axis::ToTheEnd => extent.saturating_sub(first),
            Axis::Count(count) => count,
            Axis::Unknown => {
                unknown.push(found.len());
                1
            }
        };
        found.push(Dimension { first, count, stride });
    }
    let known = found.iter().fold(element, |bytes, axis| bytes.saturating_mul(axis.count));
    if known == 0 || !item.size.is_multiple_of(known) || unknown.is_empty() && known != item.size {
        return Ok(None);
    }
    match *unknown {
        [] => {}
        [only] => found[only].count = item.size / known,
        _ if may_be_contiguous(item.size / element, &found, &unknown, declared) => return Ok(None),
        _ => {
            return Err(unplaceable(
                name,
                "its lengths",
                "write all ranges but one with literals or as `:`",
            ));
        }
    }
    Ok(Some(Dimensions { axes: found, element, counts_bytes: false }))
}

/// Whether some values of the unknown counts make whole axes, then a part of one, then subscripts.
fn may_be_contiguous(
    mut elements: usize,
    found: &[Dimension],
    unknown: &[usize],
    declared: &[DeclaredAxis],
) -> bool {
    for ((position, axis), DeclaredAxis { extent, .. }) in
        found.iter().enumerate().rev().zip(declared)
    {
        let count = elements.min(extent.saturating_sub(axis.first));
        let count = if unknown.contains(&position) { count } else { axis.count };
        if count == 0 || !elements.is_multiple_of(count) || count < elements && count < *extent {
            return false;
        }
        elements /= count;
    }
    elements == 1
}

#[cold]
fn unplaceable(name: &str, missing: &str, remedy: &str) -> Error {
    error!("'{name}' cannot be updated, as the compiler does not pass {missing}; {remedy}")
}
