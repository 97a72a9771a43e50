//! HIP's runtime library, `liboffload_hip.so.1`, on the public `ol*` API.
//!
//! The headers in include/hip/api are the table of what it has. The build script makes `abi` and
//! `exports` from them, and each export calls the function of the same name in `api`, which checks
//! its arguments as HIP does. The other modules hold the objects behind the handles.

// HIP's functions, constants and parameters keep their names.
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]
#![allow(clippy::too_many_arguments)]

#[macro_use]
mod error;

mod abi;
mod advice;
mod api;
mod callback;
mod capture;
mod device;
mod event;
mod exports;
mod graph;
mod handles;
mod image;
mod kernel;
mod lent;
mod limits;
mod memory;
mod module;
mod pool;
mod properties;
mod registry;
mod staging;
mod stream;
mod transfer;
