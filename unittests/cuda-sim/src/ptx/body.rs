//! A function's body: its scopes, declarations, labels and operands.

use super::lexer::{Parsed, Tokens, error_at};
use super::parser::{Declaration, Parser, Symbol, Uses, code_address, declaration};
use super::program::{Function, Instruction, Op, Operand, Slot, Space, Special};
use super::types::{Compute, Mode, Type};
use crate::hardware;
use std::collections::HashMap;

const MAX_REGISTERS: usize = 1 << 22;

/// An operand as written.
pub enum Syntax<'a> {
    Name {
        name: &'a str,
        offset: u64,
        is_inverted: bool,
    },
    Number {
        token: &'a str,
        is_negative: bool,
    },
    /// `[base+offset]`
    Address(Box<Syntax<'a>>),
    /// `{a, b}`, `(a, b)` or `a|b`
    List(Vec<Syntax<'a>>),
}

impl Syntax<'_> {
    pub fn elements(&self) -> &[Self] {
        if let Self::List(elements) = self { elements } else { std::slice::from_ref(self) }
    }
}

#[derive(Default)]
struct Scope<'a> {
    symbols: HashMap<&'a str, Symbol>,
    /// The first register and the count of each `%r<N>`.
    register_runs: HashMap<&'a str, (usize, usize)>,
    labels: HashMap<&'a str, usize>,
    /// Each branch whose label may still come: its name, number and line.
    open_branches: Vec<(&'a str, usize, usize)>,
    frame_start: usize,
}

pub struct Body<'p, 'a> {
    pub parser: &'p mut Parser<'a>,
    pub function: Function,
    pub uses: Uses,
    pub is_kernel: bool,
    pub branch_tables: HashMap<&'a str, Vec<&'a str>>,
    /// The predicate of the instruction being decoded, and the value that lets it run.
    pub guard: (Operand, bool),
    scopes: Vec<Scope<'a>>,
    frame_end: usize,
    temporaries: std::ops::Range<u32>,
}

impl<'p, 'a> Body<'p, 'a> {
    /// Parses from after the opening brace through the closing one.
    pub fn parse(
        parser: &'p mut Parser<'a>,
        is_kernel: bool,
        result: Option<&Declaration<'a>>,
        parameters: &[Declaration<'a>],
    ) -> Parsed<(Function, Uses)> {
        let registers = Operand::TEMPORARIES.end as usize;
        let mut body = Self {
            parser,
            function: Function {
                constants: vec![0, 1],
                registers,
                frame_alignment: 16,
                ..Function::default()
            },
            uses: Uses::default(),
            is_kernel,
            branch_tables: HashMap::new(),
            guard: (Operand::ONE, true),
            scopes: vec![Scope::default()],
            frame_end: 0,
            temporaries: Operand::TEMPORARIES,
        };
        body.function.signature.result =
            result.map(|result| body.place(result)).unwrap_or_default();
        // ptxas aligns a kernel's parameters within a constant bank, where they start here on sm_90.
        let start = if is_kernel { 0x210 } else { 0 };
        body.frame_end += start;
        for parameter in parameters {
            let mut slot = body.place(parameter);
            slot.offset -= start;
            body.function.signature.parameters.push(slot);
            if is_kernel {
                body.scope().symbols.insert(parameter.name, Symbol::KernelParameter(slot));
            }
        }
        if is_kernel {
            (body.frame_end, body.function.frame_size) = (0, 0);
        }
        while !body.scopes.is_empty() {
            body.statement()?;
        }
        body.guard = (Operand::ONE, true);
        body.emit(Op::Return, Mode::of(Type::U64), Operand::SINK, &[]);
        Ok((body.function, body.uses))
    }

    fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("parsing stops with the outermost scope")
    }

    fn place(&mut self, variable: &Declaration<'a>) -> Slot {
        let slot = Slot {
            offset: self.frame_end.next_multiple_of(variable.alignment),
            size: variable.size,
        };
        self.frame_end = slot.offset + slot.size;
        self.function.frame_size = self.function.frame_size.max(self.frame_end);
        self.function.frame_alignment = self.function.frame_alignment.max(variable.alignment);
        self.scope().symbols.insert(variable.name, Symbol::Frame(slot));
        slot
    }

    fn statement(&mut self) -> Parsed<()> {
        (self.guard, self.temporaries) = ((Operand::ONE, true), Operand::TEMPORARIES);
        let tokens = &mut self.parser.tokens;
        match tokens.take() {
            "{" => self.scopes.push(Scope { frame_start: self.frame_end, ..Scope::default() }),
            "}" => self.close_scope()?,
            ";" => {}
            ".loc" | ".file" => tokens.skip_line(),
            ".pragma" | ".callprototype" | ".calltargets" => tokens.skip_through(";")?,
            ".reg" => self.registers()?,
            ".local" | ".param" => {
                let variable = declaration(tokens)?;
                tokens.expect(";")?;
                self.place(&variable);
            }
            space @ (".shared" | ".global" | ".const") => {
                let (name, symbol) = self.parser.variable(space, false)?;
                self.scope().symbols.insert(name, symbol);
            }
            "@" => {
                let (runs_if, predicate, opcode) =
                    (!tokens.eat("!"), tokens.name()?, tokens.name()?);
                self.guard = (self.register(predicate)?, runs_if);
                self.instruction(opcode)?;
            }
            label if tokens.eat(":") => {
                if tokens.eat(".branchtargets") {
                    self.branch_tables.insert(label, tokens.list(";", Tokens::name)?);
                }
                let position = self.function.code.len();
                self.scope().labels.insert(label, position);
            }
            opcode if opcode.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                self.instruction(opcode)?
            }
            token => return Err(tokens.unexpected(token)),
        }
        Ok(())
    }

    fn close_scope(&mut self) -> Parsed<()> {
        let scope = self.scopes.pop().expect("parsing stops with the outermost scope");
        self.frame_end = scope.frame_start;
        for branch @ (name, label, line) in scope.open_branches {
            match (scope.labels.get(name), self.scopes.last_mut()) {
                (Some(&position), _) => self.function.labels[label] = position,
                (None, Some(outer)) => outer.open_branches.push(branch),
                (None, None) => {
                    return Err(error_at(line, format_args!("Unknown symbol '{name}'")));
                }
            }
        }
        Ok(())
    }

    fn registers(&mut self) -> Parsed<()> {
        let tokens = &mut self.parser.tokens;
        let ty = tokens.take();
        ty.strip_prefix('.').and_then(Type::parse).ok_or_else(|| tokens.unexpected(ty))?;
        let names = tokens.list(";", |tokens| {
            let name = tokens.name()?;
            let count = tokens.eat("<").then(|| tokens.count()).transpose()?;
            count.map_or(Ok(()), |_| tokens.expect(">")).map(|()| (name, count))
        })?;
        for (name, count) in names {
            let first = self.function.registers;
            self.function.registers += count.unwrap_or(1);
            if self.function.registers > MAX_REGISTERS {
                return Err(self
                    .parser
                    .tokens
                    .error(format_args!("More than {MAX_REGISTERS} registers")));
            }
            match count {
                Some(count) => drop(self.scope().register_runs.insert(name, (first, count))),
                None => drop(self.scope().symbols.insert(name, Symbol::Register(first as u32))),
            }
        }
        Ok(())
    }

    fn instruction(&mut self, opcode: &'a str) -> Parsed<()> {
        let operands = self.operands(";", Self::operand)?;
        self.decode(opcode, &operands)
    }

    fn operands(
        &mut self,
        close: &str,
        item: fn(&mut Self) -> Parsed<Syntax<'a>>,
    ) -> Parsed<Vec<Syntax<'a>>> {
        let mut operands = Vec::new();
        while !self.parser.tokens.eat(close) {
            if !operands.is_empty() {
                self.parser.tokens.expect(",")?;
            }
            operands.push(item(self)?);
        }
        Ok(operands)
    }

    fn operand(&mut self) -> Parsed<Syntax<'a>> {
        for (open, close) in [("{", "}"), ("(", ")")] {
            if self.parser.tokens.eat(open) {
                return self.operands(close, Self::scalar).map(Syntax::List);
            }
        }
        if self.parser.tokens.eat("[") {
            let base = self.scalar()?;
            return self.parser.tokens.expect("]").map(|()| Syntax::Address(Box::new(base)));
        }
        let first = self.scalar()?;
        Ok(if self.parser.tokens.eat("|") {
            Syntax::List(vec![first, self.scalar()?])
        } else {
            first
        })
    }

    fn scalar(&mut self) -> Parsed<Syntax<'a>> {
        let tokens = &mut self.parser.tokens;
        let is_negative = tokens.eat("-");
        if is_negative || tokens.peek().starts_with(|c: char| c.is_ascii_digit()) {
            return Ok(Syntax::Number { token: tokens.take(), is_negative });
        }
        let (is_inverted, name) = (tokens.eat("!"), tokens.name()?);
        Ok(Syntax::Name { name, offset: self.parser.offset()?, is_inverted })
    }

    pub fn lookup(&self, name: &str) -> Parsed<Symbol> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let in_scope = |scope: &Scope| {
            scope.symbols.get(name).copied().or_else(|| {
                let (first, count) = *scope.register_runs.get(stem)?;
                let index =
                    name[stem.len()..].parse::<usize>().ok().filter(|&index| index < count)?;
                Some(Symbol::Register((first + index) as u32))
            })
        };
        self.scopes.iter().rev().find_map(in_scope).map_or_else(|| self.parser.lookup(name), Ok)
    }

    fn register(&self, name: &str) -> Parsed<Operand> {
        match self.lookup(name)? {
            Symbol::Register(index) => Ok(Operand(index)),
            _ => Err(self.parser.tokens.error(format_args!("'{name}' is not a register"))),
        }
    }

    pub fn mismatch<T>(&self) -> Parsed<T> {
        Err(self.parser.tokens.error("Arguments mismatch for instruction"))
    }

    pub fn branch(&mut self, name: &'a str) {
        let (label, line) = (self.function.labels.len(), self.parser.tokens.line());
        self.function.labels.push(0);
        self.scope().open_branches.push((name, label, line));
        self.emit(Op::Branch(label as u32), Mode::of(Type::U64), Operand::SINK, &[]);
    }

    pub fn emit(
        &mut self,
        op: Op,
        mode: Mode,
        result: Operand,
        given: &[Operand],
    ) -> &mut Instruction {
        let mut sources = [Operand::ZERO; 4];
        sources[..given.len()].copy_from_slice(given);
        let ((guard, runs_if), results) = (self.guard, [result, Operand::SINK]);
        self.function.code.push_mut(Instruction { op, mode, guard, runs_if, results, sources })
    }

    pub fn temporary(&mut self) -> Parsed<Operand> {
        self.temporaries.next().map_or_else(|| self.mismatch(), |index| Ok(Operand(index)))
    }

    /// Computes into a new temporary.
    pub fn step(&mut self, compute: Compute, mode: Mode, sources: &[Operand]) -> Parsed<Operand> {
        let result = self.temporary()?;
        self.emit(Op::Compute(compute), mode, result, sources);
        Ok(result)
    }

    pub fn copy(&mut self, result: Operand, source: Operand) {
        self.emit(Op::Compute(|_, a, _, _| a), Mode::of(Type::U64), result, &[source]);
    }

    pub fn constant(&mut self, value: u64) -> Operand {
        self.function.constants.push(value);
        Operand(Operand::CONSTANT | (self.function.constants.len() - 1) as u32)
    }

    fn read(&mut self, special: Special) -> Parsed<Operand> {
        let result = self.temporary()?;
        self.emit(Op::Read(special), Mode::of(Type::U64), result, &[]);
        Ok(result)
    }

    fn special_register(&mut self, name: &str) -> Option<Parsed<Operand>> {
        let (stem, axis) = name.split_once('.').unwrap_or((name, "x"));
        let axis = ["x", "y", "z"].iter().position(|&known| known == axis)? as u8;
        let (special, derive): (Special, Option<Compute>) = match stem {
            "%tid" => (Special::ThreadId(axis), None),
            "%ntid" => (Special::GroupSize(axis), None),
            "%ctaid" | "%clusterid" => (Special::GroupId(axis), None),
            "%nctaid" | "%nclusterid" => (Special::GridSize(axis), None),
            "%laneid" => (Special::Lane, None),
            "%warpid" => (Special::Warp, None),
            "%dynamic_smem_size" => (Special::DynamicSharedSize, None),
            "%globaltimer" | "%globaltimer_lo" | "%clock" | "%clock64" => {
                (Special::Nanoseconds, None)
            }
            "%globaltimer_hi" | "%clock_hi" => {
                (Special::Nanoseconds, Some(|_, time, _, _| time >> 32))
            }
            "%smid" => {
                (Special::GroupId(0), Some(|_, id, _, _| id % u64::from(hardware::MULTIPROCESSORS)))
            }
            "%lanemask_eq" => (Special::Lane, Some(|_, lane, _, _| 1 << lane)),
            "%lanemask_lt" => (Special::Lane, Some(|_, lane, _, _| (1 << lane) - 1)),
            "%lanemask_le" => (Special::Lane, Some(|_, lane, _, _| (2 << lane) - 1)),
            "%lanemask_ge" => (Special::Lane, Some(|_, lane, _, _| u64::MAX << lane)),
            "%lanemask_gt" => (Special::Lane, Some(|_, lane, _, _| u64::MAX << lane << 1)),
            "WARP_SZ" => return Some(Ok(self.constant(hardware::WARP_SIZE as u64))),
            "%nsmid" => return Some(Ok(self.constant(hardware::MULTIPROCESSORS.into()))),
            _ => return None,
        };
        let value = self.read(special);
        Some(value.and_then(|value| {
            derive.map_or(Ok(value), |f| self.step(f, Mode::of(Type::U64), &[value]))
        }))
    }

    /// A name's value as a base and an offset, and its state space if it is a variable.
    fn locate(&mut self, name: &str, offset: u64) -> Parsed<(Operand, u64, Option<Space>)> {
        if let Some(value) = self.special_register(name) {
            return Ok((value?, offset, None));
        }
        let (base, start, space) = match self.lookup(name)? {
            Symbol::Register(index) => (Operand(index), 0, None),
            Symbol::Global(address) => (Operand::ZERO, address, Some(Space::Global)),
            Symbol::Frame(slot) => (Operand::FRAME, slot.offset as u64, Some(Space::Local)),
            Symbol::KernelParameter(slot) => {
                (Operand::ZERO, slot.offset as u64, Some(Space::KernelParameters))
            }
            Symbol::Shared(index) => {
                self.uses.shared.insert(index);
                (self.read(Special::SharedVariable(index as u32))?, 0, Some(Space::Shared))
            }
            Symbol::Function(index) => {
                self.parser.address_taken.insert(index);
                (Operand::ZERO, code_address(index), None)
            }
        };
        Ok((base, start.wrapping_add(offset), space))
    }

    pub fn source(&mut self, syntax: &Syntax, ty: Type) -> Parsed<Operand> {
        match *syntax {
            Syntax::Number { token, is_negative } => {
                let value = ty
                    .literal(token, is_negative)
                    .ok_or_else(|| self.parser.tokens.unexpected(token))?;
                Ok(self.constant(value))
            }
            Syntax::Name { name, is_inverted: true, .. } => {
                self.step(|_, a, _, _| a ^ 1, Mode::of(ty), &[self.register(name)?])
            }
            Syntax::Name { name, offset, .. } => match self.locate(name, offset)? {
                (base, 0, _) => Ok(base),
                (Operand::ZERO, offset, _) => Ok(self.constant(offset)),
                (base, offset, _) => {
                    let offset = self.constant(offset);
                    self.step(|_, a, b, _| a.wrapping_add(b), Mode::of(Type::U64), &[base, offset])
                }
            },
            Syntax::List(ref elements) if elements.len() == 1 => self.source(&elements[0], ty),
            _ => self.mismatch(),
        }
    }

    pub fn sources(&mut self, operands: &[Syntax], ty: Type, count: usize) -> Parsed<Vec<Operand>> {
        if operands.len() != count {
            return self.mismatch();
        }
        operands.iter().map(|operand| self.source(operand, ty)).collect()
    }

    pub fn destination(&self, syntax: &Syntax) -> Parsed<Operand> {
        match *syntax {
            Syntax::Name { name: "_", .. } => Ok(Operand::SINK),
            Syntax::Name { name, offset: 0, is_inverted: false } => self.register(name),
            _ => self.mismatch(),
        }
    }

    /// The registers of `d` or `d|p`.
    pub fn destinations(&self, syntax: &Syntax) -> Parsed<[Operand; 2]> {
        match syntax.elements() {
            [only] => Ok([self.destination(only)?, Operand::SINK]),
            [first, second] => Ok([self.destination(first)?, self.destination(second)?]),
            _ => self.mismatch(),
        }
    }

    /// A memory operand's base, offset and space. A variable's own space wins over the
    /// instruction's.
    pub fn address(&mut self, syntax: &Syntax, space: Space) -> Parsed<(Operand, u64, Space)> {
        let Syntax::Address(inner) = syntax else { return self.mismatch() };
        match **inner {
            Syntax::Name { name, offset, .. } => self
                .locate(name, offset)
                .map(|(base, offset, own)| (base, offset, own.unwrap_or(space))),
            _ => Ok((self.source(inner, Type::U64)?, 0, space)),
        }
    }
}
