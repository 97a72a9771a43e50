//! Copies and fills, each one launch of a kernel from transfer/transfer.c.
//!
//! HSA's own fill blocks the caller, and its 2D copy needs a DMA engine and aligned rows. A DMA
//! engine also serves all queues in one order, so a copy behind a long kernel would hold up the rest.

use offload_plugin_sdk::{Address, Extent, Fill, Launch, Region, Result, Space, Transfer, error};

use crate::hardware::Hardware;
use crate::image::{self, Processor};
use crate::kernel::AmdKernel;
use crate::module::AmdModule;
use crate::queue::Writer;

/// Sources up to this size travel with the kernel's arguments.
pub const MAX_INLINE_UPLOAD: usize = 4096;
pub const MAX_PATTERN: usize = 1024;

/// What a work-item moves at a time.
const CHUNK: usize = 16;
const GROUP_SIZE: usize = 256;
/// Enough to hide memory latency. Beyond it, work-items loop.
const GROUPS_PER_UNIT: usize = 8;

/// transfer.c, built for the family. A gfx906 has its own, since generic code fails under its ECC.
fn code_for(processor: &Processor) -> &'static [u8] {
    let target = if processor.name == "gfx906" { processor.name } else { processor.family.target };
    macro_rules! built_for {
        ($($target:literal),*) => {
            match target {
                $($target => include_bytes!(concat!("../transfer/", $target, ".co")),)*
                other => unreachable!("a test checks that {other} is listed here"),
            }
        };
    }
    built_for!(
        "gfx9-generic",
        "gfx906",
        "gfx908",
        "gfx90a",
        "gfx9-4-generic",
        "gfx10-1-generic",
        "gfx10-3-generic",
        "gfx11-generic",
        "gfx12-generic"
    )
}

pub struct TransferKernels {
    copy: AmdKernel,
    fill: AmdKernel,
    max_groups: usize,
    _module: AmdModule,
}

impl TransferKernels {
    pub fn load(hardware: &'static Hardware) -> Result<Self> {
        let (code, _) = image::read(code_for(hardware.processor), &hardware.target)?;
        let module = AmdModule::load(hardware, code, 0)?;
        let find = |name| {
            module.find(name)?.ok_or_else(|| error!(BACKEND_FAILURE, "there is no {name} kernel"))
        };
        let max_groups = GROUPS_PER_UNIT * hardware.info.compute_units as usize;
        Ok(Self { copy: find("copy")?, fill: find("fill")?, max_groups, _module: module })
    }

    /// # Safety
    /// As for [`offload_plugin_sdk::Stream::copy`].
    pub unsafe fn copy(&self, ring: &mut Writer<'_>, transfer: &Transfer) -> Result<()> {
        let Transfer { destination, source, extent } = *transfer;
        let from = match source.space {
            Space::Device | Space::Pinned => source.address,
            // SAFETY: a pageable source is one short row, which the host may read.
            Space::Pageable => ring.stage(unsafe {
                std::slice::from_raw_parts(source.address as *const u8, extent.width)
            })?,
        };
        let grid = Grid::covering(extent, 1, self.max_groups);
        // SAFETY: the caller's promise is the same.
        unsafe { grid.run(&self.copy, ring, destination, (from, source.pitch)) }
    }

    /// # Safety
    /// As for [`offload_plugin_sdk::Stream::fill`].
    pub unsafe fn fill(&self, ring: &mut Writer<'_>, fill: &Fill<'_>) -> Result<()> {
        let period = fill.pattern.len();
        let continued = ring.reserve(period + CHUNK, CHUNK)?;
        continued.iter_mut().zip(fill.pattern.iter().cycle()).for_each(|(to, from)| *to = *from);
        let source = (continued.as_ptr() as Address, period);
        let grid = Grid::covering(fill.extent, period, self.max_groups);
        // SAFETY: the caller's promise is the same.
        unsafe { grid.run(&self.fill, ring, fill.destination, source) }
    }
}

/// Work-items across a row's chunks, and down the rows.
struct Grid {
    extent: Extent,
    group_size: [usize; 2],
    groups: [usize; 2],
}

impl Grid {
    /// One that is as wide as a row, or as a whole number of periods.
    fn covering(extent: Extent, period: usize, max_groups: usize) -> Self {
        // A full group's width is a multiple of the period's even part.
        const _: () = assert!(MAX_PATTERN <= GROUP_SIZE * CHUNK);
        let odd_part = period >> period.trailing_zeros();

        let chunks = extent.width.div_ceil(CHUNK);
        let group_width = chunks.min(GROUP_SIZE).next_power_of_two();
        let group_height = (GROUP_SIZE / group_width).min(extent.height);
        let across = chunks.div_ceil(group_width).min(max_groups.next_multiple_of(odd_part));
        let down = extent.height.div_ceil(group_height).min(max_groups.div_ceil(across));
        Self { extent, group_size: [group_width, group_height], groups: [across, down] }
    }

    /// # Safety
    /// Both sides are valid for the kernel until it has finished.
    unsafe fn run(
        &self,
        kernel: &AmdKernel,
        ring: &mut Writer<'_>,
        destination: Region,
        (source, source_pitch): (Address, usize),
    ) -> Result<()> {
        let Self { extent, group_size: [width, height], groups: [across, down] } = *self;
        let pair = |x: usize, y: usize| x | y << 32;
        // `struct Arguments` in transfer.c.
        let arguments = [
            destination.address,
            destination.pitch,
            source,
            source_pitch,
            extent.width,
            extent.height,
            pair(width, height),
            pair(across * width, down * height),
        ]
        .map(usize::to_le_bytes);
        let groups = [across as u32, down as u32, 1];
        let launch =
            Launch::new(groups, [width as u32, height as u32, 1], arguments.as_flattened());
        // SAFETY: the caller's promise, and the module lasts as long as the device.
        unsafe { kernel.dispatch(ring, &launch) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::{PROCESSORS, TargetId};

    #[test]
    fn every_processor_has_kernels_that_it_can_run() {
        for processor in PROCESSORS {
            let device = TargetId::parse(processor.name).unwrap();
            assert!(image::read(code_for(processor), &device).is_ok(), "{device}");
        }
    }
}
