//! Anonymous memory mappings, and guard pages in them.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use offload_plugin_sdk::{Address, Result, error};

/// Linux 6.13 and later: a guard page that does not split its mapping.
const MADV_GUARD_INSTALL: libc::c_int = 102;

/// On older kernels each guard costs two of the process's 65,530 mappings.
const MAX_OPTIONAL_GUARDS: usize = 8192;
static OPTIONAL_GUARDS: AtomicUsize = AtomicUsize::new(0);

pub fn page_size() -> usize {
    // SAFETY: sysconf has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The pages that a range touches.
pub fn pages_of(range: &Range<Address>) -> Range<Address> {
    let page = page_size();
    range.start / page * page..range.end.saturating_add(page - 1) / page * page
}

/// Address space that costs memory only where it is touched.
#[derive(Default)]
pub struct Mapping {
    range: Range<Address>,
    optional_guards: usize,
}

impl Mapping {
    pub fn new(size: usize, purpose: &str) -> Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the kernel picks an unused address.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, access, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            let cause = io::Error::last_os_error();
            return Err(error!(OUT_OF_RESOURCES, "cannot map {size} bytes for {purpose}: {cause}"));
        }
        // SAFETY: the advice changes no contents. Huge pages would back whole unused stacks.
        unsafe { libc::madvise(start, size, libc::MADV_NOHUGEPAGE) };
        Ok(Self { range: start as Address..start as Address + size, optional_guards: 0 })
    }

    pub fn range(&self) -> Range<Address> {
        self.range.clone()
    }

    /// Makes the page at `offset` fault.
    pub fn guard(&mut self, offset: usize) {
        // SAFETY: the page is ours, and nothing refers to it yet.
        unsafe { libc::mprotect(self.page(offset), page_size(), libc::PROT_NONE) };
    }

    /// The same, unless the process's mappings would run short.
    pub fn guard_if_affordable(&mut self, offset: usize) {
        // SAFETY: the page is ours, and nothing refers to it yet.
        if unsafe { libc::madvise(self.page(offset), page_size(), MADV_GUARD_INSTALL) } == 0 {
            return;
        }
        let take = |used| (used < MAX_OPTIONAL_GUARDS).then_some(used + 1);
        if OPTIONAL_GUARDS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok() {
            self.optional_guards += 1;
            self.guard(offset);
        }
    }

    fn page(&self, offset: usize) -> *mut libc::c_void {
        assert!(offset < self.range.len());
        (self.range.start + offset) as *mut _
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if !self.range.is_empty() {
            // SAFETY: the mapping is ours, and its users borrow it.
            unsafe { libc::munmap(self.range.start as *mut _, self.range.len()) };
            OPTIONAL_GUARDS.fetch_sub(self.optional_guards, Ordering::Relaxed);
        }
    }
}
