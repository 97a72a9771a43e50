//! HIP's functions, in the order of the table in include/hip/api/functions.h.
//!
//! One that has a twin for per-thread default streams gets its null stream by name, as a last
//! parameter if it takes no stream in C.

mod allocation;
mod contexts;
mod copies;
mod devices;
mod events;
mod fills;
mod graphs;
mod kernels;
mod launches;
mod library;
mod managed;
mod modules;
mod pointers;
mod pools;
mod streams;

pub use {
    allocation::*, contexts::*, copies::*, devices::*, events::*, fills::*, graphs::*, kernels::*,
    launches::*, library::*, managed::*, modules::*, pointers::*, pools::*, streams::*,
};
