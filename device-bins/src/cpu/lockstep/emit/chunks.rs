//! The loop over chunks that runs a region, and what the work-items of a chunk know of themselves.

use super::code::{constants, integer, put, value};
use super::masks::{ALL, Masks};
use super::{Variable, Writer};
use crate::cpu::lockstep::estimate::Turns;
use crate::cpu::lockstep::graph::{I32, Node, Query};
use crate::cpu::lockstep::{Layout, idling};
use crate::ir::{Scalar, Type};

/// `__OFFLOAD_MAX_ITEMS` and `__OFFLOAD_MAX_ROW` in the headers.
const MOST_IN_GROUP: u64 = offload_cpu_image::MAX_GROUP_SIZE as u64;
const MOST_IN_ROW: u64 = 4096;

/// Where `struct __offload_span` has its members.
const GROUPS: usize = 0;
const GROUP_SIZE: usize = 12;
const GROUP: usize = 24;
const ROW: usize = 36;
const START: usize = 48;
const END: usize = 56;

/// What `Variable::Resume` holds for a chunk that has finished the region. Otherwise it is a loop's head.
const FINISHED: i32 = -1;

/// Names of values that change from one chunk to the next.
#[derive(Default)]
pub struct Chunk {
    /// An `i64`.
    pub index: String,
    pub frame: String,
    /// The first lane's place in its group.
    pub item: [String; 3],
    /// In a long row: the first lane's index, as an `i64`.
    pub global: String,
}

impl Writer<'_> {
    pub(super) fn most_chunks(&self) -> u64 {
        let is_row = self.version.variant.layout == Layout::LongRows;
        (if is_row { MOST_IN_ROW } else { MOST_IN_GROUP }) / u64::from(self.width)
    }

    pub(super) fn regions(&mut self, name: &str) {
        let count = self.chunk_count();
        self.code.jump("region0");
        for number in 0..self.plan.kernel.regions.len() {
            self.number = number;
            self.masks = Masks::new(self.region(), number, &self.version.lanes);
            self.code.start(&format!("region{number}"));
            self.run_region(name, &count);
        }
        self.code.start("done");
        put!(self, "ret void");
    }

    /// The variable in which chunks leave the number of the region that is to follow.
    pub(super) fn next_region(&mut self) -> String {
        self.prepare("next region", "alloca i32".into())
    }

    /// The variable that tells whether any chunk wants another turn.
    fn wants_turn(&mut self) -> String {
        self.prepare("wants a turn", "alloca i1".into())
    }

    fn run_region(&mut self, name: &str, count: &str) {
        let (region, number) = (self.region(), self.number);
        self.held.clear();
        for (&id, &slot) in region.blocks[0].parameters.iter().zip(&region.inputs) {
            if self.is_common(slot) {
                let value = self.read(Variable::Slot(slot), &self.nodes[id].ty);
                self.held.insert(id, value);
            }
        }
        let may_skip = self.version.variant.layout == Layout::WholeRows && self.turns().is_empty();
        let busy = idling::busy_edges(&self.plan.kernel, number, &self.plan.group, |it| {
            self.is_common(it)
        });
        self.busy_edges = busy.filter(|_| may_skip).unwrap_or_default();
        let (next, wants_turn) = (self.next_region(), self.wants_turn());
        put!(self, "store i32 0, ptr {next}");
        let (before, is_first) = (self.code.block.clone(), self.code.name("%first"));
        self.code.enter(&format!("sweep{number}"));
        put!(self, "{is_first} = phi i1 [true, %{before}], [false, %swept{number}]");
        put!(self, "store i1 false, ptr {wants_turn}");
        self.for_each_chunk(name, count, |this| this.run_chunk(&is_first));

        let goes_on = value!(self, "load i1, ptr {wants_turn}");
        put!(self, "br i1 {goes_on}, label %sweep{number}, label %leave{number}");
        self.code.start(&format!("leave{number}"));
        let next = value!(self, "load i32, ptr {next}");
        let cases: String =
            region.followers().map(|it| format!(" i32 {it}, label %region{it}")).collect();
        put!(self, "switch i32 {next}, label %done [{cases} ]");
    }

    /// Only whole rows need a loop of their own. The other layouts count all chunks as one row.
    fn for_each_chunk(&mut self, name: &str, count: &str, body: impl FnOnce(&mut Self)) {
        let (number, width) = (self.number, self.width);
        let [row, x, y, z] = ["row", "x", "y", "z"].map(|it| format!("%{it}{number}"));
        let [size_x, size_y] = [0, 1].map(|axis| self.query(Query::GroupSize, axis));
        let length = match self.version.variant.layout {
            Layout::WholeRows => {
                value!(self, "zext i32 {} to i64", value!(self, "udiv i32 {size_x}, {width}"))
            }
            _ => count.into(),
        };
        self.code.enter(&format!("rows{number}"));
        for (ty, counter) in [("i64", &row), ("i32", &y), ("i32", &z)] {
            put!(
                self,
                "{counter} = phi {ty} [0, %sweep{number}], [{counter}.next, %row_end{number}]"
            );
        }
        self.code.enter(&format!("chunk{number}"));
        put!(self, "{x} = phi i64 [0, %rows{number}], [{x}.next, %next{number}]");
        let first = value!(self, "mul nuw nsw i64 {x}, {width}");
        let index = value!(self, "add nuw nsw i64 {row}, {x}");
        self.chunk = Chunk {
            frame: value!(self, "getelementptr %{name}.frame, ptr %frames, i64 {index}"),
            item: [value!(self, "trunc nuw nsw i64 {first} to i32"), y.clone(), z.clone()],
            global: value!(self, "add nuw nsw i64 {}, {first}", self.row_origin()),
            index,
        };
        self.assign(Variable::Busy, &Type::BOOL, "true");
        body(self);

        self.code.enter(&format!("next{number}"));
        put!(self, "{x}.next = add nuw nsw i64 {x}, 1");
        let has_more = value!(self, "icmp ne i64 {x}.next, {length}");
        let goes_on = value!(self, "and i1 {has_more}, {}", self.read(Variable::Busy, &Type::BOOL));
        put!(self, "br i1 {goes_on}, label %chunk{number}, label %row_end{number}");
        self.code.start(&format!("row_end{number}"));
        let below = value!(self, "add i32 {y}, 1");
        let ends_plane = value!(self, "icmp eq i32 {below}, {size_y}");
        put!(self, "{y}.next = select i1 {ends_plane}, i32 0, i32 {below}");
        put!(self, "{z}.next = add i32 {z}, {}", value!(self, "zext i1 {ends_plane} to i32"));
        put!(self, "{row}.next = add nuw nsw i64 {row}, {length}");
        let has_more = value!(self, "icmp ne i64 {row}.next, {count}");
        put!(self, "br i1 {has_more}, label %rows{number}, label %swept{number}");
        self.code.start(&format!("swept{number}"));
    }

    fn run_chunk(&mut self, is_first: &str) {
        let (number, mask_type) = (self.number, integer(self.width));
        if !self.turns().is_empty() {
            let resume = self.read(Variable::Resume, &I32);
            let resume = value!(self, "select i1 {is_first}, i32 0, i32 {resume}");
            self.assign(Variable::Rounds, &I32, "0");
            let cases = self
                .turns()
                .iter()
                .map(|Turns { head, .. }| format!(" i32 {head}, label %head{number}.{head}"));
            let cases: String = cases.collect();
            put!(
                self,
                "switch i32 {resume}, label %next{number} [ i32 0, label %fresh{number}{cases} ]"
            );
            self.code.start(&format!("fresh{number}"));
        }
        let ends_early = self.plan.group.ends_early;
        let mask = if ends_early && number > 0 {
            let alive = self.read(Variable::Alive, &mask_type);
            let is_any = value!(self, "icmp ne {mask_type} {alive}, 0");
            self.code.require(&is_any, &format!("finish{number}"));
            alive
        } else {
            self.existing_lanes()
        };
        if ends_early {
            self.assign(Variable::Alive, &mask_type, "0");
        }
        if !self.busy_edges.is_empty() {
            self.assign(Variable::Busy, &Type::BOOL, "false");
        }
        self.blocks(mask);
        self.code.enter(&format!("finish{number}"));
        if !self.turns().is_empty() {
            self.assign(Variable::Resume, &I32, &FINISHED.to_string());
        }
    }

    /// Goes round a loop again, but lets the other chunks run first if this one's turn is over.
    pub(super) fn end_round(&mut self, Turns { head, rounds }: Turns) {
        let done = value!(self, "add i32 {}, 1", self.read(Variable::Rounds, &I32));
        self.assign(Variable::Rounds, &I32, &done);
        let is_over = value!(self, "icmp uge i32 {done}, {rounds}");
        self.code.require(&is_over, &format!("head{}.{head}", self.number));
        self.assign(Variable::Resume, &I32, &head.to_string());
        put!(self, "store i1 true, ptr {}", self.wants_turn());
        self.code.jump(&format!("next{}", self.number));
    }

    fn member(&mut self, ty: &str, offset: usize) -> String {
        let address = self.prepare("", format!("getelementptr i8, ptr %span, i64 {offset}"));
        self.prepare("", format!("load {ty}, ptr {address}"))
    }

    /// The index of a long row's first chunk. Each chunk's is a multiple of the width.
    fn row_origin(&mut self) -> String {
        let start = self.member("i64", START);
        self.prepare("", format!("and i64 {start}, -{}", self.width))
    }

    /// The work-items from the first chunk's first lane to the end.
    fn item_count(&mut self) -> String {
        if self.version.variant.layout == Layout::LongRows {
            return value!(self, "sub i64 {}, {}", self.member("i64", END), self.row_origin());
        }
        let [x, y, z] = [0, 1, 2].map(|axis| self.query(Query::GroupSize, axis));
        let size = value!(self, "mul i32 {}, {z}", value!(self, "mul i32 {x}, {y}"));
        value!(self, "zext i32 {size} to i64")
    }

    fn chunk_count(&mut self) -> String {
        let rounded = value!(self, "add i64 {}, {}", self.item_count(), self.width - 1);
        value!(self, "udiv i64 {rounded}, {}", self.width)
    }

    fn existing_lanes(&mut self) -> String {
        let (layout, width) = (self.version.variant.layout, self.width);
        if layout == Layout::WholeRows || width == 1 {
            return ALL.into();
        }
        let (start, end, first) = match layout {
            Layout::LongRows => {
                (self.member("i64", START), self.member("i64", END), self.chunk.global.clone())
            }
            _ => (
                "0".into(),
                self.item_count(),
                value!(self, "mul i64 {}, {width}", self.chunk.index),
            ),
        };
        let length = value!(self, "sub i64 {end}, {start}");
        let whole = value!(self, "call i64 @llvm.usub.sat.i64(i64 {length}, i64 {})", width - 1);
        let is_inside =
            value!(self, "icmp ult i64 {}, {whole}", value!(self, "sub i64 {first}, {start}"));
        let at_an_end = |this: &mut Self| {
            let rest = value!(this, "sub i64 {end}, {first}");
            let before = value!(this, "call i64 @llvm.usub.sat.i64(i64 {start}, i64 {first})");
            let lanes = value!(
                this,
                "and i64 {}, {}",
                this.lowest_lanes(&rest),
                value!(this, "shl i64 -1, {before}")
            );
            value!(this, "trunc i64 {lanes} to i{width}")
        };
        self.usually(&is_inside, &integer(width), |_| ALL.into(), at_an_end)
    }

    /// An `i64` with the bits of the first `count` lanes, or of all.
    pub(super) fn lowest_lanes(&mut self, count: &str) -> String {
        let count = value!(self, "call i64 @llvm.umin.i64(i64 {count}, i64 {})", self.width);
        value!(self, "xor i64 {}, -1", value!(self, "shl i64 -1, {count}"))
    }

    /// What the first lane is told.
    pub(super) fn query(&mut self, query: Query, axis: usize) -> String {
        match query {
            Query::Groups => self.member("i32", GROUPS + 4 * axis),
            Query::GroupSize => self.member("i32", GROUP_SIZE + 4 * axis),
            Query::GroupId => self.member("i32", GROUP + 4 * axis),
            Query::ItemId if self.version.variant.layout == Layout::LongRows && axis > 0 => {
                self.member("i32", ROW + 4 * (axis - 1))
            }
            Query::ItemId => self.chunk.item[axis].clone(),
        }
    }

    /// The first lane's number in its group.
    pub(super) fn item_number(&mut self) -> String {
        let index = value!(self, "trunc i64 {} to i32", self.chunk.index);
        value!(self, "mul i32 {index}, {}", self.width)
    }

    pub(super) fn global_id(&mut self, node: &Node) -> String {
        match node.bits() {
            Some(64) => self.chunk.global.clone(),
            _ => value!(self, "trunc i64 {} to i32", self.chunk.global),
        }
    }

    /// A coordinate of each lane, where a chunk may hold several rows.
    pub(super) fn item_ids(&mut self, axis: usize) -> String {
        let width = self.width;
        let (integers, floats) = (format!("<{width} x i32>"), format!("<{width} x float>"));
        let first = self.item_number();
        let mut rest =
            value!(self, "add {}, {}", constants("i32", 0..width), self.splat(&I32, &first));
        for inner in 0..=axis.min(1) {
            // The numbers are below 2^11, so a float is exact enough.
            let size = self.query(Query::GroupSize, inner);
            let inverse =
                value!(self, "fdiv float 1.0, {}", value!(self, "sitofp i32 {size} to float"));
            let inverse = self.splat(&Type::Scalar(Scalar::Float(32)), &inverse);
            let middle = value!(self, "sitofp {integers} {rest} to {floats}");
            let middle = value!(self, "fadd {floats} {middle}, splat (float 0.5)");
            let quotient = value!(self, "fmul {floats} {middle}, {inverse}");
            let quotient = value!(self, "fptosi {floats} {quotient} to {integers}");
            if inner == axis {
                let whole = value!(self, "mul {integers} {quotient}, {}", self.splat(&I32, &size));
                return value!(self, "sub {integers} {rest}, {whole}");
            }
            rest = quotient;
        }
        rest
    }
}
