//! The order, dominators and loops of a graph of blocks, which go by their index. 0 is the entry.

use super::Result;

pub struct Flow {
    /// The blocks that can be reached, in reverse postorder.
    pub order: Vec<usize>,
    /// Each block's place in that order. Only a branch to the head of a loop goes back.
    pub rank: Vec<usize>,
    pub predecessors: Vec<Vec<usize>>,
    /// The nearest other block that every path to a block goes through. The entry has itself.
    pub dominator: Vec<usize>,
    /// The heads of the loops around each block, outermost first. A head is in its own loop.
    pub loops: Vec<Vec<usize>>,
}

impl Flow {
    pub fn new(successors: &[Vec<usize>]) -> Result<Self> {
        let order = reverse_postorder(successors);
        let mut rank = vec![0; successors.len()];
        let mut predecessors = vec![Vec::new(); successors.len()];
        for (place, &block) in order.iter().enumerate() {
            rank[block] = place;
            successors[block].iter().for_each(|&target| predecessors[target].push(block));
        }

        // Without irreducible loops, branches back do not change who dominates whom.
        let mut dominator = vec![0; successors.len()];
        for &block in &order[1..] {
            let forward = predecessors[block].iter().copied().filter(|&p| rank[p] < rank[block]);
            let common = |mut a: usize, mut b: usize| {
                while a != b {
                    if rank[a] > rank[b] { a = dominator[a] } else { b = dominator[b] }
                }
                a
            };
            dominator[block] = forward.reduce(common).unwrap_or(0);
        }

        let mut loops = vec![Vec::new(); successors.len()];
        for &head in &order {
            let mut pending = predecessors[head].clone();
            pending.retain(|&latch| rank[latch] >= rank[head]);
            while let Some(block) = pending.pop() {
                if rank[block] < rank[head] {
                    return Err("jumps into the middle of a loop".into());
                }
                if loops[block].last() != Some(&head) {
                    loops[block].push(head);
                    pending.extend(predecessors[block].iter().filter(|_| block != head));
                }
            }
        }
        Ok(Self { order, rank, predecessors, dominator, loops })
    }

    pub fn is_loop_head(&self, block: usize) -> bool {
        self.loops[block].last() == Some(&block)
    }
}

/// Of two branches, the first comes first.
pub fn reverse_postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let mut is_seen = vec![false; successors.len()];
    let (mut order, mut path) = (Vec::new(), vec![(0, successors[0].iter().rev())]);
    is_seen[0] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.find(|&&next| !is_seen[next]) {
            Some(&next) => {
                is_seen[next] = true;
                path.push((next, successors[next].iter().rev()));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
