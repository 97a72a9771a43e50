//! A device's time in nanoseconds, from the differences between events that the runtime tells.
//!
//! The device's clock is set to the host's once. A difference has only 24 bits, so times are
//! measured from a mark, whose place a command takes when it is far from it.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::device::Device;
use crate::error::Result;
use crate::ol;

/// Within this distance a time is right to 60 ns.
const MARK_LIFETIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Clock(Mutex<Option<Mark>>);

struct Mark {
    event: Arc<ol::Event>,
    time: u64,
}

pub fn host_time() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    // No time is 0, which libsycl takes for none.
    (EPOCH.elapsed() + MARK_LIFETIME).as_nanos() as u64
}

impl Clock {
    /// Sets it, unless that has been done.
    pub fn start(&self, device: &Device) -> Result {
        if self.0.lock().is_none() {
            let mark = Mark::now(device)?;
            self.0.lock().get_or_insert(mark);
        }
        Ok(())
    }

    /// The device's time and the host's, at nearly one instant.
    pub fn now(&self, device: &Device) -> Result<[u64; 2]> {
        self.start(device)?;
        let Mark { event, time } = Mark::now(device)?;
        Ok([self.times_of(&event, &event)?[0], time])
    }

    /// The times of two timed events that are complete.
    pub(super) fn times_of(&self, start: &Arc<ol::Event>, end: &ol::Event) -> Result<[u64; 2]> {
        let mut mark = self.0.lock();
        let mark = mark.as_mut().expect("a timed command starts the clock");
        let started = mark.time_of(start)?;
        if started.abs_diff(mark.time) > MARK_LIFETIME.as_nanos() as u64 {
            *mark = Mark { event: start.clone(), time: started };
        }
        Ok([started, mark.time_of(end)?.max(started)])
    }
}

impl Mark {
    /// With the host's time.
    fn now(device: &Device) -> Result<Self> {
        let queue = device.ol.create_queue()?;
        let event = Arc::new(queue.record_timed()?);
        event.sync()?;
        Ok(Self { event, time: host_time() })
    }

    fn time_of(&self, event: &ol::Event) -> Result<u64> {
        let milliseconds = f64::from(event.milliseconds_since(&self.event)?);
        Ok(self.time.saturating_add_signed((milliseconds * 1e6).round() as i64))
    }
}
