//! The plugin over the mock driver. It has one device, whose modules have a kernel of every name.

use std::any::Any;
use std::ffi::CStr;
use std::ops::{Deref, Range};
use std::sync::Arc;

use offload_plugin_sdk::lists::{Batches, Gathered};
use offload_plugin_sdk::{
    self as sdk, Address, DeviceInfo, DeviceTraits, KernelInfo, Launch, MemoryKind, PlatformInfo,
    Result, Transfer, bail, ensure,
};

use super::state::{Position, State, Work, remove};
use super::{Driver, MEMORY, Model, Tag};

pub const IMAGE: &[u8] = b"a mock image";

/// The arguments of a kernel that uses the byte at `address`, unless that is zero.
pub fn arguments(tag: Tag, address: Address) -> Vec<u8> {
    [tag.to_ne_bytes(), address.to_ne_bytes()].concat()
}

pub struct Plugin(pub Arc<Driver>);
struct Adapter(Arc<Driver>, DeviceInfo);
struct Device(Arc<Driver>);

/// The driver, as held by something that has to be dropped before its device.
struct Child(Arc<Driver>);

struct Module {
    driver: Child,
    number: usize,
}

struct Kernel {
    driver: Child,
    module: usize,
    info: KernelInfo,
}

struct Stream {
    driver: Child,
    handle: usize,
}

struct Marker {
    driver: Child,
    place: Position,
}

struct Hold {
    driver: Child,
    stream: usize,
    number: usize,
}

impl Child {
    fn of(driver: &Arc<Driver>) -> Self {
        driver.state.lock().children += 1;
        Self(driver.clone())
    }
}

impl Deref for Child {
    type Target = Arc<Driver>;

    fn deref(&self) -> &Arc<Driver> {
        &self.0
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.state.lock().children -= 1;
    }
}

impl sdk::Plugin for Plugin {
    fn platform(&self) -> PlatformInfo {
        PlatformInfo::default()
    }

    fn adapters(&self) -> Result<Vec<Box<dyn sdk::Adapter>>> {
        let is_cuda = self.0.model == Model::Cuda;
        let info = DeviceInfo {
            name: "mock".into(),
            global_memory: MEMORY as u64,
            max_allocation: MEMORY as u64,
            traits: DeviceTraits {
                releases_wait_for_device: is_cuda,
                has_foreign_streams: is_cuda,
                ..Default::default()
            },
            ..Default::default()
        };
        Ok(vec![Box::new(Adapter(self.0.clone(), info))])
    }
}

impl sdk::Adapter for Adapter {
    fn info(&self) -> &DeviceInfo {
        &self.1
    }

    fn check_image(&self, image: &[u8]) -> Result<u32> {
        ensure!(image == IMAGE, INVALID_BINARY, "it is not the mock's image");
        Ok(0)
    }

    fn open(&self) -> Result<Box<dyn sdk::Device>> {
        self.0.change(|state| {
            state.require(!state.is_open, "the device is opened twice");
            state.is_open = true;
        });
        Ok(Box::new(Device(self.0.clone())))
    }
}

impl sdk::Device for Device {
    fn allocate(&self, _: MemoryKind, size: usize) -> Result<Address> {
        self.0.enter(|state| state.allocate(size))
    }

    unsafe fn free(&self, _: MemoryKind, address: Address, size: usize) {
        let waits = self.0.model == Model::Cuda;
        self.0.change(|state| state.free(address..address + size, waits));
        let _ = self.0.stall();
    }

    unsafe fn pin(&self, range: Range<Address>) -> Result<Option<Address>> {
        self.0.enter(|state| state.pin(range.clone())).map(|()| Some(range.start))
    }

    unsafe fn unpin(&self, range: Range<Address>) {
        self.0.change(|state| state.unpin(range));
        let _ = self.0.stall();
    }

    fn load(&self, _: &[u8]) -> Result<Box<dyn sdk::Module>> {
        self.0.stall()?;
        let number = self.0.change(State::load)?;
        Ok(Box::new(Module { driver: Child::of(&self.0), number }))
    }

    fn create_stream(&self) -> Result<Box<dyn sdk::Stream>> {
        let handle = self.0.enter(|state| state.ensure_alive().map(|()| state.add_stream()))?;
        Ok(Box::new(Stream { driver: Child::of(&self.0), handle }))
    }

    fn wait_for_all_streams(&self) -> Result<()> {
        self.0.stall()
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.0.change(State::close);
    }
}

impl sdk::Module for Module {
    fn kernel(&self, _: &CStr) -> Result<Option<Box<dyn sdk::Kernel>>> {
        self.driver.change(|state| state.kernels.push(self.number));
        let info = KernelInfo { max_group_size: 1, ..Default::default() };
        Ok(Some(Box::new(Kernel { driver: Child::of(&self.driver), module: self.number, info })))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        self.driver.change(|state| state.unload(self.number));
        if self.driver.model == Model::Cuda {
            let _ = self.driver.wait_for(State::ends);
        }
    }
}

impl sdk::Kernel for Kernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.driver.change(|state| remove(&mut state.kernels, &self.module));
    }
}

impl Stream {
    fn submit(&self, work: Work) -> Result<()> {
        let end = self.driver.enter(|state| state.submit(self.handle, work))?;
        match self.driver.model {
            Model::Synchronous => self.driver.wait_for(|_| vec![end]),
            Model::Timeline | Model::Cuda => Ok(()),
        }
    }
}

impl sdk::Stream for Stream {
    unsafe fn launch(&self, kernel: &dyn sdk::Kernel, launch: &Launch<'_>) -> Result<()> {
        let kernel: &Kernel = (kernel as &dyn Any).downcast_ref().expect("a mock kernel");
        let (&[tag, address], []) = launch.arguments.as_chunks() else {
            bail!(INVALID_ARGUMENT, "a mock kernel takes a tag and an address")
        };
        let (tag, address) = (Tag::from_ne_bytes(tag), Address::from_ne_bytes(address));
        self.submit(Work::Kernel { tag, module: Some(kernel.module), address })
    }

    unsafe fn copy(&self, transfer: &Transfer) -> Result<()> {
        self.submit(Work::Copy(*transfer))
    }

    fn timeline(&self) -> Option<&dyn sdk::Timeline> {
        (self.driver.model != Model::Synchronous).then_some(self)
    }

    fn batches(&self) -> Option<&dyn Batches> {
        (self.driver.model == Model::Cuda).then_some(self)
    }
}

impl Batches for Stream {
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    fn is_prepared(&self) -> bool {
        true
    }

    unsafe fn submit(&self, batch: &[Gathered<'_>]) -> Result<Vec<Arc<dyn sdk::Marker>>> {
        let submit = |entry: &Gathered<'_>| match entry {
            Gathered::Launch(kernel, launch) => {
                // SAFETY: the caller's promise is the same.
                unsafe { sdk::Stream::launch(self, *kernel, launch) }.err().map(Err)
            }
            Gathered::Mark => Some(sdk::Timeline::mark(self, false)),
        };
        Vec::from_iter(batch.iter().filter_map(submit)).into_iter().collect()
    }
}

impl sdk::Timeline for Stream {
    fn is_idle(&self) -> Result<bool> {
        let state = self.driver.state.lock();
        state.ensure_alive().map(|()| state.has_reached(state.end_of(self.handle)))
    }

    fn mark(&self, _: bool) -> Result<Arc<dyn sdk::Marker>> {
        let end = |state: &mut State| state.ensure_alive().map(|()| state.end_of(self.handle));
        let place = self.driver.enter(end)?;
        Ok(Arc::new(Marker { driver: Child::of(&self.driver), place }))
    }

    fn wait_for(&self, marker: &Arc<dyn sdk::Marker>) -> Result<()> {
        let marker: &Marker = (&**marker as &dyn Any).downcast_ref().expect("a mock marker");
        assert!(Arc::ptr_eq(&marker.driver, &self.driver), "the marker is another plugin's");
        self.submit(Work::WaitFor(marker.place))
    }

    fn native_handle(&self) -> Option<usize> {
        Some(self.handle)
    }

    fn hold(&self) -> Result<Box<dyn sdk::Hold>> {
        let number = self.driver.enter(|state| state.hold(self.handle))?;
        Ok(Box::new(Hold { driver: Child::of(&self.driver), stream: self.handle, number }))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.driver.change(|state| {
            state.require(state.has_reached(state.end_of(self.handle)), "a busy stream is dropped");
        });
    }
}

impl sdk::Marker for Marker {
    fn is_reached(&self) -> Result<bool> {
        let state = self.driver.state.lock();
        state.ensure_alive().map(|()| state.has_reached(self.place))
    }

    fn wait(&self) -> Result<()> {
        self.driver.wait_for(|_| vec![self.place])
    }

    fn milliseconds_since(&self, _: &dyn sdk::Marker) -> Result<f64> {
        bail!(UNSUPPORTED, "the mock keeps no time")
    }
}

impl sdk::Hold for Hold {}

impl Drop for Hold {
    fn drop(&mut self) {
        self.driver.change(|state| state.release_hold(self.stream, self.number));
    }
}
