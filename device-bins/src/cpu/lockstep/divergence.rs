//! Spreads shapes through a kernel, and finds where work-items part and meet again.
//!
//! A branch on a value that is not uniform sends work-items two ways. Each way gets a label, which
//! is passed along the edges. Where two labels come together, so do work-items with different
//! pasts. An edge out of a loop whose label is not that of the edges back is taken by some
//! work-items while others go round again.

use super::graph::{Exit, Id};
use super::regions::{Kernel, Region};
use super::shape::Shape;

pub struct Divergence {
    pub shapes: Vec<Shape>,
    pub slots: Vec<Shape>,
    /// For each block of each region.
    pub control: Vec<Vec<Control>>,
    /// Work-items that start a region together may stop at different barriers.
    pub parts_at_barriers: bool,
    /// Some may end while others stop at a barrier.
    pub ends_early: bool,
}

#[derive(Clone, Default)]
pub struct Control {
    /// Its branch may send work-items both ways.
    pub diverges: bool,
    /// Work-items may come by several edges at once: of those from before, and of those back.
    pub meets: [bool; 2],
    /// Work-items may leave a loop by this edge in different rounds.
    pub straggles: [bool; 2],
}

impl Divergence {
    /// `rule` gives the shape of a node that is no parameter, from the shapes of all nodes.
    pub fn new(kernel: &Kernel, rule: impl Fn(Id, &[Shape]) -> Shape) -> Self {
        let control = kernel.regions.iter().map(|it| vec![Control::default(); it.blocks.len()]);
        let mut this = Self {
            shapes: vec![Shape::Undefined; kernel.nodes.len()],
            slots: vec![Shape::Undefined; kernel.slots.len()],
            control: control.collect(),
            parts_at_barriers: false,
            ends_early: false,
        };
        for id in (0..kernel.nodes.len()).filter(|&id| kernel.nodes[id].is_leaf()) {
            this.shapes[id] = rule(id, &this.shapes);
        }
        // Shapes only ever get worse, so this ends.
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            let before = (this.shapes.clone(), this.slots.clone());
            for number in 0..kernel.regions.len() {
                has_changed |= this.sweep(kernel, number, &rule);
            }
            has_changed |= before.0 != this.shapes || before.1 != this.slots;
        }
        this
    }

    /// Whether work-items may leave a loop in different rounds.
    pub fn has_stragglers(&self, region: &Region, number: usize, head: usize) -> bool {
        region.span(head).any(|from| {
            let mut edges =
                region.blocks[from].exit.edges().iter().zip(self.control[number][from].straggles);
            edges.any(|(edge, straggles)| straggles && !region.span(head).contains(&edge.target))
        })
    }

    fn worsen(&mut self, id: Id, shape: Shape) {
        self.shapes[id] = self.shapes[id].join(shape);
    }

    /// Returns whether it found a new divergent branch.
    fn sweep(
        &mut self,
        kernel: &Kernel,
        number: usize,
        rule: impl Fn(Id, &[Shape]) -> Shape,
    ) -> bool {
        let region = &kernel.regions[number];
        for (&id, &slot) in region.blocks[0].parameters.iter().zip(&region.inputs) {
            self.worsen(id, self.slots[slot]);
        }
        let mut first_given = std::collections::HashMap::new();
        let mut has_found = false;
        for (at, block) in region.blocks.iter().enumerate() {
            block.nodes.iter().for_each(|&id| self.worsen(id, rule(id, &self.shapes)));
            match &block.exit {
                &Exit::Branch(condition, _)
                    if !self.shapes[condition].is_uniform()
                        && !self.control[number][at].diverges =>
                {
                    self.follow(region, number, at);
                    has_found = true;
                }
                Exit::Stop(_, stores) => {
                    for &(slot, id) in stores {
                        self.slots[slot] = self.slots[slot].join(self.shapes[id]);
                    }
                }
                _ => {}
            }
            for (side, edge) in block.exit.edges().iter().enumerate() {
                let is_back = edge.target <= at;
                let meets = self.control[number][edge.target].meets[usize::from(is_back)];
                let straggles = self.control[number][at].straggles[side];
                for (&parameter, &arg) in
                    region.blocks[edge.target].parameters.iter().zip(&edge.args)
                {
                    if self.shapes[arg] == Shape::Undefined {
                        continue;
                    }
                    let is_mixed =
                        meets && *first_given.entry((parameter, is_back)).or_insert(arg) != arg;
                    let is_stale = straggles && region.leaves_loop(kernel.home[arg], edge.target);
                    let shape =
                        if is_mixed || is_stale { Shape::Varying } else { self.shapes[arg] };
                    self.worsen(parameter, shape);
                }
            }
        }
        has_found
    }

    /// Passes the labels of a divergent branch through its region.
    fn follow(&mut self, region: &Region, number: usize, branch: usize) {
        let control = &mut self.control[number];
        control[branch].diverges = true;
        let mut fresh = 2..;
        let mut fresh = || fresh.next();
        let mut labels = vec![[None; 2]; region.blocks.len()];
        let mut incoming = vec![Vec::new(); region.blocks.len()];
        for (at, block) in region.blocks.iter().enumerate() {
            for (side, edge) in block.exit.edges().iter().enumerate() {
                incoming[edge.target].push((at, side));
            }
        }
        // The label of those who come to a block from before, or by its edges back.
        let gather = |labels: &[[Option<usize>; 2]], block: usize, is_back: bool| {
            let edges = incoming[block].iter().filter(|&&(from, _)| (from >= block) == is_back);
            let mut given = edges.filter_map(|&(from, side)| labels[from][side]);
            given.next().map(|first| (first, given.any(|other| other != first)))
        };
        let (mut at_barriers, mut at_ends) = (Vec::new(), Vec::new());
        labels[branch] = [Some(0), Some(1)];
        for at in branch..region.blocks.len() {
            if let Some((first, meets)) = gather(&labels, at, false).filter(|_| at > branch) {
                control[at].meets[0] |= meets;
                let label = if meets { fresh() } else { Some(first) };
                labels[at] = [label; 2];
                match region.blocks[at].exit {
                    Exit::Stop(..) => at_barriers.extend(label),
                    Exit::End => at_ends.extend(label),
                    _ => {}
                }
            }
            let ending = region.places[branch].loops.iter().rev();
            for &head in ending.filter(|&&head| region.places[head].end == at + 1) {
                let Some((first, meets)) = gather(&labels, head, true) else { continue };
                control[head].meets[1] |= meets;
                let staying = if meets { fresh() } else { Some(first) };
                for from in region.span(head) {
                    let edges = region.blocks[from].exit.edges().iter().enumerate();
                    for (side, _) in edges.filter(|it| !region.span(head).contains(&it.1.target)) {
                        let label = &mut labels[from][side];
                        let straggles = label.is_some() && *label != staying;
                        control[from].straggles[side] |= straggles;
                        *label = if straggles { fresh() } else { staying };
                    }
                }
            }
        }
        if let Some(first) = at_barriers.first() {
            self.parts_at_barriers |= at_barriers.iter().any(|label| label != first);
            self.ends_early |= at_ends.iter().any(|label| label != first);
        }
    }
}
