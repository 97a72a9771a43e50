//! A plugin whose device goes wrong in each way that Rust code can.

use offload_plugin_sdk::{
    Adapter, Address, Device, DeviceInfo, ForeignMemory, MemoryKind, Module, PlatformInfo, Plugin,
    Result, Stream, bail,
};

pub struct Panics;

struct PanicAdapter(DeviceInfo);

struct PanicDevice;

impl Plugin for Panics {
    fn platform(&self) -> PlatformInfo {
        PlatformInfo::default()
    }

    fn adapters(&self) -> Result<Vec<Box<dyn Adapter>>> {
        let info = DeviceInfo { name: "cut\0here".into(), global_memory: 1, ..Default::default() };
        Ok(vec![Box::new(PanicAdapter(info))])
    }

    fn default_adapters(&self, served_vendors: &[u32]) -> Result<Vec<Box<dyn Adapter>>> {
        panic!("others serve {served_vendors:x?}")
    }
}

impl Adapter for PanicAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn check_image(&self, image: &[u8]) -> Result<u32> {
        Ok(image.len() as u32)
    }

    fn open(&self) -> Result<Box<dyn Device>> {
        Ok(Box::new(PanicDevice))
    }
}

impl Device for PanicDevice {
    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Address> {
        panic!("{size} bytes of {kind:?} memory")
    }

    unsafe fn free(&self, _: MemoryKind, _: Address, _: usize) {}

    fn locate(&self, _: Address) -> Option<ForeignMemory> {
        panic!("in a function that cannot fail")
    }

    fn load(&self, _: &[u8]) -> Result<Box<dyn Module>> {
        bail!(COMPILE_FAILURE, "{}", "€".repeat(10_000))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        bail!(SUCCESS, "an error without a code")
    }
}

impl Drop for PanicDevice {
    fn drop(&mut self) {
        panic!("in a destructor")
    }
}
