//! Memory for the programs that the plugin loads itself.
//!
//! Protecting a program's code apart from its data takes two of the process's 65,530 mappings. That
//! is done while it is affordable. Further programs get memory that may be both written and run,
//! which the system joins into a few mappings.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use offload_plugin_sdk::Address;

use crate::lock;
use crate::mapping::{Mapping, page_size, pages_of};
use crate::quota::{Quota, Ticket};

static PROTECTED: Quota = Quota::new(4096);

/// Zeroed, joined memory by its size. Unmapping it would split the mapping that it is part of.
static UNUSED: Mutex<BTreeMap<usize, Vec<Address>>> = Mutex::new(BTreeMap::new());

/// It starts zeroed and writable.
pub enum CodeMemory {
    Protected { mapping: Mapping, _ticket: Ticket },
    Joined(Range<Address>),
}

impl CodeMemory {
    pub fn new(size: usize) -> Option<Self> {
        let size = size.checked_next_multiple_of(page_size())?;
        if let Some(_ticket) = PROTECTED.take() {
            return Some(Self::Protected {
                mapping: Mapping::new(size, "a program").ok()?,
                _ticket,
            });
        }
        let size = size.checked_next_power_of_two()?;
        let unused = lock(&UNUSED).get_mut(&size).and_then(Vec::pop);
        let start = unused.or_else(|| {
            let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
            // SAFETY: the kernel picks an unused address.
            let start = unsafe { libc::mmap(std::ptr::null_mut(), size, access, flags, -1, 0) };
            (start != libc::MAP_FAILED).then_some(start as Address)
        })?;
        Some(Self::Joined(start..start + size))
    }

    pub fn start(&self) -> Address {
        match self {
            Self::Protected { mapping, .. } => mapping.range().start,
            Self::Joined(range) => range.start,
        }
    }

    /// Lets the bytes at these offsets be run. They lie within the memory, and are no longer written.
    pub fn make_code(&self, offsets: &Range<usize>) -> bool {
        let pages = pages_of(&(self.start() + offsets.start..self.start() + offsets.end));
        let access = libc::PROT_READ | libc::PROT_EXEC;
        // SAFETY: the pages are ours.
        let protect = || unsafe { libc::mprotect(pages.start as *mut _, pages.len(), access) } == 0;
        matches!(self, Self::Joined(_)) || protect()
    }
}

impl Drop for CodeMemory {
    fn drop(&mut self) {
        let Self::Joined(range) = self else { return };
        // SAFETY: the memory is ours, and unused. Pages that the process has locked have to stay.
        unsafe {
            if libc::madvise(range.start as *mut _, range.len(), libc::MADV_DONTNEED) != 0 {
                (range.start as *mut u8).write_bytes(0, range.len());
            }
        }
        lock(&UNUSED).entry(range.len()).or_default().push(range.start);
    }
}
