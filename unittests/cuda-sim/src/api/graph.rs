//! Building graphs, changing them and launching them.

use super::copy::{self, Copy3D, MemsetNode};
use super::launch::KernelNode;
use super::{Out, current_stream};
use crate::capture::{self, Graph, Node, Work};
use crate::context;
use crate::dispatch::entry_points;
use crate::hardware::GRAPH_NODE_BATCH;
use crate::objects::{Handle, OBJECTS, lookup, new_handle};
use crate::status::{Result, Status, require_valid};
use std::sync::atomic::Ordering;

pub(super) fn add_graph(out: Out<Handle>, graph: Graph) -> Result {
    let handle = new_handle();
    out.set(handle)?;
    OBJECTS.lock().graphs.insert(handle, graph);
    Ok(())
}

fn destroy_graph(handle: Handle) -> Result {
    let graph = OBJECTS.lock().graphs.remove(&handle);
    require_valid(graph.is_some())
}

/// Nodes that a C caller names, who vouches that there are so many.
struct After(*const Handle, usize);

fn add_node(out: Out<Handle>, graph: Handle, After(first, count): After, work: Work) -> Result {
    require_valid(count == 0 || !first.is_null())?;
    let (handle, mut objects) = (new_handle(), OBJECTS.lock());
    let graph = objects.graphs.get_mut(&graph).ok_or(Status::INVALID_VALUE)?;
    let mut after = Vec::new();
    for index in 0..count {
        // SAFETY: the caller gives `count` of them.
        let position = position_of(graph, unsafe { *first.add(index) })?;
        require_valid(!after.contains(&position))?;
        after.push(position);
    }
    graph.push(Node { handle, after, work });
    out.set(handle)
}

fn position_of(graph: &Graph, node: Handle) -> Result<usize> {
    graph.binary_search_by_key(&node, |node| node.handle).map_err(|_| Status::INVALID_VALUE)
}

/// The latest node that may run goes first, so that a missing dependency shows.
fn run(graph: &Graph) -> Result {
    let (mut is_done, mut pending) = (vec![false; graph.len()], Vec::from_iter(0..graph.len()));
    while let Some(&at) = pending.last() {
        match graph[at].after.iter().find(|&&earlier| !is_done[earlier]) {
            Some(&earlier) => pending.push(earlier),
            None if std::mem::replace(&mut is_done[at], true) => _ = pending.pop(),
            None => (graph[at].work)()?,
        }
    }
    Ok(())
}

entry_points! { NoFault:
    fn cuGraphCreate(out: Out<Handle>, flags: u32) {
        require_valid(flags == 0).and_then(|()| add_graph(out, Graph::new()))
    }

    fn cuGraphAddKernelNode(
        out: Out<Handle>,
        graph: Handle,
        after: *const Handle,
        count: usize,
        node: Option<&KernelNode>,
    ) {
        add_node(out, graph, After(after, count), node.ok_or(Status::INVALID_VALUE)?.work()?)
    }

    fn cuGraphAddMemcpyNode(
        out: Out<Handle>,
        graph: Handle,
        after: *const Handle,
        count: usize,
        node: Option<&Copy3D>,
        _context: Handle,
    ) {
        let work = copy::copy_node(node.ok_or(Status::INVALID_VALUE)?)?;
        add_node(out, graph, After(after, count), work)
    }

    fn cuGraphAddMemsetNode(
        out: Out<Handle>,
        graph: Handle,
        after: *const Handle,
        count: usize,
        node: Option<&MemsetNode>,
        _context: Handle,
    ) {
        let work = copy::memset_node(node.ok_or(Status::INVALID_VALUE)?)?;
        add_node(out, graph, After(after, count), work)
    }

    fn cuGraphInstantiateWithFlags(out: Out<Handle>, graph: Handle, _flags: u64) {
        let (graph, context) = (lookup(|objects| &objects.graphs, graph)?, context::current()?);
        let before = context.instantiated_nodes.fetch_add(graph.len(), Ordering::Relaxed);
        if before / GRAPH_NODE_BATCH != (before + graph.len()) / GRAPH_NODE_BATCH {
            context::wait_for_device_exclusively(context.device)?;
        }
        add_graph(out, graph)
    }

    fn cuGraphExecKernelNodeSetParams(graph: Handle, node: Handle, new: Option<&KernelNode>) {
        let work = new.ok_or(Status::INVALID_VALUE)?.work()?;
        let mut objects = OBJECTS.lock();
        let graph = objects.graphs.get_mut(&graph).ok_or(Status::INVALID_VALUE)?;
        let position = position_of(graph, node)?;
        let old = std::mem::replace(&mut graph[position].work, work);
        drop((objects, old));
        Ok(())
    }

    fn cuGraphLaunch(graph: Handle, stream: Handle) {
        let graph = lookup(|objects| &objects.graphs, graph)?;
        capture::submit(&current_stream(stream)?, move || run(&graph)).map(drop)
    }
}

entry_points! { Init:
    fn cuGraphDestroy(graph: Handle) {
        destroy_graph(graph)
    }

    fn cuGraphExecDestroy(graph: Handle) {
        destroy_graph(graph)
    }
}
