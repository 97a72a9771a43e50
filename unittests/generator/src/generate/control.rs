//! Branches and jumps.

use super::{Generator, Target};
use crate::scalar::{Op, Relation, Ty};
use crate::tree::*;

impl Generator {
    /// Emits an `if`. `fill` is told which side it makes.
    pub fn if_else(&mut self, condition: Expr, fill: impl Fn(&mut Self, bool)) {
        let then = self.block(|g| fill(g, true));
        let otherwise = if self.rng.bool() { self.block(|g| fill(g, false)) } else { Vec::new() };
        self.emit(Stmt::If { condition, then, otherwise });
    }

    pub fn branch(&mut self) -> Option<()> {
        self.may_nest()?;
        let is_uniform = self.one_in(3);
        let condition = self.uniform_if(is_uniform, Self::any_condition);
        self.if_else(condition, |g, _| {
            if !is_uniform {
                g.context.part();
            }
            g.statements();
        });
        Some(())
    }

    pub fn switch(&mut self) -> Option<()> {
        self.may_nest()?;
        let is_uniform = self.one_in(3);
        let value = self.uniform_if(is_uniform, |g| g.value(Ty::U32, 0)).op(Op::Rem, 6);
        let mut labels: Vec<_> = (0..5).map(Some).chain([None]).collect();
        self.rng.shuffle(&mut labels);
        labels.truncate(self.rng.usize(2..=4));
        let cases = labels.into_iter().map(|label| {
            let body = self.block(|g| {
                if !is_uniform {
                    g.context.scatter();
                }
                g.context.targets.retain(|target| !matches!(target.jump, Jump::Break));
                g.statement();
            });
            Case { label, body, falls_through: self.one_in(3) }
        });
        let cases = cases.collect();
        self.emit(Stmt::Switch { value, cases });
        Some(())
    }

    /// Lets the current block be left by `jump`: all together, or else by each as it pleases.
    pub fn allow(&mut self, jump: Jump, is_together: bool) {
        if !is_together {
            self.context.scatter();
        } else if !self.context.is_together {
            return;
        }
        let phases = is_together.then(|| self.phases.clone());
        self.context.targets.push(Target { jump, phases });
    }

    pub fn labelled(&mut self) -> Option<()> {
        self.may_nest()?;
        let (label, is_together) = (self.label(), self.one_in(3));
        let body = self.block(|g| {
            g.allow(Jump::Goto(label), is_together);
            g.counted_loop();
            g.jump();
            g.statement();
        });
        self.emit(Stmt::Labelled { label, body });
        Some(())
    }

    pub fn jump(&mut self) -> Option<()> {
        let mut targets = self.context.targets.clone();
        targets.retain(|target| target.phases.is_none() || self.context.is_together);
        let Target { jump, phases } = self.rng.choice(targets)?;
        let is_uniform = phases.is_some() || self.one_in(5);
        let condition = self.uniform_if(is_uniform, Self::any_condition);
        let then = self.block(|g| {
            if !is_uniform {
                g.context.part();
            }
            if g.rng.bool() {
                g.update();
            }
            if let Some(phases) = phases {
                g.restore(&phases);
            }
            let jump = match jump {
                Jump::Return(_) => Jump::Return(Some(g.digest().op(Op::Xor, g.value(Ty::U32, 0)))),
                other => other,
            };
            g.emit(Stmt::Jump(jump));
        });
        self.emit(Stmt::If { condition, then, otherwise: Vec::new() });
        Some(())
    }

    /// Ends some work-items, which read and write on their way out.
    pub fn end_early(&mut self) -> Option<()> {
        (!self.context.is_in_destructor).then_some(())?;
        let condition = match self.rng.bool() {
            true => {
                let turn = self.small().to(Ty::U32).op(Op::Add, self.tiny());
                turn.op(Op::Rem, self.pick(&[3, 5, 17])).is(Relation::Eq, 2)
            }
            false => Expr::Both([self.condition(0), self.condition(0)].into()),
        };
        let then = self.block(|g| {
            g.context.part();
            if !g.one_in(4) {
                g.use_exchanges();
                g.update();
                g.store_result();
            }
            let returns = !g.context.is_in_helper && !g.one_in(3);
            g.emit(Stmt::Jump(if returns { Jump::Return(None) } else { Jump::Exit }));
        });
        self.emit(Stmt::If { condition, then, otherwise: Vec::new() });
        Some(())
    }
}
