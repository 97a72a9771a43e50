//! Anonymous memory mappings, and guard pages in them.

use std::io;
use std::ops::Range;

use offload_plugin_sdk::{Address, Result, error};

use crate::quota::{Quota, Ticket};

/// Linux 6.13 and later: a guard page that does not split its mapping.
const MADV_GUARD_INSTALL: libc::c_int = 102;

/// On older kernels each guard costs two of the process's 65,530 mappings.
static OPTIONAL_GUARDS: Quota = Quota::new(8192);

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
    optional_guards: Vec<Ticket>,
    /// The offsets, in order, of the pages that should be guards and could not be.
    watched: Vec<usize>,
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
        Ok(Self {
            range: start as Address..start as Address + size,
            optional_guards: Vec::new(),
            watched: Vec::new(),
        })
    }

    pub fn range(&self) -> Range<Address> {
        self.range.clone()
    }

    /// Makes the page at `offset` fault.
    pub fn guard(&mut self, offset: usize) {
        // SAFETY: the page is ours, and nothing refers to it yet.
        unsafe { libc::mprotect(self.page(offset), page_size(), libc::PROT_NONE) };
    }

    /// The same for several pages in order. Where the process's mappings would run short, a page is
    /// left to [`touched_guard`](Self::touched_guard).
    pub fn guard_or_watch(&mut self, offsets: impl Iterator<Item = usize>) {
        let unguarded = offsets.filter(|&offset| !self.guard_if_affordable(offset)).collect();
        self.watch(unguarded);
    }

    fn watch(&mut self, mut offsets: Vec<usize>) {
        // In a process that locks all its memory, every page is there from the start.
        let resident = self.resident_pages(offsets.last().map_or(0, |last| last + 1));
        offsets.retain(|offset| resident[offset / page_size()] & 1 == 0);
        self.watched = offsets;
    }

    /// A watched page within the first `length` bytes that has been read or written.
    pub fn touched_guard(&self, length: usize) -> Option<Address> {
        let watched = &self.watched[..self.watched.partition_point(|&offset| offset < length)];
        let (resident, page) = (self.resident_pages(watched.last()? + 1), page_size());
        let touched = watched.iter().find(|&offset| resident[offset / page] & 1 != 0)?;
        Some(self.range.start + touched)
    }

    /// A byte for each page of the first `length` bytes, whose lowest bit says that it is in memory.
    fn resident_pages(&self, length: usize) -> Vec<u8> {
        let mut pages = vec![0; length.div_ceil(page_size())];
        // SAFETY: the pages are mapped, and the vector has a byte for each.
        unsafe { libc::mincore(self.page(0), length, pages.as_mut_ptr()) };
        pages
    }

    fn guard_if_affordable(&mut self, offset: usize) -> bool {
        // SAFETY: the page is ours, and nothing refers to it yet.
        if unsafe { libc::madvise(self.page(offset), page_size(), MADV_GUARD_INSTALL) } == 0 {
            return true;
        }
        let Some(ticket) = OPTIONAL_GUARDS.take() else { return false };
        self.optional_guards.push(ticket);
        self.guard(offset);
        true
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
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_touch_of_a_watched_page_is_found() {
        let page = page_size();
        let mut mapping = Mapping::new(8 * page, "a test").unwrap();
        mapping.watch(vec![2 * page, 5 * page]);
        // SAFETY: the offsets lie within the mapping.
        let touch = |offset| unsafe { mapping.page(offset).cast::<u8>().write_volatile(0) };
        [page, 3 * page, 6 * page].into_iter().for_each(touch);
        assert_eq!(mapping.touched_guard(8 * page), None);
        touch(6 * page - 1);
        assert_eq!(mapping.touched_guard(5 * page), None);
        assert_eq!(mapping.touched_guard(8 * page), Some(mapping.range().start + 5 * page));
    }
}
