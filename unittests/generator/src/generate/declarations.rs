//! Local variables.

use super::Generator;
use super::objects::{Indexing, Object, Range, Reach};
use crate::element::{AGGREGATES, Element, FIXED, Kind, OVERLAY, RANKED};
use crate::scalar::{Op, Ty::*};
use crate::tree::*;

/// `$0, $1` and so on.
fn placeholders(count: usize) -> String {
    (0..count).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
}

impl Generator {
    /// In `text`, `#` stands for the variable's name.
    fn declare(&mut self, variable: VariableId, text: &str, values: Vec<(usize, Expr)>) {
        let text = text.replace('#', &self.kernel.variables[variable].name);
        self.emit(Stmt::Declare { variable, text, values });
    }

    pub fn declare_scalar(&mut self, value: Expr) -> VariableId {
        let id = self.variable(Element::Scalar(value.ty()), 1);
        self.declare(id, &format!("{} # = $0;", value.ty().name()), vec![(0, value)]);
        id
    }

    /// Brings into scope a scalar that nothing else may write, and returns its value.
    pub fn show_constant(&mut self, id: VariableId, range: Range, is_uniform: bool) -> Expr {
        let object = Object { range, is_uniform, ..self.immutable(id) };
        self.context.objects.push(object);
        self.place_of(id).load()
    }

    pub fn constant_variable(&mut self, value: Expr, range: Range, is_uniform: bool) -> Expr {
        let id = self.declare_scalar(value);
        self.show_constant(id, range, is_uniform)
    }

    /// Declares a pointer, and returns it for subscripting.
    pub fn pointer_to(&mut self, address: Expr, element: Element) -> Place {
        let id = self.variable(Element::Scalar(Pointer), 1);
        self.declare(id, &format!("{} *# = $0;", element.name()), vec![(0, address)]);
        self.pass_as(id, &format!("{} *", element.name()));
        Place { base: Base::Through(id), element, ..self.place_of(id) }
    }

    pub fn scalar_variable(&mut self) -> Option<()> {
        let ty = if self.one_in(10) { Bool } else { self.any_type() };
        let is_uniform = self.one_in(4);
        let value = self.uniform_if(is_uniform, |g| g.any_value(ty));
        let id = self.declare_scalar(value);
        let object = if self.one_in(4) { self.immutable(id) } else { self.mutable(id) };
        self.context.objects.push(Object { is_uniform, ..object });
        Some(())
    }

    /// A small number that depends on a branch: either side may be linear, each in its own way.
    pub fn index_variable(&mut self) -> Option<()> {
        let [first, second] = [(); 2].map(|()| self.small().to(U32));
        let first = first.op(Op::Add, self.tiny());
        let id = self.declare_scalar(first);
        let is_uniform = self.rng.bool();
        let condition = self.uniform_if(is_uniform, Self::any_condition);
        let then = self.block(|g| {
            g.context.part();
            g.assign(g.place_of(id), None, second);
            g.update();
        });
        self.emit(Stmt::If { condition, then, otherwise: Vec::new() });
        self.show_constant(id, Range::Small, false);
        Some(())
    }

    /// Values for the first few scalars, and zeros for the rest. Also returns how many are given.
    fn initialisers(&mut self, element: Element, count: usize) -> (Vec<(usize, Expr)>, usize) {
        let scalars = (0..count).flat_map(|index| {
            element.scalars().into_iter().map(move |(at, ty)| (index * element.size() + at, ty))
        });
        let mut values: Vec<_> = scalars.map(|(at, ty)| (at, Expr::Constant(ty, 0))).collect();
        let given = values.len().min(4);
        for (_, value) in &mut values[..given] {
            *value = self.value(value.ty(), 0);
        }
        (values, given)
    }

    pub fn array_variable(&mut self) -> Option<()> {
        let element = self.any_element();
        // Braces cannot be left out around a vector.
        let element = if element.kind() == Some(Kind::Vector) { OVERLAY } else { element };
        let count = if element.size() > 8 { 2 } else { self.pick(&[2, 3, 4, 4, 8, 19]) };
        let (values, given) = self.initialisers(element, count);
        let (name, list) = (element.name(), placeholders(given));
        let text = match !self.is_cxx() && self.one_in(3) {
            true => format!("{name} *# = ({name}[{count}]){{{list}}};"),
            false => format!("{name} #[{count}] = {{{list}}};"),
        };
        let id = self.variable(element, count);
        self.declare(id, &text, values);
        self.pass_as(id, &format!("{name} *"));
        let object = Object::new(self.place_of(id), Indexing::Private(count as u32), true);
        self.context.objects.push(object);
        Some(())
    }

    pub fn declare_aggregate(&mut self, element: Element) -> VariableId {
        let (values, given) = self.initialisers(element, 1);
        let id = self.variable(element, 1);
        self.declare(id, &format!("{} # = {{{}}};", element.name(), placeholders(given)), values);
        id
    }

    pub fn aggregate_variable(&mut self) -> Option<()> {
        let element = self.pick(&AGGREGATES);
        let id = match self.readable(element) {
            Some(from) => {
                let id = self.variable(element, 1);
                self.declare(id, &format!("{} #;", element.name()), Vec::new());
                self.emit(Stmt::Copy { to: self.place_of(id), from });
                id
            }
            None => self.declare_aggregate(element),
        };
        let object = if self.one_in(3) { self.immutable(id) } else { self.mutable(id) };
        self.context.objects.push(object);
        Some(())
    }

    /// A place that a pointer of its own type may refer to.
    fn addressable(&mut self, object: &Object) -> Place {
        let place = self.element_of(object);
        let is_struct = place.element.kind() == Some(Kind::Struct);
        if is_struct && self.rng.bool() { self.scalar_in(place) } else { place }
    }

    /// A pointer or a reference to one of up to two things that the work-item may write.
    pub fn pointer_variable(&mut self) -> Option<()> {
        let fits = |g: &Self, it: &Object| {
            g.is_writable(it) && !it.is_uniform && !it.place.text.ends_with('_')
        };
        let first = self.object(fits)?;
        let target = self.addressable(&first);
        let (mut element, mut exchange) = (target.element, first.exchange);
        let mut address = target.address();
        let second = self.object(|g, it| {
            fits(g, it) && it.place.element == element && exchange.and(it.exchange).is_none()
        });
        if let Some(second) = second.filter(|_| self.rng.bool()) {
            let is_uniform = self.one_in(3);
            let condition = self.uniform_if(is_uniform, |g| g.condition(0));
            address = condition.select(address, self.element_of(&second).address());
            exchange = exchange.or(second.exchange);
        }
        let place = if self.is_cxx() && self.rng.bool() {
            if let Element::Scalar(ty) = element {
                element = Element::Scalar(ty.unsigned());
            }
            let (id, name) = (self.variable(Element::Scalar(Pointer), 1), element.name());
            self.declare(id, &format!("{name} &# = ({name} &)*$0;"), vec![(0, address)]);
            self.pass_as(id, &format!("{name} &"));
            Place { base: Base::Through(id), element, ..self.place_of(id) }
        } else {
            self.pointer_to(address, element).at(0)
        };
        self.context.objects.push(Object { exchange, ..Object::new(place, Indexing::None, true) });
        Some(())
    }

    /// A variable whose value comes from a constructor or a conversion, or an anonymous union.
    pub fn class_variable(&mut self) -> Option<()> {
        let number = self.value(I32, 0).op(Op::Rem, 100);
        let id = match self.rng.u32(..5) {
            0 | 1 if self.is_cxx() => {
                let is_explicit = self.rng.bool();
                let text = if is_explicit { "Fixed #($0);" } else { "Fixed # = $0;" };
                let id = self.variable(FIXED, 1);
                let raw = number.clone().op(Op::Mul, if is_explicit { 1 } else { 256 });
                self.declare(id, text, vec![(0, number), (0, raw)]);
                id
            }
            2 if self.is_cxx() && self.position.local.is_some() => {
                let id = self.variable(RANKED, 1);
                self.declare(id, "Ranked #;", vec![(0, Id::Thread(0).into()), (4, 3.into())]);
                id
            }
            3 if self.is_cxx() => {
                let (id, value) = (self.variable(OVERLAY, 1), self.any_value(U64));
                let members = "uint64_t #_wide; uint32_t #_words[2]; int16_t #_halves[4]";
                let text = format!("union {{ {members}; uint8_t #_bytes[8]; }};\n#_wide = $0;");
                self.declare(id, &text, vec![(0, value)]);
                let mut object = Object::new(self.place_of(id), Indexing::None, true);
                object.place.text.push('_');
                self.context.objects.push(Object { reach: Reach::Function, ..object });
                return Some(());
            }
            _ => {
                let (id, fraction) = (self.declare_scalar(number), self.small_float(F32));
                self.assign(self.place_of(id), Some(Op::Add), fraction);
                id
            }
        };
        let object = self.mutable(id);
        self.context.objects.push(object);
        Some(())
    }
}
