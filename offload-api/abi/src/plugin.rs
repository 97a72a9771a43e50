//! The types of `OffloadPlugin.h`, which loadable plugins and the runtime share.

use crate::{
    DeviceFpCapabilityFlags, DeviceLimit, DeviceType, Dimensions, Errc, PlatformBackend, SymbolKind,
};

include!(concat!(env!("OUT_DIR"), "/plugin.rs"));

/// The type of `olGetPluginTable`.
pub type GetPluginTable = unsafe extern "C" fn(runtime_version: u32) -> *const PluginTable;
