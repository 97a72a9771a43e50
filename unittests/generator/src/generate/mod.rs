//! Makes a kernel from a seed.
//!
//! It avoids races by giving every array in shared or global memory a rule for who touches which
//! element: see [`objects::Indexing`]. It keeps barriers valid by knowing who reaches each statement: see
//! [`Context`]. Values matter because they are mixed into a word that the work-item stores last.

mod collective;
mod control;
mod declarations;
mod effects;
mod expressions;
mod helpers;
mod indices;
mod loops;
mod objects;
mod position;

use std::mem;

use fastrand::Rng;
use objects::{Object, Phase};
use position::Position;

use crate::scalar::{Op, Relation, Ty};
use crate::tree::*;

/// What a kernel may use.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub language: Language,
    pub recursion: bool,
    pub jumps_into_loops: bool,
}

/// Emits a statement or a few, or returns `None` if they are not possible here.
type Production = fn(&mut Generator) -> Option<()>;

const PRODUCTIONS: &[(u32, Production)] = &[
    (6, Generator::scalar_variable),
    (2, Generator::index_variable),
    (3, Generator::array_variable),
    (3, Generator::aggregate_variable),
    (3, Generator::pointer_variable),
    (2, Generator::class_variable),
    (8, Generator::update),
    (6, Generator::mix_any),
    (6, Generator::output),
    (2, Generator::shifted_output),
    (2, Generator::vector_operation),
    (3, Generator::atomic),
    (1, Generator::ticket),
    (8, Generator::branch),
    (2, Generator::switch),
    (2, Generator::labelled),
    (12, Generator::jump),
    (3, Generator::end_early),
    (5, Generator::counted_loop),
    (2, Generator::searching_loop),
    (3, Generator::stride_loop),
    (4, Generator::helper),
    (2, Generator::call_again),
    (2, Generator::destructor),
];

/// Those that make work-items meet.
const COLLECTIVES: &[(u32, Production)] = &[
    (14, Generator::barrier),
    (4, Generator::barrier_loop),
    (3, Generator::lead_alone),
    (2, Generator::tree_reduction),
    (7, Generator::lane_operation),
    (3, Generator::ballot_branch),
    (1, Generator::ballot_loop),
    (1, Generator::warp_branch),
    (1, Generator::warp_exchange),
];

const MAX_DEPTH: usize = 4;

struct Generator {
    rng: Rng,
    dialect: Dialect,
    /// Its body is the innermost block that is being written.
    kernel: Kernel,
    productions: Vec<(u32, Production)>,
    /// How many more productions may run.
    budget: u32,
    position: Position,
    context: Context,
    /// The buffers that are in use throughout the kernel. The first takes each work-item's result.
    buffers: Vec<Object>,
    buffers_taken: usize,
    /// The phase of each array through which work-items exchange values.
    phases: Vec<Phase>,
    labels: usize,
    /// The expression being made must have one value in the whole group.
    wants_uniform: bool,
    /// How many subscripts surround it.
    subscripts: u32,
}

/// What is known at a place in the kernel. It ends with its block.
#[derive(Clone, Default)]
struct Context {
    depth: usize,
    objects: Vec<Object>,
    /// Helpers that can be called from anywhere, and their styles.
    callable: Vec<(VariableId, Style)>,
    /// The variable that values are mixed into.
    digest: Option<Place>,
    /// All of the group's running work-items come here together.
    is_together: bool,
    /// The lanes that come here together.
    mask: Option<Expr>,
    /// Only `if`s have parted the lanes, so `__gpu_lane_mask` has one answer.
    is_plain: bool,
    /// This may run in any phase.
    is_detached: bool,
    is_in_helper: bool,
    is_in_destructor: bool,
    targets: Vec<Target>,
}

#[derive(Clone)]
struct Target {
    jump: Jump,
    /// Set if work-items must jump all together, and in these phases.
    phases: Option<Vec<Phase>>,
}

impl Context {
    /// For a branch that only some take.
    fn part(&mut self) {
        (self.is_together, self.mask) = (false, None);
    }

    /// For code that work-items may leave or repeat one by one.
    fn scatter(&mut self) {
        self.part();
        self.is_plain = false;
    }
}

pub fn generate(name: &str, seed: u64, dialect: Dialect) -> Kernel {
    let mut rng = Rng::with_seed(seed);
    let axes = *rng.choice(&[1, 1, 1, 2, 3]).unwrap();
    // A flat kernel knows only its place in the grid, and not its group.
    let is_flat = rng.u32(..3) == 0;
    let meets = rng.u32(..6) < if is_flat { 1 } else { 5 };
    // Each kernel leaves out some productions and favours others.
    let productions = PRODUCTIONS.iter().chain(if meets { COLLECTIVES } else { &[] });
    let productions = productions
        .map(|&(weight, production)| (weight * rng.choice([0, 1, 1, 1, 3]).unwrap(), production));
    let (name, language) = (name.to_owned(), dialect.language);
    let mut generator = Generator {
        productions: productions.collect(),
        budget: rng.choice([2, 3, 5, 5, 8, 8, 12, 16, 24]).unwrap(),
        rng,
        dialect,
        kernel: Kernel { name, language, axes, variables: Vec::new(), body: Vec::new() },
        position: Position::default(),
        context: Context {
            is_together: true,
            is_plain: true,
            mask: Some(Expr::Constant(Ty::U64, u64::MAX)),
            ..Context::default()
        },
        buffers: Vec::new(),
        buffers_taken: 0,
        phases: Vec::new(),
        labels: 0,
        wants_uniform: false,
        subscripts: 0,
    };
    generator.whole_kernel(is_flat, meets);
    generator.kernel
}

impl Generator {
    fn whole_kernel(&mut self, is_flat: bool, meets: bool) {
        self.parameters();
        self.find_position(is_flat);
        self.first_buffers();
        self.new_digest();
        if meets && !is_flat {
            if self.one_in(4) {
                self.lead_alone();
            }
            (0..self.rng.u32(1..=2)).for_each(|_| self.exchange_array());
        }
        let is_past = self.position.global.clone().is(Relation::Ge, self.parameter("n"));
        if self.one_in(if is_flat { 2 } else { 5 }) {
            let then = vec![Stmt::Jump(Jump::Return(None))];
            self.emit(Stmt::If { condition: is_past, then, otherwise: Vec::new() });
        }
        let first = self.context.objects.len();
        while self.budget > 0 {
            self.statement();
        }
        self.mix_objects(first);
        self.store_result();
    }

    fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        let total: u32 = self.productions.iter().map(|(weight, _)| weight).sum();
        for _ in 0..20 {
            let mut rest = self.rng.u32(..=total);
            let chosen = self
                .productions
                .iter()
                .find(|(weight, _)| rest.checked_sub(*weight).map(|less| rest = less).is_none());
            if chosen.map_or(Self::mix_any as Production, |chosen| chosen.1)(self).is_some() {
                return;
            }
        }
    }

    fn statements(&mut self) {
        for _ in 0..self.rng.u32(1..=self.budget.clamp(1, 4)) {
            self.statement();
        }
    }

    /// Makes a block. It ends in the phases that it began in.
    fn block(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        let (outer, context) = (mem::take(&mut self.kernel.body), self.context.clone());
        let phases = self.phases.clone();
        self.context.depth += 1;
        fill(self);
        if !matches!(self.kernel.body.last(), Some(Stmt::Jump(_))) {
            self.mix_objects(context.objects.len());
            self.restore(&phases);
        }
        (self.context, self.phases) = (context, phases);
        mem::replace(&mut self.kernel.body, outer)
    }

    /// For productions that open a block.
    fn may_nest(&self) -> Option<()> {
        (self.context.depth < MAX_DEPTH && self.budget > 0).then_some(())
    }

    fn emit(&mut self, statement: Stmt) {
        self.kernel.body.push(statement);
    }

    fn assign(&mut self, place: Place, op: Option<Op>, value: Expr) {
        self.emit(Stmt::Assign(Assignment { place, op, value }));
    }

    fn label(&mut self) -> usize {
        self.labels += 1;
        self.labels
    }

    fn is_cxx(&self) -> bool {
        self.dialect.language == Language::Cxx
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// Makes an expression that is uniform if `is_uniform` is set.
    fn uniform_if<T>(&mut self, is_uniform: bool, make: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.wants_uniform;
        self.wants_uniform |= is_uniform;
        let made = make(self);
        self.wants_uniform = before;
        made
    }
}
