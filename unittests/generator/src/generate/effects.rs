//! Stores and atomics.

use super::Generator;
use super::expressions::integer;
use super::objects::{Indexing, Object, Phase, Range, Sharing};
use crate::element::{Element, FLOATS, Kind};
use crate::scalar::{Op, Op::*, Ty::*};
use crate::tree::*;

pub const COMMUTING: [Op; 8] = [Add, Add, Add, Xor, Or, And, Min, Max];

impl Generator {
    pub fn new_digest(&mut self) {
        let first = self.rng.u32(..1000);
        let id = self.declare_scalar(first.into());
        let object = self.mutable(id);
        // It is only read, since a plain store would lose what has been mixed in.
        self.context.objects.push(Object { is_writable: false, ..object });
        self.context.digest = Some(self.place_of(id));
    }

    pub fn digest(&self) -> Expr {
        self.context.digest.clone().unwrap().load()
    }

    pub fn mix(&mut self, value: Expr) {
        let word = match value.ty() {
            U64 | I64 => value.clone().op(Shr, 32).to(U32).op(Mul, 5).op(Add, value),
            _ => integer(value, U32),
        };
        let mixed = self.digest().op(Mul, self.pick(&[3, 31, 33])).op(Add, word);
        self.assign(self.context.digest.clone().unwrap(), None, mixed);
    }

    pub fn mix_any(&mut self) -> Option<()> {
        let ty = self.any_type();
        let value = self.any_value(ty);
        self.mix(value);
        Some(())
    }

    /// Mixes in the variables from `first` on, before they go out of scope.
    pub fn mix_objects(&mut self, first: usize) {
        for index in first..self.context.objects.len() {
            let object = self.context.objects[index].clone();
            if self.is_readable(&object) && (object.range == Range::Any || self.rng.bool()) {
                let value = self.load_from(&object);
                self.mix(value);
            }
        }
    }

    pub fn store_result(&mut self) {
        let place = self.element_of(&self.buffers[0].clone());
        let op = self.pick(&[None, Some(Add), Some(Xor)]);
        self.assign(place, op, self.digest());
    }

    /// Sets a whole element without reading it.
    pub fn write(&mut self, to: Place) {
        if let Element::Scalar(ty) = to.element {
            let value = self.any_value(ty);
            return self.assign(to, None, value);
        }
        let from = self.readable(to.element).unwrap_or_else(|| {
            let id = self.declare_aggregate(to.element);
            self.place_of(id)
        });
        self.emit(Stmt::Copy { to, from });
    }

    /// Changes an element, or a part of it.
    pub fn change(&mut self, place: Place, is_uniform: bool) {
        let is_copyable = crate::element::AGGREGATES.contains(&place.element);
        if is_copyable && !place.text.ends_with('_') && self.rng.bool() {
            return self.write(place);
        }
        let place = self.scalar_in(place);
        let (op, value) = self.uniform_if(is_uniform, |g| match place.element.word() {
            ty if ty == Bool || g.one_in(3) => (None, g.any_value(ty)),
            ty if ty.is_float() => (Some(g.pick(&[Add, Sub])), g.small_float(ty)),
            ty => {
                let value = g.any_value(if ty.size() == 8 { U64 } else { U32 });
                (Some(g.pick(&[Add, Add, Sub, Xor])), value)
            }
        });
        self.assign(place, op, value);
    }

    pub fn change_object(&mut self, object: &Object) {
        let place = self.element_of(object);
        self.change(place, object.is_uniform);
    }

    pub fn update(&mut self) -> Option<()> {
        let object = self.object(Self::is_writable)?;
        self.change_object(&object);
        Some(())
    }

    pub fn output(&mut self) -> Option<()> {
        let fresh = if self.rng.bool() { self.output_buffer() } else { None };
        let is_output = |_: &Self, it: &Object| matches!(it.indexing, Indexing::Owned { .. });
        let object = fresh.or_else(|| self.object(is_output))?;
        self.change_object(&object);
        Some(())
    }

    pub fn vector_operation(&mut self) -> Option<()> {
        let object = self
            .object(|g, it| it.place.element.kind() == Some(Kind::Vector) && g.is_writable(it))?;
        let to = self.element_of(&object);
        let from = self.declare_aggregate(to.element);
        let op = if to.element == FLOATS { Add } else { self.pick(&[Add, Sub, Mul, Xor]) };
        self.emit(Stmt::Elementwise { to, op, from: self.place_of(from) });
        Some(())
    }

    fn atomic_operation(&self, object: &Object) -> Option<Op> {
        match (&object.indexing, self.phase(object)?) {
            (&Indexing::Atomic(op), _) | (Indexing::Exchanged { .. }, Phase::Atomic(op)) => {
                Some(op)
            }
            _ => None,
        }
    }

    pub fn atomic(&mut self) -> Option<()> {
        let object = self.object(|g, it| g.atomic_operation(it).is_some()).or_else(|| {
            let ty = self.pick(&[U32, U32, I32, U64, I64]);
            let (place, op) =
                (self.buffer(Element::Scalar(ty), Sharing::Written)?, self.pick(&COMMUTING));
            self.buffers.push(Object::new(place, Indexing::Atomic(op), false));
            self.buffers.last().cloned()
        })?;
        self.atomic_on(&object)
    }

    pub fn atomic_on(&mut self, object: &Object) -> Option<()> {
        let (op, ty) = (self.atomic_operation(object)?, object.place.element.word());
        let order = self.pick(&["RELAXED", "RELAXED", "SEQ_CST"]);
        let text = if (op, ty) == (Add, U32) && self.one_in(5) {
            "add_by_exchange((uint32_t *)&$0, $1);".into()
        } else {
            format!(
                "__atomic_fetch_{}(&$0, $1, __ATOMIC_{order});",
                format!("{op:?}").to_lowercase()
            )
        };
        let is_uniform = self.one_in(4);
        let value = self.uniform_if(is_uniform, |g| g.any_value(ty));
        let place = self.element_of(object);
        self.emit(Stmt::Atomic { text, op, place, value });
        Some(())
    }

    pub fn ticket(&mut self) -> Option<()> {
        let place = self.buffer(Element::Scalar(U32), Sharing::Written)?;
        let pair = self.index_below(3.into()).op(Mul, 2);
        let (counter, sum) = (place.clone().at(&pair), place.at(pair.op(Add, 1)));
        self.emit(Stmt::Ticket { counter, sum });
        Some(())
    }
}
