//! Devices, and what the runtime keeps for each.
//!
//! # Threading
//! Everything made on a device holds it by `Arc`, so the driver closes after all of it. A device
//! holds nothing that holds it in turn.

mod discovery;
mod kernel;
pub mod map;
mod pinning;
mod placeholder;
mod pool;
mod record;
mod shelves;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use offload_abi::{DeviceHandle, DeviceType, PlatformHandle};
use offload_plugin_sdk::{
    self as sdk, Adapter, DeviceInfo, DeviceTraits, Errc, Error, MemoryKind, Result, Stream,
};

pub use discovery::{Devices, Selection, Source};
pub use kernel::{Kernel, Launch, Shape};
pub use pool::{ALIGNMENT, Block, Keep, MIN_BYTES_PER_FENCE};
pub use record::{Allocation, BlockId};

use crate::base::exit;
use crate::base::lock::{ADMISSION, Mutex, ReadGuard, RwLock};
use map::AddressMap;
use pinning::Pinning;
use pool::Pool;

/// While it lives, nobody takes the device for idle.
pub type Admitted<'a> = Option<ReadGuard<'a, (), ADMISSION>>;

/// Something that threads sleep on, and that has to wake them when the device is lost.
pub trait Sleeper: Send + Sync {
    fn wake(&self);
}

/// What some device of a runtime may need, so that a call can tell without visiting them.
#[derive(Default)]
struct Chores {
    /// It has modules or memory to give back.
    has_spare: AtomicBool,
    /// It has enough freed memory to pay for a fence.
    wants_fence: AtomicBool,
}

pub struct Device {
    pub handle: DeviceHandle,
    pub platform: PlatformHandle,
    /// Its position among the platform's devices.
    pub ordinal: usize,
    pub info: DeviceInfo,
    /// All devices of a runtime share it.
    pub map: Arc<AddressMap>,
    /// Likewise.
    pub pinning: Arc<Pinning>,
    pub pool: Pool,
    /// Whoever writes it keeps new work away from the driver.
    pub admission: RwLock<(), ADMISSION>,
    idle_streams: Mutex<Vec<Box<dyn Stream>>>,
    /// Modules that no work uses any more, and whose unloading would wait for the device.
    unused_modules: Mutex<Vec<Box<dyn Send>>>,
    /// Whether there are any. It is written under their lock.
    has_unused_modules: AtomicBool,
    /// All devices of a runtime share it.
    chores: Arc<Chores>,
    lost: OnceLock<Error>,
    /// Once for each time that it was added.
    sleepers: Mutex<Vec<Arc<dyn Sleeper>>>,
    opening: Mutex<()>,
    // The last fields, so that they are dropped after what they made.
    driver: OnceLock<Box<dyn sdk::Device>>,
    pub adapter: Box<dyn Adapter>,
}

impl Device {
    pub fn traits(&self) -> &DeviceTraits {
        &self.info.traits
    }

    pub fn is_placeholder(&self) -> bool {
        self.info.device_type == DeviceType::HOST
    }

    #[inline]
    pub fn ensure_real(&self) -> Result<()> {
        if self.is_placeholder() { Err(placeholder::runs_nothing()) } else { Ok(()) }
    }

    /// Whether this kind of its memory lies where the host can touch it.
    pub fn is_host_memory(&self, kind: MemoryKind) -> bool {
        is_host_memory(self.traits(), kind)
    }

    /// The same for devices that reach each other's memory, pins and markers.
    pub fn peer_group(&self) -> usize {
        if self.traits().reaches_peers { self.platform.0 } else { self.handle.0 }
    }

    pub fn reaches(&self, other: &Device) -> bool {
        self.peer_group() == other.peer_group()
    }

    /// Whether its kernels can use another's device memory.
    pub fn can_access(&self, peer: &Device) -> bool {
        let peers = self.info.accessible_peers.unbounded_shr(peer.ordinal as u32);
        self.platform == peer.platform && peers & 1 != 0
    }

    pub fn reaches_pageable_memory(&self) -> bool {
        self.info.reaches_pageable_memory || self.is_placeholder()
    }

    /// Makes a driver call, opening the device if this is the first.
    pub fn call<T>(&self, call: impl FnOnce(&dyn sdk::Device) -> Result<T>) -> Result<T> {
        self.ensure_alive()?;
        let driver = self.opened().map_or_else(|| self.open(), Ok);
        self.watch(driver.and_then(call))
    }

    pub fn opened(&self) -> Option<&dyn sdk::Device> {
        self.driver.get().map(Box::as_ref)
    }

    #[cold]
    fn open(&self) -> Result<&dyn sdk::Device> {
        let _opening = self.opening.lock();
        if let Some(driver) = self.opened() {
            return Ok(driver);
        }
        let driver = self.adapter.open()?;
        exit::watch(self.platform.0);
        Ok(self.driver.get_or_init(|| driver).as_ref())
    }

    #[inline]
    pub fn ensure_alive(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |cause| Err(cause.clone()))
    }

    /// Passes on the result of a call to this device's plugin, and notices a loss.
    #[inline]
    pub fn watch<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| match error.code() {
            Errc::DEVICE_LOST => self.lose(&error),
            _ => error,
        })
    }

    /// Marks the device as lost, and gives the error that all calls return from now on.
    #[cold]
    pub fn lose(&self, cause: &Error) -> Error {
        let details = || format!("{self} is lost: {cause}");
        let lost = self.lost.get_or_init(|| Error::new(Errc::DEVICE_LOST, details())).clone();
        let sleepers = self.sleepers.lock().clone();
        sleepers.iter().for_each(|sleeper| sleeper.wake());
        lost
    }

    /// In a child of `fork`, which cannot use the parent's driver, not even to close it.
    pub fn abandon(self: &Arc<Self>) {
        let details =
            format!("the driver of {self} was started before fork(), so the child cannot use it");
        self.lost.get_or_init(|| Error::new(Errc::UNSUPPORTED, details));
        std::mem::forget(self.clone());
    }

    /// Wakes `sleeper` if the device is lost before it is removed.
    pub fn add_sleeper(&self, sleeper: Arc<dyn Sleeper>) {
        self.sleepers.lock().push(sleeper);
    }

    pub fn remove_sleeper(&self, sleeper: &dyn Sleeper) {
        let mut sleepers = self.sleepers.lock();
        let own = sleepers.iter().rposition(|other| std::ptr::addr_eq(other.as_ref(), sleeper));
        sleepers.swap_remove(own.expect("it has been added"));
    }

    /// Must precede giving a stream work.
    #[inline]
    pub fn admit(&self) -> Admitted<'_> {
        self.traits().releases_wait_for_device.then(|| self.admission.read())
    }

    pub fn has_idle_stream(&self) -> bool {
        !self.idle_streams.lock().is_empty()
    }

    pub fn take_stream(&self) -> Result<Box<dyn Stream>> {
        self.ensure_alive()?;
        let idle = self.idle_streams.lock().pop();
        idle.map_or_else(|| self.call(|driver| driver.create_stream()), Ok)
    }

    pub fn return_stream(&self, stream: Box<dyn Stream>) {
        self.idle_streams.lock().push(stream);
    }

    /// Keeps a module for the next [`Self::unload_unused`].
    pub fn unload_later(&self, module: Box<dyn Send>) {
        let mut modules = self.unused_modules.lock();
        modules.push(module);
        self.has_unused_modules.store(true, Ordering::Relaxed);
        self.note_spare();
    }

    pub fn unload_unused(&self) {
        let modules = {
            let mut modules = self.unused_modules.lock();
            self.has_unused_modules.store(false, Ordering::Relaxed);
            std::mem::take(&mut *modules)
        };
        drop(modules);
    }

    /// Gives back all that is unused. The driver may wait for running work.
    pub fn release_unused(&self) {
        self.unload_unused();
        self.pool.shrink(self, Keep::Nothing);
    }

    pub fn note_spare(&self) {
        raise(&self.chores.has_spare);
    }

    fn note_unfenced(&self) {
        raise(&self.chores.wants_fence);
    }

    pub fn has_unused_modules(&self) -> bool {
        self.has_unused_modules.load(Ordering::Relaxed)
    }
}

/// A flag that is up already stays in other cores' caches.
fn raise(flag: &AtomicBool) {
    if !flag.load(Ordering::Relaxed) {
        flag.store(true, Ordering::Relaxed);
    }
}

fn is_host_memory(traits: &DeviceTraits, kind: MemoryKind) -> bool {
    kind != MemoryKind::Device || traits.memory_is_host_memory
}

impl Drop for Device {
    fn drop(&mut self) {
        self.release_unused();
    }
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.is_placeholder() {
            true => f.write_str("Host"),
            false => write!(f, "device {} ({})", self.ordinal, self.info.name),
        }
    }
}
