//! The adapter and its one platform, which last as long as the process.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;

use crate::device::Device;
use crate::error::{Error, Result};
use crate::object::Ref;
use crate::ol;
use crate::ur::{AdapterInfo, Backend, LoggerLevel, PlatformInfo, Status};
use crate::value::Value;

/// Whose GPUs a library serves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Nvidia,
    Amd,
}

/// Set before the loader gets any function.
pub static VENDOR: OnceLock<Vendor> = OnceLock::new();

impl Vendor {
    pub(crate) fn get() -> Self {
        *VENDOR.get().expect("the loader has asked for a table")
    }

    /// The first value for NVIDIA, and the second for AMD.
    pub(crate) fn pick<T>(nvidia: T, amd: T) -> T {
        if Self::get() == Self::Nvidia { nvidia } else { amd }
    }

    pub(crate) fn name() -> &'static str {
        Self::pick("NVIDIA Corporation", "AMD Corporation")
    }

    fn backend() -> Backend {
        Self::pick(Backend::CUDA, Backend::HIP)
    }
}

type Sink = Arc<dyn Fn(&CStr) + Send + Sync>;

#[derive(Default)]
pub struct Adapter {
    pub references: AtomicU32,
    /// libsycl's drops all but warnings.
    sink: Mutex<Option<Sink>>,
    /// The least level that the sink wants.
    pub level: AtomicU32,
}

pub static ADAPTER: LazyLock<Ref<Adapter>> = LazyLock::new(|| Ref::new(Adapter::default()));

thread_local! {
    static LAST_ERROR: RefCell<(Status, CString)> = RefCell::default();
}

impl Adapter {
    pub fn info(&self, property: AdapterInfo) -> Result<Value> {
        Ok(match property {
            AdapterInfo::BACKEND => Vendor::backend().into(),
            AdapterInfo::REFERENCE_COUNT => self.references.load(Relaxed).into(),
            AdapterInfo::VERSION => 1u32.into(),
            _ => return Err(error!(ERROR_INVALID_ENUMERATION)),
        })
    }

    pub fn log_to(&self, sink: impl Fn(&CStr) + Send + Sync + 'static) {
        *self.sink.lock() = Some(Arc::new(sink));
    }

    /// Keeps a failure for [`Self::last_error`], and prints what libsycl would not tell.
    #[cold]
    pub fn report(&self, Error { status, text }: Error) -> Status {
        let Some(text) = text else { return status };
        let message = CString::new(text.replace('\0', " ")).unwrap_or_default();
        let sink = self.sink.lock().clone();
        if let Some(sink) = sink.filter(|_| self.level.load(Relaxed) <= LoggerLevel::ERROR.0) {
            sink(&message);
        }
        // A thread that is ending has no record.
        let is_kept = LAST_ERROR.try_with(|last| last.replace((status, message))).is_ok();
        if !is_kept || status != Status::ERROR_ADAPTER_SPECIFIC {
            eprintln!("offload: {text}");
        }
        status
    }

    /// The text lasts until the thread's next failure.
    pub fn last_error(&self) -> (Status, *const c_char) {
        let last = LAST_ERROR.try_with(|last| (last.borrow().0, last.borrow().1.as_ptr()));
        last.unwrap_or((Status::ERROR_ADAPTER_SPECIFIC, c"".as_ptr()))
    }
}

pub struct Platform {
    pub devices: Vec<Ref<Device>>,
}

static PLATFORM: OnceLock<Ref<Platform>> = OnceLock::new();

impl Platform {
    /// The platform, unless it has no device. Drivers take the dynamic loader's lock as they start,
    /// so that is not done under another.
    pub fn find() -> Result<Option<&'static Ref<Self>>> {
        if PLATFORM.get().is_none() {
            let backend = Vendor::pick(ol::PlatformBackend::CUDA, ol::PlatformBackend::AMDGPU);
            let mut devices = Vec::new();
            for &device in ol::Device::all()? {
                if device.backend()? == backend {
                    devices.push(Ref::new(Device::new(device, devices.len())?));
                }
            }
            PLATFORM.get_or_init(|| Ref::new(Self { devices }));
        }
        Ok(PLATFORM.get().filter(|platform| !platform.devices.is_empty()))
    }

    /// For those who have one of its objects.
    pub fn get() -> &'static Ref<Self> {
        PLATFORM.get().expect("the platform has been listed")
    }

    /// Programs choose a platform by the words CUDA and HIP in its name.
    pub fn info(&self, property: PlatformInfo) -> Result<Value> {
        Ok(match property {
            PlatformInfo::NAME => Vendor::pick("NVIDIA CUDA BACKEND", "AMD HIP BACKEND").into(),
            PlatformInfo::VENDOR_NAME => Vendor::name().into(),
            PlatformInfo::VERSION => self.devices[0].driver_version()?.into(),
            PlatformInfo::EXTENSIONS => "".into(),
            PlatformInfo::PROFILE => "FULL_PROFILE".into(),
            PlatformInfo::BACKEND => Vendor::backend().into(),
            PlatformInfo::ADAPTER => (&*ADAPTER).into(),
            _ => return Err(error!(ERROR_INVALID_ENUMERATION)),
        })
    }

    /// What stands for a compiler's option in a build. Images are compiled already, so nothing does.
    pub fn backend_option(&self, option: &CStr) -> Result<&'static CStr> {
        let known = [c"", c"-O0", c"-O1", c"-O2", c"-O3"];
        let is_known = known.contains(&option) || option.to_bytes().starts_with(b"-foffload-fp32-");
        ensure!(is_known, ERROR_INVALID_VALUE);
        Ok(c"")
    }
}
