//! A thin layer over the C ABI, so that tests read short. Whatever goes wrong in it panics.
//!
//! The call macros hide their `unsafe`: tests pass wrong arguments on purpose, and what a library
//! does with them is contained by the worker process.

mod call;
pub mod cuda;
mod device;
mod graph;
mod info;
mod memory;
mod program;
mod queue;
mod util;

pub use call::*;
pub use device::*;
pub use info::*;
pub use memory::*;
pub use program::*;
pub use queue::*;
pub use util::*;
