//! What work does to the model: once when it is enqueued, or at each launch of its graph.

use super::model::{Model, Step};
use crate::prelude::*;

/// Rows within an area, or now and then not quite within it.
#[derive(Clone, Copy)]
pub struct Rows {
    /// The area's address, since its position changes.
    pub area: usize,
    pub offset: usize,
    pub pitch: usize,
}

#[derive(Clone)]
pub enum Effect {
    /// The destination and the source, and their width and height.
    Copy([Rows; 2], (usize, usize)),
    /// The same bytes go into so many rows.
    Write(Rows, Vec<u8>, usize),
    /// Of the first byte.
    Invert(Rows),
    /// The work-item that fails.
    Assert(u32),
}

impl Rows {
    pub fn start(self) -> *mut c_void {
        (self.area + self.offset) as *mut c_void
    }

    pub fn row(self, y: usize, width: usize) -> Range<usize> {
        self.offset + y * self.pitch..self.offset + y * self.pitch + width
    }
}

impl Effect {
    /// The addresses of those that it names.
    pub fn areas(&self) -> Vec<usize> {
        match self {
            Self::Copy(ends, _) => ends.map(|rows| rows.area).into(),
            Self::Write(rows, ..) | Self::Invert(rows) => vec![rows.area],
            Self::Assert(_) => Vec::new(),
        }
    }
}

impl Model<'_> {
    pub fn position(&self, address: usize) -> usize {
        self.areas.iter().position(|area| area.address == address).unwrap()
    }

    /// Follows a call on `queue` that has to give `code`.
    #[track_caller]
    pub fn enqueued(
        &mut self,
        what: &str,
        (status, code): (Status, Errc),
        queue: QueueHandle,
        effect: Effect,
    ) -> Step {
        self.expect(what, status, code)?;
        match &mut self.recording {
            _ if code != Errc::SUCCESS => {}
            Some(recording) => recording.effects.push(effect),
            None => self.apply(queue, &effect),
        }
        Ok(())
    }

    pub fn apply(&mut self, queue: QueueHandle, effect: &Effect) {
        let areas = Vec::from_iter(effect.areas().into_iter().map(|area| self.position(area)));
        match *effect {
            Effect::Copy([to, from], (width, height)) => {
                let [into, out_of] = self.areas.get_disjoint_mut([areas[0], areas[1]]).unwrap();
                for y in 0..height {
                    into.contents[to.row(y, width)]
                        .copy_from_slice(&out_of.contents[from.row(y, width)]);
                }
            }
            Effect::Write(rows, ref bytes, height) => {
                for y in 0..height {
                    self.areas[areas[0]].contents[rows.row(y, bytes.len())].copy_from_slice(bytes);
                }
            }
            Effect::Invert(rows) => self.areas[areas[0]].contents[rows.offset] ^= !0,
            Effect::Assert(culprit) => _ = self.culprit_of(queue).get_or_insert(culprit),
        }
    }
}
