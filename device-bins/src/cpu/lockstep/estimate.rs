//! Guesses that decide how fast a kernel is, and never what it computes.

use std::collections::HashSet;

use super::Version;
use super::divergence::Divergence;
use super::emit::is_elementwise;
use super::graph::{Effect, Exit, Id, Kind, Node, Query, root};
use super::regions::{Kernel, Region};
use super::shape::{Shape, offset_stride};
use crate::ir::Result;

/// Lanes whose addresses are up to this many bytes apart use their cache lines well.
const NEAR: i64 = 32;
/// How often a loop is taken to run.
const ROUNDS: f64 = 16.0;

/// What each value usually grows by from one lane to the next.
pub fn strides(kernel: &Kernel, width: u32, lanes: &Divergence) -> Vec<Option<i64>> {
    let mut strides: Vec<_> = lanes.shapes.iter().map(|shape| shape.stride()).collect();
    for (id, node) in kernel.nodes.iter().enumerate() {
        if let Kind::Query(Query::ItemId, axis) = node.kind {
            strides[id] = Some((axis == 0).into());
        }
    }
    let mut slots = vec![None; kernel.slots.len()];
    for region in &kernel.regions {
        for (&id, &slot) in region.blocks[0].parameters.iter().zip(&region.inputs) {
            strides[id] = strides[id].or(slots[slot]);
        }
        for (at, block) in region.blocks.iter().enumerate() {
            for &id in block.nodes.iter().filter(|&&id| lanes.shapes[id] == Shape::Varying) {
                strides[id] = growth(kernel, width, id, |arg| strides[arg]);
            }
            for edge in block.exit.edges().iter().filter(|edge| edge.target > at) {
                for (&parameter, &arg) in
                    region.blocks[edge.target].parameters.iter().zip(&edge.args)
                {
                    if kernel.nodes[arg].integer().is_none()
                        && lanes.shapes[arg] != Shape::Undefined
                    {
                        strides[parameter] = strides[parameter].or(strides[arg]);
                    }
                }
            }
            if let Exit::Stop(_, stores) = &block.exit {
                stores.iter().for_each(|&(slot, id)| slots[slot] = slots[slot].or(strides[id]));
            }
        }
    }
    strides
}

/// What a value usually grows by when its operands grow as `given` says, over `width` steps.
fn growth(kernel: &Kernel, width: u32, id: Id, given: impl Fn(Id) -> Option<i64>) -> Option<i64> {
    let node = &kernel.nodes[id];
    let args: Vec<_> = node.args.iter().map(|&arg| given(arg)).collect();
    let constant = || kernel.nodes[node.args[1]].integer();
    let power = || 1i64.checked_shl(constant()?.try_into().ok()?);
    // A divisor that is no constant is taken to be large.
    let is_large = |divisor: Option<i64>, step: i64| {
        divisor
            .is_none_or(|it| it.unsigned_abs() >= step.unsigned_abs().saturating_mul(width.into()))
    };
    let divided = |step: i64, divisor: Option<i64>| match divisor {
        _ if is_large(divisor, step) => Some(0),
        divisor => step.checked_div(divisor?).filter(|_| step % divisor.unwrap_or(1) == 0),
    };
    let is_clamp =
        node.callee().is_some_and(|name| name.contains("min.i") || name.contains("max.i"));
    match (&node.kind, &args[..]) {
        _ if node.effect() != Effect::None || node.bits().is_none() => None,
        (Kind::Lanes(_), _) => None,
        // A test of an index mostly marks a border.
        (Kind::Compare(_), &[Some(_), Some(_)]) => Some(0),
        _ if args.iter().all(|&arg| arg == Some(0)) => Some(0),
        (&Kind::Offset(bytes), &[a, b]) => {
            a?.checked_add(b?.checked_mul(offset_stride(kernel, id, bytes, width))?)
        }
        (Kind::Binary("add", _), &[a, b]) => a?.checked_add(b?),
        (Kind::Binary("sub", _), &[a, b]) => a?.checked_sub(b?),
        (Kind::Binary("mul", _), &[a, _]) => a?.checked_mul(constant()?),
        (Kind::Binary("shl", _), &[a, _]) => a?.checked_mul(power()?),
        (Kind::Binary("udiv" | "sdiv", _), &[a, Some(0)]) => divided(a?, constant()),
        (Kind::Binary("lshr" | "ashr", _), &[a, Some(0)]) => divided(a?, power()),
        (Kind::Binary("urem" | "srem", _), &[a, Some(0)]) => a.filter(|&a| is_large(constant(), a)),
        (Kind::Binary("and", _), &[Some(a), Some(0)]) => match constant() {
            Some(mask) if is_large(mask.checked_neg().map(|low| low & mask), a) => Some(0),
            mask => is_large(mask.map(|it| it.wrapping_add(1) & !it).filter(|&it| it != 0), a)
                .then_some(a),
        },
        (Kind::Binary("or" | "xor", _), &[a, Some(0)] | &[Some(0), a]) => a,
        (
            Kind::Cast("zext" | "sext" | "trunc" | "ptrtoint" | "inttoptr", _) | Kind::Freeze,
            &[a],
        ) => a,
        (Kind::Select, &[_, a, b]) => Some(if a? == 0 { b? } else { a? }),
        (_, &[a, b]) if is_clamp => Some(if a? == 0 { b? } else { a? }),
        _ => None,
    }
}

/// A loop in which a chunk runs some rounds, and then lets the next one follow.
#[derive(Clone, Copy)]
pub struct Turns {
    pub head: usize,
    pub rounds: u32,
}

/// The loops that jump far through memory in each round, while neighbouring work-items stay close.
/// A chunk that went through them alone would use a sliver of each page.
pub fn turns(kernel: &Kernel, wide: &Version) -> Vec<Vec<Turns>> {
    let jumps = |region: &Region, head: usize| {
        let steps = steps(kernel, region, head);
        region.nodes_in(region.span(head)).any(|id| {
            let is_own = region.places[kernel.home[id]].loops.last() == Some(&head);
            global_address(kernel, id).filter(|_| is_own).is_some_and(|address| {
                let chunk =
                    wide.strides[address].filter(|stride| (1..=NEAR).contains(&stride.abs()));
                let chunk = chunk.map(|stride| stride.abs() * i64::from(wide.variant.width));
                chunk.is_some_and(|chunk| {
                    steps[address].is_none_or(|step| step.saturating_abs() > 4 * chunk)
                })
            })
        })
    };
    let turns = |region: &Region| {
        let asks = |head: usize, query: Query| {
            let mut operands =
                region.nodes_in(region.span(head)).flat_map(|id| &kernel.nodes[id].args);
            operands.any(
                |&arg| matches!(kernel.nodes[arg].kind, Kind::Query(asked, _) if asked == query),
            )
        };
        let rounds = |head| match [Query::Groups, Query::GroupSize].map(|query| asks(head, query)) {
            // A step of a whole grid comes back to nothing, and each round is one more stream to follow.
            [true, _] => Some(4),
            // A step of one group stays within the caches.
            [false, true] => None,
            [false, false] => Some(32),
        };
        let jumping = region.heads().filter(|&head| jumps(region, head));
        jumping.filter_map(|head| Some(Turns { head, rounds: rounds(head)? })).collect()
    };
    kernel.regions.iter().map(turns).collect()
}

/// What each value grows by from one round of a loop to the next.
fn steps(kernel: &Kernel, region: &Region, head: usize) -> Vec<Option<i64>> {
    let mut steps = vec![Some(0); kernel.nodes.len()];
    let blocks = &region.blocks[region.span(head)];
    blocks.iter().flat_map(|block| &block.parameters).for_each(|&id| steps[id] = None);
    for edge in blocks.iter().flat_map(|block| block.exit.edges()).filter(|it| it.target == head) {
        for (&parameter, &next) in blocks[0].parameters.iter().zip(&edge.args) {
            let Node { kind, args, .. } = &kernel.nodes[next];
            let added = || kernel.nodes[args[1]].integer().filter(|_| args[0] == parameter);
            steps[parameter] = match kind {
                Kind::Binary("add", _) => added(),
                &Kind::Offset(bytes) => added().and_then(|count| count.checked_mul(bytes)),
                _ => None,
            };
        }
    }
    for id in region.nodes_in(region.span(head)) {
        steps[id] = growth(kernel, 1, id, |arg| steps[arg]);
    }
    steps
}

pub fn global_address(kernel: &Kernel, id: Id) -> Option<Id> {
    let Node { kind: Kind::Load(_) | Kind::Store(_), args, .. } = &kernel.nodes[id] else {
        return None;
    };
    let is_near =
        matches!(root(&kernel.nodes, args[0]), Kind::Shared(_) | Kind::Local(_) | Kind::Arguments);
    (!is_near).then_some(args[0])
}

/// Refuses vectors that would be slower than one work-item after another.
pub fn check_gain(kernel: &Kernel, wide: &Version) -> Result<()> {
    let (mut alone, mut together) = (0.0, 0.0);
    for (number, region) in kernel.regions.iter().enumerate() {
        // A vector goes round until its last lane has left.
        let uneven: Vec<_> =
            region.heads().filter(|&head| is_uneven(kernel, wide, number, head)).collect();
        for (block, place) in region.blocks.iter().zip(&region.places) {
            let mut changing = HashSet::new();
            let rounds = ROUNDS.powi(place.loops.len().min(8) as i32);
            let waste =
                2f64.powi(place.loops.iter().filter(|it| uneven.contains(it)).count() as i32);
            for &id in &block.nodes {
                let (one, lane) = cost(kernel, wide, id, !place.loops.is_empty());
                // LLVM computes before the loop what is the same in each round.
                let node = &kernel.nodes[id];
                let is_in_loop =
                    |arg: Id| place.loops.last().is_some_and(|&head| kernel.home[arg] >= head);
                let changes = |&arg: &Id| match block.nodes.binary_search(&arg).is_ok() {
                    true => changing.contains(&arg),
                    false => !kernel.nodes[arg].is_leaf() && is_in_loop(arg),
                };
                if place.loops.is_empty()
                    || node.effect() != Effect::None
                    || node.args.iter().any(changes)
                {
                    changing.insert(id);
                    alone += rounds * one;
                    together += rounds * waste * lane;
                }
            }
            alone += rounds;
            together += rounds * waste * 0.25;
        }
    }
    if together <= alone {
        Ok(())
    } else {
        Err("would spend more on scattered accesses than vectors save".into())
    }
}

/// Whether a loop's lanes may leave far apart, and not just at the end of an array.
fn is_uneven(kernel: &Kernel, wide: &Version, number: usize, head: usize) -> bool {
    let region = &kernel.regions[number];
    region.span(head).any(|at| match region.blocks[at].exit {
        Exit::Branch(condition, _) if wide.lanes.control[number][at].straggles.contains(&true) => {
            kernel.nodes[condition].args.iter().any(|&arg| wide.strides[arg].is_none())
        }
        _ => false,
    })
}

/// What a node costs a work-item that runs alone, and one that is a lane, in simple instructions.
fn cost(kernel: &Kernel, wide: &Version, id: Id, is_in_loop: bool) -> (f64, f64) {
    let node = &kernel.nodes[id];
    let is_call = node.callee().is_some_and(|name| !name.starts_with("llvm."));
    let is_slow = is_call
        || node.divides()
        || matches!(node.kind, Kind::Binary("fdiv", _))
        || node
            .callee()
            .is_some_and(|name| name.starts_with("llvm.sqrt") || super::emit::is_math(name));
    let one = match node.kind {
        Kind::Offset(_) | Kind::Cast("zext" | "sext" | "trunc" | "bitcast", _) | Kind::Freeze => {
            0.25
        }
        _ if is_slow || node.effect() == Effect::Communicates => 12.0,
        _ => 1.0,
    };
    let lane = match node.kind {
        _ if wide.lanes.shapes[id] != Shape::Varying => one / f64::from(wide.variant.width),
        Kind::Load(_) | Kind::Store(_) => {
            let size =
                kernel.nodes[node.args.get(1).copied().unwrap_or(id)].ty.stored_size() as i64;
            match wide.strides[node.args[0]] {
                Some(stride) if stride == 0 || stride == size => 0.25,
                Some(stride) if (1..=NEAR).contains(&stride) => 2.0,
                // Alone, a work-item would have had the next round's values in the same cache line.
                _ if is_in_loop && global_address(kernel, id).is_some() => 10.0,
                _ if node.args.len() == 1 => 5.0,
                _ => 7.0,
            }
        }
        Kind::Update(_) => one + 3.0,
        Kind::Other(ref other) if !is_elementwise(other) => one + 3.0,
        _ => one / 6.0,
    };
    (one, lane)
}
