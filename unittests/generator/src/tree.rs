//! A kernel's syntax tree. Expressions have no effects, so their order of evaluation is free.

use crate::element::Element;
use crate::idioms::Idiom;
use crate::scalar::{Op, Relation, Ty};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub name: String,
    pub language: Language,
    /// The axes that it tells apart. A launch has one work-item along the others.
    pub(crate) axes: usize,
    /// The parameters come first, in their order.
    pub(crate) variables: Vec<Variable>,
    pub(crate) body: Block,
}

/// An index into [`Kernel::variables`].
pub type VariableId = usize;

/// A variable, or the buffer that a parameter points to.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub space: Space,
    pub element: Element,
    /// Its elements. A buffer has as many as a launch turns out to reach.
    pub count: usize,
    /// How it is declared as a parameter of the same name, if a helper can take it.
    pub parameter: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Private,
    Shared,
    DynamicShared,
    Global,
}

/// An lvalue.
#[derive(Clone, Debug)]
pub struct Place {
    pub text: String,
    pub base: Base,
    pub steps: Vec<Step>,
    pub element: Element,
}

#[derive(Clone, Copy, Debug)]
pub enum Base {
    Variable(VariableId),
    /// What a pointer or a reference refers to.
    Through(VariableId),
}

#[derive(Clone, Debug)]
pub enum Step {
    Index { index: Expr, stride: usize },
    Member { text: String, offset: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Id {
    Thread(usize),
    Threads(usize),
    Block(usize),
    Blocks(usize),
    Lane,
    Lanes,
}

#[derive(Clone, Debug)]
pub enum Expr {
    Constant(Ty, u64),
    Id(Id),
    /// An expression in other words.
    Spelled(String, Box<Expr>),
    Load(Box<Place>),
    Address(Box<Place>),
    Cast(Ty, Box<Expr>),
    /// Both operands have the result's type.
    Binary(Op, Box<[Expr; 2]>),
    Compare(Relation, Box<[Expr; 2]>),
    Not(Box<Expr>),
    Both(Box<[Expr; 2]>),
    Either(Box<[Expr; 2]>),
    Select(Box<[Expr; 3]>),
    Idiom(&'static Idiom, Box<[Expr; 2]>),
}

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug)]
pub enum Stmt {
    /// Stores each value at its offset. In `text`, `$0`, `$1` and so on stand for the values.
    Declare {
        variable: VariableId,
        text: String,
        values: Vec<(usize, Expr)>,
    },
    Assign(Assignment),
    Copy {
        to: Place,
        from: Place,
    },
    /// `to op= from`, for vectors.
    Elementwise {
        to: Place,
        op: Op,
        from: Place,
    },
    /// Its result is not used. `text` has `$0` for the place and `$1` for the value.
    Atomic {
        text: String,
        op: Op,
        place: Place,
        value: Expr,
    },
    /// Draws the next number from `counter` and adds it to `sum`, which no order changes.
    Ticket {
        counter: Place,
        sum: Place,
    },
    Barrier,
    SyncLanes {
        mask: Expr,
    },
    /// Declares `result`.
    Lanes {
        result: VariableId,
        op: LaneOp,
        mask: Expr,
        value: Expr,
    },
    If {
        condition: Expr,
        then: Block,
        otherwise: Block,
    },
    Switch {
        value: Expr,
        cases: Vec<Case>,
    },
    Loop(Box<Loop>),
    /// A block with a label after it.
    Labelled {
        label: usize,
        body: Block,
    },
    Jump(Jump),
    /// Declares an object whose destructor runs `body`.
    Defer {
        name: String,
        body: Block,
    },
    Define(Function),
    /// Declares `result`. The function goes by its parameter.
    Call {
        result: VariableId,
        function: VariableId,
        argument: Expr,
    },
}

/// With an `op`, it is a compound assignment that computes in the type of `value`.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub place: Place,
    pub op: Option<Op>,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub enum LaneOp {
    Active,
    Ballot,
    ReadFirst,
    MatchAny,
    MatchAll,
    Sum,
    Scan,
    Shuffle { kind: Shuffle, operand: Expr, width: Expr },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    Index,
    Up,
    Down,
    Xor,
}

#[derive(Clone, Debug)]
pub struct Case {
    /// `None` is the default.
    pub label: Option<u32>,
    pub body: Block,
    pub falls_through: bool,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub condition: Expr,
    pub steps: Vec<Assignment>,
    pub body: Block,
    pub entry: Entry,
}

#[derive(Clone, Debug)]
pub enum Entry {
    /// A `for` loop.
    Test,
    /// A `do` loop.
    Body,
    /// A `for` loop that starts with `skipped`. Under the condition, a `goto` enters it after that.
    Middle { condition: Expr, label: usize, skipped: Block },
}

#[derive(Clone, Debug)]
pub enum Jump {
    Break,
    Continue,
    Goto(usize),
    Return(Option<Expr>),
    Exit,
}

/// A helper from a word to a word. It also takes the older variables that it names.
#[derive(Clone, Debug)]
pub struct Function {
    pub style: Style,
    /// Its variables: the first is its parameter.
    pub variables: std::ops::Range<VariableId>,
    /// It ends with a return.
    pub body: Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    NotInlined,
    Recursive,
    Template,
    Functor,
    Lambda,
}

impl LaneOp {
    pub fn result(&self, operand: Ty) -> Ty {
        match self {
            Self::Active | Self::Ballot | Self::MatchAny | Self::MatchAll => Ty::U64,
            _ => operand,
        }
    }
}

impl Expr {
    pub fn ty(&self) -> Ty {
        match self {
            Self::Constant(ty, _) | Self::Cast(ty, _) => *ty,
            Self::Id(_) | Self::Idiom(..) => Ty::U32,
            Self::Spelled(_, meaning) => meaning.ty(),
            Self::Load(place) => place.element.word(),
            Self::Address(_) => Ty::Pointer,
            Self::Binary(_, operands) => operands[1].ty(),
            Self::Compare(..) | Self::Not(_) | Self::Both(_) | Self::Either(_) => Ty::Bool,
            Self::Select(operands) => operands[2].ty(),
        }
    }

    pub fn to(self, ty: Ty) -> Self {
        match self {
            _ if self.ty() == ty => self,
            Self::Constant(from, value) if let Ok(value) = from.convert(value, ty) => {
                Self::Constant(ty, value)
            }
            _ => Self::Cast(ty, self.into()),
        }
    }

    /// `other` is converted to this one's type, as in [`Self::is`].
    pub fn op(self, op: Op, other: impl Into<Self>) -> Self {
        let other = other.into().to(self.ty());
        Self::Binary(op, [self, other].into())
    }

    pub fn is(self, relation: Relation, other: impl Into<Self>) -> Self {
        let other = other.into().to(self.ty());
        Self::Compare(relation, [self, other].into())
    }

    pub fn select(self, then: Self, otherwise: impl Into<Self>) -> Self {
        let otherwise = otherwise.into().to(then.ty());
        Self::Select([self, then, otherwise].into())
    }
}

impl From<u32> for Expr {
    fn from(value: u32) -> Self {
        Self::Constant(Ty::U32, value.into())
    }
}

impl From<Id> for Expr {
    fn from(id: Id) -> Self {
        Self::Id(id)
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}

impl Place {
    pub fn load(self) -> Expr {
        Expr::Load(self.into())
    }

    pub fn address(self) -> Expr {
        Expr::Address(self.into())
    }

    /// Subscripts an array or a pointer.
    pub fn at(mut self, index: impl Into<Expr>) -> Self {
        self.steps.push(Step::Index { index: index.into(), stride: self.element.size() });
        self
    }
}
