//! Finds lane operations whose lanes may come to them in different rounds of a loop.
//!
//! A lane that branches around such an operation, and goes round again, is still waited for. On
//! stacks it is. In a vector it would only be missing.

use std::collections::BTreeSet;

use super::divergence::Divergence;
use super::graph::{Id, Kind, LaneOperation};
use super::regions::{Kernel, Region};
use crate::ir::Result;

pub fn check(kernel: &Kernel, lanes: &Divergence) -> Result<()> {
    for (region, control) in kernel.regions.iter().zip(&lanes.control) {
        for head in region.heads() {
            // A mask that the round computes, as with a ballot, names the lanes that do come.
            let is_fixed = |id: Id| {
                kernel.nodes[id].is_leaf() || !region.span(head).contains(&kernel.home[id])
            };
            let waits = |&id: &Id| match kernel.nodes[id].kind {
                Kind::Lanes(LaneOperation::Mask) => false,
                Kind::Lanes(_) => is_fixed(kernel.nodes[id].args[0]),
                _ => false,
            };
            let branches = region.span(head).filter(|&at| control[at].diverges);
            let mut blocks = branches.flat_map(|branch| apart(region, head, branch));
            if blocks.any(|at| region.blocks[at].nodes.iter().any(waits)) {
                return Err("may come to one in different rounds of a loop".into());
            }
        }
    }
    Ok(())
}

/// The blocks that lanes run after a branch, until those that stay in a loop have met again.
fn apart(region: &Region, head: usize, branch: usize) -> BTreeSet<usize> {
    const NEXT_ROUND: usize = usize::MAX;
    let targets = |at: usize| {
        let targets = region.blocks[at].exit.edges().iter().map(|edge| edge.target);
        let staying = targets.filter(|target| region.span(head).contains(target));
        staying.map(|target| if target == head { NEXT_ROUND } else { target })
    };
    let (mut ahead, mut passed) = (BTreeSet::from_iter(targets(branch)), BTreeSet::new());
    while ahead.len() > 1
        && let Some(at) = ahead.pop_first()
    {
        passed.insert(at);
        ahead.extend(targets(at).filter(|target| !passed.contains(target)));
    }
    passed
}
