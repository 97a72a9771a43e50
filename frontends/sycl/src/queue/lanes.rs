//! The in-order queues behind a queue, and which of them a command gets.
//!
//! A command that depends on the last one of a lane follows it there, so a chain needs no waits
//! and stays in one batch. Any other gets a lane that is known to be idle, or else the next in turn.
//! A program that waits after each command so never leaves the first.
//!
//! # Threading
//! The counters only guide that choice, and are not ordered with anything.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use crate::device::Device;
use crate::error::Result;
use crate::ol;

/// Enough for copies both ways beside two kernels, and within the hardware's own queues.
const LANES: usize = 4;

pub struct Lanes {
    device: ol::Device,
    batches: bool,
    /// Made when they are first needed.
    lanes: [OnceLock<Lane>; LANES],
    /// `None` if only the first is used.
    dealer: Option<Mutex<Dealer>>,
}

struct Lane {
    queue: ol::OwnedQueue,
    /// How many commands it was given, and how many are known to have finished.
    given: AtomicU64,
    finished: AtomicU64,
}

#[derive(Default)]
struct Dealer {
    last: usize,
    /// The last barrier, and the lanes that do not wait for it yet.
    barrier: Option<(ol::Event, [bool; LANES])>,
}

/// A command's lane, and its number there.
#[derive(Clone, Copy)]
pub struct Position {
    pub lane: usize,
    pub number: u64,
}

/// The lanes of all queues of a device.
#[derive(Default)]
pub struct Roster(Mutex<Vec<Weak<Lanes>>>);

impl Roster {
    /// Waits for all their work so far.
    pub fn outwait(&self) {
        let all = Vec::from_iter(self.0.lock().iter().filter_map(Weak::upgrade));
        all.iter().for_each(|lanes| lanes.outwait());
    }
}

impl Lanes {
    pub fn new(device: &Device, is_ordered: bool, batches: bool) -> Result<Arc<Self>> {
        let dealer = (!is_ordered).then(Mutex::default);
        let lanes =
            Arc::new(Self { device: device.ol, batches, lanes: Default::default(), dealer });
        lanes.get(0)?;
        let mut roster = device.queues.0.lock();
        roster.retain(|other| other.strong_count() > 0);
        roster.push(Arc::downgrade(&lanes));
        Ok(lanes)
    }

    #[inline]
    fn get(&self, index: usize) -> Result<&Lane> {
        if let Some(lane) = self.lanes[index].get() {
            return Ok(lane);
        }
        let create =
            if self.batches { ol::Device::create_batching_queue } else { ol::Device::create_queue };
        let queue = create(self.device)?;
        Ok(self.lanes[index].get_or_init(|| Lane { queue, given: 0.into(), finished: 0.into() }))
    }

    pub fn first(&self) -> ol::Queue {
        *self.lanes[0].wait().queue
    }

    fn made(&self) -> impl Iterator<Item = &Lane> {
        self.lanes.iter().filter_map(OnceLock::get)
    }

    /// A lane for a command that depends on those at these positions.
    #[inline]
    pub fn choose(
        &self,
        mut after: impl Iterator<Item = Position>,
    ) -> Result<(Position, ol::Queue)> {
        let take = |index| {
            let lane = self.get(index)?;
            Ok((
                Position { lane: index, number: lane.given.fetch_add(1, Relaxed) + 1 },
                *lane.queue,
            ))
        };
        let Some(dealer) = &self.dealer else { return take(0) };
        let mut dealer = dealer.lock();
        let given = |index: usize| self.lanes[index].get().map_or(0, |it| it.given.load(Relaxed));
        let followed = after.find(|it| it.number == given(it.lane)).map(|it| it.lane);
        let is_idle = |&lane: &usize| self.has_finished(Position { lane, number: given(lane) });
        let index =
            followed.or_else(|| (0..LANES).find(is_idle)).unwrap_or((dealer.last + 1) % LANES);
        dealer.last = index;
        if let Some((barrier, lagging)) = &mut dealer.barrier
            && lagging[index]
        {
            self.get(index)?.queue.wait_for(barrier)?;
            lagging[index] = false;
        }
        take(index)
    }

    #[inline]
    pub fn has_finished(&self, at: Position) -> bool {
        self.lanes[at.lane].get().is_none_or(|lane| lane.finished.load(Relaxed) >= at.number)
    }

    pub fn note_finished(&self, at: Position) {
        if let Some(lane) = self.lanes[at.lane].get() {
            lane.finished.fetch_max(at.number, Relaxed);
        }
    }

    /// Makes one of them wait for what all others have been given.
    pub fn gather(&self, into: ol::Queue) -> Result {
        for other in self.made().filter(|other| *other.queue != into) {
            into.wait_for(&other.queue.record()?)?;
        }
        Ok(())
    }

    /// Makes the later commands of all wait for what one has been given.
    pub fn hold_all_behind(&self, lane: ol::Queue) -> Result {
        let Some(dealer) = &self.dealer else { return Ok(()) };
        let mut dealer = dealer.lock();
        // Another thread's barrier may have come since the lane was chosen.
        if let Some((earlier, _)) = &dealer.barrier {
            lane.wait_for(earlier)?;
        }
        dealer.barrier = Some((lane.record()?, [true; LANES]));
        Ok(())
    }

    pub fn sync(&self) -> Result {
        for lane in self.made() {
            let given = lane.given.load(Relaxed);
            lane.queue.sync()?;
            lane.finished.fetch_max(given, Relaxed);
        }
        Ok(())
    }

    /// The same for a caller that reports nothing. An event leaves a failure to the next sync.
    pub fn outwait(&self) {
        for Lane { queue, .. } in self.made().filter(|lane| !lane.queue.is_idle().unwrap_or(true)) {
            let _ = queue.record().and_then(|end| end.sync());
        }
    }

    pub fn are_idle(&self) -> Result<bool> {
        self.made().try_fold(true, |are_idle, lane| Ok(are_idle && lane.queue.is_idle()?))
    }
}
