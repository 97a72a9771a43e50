//! Allocations and registrations. All kinds of memory are ordinary process memory.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use offload_plugin_sdk::{Address, Result, bail, ensure};

use crate::mapping::pages_of;

const ALIGNMENT: usize = 256;
/// The unit in which a freed block's pages go back to the system: a multiple of any page size.
const DISCARDED: usize = 64 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// Keeps the sum of all allocations within the process's memory limit. The system would grant
/// more, and kill the process when it is touched.
pub struct Heap {
    capacity: u64,
    used: AtomicU64,
}

impl Heap {
    pub fn new(capacity: u64) -> Self {
        Self { capacity, used: AtomicU64::new(0) }
    }

    pub fn available(&self) -> u64 {
        self.capacity - self.used.load(Ordering::Relaxed)
    }

    pub fn allocate(&self, size: usize) -> Result<Address> {
        let capacity = self.capacity;
        let take = |used: u64| used.checked_add(size as u64).filter(|&used| used <= capacity);
        if let Err(used) = self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take) {
            bail!(
                OUT_OF_RESOURCES,
                "cannot allocate {size} bytes: {used} of the process's {capacity} are allocated"
            );
        }
        let mut block = std::ptr::null_mut();
        // SAFETY: the alignment is a power of two and a multiple of a pointer's size.
        if unsafe { libc::posix_memalign(&mut block, ALIGNMENT, size) } != 0 {
            self.used.fetch_sub(size as u64, Ordering::Relaxed);
            bail!(OUT_OF_RESOURCES, "cannot allocate {size} bytes: the system has no memory");
        }
        let start = block as Address;
        if size >= 2 * HUGE_PAGE {
            let huge = start.next_multiple_of(HUGE_PAGE)..(start + size) / HUGE_PAGE * HUGE_PAGE;
            // SAFETY: the range lies within the block, and the advice changes no contents.
            unsafe { libc::madvise(huge.start as *mut _, huge.len(), libc::MADV_HUGEPAGE) };
        }
        Ok(start)
    }

    /// # Safety
    /// The arguments are those of a live allocation that nothing uses any more.
    pub unsafe fn free(&self, address: Address, size: usize) {
        // The C library keeps a freed block's pages while any block above it lives.
        let whole = address.next_multiple_of(DISCARDED)..(address + size) / DISCARDED * DISCARDED;
        // SAFETY: the block came from posix_memalign, and its contents are no longer needed.
        unsafe {
            if !whole.is_empty() {
                libc::madvise(whole.start as *mut _, whole.len(), libc::MADV_DONTNEED);
            }
            libc::free(address as *mut _);
        }
        self.used.fetch_sub(size as u64, Ordering::Relaxed);
    }
}

/// All that pinning takes. The device works on pages that are not locked, and the system does not
/// count locks, so unlocking them later would also undo the program's own `mlock`.
pub fn ensure_mapped(range: &Range<Address>) -> Result<()> {
    let pages = pages_of(range);
    // SAFETY: with MS_ASYNC, msync only checks that the pages are mapped.
    let checked = unsafe { libc::msync(pages.start as *mut _, pages.len(), libc::MS_ASYNC) };
    let unmapped = checked != 0 && io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM);
    ensure!(
        !unmapped && pages.end >= range.end,
        INVALID_ARGUMENT,
        "the {} bytes at {:#x} are not all mapped",
        range.len(),
        range.start
    );
    Ok(())
}
