//! Copies and fills of many narrow rows, as launches of rows/rows.comp. A transfer command would
//! pay for each row.

use std::sync::{Arc, OnceLock};

use offload_plugin_sdk::{Extent, Fill, Kernel, Launch, Module, Region, Result, Transfer};

use crate::commands::Target;
use crate::device::Gpu;
use crate::encoder::Encoder;
use crate::module::VulkanModule;

const IMAGE: &[u8] = include_bytes!("../rows/rows.spv");

/// Every device allows this group size, and this many groups.
const GROUP_SIZE: usize = 128;
const MAX_GROUPS: usize = 65_535;
/// Up to this many rows cost less as transfers than as a launch.
const FEW_ROWS: usize = 4;
/// Moving a wider row takes longer than starting its transfer, which is 2 µs on an H200.
const MAX_WIDTH: usize = 512 << 10;
const MAX_WIDTH_IN_SOFTWARE: usize = 256;

pub struct RowKernel {
    /// Loaded on first need. `None` on a device that cannot run it.
    kernel: OnceLock<Option<Box<dyn Kernel>>>,
    gpu: Arc<Gpu>,
}

pub struct Rows<'a> {
    destination: Region,
    source: Source<'a>,
    extent: Extent,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Memory(Region),
    Pattern(&'a [u8]),
}

impl From<&Transfer> for Rows<'_> {
    fn from(&Transfer { destination, source, extent }: &Transfer) -> Self {
        Self { destination, source: Source::Memory(source), extent }
    }
}

impl<'a> From<&Fill<'a>> for Rows<'a> {
    fn from(&Fill { destination, extent, pattern }: &Fill<'a>) -> Self {
        Self { destination, source: Source::Pattern(pattern), extent }
    }
}

impl RowKernel {
    pub fn new(gpu: &Arc<Gpu>) -> Self {
        Self { kernel: OnceLock::new(), gpu: gpu.clone() }
    }

    /// Returns false, having done nothing, if transfer commands are the better or the only way.
    ///
    /// # Safety
    /// The target is this device's, and the rows are valid until the work has finished.
    pub unsafe fn try_run(
        &self,
        encoder: &Encoder,
        to: &mut impl Target,
        rows: Rows<'_>,
    ) -> Result<bool> {
        let is_software = self.gpu.context.physical.is_software();
        let max_width = if is_software { MAX_WIDTH_IN_SOFTWARE } else { MAX_WIDTH };
        if rows.extent.height <= FEW_ROWS
            || rows.extent.width > max_width
            || u32::try_from(rows.destination.pitch | rows.source_pitch()).is_err()
        {
            return Ok(false);
        }
        let Some(kernel) = self.kernel()? else { return Ok(false) };
        // SAFETY: the caller's promise, and each stream holds the kernel.
        let launch = |launch: &Launch<'_>| unsafe { encoder.launch(to, kernel, launch) };
        rows.for_each_launch(&self.gpu, launch).map(|()| true)
    }

    fn kernel(&self) -> Result<Option<&dyn Kernel>> {
        if let Some(kernel) = self.kernel.get() {
            return Ok(kernel.as_deref());
        }
        let kernel = match self.gpu.context.physical.read_image(IMAGE) {
            Ok(image) => VulkanModule::new(&self.gpu, image, None)?.kernel(c"main")?,
            // Access to single bytes is optional.
            Err(_) => None,
        };
        Ok(self.kernel.get_or_init(|| kernel).as_deref())
    }
}

impl Rows<'_> {
    fn source_pitch(&self) -> usize {
        if let Source::Memory(source) = self.source { source.pitch } else { 0 }
    }

    fn for_each_launch(
        &self,
        gpu: &Gpu,
        mut launch: impl FnMut(&Launch<'_>) -> Result<()>,
    ) -> Result<()> {
        let Extent { width, height } = self.extent;
        let (to, to_pitch) =
            (gpu.memory.place(self.destination.address)?.address, self.destination.pitch);
        let from_pitch = self.source_pitch();
        let (from, has_words) = match self.source {
            Source::Memory(source) => {
                let from = gpu.memory.place(source.address)?.address;
                (from, (from | from_pitch).is_multiple_of(4))
            }
            Source::Pattern(pattern) => {
                let word =
                    u32::from_le_bytes(std::array::from_fn(|at| pattern[at % pattern.len()]));
                (word as usize | pattern.len() << 32, 4 % pattern.len() == 0)
            }
        };
        let unit = if has_words && (to | to_pitch | width).is_multiple_of(4) { 4 } else { 1 };
        let units_per_row = width / unit;
        let rows_per_launch = MAX_GROUPS * GROUP_SIZE / units_per_row;
        for row in (0..height).step_by(rows_per_launch) {
            let (to, from) = (to + row * to_pitch, from + row * from_pitch);
            let units = units_per_row * rows_per_launch.min(height - row);
            let arguments =
                [to, to >> 32, from, from >> 32, to_pitch, from_pitch, unit, units_per_row, units]
                    .map(|word| (word as u32).to_ne_bytes());
            let [groups, group_size] =
                [units.div_ceil(GROUP_SIZE), GROUP_SIZE].map(|x| [x as u32, 1, 1]);
            launch(&Launch::new(groups, group_size, arguments.as_flattened()))?;
        }
        Ok(())
    }
}
