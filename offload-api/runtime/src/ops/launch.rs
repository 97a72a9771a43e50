//! Launches: checking their sizes and arguments against the device and the kernel.

use std::sync::Arc;

use offload_abi::KernelLaunchSizeArgs;
use offload_plugin_sdk::{Address, Parameter, Result, bail, ensure};
use smallvec::SmallVec;

use super::Op;
use crate::device::{Device, Kernel, Launch, Shape};
use crate::program::Program;

/// The most argument bytes for a kernel whose image does not describe its parameters.
const MAX_UNDESCRIBED_BYTES: usize = 64 << 10;
/// It holds CUDA's classic limit, so that no usual launch allocates.
pub type Packed = SmallVec<[u8; 4096]>;

/// # Safety
/// The kernel is the program's and is trusted code, and the arguments are what it expects.
#[inline]
pub unsafe fn check<'a>(
    program: &'a Arc<Program>,
    kernel: &'a Arc<Kernel>,
    arguments: &'a [u8],
    sizes: &KernelLaunchSizeArgs,
    cooperative: bool,
) -> Result<Op<'a>> {
    let needed = match &kernel.info.parameters {
        Some(parameters) => parameters.last().map_or(0, |last| last.end()),
        None => check_undescribed(arguments.len())?,
    };
    let Some(arguments) = arguments.get(..needed) else {
        bail!(
            INVALID_ARGUMENT,
            "the kernel '{}' takes {needed} bytes of arguments, but ArgumentsSize is {}",
            kernel.name,
            arguments.len()
        )
    };
    let shape = check_shape(&program.device, kernel, sizes, cooperative)?;
    // SAFETY: the shape has been checked, the operation holds the program, and the caller vouches
    // for the rest.
    Ok(Op::Launch(program, unsafe { Launch::new(kernel, shape, arguments) }))
}

/// Lays separate arguments out as the kernel takes them.
///
/// # Safety
/// There is a size for each address, and that many bytes can be read.
#[inline]
pub unsafe fn pack(
    kernel: &Kernel,
    addresses: &[Address],
    sizes: &[usize],
    packed: &mut Packed,
) -> Result<()> {
    let guessed;
    let parameters = match &kernel.info.parameters {
        Some(parameters) => parameters,
        None => {
            guessed = natural_layout(sizes)?;
            &guessed
        }
    };
    let name = &kernel.name;
    ensure!(
        parameters.len() == sizes.len(),
        INVALID_ARGUMENT,
        "the kernel '{name}' has {} parameters, but the launch has {} arguments",
        parameters.len(),
        sizes.len()
    );
    packed.resize(parameters.last().map_or(0, |last| last.end()), 0);
    let arguments = parameters.iter().zip(addresses.iter().zip(sizes));
    for (index, (parameter, (&address, &size))) in arguments.enumerate() {
        ensure!(address != 0, INVALID_NULL_POINTER, "ArgPtrs[{index}] is null");
        ensure!(
            size == parameter.size,
            INVALID_ARGUMENT,
            "parameter {index} of the kernel '{name}' has {} bytes, but its argument has {size}",
            parameter.size
        );
        // SAFETY: the caller vouches for that many bytes.
        let value = unsafe { std::slice::from_raw_parts(address as *const u8, size) };
        packed[parameter.offset..parameter.end()].copy_from_slice(value);
    }
    Ok(())
}

#[inline]
fn check_shape(
    device: &Device,
    kernel: &Kernel,
    sizes: &KernelLaunchSizeArgs,
    cooperative: bool,
) -> Result<Shape> {
    let (groups, group_size) = (sizes.num_groups.into(), sizes.group_size.into());
    check_axes("NumGroups", groups, device.info.max_groups_per_dimension)?;
    kernel.info.check_fixed_shape(&kernel.name, groups, group_size)?;
    check_group(device, kernel, group_size)?;
    let dynamic_shared = check_shared(kernel, sizes.dyn_shared_memory)?;
    if cooperative {
        let limit = max_cooperative_groups(device, kernel, sizes)?;
        ensure!(
            groups.into_iter().fold(1, u32::saturating_mul) <= limit,
            INVALID_SIZE,
            "a cooperative launch of {groups:?} groups does not fit: {limit} can run at once"
        );
    }
    Ok(Shape { groups, group_size, dynamic_shared, cooperative })
}

#[inline]
fn check_axes(name: &str, counts: [u32; 3], limits: [u32; 3]) -> Result<()> {
    for ((count, limit), axis) in counts.into_iter().zip(limits).zip(['x', 'y', 'z']) {
        ensure!(
            (1..=limit).contains(&count),
            INVALID_SIZE,
            "{name}.{axis} is {count}, but must be from 1 to {limit}"
        );
    }
    Ok(())
}

/// Gives the work-items in a group.
#[inline]
fn check_group(device: &Device, kernel: &Kernel, size: [u32; 3]) -> Result<u32> {
    check_axes("GroupSize", size, device.info.max_group_size_per_dimension)?;
    let items = size.into_iter().fold(1, u32::saturating_mul);
    let limit = kernel.info.max_group_size.min(device.info.max_group_size);
    ensure!(
        items <= limit,
        INVALID_SIZE,
        "GroupSize {size:?} is {items} work-items, but the kernel '{}' allows {limit}",
        kernel.name
    );
    Ok(items)
}

#[inline]
pub fn check_shared(kernel: &Kernel, bytes: usize) -> Result<u32> {
    let limit = kernel.info.max_dynamic_shared;
    ensure!(
        bytes <= limit as usize,
        INVALID_SIZE,
        "{bytes} bytes of dynamic shared memory are asked for, but the kernel '{}' allows {limit}",
        kernel.name
    );
    Ok(bytes as u32)
}

pub fn max_cooperative_groups(
    device: &Device,
    kernel: &Kernel,
    sizes: &KernelLaunchSizeArgs,
) -> Result<u32> {
    let items = check_group(device, kernel, sizes.group_size.into())?;
    let shared = check_shared(kernel, sizes.dyn_shared_memory)?;
    ensure!(device.info.cooperative_launch, UNSUPPORTED, "{device} cannot launch cooperatively");
    device.call(|_| kernel.code.max_cooperative_groups(items, shared))
}

fn check_undescribed(bytes: usize) -> Result<usize> {
    ensure!(
        bytes <= MAX_UNDESCRIBED_BYTES,
        INVALID_SIZE,
        "the arguments take {bytes} bytes or more; the limit is {MAX_UNDESCRIBED_BYTES}"
    );
    Ok(bytes)
}

/// C's layout, if each argument is aligned to its size or to a pointer's.
fn natural_layout(sizes: &[usize]) -> Result<Vec<Parameter>> {
    let mut end = 0usize;
    let place = |&size: &usize| {
        let alignment = 1 << size.trailing_zeros().min(align_of::<usize>().ilog2());
        let offset = end.next_multiple_of(alignment);
        end = check_undescribed(offset.saturating_add(size))?;
        Ok(Parameter { offset, size })
    };
    sizes.iter().map(place).collect()
}
