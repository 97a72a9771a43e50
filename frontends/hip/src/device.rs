//! The devices that a program sees, and each thread's current one.
//!
//! Drivers take the dynamic loader's lock, whose holder may be calling from a constructor. So
//! nothing that may start a driver is done under a lock here: threads race, and one result is kept.

use std::cell::Cell;
use std::env;
use std::sync::{Once, OnceLock};

use offload_client as ol;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::abi::*;
use crate::error::{Error, Result, tell};
use crate::handles::Table;
use crate::kernel::Kernel;
use crate::module::Program;
use crate::stream::Streams;
use crate::{event, graph, memory, properties, registry};

pub struct Device {
    pub ol: ol::Device,
    pub number: i32,
    pub streams: Streams,
    /// What has been loaded here, under the handles of modules and of functions.
    pub programs: Table<Program>,
    pub kernels: Table<Kernel>,
    pub settings: Mutex<Settings>,
    /// The end of the latest cooperative launch.
    pub cooperative: Mutex<Option<ol::Event>>,
    properties: OnceLock<hipDeviceProp_t>,
}

/// The first two are hints, which are only kept for the queries.
#[derive(Default)]
pub struct Settings {
    pub flags: u32,
    pub cache: hipFuncCache_t,
    pub peers: FxHashSet<i32>,
    /// `None` stands for the default pool.
    pub pool: Option<hipMemPool_t>,
}

static DEVICES: OnceLock<Vec<Device>> = OnceLock::new();

thread_local! {
    static CURRENT: Cell<i32> = const { Cell::new(0) };
}

impl Device {
    /// Never empty.
    #[inline]
    pub fn all() -> Result<&'static [Self]> {
        match DEVICES.get() {
            Some(devices) => Ok(devices),
            None => Self::find(),
        }
    }

    /// None before the first call that needs a device.
    pub fn found() -> &'static [Self] {
        DEVICES.get().map_or(&[], |devices| devices)
    }

    #[cold]
    fn find() -> Result<&'static [Self]> {
        let devices = visible(&suitable().map_err(|cause| {
            static TOLD: Once = Once::new();
            TOLD.call_once(|| tell(cause));
            Error(hipErrorNoDevice)
        })?);
        ensure!(!devices.is_empty(), hipErrorNoDevice);
        let describe = |(ol, number)| Self {
            ol,
            number,
            streams: Streams::default(),
            programs: Table::new(hipErrorNotFound, hipErrorNotFound),
            kernels: Table::new(hipErrorNotFound, hipErrorNotFound),
            settings: Mutex::default(),
            cooperative: Mutex::default(),
            properties: OnceLock::new(),
        };
        Ok(DEVICES.get_or_init(|| devices.into_iter().zip(0..).map(describe).collect()))
    }

    #[inline]
    pub fn get(number: i32) -> Result<&'static Self> {
        Self::all()?.get(number as usize).ok_or(Error(hipErrorInvalidDevice))
    }

    #[inline]
    pub fn current() -> Result<&'static Self> {
        Self::get(CURRENT.get())
    }

    pub fn make_current(&self) {
        CURRENT.set(self.number);
    }

    pub fn properties(&self) -> Result<&hipDeviceProp_t> {
        if let Some(known) = self.properties.get() {
            return Ok(known);
        }
        let described = properties::describe(self.ol)?;
        Ok(self.properties.get_or_init(|| described))
    }

    /// Ends all that the program has made on the device. Images are loaded again when needed.
    pub fn reset(&self) {
        // A failure of that work ends with it.
        let _ = self.streams.sync();
        self.streams.destroy_all(self);
        event::destroy_all(self);
        graph::destroy_all(self);
        self.kernels.remove_all(|_| true);
        self.programs.remove_all(|_| true);
        memory::release_all(self);
        *self.settings.lock() = Settings::default();
        let _ = self.ol.trim();
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

/// Those of the first platform that can run one of the program's images. HIP's devices share pinned
/// and managed memory, and programs deal their work out evenly, so platforms are not mixed.
fn suitable() -> std::result::Result<Vec<ol::Device>, String> {
    let images = registry::images();
    let runs = |device: &ol::Device| {
        images.is_empty() || images.iter().any(|it| device.accepts(&it.image).unwrap_or(false))
    };
    let all = ol::Device::all().map_err(|error| error.to_string())?;
    let Some(first) = all.iter().copied().find(runs) else {
        let target = |it: &ol::Device| it.info(ol::DeviceInfo::TARGET).unwrap_or_default();
        let targets: Vec<String> = all.iter().map(target).collect();
        return Err(format!(
            "no device can run this program; the devices' targets are {targets:?}"
        ));
    };
    let is_alike = |device: &ol::Device| device.platform().ok() == first.platform().ok();
    Ok(all.iter().copied().filter(is_alike).filter(runs).collect())
}

/// The list ends at the first entry that names no further device.
fn visible(devices: &[ol::Device]) -> Vec<ol::Device> {
    let Ok(list) = env::var("HIP_VISIBLE_DEVICES") else { return devices.into() };
    let mut chosen = Vec::new();
    for entry in list.split(',') {
        match entry.trim().parse().ok().and_then(|index: usize| devices.get(index)) {
            Some(device) if !chosen.contains(device) => chosen.push(*device),
            _ => break,
        }
    }
    chosen
}
