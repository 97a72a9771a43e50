//! Where a work-item is, and which elements of an array are its own.

use super::Generator;
use super::objects::{Indexing, Object, Phase, Range, Sharing};
use crate::element::{Element, TABLE};
use crate::launch::MAX_GROUP_SIZE;
use crate::scalar::{Op::*, Relation, Ty::*};
use crate::tree::*;

pub struct Position {
    /// The work-item's number in the grid, and how many there are.
    pub global: Expr,
    pub total: Expr,
    /// Flat kernels lack it.
    pub local: Option<Local>,
    /// Small numbers that differ between work-items, and those that do not within a group.
    pub varying: Vec<Expr>,
    pub uniform: Vec<Expr>,
}

#[derive(Clone)]
pub struct Local {
    pub item: Expr,
    pub size: Expr,
    pub group: Expr,
}

impl Default for Position {
    fn default() -> Self {
        Self { global: 0.into(), total: 1.into(), local: None, varying: vec![], uniform: vec![] }
    }
}

/// Numbers a point along up to three axes, with x running fastest.
fn linear(axes: usize, at: impl Fn(usize) -> Expr, extent: impl Fn(usize) -> Expr) -> Expr {
    (0..axes - 1).rev().fold(at(axes - 1), |outer, i| outer.op(Mul, extent(i)).op(Add, at(i)))
}

fn product(axes: usize, extent: impl Fn(usize) -> Expr) -> Expr {
    (1..axes).fold(extent(0), |product, axis| product.op(Mul, extent(axis)))
}

impl Generator {
    pub fn find_position(&mut self, is_flat: bool) {
        let axes = self.kernel.axes;
        let threads: Vec<_> = (0..axes).map(|axis| self.thread_id(axis)).collect();
        let size = |axis| Expr::from(Id::Threads(axis));
        let extent = |axis| Expr::from(Id::Blocks(axis)).op(Mul, size(axis));
        let ty = self.pick(&[U32, U32, U32, I32, U64]);
        let mut coordinates = Vec::new();
        for (axis, thread) in threads.iter().enumerate() {
            let start = Expr::from(Id::Block(axis)).to(ty).op(Mul, size(axis));
            coordinates.push(self.constant_variable(start.op(Add, thread), Range::Small, false));
        }
        let given = ["p.width", "p.height"].map(|name| self.parameter(name));
        let is_told = self.rng.bool();
        let width = |axis: usize| if is_told { given[axis].clone() } else { extent(axis) };
        let mut global = linear(axes, |axis| coordinates[axis].clone(), width);
        let total = if is_told { self.parameter("p.total") } else { product(axes, extent) };
        self.position.varying.extend(coordinates);
        if !is_flat {
            let item = linear(axes, |axis| threads[axis].clone(), size);
            let group = linear(axes, |i| Id::Block(i).into(), |i| Id::Blocks(i).into());
            let local = Local {
                item: self.constant_variable(item, Range::Small, false),
                size: self.constant_variable(product(axes, size), Range::Small, true),
                group,
            };
            if axes > 1 && self.rng.bool() {
                global = local.group.clone().to(ty).op(Mul, &local.size).op(Add, &local.item);
            }
            self.position.varying.extend(threads);
            self.position.varying.extend([local.item.clone(), local.item.clone(), Id::Lane.into()]);
            self.position.uniform.extend([local.size.clone(), local.group.clone(), size(0)]);
            self.position.local = Some(local);
        }
        self.position.global = self.constant_variable(global, Range::Small, false);
        self.position.varying.push(self.position.global.clone());
        self.position.total = total;
    }

    fn thread_id(&mut self, axis: usize) -> Expr {
        let id = Expr::from(Id::Thread(axis));
        let text = match self.rng.u32(..5) {
            0 => format!("__gpu_thread_id_{}()", ["x", "y", "z"][axis]),
            1 if self.is_cxx() => format!("uint32_t(threadIdx.{})", ["x", "y", "z"][axis]),
            2 if self.is_cxx() && axis == 0 => "Ranked().rank".into(),
            _ => return id,
        };
        Expr::Spelled(text, id.into())
    }

    pub fn first_buffers(&mut self) {
        let results = self.buffer(Element::Scalar(U32), Sharing::None).unwrap();
        self.buffers.push(Object::owned(results, self.position.global.clone()));
        for number in 0..self.rng.u32(1..=3) {
            let element = if number == 0 { Element::Scalar(U32) } else { self.any_element() };
            let input = self.buffer(element, Sharing::Read).unwrap();
            self.buffers.push(Object::new(input, Indexing::Input, false));
        }
    }

    /// A new buffer in which each work-item has elements of its own.
    pub fn output_buffer(&mut self) -> Option<Object> {
        let element = self.any_element();
        let place = self.buffer(element, Sharing::None)?;
        let ty = self.pick(&[U32, U32, I32, U64]);
        let (g, total) = (self.position.global.clone().to(ty), self.position.total.clone());
        let [k, m, edge, back] = ["k", "m", "edge", "p.back"].map(|name| self.parameter(name));
        let count = self.rng.u32(2..=4);
        let (first, step, count) = match self.rng.u32(..10) {
            0 | 1 => (g.op(Mul, count), 1.into(), count),
            2 => (g, total, count),
            3 => (total.to(ty).op(Sub, 1).op(Sub, g), 1.into(), 1),
            4 => (g.op(Mul, m), 1.into(), 1),
            5 => (g.op(self.pick(&[Add, Xor]), k), 1.into(), 1),
            6 => (g.to(U32).op(Add, edge).op(Add, back), 1.into(), 1),
            7 => {
                let low = g.clone().op(Add, k).to(U8);
                (g.op(And, 0x7fff_ff00).op(Or, low), 1.into(), 1)
            }
            _ => (g, 1.into(), 1),
        };
        self.buffers.push(Object::new(place, Indexing::Owned { first, step, count }, true));
        self.buffers.last().cloned()
    }

    /// Declares an array for the group, and fills it while every work-item still runs.
    pub fn exchange_array(&mut self) {
        let Local { item, size, group } = self.position.local.clone().unwrap();
        let element = if self.rng.bool() { Element::Scalar(U32) } else { self.any_element() };
        let element = if element == TABLE { Element::Scalar(I32) } else { element };
        let (own, extent, is_dense) = match self.rng.u32(..9) {
            0 => (size.clone().op(Sub, 1).op(Sub, &item), size.clone(), true),
            1 => (item.clone().op(Add, self.parameter("k")).op(Rem, &size), size.clone(), true),
            2 => (item.clone().op(Mul, 2), size.clone().op(Mul, 2), false),
            3 => (item.clone().op(Add, 250).to(U8), 256.into(), false),
            4 => (item.clone().op(Add, item.clone().op(Shr, 4)), size.clone().op(Add, 16), false),
            _ => (item.clone(), size.clone(), true),
        };
        let has_dynamic = self.kernel.variables.iter().any(|v| v.space == Space::DynamicShared);
        let is_global = self.one_in(6);
        let place = if is_global {
            let buffer = self.buffer(element, Sharing::Written).unwrap();
            self.pointer_to(buffer.at(group.op(Mul, &extent)).address(), element)
        } else {
            let is_dynamic = !has_dynamic && self.one_in(3);
            let id = self.variable(element, MAX_GROUP_SIZE * if is_dense { 1 } else { 2 });
            let array = &mut self.kernel.variables[id];
            array.name = format!("{}_s{id}", self.kernel.name);
            array.space = if is_dynamic { Space::DynamicShared } else { Space::Shared };
            // C++ has no assignment for a struct in an address space.
            if element.kind().is_some() || self.one_in(4) {
                self.pointer_to(self.place_of(id).at(0).address(), element)
            } else {
                self.place_of(id)
            }
        };
        if is_dense {
            self.write(place.clone().at(&own));
        } else if !is_global {
            self.stride(item, size, extent.clone(), |g, index| g.write(place.clone().at(index)));
            self.emit(Stmt::Barrier);
        }
        let object = Object::new(place, Indexing::Exchanged { own, extent }, true);
        self.context.objects.push(Object { exchange: Some(self.phases.len()), ..object });
        self.phases.push(Phase::Own);
    }

    /// `if (g >= k) b[g - k] = ...`, where the index of the others would be far out of range.
    pub fn shifted_output(&mut self) -> Option<()> {
        let element = self.any_element();
        let place = self.buffer(element, Sharing::None)?;
        let g = self.position.global.clone().to(self.pick(&[U32, U32, I32, U64]));
        let index = g.clone().op(Sub, self.parameter("k"));
        let condition = match self.rng.bool() {
            true => index.clone().to(U32).is(Relation::Lt, self.parameter("n")),
            false => g.is(Relation::Ge, self.parameter("k")),
        };
        let then = self.block(|g| {
            g.context.part();
            g.change(place.at(index), false);
        });
        self.emit(Stmt::If { condition, then, otherwise: Vec::new() });
        Some(())
    }
}
