//! Evaluates expressions and places for one work-item.

use super::Group;
use super::memory::bits;
use super::races::{Access, Stamp};
use crate::scalar::{Invalid, Op, Ty};
use crate::tree::{Assignment, Base, Expr, Id, Place, Step, VariableId};

/// A variable and an offset into it. As a value, the variable is in the upper half.
pub type Address = (VariableId, usize);

impl Group<'_> {
    pub fn evaluate(&mut self, expr: &Expr, item: usize) -> Result<u64, Invalid> {
        self.fuel = self.fuel.checked_sub(1).ok_or("it runs too long")?;
        let mut value = |expr| self.evaluate(expr, item);
        Ok(match expr {
            Expr::Constant(_, constant) => *constant,
            Expr::Id(id) => self.id(*id, item as u32).into(),
            Expr::Spelled(_, meaning) => value(meaning)?,
            Expr::Load(place) => {
                let address = self.locate(place, item)?;
                self.load(address, expr.ty(), item)?
            }
            Expr::Address(place) => {
                let (variable, offset) = self.locate(place, item)?;
                self.storage[variable].reach(offset)?;
                (variable << 32 | offset) as u64
            }
            Expr::Cast(ty, from) => from.ty().convert(value(from)?, *ty)?,
            Expr::Binary(op, both) => op.apply(expr.ty(), value(&both[0])?, value(&both[1])?)?,
            Expr::Compare(relation, both) => {
                relation.holds(both[1].ty(), value(&both[0])?, value(&both[1])?).into()
            }
            Expr::Not(operand) => (value(operand)? == 0).into(),
            Expr::Both(both) => (value(&both[0])? != 0 && value(&both[1])? != 0).into(),
            Expr::Either(both) => (value(&both[0])? != 0 || value(&both[1])? != 0).into(),
            Expr::Select(all) => {
                let chosen = if value(&all[0])? != 0 { 1 } else { 2 };
                value(&all[chosen])?
            }
            Expr::Idiom(idiom, both) => {
                (idiom.meaning)(value(&both[0])? as u32, value(&both[1])? as u32).into()
            }
        })
    }

    fn id(&self, id: Id, item: u32) -> u32 {
        let along = |linear: u32, sizes: [u32; 3], axis: usize| {
            linear / sizes[..axis].iter().product::<u32>() % sizes[axis]
        };
        match id {
            Id::Thread(axis) => along(item, self.launch.group_size, axis),
            Id::Threads(axis) => self.launch.group_size[axis],
            Id::Block(axis) => along(self.number, self.launch.groups, axis),
            Id::Blocks(axis) => self.launch.groups[axis],
            Id::Lane => item % self.lanes as u32,
            Id::Lanes => self.lanes as u32,
        }
    }

    pub fn locate(&mut self, place: &Place, item: usize) -> Result<Address, Invalid> {
        let (variable, mut offset) = match place.base {
            Base::Variable(variable) => (variable, 0),
            Base::Through(pointer) => {
                let pointer = self.load((pointer, 0), Ty::Pointer, item)?;
                ((pointer >> 32) as usize, i128::from(pointer as u32))
            }
        };
        for step in &place.steps {
            offset += match step {
                Step::Index { index, stride } => {
                    index.ty().number(self.evaluate(index, item)?) * *stride as i128
                }
                Step::Member { offset, .. } => *offset as i128,
            };
        }
        Ok((variable, u32::try_from(offset).map_err(|_| "an index is out of range")? as usize))
    }

    pub fn bytes(
        &mut self,
        (variable, offset): Address,
        size: usize,
        access: Access,
        item: usize,
    ) -> Result<&mut [u8], Invalid> {
        let warp = item / self.lanes;
        let now = Stamp {
            group: self.number,
            barriers: self.barriers,
            warp: warp as u32,
            syncs: self.syncs[warp],
            item: item as u32,
        };
        self.storage[variable].access(offset, size, access, now)
    }

    pub fn load(&mut self, from: Address, ty: Ty, item: usize) -> Result<u64, Invalid> {
        Ok(ty.decode(bits(self.bytes(from, ty.size(), Access::Read, item)?)))
    }

    pub fn store(&mut self, to: Address, ty: Ty, value: u64, item: usize) -> Result<(), Invalid> {
        let bytes = self.bytes(to, ty.size(), Access::Write, item)?;
        bytes.copy_from_slice(&ty.encode(value).to_le_bytes()[..ty.size()]);
        Ok(())
    }

    pub fn assign(&mut self, assignment: &Assignment, item: usize) -> Result<(), Invalid> {
        let Assignment { place, op, value } = assignment;
        let (ty, computed) = (place.element.word(), value.ty());
        let (to, mut value) = (self.locate(place, item)?, self.evaluate(value, item)?);
        if let Some(op) = op {
            value = op.apply(computed, ty.convert(self.load(to, ty, item)?, computed)?, value)?;
        }
        self.store(to, ty, computed.convert(value, ty)?, item)
    }

    /// Returns the value from before.
    pub fn atomic(
        &mut self,
        place: &Place,
        (access, op): (Access, Op),
        value: u64,
        item: usize,
    ) -> Result<u64, Invalid> {
        let (ty, address) = (place.element.word(), self.locate(place, item)?);
        let bytes = self.bytes(address, ty.size(), access, item)?;
        let old = ty.decode(bits(bytes));
        let new = op.apply(if op == Op::Add { ty.unsigned() } else { ty }, old, value)?;
        bytes.copy_from_slice(&ty.encode(new).to_le_bytes()[..ty.size()]);
        Ok(old)
    }
}
