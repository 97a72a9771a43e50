//! The executables and libraries that have registered, and the devices that can run their images.
//!
//! # Threading
//! Registration runs under the dynamic loader's lock, so it only takes notes, and `LIBRARIES` is
//! never held across another call. Devices are found, and images loaded, when first needed:
//! whoever sees that the generation has moved catches up.

use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::abi::{Descriptor, Entry, REQUIRES_UNIFIED_SHARED_MEMORY, RawEntry};
use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::libomp::{self, Policy};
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
    pub regions: Vec<Symbol>,
    pub variables: Vec<Symbol>,
    pub indirect_functions: Vec<Symbol>,
    pub virtual_tables: Vec<Symbol>,
}

static LIBRARIES: Mutex<Vec<Arc<Library>>> = Mutex::new(Vec::new());
static GENERATION: AtomicU64 = AtomicU64::new(0);
static SHARES_MEMORY: AtomicBool = AtomicBool::new(false);

/// In the order of their numbers, which never change.
static DEVICES: boxcar::Vec<Device> = boxcar::Vec::new();
/// The generation that `DEVICES` is complete for.
static LISTED: AtomicU64 = AtomicU64::new(0);

impl Library {
    /// Lends the first image that the device accepts. The borrower must not need the loader's lock.
    pub fn with_image<T>(&self, device: ol::Device, borrow: fn(&[u8]) -> T) -> Result<Option<T>> {
        for image in self.images.lock().iter().flatten() {
            if device.accepts(image)? {
                return Ok(Some(borrow(image)));
            }
        }
        Ok(None)
    }

    pub fn is_registered(&self) -> bool {
        self.images.lock().is_some()
    }
}

/// `__tgt_register_lib`. The descriptor has to last only until it is unregistered.
pub fn register<E: RawEntry>(descriptor: &'static Descriptor<E>) {
    static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
    let mut library = Library {
        id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
        descriptor: std::ptr::from_ref(descriptor).addr(),
        images: Mutex::new(Some(descriptor.images().collect())),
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
    GENERATION.fetch_add(1, Ordering::Release);
}

/// `__tgt_unregister_lib`
pub fn unregister<E>(descriptor: &Descriptor<E>) {
    let address = std::ptr::from_ref(descriptor).addr();
    let is_leaving = |library: &mut Arc<Library>| library.descriptor == address;
    let Some(library) = LIBRARIES.lock().extract_if(.., is_leaving).next() else { return };
    *library.images.lock() = None;
    DEVICES.iter().for_each(|(_, device)| device.unload(library.id));
}

/// It moves with each registration.
pub fn generation() -> u64 {
    GENERATION.load(Ordering::Acquire)
}

pub fn libraries() -> Vec<Arc<Library>> {
    LIBRARIES.lock().clone()
}

/// Whether the program `requires unified_shared_memory`.
pub fn shares_memory() -> bool {
    SHARES_MEMORY.load(Ordering::Relaxed)
}

#[inline]
pub fn devices() -> &'static boxcar::Vec<Device> {
    if LISTED.load(Ordering::Acquire) != generation() {
        list_devices().unwrap_or_else(|error| error.abort());
    }
    &DEVICES
}

#[cold]
fn list_devices() -> Result {
    static LISTING: Mutex<()> = Mutex::new(());
    let (generation, libraries) = (generation(), libraries());
    let candidates = if libomp::policy() == Policy::Disabled { &[] } else { ol::Device::all()? };
    let _listing = LISTING.lock();
    for library in libraries {
        for &candidate in candidates {
            let is_listed = DEVICES.iter().any(|(_, device)| device.handle == candidate);
            if !is_listed && library.with_image(candidate, |_| ())?.is_some() {
                DEVICES.push(Device::new(DEVICES.count(), candidate)?);
            }
        }
    }
    LISTED.fetch_max(generation, Ordering::Release);
    Ok(())
}

/// The device that a routine's argument names, with all images loaded and its CUDA context
/// current. `None` is the host.
pub fn device(number: i64) -> Result<Option<&'static Device>> {
    const INITIAL_DEVICE: i64 = -1;
    let (devices, count) = (devices(), DEVICES.count());
    if number == INITIAL_DEVICE || number == count as i64 {
        return Ok(None);
    }
    let device = devices.get(number as usize).ok_or_else(|| match count {
        0 => error!("there is no device {number}; only the host is available, as number 0"),
        _ => error!(
            "there is no device {number}; the last is {}, and the host is {count}",
            count - 1
        ),
    })?;
    device.load_images()?;
    device.make_current().map(|()| Some(device))
}

/// The same for a construct, where -1 means that it has no `device` clause.
#[inline]
pub fn device_for_construct(number: i64) -> Result<Option<&'static Device>> {
    if devices().is_empty() {
        ensure!(
            libomp::policy() != Policy::Mandatory,
            "OMP_TARGET_OFFLOAD is MANDATORY, but no device can run the program's images; \
             `offload info` lists the devices and their targets"
        );
        return Ok(None);
    }
    device(if number == -1 { libomp::default_device().into() } else { number })
}
