//! What SYCL can ask of a device.

use crate::adapter::{Platform, Vendor};
use crate::device::Device;
use crate::error::Result;
use crate::ol::{DeviceInfo as Ol, Property};
use crate::ur::{
    CacheType, DeviceInfo as Ur, DeviceType, ExecCapability, FpCapability as Fp, LaunchCapability,
    LocalMemType, MemoryOrder, MemoryScope, QueueFlag, UpdateCapability, UsmAccess,
};
use crate::value::Value;

/// What every allocation is aligned to.
const ALIGNMENT: u32 = 256;
/// What all drivers take, less the room for a global offset.
const MAX_PARAMETER_BYTES: usize = 4080;

/// Features that every device has.
const ALWAYS: &[Ur] = &[
    Ur::ENDIAN_LITTLE,
    Ur::AVAILABLE,
    Ur::COMPILER_AVAILABLE,
    Ur::LINKER_AVAILABLE,
    Ur::PREFERRED_INTEROP_USER_SYNC,
    Ur::BUILD_ON_SUBDEVICE,
    Ur::GLOBAL_VARIABLE_SUPPORT,
    Ur::USE_NATIVE_ASSERT,
    Ur::COMMAND_BUFFER_SUPPORT_EXP,
    Ur::TIMESTAMP_RECORDING_SUPPORT_EXP,
    Ur::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP,
    Ur::ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP,
    Ur::USM_P2P_SUPPORT_EXP,
    Ur::MULTI_DEVICE_COMPILE_SUPPORT_EXP,
    Ur::USM_CONTEXT_MEMCPY_SUPPORT_EXP,
];

impl Device {
    pub fn info(&self, property: Ur) -> Result<Value> {
        let limits = &self.limits;
        Ok(match property {
            _ if ALWAYS.contains(&property) => true.into(),
            Ur::TYPE => DeviceType::GPU.into(),
            Ur::PLATFORM => Platform::get().into(),
            Ur::REFERENCE_COUNT => 1u32.into(),
            Ur::NAME => self.pass::<String>(Ol::PRODUCT_NAME)?,
            Ur::VENDOR => Vendor::name().into(),
            Ur::VENDOR_ID => self.pass::<u32>(Ol::VENDOR_ID)?,
            Ur::DEVICE_ID => self.pci_device_id()?.into(),
            Ur::UUID => self.ol.uuid()?.into_iter().collect(),
            Ur::PCI_ADDRESS => self.pass::<String>(Ol::PCI_ADDRESS)?,
            Ur::DRIVER_VERSION => self.driver_version()?.into(),
            Ur::PROFILE => "FULL_PROFILE".into(),
            // libsycl reads the architecture from it.
            Ur::VERSION if Vendor::get() == Vendor::Amd => self.pass::<String>(Ol::TARGET)?,
            Ur::VERSION | Ur::BACKEND_RUNTIME_VERSION => {
                let [major, minor] = self.capability()?;
                format!("{major}.{minor}").into()
            }
            Ur::EXTENSIONS => self.extensions()?.into(),
            Ur::BUILT_IN_KERNELS | Ur::IL_VERSION => "".into(),

            Ur::MAX_COMPUTE_UNITS | Ur::NUM_COMPUTE_UNITS => limits.units.into(),
            Ur::MAX_CLOCK_FREQUENCY => self.pass::<u32>(Ol::MAX_CLOCK_FREQUENCY)?,
            Ur::MAX_WORK_ITEM_DIMENSIONS => 3u32.into(),
            Ur::MAX_WORK_ITEM_SIZES => limits.group_axes.into(),
            Ur::MAX_WORK_GROUP_SIZE => (limits.group_size as usize).into(),
            Ur::MAX_WORK_GROUPS_3D => limits.groups.into(),
            Ur::MAX_REGISTERS_PER_WORK_GROUP => limits.group_registers.into(),
            Ur::SUB_GROUP_SIZES_INTEL => self.pass::<u32>(Ol::NUM_LANES)?,
            Ur::MAX_NUM_SUB_GROUPS => {
                limits.group_size.div_ceil(self.ol.info(Ol::NUM_LANES)?).into()
            }
            Ur::SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => self.is_at_least([7, 0])?.into(),
            Ur::ASYNC_BARRIER => Vendor::pick(self.is_at_least([8, 0])?, false).into(),
            Ur::MAX_PARAMETER_SIZE => MAX_PARAMETER_BYTES.into(),
            Ur::EXECUTION_CAPABILITIES => ExecCapability::KERNEL.into(),
            Ur::KERNEL_LAUNCH_CAPABILITIES => {
                let cooperates = self.ol.info(Ol::COOPERATIVE_LAUNCH_SUPPORT)?;
                (LaunchCapability::WORK_GROUP_MEMORY
                    | LaunchCapability::COOPERATIVE.only(cooperates))
                .into()
            }
            Ur::QUEUE_PROPERTIES | Ur::QUEUE_ON_HOST_PROPERTIES => {
                (QueueFlag::OUT_OF_ORDER_EXEC_MODE_ENABLE | QueueFlag::PROFILING_ENABLE).into()
            }
            Ur::MAX_COMPUTE_QUEUE_INDICES => 1u32.into(),
            Ur::PROFILING_TIMER_RESOLUTION => 1000usize.into(),
            // The smaller of the two plugins' buffers.
            Ur::PRINTF_BUFFER_SIZE => (4usize << 20).into(),
            Ur::COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP => (UpdateCapability::KERNEL_ARGUMENTS
                | UpdateCapability::LOCAL_WORK_SIZE
                | UpdateCapability::GLOBAL_WORK_SIZE
                | UpdateCapability::GLOBAL_WORK_OFFSET
                | UpdateCapability::KERNEL_HANDLE)
                .into(),

            // The two APIs have the same bits.
            Ur::SINGLE_FP_CONFIG => self.pass::<u32>(Ol::SINGLE_FP_CONFIG)?,
            Ur::DOUBLE_FP_CONFIG => self.pass::<u32>(Ol::DOUBLE_FP_CONFIG)?,
            Ur::HALF_FP_CONFIG if self.has_half()? => {
                (Fp::ROUND_TO_NEAREST | Fp::INF_NAN | Fp::DENORM | Fp::FMA).into()
            }
            Ur::PREFERRED_VECTOR_WIDTH_HALF | Ur::NATIVE_VECTOR_WIDTH_HALF => {
                u32::from(self.has_half()?).into()
            }
            _ if property.is_in(Ur::PREFERRED_VECTOR_WIDTH_CHAR..=Ur::NATIVE_VECTOR_WIDTH_HALF) => {
                1u32.into()
            }

            Ur::ADDRESS_BITS => self.pass::<u32>(Ol::ADDRESS_BITS)?,
            Ur::GLOBAL_MEM_SIZE => self.pass::<u64>(Ol::GLOBAL_MEM_SIZE)?,
            Ur::GLOBAL_MEM_FREE => self.pass::<u64>(Ol::FREE_MEM_SIZE)?,
            Ur::MAX_MEM_ALLOC_SIZE => self.pass::<u64>(Ol::MAX_MEM_ALLOC_SIZE)?,
            Ur::MEM_BASE_ADDR_ALIGN => (ALIGNMENT * u8::BITS).into(),
            Ur::GLOBAL_MEM_CACHE_TYPE => CacheType::READ_WRITE_CACHE.into(),
            Ur::GLOBAL_MEM_CACHE_SIZE => self.pass::<u64>(Ol::CACHE_SIZE)?,
            Ur::GLOBAL_MEM_CACHELINE_SIZE => self.pass::<u32>(Ol::CACHE_LINE_SIZE)?,
            Ur::MAX_CONSTANT_BUFFER_SIZE => self.pass::<u64>(Ol::CONSTANT_MEM_SIZE)?,
            // A constant accessor is a pointer and three ranges.
            Ur::MAX_CONSTANT_ARGS => (MAX_PARAMETER_BYTES as u32 / 80).into(),
            Ur::LOCAL_MEM_TYPE => LocalMemType::LOCAL.into(),
            Ur::LOCAL_MEM_SIZE => self.pass::<u64>(Ol::MAX_WORK_GROUP_LOCAL_MEM_SIZE)?,
            Ur::ERROR_CORRECTION_SUPPORT => self.pass::<bool>(Ol::ERROR_CORRECTION)?,
            Ur::HOST_UNIFIED_MEMORY => self.pass::<bool>(Ol::INTEGRATED)?,
            Ur::MEMORY_CLOCK_RATE => self.pass::<u32>(Ol::MEMORY_CLOCK_RATE)?,
            Ur::MEMORY_BUS_WIDTH => self.pass::<u32>(Ol::MEMORY_BUS_WIDTH)?,
            // AMD's clock is not the bus's, by a factor that depends on the kind of memory.
            Ur::MAX_MEMORY_BANDWIDTH if Vendor::get() == Vendor::Nvidia => {
                let [megahertz, bits] = [Ol::MEMORY_CLOCK_RATE, Ol::MEMORY_BUS_WIDTH]
                    .map(|property| self.ol.info::<u32>(property).map(u64::from));
                (2 * megahertz? * 1_000_000 * bits? / 8).into()
            }

            Ur::USM_DEVICE_SUPPORT => usm_access(true).into(),
            // Managed memory that both sides keep using stays with the host.
            Ur::USM_HOST_SUPPORT | Ur::USM_SINGLE_SHARED_SUPPORT | Ur::USM_CROSS_SHARED_SUPPORT => {
                usm_access(self.has_system_atomics()?).into()
            }
            Ur::ATOMIC_64 => self.is_at_least([6, 0])?.into(),
            Ur::ATOMIC_MEMORY_ORDER_CAPABILITIES | Ur::ATOMIC_FENCE_ORDER_CAPABILITIES => {
                use MemoryOrder as Order;
                let strongest = Order::SEQ_CST.only(self.is_at_least([7, 0])?);
                (Order::RELAXED | Order::ACQUIRE | Order::RELEASE | Order::ACQ_REL | strongest)
                    .into()
            }
            Ur::ATOMIC_MEMORY_SCOPE_CAPABILITIES | Ur::ATOMIC_FENCE_SCOPE_CAPABILITIES => {
                use MemoryScope as Scope;
                let widest = Scope::DEVICE | Scope::SYSTEM.only(self.is_at_least([7, 0])?);
                (Scope::WORK_ITEM | Scope::SUB_GROUP | Scope::WORK_GROUP | widest).into()
            }
            _ => absent(property)?,
        })
    }

    fn pass<T: Property + Into<Value>>(&self, property: Ol) -> Result<Value> {
        Ok(self.ol.info::<T>(property)?.into())
    }

    fn capability(&self) -> Result<[u32; 2]> {
        Ok(self.ol.compute_capability()?.unwrap_or_default())
    }

    /// For what NVIDIA's GPUs have had since a compute capability, and all of AMD's have.
    fn is_at_least(&self, capability: [u32; 2]) -> Result<bool> {
        Ok(Vendor::get() == Vendor::Amd || self.capability()? >= capability)
    }

    fn has_half(&self) -> Result<bool> {
        self.is_at_least([5, 3])
    }

    /// The link to AMD's GPUs carries at most some of the operations that SYCL has.
    fn has_system_atomics(&self) -> Result<bool> {
        Ok(Vendor::get() == Vendor::Nvidia && self.ol.info(Ol::HOST_ATOMICS)?)
    }

    /// libsycl reads aspects from it.
    fn extensions(&self) -> Result<String> {
        let atomics = "cl_khr_int64_base_atomics cl_khr_int64_extended_atomics";
        let optional = [(self.has_half()?, "cl_khr_fp16"), (self.is_at_least([6, 0])?, atomics)];
        let present = optional.into_iter().filter_map(|(is_there, name)| is_there.then_some(name));
        Ok(Vec::from_iter(["cl_khr_fp64"].into_iter().chain(present)).join(" "))
    }

    fn pci_device_id(&self) -> Result<u32> {
        let address: String = self.ol.info(Ol::PCI_ADDRESS)?;
        let text = std::fs::read_to_string(format!("/sys/bus/pci/devices/{address}/device"));
        let id = text.ok().and_then(|it| u32::from_str_radix(it.trim().get(2..)?, 16).ok());
        id.ok_or(error!(ERROR_UNSUPPORTED_ENUMERATION))
    }
}

fn usm_access(has_concurrent_atomics: bool) -> UsmAccess {
    let atomics = UsmAccess::ATOMIC_CONCURRENT_ACCESS.only(has_concurrent_atomics);
    UsmAccess::ACCESS | UsmAccess::ATOMIC_ACCESS | UsmAccess::CONCURRENT_ACCESS | atomics
}

/// The answers that say that a feature is not there, after which libsycl throws its own exception.
fn absent(property: Ur) -> Result<Value> {
    Ok(match property {
        Ur::SUPPORTED_PARTITIONS | Ur::PARTITION_TYPE => Value::default(),
        Ur::PARENT_DEVICE => 0usize.into(),
        _ if property.is_in(Ur::IMAGE2D_MAX_WIDTH..=Ur::IMAGE_MAX_ARRAY_SIZE)
            || property.is_in(Ur::MAX_IMAGE_LINEAR_WIDTH_EXP..=Ur::MAX_IMAGE_LINEAR_PITCH_EXP) =>
        {
            0usize.into()
        }
        Ur::HALF_FP_CONFIG
        | Ur::MAX_READ_IMAGE_ARGS
        | Ur::MAX_WRITE_IMAGE_ARGS
        | Ur::MAX_READ_WRITE_IMAGE_ARGS
        | Ur::MAX_SAMPLERS
        | Ur::IMAGE_PITCH_ALIGN_EXP
        | Ur::MIPMAP_MAX_ANISOTROPY_EXP
        | Ur::QUEUE_ON_DEVICE_PROPERTIES
        | Ur::PARTITION_MAX_SUB_DEVICES
        | Ur::PARTITION_AFFINITY_DOMAIN
        | Ur::USM_SYSTEM_SHARED_SUPPORT
        | Ur::_2D_BLOCK_ARRAY_CAPABILITIES_EXP => 0u32.into(),
        Ur::IMAGE_SUPPORT
        | Ur::IMAGE_SRGB
        | Ur::BFLOAT16_CONVERSIONS_NATIVE
        | Ur::KERNEL_SET_SPECIALIZATION_CONSTANTS
        | Ur::PROGRAM_SET_SPECIALIZATION_CONSTANTS
        | Ur::MEM_CHANNEL_SUPPORT
        | Ur::HOST_PIPE_READ_WRITE_SUPPORT
        | Ur::VIRTUAL_MEMORY_SUPPORT
        | Ur::ESIMD_SUPPORT
        | Ur::USM_POOL_SUPPORT
        | Ur::COMMAND_BUFFER_EVENT_SUPPORT_EXP
        | Ur::COMMAND_BUFFER_SUBGRAPH_SUPPORT_EXP
        | Ur::LOW_POWER_EVENTS_SUPPORT_EXP
        | Ur::MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP => false.into(),
        _ if property
            .is_in(Ur::BINDLESS_IMAGES_SUPPORT_EXP..=Ur::BINDLESS_IMAGES_GATHER_SUPPORT_EXP) =>
        {
            false.into()
        }
        // What only Intel's GPUs or the vendors' management libraries tell.
        _ if property.is_in(Ur::TYPE..=Ur::NODE_MASK) => {
            return Err(error!(ERROR_UNSUPPORTED_ENUMERATION));
        }
        _ => return Err(error!(ERROR_INVALID_ENUMERATION)),
    })
}
