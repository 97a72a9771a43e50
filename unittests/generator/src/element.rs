//! What variables and arrays hold, with the layouts of the types in `prelude.h`.

use crate::scalar::Ty::{self, *};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    Scalar(Ty),
    Aggregate(&'static Aggregate),
}

#[derive(Debug, PartialEq)]
pub struct Aggregate {
    pub name: &'static str,
    pub size: usize,
    pub kind: Kind,
    pub members: &'static [Member],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Struct,
    Union,
    Vector,
}

#[derive(Debug, PartialEq)]
pub struct Member {
    /// Empty for the elements of a vector.
    pub name: &'static str,
    pub offset: usize,
    pub ty: Ty,
    /// More than 1 for an array.
    pub count: usize,
}

const fn member(name: &'static str, offset: usize, ty: Ty, count: usize) -> Member {
    Member { name, offset, ty, count }
}

macro_rules! aggregates {
    ($($constant:ident: $kind:ident $name:ident, $size:literal, $($member:tt),*;)*) => {$(
        pub const $constant: Element = Element::Aggregate(&Aggregate {
            name: stringify!($name),
            size: $size,
            kind: Kind::$kind,
            members: &[$(member $member),*],
        });
    )*};
}

aggregates! {
    RECORD: Struct Record, 16,
        ("key", 0, U32, 1), ("half", 4, I16, 1), ("bytes", 6, U8, 2), ("wide", 8, U64, 1);
    TRIPLE: Struct Triple, 12, ("x", 0, U32, 1), ("y", 4, I32, 1), ("z", 8, U32, 1);
    PIXEL: Struct Pixel, 3, ("colour", 0, U8, 3);
    TABLE: Struct Table, 72, ("first", 0, U32, 1), ("rest", 4, U32, 17);
    OVERLAY: Union Overlay, 8,
        ("wide", 0, U64, 1), ("words", 0, U32, 2), ("halves", 0, I16, 4), ("bytes", 0, U8, 8);
    WORDS: Vector Words, 16, ("", 0, U32, 4);
    HALVES: Vector Halves, 8, ("", 0, U16, 4);
    WIDES: Vector Wides, 16, ("", 0, U64, 2);
    FLOATS: Vector Floats, 16, ("", 0, F32, 4);
    SETTINGS: Struct Settings, 48,
        ("wide", 0, U64, 1), ("back", 8, U32, 1), ("total", 12, U32, 1), ("width", 16, U32, 1),
        ("height", 20, U32, 1), ("bias", 24, I32, 1), ("half", 28, U16, 1), ("bytes", 30, U8, 2),
        ("table", 32, U32, 4);
    RANKED: Struct Ranked, 8, ("rank", 0, U32, 1), ("count", 4, U32, 1);
    FIXED: Struct Fixed, 4, ("raw", 0, I32, 1);
}

/// Those that both languages have, in any memory.
pub const AGGREGATES: [Element; 9] =
    [RECORD, TRIPLE, PIXEL, TABLE, OVERLAY, WORDS, HALVES, WIDES, FLOATS];

impl Element {
    pub fn size(self) -> usize {
        match self {
            Self::Scalar(ty) => ty.size(),
            Self::Aggregate(aggregate) => aggregate.size,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Aggregate(aggregate) => aggregate.name,
            Self::Scalar(Bool) => "bool",
            Self::Scalar(U8) => "uint8_t",
            Self::Scalar(I8) => "int8_t",
            Self::Scalar(U16) => "uint16_t",
            Self::Scalar(I16) => "int16_t",
            Self::Scalar(U32) => "uint32_t",
            Self::Scalar(I32) => "int32_t",
            Self::Scalar(U64) => "uint64_t",
            Self::Scalar(I64) => "int64_t",
            Self::Scalar(F32) => "float",
            Self::Scalar(F64) => "double",
            Self::Scalar(Pointer) => "void *",
        }
    }

    /// The type of the words in which a buffer of these is filled and compared.
    pub fn word(self) -> Ty {
        match self {
            Self::Scalar(ty) => ty,
            Self::Aggregate(aggregate) => aggregate.members[0].ty,
        }
    }

    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Scalar(_) => None,
            Self::Aggregate(aggregate) => Some(aggregate.kind),
        }
    }

    /// The offset and type of each scalar that an initialiser lists.
    pub fn scalars(self) -> Vec<(usize, Ty)> {
        let Self::Aggregate(aggregate) = self else { return vec![(0, self.word())] };
        let listed = if aggregate.kind == Kind::Union { 1 } else { aggregate.members.len() };
        let of = |m: &'static Member| (0..m.count).map(|i| (m.offset + i * m.ty.size(), m.ty));
        aggregate.members[..listed].iter().flat_map(of).collect()
    }
}

impl Ty {
    pub fn name(self) -> &'static str {
        Element::Scalar(self).name()
    }
}
