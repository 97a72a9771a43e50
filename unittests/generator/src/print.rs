//! Prints kernels as C or C++.

use std::collections::HashMap;

use crate::launch::{BUFFERS, VALUES};
use crate::scalar::{Op, Relation, Ty};
use crate::tree::*;

/// A whole program. The kernels must have one language.
pub fn source(kernels: &[Kernel]) -> String {
    let texts = kernels.iter().map(|kernel| format!("\n{}", kernel.text()));
    texts.fold(include_str!("prelude.h").to_owned(), |all, text| all + &text)
}

impl Kernel {
    /// The kernel with its shared memory and its helpers.
    pub fn text(&self) -> String {
        let mut printer = Printer { kernel: self, helpers: String::new(), calls: HashMap::new() };
        let body = printer.block(&self.body);
        let parameters = self.variables[..BUFFERS + VALUES.len()].iter().map(|variable| {
            let by_value = || format!("{} {}", variable.element.name(), variable.name);
            let pointer = variable.parameter.clone().filter(|_| variable.space == Space::Global);
            pointer.unwrap_or_else(by_value)
        });
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        let code = format!("{}KERNEL void {}({parameters}) {body}\n", printer.helpers, self.name);
        let shared = self.variables.iter().filter(|variable| mentions(&code, &variable.name) > 0);
        let shared = shared.map(|Variable { name, space, element, count, .. }| match space {
            Space::Shared => format!("__gpu_local {} {name}[{count}];\n", element.name()),
            Space::DynamicShared => format!("extern __gpu_local {} {name}[];\n", element.name()),
            _ => String::new(),
        });
        shared.collect::<String>() + &code
    }

    pub(crate) fn function_name(&self, parameter: VariableId) -> String {
        format!("{}_f{parameter}", self.name)
    }
}

/// How often an identifier occurs.
pub fn mentions(text: &str, name: &str) -> usize {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| *word == name).count()
}

struct Printer<'a> {
    kernel: &'a Kernel,
    helpers: String,
    /// How each function is called, with `$0` for the argument.
    calls: HashMap<VariableId, String>,
}

impl Printer<'_> {
    fn block(&mut self, block: &Block) -> String {
        let statements: Vec<_> = block.iter().map(|statement| self.statement(statement)).collect();
        braces(&statements.join("\n"))
    }

    fn declaration(&self, variable: VariableId, value: &str) -> String {
        let Variable { name, element, .. } = &self.kernel.variables[variable];
        format!("{} {name} = {value};", element.name())
    }

    fn statement(&mut self, statement: &Stmt) -> String {
        match statement {
            Stmt::Declare { text, values, .. } => {
                fill(text, &values.iter().map(|(_, value)| expr(value)).collect::<Vec<_>>())
            }
            Stmt::Assign(assignment) => assign(assignment) + ";",
            Stmt::Copy { to, from } => format!("{} = {};", place(to), place(from)),
            Stmt::Elementwise { to, op, from } => {
                format!("{} {}= {};", place(to), operator(*op), place(from))
            }
            Stmt::Atomic { text, place: to, value, .. } => fill(text, &[place(to), expr(value)]),
            Stmt::Ticket { counter, sum } => {
                let add = "__atomic_fetch_add(&$0, $1, __ATOMIC_RELAXED)";
                fill(add, &[place(sum), fill(add, &[place(counter), "1".into()])]) + ";"
            }
            Stmt::Barrier => "__gpu_sync_threads();".into(),
            Stmt::SyncLanes { mask } => format!("__gpu_sync_lane({});", expr(mask)),
            Stmt::Lanes { result, op, mask, value } => {
                self.declaration(*result, &lane_operation(op, mask, value))
            }
            Stmt::If { condition, then, otherwise } => {
                let first = format!("if ({}) {}", expr(condition), self.block(then));
                if otherwise.is_empty() { first } else { first + " else " + &self.block(otherwise) }
            }
            Stmt::Switch { value, cases } => {
                let cases = cases.iter().map(|Case { label, body, falls_through }| {
                    let label = label.map_or("default".into(), |label| format!("case {label}"));
                    let end = if *falls_through { "" } else { " break;" };
                    format!("{label}: {}{end}\n", self.block(body))
                });
                format!("switch ({}) {}", expr(value), braces(&cases.collect::<String>()))
            }
            Stmt::Loop(repeated) => self.repeat(repeated),
            Stmt::Labelled { label, body } => format!("{}\nlabel{label}:;", self.block(body)),
            Stmt::Jump(Jump::Break) => "break;".into(),
            Stmt::Jump(Jump::Continue) => "continue;".into(),
            Stmt::Jump(Jump::Goto(label)) => format!("goto label{label};"),
            Stmt::Jump(Jump::Return(None)) => "return;".into(),
            Stmt::Jump(Jump::Return(Some(value))) => format!("return {};", expr(value)),
            Stmt::Jump(Jump::Exit) => "__gpu_exit();".into(),
            Stmt::Defer { name, body } => format!("Deferred {name}([&] {});", self.block(body)),
            Stmt::Define(function) => self.define(function),
            Stmt::Call { result, function, argument } => {
                self.declaration(*result, &fill(&self.calls[function], &[expr(argument)]))
            }
        }
    }

    fn repeat(&mut self, Loop { condition, steps, body, entry }: &Loop) -> String {
        let steps = steps.iter().map(assign).collect::<Vec<_>>().join(", ");
        let (condition, body) = (expr(condition), self.block(body));
        match entry {
            Entry::Test => format!("for (; {condition}; {steps}) {body}"),
            Entry::Body => format!("do {body} while ({steps}, {condition});"),
            Entry::Middle { condition: skips, label, skipped } => {
                let body = braces(&format!("{}\nlabel{label}: {body}", self.block(skipped)));
                let jump = format!("if ({}) goto label{label};", expr(skips));
                format!("{jump}\nfor (; {condition}; {steps}) {body}")
            }
        }
    }

    /// Returns what has to be written in place.
    fn define(&mut self, function: &Function) -> String {
        let (id, variables) = (function.variables.start, &self.kernel.variables);
        let (name, x) = (self.kernel.function_name(id), &variables[id].name);
        // What a recursive call passes on is known only once the body has been printed.
        self.calls.insert(id, format!("{name}($0 @)"));
        let body = self.block(&function.body);
        if function.style == Style::Lambda {
            self.calls.insert(id, format!("{name}($0)"));
            return format!("auto {name} = [&](auto {x}) -> uint32_t {body};");
        }
        let taken = variables[..id].iter().filter(|variable| mentions(&body, &variable.name) > 0);
        // Another parameter may point into the same buffer.
        let (parameters, arguments): (String, String) = taken
            .filter_map(|v| {
                Some((
                    format!(", {}", v.parameter.as_ref()?.replace("__restrict ", "")),
                    format!(", {}", v.name),
                ))
            })
            .unzip();
        let body = body.replace(" @", &arguments);
        let plain = format!("uint32_t {name}(uint32_t {x}{parameters}) {body}");
        let mut call = format!("{name}($0{arguments})");
        self.helpers += &match function.style {
            Style::NotInlined => format!("static NOINLINE {plain}\n"),
            Style::Template => format!("template <class T> T {name}(T {x}{parameters}) {body}\n"),
            Style::Functor => {
                call = format!("{name}{{$0}}(0{arguments})");
                let members = format!("uint32_t {x};\nuint32_t operator()(int{parameters}) {body}");
                format!("struct {name} {};\n", braces(&members))
            }
            _ => format!("static {plain}\n"),
        };
        self.calls.insert(id, call);
        String::new()
    }
}

fn braces(text: &str) -> String {
    let lines = text.lines().filter(|line| !line.is_empty());
    lines.fold("{\n".to_owned(), |all, line| all + "  " + line + "\n") + "}"
}

fn fill(template: &str, values: &[String]) -> String {
    // Backwards, since `$1` starts `$10`.
    let numbered = values.iter().enumerate().rev();
    numbered.fold(template.into(), |text, (i, value)| text.replace(&format!("${i}"), value))
}

fn lane_operation(op: &LaneOp, mask: &Expr, value: &Expr) -> String {
    let suffix = format!("{:?}", value.ty()).to_lowercase();
    let (mask, value) = (expr(mask), expr(value));
    let name = match op {
        LaneOp::Active => return "__gpu_lane_mask()".into(),
        LaneOp::Ballot => return format!("__gpu_ballot({mask}, {value})"),
        LaneOp::ReadFirst => "read_first_lane",
        LaneOp::MatchAny => "match_any",
        LaneOp::MatchAll => "match_all",
        LaneOp::Sum => "lane_sum",
        LaneOp::Scan => "lane_scan",
        LaneOp::Shuffle { kind, operand, width } => {
            let kind = match kind {
                Shuffle::Index => "idx",
                Shuffle::Up => "up",
                Shuffle::Down => "down",
                Shuffle::Xor => "xor",
            };
            let (operand, width) = (expr(operand), expr(width));
            return format!("__gpu_shuffle_{kind}_{suffix}({mask}, {operand}, {value}, {width})");
        }
    };
    format!("__gpu_{name}_{suffix}({mask}, {value})")
}

fn assign(Assignment { place: to, op, value }: &Assignment) -> String {
    format!("{} {}= {}", place(to), op.map_or("", operator), expr(value))
}

fn place(place: &Place) -> String {
    place.steps.iter().fold(place.text.clone(), |text, step| match step {
        Step::Index { index, .. } => format!("{text}[{}]", expr(index)),
        Step::Member { text: member, .. } => text + member,
    })
}

fn operator(op: Op) -> &'static str {
    match op {
        Op::Add => "+",
        Op::Sub => "-",
        Op::Mul => "*",
        Op::Div => "/",
        Op::Rem => "%",
        Op::And => "&",
        Op::Or => "|",
        Op::Xor => "^",
        Op::Shl => "<<",
        Op::Shr => ">>",
        Op::Min => "MIN",
        Op::Max => "MAX",
    }
}

/// The text has the expression's type exactly, and needs no parentheses as an operand.
fn expr(e: &Expr) -> String {
    let name = e.ty().name();
    let infix = |[a, b]: &[Expr; 2], symbol| format!("({} {symbol} {})", expr(a), expr(b));
    match e {
        Expr::Constant(ty, value) => match ty {
            Ty::U32 => format!("{value}u"),
            Ty::F32 | Ty::F64 => format!("({name}){:?}", f64::from_bits(*value)),
            Ty::I32 if (0..1 << 31).contains(value) => value.to_string(),
            _ if ty.number(*value).abs() < 1 << 31 => format!("({name}){}", ty.number(*value)),
            _ => format!("({name}){value:#x}"),
        },
        Expr::Id(Id::Thread(axis)) => format!("__gpu_thread_id({axis})"),
        Expr::Id(Id::Threads(axis)) => format!("__gpu_num_threads({axis})"),
        Expr::Id(Id::Block(axis)) => format!("__gpu_block_id({axis})"),
        Expr::Id(Id::Blocks(axis)) => format!("__gpu_num_blocks({axis})"),
        Expr::Id(Id::Lane) => "__gpu_lane_id()".into(),
        Expr::Id(Id::Lanes) => "__gpu_num_lanes()".into(),
        Expr::Spelled(text, _) => text.clone(),
        Expr::Load(from) => place(from),
        Expr::Address(of) => format!("({} *)&{}", of.element.name(), place(of)),
        Expr::Cast(_, value) => format!("({name}){}", expr(value)),
        Expr::Binary(op, operands) => {
            let ([a, b], is_narrow) = (&**operands, e.ty().size() < 4);
            let text = match op {
                Op::Min | Op::Max => format!("{}({}, {})", operator(*op), expr(a), expr(b)),
                // As an `int`, the product could overflow.
                Op::Mul if is_narrow => format!("((uint32_t){} * {})", expr(a), expr(b)),
                _ => infix(operands, operator(*op)),
            };
            if is_narrow { format!("({name}){text}") } else { text }
        }
        Expr::Compare(relation, operands) => {
            let symbol = match relation {
                Relation::Eq => "==",
                Relation::Ne => "!=",
                Relation::Lt => "<",
                Relation::Le => "<=",
                Relation::Gt => ">",
                Relation::Ge => ">=",
            };
            infix(operands, symbol)
        }
        Expr::Not(value) => format!("!{}", expr(value)),
        Expr::Both(operands) => infix(operands, "&&"),
        Expr::Either(operands) => infix(operands, "||"),
        Expr::Select(operands) => fill("($0 ? $1 : $2)", &operands.each_ref().map(expr)),
        Expr::Idiom(idiom, operands) => fill(idiom.text, &operands.each_ref().map(expr)),
    }
}
