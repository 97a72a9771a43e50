//! Allocations, copies and fills.

use std::ffi::c_void;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Range;

use offload_abi::{AllocType, MemInfo, MemMigrationFlags};

use crate::{Address, Device, Queue, Result};

/// Work that is already enqueued may use it after it is dropped.
#[derive(Debug)]
pub struct Allocation(Address);

impl Allocation {
    fn new(address: *mut c_void) -> Self {
        Self(address as Address)
    }

    #[inline]
    pub fn address(&self) -> Address {
        self.0
    }

    /// Keeps it until [`free`] is called.
    pub fn leak(self) -> Address {
        ManuallyDrop::new(self).0
    }
}

impl Drop for Allocation {
    #[inline]
    fn drop(&mut self) {
        // It fails only if the program has freed it itself.
        let _ = free(self.0);
    }
}

#[inline]
pub fn free(address: Address) -> Result {
    call!(olMemFree(address as *mut _))
}

/// What is known of an allocation.
#[derive(Clone, Debug)]
pub struct Extent {
    pub device: Device,
    pub kind: AllocType,
    pub range: Range<Address>,
}

/// The allocation that an address lies in. Without one the code is `NOT_FOUND`.
pub fn describe(address: Address) -> Result<Extent> {
    let pointer = address as *const c_void;
    let start: Address = query!(olGetMemInfo, olGetMemInfoSize, pointer, MemInfo::BASE)?;
    let size: usize = query!(olGetMemInfo, olGetMemInfoSize, pointer, MemInfo::SIZE)?;
    owner(address).map(|(device, kind)| Extent { device, kind, range: start..start + size })
}

/// The same, for no more than its device and kind.
#[inline]
pub fn owner(address: Address) -> Result<(Device, AllocType)> {
    let pointer = address as *const c_void;
    let device = query!(olGetMemInfo, olGetMemInfoSize, pointer, MemInfo::DEVICE)?;
    Ok((device, query!(olGetMemInfo, olGetMemInfoSize, pointer, MemInfo::TYPE)?))
}

impl Device {
    #[inline]
    pub fn allocate(self, kind: AllocType, size: usize) -> Result<Allocation> {
        get!(olMemAlloc(self.0, kind, size)).map(Allocation::new)
    }

    pub fn allocate_aligned(self, kind: AllocType, size: usize, to: usize) -> Result<Allocation> {
        get!(olMemAllocAligned(self.0, kind, size, to)).map(Allocation::new)
    }

    /// The rows, and their pitch.
    pub fn allocate_rows(
        self,
        kind: AllocType,
        width: usize,
        height: usize,
    ) -> Result<(Allocation, usize)> {
        let mut pitch = 0;
        let address = get!(olMemAllocPitch(self.0, kind, width, height, &mut pitch))?;
        Ok((Allocation::new(address), pitch))
    }

    /// Whether its kernels can use the range.
    pub fn reaches(self, address: Address, size: usize) -> Result<bool> {
        get!(olMemIsAccessible(self.0, address as *const _, size))
    }

    /// Gives freed memory back to the driver.
    pub fn trim(self) -> Result {
        call!(olMemTrim(self.0))
    }

    /// Returns the address at which the device reaches the range.
    pub fn pin(self, host: Address, size: usize) -> Result<Address> {
        get!(olMemRegister(self.0, host as *mut _, size, 0)).map(|at: *mut c_void| at as Address)
    }

    pub fn unpin(self, host: Address) -> Result {
        call!(olMemUnregister(self.0, host as *mut _))
    }
}

/// One side of a copy: rows of a device's or the host's memory, `pitch` bytes apart.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub device: Device,
    pub start: Address,
    pub pitch: usize,
}

impl Rows {
    /// A single row, which needs no pitch.
    #[inline]
    pub fn one(device: Device, start: Address) -> Self {
        Self { device, start, pitch: 0 }
    }
}

impl Queue {
    /// Its later work may use the memory at once, and all else after its earlier work.
    #[inline]
    pub fn allocate(self, kind: AllocType, size: usize) -> Result<Allocation> {
        get!(olMemAllocAsync(self.handle, kind, size)).map(Allocation::new)
    }

    /// Frees behind its work so far.
    #[inline]
    pub fn free(self, address: Address) -> Result {
        call!(olMemFreeAsync(self.handle, address as *mut _))
    }

    /// # Safety
    /// Host rows are valid until the queue has been synced.
    #[inline]
    pub unsafe fn copy(self, to: Rows, from: Rows, width: usize, height: usize) -> Result {
        let (target, source) = (to.start as *mut c_void, from.start as *const c_void);
        if height == 1 {
            return call!(olMemcpy(self.handle, target, to.device.0, source, from.device.0, width));
        }
        call!(olMemcpy2D(
            self.handle,
            target,
            to.pitch,
            to.device.0,
            source,
            from.pitch,
            from.device.0,
            width,
            height
        ))
    }

    /// Copies to the device. The value is pageable, so it is consumed before this returns.
    #[inline]
    pub fn write<T: ?Sized>(self, address: Address, value: &T) -> Result {
        let from = Rows::one(Device::host()?, std::ptr::from_ref(value).expose_provenance());
        // SAFETY: the source is a reference.
        unsafe { self.copy(Rows::one(self.device, address), from, size_of_val(value), 1) }
    }

    /// Copies from the device, and syncs the queue.
    ///
    /// # Safety
    /// The device memory holds a valid `T`.
    pub unsafe fn read<T>(self, address: Address) -> Result<T> {
        let mut value = MaybeUninit::<T>::uninit();
        let to = Rows::one(Device::host()?, value.as_mut_ptr() as Address);
        // SAFETY: the copy finishes here, and the caller vouches for what it read.
        unsafe {
            self.copy(to, Rows::one(self.device, address), size_of::<T>(), 1)?;
            self.sync().map(|()| value.assume_init())
        }
    }

    #[inline]
    pub fn fill(self, address: Address, pattern: &[u8], size: usize) -> Result {
        let (length, pattern) = (pattern.len(), pattern.as_ptr().cast());
        call!(olMemFill(self.handle, address as *mut _, length, pattern, size))
    }

    pub fn fill_rows(self, to: Rows, pattern: &[u8], width: usize, height: usize) -> Result {
        let (start, length, pattern) = (to.start as *mut _, pattern.len(), pattern.as_ptr().cast());
        call!(olMemFill2D(self.handle, start, to.pitch, length, pattern, width, height))
    }

    pub fn prefetch(self, address: Address, size: usize, direction: MemMigrationFlags) -> Result {
        call!(olMemPrefetch(self.handle, 1, &mut (address as *const c_void), &size, direction))
    }
}
