//! Any number of streams over a few HSA queues.
//!
//! A GPU serves only so many queues well, and each takes megabytes. So a stream owns none: while it
//! has unfinished work it stays on one *ring*, and once idle it takes whichever ring is idle too.
//! Streams share a ring, and so wait for each other's work, only when all rings are busy.
//!
//! # Deadlock
//! A packet waits for those before it in its ring, and perhaps for a marker, also a peer's. Both were submitted
//! earlier, so the oldest unfinished packet can always run. Nothing on a ring waits for the host:
//! the runtime holds back the work that follows a callback. No thread locks two rings.

mod marker;
mod ring;
mod stream;

use std::sync::OnceLock;

use offload_plugin_sdk::Result;
use parking_lot::Mutex;

pub use marker::{AmdMarker, Markers};
use ring::Ring;
pub use ring::Writer;
pub use stream::AmdStream;

use crate::hardware::Hardware;

/// The rings for ordinary work.
const RINGS: usize = 8;
/// One more runs all cooperative launches, since two at once could each get half of the GPU and wait
/// for the rest for ever. HSA's own cooperative queue reports no errors, but aborts.
const COOPERATIVE: usize = RINGS;

/// A device's rings, each made when it is first needed.
pub struct Rings {
    hardware: &'static Hardware,
    rings: [OnceLock<Ring>; RINGS + 1],
    making: Mutex<()>,
}

impl Rings {
    pub fn new(hardware: &'static Hardware) -> Result<Self> {
        let rings = Self { hardware, rings: Default::default(), making: Mutex::new(()) };
        rings.get_or_make(0)?;
        Ok(rings)
    }

    /// A ring that has been used.
    #[inline]
    fn get(&self, index: usize) -> &Ring {
        self.rings[index].get().expect("the ring has been made")
    }

    fn get_or_make(&self, index: usize) -> Result<&Ring> {
        if let Some(ring) = self.rings[index].get() {
            return Ok(ring);
        }
        let _making = self.making.lock();
        if self.rings[index].get().is_none() {
            let ring = Ring::new(self.hardware, index)?;
            self.rings[index].get_or_init(|| ring);
        }
        Ok(self.get(index))
    }

    fn ordinary(&self) -> impl Iterator<Item = &Ring> {
        self.rings[..RINGS].iter().filter_map(OnceLock::get)
    }

    /// A ring for an idle stream: its last or another idle one, a new one, or the least busy.
    #[inline]
    fn pick(&self, last: usize) -> Writer<'_> {
        let last = (last != COOPERATIVE).then(|| self.get(last));
        // If the driver has no more queues to give, those that exist will do.
        let all = (0..RINGS).map_while(|index| self.get_or_make(index).ok());
        last.into_iter().chain(all).find_map(Ring::lock_if_idle).unwrap_or_else(|| {
            self.ordinary().min_by_key(|ring| ring.unfinished()).unwrap_or(self.get(0)).lock()
        })
    }

    fn are_crowded(&self) -> bool {
        self.ordinary().filter(|ring| ring.unfinished() > 0).count() >= RINGS / 2
    }
}
