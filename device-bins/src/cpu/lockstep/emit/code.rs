//! The text of one function as it is being written, and the spelling of vector types and constants.

use std::fmt::{Display, Write};
use std::rc::Rc;

use crate::ir::{Scalar, Type};

/// Adds an instruction and gives its result's name.
macro_rules! value {
    ($writer:expr, $($format:tt)*) => {{
        let instruction = format!($($format)*);
        $writer.code.value(&instruction)
    }};
}

/// Adds an instruction that has no result.
macro_rules! put {
    ($writer:expr, $($format:tt)*) => {{
        let instruction = format!($($format)*);
        $writer.code.put(&instruction)
    }};
}
pub(super) use {put, value};

#[derive(Default)]
pub struct Code {
    /// What runs once, before all the rest.
    pub prologue: String,
    pub body: String,
    /// The label of the block that is being written.
    pub block: String,
    /// What `!dbg` names, if the function has debug information.
    pub location: Option<Rc<str>>,
    names: usize,
}

impl Code {
    pub fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub fn put(&mut self, instruction: &str) {
        let _ = match &self.location {
            Some(location) => writeln!(self.body, "  {instruction}, !dbg {location}"),
            None => writeln!(self.body, "  {instruction}"),
        };
    }

    pub fn value(&mut self, instruction: &str) -> String {
        let name = self.name("%v");
        self.put(&format!("{name} = {instruction}"));
        name
    }

    /// Like [`value`](Self::value), in the prologue.
    pub fn early(&mut self, instruction: impl Display) -> String {
        let name = self.name("%v");
        let _ = writeln!(self.prologue, "  {name} = {instruction}");
        name
    }

    /// Starts a block after one that has ended.
    pub fn start(&mut self, label: &str) {
        let _ = writeln!(self.body, "{label}:");
        self.block = label.into();
    }

    pub fn jump(&mut self, label: &str) {
        self.put(&format!("br label %{label}"));
    }

    /// Ends the block, and goes on in a new one.
    pub fn enter(&mut self, label: &str) {
        self.jump(label);
        self.start(label);
    }

    /// Goes on if the condition holds, and otherwise to the label.
    pub fn require(&mut self, condition: &str, otherwise: &str) {
        let next = self.name("then");
        self.put(&format!("br i1 {condition}, label %{next}, label %{otherwise}"));
        self.start(&next);
    }
}

/// The type that holds a value for each of `width` lanes. Of a vector, each lane's elements follow
/// those of the lane before.
pub fn widened(ty: &Type, width: u32) -> Type {
    match ty {
        Type::Vector(count, element) => Type::Vector(count * u64::from(width), element.clone()),
        Type::Struct(_) => {
            Type::structure(ty.parts().map(|it| widened(it.1, width)).collect(), false)
        }
        _ => Type::Vector(width.into(), ty.clone().into()),
    }
}

/// The elements of a vector, or 1.
pub fn length(ty: &Type) -> u64 {
    if let Type::Vector(count, _) = ty { *count } else { 1 }
}

pub fn element(ty: &Type) -> &Type {
    if let Type::Vector(_, element) = ty { element } else { ty }
}

/// A vector or scalar like `ty`, of other elements.
pub fn made_of(ty: &Type, element: Type) -> Type {
    if let Type::Vector(count, _) = ty { Type::Vector(*count, element.into()) } else { element }
}

pub fn integer(bits: u32) -> Type {
    Type::Scalar(Scalar::Int(bits))
}

/// How the name of an intrinsic spells a type.
pub fn mangled(ty: &Type) -> String {
    match ty {
        Type::Vector(count, element) => format!("v{count}{}", mangled(element)),
        Type::Scalar(Scalar::Float(bits)) => format!("f{bits}"),
        Type::OtherFloat(..) => "bf16".into(),
        Type::Pointer { .. } => "p0".into(),
        _ => ty.to_string(),
    }
}

/// A constant vector, with its type.
pub fn constants<T: Display>(ty: impl Display, values: impl IntoIterator<Item = T>) -> String {
    let values: Vec<_> = values.into_iter().map(|value| format!("{ty} {value}")).collect();
    format!("<{} x {ty}> <{}>", values.len(), values.join(", "))
}
