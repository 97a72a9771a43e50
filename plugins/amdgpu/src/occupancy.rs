//! How many groups of a kernel a GPU holds at once. HSA has no call for this.

use crate::image::{KernelMetadata, Processor, Registers};
use crate::stacks::DynamicStack;

/// A group of several wavefronts takes one of these.
const BARRIERS: u32 = 16;
/// A wavefront with a stack takes one of these.
const STACKS: u32 = 32;
const SCALAR_GRANULE: u32 = 16;
/// The scalar registers that the trap handler adds to each wavefront.
const TRAP_SCALARS: u32 = 16;

pub struct ComputeUnit {
    pub processor: &'static Processor,
    pub simds: u32,
    pub waves_per_simd: u32,
    pub shared: u32,
    /// Its share of the memory for stacks.
    pub stack_memory: u64,
    pub dynamic_stack: DynamicStack,
}

impl ComputeUnit {
    /// How many groups `units` of these hold.
    pub fn groups(
        &self,
        units: u32,
        kernel: &KernelMetadata,
        size: u32,
        dynamic_shared: u32,
    ) -> u32 {
        let shared = u64::from(kernel.static_shared) + u64::from(dynamic_shared);
        if shared > self.shared.into() {
            return 0;
        }
        let shared = (shared as u32).next_multiple_of(self.processor.shared_granule());
        let pooled = if kernel.pairs_units { 2 } else { 1 };
        let waves = size.div_ceil(kernel.lanes).max(1);

        let by_waves = pooled * self.simds * self.waves_per_simd(kernel) / waves;
        let by_shared = (pooled * self.shared).checked_div(shared).unwrap_or(u32::MAX);
        let by_barriers = if waves > 1 { pooled * BARRIERS } else { u32::MAX };
        let stacks = self.stack_memory.checked_div(self.dynamic_stack.per_wave(kernel));
        let by_stacks =
            stacks.map_or(u32::MAX, |stacks| pooled * stacks.min(STACKS.into()) as u32 / waves);
        units / pooled * by_waves.min(by_shared).min(by_barriers).min(by_stacks)
    }

    /// The largest of the group sizes that keep the most work-items resident, if any fits.
    pub fn best_group_size(
        &self,
        kernel: &KernelMetadata,
        limit: u32,
        dynamic_shared: u32,
    ) -> Option<u32> {
        let resident = |size| size * self.groups(2, kernel, size, dynamic_shared);
        let best = match kernel.required_group_size {
            Some(size) => size.into_iter().fold(1, u32::saturating_mul),
            None => (1..=limit.div_ceil(kernel.lanes))
                .map(|waves| limit.min(waves * kernel.lanes))
                .max_by_key(|&size| resident(size))?,
        };
        (best <= limit && resident(best) > 0).then_some(best)
    }

    fn waves_per_simd(&self, kernel: &KernelMetadata) -> u32 {
        let taken = |used: u16, granule| u32::from(used.max(1)).next_multiple_of(granule);
        let Registers { count, granule } = self.processor.registers;
        let scale = 64 / kernel.lanes;
        let by_vectors = scale * count / taken(kernel.vector_registers, scale * granule);
        let scalars = taken(kernel.scalar_registers, SCALAR_GRANULE) + TRAP_SCALARS;
        let by_scalars = self.processor.scalar_registers().map_or(u32::MAX, |file| file / scalars);
        self.waves_per_simd.min(by_vectors).min(by_scalars)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unit(name: &str, simds: u32, waves_per_simd: u32) -> ComputeUnit {
        ComputeUnit {
            processor: Processor::named(name).unwrap(),
            simds,
            waves_per_simd,
            shared: 65536,
            stack_memory: 32 << 20,
            dynamic_stack: DynamicStack::default(),
        }
    }

    fn kernel(lanes: u32, vector_registers: u16) -> KernelMetadata {
        KernelMetadata { lanes, vector_registers, scalar_registers: 32, ..Default::default() }
    }

    #[test]
    fn each_resource_limits_the_groups() {
        let mi200 = unit("gfx90a", 4, 8);
        // Four wavefronts a group: 32 slots, then 512 / 128 on each SIMD, then 64 / 20 KiB.
        assert_eq!(mi200.groups(1, &kernel(64, 16), 256, 0), 8);
        assert_eq!(mi200.groups(1, &kernel(64, 121), 256, 0), 4);
        assert_eq!(mi200.groups(1, &kernel(64, 16), 256, 20 << 10), 3);
        assert_eq!(mi200.groups(1, &kernel(64, 16), 256, u32::MAX), 0);
        // With the trap handler's 16, these take 96, 112 and 128 of a SIMD's 800 scalar registers.
        let scalars = |scalar_registers| KernelMetadata { scalar_registers, ..kernel(64, 16) };
        assert_eq!(
            [80, 92, 102].map(|used| mi200.groups(10, &scalars(used), 256, 0)),
            [80, 70, 60]
        );
        // A group's stacks take 16 of the unit's 32 MiB.
        let deep = KernelMetadata { stack_bytes: 64 << 10, ..kernel(64, 16) };
        assert_eq!(mi200.groups(1, &deep, 256, 0), 2);
        // Of 40 slots, groups of two wavefronts use 32, for want of barriers.
        let mi50 = unit("gfx906", 4, 10);
        assert_eq!([64, 128].map(|size| mi50.groups(1, &kernel(64, 16), size, 0)), [40, 16]);
        assert_eq!(mi50.groups(1, &KernelMetadata { stack_bytes: 4, ..kernel(64, 16) }, 64, 0), 32);
    }

    #[test]
    fn a_pair_of_units_holds_a_group_that_one_cannot() {
        let (navi31, alone) = (unit("gfx1100", 2, 16), kernel(32, 192));
        let paired = KernelMetadata { pairs_units: true, ..alone.clone() };
        assert_eq!([&alone, &paired].map(|kernel| navi31.groups(96, kernel, 1024, 0)), [0, 48]);
    }

    #[test]
    fn the_best_group_is_the_largest_that_wastes_nothing() {
        let mi200 = unit("gfx90a", 4, 8);
        assert_eq!(mi200.best_group_size(&kernel(64, 16), 1024, 0), Some(1024));
        // 20 wavefronts fit: two groups of 10, but one of 16.
        assert_eq!(mi200.best_group_size(&kernel(64, 96), 1024, 0), Some(640));
        assert_eq!(mi200.best_group_size(&kernel(64, 16), 1, 0), Some(1));
        assert_eq!(mi200.best_group_size(&kernel(64, 16), 1024, 65537), None);
    }
}
