//! Cuts a kernel at its barriers.
//!
//! A region is all that a work-item can run from the kernel's start, or from one barrier, until it
//! ends or comes to the next. Code that several regions reach is copied into each. A value that
//! lives across a barrier has a slot.

use std::collections::HashMap;
use std::ops::Range;

use super::graph::{Block, Edge, Exit, Graph, Id, Kind, Local, Node};
use crate::ir::{Flow, Result, Type};

/// The most nodes that a kernel's regions may have together.
const MOST_NODES: usize = 200_000;

pub struct Kernel {
    pub nodes: Vec<Node>,
    pub locals: Vec<Local>,
    /// The kernel starts with the first.
    pub regions: Vec<Region>,
    pub slots: Vec<Type>,
    /// The block that defines each node, within its region.
    pub home: Vec<usize>,
}

/// Its blocks are in the order in which they run. Only an edge to the head of a loop goes back, and
/// a value leaves the loop that defines it only as an edge's argument.
pub struct Region {
    pub blocks: Vec<Block>,
    pub places: Vec<Place>,
    /// The slot that each parameter of the first block is read from.
    pub inputs: Vec<usize>,
}

/// The blocks form a tree, in which each comes before those under it.
#[derive(Clone, Default)]
pub struct Place {
    /// The nearest block that all paths to this one go through, and that is in no other loops.
    pub parent: usize,
    /// One past the last block under it. Under the head of a loop is exactly that loop.
    pub end: usize,
    /// The heads of the loops around it, outermost first.
    pub loops: Vec<usize>,
}

impl Region {
    pub fn is_head(&self, block: usize) -> bool {
        self.places[block].loops.last() == Some(&block)
    }

    pub fn heads(&self) -> impl Iterator<Item = usize> {
        (0..self.blocks.len()).filter(|&block| self.is_head(block))
    }

    /// The regions that may run next.
    pub fn followers(&self) -> impl Iterator<Item = usize> {
        self.blocks
            .iter()
            .filter_map(|it| if let Exit::Stop(next, _) = it.exit { Some(next) } else { None })
    }

    /// A block and those under it.
    pub fn span(&self, block: usize) -> Range<usize> {
        block..self.places[block].end
    }

    /// Whether `inner` is in a loop that `outer` is not in.
    pub fn leaves_loop(&self, inner: usize, outer: usize) -> bool {
        self.places[inner].loops.last().is_some_and(|&head| !self.span(head).contains(&outer))
    }

    pub fn nodes_in(&self, blocks: Range<usize>) -> impl Iterator<Item = Id> {
        self.blocks[blocks].iter().flat_map(|block| block.nodes.iter().copied())
    }

    pub fn nodes(&self) -> impl Iterator<Item = Id> {
        self.nodes_in(0..self.blocks.len())
    }
}

pub fn cut(graph: Graph) -> Result<Kernel> {
    let mut defined_in = vec![0; graph.nodes.len()];
    for (index, block) in graph.blocks.iter().enumerate() {
        block.parameters.iter().chain(&block.nodes).for_each(|&id| defined_in[id] = index);
    }
    let live = live_values(&graph, &defined_in);
    let barriers = graph.blocks.iter().filter(|block| matches!(block.exit, Exit::Barrier(_)));
    let starts: Vec<_> = [0].into_iter().chain(barriers.flat_map(|it| it.exit.targets())).collect();
    let mut kept: Vec<_> = starts.iter().flat_map(|&start| live[start].iter().copied()).collect();
    kept.sort_unstable();
    kept.dedup();

    let Graph { nodes, blocks, locals } = graph;
    let slots = kept.iter().map(|&id| nodes[id].ty.clone()).collect();
    let home = vec![0; nodes.len()];
    let kernel = Kernel { nodes, locals, regions: Vec::new(), slots, home };
    let mut cutter = Cutter { blocks, defined_in, live, starts, kept, kernel };
    for start in cutter.starts.clone() {
        let region = cutter.region(start)?;
        cutter.kernel.regions.push(region);
        if cutter.kernel.nodes.len() > MOST_NODES {
            return Err("is too large to be cut at its barriers".into());
        }
    }
    Ok(cutter.kernel)
}

/// For each block, the values from before it that it or a later block uses.
fn live_values(graph: &Graph, defined_in: &[usize]) -> Vec<Vec<Id>> {
    let mut predecessors = vec![Vec::new(); graph.blocks.len()];
    let mut users = vec![Vec::new(); graph.nodes.len()];
    for (index, block) in graph.blocks.iter().enumerate() {
        block.exit.targets().into_iter().for_each(|target| predecessors[target].push(index));
        block.uses(&graph.nodes).for_each(|id| users[id].push(index));
    }
    let mut live = vec![Vec::new(); graph.blocks.len()];
    for (id, mut pending) in users.into_iter().enumerate().filter(|it| !graph.nodes[it.0].is_leaf())
    {
        while let Some(block) = pending.pop() {
            if block != defined_in[id] && live[block].last() != Some(&id) {
                live[block].push(id);
                pending.extend(&predecessors[block]);
            }
        }
    }
    live
}

struct Cutter {
    blocks: Vec<Block>,
    defined_in: Vec<usize>,
    live: Vec<Vec<Id>>,
    /// The first block of each region.
    starts: Vec<usize>,
    /// The value that each slot holds.
    kept: Vec<Id>,
    kernel: Kernel,
}

/// What the kernel's values are called at the end of a region's block.
type Names = HashMap<Id, Id>;

impl Cutter {
    fn region(&mut self, start: usize) -> Result<Region> {
        let (order, places) = self.arrange(start)?;
        let position: HashMap<_, _> = order.iter().copied().zip(0..).collect();
        let inputs = self.live[start].iter().map(|&id| self.slot(id)).collect();
        let mut region = Region { blocks: Vec::new(), places, inputs };
        let mut sources = vec![Vec::new(); order.len()];
        // For each block, the live values that need a parameter beside its own.
        let (mut names, mut merged) = (Vec::<Names>::new(), Vec::new());
        for (at, &original) in order.iter().enumerate() {
            let (mut here, mut extra) = (Names::new(), Vec::new());
            for &id in &self.live[original] {
                let mut given = sources[at].iter().map(|&source: &usize| names[source][&id]);
                let is_redefined = region.is_head(at)
                    && position
                        .get(&self.defined_in[id])
                        .is_some_and(|it| region.span(at).contains(it));
                let common = given.next().filter(|&first| {
                    given.all(|other| other == first)
                        && !is_redefined
                        && !region.leaves_loop(self.kernel.home[first], at)
                });
                match common {
                    Some(name) => drop(here.insert(id, name)),
                    None => extra.push(id),
                }
            }
            region.blocks.push(self.copy(original, at, &extra, &mut here));
            self.successors(original).iter().for_each(|it| sources[position[it]].push(at));
            names.push(here);
            merged.push(extra);
        }

        for (at, &original) in order.iter().enumerate() {
            let name = |id: Id| names[at].get(&id).copied().unwrap_or(id);
            let mut exit = self.blocks[original].exit.clone();
            exit.replace_uses(name);
            if let Exit::Barrier(Edge { target, .. }) = exit {
                let next = self.starts.iter().position(|&start| start == target);
                let stores = self.live[target].iter().map(|&id| (self.slot(id), name(id)));
                let is_new = |(_, id): &(usize, Id)| !region.blocks[0].parameters.contains(id);
                exit = Exit::Stop(next.expect("a region follows"), stores.filter(is_new).collect());
            }
            for edge in exit.edges_mut() {
                edge.target = position[&edge.target];
                edge.args.extend(merged[edge.target].iter().map(|&id| name(id)));
            }
            region.blocks[at].exit = exit;
        }
        Ok(region)
    }

    fn slot(&self, id: Id) -> usize {
        self.kept.binary_search(&id).expect("a value that is live after a barrier has a slot")
    }

    fn successors(&self, block: usize) -> Vec<usize> {
        match &self.blocks[block].exit {
            Exit::Barrier(_) => Vec::new(),
            exit => exit.targets(),
        }
    }

    /// Copies a block but for its exit, with a further parameter for each of `extra`.
    fn copy(&mut self, original: usize, at: usize, extra: &[Id], names: &mut Names) -> Block {
        let (kernel, block) = (&mut self.kernel, &self.blocks[original]);
        let mut add = |id: Id, is_parameter: bool| {
            let mut node = kernel.nodes[id].clone();
            if is_parameter {
                (node.kind, node.args) = (Kind::Parameter, Vec::new());
            }
            node.args.iter_mut().for_each(|arg| *arg = names.get(arg).copied().unwrap_or(*arg));
            names.insert(id, kernel.nodes.len());
            kernel.nodes.push(node);
            kernel.home.push(at);
            kernel.nodes.len() - 1
        };
        Block {
            parameters: block.parameters.iter().chain(extra).map(|&id| add(id, true)).collect(),
            nodes: block.nodes.iter().map(|&id| add(id, false)).collect(),
            exit: Exit::End,
        }
    }

    /// The kernel's blocks that make up a region, in order, and their places.
    fn arrange(&self, start: usize) -> Result<(Vec<usize>, Vec<Place>)> {
        // Nothing leads to the start or to the kernel's entry, so they can trade their numbers.
        let trade = |block| {
            if block == start {
                0
            } else if block == 0 {
                start
            } else {
                block
            }
        };
        let successors: Vec<_> =
            (0..self.blocks.len()).map(|it| self.successors(trade(it))).collect();
        let flow = Flow::new(&successors)?;
        let mut children = vec![Vec::new(); successors.len()];
        for &block in &flow.order[1..] {
            let mut parent = flow.dominator[block];
            while !flow.loops[block].starts_with(&flow.loops[parent]) {
                parent = flow.dominator[parent];
            }
            children[parent].push(block);
        }

        let (mut order, mut places) = (Vec::new(), Vec::<Place>::new());
        let (mut position, mut pending) = (vec![0; successors.len()], vec![(0, 0)]);
        while let Some((block, parent)) = pending.pop() {
            position[block] = order.len();
            let loops = flow.loops[block].iter().map(|&head| position[head]).collect();
            places.push(Place { parent, end: order.len() + 1, loops });
            pending.extend(children[block].iter().rev().map(|&child| (child, order.len())));
            order.push(trade(block));
        }
        for at in (1..places.len()).rev() {
            let Place { parent, end, .. } = places[at];
            places[parent].end = places[parent].end.max(end);
        }
        Ok((order, places))
    }
}
