//! Kernels' attributes and occupancy. A kernel's address on the host also serves as its
//! `hipFunction_t`.

use std::sync::Arc;

use crate::abi::*;
use crate::device::Device;
use crate::error::{Error, Recode, Result};
use crate::kernel::Kernel;
use crate::registry::KERNELS;

fn current(key: Address) -> Result<Arc<Kernel>> {
    Kernel::get(Device::current()?, key)
}

pub fn hipGetFuncBySymbol(function: Ptr<hipFunction_t>, kernel: Address) -> Result {
    current(kernel).and_then(|_| function.write(kernel))
}

pub fn hipFuncGetAttributes(attributes: Ptr<hipFuncAttributes>, kernel: Address) -> Result {
    attributes.required()?.write(*current(kernel)?.attributes.lock())
}

pub fn hipFuncGetAttribute(
    value: Ptr<i32>,
    attribute: hipFunction_attribute,
    function: hipFunction_t,
) -> Result {
    let kernel = current(function).recode(hipErrorInvalidDeviceFunction, hipErrorInvalidHandle)?;
    let it = *kernel.attributes.lock();
    value.write(match attribute {
        HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => it.maxThreadsPerBlock,
        HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => it.sharedSizeBytes as i32,
        HIP_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => it.constSizeBytes as i32,
        HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => it.localSizeBytes as i32,
        HIP_FUNC_ATTRIBUTE_NUM_REGS => it.numRegs,
        HIP_FUNC_ATTRIBUTE_PTX_VERSION => it.ptxVersion,
        HIP_FUNC_ATTRIBUTE_BINARY_VERSION => it.binaryVersion,
        HIP_FUNC_ATTRIBUTE_CACHE_MODE_CA => it.cacheModeCA,
        HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => it.maxDynamicSharedSizeBytes,
        HIP_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => it.preferredShmemCarveout,
        _ => return Err(Error(hipErrorInvalidValue)),
    })
}

pub fn hipFuncSetAttribute(kernel: Address, attribute: hipFuncAttribute, value: i32) -> Result {
    let kernel = current(kernel)?;
    let mut attributes = kernel.attributes.lock();
    match attribute {
        hipFuncAttributeMaxDynamicSharedMemorySize
            if value as usize <= kernel.most_dynamic_shared =>
        {
            attributes.maxDynamicSharedSizeBytes = value;
        }
        hipFuncAttributePreferredSharedMemoryCarveout if (-1..=100).contains(&value) => {
            attributes.preferredShmemCarveout = value;
        }
        _ => return Err(Error(hipErrorInvalidValue)),
    }
    Ok(())
}

/// This and the next are hints that no device takes.
pub fn hipFuncSetCacheConfig(kernel: Address, config: hipFuncCache_t) -> Result {
    ensure!(config <= hipFuncCachePreferEqual, hipErrorInvalidValue);
    current(kernel).map(drop)
}

pub fn hipFuncSetSharedMemConfig(kernel: Address, config: hipSharedMemConfig) -> Result {
    ensure!(config <= hipSharedMemBankSizeEightByte, hipErrorInvalidValue);
    current(kernel).map(drop)
}

pub fn hipKernelNameRef(function: hipFunction_t) -> Text {
    KERNELS.get(function).map(|symbol| symbol.name.as_c_str().into()).unwrap_or_default()
}

pub fn hipKernelNameRefByPtr(kernel: Address, _stream: hipStream_t) -> Text {
    hipKernelNameRef(kernel)
}

pub fn hipOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Ptr<i32>,
    kernel: Address,
    block_size: i32,
    shared: usize,
) -> Result {
    ensure!(block_size > 0, hipErrorInvalidValue);
    blocks.required()?.write(current(kernel)?.blocks_per_unit(block_size as u32, shared)?)
}

pub fn hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Ptr<i32>,
    kernel: Address,
    block_size: i32,
    shared: usize,
    flags: u32,
) -> Result {
    ensure!(flags <= hipOccupancyDisableCachingOverride, hipErrorInvalidValue);
    hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, block_size, shared)
}

pub fn hipOccupancyMaxPotentialBlockSize(
    grid_size: Ptr<i32>,
    block_size: Ptr<i32>,
    kernel: Address,
    shared: usize,
    limit: i32,
) -> Result {
    let (blocks, threads) = current(kernel)?.best_shape(shared, limit)?;
    grid_size.write(blocks).and(block_size.write(threads))
}

pub fn hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
    grid_size: Ptr<i32>,
    block_size: Ptr<i32>,
    function: hipFunction_t,
    shared: usize,
    limit: i32,
    flags: u32,
) -> Result {
    ensure!(flags <= hipOccupancyDisableCachingOverride, hipErrorInvalidValue);
    hipOccupancyMaxPotentialBlockSize(grid_size, block_size, function, shared, limit)
}

pub use {
    hipOccupancyMaxActiveBlocksPerMultiprocessor as hipModuleOccupancyMaxActiveBlocksPerMultiprocessor,
    hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags as hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
    hipOccupancyMaxPotentialBlockSize as hipModuleOccupancyMaxPotentialBlockSize,
};
