//! A Unified Runtime adapter on top of the public `ol*` C API; see docs/sycl.md.
//!
//! `ur` is all that depends on oneAPI's release: its values, structs and tables, and the entry
//! points, which decode C's pointers. The other modules are the objects behind the handles. The
//! crates in cuda/ and hip/ make libraries of this.

#[macro_use]
mod error;

mod adapter;
mod command;
mod context;
mod device;
mod device_info;
mod graph;
mod kernel;
mod memory;
mod object;
mod program;
mod queue;
mod ur;
mod value;

pub use adapter::Vendor;
#[doc(hidden)]
pub use ur::{Status, export_table};

use offload_client::{self as ol, Address};
