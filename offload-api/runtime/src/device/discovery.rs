//! A runtime's plugins, and listing their devices.
//!
//! # Threading
//! A plugin's driver starts once, in the first thread that lists that far. Devices are only ever
//! added, so looking one up takes no lock.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use offload_abi::{DeviceHandle, DeviceType, PlatformHandle};
use offload_plugin_sdk::{PlatformBackend, PlatformInfo, Plugin, Result, error};

use super::placeholder::Placeholder;
use super::{AddressMap, Chores, Device, Pinning, Pool};
use crate::base::handle::{Generation, Kind};

pub struct Devices {
    pub map: Arc<AddressMap>,
    pinning: Arc<Pinning>,
    chores: Arc<Chores>,
    generation: Generation,
    listed: boxcar::Vec<Arc<Device>>,
    // The last field, so that plugins are dropped after their devices.
    pub sources: Vec<Source>,
}

/// A plugin, and its devices once they have been asked for.
pub struct Source {
    /// Its name in `OFFLOAD_PLUGINS`. The placeholder's has none.
    pub name: String,
    pub selection: Selection,
    found: OnceLock<Result<(PlatformInfo, Vec<DeviceHandle>)>>,
    plugin: Box<dyn Plugin>,
}

/// What the user says of a plugin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Selection {
    Default,
    Named,
    Omitted,
}

impl Source {
    pub fn new(name: String, plugin: Box<dyn Plugin>, selection: Selection) -> Self {
        Self { name, selection, found: OnceLock::new(), plugin }
    }
}

impl Devices {
    pub fn new(mut sources: Vec<Source>) -> Self {
        sources.push(Source::new(String::new(), Box::new(Placeholder), Selection::Default));
        let (map, pinning, chores, listed) = Default::default();
        Self { map, pinning, chores, generation: Generation::next(), listed, sources }
    }

    #[inline]
    pub fn get(&self, DeviceHandle(handle): DeviceHandle) -> Result<&Arc<Device>> {
        let device = self.listed.get(self.generation.index(Kind::Device, handle));
        device.ok_or_else(|| Kind::Device.refuse(handle))
    }

    /// The device of a handle that the runtime has kept itself.
    #[inline]
    pub fn owner(&self, DeviceHandle(handle): DeviceHandle) -> &Arc<Device> {
        &self.listed[self.generation.index(Kind::Device, handle)]
    }

    pub fn platform(&self, PlatformHandle(handle): PlatformHandle) -> Result<&PlatformInfo> {
        let source = self.sources.get(self.generation.index(Kind::Platform, handle));
        let found = source.and_then(|source| source.found.get()?.as_ref().ok());
        found.map(|(platform, _)| platform).ok_or_else(|| Kind::Platform.refuse(handle))
    }

    /// The devices that have been listed so far.
    #[inline]
    pub fn all(&self) -> impl Iterator<Item = &Arc<Device>> {
        self.listed.iter().map(|(_, device)| device)
    }

    /// Whether a device may have modules or memory to give back.
    #[inline]
    pub fn has_spare(&self) -> bool {
        self.chores.has_spare.load(Ordering::Relaxed)
    }

    /// Whether a device may want a fence. If so, the caller looks at every device next.
    #[inline]
    pub fn take_wish_for_fence(&self) -> bool {
        let wish = &self.chores.wants_fence;
        wish.load(Ordering::Relaxed) && wish.swap(false, Ordering::Relaxed)
    }

    /// The caller looks at every device next.
    pub fn forget_spare(&self) {
        self.chores.has_spare.store(false, Ordering::SeqCst);
    }

    /// The devices of the source with this index, if it has the back end. None stands for all.
    pub fn of_backend(&self, index: usize, wanted: Option<PlatformBackend>) -> Vec<DeviceHandle> {
        use PlatformBackend as B;
        let backend = || self.sources[index].plugin.platform().backend;
        // Other plugins leave out the GPUs that earlier ones serve, so those have to start too.
        let is_independent = matches!(wanted, Some(B::CUDA | B::AMDGPU | B::CPU | B::HOST));
        // A loadable plugin tells its back end only once it has started.
        let is_unknown = || backend() == B::UNKNOWN && wanted != Some(B::HOST);
        if is_independent && wanted != Some(backend()) && !is_unknown() {
            return Vec::new();
        }
        let devices = self.of_source(index).unwrap_or_default();
        if wanted.is_none_or(|wanted| wanted == backend()) { devices } else { Vec::new() }
    }

    /// The devices of the source with this index. Sources are asked in order.
    pub fn of_source(&self, index: usize) -> Result<Vec<DeviceHandle>> {
        let found = self.sources[index].found.get_or_init(|| {
            // A broken plugin costs only its own devices.
            panic::catch_unwind(AssertUnwindSafe(|| self.discover(index)))
                .unwrap_or_else(|_| Err(error!(BACKEND_FAILURE, "the plugin panicked")))
        });
        found.as_ref().map(|(_, devices)| devices.clone()).map_err(Clone::clone)
    }

    fn discover(&self, index: usize) -> Result<(PlatformInfo, Vec<DeviceHandle>)> {
        let Source { plugin, selection, .. } = &self.sources[index];
        let gpus = self.all().filter(|device| device.info.device_type == DeviceType::GPU);
        let served: Vec<_> = gpus.map(|gpu| gpu.info.vendor_id).filter(|&id| id != 0).collect();
        let adapters = match selection {
            Selection::Omitted => Err(error!(UNSUPPORTED, "OFFLOAD_PLUGINS does not name it")),
            Selection::Named => plugin.adapters(),
            Selection::Default => plugin.default_adapters(&served),
        }?;
        let platform = plugin.platform();
        let devices = adapters.into_iter().enumerate().map(|(ordinal, adapter)| {
            let info = adapter.info().clone();
            let at = self.listed.push_with(|at| {
                Arc::new(Device {
                    handle: DeviceHandle(self.generation.handle(Kind::Device, at)),
                    platform: PlatformHandle(self.generation.handle(Kind::Platform, index)),
                    ordinal,
                    pool: Pool::new(&info),
                    info,
                    map: self.map.clone(),
                    pinning: self.pinning.clone(),
                    admission: Default::default(),
                    idle_streams: Default::default(),
                    unused_modules: Default::default(),
                    has_unused_modules: Default::default(),
                    chores: self.chores.clone(),
                    lost: OnceLock::new(),
                    sleepers: Default::default(),
                    opening: Default::default(),
                    driver: OnceLock::new(),
                    adapter,
                })
            });
            self.listed[at].handle
        });
        Ok((platform, devices.collect()))
    }
}
