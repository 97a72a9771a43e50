//! Finds lane operations whose lanes may come to them in different rounds of a loop.
//!
//! A lane that branches around such an operation, and goes round again, is still waited for. On
//! stacks it is. In a vector it would only be missing.

use std::collections::BTreeSet;

use super::divergence::{Control, Divergence};
use super::graph::{Exit, Id, Kind, LaneOperation, Node};
use super::regions::{Kernel, Region};
use crate::ir::Result;

pub fn check(kernel: &Kernel, lanes: &Divergence) -> Result<()> {
    for (region, control) in kernel.regions.iter().zip(&lanes.control) {
        if has_twins(kernel, region, lanes, control) {
            return Err(
                "may come to one at different places, as in different rounds of an unrolled loop"
                    .into(),
            );
        }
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

/// Unrolling leaves a copy of the operation for each round, each behind a branch. So this looks for
/// lanes that branch around one operation, and may then branch to another like it.
fn has_twins(kernel: &Kernel, region: &Region, lanes: &Divergence, control: &[Control]) -> bool {
    let whole = with_whole_warp(kernel, region);
    let operations = |at: usize| {
        let nodes = if whole.contains(&at) { &[][..] } else { &region.blocks[at].nodes };
        nodes.iter().filter_map(|&id| match &kernel.nodes[id] {
            Node { kind: Kind::Lanes(LaneOperation::Mask), .. } => None,
            // Masks that differ among the lanes keep them apart.
            Node { kind: Kind::Lanes(operation), args, .. } => {
                lanes.shapes[args[0]].is_uniform().then_some((*operation as u8, args[0]))
            }
            _ => None,
        })
    };
    let arms = |branch: usize| {
        let Exit::Branch(condition, edges) = &region.blocks[branch].exit else { return None };
        let ahead = edges.each_ref().map(|edge| ahead(region, branch, edge.target));
        Some([0, 1].map(|side| Arm {
            branch,
            taken_if: (*condition, side),
            operations:
                ahead[side].difference(&ahead[1 - side]).flat_map(|&at| operations(at)).collect(),
            others_ahead: ahead[1 - side].clone(),
        }))
    };
    let branches = (0..region.blocks.len()).filter(|&at| control[at].diverges);
    let arms: Vec<_> =
        branches.filter_map(arms).flatten().filter(|arm| !arm.operations.is_empty()).collect();
    arms.iter().any(|first| {
        arms.iter().any(|second| {
            (second.branch == first.branch || first.others_ahead.contains(&second.branch))
                && second.taken_if != first.taken_if
                && !first.operations.is_disjoint(&second.operations)
        })
    })
}

/// The blocks that run only once a vote has found all lanes there, as sums and scans have them.
fn with_whole_warp(kernel: &Kernel, region: &Region) -> BTreeSet<usize> {
    let node = |id: Id| &kernel.nodes[id];
    let guarded = |at: usize| {
        let Exit::Branch(condition, edges) = &region.blocks[at].exit else { return None };
        let Node { kind: Kind::Compare(predicate), args, .. } = node(*condition) else {
            return None;
        };
        let Node { kind: Kind::Lanes(LaneOperation::Ballot), args: vote, .. } = node(args[0])
        else {
            return None;
        };
        let side = ["eq", "ne"].iter().position(|it| **it == **predicate)?;
        (node(args[1]).integer()? == -1 && node(vote[1]).integer()? != 0).then(|| {
            &ahead(region, at, edges[side].target) - &ahead(region, at, edges[1 - side].target)
        })
    };
    (0..region.blocks.len()).filter_map(guarded).flatten().collect()
}

/// One side of a divergent branch.
struct Arm {
    branch: usize,
    /// The condition, and the number of the edge.
    taken_if: (Id, usize),
    /// The kind and mask of each operation that only the lanes on this side can come to.
    operations: BTreeSet<(u8, Id)>,
    /// The blocks that those on the other side can come to.
    others_ahead: BTreeSet<usize>,
}

/// The blocks that an edge leads to, without going round a loop.
fn ahead(region: &Region, from: usize, to: usize) -> BTreeSet<usize> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![(from, to)]);
    while let Some((from, to)) = pending.pop() {
        if to > from && found.insert(to) {
            pending.extend(region.blocks[to].exit.edges().iter().map(|edge| (to, edge.target)));
        }
    }
    found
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
