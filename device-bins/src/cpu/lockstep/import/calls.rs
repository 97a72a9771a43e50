//! Calls, and the other instructions that are kept as LLVM spelled them.

use super::Importer;
use crate::cpu::dialect;
use crate::cpu::lockstep::graph::{
    Block, Edge, Effect, Exit, I32, Id, Kind, LaneOperation, Other, POINTER, Query, root,
};
use crate::ir::{Instruction, Op, Result, Scalar, Token, Type, spanned};

/// Intrinsics that only inform the optimiser.
const HINTS: &[&str] =
    &["lifetime.", "assume", "experimental.noalias", "sideeffect", "invariant.end", "prefetch"];
/// Copies and fills of up to this many bytes become a load and a store.
const MOST_BYTES_AS_A_VALUE: i64 = 64;

impl Importer<'_> {
    pub(super) fn call(
        &mut self,
        name: &str,
        instruction: &Instruction,
        args: &[Id],
    ) -> Result<Option<Id>> {
        let axis = args.first().and_then(|&id| self.graph.nodes[id].integer());
        let mut query = |query| match axis {
            Some(axis @ 0..3) => Ok(Some(self.query(query, axis as usize))),
            _ => Err(format!("calls {name} with a variable")),
        };
        let operation = match name {
            dialect::GROUPS => return query(Query::Groups),
            dialect::GROUP_SIZE => return query(Query::GroupSize),
            dialect::GROUP_ID => return query(Query::GroupId),
            dialect::ITEM_ID => return query(Query::ItemId),
            dialect::LANE_ID => return Ok(Some(self.leaf(Kind::LaneId, I32, "lane"))),
            dialect::LANE_MASK => LaneOperation::Mask,
            dialect::BALLOT => LaneOperation::Ballot,
            dialect::SHUFFLE => LaneOperation::Shuffle,
            dialect::SYNC_LANES => LaneOperation::Sync,
            dialect::BARRIER => {
                let after = Edge { target: self.graph.blocks.len(), args: Vec::new() };
                self.current().exit = Exit::Barrier(after);
                self.graph.blocks.push(Block::default());
                return Ok(None);
            }
            // Nothing follows it, so the block ends the work-item.
            dialect::EXIT => return Ok(None),
            // waiting.rs tells whether the loop does wait.
            dialect::SPIN => return Ok(None),
            dialect::SUSPEND => return Err("calls __gpu_thread_suspend".into()),
            _ => return self.ordinary_call(name, instruction, args),
        };
        Ok(Some(self.push(Kind::Lanes(operation), instruction.ty.clone(), args)))
    }

    fn ordinary_call(
        &mut self,
        name: &str,
        instruction: &Instruction,
        args: &[Id],
    ) -> Result<Option<Id>> {
        let intrinsic = name.strip_prefix("llvm.").unwrap_or("");
        if HINTS.iter().any(|hint| intrinsic.starts_with(hint)) {
            return Ok(None);
        } else if intrinsic.starts_with("threadlocal.address") {
            let variable = &instruction.text[instruction.operands[0].span.clone()];
            let key = format!("shared {variable}");
            return Ok(Some(self.leaf(Kind::Shared(variable.into()), POINTER, &key)));
        } else if intrinsic.starts_with("mem") && self.move_as_value(intrinsic, instruction, args) {
            return Ok(None);
        }
        let effect = self.callees.effect(name)?;
        Ok(Some(self.keep(instruction, args, effect)))
    }

    /// Structs are copied with `memcpy`. As vectors, neighbouring lanes move theirs at once.
    fn move_as_value(&mut self, intrinsic: &str, instruction: &Instruction, args: &[Id]) -> bool {
        let integer = |at: usize| self.graph.nodes[*args.get(at)?].integer();
        let (Some(size @ 1..=MOST_BYTES_AS_A_VALUE), Some(0)) = (integer(2), integer(3)) else {
            return false;
        };
        let part = 1 << size.trailing_zeros().min(2);
        let ty =
            Type::Vector((size / part) as u64, Type::Scalar(Scalar::Int(8 * part as u32)).into());
        let value = match intrinsic.split('.').next() {
            Some("memset") if integer(1) == Some(0) => {
                self.leaf(Kind::Constant("zeroinitializer".into()), ty, "zeroinitializer")
            }
            Some("memcpy" | "memmove") => {
                self.push(Kind::Load(instruction.operands[1].align), ty, &[args[1]])
            }
            _ => return false,
        };
        self.push(Kind::Store(instruction.operands[0].align), Type::Void, &[args[0], value]);
        true
    }

    pub(super) fn other(&mut self, instruction: &Instruction, args: &[Id]) -> Id {
        const UPDATES: [&str; 7] = ["add", "sub", "and", "or", "xor", "fadd", "fsub"];
        if let Op::Atomic(operation, access) = &instruction.op
            && let Some(opcode) = UPDATES.into_iter().find(|it| it == operation)
            && let Kind::Shared(_) = root(&self.graph.nodes, args[0])
            && !access.is_ordered
        {
            return self.push(Kind::Update(opcode), instruction.ty.clone(), args);
        }
        let effect = match instruction.op {
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Fence => Effect::Communicates,
            _ => Effect::None,
        };
        self.keep(instruction, args, effect)
    }

    fn keep(&mut self, instruction: &Instruction, args: &[Id], effect: Effect) -> Id {
        let Instruction { op, ty, operands, text, result } = instruction;
        // A tail call promises that the callee does not reach into this function's frame.
        let is_prefix =
            |token: &Token| matches!(token, Token::Word("tail" | "musttail" | "notail"));
        let mut tokens = spanned(text).skip(if result.is_some() { 2 } else { 0 });
        let mut done = tokens.find(|(token, _)| !is_prefix(token)).map_or(0, |it| it.1.start);
        let mut in_text: Vec<_> =
            operands.iter().map(|it| &it.span).zip(args.iter().copied()).collect();
        in_text.sort_by_key(|(span, _)| span.start);
        let mut pieces = Vec::new();
        for (span, _) in &in_text {
            pieces.push(text[done..span.start].to_owned());
            done = span.end;
        }
        pieces.extend(text[done..].split(", !").next().map(|rest| rest.trim_end().to_owned()));
        let args: Vec<_> = in_text.iter().map(|it| it.1).collect();
        self.push(Kind::Other(Other { op: op.clone(), effect, pieces }.into()), ty.clone(), &args)
    }
}
