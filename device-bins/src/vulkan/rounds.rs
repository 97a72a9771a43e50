//! Rewrites a function in which some work-items end while others go on to a barrier.
//!
//! Vulkan wants every work-item at every barrier. Without that, lavapipe ends a whole group along
//! with its first warp, and any driver may put off a work-item's last stores until the others are
//! done. So the function becomes a loop around one barrier. In each round a work-item resumes where
//! it stopped, and runs to its next barrier or its end. The loop lasts until all have ended.
//!
//! A work-item finds its place through the heads of the loops around it, so no loop gets a second
//! entry. The result is no longer in SSA form, which the writer does not need.

use std::collections::BTreeMap;
use std::mem;

use super::divergence::{is_barrier, is_exit, some_may_end_before_a_barrier};
use super::entry::Entry;
use super::flow::Flow;
use super::ir::{Block, Function, Instruction, Op, Operand, Result, Scalar, Type, Value};

const WORD: Type = Type::Scalar(Scalar::Int(32));

// No name from clang has a space.
/// The block to resume at, or 0 once it is reached.
const RESUME: &str = "resume at";
const ROUND: &str = "round number";
const RUNNING: &str = "any runs";
const TOP: &str = "round begins";
const MEET: &str = "round ends";
const END: &str = "all ended";

/// In [`RESUME`].
const ENDED: u64 = u32::MAX as u64;

pub fn rewrite_if_needed(function: &mut Function, entry: &mut Entry<'_>) -> Result<()> {
    if !some_may_end_before_a_barrier(function, &Flow::new(function)?.successors) {
        return Ok(());
    }
    let stops = split_after_barriers(&mut function.blocks);
    let flow = Flow::new(function)?;
    let blocks = &mut function.blocks;

    // For the top of the round and for each loop's head, where each stop is sought next.
    let mut routes = BTreeMap::<Option<usize>, Vec<(u64, String)>>::new();
    routes.insert(None, vec![(ENDED, MEET.into())]);
    for &stop in &stops {
        let mut from = None;
        for &next in flow.loops[stop].iter().chain([&stop]) {
            routes.entry(from).or_default().push((stop as u64, blocks[next].label.clone()));
            from = Some(next);
        }
        let before = &mut blocks[stop - 1].instructions;
        before.truncate(before.len() - 2);
        before.extend([set(RESUME, stop as u64), jump(MEET)]);
        blocks[stop].instructions.insert(0, set(RESUME, 0));
    }
    for block in blocks.iter_mut() {
        let ends = |it: &Instruction| matches!(it.op, Op::Return | Op::Unreachable) || is_exit(it);
        if let Some(end) = block.instructions.iter().position(ends) {
            block.instructions.truncate(end);
            block.instructions.extend([set(RESUME, ENDED), jump(MEET)]);
        }
    }
    for &head in routes.keys().flatten() {
        let phis = blocks[head].instructions.iter().take_while(|it| matches!(it.op, Op::Phi(_)));
        let phis = phis.count();
        let rest = split(blocks, head, phis);
        blocks.push(rest);
    }
    let first = blocks[0].label.clone();
    blocks.push(Block { label: TOP.into(), instructions: vec![jump(&first)] });
    let top = blocks.len() - 1;
    for (head, cases) in routes {
        add_cases(blocks, head.unwrap_or(top), cases);
    }

    let word = constant(entry.allocate_shared(4, 4) / 4);
    let call = |result, name: &str, operands| instruction(result, Op::Call(name.into()), operands);
    let begin = call(None, "__offload_vk_begin_rounds", vec![word.clone()]);
    let count =
        instruction(Some(ROUND), Op::Arithmetic("add".into()), vec![local(ROUND), constant(1)]);
    let meet =
        call(Some(RUNNING), "__offload_vk_end_round", vec![word, local(ROUND), local(RESUME)]);
    let repeat = instruction(
        None,
        Op::Branch(vec![END.into(), TOP.into()]),
        vec![local(RUNNING), constant(0)],
    );
    let instructions = vec![begin, set(RESUME, 0), set(ROUND, 0), jump(TOP)];
    blocks.insert(0, Block { label: "before rounds".into(), instructions });
    blocks.push(Block { label: MEET.into(), instructions: vec![count, meet, repeat] });
    blocks.push(Block {
        label: END.into(),
        instructions: vec![instruction(None, Op::Return, vec![])],
    });
    Ok(())
}

/// Returns the new blocks. Each comes right after the one that has its barrier.
fn split_after_barriers(blocks: &mut Vec<Block>) -> Vec<usize> {
    let (mut stops, mut block) = (Vec::new(), 0);
    while block < blocks.len() {
        if let Some(barrier) = blocks[block].instructions.iter().position(is_barrier) {
            let rest = split(blocks, block, barrier + 1);
            blocks.insert(block + 1, rest);
            stops.push(block + 1);
        }
        block += 1;
    }
    stops
}

/// Makes a block jump to a new one that has its instructions from `at` on.
fn split(blocks: &mut [Block], block: usize, at: usize) -> Block {
    let old = blocks[block].label.clone();
    let new = format!("{} {}", old.split(' ').next().unwrap_or_default(), blocks.len());
    for instruction in blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        if let Op::Phi(labels) = &mut instruction.op {
            labels.iter_mut().filter(|label| **label == old).for_each(|label| *label = new.clone());
        }
    }
    let instructions = blocks[block].instructions.split_off(at);
    blocks[block].instructions.push(jump(&new));
    Block { label: new, instructions }
}

/// Turns a block's jump into a switch on [`RESUME`]. A phi keeps its value on the new branches.
fn add_cases(blocks: &mut [Block], block: usize, cases: Vec<(u64, String)>) {
    let from = blocks[block].label.clone();
    for target in blocks.iter_mut().filter(|it| cases.iter().any(|case| case.1 == it.label)) {
        for Instruction { result, ty, op, operands, .. } in &mut target.instructions {
            if let (Op::Phi(labels), Some(name)) = (op, result) {
                labels.push(from.clone());
                operands.push(Operand::new(ty.clone(), Value::Local(name.clone())));
            }
        }
    }
    let Some(Instruction { op: Op::Branch(targets), operands, .. }) =
        blocks[block].instructions.last_mut()
    else {
        unreachable!("the block ends with a jump")
    };
    *operands = [local(RESUME)].into_iter().chain(cases.iter().map(|it| constant(it.0))).collect();
    *targets = cases.into_iter().map(|case| case.1).chain(mem::take(targets)).collect();
}

fn instruction(result: Option<&str>, op: Op, operands: Vec<Operand>) -> Instruction {
    let ty = if result.is_some() { WORD } else { Type::Void };
    Instruction { result: result.map(Into::into), ty, op, operands, text: String::new() }
}

fn set(name: &str, value: u64) -> Instruction {
    instruction(Some(name), Op::Freeze, vec![constant(value)])
}

fn jump(label: &str) -> Instruction {
    instruction(None, Op::Branch(vec![label.into()]), Vec::new())
}

fn local(name: &str) -> Operand {
    Operand::new(WORD, Value::Local(name.into()))
}

fn constant(value: u64) -> Operand {
    Operand::new(WORD, Value::Bits(value))
}
