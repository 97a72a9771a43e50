//! How the SDK's values cross the C table, for both of its sides.
//!
//! The conversions of whole structs are generated, and take each field to the conversion of its type
//! here. A value that C spreads over several fields converts to a tuple of them.

use std::any::Any;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ops::Range;
use std::ptr::null;

use offload_abi::Dimensions;
use offload_abi::plugin::PluginParameter;

use crate::assert_log::AssertSink;
use crate::{Address, DeviceType, Extent, Parameter, PlatformBackend, Result, ensure, error};

pub trait Convert: Sized {
    type C;

    /// The result's pointers are valid for as long as both `self` and `kept` are.
    fn to_c(&self, kept: &mut Kept) -> Self::C;

    /// # Safety
    /// The pointers are as `OffloadPlugin.h` describes them, and outlive a result that borrows.
    unsafe fn from_c(raw: Self::C) -> Result<Self>;
}

/// Owns the texts and arrays that were made for C to point to.
#[derive(Default)]
pub struct Kept(Vec<Box<dyn Any + Send + Sync>>);

impl Kept {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    fn keep<T: Send + Sync + 'static>(&mut self, items: Vec<T>) -> *const T {
        let first = items.as_ptr();
        self.0.push(Box::new(items));
        first
    }
}

/// Implements [`Convert`] from an expression for each direction.
macro_rules! convert {
    ($($sdk:ty as $c:ty { |$value:ident, $kept:pat_param| $to:expr, |$raw:pat_param| $from:expr })*) => {$(
        impl Convert for $sdk {
            type C = $c;

            #[inline]
            fn to_c(&self, $kept: &mut Kept) -> $c {
                let $value = self;
                $to
            }

            #[inline]
            unsafe fn from_c($raw: $c) -> Result<Self> {
                Ok($from)
            }
        }
    )*};
}

macro_rules! unchanged {
    ($($same:ty),*) => { convert! { $($same as $same { |value, _| *value, |raw| raw })* } };
}

unchanged!(bool, u32, u64, usize, f64, DeviceType, PlatformBackend);

convert! {
    [u32; 3] as Dimensions { |sizes, _| (*sizes).into(), |raw| raw.into() }

    Extent as (usize, usize) {
        |extent, _| (extent.width, extent.height),
        |(width, height)| Extent { width, height }
    }

    Option<usize> as (usize, bool) {
        |value, _| (value.unwrap_or(0), value.is_some()),
        |(value, is_some)| is_some.then_some(value)
    }

    Option<AssertSink> as (Address, u64) {
        |sink, _| sink.map_or((0, 0), |sink| (sink.log, sink.ticket)),
        |(log, ticket)| (log != 0).then_some(AssertSink { log, ticket })
    }

    Range<Address> as (Address, usize) {
        |range, _| (range.start, range.len()),
        |(start, size)| start..start.checked_add(size).ok_or_else(|| {
            error!(BACKEND_FAILURE, "the {size} bytes at {start:#x} pass the end of all addresses")
        })?
    }

    &[u8] as (*const c_void, usize) {
        |slice, _| (slice.as_ptr().cast(), slice.len()),
        // SAFETY: the caller's promise.
        |(start, size)| unsafe { bytes(start, size) }
    }

    String as *const c_char {
        |text, kept| match CString::new(text.split('\0').next().unwrap_or_default()) {
            Ok(text) if !text.is_empty() => kept.keep(text.into_bytes_with_nul()).cast(),
            _ => null(),
        },
        // SAFETY: the caller's promise.
        |raw| unsafe { text(raw) }
    }

    Option<Vec<Parameter>> as (*const PluginParameter, usize, bool) {
        |all, kept| all.as_ref().map_or((null(), 0, false), |all| {
            let raw = all.iter().map(|parameter| parameter.to_c(kept)).collect();
            (kept.keep(raw), all.len(), true)
        }),
        // SAFETY: the caller's promise.
        |(first, count, are_known)| are_known.then(|| unsafe { parameters(first, count) }).transpose()?
    }
}

/// # Safety
/// That many bytes stay readable for `'a`.
#[inline]
pub(crate) unsafe fn bytes<'a>(start: *const c_void, size: usize) -> &'a [u8] {
    // SAFETY: the caller's promise. C may give null for no bytes.
    if size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), size) } }
}

/// Null gives an empty text.
///
/// # Safety
/// It is null, or ends with a NUL.
pub unsafe fn text(raw: *const c_char) -> String {
    if raw.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(raw) }.to_string_lossy().into()
}

/// # Safety
/// `first` is null, or points to that many.
unsafe fn parameters(first: *const PluginParameter, count: usize) -> Result<Vec<Parameter>> {
    ensure!(count == 0 || !first.is_null(), BACKEND_FAILURE, "the kernel's parameters are null");
    let mut end = 0;
    let read = |index| {
        // SAFETY: the caller's promise.
        let parameter = unsafe { Parameter::from_c(first.add(index).read()) }?;
        let Parameter { offset, size } = parameter;
        ensure!(
            offset >= end && offset.saturating_add(size) <= u32::MAX as usize,
            BACKEND_FAILURE,
            "the kernel's parameter {index}, of {size} bytes at {offset}, is out of order or range"
        );
        end = parameter.end();
        Ok(parameter)
    };
    (0..count).map(read).collect()
}
