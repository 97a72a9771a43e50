//! Turns a function's branches into nested blocks and loops, which is all that Vulkan has.
//!
//! The nesting follows the dominator tree. A block that several others lead to *follows* its
//! dominator: it comes after a scope which those leave. So does a block outside a loop that is
//! reached from within, even from one place, so that work-items which leave at different iterations
//! meet again before its barriers and lane operations. Any other block is written at its one branch.

use std::collections::HashMap;

use super::ir::{self, Function, Op, Result};

/// Blocks go by their index in the function.
pub struct Flow {
    pub blocks: Vec<Node>,
    pub by_label: HashMap<String, usize>,
    pub successors: Vec<Vec<usize>>,
    /// The heads of the loops around each block, outermost first.
    pub loops: Vec<Vec<usize>>,
}

#[derive(Clone, Default)]
pub struct Node {
    /// Its place in reverse postorder. Only a branch to the head of a loop goes back.
    pub rank: usize,
    pub is_loop_head: bool,
    pub is_follower: bool,
    /// What follows it within its loop, in order.
    pub followers: Vec<usize>,
    /// What follows the loop that it heads, in order.
    pub after_loop: Vec<usize>,
    /// How many blocks are written as part of it.
    pub weight: usize,
}

impl Flow {
    pub fn new(function: &Function) -> Result<Self> {
        let labels = function.blocks.iter().map(|block| block.label.clone());
        let by_label: HashMap<_, _> = labels.zip(0..).collect();
        let successors = function.blocks.iter().map(|block| {
            let targets = match block.instructions.last().map(|last| &last.op) {
                Some(Op::Branch(targets)) => &targets[..],
                _ => &[],
            };
            let mut targets: Vec<_> = targets.iter().map(|label| by_label[label]).collect();
            targets.sort_unstable();
            targets.dedup();
            targets
        });
        let successors: Vec<_> = successors.collect();
        let flow = ir::Flow::new(&successors)?;
        let ir::Flow { order, rank, predecessors, dominator, loops } = &flow;
        let node = |block: usize| Node {
            rank: rank[block],
            is_loop_head: flow.is_loop_head(block),
            is_follower: predecessors[block].iter().filter(|&&p| rank[p] < rank[block]).count() > 1,
            ..Node::default()
        };
        let mut blocks: Vec<_> = (0..successors.len()).map(node).collect();

        for &block in order[1..].iter().rev() {
            let left = loops[dominator[block]].iter().find(|head| !loops[block].contains(head));
            let parent = left.copied().unwrap_or(dominator[block]);
            if left.is_some() {
                blocks[block].is_follower = true;
                blocks[parent].after_loop.insert(0, block);
            } else if blocks[block].is_follower {
                blocks[parent].followers.insert(0, block);
            }
            blocks[block].weight += 1;
            blocks[parent].weight += blocks[block].weight;
        }
        Ok(Self { blocks, by_label, successors, loops: loops.to_vec() })
    }
}
