//! Everything in the device that depends on the processor's architecture.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "unported.rs")]
mod this;

pub use this::*;
