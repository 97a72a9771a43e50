//! What can be asked about an address.

use super::contexts::context_of;
use crate::abi::*;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::{self, Block, Kind};

fn memory_type(block: &Block) -> hipMemoryType {
    match block.kind {
        Kind::Device => hipMemoryTypeDevice,
        Kind::Managed => hipMemoryTypeManaged,
        Kind::Pinned | Kind::Registered { .. } => hipMemoryTypeHost,
    }
}

pub fn hipPointerGetAttributes(attributes: Ptr<hipPointerAttribute_t>, pointer: Address) -> Result {
    let device = Device::current()?;
    let Some(block) = memory::find(pointer) else {
        let (device, hostPointer) = (hipInvalidDeviceId, pointer);
        return attributes.write(hipPointerAttribute_t {
            device,
            hostPointer,
            ..Default::default()
        });
    };
    attributes.write(hipPointerAttribute_t {
        r#type: memory_type(&block),
        device: block.device.number,
        devicePointer: block.on_device(device, pointer)?,
        hostPointer: block.on_host(pointer).unwrap_or(0),
        isManaged: (block.kind == Kind::Managed).into(),
        allocationFlags: block.flags,
    })
}

pub fn hipPointerGetAttribute(
    value: Ptr<()>,
    attribute: hipPointer_attribute,
    pointer: hipDeviceptr_t,
) -> Result {
    let block = memory::find(pointer).ok_or(Error(hipErrorInvalidValue))?;
    let (wide, narrow) = (|it: usize| value.cast().write(it), |it: u32| value.cast().write(it));
    match attribute {
        HIP_POINTER_ATTRIBUTE_CONTEXT => wide(context_of(block.device)),
        // This query is older than the type for managed memory.
        HIP_POINTER_ATTRIBUTE_MEMORY_TYPE => narrow(memory_type(&block).min(hipMemoryTypeDevice)),
        HIP_POINTER_ATTRIBUTE_DEVICE_POINTER => wide(block.on_device(Device::current()?, pointer)?),
        HIP_POINTER_ATTRIBUTE_HOST_POINTER => {
            wide(block.on_host(pointer).ok_or(Error(hipErrorInvalidValue))?)
        }
        HIP_POINTER_ATTRIBUTE_BUFFER_ID => wide(block.id),
        HIP_POINTER_ATTRIBUTE_IS_MANAGED => narrow((block.kind == Kind::Managed).into()),
        HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL => narrow(block.device.number as u32),
        HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR => wide(block.start),
        HIP_POINTER_ATTRIBUTE_RANGE_SIZE => wide(block.size),
        HIP_POINTER_ATTRIBUTE_MAPPED => narrow(1),
        HIP_POINTER_ATTRIBUTE_ACCESS_FLAGS => narrow(hipMemAccessFlagsProtReadWrite),
        HIP_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => wide(block.pool),
        HIP_POINTER_ATTRIBUTE_P2P_TOKENS..=HIP_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE => {
            Err(Error(hipErrorNotSupported))
        }
        _ => Err(Error(hipErrorInvalidValue)),
    }
}

pub fn hipDrvPointerGetAttributes(
    count: u32,
    attributes: Ptr<hipPointer_attribute>,
    values: Ptr<Ptr<()>>,
    pointer: hipDeviceptr_t,
) -> Result {
    ensure!(count != 0, hipErrorInvalidValue);
    let pairs = attributes.slice(count as usize)?.iter().zip(values.slice(count as usize)?);
    let is_device_memory = memory::find(pointer).is_some_and(|block| block.kind == Kind::Device);
    pairs.into_iter().try_for_each(|(&attribute, &value)| match attribute {
        // Unlike the single query, it takes the lack of an address for an answer.
        HIP_POINTER_ATTRIBUTE_HOST_POINTER if is_device_memory => value.cast::<Address>().write(0),
        _ => hipPointerGetAttribute(value, attribute, pointer),
    })
}

pub fn hipMemGetAddressRange(
    base: Ptr<hipDeviceptr_t>,
    size: Ptr<usize>,
    pointer: hipDeviceptr_t,
) -> Result {
    let block = memory::find(pointer).ok_or(Error(hipErrorNotFound))?;
    base.write_if_given(block.start);
    size.write_if_given(block.size);
    Ok(())
}

pub fn hipMemPtrGetInfo(pointer: Address, size: Ptr<usize>) -> Result {
    size.write(memory::find(pointer).ok_or(Error(hipErrorInvalidValue))?.size)
}
