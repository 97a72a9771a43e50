//! Loaded code objects and their kernels.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use offload_plugin_sdk::image::Contents;
use offload_plugin_sdk::{
    Address, Error, Global, Kernel, KernelInfo, Launch, Module, Result, ensure, error,
};

use crate::arguments::{ArgumentLayout, dimensions, missing_services};
use crate::hardware::Hardware;
use crate::hsa::sys::*;
use crate::hsa::{Executable, Packet};
use crate::image::{CodeObject, KernelKind, KernelMetadata, SERVICES_SYMBOL, Services};
use crate::queue::Writer;
use crate::stacks;

pub struct AmdModule {
    hardware: &'static Hardware,
    executable: Executable,
    kernels: HashMap<String, KernelMetadata>,
    global_sizes: HashMap<String, u64>,
    own_symbols: Contents,
    takes_services: bool,
    print_ring: Address,
}

impl AmdModule {
    /// `print_ring` is zero for code that does not or cannot print.
    pub fn load(
        hardware: &'static Hardware,
        code: CodeObject<'_>,
        print_ring: Address,
    ) -> Result<Self> {
        Ok(Self {
            hardware,
            executable: Executable::load(hardware.agent, code.labelled_for(hardware.processor))?,
            own_symbols: code.contents(),
            takes_services: code.defines(SERVICES_SYMBOL),
            kernels: code.kernels.into_iter().map(|kernel| (kernel.name.clone(), kernel)).collect(),
            global_sizes: code
                .globals
                .into_iter()
                .map(|global| (global.name, global.size))
                .collect(),
            print_ring,
        })
    }

    pub fn find(&self, name: &str) -> Result<Option<AmdKernel>> {
        let own = self.kernels.get(name).filter(|kernel| kernel.kind == KernelKind::Normal);
        own.map(|metadata| self.prepare(metadata)).transpose()
    }

    fn of_kind(&self, kind: KernelKind) -> Result<Option<Box<dyn Kernel>>> {
        let metadata = self.kernels.values().find(|kernel| kernel.kind == kind);
        metadata.map(|metadata| Ok(Box::new(self.prepare(metadata)?) as _)).transpose()
    }

    fn prepare(&self, metadata: &KernelMetadata) -> Result<AmdKernel> {
        let KernelMetadata { name, symbol, static_shared, .. } = metadata;
        let descriptor = self
            .executable
            .symbol_info(&c_string(symbol), HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)
            .map_err(|cause| {
                Error::new(cause.code(), format!("kernel {name:?} has no descriptor: {cause}"))
            })?;
        let shared = self.hardware.unit.shared;
        ensure!(
            *static_shared <= shared,
            OUT_OF_RESOURCES,
            "kernel {name:?} needs {static_shared} bytes of shared memory, and the device has {shared}"
        );
        stacks::check_kernel(metadata)?;
        let layout = ArgumentLayout::new(metadata, self.takes_services);
        let info = KernelInfo {
            parameters: Some(metadata.parameters()),
            static_shared: *static_shared,
            max_dynamic_shared: shared - static_shared,
            max_group_size: metadata.max_group_size.min(self.hardware.info.max_group_size),
            logs_asserts: layout.uses_services(),
            ..KernelInfo::default()
        };
        let (hardware, metadata, print_ring) = (self.hardware, metadata.clone(), self.print_ring);
        let missing_services = missing_services(&metadata, self.takes_services);
        Ok(AmdKernel { hardware, descriptor, metadata, layout, info, print_ring, missing_services })
    }
}

fn c_string(name: &str) -> CString {
    CString::new(name).expect("a code object's names have been checked")
}

impl Module for AmdModule {
    fn kernel(&self, name: &CStr) -> Result<Option<Box<dyn Kernel>>> {
        let kernel = name.to_str().map_or(Ok(None), |name| self.find(name))?;
        Ok(kernel.map(|kernel| Box::new(kernel) as _))
    }

    fn global(&self, name: &CStr) -> Result<Option<Global>> {
        let Some(&size) = name.to_str().ok().and_then(|name| self.global_sizes.get(name)) else {
            return Ok(None);
        };
        let address =
            self.executable.symbol_info(name, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)?;
        Ok(Some(Global { address: address as Address, size: size as usize }))
    }

    fn kernel_names(&self) -> Result<Vec<CString>> {
        Ok(self.own_symbols.kernels.iter().map(|kernel| c_string(&kernel.name)).collect())
    }

    fn global_names(&self) -> Result<Vec<CString>> {
        Ok(self.own_symbols.globals.iter().map(|global| c_string(&global.name)).collect())
    }

    fn constructor(&self) -> Result<Option<Box<dyn Kernel>>> {
        self.of_kind(KernelKind::Init)
    }

    fn destructor(&self) -> Result<Option<Box<dyn Kernel>>> {
        self.of_kind(KernelKind::Fini)
    }
}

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
    /// Checks the limits that only AMD GPUs have.
    pub fn check(&self, launch: &Launch<'_>) -> Result<()> {
        let Launch { groups, group_size, .. } = *launch;
        ensure!(
            (0..3).all(|axis| groups[axis].checked_mul(group_size[axis]).is_some()),
            INVALID_SIZE,
            "{groups:?} groups of {group_size:?} are more than {} work-items along one axis",
            u32::MAX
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
            private_segment_size: stacks::per_item(kernel),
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
        Ok(unit.groups(*cooperative_units, &self.metadata, group_size, dynamic_shared))
    }
}
