//! What a handle points to.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::ur;

/// The loader finds a handle's adapter through its first word.
#[repr(C)]
struct Object<T> {
    functions: *const ur::Function,
    value: T,
}

/// A counted reference, which has the bits of a handle. The caller's retains count too.
#[repr(transparent)]
pub struct Ref<T>(NonNull<Object<T>>);

// SAFETY: it is an `Arc` of a `T` and of the address of a constant table.
unsafe impl<T: Send + Sync> Send for Ref<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Ref<T> {}

impl<T> Ref<T> {
    #[inline]
    pub fn new(value: T) -> Self {
        let object = Arc::into_raw(Arc::new(Object { functions: ur::TABLES.as_ptr(), value }));
        Self(NonNull::new(object.cast_mut()).expect("an allocation has an address"))
    }

    pub fn address(&self) -> usize {
        self.0.as_ptr().expose_provenance()
    }

    pub fn count(&self) -> u32 {
        // SAFETY: the pointer is an `Arc`'s, whose count this leaves as it is.
        let arc = ManuallyDrop::new(unsafe { Arc::from_raw(self.0.as_ptr()) });
        Arc::strong_count(&arc) as u32
    }
}

impl<T> Deref for Ref<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this reference keeps the object alive.
        unsafe { &self.0.as_ref().value }
    }
}

impl<T> Clone for Ref<T> {
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: the pointer is a live `Arc`'s.
        unsafe { Arc::increment_strong_count(self.0.as_ptr()) };
        Self(self.0)
    }
}

impl<T> Drop for Ref<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this gives up the count that the reference held.
        unsafe { Arc::decrement_strong_count(self.0.as_ptr()) };
    }
}

impl<T> PartialEq for Ref<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}
