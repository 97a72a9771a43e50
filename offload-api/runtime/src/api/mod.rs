//! The API's functions. They turn handles into objects, and are the only ones that tidy.

mod device;
mod event;
mod graph;
mod kernel;
mod lifecycle;
mod memory;
mod plugins;
mod profile;
mod program;
mod queue;

pub use device::*;
pub use event::*;
pub use graph::*;
pub use kernel::*;
pub use lifecycle::*;
pub use memory::*;
pub use profile::*;
pub use program::*;
pub use queue::*;
