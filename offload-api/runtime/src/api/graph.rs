//! The API's functions on graphs.

use std::sync::Arc;

use offload_abi::{GraphHandle, QueueHandle};
use offload_plugin_sdk::Result;

use super::lifecycle::{call, release};
use super::queue::QUEUES;
use crate::base::handle::{Kind, Table};
use crate::ops::graph::Graph;
use crate::profile;

pub(super) static GRAPHS: Table<Graph> = Table::new(Kind::Graph);

pub fn begin_graph(handle: QueueHandle) -> Result<()> {
    call(|runtime| {
        let queue = QUEUES.get(handle.0)?;
        runtime.recordings.begin(&queue)?;
        // A destruction meanwhile may have come too early to discard the recording.
        QUEUES
            .get(handle.0)
            .map(drop)
            .inspect_err(|_| drop(runtime.recordings.leave(&queue, &runtime.memory)))
    })
}

pub fn end_graph(queue: QueueHandle) -> Result<GraphHandle> {
    call(|runtime| {
        let graph =
            runtime.recordings.end(&QUEUES.get(queue.0)?, &runtime.memory, &runtime.reclaimer)?;
        let handle = GRAPHS.insert(Arc::new(graph))?;
        profile::note_address("graph", handle);
        Ok(GraphHandle(handle))
    })
}

pub fn launch_graph(queue: QueueHandle, graph: GraphHandle) -> Result<()> {
    profile::note_address("graph", graph.0);
    call(|runtime| {
        let (queue, graph) = (QUEUES.get(queue.0)?, GRAPHS.get(graph.0)?);
        match queue.is_recording() {
            true => runtime.recordings.add(&queue, graph.part_for(&queue)?),
            false => graph.launch(&queue, &runtime.memory, &runtime.reclaimer),
        }
    })
}

pub fn update_graph(graph: GraphHandle, source: GraphHandle) -> Result<()> {
    profile::note_address("graph", graph.0);
    call(|runtime| {
        GRAPHS.get(graph.0)?.update(&*GRAPHS.get(source.0)?, &runtime.reclaimer)?;
        runtime.reclaimer.watch();
        Ok(())
    })
}

pub fn destroy_graph(graph: GraphHandle) -> Result<()> {
    release(false, |_| GRAPHS.remove(graph.0).map(|graph| || drop(graph)))
}
