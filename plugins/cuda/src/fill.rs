//! Fills: the driver's memset where it applies, and the kernel in `fill.ptx` for all else.

use offload_plugin_sdk::{Extent, Fill, Launch, Region, Result, Space};

use crate::context::{Context, Current, attribute_of};
use crate::helper::Helpers;
use crate::kernel::{launch_node, with_packed};
use crate::sys::{KernelNode, MemsetNode, RawStream, cuda, pointer_attribute};

pub const MAX_PATTERN: usize = 512;

/// The widths of the kernel's stores.
const UNITS: [usize; 3] = [16, 4, 1];
const CACHE_LINE: usize = 128;
const GROUP_SIZE: usize = 256;
const GROUPS_PER_MULTIPROCESSOR: usize = 8;
/// A smaller fill gains less from wide stores than launches for its ragged edges cost.
const MIN_BYTES_TO_SPLIT: usize = 1 << 20;
const MIN_WIDTH_TO_SPLIT: usize = 256;

/// A part of a fill, in the driver's form.
pub enum Step<'a> {
    Set(MemsetNode),
    Launch(&'a KernelNode),
}

/// The parameters in `fill.ptx`.
#[repr(C)]
struct Arguments {
    address: usize,
    pitch: usize,
    row_bytes: usize,
    height: usize,
    unit: u32,
    columns: u32,
    rows: u32,
    length: u32,
    pattern: [u8; MAX_PATTERN + UNITS[0]],
}

impl Step<'_> {
    /// # Safety
    /// As for [`offload_plugin_sdk::Stream::fill`].
    pub unsafe fn enqueue(self, current: &Current, stream: RawStream) -> Result<()> {
        // SAFETY: the context is current, and the caller vouches for the range.
        unsafe {
            match self {
                Self::Launch(node) => launch_node(current, stream, node),
                Self::Set(MemsetNode { address, value, value_bytes, width, .. }) => {
                    Ok(match value_bytes {
                        1 => cuda!(cuMemsetD8Async(address, value as u8, width, stream)),
                        2 => cuda!(cuMemsetD16Async(address, value as u16, width, stream)),
                        _ => cuda!(cuMemsetD32Async(address, value, width, stream)),
                    }?)
                }
            }
        }
    }
}

/// Lends the steps of a fill, of which there is at least one.
pub fn in_steps(
    context: &Context,
    current: &Current,
    helpers: &Helpers,
    fill: &Fill,
    mut take: impl FnMut(Step) -> Result<()>,
) -> Result<()> {
    let mut fill = *fill;
    let Region { address, space, .. } = &mut fill.destination;
    // What another library has registered arrives at the host's address.
    if *space == Space::Pinned && context.hardware.aliases_registered_memory {
        // SAFETY: the attribute is an address.
        *address = unsafe { attribute_of(current, *address, pointer_attribute::DEVICE_POINTER) }?;
    }
    let (address, Extent { width, height }, length) = (*address, fill.extent, fill.pattern.len());
    if height == 1 && matches!(length, 1 | 2 | 4) && address.is_multiple_of(length) {
        let value = fill.pattern.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte));
        let (value_bytes, pitch, width) = (length as u32, width, width / length);
        return take(Step::Set(MemsetNode { address, pitch, value, value_bytes, width, height }));
    }

    let (mut head, mut body) = (0, width);
    if fill.extent.bytes() >= MIN_BYTES_TO_SPLIT && width >= MIN_WIDTH_TO_SPLIT {
        let unit = widest_unit(row_step(&fill));
        let start = if row_step(&fill).is_multiple_of(CACHE_LINE) { CACHE_LINE } else { unit };
        head = address.next_multiple_of(start) - address;
        body = (width - head) / unit * unit;
    }
    let threads =
        context.hardware.multiprocessors as usize * GROUPS_PER_MULTIPROCESSOR * GROUP_SIZE;
    let parts = [0..head, head..head + body, head + body..width];
    parts.into_iter().filter(|columns| !columns.is_empty()).try_for_each(|columns| {
        let arguments = plan(threads, &fill, columns.start, columns.len());
        let groups = (arguments.columns * arguments.rows).div_ceil(GROUP_SIZE as u32);
        // SAFETY: the struct has no padding.
        let arguments = unsafe {
            std::slice::from_raw_parts((&raw const arguments).cast(), size_of::<Arguments>())
        };
        let launch = Launch::new([groups, 1, 1], [GROUP_SIZE as u32, 1, 1], arguments);
        with_packed(helpers.fill.function()?, &launch, |node| take(Step::Launch(node)))
    })
}

/// Fills `width` bytes of each row, from `column` on.
fn plan(threads: usize, fill: &Fill, column: usize, width: usize) -> Arguments {
    let (address, length) = (fill.destination.address + column, fill.pattern.len());
    let unit = widest_unit(address | width | row_step(fill));
    // Whole patterns, and whole warps so that their stores stay aligned.
    let step = 32 * (length >> length.trailing_zeros().min(unit.ilog2()));
    let columns = (width / unit).min((threads / step).max(1) * step);
    let rows = (threads / columns).clamp(1, fill.extent.height);
    let mut pattern = [0; _];
    let repeated = fill.pattern.iter().cycle().skip(column % length).take(length + unit);
    pattern.iter_mut().zip(repeated).for_each(|(byte, value)| *byte = *value);
    Arguments {
        address,
        pitch: fill.destination.pitch,
        row_bytes: width,
        height: fill.extent.height,
        unit: unit as u32,
        columns: columns as u32,
        rows: rows as u32,
        length: length as u32,
        pattern,
    }
}

fn row_step(fill: &Fill) -> usize {
    if fill.extent.height == 1 { 0 } else { fill.destination.pitch }
}

fn widest_unit(bytes: usize) -> usize {
    UNITS.into_iter().find(|&unit| bytes.is_multiple_of(unit)).unwrap_or(1)
}
