//! The placeholder, which the API calls the Host device: LLVM's name for ordinary process memory.
//! It answers queries and runs nothing.

use offload_abi::{DeviceType, PlatformBackend};
use offload_plugin_sdk::{
    Adapter, Device, DeviceInfo, Error, PlatformInfo, Plugin, Result, bail, error,
};

pub struct Placeholder;

struct PlaceholderAdapter(DeviceInfo);

impl Plugin for Placeholder {
    fn platform(&self) -> PlatformInfo {
        PlatformInfo {
            name: "Host".into(),
            vendor: "Unknown platform vendor".into(),
            version: "v0.0.1".into(),
            backend: PlatformBackend::HOST,
            ..PlatformInfo::default()
        }
    }

    /// Placeholders, as in LLVM 22, whose clients expect even the clocks to be above zero.
    fn adapters(&self) -> Result<Vec<Box<dyn Adapter>>> {
        let name = "Virtual Host Device";
        Ok(vec![Box::new(PlaceholderAdapter(DeviceInfo {
            device_type: DeviceType::HOST,
            name: name.into(),
            product_name: name.into(),
            uid: "HOST".into(),
            vendor: "Liboffload".into(),
            driver_version: env!("CARGO_PKG_VERSION").into(),
            max_groups_per_dimension: [u32::MAX; 3],
            single_fp: DeviceInfo::IEEE_754,
            double_fp: DeviceInfo::IEEE_754,
            ..DeviceInfo::default()
        }))])
    }
}

impl Adapter for PlaceholderAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn check_image(&self, _: &[u8]) -> Result<u32> {
        bail!(INVALID_BINARY, "the Host device runs no programs")
    }

    fn open(&self) -> Result<Box<dyn Device>> {
        Err(runs_nothing())
    }
}

pub fn runs_nothing() -> Error {
    error!(
        UNSUPPORTED,
        "the Host device only names process memory in copies; use a GPU or the CPU device"
    )
}
