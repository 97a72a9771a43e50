//! What the launcher and the preloaded driver both know. Each compiles this file.

use serde::{Deserialize, Serialize};

/// The environment variable with the number of GPUs.
pub const GPUS_VARIABLE: &str = "AMDGPU_SIM_GPUS";
/// The environment variable that is set if the GPUs can reach each other's memory.
pub const LINKED_VARIABLE: &str = "AMDGPU_SIM_LINKED";
/// The environment variable with the file that packets are appended to.
pub const RECORD_VARIABLE: &str = "AMDGPU_SIM_RECORD";
pub const RECORD_VERSION: u32 = 1;

/// An AQL packet as the packet processor found it. A record has one on each line, in JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Packet {
    pub version: u32,
    pub gpu: usize,
    pub queue: u32,
    pub barrier: bool,
    pub acquire: Scope,
    pub release: Scope,
    pub has_completion_signal: bool,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    None,
    Agent,
    System,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Dispatch(KernelDispatch),
    BarrierAnd { dependencies: usize },
    BarrierOr { dependencies: usize },
    BarrierValue,
    InvalidateCaches,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelDispatch {
    pub dimensions: u16,
    pub group: [u32; 3],
    /// In work-items.
    pub grid: [u32; 3],
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    /// As many bytes as the kernel's descriptor declares, hidden arguments included.
    pub arguments: Vec<u8>,
}
