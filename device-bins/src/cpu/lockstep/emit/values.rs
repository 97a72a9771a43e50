//! Computes values, in whichever form is asked for: the first lane's, all lanes', or as a mask.
//!
//! Index arithmetic that differs among lanes is computed only where it is needed. An access that
//! finds its lanes to be neighbours then never pays for a vector of addresses.

use std::collections::HashMap;

use super::code::{constants, element, integer, length, made_of, put, value, widened};
use super::masks::ALL;
use super::{Variable, Writer};
use crate::cpu::lockstep::graph::{I32, Id, Kind, Node, POINTER, wrap};
use crate::cpu::lockstep::shape::{Shape, offset_stride};
use crate::ir::{Scalar, Type};

/// The most instructions in an expression that is put off.
const MOST_DEFERRED: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    Scalar,
    Vector,
    Bits,
}

/// The values that the place being written can use.
#[derive(Default)]
pub struct Known {
    values: HashMap<(Form, Id), String>,
    added: Vec<(Form, Id)>,
    /// The size of each expression that has been put off.
    pub deferred: HashMap<Id, usize>,
}

impl Known {
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn mark(&self) -> usize {
        self.added.len()
    }

    pub fn forget_since(&mut self, mark: usize) {
        self.added.drain(mark..).for_each(|key| drop(self.values.remove(&key)));
    }
}

impl Writer<'_> {
    pub(super) fn node(&mut self, id: Id) {
        let node = &self.nodes[id];
        self.locate(&node.location);
        let is_varying = self.shapes[id] == Shape::Varying;
        let size =
            1 + node.args.iter().filter_map(|arg| self.known.deferred.get(arg)).sum::<usize>();
        let value = match &node.kind {
            _ if is_varying && node.is_index_arithmetic() && size <= MOST_DEFERRED => {
                self.known.deferred.insert(id, size);
                return;
            }
            &Kind::Lanes(operation) => self.lane_operation(id, operation),
            _ if !is_varying => {
                let args: Vec<_> = node.args.iter().map(|&arg| self.scalar(arg)).collect();
                self.on_scalars(
                    id,
                    &args,
                    node.args.iter().all(|&arg| self.shapes[arg].is_uniform()),
                )
            }
            &Kind::Load(align) => self.load(id, align),
            &Kind::Store(align) => self.store(id, align),
            Kind::Update(_) => self.for_each_lane(id),
            Kind::Other(other) => self.other(id, other),
            _ => self.on_vectors(id),
        };
        self.define(if is_varying { Form::Vector } else { Form::Scalar }, id, value);
    }

    pub(super) fn define(&mut self, form: Form, id: Id, value: String) {
        self.known.values.insert((form, id), value);
    }

    pub(super) fn remembered(
        &mut self,
        form: Form,
        id: Id,
        compute: fn(&mut Self, Id) -> String,
    ) -> String {
        if let Some(known) = self.known.values.get(&(form, id)) {
            return known.clone();
        }
        let value = compute(self, id);
        self.known.values.insert((form, id), value.clone());
        self.known.added.push((form, id));
        value
    }

    /// The base of a value that is not [`Shape::Varying`].
    pub(super) fn scalar(&mut self, id: Id) -> String {
        self.remembered(Form::Scalar, id, |this, id| {
            let node = &this.nodes[id];
            match &node.kind {
                Kind::Integer(value) => value.to_string(),
                Kind::Constant(text) => text.to_string(),
                Kind::Undefined => "undef".into(),
                Kind::Arguments => "%arguments".into(),
                &Kind::Query(query, axis) => this.query(query, axis),
                Kind::LaneId => value!(this, "and i32 {}, 31", this.item_number()),
                Kind::GlobalId => this.global_id(node),
                Kind::Shared(variable) => this.shared_address(variable),
                &Kind::Local(local) => this.local_address(local),
                _ => match this.held.get(&id) {
                    Some(held) => held.clone(),
                    None => this.read(Variable::Value(id), &node.ty),
                },
            }
        })
    }

    pub(super) fn vector(&mut self, id: Id) -> String {
        self.remembered(Form::Vector, id, |this, id| {
            let node = &this.nodes[id];
            match (this.shapes[id].stride(), &node.kind) {
                (Some(stride), _) => {
                    let base = this.scalar(id);
                    this.ramp(node, &base, stride)
                }
                (None, &Kind::Query(_, axis)) => this.item_ids(axis),
                _ if this.known.deferred.contains_key(&id) => this.on_vectors(id),
                _ if node.ty == Type::BOOL => {
                    let bits = this.bits(id);
                    this.conditions(&I32, &bits)
                }
                _ => this.read(Variable::Value(id), &widened(&node.ty, this.width)),
            }
        })
    }

    /// `base + lane * stride` in each lane, for values like `node`.
    pub(super) fn ramp(&mut self, node: &Node, base: &str, stride: i64) -> String {
        let (Some(bits), 1..) = (node.bits(), stride.unsigned_abs()) else {
            return self.splat(&node.ty, base);
        };
        let steps = (0..self.width).map(|lane| wrap(stride.wrapping_mul(lane.into()), bits));
        let steps = constants(integer(bits), steps);
        match node.ty {
            Type::Pointer { .. } => value!(self, "getelementptr i8, ptr {base}, {steps}"),
            _ => value!(self, "add {steps}, {}", self.splat(&node.ty, base)),
        }
    }

    pub(super) fn splat(&mut self, ty: &Type, value: &str) -> String {
        if let Type::Vector(count, _) = ty {
            return self.shuffle(
                ty,
                value,
                "poison",
                (0..count * u64::from(self.width)).map(|at| at % count),
            );
        }
        let wide = widened(ty, self.width);
        let first = value!(self, "insertelement {wide} poison, {ty} {value}, i32 0");
        value!(
            self,
            "shufflevector {wide} {first}, {wide} poison, <{} x i32> zeroinitializer",
            self.width
        )
    }

    /// Picks elements from two vectors of the type `ty`.
    pub(super) fn shuffle(
        &mut self,
        ty: &Type,
        a: &str,
        b: &str,
        picks: impl Iterator<Item = u64>,
    ) -> String {
        value!(self, "shufflevector {ty} {a}, {ty} {b}, {}", constants("i32", picks))
    }

    /// From a condition for each lane, makes one for each element of a widened `ty`.
    fn for_elements(&mut self, ty: &Type, conditions: String) -> String {
        let (count, width) = (length(ty), u64::from(self.width));
        let picks = (0..count * width).map(|at| at / count);
        match count {
            1 => conditions,
            _ => self.shuffle(&widened(&Type::BOOL, self.width), &conditions, "poison", picks),
        }
    }

    /// A mask as a condition for each element of a widened `ty`.
    pub(super) fn conditions(&mut self, ty: &Type, mask: &str) -> String {
        let (count, width, bits) = (length(ty), self.width, ty.scalar().bits());
        if self.machine.level == 4 || mask == ALL || !matches!(bits, 32 | 64) {
            let conditions = value!(self, "bitcast i{width} {mask} to <{width} x i1>");
            return self.for_elements(ty, conditions);
        }
        // Without mask registers, LLVM would move the bits of that cast one by one.
        let (word, all) = (integer(bits), count * u64::from(width));
        let mask = if bits == width {
            mask.into()
        } else {
            value!(self, "zext i{width} {mask} to {word}")
        };
        let wide = Type::Vector(all, word.clone().into());
        let first = value!(self, "insertelement {wide} poison, {word} {mask}, i32 0");
        let masks = self.shuffle(&wide, &first, "poison", (0..all).map(|_| 0));
        let own = constants(&word, (0..all).map(|at| wrap(1 << (at / count), bits)));
        let bits = value!(self, "and {own}, {masks}");
        value!(self, "icmp eq {own}, {bits}")
    }

    /// The same, as an operand with its type.
    pub(super) fn mask_operand(&mut self, ty: &Type, mask: &str) -> String {
        format!("{} {}", made_of(&widened(ty, self.width), Type::BOOL), self.conditions(ty, mask))
    }

    pub(super) fn blend_bits(&mut self, mask: &str, chosen: &str, others: &str) -> String {
        let ty = integer(self.width);
        let others = value!(self, "and {ty} {}, {others}", value!(self, "xor {ty} {mask}, -1"));
        value!(self, "or {ty} {}, {others}", value!(self, "and {ty} {mask}, {chosen}"))
    }

    /// Takes `chosen` in the lanes of a mask.
    pub(super) fn blend(&mut self, ty: &Type, mask: &str, chosen: &str, others: &str) -> String {
        if mask == ALL {
            return chosen.into();
        }
        let wide = widened(ty, self.width);
        value!(self, "select {}, {wide} {chosen}, {wide} {others}", self.mask_operand(ty, mask))
    }

    /// Runs a node once. Unless `is_real`, the operands may belong to no work-item, and what the
    /// source promised of overflow does not hold.
    pub(super) fn on_scalars(&mut self, id: Id, args: &[String], is_real: bool) -> String {
        let node = &self.nodes[id];
        let types: Vec<_> = node.args.iter().map(|&arg| self.nodes[arg].ty.clone()).collect();
        let instruction = match (&node.kind, args) {
            (Kind::Load(align), [at]) => format!("load {}, ptr {at}, align {align}", node.ty),
            (Kind::Store(align), [at, value]) => {
                format!("store {} {value}, ptr {at}, align {align}", types[1])
            }
            (Kind::Update(opcode), [at, operand]) => {
                let old = value!(self, "load {}, ptr {at}", node.ty);
                let new = value!(self, "{opcode} {} {old}, {operand}", node.ty);
                put!(self, "store {} {new}, ptr {at}", node.ty);
                return old;
            }
            (Kind::Other(other), _) => {
                self.introduce_item(other, "0");
                return self.as_spelled(node, other, args);
            }
            _ => self.arithmetic(id, &types, &node.ty, args, is_real),
        };
        self.result(&node.ty, &instruction)
    }

    pub(super) fn result(&mut self, ty: &Type, instruction: &str) -> String {
        if *ty != Type::Void {
            return self.code.value(instruction);
        }
        self.code.put(instruction);
        String::new()
    }

    fn on_vectors(&mut self, id: Id) -> String {
        let node = &self.nodes[id];
        if node.divides() {
            return self.divide(id);
        }
        let (mut types, mut args) = (Vec::new(), Vec::new());
        for (position, &arg) in node.args.iter().enumerate() {
            let ty = &self.nodes[arg].ty;
            let may_be_scalar = match node.kind {
                Kind::Offset(_) => position == 0 || self.shapes[node.args[0]] == Shape::Varying,
                Kind::Select => position == 0 && *ty == Type::BOOL,
                _ => false,
            };
            let is_scalar = may_be_scalar && self.shapes[arg].is_uniform();
            let is_index_of_scalar = position == 1 && types == [POINTER];
            let is_scalar = is_scalar && !is_index_of_scalar;
            args.push(if is_scalar { self.scalar(arg) } else { self.vector(arg) });
            types.push(if is_scalar { ty.clone() } else { widened(ty, self.width) });
        }
        let wide = widened(&node.ty, self.width);
        if matches!(node.kind, Kind::Select)
            && self.nodes[node.args[0]].ty == Type::BOOL
            && types[0] != Type::BOOL
        {
            let conditions = self.for_elements(&node.ty, args[0].clone());
            return value!(
                self,
                "select {} {conditions}, {wide} {}, {wide} {}",
                made_of(&wide, Type::BOOL),
                args[1],
                args[2]
            );
        }
        let instruction = self.arithmetic(id, &types, &wide, &args, false);
        self.code.value(&instruction)
    }

    /// The instruction for a node without effects, on operands of some types.
    fn arithmetic(
        &self,
        id: Id,
        types: &[Type],
        to: &Type,
        args: &[String],
        is_real: bool,
    ) -> String {
        let typed = || {
            types
                .iter()
                .zip(args)
                .map(|(ty, arg)| format!("{ty} {arg}"))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let (from, args) = (&types[0], args.join(", "));
        match &self.nodes[id].kind {
            Kind::Binary(opcode, flags) => {
                let nuw = if is_real && flags.is_unsigned_exact { "nuw " } else { "" };
                let nsw = if is_real && flags.is_signed_exact { "nsw " } else { "" };
                format!("{opcode} {nuw}{nsw}{}{from} {args}", flags.math)
            }
            Kind::Compare(predicate) => match from.scalar() {
                Scalar::Int(_) => format!("icmp {predicate} {from} {args}"),
                Scalar::Float(_) => format!("fcmp {predicate} {from} {args}"),
            },
            Kind::Cast(opcode, _) => format!("{opcode} {from} {args} to {to}"),
            Kind::Select => format!("select {}", typed()),
            Kind::Freeze => format!("freeze {from} {args}"),
            &Kind::Offset(bytes) => {
                let bytes = offset_stride(&self.plan.kernel, id, bytes, self.width);
                format!("getelementptr [{bytes} x i8], {}", typed())
            }
            _ => unreachable!("every other kind is written elsewhere"),
        }
    }

    /// Inactive lanes must not divide by zero, and x86 has no vector division of integers.
    fn divide(&mut self, id: Id) -> String {
        let Node { kind: Kind::Binary(opcode, _), ty, args, .. } = &self.nodes[id] else {
            unreachable!("only a binary operation divides")
        };
        let (wide, mask) = (widened(ty, self.width), self.mask.clone());
        let [dividend, mut divisor] = [0, 1].map(|at| self.vector(args[at]));
        if self.nodes[args[1]].integer().is_some_and(|divisor| divisor != -1) {
            return value!(self, "{opcode} {wide} {dividend}, {divisor}");
        }
        divisor = self.blend(ty, &mask, &divisor, &format!("splat ({} 1)", element(ty)));
        if ty.scalar().bits() > 32 {
            return value!(self, "{opcode} {wide} {dividend}, {divisor}");
        }
        let zeros = value!(self, "icmp eq {wide} {divisor}, zeroinitializer");
        let zeros =
            value!(self, "bitcast {} {zeros} to i{}", made_of(&wide, Type::BOOL), length(&wide));
        let is_defined = value!(self, "icmp eq i{} {zeros}, 0", length(&wide));
        self.declarations.insert("declare hidden void @__offload_divide_by_zero() cold".into());
        let fault =
            |this: &mut Self| this.result(&Type::Void, "call void @__offload_divide_by_zero()");
        self.usually(&is_defined, &Type::Void, |_| String::new(), fault);

        // A double holds the quotient of 32-bit integers closely enough for its whole part.
        let (sign, doubles) = (&opcode[..1], made_of(&wide, Type::Scalar(Scalar::Float(64))));
        let [a, b] =
            [&dividend, &divisor].map(|it| value!(self, "{sign}itofp {wide} {it} to {doubles}"));
        let quotient = value!(self, "fdiv {doubles} {a}, {b}");
        let quotient = value!(self, "fpto{sign}i {doubles} {quotient} to {wide}");
        if opcode.ends_with("div") {
            return quotient;
        }
        value!(self, "sub {wide} {dividend}, {}", value!(self, "mul {wide} {quotient}, {divisor}"))
    }
}
