//! Runs a region's blocks one after another, each for the lanes that have come to it.
//!
//! A block that no lane has come to is skipped, with all under it. So an operation on uniform
//! values runs only if some work-item would run it, and cannot fault where none would.

use super::code::{integer, put, value, widened};
use super::masks::ALL;
use super::values::Form;
use super::{Variable, Writer};
use crate::cpu::lockstep::Layout;
use crate::cpu::lockstep::graph::{Edge, Exit, Id, Kind, LaneOperation};
use crate::cpu::lockstep::shape::Shape;
use crate::ir::Type;

/// The most nodes in a block that is written twice.
const MOST_COPIED: usize = 500;

impl Writer<'_> {
    pub(super) fn blocks(&mut self, mask: String) {
        let region = self.region();
        self.masks.starts_full = mask == ALL;
        self.assign(Variable::Mask(self.number, 0), &integer(self.width), &mask);
        let mut is_passed_on = vec![false; self.nodes.len()];
        let mut children = vec![Vec::new(); region.blocks.len()];
        for (at, block) in region.blocks.iter().enumerate() {
            let from_others = block.uses(self.nodes).filter(|&id| self.plan.kernel.home[id] != at);
            from_others.for_each(|id| is_passed_on[id] = true);
            children[region.places[at].parent].extend((at > 0).then_some(at));
        }

        let mut open = Vec::new();
        for (at, own) in children.iter().enumerate() {
            self.open(at);
            own.iter().for_each(|&child| self.await_lanes(child));
            if self.gains_when_full() {
                let (mask, width) = (self.mask.clone(), self.width);
                let is_full = value!(self, "icmp eq i{width} {mask}, {ALL}");
                let write = |mask: String| {
                    let is_passed_on = &is_passed_on;
                    move |this: &mut Self| {
                        (this.is_partial, this.mask) = (mask != ALL, mask);
                        this.block(is_passed_on);
                        this.is_partial = false;
                    }
                };
                self.branch(&is_full, write(ALL.into()), write(mask));
            } else {
                self.block(&is_passed_on);
            }
            open.push(at);
            while let Some(last) = open.pop_if(|last| region.places[*last].end == at + 1) {
                self.close(last);
            }
        }
    }

    /// Whether the block is worth a copy for when all lanes are active. Before AVX-512, a mask takes
    /// a register for each that it covers. Even with it, Zen 5 streams memory far slower under one.
    fn gains_when_full(&self) -> bool {
        let nodes = &self.region().blocks[self.block].nodes;
        let is_masked = |&id: &Id| match self.nodes[id].kind {
            Kind::Load(_) | Kind::Store(_) => !self.shapes[self.nodes[id].args[0]].is_uniform(),
            Kind::Lanes(operation) => operation == LaneOperation::Shuffle,
            _ => false,
        };
        self.mask != ALL
            && self.width > 1
            && self.version.variant.layout != Layout::Warps
            && nodes.len() <= MOST_COPIED
            && nodes.iter().any(is_masked)
    }

    fn block(&mut self, is_passed_on: &[bool]) {
        let block = &self.region().blocks[self.block];
        self.take_parameters();
        block.nodes.iter().for_each(|&id| self.node(id));
        for &id in block.parameters.iter().chain(&block.nodes) {
            if is_passed_on[id] && !self.held.contains_key(&id) {
                self.keep(Variable::Value(id), self.shapes[id], id);
            }
        }
        self.exit(&block.exit);
        self.known.clear();
    }

    fn open(&mut self, at: usize) {
        let (number, lanes, mask_type) = (self.number, self.masks.blocks[at], integer(self.width));
        self.block = at;
        let mut arriving = None;
        if !lanes.is_certain {
            let mask = self.read(Variable::Arriving(number, at), &mask_type);
            self.require_any(&mask, &format!("end{number}.{at}"));
            arriving = Some(mask);
        }
        if lanes.keeper == at && at > 0 {
            let mask = lanes.comes_from.map(|from| self.mask_of(from)).or(arriving);
            self.assign(Variable::Mask(number, at), &mask_type, &mask.expect("lanes come somehow"));
        }
        if self.region().is_head(at) {
            self.code.enter(&format!("head{number}.{at}"));
            self.assign(Variable::Again(number, at), &mask_type, "0");
        }
        self.mask = self.mask_of(lanes.keeper);
    }

    fn close(&mut self, at: usize) {
        let (number, mask_type) = (self.number, integer(self.width));
        let end = format!("end{number}.{at}");
        if self.region().is_head(at) {
            let again = self.read(Variable::Again(number, at), &mask_type);
            self.require_any(&again, &end);
            if self.masks.blocks[at].thins_out {
                self.assign(Variable::Mask(number, at), &mask_type, &again);
            }
            match self.turns().iter().find(|turns| turns.head == at) {
                Some(&turns) => self.end_round(turns),
                None => self.code.jump(&format!("head{number}.{at}")),
            }
            self.code.start(&end);
        } else if !self.masks.blocks[at].is_certain {
            self.code.enter(&end);
        }
    }

    fn mask_of(&mut self, keeper: usize) -> String {
        match keeper == 0 && self.masks.starts_full {
            true => ALL.into(),
            false => self.read(Variable::Mask(self.number, keeper), &integer(self.width)),
        }
    }

    fn require_any(&mut self, mask: &str, otherwise: &str) {
        let is_any = value!(self, "icmp ne i{} {mask}, 0", self.width);
        self.code.require(&is_any, otherwise);
    }

    /// Notes that no lane has come to a block yet.
    fn await_lanes(&mut self, at: usize) {
        if !self.masks.blocks[at].is_certain {
            self.assign(Variable::Arriving(self.number, at), &integer(self.width), "0");
        }
        // What an earlier round or chunk left there need not be kept.
        for &id in &self.region().blocks[at].parameters {
            let nothing = match self.stored_form(self.shapes[id], id) {
                Form::Scalar => continue,
                Form::Vector => "poison",
                Form::Bits => "0",
            };
            self.assign(Variable::Incoming(id), &self.stored_type(Shape::Varying, id), nothing);
        }
    }

    fn take_parameters(&mut self) {
        let region = self.region();
        for (position, &id) in region.blocks[self.block].parameters.iter().enumerate() {
            let variable = match self.block {
                0 if self.held.contains_key(&id) => continue,
                0 => Variable::Slot(region.inputs[position]),
                _ => Variable::Incoming(id),
            };
            let value = self.read(variable, &self.stored_type(self.shapes[id], id));
            self.define(self.stored_form(self.shapes[id], id), id, value);
        }
    }

    /// How a variable of some shape holds values like `id`.
    pub(super) fn stored_form(&self, shape: Shape, id: Id) -> Form {
        match shape {
            Shape::Varying if self.nodes[id].ty == Type::BOOL => Form::Bits,
            Shape::Varying => Form::Vector,
            _ => Form::Scalar,
        }
    }

    fn stored_type(&self, shape: Shape, id: Id) -> Type {
        match self.stored_form(shape, id) {
            Form::Scalar => self.nodes[id].ty.clone(),
            Form::Vector => widened(&self.nodes[id].ty, self.width),
            Form::Bits => integer(self.width),
        }
    }

    fn for_storing(&mut self, shape: Shape, id: Id) -> String {
        match self.stored_form(shape, id) {
            Form::Scalar => self.scalar(id),
            Form::Vector => self.vector(id),
            Form::Bits => self.bits(id),
        }
    }

    fn keep(&mut self, variable: Variable, shape: Shape, id: Id) {
        let value = self.for_storing(shape, id);
        self.assign(variable, &self.stored_type(shape, id), &value);
    }

    fn exit(&mut self, exit: &Exit) {
        let (mask, mask_type) = (self.mask.clone(), integer(self.width));
        match exit {
            Exit::End => {}
            Exit::Barrier(_) => unreachable!("a region ends at its barriers"),
            Exit::Jump(edge) => self.edge(edge, 0, &mask),
            Exit::Stop(next, stores) => {
                for &(slot, id) in stores {
                    self.keep(Variable::Slot(slot), self.version.lanes.slots[slot], id);
                }
                if self.plan.group.ends_early {
                    self.assign(Variable::Alive, &mask_type, &mask);
                }
                put!(self, "store i32 {next}, ptr {}", self.next_region());
            }
            &Exit::Branch(condition, ref edges) if self.shapes[condition].is_uniform() => {
                let condition = self.scalar(condition);
                let take = |side: usize| {
                    let mask = &mask;
                    move |this: &mut Self| this.edge(&edges[side], side, mask)
                };
                self.branch(&condition, take(0), take(1));
            }
            &Exit::Branch(condition, ref edges) => {
                let bits = self.bits(condition);
                let taken = value!(self, "and {mask_type} {mask}, {bits}");
                let others = value!(self, "xor {mask_type} {mask}, {taken}");
                for (side, mask) in [taken, others].iter().enumerate() {
                    let straggles =
                        self.version.lanes.control[self.number][self.block].straggles[side];
                    if straggles && !edges[side].args.is_empty() {
                        // Most rounds of a loop need not pay for leaving it.
                        let is_any = value!(self, "icmp ne {mask_type} {mask}, 0");
                        self.branch(&is_any, |this| this.edge(&edges[side], side, mask), |_| {});
                    } else {
                        self.edge(&edges[side], side, mask);
                    }
                }
            }
        }
    }

    /// Sends the lanes of a mask, which may be none, along an edge.
    fn edge(&mut self, Edge { target, args }: &Edge, side: usize, mask: &str) {
        let (number, mask_type, is_back) =
            (self.number, integer(self.width), *target <= self.block);
        let control = &self.version.lanes.control[number];
        let is_shared =
            control[*target].meets[usize::from(is_back)] || control[self.block].straggles[side];
        for (&parameter, &arg) in self.region().blocks[*target].parameters.iter().zip(args) {
            let (variable, shape) = (Variable::Incoming(parameter), self.shapes[parameter]);
            let is_undefined = self.shapes[arg] == Shape::Undefined;
            if shape != Shape::Varying {
                if !is_undefined {
                    self.keep(variable, shape, arg);
                }
                continue;
            }
            let (ty, wide) = (&self.nodes[arg].ty, self.stored_type(shape, arg));
            let mut value =
                if is_undefined { "zeroinitializer".into() } else { self.for_storing(shape, arg) };
            if is_shared {
                let others = self.read(variable, &wide);
                value = match self.stored_form(shape, arg) {
                    Form::Bits => self.blend_bits(mask, &value, &others),
                    _ => self.blend(ty, mask, &value, &others),
                };
            }
            self.assign(variable, &wide, &value);
        }

        if self.busy_edges.contains(&(self.block, side)) {
            let is_any = value!(self, "icmp ne {mask_type} {mask}, 0");
            let is_busy =
                value!(self, "or i1 {is_any}, {}", self.read(Variable::Busy, &Type::BOOL));
            self.assign(Variable::Busy, &Type::BOOL, &is_busy);
        }
        let lanes = self.masks.blocks[*target];
        let (variable, needs_lanes) = match is_back {
            true => (Variable::Again(number, *target), lanes.thins_out),
            false if lanes.is_certain => return,
            false => (Variable::Arriving(number, *target), lanes.comes_from.is_none()),
        };
        // LLVM follows a constant to where it is tested.
        let lanes = match needs_lanes || control[self.block].diverges {
            true => value!(self, "or {mask_type} {}, {mask}", self.read(variable, &mask_type)),
            false => ALL.into(),
        };
        self.assign(variable, &mask_type, &lanes);
    }

    /// Writes an `if` with its `else`, and returns what each gave with the label that it ended in.
    pub(super) fn branch<T>(
        &mut self,
        condition: &str,
        if_true: impl FnOnce(&mut Self) -> T,
        if_false: impl FnOnce(&mut Self) -> T,
    ) -> [(T, String); 2] {
        let [otherwise, after] = ["else", "after"].map(|prefix| self.code.name(prefix));
        let before = self.known.mark();
        self.code.require(condition, &otherwise);
        let first = (if_true(self), self.code.block.clone());
        self.known.forget_since(before);
        self.code.jump(&after);
        self.code.start(&otherwise);
        let second = (if_false(self), self.code.block.clone());
        self.known.forget_since(before);
        self.code.enter(&after);
        [first, second]
    }

    /// Takes the usual way if the condition holds, and gives that way's value, of type `ty`.
    pub(super) fn usually(
        &mut self,
        condition: &str,
        ty: &Type,
        usual: impl FnOnce(&mut Self) -> String,
        rare: impl FnOnce(&mut Self) -> String,
    ) -> String {
        if condition == "true" {
            return usual(self);
        }
        let condition = value!(self, "call i1 @llvm.expect.i1(i1 {condition}, i1 true)");
        let [(a, from_a), (b, from_b)] = self.branch(&condition, usual, rare);
        match ty {
            Type::Void => String::new(),
            _ => value!(self, "phi {ty} [{a}, %{from_a}], [{b}, %{from_b}]"),
        }
    }
}
