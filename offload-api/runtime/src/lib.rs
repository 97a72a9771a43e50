//! The runtime in Rust types: one function for each function of the C API.
//!
//! It validates handles, ranges and launches, keeps memory and programs alive for the work that may
//! use them, and drives the plugins. Null checks, decoding and tracing happen above it.
//!
//! # Layers
//! From the top: `api`, `runtime`, `ops`, `memory` and `program`, `reclaim`, `queue`, `profile`,
//! `device`, `base`. A module imports only those below it, which `tests/layers.rs` checks. The
//! order of locks is declared in `base::lock`, and debug builds check it.

mod api;
mod base;
mod device;
mod memory;
mod ops;
mod profile;
mod program;
mod queue;
mod reclaim;
mod runtime;
#[cfg(test)]
mod tests;

pub use api::*;
pub use base::callback::in_callback as in_host_function;
pub use base::value::Value;
pub use device::ALIGNMENT;
pub use offload_plugin_sdk::{Address, Error, Result};
pub use profile::{Location, is_on as is_profiling};
