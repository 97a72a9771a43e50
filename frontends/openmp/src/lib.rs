//! What clang's OpenMP offloading calls, on top of the public `ol*` C API; see docs/openmp.md.
//!
//! An entry point (`exports`) decodes the compiler's tables (`abi`), picks a `device`, and hands
//! the construct's list items to `mapping` or `region`. Only `libomp`
//! calls LLVM's host runtime. The crates in llvm19/ and llvm22/ make libraries of this.

mod abi;
mod device;
mod error;
mod exports;
mod kernel;
mod libomp;
mod mapping;
mod program;
mod region;
mod registry;

pub use abi::{Descriptor, Entry19, Entry22};
pub use registry::{register, unregister};

use offload_client::{self as ol, Address};
