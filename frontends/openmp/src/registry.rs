//! The executables and libraries that have registered.
//!
//! # Threading
//! Registration runs under the dynamic loader's lock, so `LIBRARIES` is never held across another
//! call. Whoever sees that the generation has moved catches up.

use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::abi::{Descriptor, Entry, REQUIRES_UNIFIED_SHARED_MEMORY, RawEntry};
use crate::error::Result;
use crate::image::Target;
use crate::{Address, ol};

/// A host address, and the device symbol that goes with it.
pub struct Symbol {
    pub host: Address,
    pub size: usize,
    pub name: CString,
}

#[derive(Default)]
pub struct Library {
    /// Unlike its descriptor's address, this is never used again.
    pub id: usize,
    descriptor: Address,
    /// They lie in the library itself, so they are taken away when it unregisters.
    images: Mutex<Option<Vec<&'static [u8]>>>,
    /// What each is built for.
    pub targets: Vec<Target>,
    pub regions: Vec<Symbol>,
    pub variables: Vec<Symbol>,
    pub indirect_functions: Vec<Symbol>,
    pub virtual_tables: Vec<Symbol>,
}

static LIBRARIES: Mutex<Vec<Arc<Library>>> = Mutex::new(Vec::new());
static GENERATION: AtomicU64 = AtomicU64::new(0);
static SHARES_MEMORY: AtomicBool = AtomicBool::new(false);

impl Library {
    /// Lends the first image that the device accepts. The borrower must not need the loader's lock.
    pub fn with_image<T>(&self, device: ol::Device, borrow: fn(&[u8]) -> T) -> Result<Option<T>> {
        // Also because a thread's first call takes that lock.
        let backend = device.backend()?;
        for (image, target) in self.images.lock().iter().flatten().zip(&self.targets) {
            if target.may_suit(backend) && device.accepts(image)? {
                return Ok(Some(borrow(image)));
            }
        }
        Ok(None)
    }

    pub fn copy_of_image(&self, index: usize) -> Option<Vec<u8>> {
        Some(self.images.lock().as_ref()?.get(index)?.to_vec())
    }

    /// Without any, nothing can reach its device code.
    pub fn has_symbols(&self) -> bool {
        let lists =
            [&self.regions, &self.variables, &self.indirect_functions, &self.virtual_tables];
        lists.iter().any(|list| !list.is_empty())
    }

    pub fn is_registered(&self) -> bool {
        self.images.lock().is_some()
    }
}

/// The descriptor has to last only until it is removed.
pub fn add<E: RawEntry>(descriptor: &'static Descriptor<E>) {
    static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
    let mut library = Library {
        id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
        descriptor: std::ptr::from_ref(descriptor).addr(),
        images: Mutex::new(Some(descriptor.images().collect())),
        targets: descriptor.images().map(Target::of).collect(),
        ..Library::default()
    };
    for entry in descriptor.entries() {
        let (list, host, size, name) = match entry.decode().unwrap_or_else(|error| error.abort()) {
            Entry::Region { id, name } => (&mut library.regions, id, 0, name),
            Entry::Variable { host, size, name } => (&mut library.variables, host, size, name),
            Entry::IndirectFunction { host, name } => {
                (&mut library.indirect_functions, host, 1, name)
            }
            Entry::VirtualTable { host, size, name } => {
                (&mut library.virtual_tables, host, size, name)
            }
            Entry::Requirements(mask) => {
                SHARES_MEMORY
                    .fetch_or(mask & REQUIRES_UNIFIED_SHARED_MEMORY != 0, Ordering::Relaxed);
                continue;
            }
            Entry::Foreign => continue,
        };
        list.push(Symbol { host, size, name: name.into() });
    }
    LIBRARIES.lock().push(Arc::new(library));
    advance();
}

/// Returns the library's id.
pub fn remove<E>(descriptor: &Descriptor<E>) -> Option<usize> {
    let address = std::ptr::from_ref(descriptor).addr();
    let is_leaving = |library: &mut Arc<Library>| library.descriptor == address;
    let library = LIBRARIES.lock().extract_if(.., is_leaving).next()?;
    *library.images.lock() = None;
    Some(library.id)
}

pub fn advance() {
    GENERATION.fetch_add(1, Ordering::Release);
}

/// It moves whenever there may be more devices or images.
#[inline]
pub fn generation() -> u64 {
    GENERATION.load(Ordering::Acquire)
}

pub fn libraries() -> Vec<Arc<Library>> {
    LIBRARIES.lock().clone()
}

/// Whether the program `requires unified_shared_memory`.
#[inline]
pub fn shares_memory() -> bool {
    SHARES_MEMORY.load(Ordering::Relaxed)
}
