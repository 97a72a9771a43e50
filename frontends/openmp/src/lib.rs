//! What clang's and flang's OpenMP offloading calls, on top of the public `ol*` C API; see
//! docs/openmp.md.
//!
//! An entry point (`exports`) decodes the compiler's tables (`abi`), picks one of the `devices`,
//! and makes a `job` of the construct, which hands its list items to `mapping` and `frame`, and
//! lets others `observe` it. Only `libomp` calls LLVM's host runtime. The crates in llvm19/,
//! llvm22/ and llvm23/ make libraries of this.

mod abi;
mod device;
mod devices;
mod error;
mod exports;
mod frame;
mod image;
mod job;
mod kernel;
mod libomp;
mod mapping;
mod observe;
mod program;
mod registry;
mod settings;
mod start;

pub use abi::{Descriptor, Entry19, Entry22};
pub use exports::kernel_language;
use offload_client::{self as ol, Address};
pub use start::{register, unregister};
