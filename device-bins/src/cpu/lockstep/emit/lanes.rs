//! Lane operations. A chunk is then a warp, so they are operations on its vectors and its mask.

use super::Writer;
use super::code::{put, value, widened};
use super::masks::ALL;
use crate::cpu::lockstep::graph::{I32, Id, Kind, LaneOperation, wrap};

const WORDS: &str = "<32 x i32>";
/// How deep an expression for a lane's number is followed.
const DEEPEST: u32 = 12;

impl Writer<'_> {
    pub(super) fn lane_operation(&mut self, id: Id, operation: LaneOperation) -> String {
        let (node, active) = (&self.nodes[id], self.mask.clone());
        let is_uniform = self.shapes[id].is_uniform();
        match (operation, &node.args[..]) {
            (LaneOperation::Ballot, &[mask, condition]) => {
                let voters = value!(self, "and i32 {active}, {}", self.bits(condition));
                match self.shapes[mask].is_uniform() {
                    true if is_uniform => value!(self, "and i32 {voters}, {}", self.scalar(mask)),
                    _ => value!(
                        self,
                        "and {WORDS} {}, {}",
                        self.splat(&I32, &voters),
                        self.vector(mask)
                    ),
                }
            }
            (LaneOperation::Shuffle, &[mask, source, moved]) => {
                self.shuffle_lanes(mask, source, moved, is_uniform)
            }
            _ => active,
        }
    }

    fn shuffle_lanes(&mut self, mask: Id, source: Id, moved: Id, is_uniform: bool) -> String {
        let mut members = self.mask.clone();
        let is_common = self.shapes[mask].is_uniform();
        if is_common && self.nodes[mask].integer() != Some(-1) {
            members = value!(self, "and i32 {members}, {}", self.scalar(mask));
        }
        let values = self.vector(moved);
        let values = self.blend(&I32, &members, &values, "zeroinitializer");
        let known: Option<Vec<_>> =
            (0..32).map(|lane| self.in_known_lane(source, lane, DEEPEST)).collect();
        let read = if self.shapes[source].is_uniform() {
            let lane = value!(self, "and i32 {}, 31", self.scalar(source));
            let read = value!(self, "extractelement {WORDS} {values}, i32 {lane}");
            if is_uniform {
                return read;
            }
            self.splat(&I32, &read)
        } else if let Some(lanes) = known {
            self.shuffle(
                &widened(&I32, 32),
                &values,
                "poison",
                lanes.into_iter().map(|it| it as u64 % 32),
            )
        } else {
            let buffer = self.buffer("shuffled", &I32);
            put!(self, "store {WORDS} {values}, ptr {buffer}, align 64");
            let lanes = value!(self, "freeze {WORDS} {}", self.vector(source));
            let lanes = value!(self, "and {WORDS} {lanes}, splat (i32 31)");
            let places = value!(self, "getelementptr i32, ptr {buffer}, {WORDS} {lanes}");
            let all = self.mask_operand(&I32, ALL);
            value!(
                self,
                "call {WORDS} @llvm.masked.gather.v32i32.v32p0(<32 x ptr> {places}, i32 4, {all}, {WORDS} poison)"
            )
        };
        if is_common {
            return read;
        }
        let is_named = value!(self, "lshr {WORDS} {}, {}", self.vector(mask), self.vector(source));
        let is_named = value!(self, "trunc {WORDS} {is_named} to <32 x i1>");
        value!(self, "select <32 x i1> {is_named}, {WORDS} {read}, {WORDS} zeroinitializer")
    }

    /// What an integer is in one lane, read as signed, if only the lane's number decides that.
    fn in_known_lane(&self, id: Id, lane: i64, depth: u32) -> Option<i64> {
        let (node, deeper) = (&self.nodes[id], depth.checked_sub(1)?);
        let arg = |at: usize| self.in_known_lane(node.args[at], lane, deeper);
        let unsigned = |at: usize| {
            Some(arg(at)? as u64 & u64::MAX >> (64 - self.nodes[node.args[at]].bits()?))
        };
        let value = match &node.kind {
            &Kind::Integer(value) => value,
            Kind::LaneId => lane,
            Kind::Binary("and", _) => match arg(0) {
                Some(known) => known & arg(1)?,
                // Such as `item % 32`, where the lanes differ in the very bits that are kept.
                None => {
                    let (shape, kept) = (self.shapes[node.args[0]], arg(1)?);
                    let low = shape.lane_bits(32, node.bits()?)?;
                    (kept >> low == 0).then_some((shape.stride()? * lane) & kept)?
                }
            },
            Kind::Binary("add", _) => arg(0)?.wrapping_add(arg(1)?),
            Kind::Binary("sub", _) => arg(0)?.wrapping_sub(arg(1)?),
            Kind::Binary("mul", _) => arg(0)?.wrapping_mul(arg(1)?),
            Kind::Binary("or", _) => arg(0)? | arg(1)?,
            Kind::Binary("xor", _) => arg(0)? ^ arg(1)?,
            Kind::Binary("shl", _) => arg(0)?.checked_shl(arg(1)?.try_into().ok()?)?,
            Kind::Binary("lshr", _) => unsigned(0)?.checked_shr(arg(1)?.try_into().ok()?)? as i64,
            Kind::Cast("zext", _) => unsigned(0)? as i64,
            Kind::Cast("sext" | "trunc", _) => arg(0)?,
            Kind::Select => arg(if arg(0)? != 0 { 1 } else { 2 })?,
            Kind::Compare(predicate) => {
                let (sign, relation) = predicate.split_at(predicate.len() - 2);
                let order = if sign == "s" {
                    arg(0)?.cmp(&arg(1)?)
                } else {
                    unsigned(0)?.cmp(&unsigned(1)?)
                };
                i64::from(match relation {
                    "eq" => order.is_eq(),
                    "ne" => order.is_ne(),
                    "lt" => order.is_lt(),
                    "le" => order.is_le(),
                    "gt" => order.is_gt(),
                    _ => order.is_ge(),
                })
            }
            _ => match node.callee()? {
                "llvm.umin.i32" => unsigned(0)?.min(unsigned(1)?) as i64,
                "llvm.usub.sat.i32" => unsigned(0)?.saturating_sub(unsigned(1)?) as i64,
                _ => return None,
            },
        };
        Some(wrap(value, node.bits()?))
    }
}
