//! The optional parts of Vulkan that are used, and the SPIR-V that they allow.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use offload_vulkan_image::Capability;

use crate::driver::Instance;

/// Turned on wherever a device has them.
pub const WANTED_EXTENSIONS: &[&CStr] = &[
    // Makes the clocks of a device's queues comparable.
    ext::calibrated_timestamps::NAME,
    ext::external_memory_host::NAME,
    ext::map_memory_placed::NAME,
    ext::shader_atomic_float::NAME,
    khr::map_memory2::NAME,
];

/// The SPIR-V extensions that are part of Vulkan 1.2, or that add nothing but capabilities.
const SPIRV_EXTENSIONS: &[&str] = &[
    "SPV_EXT_physical_storage_buffer",
    "SPV_EXT_shader_atomic_float_add",
    "SPV_KHR_16bit_storage",
    "SPV_KHR_8bit_storage",
    "SPV_KHR_float_controls",
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_physical_storage_buffer",
    "SPV_KHR_storage_buffer_storage_class",
    "SPV_KHR_variable_pointers",
    "SPV_KHR_vulkan_memory_model",
];

#[derive(Clone, Copy, Default)]
pub struct Features {
    pub v10: vk::PhysicalDeviceFeatures,
    pub v11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub v12: vk::PhysicalDeviceVulkan12Features<'static>,
    pub v13: vk::PhysicalDeviceVulkan13Features<'static>,
    pub placed: vk::PhysicalDeviceMapMemoryPlacedFeaturesEXT<'static>,
    pub float_atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
}

/// Lists the features to turn on, each with the capabilities that it brings.
macro_rules! wanted {
    ($($group:ident.$feature:ident $(=> $($capability:ident)|+)?,)*) => {
        impl Features {
            fn wanted(&self) -> Self {
                let mut wanted = Self::default();
                $(wanted.$group.$feature = self.$group.$feature;)*
                wanted
            }

            fn allows(&self, capability: Capability) -> bool {
                $($((self.$group.$feature == vk::TRUE
                    && matches!(capability, $(Capability::$capability)|+)) ||)?)* false
            }
        }
    };
}

wanted! {
    v10.shader_float64 => Float64,
    v10.shader_int16 => Int16,
    v10.shader_int64 => Int64,
    v11.storage_buffer16_bit_access => StorageBuffer16BitAccess,
    v11.storage_push_constant16 => StoragePushConstant16,
    v11.uniform_and_storage_buffer16_bit_access => UniformAndStorageBuffer16BitAccess,
    v11.variable_pointers => VariablePointers,
    v11.variable_pointers_storage_buffer => VariablePointersStorageBuffer,
    v12.buffer_device_address => PhysicalStorageBufferAddresses,
    v12.scalar_block_layout,
    v12.shader_buffer_int64_atomics => Int64Atomics,
    v12.shader_float16 => Float16,
    v12.shader_int8 => Int8,
    v12.shader_shared_int64_atomics,
    v12.shader_subgroup_extended_types,
    v12.storage_buffer8_bit_access => StorageBuffer8BitAccess,
    v12.storage_push_constant8 => StoragePushConstant8,
    v12.subgroup_broadcast_dynamic_id,
    v12.timeline_semaphore,
    v12.uniform_and_storage_buffer8_bit_access => UniformAndStorageBuffer8BitAccess,
    v12.vulkan_memory_model => VulkanMemoryModel,
    v12.vulkan_memory_model_device_scope => VulkanMemoryModelDeviceScope,
    v13.compute_full_subgroups,
    v13.maintenance4,
    v13.shader_integer_dot_product
        => DotProduct | DotProductInputAll | DotProductInput4x8Bit | DotProductInput4x8BitPacked,
    v13.shader_zero_initialize_workgroup_memory,
    v13.subgroup_size_control,
    placed.memory_map_placed,
    float_atomics.shader_buffer_float32_atomic_add => AtomicFloat32AddEXT,
    float_atomics.shader_buffer_float32_atomics,
    float_atomics.shader_buffer_float64_atomic_add => AtomicFloat64AddEXT,
    float_atomics.shader_buffer_float64_atomics,
    float_atomics.shader_shared_float32_atomic_add,
    float_atomics.shader_shared_float32_atomics,
}

impl Features {
    /// Those of a device that are wanted.
    ///
    /// # Safety
    /// The device is the instance's, and has this version and these extensions.
    pub unsafe fn of(
        instance: &Instance,
        device: vk::PhysicalDevice,
        version: u32,
        extensions: &[&CStr],
    ) -> Self {
        let mut all = Self::default();
        let mut chain = all.chain(version, extensions);
        // SAFETY: the chain has only what the device knows.
        unsafe { instance.get_physical_device_features2(device, &mut chain) };
        all.v10 = chain.features;
        all.wanted()
    }

    /// Links the structs that a device with this version and these extensions knows.
    pub fn chain(&mut self, version: u32, extensions: &[&CStr]) -> vk::PhysicalDeviceFeatures2<'_> {
        let chain = vk::PhysicalDeviceFeatures2::default().features(self.v10);
        let mut chain = chain.push_next(&mut self.v11).push_next(&mut self.v12);
        if version >= vk::API_VERSION_1_3 {
            chain = chain.push_next(&mut self.v13);
        }
        if extensions.contains(&ext::map_memory_placed::NAME) {
            chain = chain.push_next(&mut self.placed);
        }
        if extensions.contains(&ext::shader_atomic_float::NAME) {
            chain = chain.push_next(&mut self.float_atomics);
        }
        chain
    }

    pub fn has_capability(&self, lanes: vk::SubgroupFeatureFlags, capability: Capability) -> bool {
        use vk::SubgroupFeatureFlags as Lanes;
        match capability {
            Capability::Matrix | Capability::Shader => true,
            Capability::GroupNonUniform => lanes.contains(Lanes::BASIC),
            Capability::GroupNonUniformArithmetic => lanes.contains(Lanes::ARITHMETIC),
            Capability::GroupNonUniformBallot => lanes.contains(Lanes::BALLOT),
            Capability::GroupNonUniformClustered => lanes.contains(Lanes::CLUSTERED),
            Capability::GroupNonUniformQuad => lanes.contains(Lanes::QUAD),
            Capability::GroupNonUniformShuffle => lanes.contains(Lanes::SHUFFLE),
            Capability::GroupNonUniformShuffleRelative => lanes.contains(Lanes::SHUFFLE_RELATIVE),
            Capability::GroupNonUniformVote => lanes.contains(Lanes::VOTE),
            _ => self.allows(capability),
        }
    }
}

pub fn has_spirv_extension(version: u32, name: &str) -> bool {
    SPIRV_EXTENSIONS.contains(&name)
        || name == "SPV_KHR_non_semantic_info" && version >= vk::API_VERSION_1_3
}
