//! Finds the places where a work-item may wait for another, as it does for a lock.
//!
//! In lockstep a work-item keeps the thread until its next barrier, so it would wait for ever for one
//! that comes after it. A kernel with such a loop runs on stacks.

use std::collections::HashSet;

use super::divergence::Divergence;
use super::graph::{Effect, Exit, Id, Kind, Node, root};
use super::regions::{Kernel, Region};
use super::shape::Shape;
use crate::ir::{Op, Result};

/// Refuses a loop that goes on until an atomic or volatile read says otherwise.
pub fn check_loops(kernel: &Kernel) -> Result<()> {
    let blocks = kernel.regions.iter().flat_map(|region| &region.blocks);
    let used: HashSet<_> = blocks.flat_map(|block| block.uses(&kernel.nodes)).collect();
    let listens = |id: Id| match kernel.nodes[id].effect() {
        Effect::Communicates => used.contains(&id),
        effect => effect == Effect::MayWait,
    };
    // What such a read gave may come back from any memory that its loop reads.
    let mut echoes = vec![false; kernel.nodes.len()];
    for region in &kernel.regions {
        let ids = |head: usize| region.nodes_in(region.span(head));
        for id in region.heads().filter(|&head| ids(head).any(listens)).flat_map(ids) {
            let node = &kernel.nodes[id];
            echoes[id] = match node.kind {
                Kind::Load(_) => !matches!(root(&kernel.nodes, node.args[0]), Kind::Arguments),
                _ => node.effect() != Effect::None,
            };
        }
    }
    // Here a value "varies" if it depends on those.
    let heard = Divergence::new(kernel, |id, shapes| {
        let is_plain = kernel.nodes[id].args.iter().all(|&arg| shapes[arg].is_uniform());
        Shape::uniform_if(is_plain && !echoes[id])
    });
    for (number, region) in kernel.regions.iter().enumerate() {
        let waits = |head: usize| {
            region.nodes_in(region.span(head)).any(listens)
                && heard.has_stragglers(region, number, head)
                && !is_retry(kernel, region, head)
        };
        if region.heads().any(waits) {
            return Err("has a loop that may wait for another work-item".into());
        }
    }
    Ok(())
}

/// A call that may wait rules out vectors, in which the lane that has a library's lock could not go
/// on to free it until the others had it too. One work-item after another gets through.
pub fn check_calls(kernel: &Kernel) -> Result<()> {
    let mut nodes = kernel.regions.iter().flat_map(Region::nodes).map(|id| &kernel.nodes[id]);
    match nodes.find(|node| node.effect() == Effect::MayWait).and_then(|call| call.callee()) {
        Some(callee) => Err(format!("calls '{callee}', which may wait for another work-item")),
        None => Ok(()),
    }
}

/// Whether a loop only repeats a compare-and-swap with the value that it has just seen. In each
/// round of that, someone succeeds.
fn is_retry(kernel: &Kernel, region: &Region, head: usize) -> bool {
    let op = |id: Id| {
        if let Kind::Other(other) = &kernel.nodes[id].kind { Some(&other.op) } else { None }
    };
    let uncast = |mut id: Id| {
        while let Kind::Cast("bitcast", _) = kernel.nodes[id].kind {
            id = kernel.nodes[id].args[0];
        }
        id
    };
    // The compare-and-swap of which a value is the old contents (0) or the success (1).
    let swap_of = |id: Id, field: u64| {
        let whole = *kernel.nodes[id].args.first()?;
        let is_swap = matches!(op(whole)?, Op::Atomic(operation, _) if operation == "cmpxchg");
        (is_swap && matches!(op(id)?, Op::ExtractValue(path) if path[..] == [field]))
            .then_some(whole)
    };
    // The compare-and-swap that a condition tests, and the edge that a failure takes.
    let tested = |condition: Id| {
        let Node { kind: Kind::Compare(predicate), args, .. } = &kernel.nodes[condition] else {
            return Some((swap_of(condition, 1)?, 1));
        };
        // CUDA's habit is to compare the old contents with what was expected.
        let failure = ["ne", "eq"].iter().position(|it| **it == **predicate)?;
        [[args[0], args[1]], [args[1], args[0]]].into_iter().find_map(|[old, expected]| {
            let swap = swap_of(old, 0)?;
            (kernel.nodes[swap].args[1] == expected).then_some((swap, failure))
        })
    };
    let retries = |exit: &Exit| {
        let Exit::Branch(condition, edges) = exit else { return None };
        let (swap, failure) = tested(*condition)?;
        let (again, done) = (&edges[failure], &edges[1 - failure]);
        let expected = uncast(kernel.nodes[swap].args[1]);
        let at = region.blocks[head].parameters.iter().position(|&it| it == expected)?;
        (done.target != head && swap_of(uncast(again.args[at]), 0)? == swap).then_some(())
    };
    let exits = region.blocks[region.span(head)].iter().map(|block| &block.exit);
    exits.filter(|exit| exit.targets().contains(&head)).all(|exit| retries(exit).is_some())
}
