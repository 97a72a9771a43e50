//! Generates C and C++ kernels from a seed, and computes what they must write.
//!
//! [`generate`] makes a syntax tree, [`source`] prints it, and [`interpret`] runs it. None of them
//! uses the project's other crates. The generator only aims at valid kernels: the interpreter is
//! the judge, and refuses a launch that has a race or undefined behaviour.

mod element;
mod generate;
mod idioms;
mod launch;
mod print;
mod reference;
mod scalar;
mod shrink;
mod tree;

pub use generate::{Dialect, generate};
pub use launch::{BUFFERS, Launch};
pub use print::source;
pub use reference::{Contents, interpret};
pub use tree::{Kernel, Language};
