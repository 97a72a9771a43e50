//! Turns a function's branches into nested blocks and loops, which is all that Vulkan has.
//!
//! The nesting follows the dominator tree. A block that several others lead to *follows* its
//! dominator: it comes after a scope which those leave. So does a block outside a loop that is
//! reached from within, even from one place, so that work-items which leave at different iterations
//! meet again before its barriers and lane operations. Any other block is written at its one branch.

use std::collections::HashMap;

use super::ir::{Function, Op, Result};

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
        let order = reverse_postorder(&successors);
        let mut blocks = vec![Node::default(); successors.len()];
        let mut predecessors = vec![Vec::new(); successors.len()];
        for (rank, &block) in order.iter().enumerate() {
            blocks[block].rank = rank;
            successors[block].iter().for_each(|&target| predecessors[target].push(block));
        }
        let rank: Vec<_> = blocks.iter().map(|node| node.rank).collect();

        // Without irreducible loops, branches back do not change who dominates whom.
        let mut dominator = vec![0; blocks.len()];
        for &block in &order[1..] {
            let forward = predecessors[block].iter().copied().filter(|&p| rank[p] < rank[block]);
            blocks[block].is_follower = forward.clone().count() > 1;
            let common = |mut a: usize, mut b: usize| {
                while a != b {
                    if rank[a] > rank[b] { a = dominator[a] } else { b = dominator[b] }
                }
                a
            };
            dominator[block] = forward.reduce(common).unwrap_or(0);
        }

        // The heads of the loops around each block, outermost first.
        let mut loops = vec![Vec::new(); blocks.len()];
        for &head in &order {
            let mut pending = predecessors[head].clone();
            pending.retain(|&latch| rank[latch] >= rank[head]);
            blocks[head].is_loop_head = !pending.is_empty();
            while let Some(block) = pending.pop() {
                if rank[block] < rank[head] {
                    return Err("jumps into the middle of a loop, which Vulkan cannot do".into());
                }
                if loops[block].last() != Some(&head) {
                    loops[block].push(head);
                    pending.extend(predecessors[block].iter().filter(|_| block != head));
                }
            }
        }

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

fn reverse_postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let mut is_seen = vec![false; successors.len()];
    let (mut order, mut path) = (Vec::new(), vec![(0, successors[0].iter().rev())]);
    while let Some((block, rest)) = path.last_mut() {
        match rest.find(|&&next| !is_seen[next]) {
            Some(&next) => {
                is_seen[next] = true;
                path.push((next, successors[next].iter().rev()));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
