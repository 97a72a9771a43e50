//! Which images a device takes.

use ash::vk;
use offload_plugin_sdk::{Result, bail, ensure, error};
use offload_vulkan_image::{Axis, Capability, Image};

use crate::adapter::Physical;
use crate::{TARGET, features};

/// The bits in a lane mask of gpuintrin.h.
const MAX_LANES_IN_C: u32 = 64;

impl Physical {
    /// Reads an image and checks that the device has all that it needs.
    pub fn read_image(&self, bytes: &[u8]) -> Result<Image> {
        ensure!(
            Image::is_spirv(bytes),
            INVALID_BINARY,
            "the image is not SPIR-V; build it with `offload cc --target {TARGET}`"
        );
        let image = Image::read(bytes)?;
        let (name, version) = (&self.info.name, self.properties.api_version);
        let lacks = |what: String| {
            Err(error!(INVALID_BINARY, "the SPIR-V module needs {what}, which {name} lacks"))
        };
        if image.version() > (1, 5) && version < vk::API_VERSION_1_3 {
            return lacks("SPIR-V 1.6".into());
        }
        if image.uses_local_size_id() && self.features.v13.maintenance4 != vk::TRUE {
            return lacks("LocalSizeId from Vulkan 1.3".into());
        }
        let mut capabilities = image.capabilities().iter();
        if let Some(missing) =
            capabilities.find(|&&c| !self.features.has_capability(self.lane_operations, c))
        {
            return lacks(format!("the capability {missing:?}"));
        }
        if let Some(missing) =
            image.extensions().iter().find(|e| !features::has_spirv_extension(version, e))
        {
            bail!(INVALID_BINARY, "the SPIR-V module needs the unsupported extension {missing}");
        }
        if image.is_from_c
            && self.info.lanes > MAX_LANES_IN_C
            && image.capabilities().contains(&Capability::GroupNonUniformBallot)
        {
            return lacks(format!("lane masks that fit {MAX_LANES_IN_C} bits"));
        }
        // Before SPIR-V 1.6 a driver has to run as many lanes as it reports.
        if image.sees_lanes() && image.version() > (1, 5) && self.lanes_vary && !self.can_fix_lanes
        {
            return lacks("a fixed number of lanes".into());
        }
        for kernel in &image.kernels {
            let lacks = |what: String| lacks(format!("{what} for kernel '{}'", kernel.name));
            if kernel.push.size > self.properties.limits.max_push_constants_size as usize {
                return lacks(format!("{} bytes of push constants", kernel.push.size));
            }
            let size =
                kernel.group_size.map(|axis| if let Axis::Fixed(size) = axis { size } else { 1 });
            let items = size.iter().fold(1u32, |items, &size| items.saturating_mul(size));
            let mut limited = size.iter().zip(self.info.max_group_size_per_dimension);
            if items > self.max_group_size(&image) || limited.any(|(&size, limit)| size > limit) {
                return lacks(format!("groups of {size:?} work-items"));
            }
            if kernel.static_shared > self.info.shared_memory {
                return lacks(format!("{} bytes of shared memory", kernel.static_shared));
            }
        }
        Ok(image)
    }

    /// The number of lanes to demand of the driver. Intel's reports 32, and may otherwise run 8 or
    /// 16. That choice saves registers, so it is left to kernels that cannot tell.
    pub fn fixed_lanes(&self, image: &Image) -> Option<u32> {
        (self.lanes_vary && self.can_fix_lanes && image.sees_lanes()).then_some(self.info.lanes)
    }

    pub fn max_group_size(&self, image: &Image) -> u32 {
        let in_warps = self.fixed_lanes(image).map(|lanes| lanes.saturating_mul(self.max_warps));
        self.info.max_group_size.min(in_warps.unwrap_or(u32::MAX))
    }
}
