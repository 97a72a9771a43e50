//! Copies and fills so large that work-items loop. The simulated GPU's grid spans 256 KiB.

use offload_plugin_sdk::{Extent, Fill, MemoryKind, Region, Space, Transfer};
use offload_test_support::Outcome;

use crate::gpu::Gpu;

/// Odd rows at an odd address.
fn rows(bytes: &[u8], pitch: usize) -> Region {
    Region { address: bytes.as_ptr() as usize + 1, pitch, space: Space::Device }
}

pub fn fills_wider_than_the_grid_keep_their_phase() -> Outcome {
    let gpu = Gpu::with("")?;
    let queue = gpu.queue();
    for period in [1, 3, 16, 17, 48, 100, 1000, 1024] {
        let pattern = Vec::from_iter((0..period).map(|index| (index % 251) as u8 + 1));
        let row = pattern.repeat(1_100_000 / period);
        let (extent, pitch) = (Extent { width: row.len(), height: 2 }, row.len() + 3);
        let bytes = gpu.bytes(1 + 2 * pitch);
        // SAFETY: the rows lie within the bytes.
        unsafe {
            queue.stream.fill(&Fill { destination: rows(bytes, pitch), extent, pattern: &pattern })
        }?;
        queue.sync()?;
        assert!(*bytes == [&[0], &row[..], &[0; 3], &row, &[0; 3]].concat(), "period {period}");
    }
    Ok(())
}

pub fn copies_taller_and_wider_than_the_grid_are_whole() -> Outcome {
    let gpu = Gpu::with("")?;
    let queue = gpu.queue();
    for (width, height) in [(3, 40_000), (47, 9000), (4097, 70), (600_007, 2)] {
        let (from, to) = (gpu.bytes(1 + height * (width + 2)), gpu.bytes(1 + height * (width + 5)));
        (0_u32..).zip(&mut *from).for_each(|(index, byte)| *byte = (index % 251) as u8 + 1);
        let (source, destination) = (rows(from, width + 2), rows(to, width + 5));
        // SAFETY: the rows lie within the bytes.
        unsafe {
            queue.stream.copy(&Transfer { destination, source, extent: Extent { width, height } })
        }?;
        queue.sync()?;
        let expected =
            from[1..].chunks(width + 2).flat_map(|row| [&row[..width], &[0; 5]].concat());
        assert!(to.iter().copied().eq([0].into_iter().chain(expected)), "{width} by {height}");
    }
    Ok(())
}

/// To the runtime, these allocations would be another library's.
pub fn memory_is_located_by_its_owner() -> Outcome {
    let gpu = Gpu::with("")?;
    let address = gpu.device.allocate(MemoryKind::Device, 8192)?;
    let found = gpu.device.locate(address + 5000).unwrap();
    assert_eq!(
        (found.kind, found.range, found.adapter),
        (MemoryKind::Device, address..address + 8192, 0)
    );
    for other in [gpu.word().address(), &raw const gpu as usize, 0] {
        assert!(gpu.device.locate(other).is_none());
    }
    Ok(())
}
