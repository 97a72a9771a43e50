//! Runs a kernel's work-items in lockstep: a barrier costs nothing, and neighbouring work-items
//! are the lanes of a vector.
//!
//! 1. The kernel's optimised IR, with all that the dialect calls inlined, becomes a [`graph`].
//! 2. That is cut at its barriers into [`regions`]. Each will be a loop over the group's *chunks*,
//!    which are the work-items that share a vector.
//! 3. [`divergence`] proves which values are the same or consecutive in a chunk, or in the group.
//! 4. [`emit`] writes the loops as IR, with a mask of the active lanes for each block.
//!
//! Only steps 1 to 3 decide what is right. [`estimate`] guesses at what is fast, and code that
//! relies on a guess tests it when it runs.

mod divergence;
mod emit;
mod estimate;
mod fusion;
mod graph;
mod idling;
mod import;
mod locals;
mod regions;
mod rounds;
mod shape;
mod sink;
mod waiting;

pub use emit::{Entry, Machine, is_math};
pub use graph::Effect;

use crate::ir::{Function, Op, Result, Type};
use divergence::Divergence;
use graph::{Graph, Id, Kind, Query};
use regions::Kernel;
use shape::Shape;

const WARP: u32 = 32;
/// Most groups of two dimensions have rows of this length.
const SHORT_ROW: u32 = 16;
/// The most bytes that a work-item may keep across barriers, and may have in all.
const MOST_KEPT: u64 = 4 << 10;
const MOST_LOCAL: u64 = 128 << 10;
/// Beyond this many nodes, vector code takes too long to build.
const MOST_WIDENED: usize = 20_000;

/// What is known of the functions that a kernel still calls.
pub trait Callees {
    /// An error if work-items cannot call it in lockstep.
    fn effect(&self, name: &str) -> Result<Effect>;
}

/// How work-items are put into chunks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Along rows that run through neighbouring groups.
    LongRows,
    /// Along the rows of one group, whose length is a multiple of the width.
    WholeRows,
    /// By their numbers in one group, of any shape.
    Warps,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Variant {
    pub layout: Layout,
    /// The work-items in a chunk.
    pub width: u32,
}

/// One way to run a kernel.
struct Version {
    variant: Variant,
    lanes: Divergence,
    strides: Vec<Option<i64>>,
}

pub struct Lockstep {
    kernel: Kernel,
    /// Its uniform values are the same in the whole group.
    group: Divergence,
    /// The second, if there is one, is for the groups that the first cannot take.
    versions: Vec<Version>,
    /// For each region, the loops whose rounds the chunks take in turns.
    turns: Vec<Vec<estimate::Turns>>,
    /// Whether it asks for a work-item's y or z.
    has_rows: bool,
    /// Why it does not use vectors. It completes "the kernel ...".
    scalar_because: Option<String>,
}

impl Lockstep {
    /// `function` takes a pointer to the kernel's arguments. An error completes "the kernel ...".
    pub fn plan(function: &Function, callees: &dyn Callees, has_shared: bool) -> Result<Self> {
        let mut graph = import::import(function, callees)?;
        let has_lanes = graph.nodes.iter().any(|node| matches!(node.kind, Kind::Lanes(_)));
        let has_rows =
            graph.nodes.iter().any(|node| matches!(node.kind, Kind::Query(Query::ItemId, 1..)));
        let is_fused = !has_shared && fusion::fuse(&mut graph);
        let kernel = cut(graph)?;
        let group = group_divergence(&kernel);
        if group.parts_at_barriers {
            return Err("may have work-items that wait at different barriers".into());
        }
        waiting::check_loops(&kernel)?;

        let version = |layout, width| {
            let variant = Variant { layout, width };
            let lanes =
                Divergence::new(&kernel, |id, all| shape::among_lanes(&kernel, variant, id, all));
            Version { variant, strides: estimate::strides(&kernel, width, &lanes), lanes }
        };
        let layout = if is_fused { Layout::LongRows } else { Layout::WholeRows };
        let wide =
            version(layout, if is_fused || has_lanes || !has_rows { WARP } else { SHORT_ROW });
        let calls = waiting::check_calls(&kernel);
        let turns = match calls.is_ok() {
            true => estimate::turns(&kernel, &wide),
            false => vec![Vec::new(); kernel.regions.len()],
        };
        let check = |it: &Version| calls.clone().and(check_widening(&kernel, &it.lanes));

        let (versions, scalar_because) = if has_lanes {
            let versions = vec![wide, version(Layout::Warps, WARP)];
            versions
                .iter()
                .try_for_each(check)
                .and_then(|()| rounds::check(&kernel, &versions[0].lanes))
                .map_err(|it| format!("has lane operations, and {it}"))?;
            (versions, None)
        } else {
            match check(&wide).and_then(|()| estimate::check_gain(&kernel, &wide)) {
                Ok(()) if is_fused => (vec![wide], None),
                Ok(()) => (vec![wide, version(layout, 1)], None),
                Err(reason) => (vec![version(layout, 1)], Some(reason)),
            }
        };
        Ok(Self { kernel, group, versions, turns, has_rows, scalar_because })
    }

    /// What it does, or why it does no better, for people to read.
    pub fn describe(&self) -> String {
        let width = self.width();
        match (&self.scalar_because, self.versions.last()) {
            (Some(reason), _) => format!("it {reason}"),
            (None, Some(last)) if last.variant.width == 1 => {
                format!(
                    "vectors of {width} work-items, if a group's size in x is a multiple of that"
                )
            }
            _ if self.has_long_rows() => {
                format!("vectors of {width} work-items, along rows of several groups")
            }
            _ => format!("vectors of {width} work-items"),
        }
    }

    pub fn has_long_rows(&self) -> bool {
        self.versions[0].variant.layout == Layout::LongRows
    }

    pub fn width(&self) -> u32 {
        self.versions[0].variant.width
    }

    fn has_barriers(&self) -> bool {
        self.kernel.regions.len() > 1
    }
}

fn cut(mut graph: Graph) -> Result<Kernel> {
    sink::sink(&mut graph);
    locals::interleave(&mut graph);
    let kernel = regions::cut(graph)?;
    let local: u64 = kernel.locals.iter().map(|local| local.size).sum();
    let kept = local + kernel.slots.iter().map(Type::size).sum::<u64>();
    if kernel.regions.len() > 1 && kept > MOST_KEPT {
        return Err(format!("keeps {kept} bytes for each work-item across its barriers"));
    } else if local > MOST_LOCAL {
        return Err(format!("has {local} bytes of local arrays"));
    }
    Ok(kernel)
}

/// Without a race, work-items that read one address between two barriers read one value, unless
/// they have ordered themselves in another way since the first.
fn group_divergence(kernel: &Kernel) -> Divergence {
    let mut is_unsettled = vec![false; kernel.nodes.len()];
    for region in &kernel.regions {
        let orders =
            |id: &Id| matches!(kernel.nodes[*id].effect(), Effect::Communicates | Effect::MayWait);
        if let Some(block) = region.nodes().find(orders).map(|id| kernel.home[id]) {
            let first = region.places[block].loops.first().copied().unwrap_or(block);
            region.nodes_in(first..region.blocks.len()).for_each(|id| is_unsettled[id] = true);
        }
    }
    Divergence::new(kernel, |id, shapes| {
        let node = &kernel.nodes[id];
        let differs = match node.kind {
            Kind::Undefined => return Shape::Undefined,
            Kind::Query(Query::ItemId, _) | Kind::LaneId | Kind::GlobalId => true,
            Kind::Local(_) | Kind::Lanes(_) => true,
            Kind::Load(_) => {
                is_unsettled[id]
                    && !matches!(graph::root(&kernel.nodes, node.args[0]), Kind::Arguments)
            }
            _ => node.effect() != Effect::None,
        };
        Shape::uniform_if(!differs && node.args.iter().all(|&arg| shapes[arg].is_uniform()))
    })
}

/// Whether every value that differs among lanes can be held in vectors.
fn check_widening(kernel: &Kernel, lanes: &Divergence) -> Result<()> {
    fn fits(ty: &Type) -> bool {
        match ty {
            Type::Vector(_, element) => fits(element),
            Type::OtherFloat(_, bits) => *bits <= 64,
            _ => !matches!(ty, Type::Array(..) | Type::Struct(_)),
        }
    }
    let blocks = kernel.regions.iter().flat_map(|region| &region.blocks);
    let ids: Vec<_> = blocks.flat_map(|it| it.parameters.iter().chain(&it.nodes)).collect();
    if ids.len() > MOST_WIDENED {
        return Err("is too large for vectors".into());
    }
    for node in ids
        .into_iter()
        .filter(|&&id| lanes.shapes[id] == Shape::Varying)
        .map(|&id| &kernel.nodes[id])
    {
        // A struct can only be taken apart, once a call or an atomic has given it.
        let op = if let Kind::Other(other) = &node.kind { Some(&other.op) } else { None };
        let own: Vec<_> = match (op, &node.ty) {
            (Some(Op::Call(_) | Op::Atomic(..)), Type::Struct(_)) => {
                node.ty.parts().map(|it| it.1).collect()
            }
            _ => vec![&node.ty],
        };
        let operands = node.args.iter().map(|&arg| &kernel.nodes[arg].ty);
        let operands = operands.filter(|_| !matches!(op, Some(Op::ExtractValue(_))));
        if let Some(ty) = own.into_iter().chain(operands).find(|ty| !fits(ty)) {
            return Err(format!("has values of the type {ty}"));
        }
    }
    Ok(())
}
