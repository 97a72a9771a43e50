//! Launches: their shape, and their arguments as a tuple.

use std::sync::Arc;

use bytemuck::NoUninit;
use offload_abi::KernelLaunchSizeArgs;
use offload_runtime as runtime;

use crate::error::{call, require};
use crate::home::Home;
use crate::{Buffer, HostBuffer, Kernel, Queue, Result};

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Grid {
    groups: [u32; 3],
    group_size: [u32; 3],
    shared_bytes: usize,
    cooperative: bool,
}

impl Grid {
    /// The groups, and the work-items of each, along x, y and z. Unused axes are 1.
    pub const fn new(groups: [u32; 3], group_size: [u32; 3]) -> Self {
        Self { groups, group_size, shared_bytes: 0, cooperative: false }
    }

    /// The fewest groups along x that have `items` work-items between them, and at least one.
    pub fn covering(items: u32, group_size: u32) -> Self {
        Self::new([items.div_ceil(group_size.max(1)).max(1), 1, 1], [group_size, 1, 1])
    }

    /// Gives each group this much dynamic shared memory.
    pub const fn shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Runs all groups at the same time, so that they may wait for each other.
    pub const fn cooperative(self) -> Self {
        Self { cooperative: true, ..self }
    }

    pub(crate) fn sizes(self) -> KernelLaunchSizeArgs {
        KernelLaunchSizeArgs {
            dimensions: 3,
            num_groups: self.groups.into(),
            group_size: self.group_size.into(),
            dyn_shared_memory: self.shared_bytes,
        }
    }
}

impl Queue {
    /// Enqueues a kernel. A failed assert is reported by the next call that waits for the queue.
    ///
    /// It is an error if the grid is past a limit, if the kernel or a buffer belongs elsewhere, or
    /// if the number or a size of the arguments is not what the image describes.
    ///
    /// # Safety
    /// - The arguments have the types of the parameters.
    /// - With them and this grid the kernel has no undefined behaviour. In particular it stays
    ///   inside its buffers, and writes only those that are passed as `&mut`.
    /// - Until it has finished, nothing else writes what it reads or touches what it writes. That
    ///   holds by itself for a [`Buffer`] argument. It is the caller's to ensure for a
    ///   [`HostBuffer`], for memory reached through an address, and for globals that other queues
    ///   use. All of these may be dropped at once, though, except for a
    ///   [temporary](Buffer::temporary) buffer of another queue.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.launch_through(self, kernel, grid, &arguments) }
    }

    /// # Safety
    /// As for [`Self::launch`]. `queue` is this one, or records for it.
    pub(crate) unsafe fn launch_through(
        &self,
        queue: &Self,
        kernel: &Kernel,
        grid: Grid,
        arguments: &impl Arguments,
    ) -> Result<()> {
        arguments.with_values(self, |addresses, sizes| {
            // SAFETY: the caller vouches for the kernel, and each value is alive with its size.
            call(|| unsafe {
                runtime::launch_kernel_with_args(
                    Some(queue.handle()),
                    self.device().handle(),
                    kernel.handle,
                    &grid.sizes(),
                    grid.cooperative,
                    addresses,
                    sizes,
                )
            })
        })
    }
}

/// What a kernel can take: a reference to a [`Buffer`] or [`HostBuffer`] for a pointer, and any
/// number or struct without padding ([`NoUninit`]) by value.
#[diagnostic::on_unimplemented(
    note = "a kernel takes `&Buffer`, `&mut Buffer`, the same of a `HostBuffer`, and values that are `bytemuck::NoUninit`"
)]
pub trait Argument: sealed::Value {}

/// A tuple of up to 16 [`Argument`]s. A kernel with more parameters can take them in a struct.
#[diagnostic::on_unimplemented(note = "arguments are a tuple, such as `()`, `(a,)` or `(a, b)`")]
pub trait Arguments: sealed::Values {}

mod sealed {
    use super::{Arc, Home, Queue, Result};

    pub trait Value {
        /// What the kernel receives as its argument `index`, in a launch on `queue`.
        fn bytes(&self, index: usize, queue: &Queue) -> Result<&[u8]>;

        /// That of a buffer.
        fn home(&self) -> Option<&Arc<Home>> {
            None
        }
    }

    pub trait Values {
        /// Calls `launch` with the address and the size of each value.
        fn with_values(
            &self,
            queue: &Queue,
            launch: impl FnOnce(&[usize], &[usize]) -> Result<()>,
        ) -> Result<()>;

        fn homes(&self) -> impl Iterator<Item = &Arc<Home>>;
    }
}

impl<T: NoUninit> Argument for T {}

impl<T: NoUninit> sealed::Value for T {
    fn bytes(&self, _: usize, _: &Queue) -> Result<&[u8]> {
        Ok(bytemuck::bytes_of(self))
    }
}

impl<T> Buffer<T> {
    fn home_as_argument(&self) -> Option<&Arc<Home>> {
        Some(&self.home)
    }

    fn as_argument(&self, index: usize, queue: &Queue) -> Result<&[u8]> {
        require!(
            self.queue() == queue,
            INVALID_ARGUMENT,
            "argument {index} is a buffer of another queue; move it with set_queue"
        );
        Ok(bytemuck::bytes_of(&self.address))
    }
}

impl<T> HostBuffer<T> {
    /// It belongs to no queue, and the runtime keeps it for a graph.
    fn home_as_argument(&self) -> Option<&Arc<Home>> {
        None
    }

    fn as_argument(&self, index: usize, queue: &Queue) -> Result<&[u8]> {
        let (device, other) = (self.device, queue.device());
        require!(
            device == other,
            INVALID_DEVICE,
            "argument {index} was allocated for {device:?}, but the queue belongs to {other:?}"
        );
        Ok(bytemuck::bytes_of(&self.address))
    }
}

macro_rules! pointers {
    ($($reference:ty),*) => {$(
        impl<T> Argument for $reference {}

        impl<T> sealed::Value for $reference {
            fn bytes(&self, index: usize, queue: &Queue) -> Result<&[u8]> {
                self.as_argument(index, queue)
            }

            fn home(&self) -> Option<&Arc<Home>> {
                self.home_as_argument()
            }
        }
    )*};
}
pointers!(&Buffer<T>, &mut Buffer<T>, &HostBuffer<T>, &mut HostBuffer<T>);

/// Implements the traits for the tuple in brackets, and for each longer one that the rest makes.
macro_rules! tuples {
    ([$($index:tt $name:ident)*] $($next_index:tt $next:ident $($rest:tt)*)?) => {
        impl<$($name: Argument),*> Arguments for ($($name,)*) {}

        impl<$($name: Argument),*> sealed::Values for ($($name,)*) {
            fn with_values(
                &self,
                _queue: &Queue,
                launch: impl FnOnce(&[usize], &[usize]) -> Result<()>,
            ) -> Result<()> {
                let values: [&[u8]; _] = [$(self.$index.bytes($index, _queue)?),*];
                launch(&values.map(|value| value.as_ptr() as usize), &values.map(<[u8]>::len))
            }

            fn homes(&self) -> impl Iterator<Item = &Arc<Home>> {
                let homes: [Option<&Arc<Home>>; _] = [$(self.$index.home()),*];
                homes.into_iter().flatten()
            }
        }

        tuples!(@longer [$($index $name)*] $($next_index $next $($rest)*)?);
    };
    (@longer [$($done:tt)*]) => {};
    (@longer [$($done:tt)*] $index:tt $name:ident $($rest:tt)*) => {
        tuples!([$($done)* $index $name] $($rest)*);
    };
}
tuples!([] 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K 11 L 12 M 13 N 14 O 15 P);
