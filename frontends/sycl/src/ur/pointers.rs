//! C's pointers as parameters. Only C makes these, so each is null or what ur_api.h says it is.

use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use super::Pointer;
use crate::device::Device;
use crate::error::Result;
use crate::object::Ref;
use crate::value::Value;

/// The caller keeps its reference.
#[repr(transparent)]
pub struct Handle<T>(ManuallyDrop<Option<Ref<T>>>);

impl<T> Handle<T> {
    #[inline]
    pub fn optional(&self) -> Option<&Ref<T>> {
        self.0.as_ref()
    }

    #[inline]
    pub fn get(&self) -> Result<&Ref<T>> {
        self.optional().ok_or(error!(ERROR_INVALID_NULL_HANDLE))
    }

    pub fn retain(&self) -> Result {
        self.get().cloned().map(std::mem::forget)
    }

    /// # Safety
    /// The caller has a reference, which it gives up.
    #[inline]
    pub unsafe fn release(self) -> Result {
        ManuallyDrop::into_inner(self.0).map(drop).ok_or(error!(ERROR_INVALID_NULL_HANDLE))
    }
}

impl Handle<Device> {
    pub fn device(&self) -> Result<&'static Device> {
        Ok(self.get()?.handle())
    }

    pub fn any_device(&self) -> Option<&'static Device> {
        self.device().ok()
    }
}

#[repr(transparent)]
pub struct In<T>(*const T);

impl<T> In<T> {
    pub fn optional(&self) -> Option<&T> {
        // SAFETY: see the module.
        unsafe { self.0.as_ref() }
    }

    pub fn get(&self) -> Result<&T> {
        self.optional().ok_or(error!(ERROR_INVALID_NULL_POINTER))
    }

    /// # Safety
    /// It has so many elements.
    #[inline]
    pub unsafe fn list(&self, count: u32) -> Result<&[T]> {
        // SAFETY: the caller's promise is the same.
        unsafe { slice(self.0, count as usize) }
    }
}

impl<T> In<Handle<T>> {
    /// # Safety
    /// As for [`Self::list`].
    #[inline]
    pub unsafe fn handles(&self, count: u32) -> Result<&[Ref<T>]> {
        // SAFETY: the caller's promise, and a handle that is not null is a `Ref`.
        unsafe {
            self.list(count)?.iter().try_for_each(|handle| handle.get().map(drop))?;
            slice(self.0.cast(), count as usize)
        }
    }
}

impl In<Handle<Device>> {
    /// # Safety
    /// As for [`Self::list`].
    pub unsafe fn devices(&self, count: u32) -> Result<Vec<&'static Device>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.list(count) }?.iter().map(Handle::device).collect()
    }
}

impl In<usize> {
    /// A value for each axis, if there are any.
    ///
    /// # Safety
    /// It is null, or has so many elements.
    #[inline]
    pub unsafe fn axes(&self, count: u32, unused: usize) -> Result<Option<[usize; 3]>> {
        ensure!((1..=3).contains(&count), ERROR_INVALID_WORK_DIMENSION);
        // SAFETY: the caller's promise is the same.
        let given = self.optional().map(|_| unsafe { self.list(count) }).transpose()?;
        Ok(given.map(|given| [0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(unused))))
    }
}

/// # Safety
/// Unless the count is 0 or the pointer null, so many elements stay there for `'a`.
#[inline]
unsafe fn slice<'a, T>(first: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    ensure!(!first.is_null(), ERROR_INVALID_NULL_POINTER);
    // SAFETY: the caller's promise is the same.
    Ok(unsafe { std::slice::from_raw_parts(first, count) })
}

/// # Safety
/// As for [`slice`].
#[inline]
pub unsafe fn bytes<'a>(first: Pointer, count: usize) -> Result<&'a [u8]> {
    // SAFETY: the caller's promise is the same.
    unsafe { slice(with_exposed_provenance(first), count) }
}

#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn optional(&self) -> Option<&CStr> {
        // SAFETY: see the module.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }

    pub fn get(&self) -> Result<&CStr> {
        self.optional().ok_or(error!(ERROR_INVALID_NULL_POINTER))
    }
}

#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    #[inline]
    pub fn is_wanted(&self) -> bool {
        !self.0.is_null()
    }

    #[inline]
    pub fn set(&self, value: T) -> Result {
        ensure!(self.is_wanted(), ERROR_INVALID_NULL_POINTER);
        // SAFETY: see the module.
        unsafe { self.0.write(value) };
        Ok(())
    }

    #[inline]
    pub fn offer(&self, value: T) {
        // The caller need not want it.
        let _ = self.set(value);
    }

    /// # Safety
    /// It is null, or has room for the values.
    pub unsafe fn set_all(&self, values: impl IntoIterator<Item = T>) {
        for (index, value) in values.into_iter().enumerate().filter(|_| self.is_wanted()) {
            // SAFETY: the caller's promise is the same.
            unsafe { self.0.add(index).write(value) };
        }
    }
}

impl<T> Out<Handle<T>> {
    /// The caller gets the reference.
    #[inline]
    pub fn give(&self, object: Ref<T>) -> Result {
        ensure!(self.is_wanted(), ERROR_INVALID_NULL_POINTER);
        self.set(Handle(ManuallyDrop::new(Some(object))))
    }

    pub fn clear(&self) {
        self.offer(Handle(ManuallyDrop::new(None)));
    }

    /// The caller gets no reference, since another object keeps this one.
    pub fn lend(&self, address: usize) {
        Out(self.0.cast::<usize>()).offer(address);
    }

    /// Lists objects that last as long as the process.
    ///
    /// # Safety
    /// It is null, or has room for so many.
    pub unsafe fn list(&self, room: u32, count: Out<u32>, all: &[Ref<T>]) -> Result {
        count.offer(all.len() as u32);
        let addresses = all.iter().take(room as usize).map(Ref::address);
        // SAFETY: the caller's promise is the same.
        unsafe { Out(self.0.cast::<usize>()).set_all(addresses) };
        Ok(())
    }
}

/// Where a query's value and its size go.
pub struct Answer {
    room: usize,
    pub value: Pointer,
    size: Out<usize>,
}

impl Answer {
    /// # Safety
    /// The value is null, or has that room.
    #[inline]
    pub unsafe fn new(room: usize, value: Pointer, size: Out<usize>) -> Self {
        Self { room, value, size }
    }

    /// Tells the size, and whether the value is wanted too.
    #[inline]
    pub fn announce(&self, size: usize) -> Result<bool> {
        ensure!(self.value != 0 || self.size.is_wanted(), ERROR_INVALID_NULL_POINTER);
        ensure!(self.value == 0 || size <= self.room, ERROR_INVALID_SIZE);
        self.size.offer(size);
        Ok(self.value != 0)
    }

    #[inline]
    pub fn give(self, Value(bytes): Value) -> Result {
        if self.announce(bytes.len())? {
            let target = with_exposed_provenance_mut::<u8>(self.value);
            // SAFETY: it has room for them.
            unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        Ok(())
    }
}
