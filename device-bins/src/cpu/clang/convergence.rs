//! Makes `__gpu_lane_mask` tell which lanes took the same path, where work-items run on stacks.
//!
//! Lanes then run one after another, so they have to be told where to wait for each other. Each
//! call gets a numbered place, and the scheduler resumes the lanes at the lowest place together.
//! Numbers rise along every path, so those are the lanes still inside a branch that the others have
//! left. The head of a loop gets a number above all in the loop, so that its rounds stay apart.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::cpu::dialect::LANE_MASK;
use crate::ir::{Flow, Token, reverse_postorder, spanned};

/// `places` is the highest number so far. The function may have any instructions.
pub fn number_places<'a>(function: &'a str, places: &mut u32) -> Cow<'a, str> {
    let call = format!("@{LANE_MASK}(i32 noundef 0)");
    if !function.contains(&call) {
        return function.into();
    }
    let (mut blocks, successors) = split(function);
    let (order, loops) = match Flow::new(&successors) {
        Ok(Flow { mut order, rank, loops, .. }) => {
            // The blocks of a loop come together.
            order.sort_by_key(|&block| {
                Vec::from_iter(loops[block].iter().chain([&block]).map(|&it| rank[it]))
            });
            (order, loops)
        }
        Err(_) => (reverse_postorder(&successors), vec![Vec::new(); blocks.len()]),
    };
    // The loops around the current block, each with the highest number before it.
    let mut open: Vec<(usize, u32)> = Vec::new();
    for (position, &block) in order.iter().enumerate() {
        open.extend((loops[block].last() == Some(&block)).then_some((block, *places)));
        for line in blocks[block].iter_mut().filter(|line| line.contains(&call)) {
            *places += 1;
            *line = line.replace(&call, &format!("@{LANE_MASK}(i32 {places})"));
        }
        let next = order.get(position + 1).map_or(&[][..], |&next| &loops[next]);
        while let Some((head, before)) = open.pop_if(|(head, _)| !next.contains(head)) {
            if before < *places {
                *places += 1;
                let phis =
                    blocks[head].iter().rposition(|line| line.contains(" = phi ")).unwrap_or(0);
                blocks[head].insert(
                    phis + 1,
                    format!("  %round{places} = call i32 @{LANE_MASK}(i32 {places})\n"),
                );
            }
        }
    }
    blocks.concat().concat().into()
}

/// The lines of each block, and the blocks that each leads to.
pub fn split(function: &str) -> (Vec<Vec<String>>, Vec<Vec<usize>>) {
    let (mut blocks, mut by_label) = (vec![Vec::new()], HashMap::new());
    for (number, line) in function.split_inclusive('\n').enumerate() {
        if let [(_, name), (Token::Mark(':'), _)] = &spanned(line).take(2).collect::<Vec<_>>()[..] {
            // The entry's label, if it has one, follows the heading.
            blocks.extend((number > 1).then(Vec::new));
            by_label.insert(&line[name.clone()], blocks.len() - 1);
        }
        blocks.last_mut().expect("there is an entry").push(line.to_owned());
    }
    let targets = |line: &String| -> Vec<usize> {
        let tokens: Vec<_> = spanned(line).collect();
        let labels = tokens.windows(2).filter(|pair| pair[0].0 == Token::Word("label"));
        labels.filter_map(|pair| by_label.get(&line[pair[1].1.clone()][1..]).copied()).collect()
    };
    let successors = blocks.iter().map(|lines| lines.iter().flat_map(targets).collect()).collect();
    (blocks, successors)
}
