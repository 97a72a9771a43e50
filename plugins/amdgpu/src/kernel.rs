//! A loaded kernel: its limits, and its packet.

use std::any::Any;
use std::sync::Arc;

use offload_plugin_sdk::{Address, Kernel, KernelInfo, Launch, Result, ensure, error};

use crate::arguments::{ArgumentLayout, dimensions, missing_services};
use crate::hardware::Hardware;
use crate::hsa::Packet;
use crate::hsa::sys::*;
use crate::image::{KernelMetadata, Services};
use crate::queue::Writer;
use crate::stacks;

pub struct AmdKernel {
    hardware: &'static Hardware,
    descriptor: u64,
    metadata: KernelMetadata,
    layout: ArgumentLayout,
    info: KernelInfo,
    print_ring: Address,
    missing_services: Option<Arc<str>>,
}

impl AmdKernel {
    /// Refuses a kernel that no launch can run.
    pub fn new(
        hardware: &'static Hardware,
        descriptor: u64,
        metadata: &KernelMetadata,
        takes_services: bool,
        print_ring: Address,
    ) -> Result<Self> {
        let KernelMetadata { name, static_shared, .. } = metadata;
        let shared = hardware.unit.shared;
        ensure!(
            *static_shared <= shared,
            OUT_OF_RESOURCES,
            "kernel {name:?} needs {static_shared} bytes of shared memory, and the device has {shared}"
        );
        stacks::check_kernel(hardware, metadata)?;
        let layout = ArgumentLayout::new(metadata, takes_services);
        let info = KernelInfo {
            parameters: Some(metadata.parameters()),
            static_shared: *static_shared,
            max_dynamic_shared: shared - static_shared,
            max_group_size: metadata.max_group_size.min(hardware.info.max_group_size),
            logs_asserts: layout.uses_services(),
            registers: metadata.vector_registers.into(),
            private_memory: hardware.unit.dynamic_stack.per_item(metadata),
            lanes: metadata.lanes,
            ..KernelInfo::default()
        };
        let missing_services = missing_services(metadata, takes_services);
        let metadata = metadata.clone();
        Ok(Self { hardware, descriptor, metadata, layout, info, print_ring, missing_services })
    }

    #[inline]
    pub fn of(kernel: &dyn Kernel) -> &Self {
        (kernel as &dyn Any).downcast_ref().expect("the kernel is this device's")
    }

    /// Checks the limits that only AMD GPUs have.
    pub fn check(&self, launch: &Launch<'_>) -> Result<()> {
        let Launch { groups, group_size, .. } = *launch;
        ensure!(
            (0..3).all(|axis| groups[axis].checked_mul(group_size[axis]).is_some()),
            INVALID_SIZE,
            "{groups:?} groups of {group_size:?} are more than {} work-items along one axis",
            u32::MAX
        );
        let most = self.metadata.max_groups();
        ensure!(
            (0..3).all(|axis| groups[axis] <= most[axis]),
            INVALID_SIZE,
            "kernel {:?} was compiled for at most {most:?} groups, not {groups:?}",
            self.metadata.name
        );
        let required = self.metadata.required_group_size.unwrap_or(group_size);
        ensure!(
            required == group_size,
            INVALID_SIZE,
            "kernel {:?} was compiled for groups of {required:?}, not {group_size:?}",
            self.metadata.name
        );
        self.hardware.stack_room.check(self.hardware, &self.metadata, launch)
    }

    /// # Safety
    /// The launch fits the kernel, and both the module and whatever the arguments point to outlive
    /// the work.
    pub unsafe fn dispatch(&self, ring: &mut Writer<'_>, launch: &Launch<'_>) -> Result<()> {
        let kernel = &self.metadata;
        let services = match launch.assert_sink {
            Some(sink) => {
                let words: Services = [sink.log as u64, sink.ticket, self.print_ring as u64];
                ring.stage(words.map(u64::to_le_bytes).as_flattened())?
            }
            None => 0,
        };
        let queue = ring.queue_address();
        let block =
            ring.reserve(kernel.argument_bytes as usize, kernel.argument_alignment as usize)?;
        self.layout.write(block, launch, queue, services);

        let Launch { groups, group_size, dynamic_shared, .. } = *launch;
        let packet = hsa_kernel_dispatch_packet_t {
            setup: dimensions(launch) << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS,
            workgroup_size_x: group_size[0] as u16,
            workgroup_size_y: group_size[1] as u16,
            workgroup_size_z: group_size[2] as u16,
            grid_size_x: groups[0] * group_size[0],
            grid_size_y: groups[1] * group_size[1],
            grid_size_z: groups[2] * group_size[2],
            private_segment_size: self.hardware.unit.dynamic_stack.per_item(kernel),
            group_segment_size: kernel.static_shared + dynamic_shared,
            kernel_object: self.descriptor,
            kernarg_address: block.as_ptr() as Address,
            ..Default::default()
        };
        if let Some(note) = &self.missing_services {
            ring.ring.progress.note_next(note);
        }
        // SAFETY: the caller's promise, and the ring keeps the arguments.
        unsafe { ring.submit(Packet::Dispatch(packet)) }
    }
}

impl Kernel for AmdKernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }

    fn best_group_size(&self, dynamic_shared: u32) -> Result<u32> {
        let unit = &self.hardware.unit;
        unit.best_group_size(&self.metadata, self.info.max_group_size, dynamic_shared).ok_or_else(
            || {
                let name = &self.metadata.name;
                error!(
                    OUT_OF_RESOURCES,
                    "no group of kernel {name:?} fits with {dynamic_shared} bytes"
                )
            },
        )
    }

    fn max_cooperative_groups(&self, group_size: u32, dynamic_shared: u32) -> Result<u32> {
        if let Some(required) = self.metadata.required_group_size {
            ensure!(
                required.into_iter().fold(1, u32::saturating_mul) == group_size,
                INVALID_SIZE,
                "kernel {:?} was compiled for groups of {required:?}, not of {group_size} work-items",
                self.metadata.name
            );
        }
        let Hardware { unit, cooperative_units, .. } = self.hardware;
        let resident = unit.groups(*cooperative_units, &self.metadata, group_size, dynamic_shared);
        Ok(resident.min(self.metadata.max_groups().into_iter().fold(1, u32::saturating_mul)))
    }
}
