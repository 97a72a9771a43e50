//! Allocations and page locks. All kinds of memory are ordinary process memory.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use offload_plugin_sdk::{Address, Result, bail, ensure};

use crate::lock;
use crate::mapping::{page_size, pages_of};

const ALIGNMENT: usize = 256;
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
        // SAFETY: the block came from posix_memalign.
        unsafe { libc::free(address as *mut _) };
        self.used.fetch_sub(size as u64, Ordering::Relaxed);
    }
}

/// The pinned ranges, from start to end. The system does not count locks, so a page that two
/// ranges share is unlocked with the last of them.
#[derive(Default)]
pub struct Pins(Mutex<BTreeMap<Address, Address>>);

impl Pins {
    pub fn pin(&self, range: Range<Address>) -> Result<()> {
        let pages = pages_of(&range);
        // SAFETY: with MS_ASYNC, msync only checks that the pages are mapped.
        let checked = unsafe { libc::msync(pages.start as *mut _, pages.len(), libc::MS_ASYNC) };
        let unmapped =
            checked != 0 && io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM);
        ensure!(
            !unmapped && pages.end >= range.end,
            INVALID_ARGUMENT,
            "the {} bytes at {:#x} are not all mapped",
            range.len(),
            range.start
        );
        let mut pins = lock(&self.0);
        // SAFETY: locking changes no contents. The device works without it, so it may be denied.
        unsafe { libc::mlock(pages.start as *const _, pages.len()) };
        pins.insert(range.start, range.end);
        Ok(())
    }

    pub fn unpin(&self, range: Range<Address>) {
        let mut pins = lock(&self.0);
        pins.remove(&range.start);
        let mut pages = pages_of(&range);
        if pins.range(..range.start).next_back().is_some_and(|(_, &end)| end > pages.start) {
            pages.start += page_size();
        }
        if pins.range(range.start..).next().is_some_and(|(&start, _)| start < pages.end) {
            pages.end -= page_size();
        }
        // SAFETY: unlocking changes no contents.
        unsafe { libc::munlock(pages.start as *const _, pages.len()) };
    }
}
