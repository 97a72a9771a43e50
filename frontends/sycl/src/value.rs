//! The answers to queries.

use std::ffi::CStr;

use smallvec::SmallVec;

use crate::object::Ref;

/// The bytes of a value's C type.
#[derive(Default)]
pub struct Value(pub SmallVec<[u8; 24]>);

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Value {
            #[inline]
            fn from(value: $integer) -> Self {
                Self(value.to_ne_bytes()[..].into())
            }
        }
    )*};
}
from_integers!(u8, i32, u32, u64, usize);

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        u8::from(value).into()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self(text.bytes().chain([0]).collect())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&CStr> for Value {
    fn from(text: &CStr) -> Self {
        Self(text.to_bytes_with_nul().into())
    }
}

/// A handle, for which no reference is added.
impl<T> From<&Ref<T>> for Value {
    fn from(object: &Ref<T>) -> Self {
        object.address().into()
    }
}

/// Sizes along three axes, which Unified Runtime gives as `size_t`.
impl From<[u32; 3]> for Value {
    fn from(sizes: [u32; 3]) -> Self {
        sizes.into_iter().map(|size| size as usize).collect()
    }
}

/// An array of the elements.
impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Self(elements.into_iter().flat_map(|element| element.into().0).collect())
    }
}
