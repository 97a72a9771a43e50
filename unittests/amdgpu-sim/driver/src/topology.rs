//! The machine, as the `topology` folder describes it in the form of amdkfd's sysfs files.
//!
//! Node 0 is the CPU and the others are GPUs. ROCr skips a GPU whose render node is absent.

use std::{env, fs};

use crate::protocol::{GPUS_VARIABLE, LINKED_VARIABLE};
use crate::stop;

pub const SYSFS_FOLDER: &str = "/sys/devices/virtual/kfd/kfd/topology";
pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/topology");

pub struct GpuNode {
    pub id: u32,
    pub render_minor: u64,
    pub compute_units: u32,
    pub memory_bytes: u64,
}

pub fn are_linked() -> bool {
    env::var_os(LINKED_VARIABLE).is_some()
}

/// The text of a file under [`SYSFS_FOLDER`], where linking changes it. A GPU's second link leads to
/// the other GPU, and is counted only then.
pub fn linked_text(path: &str) -> Option<String> {
    let path = path.strip_prefix(SYSFS_FOLDER).filter(|_| are_linked())?;
    let text = fs::read_to_string(format!("{FOLDER}{path}")).ok()?;
    Some(text.replace("io_links_count 1", "io_links_count 2"))
}

/// The GPUs that are plugged in.
pub fn gpus() -> Vec<GpuNode> {
    let count = match env::var(GPUS_VARIABLE).as_deref() {
        Ok("1") | Err(_) => 1,
        Ok("2") => 2,
        Ok(other) => stop(format_args!("{GPUS_VARIABLE} is {other:?}, but must be 1 or 2")),
    };
    let describe = |node| {
        let property = |name| number(node, "properties", name);
        GpuNode {
            id: number(node, "gpu_id", "") as u32,
            render_minor: property("drm_render_minor "),
            compute_units: (property("simd_count ") / property("simd_per_cu ")) as u32,
            memory_bytes: number(node, "mem_banks/0/properties", "size_in_bytes "),
        }
    };
    (1..=count).map(describe).collect()
}

fn number(node: u32, file: &str, label: &str) -> u64 {
    let path = format!("{FOLDER}/nodes/{node}/{file}");
    let text = fs::read_to_string(&path).unwrap_or_else(|error| stop(format!("{path}: {error}")));
    let value = text.lines().find_map(|line| line.strip_prefix(label)?.parse().ok());
    value.unwrap_or_else(|| stop(format!("{path} has no number after {label:?}")))
}
