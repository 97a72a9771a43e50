//! Finds the regions in which only the first work-items of a row have anything to do, as under
//! `if (item < step)`. Once one chunk has passed through idle, the rest of its row is skipped.

use super::divergence::Divergence;
use super::graph::{Effect, Exit, Id, Kind, Query};
use super::regions::Kernel;

/// The edges, each by its block and number, that lead from idleness to work. `None` unless a chunk
/// that takes none of them shows that those after it in x would take none either, and change nothing.
pub fn busy_edges(
    kernel: &Kernel,
    number: usize,
    group: &Divergence,
    is_common: impl Fn(usize) -> bool,
) -> Option<Vec<(usize, usize)>> {
    // In the first region, each chunk notes which of its work-items are alive.
    if group.ends_early && number == 0 {
        return None;
    }
    let region = &kernel.regions[number];
    let (mut busy, mut is_seen, mut pending) =
        (Vec::new(), vec![false; region.blocks.len()], vec![0]);
    while let Some(at) = pending.pop() {
        if std::mem::replace(&mut is_seen[at], true) {
            continue;
        }
        let block = &region.blocks[at];
        block.nodes.iter().all(|&id| kernel.nodes[id].effect() == Effect::None).then_some(())?;
        match &block.exit {
            &Exit::Branch(condition, ref edges) if !group.shapes[condition].is_uniform() => {
                let idle = side_for_high_items(kernel, group, condition)?;
                busy.push((at, 1 - idle));
                pending.push(edges[idle].target);
            }
            Exit::Stop(_, stores) => stores.iter().all(|it| is_common(it.0)).then_some(())?,
            // Those that end have to be noted.
            Exit::End if group.ends_early => return None,
            exit => pending.extend(exit.targets()),
        }
    }
    (!busy.is_empty()).then_some(busy)
}

/// The edge of a branch that, if one work-item takes it, all later ones in x take too.
fn side_for_high_items(kernel: &Kernel, group: &Divergence, condition: Id) -> Option<usize> {
    let node = &kernel.nodes[condition];
    let (Kind::Compare(predicate), &[a, b]) = (&node.kind, &node.args[..]) else { return None };
    let is_item = |id: Id| matches!(kernel.nodes[id].kind, Kind::Query(Query::ItemId, 0));
    let (limit, is_flipped) =
        if is_item(a) { (b, false) } else { is_item(b).then_some((a, true))? };
    group.shapes[limit].is_uniform().then_some(())?;
    let holds_for_low = match &predicate[predicate.len() - 2..] {
        "lt" | "le" => !is_flipped,
        "gt" | "ge" => is_flipped,
        relation => (kernel.nodes[limit].integer()? == 0).then_some(relation == "eq")?,
    };
    Some(holds_for_low.into())
}
