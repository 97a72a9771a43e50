//! Finds the local arrays whose lanes can be interleaved: see [`Local::element`](super::graph::Local).

use super::graph::{Graph, Id, Kind, root};

/// Nothing but loads and stores of whole elements may see an address in such an array.
pub fn interleave(graph: &mut Graph) {
    let nodes = &graph.nodes;
    let local_of =
        |id: Id| if let &Kind::Local(local) = root(nodes, id) { Some(local) } else { None };
    // For each array, the size of its accesses, and the largest power of two that divides its offsets.
    let mut uses = vec![Some((None, 63)); graph.locals.len()];
    for id in graph.placed() {
        let node = &nodes[id];
        for (position, &arg) in node.args.iter().enumerate() {
            let Some(local) = local_of(arg) else { continue };
            let accessed = node.args.get(1).map_or(&node.ty, |&value| &nodes[value].ty);
            let size = Some(accessed.stored_size()).filter(|size| size.is_power_of_two());
            uses[local] =
                uses[local].and_then(|(element, zeros): (Option<u64>, u32)| match node.kind {
                    Kind::Offset(stride) => {
                        let bytes = stride.wrapping_mul(nodes[node.args[1]].integer().unwrap_or(1));
                        Some((element, zeros.min(bytes.trailing_zeros())))
                    }
                    Kind::Load(_) | Kind::Store(_) if position == 0 => {
                        (element.or(size)? == size?).then_some((size, zeros))
                    }
                    _ => None,
                });
        }
    }
    let passed_on = graph.blocks.iter().flat_map(|block| block.exit.uses());
    passed_on.filter_map(local_of).for_each(|local| uses[local] = None);
    for (local, uses) in graph.locals.iter_mut().zip(uses) {
        local.element =
            uses.and_then(|(element, zeros)| element.filter(|&size| size <= 1 << zeros));
    }
}
