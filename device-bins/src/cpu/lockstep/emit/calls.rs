//! Widens the instructions that are kept as LLVM spelled them. What has no vector form runs for one
//! active lane after another.

use super::Writer;
use super::code::{element, integer, length, made_of, mangled, put, value, widened};
use super::masks::ALL;
use super::math::is_math;
use crate::cpu::lockstep::Layout;
use crate::cpu::lockstep::graph::{Effect, I32, Id, Kind, Node, Other};
use crate::ir::{Op, Type};

/// The intrinsics that take vectors as they take scalars.
#[rustfmt::skip]
const ELEMENTWISE: &[&str] = &[
    "abs", "bitreverse", "bswap", "canonicalize", "ceil", "copysign", "ctlz", "ctpop", "cttz", "fabs",
    "floor", "fma", "fmuladd", "fshl", "fshr", "is.fpclass", "maximum", "maximumnum", "maxnum",
    "minimum", "minimumnum", "minnum", "nearbyint", "rint", "round", "roundeven", "sadd.sat",
    "sadd.with.overflow", "smax", "smin", "smul.with.overflow", "sqrt", "ssub.sat",
    "ssub.with.overflow", "trunc", "uadd.sat", "uadd.with.overflow", "umax", "umin",
    "umul.with.overflow", "usub.sat", "usub.with.overflow",
];
/// Those whose last operand is a constant that says how they work.
const WITH_MODE: &[&str] = &["abs", "ctlz", "cttz", "is.fpclass"];

/// An intrinsic's name without `llvm.` and its one type.
fn elementwise_intrinsic(name: &str) -> Option<&str> {
    Some(name.strip_prefix("llvm.")?.rsplit_once('.')?.0).filter(|name| ELEMENTWISE.contains(name))
}

/// Whether it usually has a vector form.
pub fn is_elementwise(other: &Other) -> bool {
    match &other.op {
        Op::Call(name) => elementwise_intrinsic(name).is_some() || is_math(name),
        _ => other.effect == Effect::None,
    }
}

impl Writer<'_> {
    pub(super) fn other(&mut self, id: Id, other: &Other) -> String {
        let node = &self.nodes[id];
        let widely = match &other.op {
            Op::Call(name) if other.effect == Effect::None => match elementwise_intrinsic(name) {
                Some(intrinsic) => Some(self.intrinsic(node, intrinsic)),
                None => self.math(node, name),
            },
            Op::ExtractValue(path) => {
                let whole = widened(&self.nodes[node.args[0]].ty, self.width);
                Some(value!(
                    self,
                    "extractvalue {whole} {}, {}",
                    self.vector(node.args[0]),
                    path[0]
                ))
            }
            Op::ExtractElement | Op::InsertElement | Op::Shuffle => self.rearrange(node, &other.op),
            _ => None,
        };
        widely.unwrap_or_else(|| self.for_each_lane(id))
    }

    fn intrinsic(&mut self, node: &Node, name: &str) -> String {
        let mut args = Vec::new();
        for (position, &arg) in node.args.iter().enumerate() {
            let ty = &self.nodes[arg].ty;
            args.push(match position > 0 && WITH_MODE.contains(&name) {
                true => format!("{ty} {}", self.scalar(arg)),
                false => format!("{} {}", widened(ty, self.width), self.vector(arg)),
            });
        }
        let suffix = mangled(&widened(&self.nodes[node.args[0]].ty, self.width));
        value!(
            self,
            "call {} @llvm.{name}.{suffix}({})",
            widened(&node.ty, self.width),
            args.join(", ")
        )
    }

    /// An operation on the source's own vectors, if its indices are constants.
    fn rearrange(&mut self, node: &Node, op: &Op) -> Option<String> {
        let from = &self.nodes[node.args[0]].ty;
        let (count, width, wide) = (length(from), u64::from(self.width), widened(from, self.width));
        let last = &self.nodes[*node.args.last()?];
        let index = || u64::try_from(last.integer()?).ok().filter(|&index| index < count);
        // Within one lane's two operands.
        let picks: Vec<_> = match (op, &last.kind) {
            (Op::ExtractElement, _) => vec![index()?],
            (Op::InsertElement, _) => {
                let index = index()?;
                (0..count).map(|at| if at == index { count } else { at }).collect()
            }
            (_, Kind::Constant(text)) => {
                let words = text
                    .split(',')
                    .map(|pick| pick.trim_end_matches(['>', ')']).rsplit(' ').next());
                let picks = words.map(|word| word.and_then(|word| word.parse().ok()).unwrap_or(0));
                picks.cycle().take(length(&node.ty) as usize).collect()
            }
            _ => return None,
        };
        let first = self.vector(node.args[0]);
        let second = match op {
            Op::ExtractElement => "poison".into(),
            Op::InsertElement => {
                let (values, ty) = (self.vector(node.args[1]), widened(element(from), self.width));
                self.shuffle(&ty, &values, "poison", (0..count * width).map(|at| at / count))
            }
            _ => self.vector(node.args[1]),
        };
        let in_lane = |lane: u64| {
            picks.iter().map(move |pick| (pick / count * width + lane) * count + pick % count)
        };
        Some(self.shuffle(&wide, &first, &second, (0..width).flat_map(in_lane)))
    }

    pub(super) fn as_spelled(&mut self, node: &Node, other: &Other, args: &[String]) -> String {
        let args = args.iter().map(String::as_str).chain([""]);
        let text: String =
            other.pieces.iter().zip(args).flat_map(|(piece, arg)| [piece, arg]).collect();
        self.result(&node.ty, &text)
    }

    /// Before a call that may ask, tells the dialect's functions which work-item makes it.
    pub(super) fn introduce_item(&mut self, other: &Other, lane: &str) {
        if !matches!(&other.op, Op::Call(name) if !name.starts_with("llvm.") && !is_math(name)) {
            return;
        }
        let (function, index) = match self.version.variant.layout {
            Layout::LongRows => ("__offload_select_in_row", self.chunk.global.clone()),
            _ => (
                "__offload_select_in_group",
                value!(self, "mul i64 {}, {}", self.chunk.index, self.width),
            ),
        };
        let index = value!(self, "add i64 {index}, {}", value!(self, "zext i32 {lane} to i64"));
        self.declarations.insert(format!("declare hidden void @{function}(i64) nounwind"));
        put!(self, "call void @{function}(i64 {index})");
    }

    /// Runs a node as a scalar for each active lane, from the lowest up.
    pub(super) fn for_each_lane(&mut self, id: Id) -> String {
        let (node, mask_type) = (&self.nodes[id], integer(self.width));
        let operands: Vec<_> =
            node.args.iter().enumerate().map(|(at, &arg)| self.lay_out(arg, at)).collect();
        let fields: Vec<_> = match node.ty {
            Type::Void => Vec::new(),
            Type::Struct(_) => node.ty.parts().map(|(_, ty)| ty).collect(),
            _ => vec![&node.ty],
        };
        let results: Vec<_> =
            (0..fields.len()).map(|at| self.buffer(&format!("result {at}"), fields[at])).collect();

        let (before, [again, after]) =
            (self.code.block.clone(), ["lane", "lanes"].map(|it| self.code.name(it)));
        let rest = format!("%{again}.rest");
        self.code.enter(&again);
        let left = value!(self, "phi {mask_type} [{}, %{before}], [{rest}, %{again}]", self.mask);
        let lane = self.count_zeros("cttz", &left);
        let args: Vec<_> = node
            .args
            .iter()
            .zip(&operands)
            .map(|(&arg, from)| self.in_lane(arg, from, &lane))
            .collect();
        let value = match &node.kind {
            Kind::Other(other) => {
                self.introduce_item(other, &lane);
                self.as_spelled(node, other, &args)
            }
            _ => self.on_scalars(id, &args, true),
        };
        for (at, (&ty, buffer)) in fields.iter().zip(&results).enumerate() {
            let field = match node.ty {
                Type::Struct(_) => value!(self, "extractvalue {} {value}, {at}", node.ty),
                _ => value.clone(),
            };
            let field = self.resize("zext", ty, &padded(ty), field);
            put!(
                self,
                "store {} {field}, ptr {}, align 1",
                padded(ty),
                self.place_of_lane(ty, buffer, &lane)
            );
        }
        put!(
            self,
            "{rest} = and {mask_type} {left}, {}",
            value!(self, "sub {mask_type} {left}, 1")
        );
        let has_more = value!(self, "icmp ne {mask_type} {rest}, 0");
        put!(self, "br i1 {has_more}, label %{again}, label %{after}");
        self.code.start(&after);

        let mut whole = String::from("poison");
        for (at, (&ty, buffer)) in fields.iter().zip(&results).enumerate() {
            let [stored, wide] = [&padded(ty), ty].map(|it| widened(it, self.width));
            let lanes = value!(self, "load {stored}, ptr {buffer}, align 64");
            let lanes = self.resize("trunc", &stored, &wide, lanes);
            whole = match node.ty {
                Type::Struct(_) => value!(
                    self,
                    "insertvalue {} {whole}, {wide} {lanes}, {at}",
                    widened(&node.ty, self.width)
                ),
                _ => lanes,
            };
        }
        whole
    }

    /// The value that the highest active lane has.
    pub(super) fn in_last_lane(&mut self, id: Id) -> String {
        let (ty, last) = (&self.nodes[id].ty, self.width - 1);
        let lane = match self.mask.clone() {
            mask if mask == ALL => last.to_string(),
            mask => value!(self, "sub i32 {last}, {}", self.count_zeros("ctlz", &mask)),
        };
        if self.shapes[id].stride().is_none() && !matches!(ty, Type::Vector(..)) {
            return value!(
                self,
                "extractelement {} {}, i32 {lane}",
                widened(ty, self.width),
                self.vector(id)
            );
        }
        let from = self.lay_out(id, 0);
        self.in_lane(id, &from, &lane)
    }

    /// As an `i32`.
    fn count_zeros(&mut self, intrinsic: &str, mask: &str) -> String {
        let ty = integer(self.width);
        let count = value!(self, "call {ty} @llvm.{intrinsic}.{ty}({ty} {mask}, i1 true)");
        self.resize("zext", &ty, &I32, count)
    }

    /// What [`in_lane`](Self::in_lane) needs: the base, or a buffer with every lane's value, or
    /// nothing where that is quickly computed.
    fn lay_out(&mut self, id: Id, position: usize) -> String {
        if self.shapes[id].stride().is_some() {
            return self.scalar(id);
        } else if self.is_nearly_linear(id) {
            return String::new();
        }
        let ty = &self.nodes[id].ty;
        let (buffer, lanes) = (self.buffer(&format!("operand {position}"), ty), self.vector(id));
        let [wide, stored] = [ty, &padded(ty)].map(|it| widened(it, self.width));
        put!(
            self,
            "store {stored} {}, ptr {buffer}, align 64",
            self.resize("zext", &wide, &stored, lanes)
        );
        buffer
    }

    fn in_lane(&mut self, id: Id, laid_out: &str, lane: &str) -> String {
        let node = &self.nodes[id];
        match (self.shapes[id].stride(), node.bits()) {
            (Some(0), _) => laid_out.into(),
            (Some(stride), Some(bits)) => {
                let lane = self.resize(
                    if bits < 32 { "trunc" } else { "zext" },
                    &I32,
                    &integer(bits),
                    lane.into(),
                );
                let step = value!(self, "mul i{bits} {lane}, {stride}");
                match node.ty {
                    Type::Pointer { .. } => {
                        value!(self, "getelementptr i8, ptr {laid_out}, i64 {step}")
                    }
                    _ => value!(self, "add i{bits} {laid_out}, {step}"),
                }
            }
            _ if self.is_nearly_linear(id) => {
                let mut args = Vec::new();
                for &arg in &node.args {
                    let base = self.lay_out(arg, 0);
                    args.push(self.in_lane(arg, &base, lane));
                }
                self.on_scalars(id, &args, false)
            }
            _ => {
                let stored = padded(&node.ty);
                let value = value!(
                    self,
                    "load {stored}, ptr {}, align 1",
                    self.place_of_lane(&node.ty, laid_out, lane)
                );
                self.resize("trunc", &stored, &node.ty, value)
            }
        }
    }

    /// Room for a value of each lane.
    pub(super) fn buffer(&mut self, purpose: &str, ty: &Type) -> String {
        self.prepare(purpose, format!("alloca {}, align 64", widened(&padded(ty), self.width)))
    }

    fn place_of_lane(&mut self, ty: &Type, buffer: &str, lane: &str) -> String {
        value!(self, "getelementptr [{} x i8], ptr {buffer}, i32 {lane}", padded(ty).stored_size())
    }

    fn resize(&mut self, opcode: &str, from: &Type, to: &Type, value: String) -> String {
        if from == to { value } else { value!(self, "{opcode} {from} {value} to {to}") }
    }
}

/// With elements of whole bytes, so that each has an address in a vector.
fn padded(ty: &Type) -> Type {
    let bits = ty.scalar().bits();
    let whole = bits.next_power_of_two().max(8);
    if whole == bits { ty.clone() } else { made_of(ty, integer(whole)) }
}
