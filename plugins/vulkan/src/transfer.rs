//! Copies and fills, as transfer commands. Those know nothing of rows, so each row is a region;
//! rows.rs takes the rectangles for which that costs too much.

use std::sync::Arc;

use ash::vk;
use offload_plugin_sdk::{Extent, Fill, Result, Space, Transfer};

use crate::commands::{Commands, Target};
use crate::context::Context;
use crate::device::Gpu;
use crate::memory::Place;
use crate::pace::Sort;

pub const MAX_INLINE_UPLOAD: usize = 64 << 10;
pub const MAX_PATTERN: usize = 4;

/// How much of a repeated pattern is staged, at most. Every pattern's length divides it.
const MAX_SEED: usize = 12 << 14;
/// Rows narrower than this are copied rather than filled: one region costs less than three commands.
const MIN_FILLED_ROW: usize = 1024;
const REGIONS_PER_COMMAND: usize = 256;

/// # Safety
/// As for [`offload_plugin_sdk::Stream::copy`].
pub unsafe fn copy(gpu: &Gpu, target: &mut impl Target, transfer: &Transfer) -> Result<()> {
    let &Transfer { destination, source, extent: Extent { width, height } } = transfer;
    let staged = (source.space == Space::Pageable).then(|| {
        // SAFETY: a pageable source is one valid row.
        gpu.memory.stage(unsafe { std::slice::from_raw_parts(source.address as *const u8, width) })
    });
    let staged = staged.transpose()?;
    let from = gpu.memory.place(staged.as_ref().map_or(source.address, |staged| staged.address))?;
    let to = gpu.memory.place(destination.address)?;
    let sort = Sort::of_transfer(Some(source.space), destination.space, transfer.extent);
    let rows = (0..height).map(|row| (row * source.pitch, row * destination.pitch, width));
    target.add(sort, false, |commands| {
        commands.kept.extend(staged.map(|it| Arc::new(it) as _));
        // SAFETY: the caller's promise.
        unsafe { copy_regions(&gpu.context, commands, from, to, rows) };
    })
}

/// The driver fills only aligned words. The rest is copied from a staged stretch of the pattern.
///
/// # Safety
/// As for [`offload_plugin_sdk::Stream::fill`].
pub unsafe fn fill(gpu: &Gpu, target: &mut impl Target, fill: &Fill<'_>) -> Result<()> {
    let &Fill { destination, extent: Extent { width, height }, pattern } = fill;
    let to = gpu.memory.place(destination.address)?;
    let has_words = 4 % pattern.len() == 0 && (height == 1 || width >= MIN_FILLED_ROW);
    // Each row's offset, and the columns of its words.
    let rows = (0..height).map(|row| {
        let start = row * destination.pitch;
        let head =
            if has_words { (to.at(start).offset.wrapping_neg() % 4) as usize } else { width };
        let head = head.min(width);
        (start, head..head + (width - head) / 4 * 4)
    });
    let edges = rows
        .clone()
        .flat_map(|(start, words)| [(start, 0..words.start), (start, words.end..width)]);
    let mut copied = edges
        .flat_map(|(start, columns)| {
            columns.clone().step_by(MAX_SEED).map(move |column| {
                (column % pattern.len(), start + column, MAX_SEED.min(columns.end - column))
            })
        })
        .peekable();
    let seed_size = if has_words { 8 } else { width.min(MAX_SEED) };
    let seed = copied.peek().map(|_| gpu.memory.stage(&pattern.repeat(seed_size / pattern.len())));
    let seed = seed.transpose()?;
    let from = seed.as_ref().map(|seed| gpu.memory.place(seed.address)).transpose()?;

    target.add(Sort::of_transfer(None, destination.space, fill.extent), false, |commands| {
        commands.kept.extend(seed.map(|it| Arc::new(it) as _));
        for (start, words) in rows.clone().filter(|(_, words)| !words.is_empty()) {
            let word = u32::from_ne_bytes(std::array::from_fn(|at| {
                pattern[(words.start + at) % pattern.len()]
            }));
            let offset = to.at(start + words.start).offset;
            // SAFETY: the caller's promise, and the words are aligned.
            unsafe {
                gpu.context.cmd_fill_buffer(
                    commands.raw,
                    to.buffer,
                    offset,
                    words.len() as u64,
                    word,
                )
            };
        }
        if let Some(from) = from {
            // SAFETY: the caller's promise, and the seed is as long as any part that is read of it.
            unsafe { copy_regions(&gpu.context, commands, from, to, copied) };
        }
    })
}

/// Each region is an offset from `from`, one from `to`, and a size.
///
/// # Safety
/// The regions lie within the buffers.
unsafe fn copy_regions(
    context: &Context,
    commands: &Commands,
    from: Place,
    to: Place,
    regions: impl Iterator<Item = (usize, usize, usize)>,
) {
    let mut regions = regions.map(|(source, destination, size)| vk::BufferCopy {
        src_offset: from.at(source).offset,
        dst_offset: to.at(destination).offset,
        size: size as u64,
    });
    loop {
        let some: Vec<_> = regions.by_ref().take(REGIONS_PER_COMMAND).collect();
        if some.is_empty() {
            return;
        }
        // SAFETY: the buffer is recording, and the caller's promise.
        unsafe { context.cmd_copy_buffer(commands.raw, from.buffer, to.buffer, &some) };
    }
}
