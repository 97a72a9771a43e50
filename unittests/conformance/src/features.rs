//! What a device may lack and still conform. Tests that need it are skipped, with its name.
//!
//! Whatever the API can tell, such as cooperative launches or a group size, is asked of the device
//! instead and is not listed here.

use clap::ValueEnum;
use offload_abi::DeviceInfo;
use serde::{Deserialize, Serialize};

use crate::client::{Device, text};
use crate::harness::{rig, skip};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum Feature {
    /// `assert` in kernels
    Asserts,
    /// `printf` in kernels
    Printf,
    /// Constructors and destructors of programs
    Constructors,
    /// Kernels in C++
    Cxx,
    /// The lane operations of gpuintrin.h
    Lanes,
    /// 4 KiB of kernel arguments
    WideArguments,
    /// Kernels that wait for the host or for each other
    WaitingKernels,
    /// Other queues go on while a kernel waits
    ConcurrentQueues,
    /// A trap in a kernel is reported
    Traps,
    /// A wild pointer in a kernel is reported
    MemoryFaults,
    /// Kernels reach registered memory
    MappedRegistrations,
    /// Kernels run while the dynamic loader's lock is held
    UseInDlopen,
    /// The driver keeps no memory for the kernels that it has compiled
    LeakFreeCompiler,
}

/// The documented limits of the built-in plugins, by the kind of device that starts a trial's name.
const LIMITS: &[(&str, &[Feature])] = &[("vulkan", &[Feature::MemoryFaults])];

impl Device {
    pub fn has(&self, feature: Feature) -> bool {
        let mut limits = LIMITS.iter().filter(|(kind, _)| self.kind() == *kind);
        !rig().without.contains(&feature)
            && !limits.any(|(_, lacks)| lacks.contains(&feature))
            && !self.is_limited_by_its_vulkan_driver(feature)
    }

    /// Mesa's software device has one queue, and its compiler leaks and calls `dlopen`. Old versions
    /// end a loop after 65,535 rounds. A GPU may keep host memory in its cache while a kernel runs.
    fn is_limited_by_its_vulkan_driver(&self, feature: Feature) -> bool {
        let mesa = || {
            let driver = text(self.handle, DeviceInfo::DRIVER_VERSION);
            driver.strip_prefix("llvmpipe Mesa ")?.split('.').next()?.parse::<u32>().ok()
        };
        match feature {
            Feature::ConcurrentQueues | Feature::UseInDlopen | Feature::LeakFreeCompiler => {
                mesa().is_some()
            }
            Feature::WaitingKernels => {
                self.kind() == "vulkan" && mesa().is_none_or(|major| major < 26)
            }
            _ => false,
        }
    }

    pub fn needs(&self, feature: Feature) {
        if !self.has(feature) {
            let name = feature.to_possible_value().expect("none is hidden");
            skip(format!("the device lacks {}", name.get_name()));
        }
    }
}
