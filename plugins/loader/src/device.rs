//! A loaded plugin's platform, adapters and devices.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;

use offload_abi::plugin::PluginForeignMemory;
use offload_plugin_sdk::convert::{Convert, Kept};
use offload_plugin_sdk::{
    Adapter, Address, Device, DeviceInfo, DeviceLimit, DeviceType, Errc, Error, ForeignMemory,
    MemoryKind, Module, PlatformBackend, PlatformInfo, Result, Stream, bail, ensure,
};

use crate::module::{KernelLimits, LoadedModule};
use crate::stream::LoadedStream;
use crate::table::{Handle, Object, Table, call};

const ALIGNMENT: usize = 256;

/// `served_vendors` is absent if `OFFLOAD_PLUGINS` names the plugin.
pub fn discover(
    table: Table,
    name: &str,
    served_vendors: Option<&[u32]>,
) -> Result<(PlatformInfo, Vec<Box<dyn Adapter>>)> {
    unsafe extern "C" fn add(list: *mut c_void, adapter: Handle) {
        // SAFETY: the plugin passes on the list below, during the call.
        unsafe { &mut *list.cast::<Vec<Handle>>() }.push(adapter);
    }
    let mut handles = Vec::<Handle>::new();
    let list = (&raw mut handles).cast();
    // SAFETY: the callback and the list belong together, and there are that many vendors.
    let listed = unsafe {
        match served_vendors.filter(|_| table.list_default_adapters.is_some()) {
            Some(ids) => {
                call!(table, list_default_adapters(ids.as_ptr(), ids.len(), Some(add), list))
            }
            None => call!(table, list_adapters(Some(add), list)),
        }
    };
    // SAFETY: they are adapters.
    let own = |handle| unsafe { Object::new(&table, handle, table.release_adapter) };
    let objects: Vec<_> = handles.into_iter().map(own).collect();
    listed?;

    let platform = describe_platform(&table, name)?;
    let adapters = objects.into_iter().enumerate().map(|(ordinal, object)| {
        let info = describe_adapter(&object, &platform, name, ordinal)?;
        Ok(Box::new(LoadedAdapter { object, info }) as _)
    });
    adapters.collect::<Result<_>>().map(|adapters| (platform, adapters))
}

fn describe_platform(table: &Table, name: &str) -> Result<PlatformInfo> {
    let kept = &mut Kept::new();
    let mut raw = PlatformInfo::default().to_c(kept);
    if table.describe_platform.is_some() {
        // SAFETY: the adapters have been listed.
        unsafe { call!(table, describe_platform(&mut raw)) }?;
    }
    let backend = raw.backend;
    ensure!(
        backend.name().is_some() && backend != PlatformBackend::HOST,
        BACKEND_FAILURE,
        "a plugin's backend cannot be {backend:?}"
    );
    // SAFETY: the plugin's texts are null or live.
    let mut info = unsafe { PlatformInfo::from_c(raw) }?;
    fill_in(&mut info.name, name);
    fill_in(&mut info.vendor, "unknown");
    fill_in(&mut info.version, "unknown");
    Ok(info)
}

fn fill_in(text: &mut String, default: &str) {
    if text.is_empty() {
        *text = default.into();
    }
}

fn describe_adapter(
    adapter: &Object,
    platform: &PlatformInfo,
    plugin: &str,
    ordinal: usize,
) -> Result<DeviceInfo> {
    let kept = &mut Kept::new();
    let mut raw = DeviceInfo::default().to_c(kept);
    // SAFETY: the adapter is live.
    unsafe { call!(adapter.table, describe_adapter(adapter.handle, &mut raw)) }?;
    // SAFETY: the plugin's texts are null or live.
    let mut info = unsafe { DeviceInfo::from_c(raw) }?;
    fill_in(&mut info.name, plugin);
    fill_in(&mut info.product_name, &info.name);
    fill_in(&mut info.uid, &format!("{plugin}-{ordinal}"));
    fill_in(&mut info.vendor, &platform.vendor);
    fill_in(&mut info.driver_version, &platform.version);
    fill_in(&mut info.target, plugin);
    if info.max_allocation == 0 {
        info.max_allocation = info.global_memory;
    }
    let mut limits = info.max_group_size_per_dimension.iter().chain(&info.max_groups_per_dimension);
    let problem = if ![DeviceType::GPU, DeviceType::CPU].contains(&info.device_type) {
        "its device_type is neither GPU nor CPU"
    } else if info.global_memory == 0 {
        "its global_memory is 0"
    } else if info.max_group_size == 0 || limits.any(|&limit| limit == 0) {
        "one of its limits on groups is 0"
    } else if info.compute_units == 0 {
        "its compute_units is 0"
    } else if !info.lanes.is_power_of_two() {
        "its lanes is no power of two"
    } else if info.traits.max_fill_pattern > 0 && adapter.table.fill.is_none() {
        "it has a max_fill_pattern, but the table lacks fill"
    } else if info.cooperative_launch && adapter.table.max_cooperative_groups.is_none() {
        "it has cooperative_launch, but the table lacks max_cooperative_groups"
    } else {
        return Ok(info);
    };
    bail!(BACKEND_FAILURE, "adapter {ordinal} ({}) is described wrongly: {problem}", info.name)
}

struct LoadedAdapter {
    object: Object,
    info: DeviceInfo,
}

impl Adapter for LoadedAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn check_image(&self, image: &[u8]) -> Result<u32> {
        let (Object { table, handle, .. }, mut rank) = (&self.object, 0);
        // SAFETY: the adapter is live, and the image is as long as it is said to be.
        unsafe {
            call!(table, check_image(*handle, image.as_ptr().cast(), image.len(), &mut rank))
        }
        .map_err(|error| Error::new(Errc::INVALID_BINARY, error.details()))?;
        Ok(rank)
    }

    fn open(&self) -> Result<Box<dyn Device>> {
        let Object { table, handle: adapter, .. } = &self.object;
        let mut device = *adapter;
        // SAFETY: the adapter is live, and outlives the device.
        let object = unsafe {
            if table.open_device.is_some() {
                call!(table, open_device(*adapter, &mut device))?;
            }
            Object::new(table, device, table.close_device)
        };
        Ok(Box::new(LoadedDevice { object, limits: KernelLimits::of(&self.info) }))
    }
}

struct LoadedDevice {
    object: Object,
    limits: KernelLimits,
}

impl Device for LoadedDevice {
    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Address> {
        let (Object { table, handle, .. }, mut address) = (&self.object, 0);
        // SAFETY: the device is live.
        unsafe {
            call!(table, allocate(*handle, kind.to_c(&mut Kept::new()), size, &mut address))
        }?;
        ensure!(address != 0, BACKEND_FAILURE, "the plugin allocated {size} bytes at address 0");
        if !address.is_multiple_of(ALIGNMENT) {
            // SAFETY: nothing has used it.
            unsafe { self.free(kind, address, size) };
            bail!(BACKEND_FAILURE, "the plugin's allocation at {address:#x} is not aligned to 256");
        }
        Ok(address)
    }

    unsafe fn free(&self, kind: MemoryKind, address: Address, size: usize) {
        if let Some(deallocate) = self.object.table.deallocate {
            // SAFETY: the caller's promise is the same.
            unsafe { deallocate(self.object.handle, kind.to_c(&mut Kept::new()), address, size) };
        }
    }

    fn available_memory(&self) -> Result<u64> {
        let (Object { table, handle, .. }, mut bytes) = (&self.object, 0);
        // SAFETY: the device is live.
        unsafe { call!(table, available_memory(*handle, &mut bytes)) }?;
        Ok(bytes)
    }

    fn limit(&self, limit: DeviceLimit) -> Result<usize> {
        let (Object { table, handle, .. }, mut bytes) = (&self.object, 0);
        // SAFETY: the device is live.
        unsafe { call!(table, get_limit(*handle, limit, &mut bytes)) }?;
        Ok(bytes)
    }

    fn set_limit(&self, limit: DeviceLimit, bytes: usize) -> Result<()> {
        let Object { table, handle, .. } = &self.object;
        // SAFETY: the device is live.
        unsafe { call!(table, set_limit(*handle, limit, bytes)) }
    }

    unsafe fn pin(&self, range: Range<Address>) -> Result<Option<Address>> {
        let (Object { table, handle, .. }, mut address) = (&self.object, 0);
        if table.pin.is_some() {
            // SAFETY: the caller's promise is the same.
            unsafe { call!(table, pin(*handle, range.start, range.len(), &mut address)) }?;
        }
        Ok((address != 0).then_some(address))
    }

    unsafe fn unpin(&self, range: Range<Address>) {
        if let Some(unpin) = self.object.table.unpin {
            // SAFETY: the caller's promise is the same.
            unsafe { unpin(self.object.handle, range.start, range.len()) };
        }
    }

    fn locate(&self, address: Address) -> Option<ForeignMemory> {
        let (locate, mut raw) = (self.object.table.locate?, PluginForeignMemory::default());
        // SAFETY: the device is live.
        unsafe { locate(self.object.handle, address, &mut raw) }.then_some(())?;
        // SAFETY: it holds no pointer.
        let memory = unsafe { ForeignMemory::from_c(raw) }.ok()?;
        memory.range.contains(&address).then_some(memory)
    }

    fn load(&self, image: &[u8]) -> Result<Box<dyn Module>> {
        let (Object { table, handle, .. }, mut module) = (&self.object, null_mut());
        // SAFETY: the device is live, and the image is as long as it is said to be.
        let object = unsafe {
            call!(table, load(*handle, image.as_ptr().cast(), image.len(), &mut module))?;
            Object::new(table, module, table.unload)
        };
        Ok(Box::new(LoadedModule { object, limits: self.limits }))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(LoadedStream::new(&self.object)?))
    }

    fn wait_for_all_streams(&self) -> Result<()> {
        let Object { table, handle, .. } = &self.object;
        if table.wait_for_all_streams.is_none() {
            return Ok(());
        }
        // SAFETY: the device is live.
        unsafe { call!(table, wait_for_all_streams(*handle)) }
    }

    fn await_quiet(&self) -> Result<bool> {
        let (Object { table, handle, .. }, mut has_waited) = (&self.object, false);
        if table.await_quiet.is_none() {
            return self.wait_for_all_streams().map(|()| true);
        }
        // SAFETY: the device is live.
        unsafe { call!(table, await_quiet(*handle, &mut has_waited)) }.map(|()| has_waited)
    }

    fn renew_quiet_waits(&self) {
        if let Some(renew) = self.object.table.renew_quiet_waits {
            // SAFETY: the device is live.
            unsafe { renew(self.object.handle) };
        }
    }

    unsafe fn free_at_once(&self, address: Address) -> bool {
        let Object { table, handle, .. } = &self.object;
        // SAFETY: the caller's promise is the same.
        table.free_at_once.is_some_and(|free| unsafe { free(*handle, address) })
    }

    fn native_context(&self) -> Option<usize> {
        // SAFETY: the device is live.
        let context = unsafe { self.object.table.native_context?(self.object.handle) };
        (context != 0).then_some(context)
    }
}
