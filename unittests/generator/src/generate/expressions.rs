//! Values and conditions.

use super::Generator;
use super::objects::{INTEGERS, Indexing};
use crate::idioms::IDIOMS;
use crate::scalar::{Op::*, Relation::*, Ty, Ty::*};
use crate::tree::Expr;

/// Converts any value to an integer type. A fraction of a quarter still counts.
pub fn integer(value: Expr, ty: Ty) -> Expr {
    if value.ty().is_float() { value.op(Mul, 4).to(I32).to(ty) } else { value.to(ty) }
}

impl Generator {
    /// A value of the usual size.
    pub fn any_value(&mut self, ty: Ty) -> Expr {
        let depth = self.pick(&[0, 0, 1, 1, 1, 2]);
        self.value(ty, depth)
    }

    pub fn value(&mut self, ty: Ty, depth: u32) -> Expr {
        match ty {
            Bool => self.condition(depth),
            F32 | F64 => self.float(ty, depth),
            _ if depth == 0 => self.leaf(ty),
            _ => self.operation(ty, depth - 1),
        }
    }

    fn leaf(&mut self, ty: Ty) -> Expr {
        let loaded = match self.rng.u32(..10) {
            0 | 1 => None,
            2 if self.subscripts == 0 => self.guarded_load(),
            3 | 4 => {
                let input = self.object(|_, it| matches!(it.indexing, Indexing::Input));
                input.map(|input| self.load_from(&input))
            }
            _ => self.object(Self::is_readable).map(|object| self.load_from(&object)),
        };
        match loaded {
            Some(value) => integer(value, ty),
            None => self.linear(ty),
        }
    }

    fn constant(&mut self, ty: Ty) -> Expr {
        let sign = 1 << (ty.bits() - 1);
        let choices = [self.rng.u64(1..20), self.rng.u64(1..20), self.rng.u64(..), sign, sign - 1];
        Expr::Constant(ty, ty.wrap(self.pick(&choices)))
    }

    /// The second operand of something whose first is no constant.
    fn operand(&mut self, ty: Ty, depth: u32) -> Expr {
        match self.rng.u32(..5) {
            0 => self.constant(ty),
            1 => self.uniform_if(true, |g| g.value(ty, 0)),
            _ => self.value(ty, depth),
        }
    }

    fn operation(&mut self, ty: Ty, depth: u32) -> Expr {
        let a = self.value(ty, depth);
        match self.rng.u32(..16) {
            0..=3 => {
                let op = self.pick(&[Add, Add, Sub, Mul]);
                a.to(ty.unsigned()).op(op, self.operand(ty, depth)).to(ty)
            }
            4 | 5 => a.op(self.pick(&[And, Or, Xor, Xor, Min, Max]), self.operand(ty, depth)),
            6 | 7 => {
                let count = match self.rng.bool() {
                    true => self.value(U32, 0).op(And, ty.bits() - 1),
                    false => self.rng.u32(1..ty.bits()).into(),
                };
                match self.rng.bool() {
                    true => a.op(Shr, count),
                    false => a.to(ty.unsigned()).op(Shl, count).to(ty),
                }
            }
            8 => a.op(self.pick(&[Div, Rem]), self.pick(&[2, 3, 7, 10, 16, 32])),
            9 => {
                let divisor = self.value(ty, 0);
                let guard = divisor.clone().is(if ty.is_signed() { Gt } else { Ne }, 0);
                guard.select(a.op(self.pick(&[Div, Rem]), divisor), self.constant(ty))
            }
            10 | 11 => self.condition(depth).select(a, self.operand(ty, depth)),
            12 => {
                let other = if self.one_in(4) { Bool } else { self.any_type() };
                a.op(Xor, integer(self.value(other, depth + 1), ty))
            }
            13 => self.index(true).to(ty),
            _ => {
                let language = self.dialect.language;
                let known = IDIOMS.iter().filter(|it| it.language.is_none_or(|l| l == language));
                let idiom = self.pick(&known.collect::<Vec<_>>());
                Expr::Idiom(idiom, [a.to(U32), self.value(U32, 0)].into()).to(ty)
            }
        }
    }

    /// Below 64 in magnitude, so that many can be added exactly.
    pub fn small_float(&mut self, ty: Ty) -> Expr {
        let whole = self.value(I32, 0).op(Rem, 16).to(ty);
        let factor = f64::from(self.rng.i32(-16..16)) / 4.0 + 0.25;
        whole.op(Mul, Expr::Constant(ty, factor.to_bits()))
    }

    fn float(&mut self, ty: Ty, depth: u32) -> Expr {
        if depth == 0 {
            let float =
                self.object(|g, it| it.place.element.word().is_float() && g.is_readable(it));
            return match float {
                Some(object) if !self.one_in(4) => self.load_from(&object).to(ty),
                _ => self.small_float(ty),
            };
        }
        let a = self.float(ty, depth - 1);
        match self.rng.u32(..4) {
            0 => a.op(self.pick(&[Min, Max]), self.float(ty, 0)),
            1 => self.condition(0).select(a, self.float(ty, 0)),
            _ => a.op(self.pick(&[Add, Sub]), self.small_float(ty)),
        }
    }

    pub fn any_condition(&mut self) -> Expr {
        let depth = self.pick(&[0, 0, 0, 1, 1, 2]);
        self.condition(depth)
    }

    pub fn condition(&mut self, depth: u32) -> Expr {
        if depth > 0 {
            let both = [self.condition(depth - 1), self.condition(0)].into();
            return match self.rng.u32(..5) {
                0 | 1 => Expr::Both(both),
                2 | 3 => Expr::Either(both),
                _ => Expr::Not(Expr::Compare(Eq, both).into()),
            };
        }
        let order = self.pick(&[Lt, Lt, Le, Gt, Ge, Ge]);
        let ty = self.pick(&INTEGERS);
        match self.rng.u32(..12) {
            0 | 1 => {
                let limit = self.uniform_if(true, Self::small);
                self.small().to(self.pick(&[U32, I32, U64])).is(order, limit)
            }
            2 => self.small().is(order, self.pick(&[1, 5, 8, 16, 17, 32, 40, 64])),
            3 => self.small().is(self.pick(&[Eq, Ne]), self.tiny()),
            4 => self.small().op(Rem, self.rng.u32(2..5)).is(self.pick(&[Eq, Ne]), 0),
            5 | 6 => {
                let linear = self.linear(ty);
                let limit = match self.rng.u32(..4) {
                    0 => self.linear(ty),
                    1 => self.parameter("edge"),
                    2 => self.parameter("k"),
                    _ => self.rng.u32(..20).into(),
                };
                linear.is(order, limit)
            }
            7 => {
                let ty = self.any_type();
                self.value(ty, 0).is(order, self.value(ty, 0))
            }
            8 => self.tiny().is(self.pick(&[Eq, Ne, Lt, Gt]), self.rng.u32(1..4)),
            _ => self.value(ty, 0).op(And, self.pick(&[1, 2, 3, 4])).is(self.pick(&[Eq, Ne]), 0),
        }
    }
}
