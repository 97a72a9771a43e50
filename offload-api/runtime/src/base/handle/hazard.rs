//! Lets threads use an object without writing to memory that they share.
//!
//! # Ordering
//! A reader announces a name in its own record and then checks that the object is live. A remover
//! kills the object and then waits until no record announces the name. All four steps are
//! sequentially consistent, so either the reader sees a dead object or the remover sees the reader.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering, fence};

use crate::base::patience;

/// What is announced. A thread has one announcement of each at a time.
#[derive(Clone, Copy)]
pub enum Use {
    /// Of a handle's slot. It is short, never blocks and never nests.
    Slot,
    /// Of the runtime, for a whole call. It may nest, with the same name.
    Runtime,
    /// Of pageable memory that a driver is reading. It never nests.
    Pageable,
    /// Of a value that is mostly read. It is short, never blocks and never nests.
    Value,
}

/// On a cache line of its own, and of the prefetcher's pair of them.
#[repr(align(128))]
struct Record {
    announced: [AtomicUsize; 4],
    taken: AtomicBool,
    /// Its place among the records.
    number: usize,
}

static RECORDS: boxcar::Vec<Record> = boxcar::Vec::new();

/// A record that is given back on drop.
struct Lease(&'static Record);

thread_local! {
    /// Has no destructor, so it can be read while the thread or the process ends.
    static OWN: Cell<Option<&'static Record>> = const { Cell::new(None) };
    static LEASE: Lease = Lease::take();
}

#[inline(always)]
pub fn announce<R>(what: Use, name: usize, read: impl FnOnce() -> R) -> R {
    struct Withdraw(&'static AtomicUsize, usize);
    impl Drop for Withdraw {
        #[inline]
        fn drop(&mut self) {
            self.0.store(self.1, Ordering::Release);
        }
    }

    let (record, _lease) = OWN.get().map_or_else(first_or_last_use, |record| (record, None));
    let announced = &record.announced[what as usize];
    let _withdraw = Withdraw(announced, announced.swap(name, Ordering::SeqCst));
    read()
}

/// A small number that no other thread has meanwhile, or zero for one that announces nothing.
#[inline]
pub fn thread_number() -> usize {
    OWN.get().map_or(0, |own| own.number)
}

pub fn is_announcing(what: Use) -> bool {
    OWN.get().is_some_and(|own| own.announced[what as usize].load(Ordering::Relaxed) != 0)
}

pub fn wait_for_readers(what: Use, name: usize) {
    fence(Ordering::SeqCst);
    for (_, Record { announced, .. }) in &RECORDS {
        patience::wait_until(|| announced[what as usize].load(Ordering::SeqCst) != name);
    }
}

/// Whether any thread has such an announcement.
pub fn has_readers(what: Use) -> bool {
    RECORDS.iter().any(|(_, record)| record.announced[what as usize].load(Ordering::SeqCst) != 0)
}

/// In a child of `fork`, whose other threads are gone.
pub fn forget_other_threads() {
    let others =
        RECORDS.iter().filter(|(_, it)| OWN.get().is_none_or(|own| !std::ptr::eq(own, *it)));
    others.flat_map(|(_, it)| &it.announced).for_each(|name| name.store(0, Ordering::Relaxed));
}

/// The thread's record, or one for this call if the thread's destructors have already run.
#[cold]
fn first_or_last_use() -> (&'static Record, Option<Lease>) {
    match LEASE.try_with(|lease| lease.0) {
        Ok(record) => {
            OWN.set(Some(record));
            (record, None)
        }
        Err(_) => {
            let lease = Lease::take();
            (lease.0, Some(lease))
        }
    }
}

impl Lease {
    fn take() -> Self {
        let mut records = RECORDS.iter().map(|(_, record)| record);
        let unused = records.find(|record| !record.taken.swap(true, Ordering::Acquire));
        Self(unused.unwrap_or_else(|| {
            let index = RECORDS.push_with(|number| Record {
                announced: Default::default(),
                taken: AtomicBool::new(true),
                number,
            });
            // Pairs with the remover's fence, so that it finds the new record.
            fence(Ordering::SeqCst);
            &RECORDS[index]
        }))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        OWN.set(None);
        self.0.taken.store(false, Ordering::Release);
    }
}
