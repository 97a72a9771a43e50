//! A clock that moves only when it is read, or when a wait times out.

use std::cell::Cell;
use std::ops::{Add, Sub};

pub use std::time::Duration;

/// What reading the clock takes, so that a loop which only watches the clock ends.
const TICK: Duration = Duration::from_micros(1);

std::thread_local! {
    /// All of shuttle's threads run on one of the system's, so they share this.
    pub(crate) static NOW: Cell<Instant> = const { Cell::new(Instant(Duration::ZERO)) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(Duration);

impl Instant {
    pub fn now() -> Self {
        advance_to(NOW.get() + TICK);
        NOW.get()
    }

    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }

    pub fn checked_add(&self, duration: Duration) -> Option<Self> {
        self.0.checked_add(duration).map(Self)
    }

    pub fn checked_sub(&self, duration: Duration) -> Option<Self> {
        self.0.checked_sub(duration).map(Self)
    }

    pub fn duration_since(&self, earlier: Self) -> Duration {
        *self - earlier
    }

    pub fn saturating_duration_since(&self, earlier: Self) -> Duration {
        *self - earlier
    }
}

pub fn advance_to(moment: Instant) {
    NOW.set(NOW.get().max(moment));
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration)
    }
}

impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}
