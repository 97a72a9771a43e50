//! Turns launches, copies and fills into Vulkan's commands.

use std::any::Any;
use std::sync::Arc;

use ash::vk;
use offload_plugin_sdk::lists::Work;
use offload_plugin_sdk::{Fill, Kernel, Launch, Result, Transfer};
use parking_lot::Mutex;

use crate::commands::Target;
use crate::device::Gpu;
use crate::memory::Allocation;
use crate::module::VulkanKernel;
use crate::rows::RowKernel;
use crate::{pace, transfer};

pub struct Encoder {
    /// Room to put a launch's arguments together.
    arguments: Mutex<Vec<u8>>,
    rows: Arc<RowKernel>,
    gpu: Arc<Gpu>,
}

impl Encoder {
    pub fn new(gpu: &Arc<Gpu>, rows: &Arc<RowKernel>) -> Self {
        Self { arguments: Mutex::default(), rows: rows.clone(), gpu: gpu.clone() }
    }

    /// # Safety
    /// As for [`offload_plugin_sdk::Stream`]'s method of the same name as the work.
    pub unsafe fn work(&self, to: &mut impl Target, work: &Work<'_>) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe {
            match work {
                Work::Launch(kernel, launch) => self.launch(to, *kernel, launch),
                Work::Copy(copy) => self.copy(to, copy),
                Work::Fill(fill) => self.fill(to, fill),
            }
        }
    }

    /// # Safety
    /// As for [`offload_plugin_sdk::Stream::launch`].
    pub unsafe fn launch(
        &self,
        to: &mut impl Target,
        kernel: &dyn Kernel,
        launch: &Launch<'_>,
    ) -> Result<()> {
        let kernel: &VulkanKernel =
            (kernel as &dyn Any).downcast_ref().expect("the kernel is this device's");
        let pipeline = kernel.pipeline(launch.group_size, launch.dynamic_shared)?;
        let mut push = self.arguments.lock();
        let staged = self.marshal(kernel, launch, &mut push)?;
        let print_ring = kernel.described().push.print_ring;
        if let Some(offset) = print_ring {
            self.gpu.printer.keep_up();
            push[offset..offset + 8].copy_from_slice(&(to.print_ring()? as u64).to_ne_bytes());
        }
        to.add(kernel.sort_of(launch), print_ring.is_some(), |commands| {
            let (context, [x, y, z]) = (&self.gpu.context, launch.groups);
            // SAFETY: the buffer is recording, and the caller's promise covers the launch.
            unsafe {
                if std::mem::replace(&mut commands.bound, pipeline) != pipeline {
                    context.cmd_bind_pipeline(
                        commands.raw,
                        vk::PipelineBindPoint::COMPUTE,
                        pipeline,
                    );
                }
                if !push.is_empty() {
                    let stage = vk::ShaderStageFlags::COMPUTE;
                    context.cmd_push_constants(commands.raw, context.layout, stage, 0, &push);
                }
                context.cmd_dispatch(commands.raw, x, y, z);
            }
            commands.kept.extend(staged.map(|it| Arc::new(it) as _));
        })
    }

    /// # Safety
    /// As for [`offload_plugin_sdk::Stream::copy`].
    pub unsafe fn copy(&self, to: &mut impl Target, copy: &Transfer) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        if unsafe { self.rows.try_run(self, to, copy.into()) }? {
            return Ok(());
        }
        pace::pieces(copy.extent).try_for_each(|(row, column, extent)| {
            // SAFETY: the same.
            unsafe { transfer::copy(&self.gpu, to, &copy.window(row, column, extent)) }
        })
    }

    /// # Safety
    /// As for [`offload_plugin_sdk::Stream::fill`].
    pub unsafe fn fill(&self, to: &mut impl Target, fill: &Fill<'_>) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        if unsafe { self.rows.try_run(self, to, fill.into()) }? {
            return Ok(());
        }
        pace::pieces(fill.extent).try_for_each(|(row, column, extent)| {
            let piece = Fill { destination: fill.destination.at(row, column), extent, ..*fill };
            // SAFETY: the same.
            unsafe { transfer::fill(&self.gpu, to, &piece) }
        })
    }

    /// Leaves the launch's push constants in `bytes`. Returns the arguments that lie elsewhere.
    fn marshal(
        &self,
        kernel: &VulkanKernel,
        launch: &Launch<'_>,
        bytes: &mut Vec<u8>,
    ) -> Result<Option<Allocation>> {
        let (memory, described) = (&self.gpu.memory, kernel.described());
        bytes.clear();
        // A kernel without push constants takes arguments of any size, and reads none.
        if described.push.size == 0 {
            return Ok(None);
        }
        bytes.extend(launch.arguments);
        if !described.pointers.is_empty() && memory.has_aliases() {
            for &offset in &described.pointers {
                if let Some(pointer) =
                    bytes.get_mut(offset..).and_then(|rest| rest.first_chunk_mut())
                {
                    *pointer = memory.device_address(usize::from_ne_bytes(*pointer)).to_ne_bytes();
                }
            }
        }
        let push = described.push;
        let staged = (push.arguments.is_some() && !bytes.is_empty())
            .then(|| memory.stage(bytes))
            .transpose()?;
        bytes.resize(push.size, 0);
        let sink = launch.assert_sink;
        for (offset, value) in [
            (
                push.arguments,
                staged.as_ref().map(|staged| memory.device_address(staged.address) as u64),
            ),
            (push.globals, Some(kernel.data_address() as u64)),
            (push.assert_log, sink.map(|sink| memory.device_address(sink.log) as u64)),
            (push.assert_ticket, sink.map(|sink| sink.ticket)),
        ] {
            if let Some(offset) = offset {
                bytes[offset..offset + 8].copy_from_slice(&value.unwrap_or(0).to_ne_bytes());
            }
        }
        Ok(staged)
    }
}
