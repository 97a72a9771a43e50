//! Loops. Their counters stay in scope after them, so values leave at different rounds.

use super::Generator;
use super::objects::{Indexing, Object, Range, Sharing};
use crate::scalar::{Op, Op::*, Relation::*, Ty::*};
use crate::tree::*;

pub fn step(counter: Place, op: Op, by: Expr) -> Assignment {
    // A compound assignment computes in `int` at least.
    let ty = Some(counter.element.word()).filter(|ty| ty.size() >= 4).unwrap_or(I32);
    Assignment { place: counter, op: Some(op), value: by.to(ty) }
}

impl Generator {
    /// Starts a loop's body.
    pub fn enter_loop(&mut self, is_together: bool) {
        self.context.targets.retain(|it| !matches!(it.jump, Jump::Break | Jump::Continue));
        self.allow(Jump::Break, is_together);
        self.allow(Jump::Continue, is_together);
    }

    pub fn emit_loop(
        &mut self,
        condition: Expr,
        steps: Vec<Assignment>,
        body: Block,
        entry: Entry,
    ) {
        self.emit(Stmt::Loop(Loop { condition, steps, body, entry }.into()));
    }

    /// A number of rounds. It is computed anew for each, and may change.
    pub fn rounds(&mut self) -> Expr {
        match self.rng.u32(..6) {
            0 => self.rng.u32(2..5).into(),
            1 | 2 => self.parameter("m"),
            3 => self.small().to(U32).op(Rem, 5),
            _ => self.value(U32, 0).op(And, 3).op(Add, self.rng.u32(..2)),
        }
    }

    pub fn counted_loop(&mut self) -> Option<()> {
        self.may_nest()?;
        let is_together = self.one_in(3);
        let has_uniform_rounds = is_together || self.one_in(3);
        let rounds = self.uniform_if(has_uniform_rounds, Self::rounds);
        self.count_to(rounds, is_together, Self::statements);
        Some(())
    }

    pub fn count_to(&mut self, rounds: Expr, is_together: bool, fill: impl FnOnce(&mut Self)) {
        let ty = self.pick(&[U32, U32, I32, I32, U64, U8]);
        let counts_down = self.one_in(5);
        let id = self.declare_scalar(if counts_down { rounds.clone() } else { 0.into() }.to(ty));
        let counter = self.show_constant(id, Range::Tiny, is_together);
        let condition = if counts_down { counter.is(Gt, 0) } else { counter.is(Lt, rounds) };
        let mut steps =
            vec![step(self.place_of(id), if counts_down { Sub } else { Add }, 1.into())];
        if self.one_in(3) {
            steps.push(self.follower());
        }
        let entry = match self.rng.u32(..8) {
            _ if counts_down => Entry::Test,
            0 | 1 => Entry::Body,
            2 if self.dialect.jumps_into_loops => Entry::Middle {
                condition: self.uniform_if(is_together, Self::any_condition),
                label: self.label(),
                skipped: self.block(|g| {
                    g.enter_loop(is_together);
                    g.statement();
                }),
            },
            _ => Entry::Test,
        };
        let body = self.block(|g| {
            g.enter_loop(is_together);
            fill(g);
        });
        self.emit_loop(condition, steps, body, entry);
    }

    /// Declares an index or a pointer that advances with a loop, and returns its step.
    fn follower(&mut self) -> Assignment {
        let by = if self.rng.bool() { self.parameter("k") } else { self.tiny() };
        let input = self.object(|_, it| matches!(it.indexing, Indexing::Input)).unwrap();
        if self.rng.bool() {
            let first = self.small().to(self.pick(&[U32, I32, U64]));
            let id = self.declare_scalar(first);
            self.show_constant(id, Range::Small, false);
            return step(self.place_of(id), Add, by);
        }
        let first = self.element_of(&input).address();
        let pointer = self.pointer_to(first, input.place.element);
        let Base::Through(id) = pointer.base else { unreachable!() };
        self.context.objects.push(Object::new(pointer.clone().at(0), Indexing::None, false));
        Assignment { place: self.place_of(id), op: None, value: pointer.at(by).address() }
    }

    /// Shifts a value until nothing is left of it.
    pub fn searching_loop(&mut self) -> Option<()> {
        self.may_nest()?;
        let first = self.value(U32, 0).op(And, 0x3ff);
        let id = self.declare_scalar(first);
        let mut condition = self.show_constant(id, Range::Small, false).is(Ne, 0);
        if self.rng.bool() {
            condition = Expr::Both([condition, self.condition(0)].into());
        }
        let (op, by) = self.pick(&[(Shr, 2), (Shr, 3), (Div, 5)]);
        let body = self.block(|g| {
            g.enter_loop(false);
            g.statements();
        });
        self.emit_loop(condition, vec![step(self.place_of(id), op, by.into())], body, Entry::Test);
        Some(())
    }

    /// `for (i = first; i < limit; i += by)`
    pub fn stride(
        &mut self,
        first: Expr,
        by: Expr,
        limit: Expr,
        fill: impl FnOnce(&mut Self, Expr),
    ) {
        let ty = self.pick(&[U32, U32, I32, U64, U64, I64]);
        let (id, scope) = (self.declare_scalar(first.to(ty)), self.context.objects.len());
        let index = self.show_constant(id, Range::Small, false);
        let body = self.block(|g| {
            g.enter_loop(false);
            fill(g, index.clone());
        });
        if !self.one_in(4) {
            self.context.objects.truncate(scope);
        }
        self.emit_loop(
            index.is(Lt, limit),
            vec![step(self.place_of(id), Add, by)],
            body,
            Entry::Test,
        );
    }

    /// A loop in which the grid or the group shares out the elements of a buffer.
    pub fn stride_loop(&mut self) -> Option<()> {
        self.may_nest()?;
        let (element, n) = (self.any_element(), self.parameter("n"));
        let buffer = self.buffer(element, Sharing::None).filter(|_| !self.one_in(4));
        let (first, by, limit, start) = match self.position.local.clone() {
            Some(local) if self.rng.bool() => {
                let limit = n.op(Rem, local.size.clone().op(Mul, 3).op(Add, 2));
                (local.item, local.size, limit.clone(), Some(local.group.op(Mul, limit)))
            }
            _ => (self.position.global.clone(), self.position.total.clone(), n, None),
        };
        let limit = self.constant_variable(limit, Range::Small, true);
        self.stride(first, by, limit, |g, index| {
            let input = g.object(|_, it| matches!(it.indexing, Indexing::Input)).unwrap();
            let input = Object::new(input.place.at(&index), Indexing::None, false);
            g.context.objects.push(input);
            if let Some(buffer) = buffer {
                let index = start.into_iter().fold(index, |index, start| index.op(Add, start));
                let output = Object::owned(buffer, index);
                g.change_object(&output);
                g.context.objects.push(output);
            }
            if g.rng.bool() {
                g.statements();
            }
        });
        Some(())
    }
}
