//! The public `ol*` C API with Rust's types, for frontends.
//!
//! Unlike the `offload` crate, which contains a runtime, this opens `liboffload.so.1`, so that all
//! frontends in a process share one. It does that at the first call, and never shuts it down.
//!
//! [`Device`], [`Queue`] and [`Kernel`] are handles, which may be copied: the library checks them,
//! so a stale one is an error. [`OwnedQueue`], [`Event`], [`Program`] and [`Allocation`] release
//! what they own when they are dropped.

#[macro_use]
mod library;

mod device;
mod error;
mod event;
mod graph;
mod kernel;
mod memory;
mod profile;
mod program;
mod property;
mod queue;

pub use device::{Device, Platform};
pub use error::{Error, Result};
pub use event::Event;
pub use graph::Graph;
pub use kernel::{Kernel, shape};
pub use library::start;
pub use memory::{Allocation, Extent, Rows, describe, free, owner};
pub use offload_abi as abi;
pub use offload_abi::{
    AllocType, DeviceInfo, DeviceLimit, DeviceType, Errc, KernelLaunchSizeArgs, PlatformBackend,
    PlatformInfo, QueueInfo, SymbolInfo,
};
pub use profile::{Range, SourcePlace, start_profile};
pub use program::Program;
pub use property::Property;
pub use queue::{OwnedQueue, Queue};

/// A host or device address.
pub type Address = usize;
