//! Hints of where managed memory will be used next.

use std::sync::Arc;

use offload_plugin_sdk::{Address, Extent, MemoryKind, Result};

use crate::memory::{Access, Memory};
use crate::queue::{Command, Queue};

/// All ranges, each an address and a size, are checked before any is enqueued.
pub fn enqueue(
    memory: &Memory,
    queue: &Arc<Queue>,
    ranges: impl Iterator<Item = (Address, usize)>,
    to_device: bool,
) -> Result<()> {
    let mut managed = Vec::new();
    for (address, width) in ranges.filter(|&(_, size)| size > 0) {
        let access =
            Access::new("an element of Mems", address, width, Extent { width, height: 1 })?;
        let owned = match access.in_own_memory(memory)? {
            None => access.in_foreign_memory(&memory.devices, &queue.device)?,
            own => own,
        };
        let moves =
            owned.filter(|it| it.kind == MemoryKind::Managed && queue.device.reaches(&it.device));
        managed.extend(moves.map(|owned| (access.range(), owned)));
    }
    if queue.is_recording() {
        // A graph does without the hint.
        return Ok(());
    }
    managed.iter().try_for_each(|(range, _)| {
        queue.enqueue(Command::Prefetch { range: range.clone(), to_device }).map(drop)
    })
}
