use std::fmt;
use std::str::FromStr;

use offload_amdgpu_image::TargetId;
use offload_cuda_image::Arch;

use crate::{Error, amdgpu, nvidia, vulkan};

/// What to build for. It parses from and prints as `host`, `sm_90`, `gfx1100` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target(pub(crate) TargetKind);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TargetKind {
    Cpu,
    Nvidia(Arch),
    Amd(TargetId),
    Vulkan,
}

impl Target {
    /// The CPU device.
    pub const HOST: Self = Self(TargetKind::Cpu);

    /// The `triple` of this target's container members.
    pub(crate) fn triple(self) -> String {
        match self.0 {
            TargetKind::Cpu => format!("{}-unknown-linux-gnu", std::env::consts::ARCH),
            TargetKind::Nvidia(_) => nvidia::TRIPLE.into(),
            TargetKind::Amd(_) => amdgpu::TRIPLE.into(),
            TargetKind::Vulkan => vulkan::TRIPLE.into(),
        }
    }

    /// The `arch` of this target's container members.
    pub(crate) fn arch(self) -> String {
        match self.0 {
            TargetKind::Cpu | TargetKind::Vulkan => String::new(),
            TargetKind::Nvidia(sm) => sm.to_string(),
            TargetKind::Amd(gfx) => gfx.to_string(),
        }
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        // PTX has more spellings than a target does.
        let is_nvidia_target = |&sm: &Arch| nvidia::is_supported(sm) && sm.to_string() == name;
        if name == offload_cpu_image::TARGET {
            Ok(Self::HOST)
        } else if name == offload_vulkan_image::TARGET {
            Ok(Self(TargetKind::Vulkan))
        } else if let Some(sm) = Arch::parse(name).filter(is_nvidia_target) {
            Ok(Self(TargetKind::Nvidia(sm)))
        } else if let Some(gfx) = TargetId::parse(name).filter(|&gfx| amdgpu::is_supported(gfx)) {
            Ok(Self(TargetKind::Amd(gfx)))
        } else {
            Err(Error::Invalid(format!(
                "unknown target '{name}'; the targets are host, vulkan, NVIDIA GPUs from sm_50 on \
                 (such as sm_80, sm_90 or sm_90a), and AMD GPUs from gfx900 on (such as gfx1100, \
                 gfx90a:xnack+ or gfx11-generic)"
            )))
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            TargetKind::Cpu => f.write_str(offload_cpu_image::TARGET),
            TargetKind::Nvidia(sm) => sm.fmt(f),
            TargetKind::Amd(gfx) => gfx.fmt(f),
            TargetKind::Vulkan => f.write_str(offload_vulkan_image::TARGET),
        }
    }
}
