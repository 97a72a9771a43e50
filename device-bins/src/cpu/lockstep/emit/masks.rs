//! Which blocks of a region have the same lanes, so that their masks need not be computed.

use crate::cpu::lockstep::divergence::Divergence;
use crate::cpu::lockstep::regions::Region;

/// The mask of a chunk whose lanes are all known to be active.
pub const ALL: &str = "-1";

#[derive(Default)]
pub struct Masks {
    pub blocks: Vec<Lanes>,
    /// Whether every lane starts the region.
    pub starts_full: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Lanes {
    /// All lanes of its parent come to it.
    pub is_certain: bool,
    /// An earlier block whose lanes are the ones that come to it, if any come.
    pub comes_from: Option<usize>,
    /// It heads a loop that may have fewer lanes in each round.
    pub thins_out: bool,
    /// The block that keeps its mask.
    pub keeper: usize,
}

impl Masks {
    pub fn new(region: &Region, number: usize, lanes: &Divergence) -> Self {
        let mut blocks = vec![Lanes { is_certain: true, ..Lanes::default() }];
        // For each block, the keeper of each edge's mask, unless the edge has lanes of its own.
        let mut given = vec![Vec::new(); region.blocks.len()];
        for (at, block) in region.blocks.iter().enumerate() {
            if at > 0 {
                let parent = region.places[at].parent;
                let is_certain = region.blocks[parent..at].iter().all(|earlier| {
                    let edges = earlier.exit.edges();
                    !edges.is_empty()
                        && edges.iter().all(|it| it.target > parent && it.target <= at)
                });
                let common = given[at].iter().copied().reduce(|a, b| if a == b { a } else { None });
                let comes_from =
                    if is_certain { Some(blocks[parent].keeper) } else { common.flatten() };
                let thins_out = region.is_head(at) && lanes.has_stragglers(region, number, at);
                let keeper = comes_from.filter(|_| !thins_out).unwrap_or(at);
                blocks.push(Lanes { is_certain, comes_from, thins_out, keeper });
            }
            let (control, keeper) = (&lanes.control[number][at], blocks[at].keeper);
            for (edge, straggles) in block.exit.edges().iter().zip(control.straggles) {
                let is_whole =
                    !control.diverges && !straggles && !region.leaves_loop(keeper, edge.target);
                given[edge.target].push(is_whole.then_some(keeper));
            }
        }
        Self { blocks, starts_full: false }
    }
}
