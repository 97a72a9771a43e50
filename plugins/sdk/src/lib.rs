//! What a device plugin implements.
//!
//! A [`Plugin`] lists [`Adapter`]s. An adapter opens into a [`Device`], which allocates memory,
//! loads [`Module`]s and creates [`Stream`]s. [`export_plugin!`] makes a crate a plugin that the
//! runtime loads from `OFFLOAD_PLUGIN_PATH`; docs/plugins.md is the tutorial.
//!
//! The runtime validates and plugins do not: handles, ranges, launch sizes and argument sizes are
//! checked before a call arrives here. The runtime also owns everything that is the same for every
//! device: pools, staging of pageable memory, callbacks, waits across devices, symbol caches,
//! and keeping memory and modules alive until the work that may use them has finished.
//!
//! What this reference shows falls under the promise of compatibility in docs/install.md. Items
//! that it hides serve the runtime and the built-in plugins, and change freely.
//!
//! # Threading
//! Any method may be called from any thread. Calls that add work to one stream never overlap;
//! everything else may. An object is dropped before the device that made it.

pub mod assert_log;
#[doc(hidden)]
pub mod convert;
#[doc(hidden)]
pub mod cores;
mod device;
mod error;
mod export;
#[doc(hidden)]
pub mod fork_join;
#[doc(hidden)]
pub mod image;
#[doc(hidden)]
pub mod lists;
mod module;
#[doc(hidden)]
pub mod printf;
pub mod signals;
#[doc(hidden)]
pub mod spin;
mod stream;
#[doc(hidden)]
pub mod system;
mod types;

pub use device::{Adapter, Device, Plugin};
pub use error::{Error, Result};
#[doc(hidden)]
pub use export::table_of as __table_of;
pub use module::{Global, Kernel, Module};
pub use offload_abi::{DeviceFpCapabilityFlag, DeviceLimit, DeviceType, Errc, PlatformBackend};
pub use stream::{Extent, Hold, Marker, Stream, Timeline};
pub use types::{
    DeviceInfo, DeviceTraits, Fill, ForeignMemory, KernelInfo, Launch, MemoryKind, Parameter,
    PlatformInfo, Region, Space, Transfer, VectorWidths,
};

/// An address in the address space that the host and all devices share.
pub type Address = usize;

/// The type of a hidden last field. It stands for `#[non_exhaustive]` in the structs that plugins
/// fill in, since that attribute would forbid `..Default::default()` as well.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct More(());
