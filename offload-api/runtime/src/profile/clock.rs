//! Placing a device's markers on the host's clock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use offload_plugin_sdk::{Marker, Result, error, spin};

use crate::device::Device;

/// Clocks drift, and CUDA gives a difference with only seven digits.
const ANCHOR_LIFETIME: Duration = Duration::from_secs(1);
/// An idle stream takes microseconds, unless it shares hardware with a busy one.
const MAX_ANCHOR_WAIT: Duration = Duration::from_millis(2);
/// On an idle device it is only late, and the program may make no further call.
const MAX_FIRST_ANCHOR_WAIT: Duration = Duration::from_millis(200);

/// A marker that the host has watched being reached.
struct Anchor {
    marker: Arc<dyn Marker>,
    reached: Instant,
    renewed: Instant,
    _outlives_the_marker: Arc<Device>,
}

/// By device.
#[derive(Default)]
pub struct Clocks(BTreeMap<usize, Anchor>);

impl Clocks {
    /// When two markers were reached. It is `None` while the device has no anchor.
    pub fn on_host(
        &mut self,
        device: &Arc<Device>,
        [start, end]: &[Arc<dyn Marker>; 2],
        is_idle: impl FnOnce() -> bool,
        may_wait: bool,
    ) -> Result<Option<[Instant; 2]>> {
        let key = device.handle.0;
        if self.0.get(&key).is_none_or(|anchor| anchor.renewed.elapsed() > ANCHOR_LIFETIME) {
            self.0.entry(key).and_modify(|anchor| anchor.renewed = Instant::now());
            let is_urgent = !self.0.contains_key(&key) && is_idle();
            let patience = if is_urgent { MAX_FIRST_ANCHOR_WAIT } else { MAX_ANCHOR_WAIT };
            self.0.extend(Anchor::place(device, patience, may_wait)?.map(|anchor| (key, anchor)));
        }
        let Some(anchor) = self.0.get(&key) else { return Ok(None) };
        let from = shifted(anchor.reached, start.milliseconds_since(anchor.marker.as_ref())?);
        Ok(Some([from, shifted(from, end.milliseconds_since(start.as_ref())?)]))
    }
}

impl Anchor {
    fn place(device: &Arc<Device>, patience: Duration, may_wait: bool) -> Result<Option<Self>> {
        let stream = device.take_stream()?;
        let no_timeline =
            || error!(BACKEND_FAILURE, "only some streams of {device} have a timeline");
        let marker = stream.timeline().ok_or_else(no_timeline).and_then(|line| line.mark(true));
        device.return_stream(stream);
        let marker = marker?;
        let has_ended =
            || marker.is_reached().map(|is_reached| is_reached.then_some(())).transpose();
        let ended = spin::poll_for(patience, has_ended);
        let ended = ended.or_else(|| may_wait.then(|| marker.wait())).transpose()?;
        let (now, device) = (Instant::now(), device.clone());
        Ok(ended.map(|()| Self {
            marker,
            reached: now,
            renewed: now,
            _outlives_the_marker: device,
        }))
    }
}

fn shifted(time: Instant, milliseconds: f64) -> Instant {
    let distance = Duration::try_from_secs_f64(milliseconds.abs() / 1e3).unwrap_or_default();
    let moved =
        if milliseconds < 0.0 { time.checked_sub(distance) } else { time.checked_add(distance) };
    moved.unwrap_or(time)
}
