//! The simulated devices: an H100's limits, with less memory and few multiprocessors.

use std::sync::LazyLock;

pub const DEVICES: usize = 2;
pub const DRIVER_VERSION: i32 = 12080;
pub const PTX_VERSION: f64 = 8.7;
pub const SM: u32 = 90;
pub const MEMORY_BYTES: usize = 4 << 30;
pub const MULTIPROCESSORS: u32 = 4;
pub const WARP_SIZE: usize = 32;
pub const MAX_GROUP_THREADS: u32 = 1024;
pub const MAX_GROUP_SIZE: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID_SIZE: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const DEFAULT_SHARED_BYTES: usize = 48 << 10;
pub const MAX_SHARED_BYTES: usize = 227 << 10;
pub const MAX_PARAMETER_BYTES: usize = 32764;
pub const MAX_STACK_BYTES: usize = 512 << 10;
/// A context makes room for this many streams at a time.
pub const STREAM_BATCH: usize = 32;
/// Likewise for the nodes of instantiated graphs. The real driver takes some thousands at a time.
pub const GRAPH_NODE_BATCH: usize = 16;
pub const MAX_PITCH: usize = i32::MAX as usize;
pub const MAX_CLUSTER: u32 = 16;
pub const PRINT_BUFFER_BYTES: usize = 8_650_752;
pub const PRINT_SLOT_BYTES: usize = 256;
/// A guess that fits the measurements: a text of 100 bytes takes one slot, and one of 1,000 five.
pub const PRINT_HEADER_BYTES: usize = 64;

/// Memory behaves as under WSL 2.
pub static IS_WSL: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("OFFLOAD_CUDA_SIM_WSL").is_some());

/// How many hardware queues a context's streams share, if they share any.
pub static CONNECTIONS: LazyLock<Option<usize>> = LazyLock::new(|| {
    std::env::var("CUDA_DEVICE_MAX_CONNECTIONS").ok()?.parse().ok().filter(|&count| count > 0)
});

const RESERVED_SHARED_BYTES: usize = 1 << 10;
const MULTIPROCESSOR_SHARED_BYTES: usize = MAX_SHARED_BYTES + RESERVED_SHARED_BYTES;
const MULTIPROCESSOR_THREADS: u32 = 2048;
const MULTIPROCESSOR_GROUPS: u32 = 32;

pub fn groups_per_multiprocessor(threads: u32, shared_bytes: usize) -> u32 {
    let by_memory =
        MULTIPROCESSOR_SHARED_BYTES / shared_bytes.saturating_add(RESERVED_SHARED_BYTES);
    (MULTIPROCESSOR_THREADS / threads.next_multiple_of(WARP_SIZE as u32))
        .min(MULTIPROCESSOR_GROUPS)
        .min(by_memory as u32)
}

/// How many groups a device holds at once. Clusters leave one of its multiprocessors empty.
pub fn resident_groups(per_multiprocessor: u32, cluster: u32) -> u32 {
    match cluster {
        1 => per_multiprocessor * MULTIPROCESSORS,
        ..=MAX_CLUSTER => per_multiprocessor * (MULTIPROCESSORS - 1) / cluster * cluster,
        _ => 0,
    }
}

pub fn pci_bus(device: usize) -> u32 {
    0x10 + device as u32
}

/// The value of a `CUdevice_attribute`.
pub fn attribute(device: usize, attribute: u32) -> Option<u32> {
    Some(match attribute {
        1 => MAX_GROUP_THREADS,
        2..=4 => MAX_GROUP_SIZE[attribute as usize - 2],
        5..=7 => MAX_GRID_SIZE[attribute as usize - 5],
        8 => DEFAULT_SHARED_BYTES as u32,
        9 | 12 | 82 => 65536, // constant bytes; registers of a block and of a multiprocessor
        10 => WARP_SIZE as u32,
        11 => MAX_PITCH as u32,
        13 => 1_980_000, // clock, kHz
        16 => MULTIPROCESSORS,
        33 => pci_bus(device),
        36 => 2_619_000, // memory clock, kHz
        37 => 5120,      // memory bus width
        38 => 50 << 20,  // L2 bytes
        39 => MULTIPROCESSOR_THREADS,
        40 => 3, // copy engines
        75 => SM / 10,
        76 => SM % 10,
        81 => MULTIPROCESSOR_SHARED_BYTES as u32,
        87 => 2, // single to double precision speed
        97 => MAX_SHARED_BYTES as u32,
        106 => MULTIPROCESSOR_GROUPS,
        111 => RESERVED_SHARED_BYTES as u32,
        // Concurrent access to managed memory, and one address for registered memory.
        89 | 91 => (!*IS_WSL).into(),
        // Overlapped copies and kernels, mapped and registered host memory, unified addresses,
        // caches, managed memory, preemption, cooperative launches and waits on values.
        15 | 19 | 31 | 41 | 79 | 80 | 83 | 90 | 95 | 99 | 113 | 123 => 1,
        14..=135 => 0,
        _ => return None,
    })
}
