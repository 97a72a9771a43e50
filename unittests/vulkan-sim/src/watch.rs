//! Notes what would harm a GPU but not a software device, and passes that off as a vendor's.
//!
//! # Threading
//! The one lock is a leaf.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::mem::transmute;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use ash::vk::{self, Handle};
use parking_lot::Mutex;

static DISPATCH: AtomicUsize = AtomicUsize::new(0);
static BEGIN: AtomicUsize = AtomicUsize::new(0);
static EXECUTE: AtomicUsize = AtomicUsize::new(0);
static SUBMIT: AtomicUsize = AtomicUsize::new(0);
static CREATE_PIPELINES: AtomicUsize = AtomicUsize::new(0);
static GET_PROPERTIES: AtomicUsize = AtomicUsize::new(0);
static GET_MORE_PROPERTIES: AtomicUsize = AtomicUsize::new(0);

/// The launches in each command buffer since it was begun.
static LAUNCHES: Mutex<BTreeMap<u64, usize>> = Mutex::new(BTreeMap::new());
static RECORDED_LAUNCHES: AtomicUsize = AtomicUsize::new(0);
static MOST_LAUNCHES: AtomicUsize = AtomicUsize::new(0);
static FIXED_LANES: AtomicU32 = AtomicU32::new(0);
static LANES_VARY: AtomicBool = AtomicBool::new(false);
static VENDOR: AtomicU32 = AtomicU32::new(0);

/// What to hand out for a function that has been looked up.
pub fn intercept(name: &CStr, real: vk::PFN_vkVoidFunction) -> vk::PFN_vkVoidFunction {
    let (slot, stand_in) = match name.to_bytes() {
        b"vkCmdDispatch" => (&DISPATCH, dispatch as *const ()),
        b"vkBeginCommandBuffer" => (&BEGIN, begin as _),
        b"vkCmdExecuteCommands" => (&EXECUTE, execute as _),
        b"vkQueueSubmit" => (&SUBMIT, submit as _),
        b"vkCreateComputePipelines" => (&CREATE_PIPELINES, create_pipelines as _),
        b"vkGetPhysicalDeviceProperties" => (&GET_PROPERTIES, get_properties as _),
        b"vkGetPhysicalDeviceProperties2" => (&GET_MORE_PROPERTIES, get_more_properties as _),
        _ => return real,
    };
    slot.store(real? as usize, SeqCst);
    // SAFETY: it is a function.
    unsafe { crate::split::erased(stand_in) }
}

unsafe extern "system" fn dispatch(commands: vk::CommandBuffer, x: u32, y: u32, z: u32) {
    *LAUNCHES.lock().entry(commands.as_raw()).or_default() += 1;
    RECORDED_LAUNCHES.fetch_add(1, SeqCst);
    // SAFETY: this was handed out for that function, and the caller follows Vulkan's rules.
    unsafe { transmute::<usize, vk::PFN_vkCmdDispatch>(DISPATCH.load(SeqCst))(commands, x, y, z) }
}

unsafe extern "system" fn begin(
    commands: vk::CommandBuffer,
    info: &vk::CommandBufferBeginInfo<'_>,
) -> vk::Result {
    LAUNCHES.lock().remove(&commands.as_raw());
    // SAFETY: as in `dispatch`.
    unsafe { transmute::<usize, vk::PFN_vkBeginCommandBuffer>(BEGIN.load(SeqCst))(commands, info) }
}

unsafe extern "system" fn execute(outer: vk::CommandBuffer, count: u32, inner: &vk::CommandBuffer) {
    assert_eq!(count, 1, "the plugin executes one at a time");
    let added = LAUNCHES.lock().get(&inner.as_raw()).copied().unwrap_or(0);
    *LAUNCHES.lock().entry(outer.as_raw()).or_default() += added;
    // SAFETY: as in `dispatch`.
    unsafe {
        transmute::<usize, vk::PFN_vkCmdExecuteCommands>(EXECUTE.load(SeqCst))(outer, 1, inner)
    }
}

unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    info: &vk::SubmitInfo<'_>,
    fence: vk::Fence,
) -> vk::Result {
    assert_eq!((count, info.command_buffer_count), (1, 1), "the plugin submits one at a time");
    // SAFETY: as in `dispatch`.
    unsafe {
        let launches = LAUNCHES.lock().remove(&(*info.p_command_buffers).as_raw());
        MOST_LAUNCHES.fetch_max(launches.unwrap_or(0), SeqCst);
        transmute::<usize, vk::PFN_vkQueueSubmit>(SUBMIT.load(SeqCst))(queue, count, info, fence)
    }
}

unsafe extern "system" fn create_pipelines(
    device: vk::Device,
    cache: vk::PipelineCache,
    count: u32,
    info: &vk::ComputePipelineCreateInfo<'_>,
    callbacks: *const vk::AllocationCallbacks<'_>,
    pipelines: *mut vk::Pipeline,
) -> vk::Result {
    type Lanes<'a> = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo<'a>;
    // SAFETY: as in `dispatch`, and the plugin chains nothing else to a stage.
    unsafe {
        let lanes = info.stage.p_next.cast::<Lanes<'_>>().as_ref();
        FIXED_LANES.store(lanes.map_or(0, |lanes| lanes.required_subgroup_size), SeqCst);
        let real =
            transmute::<usize, vk::PFN_vkCreateComputePipelines>(CREATE_PIPELINES.load(SeqCst));
        real(device, cache, count, info, callbacks, pipelines)
    }
}

unsafe extern "system" fn get_properties(
    device: vk::PhysicalDevice,
    properties: *mut vk::PhysicalDeviceProperties,
) {
    let (real, vendor) = (GET_PROPERTIES.load(SeqCst), VENDOR.load(SeqCst));
    // SAFETY: as in `dispatch`.
    unsafe {
        transmute::<usize, vk::PFN_vkGetPhysicalDeviceProperties>(real)(device, properties);
        if vendor != 0 {
            (*properties).vendor_id = vendor;
        }
    }
}

unsafe extern "system" fn get_more_properties(
    device: vk::PhysicalDevice,
    chain: *mut vk::PhysicalDeviceProperties2<'_>,
) {
    const V13: vk::StructureType = vk::StructureType::PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES;
    let real = GET_MORE_PROPERTIES.load(SeqCst);
    // SAFETY: as in `dispatch`, and a link's tag tells its type.
    unsafe {
        transmute::<usize, vk::PFN_vkGetPhysicalDeviceProperties2>(real)(device, chain);
        let mut link = chain.cast::<vk::BaseOutStructure<'_>>();
        while !link.is_null() {
            if (*link).s_type == V13 && LANES_VARY.load(SeqCst) {
                (*link.cast::<vk::PhysicalDeviceVulkan13Properties<'_>>()).min_subgroup_size /= 2;
            }
            link = (*link).p_next;
        }
    }
}

/// The most launches in one submission since this was last asked. Linux times each submission.
#[unsafe(no_mangle)]
extern "C" fn offload_vulkan_sim_most_launches() -> usize {
    MOST_LAUNCHES.swap(0, SeqCst)
}

/// The launches that have been written into command buffers since this was last asked.
#[unsafe(no_mangle)]
extern "C" fn offload_vulkan_sim_recorded_launches() -> usize {
    RECORDED_LAUNCHES.swap(0, SeqCst)
}

/// The lanes that the last pipeline demanded, or 0.
#[unsafe(no_mangle)]
extern "C" fn offload_vulkan_sim_fixed_lanes() -> u32 {
    FIXED_LANES.load(SeqCst)
}

/// From now on every device says that it may run fewer lanes than it reports, as Intel's do.
#[unsafe(no_mangle)]
extern "C" fn offload_vulkan_sim_vary_lanes() {
    LANES_VARY.store(true, SeqCst);
}

/// Gives every device this vendor from now on.
#[unsafe(no_mangle)]
extern "C" fn offload_vulkan_sim_set_vendor(vendor: u32) {
    VENDOR.store(vendor, SeqCst);
}
