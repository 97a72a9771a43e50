//! Reads as much of LLVM's IR as clang makes of a kernel once all its calls are inlined. The back
//! ends for Vulkan and for the CPU both start from it.

mod flow;
mod instructions;
mod lexer;
mod module;
mod parser;

use std::fmt;
use std::ops::Range;
use std::rc::Rc;

pub use flow::{Flow, reverse_postorder};
pub use instructions::{ARITHMETIC, CASTS};
pub use lexer::{Token, spanned};
pub use module::{Module, items};

/// The error completes "kernel 'k' ..." or "global 'g' ...".
pub type Result<T> = std::result::Result<T, String>;

pub const SHARED_ADDRESS_SPACE: u64 = 3;

/// The most bytes that a value outside memory may have.
const MAX_VALUE: u64 = 4096;

/// Which types a module may use.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Types {
    /// Integers of up to 64 bits, and `half`, `float` and `double`.
    #[default]
    Vulkan,
    All,
}

/// It prints as LLVM spells it, except for a pointer's address space.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Void,
    Scalar(Scalar),
    /// Any other kind of floating-point number, with its name and bits.
    OtherFloat(&'static str, u32),
    Pointer {
        is_shared: bool,
    },
    Array(u64, Rc<Type>),
    Vector(u64, Rc<Type>),
    Struct(Rc<Struct>),
}

/// With its number of bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Int(u32),
    Float(u32),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Struct {
    /// With their offsets in bytes.
    fields: Vec<(u64, Type)>,
    size: u64,
    align: u64,
    spelling: String,
}

/// A scalar or pointer within a value.
#[derive(Clone, Copy, Debug)]
pub struct Leaf {
    pub bit: u64,
    pub scalar: Scalar,
}

#[derive(Clone, Debug)]
pub struct Operand {
    pub ty: Type,
    pub value: Value,
    /// The `align` attribute of a call's argument, or 1.
    pub align: u64,
    /// Where its statement spells the value.
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Value {
    Local(String),
    Global(String),
    /// Zero for a number of more than 64 bits.
    Bits(u64),
    /// Also what is undefined.
    Zero,
    Bytes(Vec<u8>),
    Aggregate(Vec<Operand>),
    Expression(Box<Instruction>),
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub result: Option<String>,
    pub ty: Type,
    pub op: Op,
    /// In the order of the text, except that the pointer of a store comes first.
    pub operands: Vec<Operand>,
    /// The whole statement. A constant expression has none.
    pub text: String,
}

#[derive(Clone, Debug)]
pub enum Op {
    /// Arithmetic, by its opcode.
    Arithmetic(String),
    /// `icmp` or `fcmp`, by its predicate.
    Compare(String),
    Cast(String),
    Select,
    Freeze,
    /// With the type that the first index steps over.
    ElementPointer(Type),
    Alloca {
        size: u64,
        align: u64,
    },
    Load(Access),
    Store(Access),
    /// `atomicrmw` by its operation, or `cmpxchg`.
    Atomic(String, Access),
    Fence,
    Call(String),
    /// With the block that each operand comes from.
    Phi(Vec<String>),
    ExtractValue(Vec<u64>),
    InsertValue(Vec<u64>),
    ExtractElement,
    InsertElement,
    Shuffle,
    /// Goes to the target of the first later operand that equals the first, or else to the last.
    Branch(Vec<String>),
    Return,
    Unreachable,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Access {
    pub align: u64,
    pub is_volatile: bool,
    pub is_atomic: bool,
    /// It orders other accesses.
    pub is_ordered: bool,
}

pub struct Function {
    pub parameters: Vec<Parameter>,
    /// The entry is first.
    pub blocks: Vec<Block>,
}

pub struct Parameter {
    pub name: String,
    /// For one that is passed in memory, the type of that memory.
    pub ty: Type,
    pub align: u64,
    pub is_in_memory: bool,
    pub is_read_only: bool,
}

pub struct Block {
    pub label: String,
    pub instructions: Vec<Instruction>,
}

pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub align: u64,
    pub is_shared: bool,
    pub is_thread_local: bool,
    pub is_exported: bool,
    /// `None` if it is only declared.
    pub initial: Option<Operand>,
}

impl Scalar {
    pub fn bits(self) -> u32 {
        let (Self::Int(bits) | Self::Float(bits)) = self;
        bits
    }
}

impl Type {
    pub const BOOL: Self = Self::Scalar(Scalar::Int(1));

    pub fn structure(types: Vec<Type>, is_packed: bool) -> Self {
        let names: Vec<_> = types.iter().map(Self::to_string).collect();
        let (open, close) = if is_packed { ("<{", "}>") } else { ("{", "}") };
        let spelling = format!("{open} {} {close}", names.join(", "));
        let mut whole = Struct { fields: Vec::new(), size: 0, align: 1, spelling };
        for ty in types {
            let align = if is_packed { 1 } else { ty.align() };
            let offset = whole.size.next_multiple_of(align);
            (whole.size, whole.align) = (offset + ty.size(), whole.align.max(align));
            whole.fields.push((offset, ty));
        }
        whole.size = whole.size.next_multiple_of(whole.align);
        Self::Struct(whole.into())
    }

    /// The bytes that a load or store touches.
    pub fn stored_size(&self) -> u64 {
        match self {
            Self::Void => 0,
            Self::Scalar(_) | Self::OtherFloat(..) | Self::Pointer { .. } => {
                u64::from(self.scalar().bits().div_ceil(8))
            }
            Self::Array(count, element) => count * element.size(),
            Self::Vector(count, _) => (count * u64::from(self.scalar().bits())).div_ceil(8),
            Self::Struct(structure) => structure.size,
        }
    }

    /// C's `sizeof`.
    pub fn size(&self) -> u64 {
        self.stored_size().next_multiple_of(self.align())
    }

    pub fn align(&self) -> u64 {
        match self {
            Self::Array(_, element) => element.align(),
            Self::Struct(structure) => structure.align,
            Self::Scalar(Scalar::Int(65..)) => 16,
            _ => self.stored_size().next_power_of_two(),
        }
    }

    /// What a scalar or a pointer is, or a vector's elements are.
    pub fn scalar(&self) -> Scalar {
        match self {
            Self::Scalar(scalar) => *scalar,
            Self::OtherFloat(_, bits) => Scalar::Float(*bits),
            Self::Vector(_, element) => element.scalar(),
            _ => Scalar::Int(64),
        }
    }

    /// The offset in bits, and the type, of a field or element.
    pub fn part(&self, index: u64) -> Option<(u64, &Type)> {
        match self {
            Self::Array(count, element) if index < *count => {
                Some((index * element.size() * 8, element))
            }
            Self::Vector(count, element) if index < *count => {
                Some((index * u64::from(element.scalar().bits()), element))
            }
            Self::Struct(s) => s.fields.get(index as usize).map(|(offset, ty)| (offset * 8, ty)),
            _ => None,
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = (u64, &Type)> {
        (0..).map_while(|index| self.part(index))
    }

    /// Calls `visit` with the offset in bits, and the type, of each scalar and pointer.
    pub fn visit_leaves(&self, start: u64, visit: &mut impl FnMut(u64, &Type)) {
        match self {
            Self::Scalar(_) | Self::Pointer { .. } => visit(start, self),
            _ if self.stored_size() == 0 => {}
            _ => self.parts().for_each(|(bit, part)| part.visit_leaves(start + bit, visit)),
        }
    }

    pub fn leaves(&self) -> Result<Vec<Leaf>> {
        if self.stored_size() > MAX_VALUE {
            return Err(format!("holds a value of more than {MAX_VALUE} bytes outside memory"));
        }
        let mut leaves = Vec::new();
        self.visit_leaves(0, &mut |bit, ty| leaves.push(Leaf { bit, scalar: ty.scalar() }));
        Ok(leaves)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Scalar(Scalar::Int(bits)) => write!(f, "i{bits}"),
            Self::Scalar(Scalar::Float(16)) => f.write_str("half"),
            Self::Scalar(Scalar::Float(32)) => f.write_str("float"),
            Self::Scalar(Scalar::Float(_)) => f.write_str("double"),
            Self::OtherFloat(name, _) => f.write_str(name),
            Self::Pointer { .. } => f.write_str("ptr"),
            Self::Array(count, element) => write!(f, "[{count} x {element}]"),
            Self::Vector(count, element) => write!(f, "<{count} x {element}>"),
            Self::Struct(structure) => f.write_str(&structure.spelling),
        }
    }
}

impl Operand {
    pub fn new(ty: Type, value: Value) -> Self {
        Self { ty, value, align: 1, span: 0..0 }
    }

    /// The value of an integer constant of up to 64 bits, read as signed.
    pub fn integer(&self) -> Option<i64> {
        let unused = 64u32.checked_sub(self.ty.scalar().bits())?;
        match self.value {
            Value::Bits(bits) => Some((bits << unused) as i64 >> unused),
            Value::Zero => Some(0),
            _ => None,
        }
    }
}

/// The sum that a `getelementptr` adds to its pointer.
#[derive(Default)]
pub struct Displacement<'a> {
    pub constant: i64,
    /// Each with its stride.
    pub indices: Vec<(&'a Operand, u64)>,
}

impl<'a> Displacement<'a> {
    pub fn new(stepped: &Type, indices: &'a [Operand]) -> Result<Self> {
        let (mut sum, mut ty) = (Self::default(), stepped);
        for (position, index) in indices.iter().enumerate() {
            let offset = match (position, ty) {
                (0, _) => sum.step(index, ty),
                (_, Type::Array(_, element) | Type::Vector(_, element)) => {
                    ty = element;
                    sum.step(index, ty)
                }
                _ => {
                    let field = index.integer().and_then(|index| ty.part(index as u64));
                    let bit;
                    (bit, ty) = field.ok_or("indexes a struct with a variable")?;
                    bit as i64 / 8
                }
            };
            sum.constant = sum.constant.wrapping_add(offset);
        }
        Ok(sum)
    }

    fn step(&mut self, index: &'a Operand, element: &Type) -> i64 {
        if index.integer().is_none() {
            self.indices.push((index, element.size()));
        }
        index.integer().unwrap_or(0).wrapping_mul(element.size() as i64)
    }
}
