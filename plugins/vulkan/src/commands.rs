//! A command buffer that is being recorded, and where a stream's work can be written.

use std::sync::Arc;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use offload_plugin_sdk::{Address, Result};

use crate::context::Context;
use crate::driver::During;
use crate::pace::Sort;

/// A stream, or a part of a graph.
pub trait Target {
    /// Where the stream's launches print.
    fn print_ring(&mut self) -> Result<Address>;

    /// Has `write` add a command that runs after all earlier ones, and sees what those wrote.
    fn add(&mut self, sort: Sort, prints: bool, write: impl FnOnce(&mut Commands)) -> Result<()>;
}

pub struct Commands {
    pub raw: vk::CommandBuffer,
    pub bound: vk::Pipeline,
    /// What its commands use, which goes when they have finished.
    pub kept: Vec<Arc<dyn Send + Sync>>,
    /// One for each command.
    pub sorts: Vec<Sort>,
}

impl Commands {
    /// # Safety
    /// The buffer is the caller's alone, is not pending, and its pool lets this reset it.
    pub unsafe fn begin(
        context: &Context,
        raw: vk::CommandBuffer,
        info: &vk::CommandBufferBeginInfo<'_>,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { context.begin_command_buffer(raw, info) }.during("vkBeginCommandBuffer")?;
        Ok(Self { raw, bound: vk::Pipeline::null(), kept: Vec::new(), sorts: Vec::new() })
    }

    /// Precedes commands of these sorts, and orders them after the earlier ones.
    pub fn announce(&mut self, context: &Context, sorts: &[Sort]) {
        if !self.sorts.is_empty() {
            self.barrier(context, Stage::empty(), Access::empty());
        }
        self.sorts.extend(sorts);
    }

    /// Orders what follows on the queue, and the `also` stage, after what precedes.
    pub fn barrier(&self, context: &Context, also: Stage, also_access: Access) {
        let stages = Stage::COMPUTE_SHADER | Stage::TRANSFER;
        let writes = Access::SHADER_WRITE | Access::TRANSFER_WRITE;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(writes)
            .dst_access_mask(writes | Access::SHADER_READ | Access::TRANSFER_READ | also_access);
        let flags = vk::DependencyFlags::empty();
        // SAFETY: the buffer is recording.
        unsafe {
            context.cmd_pipeline_barrier(
                self.raw,
                stages,
                stages | also,
                flags,
                &[barrier],
                &[],
                &[],
            )
        };
    }

    pub fn end(&self, context: &Context) -> Result<()> {
        // SAFETY: the buffer is recording.
        unsafe { context.end_command_buffer(self.raw) }.during("vkEndCommandBuffer")
    }
}

/// A pool whose buffers are reset one by one.
pub fn create_pool(context: &Context) -> Result<vk::CommandPool> {
    let info = vk::CommandPoolCreateInfo::default()
        .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
        .queue_family_index(context.physical.family.0);
    // SAFETY: the family is the device's.
    unsafe { context.create_command_pool(&info, None) }.during("vkCreateCommandPool")
}

/// # Safety
/// No other thread uses the pool.
pub unsafe fn allocate(
    context: &Context,
    pool: vk::CommandPool,
    level: vk::CommandBufferLevel,
) -> Result<vk::CommandBuffer> {
    let info = vk::CommandBufferAllocateInfo::default()
        .command_pool(pool)
        .level(level)
        .command_buffer_count(1);
    // SAFETY: the caller's promise.
    Ok(unsafe { context.allocate_command_buffers(&info) }.during("vkAllocateCommandBuffers")?[0])
}
