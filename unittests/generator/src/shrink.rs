//! Takes statements out of a kernel.

use crate::print::mentions;
use crate::tree::{Block, Entry, Kernel, Stmt};

impl Kernel {
    /// Removes a statement, counting each before those within it. Returns `None` past the last,
    /// and `false` for one that has to stay because it declares what is still used.
    pub fn remove(&mut self, mut number: usize) -> Option<bool> {
        let mut smaller = self.clone();
        let declared = match take(&mut smaller.body, &mut number)? {
            Stmt::Declare { variable, .. }
            | Stmt::Lanes { result: variable, .. }
            | Stmt::Call { result: variable, .. } => Some(&self.variables[variable].name),
            Stmt::Define(function) => {
                let name = self.function_name(function.variables.start);
                if mentions(&self.text(), &name) > 1 {
                    return Some(false);
                }
                None
            }
            _ => None,
        };
        let text = smaller.text();
        // The members of an anonymous union start with its name.
        if declared.is_some_and(|n| mentions(&text, n) > 0 || text.contains(&format!("{n}_"))) {
            return Some(false);
        }
        *self = smaller;
        Some(true)
    }
}

fn take(block: &mut Block, number: &mut usize) -> Option<Stmt> {
    for index in 0..block.len() {
        let Some(rest) = number.checked_sub(1) else { return Some(block.remove(index)) };
        *number = rest;
        let taken = inner_blocks(&mut block[index]).into_iter().find_map(|b| take(b, number));
        if taken.is_some() {
            return taken;
        }
    }
    None
}

fn inner_blocks(statement: &mut Stmt) -> Vec<&mut Block> {
    match statement {
        Stmt::If { then, otherwise, .. } => vec![then, otherwise],
        Stmt::Switch { cases, .. } => cases.iter_mut().map(|case| &mut case.body).collect(),
        Stmt::Loop(repeated) => match &mut repeated.entry {
            Entry::Middle { skipped, .. } => vec![skipped, &mut repeated.body],
            _ => vec![&mut repeated.body],
        },
        Stmt::Labelled { body, .. } | Stmt::Defer { body, .. } => vec![body],
        Stmt::Define(function) => vec![&mut function.body],
        _ => Vec::new(),
    }
}
