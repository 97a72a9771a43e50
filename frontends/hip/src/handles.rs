//! The objects behind HIP's handles.
//!
//! A handle is a number that is never issued twice and is no address, so a stale or stray one is
//! an error. An object lives on while a call uses it, and is dropped outside the table's lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::abi::hipError_t;
use crate::error::{Error, Result};

pub fn fresh() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1 << 60);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub struct Table<T> {
    objects: RwLock<FxHashMap<usize, Arc<T>>>,
    /// What HIP calls a null handle of this kind, and any other that is not live.
    null: hipError_t,
    stale: hipError_t,
}

impl<T> Table<T> {
    pub const fn new(null: hipError_t, stale: hipError_t) -> Self {
        Self { objects: RwLock::new(FxHashMap::with_hasher(FxBuildHasher)), null, stale }
    }

    pub fn add(&self, object: impl Into<Arc<T>>) -> usize {
        let handle = fresh();
        self.objects.write().insert(handle, object.into());
        handle
    }

    /// Keeps the object that is there already, if another thread was first.
    pub fn get_or_insert(&self, handle: usize, object: T) -> Arc<T> {
        let object = Arc::new(object);
        self.objects.write().entry(handle).or_insert_with(|| object.clone()).clone()
    }

    #[inline]
    pub fn get(&self, handle: usize) -> Result<Arc<T>> {
        self.objects.read().get(&handle).cloned().ok_or_else(|| self.refusal(handle))
    }

    pub fn remove(&self, handle: usize) -> Result<Arc<T>> {
        self.objects.write().remove(&handle).ok_or_else(|| self.refusal(handle))
    }

    pub fn remove_all(&self, matches: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        self.objects.write().extract_if(|_, object| matches(object)).map(|it| it.1).collect()
    }

    fn refusal(&self, handle: usize) -> Error {
        Error(if handle == 0 { self.null } else { self.stale })
    }
}
