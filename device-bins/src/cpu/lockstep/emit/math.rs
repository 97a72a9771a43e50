//! Calls the vector forms of `<math.h>` that glibc has in `libmvec`.

use super::Writer;
use super::code::{length, value, widened};
use crate::cpu::lockstep::graph::Node;
use crate::ir::{Scalar, Type};

/// With how many operands each has.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, usize)] = &[
    ("acos", 1), ("acosh", 1), ("asin", 1), ("asinh", 1), ("atan", 1), ("atan2", 2), ("atanh", 1),
    ("cbrt", 1), ("cos", 1), ("cosh", 1), ("erf", 1), ("erfc", 1), ("exp", 1), ("exp10", 1),
    ("exp2", 1), ("expm1", 1), ("hypot", 2), ("log", 1), ("log10", 1), ("log1p", 1), ("log2", 1),
    ("pow", 2), ("sin", 1), ("sinh", 1), ("tan", 1), ("tanh", 1),
];

/// The entry for a function of the C library, or for the intrinsic that clang makes of it.
fn function(name: &str) -> Option<(&'static str, usize)> {
    let intrinsic = name.strip_prefix("llvm.").and_then(|rest| Some(rest.split_once('.')?.0));
    let is_named = |known: &str| match intrinsic {
        Some(intrinsic) => intrinsic == known,
        None => matches!(name.strip_prefix(known), Some("" | "f")),
    };
    FUNCTIONS.iter().copied().find(|(known, _)| is_named(known))
}

pub fn is_math(name: &str) -> bool {
    function(name).is_some()
}

impl Writer<'_> {
    /// `None` if the library has no such function.
    pub(super) fn math(&mut self, node: &Node, name: &str) -> Option<String> {
        let (name, operands) = function(name).filter(|it| it.1 == node.args.len())?;
        let (suffix, bits) = match node.ty {
            Type::Scalar(Scalar::Float(32)) => ("f", 32),
            Type::Scalar(Scalar::Float(64)) => ("", 64),
            _ => return None,
        };
        // The names are those of the x86-64 vector function ABI.
        let (isa, register) = match self.machine.level {
            4 => ('e', 512),
            3 => ('d', 256),
            _ => ('b', 128),
        };
        let lanes = register / bits;
        let symbol = format!("_ZGV{isa}N{lanes}{}_{name}{suffix}", "v".repeat(operands));
        self.machine.vector_math.get(&symbol)?;
        let (mut piece, wide) = (widened(&node.ty, lanes), widened(&node.ty, self.width));
        let parameters = vec![piece.to_string(); operands].join(", ");
        self.declarations.insert(format!(
            "declare {piece} @{symbol}({parameters}) nounwind willreturn memory(none)"
        ));

        // What an inactive lane holds might take the library's slow way.
        let (mask, harmless) = (self.mask.clone(), format!("splat ({} 1.0)", node.ty));
        let mut args = Vec::new();
        for &arg in &node.args {
            let all = self.vector(arg);
            args.push(self.blend(&node.ty, &mask, &all, &harmless));
        }
        let mut results = Vec::new();
        for first in (0..u64::from(self.width)).step_by(lanes as usize) {
            let take = |arg: &String| {
                format!(
                    "{piece} {}",
                    self.shuffle(&wide, arg, "poison", first..first + u64::from(lanes))
                )
            };
            let args = args.iter().map(take).collect::<Vec<_>>().join(", ");
            results.push(value!(self, "call {piece} @{symbol}({args})"));
        }
        while results.len() > 1 {
            let join =
                |pair: &[String]| self.shuffle(&piece, &pair[0], &pair[1], 0..2 * length(&piece));
            results = results.chunks(2).map(join).collect();
            piece = widened(&piece, 2);
        }
        results.pop()
    }
}
