//! Failures as C sees them: interned, so that a caller never frees one and it never dangles.
//!
//! # Threading
//! The table's lock is a leaf. Records never change, so they are read without it. A child of `fork`
//! starts a table of its own, since a thread that is gone may have the parent's locked.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use offload_abi::{Errc, ErrorStruct, RawResult};
use offload_plugin_sdk::Error;
use parking_lot::Mutex;

/// The memory that all distinct failures share.
const SHARED_BYTES: usize = 16 << 20;
/// What each function has for each code even when that is used up, so that a routine miss cannot
/// take the texts of other failures.
const OWN_BYTES: usize = 256 << 10;
/// What an entry takes beside its text.
const ENTRY_BYTES: usize = 64;
const STAND_IN: &CStr =
    c"the details are lost: this process has had too many distinct errors of this kind";

struct Record(ErrorStruct);

// SAFETY: the record and its text are never changed or freed.
unsafe impl Sync for Record {}

#[derive(Default)]
struct Table {
    records: BTreeMap<u32, BTreeMap<&'static CStr, &'static Record>>,
    bytes: usize,
    bytes_by_source: BTreeMap<(&'static str, u32), usize>,
}

/// From a `Box` that is never freed, or null.
static TABLE: AtomicPtr<Mutex<Table>> = AtomicPtr::new(null_mut());

#[cold]
pub fn intern(function: &'static str, error: Error) -> RawResult {
    let text = CString::new(error.details().replace('\0', "\\0")).expect("NULs were replaced");
    &table().lock().intern(function, error.code(), &text).0
}

fn table() -> &'static Mutex<Table> {
    extern "C" fn in_child() {
        TABLE.store(null_mut(), Ordering::Relaxed);
    }
    if TABLE.load(Ordering::Acquire).is_null() {
        // SAFETY: the library is never unloaded, and a child of `fork` may touch atomics.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        let new = Box::into_raw(Box::default());
        let _ = TABLE.compare_exchange(null_mut(), new, Ordering::AcqRel, Ordering::Acquire);
    }
    // SAFETY: it has been set, and is never freed.
    unsafe { &*TABLE.load(Ordering::Acquire) }
}

impl Table {
    fn intern(&mut self, function: &'static str, code: Errc, text: &CStr) -> &'static Record {
        let records = self.records.entry(code.0).or_default();
        let own = self.bytes_by_source.entry((function, code.0)).or_default();
        let bytes = text.count_bytes() + ENTRY_BYTES;
        let fits = records.contains_key(text)
            || self.bytes + bytes <= SHARED_BYTES
            || *own + bytes <= OWN_BYTES;
        let text = if fits { text } else { STAND_IN };
        records.get(text).copied().unwrap_or_else(|| {
            self.bytes += bytes * usize::from(fits);
            *own += bytes * usize::from(fits);
            let text: &'static CStr = Box::leak(text.into());
            let record = Box::leak(Box::new(Record(ErrorStruct { code, details: text.as_ptr() })));
            records.insert(text, record);
            record
        })
    }
}
