//! Copies index arithmetic into each block that uses it.
//!
//! LLVM computes a value once and keeps it. Here one that lives across a barrier costs memory, and
//! only an access that has its whole address in view can tell that the lanes are neighbours.

use std::collections::HashMap;

use super::graph::{Effect, Graph, Id, Kind, root};

/// The most instructions that are repeated to save a value.
const MOST_REPEATED: usize = 24;

pub fn sink(graph: &mut Graph) {
    let costs = costs(graph);
    let mut home = vec![0; graph.nodes.len()];
    for (index, block) in graph.blocks.iter().enumerate() {
        block.nodes.iter().for_each(|&id| home[id] = index);
    }
    // Copies are made of the originals, whose blocks rewrite their operands meanwhile.
    let operands: Vec<_> = graph.nodes.iter().map(|node| node.args.clone()).collect();
    for index in 0..graph.blocks.len() {
        let mut block = std::mem::take(&mut graph.blocks[index]);
        let is_copied = |id: Id| home[id] != index && costs[id].is_some_and(|cost| cost.1 > 0);
        let mut copier = Copier {
            graph,
            operands: &operands,
            is_copied,
            copies: HashMap::new(),
            placed: vec![],
        };
        for &id in &block.nodes {
            copier.graph.nodes[id].args = operands[id].iter().map(|&it| copier.local(it)).collect();
            copier.placed.push(id);
        }
        block.exit.replace_uses(|id| copier.local(id));
        block.nodes = copier.placed;
        graph.blocks[index] = block;
    }
    remove_unused(graph);
}

/// For each value that can be computed again: whether that is from leaves alone, and in how many
/// instructions.
fn costs(graph: &Graph) -> Vec<Option<(bool, usize)>> {
    let mut costs: Vec<Option<(bool, usize)>> = Vec::new();
    for node in &graph.nodes {
        let args = || node.args.iter().map(|&id| costs[id]);
        let from_leaves = args().all(|cost| cost.is_some_and(|cost| cost.0));
        let is_repeatable = match node.kind {
            Kind::Offset(_) | Kind::Cast("zext" | "sext", _) => true,
            Kind::Load(_) => {
                from_leaves && matches!(root(&graph.nodes, node.args[0]), Kind::Arguments)
            }
            _ if node.divides() => from_leaves && graph.nodes[node.args[1]].integer().is_some(),
            _ => from_leaves && node.is_index_arithmetic(),
        };
        let cost = 1 + args().flatten().map(|cost| cost.1).sum::<usize>();
        costs.push(match node.is_leaf() {
            true => Some((true, 0)),
            false => (is_repeatable && cost <= MOST_REPEATED).then_some((from_leaves, cost)),
        });
    }
    costs
}

struct Copier<'a, F> {
    graph: &'a mut Graph,
    operands: &'a [Vec<Id>],
    is_copied: F,
    copies: HashMap<Id, Id>,
    placed: Vec<Id>,
}

impl<F: Fn(Id) -> bool> Copier<'_, F> {
    fn local(&mut self, id: Id) -> Id {
        if !(self.is_copied)(id) {
            return id;
        } else if let Some(&copy) = self.copies.get(&id) {
            return copy;
        }
        let mut node = self.graph.nodes[id].clone();
        node.args = self.operands[id].iter().map(|&arg| self.local(arg)).collect();
        let copy = self.graph.nodes.len();
        self.graph.nodes.push(node);
        self.copies.insert(id, copy);
        self.placed.push(copy);
        copy
    }
}

fn remove_unused(Graph { nodes, blocks, .. }: &mut Graph) {
    let mut is_used = vec![false; nodes.len()];
    blocks.iter().flat_map(|block| block.exit.uses()).for_each(|id| is_used[id] = true);
    for block in blocks.iter_mut().rev() {
        for &id in block.nodes.iter().rev() {
            is_used[id] |= nodes[id].effect() != Effect::None;
            if is_used[id] {
                nodes[id].args.iter().for_each(|&arg| is_used[arg] = true);
            }
        }
        block.nodes.retain(|&id| is_used[id]);
    }
}
