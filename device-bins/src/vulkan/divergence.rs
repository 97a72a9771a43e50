//! Finds out whether some of a group's work-items may end while others go on to a barrier.
//!
//! All that still run must reach a barrier together. So if a branch parts them, and a barrier comes
//! before the point where its sides meet again, those on one side are about to end.

use std::collections::HashSet;

use super::ir::{Block, Function, Instruction, Op, Value};

/// Given the same arguments, these give the same result in the whole group.
const UNIFORM_CALLS: &[&str] =
    &["llvm.", "__offload_math_", "__offload_vk_num_", "__offload_vk_group_"];

pub fn is_barrier(instruction: &Instruction) -> bool {
    calls(instruction, "__offload_vk_sync_group")
}

pub fn is_exit(instruction: &Instruction) -> bool {
    calls(instruction, "__offload_vk_exit")
}

fn calls(instruction: &Instruction, function: &str) -> bool {
    matches!(&instruction.op, Op::Call(name) if name == function)
}

/// A failed assert does not count, or every kernel that has one would pay for it.
fn is_end(block: &Block) -> bool {
    let ends = |it: &Instruction| matches!(it.op, Op::Return) || is_exit(it);
    block.instructions.iter().any(ends)
}

/// It may say yes when that cannot happen.
pub fn some_may_end_before_a_barrier(function: &Function, successors: &[Vec<usize>]) -> bool {
    let blocks = &function.blocks;
    let has_barrier = |block: usize| blocks[block].instructions.iter().any(is_barrier);
    if !(0..blocks.len()).any(has_barrier) {
        return false;
    }
    let joins = joins(blocks, successors);
    // An address in private memory counts as varying, and so does all that is loaded through it.
    let copies = function.parameters.iter().filter(|it| it.is_in_memory && !it.is_read_only);
    let mut varying: HashSet<_> = copies.map(|parameter| parameter.name.as_str()).collect();
    let mut has_parted = vec![false; blocks.len()];
    loop {
        let known = varying.len();
        for (number, block) in blocks.iter().enumerate() {
            for instruction in &block.instructions {
                if !varies(instruction, &varying) {
                    continue;
                }
                varying.extend(instruction.result.as_deref());
                if !matches!(instruction.op, Op::Branch(_)) || has_parted[number] {
                    continue;
                }
                has_parted[number] = true;
                let apart = before_join(number, successors, &joins);
                if apart.iter().copied().any(has_barrier) {
                    return true;
                }
                let within = apart.iter().flat_map(|&block| &blocks[block].instructions);
                let join = joins[number].and_then(|join| blocks.get(join));
                let merged = join.iter().flat_map(|join| &join.instructions);
                let merged = merged.filter(|it| !apart.is_empty() && matches!(it.op, Op::Phi(_)));
                varying.extend(within.chain(merged).filter_map(|it| it.result.as_deref()));
            }
        }
        if varying.len() == known {
            return false;
        }
    }
}

fn varies(instruction: &Instruction, varying: &HashSet<&str>) -> bool {
    let by_itself = match &instruction.op {
        Op::Alloca { .. } | Op::Atomic(..) => true,
        Op::Load(access) => access.is_atomic || access.is_volatile,
        Op::Call(name) => !UNIFORM_CALLS.iter().any(|prefix| name.starts_with(prefix)),
        _ => false,
    };
    let mut operands = instruction.operands.iter();
    by_itself
        || operands.any(|it| matches!(&it.value, Value::Local(name) if varying.contains(&**name)))
}

/// For each block, the first that every path from it to an end goes through. The number of blocks
/// stands for the ends themselves, and `None` for a block that leads to no end.
fn joins(blocks: &[Block], successors: &[Vec<usize>]) -> Vec<Option<usize>> {
    // In the reversed graph, the end is 0 and each block is one further.
    let mut later = vec![Vec::new()];
    later.extend(blocks.iter().zip(successors).map(|(block, targets)| {
        targets.iter().map(|target| target + 1).chain(is_end(block).then_some(0)).collect()
    }));
    let mut earlier = vec![Vec::new(); later.len()];
    for (node, targets) in later.iter().enumerate() {
        targets.iter().for_each(|&target| earlier[target].push(node));
    }
    // Breadth first, so that each comes after its join.
    let (mut order, mut rank, mut next) = (vec![0], vec![0; later.len()], 0);
    while let Some(&node) = order.get(next) {
        for &before in &earlier[node] {
            if rank[before] == 0 {
                rank[before] = order.len();
                order.push(before);
            }
        }
        next += 1;
    }

    let mut joins = vec![None; later.len()];
    joins[0] = Some(0);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &node in &order[1..] {
            let common = |mut a: usize, mut b: usize| {
                while a != b {
                    let further = if rank[a] > rank[b] { &mut a } else { &mut b };
                    *further = joins[*further].expect("it leads to an end");
                }
                a
            };
            let join = later[node].iter().copied().filter(|&it| joins[it].is_some()).reduce(common);
            has_changed |= std::mem::replace(&mut joins[node], join) != join;
        }
    }
    let block = |node: usize| node.checked_sub(1).unwrap_or(blocks.len());
    joins[1..].iter().map(|join| join.map(block)).collect()
}

/// The blocks between a branch and its join.
fn before_join(
    branch: usize,
    successors: &[Vec<usize>],
    joins: &[Option<usize>],
) -> HashSet<usize> {
    let (mut found, mut pending) = (HashSet::new(), successors[branch].clone());
    while let Some(block) = pending.pop() {
        if Some(block) != joins[branch] && joins[block].is_some() && found.insert(block) {
            pending.extend(&successors[block]);
        }
    }
    found
}
