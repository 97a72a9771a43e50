//! Reads instructions and constant expressions.

use super::lexer::Token;
use super::parser::Cursor;
use super::{Access, Instruction, Op, Operand, Result, Type, Value};

#[rustfmt::skip]
pub const CASTS: &[&str] = &[
    "trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp", "bitcast",
    "ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast",
];
#[rustfmt::skip]
pub const ARITHMETIC: &[&str] = &[
    "add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor",
    "fneg", "fadd", "fsub", "fmul", "fdiv", "frem",
];

/// An instruction's operation, type and operands.
type Parts = (Op, Type, Vec<Operand>);

impl Cursor<'_, '_> {
    /// Operands with commas between them.
    fn operands(&mut self) -> Result<Vec<Operand>> {
        let mut operands = vec![self.operand()?];
        while self.accept(",") {
            if !self.is_at_type() {
                self.position -= 1;
                break;
            }
            operands.push(self.operand()?);
        }
        Ok(operands)
    }

    /// One or two operands of which only the first names their type.
    fn like_operands(&mut self, count: usize) -> Result<Vec<Operand>> {
        let mut operands = vec![self.operand()?];
        if count == 2 {
            self.expect(",")?;
            operands.push(self.value(operands[0].ty.clone())?);
        }
        Ok(operands)
    }

    pub fn statement(&mut self) -> Result<Instruction> {
        let mut result = None;
        if let Some(Token::Local(_)) = self.peek() {
            result = Some(self.local()?);
            self.expect("=")?;
        }
        let _ = self.accept("tail") || self.accept("notail") || self.accept("musttail");
        let opcode = self.word()?;
        Ok(Instruction { result, text: self.line.into(), ..self.instruction(opcode, false)? })
    }

    /// A constant expression has its operands in parentheses, each with its type.
    pub fn instruction(&mut self, opcode: &str, is_constant: bool) -> Result<Instruction> {
        let mut operation = "";
        if is_constant {
            while let Some(Token::Word(flag)) = self.peek().cloned() {
                self.position += 1;
                if flag == "inrange" {
                    self.skip_group();
                }
            }
            self.expect("(")?;
        } else if !matches!(opcode, "br" | "call") {
            operation = self.flags();
        }
        let (op, ty, operands) = match opcode {
            "br" | "switch" | "ret" | "unreachable" | "phi" | "call" => self.control(opcode)?,
            "alloca" | "load" | "store" | "atomicrmw" | "cmpxchg" | "fence" | "getelementptr" => {
                self.memory(opcode, operation)?
            }
            _ => self.computation(opcode, operation, is_constant)?,
        };
        if is_constant {
            self.expect(")")?;
        }
        Ok(Instruction { result: None, ty, op, operands, text: String::new() })
    }

    fn computation(&mut self, opcode: &str, operation: &str, is_constant: bool) -> Result<Parts> {
        let operands = match opcode {
            "icmp" | "fcmp" => self.like_operands(2)?,
            _ if ARITHMETIC.contains(&opcode) && !is_constant => {
                self.like_operands(if opcode == "fneg" { 1 } else { 2 })?
            }
            _ => self.operands()?,
        };
        let first = operands[0].ty.clone();
        let vector_like = |shape: &Type, element: Type| match shape {
            Type::Vector(count, _) => Type::Vector(*count, element.into()),
            _ => element,
        };
        let part = |ty: &Type, index| ty.part(index).map(|(_, part)| part.clone());
        let described = match (opcode, &operands[..]) {
            ("icmp" | "fcmp", _) => {
                Some((Op::Compare(operation.into()), vector_like(&first, Type::BOOL)))
            }
            ("select", [_, chosen, _]) => Some((Op::Select, chosen.ty.clone())),
            ("freeze", _) => Some((Op::Freeze, first)),
            ("extractvalue", _) => {
                let path = self.path();
                let ty = path.iter().try_fold(first, |ty, &index| part(&ty, index));
                ty.map(|ty| (Op::ExtractValue(path), ty))
            }
            ("insertvalue", [_, _]) => Some((Op::InsertValue(self.path()), first)),
            ("extractelement", [_, _]) => part(&first, 0).map(|ty| (Op::ExtractElement, ty)),
            ("insertelement", [_, _, _]) => Some((Op::InsertElement, first)),
            ("shufflevector", [_, _, mask]) => {
                part(&first, 0).map(|element| (Op::Shuffle, vector_like(&mask.ty, element)))
            }
            _ if ARITHMETIC.contains(&opcode) => Some((Op::Arithmetic(opcode.into()), first)),
            _ if CASTS.contains(&opcode) && self.accept("to") => {
                Some((Op::Cast(opcode.into()), self.ty()?))
            }
            _ => None,
        };
        described.map(|(op, ty)| (op, ty, operands)).ok_or_else(|| self.confused())
    }

    fn path(&mut self) -> Vec<u64> {
        std::iter::from_fn(|| self.accept(",").then(|| self.number().ok())?).collect()
    }

    fn memory(&mut self, opcode: &str, operation: &str) -> Result<Parts> {
        let access = Access {
            align: self.alignment().unwrap_or(1),
            is_volatile: self.has("volatile"),
            is_atomic: self.has("atomic"),
            is_ordered: ["acquire", "release", "acq_rel", "seq_cst"].iter().any(|w| self.has(w)),
        };
        let mut named_type = Type::Void;
        if matches!(opcode, "alloca" | "load" | "getelementptr") {
            named_type = self.ty()?;
            self.accept(",");
        }
        let mut operands = if self.is_at_type() { self.operands()? } else { Vec::new() };
        let (op, ty) = match (opcode, &operands[..]) {
            ("fence", _) => (Op::Fence, Type::Void),
            ("alloca", count) => {
                let count = count.first().map_or(Some(1), Operand::integer);
                let count = count.ok_or("has a variable-length array")?;
                let size = named_type.size().saturating_mul(count as u64);
                (Op::Alloca { size, align: access.align }, Type::Pointer { is_shared: false })
            }
            ("load", [_]) => (Op::Load(access), named_type),
            ("store", [_, _]) => {
                operands.reverse();
                (Op::Store(access), Type::Void)
            }
            ("atomicrmw", [_, value]) => (Op::Atomic(operation.into(), access), value.ty.clone()),
            ("cmpxchg", [_, value, _]) => {
                let ty = Type::structure(vec![value.ty.clone(), Type::BOOL], false);
                (Op::Atomic(opcode.into(), access), ty)
            }
            ("getelementptr", [base, ..])
                if !operands.iter().any(|operand| matches!(operand.ty, Type::Vector(..))) =>
            {
                (Op::ElementPointer(named_type), base.ty.clone())
            }
            _ => return Err(self.confused()),
        };
        Ok((op, ty, operands))
    }

    fn control(&mut self, opcode: &str) -> Result<Parts> {
        let label = |this: &mut Self| {
            this.accept(",");
            this.expect("label").and_then(|()| this.local())
        };
        Ok(match opcode {
            "br" if !self.is_at_type() => (Op::Branch(vec![label(self)?]), Type::Void, Vec::new()),
            "br" => {
                let operands = vec![self.operand()?, Operand::new(Type::BOOL, Value::Bits(1))];
                (Op::Branch(vec![label(self)?, label(self)?]), Type::Void, operands)
            }
            "switch" => {
                let (selector, default) = (self.operand()?, label(self)?);
                self.expect("[")?;
                let cases = self.list("]", |this| Ok((this.operand()?, label(this)?)))?;
                let (values, targets): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
                let operands = [vec![selector], values].concat();
                (Op::Branch([targets, vec![default]].concat()), Type::Void, operands)
            }
            "phi" => {
                let (ty, mut labels, mut operands) = (self.ty()?, Vec::new(), Vec::new());
                while self.accept("[") {
                    operands.push(self.value(ty.clone())?);
                    self.expect(",")?;
                    labels.push(self.local()?);
                    self.expect("]")?;
                    self.accept(",");
                }
                (Op::Phi(labels), ty, operands)
            }
            "call" => self.call()?,
            "ret" => (Op::Return, Type::Void, Vec::new()),
            _ => (Op::Unreachable, Type::Void, Vec::new()),
        })
    }

    fn call(&mut self) -> Result<Parts> {
        self.flags();
        let ty = self.ty()?;
        self.skip_group();
        let name = match self.next() {
            Some(Token::Global(name)) => name,
            Some(Token::Word("asm")) => return Err("has inline assembly".into()),
            _ => return Err("calls through a function pointer".into()),
        };
        self.expect("(")?;
        let operands =
            if self.has("metadata") { Vec::new() } else { self.list(")", Self::operand)? };
        Ok((Op::Call(name), ty, operands))
    }
}
