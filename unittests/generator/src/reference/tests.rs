//! The interpreter on kernels whose results, or whose faults, are plain to see.

use super::interpret;
use crate::element::Element;
use crate::launch::Launch;
use crate::scalar::{Invalid, Op, Relation, Ty};
use crate::tree::*;
use crate::{Dialect, generate};

const RESULT: VariableId = 16;

fn item() -> Expr {
    Id::Thread(0).into()
}

fn word_of(variable: VariableId) -> Place {
    let (base, element) = (Base::Variable(variable), Element::Scalar(Ty::U32));
    Place { text: String::new(), base, steps: Vec::new(), element }
}

fn out(index: impl Into<Expr>) -> Place {
    word_of(0).at(index)
}

fn set(place: Place, value: Expr) -> Stmt {
    Stmt::Assign(Assignment { place, op: None, value })
}

fn if_odd(statement: Stmt) -> Stmt {
    let condition = item().op(Op::And, 1).is(Relation::Eq, 1);
    Stmt::If { condition, then: vec![statement], otherwise: Vec::new() }
}

/// Runs groups of 6 work-items in warps of 4, and compares the first buffer.
fn check(groups: u32, body: Block, expected: Result<&[u32], Invalid>) {
    let dialect = Dialect { language: Language::C, recursion: false, jumps_into_loops: false };
    let mut kernel = Kernel { body, ..generate("test", 0, dialect) };
    kernel.variables[RESULT].element = Element::Scalar(Ty::U32);
    let shape = ([groups, 1, 1], [6, 1, 1]);
    let launch = Launch { groups: shape.0, group_size: shape.1, ..Launch::new(&kernel, 0, 0) };
    let buffers = interpret(&kernel, &launch, 4);
    assert_eq!(buffers.as_ref().err(), expected.err().as_ref());
    if let (Ok(buffers), Ok(words)) = (buffers, expected) {
        let mut bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        assert_eq!(buffers[0].difference(&bytes), None);
        bytes[4] ^= 1;
        assert!(buffers[0].difference(&bytes).unwrap().starts_with("uint32_t 1 is"));
    }
}

#[test]
fn only_a_barrier_orders_the_work_items_of_a_group() {
    let write = set(out(item()), item());
    let read = set(word_of(RESULT), out(Expr::from(5).op(Op::Sub, item())).load());
    let back = set(out(item()), word_of(RESULT).load());
    let reverse = vec![write, Stmt::Barrier, read, Stmt::Barrier, back];
    check(1, reverse.clone(), Ok(&[5, 4, 3, 2, 1, 0]));
    check(2, reverse.clone(), Err("a race"));
    for barrier in [1, 3] {
        let mut racy = reverse.clone();
        racy[barrier] = Stmt::SyncLanes { mask: Expr::Constant(Ty::U64, 15) };
        check(1, racy, Err("a race"));
    }
}

#[test]
fn lanes_that_have_ended_take_no_part() {
    let mask = Expr::Constant(Ty::U64, u64::MAX);
    let value = item().op(Op::Add, 10);
    let scan = Stmt::Lanes { result: RESULT, op: LaneOp::Scan, mask, value };
    let (clear, keep) = (set(out(item()), 0.into()), set(out(item()), word_of(RESULT).load()));
    let body = vec![clear, if_odd(Stmt::Jump(Jump::Exit)), Stmt::Barrier, scan.clone(), keep];
    check(1, body, Ok(&[10, 0, 22, 0, 14, 0]));
    check(1, vec![if_odd(scan)], Err("a mask does not name the lanes that reach its operation"));
    check(1, vec![if_odd(Stmt::Barrier)], Err("not all reach a barrier"));
}

#[test]
fn undefined_values_are_refused() {
    for (value, reason) in [
        (item().op(Op::Div, item()), "a division by zero"),
        (item().to(Ty::I32).op(Op::Mul, 1 << 30), "a signed overflow"),
        (item().op(Op::Shl, 32), "a shift is too long"),
        (item().op(Op::Sub, 1).to(Ty::F32), "a floating-point result may be rounded"),
        (word_of(RESULT).load(), "a read of what was never written"),
        (word_of(RESULT).at(1).load(), "an index is too large"),
    ] {
        check(1, vec![set(out(item()), value)], Err(reason));
    }
}
