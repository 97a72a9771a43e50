//! Copies and fills, shared among threads when they are large.

use std::ops::Range;
use std::ptr::{copy_nonoverlapping, write_bytes};

use offload_plugin_sdk::fork_join::Team;
use offload_plugin_sdk::{Address, Extent, Fill, Region, Result, Transfer, error};

/// The least work worth handing to another core.
const UNIT: usize = 128 << 10;

/// A run of the pattern that is long enough to copy fast, and stays in the first-level cache.
const TILE: usize = 8 << 10;

/// # Safety
/// Both regions are valid for the extent.
pub unsafe fn copy(team: &Team, transfer: &Transfer) {
    let (to, from) = (transfer.destination, transfer.source);
    let (written, read) = (span(to, transfer.extent), span(from, transfer.extent));
    if written.start < read.end && read.start < written.end {
        // SAFETY: the caller's promise is the same.
        return unsafe { transfer.copy_on_host() };
    }
    for_each_piece(team, transfer.extent, |row, columns| {
        let from = from.at(row, columns.start).address as *const u8;
        let to = to.at(row, columns.start).address as *mut u8;
        // SAFETY: the piece lies within both regions, which do not overlap.
        unsafe { copy_nonoverlapping(from, to, columns.len()) };
    });
}

/// # Safety
/// The region is valid for the extent.
pub unsafe fn fill(team: &Team, &Fill { destination, extent, pattern }: &Fill<'_>) -> Result<()> {
    let at = move |row, column| destination.at(row, column).address as *mut u8;
    let byte = pattern[0];
    if pattern.iter().all(|&other| other == byte) {
        // SAFETY: each piece lies within the region.
        for_each_piece(team, extent, |row, columns| unsafe {
            write_bytes(at(row, columns.start), byte, columns.len());
        });
        return Ok(());
    }
    // Always a copy, because the pattern may lie in the region.
    let tile = tile(pattern, TILE.min(extent.width).next_multiple_of(pattern.len()))?;
    for_each_piece(team, extent, |row, Range { start: mut column, end }| {
        let mut phase = if column == 0 { 0 } else { column % pattern.len() };
        while column < end {
            let length = (tile.len() - phase).min(end - column);
            // SAFETY: the bytes lie within the piece and within the tile.
            unsafe { copy_nonoverlapping(tile[phase..].as_ptr(), at(row, column), length) };
            column += length;
            phase = 0;
        }
    });
    Ok(())
}

fn tile(pattern: &[u8], size: usize) -> Result<Vec<u8>> {
    let mut tile = Vec::new();
    tile.try_reserve_exact(size).map_err(|_| {
        error!(OUT_OF_RESOURCES, "there is no memory to copy a pattern into {size} bytes")
    })?;
    tile.extend_from_slice(pattern);
    while tile.len() < size {
        tile.extend_from_within(..tile.len().min(size - tile.len()));
    }
    Ok(tile)
}

fn span(region: Region, extent: Extent) -> Range<Address> {
    region.address..region.at(extent.height - 1, extent.width).address
}

/// Covers the extent with pieces of single rows, which it splits by bytes and not by rows.
fn for_each_piece(team: &Team, extent: Extent, piece: impl Fn(usize, Range<usize>) + Sync) {
    let Extent { width, .. } = extent;
    let units = (extent.bytes() / UNIT).max(1) as u64;
    let offset = |unit| if unit == units { extent.bytes() } else { unit as usize * UNIT };
    team.share(units, |claims| {
        for claimed in claims {
            let start = offset(claimed.start);
            let mut left = offset(claimed.end) - start;
            let (mut row, mut column) = (start / width, start % width);
            while left > 0 {
                let length = left.min(width - column);
                piece(row, column..column + length);
                left -= length;
                (row, column) = (row + 1, 0);
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use offload_plugin_sdk::{Errc, Space};

    use super::*;

    fn region(bytes: &mut [u8], pitch: usize) -> Region {
        Region { address: bytes.as_mut_ptr() as Address, pitch, space: Space::Device }
    }

    const SHAPES: [(usize, usize); 4] = [(17, 3), (17 * 40_001, 1), (17 * 9001, 5), (34, 20_000)];

    #[test]
    fn fills_keep_the_phase_across_threads_and_spare_the_gaps() {
        let team = Team::new("test", 3);
        for (width, height) in SHAPES {
            for pattern in [(1..=17).collect(), vec![9; 17]] {
                let pitch = width + 3;
                let mut bytes = vec![0; pitch * height];
                let (destination, extent) = (region(&mut bytes, pitch), Extent { width, height });
                // SAFETY: the vector holds the whole extent.
                unsafe { fill(&team, &Fill { destination, extent, pattern: &pattern }) }.unwrap();
                let row = [pattern.repeat(width / 17), vec![0; 3]].concat();
                assert!(bytes == row.repeat(height), "{width} x {height}");
            }
        }
    }

    #[test]
    fn a_tile_that_does_not_fit_is_an_error() {
        assert_eq!(tile(&[1, 2], 1 << 62).unwrap_err().code(), Errc::OUT_OF_RESOURCES);
    }

    #[test]
    fn copies_change_the_pitch() {
        let team = Team::new("test", 3);
        for (width, height) in SHAPES {
            let mut from: Vec<u8> = (0..width * height).map(|index| (index % 251) as u8).collect();
            let mut to = vec![255; (width + 1) * height];
            let transfer = Transfer {
                destination: region(&mut to, width + 1),
                source: region(&mut from, width),
                extent: Extent { width, height },
            };
            // SAFETY: the vectors hold the whole extent.
            unsafe { copy(&team, &transfer) };
            let rows = from.chunks(width).flat_map(|row| [row, &[255]]);
            assert!(to == rows.collect::<Vec<_>>().concat(), "{width} x {height}");
        }
    }
}
