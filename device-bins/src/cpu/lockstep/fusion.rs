//! Lets rows of work-items run through neighbouring groups, if the kernel cannot tell them apart.
//!
//! Most kernels use x only as `group * size + item`, perhaps with other terms between the two. Such
//! a sum stays the same when the group is taken for 0 and the item for the whole index.

use super::graph::{Exit, Flags, Graph, Id, Kind, Node, Query};

/// How a value depends on the work-item's place in x.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// Only through the whole index, if at all.
    Whole,
    Size,
    Group,
    Item,
    /// It holds the item this many times more than it holds `group * size`.
    Excess(i64),
}

/// Rewrites the kernel in terms of [`Kind::GlobalId`], if that leaves its meaning the same.
pub fn fuse(graph: &mut Graph) -> bool {
    let Some(forms) = forms(graph) else { return false };
    for id in 0..graph.nodes.len() {
        let is_changed = |id: &Id| !matches!(forms[*id], Form::Whole | Form::Size);
        let node = &mut graph.nodes[id];
        match (forms[id], &mut node.kind) {
            (Form::Group, _) => (node.kind, node.args) = (Kind::Integer(0), Vec::new()),
            (Form::Item, _) => (node.kind, node.args) = (Kind::GlobalId, Vec::new()),
            (_, Kind::Binary(_, flags)) if node.args.iter().any(is_changed) => {
                *flags = Flags::default();
            }
            _ => {}
        }
    }
    let Graph { nodes, blocks, .. } = graph;
    blocks.iter_mut().for_each(|block| block.nodes.retain(|&id| !nodes[id].is_leaf()));
    true
}

/// `None` if anything but such sums depends on the group or the item.
fn forms(graph: &Graph) -> Option<Vec<Form>> {
    let mut forms = Vec::new();
    for node in &graph.nodes {
        forms.push(form(graph, node, &forms)?);
    }
    let is_whole = |id: &Id| matches!(forms[*id], Form::Whole | Form::Size);
    let is_apart =
        |exit: &Exit| !matches!(exit, Exit::Barrier(_)) && exit.uses().iter().all(is_whole);
    graph.blocks.iter().all(|block| is_apart(&block.exit)).then_some(forms)
}

fn form(graph: &Graph, node: &Node, forms: &[Form]) -> Option<Form> {
    let args: Vec<_> = node.args.iter().map(|&id| forms[id]).collect();
    let excess = |form: Form| match form {
        Form::Whole | Form::Size => Some(0),
        Form::Item => Some(1),
        Form::Excess(excess) => Some(excess),
        Form::Group => None,
    };
    let constant = || graph.nodes[node.args[1]].integer();
    let excess = match (&node.kind, &args[..]) {
        (Kind::Shared(_) | Kind::Lanes(_) | Kind::LaneId, _) => return None,
        (Kind::Query(Query::GroupSize, 0), _) => return Some(Form::Size),
        (Kind::Query(Query::GroupId, 0), _) => return Some(Form::Group),
        (Kind::Query(Query::ItemId, 0), _) => return Some(Form::Item),
        (Kind::Cast("zext" | "sext", _), &[form @ (Form::Size | Form::Group | Form::Item)])
            if node.bits() == Some(64) =>
        {
            return Some(form);
        }
        (_, args) if args.iter().all(|form| matches!(form, Form::Whole | Form::Size)) => 0,
        (Kind::Binary("mul", _), [Form::Group, Form::Size] | [Form::Size, Form::Group]) => -1,
        (Kind::Binary("add", _), &[a, b]) => excess(a)?.checked_add(excess(b)?)?,
        (Kind::Binary("sub", _), &[a, b]) => excess(a)?.checked_sub(excess(b)?)?,
        (Kind::Binary("mul", _), &[a, _]) => excess(a)?.checked_mul(constant()?)?,
        (&Kind::Offset(bytes), &[a, b]) => {
            excess(a)?.checked_add(excess(b)?.checked_mul(bytes)?)?
        }
        _ => return None,
    };
    Some(if excess == 0 { Form::Whole } else { Form::Excess(excess) })
}
