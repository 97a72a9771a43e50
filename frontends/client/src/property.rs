//! The types that a query can give.

use std::ffi::{CStr, CString, c_void};

use offload_abi::{
    AllocType, DeviceHandle, DeviceType, Dimensions, PlatformBackend, PlatformHandle, QueueHandle,
    SymbolKind,
};

use crate::Result;

/// The type of a property's value, which docs/api.md names. One that is too small is an error.
pub trait Property: Sized {
    /// `fetch` writes the value to so many bytes, and `size` tells how many it needs.
    #[doc(hidden)]
    fn read(
        size: impl FnOnce() -> Result<usize>,
        fetch: impl FnOnce(usize, *mut c_void) -> Result,
    ) -> Result<Self>;
}

/// Any bytes are a value of these types.
macro_rules! plain {
    ($($type:ty),*) => {$(
        impl Property for $type {
            #[inline]
            fn read(
                _: impl FnOnce() -> Result<usize>,
                fetch: impl FnOnce(usize, *mut c_void) -> Result,
            ) -> Result<Self> {
                let mut value = Self::default();
                fetch(size_of::<Self>(), (&raw mut value).cast()).map(|()| value)
            }
        }

        impl Property for Vec<$type> {
            fn read(
                size: impl FnOnce() -> Result<usize>,
                fetch: impl FnOnce(usize, *mut c_void) -> Result,
            ) -> Result<Self> {
                let mut list = vec![<$type>::default(); size()? / size_of::<$type>()];
                if !list.is_empty() {
                    fetch(size_of_val(&*list), list.as_mut_ptr().cast())?;
                }
                Ok(list)
            }
        }
    )*};
}

plain!(u8, i32, u32, u64, usize, f32, Dimensions);
plain!(AllocType, DeviceType, PlatformBackend, SymbolKind);
plain!(DeviceHandle, PlatformHandle, QueueHandle);

/// These are read as another type.
macro_rules! converted {
    ($($type:ty: $raw:ty => $convert:expr;)*) => {$(
        impl Property for $type {
            #[inline]
            fn read(
                size: impl FnOnce() -> Result<usize>,
                fetch: impl FnOnce(usize, *mut c_void) -> Result,
            ) -> Result<Self> {
                <$raw>::read(size, fetch).map($convert)
            }
        }
    )*};
}

converted! {
    bool: u8 => |byte| byte != 0;
    [u32; 3]: Dimensions => Into::into;
    CString: Vec<u8> => |bytes| CStr::from_bytes_until_nul(&bytes).unwrap_or_default().into();
    String: CString => |text| text.to_string_lossy().into();
    crate::Device: DeviceHandle => crate::Device;
    crate::Platform: PlatformHandle => crate::Platform;
}
