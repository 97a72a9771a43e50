//! What the builder needs to know of each NVIDIA architecture.

use offload_cuda_image::Arch;
use offload_cuda_image::Features::{Baseline, Family, Specific};

/// Whether code can be built for it. Each suffix came with a later GPU.
pub(crate) fn is_supported(arch: Arch) -> bool {
    let oldest = match arch.features {
        Baseline => 50,
        Specific => 90,
        Family => 100,
    };
    (oldest..1000).contains(&arch.sm)
}

/// The PTX ISA version times ten: the oldest that will do, so that old drivers load it.
pub(crate) fn ptx_version(arch: Arch) -> u32 {
    match (arch.sm, arch.features) {
        // Older GPUs need less, but alloca needs 7.3.
        (..=86, _) => 73,
        (87, _) => 74,
        (89 | 90, Baseline) => 78,
        (90, _) => 80,
        (100 | 101, Baseline | Specific) => 86,
        (120, Baseline | Specific) => 87,
        (100 | 101 | 103 | 120 | 121, _) => 88,
        _ => 90,
    }
}
