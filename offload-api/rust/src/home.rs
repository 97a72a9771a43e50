//! What a buffer shares with the graphs that name it.

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use crate::Queue;
use crate::allocation::Allocation;
use crate::program::LentGlobal;

/// Device memory, and the queue that orders all work on it.
pub struct Home {
    pub(crate) queue: Queue,
    pub(crate) owner: Owner,
}

pub(crate) enum Owner {
    Allocation { _memory: Allocation },
    Temporary(Allocation),
    Global(LentGlobal),
}

impl Home {
    /// If not, every launch of a graph that has named it is in the queue.
    pub(crate) fn is_in_a_graph(self: &Arc<Self>) -> bool {
        let owners = Arc::strong_count(self);
        fence(Ordering::Acquire);
        owners > 1
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        match &mut self.owner {
            Owner::Allocation { .. } => {}
            Owner::Temporary(memory) => memory.free_in_order(&self.queue),
            Owner::Global(global) => global.give_back(&self.queue),
        }
    }
}
