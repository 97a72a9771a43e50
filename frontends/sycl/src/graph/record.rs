//! Makes the runtime's graphs of a command buffer.
//!
//! A graph would keep the bytes that pageable memory had when it was recorded, and holds the work of
//! only one device. Such commands are enqueued at each submission, between graphs of the others.

use std::ops::Range;

use super::Node;
use crate::device::Device;
use crate::error::Result;
use crate::ol;

/// The most commands that run side by side.
const BRANCHES: usize = 16;

/// Stretches of the commands, in order.
pub struct Recording(Vec<(Range<usize>, Option<ol::Graph>)>);

impl Recording {
    /// The earlier recording's graphs are updated where that is possible, which is far cheaper.
    pub fn new(device: &Device, nodes: &[Node], earlier: Option<Self>) -> Result<Self> {
        let kinds = Vec::from_iter(nodes.iter().map(|node| node.command.can_be_recorded(device)));
        let (mut earlier, mut stretches) = (earlier.into_iter().flat_map(|it| it.0), Vec::new());
        let mut start = 0;
        for same in kinds.chunk_by(|one, next| one == next) {
            let range = start..start + same.len();
            start = range.end;
            let new = same[0].then(|| record(device, nodes, range.clone())).transpose()?;
            let old = earlier.next().and_then(|(_, graph)| graph);
            let updated = old.filter(|old| new.as_ref().is_some_and(|new| old.update(new).is_ok()));
            stretches.push((range, updated.or(new)));
        }
        Ok(Self(stretches))
    }

    pub fn enqueue(&self, device: &Device, nodes: &[Node], lane: ol::Queue) -> Result {
        self.0.iter().try_for_each(|(range, graph)| match graph {
            Some(graph) => Ok(lane.launch_graph(graph)?),
            None => nodes[range.clone()].iter().try_for_each(|it| it.command.enqueue(device, lane)),
        })
    }
}

/// A queue of a recording, and the last command that it was given.
struct Branch {
    queue: ol::OwnedQueue,
    last: Option<usize>,
}

fn record(device: &Device, nodes: &[Node], range: Range<usize>) -> Result<ol::Graph> {
    let mut branches = vec![Branch { queue: device.ol.create_queue()?, last: None }];
    let trunk = *branches[0].queue;
    trunk.begin_graph()?;
    let outcome = record_branches(device, nodes, range, &mut branches);
    let graph = trunk.end_graph();
    outcome.and(Ok(graph?))
}

/// A command follows one that it depends on, and otherwise begins a branch.
fn record_branches(
    device: &Device,
    nodes: &[Node],
    range: Range<usize>,
    branches: &mut Vec<Branch>,
) -> Result {
    let (root, mut ends) = (branches[0].queue.record()?, Vec::new());
    for index in range.clone() {
        let Node { command, after, .. } = &nodes[index];
        let after = || after.iter().map(|&it| it as usize).filter(|it| range.contains(it));
        let is_free = |it: &Branch| it.last.is_none_or(|last| after().any(|it| it == last));
        let chosen = match branches.iter().position(is_free) {
            Some(free) => free,
            None if branches.len() == BRANCHES => index % BRANCHES,
            None => {
                let queue = device.ol.create_queue()?;
                queue.wait_for(&root)?;
                branches.push(Branch { queue, last: None });
                branches.len() - 1
            }
        };
        let Branch { queue, last } = &mut branches[chosen];
        for earlier in after().filter(|&earlier| Some(earlier) != *last) {
            queue.wait_for(&ends[earlier - range.start])?;
        }
        command.enqueue(device, **queue)?;
        ends.push(queue.record()?);
        *last = Some(index);
    }
    let trunk = *branches[0].queue;
    branches[1..].iter().try_for_each(|branch| Ok(trunk.wait_for(&branch.queue.record()?)?))
}
