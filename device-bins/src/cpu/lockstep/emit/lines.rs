//! Works on whole ranges of lanes with scalars: finds the addresses that lie on a line, and the
//! lanes that pass a test of their index.

use super::code::{integer, value, widened};
use super::masks::ALL;
use super::values::Form;
use super::{Variable, Writer};
use crate::cpu::lockstep::graph::{I64, Id, Kind, Node, wrap};
use crate::cpu::lockstep::shape::offset_stride;
use crate::ir::Type;

/// How deep an extension is pushed into a sum.
const DEEPEST: u32 = 4;

/// If `holds` is true when the kernel runs, active lane n has `base + n * stride`.
pub struct Line {
    pub base: String,
    pub stride: i64,
    pub holds: String,
}

/// Which bits of a line have to be right.
#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    All,
    Low32,
}

impl Writer<'_> {
    pub(super) fn both(&mut self, a: &str, b: &str) -> String {
        match (a, b) {
            ("true", other) | (other, "true") => other.into(),
            _ => value!(self, "and i1 {a}, {b}"),
        }
    }

    /// `None` if the lanes are not expected to lie on one.
    pub(super) fn line(&mut self, id: Id, precision: Precision) -> Option<Line> {
        if let Some(stride) = self.shapes[id].stride() {
            return Some(Line { base: self.scalar(id), stride, holds: "true".into() });
        }
        let expected = self.version.strides[id]?;
        let derived =
            self.known.deferred.contains_key(&id).then(|| self.derived_line(id, precision));
        derived.flatten().or_else(|| Some(self.observed_line(id, expected)))
    }

    /// Whether only an overflow could keep a value off its line.
    pub(super) fn is_nearly_linear(&self, id: Id) -> bool {
        let node = &self.nodes[id];
        let is_exact = matches!(
            node.kind,
            Kind::Offset(_) | Kind::Cast(..) | Kind::Binary("add" | "sub" | "mul" | "shl", _)
        );
        self.shapes[id].stride().is_some()
            || is_exact
                && self.known.deferred.contains_key(&id)
                && node.args.iter().all(|&arg| self.is_nearly_linear(arg))
    }

    /// From the lines of its operands.
    fn derived_line(&mut self, id: Id, precision: Precision) -> Option<Line> {
        let node = &self.nodes[id];
        match node.kind {
            Kind::Cast("zext" | "sext", _) | Kind::Select
                if self.nodes[node.args[0]].ty == Type::BOOL =>
            {
                self.chosen_line(id, precision)
            }
            Kind::Cast(opcode @ ("zext" | "sext"), ref flags) => {
                let is_signed = opcode == "sext" || flags.is_signed_exact;
                self.extended_line(node.args[0], &node.ty, is_signed, precision, DEEPEST)
            }
            Kind::Binary(..) if node.divides() => self.divided_line(node),
            Kind::Cast("trunc", _) if self.nodes[node.args[0]].bits().is_some() => {
                let line = self.line(node.args[0], precision)?;
                let base = self.on_scalars(id, &[line.base], false);
                Some(Line { base, stride: wrap(line.stride, node.bits()?), ..line })
            }
            Kind::Offset(_) | Kind::Binary("add" | "sub" | "mul" | "shl", _) => {
                let [a, b] =
                    [self.line(node.args[0], precision)?, self.line(node.args[1], precision)?];
                let stride = self.combined_stride(id, &a, &b, node.args[1], true)?;
                let holds = self.both(&a.holds, &b.holds);
                let base = self.on_scalars(id, &[a.base, b.base], false);
                Some(Line { base, stride: wrap(stride, node.bits()?), holds })
            }
            _ => None,
        }
    }

    /// That of a choice, or of a condition as a number, if the active lanes agree on the condition.
    fn chosen_line(&mut self, id: Id, precision: Precision) -> Option<Line> {
        let (node, mask, width) = (&self.nodes[id], self.mask.clone(), self.width);
        let arms = node.args[1..].iter().map(|&arm| self.line(arm, precision));
        let arms: Vec<_> = arms.collect::<Option<_>>()?;
        let stride = arms.first().map_or(0, |arm| arm.stride);
        arms.iter().all(|arm| arm.stride == stride).then_some(())?;
        let chosen = value!(self, "and i{width} {}, {mask}", self.bits(node.args[0]));
        let all = value!(self, "icmp eq i{width} {chosen}, {mask}");
        let none = value!(self, "icmp eq i{width} {chosen}, 0");
        let [first, second] = [0, 1].map(|at| arms.get(at).map_or("true", |arm| &arm.holds));
        let holds = value!(self, "select i1 {none}, i1 {second}, i1 false");
        let holds = value!(self, "select i1 {all}, i1 {first}, i1 {holds}");
        let args: Vec<_> = [all].into_iter().chain(arms.into_iter().map(|arm| arm.base)).collect();
        Some(Line { base: self.on_scalars(id, &args, false), stride, holds })
    }

    /// The stride of a sum or product. The second operand is read as signed or not, if it is a factor.
    fn combined_stride(
        &self,
        id: Id,
        a: &Line,
        b: &Line,
        second: Id,
        is_signed: bool,
    ) -> Option<i64> {
        let constant = self.nodes[second].integer().filter(|&it| is_signed || it >= 0);
        Some(match self.nodes[id].kind {
            Kind::Offset(bytes) => {
                let bytes = offset_stride(&self.plan.kernel, id, bytes, self.width);
                a.stride.wrapping_add(b.stride.wrapping_mul(bytes))
            }
            Kind::Binary("add", _) => a.stride.wrapping_add(b.stride),
            Kind::Binary("sub", _) => a.stride.wrapping_sub(b.stride),
            Kind::Binary("mul", _) if a.stride == 0 && b.stride == 0 => 0,
            Kind::Binary("mul", _) => a.stride.wrapping_mul(constant?),
            Kind::Binary("shl", _) => a.stride.checked_shl(constant?.try_into().ok()?)?,
            _ => return None,
        })
    }

    /// A wider line is the same as a narrow one as long as that does not overflow.
    fn extended_line(
        &mut self,
        id: Id,
        to: &Type,
        is_signed: bool,
        precision: Precision,
        depth: u32,
    ) -> Option<Line> {
        let (node, opcode) = (&self.nodes[id], if is_signed { "sext" } else { "zext" });
        let bits = node.bits().filter(|&bits| bits > 1)?;
        let is_exact = self.shapes[id].lane_bits(self.width, bits).is_some()
            || (precision == Precision::Low32 && bits >= 32);
        // The source may promise that no active lane overflows.
        if let Kind::Binary(operation @ ("add" | "sub" | "mul" | "shl"), flags) = &node.kind
            && (if is_signed { flags.is_signed_exact } else { flags.is_unsigned_exact })
            && !is_exact
            && depth > 0
            && self.plan.kernel.home[id] == self.block
        {
            let a = self.extended_line(node.args[0], to, is_signed, precision, depth - 1)?;
            let b = self.extended_line(node.args[1], to, is_signed, precision, depth - 1)?;
            let stride = self.combined_stride(id, &a, &b, node.args[1], is_signed)?;
            let base = value!(self, "{operation} {to} {}, {}", a.base, b.base);
            let stride = wrap(stride, to.scalar().bits());
            return Some(Line { base, stride, holds: self.both(&a.holds, &b.holds) });
        }
        let mut line = self.line(id, Precision::All)?;
        if !is_exact {
            let fits = self.stays_in_range(&line, bits, is_signed)?;
            line.holds = self.both(&line.holds, &fits);
        }
        Some(Line { base: value!(self, "{opcode} {} {} to {to}", node.ty, line.base), ..line })
    }

    /// The condition that a line gets to its last lane without overflow.
    fn stays_in_range(&mut self, line: &Line, bits: u32, is_signed: bool) -> Option<String> {
        let reach =
            line.stride.checked_mul((self.width - 1).into()).filter(|&it| wrap(it, bits) == it)?;
        let (sign, lowest) = if is_signed { ('s', i64::MIN >> (64 - bits)) } else { ('u', 0) };
        // What is one more than the highest number wraps round to the lowest.
        let (relation, limit) = match reach {
            0 => return Some("true".into()),
            1.. => ("lt", lowest.wrapping_sub(reach)),
            _ => ("ge", lowest.wrapping_sub(reach)),
        };
        Some(value!(self, "icmp {sign}{relation} i{bits} {}, {}", line.base, wrap(limit, bits)))
    }

    /// Between two multiples of the divisor, the quotient stays and the remainder keeps the stride.
    fn divided_line(&mut self, node: &Node) -> Option<Line> {
        let (Kind::Binary(opcode, _), ty, bits) = (&node.kind, &node.ty, node.bits()?) else {
            return None;
        };
        let divisor = self.shapes[node.args[1]].is_uniform().then(|| self.scalar(node.args[1]))?;
        let line = self.line(node.args[0], Precision::All).filter(|line| line.stride >= 0)?;
        let mut holds = self.stays_in_range(&line, bits, opcode.starts_with('s'))?;
        if opcode.starts_with('s') {
            let signs = value!(self, "or {ty} {}, {divisor}", line.base);
            let are_positive = value!(self, "icmp sge {ty} {signs}, 0");
            holds = self.both(&holds, &are_positive);
        }
        let remainder = value!(self, "urem {ty} {}, {divisor}", line.base);
        let room = value!(self, "sub {ty} {divisor}, {remainder}");
        let fits =
            value!(self, "icmp ugt {ty} {room}, {}", line.stride * i64::from(self.width - 1));
        holds = self.both(&holds, &fits);
        holds = self.both(&holds, &line.holds);
        Some(match opcode.ends_with("rem") {
            true => Line { base: remainder, stride: line.stride, holds },
            false => {
                Line { base: value!(self, "udiv {ty} {}, {divisor}", line.base), stride: 0, holds }
            }
        })
    }

    /// Compares all lanes with the line through the first.
    fn observed_line(&mut self, id: Id, stride: i64) -> Line {
        let (node, width) = (&self.nodes[id], self.width);
        let (wide, stride) = (widened(&node.ty, width), wrap(stride, node.bits().unwrap_or(64)));
        let lanes = value!(self, "freeze {wide} {}", self.vector(id));
        let base = value!(self, "extractelement {wide} {lanes}, i32 0");
        let agree = value!(self, "icmp eq {wide} {lanes}, {}", self.ramp(node, &base, stride));
        let agree = value!(self, "bitcast <{width} x i1> {agree} to i{width}");
        Line { base, stride, holds: value!(self, "icmp eq i{width} {agree}, {ALL}") }
    }

    /// A condition as a mask. What it says of inactive lanes is of no meaning.
    pub(super) fn bits(&mut self, id: Id) -> String {
        self.remembered(Form::Bits, id, |this, id| {
            let (node, width) = (&this.nodes[id], this.width);
            let (ty, is_deferred) = (integer(width), this.known.deferred.contains_key(&id));
            if this.shapes[id].is_uniform() {
                let condition = value!(this, "freeze i1 {}", this.scalar(id));
                return value!(this, "sext i1 {condition} to {ty}");
            }
            match (&node.kind, &node.args[..]) {
                _ if this.plan.kernel.home[id] != this.block => {
                    return this.read(Variable::Value(id), &ty);
                }
                (Kind::Binary(opcode @ ("and" | "or" | "xor"), _), &[a, b]) if is_deferred => {
                    return value!(this, "{opcode} {ty} {}, {}", this.bits(a), this.bits(b));
                }
                (Kind::Select, &[choice, a, b]) if is_deferred => {
                    let [choice, a, b] = [choice, a, b].map(|it| this.bits(it));
                    return this.blend_bits(&choice, &a, &b);
                }
                (Kind::Compare(predicate), &[a, b]) if is_deferred => {
                    if let Some(bits) = this.compare_index(predicate, a, b) {
                        return bits;
                    }
                }
                _ => {}
            }
            let lanes = value!(this, "freeze <{width} x i1> {}", this.vector(id));
            value!(this, "bitcast <{width} x i1> {lanes} to {ty}")
        })
    }

    /// Compares consecutive numbers with one that is uniform.
    fn compare_index(&mut self, predicate: &str, a: Id, b: Id) -> Option<String> {
        let Type::Scalar(_) = self.nodes[a].ty else { return None };
        let bits = self.nodes[a].bits().filter(|&bits| bits >= 32)?;
        let (index, limit, is_flipped) = match (self.shapes[a].stride()?, self.shapes[b].stride()?)
        {
            (1, 0) => (a, b, false),
            (0, 1) => (b, a, true),
            _ => return None,
        };
        let is_aligned = self.shapes[index].lane_bits(self.width, bits).is_some();
        let (sign, relation) = predicate.split_at(predicate.len() - 2);
        let [index, limit] =
            [index, limit].map(|it| value!(self, "freeze i{bits} {}", self.scalar(it)));
        let (lanes, is_inverted) = if sign.is_empty() {
            let lane = self.distance(bits, &index, &limit);
            let lane = value!(self, "call i64 @llvm.umin.i64(i64 {lane}, i64 {})", self.width);
            (value!(self, "shl i64 1, {lane}"), relation == "ne")
        } else {
            // Each relation is `index < limit` or `index <= limit`, or the opposite of one.
            let is_inverted = relation.starts_with('g') != is_flipped;
            let is_inclusive = relation.ends_with('e') != is_inverted;
            let some = |this: &mut Self| {
                let lanes = this.lanes_below(bits, sign, is_inclusive, &index, &limit);
                if is_aligned {
                    return lanes;
                }
                // Past the highest number, the lanes go on from the lowest.
                let lowest = if sign == "s" { i64::MIN >> (64 - bits) } else { 0 };
                let last =
                    this.distance(bits, &index, &wrap(lowest.wrapping_sub(1), bits).to_string());
                let stays = value!(this, "icmp uge i64 {last}, {}", this.width);
                this.usually(
                    &stays,
                    &I64,
                    |_| lanes.clone(),
                    |this| {
                        let wrapped =
                            this.lanes_below(bits, sign, is_inclusive, &lowest.to_string(), &limit);
                        let wrapped = value!(
                            this,
                            "shl i64 {}, {last}",
                            value!(this, "shl i64 {wrapped}, 1")
                        );
                        value!(this, "or i64 {lanes}, {wrapped}")
                    },
                )
            };
            // Most chunks are wholly on one side of the limit.
            let reach = self.width - 1 + u32::from(!is_inclusive);
            let extend = if sign == "s" { "sext" } else { "zext" };
            let [first, end] =
                [&index, &limit].map(|it| value!(self, "{extend} i{bits} {it} to i{}", 2 * bits));
            let last = value!(self, "add i{} {first}, {reach}", 2 * bits);
            let are_below = value!(self, "icmp sle i{} {last}, {end}", 2 * bits);
            let [(all, from_all), (some, from_some)] =
                self.branch(&are_below, |_| ALL.into(), some);
            let lanes = value!(self, "phi i64 [{all}, %{from_all}], [{some}, %{from_some}]");
            (lanes, is_inverted)
        };
        let lanes = value!(self, "trunc i64 {lanes} to i{}", self.width);
        Some(if is_inverted { value!(self, "xor i{} {lanes}, -1", self.width) } else { lanes })
    }

    /// The lanes that count from `first` up to a limit, as an `i64`.
    fn lanes_below(
        &mut self,
        bits: u32,
        sign: &str,
        is_inclusive: bool,
        first: &str,
        limit: &str,
    ) -> String {
        let distance = self.distance(bits, first, limit);
        let mut lanes = self.lowest_lanes(&distance);
        if is_inclusive {
            lanes = value!(self, "or i64 {}, 1", value!(self, "shl i64 {lanes}, 1"));
        }
        let starts_below = value!(self, "icmp {sign}le i{bits} {first}, {limit}");
        value!(self, "select i1 {starts_below}, i64 {lanes}, i64 0")
    }

    /// `to - from` without a sign, as an `i64`.
    fn distance(&mut self, bits: u32, from: &str, to: &str) -> String {
        let distance = value!(self, "sub i{bits} {to}, {from}");
        if bits == 64 { distance } else { value!(self, "zext i{bits} {distance} to i64") }
    }
}
