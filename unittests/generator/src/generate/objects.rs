//! What a kernel may read and write at a place, and how.

use super::Generator;
use crate::element::{AGGREGATES, Element, Kind};
use crate::launch::{BUFFERS, VALUES};
use crate::scalar::{Op, Ty, Ty::*};
use crate::tree::*;

pub const INTEGERS: [Ty; 12] = [U32, U32, U32, U32, I32, I32, U64, I64, U8, I8, U16, I16];

/// A variable or an array.
#[derive(Clone)]
pub struct Object {
    pub place: Place,
    pub indexing: Indexing,
    pub is_writable: bool,
    /// It has one value in the whole group.
    pub is_uniform: bool,
    pub range: Range,
    pub reach: Reach,
    /// The array that it is or points into, as an index into [`Generator::phases`].
    pub exchange: Option<usize>,
}

#[derive(Clone)]
pub enum Indexing {
    None,
    /// A private array of this length.
    Private(u32),
    /// Nothing writes it, so any index will do.
    Input,
    /// The work-item alone has the elements `first + j * step`, for `j` below `count`.
    Owned {
        first: Expr,
        step: Expr,
        count: u32,
    },
    /// It sees only this atomic operation.
    Atomic(Op),
    /// A group's array, whose rule is its [`Phase`].
    Exchanged {
        own: Expr,
        extent: Expr,
    },
}

/// The rule for an exchanged array, which changes only at a barrier.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Each work-item reads and writes its own element.
    Own,
    /// Any reads any.
    Read,
    Atomic(Op),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Range {
    /// From 0 to a dozen or so.
    Tiny,
    /// From 0 to a few thousand.
    Small,
    Any,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Function,
    Lambdas,
    Helpers,
}

/// How several work-items use one element of a buffer. `__restrict` rules out the last.
pub enum Sharing {
    None,
    Read,
    Written,
}

impl Object {
    pub fn new(place: Place, indexing: Indexing, is_writable: bool) -> Self {
        let (range, reach) = (Range::Any, Reach::Helpers);
        Self { place, indexing, is_writable, is_uniform: false, range, reach, exchange: None }
    }

    pub fn owned(place: Place, index: Expr) -> Self {
        Self::new(place, Indexing::Owned { first: index, step: 1.into(), count: 1 }, true)
    }
}

impl Generator {
    pub fn parameters(&mut self) {
        for number in 0..BUFFERS {
            let (name, element) = (format!("b{number}"), Element::Scalar(U32));
            let parameter = Some(format!("void *{name}"));
            let space = Space::Global;
            self.kernel.variables.push(Variable { name, space, element, count: 0, parameter });
        }
        for (name, element) in VALUES {
            let id = self.variable(element, 1);
            self.kernel.variables[id].name = name.into();
            let object = match name {
                "r" => self.mutable(id),
                _ => Object { is_uniform: true, ..self.immutable(id) },
            };
            let range = match name {
                "m" => Range::Tiny,
                "n" | "k" => Range::Small,
                _ => Range::Any,
            };
            self.context.objects.push(Object { range, ..object });
        }
    }

    /// One of [`VALUES`], or a member of the settings, such as `p.total`.
    pub fn parameter(&self, name: &str) -> Expr {
        let (variable, member) = name.split_once('.').unwrap_or((name, ""));
        let id = BUFFERS + VALUES.iter().position(|(known, _)| *known == variable).unwrap();
        let mut place = self.place_of(id);
        if let Element::Aggregate(aggregate) = place.element {
            let member = aggregate.members.iter().find(|known| known.name == member).unwrap();
            let text = format!(".{}", member.name);
            place.steps.push(Step::Member { text, offset: member.offset });
            place.element = Element::Scalar(member.ty);
        }
        place.load()
    }

    pub fn variable(&mut self, element: Element, count: usize) -> VariableId {
        let id = self.kernel.variables.len();
        let (name, space) = (format!("v{id}"), Space::Private);
        self.kernel.variables.push(Variable { name, space, element, count, parameter: None });
        id
    }

    pub fn place_of(&self, id: VariableId) -> Place {
        let Variable { name, element, .. } = &self.kernel.variables[id];
        Place { text: name.clone(), base: Base::Variable(id), steps: vec![], element: *element }
    }

    /// Lets helpers take a variable as a parameter, whose declaration starts with `ty`.
    pub fn pass_as(&mut self, id: VariableId, ty: &str) {
        let variable = &mut self.kernel.variables[id];
        variable.parameter = Some(format!("{ty}{}", variable.name));
    }

    /// Helpers take it by value.
    pub fn immutable(&mut self, id: VariableId) -> Object {
        let place = self.place_of(id);
        self.pass_as(id, &format!("{} ", place.element.name()));
        Object::new(place, Indexing::None, false)
    }

    /// Helpers take it by reference, if the language has those.
    pub fn mutable(&mut self, id: VariableId) -> Object {
        let object = Object::new(self.place_of(id), Indexing::None, true);
        if !self.is_cxx() {
            return Object { reach: Reach::Function, ..object };
        }
        self.pass_as(id, &format!("{} &", object.place.element.name()));
        object
    }

    /// Takes one of the pointer parameters, if any is left.
    pub fn buffer(&mut self, element: Element, sharing: Sharing) -> Option<Place> {
        let id = Some(self.buffers_taken).filter(|&id| id < BUFFERS)?;
        self.buffers_taken += 1;
        self.kernel.variables[id].element = element;
        let (constant, restrict) = match sharing {
            Sharing::Read => ("const ", self.pick(&["", "__restrict "])),
            Sharing::None => ("", self.pick(&["", "__restrict "])),
            Sharing::Written => ("", ""),
        };
        self.pass_as(id, &format!("{constant}{} *{restrict}", element.name()));
        Some(self.place_of(id))
    }

    pub fn any_type(&mut self) -> Ty {
        if self.one_in(7) { self.pick(&[F32, F32, F64]) } else { self.pick(&INTEGERS) }
    }

    pub fn any_element(&mut self) -> Element {
        if self.one_in(5) { self.pick(&AGGREGATES) } else { Element::Scalar(self.any_type()) }
    }

    /// The phase that holds for an object. Those that are not exchanged count as the item's own.
    pub fn phase(&self, object: &Object) -> Option<Phase> {
        match object.exchange {
            Some(_) if self.context.is_detached => None,
            Some(exchange) => Some(self.phases[exchange]),
            None => Some(Phase::Own),
        }
    }

    pub fn is_readable(&self, object: &Object) -> bool {
        match (&object.indexing, self.phase(object)) {
            (Indexing::Input, _) | (Indexing::Exchanged { .. }, Some(Phase::Read)) => true,
            (Indexing::Atomic(_), _) => false,
            (_, phase) => phase == Some(Phase::Own) && (object.is_uniform || !self.wants_uniform),
        }
    }

    pub fn is_writable(&self, object: &Object) -> bool {
        object.is_writable
            && self.phase(object) == Some(Phase::Own)
            && (self.context.is_together || !object.is_uniform)
    }

    /// An object that passes the test, more likely a recent one.
    pub fn object(&mut self, test: impl Fn(&Self, &Object) -> bool) -> Option<Object> {
        let all = self.buffers.iter().chain(&self.context.objects);
        let fitting: Vec<_> = all.filter(|object| test(self, object)).collect();
        let recent = if self.rng.u32(..3) == 0 { fitting.len().saturating_sub(3) } else { 0 };
        self.rng.choice(&fitting[recent..]).map(|&object| object.clone())
    }

    /// An element that the object's rule allows.
    pub fn element_of(&mut self, object: &Object) -> Place {
        let index = match &object.indexing {
            Indexing::None => return object.place.clone(),
            Indexing::Private(count) => self.index_below((*count).into()),
            Indexing::Input => self.index(object.place.element.size() <= 4),
            Indexing::Atomic(_) => self.index_below(9.into()),
            Indexing::Owned { first, count: 1, .. } => first.clone(),
            Indexing::Owned { first, step, count } => {
                let number = self.index_below((*count).into()).to(first.ty());
                first.clone().op(Op::Add, number.op(Op::Mul, step))
            }
            Indexing::Exchanged { own, .. } if self.phase(object) == Some(Phase::Own) => {
                own.clone()
            }
            Indexing::Exchanged { extent, .. } => self.index_below(extent.clone()),
        };
        object.place.clone().at(index)
    }

    /// The place itself if it is a scalar, or else one within it.
    pub fn scalar_in(&mut self, mut place: Place) -> Place {
        let Element::Aggregate(aggregate) = place.element else { return place };
        let member = self.rng.choice(aggregate.members).unwrap();
        if aggregate.kind != Kind::Vector {
            // The members of an anonymous union follow a prefix.
            let dot = if place.text.ends_with('_') { "" } else { "." };
            let text = format!("{dot}{}", member.name);
            place.steps.push(Step::Member { text, offset: member.offset });
        }
        place.element = Element::Scalar(member.ty);
        if member.count == 1 {
            place
        } else {
            place.at(self.index_below((member.count as u32).into()))
        }
    }

    pub fn load_from(&mut self, object: &Object) -> Expr {
        let element = self.element_of(object);
        self.scalar_in(element).load()
    }

    /// A whole element of this type that can be read.
    pub fn readable(&mut self, element: Element) -> Option<Place> {
        let object = self.object(|g, it| it.place.element == element && g.is_readable(it))?;
        Some(self.element_of(&object)).filter(|place| !place.text.ends_with('_'))
    }
}
