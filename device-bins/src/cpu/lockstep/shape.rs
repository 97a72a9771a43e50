//! How a value differs among the lanes of a vector. Each rule here is a proof, for all active lanes.

use super::graph::{Effect, Id, Kind, LaneOperation, Node, Query, root, wrap};
use super::regions::Kernel;
use super::{Layout, Variant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Nothing defines it, so it fits any other shape.
    Undefined,
    /// Lane n has `base + n * stride`, with the type's overflow. The base ends in so many zero bits.
    Linear {
        stride: i64,
        zeros: u32,
    },
    Varying,
}

impl Shape {
    pub const UNIFORM: Self = Self::Linear { stride: 0, zeros: 0 };

    pub fn is_uniform(self) -> bool {
        self.stride() == Some(0)
    }

    pub fn stride(self) -> Option<i64> {
        self.line().map(|(stride, _)| stride)
    }

    fn line(self) -> Option<(i64, u32)> {
        match self {
            Self::Undefined => Some((0, 0)),
            Self::Linear { stride, zeros } => Some((stride, zeros)),
            Self::Varying => None,
        }
    }

    /// The shape of a value that all lanes take from one, or all from the other.
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Undefined, shape) | (shape, Self::Undefined) => shape,
            (Self::Linear { stride, zeros: a }, Self::Linear { stride: theirs, zeros: b })
                if stride == theirs =>
            {
                Self::Linear { stride, zeros: a.min(b) }
            }
            _ => Self::Varying,
        }
    }

    /// How many low bits the lanes differ in, if they are known to have all higher bits in common.
    pub fn lane_bits(self, width: u32, bits: u32) -> Option<u32> {
        let (stride, zeros) = self.line()?;
        let last = u64::try_from(stride).ok()?.checked_mul(u64::from(width - 1))?;
        Some(64 - last.leading_zeros()).filter(|&low| low <= zeros && low < bits)
    }

    /// For an analysis that asks only whether a value is the same for all.
    pub fn uniform_if(condition: bool) -> Self {
        if condition { Self::UNIFORM } else { Self::Varying }
    }
}

/// The bytes that an index of [`Kind::Offset`] steps by.
pub fn offset_stride(kernel: &Kernel, id: Id, stride: i64, width: u32) -> i64 {
    match *root(&kernel.nodes, id) {
        Kind::Local(local) if kernel.locals[local].element.is_some() => {
            stride.wrapping_mul(width.into())
        }
        _ => stride,
    }
}

/// The shape of a node that is no parameter.
pub fn among_lanes(kernel: &Kernel, variant: Variant, id: Id, shapes: &[Shape]) -> Shape {
    let node = &kernel.nodes[id];
    let all_uniform = node.args.iter().all(|&arg| shapes[arg].is_uniform());
    let consecutive = Shape::Linear { stride: 1, zeros: variant.width.trailing_zeros() };
    match node.kind {
        _ if variant.width == 1 => Shape::UNIFORM,
        Kind::Undefined => Shape::Undefined,
        Kind::Integer(value) => Shape::Linear { stride: 0, zeros: value.trailing_zeros() },
        Kind::Query(Query::ItemId, _) if variant.layout == Layout::Warps => Shape::Varying,
        Kind::Query(Query::ItemId, 0) | Kind::LaneId | Kind::GlobalId => consecutive,
        Kind::Query(Query::GroupSize, 0) if variant.layout == Layout::WholeRows => {
            Shape::Linear { stride: 0, zeros: variant.width.trailing_zeros() }
        }
        Kind::Local(local) => {
            let local = &kernel.locals[local];
            Shape::Linear { stride: local.element.unwrap_or(local.size) as i64, zeros: 0 }
        }
        Kind::Lanes(operation) => {
            let deciding = if operation == LaneOperation::Shuffle { 2 } else { 1 };
            Shape::uniform_if(node.args.iter().take(deciding).all(|&arg| shapes[arg].is_uniform()))
        }
        _ if node.effect() != Effect::None => Shape::Varying,
        _ => match (arithmetic(kernel, variant.width, id, shapes), node.bits()) {
            (Some((stride, zeros)), Some(bits)) if bits > 1 || stride == 0 => {
                Shape::Linear { stride: wrap(stride, bits), zeros: zeros.min(64) }
            }
            _ => Shape::uniform_if(all_uniform),
        },
    }
}

/// The stride and zeros of integer arithmetic. The result's base is always the same operation on
/// the operands' bases.
fn arithmetic(kernel: &Kernel, width: u32, id: Id, shapes: &[Shape]) -> Option<(i64, u32)> {
    let Node { kind, args, .. } = &kernel.nodes[id];
    let line = |at: usize| shapes[*args.get(at)?].line();
    let constant = || kernel.nodes[args[1]].integer();
    let ((stride, zeros), bits) = (line(0)?, kernel.nodes[args[0]].bits()?);
    let lane_bits = || shapes[args[0]].lane_bits(width, bits);
    // Whether the second operand is uniform, and has no bits among those that the lanes differ in.
    let is_above_lanes = || Some(line(1)?.0 == 0 && line(1)?.1 >= lane_bits()?);
    let covers_lanes = || Some(constant()?.trailing_ones() >= lane_bits()?);
    let shift = || u32::try_from(constant()?).ok().filter(|&shift| shift < bits);
    let (other_stride, other_zeros) = line(1).unwrap_or_default();
    Some(match kind {
        Kind::Cast("trunc", _) | Kind::Freeze => (stride, zeros),
        Kind::Cast("zext" | "sext", _) => lane_bits().map(|_| (stride, zeros))?,
        Kind::Cast("ptrtoint" | "inttoptr", _) if bits == 64 => (stride, zeros),
        Kind::Select if stride == 0 => shapes[args[1]].join(shapes[args[2]]).line()?,
        _ if line(1).is_none() => return None,
        &Kind::Offset(bytes) => {
            let bytes = offset_stride(kernel, id, bytes, width);
            (stride.wrapping_add(other_stride.wrapping_mul(bytes)), 0)
        }
        Kind::Binary("add", _) => (stride.wrapping_add(other_stride), zeros.min(other_zeros)),
        Kind::Binary("sub", _) => (stride.wrapping_sub(other_stride), zeros.min(other_zeros)),
        Kind::Binary("mul", _) if stride == 0 && other_stride == 0 => (0, zeros + other_zeros),
        Kind::Binary("mul", _) => (stride.wrapping_mul(constant()?), zeros + other_zeros),
        Kind::Binary("shl", _) => (stride << shift()?, zeros + shift()?),
        Kind::Binary("xor", _) if constant() == Some(-1) => (stride.wrapping_neg(), 0),
        Kind::Binary("or" | "xor", _) if is_above_lanes()? => (stride, zeros.min(other_zeros)),
        Kind::Binary("and", _) if is_above_lanes()? => (0, zeros.max(other_zeros)),
        Kind::Binary("and", _) if covers_lanes()? => (stride, zeros),
        Kind::Binary("lshr" | "ashr", _) if shift()? >= lane_bits()? => (0, 0),
        Kind::Binary("lshr" | "ashr", _) if stride.trailing_zeros() >= shift()? => {
            (stride >> shift()?, zeros - shift()?)
        }
        Kind::Binary("udiv", _) if is_above_lanes()? => (0, 0),
        Kind::Binary("urem", _) if is_above_lanes()? => (stride, zeros.min(other_zeros)),
        Kind::Compare(predicate) => match &predicate[..] {
            "ult" | "slt" | "uge" | "sge" if is_above_lanes()? => (0, 0),
            "ugt" | "sgt" | "ule" | "sle" if covers_lanes()? => (0, 0),
            _ => return None,
        },
        _ => return None,
    })
}
