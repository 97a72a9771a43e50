//! The compiler's description of an array section with gaps.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{Item, array};

/// One for each axis of a section, and one for its element.
const MAX_DIMENSIONS: usize = 16;

static EXPECTS_BYTES: AtomicBool = AtomicBool::new(false);

/// The program is from clang 23. Its descriptions do not always tell that themselves.
#[inline]
pub fn expect_clang_23() {
    if !EXPECTS_BYTES.load(Ordering::Relaxed) {
        EXPECTS_BYTES.store(true, Ordering::Relaxed);
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dimension {
    pub first: usize,
    pub count: usize,
    /// In bytes, with the step.
    pub stride: usize,
}

pub struct Dimensions {
    /// The outermost comes first.
    pub axes: Vec<Dimension>,
    pub element: usize,
    /// clang 23 gives each `first` in bytes, and earlier ones as an index.
    pub counts_bytes: bool,
}

impl Dimensions {
    /// # Safety
    /// The item is the compiler's, and has the type `STRIDED`.
    pub unsafe fn of(item: &Item) -> Option<Self> {
        // SAFETY: the list lies on the program's stack, below its callers' frames, so the few
        // hundred bytes that a search may go beyond its end are readable.
        let first = |count| unsafe { array(item.start as *const Dimension, count) };
        let in_bytes = || match first(Some(item.size).filter(|&size| size <= MAX_DIMENSIONS)?) {
            [axes @ .., Dimension { first: 0, count, stride: 1 }] if !axes.is_empty() => {
                Some(Self { axes: axes.to_vec(), element: *count, counts_bytes: true })
            }
            _ => None,
        };
        let in_indices = || {
            let (element, axes) = first(count_dimensions(item.size, first)?).split_last()?;
            Some(Self { axes: axes.to_vec(), element: element.stride, counts_bytes: false })
        };
        match EXPECTS_BYTES.load(Ordering::Relaxed) {
            true => in_bytes().or_else(in_indices),
            false => in_indices().or_else(in_bytes),
        }
    }
}

/// Before clang 23 the item's size counts them only if the innermost length is a constant.
/// Otherwise it is that axis's bytes.
fn count_dimensions<'a>(size: usize, first: impl Fn(usize) -> &'a [Dimension]) -> Option<usize> {
    let ends_with_element = |&count: &usize| match first(count) {
        [.., axis, Dimension { first: 0, count: 1, stride }] => {
            count == size || axis.count.checked_mul(*stride) == Some(size)
        }
        _ => false,
    };
    let found = (2..=MAX_DIMENSIONS).find(ends_with_element)?;
    // An axis of `[0:1]` looks like the element, and a few bytes like a count.
    let is_longer = (found + 1..=MAX_DIMENSIONS).contains(&size)
        && ends_with_element(&size)
        && first(size).windows(2).all(|pair| fits_within(pair[1], pair[0]));
    Some(if is_longer { size } else { found })
}

fn fits_within(inner: Dimension, outer: Dimension) -> bool {
    let last = inner.count.checked_sub(1).and_then(|steps| steps.checked_mul(inner.stride));
    inner.stride > 0 && last.is_some_and(|last| last < outer.stride)
}
