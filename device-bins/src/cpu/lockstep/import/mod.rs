//! Makes a graph of a function. An error completes "the kernel ...".

use std::collections::HashMap;

use super::graph::{Block, Edge, Exit, Flags, Graph, Id, Kind, Local, POINTER, Query};
use super::{Callees, graph};
use crate::ir::{
    ARITHMETIC, CASTS, Displacement, Function, Instruction, Op, Operand, Result, Scalar, Token,
    Type, Value, reverse_postorder, spanned,
};

mod calls;

const MATH_FLAGS: [&str; 8] = ["fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"];

struct Importer<'a> {
    function: &'a Function,
    callees: &'a dyn Callees,
    graph: Graph,
    by_label: HashMap<&'a str, usize>,
    values: HashMap<&'a str, Id>,
    /// By their type and spelling.
    constants: HashMap<String, Id>,
    location: Option<std::rc::Rc<str>>,
}

pub fn import(function: &Function, callees: &dyn Callees) -> Result<Graph> {
    let labels = function.blocks.iter().map(|block| block.label.as_str());
    let mut importer = Importer {
        function,
        callees,
        graph: Graph::default(),
        by_label: labels.zip(0..).collect(),
        values: HashMap::new(),
        constants: HashMap::new(),
        location: None,
    };
    let arguments = importer.graph.add(Kind::Arguments, POINTER, Vec::new());
    importer.values.extend(function.parameters.iter().map(|it| (it.name.as_str(), arguments)));
    importer.blocks()?;
    Ok(importer.graph)
}

impl<'a> Importer<'a> {
    fn blocks(&mut self) -> Result<()> {
        let function = self.function;
        let targets = |block: &crate::ir::Block| match block.instructions.last().map(|it| &it.op) {
            Some(Op::Branch(labels)) => labels.iter().map(|it| self.by_label[&**it]).collect(),
            _ => Vec::new(),
        };
        let successors: Vec<_> = function.blocks.iter().map(targets).collect();
        // One block of the function may become several. Until all are made, edges name the former.
        let (mut starts, mut exits) = (vec![0; successors.len()], Vec::new());
        for from in reverse_postorder(&successors) {
            starts[from] = self.graph.blocks.len();
            self.graph.blocks.push(Block::default());
            for instruction in &function.blocks[from].instructions {
                if let Op::Branch(labels) = &instruction.op {
                    exits
                        .extend(self.branch(instruction, labels)?.into_iter().map(|at| (from, at)));
                } else if let Some(id) = self.instruction(instruction)? {
                    self.values.extend(instruction.result.as_deref().map(|name| (name, id)));
                }
            }
        }
        for (from, (block, edge)) in exits {
            let to = self.graph.blocks[block].exit.edges()[edge].target;
            let args = self.phi_arguments(from, to)?;
            self.graph.blocks[block].exit.edges_mut()[edge] = Edge { target: starts[to], args };
        }
        Ok(())
    }

    fn phi_arguments(&mut self, from: usize, to: usize) -> Result<Vec<Id>> {
        let (blocks, mut args) = (&self.function.blocks, Vec::new());
        for phi in &blocks[to].instructions {
            let Op::Phi(labels) = &phi.op else { break };
            let at = labels.iter().position(|label| *label == blocks[from].label);
            args.push(self.operand(phi, &phi.operands[at.ok_or("has a phi without a value")?])?);
        }
        Ok(args)
    }

    /// A switch becomes a chain of tests. Returns the block and number of each edge to the labels.
    fn branch(&mut self, branch: &Instruction, labels: &[String]) -> Result<Vec<(usize, usize)>> {
        let to = |target| Edge { target, args: Vec::new() };
        let mut edges: Vec<_> = labels.iter().map(|label| to(self.by_label[&**label])).collect();
        let (default, values) = (edges.pop().ok_or("branches nowhere")?, self.operands(branch)?);
        let (mut places, cases) = (Vec::new(), edges.len());
        for (case, edge) in edges.into_iter().enumerate() {
            let condition = match branch.text.trim_start().starts_with("br ") {
                true => values[0],
                false => self.push(
                    Kind::Compare("eq".into()),
                    Type::BOOL,
                    &[values[0], values[case + 1]],
                ),
            };
            let block = self.graph.blocks.len() - 1;
            places.push((block, 0));
            if case + 1 == cases {
                self.graph.blocks[block].exit = Exit::Branch(condition, [edge, default]);
                places.push((block, 1));
                return Ok(places);
            }
            self.graph.blocks[block].exit = Exit::Branch(condition, [edge, to(block + 1)]);
            self.graph.blocks.push(Block::default());
        }
        self.current().exit = Exit::Jump(default);
        Ok(vec![(self.graph.blocks.len() - 1, 0)])
    }

    fn current(&mut self) -> &mut Block {
        self.graph.blocks.last_mut().expect("a block has been started")
    }

    fn push(&mut self, kind: Kind, ty: Type, args: &[Id]) -> Id {
        let id = self.graph.add(kind, ty, args.into());
        self.graph.nodes[id].location = self.location.clone();
        self.current().nodes.push(id);
        id
    }

    fn leaf(&mut self, kind: Kind, ty: Type, spelling: &str) -> Id {
        let key = format!("{ty} {spelling}");
        *self.constants.entry(key).or_insert_with(|| self.graph.add(kind, ty, Vec::new()))
    }

    fn integer(&mut self, ty: Type, value: i64) -> Id {
        self.leaf(Kind::Integer(value), ty, &value.to_string())
    }

    fn query(&mut self, query: Query, axis: usize) -> Id {
        self.leaf(Kind::Query(query, axis), graph::I32, &format!("query {} {axis}", query as u8))
    }

    fn operand(&mut self, instruction: &Instruction, operand: &Operand) -> Result<Id> {
        let (ty, spelling) = (operand.ty.clone(), &instruction.text[operand.span.clone()]);
        if let Value::Local(name) = &operand.value {
            return self.values.get(&**name).copied().ok_or_else(|| "has unreachable code".into());
        }
        Ok(match (&ty, operand.integer()) {
            _ if matches!(spelling, "undef" | "poison") => self.leaf(Kind::Undefined, ty, "undef"),
            (Type::Scalar(Scalar::Int(_)), Some(value)) => self.integer(ty, value),
            _ => self.leaf(Kind::Constant(spelling.into()), ty, spelling),
        })
    }

    fn operands(&mut self, instruction: &Instruction) -> Result<Vec<Id>> {
        instruction.operands.iter().map(|operand| self.operand(instruction, operand)).collect()
    }

    fn instruction(&mut self, instruction: &'a Instruction) -> Result<Option<Id>> {
        let Instruction { op, ty, text, .. } = instruction;
        if text.contains("addrspace(") {
            return Err("has a pointer with an address space".into());
        }
        let metadata = text.split(", !").skip(1);
        self.location =
            metadata.filter_map(|it| Some(it.strip_prefix("dbg ")?.trim().into())).next();
        if let Op::Phi(_) = op {
            let id = self.graph.add(Kind::Parameter, ty.clone(), Vec::new());
            self.current().parameters.push(id);
            return Ok(Some(id));
        }
        let args = self.operands(instruction)?;
        let known = |all: &[&'static str], opcode: &str| {
            all.iter().copied().find(|it| *it == opcode).expect("the parser took it from this list")
        };
        let kind = match op {
            Op::Return | Op::Unreachable => return Ok(None),
            Op::Call(name) => return self.call(name, instruction, &args),
            Op::ElementPointer(stepped) => {
                return self.offset(instruction, stepped, args[0]).map(Some);
            }
            &Op::Alloca { size, align } => return self.local(size, align).map(Some),
            Op::Arithmetic(opcode) => match flags(text) {
                // Without common bits, it is a sum.
                (flags, true) => Kind::Binary(
                    "add",
                    Flags { is_signed_exact: true, is_unsigned_exact: true, ..flags },
                ),
                (flags, false) => Kind::Binary(known(ARITHMETIC, opcode), flags),
            },
            Op::Cast(opcode) => Kind::Cast(known(CASTS, opcode), flags(text).0),
            Op::Compare(predicate) => Kind::Compare(predicate.as_str().into()),
            Op::Select => Kind::Select,
            Op::Freeze => Kind::Freeze,
            Op::Load(access) | Op::Store(access) if !access.is_atomic && !access.is_volatile => {
                if let Op::Load(_) = op {
                    Kind::Load(access.align)
                } else {
                    Kind::Store(access.align)
                }
            }
            _ => return Ok(Some(self.other(instruction, &args))),
        };
        Ok(Some(self.push(kind, ty.clone(), &args)))
    }

    fn offset(&mut self, instruction: &Instruction, stepped: &Type, mut pointer: Id) -> Result<Id> {
        let Displacement { constant, indices } =
            Displacement::new(stepped, &instruction.operands[1..])?;
        for (index, stride) in indices {
            let mut id = self.operand(instruction, index)?;
            match index.ty.scalar().bits() {
                64 => {}
                ..64 => id = self.push(Kind::Cast("sext", Flags::default()), graph::I64, &[id]),
                _ => id = self.push(Kind::Cast("trunc", Flags::default()), graph::I64, &[id]),
            }
            pointer = self.push(Kind::Offset(stride as i64), POINTER, &[pointer, id]);
        }
        if constant != 0 {
            let constant = self.integer(graph::I64, constant);
            pointer = self.push(Kind::Offset(1), POINTER, &[pointer, constant]);
        }
        Ok(pointer)
    }

    fn local(&mut self, size: u64, align: u64) -> Result<Id> {
        // Anywhere else, it gives new memory each time.
        if self.graph.blocks.len() > 1 {
            return Err("calls alloca".into());
        }
        let size = size.max(1).next_multiple_of(align);
        self.graph.locals.push(Local { size, align, element: None });
        Ok(self.graph.add(Kind::Local(self.graph.locals.len() - 1), POINTER, Vec::new()))
    }
}

/// An instruction's flags, and whether it is an `or` of numbers without common bits.
fn flags(text: &str) -> (Flags, bool) {
    let words = spanned(text).skip(3).map_while(|(token, _)| match token {
        Token::Word(word) => Some(word),
        _ => None,
    });
    let words: Vec<_> = words.collect();
    let math = words.iter().filter(|word| MATH_FLAGS.contains(word));
    let flags = Flags {
        is_signed_exact: words.contains(&"nsw") || words.contains(&"nneg"),
        is_unsigned_exact: words.contains(&"nuw"),
        math: math.flat_map(|word| [word, " "]).collect::<String>().into(),
    };
    (flags, words.contains(&"disjoint"))
}
