//! Loaded programs, their kernels, and a pipeline for each shape in which one is launched.
//!
//! # Threading
//! A pipeline is compiled with no lock held. If two threads race, the loser's is destroyed.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;
use offload_plugin_sdk::image::CONST_PREFIX;
use offload_plugin_sdk::{
    Address, Errc, Global, Kernel, KernelInfo, Launch, Module, Result, ensure, error,
};
use offload_vulkan_image::{
    self as image, Axis, CONSTRUCTOR, DESTRUCTOR, DYNAMIC_SHARED_ID, DYNAMIC_SHARED_UNIT, Image,
    MASKED_LOADS_ID,
};
use parking_lot::RwLock;

use crate::device::Gpu;
use crate::driver::During;
use crate::memory::Allocation;
use crate::pace::Sort;

/// Vulkan tells nothing of occupancy. This fills the GPUs of all vendors.
const GOOD_GROUP_SIZE: u32 = 256;

/// A group size, and the value of the constant for dynamic shared memory.
type Shape = ([u32; 3], u32);

pub struct VulkanModule(Arc<Program>);

struct Program {
    /// Never used again, as its handles may be.
    number: u64,
    image: Image,
    shader: vk::ShaderModule,
    /// For each kernel. They are the module's, since it alone outlives the launches.
    pipelines: Vec<RwLock<HashMap<Shape, vk::Pipeline>>>,
    data: Option<Allocation>,
    gpu: Arc<Gpu>,
}

pub struct VulkanKernel {
    index: usize,
    info: KernelInfo,
    program: Arc<Program>,
}

impl VulkanModule {
    /// `data` holds the image's globals, with their initial values.
    pub fn new(gpu: &Arc<Gpu>, image: Image, data: Option<Allocation>) -> Result<Self> {
        let mut code = image.code()?;
        if image.is_from_c {
            gpu.context.physical.float_controls.add_to(&mut code);
        }
        let info = vk::ShaderModuleCreateInfo::default().code(&code);
        // SAFETY: the module has been checked as far as the plugin can; the rest is its compiler's word.
        let shader = unsafe { gpu.context.create_shader_module(&info, None) }
            .during("vkCreateShaderModule")?;
        gpu.program_data.lock().extend(data.as_ref().map(|data| (data.address, data.range().end)));
        static LOADED: AtomicU64 = AtomicU64::new(0);
        let number = LOADED.fetch_add(1, Ordering::Relaxed);
        let pipelines = image.kernels.iter().map(|_| RwLock::default()).collect();
        Ok(Self(Arc::new(Program { number, image, shader, pipelines, data, gpu: gpu.clone() })))
    }

    fn find(&self, is_wanted: impl Fn(&image::Kernel) -> bool) -> Option<Box<dyn Kernel>> {
        let index = self.0.image.kernels.iter().position(is_wanted)?;
        let (described, device) = (&self.0.image.kernels[index], &self.0.gpu.context.physical.info);
        let unused = (device.shared_memory - described.static_shared) as u32;
        let limit = self.0.gpu.context.physical.max_group_size(&self.0.image);
        let fixed = |axis| if let Axis::Fixed(size) = axis { Some(size) } else { None };
        let info = KernelInfo {
            parameters: described.parameters.clone(),
            static_shared: described.static_shared as u32,
            max_dynamic_shared: unused - unused % DYNAMIC_SHARED_UNIT,
            max_group_size: described
                .group_size
                .into_iter()
                .map(fixed)
                .product::<Option<_>>()
                .or(described.max_group_size)
                .map_or(limit, |size| size.min(limit)),
            logs_asserts: described.push.assert_log.is_some(),
            ..KernelInfo::default()
        };
        Some(Box::new(VulkanKernel { index, info, program: self.0.clone() }))
    }
}

impl Module for VulkanModule {
    fn kernel(&self, name: &CStr) -> Result<Option<Box<dyn Kernel>>> {
        Ok(self.find(|kernel| !kernel.is_reserved() && kernel.name.as_bytes() == name.to_bytes()))
    }

    fn global(&self, name: &CStr) -> Result<Option<Global>> {
        let mut globals = self.0.image.data.globals.iter();
        let global = globals.find(|global| global.name.as_bytes() == name.to_bytes());
        Ok(global.zip(self.0.data.as_ref()).map(|(global, data)| Global {
            address: data.address + global.offset as usize,
            size: global.size as usize,
        }))
    }

    fn kernel_names(&self) -> Result<Vec<CString>> {
        let kernels = self.0.image.kernels.iter().filter(|kernel| !kernel.is_reserved());
        Ok(kernels.map(|kernel| c_string(&kernel.name)).collect())
    }

    fn global_names(&self) -> Result<Vec<CString>> {
        let globals = self.0.image.data.globals.iter();
        Ok(globals
            .filter(|global| !global.name.starts_with(CONST_PREFIX))
            .map(|global| c_string(&global.name))
            .collect())
    }

    fn constructor(&self) -> Result<Option<Box<dyn Kernel>>> {
        Ok(self.find(|kernel| kernel.name == CONSTRUCTOR))
    }

    fn destructor(&self) -> Result<Option<Box<dyn Kernel>>> {
        Ok(self.find(|kernel| kernel.name == DESTRUCTOR))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.gpu.context.outwait_if_lost();
        for pipeline in self.pipelines.drain(..).flat_map(|all| all.into_inner().into_values()) {
            // SAFETY: a module outlives its launches.
            unsafe { self.gpu.context.destroy_pipeline(pipeline, None) };
        }
        // SAFETY: no pipeline is being made of it.
        unsafe { self.gpu.context.destroy_shader_module(self.shader, None) };
        if let Some(data) = self.data.take() {
            self.gpu.program_data.lock().remove(&data.address);
            drop(data);
            self.gpu.memory.trim();
        }
    }
}

impl VulkanKernel {
    pub fn described(&self) -> &image::Kernel {
        &self.program.image.kernels[self.index]
    }

    pub fn sort_of(&self, launch: &Launch<'_>) -> Sort {
        let kernel = (self.program.number, self.index);
        Sort::of_launch(kernel, launch, &self.described().pointers)
    }

    pub fn data_address(&self) -> Address {
        self.program.data.as_ref().map_or(0, |data| data.address)
    }

    pub fn pipeline(&self, group_size: [u32; 3], dynamic_shared: u32) -> Result<vk::Pipeline> {
        let pipelines = &self.program.pipelines[self.index];
        let dynamic_shared = self.described().shared_constant(dynamic_shared);
        if let Some(&pipeline) = pipelines.read().get(&(group_size, dynamic_shared)) {
            return Ok(pipeline);
        }
        let compiled = self.compile(group_size, dynamic_shared)?;
        let pipeline = *pipelines.write().entry((group_size, dynamic_shared)).or_insert(compiled);
        if pipeline != compiled {
            // SAFETY: nobody has seen it.
            unsafe { self.program.gpu.context.destroy_pipeline(compiled, None) };
        }
        Ok(pipeline)
    }

    /// The ids and values of the specialization constants for a launch.
    fn constants(&self, group_size: [u32; 3], dynamic_shared: u32) -> Result<Vec<(u32, u32)>> {
        let (described, device) = (self.described(), &self.program.gpu.context.physical.info);
        let name = &described.name;
        let mut constants =
            Vec::from_iter((dynamic_shared > 0).then_some((DYNAMIC_SHARED_ID, dynamic_shared)));
        for ((axis, size), letter) in
            described.group_size.into_iter().zip(group_size).zip(['x', 'y', 'z'])
        {
            match axis {
                Axis::Chosen(id) => constants.push((id, size)),
                Axis::Fixed(fixed) => ensure!(
                    size == fixed,
                    INVALID_ARGUMENT,
                    "kernel '{name}' was built for a group size of {fixed} along {letter}, not {size}"
                ),
            }
        }
        if self.program.image.is_from_c && self.program.gpu.context.physical.is_software() {
            constants.push((MASKED_LOADS_ID, 1));
        }
        // An array may be as long as the group, so the runtime's check does not settle this.
        let shared = self.program.image.shared_size(described, &constants)?;
        ensure!(
            shared <= device.shared_memory,
            OUT_OF_RESOURCES,
            "this launch of kernel '{name}' takes {shared} bytes of shared memory, and the device has {}",
            device.shared_memory
        );
        Ok(constants)
    }

    #[cold]
    fn compile(&self, group_size: [u32; 3], dynamic_shared: u32) -> Result<vk::Pipeline> {
        let (context, constants) =
            (&self.program.gpu.context, self.constants(group_size, dynamic_shared)?);
        let entry = |(index, &(constant_id, _)): (u32, _)| vk::SpecializationMapEntry {
            constant_id,
            offset: 4 * index,
            size: 4,
        };
        let entries: Vec<_> = (0..).zip(&constants).map(entry).collect();
        let values: Vec<_> = constants.iter().flat_map(|(_, value)| value.to_ne_bytes()).collect();
        let specialization = vk::SpecializationInfo::default().map_entries(&entries).data(&values);
        let name = c_string(&self.described().name);
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(self.program.shader)
            .name(&name)
            .specialization_info(&specialization);
        let mut lanes = context.physical.fixed_lanes(&self.program.image).map(|lanes| {
            vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
                .required_subgroup_size(lanes)
        });
        if let Some(lanes) = &mut lanes {
            stage = stage.push_next(lanes);
        }
        // Otherwise a driver may leave gaps in its warps.
        if context.physical.features.v13.compute_full_subgroups == vk::TRUE
            && self.program.image.uses_lanes()
            && group_size[0].is_multiple_of(context.physical.info.lanes)
        {
            stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
        }
        let info = [vk::ComputePipelineCreateInfo::default().stage(stage).layout(context.layout)];
        // SAFETY: the entry point exists, and its sizes and push constants are within the limits.
        let made =
            unsafe { context.create_compute_pipelines(vk::PipelineCache::null(), &info, None) };
        let made = made.map_err(|(_, result)| result).during("vkCreateComputePipelines");
        made.map(|pipelines| pipelines[0]).map_err(|error| match error.code() {
            Errc::BACKEND_FAILURE => {
                error!(COMPILE_FAILURE, "the driver cannot compile kernel {name:?}: {error}")
            }
            _ => error,
        })
    }
}

impl Kernel for VulkanKernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }

    fn best_group_size(&self, _dynamic_shared: u32) -> Result<u32> {
        Ok(match self.described().group_size[0] {
            Axis::Fixed(size) => size,
            Axis::Chosen(_) => GOOD_GROUP_SIZE.min(self.info.max_group_size),
        })
    }
}

fn c_string(name: &str) -> CString {
    CString::new(name).expect("an image's names hold no NUL")
}
