//! The `interop` construct, which hands a program the driver's device, context and stream.

use std::ffi::{CStr, c_char};

use parking_lot::Mutex;

use crate::abi::{Location, array};
use crate::device::Device;
use crate::error::Result;
use crate::libomp::{self, Dependence};
use crate::ol::{self, DeviceInfo, PlatformBackend};
use crate::{Address, devices, exports};

/// What an `omp_interop_t` points to.
struct Interop {
    device: &'static Device,
    queue: Option<ol::OwnedQueue>,
    /// What is called, with its data, when the queue's work is next known to be done.
    callbacks: Mutex<Vec<(Callback, Address)>>,
}

type Callback = unsafe extern "C" fn(&Interop, Address);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    Integer,
    Pointer,
    Text,
}

/// The properties from -1 downwards.
const PROPERTIES: [(&CStr, Type, &CStr); 9] = [
    (c"fr_id", Type::Integer, c"int"),
    (c"fr_name", Type::Text, c"const char *"),
    (c"vendor", Type::Integer, c"int"),
    (c"vendor_name", Type::Text, c"const char *"),
    (c"device_num", Type::Integer, c"int"),
    (c"platform", Type::Pointer, c"void *"),
    (c"device", Type::Pointer, c"void *"),
    (c"device_context", Type::Pointer, c"void *"),
    (c"targetsync", Type::Pointer, c"void *"),
];

/// The values of `omp_interop_rc_t`.
const NO_VALUE: i32 = 1;
const EMPTY: i32 = -1;
const OUT_OF_RANGE: i32 = -2;

fn property(id: i32) -> Option<(&'static CStr, Type, &'static CStr)> {
    PROPERTIES.get(usize::try_from(!id).ok()?).copied()
}

impl Interop {
    /// The ids and names are those of OpenMP's additional definitions.
    fn value(&self, name: &CStr) -> Option<Address> {
        let (runtime, vendor) = match self.device.backend {
            PlatformBackend::CUDA => (Some((2, c"cuda_driver")), (11, c"nvidia")),
            PlatformBackend::AMDGPU => (Some((7, c"hsa")), (1, c"amd")),
            _ => (None, (0, c"unknown")),
        };
        match name.to_bytes() {
            b"fr_id" => runtime.map(|(id, _)| id),
            b"fr_name" => runtime.map(|(_, name)| name.as_ptr() as Address),
            b"vendor" => Some(vendor.0),
            b"vendor_name" => Some(vendor.1.as_ptr() as Address),
            b"device_num" => Some(self.device.number),
            b"device" => self.device.handle.info(DeviceInfo::NATIVE_HANDLE).ok(),
            b"device_context" => self.device.handle.info(DeviceInfo::NATIVE_CONTEXT).ok(),
            b"targetsync" => self.queue.as_ref()?.info(ol::QueueInfo::NATIVE_HANDLE).ok(),
            _ => None,
        }
    }

    fn new(number: i32, has_queue: bool) -> Result<Option<Box<Self>>> {
        let Some(device) = devices::for_construct(number.into())? else { return Ok(None) };
        let queue = has_queue.then(|| device.handle.create_queue()).transpose()?;
        Ok(Some(Box::new(Self { device, queue, callbacks: Mutex::default() })))
    }

    fn sync(&self) -> Result {
        self.queue.as_ref().map_or(Ok(()), |queue| queue.sync())?;
        let callbacks = std::mem::take(&mut *self.callbacks.lock());
        // SAFETY: the program gave each function with its data.
        callbacks.into_iter().for_each(|(callback, data)| unsafe { callback(self, data) });
        Ok(())
    }
}

fn get(interop: Option<&Interop>, id: i32, wanted: Type, code: Option<&mut i32>) -> Address {
    let value = interop.ok_or(EMPTY).and_then(|interop| match property(id) {
        None => Err(OUT_OF_RANGE),
        Some((name, actual, _)) if actual == wanted => interop.value(name).ok_or(NO_VALUE),
        Some((_, Type::Integer, _)) => Err(-3),
        Some((_, Type::Pointer, _)) => Err(-4),
        Some((_, Type::Text, _)) => Err(-5),
    });
    if let Some(code) = code {
        *code = value.err().unwrap_or(0);
    }
    value.unwrap_or(0)
}

/// Runs an action of the construct once its dependences are met, even with `nowait`.
///
/// # Safety
/// The list holds `count` dependences.
unsafe fn act(count: i32, list: *const Dependence, action: impl FnOnce() -> Result) {
    if count > 0 {
        // SAFETY: the caller's promise is the same.
        libomp::wait_for(unsafe { array(list, count as usize) });
    }
    action().unwrap_or_else(|error| error.within("interop").abort());
}

exports! {
    fn __tgt_interop_init(
        _location: Option<&Location>,
        _thread: i32,
        variable: *mut Option<Box<Interop>>,
        kind: i32,
        number: i32,
        count: i32,
        dependences: *const Dependence,
    ) {
        const TARGETSYNC: i32 = 2;
        // SAFETY: the compiler passes its list, and a variable that may be uninitialised.
        unsafe {
            act(count, dependences, || {
                variable.write(Interop::new(number, kind == TARGETSYNC)?);
                Ok(())
            });
        }
    }

    fn __tgt_interop_use(
        _location: Option<&Location>,
        _thread: i32,
        variable: &Option<Box<Interop>>,
        _number: i32,
        count: i32,
        dependences: *const Dependence,
    ) {
        // SAFETY: the compiler passes its list.
        unsafe { act(count, dependences, || variable.as_deref().map_or(Ok(()), Interop::sync)) };
    }

    fn __tgt_interop_destroy(
        _location: Option<&Location>,
        _thread: i32,
        variable: &mut Option<Box<Interop>>,
        _number: i32,
        count: i32,
        dependences: *const Dependence,
    ) {
        let destroy = || variable.take().map_or(Ok(()), |interop| interop.sync());
        // SAFETY: the compiler passes its list.
        unsafe { act(count, dependences, destroy) };
    }

    fn ompx_interop_add_completion_callback(
        interop: Option<&Interop>,
        callback: Option<Callback>,
        data: Address,
    ) -> i32 {
        const OTHER: i32 = -6;
        let Some((interop, callback)) = interop.zip(callback) else { return OTHER };
        interop.callbacks.lock().push((callback, data));
        0
    }

    // libomp calls it wherever a thread may wait. LLVM then syncs the objects that a `dispatch`
    // construct has made, but neither clang nor flang makes any.
    fn __tgt_target_sync() {}

    fn omp_get_interop_int(interop: Option<&Interop>, id: i32, code: Option<&mut i32>) -> Address {
        get(interop, id, Type::Integer, code)
    }

    fn omp_get_interop_ptr(interop: Option<&Interop>, id: i32, code: Option<&mut i32>) -> Address {
        get(interop, id, Type::Pointer, code)
    }

    fn omp_get_interop_str(interop: Option<&Interop>, id: i32, code: Option<&mut i32>) -> Address {
        get(interop, id, Type::Text, code)
    }

    fn omp_get_interop_name(_interop: Option<&Interop>, id: i32) -> *const c_char {
        property(id).map_or(std::ptr::null(), |(name, ..)| name.as_ptr())
    }

    fn omp_get_interop_type_desc(_interop: Option<&Interop>, id: i32) -> *const c_char {
        property(id).map_or(std::ptr::null(), |(.., description)| description.as_ptr())
    }
}
