use std::ffi::CStr;
use std::fmt::Debug;

use offload_abi::Dimensions;
use offload_plugin_sdk::{Error, error};
use smallvec::SmallVec;

/// The answer to an info query, as the bytes of its C type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value(SmallVec<[u8; 16]>);

impl Value {
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Value {
            #[inline]
            fn from(value: $integer) -> Self {
                let mut bytes = [0; _];
                bytes[..size_of::<$integer>()].copy_from_slice(&value.to_ne_bytes());
                Self(SmallVec::from_buf_and_len(bytes, size_of::<$integer>()))
            }
        }
    )*};
}
from_integers!(u8, u32, u64, usize);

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

impl From<&CStr> for Value {
    fn from(text: &CStr) -> Self {
        Self(text.to_bytes_with_nul().into())
    }
}

impl From<Dimensions> for Value {
    fn from(Dimensions { x, y, z }: Dimensions) -> Self {
        [x, y, z].into_iter().collect()
    }
}

/// An array of the elements.
impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Self(elements.into_iter().flat_map(|element| element.into().0).collect())
    }
}

pub(crate) fn unknown_enumerator(value: impl Debug, c_type: &str) -> Error {
    error!(INVALID_ENUMERATION, "{value:?} is no value of {c_type}")
}
