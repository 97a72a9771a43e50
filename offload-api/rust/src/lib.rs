//! Runs kernels on NVIDIA, AMD, Vulkan and CPU devices.
//!
//! ```
//! use offload::{Buffer, Grid, Program, Queue};
//! use offload_device_bins::{Options, build};
//!
//! let device = *offload::devices()?.last().ok_or("there is no device")?;
//! // __gpu_kernel void saxpy(uint32_t n, float a, const float *x, float *y)
//! let source = "tests/kernels.c".as_ref();
//! let image = build(source, &[device.info().target.parse()?], &Options::default())?;
//! // SAFETY: the image was built from our own source.
//! let program = unsafe { Program::load(device, &image.bytes) }?;
//! let saxpy = program.kernel("saxpy")?;
//!
//! let queue = Queue::new(device)?;
//! let x = Buffer::from_slice(&queue, &[1.0f32, 2.0, 3.0])?;
//! let mut y = Buffer::from_slice(&queue, &[10.0f32, 20.0, 30.0])?;
//! // SAFETY: the arguments have the parameters' types, and both buffers hold three elements.
//! unsafe { queue.launch(&saxpy, Grid::covering(3, 64), (3u32, 2.0f32, &x, &mut y)) }?;
//! assert_eq!(y.to_vec()?, [12.0, 24.0, 36.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Why the rest is safe
//! Only [`Program::load`], [`Queue::launch`] and [`Recording::launch`] are `unsafe`, since they run
//! foreign code.
//!
//! - A [`Buffer`] belongs to one [`Queue`], which orders all its copies and fills, so they cannot
//!   race. Its elements are plain data, start as zeros, and are never seen through a reference.
//! - A copy that borrows a slice has ended when its call returns or unwinds. One that runs in the
//!   background owns its [`HostBuffer`] until [`Pending::wait`] gives it back. Nothing relies on a
//!   destructor that the caller could forget.
//! - A [`Graph`] takes no slice, and keeps its buffers alive and on the queue that it runs on.
//! - Anything may be dropped at any time: memory and code outlive the work enqueued before.
//!
//! Every type is `Send` and `Sync`. The runtime starts in [`devices`], and lasts as long as the
//! process.

#![warn(missing_docs)]

mod allocation;
mod buffer;
mod device;
mod error;
mod graph;
mod home;
mod host_buffer;
mod launch;
mod program;
mod queue;

pub use buffer::Buffer;
pub use device::{Device, DeviceInfo, DeviceKind, devices};
pub use error::{Error, ErrorKind, Result};
pub use graph::{Graph, Recording};
pub use host_buffer::{HostBuffer, Pending};
pub use launch::{Argument, Arguments, Grid};
pub use program::{Kernel, Program};
pub use queue::{Event, Queue};
