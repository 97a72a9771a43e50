//! Subscripts, and other numbers that follow from a work-item's position.

use super::Generator;
use super::objects::{Indexing, Phase, Range};
use crate::scalar::{Op::*, Relation::*, Ty, Ty::*};
use crate::tree::Expr;

impl Generator {
    fn in_range(&mut self, range: Range) -> Option<Expr> {
        let object = self.object(|g, it| it.range == range && g.is_readable(it))?;
        Some(object.place.load())
    }

    /// A number in [`Range::Tiny`].
    pub fn tiny(&mut self) -> Expr {
        let variable = if self.one_in(3) { None } else { self.in_range(Range::Tiny) };
        variable.unwrap_or_else(|| self.rng.u32(..5).into())
    }

    /// A number in [`Range::Small`].
    pub fn small(&mut self) -> Expr {
        let (varying, uniform) = (&self.position.varying, &self.position.uniform);
        let known = if self.wants_uniform { uniform } else { varying };
        match self.rng.choice(known).cloned() {
            Some(id) if !self.one_in(3) => id,
            _ => self.in_range(Range::Small).unwrap_or_else(|| self.tiny()),
        }
    }

    /// A subscript from 0 to some thousands, or to 65,535 if it `may_be_far`.
    pub fn index(&mut self, may_be_far: bool) -> Expr {
        let ty = self.pick(&[U32, U32, U32, I32, I32, U64, I64]);
        let i = self.small().to(ty);
        let [k, m, edge, back] = ["k", "m", "edge", "p.back"].map(|name| self.parameter(name));
        let constant = Expr::from(self.pick(&[1, 2, 3, 4, 5, 8, 15, 16, 31, 32]));
        match self.rng.u32(..24) {
            0..=2 => i.op(Add, self.tiny()),
            3 => i.op(Add, k),
            4 | 5 => i.op(Mul, self.rng.u32(2..=4)).op(Add, self.tiny()),
            6 => i.op(Mul, m),
            7 => self.tiny().to(ty).op(Mul, self.uniform_if(true, Self::small)).op(Add, i),
            8 => i.op(Add, self.small()),
            9 => Expr::from(4000).to(ty).op(Sub, i),
            10 => i.op(Add, self.pick(&[k, 243.into(), 128.into()])).to(U8),
            11 => i.op(Add, k).to(I8).to(I32).op(Add, 128),
            12 if may_be_far => i.op(Add, 65_500).to(U16),
            13 => i.to(U32).op(Add, edge).op(Add, back),
            14 => i
                .to(U32)
                .op(Add, edge)
                .to(self.pick(&[I32, U32]))
                .to(I64)
                .op(Rem, 1000)
                .op(Add, 999),
            15 | 16 => {
                i.op(self.pick(&[Div, Rem, And, Or, Xor, Min, Max]), self.pick(&[constant, m]))
            }
            17 => i.op(Shr, self.rng.u32(1..6)),
            18 => i.clone().op(Shr, 4).op(Mul, 17).op(Add, i.op(And, 15)),
            19 => i.op(Max, &k).op(Sub, k),
            20 if self.subscripts < 2 => self.unpredictable().op(And, 63),
            _ => i,
        }
    }

    fn unpredictable(&mut self) -> Expr {
        self.subscripts += 1;
        let value = self.value(U32, 0);
        self.subscripts -= 1;
        value
    }

    pub fn index_below(&mut self, extent: Expr) -> Expr {
        let last = extent.clone().op(Sub, 1);
        match (self.rng.u32(..8), &extent) {
            (0..=2, &Expr::Constant(_, count)) => self.rng.u32(..count as u32).into(),
            (0, _) => 0.into(),
            (1, _) => last.clone().op(Sub, self.small().to(U32).op(Min, last)),
            (2 | 3, _) => self.index(false).to(U32).op(Min, last),
            (4, _) => self.uniform_if(true, Self::tiny).to(U32).op(Rem, extent),
            (5, _) if self.subscripts < 2 => self.unpredictable().op(Rem, extent),
            _ => self.index(false).to(U32).op(Rem, extent),
        }
    }

    /// A value that is linear in a small number, and may pass a point where its type wraps.
    pub fn linear(&mut self, ty: Ty) -> Expr {
        let i = self.small();
        let [m, edge, bias] = ["m", "edge", "p.bias"].map(|name| self.parameter(name));
        let stride = self.pick(&[1, 1, 1, 2, 3, 4, u32::MAX, 1 << 27, 0x9e37_79b1]);
        let value = match self.rng.u32(..8) {
            0 | 1 => i.to(U32).op(Mul, stride).op(Add, edge).to(self.pick(&[U32, I32])),
            2 => i.to(U64).op(Add, edge),
            3 => i.to(I32).op(Mul, self.pick(&[m, 1.into(), u32::MAX.into()])).op(Add, bias),
            4 => i.to(U32).op(Sub, self.parameter("k")),
            5 => i.to(U32).op(Add, edge).to(self.pick(&[U8, I8, U16, I16])),
            6 => i.to(U64).op(Add, Expr::Constant(U64, self.pick(&[u64::MAX, u64::MAX / 2]) - 20)),
            _ => i,
        };
        value.to(ty)
    }

    /// A load whose subscript is out of range for the work-items that the guard stops.
    pub fn guarded_load(&mut self) -> Option<Expr> {
        let object = self.object(|g, it| {
            matches!(it.indexing, Indexing::Input)
                || g.phase(it) == Some(Phase::Read) && g.is_readable(it)
        })?;
        let limit = match &object.indexing {
            Indexing::Exchanged { extent, .. } => extent.clone(),
            _ => self.parameter("n"),
        };
        let i = self.small().to(U32);
        let distance = if self.rng.bool() { self.parameter("k") } else { self.tiny() };
        let index = match self.rng.u32(..5) {
            0 => i.op(Sub, distance),
            1 => i.op(self.pick(&[Add, Xor]), distance),
            2 => i.to(self.pick(&[I32, I64])).op(Add, self.parameter("p.bias")),
            3 => i.op(Add, self.parameter("edge")),
            _ => i,
        };
        let mut guard = index.clone().is(Lt, limit);
        if index.ty().is_signed() {
            guard = Expr::Both([index.clone().is(Ge, 0), guard].into());
        }
        let load = self.scalar_in(object.place.at(index)).load();
        Some(guard.select(load, self.rng.u32(..9)))
    }
}
