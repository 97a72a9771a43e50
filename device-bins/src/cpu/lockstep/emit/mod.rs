//! Writes a kernel in lockstep as LLVM IR: a function for each version.
//!
//! Such a function runs one group, or a piece of a long row. It holds a loop over the chunks for
//! each region. A value that goes from one block to another does so in a variable, which LLVM
//! turns back into registers. Those that must last while other chunks run are in the chunk's frame.

mod calls;
mod chunks;
mod code;
mod control;
mod lanes;
mod lines;
mod masks;
mod math;
mod memory;
mod values;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

pub use calls::is_elementwise;
pub use math::is_math;

use super::estimate::Turns;
use super::graph::{Id, Node};
use super::regions::Region;
use super::shape::Shape;
use super::{Lockstep, Version};
use crate::ir::Type;
use code::Code;

/// The most bytes of stack that the frames of a group or row may take.
const MOST_FRAME_BYTES: u64 = 6 << 20;

/// What the code may use.
pub struct Machine<'a> {
    /// Of x86-64.
    pub level: u8,
    /// The names in the C library's `libmvec`.
    pub vector_math: &'a HashSet<String>,
}

/// The function that the device calls.
pub struct Entry<'a> {
    /// Made of characters that need no quotes.
    pub name: &'a str,
    pub argument_bytes: u64,
    pub argument_align: u64,
    /// The metadata that describes the kernel's function to a debugger.
    pub subprogram: Option<&'a str>,
}

struct Writer<'a> {
    plan: &'a Lockstep,
    version: &'a Version,
    machine: &'a Machine<'a>,
    nodes: &'a [Node],
    shapes: &'a [Shape],
    width: u32,
    has_locations: bool,
    takes_turns: bool,
    code: Code,
    declarations: &'a mut BTreeSet<String>,
    /// Results and buffers of the prologue, by what they are for.
    prepared: HashMap<String, String>,
    variables: HashMap<Variable, Home>,
    frame_bytes: u64,
    chunk: chunks::Chunk,

    /// The number of the region and of the block that are being written.
    number: usize,
    block: usize,
    masks: masks::Masks,
    /// An integer with a bit for each active lane. At least one is.
    mask: String,
    /// Some lane is known to be inactive.
    is_partial: bool,
    /// See [`busy_edges`](super::idling::busy_edges).
    busy_edges: Vec<(usize, usize)>,
    known: values::Known,
    /// The region's inputs that are the same for all chunks.
    held: HashMap<Id, String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Variable {
    Slot(usize),
    /// The lanes that have not ended.
    Alive,
    /// The loop in which the chunk goes on at its next turn.
    Resume,
    /// Whether the chunk has found anything to do in this region.
    Busy,
    /// The rounds that it has run in this turn.
    Rounds,
    Value(Id),
    /// What the edges give a parameter.
    Incoming(Id),
    /// For a region and a block: the lanes that are in it, that are on their way to it, and that
    /// go round its loop again.
    Mask(usize, usize),
    Arriving(usize, usize),
    Again(usize, usize),
}

#[derive(Clone)]
enum Home {
    Stack(String),
    Frame { offset: u64 },
}

impl Lockstep {
    /// Gives the text, and the functions to run if a group's size in x is a multiple of the width and
    /// if it is not. Adds what the text calls, apart from the dialect, to `declarations`.
    pub fn write(
        &self,
        entry: &Entry,
        machine: &Machine,
        declarations: &mut BTreeSet<String>,
    ) -> (String, [String; 2]) {
        let (mut text, name) = (String::new(), entry.name);
        for (number, version) in self.versions.iter().enumerate() {
            let subprogram = entry.subprogram.filter(|_| number == 0);
            let entry = Entry { name: &format!("{name}.{number}"), subprogram, ..*entry };
            let mut write = |takes_turns| {
                Writer::new(self, version, machine, declarations, takes_turns).function(&entry)
            };
            text += &write(true)
                .or_else(|| write(false))
                .expect("the plan has checked the frames' size");
        }
        (text, [0, self.versions.len() - 1].map(|number| format!("@{name}.{number}")))
    }
}

impl<'a> Writer<'a> {
    fn new(
        plan: &'a Lockstep,
        version: &'a Version,
        machine: &'a Machine<'a>,
        declarations: &'a mut BTreeSet<String>,
        takes_turns: bool,
    ) -> Self {
        Self {
            plan,
            version,
            machine,
            nodes: &plan.kernel.nodes,
            shapes: &version.lanes.shapes,
            width: version.variant.width,
            has_locations: false,
            takes_turns: takes_turns && plan.turns.iter().any(|turns| !turns.is_empty()),
            code: Code::default(),
            declarations,
            prepared: HashMap::new(),
            variables: HashMap::new(),
            frame_bytes: 0,
            chunk: chunks::Chunk::default(),
            number: 0,
            block: 0,
            masks: masks::Masks::default(),
            mask: String::new(),
            is_partial: false,
            busy_edges: Vec::new(),
            known: values::Known::default(),
            held: HashMap::new(),
        }
    }

    /// `None` if taking turns needs too large frames.
    fn function(mut self, entry: &Entry) -> Option<String> {
        let Entry { name, argument_bytes, argument_align, subprogram } = *entry;
        let mut locations = self.nodes.iter().filter_map(|node| node.location.clone());
        self.code.location = subprogram.and_then(|_| locations.next());
        self.has_locations = self.code.location.is_some();
        self.code.start("start");
        self.regions(name);

        // An odd number of cache lines spreads the frames over the cache's sets.
        let (frame, chunks) = (self.frame_bytes.next_multiple_of(64) | 64, self.most_chunks());
        let locals = self.plan.kernel.locals.iter().map(|local| local.size * u64::from(self.width));
        if self.takes_turns && (frame + locals.sum::<u64>()) * chunks > MOST_FRAME_BYTES {
            return None;
        }
        let debug = subprogram.filter(|_| self.has_locations).map(|it| format!(" !dbg {it}"));
        let (Code { prologue, body, .. }, debug) = (self.code, debug.unwrap_or_default());
        // LLVM's generic model takes gathers for slower than scalar loads behind branches.
        let gathers = if self.machine.level == 3 { r#" "tune-cpu"="skylake""# } else { "" };
        let attributes = format!(r#""no-trapping-math"="true"{gathers}"#);
        Some(format!(
            "%{name}.frame = type {{ [{frame} x i8] }}
define internal void @{name}(ptr noalias readonly align {argument_align} dereferenceable({}) %arguments, \
ptr noalias readonly dereferenceable(64) %span) nounwind uwtable {attributes}{debug} {{
  %frames = alloca [{chunks} x %{name}.frame], align 64
{prologue}  br label %start
{body}}}
",
            argument_bytes.max(1)
        ))
    }

    fn region(&self) -> &'a Region {
        &self.plan.kernel.regions[self.number]
    }

    /// The loops of this region whose rounds the chunks take in turns.
    fn turns(&self) -> &'a [Turns] {
        if self.takes_turns { &self.plan.turns[self.number] } else { &[] }
    }

    fn locate(&mut self, location: &Option<Rc<str>>) {
        if self.has_locations && location.is_some() {
            self.code.location.clone_from(location);
        }
    }

    /// The result of an instruction that the prologue runs once, however often it is asked for.
    fn prepare(&mut self, purpose: &str, instruction: String) -> String {
        let entry = self.prepared.entry(format!("{purpose} {instruction}"));
        entry.or_insert_with(|| self.code.early(instruction)).clone()
    }

    /// Whether other chunks may run between a variable's store and its load.
    fn is_in_frame(&self, variable: Variable) -> bool {
        let (region, home) = (self.region(), &self.plan.kernel.home);
        let owner = match variable {
            Variable::Slot(slot) => return !self.is_common(slot),
            Variable::Alive | Variable::Resume => return true,
            Variable::Busy | Variable::Rounds => return false,
            Variable::Value(id) => home[id],
            Variable::Incoming(id) => region.places[home[id]].parent,
            Variable::Mask(_, block) if region.is_head(block) => region.places[block].parent,
            Variable::Arriving(_, block) => region.places[block].parent,
            Variable::Mask(_, block) | Variable::Again(_, block) => block,
        };
        self.turns().iter().any(|it| it.head != owner && region.span(owner).contains(&it.head))
    }

    /// Whether a slot holds the same for the whole group.
    fn is_common(&self, slot: usize) -> bool {
        self.plan.group.slots[slot].is_uniform() && self.version.lanes.slots[slot].is_uniform()
    }

    /// Its address and alignment, as a load or store spells them.
    fn address(&mut self, variable: Variable, ty: &Type) -> String {
        let align = ty.align().min(64);
        if !self.variables.contains_key(&variable) {
            let home = if self.is_in_frame(variable) {
                let offset = self.frame_bytes.next_multiple_of(align);
                self.frame_bytes = offset + ty.size();
                Home::Frame { offset }
            } else {
                Home::Stack(self.code.early(format_args!("alloca {ty}, align {align}")))
            };
            self.variables.insert(variable, home);
        }
        let address = match self.variables[&variable].clone() {
            Home::Stack(address) => address,
            Home::Frame { offset } => {
                code::value!(self, "getelementptr i8, ptr {}, i64 {offset}", self.chunk.frame)
            }
        };
        format!("ptr {address}, align {align}")
    }

    fn read(&mut self, variable: Variable, ty: &Type) -> String {
        code::value!(self, "load {ty}, {}", self.address(variable, ty))
    }

    fn assign(&mut self, variable: Variable, ty: &Type, value: &str) {
        code::put!(self, "store {ty} {value}, {}", self.address(variable, ty));
    }
}
