//! The interpreter that says what a launch must write.
//!
//! Groups run one after another. Within a group, each statement runs for all the work-items that
//! reach it. That is one of many valid orders, and all give the same result if there is no race.

mod lanes;
mod memory;
mod races;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashMap;

use lanes::Lane;
pub use memory::Contents;
use memory::Storage;
use races::Access;

use crate::launch::{BUFFERS, Launch};
use crate::scalar::{Invalid, Op, Ty};
use crate::tree::*;

/// How many expressions a launch may evaluate.
const FUEL: u64 = 5_000_000;

/// Each buffer's contents on a device whose warps have `lanes` lanes.
pub fn interpret(kernel: &Kernel, launch: &Launch, lanes: u32) -> Result<Vec<Contents>, Invalid> {
    let items = launch.group_size.iter().product::<u32>() as usize;
    let storage = |id| Storage::new(&kernel.variables[id], items, launch.seed ^ id as u64);
    let (mut buffers, mut fuel) = ((0..BUFFERS).map(storage).collect::<Vec<_>>(), FUEL);
    for number in 0..launch.groups.iter().product() {
        buffers.extend((BUFFERS..kernel.variables.len()).map(storage));
        let mut group = Group {
            launch,
            number,
            lanes: lanes as usize,
            storage: buffers,
            fuel,
            barriers: 0,
            syncs: vec![0; items.div_ceil(lanes as usize)],
            has_ended: vec![false; items],
            results: vec![0; items],
            targets: Vec::new(),
            destructors: Vec::new(),
            functions: HashMap::new(),
        };
        for (id, value) in (BUFFERS..).zip(launch.values()) {
            for item in 0..items {
                group.bytes((id, 0), value.len(), Access::Write, item)?.copy_from_slice(&value);
            }
        }
        group.up_to(Landing::Return, &kernel.body, (0..items).collect())?;
        (buffers, fuel) = (group.storage, group.fuel);
        buffers.truncate(BUFFERS);
    }
    Ok(buffers.into_iter().map(Storage::into_contents).collect())
}

/// Work-items by their linear index in the group, in order.
type Items = Vec<usize>;

struct Group<'a> {
    launch: &'a Launch,
    number: u32,
    lanes: usize,
    storage: Vec<Storage<'a>>,
    fuel: u64,
    barriers: u32,
    /// For each warp.
    syncs: Vec<u32>,
    has_ended: Vec<bool>,
    /// What each work-item has last returned.
    results: Vec<u64>,
    /// Where jumps may lead, the innermost last.
    targets: Vec<Target>,
    destructors: Vec<&'a Block>,
    functions: HashMap<VariableId, &'a Function>,
}

struct Target {
    landing: Landing,
    /// How many objects outlive a jump to it.
    destructors: usize,
    arrived: Items,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Landing {
    Break,
    Continue,
    Label(usize),
    Return,
}

fn joined(mut a: Items, b: Items) -> Items {
    a.extend(b);
    a.sort_unstable();
    a
}

impl<'a> Group<'a> {
    /// Like all that run statements, this returns the work-items that come out at the end.
    fn block(&mut self, block: &'a Block, mut items: Items) -> Result<Items, Invalid> {
        let outer = self.destructors.len();
        for statement in block {
            if !items.is_empty() {
                items = self.statement(statement, items)?;
            }
        }
        self.destroy(outer, &items)?;
        self.destructors.truncate(outer);
        Ok(items)
    }

    fn destroy(&mut self, outer: usize, items: &Items) -> Result<(), Invalid> {
        for index in (outer..self.destructors.len()).rev() {
            self.block(self.destructors[index], items.clone())?;
        }
        Ok(())
    }

    fn with_target(
        &mut self,
        landing: Landing,
        run: impl FnOnce(&mut Self) -> Result<Items, Invalid>,
    ) -> Result<Items, Invalid> {
        self.targets.push(Target { landing, destructors: self.destructors.len(), arrived: vec![] });
        let items = run(self)?;
        Ok(joined(items, self.targets.pop().unwrap().arrived))
    }

    fn up_to(&mut self, landing: Landing, body: &'a Block, items: Items) -> Result<Items, Invalid> {
        self.with_target(landing, |group| group.block(body, items))
    }

    fn split(&mut self, condition: &Expr, items: Items) -> Result<[Items; 2], Invalid> {
        let mut sides = [Vec::new(), Vec::new()];
        for item in items {
            sides[usize::from(self.evaluate(condition, item)? == 0)].push(item);
        }
        Ok(sides)
    }

    fn statement(&mut self, statement: &'a Stmt, items: Items) -> Result<Items, Invalid> {
        match statement {
            Stmt::If { condition, then, otherwise } => {
                let [passed, failed] = self.split(condition, items)?;
                return Ok(joined(self.block(then, passed)?, self.block(otherwise, failed)?));
            }
            Stmt::Switch { value, cases } => return self.switch(value, cases, items),
            Stmt::Loop(repeated) => {
                return self.with_target(Landing::Break, |group| group.repeat(repeated, items));
            }
            Stmt::Labelled { label, body } => {
                return self.up_to(Landing::Label(*label), body, items);
            }
            Stmt::Jump(jump) => return self.jump(jump, items).map(|()| Vec::new()),
            Stmt::Call { result, function, argument } => {
                return self.call(*result, self.functions[function], argument, items);
            }
            Stmt::Defer { body, .. } => self.destructors.push(body),
            Stmt::Define(function) => _ = self.functions.insert(function.variables.start, function),
            Stmt::Barrier if items.len() != self.running(0..self.has_ended.len()).count() => {
                return Err("not all reach a barrier");
            }
            Stmt::Barrier => self.barriers += 1,
            Stmt::SyncLanes { mask } => {
                for warp in self.warps(&items) {
                    let number = warp[0] / self.lanes;
                    self.check_mask(mask, warp)?;
                    self.check_mask(&Expr::Constant(Ty::U64, u64::MAX), warp)?;
                    self.syncs[number] += 1;
                }
            }
            Stmt::Lanes { result, op, mask, value } => {
                for warp in self.warps(&items) {
                    self.lane_operation(*result, op, mask, value, warp)?;
                }
            }
            _ => items.iter().try_for_each(|&item| self.alone(statement, item))?,
        }
        Ok(items)
    }

    /// Runs a statement that involves no other work-item.
    fn alone(&mut self, statement: &Stmt, item: usize) -> Result<(), Invalid> {
        match statement {
            Stmt::Declare { variable, values, .. } => {
                for (offset, expr) in values {
                    let value = self.evaluate(expr, item)?;
                    self.store((*variable, *offset), expr.ty(), value, item)?;
                }
            }
            Stmt::Assign(assignment) => self.assign(assignment, item)?,
            Stmt::Copy { to, from } => {
                let size = to.element.size();
                let (to, from) = (self.locate(to, item)?, self.locate(from, item)?);
                let bytes = self.bytes(from, size, Access::Read, item)?.to_vec();
                self.bytes(to, size, Access::Write, item)?.copy_from_slice(&bytes);
            }
            Stmt::Elementwise { to, op, from } => {
                let scalars = to.element.scalars();
                let (to, from) = (self.locate(to, item)?, self.locate(from, item)?);
                for (offset, ty) in scalars {
                    let [to, from] = [to, from].map(|(variable, at)| (variable, at + offset));
                    let value =
                        op.apply(ty, self.load(to, ty, item)?, self.load(from, ty, item)?)?;
                    self.store(to, ty, value, item)?;
                }
            }
            Stmt::Atomic { op, place, value, .. } => {
                let value = self.evaluate(value, item)?;
                self.atomic(place, (Access::Atomic(*op), *op), value, item)?;
            }
            Stmt::Ticket { counter, sum } => {
                let ticket = self.atomic(counter, (Access::Ticket, Op::Add), 1, item)?;
                self.atomic(sum, (Access::Atomic(Op::Add), Op::Add), ticket, item)?;
            }
            _ => unreachable!(),
        }
        Ok(())
    }

    fn switch(&mut self, value: &Expr, cases: &'a [Case], items: Items) -> Result<Items, Invalid> {
        let find = |label| cases.iter().position(|case| case.label == label);
        let (mut entering, mut done) = (vec![Vec::new(); cases.len()], Vec::new());
        for item in items {
            let case = find(Some(self.evaluate(value, item)? as u32)).or(find(None));
            case.map_or(&mut done, |case| &mut entering[case]).push(item);
        }
        let mut falling = Vec::new();
        for (case, entering) in cases.iter().zip(entering) {
            falling = self.block(&case.body, joined(falling, entering))?;
            if !case.falls_through {
                done.append(&mut falling);
            }
        }
        Ok(joined(done, falling))
    }

    fn repeat(&mut self, repeated: &'a Loop, items: Items) -> Result<Items, Invalid> {
        let [mut untested, mut testing] = match &repeated.entry {
            Entry::Test => [Vec::new(), items],
            Entry::Body => [items, Vec::new()],
            Entry::Middle { condition, .. } => self.split(condition, items)?,
        };
        let mut done = Vec::new();
        while !testing.is_empty() || !untested.is_empty() {
            let [mut passed, failed] = self.split(&repeated.condition, testing)?;
            done.extend(failed);
            testing = self.with_target(Landing::Continue, |group| {
                if let Entry::Middle { skipped, .. } = &repeated.entry {
                    passed = group.block(skipped, passed)?;
                }
                group.block(&repeated.body, joined(passed, std::mem::take(&mut untested)))
            })?;
            for step in &repeated.steps {
                testing.iter().try_for_each(|&item| self.assign(step, item))?;
            }
        }
        Ok(done)
    }

    fn jump(&mut self, jump: &Jump, items: Items) -> Result<(), Invalid> {
        let landing = match jump {
            Jump::Break => Some(Landing::Break),
            Jump::Continue => Some(Landing::Continue),
            Jump::Goto(label) => Some(Landing::Label(*label)),
            Jump::Return(_) => Some(Landing::Return),
            Jump::Exit => None,
        };
        let mut results = Vec::new();
        if let Jump::Return(Some(value)) = jump {
            for &item in &items {
                results.push(self.evaluate(value, item)?);
            }
        }
        let target = self.targets.iter().rposition(|target| Some(target.landing) == landing);
        if let Some(target) = target {
            self.destroy(self.targets[target].destructors, &items)?;
        }
        // Only now, since a destructor may call a function too.
        items.iter().zip(results).for_each(|(&item, result)| self.results[item] = result);
        match target {
            // The first is the kernel's end.
            None | Some(0) => items.iter().for_each(|&item| self.has_ended[item] = true),
            Some(target) => self.targets[target].arrived.extend(items),
        }
        Ok(())
    }

    fn call(
        &mut self,
        result: VariableId,
        function: &'a Function,
        argument: &Expr,
        items: Items,
    ) -> Result<Items, Invalid> {
        let variables = function.variables.clone();
        let is_recursive = function.style == Style::Recursive;
        let callers = is_recursive.then(|| self.storage[variables.clone()].to_vec());
        if self.targets.len() > 200 {
            return Err("it recurses too deeply");
        }
        for &item in &items {
            let value = self.evaluate(argument, item)?;
            self.store((variables.start, 0), Ty::U32, value, item)?;
        }
        let items = self.with_target(Landing::Return, |group| {
            let at_end = group.block(&function.body, items)?;
            at_end.is_empty().then_some(at_end).ok_or("a function returns no value")
        })?;
        if let Some(callers) = callers {
            self.storage[variables].clone_from_slice(&callers);
        }
        for &item in &items {
            self.store((result, 0), Ty::U32, self.results[item], item)?;
        }
        Ok(items)
    }

    fn running(&self, items: std::ops::Range<usize>) -> impl Iterator<Item = usize> {
        items.filter(|&item| self.has_ended.get(item) == Some(&false))
    }

    fn warps<'i>(&self, items: &'i Items) -> Vec<&'i [usize]> {
        items.chunk_by(|a, b| a / self.lanes == b / self.lanes).collect()
    }

    /// Each lane that is here must name just those that are, among those that still run.
    fn check_mask(&mut self, mask: &Expr, warp: &[usize]) -> Result<(), Invalid> {
        let first = warp[0] - warp[0] % self.lanes;
        for &item in warp {
            let mask = self.evaluate(mask, item)?;
            let named = self.running(first..first + self.lanes);
            if !named.filter(|item| mask >> (item - first) & 1 != 0).eq(warp.iter().copied()) {
                return Err("a mask does not name the lanes that reach its operation");
            }
        }
        Ok(())
    }

    fn lane_operation(
        &mut self,
        result: VariableId,
        op: &LaneOp,
        mask: &Expr,
        value: &Expr,
        warp: &[usize],
    ) -> Result<(), Invalid> {
        if !matches!(op, LaneOp::Active) {
            self.check_mask(mask, warp)?;
        }
        let mut all = Vec::new();
        for &item in warp {
            let shuffle = match op {
                LaneOp::Shuffle { operand, width, .. } => {
                    [self.evaluate(operand, item)? as u32, self.evaluate(width, item)? as u32]
                }
                _ => [0; 2],
            };
            let id = (item % self.lanes) as u32;
            all.push(Lane { id, value: self.evaluate(value, item)?, shuffle });
        }
        for (&item, own) in warp.iter().zip(&all) {
            let outcome = lanes::result(op, value.ty(), &all, own)?;
            self.store((result, 0), op.result(value.ty()), outcome, item)?;
        }
        Ok(())
    }
}
