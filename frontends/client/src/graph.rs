//! Recorded work.

use offload_abi::GraphHandle;

use crate::{Queue, Result};

/// Launches of it that are enqueued still run after it is dropped.
#[derive(Debug)]
pub struct Graph(GraphHandle);

impl Queue {
    /// Makes it record its work instead of running it.
    pub fn begin_graph(self) -> Result {
        call!(olBeginGraph(self.handle))
    }

    pub fn end_graph(self) -> Result<Graph> {
        get!(olEndGraph(self.handle)).map(Graph)
    }

    #[inline]
    pub fn launch_graph(self, graph: &Graph) -> Result {
        call!(olLaunchGraph(self.handle, graph.0))
    }
}

impl Graph {
    /// Takes on the work of another of the same shape.
    pub fn update(&self, source: &Self) -> Result {
        call!(olUpdateGraph(self.0, source.0))
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // The handle is live, so this fails only in a child of `fork`.
        let _ = call!(olDestroyGraph(self.0));
    }
}
