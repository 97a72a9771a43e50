//! Helper functions, lambdas and destructors.

use super::Generator;
use super::objects::{Range, Reach};
use crate::element::Element;
use crate::scalar::{Op, Relation, Ty};
use crate::tree::*;

impl Generator {
    /// Forgets what the body of a function or a lambda cannot name or jump to.
    fn enter_function(&mut self, reach: Reach) {
        self.context.objects.retain(|object| object.reach >= reach);
        self.context.callable.retain(|it| it.1 != Style::Lambda || reach == Reach::Lambdas);
        self.context.targets.clear();
        self.context.is_in_helper = true;
    }

    pub fn helper(&mut self) -> Option<()> {
        self.may_nest()?;
        let mut styles = vec![Style::Plain, Style::NotInlined];
        styles.extend(self.dialect.recursion.then_some(Style::Recursive));
        if self.is_cxx() {
            styles.extend([Style::Template, Style::Functor, Style::Lambda, Style::Lambda]);
        }
        let style = self.pick(&styles);
        // Such a helper may hold barriers and lane operations, and is called only from here.
        let is_together = self.rng.bool();
        let parameter = self.variable(Element::Scalar(Ty::U32), 1);
        let body = self.block(|g| g.helper_body(parameter, style, is_together));
        let variables = parameter..self.kernel.variables.len();
        self.emit(Stmt::Define(Function { style, variables, body }));
        for _ in 0..self.pick(&[1, 1, 2]) {
            self.call(parameter, style, is_together);
        }
        if !is_together {
            self.context.callable.push((parameter, style));
        }
        Some(())
    }

    fn helper_body(&mut self, parameter: VariableId, style: Style, is_together: bool) {
        self.enter_function(if style == Style::Lambda { Reach::Lambdas } else { Reach::Helpers });
        self.context.is_detached |= !is_together;
        self.allow(Jump::Return(None), is_together);
        let (first, phases) = (self.context.objects.len(), self.phases.clone());
        let is_recursive = style == Style::Recursive;
        let range = if is_recursive { Range::Tiny } else { Range::Any };
        let x = self.show_constant(parameter, range, is_recursive && is_together);
        self.new_digest();
        if is_recursive {
            let then = vec![Stmt::Jump(Jump::Return(Some(self.value(Ty::U32, 0))))];
            let condition = x.clone().is(Relation::Eq, 0);
            self.emit(Stmt::If { condition, then, otherwise: Vec::new() });
        }
        self.statements();
        self.restore(&phases);
        if is_recursive {
            self.emit_call(parameter, x.op(Op::Sub, 1));
        }
        self.mix_objects(first);
        self.emit(Stmt::Jump(Jump::Return(Some(self.digest()))));
    }

    fn call(&mut self, function: VariableId, style: Style, is_together: bool) {
        let argument = match style {
            Style::Recursive => {
                self.uniform_if(is_together, |g| g.value(Ty::U32, 0)).op(Op::And, 3)
            }
            _ => self.any_value(Ty::U32),
        };
        self.emit_call(function, argument);
    }

    fn emit_call(&mut self, function: VariableId, argument: Expr) {
        let result = self.variable(Element::Scalar(Ty::U32), 1);
        self.emit(Stmt::Call { result, function, argument });
        self.show_constant(result, Range::Any, false);
    }

    pub fn call_again(&mut self) -> Option<()> {
        let (function, style) = *self.rng.choice(&self.context.callable)?;
        self.call(function, style, false);
        Some(())
    }

    pub fn destructor(&mut self) -> Option<()> {
        self.may_nest().filter(|()| self.is_cxx())?;
        let body = self.block(|g| {
            g.enter_function(Reach::Lambdas);
            // A helper might end the work-item.
            g.context.callable.clear();
            g.context.scatter();
            (g.context.is_detached, g.context.is_in_destructor) = (true, true);
            g.statement();
            g.output();
        });
        let name = format!("guard{}", self.label());
        self.emit(Stmt::Defer { name, body });
        Some(())
    }
}
