//! Finds the GPUs, and describes them.

use std::process;
use std::sync::OnceLock;

use offload_plugin_sdk::{DeviceInfo, DeviceTraits, DeviceType, Result, ensure, error, signals};

use crate::hsa::sys::*;
use crate::hsa::{self, Agent, Pool};
use crate::image::{Processor, TargetId};
use crate::occupancy::ComputeUnit;
use crate::stacks::{self, DynamicStack, StackRoom};
use crate::transfer;

pub const VENDOR: &str = "AMD";
const PCI_VENDOR_ID: u32 = 0x1002;

/// One GPU. It lasts as long as the process, like the HSA runtime.
pub struct Hardware {
    pub agent: Agent,
    /// All of the machine's GPUs, which pinned memory is opened to.
    pub all_agents: Vec<Agent>,
    /// The other GPUs that can reach its memory, which is opened to them.
    pub peers: Vec<Agent>,
    pub target: TargetId,
    pub processor: &'static Processor,
    pub info: DeviceInfo,
    pub unit: ComputeUnit,
    /// The compute units that a cooperative launch can count on.
    pub cooperative_units: u32,
    pub stack_room: StackRoom,
    /// Coarse-grained: coherent with other agents only between packets.
    pub device_pool: Pool,
    /// Fine-grained host memory: coherent also while a kernel runs.
    pub pinned_pool: Pool,
    pub argument_pool: Pool,
    pub ticks_per_second: u64,
}

/// The GPUs that can be used, or why there is none.
pub fn all() -> Result<&'static [Hardware]> {
    static ALL: OnceLock<(u32, Result<Vec<Hardware>>)> = OnceLock::new();
    // ROCr starts threads, which inherit the mask.
    let (finder, found) = ALL.get_or_init(|| (process::id(), signals::blocked(discover)));
    let found = found.as_deref().map_err(Clone::clone)?;
    ensure!(
        *finder == process::id(),
        UNSUPPORTED,
        "ROCm's runtime was started before fork(), so the child cannot use it"
    );
    Ok(found)
}

fn discover() -> Result<Vec<Hardware>> {
    hsa::start()?;
    let agents = Agent::all_of_type(HSA_DEVICE_TYPE_GPU)?;
    let mut found = Vec::new();
    let mut reason = error!(UNSUPPORTED, "ROCm's runtime finds no GPU");
    for &agent in &agents {
        match Hardware::new(agent, &agents) {
            Ok(hardware) => found.push(hardware),
            Err(cause) => reason = cause,
        }
    }
    let reaches_peers = are_one_group(&found);
    for index in 0..found.len() {
        let others = found.iter().zip(0..u64::BITS);
        let reached = others.filter(|(other, _)| other.peers.contains(&found[index].agent));
        found[index].info.accessible_peers = reached.map(|(_, bit)| 1 << bit).sum();
        found[index].info.traits.reaches_peers = reaches_peers;
    }
    if found.is_empty() { Err(reason) } else { Ok(found) }
}

/// Whether the runtime may treat the GPUs' memory and pins as common to all of them.
fn are_one_group(gpus: &[Hardware]) -> bool {
    let is_reached_by_all = |gpu: &Hardware| {
        gpus.iter().all(|other| other.agent == gpu.agent || gpu.peers.contains(&other.agent))
    };
    // Without SVM each pin gets addresses of its own, so ranges that overlap could not be joined.
    gpus.len() > 1
        && gpus.iter().all(is_reached_by_all)
        && hsa::system_info(HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED).is_ok_and(|is_on| is_on != 0)
}

impl Hardware {
    fn new(agent: Agent, all_agents: &[Agent]) -> Result<Self> {
        let unsupported =
            |name: &str| error!(UNSUPPORTED, "the GPU is a {name}, which is not supported");
        let name = agent.isa_name()?;
        let target = TargetId::from_isa_name(&name).ok_or_else(|| unsupported(&name))?;
        let processor = Processor::named(&target.processor())
            .ok_or_else(|| unsupported(&target.to_string()))?;
        let number = |attribute| agent.info(attribute).map(|answer| answer.number() as u32);

        let mut sockets = Agent::all_of_type(HSA_DEVICE_TYPE_CPU)?;
        let nearest = agent.info(HSA_AMD_AGENT_INFO_NEAREST_CPU).ok().map(|cpu| cpu.number());
        sockets.sort_by_key(|socket| Some(socket.handle()) != nearest);
        let argument_pool = global_pool(&sockets, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT)?;
        let pinned_pool = global_pool(&sockets, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED)?;
        let device_pool = global_pool(&[agent], HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED)?;

        let mut peers = Vec::new();
        for &other in all_agents.iter().filter(|&&other| other != agent) {
            if device_pool.is_reachable_from(other)? {
                peers.push(other);
            }
        }

        let mut info = describe(agent, &target, device_pool)?;
        let simds = number(HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU)?.max(1);
        let waves_per_simd = number(HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU)? / simds;
        let shared = info.shared_memory as u32;
        info.unit_groups = simds * waves_per_simd;
        info.unit_work_items = info.unit_groups * info.lanes;
        // The processor's count is for wavefronts of 64.
        info.unit_registers = simds * processor.registers.count * 64;
        info.group_registers = info.unit_registers;
        // Old boards and many virtual machines do not carry them.
        info.has_host_atomics = pinned_pool.takes_atomics_from(agent)?;
        let dies = number(HSA_AMD_AGENT_INFO_NUM_XCC).unwrap_or(1).max(1);
        let stack_memory = stacks::MEMORY_PER_DIE * u64::from(dies) / u64::from(info.compute_units);
        let mut cooperative_units = number(HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT)?;
        if processor.name == "gfx90a" {
            // Its shader engines differ in size, and each gets as many groups as the others. ROCr
            // allows for that in this way, but only under HSA_COOP_CU_COUNT=1.
            cooperative_units =
                cooperative_units.min((info.compute_units / 8).saturating_sub(1) * 8);
        }
        Ok(Self {
            agent,
            all_agents: all_agents.to_vec(),
            peers,
            target,
            processor,
            unit: ComputeUnit {
                processor,
                simds,
                waves_per_simd,
                shared,
                stack_memory,
                dynamic_stack: DynamicStack::default(),
            },
            cooperative_units,
            stack_room: StackRoom::default(),
            info,
            device_pool,
            pinned_pool,
            argument_pool,
            ticks_per_second: hsa::system_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)?,
        })
    }
}

/// The pools of the agents in one segment, in order.
fn pools(agents: &[Agent], segment: u32) -> Result<Vec<Pool>> {
    let mut found = Vec::new();
    for &agent in agents {
        for pool in Pool::all_of(agent)? {
            if pool.info(HSA_AMD_MEMORY_POOL_INFO_SEGMENT)? == segment.into() {
                found.push(pool);
            }
        }
    }
    Ok(found)
}

/// The first pool that has the flag and can be allocated from.
fn global_pool(agents: &[Agent], flag: u32) -> Result<Pool> {
    for pool in pools(agents, HSA_AMD_SEGMENT_GLOBAL)? {
        if pool.info(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS)? & u64::from(flag) != 0
            && pool.info(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED)? != 0
        {
            return Ok(pool);
        }
    }
    Err(error!(UNSUPPORTED, "ROCm's runtime has no memory pool with the flag {flag}"))
}

fn describe(agent: Agent, target: &TargetId, device_pool: Pool) -> Result<DeviceInfo> {
    let number = |attribute| agent.info(attribute).map(|answer| answer.number() as u32);
    let name = target.processor();
    let product_name = agent.info(HSA_AMD_AGENT_INFO_PRODUCT_NAME)?.text();
    let uid = match agent.info(HSA_AMD_AGENT_INFO_UUID)?.text().as_str() {
        // What all GPUs without a serial number answer.
        "GPU-XX" => format!("AMDGPU-node{}", number(HSA_AMD_AGENT_INFO_DRIVER_NODE_ID)?),
        uuid => format!("AMDGPU-{uuid}"),
    };
    let [major, minor] =
        [HSA_SYSTEM_INFO_VERSION_MAJOR, HSA_SYSTEM_INFO_VERSION_MINOR].map(hsa::system_info);
    let group_sizes = agent.info(HSA_AGENT_INFO_WORKGROUP_MAX_DIM)?.number();
    let shared_pool = pools(&[agent], HSA_AMD_SEGMENT_GROUP)?.pop();
    let (domain, place) = (number(HSA_AMD_AGENT_INFO_DOMAIN)?, number(HSA_AMD_AGENT_INFO_BDFID)?);
    let (bus, slot, function) = (place >> 8 & 0xff, place >> 3 & 0x1f, place & 7);
    // An old ROCr cannot tell these.
    let [copy_engines, memory_properties] =
        [HSA_AMD_AGENT_INFO_NUM_SDMA_ENG, HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES]
            .map(|attribute| number(attribute).unwrap_or(0));
    Ok(DeviceInfo {
        device_type: DeviceType::GPU,
        product_name: if product_name.is_empty() { name.clone() } else { product_name },
        name,
        uid,
        vendor: VENDOR.into(),
        vendor_id: PCI_VENDOR_ID,
        driver_version: format!("{}.{}", major?, minor?),
        target: target.to_string(),
        max_group_size: number(HSA_AGENT_INFO_WORKGROUP_MAX_SIZE)?,
        max_group_size_per_dimension: [0, 16, 32].map(|shift| (group_sizes >> shift) as u16 as u32),
        // From gfx12 on, a wavefront gets its group's y and z in 16 bits each.
        max_groups_per_dimension: [i32::MAX as u32, 65535, 65535],
        compute_units: number(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)?,
        lanes: number(HSA_AGENT_INFO_WAVEFRONT_SIZE)?,
        clock_mhz: number(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY)?,
        memory_clock_mhz: number(HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY)?,
        // An old ROCr cannot tell. Most GPUs count at this rate.
        timer_hertz: agent
            .info(HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY)
            .map_or(100_000_000, |answer| answer.number()),
        max_allocation: device_pool.info(HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE)?,
        global_memory: device_pool.info(HSA_AMD_MEMORY_POOL_INFO_SIZE)?,
        shared_memory: shared_pool
            .map_or(Ok(0), |pool| pool.info(HSA_AMD_MEMORY_POOL_INFO_SIZE))?,
        // The second of four 32-bit sizes.
        cache_size: agent.info(HSA_AGENT_INFO_CACHE_SIZE)?.number() >> 32,
        cache_line_size: number(HSA_AMD_AGENT_INFO_CACHELINE_SIZE)?,
        memory_bus_width: number(HSA_AMD_AGENT_INFO_MEMORY_WIDTH)?,
        copy_engines,
        pci_address: format!("{domain:04x}:{bus:02x}:{slot:02x}.{function}"),
        is_integrated: memory_properties & HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU != 0,
        single_fp: DeviceInfo::IEEE_754,
        double_fp: DeviceInfo::IEEE_754,
        half_fp: 0,
        cooperative_launch: true,
        reaches_pageable_memory: target.xnack == Some(true),
        native_handle: Some(agent.handle() as usize),
        traits: DeviceTraits {
            max_inline_upload: transfer::MAX_INLINE_UPLOAD,
            max_fill_pattern: transfer::MAX_PATTERN,
            copies_rectangles: true,
            ..DeviceTraits::default()
        },
        ..DeviceInfo::default()
    })
}
