//! The decoded form of a module.

use super::types::{Compute, Mode};
use crate::memory::Region;
use std::{collections::HashMap, sync::Arc};

/// A register of the current frame or, with [`Operand::CONSTANT`] set, an entry of the function's
/// constants.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Operand(pub u32);

impl Operand {
    pub const CONSTANT: u32 = 1 << 31;
    /// Every function's constants start with 0 and 1.
    pub const ZERO: Self = Self(Self::CONSTANT);
    pub const ONE: Self = Self(Self::CONSTANT + 1);
    /// The local address of the frame's variables.
    pub const FRAME: Self = Self(0);
    /// Takes results that nobody reads.
    pub const SINK: Self = Self(1);
    pub const CARRY: Self = Self(2);
    /// Registers for the steps of one PTX instruction.
    pub const TEMPORARIES: std::ops::Range<u32> = 3..16;
}

/// A state space. Its number is the top byte of its generic addresses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Local,
    KernelParameters,
    Code,
    Generic,
}

impl Space {
    pub const fn window(self) -> u64 {
        (self as u64) << 56
    }
}

/// Shared addresses start here, so that a null pointer is not one.
pub const SHARED_BASE: usize = 1024;

#[derive(Clone, Copy)]
pub enum Special {
    ThreadId(u8),
    GroupSize(u8),
    GroupId(u8),
    GridSize(u8),
    Lane,
    Warp,
    Nanoseconds,
    DynamicSharedSize,
    SharedVariable(u32),
}

#[derive(Clone, Copy)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

/// What the lanes of a warp do together. The member mask is the instruction's last source.
#[derive(Clone, Copy)]
pub enum Collective {
    Sync,
    Shuffle(Shuffle),
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
    MatchAll,
    Reduce(Compute),
}

#[derive(Clone, Copy)]
pub enum Op {
    Compute(Compute),
    /// Computes on both 16-bit halves.
    ComputePair(Compute),
    Read(Special),
    /// Memory operations take a base and an offset, then their values. `detail` is the alignment.
    Load(Space),
    Store(Space),
    Atomic(Space, Compute),
    Fence,
    /// Jumps to a label.
    Branch(u32),
    /// Calls the first source with the arguments of a call site.
    Call(u32),
    Return,
    Exit,
    Trap,
    Alloca,
    StackSave,
    StackRestore,
    Sleep,
    /// Takes the barrier's number, its thread count and a predicate; gives the count of true
    /// predicates.
    Barrier {
        waits: bool,
    },
    ActiveMask,
    Warp(Collective),
}

#[derive(Clone, Copy)]
pub struct Instruction {
    pub op: Op,
    pub mode: Mode,
    pub guard: Operand,
    pub runs_if: bool,
    pub results: [Operand; 2],
    pub sources: [Operand; 4],
}

/// A variable's place in a frame or in the kernel's parameters.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub offset: usize,
    pub size: usize,
}

impl Slot {
    pub fn range(self, base: usize) -> std::ops::Range<usize> {
        base + self.offset..base + self.offset + self.size
    }
}

#[derive(Clone, Default)]
pub struct Signature {
    pub parameters: Vec<Slot>,
    pub result: Slot,
}

/// The functions that the driver supplies.
#[derive(Clone, Copy)]
pub enum SystemCall {
    Printf,
    AssertFail,
    Malloc,
    Free,
}

#[derive(Clone, Default)]
pub struct Function {
    pub name: String,
    pub system_call: Option<SystemCall>,
    pub signature: Signature,
    pub code: Vec<Instruction>,
    pub constants: Vec<u64>,
    pub labels: Vec<usize>,
    pub call_sites: Vec<Signature>,
    pub registers: usize,
    pub frame_size: usize,
    pub frame_alignment: usize,
}

pub struct Kernel {
    pub name: std::ffi::CString,
    pub function: usize,
    pub parameters: Vec<Slot>,
    pub max_threads: u32,
    pub required_size: Option<[u32; 3]>,
    pub cluster_size: Option<[u32; 3]>,
    /// It cannot be launched without a cluster size.
    pub needs_clusters: bool,
    pub local_size: usize,
    pub static_shared_size: usize,
    /// Where dynamic shared memory starts, counted from [`SHARED_BASE`].
    pub dynamic_shared_offset: usize,
    /// The address of each of the module's shared variables.
    pub shared_addresses: Vec<usize>,
}

impl Kernel {
    pub fn fits_clusters(&self, grid_size: [u32; 3]) -> bool {
        self.cluster_size.map_or(!self.needs_clusters, |cluster| {
            (0..3).all(|axis| grid_size[axis].is_multiple_of(cluster[axis]))
        })
    }

    pub fn parameter_bytes(&self) -> usize {
        self.parameters.last().map_or(0, |last| last.offset + last.size)
    }
}

#[derive(Default)]
pub struct Program {
    pub functions: Vec<Function>,
    pub kernels: Vec<Kernel>,
    pub globals: HashMap<String, Arc<Region>>,
    /// Variables that functions declare in the global space.
    pub private_globals: Vec<Arc<Region>>,
}
