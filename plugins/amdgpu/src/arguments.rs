//! A launch's argument block: the caller's bytes, and the hidden arguments where the metadata has them.

use std::sync::Arc;

use offload_plugin_sdk::{Address, Launch, Parameter};

use crate::image::KernelMetadata;

/// The hidden arguments that are not zero. Grids are whole groups at the origin, so remainders and
/// offsets are; so are the addresses of HIP's and OpenCL's own services.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hidden {
    Groups(usize),
    GroupSize(usize),
    Dimensions,
    DynamicShared,
    Queue,
    Services,
}

/// The hidden arguments through which HIP's and OpenCL's runtimes serve a kernel.
const ROCM_SERVICES: [(&str, &str); 6] = [
    ("hidden_hostcall_buffer", "hostcall service (printf, assert, malloc)"),
    ("hidden_heap_v1", "heap (malloc, new)"),
    ("hidden_multigrid_sync_arg", "grid synchronisation"),
    ("hidden_printf_buffer", "printf buffer"),
    ("hidden_default_queue", "device queue"),
    ("hidden_completion_action", "completion action"),
];

/// Explains a null pointer in a kernel that asks for ROCm's services.
///
/// Such a kernel is not refused. An unoptimised one asks for all of them whatever it does, and one
/// whose asserts hold never uses what it asks for.
pub fn missing_services(kernel: &KernelMetadata, takes_services: bool) -> Option<Arc<str>> {
    let asks_for = |kind| kernel.arguments.iter().any(|argument| argument.kind == kind);
    let missing = ROCM_SERVICES.iter().filter(|(kind, _)| !takes_services && asks_for(*kind));
    let missing = Vec::from_iter(missing.map(|(_, service)| *service)).join(" and ");
    let name = &kernel.name;
    (!missing.is_empty()).then(|| {
        format!(
            "kernel {name:?} was running, and may have used ROCm's {missing}, which this runtime \
             does not provide"
        )
        .into()
    })
}

pub struct ArgumentLayout {
    hidden: Vec<(Hidden, Parameter)>,
}

impl ArgumentLayout {
    pub fn new(kernel: &KernelMetadata, takes_services: bool) -> Self {
        let hidden = kernel.arguments.iter().filter_map(|argument| {
            let value = match argument.kind.strip_prefix("hidden_")? {
                "block_count_x" => Hidden::Groups(0),
                "block_count_y" => Hidden::Groups(1),
                "block_count_z" => Hidden::Groups(2),
                "group_size_x" => Hidden::GroupSize(0),
                "group_size_y" => Hidden::GroupSize(1),
                "group_size_z" => Hidden::GroupSize(2),
                "grid_dims" => Hidden::Dimensions,
                "dynamic_lds_size" => Hidden::DynamicShared,
                "queue_ptr" => Hidden::Queue,
                "hostcall_buffer" if takes_services => Hidden::Services,
                _ => return None,
            };
            let place = argument.place();
            Some((value, Parameter { size: place.size.min(size_of::<u64>()), ..place }))
        });
        Self { hidden: hidden.collect() }
    }

    pub fn uses_services(&self) -> bool {
        self.hidden.iter().any(|(value, _)| *value == Hidden::Services)
    }

    /// Fills a block of the size that the metadata gives.
    pub fn write(&self, block: &mut [u8], launch: &Launch<'_>, queue: Address, services: Address) {
        let (explicit, rest) = block.split_at_mut(launch.arguments.len());
        explicit.copy_from_slice(launch.arguments);
        rest.fill(0);
        for &(value, place) in &self.hidden {
            let value = match value {
                Hidden::Groups(axis) => launch.groups[axis].into(),
                Hidden::GroupSize(axis) => launch.group_size[axis].into(),
                Hidden::Dimensions => dimensions(launch).into(),
                Hidden::DynamicShared => launch.dynamic_shared.into(),
                Hidden::Queue => queue as u64,
                Hidden::Services => services as u64,
            };
            block[place.offset..place.end()].copy_from_slice(&value.to_le_bytes()[..place.size]);
        }
    }
}

/// How many axes a launch uses. The packet and the hidden argument have to agree on it.
pub fn dimensions(launch: &Launch<'_>) -> u16 {
    let is_used = |&axis: &usize| launch.groups[axis] > 1 || launch.group_size[axis] > 1;
    (0..3).rfind(is_used).unwrap_or(0) as u16 + 1
}
