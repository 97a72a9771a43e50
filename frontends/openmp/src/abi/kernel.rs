//! What a target region passes, and what its kernel and the device runtime expect.

use super::ItemArrays;
use crate::Address;
use crate::error::{Result, error};

#[repr(C)]
pub struct KernelArguments {
    pub version: u32,
    pub count: u32,
    pub items: ItemArrays,
    /// The iterations of the region's loop, or zero.
    pub trip_count: u64,
    pub flags: u64,
    /// The clauses' values; without a clause, zero or less.
    pub teams: [i32; 3],
    pub threads: [i32; 3],
    pub dynamic_shared: u32,
}

/// Where a kernel takes the address of its launch environment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Convention {
    Nowhere,
    /// clang 19 to 22: before the items.
    First,
    /// clang 23: as the last of the items. An x86-64 kernel takes a list of their addresses.
    Last,
}

impl Convention {
    pub fn of_version(version: u32) -> Result<Self> {
        match version {
            KernelArguments::WITHOUT_ENVIRONMENT => Ok(Self::Nowhere),
            3 => Ok(Self::First),
            5 => {
                super::expect_clang_23();
                Ok(Self::Last)
            }
            _ => Err(error!(
                "the region's arguments have version {version}; those that are known are 2, \
                 3 of clang 19 to 22, and 5 of clang 23"
            )),
        }
    }
}

/// What `dyn_groupprivate` gives if the device has too little shared memory.
#[repr(u8)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fallback {
    None,
    Null,
    DeviceMemory,
}

impl KernelArguments {
    pub const WITHOUT_ENVIRONMENT: u32 = 2;
    pub const NOWAIT: u64 = 1;
    /// The teams and threads are exactly those that are given.
    pub const STRICT: u64 = 64;

    pub fn fallback(&self) -> Fallback {
        match self.flags >> 2 & 3 {
            1 => Fallback::Null,
            2 => Fallback::DeviceMemory,
            _ => Fallback::None,
        }
    }
}

/// The global `KERNEL_kernel_environment` of a GPU image, as far as the host reads it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct KernelEnvironment {
    uses_state_machine: u8,
    may_nest: u8,
    pub mode: u8,
    pub min_threads: i32,
    pub max_threads: i32,
    min_teams: i32,
    max_teams: i32,
    pub reduction_size: i32,
    /// clang 23 has a slot for each team, and something else in this place.
    pub reduction_slots: i32,
}

impl KernelEnvironment {
    /// `ompx_bare`: the kernel does not use the device runtime.
    pub const BARE: u8 = 0;
    /// One thread runs the region, and an extra warp keeps it apart from the workers.
    pub const GENERIC: u8 = 1;
    /// Every thread runs the region.
    pub const SPMD: u8 = 2;
    /// A generic region that the optimiser has turned into that.
    pub const GENERIC_SPMD: u8 = 3;
    /// Every thread runs one iteration and no more.
    pub const SPMD_WITHOUT_LOOP: u8 = 6;
}

/// What a kernel with a teams reduction, or with clang 23's `dyn_groupprivate`, is told.
pub struct LaunchEnvironment {
    pub reduction_buffer: Address,
    pub group_bytes: u32,
    pub fallback: Fallback,
    pub fallback_buffer: Address,
}

impl LaunchEnvironment {
    /// The address that stands for none.
    pub const ABSENT: Address = Address::MAX;
    pub const BYTES: usize = 32;

    /// The zeros are counters.
    pub fn encode(&self, convention: Convention) -> [u8; Self::BYTES] {
        let words = match convention {
            Convention::Last => [
                self.reduction_buffer,
                self.fallback_buffer,
                (self.group_bytes as usize) << 32,
                self.fallback as usize,
            ],
            _ => [0, self.reduction_buffer, 0, 0],
        };
        words.map(usize::to_le_bytes).as_flattened().try_into().expect("there are four words")
    }
}

/// The global `__omp_rtl_device_environment` of a GPU image.
#[repr(C)]
pub struct DeviceEnvironment {
    pub debug_flags: u32,
    pub device_count: u32,
    pub device_number: u32,
    pub dynamic_shared: u32,
    pub clock_hertz: u64,
    /// Pairs of a host and a device address, sorted.
    pub indirect_functions: Address,
    pub indirect_function_count: u64,
    pub resident_warps: u64,
}
