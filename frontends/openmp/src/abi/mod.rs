//! The tables that clang and flang put into a program.

mod dimensions;
mod entries;
mod items;
mod kernel;
mod source;

pub use dimensions::*;
pub use entries::*;
pub use items::*;
pub use kernel::*;
pub use source::*;

/// A C array, whose pointer may be null if it is empty.
///
/// # Safety
/// A pointer that is not null leads to `length` elements that live for `'a`.
pub unsafe fn array<'a, T>(start: *const T, length: usize) -> &'a [T] {
    // SAFETY: the caller's promise is the same.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, length) } }
}
