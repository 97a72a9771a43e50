//! The memory for kernels' stacks.
//!
//! ROCr provides it only when the GPU reaches a launch. If it cannot, it stops the queue for good,
//! or runs fewer groups at once, which hangs a cooperative launch. So its limits are checked here.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use offload_plugin_sdk::{Launch, Result, bail, ensure};

use crate::hardware::Hardware;
use crate::hsa::Progress;
use crate::hsa::sys::HSA_AMD_AGENT_INFO_MEMORY_AVAIL;
use crate::image::KernelMetadata;

/// The addresses that ROCr keeps for the stacks of each die.
pub const MEMORY_PER_DIE: u64 = 4 << 30;
/// ROCr's `MAX_WAVE_SCRATCH`.
const MAX_PER_WAVE: u32 = 8_387_584;
const WAVE_GRANULE: u64 = 1024;
/// ROCr sets at least this much aside with its first queue.
const SET_ASIDE: u64 = 128 << 20;
/// ROCr's thread takes large stacks back a moment after their launch has finished.
const RECLAIM_POLLS: u32 = 20;
const RECLAIM_NAP: Duration = Duration::from_millis(5);

/// What a work-item gets for the part of its stack that the compiler cannot bound.
pub struct DynamicStack(AtomicU32);

impl Default for DynamicStack {
    fn default() -> Self {
        Self(AtomicU32::new(16 << 10))
    }
}

impl DynamicStack {
    #[inline]
    pub fn bytes(&self) -> u32 {
        self.0.load(Ordering::Relaxed)
    }

    pub fn set(&self, bytes: usize, lanes: u32) -> Result<()> {
        let limit = MAX_PER_WAVE / lanes;
        ensure!(
            bytes <= limit as usize,
            INVALID_VALUE,
            "a work-item's stack can have {limit} bytes, not {bytes}"
        );
        self.0.store(bytes as u32, Ordering::Relaxed);
        Ok(())
    }

    /// The bytes of a work-item's whole stack.
    #[inline]
    pub fn per_item(&self, kernel: &KernelMetadata) -> u32 {
        kernel.stack_bytes.saturating_add(if kernel.has_dynamic_stack { self.bytes() } else { 0 })
    }

    pub fn per_wave(&self, kernel: &KernelMetadata) -> u64 {
        (u64::from(self.per_item(kernel)) * u64::from(kernel.lanes)).next_multiple_of(WAVE_GRANULE)
    }
}

/// Refuses a kernel that no launch can run.
pub fn check_kernel(gpu: &Hardware, kernel: &KernelMetadata) -> Result<()> {
    let (bytes, limit) = (gpu.unit.dynamic_stack.per_item(kernel), MAX_PER_WAVE / kernel.lanes);
    ensure!(
        bytes <= limit,
        OUT_OF_RESOURCES,
        "kernel {:?} needs a stack of {bytes} bytes for each work-item, and the limit is {limit}",
        kernel.name
    );
    Ok(())
}

/// One GPU's room for stacks.
#[derive(Default)]
pub struct StackRoom {
    /// What the last large launch was found room for. While it runs, that memory is not free, but
    /// ROCr hands it on to the next.
    granted: AtomicU64,
}

impl StackRoom {
    #[inline]
    pub fn check(
        &self,
        gpu: &Hardware,
        kernel: &KernelMetadata,
        launch: &Launch<'_>,
    ) -> Result<()> {
        if gpu.unit.dynamic_stack.per_item(kernel) == 0 {
            return Ok(());
        }
        check_kernel(gpu, kernel)?;
        let [groups, items] = [launch.groups, launch.group_size]
            .map(|size| size.into_iter().fold(1, u32::saturating_mul));
        // ROCr makes do with one group on each compute unit.
        let at_once = if launch.cooperative { groups } else { groups.min(gpu.info.compute_units) };
        let waves = u64::from(at_once) * u64::from(items.div_ceil(kernel.lanes));
        let needed = waves.saturating_mul(gpu.unit.dynamic_stack.per_wave(kernel));
        if needed <= SET_ASIDE { Ok(()) } else { self.check_large(gpu, &kernel.name, needed) }
    }

    fn check_large(&self, gpu: &Hardware, name: &str, needed: u64) -> Result<()> {
        let limit = gpu.unit.stack_memory * u64::from(gpu.info.compute_units);
        ensure!(
            needed <= limit,
            OUT_OF_RESOURCES,
            "the stacks of kernel {name:?} take {needed} bytes at once, and the limit is {limit}; \
             use smaller groups"
        );
        if needed <= self.granted.load(Ordering::Relaxed)
            && !Progress::busy_on(gpu.agent).is_empty()
        {
            return Ok(());
        }
        let mut free = 0;
        for _ in 0..RECLAIM_POLLS {
            // An old ROCr cannot tell.
            let Ok(answer) = gpu.agent.info(HSA_AMD_AGENT_INFO_MEMORY_AVAIL) else { return Ok(()) };
            free = answer.number();
            if needed <= free {
                self.granted.store(needed, Ordering::Relaxed);
                return Ok(());
            }
            std::thread::sleep(RECLAIM_NAP);
        }
        self.granted.store(0, Ordering::Relaxed);
        bail!(
            OUT_OF_RESOURCES,
            "the stacks of kernel {name:?} take {needed} bytes at once, and the GPU has {free} free"
        )
    }
}
