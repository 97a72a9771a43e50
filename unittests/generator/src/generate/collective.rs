//! Barriers and lane operations.

use super::Generator;
use super::effects::COMMUTING;
use super::loops::step;
use super::objects::{Indexing, Object, Phase, Range};
use crate::element::Element;
use crate::scalar::{Op::*, Relation::*, Ty::*};
use crate::tree::*;

impl Generator {
    fn exchanges(&self) -> Vec<Object> {
        let is_array = |it: &&Object| matches!(it.indexing, Indexing::Exchanged { .. });
        self.context.objects.iter().filter(is_array).cloned().collect()
    }

    /// Does to most exchanged arrays what their phase allows.
    pub fn use_exchanges(&mut self) {
        for array in self.exchanges() {
            match self.phase(&array).filter(|_| !self.one_in(4)) {
                Some(Phase::Own) => self.change_object(&array),
                Some(Phase::Atomic(_)) => _ = self.atomic_on(&array),
                Some(Phase::Read) => {
                    let value = self.load_from(&array);
                    self.mix(value);
                }
                None => {}
            }
        }
    }

    pub fn restore(&mut self, phases: &[Phase]) {
        if self.phases != phases {
            self.emit(Stmt::Barrier);
            self.phases = phases.to_vec();
        }
    }

    pub fn barrier(&mut self) -> Option<()> {
        self.context.is_together.then_some(())?;
        self.emit(Stmt::Barrier);
        for (number, array) in self.exchanges().iter().enumerate() {
            let has_atomics = matches!(array.place.element, Element::Scalar(U32 | I32));
            let before = self.phases[number];
            self.phases[number] = match before {
                _ if has_atomics && self.one_in(6) => Phase::Atomic(self.pick(&COMMUTING)),
                _ if self.one_in(6) => before,
                Phase::Read => Phase::Own,
                _ => Phase::Read,
            };
        }
        self.use_exchanges();
        Some(())
    }

    /// Only the first work-items in x have anything to do until the next barrier.
    pub fn lead_alone(&mut self) -> Option<()> {
        self.may_nest().filter(|()| self.context.is_together)?;
        let limit = self.pick(&[0, 1, 5, 16, 32, 40]);
        let condition = Expr::from(Id::Thread(0)).is(self.pick(&[Lt, Le, Eq]), limit);
        let then = self.block(|g| {
            g.context.part();
            g.store_result();
            _ = g.rng.bool().then(|| g.end_early());
        });
        self.emit(Stmt::If { condition, then, otherwise: Vec::new() });
        self.emit(Stmt::Barrier);
        Some(())
    }

    /// Its number of rounds is often read from shared memory, where the rounds change it.
    pub fn barrier_loop(&mut self) -> Option<()> {
        self.may_nest().filter(|()| self.context.is_together)?;
        if self.rng.bool() {
            self.barrier();
        }
        let array = self.object(|g, it| g.phase(it) == Some(Phase::Read) && g.is_readable(it));
        let rounds = self.uniform_if(true, |g| match array {
            Some(array) => super::expressions::integer(g.load_from(&array), U32).op(And, 7),
            None => g.rounds(),
        });
        self.count_to(rounds, true, |g| {
            for _ in 0..2 {
                match g.rng.u32(..4) {
                    0 => _ = g.end_early(),
                    1 => {}
                    _ => g.statement(),
                }
                g.barrier();
            }
        });
        Some(())
    }

    /// An exchanged array of integers that the whole group can use in another way for a while.
    fn borrow_array(&mut self) -> Option<Place> {
        self.context.is_together.then_some(())?;
        let mut arrays = self.exchanges();
        arrays.retain(|it| matches!(it.place.element, Element::Scalar(ty) if !ty.is_float()));
        let array = self.rng.choice(arrays)?;
        self.emit(Stmt::Barrier);
        Some(array.place)
    }

    pub fn tree_reduction(&mut self) -> Option<()> {
        let local = self.position.local.clone()?;
        let array = self.borrow_array()?;
        let first = if self.rng.bool() { 128.into() } else { local.size.clone().op(Div, 2) };
        let id = self.declare_scalar(first);
        let half = self.place_of(id).load();
        let other = local.item.clone().op(Add, &half);
        let both = [local.item.clone().is(Lt, &half), other.clone().is(Lt, local.size)];
        let value = array.clone().at(other).load().to(U64);
        let add = Assignment { place: array.clone().at(local.item), op: Some(Add), value };
        let (condition, then) = (Expr::Both(both.into()), vec![Stmt::Assign(add)]);
        let body = vec![Stmt::If { condition, then, otherwise: Vec::new() }, Stmt::Barrier];
        let halve = step(self.place_of(id), Shr, 1.into());
        self.emit_loop(half.is(Gt, 0), vec![halve], body, Entry::Test);
        self.mix(array.at(0).load());
        self.emit(Stmt::Barrier);
        Some(())
    }

    /// Passes values within a warp through memory.
    pub fn warp_exchange(&mut self) -> Option<()> {
        let (local, mask) = (self.position.local.clone()?, self.context.mask.clone()?);
        let array = self.borrow_array()?;
        let value = self.digest().op(Add, &local.item).to(array.element.word());
        self.assign(array.clone().at(&local.item), None, value);
        self.emit(Stmt::SyncLanes { mask });
        let other = local.item.op(Xor, self.rng.u32(1..4));
        self.mix(other.clone().is(Lt, local.size).select(array.at(other).load(), 0));
        self.emit(Stmt::Barrier);
        Some(())
    }

    fn emit_lanes(&mut self, op: LaneOp, mask: Expr, value: Expr) -> Expr {
        let result = self.variable(Element::Scalar(op.result(value.ty())), 1);
        self.emit(Stmt::Lanes { result, op, mask, value });
        self.show_constant(result, Range::Any, false)
    }

    /// The lanes that are here, if that can be known.
    fn mask(&mut self) -> Option<Expr> {
        if self.context.is_plain && (self.context.mask.is_none() || self.one_in(6)) {
            self.context.mask = Some(self.emit_lanes(LaneOp::Active, 0.into(), 0.into()));
        }
        self.context.mask.clone()
    }

    pub fn lane_operation(&mut self) -> Option<()> {
        let mask = self.mask()?;
        let ty = self.pick(&[U32, U32, U32, U64, F32, F64]);
        let value = if ty.is_float() { self.small_float(ty) } else { self.any_value(ty) };
        let (op, value) = match self.rng.u32(..10) {
            0 => (LaneOp::Ballot, self.any_condition()),
            1 => (LaneOp::ReadFirst, value),
            2 if !ty.is_float() => {
                let few = value.op(And, Expr::Constant(U64, self.pick(&[3, 32, 1 << 32 | 1])));
                (self.pick(&[LaneOp::MatchAny, LaneOp::MatchAll]), few)
            }
            3 | 4 => (LaneOp::Sum, value),
            5 => (LaneOp::Scan, value),
            _ => (self.shuffle(), value),
        };
        self.emit_lanes(op, mask, value);
        Some(())
    }

    fn shuffle(&mut self) -> LaneOp {
        let kind = self.pick(&[Shuffle::Index, Shuffle::Up, Shuffle::Down, Shuffle::Xor]);
        let lanes = Expr::from(Id::Lanes);
        let narrow = Expr::from(self.pick(&[1, 2, 4, 8, 16])).op(Min, &lanes);
        let width = if self.one_in(3) { narrow } else { lanes.clone() };
        let operand = match self.rng.u32(..3) {
            0 => self.value(U32, 0),
            1 if kind == Shuffle::Index => {
                Expr::from(Id::Lane).op(self.pick(&[Add, Sub, Xor]), self.tiny())
            }
            _ => self.tiny().to(U32),
        };
        let is_any = kind == Shuffle::Index || self.one_in(8);
        let operand = if is_any { operand } else { operand.op(Rem, lanes) };
        LaneOp::Shuffle { kind, operand, width }
    }

    /// A branch whose sides take their masks from a ballot.
    pub fn ballot_branch(&mut self) -> Option<()> {
        self.may_nest()?;
        let (mask, condition) = (self.mask()?, self.any_condition());
        let condition = self.constant_variable(condition, Range::Any, false);
        let taken = self.emit_lanes(LaneOp::Ballot, mask.clone(), condition.clone());
        self.if_else(condition, |g, is_taken| {
            g.context.part();
            g.context.mask =
                Some(if is_taken { taken.clone() } else { mask.clone().op(Xor, &taken) });
            g.lane_operation();
            g.statements();
        });
        Some(())
    }

    /// A loop that lanes leave at different rounds, with a ballot for those that stay.
    pub fn ballot_loop(&mut self) -> Option<()> {
        self.may_nest()?;
        let (mask, rounds) = (self.mask()?, self.rounds());
        let [staying, counter] = [mask, 0.into()].map(|first| self.declare_scalar(first));
        let mask = self.show_constant(staying, Range::Any, false);
        let round = self.show_constant(counter, Range::Tiny, false);
        let body = self.block(|g| {
            g.context.scatter();
            g.context.targets.clear();
            let stays = g.constant_variable(round.is(Lt, rounds), Range::Any, false);
            let ballot = g.emit_lanes(LaneOp::Ballot, mask, stays.clone());
            let (condition, then) = (Expr::Not(stays.into()), vec![Stmt::Jump(Jump::Break)]);
            g.emit(Stmt::If { condition, then, otherwise: Vec::new() });
            g.assign(g.place_of(staying), None, ballot.clone());
            g.context.mask = Some(ballot);
            g.lane_operation();
            g.statement();
        });
        let steps = vec![step(self.place_of(counter), Add, 1.into())];
        self.emit_loop(Expr::Constant(Bool, 1), steps, body, Entry::Test);
        Some(())
    }

    /// A branch that whole warps take, so the mask still holds.
    pub fn warp_branch(&mut self) -> Option<()> {
        self.may_nest()?;
        let (item, mask) = (self.position.local.clone()?.item, self.context.mask.clone()?);
        let condition = match self.rng.bool() {
            true => item.is(Lt, Id::Lanes),
            false => item.op(Div, Id::Lanes).op(And, 1).is(Eq, 1),
        };
        self.if_else(condition, |g, _| {
            g.context.part();
            g.context.mask = Some(mask.clone());
            g.lane_operation();
            g.statement();
        });
        Some(())
    }
}
