//! A set of devices. The runtime has one address space, so a context owns no memory.

use parking_lot::Mutex;

use crate::device::Device;
use crate::error::Result;
use crate::object::Ref;
use crate::ur::ContextInfo;
use crate::value::Value;

pub struct Context {
    pub devices: Vec<&'static Device>,
    /// Libraries leave these, to end what they keep for a context.
    pub deleters: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
}

impl Context {
    pub fn new(devices: Vec<&'static Device>) -> Result<Ref<Self>> {
        ensure!(!devices.is_empty(), ERROR_INVALID_VALUE, "a context needs a device");
        Ok(Ref::new(Self { devices, deleters: Mutex::default() }))
    }

    /// The context of the device that a `CUcontext` is the primary one of.
    pub fn from_native(native: usize, devices: Vec<&'static Device>) -> Result<Ref<Self>> {
        let candidates = if devices.is_empty() { Device::all().collect() } else { devices.clone() };
        for device in candidates {
            if device.enter_cuda()? == native {
                return Self::new(if devices.is_empty() { vec![device] } else { devices });
            }
        }
        Err(error!(ERROR_UNSUPPORTED_FEATURE, "the context {native:#x} is no device's primary one"))
    }

    pub fn ensure_has(&self, device: &Device) -> Result {
        let index = device.index;
        ensure!(
            self.devices.contains(&device),
            ERROR_INVALID_DEVICE,
            "device {index} is not in the context"
        );
        Ok(())
    }
}

impl Ref<Context> {
    pub fn info(&self, property: ContextInfo) -> Result<Value> {
        Ok(match property {
            ContextInfo::NUM_DEVICES => (self.devices.len() as u32).into(),
            ContextInfo::DEVICES => self.devices.iter().map(|device| device.handle()).collect(),
            ContextInfo::REFERENCE_COUNT => self.count().into(),
            ContextInfo::USM_MEMCPY2D_SUPPORT => true.into(),
            // libsycl would pass elements for bytes. Told no, it fills with a kernel.
            ContextInfo::USM_FILL2D_SUPPORT => false.into(),
            _ => return Err(error!(ERROR_INVALID_ENUMERATION)),
        })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.deleters.get_mut().drain(..).for_each(|delete| delete());
    }
}
