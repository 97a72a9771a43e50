//! A kernel as a graph of values. It differs from LLVM's IR in three ways: a block has parameters
//! instead of phis, a barrier ends a block, and constants and the like belong to no block.

use std::rc::Rc;

use crate::ir::{Op, Scalar, Type};

/// A node's index.
pub type Id = usize;

pub const I32: Type = Type::Scalar(Scalar::Int(32));
pub const I64: Type = Type::Scalar(Scalar::Int(64));
pub const POINTER: Type = Type::Pointer { is_shared: false };

#[derive(Clone)]
pub struct Node {
    pub kind: Kind,
    pub ty: Type,
    pub args: Vec<Id>,
    /// Its place in the source, as the metadata that `!dbg` names.
    pub location: Option<Rc<str>>,
}

#[derive(Clone)]
pub enum Kind {
    /// Of up to 64 bits, read as signed.
    Integer(i64),
    /// Any other, as LLVM spells it.
    Constant(Rc<str>),
    Undefined,
    /// The address of the kernel's arguments, which never change.
    Arguments,
    /// With the axis.
    Query(Query, usize),
    LaneId,
    /// `group * size + item` in x.
    GlobalId,
    /// The address of a variable in shared memory.
    Shared(Rc<str>),
    /// The address of one of [`Graph::locals`].
    Local(usize),

    Parameter,
    Binary(&'static str, Flags),
    /// `icmp` or `fcmp`, by its predicate.
    Compare(Rc<str>),
    Cast(&'static str, Flags),
    Select,
    Freeze,
    /// A pointer plus a 64-bit index times this many bytes.
    Offset(i64),
    /// With the alignment. The pointer comes first.
    Load(u64),
    Store(u64),
    /// An atomic operation on shared memory, by its opcode. One thread runs a whole group, so it
    /// needs no locked instruction.
    Update(&'static str),
    Lanes(LaneOperation),
    Other(Rc<Other>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Query {
    Groups,
    GroupSize,
    GroupId,
    ItemId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LaneOperation {
    /// The lanes that are here.
    Mask,
    /// Of a mask and a condition.
    Ballot,
    /// Of a mask, the lane to read and a value.
    Shuffle,
    Sync,
}

#[derive(Clone, Default)]
pub struct Flags {
    /// The result is the same as with signed numbers of any width.
    pub is_signed_exact: bool,
    pub is_unsigned_exact: bool,
    /// Fast-math flags, each followed by a space.
    pub math: Rc<str>,
}

/// An instruction that is kept as LLVM spelled it.
pub struct Other {
    pub op: Op,
    pub effect: Effect,
    /// The text around the operands.
    pub pieces: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// The result depends on the operands alone.
    None,
    /// It neither sees nor awaits what other work-items do meanwhile.
    Independent,
    /// An atomic or volatile access, or a fence.
    Communicates,
    /// A call that may wait for what an earlier work-item does after it, such as to free a lock.
    MayWait,
}

/// Memory that each work-item has for itself.
#[derive(Clone)]
pub struct Local {
    /// A multiple of the alignment.
    pub size: u64,
    pub align: u64,
    /// Set if it is only ever an array of elements of this size. The lanes' copies of an element
    /// then lie side by side, so that the same index in all of them is one vector access.
    pub element: Option<u64>,
}

#[derive(Clone, Default)]
pub struct Block {
    pub parameters: Vec<Id>,
    pub nodes: Vec<Id>,
    pub exit: Exit,
}

#[derive(Clone, Default)]
pub enum Exit {
    /// The work-item ends.
    #[default]
    End,
    Jump(Edge),
    /// The first edge is for a true condition.
    Branch(Id, [Edge; 2]),
    /// In a whole kernel: goes on after the others have come to a barrier too.
    Barrier(Edge),
    /// In a region: stops at the barrier that this region follows, with values for some slots.
    Stop(usize, Vec<(usize, Id)>),
}

#[derive(Clone)]
pub struct Edge {
    pub target: usize,
    pub args: Vec<Id>,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// The first is the entry. A value is defined in an earlier block than any that uses it.
    pub blocks: Vec<Block>,
    pub locals: Vec<Local>,
}

impl Node {
    /// Whether it belongs to no block, and can be used in any.
    pub fn is_leaf(&self) -> bool {
        use Kind::*;
        matches!(
            self.kind,
            Integer(_)
                | Constant(_)
                | Undefined
                | Arguments
                | Query(..)
                | LaneId
                | GlobalId
                | Shared(_)
                | Local(_)
        )
    }

    pub fn integer(&self) -> Option<i64> {
        if let Kind::Integer(value) = self.kind { Some(value) } else { None }
    }

    /// The width of an integer or pointer that is no wider than an address.
    pub fn bits(&self) -> Option<u32> {
        match self.ty {
            Type::Scalar(Scalar::Int(bits @ ..=64)) => Some(bits),
            Type::Pointer { .. } => Some(64),
            _ => None,
        }
    }

    pub fn effect(&self) -> Effect {
        match &self.kind {
            Kind::Store(_) => Effect::Independent,
            Kind::Update(_) => Effect::Communicates,
            Kind::Other(other) => other.effect,
            _ => Effect::None,
        }
    }

    /// The function that it calls.
    pub fn callee(&self) -> Option<&str> {
        match &self.kind {
            Kind::Other(other) => match &other.op {
                Op::Call(name) => Some(name),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether it is of the kind that indices, addresses and their tests are made of.
    pub fn is_index_arithmetic(&self) -> bool {
        self.bits().is_some()
            && match self.kind {
                Kind::Cast(opcode, _) => matches!(opcode, "zext" | "sext" | "trunc"),
                Kind::Binary(..) | Kind::Compare(_) | Kind::Select | Kind::Freeze => true,
                Kind::Offset(_) => true,
                _ => false,
            }
    }

    pub fn divides(&self) -> bool {
        matches!(self.kind, Kind::Binary("udiv" | "sdiv" | "urem" | "srem", _))
    }
}

impl Exit {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::End | Self::Stop(..) => &[],
            Self::Jump(edge) | Self::Barrier(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::End | Self::Stop(..) => &mut [],
            Self::Jump(edge) | Self::Barrier(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
        }
    }

    pub fn targets(&self) -> Vec<usize> {
        self.edges().iter().map(|edge| edge.target).collect()
    }

    pub fn uses(&self) -> Vec<Id> {
        let mut uses = Vec::new();
        self.clone().replace_uses(|id| {
            uses.push(id);
            id
        });
        uses
    }

    pub fn replace_uses(&mut self, mut replacement: impl FnMut(Id) -> Id) {
        match self {
            Self::Branch(condition, _) => *condition = replacement(*condition),
            Self::Stop(_, stores) => stores.iter_mut().for_each(|it| it.1 = replacement(it.1)),
            _ => {}
        }
        let args = self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args);
        args.for_each(|id| *id = replacement(*id));
    }
}

impl Block {
    /// Every value that it uses, some more than once.
    pub fn uses<'a>(&'a self, nodes: &'a [Node]) -> impl Iterator<Item = Id> {
        self.nodes.iter().flat_map(|&id| nodes[id].args.iter().copied()).chain(self.exit.uses())
    }
}

impl Graph {
    pub fn add(&mut self, kind: Kind, ty: Type, args: Vec<Id>) -> Id {
        self.nodes.push(Node { kind, ty, args, location: None });
        self.nodes.len() - 1
    }

    /// Every node that is in a block, in order.
    pub fn placed(&self) -> impl Iterator<Item = Id> {
        self.blocks.iter().flat_map(|block| block.nodes.iter().copied())
    }
}

/// The pointer that an address is an offset from.
pub fn root(nodes: &[Node], mut address: Id) -> &Kind {
    while let Kind::Offset(_) = nodes[address].kind {
        address = nodes[address].args[0];
    }
    &nodes[address].kind
}

/// The low `bits` of a number, read as signed.
pub fn wrap(value: i64, bits: u32) -> i64 {
    value << (64 - bits) >> (64 - bits)
}
