//! Launches.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use offload_client::shape;
use smallvec::SmallVec;

use super::hipEventRecord;
use crate::abi::*;
use crate::error::{Error, Recode, Result};
use crate::kernel::{Arguments, Kernel};
use crate::stream::Stream;

pub fn hipLaunchKernel(
    kernel: Address,
    grid: dim3,
    block: dim3,
    arguments: Ptr<Address>,
    shared: usize,
    stream: hipStream_t,
) -> Result {
    let (stream, shape) = (Stream::get(stream)?, shape(grid.into(), block.into(), shared));
    Kernel::get(stream.device, kernel)?.launch(&stream, &shape, Arguments::Each(arguments))
}

pub fn hipLaunchCooperativeKernel(
    kernel: Address,
    grid: dim3,
    block: dim3,
    arguments: Ptr<Address>,
    shared: u32,
    stream: hipStream_t,
) -> Result {
    let (stream, shape) = (Stream::get(stream)?, shape(grid.into(), block.into(), shared as usize));
    Kernel::get(stream.device, kernel)?.launch_cooperatively(&stream, &shape, arguments)
}

pub fn hipExtLaunchKernel(
    kernel: Address,
    grid: dim3,
    block: dim3,
    arguments: Ptr<Address>,
    shared: usize,
    stream: hipStream_t,
    start: hipEvent_t,
    stop: hipEvent_t,
    _flags: i32,
) -> Result {
    between(start, stop, stream, || hipLaunchKernel(kernel, grid, block, arguments, shared, stream))
}

/// Either event may be null.
fn between(
    start: hipEvent_t,
    stop: hipEvent_t,
    stream: hipStream_t,
    launch: impl FnOnce() -> Result,
) -> Result {
    let record = |event| if event == 0 { Ok(()) } else { hipEventRecord(event, stream) };
    record(start)?;
    launch()?;
    record(stop)
}

/// The calls for modules have their own codes for the same mistakes.
fn as_for_modules(outcome: Result) -> Result {
    outcome
        .recode(hipErrorInvalidDeviceFunction, hipErrorInvalidHandle)
        .recode(hipErrorInvalidConfiguration, hipErrorInvalidValue)
}

pub fn hipModuleLaunchKernel(
    function: hipFunction_t,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared: u32,
    stream: hipStream_t,
    arguments: Ptr<Address>,
    extra: Ptr<Address>,
) -> Result {
    let shape = shape([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared as usize);
    let stream = Stream::get(stream)?;
    as_for_modules(Kernel::get(stream.device, function).and_then(|kernel| {
        if extra.is_null() {
            return kernel.launch(&stream, &shape, Arguments::Each(arguments));
        }
        ensure!(arguments.is_null(), hipErrorInvalidValue);
        let (buffer, size) = packed(extra)?;
        kernel.launch(&stream, &shape, Arguments::Packed(buffer.slice(size)?))
    }))
}

/// It counts the grid in threads, and a block shrinks to a smaller grid. Only AMD's GPUs could run a
/// part of a block after whole ones.
pub fn hipExtModuleLaunchKernel(
    function: hipFunction_t,
    threads_x: u32,
    threads_y: u32,
    threads_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared: usize,
    stream: hipStream_t,
    arguments: Ptr<Address>,
    extra: Ptr<Address>,
    start: hipEvent_t,
    stop: hipEvent_t,
    _flags: u32,
) -> Result {
    let most = Stream::get(stream)?.device.properties()?;
    let size = block_x.saturating_mul(block_y).saturating_mul(block_z);
    ensure!(size <= most.maxThreadsPerBlock as u32, hipErrorInvalidValue);
    let split = |threads: u32, block: u32, axis: usize| {
        ensure!(block <= most.maxThreadsDim[axis] as u32, hipErrorInvalidValue);
        let block = block.min(threads);
        ensure!(block != 0 && threads.is_multiple_of(block), hipErrorInvalidValue);
        Ok((threads / block, block))
    };
    let (x, block_x) = split(threads_x, block_x, 0)?;
    let (y, block_y) = split(threads_y, block_y, 1)?;
    let (z, block_z) = split(threads_z, block_z, 2)?;
    let shared = shared.try_into().map_err(|_| Error(hipErrorInvalidValue))?;
    between(start, stop, stream, || {
        hipModuleLaunchKernel(
            function, x, y, z, block_x, block_y, block_z, shared, stream, arguments, extra,
        )
    })
}

/// Reads a list of keys, each followed by a pointer, for the buffer of arguments and its size.
fn packed(extra: Ptr<Address>) -> Result<(Ptr<u8>, usize)> {
    let (mut buffer, mut size) = (None, None);
    for index in (0..).step_by(2) {
        let value = || extra.at(index + 1).cast::<Ptr<()>>().read();
        match extra.at(index).read()? {
            HIP_LAUNCH_PARAM_BUFFER_POINTER => buffer = Some(value()?.cast()),
            HIP_LAUNCH_PARAM_BUFFER_SIZE => size = Some(value()?.cast().read()?),
            HIP_LAUNCH_PARAM_END => break,
            _ => return Err(Error(hipErrorInvalidValue)),
        }
    }
    buffer.zip(size).ok_or(Error(hipErrorInvalidValue))
}

pub fn hipModuleLaunchCooperativeKernel(
    function: hipFunction_t,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared: u32,
    stream: hipStream_t,
    arguments: Ptr<Address>,
) -> Result {
    let grid = dim3 { x: grid_x, y: grid_y, z: grid_z };
    let block = dim3 { x: block_x, y: block_y, z: block_z };
    as_for_modules(hipLaunchCooperativeKernel(function, grid, block, arguments, shared, stream))
}

type Configuration = (dim3, dim3, usize, hipStream_t);

thread_local! {
    /// What stands between chevrons. It is a stack, since an argument may launch a kernel too, and
    /// has no destructor, since other destructors may launch.
    static CONFIGURATIONS: RefCell<ManuallyDrop<SmallVec<[Configuration; 4]>>> =
        const { RefCell::new(ManuallyDrop::new(SmallVec::new_const())) };
}

pub fn __hipPushCallConfiguration(
    grid: dim3,
    block: dim3,
    shared: usize,
    stream: hipStream_t,
) -> Result {
    CONFIGURATIONS.with_borrow_mut(|stack| stack.push((grid, block, shared, stream)));
    Ok(())
}

pub fn __hipPopCallConfiguration(
    grid: Ptr<dim3>,
    block: Ptr<dim3>,
    shared: Ptr<usize>,
    stream: Ptr<hipStream_t>,
) -> Result {
    // The stub launches whatever happens here, and an empty grid is refused.
    let found = CONFIGURATIONS.with_borrow_mut(|stack| stack.pop());
    let it = found.unwrap_or_default();
    grid.write(it.0).and(block.write(it.1)).and(shared.write(it.2)).and(stream.write(it.3))?;
    found.map(drop).ok_or(Error(hipErrorMissingConfiguration))
}
