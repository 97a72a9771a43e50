use std::ops::Range;

use crate::{
    Address, DeviceInfo, DeviceLimit, ForeignMemory, MemoryKind, Module, PlatformInfo, Result,
    Stream,
};

/// One platform: a driver and the devices that it serves.
pub trait Plugin: Send + Sync {
    /// A loadable plugin is asked only after it has listed its adapters.
    fn platform(&self) -> PlatformInfo;

    /// Starts the driver and lists its devices without creating a context on any. It is called at
    /// most once between `olInit` and the matching `olShutDown`. An error says why there are none.
    fn adapters(&self) -> Result<Vec<Box<dyn Adapter>>>;

    /// Called instead unless `OFFLOAD_PLUGINS` names the plugin, with the PCI vendor ids of the GPUs
    /// that earlier plugins list. A plugin that serves several vendors leaves those out, so that no
    /// GPU is listed twice.
    fn default_adapters(&self, served_vendors: &[u32]) -> Result<Vec<Box<dyn Adapter>>> {
        let _ = served_vendors;
        self.adapters()
    }
}

/// A device that has been found, and is not in use yet.
pub trait Adapter: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// Checks an image's format and target without loading it, and ranks it: of a container's
    /// members the highest is loaded. The error is `INVALID_BINARY`, with the reason.
    fn check_image(&self, image: &[u8]) -> Result<u32>;

    /// Called when the device is first used.
    fn open(&self) -> Result<Box<dyn Device>>;
}

/// An open device.
pub trait Device: Send + Sync {
    /// Allocates at least `size` bytes, aligned to 256, without waiting for queued work.
    /// `OUT_OF_RESOURCES` makes the runtime return its cached blocks and try again.
    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Address>;

    /// # Safety
    /// The arguments are those of a live allocation that no unfinished work uses.
    unsafe fn free(&self, kind: MemoryKind, address: Address, size: usize);

    /// The bytes of device memory that can still be allocated.
    fn available_memory(&self) -> Result<u64> {
        crate::bail!(UNSUPPORTED, "the device cannot tell its free memory")
    }

    /// What the device sets aside for its kernels, in bytes.
    fn limit(&self, limit: DeviceLimit) -> Result<usize> {
        crate::bail!(UNSUPPORTED, "the device has no {limit:?}")
    }

    /// Changes that for later launches. It may wait for running work.
    fn set_limit(&self, limit: DeviceLimit, bytes: usize) -> Result<()> {
        let _ = bytes;
        crate::bail!(UNSUPPORTED, "the device has no {limit:?}")
    }

    /// Page-locks host memory and returns the address at which the device reaches it. Ranges that
    /// are pinned at the same time never overlap, but may share a page. With
    /// [`crate::DeviceTraits::reaches_peers`] this holds, and the pin counts, for all the plugin's
    /// devices together.
    ///
    /// After `None`, the runtime copies the range in queue order as pageable memory, and kernels
    /// cannot reach it.
    ///
    /// # Safety
    /// The range stays mapped until it is unpinned.
    unsafe fn pin(&self, range: Range<Address>) -> Result<Option<Address>> {
        let _ = range;
        Ok(None)
    }

    /// # Safety
    /// Exactly this range is pinned, and no unfinished work uses it.
    unsafe fn unpin(&self, range: Range<Address>) {
        let _ = range;
    }

    /// Describes memory at an address outside the runtime's allocations. `None` makes the runtime
    /// refuse it as device memory, and treat it as pageable on the host side of a copy.
    fn locate(&self, address: Address) -> Option<ForeignMemory> {
        let _ = address;
        None
    }

    /// Loads an image that passed [`Adapter::check_image`]. The bytes live only for this call.
    fn load(&self, image: &[u8]) -> Result<Box<dyn Module>>;

    /// Streams are pooled, and dropped only when idle.
    fn create_stream(&self) -> Result<Box<dyn Stream>>;

    /// Waits for the work that any stream of the device has so far, other libraries' streams
    /// included. A plugin needs it if other libraries can work on its memory. Like a
    /// [release](crate::DeviceTraits::releases_wait_for_device), it may hold up other threads' calls.
    fn wait_for_all_streams(&self) -> Result<()> {
        Ok(())
    }

    /// The same wait in a way that holds up no other thread, for a plugin that can do that so many
    /// times. It may also wait for later work. False if it has not waited. A plugin needs it if
    /// [`Self::wait_for_all_streams`] does hold up others.
    fn await_quiet(&self) -> Result<bool> {
        self.wait_for_all_streams().map(|()| true)
    }

    /// Makes more of those waits possible. It may itself wait like a release.
    fn renew_quiet_waits(&self) {}

    /// Frees device memory without waiting for any stream, if it can.
    ///
    /// # Safety
    /// It is a live allocation that no unfinished work of any library uses.
    unsafe fn free_at_once(&self, address: Address) -> bool {
        let _ = address;
        false
    }

    /// The driver's context, such as a `CUcontext`.
    fn native_context(&self) -> Option<usize> {
        None
    }
}
