//! Physical devices: what they are, and which of them are listed.

use std::ffi::CStr;
use std::sync::Arc;

use ash::{amd, ext, nv, vk};
use offload_plugin_sdk::{
    Adapter, Device, DeviceFpCapabilityFlag as Fp, DeviceInfo, DeviceTraits, DeviceType, Result,
    VectorWidths, ensure, signals,
};

use crate::device::VulkanDevice;
use crate::driver::{During, Instance, OLDEST_VERSION};
use crate::features::{Features, WANTED_EXTENSIONS};
use crate::float_controls::FloatControls;
use crate::visibility::{self, Identity};
use crate::{TARGET, block, transfer};

/// Stands for what Vulkan does not tell.
const UNKNOWN: u32 = 1;

pub struct VulkanAdapter {
    physical: Arc<Physical>,
    ordinal: usize,
}

pub struct Physical {
    pub instance: Arc<Instance>,
    pub raw: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    /// Those that it has and that are wanted.
    pub features: Features,
    pub extensions: Vec<&'static CStr>,
    /// The index of the one queue family that is used, and its properties.
    pub family: (u32, vk::QueueFamilyProperties),
    pub import_alignment: usize,
    pub placement_alignment: usize,
    pub float_controls: FloatControls,
    pub info: DeviceInfo,
    pub lane_operations: vk::SubgroupFeatureFlags,
    /// Its compiler chooses a number of lanes for each pipeline, unless it is told one.
    pub lanes_vary: bool,
    pub can_fix_lanes: bool,
    /// In a group of a pipeline whose number of lanes is fixed.
    pub max_warps: u32,
}

impl VulkanAdapter {
    /// `objection` completes "the device ..." for one that is to be left out.
    pub fn list(
        objection: impl Fn(&Physical) -> Option<&'static str>,
    ) -> Result<Vec<Box<dyn Adapter>>> {
        // Drivers start threads here.
        let all = signals::blocked(Physical::describe_all)?;
        let identities: Vec<_> = all.iter().map(|(_, identity, _)| *identity).collect();
        let (mut usable, mut reasons) = (Vec::new(), String::new());
        for (name, identity, described) in all {
            let accept = |physical| {
                let hidden = visibility::objection(&identity, &identities);
                hidden.or_else(|| objection(&physical).map(Into::into)).map_or(Ok(physical), Err)
            };
            match described.and_then(accept) {
                Ok(physical) => usable.push(physical),
                Err(reason) => reasons += &format!("; {name} {reason}"),
            }
        }
        ensure!(!usable.is_empty(), UNSUPPORTED, "there is no Vulkan device to use{reasons}");
        usable.sort_by_key(Physical::is_software);
        let adapter =
            |(ordinal, physical)| Box::new(Self { physical: Arc::new(physical), ordinal }) as _;
        Ok(usable.into_iter().enumerate().map(adapter).collect())
    }
}

impl Adapter for VulkanAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.physical.info
    }

    fn check_image(&self, image: &[u8]) -> Result<u32> {
        self.physical.read_image(image).map(|_| 0)
    }

    fn open(&self) -> Result<Box<dyn Device>> {
        // Both the plugin and the driver start threads here.
        Ok(Box::new(signals::blocked(|| VulkanDevice::open(self.physical.clone(), self.ordinal))?))
    }
}

/// A device's name and identity, and its description or the words that complete "the device ...".
type Found = (String, Identity, Result<Physical, String>);

impl Physical {
    fn describe_all() -> Result<Vec<Found>> {
        let instance = Arc::new(Instance::new()?);
        let describe = |raw| {
            // SAFETY: the device is the instance's.
            let properties = unsafe { instance.get_physical_device_properties(raw) };
            let mut identity = Identity::of(&properties);
            // SAFETY: the same.
            let described = unsafe { Self::describe(&instance, raw, properties, &mut identity) };
            (text(properties.device_name_as_c_str()), identity, described)
        };
        // SAFETY: the instance is live.
        let all = unsafe { instance.enumerate_physical_devices() };
        Ok(all.during("vkEnumeratePhysicalDevices")?.into_iter().map(describe).collect())
    }

    /// # Safety
    /// The device is the instance's, and has these properties.
    unsafe fn describe(
        instance: &Arc<Instance>,
        raw: vk::PhysicalDevice,
        properties: vk::PhysicalDeviceProperties,
        identity: &mut Identity,
    ) -> Result<Self, String> {
        let version = properties.api_version;
        if version < OLDEST_VERSION {
            return Err("lacks Vulkan 1.2".into());
        }
        // SAFETY: the caller's promise.
        let (offered, families, memory) = unsafe {
            (
                instance.enumerate_device_extension_properties(raw),
                instance.get_physical_device_queue_family_properties(raw),
                instance.get_physical_device_memory_properties(raw),
            )
        };
        let offered = offered.during("vkEnumerateDeviceExtensionProperties");
        let offered = offered.map_err(|cause| format!("cannot be described: {cause}"))?;
        let has = |name| offered.iter().any(|offer| offer.extension_name_as_c_str() == Ok(name));
        let extensions: Vec<_> =
            WANTED_EXTENSIONS.iter().copied().filter(|name| has(name)).collect();
        // SAFETY: the version and the extensions are the device's own.
        let features = unsafe { Features::of(instance, raw, version, &extensions) };
        if features.v12.buffer_device_address != vk::TRUE {
            return Err("lacks buffer device addresses".into());
        }
        // The queues of a family without graphics are the ones that run side by side.
        let computes = |(_, f): &(u32, vk::QueueFamilyProperties)| {
            f.queue_flags.contains(vk::QueueFlags::COMPUTE)
        };
        let family = (0..).zip(families).filter(computes).max_by_key(|(_, family)| {
            (!family.queue_flags.contains(vk::QueueFlags::GRAPHICS), family.queue_count)
        });

        let mut more = MoreProperties::default();
        let chain = vk::PhysicalDeviceProperties2::default();
        let mut chain = chain.push_next(&mut more.v11).push_next(&mut more.v12);
        if version >= vk::API_VERSION_1_3 {
            chain = chain.push_next(&mut more.v13);
        }
        if has(ext::external_memory_host::NAME) {
            chain = chain.push_next(&mut more.import);
        }
        if has(ext::map_memory_placed::NAME) {
            chain = chain.push_next(&mut more.placement);
        }
        if has(ext::pci_bus_info::NAME) {
            chain = chain.push_next(&mut more.pci);
        }
        if has(nv::shader_sm_builtins::NAME) {
            chain = chain.push_next(&mut more.nvidia);
        }
        if has(amd::shader_core_properties2::NAME) {
            chain = chain.push_next(&mut more.amd);
        }
        // SAFETY: the chain has only what the device knows.
        unsafe { instance.get_physical_device_properties2(raw, &mut chain) };
        let pci = &more.pci;
        identity.uuid = Some(more.v11.device_uuid);
        identity.bus = has(ext::pci_bus_info::NAME).then_some([
            pci.pci_domain,
            pci.pci_bus,
            pci.pci_device,
            pci.pci_function,
        ]);
        let computes_in_lanes =
            more.v11.subgroup_supported_stages.contains(vk::ShaderStageFlags::COMPUTE);
        Ok(Self {
            instance: instance.clone(),
            raw,
            info: device_info(&properties, &more, &features, &memory),
            properties,
            memory,
            features,
            extensions,
            family: family.ok_or("has no compute queue")?,
            import_alignment: more.import.min_imported_host_pointer_alignment as usize,
            placement_alignment: more.placement.min_placed_memory_map_alignment as usize,
            float_controls: FloatControls::of(&more.v12),
            can_fix_lanes: features.v13.subgroup_size_control == vk::TRUE
                && more.v13.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE),
            max_warps: more.v13.max_compute_workgroup_subgroups,
            lanes_vary: more.v13.min_subgroup_size != more.v13.max_subgroup_size,
            lane_operations: match computes_in_lanes {
                true => more.v11.subgroup_supported_operations,
                false => vk::SubgroupFeatureFlags::empty(),
            },
        })
    }

    pub fn is_software(&self) -> bool {
        self.info.device_type == DeviceType::CPU
    }
}

#[derive(Default)]
struct MoreProperties {
    v11: vk::PhysicalDeviceVulkan11Properties<'static>,
    v12: vk::PhysicalDeviceVulkan12Properties<'static>,
    v13: vk::PhysicalDeviceVulkan13Properties<'static>,
    import: vk::PhysicalDeviceExternalMemoryHostPropertiesEXT<'static>,
    placement: vk::PhysicalDeviceMapMemoryPlacedPropertiesEXT<'static>,
    pci: vk::PhysicalDevicePCIBusInfoPropertiesEXT<'static>,
    nvidia: vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV<'static>,
    amd: vk::PhysicalDeviceShaderCoreProperties2AMD<'static>,
}

fn device_info(
    properties: &vk::PhysicalDeviceProperties,
    more: &MoreProperties,
    features: &Features,
    memory: &vk::PhysicalDeviceMemoryProperties,
) -> DeviceInfo {
    let (name, limits) = (text(properties.device_name_as_c_str()), &properties.limits);
    let is_software = properties.device_type == vk::PhysicalDeviceType::CPU;
    let heaps = memory.memory_heaps_as_slice().iter();
    let local = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    let global_memory = local.map(|heap| heap.size).max().unwrap_or(0);
    let largest = [global_memory, more.v11.max_memory_allocation_size, more.v13.max_buffer_size];
    let largest = largest.into_iter().filter(|&size| size > 0).min().unwrap_or(0);
    let cores = || std::thread::available_parallelism().map_or(UNKNOWN, |cores| cores.get() as u32);
    let fp = |feature| if feature == vk::TRUE { Fp::ROUND_TO_NEAREST.0 | Fp::INF_NAN.0 } else { 0 };
    let max_group_size = limits.max_compute_work_group_invocations;
    DeviceInfo {
        device_type: if is_software { DeviceType::CPU } else { DeviceType::GPU },
        product_name: name.clone(),
        name,
        // Two drivers may serve one GPU.
        uid: format!(
            "Vulkan-{}-{}",
            more.v12.driver_id.as_raw(),
            hex::encode(more.v11.device_uuid)
        ),
        vendor: vendor_name(properties.vendor_id),
        vendor_id: properties.vendor_id,
        driver_version: [more.v12.driver_name_as_c_str(), more.v12.driver_info_as_c_str()]
            .map(text)
            .join(" "),
        target: TARGET.into(),
        max_group_size,
        max_group_size_per_dimension: limits
            .max_compute_work_group_size
            .map(|size| size.min(max_group_size)),
        max_groups_per_dimension: limits.max_compute_work_group_count,
        compute_units: match is_software {
            true => cores(),
            false => {
                more.nvidia.shader_sm_count.max(more.amd.active_compute_unit_count).max(UNKNOWN)
            }
        },
        lanes: more.v11.subgroup_size,
        max_allocation: block::largest_request(largest),
        global_memory,
        shared_memory: limits.max_compute_shared_memory_size.into(),
        is_integrated: is_software
            || properties.device_type == vk::PhysicalDeviceType::INTEGRATED_GPU,
        single_fp: fp(vk::TRUE),
        double_fp: fp(features.v10.shader_float64),
        half_fp: fp(features.v12.shader_float16),
        vector_widths: VectorWidths {
            char: 1,
            short: 1,
            int: 1,
            long: features.v10.shader_int64,
            float: 1,
            double: features.v10.shader_float64,
            half: features.v12.shader_float16,
        },
        traits: DeviceTraits {
            // Vulkan lets a driver do so.
            releases_wait_for_device: true,
            copies_rectangles: true,
            max_inline_upload: transfer::MAX_INLINE_UPLOAD,
            max_fill_pattern: transfer::MAX_PATTERN,
            ..DeviceTraits::default()
        },
        ..DeviceInfo::default()
    }
}

fn vendor_name(id: u32) -> String {
    match id {
        0x1002 => "AMD",
        0x1010 => "Imagination",
        0x106b => "Apple",
        0x10de => "NVIDIA",
        0x13b5 => "Arm",
        0x14e4 => "Broadcom",
        0x5143 => "Qualcomm",
        0x8086 => "Intel",
        0x10005 => "Mesa",
        _ => return format!("vendor {id:#x}"),
    }
    .into()
}

fn text<E>(text: Result<&CStr, E>) -> String {
    text.unwrap_or_default().to_string_lossy().into()
}
