//! Finds the places where a work-item may wait for another, as it does for a lock.
//!
//! One work-item after another gets through them. A vector's lanes do not: the lane that has the
//! lock stays at the end of the loop until the others have it too.

use super::divergence::Divergence;
use super::graph::{Effect, Exit, Id, Kind, root};
use super::regions::{Kernel, Region};
use super::shape::Shape;
use crate::ir::{Op, Result, Type};

pub struct Waits {
    /// A region and the head of a loop that goes on until an atomic or volatile read says otherwise.
    loops: Vec<(usize, usize)>,
    callee: Option<String>,
}

impl Waits {
    pub fn find(kernel: &Kernel) -> Self {
        let listens = |id: Id| {
            let node = &kernel.nodes[id];
            node.effect() == Effect::Communicates && node.ty != Type::Void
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
        let mut loops = Vec::new();
        for (number, region) in kernel.regions.iter().enumerate() {
            let waits = |&head: &usize| {
                region.nodes_in(region.span(head)).any(listens)
                    && heard.has_stragglers(region, number, head)
                    && !is_retry(kernel, region, head)
            };
            loops.extend(region.heads().filter(waits).map(|head| (number, head)));
        }
        let mut nodes = kernel.regions.iter().flat_map(Region::nodes).map(|id| &kernel.nodes[id]);
        let call = nodes.find(|node| node.effect() == Effect::MayWait);
        Self { loops, callee: call.and_then(|call| Some(call.callee()?.to_owned())) }
    }

    pub fn are_none(&self) -> bool {
        self.loops.is_empty() && self.callee.is_none()
    }

    /// Lanes may wait only if all of them wait for the same.
    pub fn check(&self, kernel: &Kernel, lanes: &Divergence) -> Result<()> {
        let parts = |&(number, head): &(usize, usize)| {
            lanes.has_stragglers(&kernel.regions[number], number, head)
        };
        if let Some(callee) = &self.callee {
            Err(format!("calls '{callee}', which may wait for another work-item"))
        } else if self.loops.iter().any(parts) {
            Err("has a loop that may wait for another work-item".into())
        } else {
            Ok(())
        }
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
    let retries = |exit: &Exit| {
        let Exit::Branch(condition, [done, again]) = exit else { return None };
        let swap = swap_of(*condition, 1)?;
        let expected = uncast(kernel.nodes[swap].args[1]);
        let at = region.blocks[head].parameters.iter().position(|&it| it == expected)?;
        (done.target != head && swap_of(uncast(again.args[at]), 0)? == swap).then_some(())
    };
    let exits = region.blocks[region.span(head)].iter().map(|block| &block.exit);
    exits.filter(|exit| exit.targets().contains(&head)).all(|exit| retries(exit).is_some())
}
