//! Kernel launches and callbacks.

use super::current_stream;
use super::module::current_function;
use crate::capture::Work;
use crate::context::STACK_LIMIT;
use crate::dispatch::{IN_CALLBACK, entry_points};
use crate::objects::Handle;
use crate::ptx::{Kernel, Launch};
use crate::status::{self, Result, Status, require, require_valid};
use crate::{capture, context, hardware};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// The keys of the `extra` list.
const END: usize = 0;
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

/// The two ways to pass arguments. Only entry points make one, whose callers vouch for the
/// pointers.
struct Arguments {
    pointers: *const *const u8,
    extra: *const usize,
}

impl Arguments {
    fn pack(&self, kernel: &Kernel) -> Result<Vec<u8>> {
        let mut bytes = vec![0; kernel.parameter_bytes()];
        let mut read = |range: std::ops::Range<usize>, source: *const u8| {
            if !range.is_empty() {
                require_valid(!source.is_null())?;
                // SAFETY: the source holds a whole parameter, or a buffer whose size was checked.
                bytes[range.clone()]
                    .copy_from_slice(unsafe { std::slice::from_raw_parts(source, range.len()) });
            }
            Ok(())
        };
        match (self.pointers.is_null(), self.extra.is_null()) {
            (true, true) => require_valid(kernel.parameters.is_empty())?,
            (false, false) => return Err(Status::INVALID_VALUE),
            (false, true) => {
                for (index, slot) in kernel.parameters.iter().enumerate() {
                    // SAFETY: the caller gives a pointer for each parameter.
                    read(slot.range(0), unsafe { *self.pointers.add(index) })?;
                }
            }
            (true, false) => {
                let (buffer, size) = self.buffer()?;
                require_valid(size == kernel.parameter_bytes())?;
                read(0..size, buffer)?;
            }
        }
        Ok(bytes)
    }

    fn buffer(&self) -> Result<(*const u8, usize)> {
        let (mut entry, mut buffer, mut size) = (self.extra, std::ptr::null(), 0);
        // SAFETY: the list is pairs of a key and a pointer, and closes with END.
        unsafe {
            while *entry != END {
                match *entry {
                    BUFFER_POINTER => buffer = *entry.add(1) as *const u8,
                    BUFFER_SIZE => {
                        size = *(*entry.add(1) as *const usize)
                            .as_ref()
                            .ok_or(Status::INVALID_VALUE)?
                    }
                    _ => return Err(Status::INVALID_VALUE),
                }
                entry = entry.add(2);
            }
        }
        Ok((buffer, size))
    }
}

struct Shape {
    grid_size: [u32; 3],
    group_size: [u32; 3],
    shared: u32,
    is_cooperative: bool,
}

/// `CUDA_KERNEL_NODE_PARAMS_v1`
#[repr(C)]
pub(super) struct KernelNode {
    function: Handle,
    grid_size: [u32; 3],
    group_size: [u32; 3],
    shared: u32,
    pointers: *const *const u8,
    extra: *const usize,
}

impl KernelNode {
    pub(super) fn work(&self) -> Result<Work> {
        let Self { function, grid_size, group_size, shared, pointers, extra } = *self;
        let shape = Shape { grid_size, group_size, shared, is_cooperative: false };
        let launch = check_launch(function, shape, Arguments { pointers, extra })?;
        Ok(Arc::new(move || launch.run()))
    }
}

fn launch(function: Handle, shape: Shape, stream: Handle, arguments: Arguments) -> Result {
    let (stream, launch) = (current_stream(stream)?, check_launch(function, shape, arguments)?);
    capture::submit(&stream, move || launch.run()).map(drop)
}

fn check_launch(function: Handle, shape: Shape, arguments: Arguments) -> Result<Launch> {
    let function = current_function(function)?;
    let Shape { grid_size, group_size, shared, is_cooperative } = shape;
    let fits = |size: [u32; 3], limits: [u32; 3]| {
        size.iter().zip(limits).all(|(extent, limit)| (1..=limit).contains(extent))
    };
    require_valid(
        fits(grid_size, hardware::MAX_GRID_SIZE) && fits(group_size, hardware::MAX_GROUP_SIZE),
    )?;
    let kernel = function.kernel();
    let launch = Launch {
        context: context::current()?,
        program: function.program.clone(),
        kernel_index: function.index,
        grid_size,
        group_size,
        dynamic_shared_size: shared as usize,
        parameters: arguments.pack(kernel)?,
    };
    require_valid(
        launch.group_threads() <= kernel.max_threads
            && kernel.required_size.is_none_or(|size| size == group_size),
    )?;
    require_valid(
        launch.dynamic_shared_size <= function.max_dynamic_shared.load(Ordering::Relaxed),
    )?;
    let groups: usize = grid_size.iter().map(|&extent| extent as usize).product();
    let per_multiprocessor = launch.resident_groups() as u32 / hardware::MULTIPROCESSORS;
    let resident = function.resident_groups(per_multiprocessor) as usize;
    require(kernel.fits_clusters(grid_size) && resident > 0, Status::INVALID_CLUSTER_SIZE)?;
    require(!is_cooperative || groups <= resident, Status::COOPERATIVE_LAUNCH_TOO_LARGE)?;
    if kernel.local_size > launch.context.limits.lock()[STACK_LIMIT] {
        context::wait_for_device_exclusively(function.owner.device)?;
        let stack = &mut launch.context.limits.lock()[STACK_LIMIT];
        *stack = kernel.local_size.max(*stack);
    }
    Ok(launch)
}

/// Runs client code while no other stream does, and bars it from the driver.
fn run_callback(function: impl FnOnce()) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    IN_CALLBACK.set(true);
    function();
    IN_CALLBACK.set(false);
}

/// Reports the stream's status to a callback when dropped, so also when a fault skips its
/// operation.
struct Callback {
    function: extern "C" fn(Handle, Status, usize),
    stream: Handle,
    data: usize,
}

impl Drop for Callback {
    fn drop(&mut self) {
        run_callback(|| {
            (self.function)(self.stream, status::fault().err().unwrap_or(Status(0)), self.data)
        });
    }
}

entry_points! { NoFault:
    fn cuLaunchKernel(
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        group_x: u32,
        group_y: u32,
        group_z: u32,
        shared: u32,
        stream: Handle,
        pointers: *const *const u8,
        extra: *const usize,
    ) {
        let (grid_size, group_size) = ([grid_x, grid_y, grid_z], [group_x, group_y, group_z]);
        launch(
            function,
            Shape { grid_size, group_size, shared, is_cooperative: false },
            stream,
            Arguments { pointers, extra },
        )
    }

    fn cuLaunchCooperativeKernel(
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        group_x: u32,
        group_y: u32,
        group_z: u32,
        shared: u32,
        stream: Handle,
        pointers: *const *const u8,
    ) {
        let (grid_size, group_size, extra) =
            ([grid_x, grid_y, grid_z], [group_x, group_y, group_z], std::ptr::null());
        launch(
            function,
            Shape { grid_size, group_size, shared, is_cooperative: true },
            stream,
            Arguments { pointers, extra },
        )
    }

    fn cuLaunchHostFunc(stream: Handle, function: Option<extern "C" fn(usize)>, data: usize) {
        let (stream, function) = (current_stream(stream)?, function.ok_or(Status::INVALID_VALUE)?);
        let call = move || {
            run_callback(|| status::fault().map_or((), |()| function(data)));
            Ok(())
        };
        capture::submit(&stream, call).map(drop)
    }

    fn cuStreamAddCallback(
        handle: Handle,
        function: Option<extern "C" fn(Handle, Status, usize)>,
        data: usize,
        flags: u32,
    ) {
        let (stream, function) = (current_stream(handle)?, function.ok_or(Status::INVALID_VALUE)?);
        require_valid(flags == 0)?;
        capture::forbid(&stream, Status::STREAM_CAPTURE_UNSUPPORTED)?;
        let callback = Callback { function, stream: handle, data };
        let call = move || {
            drop(callback);
            Ok(())
        };
        stream.enqueue(call).map(drop)
    }
}
