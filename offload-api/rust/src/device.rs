use std::fmt;
use std::sync::LazyLock;

use bytemuck::{Pod, pod_read_unaligned};
use offload_abi::{DeviceHandle, DeviceInfo as Property, DeviceType};
use offload_runtime::{self as runtime, Value};

use crate::Result;
use crate::error::{call, wrap};

/// The runtime is never shut down, so handles and mapped memory stay valid until they are dropped.
static LISTED: LazyLock<runtime::Result<Vec<Listed>>> = LazyLock::new(list);

struct Listed {
    handle: DeviceHandle,
    /// The Host device, which names process memory in copies.
    host: DeviceHandle,
    info: DeviceInfo,
}

/// A GPU, or the CPU device. It prints as its name.
#[derive(Clone, Copy)]
pub struct Device(&'static Listed);

/// What a device is, and its limits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name that it is sold under.
    pub name: String,
    /// A name that no other device has.
    pub uid: String,
    /// GPU or CPU.
    pub kind: DeviceKind,
    /// What to compile for, such as `sm_90`, `gfx1100` or `host`.
    pub target: String,
    /// Its multiprocessors or cores.
    pub compute_units: u32,
    /// The work-items in a warp or wavefront.
    pub lanes: u32,
    /// The most work-items in a group.
    pub max_group_size: u32,
    /// Its memory.
    pub memory_bytes: u64,
    /// The shared memory per group that any kernel may use.
    pub shared_memory_bytes: u64,
}

/// What runs a device's kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU or another accelerator.
    Gpu,
    /// The processor's cores.
    Cpu,
}

/// The devices: GPUs first, and the CPU device last. `offload info` says why one is missing.
///
/// ```
/// for device in offload::devices()? {
///     println!("{device} needs images for {}", device.info().target);
/// }
/// # Ok::<(), offload::Error>(())
/// ```
pub fn devices() -> Result<Vec<Device>> {
    let listed = LISTED.as_ref().map_err(|error| wrap(error.clone()))?;
    call(|| Ok(listed.iter().map(Device).collect()))
}

impl Device {
    /// What it is, and its limits.
    pub fn info(self) -> &'static DeviceInfo {
        &self.0.info
    }

    /// Whether the image's format and target suit this device. Nothing is loaded or run.
    pub fn accepts(self, image: &[u8]) -> bool {
        call(|| runtime::is_valid_binary(self.handle(), image)).unwrap_or(false)
    }

    /// Gives the memory of dropped buffers back to the driver now, after the work that may still use
    /// it. Otherwise that happens once it has been unused for about a second.
    pub fn trim(self) -> Result<()> {
        call(|| runtime::mem_trim(self.handle()))
    }

    pub(crate) fn handle(self) -> DeviceHandle {
        self.0.handle
    }

    pub(crate) fn host(self) -> DeviceHandle {
        self.0.host
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.handle() == other.handle()
    }
}

impl Eq for Device {}

impl std::hash::Hash for Device {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.handle().0.hash(state);
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().name.fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self}, {})", self.info().uid)
    }
}

fn list() -> runtime::Result<Vec<Listed>> {
    runtime::init()?;
    let mut handles = Vec::new();
    runtime::iterate_devices(|handle| {
        handles.push(handle);
        true
    });
    let host = handles.pop().expect("the Host device is always listed, and last");
    handles.into_iter().map(|handle| Ok(Listed { handle, host, info: describe(handle)? })).collect()
}

fn describe(device: DeviceHandle) -> runtime::Result<DeviceInfo> {
    let get = |property| runtime::get_device_info(device, property);
    let text = |value: Value| String::from_utf8_lossy(value.as_bytes()).replace('\0', "");
    Ok(DeviceInfo {
        name: text(get(Property::PRODUCT_NAME)?),
        uid: text(get(Property::UID)?),
        kind: match DeviceType(number(get(Property::TYPE)?)) {
            DeviceType::CPU => DeviceKind::Cpu,
            _ => DeviceKind::Gpu,
        },
        target: text(get(Property::TARGET)?),
        compute_units: number(get(Property::NUM_COMPUTE_UNITS)?),
        lanes: number(get(Property::NUM_LANES)?),
        max_group_size: number(get(Property::MAX_WORK_GROUP_SIZE)?),
        memory_bytes: number(get(Property::GLOBAL_MEM_SIZE)?),
        shared_memory_bytes: number(get(Property::WORK_GROUP_LOCAL_MEM_SIZE)?),
    })
}

/// The answer to an info query whose C type is `T`.
pub(crate) fn number<T: Pod>(value: Value) -> T {
    pod_read_unaligned(value.as_bytes())
}
