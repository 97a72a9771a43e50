//! Describes the processor. Every process that lists devices pays for this, so it reads little.

use std::fs::File;
use std::io::{BufRead, BufReader};

use offload_cpu_image::{MAX_GROUP_SIZE, MAX_SHARED, TARGET};
use offload_plugin_sdk::{DeviceInfo, DeviceTraits, DeviceType, VectorWidths, cores, system};

use crate::arch;

/// Stands in for a clock that the system does not tell.
const NOMINAL_MHZ: u32 = 1000;

pub fn describe() -> DeviceInfo {
    let facts = first_processor();
    let fact = |key| facts.iter().find(|fact| fact.0 == key).map(|fact| fact.1.as_str());
    let name = fact("model name").unwrap_or("CPU");
    let (vendor, vendor_id) = match fact("vendor_id") {
        Some("AuthenticAMD") => ("AMD", 0x1022),
        Some("GenuineIntel") => ("Intel", 0x8086),
        other => (other.unwrap_or("unknown"), 0),
    };
    let clock = fact("cpu MHz").and_then(|text| text.parse::<f64>().ok());
    let memory = system::memory_limit() as u64;
    let vector = arch::vector_bytes();
    DeviceInfo {
        device_type: DeviceType::CPU,
        name: name.into(),
        product_name: name.into(),
        uid: "CPU-0".into(),
        vendor: vendor.into(),
        vendor_id,
        driver_version: env!("CARGO_PKG_VERSION").into(),
        target: TARGET.into(),
        max_group_size: MAX_GROUP_SIZE,
        max_group_size_per_dimension: [MAX_GROUP_SIZE; 3],
        max_groups_per_dimension: [i32::MAX as u32, 65535, 65535],
        compute_units: cores::count() as u32,
        lanes: 32,
        clock_mhz: clock.map(|mhz| mhz as u32).filter(|&mhz| mhz > 0).unwrap_or(NOMINAL_MHZ),
        memory_clock_mhz: NOMINAL_MHZ,
        max_allocation: memory,
        global_memory: memory,
        shared_memory: MAX_SHARED.into(),
        single_fp: DeviceInfo::IEEE_754,
        double_fp: DeviceInfo::IEEE_754,
        half_fp: 0,
        vector_widths: VectorWidths {
            char: vector,
            short: vector / 2,
            int: vector / 4,
            long: vector / 8,
            float: vector / 4,
            double: vector / 8,
            half: 0,
        },
        cache_size: system_number(libc::_SC_LEVEL2_CACHE_SIZE),
        cache_line_size: system_number(libc::_SC_LEVEL1_DCACHE_LINESIZE) as u32,
        is_integrated: true,
        has_host_atomics: true,
        cooperative_launch: true,
        native_handle: None,
        reaches_pageable_memory: true,
        traits: DeviceTraits {
            memory_is_host_memory: true,
            max_fill_pattern: usize::MAX,
            copies_rectangles: true,
            ..DeviceTraits::default()
        },
        ..DeviceInfo::default()
    }
}

/// 0 if the system does not tell.
fn system_number(name: libc::c_int) -> u64 {
    // SAFETY: it has no precondition.
    unsafe { libc::sysconf(name) }.max(0) as u64
}

/// The first entry of /proc/cpuinfo. The kernel makes the others only if they are read.
fn first_processor() -> Vec<(String, String)> {
    let Ok(file) = File::open("/proc/cpuinfo") else { return Vec::new() };
    let lines = BufReader::with_capacity(512, file).lines().map_while(Result::ok);
    let field = |line: String| {
        line.split_once(':').map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()))
    };
    lines.map_while(field).collect()
}
